"""Run the direct sum on blocks of queries, for any kernel and any features."""

from collections.abc import Callable
from functools import cache
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from pliant_core.blocks import row_blocks, run_blocks
from pliant_core.saving import saveable
from pliant_core.validation import Floats
from rgram.curve import Ints
from rgram.local.direct_kernels import OFFSETS, direct_fits
from rgram.local.nodes import NO_VALUES, Nodes
from rgram.local.profiles import Kernel, code_of, custom_values
from rgram.local.sample import Sample, Strips
from rgram.local.solve_kernels import DEGREE, NORM, VALUE

CUSTOM_PAIRS = 1 << 20
# Pairs of a query and a row in one compiled call, so that Ctrl-C is heard.
_PAIRS = 1 << 24
_NOTHING = np.empty((1, 0))
_NO_ROWS = np.empty(0, dtype=np.int64)


@saveable
class Method(NamedTuple):
    """What is estimated, and how the work is run."""

    kernel: Kernel
    degree: int
    deriv: int = 0
    brute: bool = False
    batch_size: int = 128
    n_jobs: int | None = None


class Job(NamedTuple):
    """A sample and a method. ``squares`` has the sums of ``n_variances`` variances."""

    sample: Sample
    method: Method
    squares: Sample
    n_variances: int

    @classmethod
    def of(
        cls,
        sample: Sample,
        method: Method,
        norm: bool = False,
        variances: Floats | None = None,
    ) -> Job:
        """Ask for Σl² with ``norm``, and for Σl²·variances too by giving them."""
        count = 2 if variances is not None else int(norm)
        squares = sample.squared(variances) if count else sample
        return cls(sample, method, squares, count)


def blank_results(n_variances: int, count: int) -> Floats:
    """Give the results of unsupported queries: NaN, and the degree -1."""
    results = np.empty((NORM + n_variances, count))
    results.fill(np.nan)
    results[DEGREE] = -1
    return results


@cache
def monomials(n_features: int, degree: int) -> Ints:
    """List the monomials by degree, as (an earlier one, a further factor, degree)."""
    factors = [
        each
        for power in range(degree + 1)
        for each in combinations_with_replacement(range(n_features), power)
    ]
    rows = [(factors.index(each[:-1]), each[-1], len(each)) for each in factors[1:]]
    return np.array([(0, 0, 0), *rows], dtype=np.int64)


def block_size(method: Method, n_features: int, n_rows: int) -> int:
    """Give the number of queries for one call of :func:`direct`."""
    if callable(method.kernel):
        return max(1, min(method.batch_size, CUSTOM_PAIRS // n_rows))
    n_terms = len(monomials(n_features, method.degree))
    return max(1, _PAIRS // n_rows // (1 + n_terms**2 // 16))


def direct(
    strips: Strips,
    channels: list[Floats],
    sample: Sample,
    q: Floats,
    h: Floats,
    method: Method,
    skip: Ints | None = None,
    influence: Floats = _NOTHING,
) -> Floats:
    """Fit at queries ``q`` (m, d) with bandwidths ``h`` (m, d); see ``direct_fits``."""
    n_features, n_rows = strips.x.shape
    given = _NOTHING
    if callable(method.kernel):
        for j, values in enumerate(strips.x):
            u = values - q[:, j, None]
            u /= h[:, j, None]
            factor = custom_values(method.kernel, u)
            given = given * factor if j else factor
    given = given.view()
    given.flags.writeable = False
    terms = monomials(n_features, method.degree)
    results = blank_results(len(channels) - 2, len(q))
    direct_fits(
        strips.x,
        (*channels, *[NO_VALUES] * (4 - len(channels))),
        strips.starts,
        strips.bounds,
        np.ascontiguousarray(q),
        np.ascontiguousarray(h),
        code_of(method.kernel),
        given,
        np.full(len(q), -1) if skip is None else skip,
        terms,
        sample.mass,
        np.empty(n_rows + 1, dtype=np.int64),
        np.empty((OFFSETS + n_features + len(terms), n_rows)),
        np.empty((len(terms), method.deriv + 2)),
        np.empty(n_features),
        results,
        influence,
    )
    if not method.deriv:
        results[VALUE] += sample.shift
    return results


def joined(
    work: Callable[[slice], Floats], count: int, size: int, n_jobs: int | None
) -> Floats:
    """Run ``work`` on blocks of ``count`` queries, and join the results."""
    if count <= size:
        return work(slice(None))
    return np.concatenate(run_blocks(work, row_blocks(count, size), n_jobs), axis=1)


def on_rows(
    job: Job,
    q: Floats,
    h: Floats,
    skip: Ints | None = None,
    shares: Floats | None = None,
) -> Floats:
    """Run the direct sum on single rows, each query without its row in ``skip``."""
    sample = job.sample
    strips = sample.strips(h[:, 0])
    channels = []
    for each in (sample, job.squares)[: 1 + bool(job.n_variances)]:
        w = np.ones(each.y.size) if each.w is None else each.w[strips.rows]
        channels += [w, w * (each.y[strips.rows] - each.shift)]
    channels = channels[: 2 + job.n_variances]
    h = np.broadcast_to(h, q.shape)
    if skip is not None:
        places = np.empty_like(strips.rows)
        places[strips.rows] = np.arange(places.size)
        skip = places[skip]

    def work(block: slice) -> Floats:
        at = (q[:, block].T.copy(), h[:, block].T.copy(), job.method)
        left_out = None if skip is None else skip[block]
        if shares is None:
            return direct(strips, channels, sample, *at, left_out)
        results = direct(strips, channels, sample, *at, None, shares[block])
        shares[block, strips.rows] = shares[block].copy()
        return results

    size = block_size(job.method, *strips.x.shape)
    return joined(work, q.shape[1], size, job.method.n_jobs)


def on_nodes(
    job: Job, layout: Callable[[Sample], Nodes], q: Floats, h: Floats
) -> Floats:
    """Run the direct sum on the nodes of one feature."""
    nodes = layout(job.sample)
    sums = [nodes.a, nodes.b]
    if job.n_variances:
        squares = layout(job.squares)
        sums += [squares.a, squares.b][: job.n_variances]
    rows = Strips.single(nodes.x, _NO_ROWS), sums, job.sample

    def work(block: slice) -> Floats:
        return direct(*rows, q[block, None], h[block, None], job.method)

    size = block_size(job.method, 1, nodes.x.size)
    return joined(work, q.size, size, job.method.n_jobs)


def merged(sample: Sample) -> Nodes:
    """Lay a sample out with its ties merged."""
    return sample.merged
