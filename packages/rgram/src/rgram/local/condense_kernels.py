"""Compiled steps that collect unsorted rows in boxes, as lists or as moments."""

import numpy as np

from pliant_core.kernels import kernel
from rgram.local.order_kernels import Array
from rgram.local.vectors import PER_BOX, add_powers


@kernel
def find_boxes(
    x: Array, width: float, table: Array, shapes: Array, used: int, boxes: Array
) -> int:
    """Give each row its box on an even grid, numbering new boxes from ``used``.

    ``table`` hashes floor(x/width) to the box's number plus one, and ``shapes`` gets
    the centre of a new box. Returns the number of boxes, or -1 if there is no room.
    """
    inverse, mask = 1.0 / width, table.size - 1
    for i in range(x.size):
        key = np.floor(x[i] * inverse)
        centre, whole = (key + 0.5) * width, np.int64(min(max(key, -4e18), 4e18))
        slot = whole & mask
        box = table[np.uint64(slot)] - 1
        while box < 0 or shapes[np.uint64(box), 0] != centre:
            if box >= 0:
                # An odd stride that depends on the key keeps dense runs apart.
                slot = (slot + (((whole * 2654435761) >> 7) | 1)) & mask
            elif used == shapes.shape[0]:
                return -1
            else:
                shapes[used, 0], shapes[used, 1] = centre, 2.0 * inverse
                used += 1
                table[slot] = used
            box = table[np.uint64(slot)] - 1
        boxes[i] = box
    return used


@kernel
def group_rows(
    x: Array,
    y: Array,
    w: Array,
    shift: float,
    summed: bool,
    boxes: Array,
    ends: Array,
    rows: Array,
) -> None:
    """Write ``rows`` (n, 3) box by box: x, w and w(y - shift), or if ``summed`` y.

    ``ends`` begins as zeros, and gets the end of each box's rows.
    """
    for i in range(x.size):
        ends[np.uint64(boxes[i])] += 1
    total = 0
    for box in range(ends.size):
        ends[box], total = total, total + ends[box]
    flat = rows.ravel()
    for i in range(x.size):
        own = np.uint64(boxes[i])
        at = ends[own]
        ends[own] = at + 1
        a = w[i] if w.size else 1.0
        flat[np.uint64(3 * at)], flat[np.uint64(3 * at + 1)] = x[i], a
        flat[np.uint64(3 * at + 2)] = y[i] if summed else a * (y[i] - shift)


@kernel
def fill_boxes(
    rows: Array, ends: Array, shapes: Array, counts: Array, cells: Array
) -> None:
    """Add grouped rows to their boxes.

    ``cells[box]`` (3, PER_BOX) lists both sums and the x of up to PER_BOX distinct
    values. With more, its count is PER_BOX + 1 and it holds moments in
    (x - shapes[box, 0])·shapes[box, 1]. Only ``counts`` need begin as zeros.
    """
    listed, i = np.empty((PER_BOX, 3)), 0
    for box in range(ends.size):
        end = ends[box]
        while i < end and counts[box] <= PER_BOX:
            count: Array = np.int64(counts[box])
            for j in range(0 if count else PER_BOX):
                cells[box, 0, j], cells[box, 1, j], cells[box, 2, j] = 0.0, 0.0, np.inf
            x, place = rows[i, 0], count
            for j in range(count):
                place = j if cells[box, 2, j] == x else place
            if place == PER_BOX:
                for j in range(PER_BOX):
                    for c in range(3):
                        listed[j, (c + 1) % 3], cells[box, c, j] = cells[box, c, j], 0.0
                frame = shapes[box, 0], shapes[box, 1]
                add_powers(cells, box, listed, 0, PER_BOX, frame)
            else:
                # Ties add up in the rows' order, and so round as they do once sorted.
                a, b = cells[box, 0, place], cells[box, 1, place]
                while i < end and rows[np.uint64(i), 0] == x:
                    a, b = a + rows[np.uint64(i), 1], b + rows[np.uint64(i), 2]
                    i += 1
                cells[box, 0, place], cells[box, 1, place] = a, b
                cells[box, 2, place] = x
            counts[box] = count + (place == count)
        if i < end:
            add_powers(cells, box, rows, i, end, (shapes[box, 0], shapes[box, 1]))
        i = end


@kernel
def empty_boxes(order: Array, counts: Array, cells: Array, nodes: Array) -> None:
    """Write the boxes' lists, taken in ``order``, as sorted ``nodes`` (3, N)."""
    at = 0
    for box in order:
        for j in range(min(counts[box], PER_BOX)):
            place, x = at, cells[box, 2, j]
            if counts[box] > PER_BOX:
                place += j
            else:
                for other in range(PER_BOX):
                    place += cells[box, 2, other] < x
            nodes[0, place] = x
            nodes[1, place], nodes[2, place] = cells[box, 0, j], cells[box, 1, j]
        at += min(counts[box], PER_BOX)


@kernel
def rim_cuts(q: Array, h: float, limits: Array, cuts: Array) -> None:
    """Set ``cuts[j, k]`` to the least float x with (x - q[k])/h above ``limits[j]``."""
    for j in range(limits.size):
        for k in range(q.size):
            slack = 1e-15 * (abs(q[k]) + h)
            low, high = q[k] + limits[j] * h - slack, q[k] + limits[j] * h + slack
            middle = 0.5 * (low + high)
            while low < middle < high:
                if (middle - q[k]) / h > limits[j]:
                    high = middle
                else:
                    low = middle
                middle = 0.5 * (low + high)
            cuts[j, k] = high
