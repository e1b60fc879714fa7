"""Compiled checks on the values of features."""

from typing import Any

import numpy as np

from pliant_core.columns import Floats
from pliant_core.kernels import kernel


@kernel
def all_within(x: Floats, low: Floats, high: Floats) -> bool:
    """Tell whether every query lies in the box between two corners; NaN does not."""
    count = 0
    for j in range(x.shape[0]):
        values, least, greatest = x[j], low[j], high[j]
        for i in range(values.size):
            count += (values[i] >= least) & (values[i] <= greatest)
    return count == x.size


@kernel(inline=True)
def _flip(bits: Any) -> Any:
    """Map a float's bits to an integer in the same order, or back."""
    return bits ^ ((bits >> 63) & 0x7FFFFFFFFFFFFFFF)


@kernel
def copy_with_range(values: Floats, out: Floats, ends: Floats) -> bool:
    """Copy a vector, put its extremes in ``ends``, and tell whether they are finite.

    Comparisons of integers vectorise, and place NaN beyond the infinities.
    """
    least, greatest = 0x7FFFFFFFFFFFFFFF, -0x7FFFFFFFFFFFFFFF
    for i in range(values.size):
        out[i] = values[i]
        key = _flip(np.float64(values[i]).view(np.int64))
        least, greatest = min(least, key), max(greatest, key)
    ends[0] = np.int64(_flip(least)).view(np.float64)
    ends[1] = np.int64(_flip(greatest)).view(np.float64)
    return bool(np.isfinite(ends[0]) and np.isfinite(ends[1]))
