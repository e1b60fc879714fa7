"""Exact order statistics of partitioned data, by passes of narrowing histograms."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pliant_core.blocks import row_blocks
from pliant_core.columns import Floats, for_kernels
from pliant_core.kernels import kernel
from pliant_core.partitions import Partitioned

Keys = NDArray[np.uint64]
Sample = tuple[Floats, Floats | None]
# For each bucket: its weight, its least key and its greatest key.
Histogram = tuple[Floats, Keys, Keys]

# Buckets in one pass. This fixes the bytes that a part sends, whatever its size.
_BUCKETS = 1 << 16
_BLOCK = 8192
_ONES = np.ones(_BLOCK)
_SIGN = np.uint64(1 << 63)
_TOP = ~np.uint64(0)


def order_statistics(
    data: Partitioned,
    extract: Callable[[Any], Sequence[Sample]],
    ranks: Callable[[float], Any],
    known: Sequence[tuple[float, float, float]] | None = None,
) -> list[Floats]:
    """Find values at given ranks in several samples that are spread over the parts.

    Each pass splits the interval that holds a wanted rank into buckets and keeps
    one. Four to six passes are usual, and no rows leave their part.

    Parameters
    ----------
    data : Partitioned
        The parts.
    extract : callable
        Gives a part's share of each sample: a list of ``(values, weights)``, of the
        same length for every part. Weights may be None, and NaN is left out.
    ranks : callable
        Maps a sample's total weight to the wanted ranks, counted from 0. A value of
        weight w covers a run of w ranks.
    known : list of tuple, optional
        Each sample's total weight, least value and greatest value. They save a pass.

    Returns
    -------
    list of ndarray
        The values of each sample at its ranks; NaN for an empty sample.
    """
    totals: Any = known and [
        (np.array([total]), *np.array([[[_key(low)]], [[_key(high)]]], np.uint64))
        for total, low, high in known
    ]
    totals = totals or data.reduce(partial(_histograms, extract, None, 1), _merge)
    offsets = [np.array(ranks(t[0].item()), dtype=float, ndmin=1) for t in totals]
    bounds = [
        np.tile(np.hstack([low, high]), (len(o), 1))
        for (_, low, high), o in zip(totals, offsets, strict=True)
    ]
    while True:
        unsettled = [np.flatnonzero(b[:, 0] < b[:, 1]) for b in bounds]
        intervals = [
            np.unique(b[rows], axis=0)
            for b, rows in zip(bounds, unsettled, strict=True)
        ]
        if not (count := sum(map(len, intervals))):
            break
        width = max(16, _BUCKETS // count)
        found = data.reduce(partial(_histograms, extract, intervals, width), _merge)
        for g, (weight, low, high) in enumerate(found):
            rows = unsettled[g]
            which = np.searchsorted(intervals[g][:, 0], bounds[g][rows, 0])
            running = weight.cumsum(axis=1)
            for row, i in zip(rows, which, strict=True):
                # Rounded weights may put a rank just outside its interval.
                rank = min(max(offsets[g][row], 0), np.nextafter(running[i, -1], 0))
                k = np.searchsorted(running[i], rank, side="right")
                offsets[g][row] = rank - (running[i, k - 1] if k else 0)
                bounds[g][row] = low[i, k], high[i, k]
    return [np.where(b[:, 0] == b[:, 1], _values(b[:, 0]), np.nan) for b in bounds]


def _values(keys: Keys) -> Floats:
    return np.where(keys & _SIGN, keys ^ _SIGN, ~keys).view(np.float64)


def _histograms(
    extract: Callable[[Any], Sequence[Sample]],
    intervals: list[Keys] | None,
    width: int,
    part: Any,
) -> list[Histogram]:
    whole = np.array([[1, _TOP - np.uint64(1)]], dtype=np.uint64)
    return [
        _histogram(*sample, whole if intervals is None else intervals[g], width)
        for g, sample in enumerate(extract(part))
    ]


def _histogram(
    values: Floats, weights: Floats | None, intervals: Keys, width: int
) -> Histogram:
    shape = (len(intervals), width)
    found = np.zeros(shape), np.full(shape, _TOP), np.zeros(shape, dtype=np.uint64)
    if len(intervals):
        low, high = intervals.T.copy()
        for rows in row_blocks(len(values), _BLOCK):
            x = for_kernels(np.asarray(values[rows], dtype=np.float64))
            w = _ONES if weights is None else weights[rows].astype(np.float64)
            _count(x, w, low, high, *found)
    return found


@kernel(inline=True)
def _key(value: float) -> np.uint64:
    """Map floats to integers in the same order, so that halving always ends."""
    bits = np.float64(value + 0.0).view(np.uint64)
    return ~bits if bits & _SIGN else bits | _SIGN


@kernel
def _count(
    values: Floats,
    weights: Floats,
    low: Keys,
    high: Keys,
    weight: Floats,
    least: Keys,
    greatest: Keys,
) -> None:
    """Add each value to its bucket, if it lies in one of the sorted intervals."""
    keys, which = np.empty(values.size, np.uint64), np.zeros(values.size, np.uint64)
    for i in range(values.size):
        keys[i] = _key(values[i])
    # All values take each step of the bisection together, so that none waits.
    left = low.size
    while left > 1:
        half = np.uint64(left // 2)
        for i in range(values.size):
            which[i] += half * np.uint64(low[which[i] + half] <= keys[i])
        left -= left // 2
    last = weight.shape[1] - 1
    rates = np.empty(low.size)
    for j in range(low.size):
        rates[j] = (last + 1) / (float(high[j] - low[j]) + 1)
    for i in range(values.size):
        key, at = keys[i], which[i]
        if low[at] <= key <= high[at] and weights[i] > 0 and values[i] == values[i]:
            # Rounding keeps the order, and the interval's ends in different buckets.
            bucket = np.uint64(min(np.int64(float(key - low[at]) * rates[at]), last))
            weight[at, bucket] += weights[i]
            least[at, bucket] = min(least[at, bucket], key)
            greatest[at, bucket] = max(greatest[at, bucket], key)


def _merge(left: list[Histogram], right: list[Histogram]) -> list[Histogram]:
    return [
        (a[0] + b[0], np.minimum(a[1], b[1]), np.maximum(a[2], b[2]))
        for a, b in zip(left, right, strict=True)
    ]
