"""The same measurements on all four packages: interfaces, scaling and start-up."""

import os
import signal
import subprocess
import sys
import tempfile
import time
import timeit
import tracemalloc
import warnings
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import polars as pl
from harness import HERE, best_in_turns, best_time, duration, table
from jobs import JOBS, ONE_PER_PACKAGE
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

from pliant_core.blocks import run_blocks

warnings.filterwarnings("ignore", module="rgram|bench_together|sklearn.pipeline")


def at_most(ratio, limit):
    return f"{ratio:.2f}x" + (" (missed)" if ratio > limit else "")


def frames(X):
    columns = {f"f{j}": X[:, j].copy() for j in range(X.shape[1])}
    return pd.DataFrame(columns), pl.DataFrame(columns)


@table("together", "interfaces", "Arrays, frames and pipelines")
def interfaces():
    """`fit` and then `predict` on the same rows, against the time on a row-major array.
    From 100,000 rows the target for frames is at most 1.2x."""
    for name, job in JOBS.items():
        for n in (100, 100_000, 1_000_000):
            X, y = job.data(n)

            def run(model, X, y=y):
                model.fit(X, y).predict(X)

            runs = [partial(run, job.new(), each) for each in (X, *frames(X))]
            runs.append(partial(run, make_pipeline(job.new()), X))
            first = best_time(runs[0], 1, False)[0]
            # A short job runs twice in its turn, so that each finds its rows in cache.
            base, *others = best_in_turns(
                *runs, rounds=int(np.clip(3 / first, 2, 15)), warm=first < 0.1
            )
            ratios = np.divide(others, base)
            limit = 1.2 if n >= 100_000 else np.inf
            yield {
                "estimator": name,
                "rows": f"{n:,}",
                "array": duration(base),
                "pandas": at_most(ratios[0], limit),
                "polars": at_most(ratios[1], limit),
                "Pipeline": f"{ratios[2]:.2f}x",
            }


@table("together", "one_row", "One row, and saved models")
def one_row():
    """`predict` on one row, from a model of 10,000 rows. On an array the target is at
    most 0.25x the time of scikit-learn's `LinearRegression.predict`."""

    def seconds(model, X, y):
        call = partial(model.fit(X, y).predict, X[:1])
        return min(timeit.repeat(call, number=100, repeat=7)) / 100

    for name, job in JOBS.items():
        X, y = job.data(10_000)
        ours = seconds(model := job.new(), X, y)
        on_frames = [seconds(job.new(), frame, y) for frame in frames(X)]
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model")
            yield {
                "estimator": name,
                "array": duration(ours),
                "of LinearRegression": at_most(
                    ours / seconds(LinearRegression(), X, y), 0.25
                ),
                "pandas": duration(on_frames[0]),
                "polars": duration(on_frames[1]),
                "save": duration(best_time(partial(model.save, path))[0]),
                "load": duration(best_time(partial(model.load, path))[0]),
                "file": f"{path.stat().st_size / 1e3:,.0f} kB",
            }


def peak_bytes(function):
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def fit_and_predict(job, X, y, **parameters):
    return job.new(**parameters).fit(X, y).predict(X)


@table("together", "scaling", "Ten times the rows")
def scaling():
    """`fit` and `predict` on 100,000 rows and on a million. Memory is the peak of
    Python's and numpy's allocations beyond the input. The targets are at most 13x the
    time and 11x the memory."""
    for name, job in JOBS.items():
        runs = [partial(fit_and_predict, job, *job.data(n)) for n in (100_000, 10**6)]
        small, large = best_time(runs[0])[0], best_time(runs[1], warm=False)[0]
        peaks = [peak_bytes(run) for run in runs]
        yield {
            "estimator": name,
            "time at 1e6": duration(large),
            "time grows": at_most(large / small, 13),
            "memory at 1e6": f"{peaks[1] / 1e6:,.0f} MB",
            "memory grows": at_most(peaks[1] / peaks[0], 11),
        }


def products(n_jobs):
    square = np.ones((500, 500))
    run_blocks(lambda _: (square @ square)[0, 0], range(100), n_jobs)


@table("together", "threads", "Two threads")
def threads():
    """`n_jobs=2` against one thread, on jobs of about a second or more. The target is
    1.6x. spdal and the online estimator learn rows in order, so only their prediction
    can use threads. "machine" is the gain on independent matrix products, timed in
    turns with the job. The last column runs two such jobs under joblib on two cores,
    with `n_jobs=2` inside against `n_jobs=None`."""
    for name, n, method in [
        ("MARS", 1_000_000, "fit"),
        ("LRHE", 4_000_000, "predict"),
        ("GAMLSS", 5_000_000, "fit"),
        ("Regressogram", 60_000_000, "both"),
        ("KernelSmoother", 6_000_000, "both"),
    ]:
        job = JOBS[name]
        X, y = job.data(n)
        fit_and_predict(job, X[:100_000], y[:100_000])

        def run(n_jobs, job=job, X=X, y=y, method=method):
            rows = slice(20_000 if method == "predict" else None)
            model = job.new(n_jobs=n_jobs).fit(X[rows], y[rows])
            return method == "fit" or model.predict(X)

        def nested(n_jobs, run=run):
            joblib.Parallel(2, prefer="threads")([joblib.delayed(run)(n_jobs)] * 2)

        one, two, alone, paired = best_in_turns(
            *(partial(each, k) for each in (run, products) for k in (None, 2)), rounds=5
        )
        plain, inner = best_in_turns(
            partial(nested, None), partial(nested, 2), rounds=2
        )
        yield {
            "job": f"{name}, {n:,} rows, {method.replace('both', 'fit and predict')}",
            "one thread": duration(one),
            "two threads": duration(two),
            "ratio": f"{one / two:.2f}x" + (" (missed)" if one / two < 1.6 else ""),
            "machine": f"{alone / paired:.2f}x",
            "nested": f"{inner / plain:.2f}x",
        }


def script(name, n):
    return f"from jobs import JOBS; job = JOBS[{name!r}]; X, y = job.data({n}); "


@table("together", "startup", "A fresh process")
def startup():
    """Import, fit on 1,000 rows and predict, against `import sklearn.linear_model,
    numba`. The targets are at most 2x with kernels cached and 8x on the first run."""

    def seconds(code, cache, repeats):
        command = [sys.executable, "-W", "ignore", "-c", code]
        env = os.environ | {"NUMBA_CACHE_DIR": cache}
        run = partial(subprocess.run, command, cwd=HERE, env=env, check=True)
        return best_time(run, repeats, warm=False, budget=3)[0]

    base = seconds("import sklearn.linear_model, numba", "", 5)
    for name in JOBS:
        code = script(name, 1000) + "job.new().fit(X, y).predict(X)"
        with tempfile.TemporaryDirectory() as cache:
            first, later = seconds(code, cache, 1), seconds(code, cache, 3)
        yield {
            "estimator": name,
            "imports alone": duration(base),
            "cached": f"{duration(later)}, {at_most(later / base, 2)}",
            "first run": f"{duration(first)}, {at_most(first / base, 8)}",
        }


@table("together", "interrupt", "Ctrl-C")
def interrupt():
    """The time from SIGINT to the `KeyboardInterrupt`, in fits on two million rows
    with `n_jobs=2`: the worst of four moments. The target is under a second."""
    for name in ONE_PER_PACKAGE:
        code = script(name, 2_000_000) + (
            "job.new().fit(X[:100_000], y[:100_000]).predict(X[:100_000])\n"
            "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
            "for _ in range(4):\n"
            "    try:\n"
            "        print(flush=True)\n"
            "        while True: job.new(n_jobs=2).fit(X, y).predict(X)\n"
            "    except KeyboardInterrupt: print(flush=True)"
        )
        command, waits = [sys.executable, "-W", "ignore", "-c", code], []
        with subprocess.Popen(command, cwd=HERE, stdout=subprocess.PIPE) as child:
            for moment in (0.1, 0.3, 0.7, 1.5):
                child.stdout.readline()
                time.sleep(moment)
                start = time.perf_counter()
                child.send_signal(signal.SIGINT)
                child.stdout.readline()
                waits.append(time.perf_counter() - start)
        assert child.returncode == 0, "the interrupt came as another error"
        yield {"estimator": name, "longest wait": duration(max(waits))}
