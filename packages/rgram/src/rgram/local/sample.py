"""The rows that a local fit reads, and the layouts that are built from them."""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pliant_core.validation import Floats
from rgram.curve import Ints
from rgram.local.nodes import (
    LARGEST_KEY,
    Nodes,
    Order,
    condense,
    condense_evenly,
    merge,
    sort,
)

# Below this many rows, sorting costs less than boxes do.
_ROWS_FOR_BOXES = 20_000
_NODES_FOR_BOXES = 200
# Up to this many boxes, the empty ones cost less than a hash table does.
_EVEN_BOXES = 1 << 15
_KEPT_LAYOUTS = 6


class Strips(NamedTuple):
    """Rows in strips of cells, each strip sorted by the last feature.

    ``x`` (d, N) holds the sample's rows ``rows``, and strip j begins at
    ``starts[j]``. ``bounds`` (2, d - 1, strips) has its other features' ranges.
    """

    x: Floats
    rows: Ints
    starts: Ints
    bounds: Floats

    @classmethod
    def single(cls, x: Floats, rows: Ints) -> Strips:
        """Wrap the sorted values of one feature."""
        return cls(x[None], rows, np.array([0, x.size]), np.empty((2, 0, 1)))


class Sample:
    """Rows of positive weight, whose layouts are built when first needed.

    Parameters
    ----------
    x : ndarray of shape (d, n)
        The features.
    y : ndarray of shape (n,)
        The response.
    w : ndarray of shape (n,) or None
        Positive weights, scaled so that the largest is near one.
    shift : float, optional
        What is taken off y before summing; by default a typical value.
    """

    def __init__(
        self, x: Floats, y: Floats, w: Floats | None, shift: float | None = None
    ) -> None:
        self.x, self.y, self.w = x, y, w
        if shift is None:
            few = np.sort(y[:: 1 + y.size // 32])
            shift = float(few[few.size // 2])
        self.shift = shift
        self._boxes: dict[tuple[float, float], Nodes] = {}
        self._source: Sample | None = None
        self.is_summed = False
        self.last_cut: Any = None

    @classmethod
    def of_nodes(
        cls, nodes: Nodes, shift: float, y_scale: float, squares: Nodes | None = None
    ) -> Sample:
        """Stand in for rows that are known only by their sums, and perhaps Σw²."""
        sample = cls(nodes.x[None], nodes.b, nodes.a, shift)
        vars(sample).update(merged=nodes, y_scale=y_scale)
        sample.bounds = nodes.x[0], nodes.x[-1]
        sample.is_summed = True
        if squares is not None:
            sample._squared = cls.of_nodes(squares, 0.0, 1.0)
        return sample

    def with_response(self, y: Floats, w: Floats | None, shift: float) -> Sample:
        """Give a sample on the same x, which shares this one's sorted order."""
        other = Sample(self.x, y, w, shift)
        other._source = self
        return other

    def take(self, rows: Ints) -> Sample:
        """Give some of the rows, with the same shift."""
        w = None if self.w is None else self.w[rows]
        return Sample(self.x.take(rows, axis=1), self.y[rows], w, self.shift)

    def squared(self, variances: Floats | None) -> Sample:
        """Give the sample whose sums are Σw² and Σw²·variances."""
        if variances is None:
            return self if self.w is None else self._squared
        return self.with_response(variances, None if self.w is None else self.w**2, 0.0)

    @cached_property
    def _squared(self) -> Sample:
        return self.squared(self.y)

    @cached_property
    def bounds(self) -> tuple[float, float]:
        """The range of the only feature."""
        return self._source.bounds if self._source else (self.x.min(), self.x.max())

    @cached_property
    def y_bounds(self) -> tuple[float, float]:
        """The range of the response."""
        return self.y.min(), self.y.max()

    @cached_property
    def y_scale(self) -> float:
        """The largest distance of y from ``shift``, or 1 if y is constant."""
        low, high = self.y_bounds
        return float(max(high - self.shift, self.shift - low)) or 1.0

    @cached_property
    def mass(self) -> float:
        """The total weight."""
        return float(self.y.size if self.w is None else self.w.sum())

    @cached_property
    def weight_depth(self) -> float:
        """The logarithm of the total weight over the least."""
        least = 1.0 if self.w is None else np.abs(self.w).min()
        return math.log(self.mass) - math.log(max(least, 1e-300))

    @cached_property
    def order(self) -> Order:
        """The only feature, sorted."""
        return self._source.order if self._source else sort(self.x[0])

    @cached_property
    def distinct(self) -> tuple[Floats, Ints]:
        """The only feature's distinct values, and each row's place among them."""
        return self._source.distinct if self._source else self.order.distinct()

    @cached_property
    def merged(self) -> Nodes:
        """The rows with ties merged."""
        return merge(self.order, self.y, self.w, self.shift)

    def fine(self, width: float) -> Nodes:
        """Give the rows in boxes of this width, or merged if that gains little."""
        if self.is_summed or self.y.size < _ROWS_FOR_BOXES:
            return self.merged
        if (nodes := self._boxes.get((width, 0.0))) is None:
            rows = (self.x[0], self.y, self.w, self.shift)
            if keys := self._few_keys(width):
                nodes = condense_evenly(*rows, width, keys)
            else:
                room = self._box_count(width, self.y.size // 16)
                nodes = condense(*rows, width, room) or self.merged
            self._keep((width, 0.0), nodes)
        return nodes

    def coarse(self, fine_width: float, width: float) -> Nodes:
        """Give the fine nodes condensed again, into wider boxes."""
        if (nodes := self._boxes.get((fine_width, width))) is None:
            nodes = fine = self.fine(fine_width)
            if fine.x.size > _NODES_FOR_BOXES:
                room = self._box_count(width, fine.x.size // 4)
                boxed = condense(fine.x, fine.b, fine.a, None, width, room)
                nodes = boxed if boxed and boxed.condensed.size else fine
            self._keep((fine_width, width), nodes)
        return nodes

    def _box_count(self, width: float, most: int) -> int:
        low, high = self.bounds
        if not (width > 1e-280 and max(-low, high) < 1e290 * width):
            return 0
        return int(min((high - low) / width + 2, most))

    def _few_keys(self, width: float) -> range:
        """Give the range of floor(x / width) if it is short and exact, else none."""
        low, high = self.bounds
        most = min(self.y.size // 16, _EVEN_BOXES)
        exact = max(-low, high) < (LARGEST_KEY - 1) * width < 1e280
        if not (exact and 0 < self._box_count(width, most) < most):
            return range(0)
        return range(int(low // width), int(high // width) + 1)

    def _keep(self, key: tuple[float, float], nodes: Nodes) -> None:
        # A new dict each time, so that other threads never see one change.
        recent = list(self._boxes.items())[1 - _KEPT_LAYOUTS :]
        self._boxes = dict([*recent, (key, nodes)])

    def strips(self, h: Floats) -> Strips:
        """Lay the unmerged rows out in cells about ``h`` wide."""
        if len(self.x) == 1:
            return Strips.single(*self.order)
        kept = vars(self).get("_strips")
        if kept is None or kept[0] != h.tolist():
            kept = self._strips = h.tolist(), _cut_strips(self.x, h)
        return kept[1]


def _cut_strips(x: Floats, h: Floats) -> Strips:
    """Cut all features but the last into cells, of which there are at most √n."""
    n = x.shape[1]
    most = math.ceil(n ** (0.5 / (len(x) - 1)))
    rows = sort(x[-1]).rows
    strip = np.zeros(n)
    for values, width in zip(x[:-1], h[:-1], strict=True):
        # Edges at quantiles follow skewed data; those under h/2 apart are dropped.
        edges = np.sort(values)[n // most :: max(1, n // most)]
        cells = np.floor((edges - values.min()) / (0.5 * width))
        edges = edges[np.unique(cells, return_index=True)[1]]
        strip = strip * (edges.size + 1) + np.searchsorted(edges, values[rows], "right")
    strip, within = sort(strip)
    rows = rows[within]
    laid = np.ascontiguousarray(x[:, rows])
    starts = np.flatnonzero(np.diff(strip, prepend=-1))
    ends = [
        each.reduceat(laid[:-1], starts, axis=1) for each in (np.minimum, np.maximum)
    ]
    return Strips(laid, rows, np.append(starts, n), np.ascontiguousarray(ends))
