"""The kernels that users can name, and the evaluation of their own."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
lazy import polars as pl
lazy from scipy.special import jv

from pliant_core.validation import Floats
from rgram.local import profile_kernels as codes

Kernel = str | Callable[[Any], Any]


class Profile(NamedTuple):
    """A named kernel.

    ``base ** power`` is its polynomial in |u| on [0, 1], if it has one. ``canonical``
    is (∫K²/(∫u²K)²)^(1/5), whose ratio carries a bandwidth between kernels.
    """

    code: int
    canonical: float
    base: tuple[float, ...] = ()
    power: int = 1


PROFILES = {
    "epanechnikov": Profile(codes.EPANECHNIKOV, 15**0.2, (1, 0, -1)),
    "gaussian": Profile(codes.GAUSSIAN, (4 * math.pi) ** -0.1),
    "uniform": Profile(codes.UNIFORM, 4.5**0.2, (1,)),
    "triangular": Profile(codes.TRIANGULAR, 24**0.2, (1, -1)),
    "biweight": Profile(codes.BIWEIGHT, 35**0.2, (1, 0, -1), 2),
    "tricube": Profile(
        codes.TRICUBE, (175 / 247 / (35 / 243) ** 2) ** 0.2, (1, 0, 0, -1), 3
    ),
    "cosine": Profile(
        codes.COSINE, (math.pi**2 / 16 / (1 - 8 / math.pi**2) ** 2) ** 0.2
    ),
    "logistic": Profile(codes.LOGISTIC, (1.5 / math.pi**4) ** 0.2),
}


def code_of(kernel: Kernel) -> int:
    """Give the number by which compiled code knows a kernel."""
    return PROFILES[kernel].code if isinstance(kernel, str) else codes.CUSTOM


def is_compact(kernel: Kernel) -> bool:
    """Tell whether a kernel is a named one that vanishes outside [-1, 1]."""
    return isinstance(kernel, str) and PROFILES[kernel].code < codes.GAUSSIAN


@cache
def pieces(kernel: str, squared: bool) -> tuple[Floats, Floats]:
    """Give a compact kernel as polynomials, and the values of u that part them.

    Piece j covers ``limits[j] < u <= limits[j + 1]``.
    """
    profile, times = PROFILES[kernel], 2 if squared else 1
    right: Any
    if profile.base:
        right = (Polynomial(profile.base) ** (profile.power * times)).coef
    else:
        # The Chebyshev series of the cosine, to rounding error; 2cos²a = 1 + cos 2a.
        orders = np.arange(21 if squared else 17)
        series = np.array([2, 0, -2, 0])[orders % 4] * jv(orders, times * np.pi / 2)
        series[0] /= 2
        right = Chebyshev(series).convert(kind=Polynomial).coef
        right = (right + (orders == 0)) / 2 if squared else right
    closed = kernel == "uniform"
    low, high = (np.nextafter(-1, -2), 1.0) if closed else (-1.0, np.nextafter(1, 0))
    if not right[1::2].any():
        return right[None].copy(), np.array([low, high])
    left = right * (-1.0) ** np.arange(right.size)
    return np.array([left, right]), np.array([low, 0.0, high])


def custom_values(kernel: Callable[[Any], Any], u: Floats) -> Floats:
    """Evaluate a user's kernel on an array of distances, and check what it gives."""
    expression = kernel(pl.col("u"))
    if not isinstance(expression, pl.Expr):
        raise TypeError(
            "A custom kernel must turn a polars expression into another; it returned "
            f"{type(expression).__name__}. Write it like `lambda u: (-u.abs()).exp()`."
        )
    result = pl.DataFrame({"u": u.ravel()}).select(expression)
    dtype = result.dtypes[0] if result.shape == (u.size, 1) else pl.Null()
    if dtype.is_numeric() or dtype == pl.Boolean:
        values = result.to_series().cast(pl.Float64).to_numpy()
        if values.min() >= 0 and values.max() < np.inf:
            return values.reshape(u.shape)
    raise ValueError(
        "A custom kernel must give one finite, nonnegative weight for each distance."
    )


def canonical_bandwidth(kernel: Kernel) -> float:
    """Give the bandwidth at which all kernels smooth alike, up to a common factor."""
    if isinstance(kernel, str):
        return PROFILES[kernel].canonical
    u = np.linspace(-50, 50, 200_000)
    values = custom_values(kernel, u)
    if not np.sum(values * u**2) > 0:
        return 1.0
    density = values / np.trapezoid(values, u)
    roughness, variance = np.trapezoid(density**2, u), np.trapezoid(density * u**2, u)
    return float((roughness / variance**2) ** 0.2)


def peak(kernel: Kernel) -> float:
    """Give the kernel's value at zero."""
    return (
        1.0 if isinstance(kernel, str) else float(custom_values(kernel, np.zeros(1))[0])
    )


def top_value(kernel: Callable[[Any], Any]) -> float:
    """Estimate a custom kernel's largest value."""
    return float(custom_values(kernel, np.linspace(-5, 5, 1000)).max())
