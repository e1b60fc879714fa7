"""Kernel-weighted sums for piecewise polynomial kernels, by re-centred sweeps.

Nearby queries form a run whose windows all contain one anchor. Each window is then
a left part and a right part that only grow, so no sum is ever subtracted from, and
no row outside a window enters its sums.
"""

from typing import Any

import numpy as np

from pliant_core.kernels import kernel
from rgram.local.order_kernels import Array, typed

# Queries whose kernel polynomials are expanded together, in cache.
TILE = 128
# A table of sums has the shape (2, 2·degree + 4, m). For a and then b it holds
# Σa·K·t^j, where t = (x - centre)/scale, and then these rows: bounds on the error of
# the first and the last sum, in units of rounding; and the centre (for b, the scale).
FIRST_NOISE, LAST_NOISE, FRAME = -3, -2, -1
EXTRA_ROWS = 3


@kernel(inline=True)
def in_eights(count: int) -> int:
    """Round a number of moments up to what ``running_moments`` takes."""
    return (count + 7) // 8 * 8


@kernel(reorder=True)
def running_moments(
    x: Array,
    a: Array,
    b: Array,
    centre: float,
    scale: float,
    edges: Array,
    anchor: int,
    step: int,
    moments: Array,
) -> None:
    """Add Σa·t^j and Σb·t^j over the rows between ``anchor`` and each edge.

    t is (x - centre)/scale, and ``moments`` has shape (8, 16, 24 or 32; 2; edges).
    The edges are taken in the direction ``step``, in which they leave the anchor.
    """
    inverse = 1.0 / scale
    for j in range(0, moments.shape[0], 8):
        # Sixteen named sums stay in registers, and the row loop vectorises.
        a0 = a1 = a2 = a3 = a4 = a5 = a6 = a7 = 0.0
        b0 = b1 = b2 = b3 = b4 = b5 = b6 = b7 = 0.0
        reached = anchor
        for count in range(edges.size):
            k = np.uint64(count if step > 0 else edges.size - 1 - count)
            low, high = min(reached, edges[k]), max(reached, edges[k])
            reached = edges[k]
            for i in range(np.uint64(low), np.uint64(high)):
                t = (x[i] - centre) * inverse
                t2 = t * t
                t3, t4 = t2 * t, t2 * t2
                t8 = t4 * t4
                lead = (t8 if j & 8 else 1.0) * (t8 * t8 if j & 16 else 1.0)
                u, v = a[i] * lead, b[i] * lead
                a0, a1, a2, a3 = a0 + u, a1 + u * t, a2 + u * t2, a3 + u * t3
                b0, b1, b2, b3 = b0 + v, b1 + v * t, b2 + v * t2, b3 + v * t3
                u, v = u * t4, v * t4
                a4, a5, a6, a7 = a4 + u, a5 + u * t, a6 + u * t2, a7 + u * t3
                b4, b5, b6, b7 = b4 + v, b5 + v * t, b6 + v * t2, b7 + v * t3
            _add_four(moments, j, 0, k, a0, a1, a2, a3)
            _add_four(moments, j, 1, k, b0, b1, b2, b3)
            _add_four(moments, j + 4, 0, k, a4, a5, a6, a7)
            _add_four(moments, j + 4, 1, k, b4, b5, b6, b7)


@kernel(inline=True)
def _add_four(
    moments: Array, j: int, c: int, k: Any, s0: float, s1: float, s2: float, s3: float
) -> None:
    """Add to four moments. A loop over a tuple of them is nine times slower."""
    moments[np.uint64(j), np.uint64(c), k] += s0
    moments[np.uint64(j + 1), np.uint64(c), k] += s1
    moments[np.uint64(j + 2), np.uint64(c), k] += s2
    moments[np.uint64(j + 3), np.uint64(c), k] += s3


@kernel
def _run_end(q: Array, h: Array, edges: Array, first: int, width: float) -> int:
    """Find where the run that begins at query ``first`` ends."""
    for k in range(first + 1, q.size):
        if not q[k] - q[first] <= width * min(h[k], h[first]):
            return k
        for j in range(edges.shape[0]):
            if edges[j, k] < edges[j, k - 1]:
                return k
            if j and edges[j - 1, k] > edges[j, first]:
                return k
    return q.size


@kernel(reorder=True)
def _apply_kernel(
    coefficients: Array,
    moments: Array,
    start: int,
    count: int,
    tile: Array,
    at: int,
    sums: Array,
) -> None:
    """Combine a tile of moments with each query's own expansion of the kernel.

    The last two rows of ``tile`` hold u0 and s in u = u0 + s·t.
    """
    size = coefficients.size
    n, source, target = np.uint64(count), np.uint64(start), np.uint64(at)
    offset, slope = tile.shape[0] - 2, tile.shape[0] - 1
    # Horner's rule on polynomials in t.
    for done in range(size):
        for k in range(n):
            tile[done, k] = 0.0
        for j in range(done, 0, -1):
            for k in range(n):
                tile[j, k] = (
                    tile[j, k] * tile[offset, k] + tile[j - 1, k] * tile[slope, k]
                )
        constant = coefficients[size - 1 - done]
        for k in range(n):
            tile[0, k] = tile[0, k] * tile[offset, k] + constant
    for c in range(2):
        for j in range(size):
            for order in range(sums.shape[1] - EXTRA_ROWS):
                for k in range(n):
                    term = tile[j, k] * moments[j + order, c, source + k]
                    sums[c, order, target + k] += term
            for k in range(n):
                term = tile[j, k] * moments[0, c, source + k]
                sums[c, FIRST_NOISE, target + k] += abs(term)
        # Cancellation within the expansion itself is on the scale of the mass.
        for k in range(n):
            sums[c, FIRST_NOISE, target + k] += abs(moments[0, c, source + k])
            sums[c, LAST_NOISE, target + k] = sums[c, FIRST_NOISE, target + k]


@kernel
def sweep_sums(
    x: Array,
    a: Array,
    b: Array,
    q: Array,
    h: Array,
    edges: Array,
    pieces: Array,
    width: float,
    degree: int,
) -> Array:
    """Give the table of sums for sorted queries.

    Row j of ``pieces`` holds the kernel's coefficients between ``edges[j]`` and
    ``edges[j + 1]``. A run is at most ``width`` bandwidths wide.
    """
    sums = np.zeros((2, 2 * degree + 1 + EXTRA_ROWS, q.size))
    # Rows of an odd number of cache lines do not compete for the same cache sets.
    length = in_eights(q.size) | 8
    moments = np.empty((in_eights(pieces.shape[1] + 2 * degree), 2, length))
    tile = np.empty((pieces.shape[1] + 2, min(TILE + 8, q.size)))
    last = typed(0)
    while last < q.size:
        first, last = last, _run_end(q, h, edges, last, width)
        low, high = edges[0, first], edges[-1, last - 1]
        if low == high:
            continue
        scale = 0.5 * (x[high - 1] - x[low])
        centre = x[low] + scale
        # The direct sum, in units of h, cannot square a smaller spread.
        scale = scale if scale > max(1e-290, 1e-140 * h[first]) else h[first]
        for k in range(first, last):
            sums[0, FRAME, k], sums[1, FRAME, k] = centre, scale
        for piece in range(pieces.shape[0]):
            for j in range(moments.shape[0]):
                for c in range(2):
                    for k in range(last - first):
                        moments[j, c, k] = 0.0
            anchor = edges[piece, last - 1]
            for side in range(2):
                ends = edges[piece + side][first:last]
                step = 2 * side - 1
                running_moments(x, a, b, centre, scale, ends, anchor, step, moments)
            for at in range(first, last, TILE):
                count: int = min(TILE, last - at)
                for k in range(count):
                    tile[-2, k] = (centre - q[at + k]) / h[at + k]
                    tile[-1, k] = scale / h[at + k]
                _apply_kernel(pieces[piece], moments, at - first, count, tile, at, sums)
        # A long sum gathers rounding. It shows under extrapolation, and where most
        # rows are so near the rim that the kernel's terms cancel.
        for k in range(first, last):
            cancels = sums[0, FIRST_NOISE, k] > 1000 * sums[0, 0, k]
            if cancels or abs(q[k] - centre) > 2 * scale:
                for c in range(2):
                    sums[c, FIRST_NOISE, k] *= np.sqrt(high - low)
                    sums[c, LAST_NOISE, k] *= np.sqrt(high - low)
    return sums
