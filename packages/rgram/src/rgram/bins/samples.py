"""Rows in memory or in parts, behind the few questions that binning asks of them.

Sums go through ``parts`` in both cases. Only order statistics differ: rows in memory
are sorted or selected from, and parts are searched by further passes.
"""

from collections.abc import Callable, Iterable
from functools import cached_property, partial
from operator import add
from typing import Any, NamedTuple

import numpy as np

from pliant_core.blocks import row_blocks, run_blocks
from pliant_core.linalg import Moments
from pliant_core.partitions import Partitioned, in_memory
from pliant_core.quantiles import order_statistics
from pliant_core.validation import Floats, check_limit
from rgram.bins import cell_kernels as k
from rgram.curve import Extent, Ints, Rows
from rgram.labels import positions_by_code

MAX_CELLS = 1 << 22
MAX_CELLS_FOR_PASSES = 4096
BLOCK_ROWS = 1 << 17
NO_WEIGHTS = np.empty(0)

Locate = Callable[[Floats], Ints]
Ranks = Callable[[Any], Any]
Block = tuple[Ints, Floats, Floats | None]


class Extras(NamedTuple):
    """Whether rows have weights, and how many controls."""

    weighted: bool
    n_controls: int


class Sample:
    """Training rows that come in parts."""

    rows: Rows | None = None

    def __init__(self, parts: Partitioned, extent: Extent) -> None:
        self._parts, self.extent = parts, extent

    @cached_property
    def extras(self) -> Extras:
        """What the rows come with besides x and y."""
        if self.rows is not None:
            return _extras(self.rows)
        return self._parts.map(_extras).first()  # type: ignore[no-any-return]

    def parts(self, least_rows: int = 0, width: int = 1) -> Partitioned:
        """Give the rows in parts, of a size that the arguments may guide.

        ``least_rows`` keeps a part's statistic small beside it, and ``width``, the
        values worked out for each row, keeps it within the cache.
        """
        return self._parts

    def at_ranks(self, feature: int, ranks: Ints) -> Floats:
        """Give a feature's values at ranks counted from 0."""
        extract = partial(_feature_sample, feature)
        n_rows, low, high = self.extent
        known = [(n_rows, low[feature], high[feature])]
        return order_statistics(self._parts, extract, lambda _: ranks, known)[0]

    def below_top(self, feature: int) -> float:
        """Give a feature's largest value below its maximum."""
        top = self.extent.high[feature]
        return float(self.parts().reduce(partial(_below, feature, top), max))

    def deviation(self, feature: int) -> float:
        """Give the standard deviation of a feature, as a share of its range."""
        _, low, high = self.extent
        statistic = partial(_moments, feature, low[feature], (high - low)[feature])
        moments = self.parts().reduce(statistic, Moments.merge)
        return float(np.sqrt(moments.scatter.item() / moments.weight))

    def distinct(self, feature: int, floor: bool) -> Floats:
        """Give the sorted distinct values of a feature, or of its floor."""
        parts = self.parts(self.extent.n_rows)
        return parts.reduce(partial(_distinct, feature, floor), _union)

    def at_cell_ranks(
        self, locate: Locate, totals: Floats, unit: Floats, ranks: Ranks
    ) -> Floats:
        """Give each cell's responses at ranks, as an array of shape (r, n_cells).

        A cell's weights count in its ``unit``. ``ranks`` maps their total to r ranks.
        """
        occupied = np.flatnonzero(totals[:, k.WEIGHT])
        check_limit(
            "Occupied bins for a quantile of data read in parts",
            len(occupied),
            MAX_CELLS_FOR_PASSES,
            "Use fewer bins, or collect the data.",
        )
        extract = partial(_cell_samples, locate, occupied, unit)
        found = np.array(order_statistics(self._parts, extract, ranks)).T
        values = np.full((len(found), len(totals)), np.nan)
        values[:, occupied] = found
        return values


class Grouped(NamedTuple):
    """Responses and weights, cell after cell; cell j lies between two bounds."""

    y: Floats
    w: Floats
    bounds: Ints

    @classmethod
    def of(cls, blocks: Iterable[Block], counts: Any, weighted: bool) -> Grouped:
        """Copy rows into that layout, in their original order within a cell."""
        bounds = np.append(0, np.cumsum(counts, dtype=np.int64))
        y, w = np.empty(bounds[-1]), np.empty(bounds[-1] if weighted else 0)
        places = np.array([bounds, bounds])
        for cells, own_y, own_w in blocks:
            k.scatter(cells, own_y, places[0], y)
            if own_w is not None:
                k.scatter(cells, own_w, places[1], w)
        return cls(y, w, bounds)


class MemorySample(Sample):
    """Training rows in memory."""

    rows: Rows

    def __init__(self, rows: Rows, extent: Extent, n_jobs: int | None = None) -> None:
        self.rows, self.extent, self.n_jobs = rows, extent, n_jobs

    @cached_property
    def _ordered(self) -> Floats:
        return np.sort(self.rows.x, axis=1)

    def parts(self, least_rows: int = 0, width: int = 1) -> Partitioned:
        """Cut the rows into blocks, whose size does not depend on ``n_jobs``."""
        size = max(BLOCK_ROWS // min(width, 64), least_rows)
        if len(self.rows) <= size:
            return in_memory([self.rows])
        blocks = in_memory(row_blocks(len(self.rows), size), self.n_jobs)
        return blocks.map(self.rows.take)

    def at_ranks(self, feature: int, ranks: Ints) -> Floats:
        """Sort the values, or of many rows only those in the buckets that matter."""
        x = self.rows.x[feature]
        if x.size <= BLOCK_ROWS or not ranks.size:
            return self._ordered[feature].take(ranks)
        # A sketch places the buckets. A poor one costs time, but no accuracy.
        sketch = np.sort(x[:: x.size // 2048 + 1])
        ends = np.array([ranks.min(), ranks.max()]) * sketch.size // x.size + [-8, 8]
        low, high = sketch.take(ends, mode="clip").tolist()
        size = min(max(128 * ranks.size, 4096), 1 << 15)
        scale = min(size / (high - low), 1e300) if high > low else 1.0
        parts = self.parts(16 * size).map(lambda rows: rows.x[feature])
        counts: Any = parts.reduce(lambda v: k.count_buckets(v, low, scale, size), add)
        buckets, wanted = (
            counts.cumsum().searchsorted(ranks, "right"),
            np.zeros(size, bool),
        )
        wanted[buckets] = True
        pieces = parts.reduce(lambda v: [k.in_buckets(v, low, scale, wanted)], add)
        found = np.concatenate(pieces)
        found.sort()
        return found.take(ranks - np.cumsum(counts * ~wanted)[buckets])

    def at_cell_ranks(
        self, locate: Locate, totals: Floats, unit: Floats, ranks: Ranks
    ) -> Floats:
        """Select them from a copy that is laid out by cell."""
        weight, counts = (
            totals[:, k.WEIGHT],
            totals[:, k.COUNT] - totals[:, k.WEIGHTLESS],
        )
        blocks = self.parts(len(totals)).map(partial(_weighty_rows, locate, unit))
        y, w, bounds = Grouped.of(blocks, counts, self.rows.w is not None)
        wanted = np.array(ranks(weight / unit))
        values = np.empty(wanted.shape)

        def run(block: slice) -> None:
            own = bounds[block.start : block.stop + 1]
            for rank, out in zip(wanted, values, strict=True):
                k.select(y, w, own, rank[block], out[block])

        size = max(1, weight.size * BLOCK_ROWS // len(self.rows))
        run_blocks(run, row_blocks(weight.size, size), self.n_jobs)
        return values


def power_of_two(sizes: Any) -> Any:
    """Give a power of two near each size, by which division is exact; 1/2 for zero."""
    return np.ldexp(0.5, np.maximum(np.frexp(sizes)[1], -1000))


def weights_or_empty(rows: Rows) -> Floats:
    """Give the weights as the kernels take them."""
    return NO_WEIGHTS if rows.w is None else rows.w


def _weighty_rows(locate: Locate, unit: Floats, rows: Rows) -> Block:
    cells = locate(rows.x)
    if rows.w is None:
        return cells, rows.y, None
    kept = slice(None) if rows.w.all() else np.flatnonzero(rows.w)
    return cells[kept], rows.y[kept], (rows.w / unit[cells])[kept]


def _extras(rows: Rows) -> Extras:
    n_controls = 0 if rows.controls is None else rows.controls.shape[1]
    return Extras(rows.w is not None, n_controls)


def _feature_sample(feature: int, rows: Rows) -> list[tuple[Floats, None]]:
    return [(rows.x[feature], None)]


def _below(feature: int, top: float, rows: Rows) -> float:
    x = rows.x[feature]
    return float(np.where(x < top, x, -np.inf).max())


def _moments(feature: int, low: float, span: float, rows: Rows) -> Moments:
    return Moments.of((rows.x[feature][:, None] - low) / span)


def _distinct(feature: int, floor: bool, rows: Rows) -> Floats:
    return np.unique(np.floor(rows.x[feature]) if floor else rows.x[feature])


def _union(left: Floats, right: Floats) -> Floats:
    values = np.union1d(left, right)
    cure = 'Use binning="dist" or "width".'
    check_limit("Distinct values of X read in parts", values.size, MAX_CELLS, cure)
    return values


def _cell_samples(
    locate: Locate, occupied: Ints, unit: Floats, rows: Rows
) -> list[tuple[Floats, Floats | None]]:
    cells = locate(rows.x)
    # A row of a weightless cell lands in a neighbour, where it has no weight either.
    codes = np.minimum(occupied.searchsorted(cells), occupied.size - 1)
    w = None if rows.w is None else rows.w / unit[cells]
    return [
        (rows.y[at], None if w is None else w[at])
        for at in positions_by_code(codes, occupied.size)
    ]
