"""Fits on Parquet files, through a Dask cluster and through a polars LazyFrame."""

import multiprocessing
import pickle
import tempfile
import time
import warnings
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from harness import best_in_turns, best_time, duration, ratio_cells, table
from jobs import BOTH, Job

from pliant_core import partitions

LARGE_JOBS = {
    "GAMLSS": Job("gamlss_dist", "GAMLSS", 7, BOTH),
    "MARS": Job("pymars", "MARS", 7, {"max_terms": 10}),
    "D4": Job("spdal", "D4", 7),
    "Regressogram": Job("rgram", "Regressogram", 1, {"n_bins": 100}),
}
WORKER_BYTES = 640_000_000
PART_CELLS = 1 << 22


def write_part(job, folder, index, rows):
    X, y = job.data(rows, seed=index)
    # Rounded values would let Parquet's dictionaries shrink the files.
    X += 1e-3 * np.random.default_rng(index).random(X.shape)
    path = Path(folder, f"{index:04}.parquet")
    pl.DataFrame(X).with_columns(y=y).write_parquet(path, compression="uncompressed")
    return path.stat().st_size


@contextmanager
def parquet(job, size, cells=PART_CELLS):
    with tempfile.TemporaryDirectory() as folder:
        written, count, rows = 0, 0, cells // (job.n_features + 1)
        while written < size:
            written += write_part(job, folder, count, rows)
            count += 1
        yield folder, written, count * rows


@contextmanager
def cluster(n_workers, memory_limit=None):
    from distributed import Client, LocalCluster

    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    # With the dashboard off the scheduler still serves HTTP; give that a free port.
    options["scheduler_kwargs"] = {
        "dashboard_address": "127.0.0.1:0",
        "dashboard": False,
    }
    with (
        LocalCluster(
            n_workers=n_workers, memory_limit=memory_limit, **options
        ) as local,
        Client(local) as client,
    ):
        yield client


def fit_on_dask(job, folder):
    import dask.dataframe as dd

    files = sorted(map(str, Path(folder).iterdir()))
    return job.new().fit(dd.read_parquet(files), "y")


def fit_lazily(job, folder, answers):
    start = time.perf_counter()
    model = job.new(n_jobs=2).fit(pl.scan_parquet(f"{folder}/*.parquet"), "y")
    answers.put((time.perf_counter() - start, model))


def fit_lazily_under_cap(job, folder, cap):
    """Fit in a process that is killed, as a Dask worker is, if it passes the cap."""
    import psutil

    context = multiprocessing.get_context("spawn")
    answers, peak = context.SimpleQueue(), 0
    child = context.Process(target=fit_lazily, args=(job, folder, answers))
    child.start()
    while child.is_alive() and answers.empty():
        peak = max(peak, psutil.Process(child.pid).memory_info().rss)
        if peak > cap:
            child.kill()
        time.sleep(0.02)
    if answers.empty():
        raise MemoryError(f"the fit failed, with {peak:,} bytes in use")
    return *answers.get(), peak


@contextmanager
def record_passes():
    """Note the size of each pass's merged statistic."""
    sizes, reduce = [], partitions.Partitioned.reduce

    def recording(self, *arguments):
        result = reduce(self, *arguments)
        sizes.append(len(pickle.dumps(result)))
        return result

    partitions.Partitioned.reduce = recording
    try:
        yield sizes
    finally:
        partitions.Partitioned.reduce = reduce


@table("large", "workers", "Two Dask workers against one")
def workers():
    """Fits on 400 MB of Parquet in files of 32 MB, read anew in every pass by worker
    processes of one thread each. A time is the best of three warm fits, in turns."""
    with cluster(2) as client:
        import dask

        first = next(iter(client.nthreads()))

        def on_one(fit):
            with dask.config.set(scheduler=partial(client.get, workers=[first])):
                fit()

        for name, job in LARGE_JOBS.items():
            with parquet(job, 4e8) as (folder, _, rows):
                fit = partial(fit_on_dask, job, folder)
                with record_passes() as sizes:
                    fit()
                one, two = best_in_turns(partial(on_one, fit), fit, rounds=3)
            times = {"one worker": duration(one), "two workers": duration(two)}
            row = {"estimator": name, "rows": f"{rows:,}", "passes": len(sizes)}
            yield row | times | ratio_cells(one / two, 1.5)


@table(
    "large", "summary", "A partitioned smoother against the fit in memory", long=True
)
def summary():
    """The largest difference at 1,000 even queries over the range of x, divided by the
    range of y. There are 3,000,000 distinct rows, nearly three times what the summary
    holds. The target is 1e-9."""
    import dask.array as da

    from rgram import KernelSmoother, RgramWarning

    warnings.simplefilter("ignore", RgramWarning)
    random, cases = np.random.default_rng(0), {}
    for shape in ("uniform", "normal", "lognormal"):
        x = getattr(random, shape)(size=3_000_000)
        cases[shape] = x, np.sin(6 * x) + random.normal(size=x.size)
    kernels = (
        "gaussian logistic biweight tricube epanechnikov cosine triangular uniform"
    )
    for kernel in kernels.split():
        row = {"kernel": kernel}
        for shape, (x, y) in cases.items():
            whole = KernelSmoother(kernel=kernel).fit(x, y)
            parts = da.from_array(x[:, None], 10**6), da.from_array(y, 10**6)
            model = KernelSmoother(whole.bandwidth_, kernel=kernel).fit(*parts)
            q = np.linspace(x.min(), x.max(), 1000)
            gap = np.nanmax(np.abs(model.predict(q) - whole.predict(q))) / np.ptp(y)
            row[f"{shape} x"] = f"{gap:.0e}" + " (missed)" * bool(gap > 1e-9)
        yield row


@table("large", "traffic", "Bytes sent in a pass")
def traffic():
    """The largest pickled statistic of any pass over two partitions, which is what
    travels between workers, for partitions of two sizes."""
    import dask

    for name, job in LARGE_JOBS.items():
        row = {"estimator": name}
        for rows in (50_000, 500_000):
            with tempfile.TemporaryDirectory() as folder, record_passes() as sizes:
                for index in range(2):
                    write_part(job, folder, index, rows)
                with dask.config.set(scheduler="sync"):
                    fit_on_dask(job, folder)
            row[f"{rows:,} rows each"] = f"{max(sizes) / 1e3:,.1f} kB"
        yield row


@table("large", "memory", "Data three times the size of memory", long=True)
def memory():
    """Two Dask workers with a limit of 640 MB each, and then one process with a
    LazyFrame, `n_jobs=2` and a limit of 1,280 MB. The scores (R² or accuracy) are on
    fresh rows."""
    for name, job in LARGE_JOBS.items():
        X, y = job.data(100_000, seed=10**6)
        with parquet(job, 6 * WORKER_BYTES, PART_CELLS // 2) as (folder, size, rows):
            with cluster(2, WORKER_BYTES) as client, record_passes() as sizes:
                before = set(client.nthreads())
                on_dask = best_time(partial(fit_on_dask, job, folder), 1, warm=False)
                assert set(client.nthreads()) == before, "a worker ran out of memory"
            seconds, model, peak = fit_lazily_under_cap(job, folder, 2 * WORKER_BYTES)
        scores = (each.score(pl.DataFrame(X), y) for each in (on_dask[1], model))
        yield {
            "estimator": name,
            "rows": f"{rows:,}",
            "Parquet": f"{size / 1e9:.2f} GB",
            "passes": len(sizes),
            "Dask": duration(on_dask[0]),
            "LazyFrame": duration(seconds),
            "its peak": f"{peak / 1e6:,.0f} MB",
            "scores": ", ".join(f"{score:.4f}" for score in scores),
        }
