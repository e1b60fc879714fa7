"""Rows of one feature as sorted nodes: with ties merged, or condensed into boxes."""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import cheb2poly, chebpts1, chebvander
from numpy.typing import NDArray

from pliant_core.blocks import row_blocks
from pliant_core.kernels import aligned_empty
from pliant_core.validation import Floats
from rgram.bins.cell_kernels import count_cuts
from rgram.curve import Ints
from rgram.local.condense_kernels import empty_boxes, fill_boxes, find_boxes, group_rows
from rgram.local.order_kernels import merge_ties, pack_keys, unpack_keys
from rgram.local.vectors import PER_BOX

NO_VALUES = np.empty(0)
# A box's nodes lie on a grid of this many steps, so that they are exact floats.
_GRID = 512
LARGEST_KEY = 2.0**52 / _GRID
_FEW_ROWS = 1000
ROW_BLOCK = 1 << 16


class Nodes(NamedTuple):
    """Increasing ``x``, with Σw in ``a`` and Σwy in ``b``.

    ``condensed`` has the centres of the boxes, ``width`` wide, whose rows were
    replaced by nodes with the same moments. Those nodes may have negative weights.
    """

    x: Floats
    a: Floats
    b: Floats
    condensed: Floats = NO_VALUES
    width: float = 0.0


class Order(NamedTuple):
    """Values in increasing order, and the rows that they came from."""

    values: Floats
    rows: Ints

    def distinct(self) -> tuple[Floats, Ints]:
        """Give the distinct values, and each original row's place among them."""
        new = np.empty(self.values.size, dtype=bool)
        new[0] = True
        np.not_equal(self.values[1:], self.values[:-1], out=new[1:])
        slots = np.empty_like(self.rows)
        if new.all():
            slots[self.rows] = np.arange(new.size)
            return self.values, slots
        slots[self.rows] = np.cumsum(new) - 1
        return self.values[new], slots


def sort(x: Floats) -> Order:
    """Sort stably. Packed integers sort several times faster than ``argsort`` runs."""
    if x.size <= _FEW_ROWS:
        rows = x.argsort(kind="stable")
        return Order(x[rows], rows)
    mask = (1 << x.size.bit_length()) - 1
    rows, values = np.empty(x.size, dtype=np.int64), np.empty(x.size)
    pack_keys(x, x.min(), mask, rows)
    rows.sort()
    if unpack_keys(x, mask, rows, values):
        return Order(values, rows)
    rest = values.argsort(kind="stable")
    return Order(values[rest], rows[rest])


def merge(order: Order, y: Floats, w: Floats | None, shift: float) -> Nodes:
    """Sum w and w(y - shift) over the rows that share a value of x."""
    nodes = np.empty((3, y.size))
    count = merge_ties(*order, y, NO_VALUES if w is None else w, shift, nodes)
    return Nodes(nodes[0, :count], nodes[1, :count], nodes[2, :count])


def run_starts(keys: Floats) -> Ints:
    """Give where each run of equal keys begins, and last their number."""
    changes = np.ones(keys.size + 1, dtype=bool)
    np.not_equal(keys[1:], keys[:-1], out=changes[1:-1])
    return changes.nonzero()[0]


def box_width(at_most: float) -> float:
    """Round down to a power of two, on which offsets within a box are exact."""
    return math.ldexp(0.5, math.frexp(at_most)[1])


@cache
def box_points() -> tuple[Floats, Floats, Floats]:
    """Give nearly Chebyshev nodes in (0, 1), and two maps.

    The first takes values at the nodes to a Chebyshev series, and the second a
    Chebyshev series to a power series.
    """
    points = np.round((chebpts1(PER_BOX) + 1) / 2 * _GRID) / _GRID
    to_powers = np.zeros((PER_BOX, PER_BOX))
    for j, unit in enumerate(np.eye(PER_BOX)):
        to_powers[: j + 1, j] = cheb2poly(unit)
    to_series: Any = np.linalg.inv(chebvander(2 * points - 1, PER_BOX - 1))
    return points, to_series, to_powers


def condense(
    x: Floats,
    y: Floats,
    w: Floats | None,
    shift: float | None,
    width: float,
    max_boxes: int,
) -> Nodes | None:
    """Replace the rows of each crowded box by PER_BOX nodes, without sorting.

    With ``shift=None``, y is Σwy already. The result is None if more than
    ``max_boxes`` boxes are occupied, or if floats are too coarse for the nodes.
    """
    if not (max_boxes and 1e-280 < width < 1e280):
        return None
    table = np.zeros(2 << max_boxes.bit_length(), dtype=np.int32)
    boxes, found, used = (
        Boxes.empty(np.empty((max_boxes, 2))),
        np.empty(min(x.size, ROW_BLOCK), int),
        0,
    )
    for block in row_blocks(x.size, ROW_BLOCK):
        if (used := find_boxes(x[block], width, table, boxes.shapes, used, found)) < 0:
            return None
        boxes.add(x, y, w, shift, block, found, used)
    nodes = boxes.nodes(boxes.shapes[:used, 0].argsort())
    exact = np.abs(nodes.condensed).max(initial=0) < LARGEST_KEY * width
    return nodes._replace(width=width) if exact else None


def condense_evenly(
    x: Floats, y: Floats, w: Floats | None, shift: float, width: float, keys: range
) -> Nodes:
    """Act as `condense` where floor(x / width) is in a short range of ``keys``."""
    edges = np.arange(keys.start, keys.stop, dtype=float) * width
    boxes = Boxes.empty(
        np.column_stack([edges + width / 2, np.full(len(keys), 2 / width)])
    )
    for block in row_blocks(x.size, ROW_BLOCK):
        boxes.add(x, y, w, shift, block, count_cuts(x[block], edges[1:]), len(keys))
    return boxes.nodes(np.flatnonzero(boxes.counts))._replace(width=width)


class Boxes(NamedTuple):
    """Boxes that are being filled; see ``fill_boxes``."""

    shapes: Floats
    counts: NDArray[np.int8]
    cells: Floats

    @classmethod
    def empty(cls, shapes: Floats) -> Boxes:
        """Make room for boxes with these centres and inverse half-widths."""
        cells = aligned_empty(len(shapes) + 1, 3, PER_BOX)
        return cls(shapes, np.zeros(len(shapes), dtype=np.int8), cells)

    def add(
        self,
        x: Floats,
        y: Floats,
        w: Floats | None,
        shift: float | None,
        block: slice,
        boxes: Ints,
        used: int,
    ) -> None:
        """Add a block of rows to their boxes, all among the first ``used``."""
        given = x[block], y[block], NO_VALUES if w is None else w[block]
        rows, ends = np.empty((given[0].size, 3)), np.zeros(used, dtype=np.int32)
        group_rows(*given, shift or 0.0, shift is None, boxes, ends, rows)
        fill_boxes(rows, ends, *self)

    def nodes(self, order: Ints) -> Nodes:
        """Empty the boxes, which ``order`` lists from left to right."""
        shapes, counts, cells = self
        crowded = order[counts[order] > PER_BOX]
        points, to_series, to_powers = box_points()
        # Taken in two steps, the powers' rounding stays in terms too high to matter.
        weights = cells[crowded, :2].reshape(-1, PER_BOX) @ to_powers @ to_series
        cells[crowded, :2] = weights.reshape(-1, 2, PER_BOX)
        centres, scales = shapes[crowded].T
        cells[crowded, 2] = centres[:, None] + (2 * points - 1) / scales[:, None]
        nodes = np.empty((3, int(counts[order].sum()) - crowded.size))
        empty_boxes(order, counts, cells, nodes)
        return Nodes(nodes[0], nodes[1], nodes[2], centres)
