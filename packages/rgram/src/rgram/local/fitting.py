"""Local polynomial fits at any queries.

A table of results has a column for each query, and the rows named in
``solve_kernels``: the estimate; the degree reached, -1 without support; the leverage
of a row of unit weight and unit kernel; from the direct sum, the number of its terms;
and on request Σl² and Σl²·variance, where l are the rows' shares of the estimate.
"""

from collections.abc import Callable

import numpy as np

from pliant_core.blocks import run_blocks
from pliant_core.validation import Floats
from rgram.curve import Ints
from rgram.local.direct import Job, joined, merged, on_nodes, on_rows
from rgram.local.guard import fit_compact, fit_unbounded
from rgram.local.nodes import sort
from rgram.local.profiles import is_compact

# Gives the bandwidths at queries (d, m), in the shape (d, m) or (d, 1).
Widths = Callable[[Floats], Floats]

# An odd number of cache lines, so that a table's rows spread over the cache.
_QUERY_BLOCK = 8 * 2047


def fit(job: Job, q: Floats, widths: Widths) -> Floats:
    """Fit at queries ``q`` of shape (d, m)."""
    if len(q) > 1:
        return on_rows(job, q, widths(q))
    if q.size == 1 or (q[0, 1:] > q[0, :-1]).all():
        return _on_line(job, q[0], widths(q)[0])
    # The training rows are the most common queries, and their order serves twice.
    own = q.shape == job.sample.x.shape and q[0, 0] == job.sample.x[0, 0]
    if own and np.array_equal(q, job.sample.x):
        return fit_at_rows(job, widths)
    return _fit_distinct(job, *sort(q[0]).distinct(), widths)


def fit_at_rows(job: Job, widths: Widths) -> Floats:
    """Fit at each of the sample's own rows."""
    if len(job.sample.x) > 1:
        return fit(job, job.sample.x, widths)
    return _fit_distinct(job, *job.sample.distinct, widths)


def influence(job: Job, q: Floats, h: Floats) -> tuple[Floats, Floats]:
    """Give the results, and the dense (m, n) matrix of each row's share in them."""
    shares = np.zeros((q.shape[1], job.sample.y.size))
    return on_rows(job, q, h, shares=shares), shares


def _fit_distinct(job: Job, values: Floats, slots: Ints, widths: Widths) -> Floats:
    found = _on_line(job, values, widths(values[None])[0])
    if slots.size <= _QUERY_BLOCK:
        return found.take(slots, axis=1)
    # Each read misses the cache, so threads share the table's rows.
    results = np.empty((len(found), slots.size))
    run_blocks(
        lambda j: found[j].take(slots, out=results[j], mode="clip"),
        range(len(found)),
        job.method.n_jobs,
    )
    return results


def _on_line(job: Job, q: Floats, h: Floats) -> Floats:
    """Fit at increasing queries of one feature."""
    method, fixed = job.method, h.size == 1
    h = h.repeat(q.size) if h.size < q.size else h
    if method.brute or callable(method.kernel):
        return on_nodes(job, merged, q, h)
    fit_block = fit_compact if is_compact(method.kernel) else fit_unbounded
    if q.size <= _QUERY_BLOCK:
        return fit_block(job, q, h, fixed)
    # The first query builds the layouts, so that the threads do not each do so.
    fit_block(job, q[:1], h[:1], fixed)
    # A sweep reads a whole window at each end of a block, so blocks stay few.
    size = max(_QUERY_BLOCK, q.size // 64)
    return joined(
        lambda at: fit_block(job, q[at], h[at], fixed), q.size, size, method.n_jobs
    )
