"""Where a model lies in memory, and the views through which kernels see it.

A model is one float64 buffer: a head, the origin, a reach for each class, the list of
neurons as slot numbers, and the slots. Removing a neuron moves only the list.
Everything is in the model's own frame, ``(x - origin) / unit``.
"""

from typing import Any, NamedTuple

import numpy as np

from pliant_core.validation import Floats
from spdal.kernels.native import Pointer, at, integers_at, reader, routine

HEAD = np.dtype(
    [
        ("d", "i8"),
        ("count", "i8"),  # neurons in the list
        ("capacity", "i8"),  # slots
        ("n_classes", "i8"),
        ("stride", "i8"),  # numbers in a slot
        ("slots_at", "i8"),
        ("clock", "f8"),  # rows learnt
        ("unit", "f8"),
    ]
)
TALLY = np.dtype(
    [
        ("label", "i8"),  # position in classes_
        ("mass", "f8"),  # sum of weights, for means and covariances
        ("support", "f8"),  # the same with each row worth at least 1, for thresholds
        ("fed", "f8"),  # the clock when it last took a row
        ("updates", "i8"),  # rank-one updates since the last full decomposition
        ("stale", "i8"),  # whether axes and widths lag behind the covariance
    ]
)
VECTOR_FIELDS = ("center", "spectrum", "variance", "width", "displacement", "expansion")
MATRIX_FIELDS = ("cov", "axes")
HEADER = 8  # numbers set aside for a head or a tally

# An estimator's parameters, and the constants by which the six differ.
OPTIONS = np.dtype(
    [
        ("epsilon", "f8"),
        ("theta", "f8"),
        ("eta", "f8"),
        ("alpha", "f8"),
        ("beta", "f8"),
        ("gamma", "f8"),  # width_parameter
        ("norm", "f8"),
        ("radius", "f8"),  # semi-axis of a merged neuron, in standard deviations
        ("mature", "f8"),  # N0 or M
        ("voting", "f8"),  # support that a neuron needs in order to predict
        ("decay", "f8"),  # log(1 - forget)
        ("newborn_variance", "f8"),
        ("boundary", "f8"),  # the distance at a neuron's surface
        ("min_cosine", "f8"),
        ("contest_margin", "f8"),  # added to widths in a contest
        ("reduce_dims", "i8"),
        ("max_neurons", "i8"),
        ("per_class", "i8"),  # the bound is at least this many for each class
        ("metric", "i8"),
        ("contested", "i8"),  # a bit for each situation that calls for a contest
        ("standard_errors", "i8"),  # merged widths are those of the mean (SCIL)
        ("canonical_axes", "i8"),  # fix the basis of repeated eigenspaces (LRHE)
    ]
)
MEMBERSHIP, VARIANCE_MEMBERSHIP, RATIO, CENTER, BOUNDARY, PROJECTION = range(6)
COINCIDENT, EXTERIOR, INSIDE = range(3)

# A table of training rows has d features and then these columns.
MASS, SUPPORT, LABEL, EXTRA_COLUMNS = range(4)
# Rows in one matrix product. With fewer, threads queue for the BLAS's buffers.
BLOCK = 248
FARTHEST = 1e60  # in units from the origin; fourth powers must not overflow

head_at = reader(HEAD)
tally_at = reader(TALLY)
options_at = reader(OPTIONS)


class Net(NamedTuple):
    """A model with its options and scratch space."""

    d: int
    head: Any
    options: Any
    origin: Pointer
    reach: Pointer  # per class: the initial width, or the distance threshold
    order: Pointer  # slots in list order, then the free ones, then as much scratch
    slots: Pointer
    work: Pointer


class Neuron(NamedTuple):
    """One slot. The axes are rows; SHEF keeps the inverse covariance there instead."""

    slot: Pointer
    tally: Any
    center: Pointer
    spectrum: Pointer  # eigenvalues, descending
    variance: Pointer  # the same with zeros lifted to a floor
    width: Pointer
    displacement: Pointer
    expansion: Pointer
    cov: Pointer
    axes: Pointer


def slot_size(d: int) -> int:
    """Give the numbers in a slot, which is a whole number of cache lines."""
    return (HEADER + 6 * d + 2 * d * d + 7) // 8 * 8


# Scratch space, in this order: vectors, blocks of rows, squares, two spare slots.
_VECTORS, _BLOCKS, _SQUARES = 16, 4, 3


def work_size(d: int) -> int:
    """Give the numbers of scratch space that any kernel needs."""
    lines = (d + 7) // 8 * 8
    return lines * (_VECTORS + _BLOCKS * BLOCK + _SQUARES * d) + 2 * slot_size(d)


@routine
def vector(net: Net, index: int) -> Pointer:
    """Give a scratch vector: 0 to 11 for innermost routines, 12 to 15 for callers."""
    return at(net.work, ((net.d + 7) & -8) * index)


@routine
def block(net: Net, index: int) -> Pointer:
    """Give scratch space for ``BLOCK`` rows."""
    return vector(net, _VECTORS + index * BLOCK)


@routine
def square(net: Net, index: int) -> Pointer:
    """Give a scratch matrix."""
    return vector(net, _VECTORS + _BLOCKS * BLOCK + index * net.d)


@routine
def open_net(buffer: Floats, options: Floats, work: Floats) -> Net:
    """View the arrays that a kernel was given."""
    head = head_at(buffer, 0)
    reach_at = HEADER + head.d
    return Net(
        head.d,
        head,
        options_at(options, 0),
        at(buffer, HEADER),
        at(buffer, reach_at),
        integers_at(buffer, reach_at + head.n_classes),
        at(buffer, head.slots_at),
        at(work, 0),
    )


@routine
def _view(slot: Pointer, d: int) -> Neuron:
    first = at(slot, HEADER)
    return Neuron(
        slot,
        tally_at(slot, 0),
        first,
        at(first, d),
        at(first, 2 * d),
        at(first, 3 * d),
        at(first, 4 * d),
        at(first, 5 * d),
        at(first, 6 * d),
        at(first, (6 + d) * d),
    )


@routine
def neuron(net: Net, position: int) -> Neuron:
    """View the neuron at a position in the list."""
    return _view(at(net.slots, net.order[position] * net.head.stride), net.d)


@routine
def spare(net: Net, index: int) -> Neuron:
    """View one of the two scratch slots."""
    return _view(at(square(net, _SQUARES), index * net.head.stride), net.d)
