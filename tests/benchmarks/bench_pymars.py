"""The MARS search beside R earth."""

import resource
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from multiprocessing import get_context

import numpy as np
from harness import (
    THREADS,
    best_in_turns,
    best_time,
    duration,
    peer,
    ratio_cells,
    table,
    versus,
)
from mars_problems import draw, friedman, skewed, tied

from pymars import MARS


def against_earth(generator, n_rows, n_features, degree):
    X, y, new, truth = draw(generator, n_rows, n_features)
    model = MARS(max_degree=degree, n_jobs=THREADS)
    ours, _ = best_time(lambda: model.fit(X, y), repeats=15 if n_rows < 10_000 else 5)
    theirs = peer(
        "earth_engine.R",
        "fit",
        {"X": X, "y": y, "new": new},
        repeats=15 if n_rows < 10_000 else 3,
        warm=n_rows < 10_000,
        degree=degree,
        nk=31,
    )
    errors = [
        np.sqrt(np.mean((predicted - truth) ** 2))
        for predicted in (model.predict(new), theirs.outputs["predicted"])
    ]
    return versus(
        f"{generator.__name__}, {n_rows:,} x {n_features}, degree {degree}",
        ours,
        theirs,
        target=4 if n_rows < 10_000 else 8 if n_rows < 50_000 else 15,
        accuracy="test RMSE {:.3f}, earth {:.3f}".format(*errors),
    )


@table("pymars", "fit", "MARS.fit against earth", main=True)
def fit():
    """Friedman's first function, with a budget of 30 terms on both sides."""
    for n_rows in (1_000, 10_000, 100_000):
        yield against_earth(friedman, n_rows, 10, 2)


@table("pymars", "shapes", "MARS.fit against earth, on other data")
def shapes():
    """Uniform, skewed and correlated, and tied columns; a budget of 30 terms."""
    for n_rows in (1_000, 10_000, 50_000):
        for generator, n_features, degree in (
            (friedman, 5, 1),
            (friedman, 10, 3),
            (skewed, 20, 1),
            (skewed, 10, 2),
            (skewed, 5, 3),
            (tied, 100, 1),
            (tied, 8, 2),
            (tied, 20, 3),
        ):
            yield against_earth(generator, n_rows, n_features, degree)


@table("pymars", "predict", "MARS.predict against earth")
def predict():
    """Models fitted to 2,000 rows of Friedman's function, predicting fresh rows."""
    for n_new, degree in ((100, 2), (10_000, 1), (10_000, 2), (500_000, 2)):
        X, y, new, _ = draw(friedman, 2_000, 10, n_new)
        model = MARS(max_degree=degree, n_jobs=THREADS).fit(X, y)
        ours, _ = best_time(partial(model.predict, new), repeats=9)
        data = {"X": X, "y": y, "new": new}
        theirs = peer("earth_engine.R", "predict_rows", data, degree=degree, nk=31)
        yield versus(f"{n_new:,} rows, degree {degree}", ours, theirs, target=10)


@table("pymars", "options", "What weights and threads cost")
def options():
    """Friedman's function, 100,000 x 10, degree 2; each beside the plain fit.

    Weights may cost 1.2 times the plain fit, which is a ratio of 0.83.
    """
    X, y, *_ = draw(friedman, 100_000, 10)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    model = MARS(max_degree=2).fit(X, y)
    for job, n_jobs, given, target in (
        ("weights", None, weights, 0.83),
        ("two threads", 2, None, 1.6),
    ):
        other = MARS(max_degree=2, n_jobs=n_jobs)
        fits = partial(model.fit, X, y), partial(other.fit, X, y, given)
        plain, seconds = best_in_turns(*fits, rounds=15)
        same = np.array_equal(other.predict(X), model.predict(X))
        row = {"job": job, "time": duration(seconds), "plain fit": duration(plain)}
        yield (
            row
            | ratio_cells(plain / seconds, target)
            | {"same model": same if given is None else ""}
        )


def peak_of_fit(n_rows, max_knots):
    X, y, new, truth = draw(friedman, n_rows, 20, 100_000)
    model = MARS(max_degree=2, max_knots=max_knots).fit(X[:1_000], y[:1_000])
    seconds, _ = best_time(lambda: model.fit(X, y), repeats=1, warm=False)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return seconds, peak, np.mean((model.predict(new) - truth) ** 2)


@table("pymars", "million", "A million rows by 20 columns at degree 2")
def million():
    """Friedman's function. The peak is a fresh process's, data and imports included."""
    for job, max_knots in (("exact search", None), ("max_knots=32", 32)):
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            seconds, peak, error = pool.submit(
                peak_of_fit, 1_000_000, max_knots
            ).result()
        yield {
            "job": job,
            "time": duration(seconds),
            "peak memory": f"{peak / 1e9:.2f} GB",
            "target": "2 GB" + ("" if peak <= 2e9 else " (missed)"),
            "test MSE": f"{error:.4f}",
        }


@table("pymars", "grid", "Quantile knots against the exact search")
def grid():
    """Test MSE on 100,000 fresh rows, as a multiple of the exact search's.

    Each fit has about 100,000 rows and 10 columns. A cell has the mean of five draws,
    and in brackets the worst: a greedy search can take another path when one knot
    moves. 256 knots is the grid of partitioned data, whose target is 1.01.
    """
    for generator, degree in product((friedman, skewed, tied), (1, 2)):
        errors = np.empty((5, 3))
        for i, j in np.ndindex(errors.shape):
            X, y, new, truth = draw(generator, 100_000 + i, 10, 100_000)
            model = MARS(30, degree, max_knots=(None, 32, 256)[j]).fit(X, y)
            errors[i, j] = np.mean((model.predict(new) - truth) ** 2)
        ratios = zip((32, 256), errors.T[1:] / errors[:, 0], strict=True)
        yield {"job": f"{generator.__name__}, degree {degree}"} | {
            f"{k} knots": f"{each.mean():.4f} ({each.max():.4f})" for k, each in ratios
        }


@table("pymars", "features", "The search's options against earth")
def features():
    """Friedman's function, 10 columns, degree 2, with each option on both sides.

    earth gets a factor as dummies, and gaps filled in beside indicator columns. Its
    weighted search is too slow to wait for at 10,000 rows.
    """
    for n_rows in (100, 10_000):
        X, y, *_ = draw(friedman, n_rows, 10)
        rng = np.random.default_rng(0)
        levels, gaps = rng.integers(0, 12, n_rows), rng.random((n_rows, 3)) < 0.2
        coded, holed = np.column_stack([X, levels]), X.copy()
        holed[:, :3][gaps] = np.nan
        dummies = np.column_stack([X, np.eye(12)[levels, 1:]])
        filled = np.column_stack([np.nan_to_num(holed, nan=0.5), gaps])
        outputs = np.column_stack([y, y * X[:, 5], y - 9 * X[:, 6]])
        weights = rng.uniform(0.5, 2, n_rows)
        for job, settings, ours, theirs, extra in (
            ("plain", {}, {}, {}, {}),
            ("weights", {}, {"w": weights}, {"w": weights}, {}),
            ("three outputs", {}, {"y": outputs}, {"y": outputs}, {}),
            (
                "12 levels",
                {"categorical_features": [10]},
                {"X": coded, "y": y + 3 * (levels % 3)},
                {"X": dummies, "y": y + 3 * (levels % 3)},
                {},
            ),
            ("gaps", {"allow_missing": True}, {"X": holed}, {"X": filled}, {}),
            (
                "linear_features",
                {"linear_features": [3, 4]},
                {},
                {},
                {"linpreds": [4, 5]},
            ),
            ("fast_k=5", {"fast_k": 5}, {}, {}, {"fast.k": 5}),
            ("earth's grid", {"knot_grid": "earth"}, {}, {}, {}),
            ("every knot", {"minspan": 1}, {}, {}, {"minspan": 1}),
            ("thresh=0", {"thresh": 0}, {}, {}, {"thresh": 0}),
            ("fixed_knots", {"fixed_knots": {2: [0.5]}}, {}, {}, {}),
            ("max_knots=32", {"max_knots": 32}, {}, {}, {}),
        ):
            if job == "weights" and n_rows > 100:
                continue
            model = MARS(max_degree=2, n_jobs=THREADS, **settings)
            fit = partial(model.fit, *({"X": X, "y": y} | ours).values())
            run = peer(
                "earth_engine.R",
                "fit",
                {"X": X, "y": y} | theirs,
                repeats=9 if n_rows == 100 else 1,
                warm=False,
                degree=2,
                nk=31,
                **extra,
            )
            target = 1 if n_rows == 100 else 2
            yield versus(f"{job}, {n_rows:,} rows", best_time(fit)[0], run, target)
