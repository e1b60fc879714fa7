"""Compiled loops behind the gamma, beta and Bessel functions.

They have no branches that depend on a row, so the compiler vectorises them.
"""

import math

import numpy as np
from numpy.typing import NDArray

from pliant_core.elementary import exp, horner, log, plain_log
from pliant_core.kernels import kernel

Vector = NDArray[np.float64]

# Bernoulli numbers over 2k(2k - 1), from the last term of Stirling's series down.
_STIRLING = (
    -3617 / 122400,
    1 / 156,
    -691 / 360360,
    1 / 1188,
    -1 / 1680,
    1 / 1260,
    -1 / 360,
    1 / 12,
)
_STIRLING_1 = tuple(-c * (15 - 2 * k) for k, c in enumerate(_STIRLING))
_STIRLING_2 = tuple(-c * (16 - 2 * k) for k, c in enumerate(_STIRLING_1))
# A Chebyshev fit for `normal_outer`, from the highest power down.
_NORMAL = (
    3.301463104497592e-11,
    -8.978231861929833e-11,
    -4.2201732219599403e-10,
    9.508585073086717e-10,
    3.2765855464605463e-09,
    -6.1038038080529084e-09,
    -2.1640938398353393e-08,
    3.7142262088096754e-08,
    1.3698997191318141e-07,
    -2.704723859466205e-07,
    -8.375458210166073e-07,
    2.4293286933334273e-06,
    4.243208220906468e-06,
    -2.414815409093719e-05,
    3.9786470026114237e-07,
    0.0002175617262779135,
    -0.0005367094879242777,
    -0.0006606412162147762,
    0.00897866793653403,
    -0.03662612341931671,
    0.10263426988744662,
    -0.22804753255596094,
    0.4261697789439521,
    -0.6923227800999748,
)
_COSH = tuple(2 / math.factorial(k) for k in range(14, 0, -2))
_INVERSE_ROOT_2PI = 1 / math.sqrt(2 * math.pi)
_LANES = 64
_MAX_TERMS = 200_000


@kernel(inline=True)
def stirling(x: float) -> float:
    """Give log Γ(x) minus Stirling's formula. Below 8, step up to x + 8."""
    z = x + 8 if x < 8 else x
    r = 1 / z
    q = x * z
    product = (q + 7) * (q + 12) * (q + 15) * (x + 4)
    shift = (x + 0.5) * plain_log(z / x) + plain_log((z * z * z) ** 2 * z / product) - 8
    value = r * horner(r * r, _STIRLING) + (shift if x < 8 else 0.0)
    return value if x > 0 else math.nan


@kernel(inline=True)
def stirling_1(x: float) -> float:
    """Give the first derivative of `stirling`."""
    z = x + 8 if x < 8 else x
    r = 1 / z
    q = x * z
    a, b, c = q + 7, q + 12, q + 15
    harmonic = (2 * x + 8) * (a * b + a * c + b * c) / (a * b * c) + 1 / (x + 4)
    ratio = z / x
    shift = plain_log(ratio) + r * ((x + 0.5) * (1 - ratio) + 7) - harmonic
    value = r * r * horner(r * r, _STIRLING_1) + (shift if x < 8 else 0.0)
    return value if x > 0 else math.nan


@kernel(inline=True)
def stirling_2(x: float) -> float:
    """Give the second derivative of `stirling`."""
    z = x + 8 if x < 8 else x
    r, s = 1 / z, 1 / x
    q = x * z
    a, b, c = 1 / (q + 7), 1 / (q + 12), 1 / (q + 15)
    squares = (2 * x + 8) ** 2 * (a * a + b * b + c * c) - 2 * (a + b + c)
    shift = 2 * r - s + 0.5 * s * s - (x + 7.5) * r * r + squares + 1 / (q + 16)
    value = r * r * r * horner(r * r, _STIRLING_2) + (shift if x < 8 else 0.0)
    return value if x > 0 else math.nan


@kernel
def fill_stirling(x: Vector, out: Vector) -> None:
    """Apply `stirling` to a vector."""
    for i in range(x.size):
        out[i] = stirling(x[i])


@kernel
def fill_stirling_1(x: Vector, out: Vector) -> None:
    """Apply `stirling_1` to a vector."""
    for i in range(x.size):
        out[i] = stirling_1(x[i])


@kernel
def fill_stirling_2(x: Vector, out: Vector) -> None:
    """Apply `stirling_2` to a vector."""
    for i in range(x.size):
        out[i] = stirling_2(x[i])


@kernel(reorder=True, inline=True)
def normal_outer(x: float) -> float:
    """Give P(Z > x) exp(x² / 2) for a standard normal Z and x >= 0."""
    r = 5 / (x + 5)
    u = 1 - r
    return r * (0.5 + u * horner(u - r, _NORMAL))


@kernel
def fill_normal_outer(x: Vector, out: Vector) -> None:
    """Apply `normal_outer` to a vector."""
    for i in range(x.size):
        out[i] = normal_outer(x[i])


@kernel(reorder=True, inline=True)
def _start_fraction(p: float, q: float, x: float, y: float) -> tuple[float, ...]:
    """Choose the tail whose fraction converges, and sum its first two terms."""
    gap = p * y - q * x
    swap = gap + 2 * (y - x) < 0
    a = q if swap else p
    b = p if swap else q
    u = y if swap else x
    gap = (-gap if swap else gap) + 1
    r, r_next = 1 / (a + 1), 1 / (a + 3)
    d = 1 / (1 + (b - 1) * u * r + (a + 1) * r_next * (gap + 2 - u))
    change = (a * r) * ((a + b) * r * u) * ((b - 1) * u) * d
    return a, b, u, gap, r_next, d, change, a * r * gap + change, -1.0 if swap else 1.0


@kernel(reorder=True, inline=True)
def _next_term(
    m: float,
    a: float,
    b: float,
    u: float,
    gap: float,
    r: float,
    d: float,
    change: float,
) -> tuple[float, float, float]:
    """Take one step of Steed's method, and give the new r, d and change."""
    r_next = 1 / (a + 2 * m + 1)
    t = m * (b - m) * u * r
    top = (a + m - 1) * t * ((a + b + m - 1) * u * r)
    d_next = 1 / (m + t + (a + m) * r_next * (gap + m * (2 - u)) + top * d)
    return r_next, d_next, -top * d * d_next * change


@kernel
def beta_fraction(p: float, q: float, x: float, y: float) -> float:
    """Sum the continued fraction F in I_x(p, q) = x^p y^q / (B(p, q) F), y = 1 - x.

    The fraction is that of DiDonato and Morris (1992). If x is past the bulk of the
    law, it is the fraction of the other tail, with a minus sign.
    """
    a, b, u, gap, r, d, change, total, sign = _start_fraction(p, q, x, y)
    for m in range(2, _MAX_TERMS):
        r, d, change = _next_term(float(m), a, b, u, gap, r, d, change)
        if not abs(change) > 1e-16 * abs(total):
            break
        total += change
    return sign * total


@kernel
def fill_beta_fraction(p: Vector, q: Vector, x: Vector, y: Vector, out: Vector) -> None:
    """Apply `beta_fraction` to vectors, a term for a whole strip of rows at a time."""
    n = _LANES
    w = np.empty(8 * _LANES)
    for start in range(0, out.size, n):
        width = min(n, out.size - start)
        ps, qs, xs, ys = p[start:], q[start:], x[start:], y[start:]
        result = out[start:]
        for i in range(width):
            a, b, u, gap, r, d, change, total, sign = _start_fraction(
                ps[i], qs[i], xs[i], ys[i]
            )
            w[i], w[n + i], w[2 * n + i], w[3 * n + i] = a, b, u, gap
            w[4 * n + i], w[5 * n + i], w[6 * n + i] = r, d, change
            w[7 * n + i], result[i] = total, sign
        for m in range(2, _MAX_TERMS):
            active = 0
            for i in range(width):
                a, b, u, gap = w[i], w[n + i], w[2 * n + i], w[3 * n + i]
                r, d, change = w[4 * n + i], w[5 * n + i], w[6 * n + i]
                r, d, change = _next_term(float(m), a, b, u, gap, r, d, change)
                # A finished row stays as it is, so rows do not affect each other.
                moving = abs(change) > 1e-16 * abs(w[7 * n + i])
                change = change if moving else 0.0
                w[4 * n + i], w[5 * n + i], w[6 * n + i] = r, d, change
                w[7 * n + i] += change
                active += moving
            if active == 0:
                break
        for i in range(width):
            result[i] *= w[7 * n + i]


@kernel
def half_order_bessel(order: float, x: float) -> float:
    """Give K(order, x) / K(1/2, x) - 1 for orders 1/2, 3/2, ..., as a finite sum."""
    n, half = order - 0.5, 0.5 / x
    term, total, k = 1.0, 0.0, 1.0
    while k <= n:
        term *= (n + k) * (n - k + 1) * half / k
        total += term
        k += 1
    return total


@kernel
def fill_half_order_bessel(order: Vector, x: Vector, out: Vector) -> None:
    """Apply `half_order_bessel` to vectors."""
    for i in range(out.size):
        out[i] = half_order_bessel(order[i], x[i])


@kernel(inline=True)
def _start_trapezoid(order: float, x: float) -> tuple[float, float, float, float]:
    """Give the step, 2 (cosh(step) - 1), the log of the peak, and the last node."""
    size = math.sqrt(order * order + x * x) if x > 1e-150 else order + x
    step = 1 / math.sqrt(20 + 2.4 * size)
    mode = log((size + order) / x)
    end = mode + min(log(2 + 80 / size), math.sqrt(80 / size))
    bend = step * step * horner(step * step, _COSH)
    peak = order * mode - order * order / (size + x)
    return step, bend, peak, end / step if end < 1e4 * step else math.nan


@kernel(inline=True)
def _trapezoid_node(
    rise: float, fall: float, change: float, mirror: float, x: float, bend: float
) -> tuple[float, float, float]:
    """Step x (cosh t - 1) on by Reinsch's recurrence, and give the height there."""
    fall += change
    return fall, change + bend * (x + fall), exp(rise - fall) * (1 + mirror)


@kernel(inline=True)
def _end_trapezoid(area: float, peak: float, x: float) -> float:
    return peak + log(area * math.sqrt(x) * _INVERSE_ROOT_2PI)


@kernel
def log_bessel(order: float, x: float) -> float:
    """Give log(K(order, x) / K(1/2, x)) for order >= 0.

    K is the integral of cosh(order t) exp(-x cosh t) over t > 0, on which the
    trapezoid rule converges geometrically. It runs to exp(-40) of the peak.
    """
    step, bend, peak, last = _start_trapezoid(order, x)
    fall, change, total = 0.0, 0.5 * bend * x, exp(-peak)
    mirror, decay, k = 1.0, exp(-2 * order * step), 1.0
    while k <= last:
        mirror *= decay
        fall, change, height = _trapezoid_node(
            k * (order * step) - peak, fall, change, mirror, x, bend
        )
        total += height
        k += 1
    return _end_trapezoid(total * step, peak, x) if last > 0 else math.nan


@kernel
def fill_log_bessel(order: Vector, x: Vector, out: Vector) -> None:
    """Apply `log_bessel` to vectors, a node for a whole strip of rows at a time."""
    n = _LANES
    w = np.empty(11 * _LANES)
    for start in range(0, out.size, n):
        width = min(n, out.size - start)
        orders, xs, result = order[start:], x[start:], out[start:]
        for i in range(width):
            w[i], w[n + i] = orders[i], xs[i]
        for i in range(width):
            step, bend, peak, last = _start_trapezoid(w[i], w[n + i])
            w[2 * n + i], w[3 * n + i] = step, bend
            w[4 * n + i], w[5 * n + i] = peak, last
            w[6 * n + i], w[7 * n + i] = 0.0, 0.5 * bend * w[n + i]
            w[8 * n + i], w[9 * n + i] = 1.0, exp(-2 * w[i] * step)
            w[10 * n + i] = exp(-peak)
        for k in range(1, _MAX_TERMS):
            active = 0
            for i in range(width):
                wanted = k <= w[5 * n + i]
                rise = k * (w[i] * w[2 * n + i]) - w[4 * n + i]
                mirror = w[8 * n + i] * w[9 * n + i]
                fall, change, height = _trapezoid_node(
                    rise, w[6 * n + i], w[7 * n + i], mirror, w[n + i], w[3 * n + i]
                )
                w[6 * n + i], w[7 * n + i], w[8 * n + i] = fall, change, mirror
                w[10 * n + i] += height if wanted else 0.0
                active += wanted
            if active == 0:
                break
        for i in range(width):
            area = w[10 * n + i] * w[2 * n + i] if w[5 * n + i] > 0 else math.nan
            result[i] = _end_trapezoid(area, w[4 * n + i], w[n + i])


@kernel
def pig_total(y: float, mu: float, sigma: float) -> float:
    """Give log(P(Y <= y) / P(Y = 0)) of the Poisson-inverse Gaussian, by recurrence."""
    d = 1 + 2 * sigma * mu
    near, far = 2 * sigma * mu / d, mu * (mu / d)
    before, mass, total, log_unit, k = 1.0, mu / math.sqrt(d), 1.0, 0.0, 1.0
    while k <= y:
        total += mass
        r = 1 / (k * (k + 1))
        before, mass = mass, near * (k - 0.5) * k * r * mass + far * r * before
        if total > 1e100:
            before, mass, log_unit = (
                before / total,
                mass / total,
                log_unit + math.log(total),
            )
            total = 1.0
        k += 1
    return log_unit + math.log(total) if y >= 0 else math.nan


@kernel
def fill_pig_total(y: Vector, mu: Vector, sigma: Vector, out: Vector) -> None:
    """Apply `pig_total` to vectors."""
    for i in range(out.size):
        out[i] = pig_total(y[i], mu[i], sigma[i])
