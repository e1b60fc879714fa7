"""KernelSmoother beside PyPI's rgram, statsmodels and R."""

import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from harness import THREADS, best_time, duration, peer, ratio_cells, table, versus

from rgram import KernelSmoother, Regressogram, RgramWarning

warnings.simplefilter("ignore", RgramWarning)

KERNELS = "epanechnikov uniform triangular biweight tricube cosine gaussian logistic"
SHAPES = {
    "uniform": lambda random, n: random.random(n),
    "skewed": lambda random, n: random.lognormal(size=n),
    "gapped": lambda random, n: (
        0.3 * random.random(n) + 0.7 * random.integers(2, size=n)
    ),
    "tied": lambda random, n: random.normal(size=n).round(1),
}
LINEAR = {"regression": "local_linear"}


def problem(shape, n, m=401):
    """Unsorted rows, and m even queries; with m=None a query at each row."""
    random = np.random.default_rng(n)
    x = SHAPES[shape](random, n)
    y = np.sin(6 * x) + random.normal(size=n)
    return {"x": x, "y": y, "q": x if m is None else np.linspace(x.min(), x.max(), m)}


def python(job, data, **options):
    once = {"repeats": 1, "warm": False} if len(data["y"]) > 1000 else {}
    return peer("rgram_smoother.py", job, data, env="rgram", **once, **options)


def r(job, data, repeats=3, **options):
    warm = repeats > 1
    return peer("rgram_smoother.R", job, data, repeats=repeats, warm=warm, **options)


def fitted(data, **options):
    return KernelSmoother(n_jobs=THREADS, **options).fit(data["x"], data["y"])


def smooth(data, **options):
    return best_time(
        lambda: fitted(data, **options).predict(data["q"]), 15, budget=0.15
    )


def error(data, values, **options):
    """The largest difference from the direct sum, on up to 40 of the queries."""
    some = slice(None, None, 1 + len(values) // 40)
    exact = fitted(data, algorithm="brute", **options).predict(data["q"][some])
    assert np.array_equal(np.isnan(exact), np.isnan(values[some]))
    return np.nanmax(np.abs(exact - values[some])) / np.abs(data["y"]).max()


def exact_job(shape, n, m, kernel):
    data = problem(shape, n, m)
    ours, values = smooth(data, kernel=kernel, **LINEAR)
    if kernel == "gaussian":
        h = fitted(data).bandwidth_
        theirs = python("kernelreg", data, kind="ll", bandwidth=[h])
    else:
        theirs = python("smooth", data, kernel=kernel, **LINEAR)
    return ours, theirs.seconds, error(data, values, kernel=kernel, **LINEAR)


def binned_job(shape):
    data = problem(shape, 1_000_000)
    # locpoly refuses a bandwidth much finer than its grid.
    h = max(fitted(data).bandwidth_, np.ptp(data["x"]) / 1500)
    options = {"bandwidth": h, "kernel": "gaussian", **LINEAR}
    ours, values = smooth(data, **options)
    theirs = r("binned", data, h=h)
    return ours, theirs.seconds, error(data, values, **options)


def span_job(shape, robust=False):
    data = problem(shape, 10_000, None)
    options = {"kernel": "tricube", "span": 0.3, "robust": robust, **LINEAR}
    ours, values = smooth(data, **options)
    theirs = python("lowess", data, frac=0.3, it=3 * robust)
    return ours, theirs.seconds, error(data, values, **options)


def cv_job(shape):
    data = problem(shape, 4000, 2)
    options = {"kernel": "gaussian", "degree": 0}
    ours, model = best_time(partial(fitted, data, bandwidth="cv", **options), 3)
    theirs = python("kernelreg", data, kind="lc", bandwidth="cv_ls")
    values = model.predict(data["q"])
    return (
        ours,
        theirs.seconds,
        error(data, values, bandwidth=model.bandwidth_, **options),
    )


def bootstrap_job(shape, kernel="epanechnikov"):
    data = problem(shape, 10_000, 100)

    def lower():
        model = fitted(data, kernel=kernel)
        return model.predict_interval(data["q"], random_state=0)["lower"].to_numpy()

    ours, values = best_time(lower)
    theirs = python("bootstrap", data, kernel=kernel)
    return ours, theirs.seconds, np.nanmax(np.abs(values - theirs.outputs["fit"]))


def by_shape(job, against, target, run, shapes=SHAPES):
    results = {shape: run(shape) for shape in shapes}
    ours, theirs, _ = next(iter(results.values()))
    ratios = {shape: peer / own for shape, (own, peer, _) in results.items()}
    cells = {shape: ratio_cells(ratios[shape], None)["ratio"] for shape in shapes}
    return (
        {
            "job": job,
            "against": against,
            "ours": duration(ours),
            "peer": duration(theirs),
        }
        | dict.fromkeys(SHAPES, "")
        | cells
        | {"target": ratio_cells(min(ratios.values()), target)["target"]}
        | {"error": f"{max(each[2] for each in results.values()):.0e}"}
    )


@table("rgram", "fit", "Fit and predict against rgram 0.2.14", main=True)
def fit():
    """Unsorted uniform x, a sine with noise, default bandwidth, local linear fits.

    The difference is the largest between the two programs' predictions.
    """
    for kernel in ("epanechnikov", "gaussian"):
        for n, m in ((100_000, 401), (10_000, None)):
            data = problem("uniform", n, m)
            ours, values = smooth(data, kernel=kernel, **LINEAR)
            theirs = python("smooth", data, kernel=kernel, **LINEAR)
            gap = f"{np.abs(values - theirs.outputs['fit']).max():.0e}"
            job = f"KernelSmoother, {kernel}, {m or n:,} queries on {n:,} rows"
            yield versus(job, ours, theirs, 50 if m else 100, difference=gap)
    data, options = problem("uniform", 1_000_000), {"binning": "width", "n_bins": 100}
    model = Regressogram(n_jobs=THREADS, **options)
    ours, values = best_time(lambda: model.fit(data["x"], data["y"]).predict(data["q"]))
    theirs = peer("rgram_smoother.py", "bins", data, env="rgram", **options)
    gap = f"{np.abs(values - theirs.outputs['fit']).max():.0e}"
    job = "Regressogram, 100 equal-width bins, 1,000,000 rows"
    yield versus(job, ours, theirs, 10, difference=gap)


@table("rgram", "smoother", "KernelSmoother on four shapes of x")
def smoother():
    """Fit plus predict on unsorted x, local linear, with Silverman's bandwidth.

    The times are for uniform x, and the four ratios for uniform, lognormal, two-block
    and rounded x. The peer is the fastest exact one with that kernel and degree; locfit
    is slower than both. The error is the largest difference from the direct sum, over
    the largest response. locpoly is approximate.
    """
    for kernel in KERNELS.split():
        against = "statsmodels" if kernel == "gaussian" else "rgram"
        run = partial(exact_job, n=100_000, m=401, kernel=kernel)
        yield by_shape(f"{kernel}, 401 queries, 1e5 rows", against, 50, run)
    for kernel, against in (("epanechnikov", "rgram"), ("gaussian", "statsmodels")):
        run = partial(exact_job, n=10_000, m=None, kernel=kernel)
        yield by_shape(f"{kernel}, at each of 1e4 rows", against, 100, run)
    yield by_shape("gaussian, 401 queries, 1e6 rows", "locpoly", 2, binned_job)
    yield by_shape("tricube span at each of 1e4 rows", "lowess", 20, span_job)


@table("rgram", "smoother-searches", "Bandwidth search and bootstrap", long=True)
def searches():
    """Local constant fits, in the layout of the table on four shapes of x.

    The bootstrap has 100 queries, and its error is against the peer's bounds.
    statsmodels' search takes over 90 s on the skewed x, which is left out.
    """
    shapes = ["uniform", "gapped", "tied"]
    yield by_shape("cross-validation, 4,000 rows", "statsmodels", 100, cv_job, shapes)
    yield by_shape("200 bootstrap draws, 1e4 rows", "rgram", 100, bootstrap_job)
    run = partial(bootstrap_job, kernel="gaussian")
    yield by_shape("the same, gaussian", "rgram", 100, run, ["uniform"])


@table("rgram", "smoother-growth", "KernelSmoother from 1e5 to 1e7 rows", long=True)
def growth():
    """Fit plus 401 local linear queries. The target is at most 13x for 10x the rows."""
    for kernel in ("epanechnikov", "gaussian"):
        for shape in SHAPES:
            sizes = (100_000, 1_000_000, 10_000_000)
            times = [
                smooth(problem(shape, n), kernel=kernel, **LINEAR)[0] for n in sizes
            ]
            steps = ", ".join(
                f"{step:.1f}x" for step in np.divide(times[1:], times[:-1])
            )
            cells = dict(zip(("1e5", "1e6", "1e7"), map(duration, times), strict=True))
            yield {"job": f"{kernel}, {shape} x"} | cells | {"growth": steps}


def cubic_rim(u):
    return (1 - u**2).clip(0) ** 3


def surface(n, d, m=200):
    random = np.random.default_rng(n)
    x = random.random((n, d))
    y = np.sin(3 * x).prod(axis=1) + random.normal(size=n)
    return {"x": x, "y": y, "q": random.random((m, d))}


def features_of(n):
    """Give each feature's name, our job, the peer's name and the peer's job."""
    data = problem("uniform", n, 100)
    x, y, q = data.values()
    h = fitted(data).bandwidth_

    def ours(method="predict", call=None, on=data, **options):
        return lambda: getattr(fitted(on, **options), method)(on["q"], **call or {})

    def rgram(method="predict", **options):
        return "rgram", partial(python, "method", data, method=method, **options)

    yield "custom kernel", ours(kernel=cubic_rim), *rgram(kernel="custom")
    yield (
        "predict_diagnostics",
        ours("predict_diagnostics"),
        *rgram("predict_diagnostics"),
    )
    yield "get_weights", ours("get_weights"), *rgram("get_weights")
    yield (
        "uniform kernel, degree 0",
        ours(kernel="uniform", bandwidth=h),
        "ksmooth",
        partial(r, "box", data, 5, h=h),
    )
    plugin = partial(fitted, data, bandwidth="plugin")
    yield "plug-in bandwidth", plugin, "dpill", partial(r, "plugin", data)
    lowess = {"kernel": "tricube", "span": 0.3, "degree": 1}
    robust = ours(on=data | {"q": x}, robust=True, **lowess)
    yield (
        "robust span",
        robust,
        "lowess",
        partial(python, "lowess", data, frac=0.3, it=3),
    )
    if n <= 1000:
        errors = ours("predict_band", {"errors": "classical"}, **lowess)
        yield "standard errors", errors, "loess", partial(r, "errors", data, span=0.3)
    for d in (2, 3):
        many = surface(n, d)
        widths = fitted(many).bandwidth_.tolist()
        theirs = partial(python, "kernelreg", many, kind="ll", bandwidth=widths)
        job = ours(on=many, kernel="gaussian", degree=1)
        yield f"{d}-D gaussian", job, "statsmodels", theirs
    if n <= 1000:
        return
    clustered = KernelSmoother(degree=1).fit(x, y, clusters=np.arange(n) % 100)
    path = Path(tempfile.mkdtemp()) / "model"
    grouped = KernelSmoother(degree=1)
    for name, job in {
        "degree 3, second derivative": ours(degree=3, deriv=2),
        "gaussian span": ours(kernel="gaussian", span=0.1, degree=1),
        "gcv bandwidth": ours(bandwidth="gcv", degree=1),
        "aicc bandwidth": ours(bandwidth="aicc", kernel="gaussian", degree=1),
        "confidence intervals": ours("predict_band", degree=1),
        "prediction intervals": ours("predict_band", {"kind": "prediction"}, degree=1),
        "simultaneous band": ours("predict_band", {"kind": "simultaneous"}, degree=1),
        "clustered errors": partial(clustered.predict_band, q),
        "10 groups": lambda: grouped.fit(x, y, by=np.arange(n) % 10).predict_grid(),
        "2-D epanechnikov": ours(on=surface(n, 2), degree=1),
        "save and load": lambda: (clustered.save(path), KernelSmoother.load(path)),
    }.items():
        yield name, job, "one np.argsort", lambda: best_time(x.argsort)[0]
    path.unlink()
    path.parent.rmdir()


@table("rgram", "smoother-features", "KernelSmoother's other features")
def features():
    """Fit plus the feature, with 100 or 200 queries on uniform x.

    Where no peer has the feature, the comparison is one sort of x.
    """
    for n in (100, 20_000):
        for name, job, against, theirs in features_of(n):
            target = None if against.startswith("one") else 1 if n == 100 else 2
            ours = best_time(job, budget=0.2)[0]
            yield versus(f"{name}, {n:,} rows", ours, theirs(), target, against=against)


def covers(band, truth):
    return (band["lower"].to_numpy() <= truth) & (truth <= band["upper"].to_numpy())


def wave(x):
    return np.sin(2 * np.pi * x) + np.exp(-32 * (x - 0.5) ** 2)


COVERAGE_CASES = {
    "default settings": (500, {}),
    "linear, plug-in": (500, {"bandwidth": "plugin", "degree": 1}),
    "gaussian, 100 rows": (
        100,
        {"bandwidth": "plugin", "degree": 1, "kernel": "gaussian"},
    ),
    "linear, 5,000 rows": (5000, {"bandwidth": "plugin", "degree": 1}),
    "span": (500, {"span": 0.2, "kernel": "tricube", "degree": 1}),
    "robust span": (
        500,
        {"span": 0.2, "kernel": "tricube", "degree": 1, "robust": True},
    ),
    "aicc": (300, {"bandwidth": "aicc", "degree": 1}),
    "50 clusters": (500, {"bandwidth": 0.12, "degree": 1}),
}


@table(
    "rgram", "smoother-coverage", "Coverage of KernelSmoother's intervals", long=True
)
def coverage():
    """Nominal 95% under the default, bias-corrected settings; the target is 92% to 98%.

    500 samples of a sine with a bump, whose noise triples from left to right. Pointwise
    figures are means over 100 points from end to end.
    """
    for name, (n, options) in COVERAGE_CASES.items():
        random, hits = np.random.default_rng(0), []
        for _ in range(500):
            x, noise = random.beta(1.3, 1.3, n), random.normal(size=n)
            clusters = np.arange(n) % 50 if "clusters" in name else None
            if clusters is not None:
                noise = 0.8 * noise + 0.6 * random.normal(size=50)[clusters]
            y = wave(x) + (0.25 + 0.5 * x) * noise
            model = KernelSmoother(**options).fit(x, y, clusters=clusters)
            q = np.linspace(x.min(), x.max(), 100)
            new = wave(q) + (0.25 + 0.5 * q) * random.normal(size=q.size)
            pointwise = covers(model.predict_band(q), wave(q))
            band = covers(model.predict_band(q, kind="simultaneous"), wave(q))
            prediction = covers(model.predict_band(q, kind="prediction"), new)
            hits.append([pointwise.mean(), band.all(), prediction.mean()])
        shares = [f"{share:.1%}" for share in np.mean(hits, axis=0)]
        kinds = ("confidence", "simultaneous", "prediction")
        yield {"case": name} | dict(zip(kinds, shares, strict=True))
