"""Many rows and few queries: condense the rows between the windows' rims.

Between two rims a compact kernel is one polynomial for every query, so a few nodes
with the rows' moments give the same sums, and the rows need no sorting.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pliant_core.blocks import row_blocks
from pliant_core.validation import Floats
from rgram.bins.cell_kernels import count_cuts
from rgram.curve import Ints
from rgram.local.condense_kernels import rim_cuts
from rgram.local.nodes import ROW_BLOCK, Boxes, Nodes, box_width
from rgram.local.profiles import pieces
from rgram.local.sample import Sample

# Fewer rows sort within the cache. A lone query, as from a service, is likely to be
# one of many, which share a sort.
MANY_ROWS, _FEW_QUERIES, MANY_QUERIES = 200_000, 8, 3000
# Nodes are rounded to floats, which must be this much finer than the bandwidth.
_RESOLUTION = 2.0**-20


class Cut(NamedTuple):
    """A sample's nodes, and each of its rows' cell among the ``cuts``."""

    cuts: Floats
    cells: NDArray[np.uint16]
    nodes: Nodes

    def rows_near(self, q: Floats, h: float) -> Ints:
        """Give the rows in and next to the windows of some queries."""
        marks = np.zeros(self.cuts.size + 2, dtype=np.int64)
        reach = h * (1 + _RESOLUTION)
        np.add.at(marks, np.searchsorted(self.cuts, q - reach, "right"), 1)
        np.add.at(marks, np.searchsorted(self.cuts, q + reach, "right") + 1, -1)
        return np.flatnonzero((marks.cumsum() > 0).take(self.cells))


def suits(sample: Sample, q: Floats, h: float) -> bool:
    """Tell whether cutting beats sorting, for sorted queries."""
    n = sample.y.size
    return (
        n >= MANY_ROWS
        and _FEW_QUERIES <= q.size <= min(MANY_QUERIES, n // 300)
        and not sample.is_summed
        and max(-q[0], q[-1], 1e-250) * _RESOLUTION < h < 1e250
    )


def cuts_for(q: Floats, h: float, kernel: str) -> Floats:
    """Give the rims, and a grid that keeps each cell in a window under h/4 wide."""
    limits = pieces(kernel, False)[1]
    rims = np.empty((limits.size, q.size))
    rim_cuts(q, h, limits, rims)
    width = box_width(h / 4)
    steps = np.arange(-int(h / width), int(h / width) + 2)
    grid = (np.unique(np.floor(q / width))[:, None] + steps) * width
    return np.unique(np.concatenate([rims.ravel(), grid.ravel()]))


def cut(sample: Sample, cuts: Floats) -> Cut | None:
    """Condense a sample between the cuts; None if floats cannot hold the nodes."""
    if (kept := sample.last_cut) is not None and np.array_equal(kept.cuts, cuts):
        return kept  # type: ignore[no-any-return]
    low, high = sample.bounds
    edges = np.clip(np.r_[low, cuts, high], low, high)
    halves = np.maximum(np.diff(edges) / 2, 1e-300)
    boxes = Boxes.empty(np.column_stack([edges[:-1] + halves, 1 / halves]))
    x, cells = sample.x[0], np.empty(sample.y.size, dtype=np.uint16)
    for block in row_blocks(x.size, ROW_BLOCK):
        cells[block] = found = count_cuts(x[block], cuts)
        boxes.add(x, sample.y, sample.w, sample.shift, block, found, halves.size)
    nodes = boxes.nodes(np.flatnonzero(boxes.counts))
    crowded = np.searchsorted(cuts, nodes.condensed, "right")
    if (halves[crowded] < 1e-12 * np.abs(nodes.condensed)).any():
        return None
    sample.last_cut = result = Cut(cuts, cells, nodes)
    return result
