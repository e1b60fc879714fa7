"""How near each package's hottest kernel runs to the machine's limits."""

import pkgutil
import re
from functools import partial
from unittest.mock import patch

import numba
import numpy as np
from harness import best_time, table
from jobs import Job

from pliant_core.kernels import aligned_empty, kernel

VECTOR_ARITHMETIC = r"\b(?:v?(?:fmadd\d+|mul|add)pd|f(?:mla|mul|add)\s+v\d+\.2d)"


@kernel
def add_repeatedly(sums, terms, times):
    for _ in range(times):
        for i in range(sums.size):
            sums[i] += terms[i]


def limits():
    square, (sums, terms) = np.ones((1000, 1000)), aligned_empty(2, 1024)
    sums[:], terms[:] = 0.0, 1.0
    additions = best_time(partial(add_repeatedly, sums, terms, 10_000), 20)[0]
    return {
        "flops": 2e9 / best_time(partial(np.matmul, square, square.copy()))[0],
        "additions to memory": 10_000 * sums.size / additions,
    }


def calls_of(target, job, n_rows):
    """Give a kernel, with the arguments that a fit and a prediction pass to it."""
    X, y = job.data(n_rows)
    original = pkgutil.resolve_name(target)
    with patch(target, wraps=original) as recorder:
        job.new().fit(X, y).predict(X)
    return original, [call.args for call in recorder.call_args_list]


def is_vectorised(compiled, arguments):
    # Code that came from the cache on disk cannot be inspected.
    options = {k: v for k, v in compiled.targetoptions.items() if k != "nopython"}
    fresh = numba.njit(compiled.py_func, **options)
    fresh(*arguments)
    return bool(re.search(VECTOR_ARITHMETIC, *fresh.inspect_asm().values()))


def binned_sums(store, low, high, bins, edges, starts, lanes, sums):
    return (high - low) * len(bins) * 2 * len(lanes)


def distance_flops(buffer, options, work, X, *_):
    """D4 turns each row into the axes of three classes."""
    return 3 * 2 * X.size * X.shape[1]


def gram_flops(left, weights, *_):
    return len(left) * (len(left) + 2) * len(weights)


def box_flops(rows, *_):
    """A row takes 15 powers, then 32 products and their sums."""
    return 79 * len(rows)


KERNELS = {
    "pymars.search.rows.add_into_bins": (
        Job("pymars", "MARS", 10, {"max_degree": 2}),
        binned_sums,
        "additions to memory",
    ),
    "spdal.model.rank_neurons": (Job("spdal", "D4", 64), distance_flops, "flops"),
    "gamlss_dist.products.dense_by_dense": (
        Job("gamlss_dist", "GAMLSS", 10, {"equation": {"mu": "all", "sigma": "all"}}),
        gram_flops,
        "flops",
    ),
    "rgram.local.nodes.fill_boxes": (
        Job("rgram", "KernelSmoother", 1, {"kernel": "gaussian"}),
        box_flops,
        "flops",
    ),
}


@table("together", "kernels", "The hottest kernels", long=True)
def kernels():
    """Each kernel's largest call in a job of 100,000 rows; only useful work is counted.
    The limit on flops is numpy's product of two 1,000 x 1,000 matrices. The limit on
    additions to memory is a loop that adds one vector to another in the first-level
    cache, where the kernel scatters its own over the second. "Vectorised" says that the
    machine code holds packed arithmetic."""
    limit = limits()
    for target, (job, work, unit) in KERNELS.items():
        compiled, calls = calls_of(target, job, 100_000)
        arguments = max(calls, key=lambda call: work(*call))
        rate = work(*arguments) / best_time(partial(compiled, *arguments), 30)[0]
        yield {
            "package": job.package,
            "kernel": f"`{target.rpartition('.')[2]}`",
            "counting": unit,
            "billions a second": f"{rate / 1e9:.1f}",
            "limit": f"{limit[unit] / 1e9:.1f}",
            "share": f"{rate / limit[unit]:.0%}",
            "vectorised": "yes" if is_vectorised(compiled, arguments) else "no",
        }
