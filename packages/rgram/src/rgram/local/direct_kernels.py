"""The direct sum: a local fit by polynomials made orthogonal on the window itself.

It needs no normal equations, so it stays accurate on windows that defeat the
expansions. It also serves custom kernels and several features.
"""

import numpy as np

from pliant_core.kernels import kernel
from rgram.local.order_kernels import Array, first_beyond
from rgram.local.profile_kernels import (
    CUSTOM,
    FULL_DEPTH,
    GAUSSIAN,
    LOGISTIC,
    compact_value,
    decay,
    depth_at,
    logistic_factor,
    radius_at,
)
from rgram.local.solve_kernels import COUNT, DEGREE, LEVERAGE, NORM, VALUE

SINGULAR = 100 * 2.0**-52
# An unbounded kernel is first cut at exp(-FIRST_DEPTH) of the nearest row's value.
FIRST_DEPTH = 64.0
# The rows of a window's work space; the offsets follow, then the polynomials.
KERNEL, WEIGHT, OFFSETS = 0, 1, 2


@kernel
def _nearest_depth(
    x: Array, starts: Array, q: Array, h: Array, code: int, skip: int
) -> float:
    """Bound the depth of the nearest row from above; exact for one feature."""
    best = np.inf
    for strip in range(starts.size - 1):
        low, high = starts[strip], starts[strip + 1]
        at = first_beyond(x[-1], low, high, q[-1], h[-1], 0.0)
        for i in range(max(at - 2, low), min(at + 2, high)):
            depth = 0.0
            for j in range(q.size):
                depth += depth_at(code, (x[j, i] - q[j]) / h[j])
            best = best if i == skip else min(best, depth)
    return best


@kernel
def _find_rows(
    x: Array,
    starts: Array,
    bounds: Array,
    q: Array,
    h: Array,
    code: int,
    depth: float,
    skip: int,
    given: Array,
    rows: Array,
) -> int:
    """List the rows that may have weight, strip by strip, and count them."""
    count = 0
    for strip in range(starts.size - 1):
        radius, left = 1 + 1e-15, depth
        for j in range(q.size - 1):
            gap = max(bounds[0, j, strip] - q[j], q[j] - bounds[1, j, strip], 0.0)
            if code >= GAUSSIAN:
                left -= depth_at(code, gap / h[j])
            elif gap / h[j] > 1.0:
                left = -1.0
        if left < 0:
            continue
        low, high = starts[strip], starts[strip + 1]
        if code != CUSTOM:
            radius = radius_at(code, left) if code >= GAUSSIAN else radius
            low = first_beyond(x[-1], low, high, q[-1], h[-1], -radius)
            high = first_beyond(x[-1], low, high, q[-1], h[-1], radius)
        for i in range(low, high):
            rows[np.uint64(count)] = i
            count += (i != skip) & (code != CUSTOM or given[np.uint64(i)] != 0)
    return count


@kernel
def _weigh_rows(
    x: Array,
    a: Array,
    q: Array,
    h: Array,
    code: int,
    given: Array,
    rows: Array,
    count: int,
    work: Array,
) -> int:
    """Evaluate the kernel on the listed rows, and keep those where it is not zero."""
    n, depths, u = np.uint64(count), WEIGHT, OFFSETS
    for i in range(n):
        work[KERNEL, i] = given[np.uint64(rows[i])] if code == CUSTOM else 1.0
        work[depths, i] = 0.0
    for j in range(0 if code == CUSTOM else q.size):
        centre, width = q[j], h[j]
        for i in range(n):
            work[u, i] = x[j, np.uint64(rows[i])] - centre
        if code < GAUSSIAN:
            for i in range(n):
                work[KERNEL, i] *= compact_value(code, work[u, i] / width)
            continue
        for i in range(n):
            work[u, i] = depth_at(code, work[u, i] / width)
            work[depths, i] += work[u, i]
        if code == LOGISTIC:
            for i in range(n):
                work[KERNEL, i] *= logistic_factor(decay(work[u, i]))
    if code in (GAUSSIAN, LOGISTIC):
        least = np.inf
        for i in range(n):
            least = min(least, work[depths, i])
        for i in range(n):
            work[KERNEL, i] *= decay(work[depths, i] - least)
    kept = 0
    for i in range(n):
        value, row, at = work[KERNEL, i], rows[i], np.uint64(kept)
        weight = value * a[np.uint64(row)]
        work[KERNEL, at], work[WEIGHT, at], rows[at] = value, weight, row
        kept += weight != 0
    return kept


@kernel(reorder=True)
def _inner(work: Array, first: int, second: int, count: int) -> float:
    total = 0.0
    for i in range(np.uint64(count)):
        total += work[WEIGHT, i] * work[first, i] * work[second, i]
    return total


@kernel
def _orthogonalise(
    terms: Array, offset: Array, count: int, work: Array, at_query: Array
) -> int:
    """Build the orthogonal polynomials, and count those that the window supports.

    Polynomial j is polynomial ``terms[j, 0]`` times feature ``terms[j, 1]``, less
    its projections; ``terms[j, 2]`` is its degree. ``at_query[j]`` gets its
    derivatives at the query, which lies at ``offset``, and last its squared norm;
    for the first that is not supported, the norm that it would have needed.
    """
    base, n, orders = OFFSETS + offset.size, np.uint64(count), at_query.shape[1] - 1
    for i in range(n):
        work[base, i] = 1.0
    for order in range(orders):
        at_query[0, order] = order == 0
    at_query[0, orders] = 1.0
    for j in range(1, terms.shape[0]):
        parent, axis, new = terms[j, 0], terms[j, 1], base + j
        # The threshold is set by the offsets from the query, not from the centre.
        for i in range(n):
            work[new, i] = (work[OFFSETS + axis, i] - offset[axis]) * work[
                base + parent, i
            ]
        raw = _inner(work, new, new, count)
        for i in range(n):
            work[new, i] = work[OFFSETS + axis, i] * work[base + parent, i]
        for order in range(orders):
            lower = order * at_query[parent, order - 1] if order else 0.0
            at_query[j, order] = offset[axis] * at_query[parent, order] + lower
        # A second round removes what rounding left of the projections.
        for step in range(2 * j):
            earlier = step % j
            share = _inner(work, new, base + earlier, count) / at_query[earlier, orders]
            for i in range(n):
                work[new, i] -= share * work[base + earlier, i]
            for order in range(orders):
                at_query[j, order] -= share * at_query[earlier, order]
        at_query[j, orders] = _inner(work, new, new, count)
        if not at_query[j, orders] > SINGULAR * raw + 1e-290:
            while terms[j - 1, 2] == terms[j, 2]:
                j -= 1
            at_query[j, orders] = SINGULAR * raw
            return j
    return terms.shape[0]


@kernel
def _centre(
    x: Array, q: Array, h: Array, rows: Array, count: int, work: Array, offset: Array
) -> float:
    """Normalise the weights, take offsets from the heaviest row; give the total."""
    n, total, most, heaviest = np.uint64(count), 0.0, -np.inf, 0
    for i in range(n):
        total += work[WEIGHT, i]
        if work[WEIGHT, i] > most:
            most, heaviest = work[WEIGHT, i], rows[i]
    for i in range(n):
        work[WEIGHT, i] /= total
    for j in range(q.size):
        centre, inverse = x[j, heaviest], 1.0 / h[j]
        offset[j] = (q[j] - centre) * inverse
        for i in range(n):
            work[OFFSETS + j, i] = (x[j, np.uint64(rows[i])] - centre) * inverse
    return total


@kernel
def direct_fits(
    x: Array,
    channels: tuple[Array, ...],
    starts: Array,
    bounds: Array,
    q: Array,
    h: Array,
    code: int,
    given: Array,
    skip: Array,
    terms: Array,
    mass: float,
    rows: Array,
    work: Array,
    at_query: Array,
    offset: Array,
    results: Array,
    influence: Array,
) -> None:
    """Fill ``results`` for queries ``q`` (m, d) with bandwidths ``h`` (m, d).

    ``x`` (d, N) lies in strips that begin at ``starts``, each sorted by the last
    feature and with the others within ``bounds`` (2, d - 1, strips). ``channels``
    holds Σw (in all, ``mass``) and Σwy, then what each variance sums. ``given`` (m, N)
    has a custom kernel's values, and query k leaves out row ``skip[k]``. Unless
    ``influence`` is empty it gets each row's share of each estimate. The derivative
    is the last that ``at_query`` has room for.
    """
    deriv, base = at_query.shape[1] - 2, OFFSETS + offset.size
    unbounded = code in (GAUSSIAN, LOGISTIC)
    for k in range(q.shape[0]):
        at, width = q[k], h[k]
        nearest = 0.0
        if unbounded:
            nearest = _nearest_depth(x, starts, at, width, code, skip[k]) * (1 + 1e-14)
        count, size, total = 0, 0, 0.0
        depth = FULL_DEPTH if influence.size else FIRST_DEPTH
        while True:
            values, cut = given[k if code == CUSTOM else 0], nearest + depth
            count = _find_rows(
                x, starts, bounds, at, width, code, cut, skip[k], values, rows
            )
            everything = count == x.shape[1]
            count = _weigh_rows(
                x, channels[0], at, width, code, values, rows, count, work
            )
            total = _centre(x, at, width, rows, count, work, offset)
            if not total > 0:
                break
            size = _orthogonalise(terms, offset, count, work, at_query)
            if everything or not unbounded or depth == FULL_DEPTH:
                break
            # Stop if the rows left out could not move any of the polynomials.
            reach = 4 * radius_at(code, nearest + depth) ** 2
            settled, left_out = True, mass * decay(depth) / total
            for j in range(min(size + 1, terms.shape[0])):
                settled &= left_out * reach ** terms[j, 2] < 1e-14 * at_query[j, -1]
            if settled:
                break
            depth = min(1.5 * depth, FULL_DEPTH)
        if not total > 0:
            continue
        results[DEGREE, k], results[COUNT, k] = terms[size - 1, 2], count
        if terms[size - 1, 2] < deriv:
            continue
        n, leverage, per_unit = np.uint64(count), 0.0, width[0] ** -float(deriv)
        for i in range(n):
            work[OFFSETS, i] = 0.0
        for j in range(size):
            share = at_query[j, deriv] / at_query[j, -1]
            leverage += share * at_query[j, deriv] / total
            for i in range(n):
                work[OFFSETS, i] += share * work[base + j, i]
        for i in range(n):
            work[KERNEL, i] = work[KERNEL, i] / total * work[OFFSETS, i] * per_unit
        results[LEVERAGE, k] = leverage
        for c in range(1, results.shape[0] - NORM + 2):
            summed, channel = 0.0, channels[c]
            for i in range(n):
                term = work[KERNEL, i] * channel[np.uint64(rows[i])]
                summed += term * work[KERNEL, i] if c > 1 else term
            results[VALUE if c == 1 else NORM + c - 2, k] = summed
        for i in range(n if influence.size else np.uint64(0)):
            influence[k, rows[i]] = work[KERNEL, i] * channels[0][rows[i]]
