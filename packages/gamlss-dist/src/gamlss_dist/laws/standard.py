"""Laws on the real line with no location or scale of their own."""
# The methods of a law are described once, on its base class.
# ruff: noqa: D102

import math
from functools import cached_property
from typing import Any

import numpy as np

from gamlss_dist.formula import functions as fn
from gamlss_dist.formula.calculus import (
    THREE_POINTS,
    attach,
    differenced,
    elementary,
    partial,
)
from gamlss_dist.formula.graph import Formula, Value
from gamlss_dist.laws.base import Information, Law, rough_normal_quantile, sample
from gamlss_dist.special import gamma, normal

# Information by pair of indices: 0 is a location, 1 a log scale, the rest are shapes.
UnitInformation = dict[tuple[int, int], Value]


class Standard(Law):
    """A law that is meant to be shifted and scaled."""

    def unit_information(
        self, z: Value, /, *p: Any, **_: Any
    ) -> UnitInformation | None:
        """Give the information at location 0 and scale 1, if it has a closed form."""
        return None


class Symmetric(Standard):
    """A law that is symmetric about 0, and so needs formulas for one side only."""

    def log_outer(self, size: Value, /, *p: Any, **_: Any) -> Value:
        """Give log P(Z > size) for size >= 0."""
        raise NotImplementedError

    def outer_quantile(self, logp: Value, /, *p: Any, **_: Any) -> Value:
        """Invert `log_outer`."""
        raise NotImplementedError

    def absolute_moment(self, order: int, /, *p: Any, **_: Any) -> Value:
        """Give the first or second moment of the absolute value."""
        raise NotImplementedError

    def numeric_tail(self, z: Value, upper: Value, *p: Value) -> Value:
        return fn.smaller_tail((z < 0) ^ upper, self.log_outer(fn.absolute(z), *p))

    def log_short_of(self, size: Value, *p: Value) -> Value:
        """Give log P(Z <= size) for size >= 0."""
        return fn.log1p(-self._outer(size, *p))

    @cached_property
    def _outer(self) -> Formula:
        """Give P(Z > size) with the cheapest differences: fits need it in every row."""
        return differenced(
            lambda size, *p: fn.exp(self.log_outer(size, *p)),
            lambda size, *p: (None, *self.scales(*p)),
            lambda i, _, size, *p: -fn.exp(self.logpdf(size, *p)),
            THREE_POINTS,
        )

    def quantile(self, logp: Value, upper: Value, *p: Value) -> Value:
        size = self.outer_quantile(fn.smaller_side(logp), *p)
        return fn.flip((logp < -fn.LOG_2) ^ upper, size)

    def moments(self, *p: Value) -> tuple[Value, Value]:
        exists = self.absolute_moment(1, *p) < fn.INF
        variance = self.absolute_moment(2, *p)
        return fn.where(exists, 0.0, fn.NAN), fn.where(exists, variance, fn.NAN)


class Normal(Symmetric):
    """The standard normal law."""

    def logpdf(self, z: Value) -> Value:
        return normal.log_density(z)

    def log_tail(self, z: Value, upper: Value) -> Value:
        return normal.log_ndtr(fn.flip(upper, z))

    def log_outer(self, size: Value) -> Value:
        return normal.log_ndtr(-size)

    def quantile(self, logp: Value, upper: Value) -> Value:
        return fn.flip(upper, normal.ndtri_exp(logp))

    def outer_quantile(self, logp: Value) -> Value:
        return -normal.ndtri_exp(logp)

    def draw(self, source: Value) -> Value:
        return sample(source, "standard_normal")

    def absolute_moment(self, order: int) -> Value:
        return math.sqrt(2 / math.pi) if order == 1 else 1.0

    def log_mgf(self, t: Value) -> Value:
        return 0.5 * t * t

    def crps(self, z: Value) -> Value:
        density = fn.exp(self.logpdf(z))
        return z * (2 * normal.ndtr(z) - 1) + 2 * density - 1 / math.sqrt(math.pi)

    def unit_information(self, z: Value) -> UnitInformation:
        return {(0, 0): 1.0, (1, 1): 2.0}


class Logistic(Standard):
    """The standard logistic law."""

    def logpdf(self, z: Value) -> Value:
        depth = -fn.absolute(z)
        value = depth - 2 * fn.log1p(fn.exp(depth))
        return attach(value, [z], lambda _, f, z: fn.expit(-z) - fn.expit(z))

    def log_tail(self, z: Value, upper: Value) -> Value:
        return -fn.softplus(fn.flip(upper, -z))

    def quantile(self, logp: Value, upper: Value) -> Value:
        return fn.flip(upper, logp - fn.log(-fn.expm1(logp)))

    def moments(self) -> tuple[Value, Value]:
        return 0.0, math.pi**2 / 3

    def crps(self, z: Value) -> Value:
        return fn.softplus(z) + fn.softplus(-z) - 1

    def unit_information(self, z: Value) -> UnitInformation:
        return {(0, 0): 1 / 3, (1, 1): (3 + math.pi**2) / 9}


class Gumbel(Standard):
    """The law of the log of an exponential variable."""

    def logpdf(self, z: Value) -> Value:
        return z - fn.exp(z)

    def log_tail(self, z: Value, upper: Value) -> Value:
        return fn.where(
            upper, -fn.exp(z), fn.where(z < -40, z, fn.log1mexp(-fn.exp(z)))
        )

    def quantile(self, logp: Value, upper: Value) -> Value:
        return fn.where(
            upper, fn.log(-logp), fn.where(logp < -40, logp, fn.log(-fn.log1mexp(logp)))
        )

    def moments(self) -> tuple[Value, Value]:
        return -np.euler_gamma, math.pi**2 / 6

    def log_mgf(self, t: Value) -> Value:
        return fn.where(t > -1, gamma.log_gamma(1 + t), fn.INF)

    def unit_information(self, z: Value) -> UnitInformation:
        c = 1 - np.euler_gamma
        return {(0, 0): 1.0, (0, 1): c, (1, 1): c * c + math.pi**2 / 6}


class LogGamma(Standard):
    """The law of log(X / a), where X is gamma with shape a."""

    def logpdf(self, w: Value, a: Value) -> Value:
        return gamma.log_gamma_density(w, a)

    def numeric_tail(self, w: Value, upper: Value, a: Value) -> Value:
        return gamma.log_gamma_tail(w, upper, a)

    def guess(self, logp: Value, upper: Value, a: Value) -> Value:
        """Use Wilson and Hilferty's cube, or the power law that holds near 0."""
        root = rough_normal_quantile(logp, upper) / (3 * fn.sqrt(a)) - 1 / (9 * a)
        cube = 3 * fn.log1p(fn.maximum(root, -1.0))
        lower = fn.where(upper, fn.log1p(-fn.exp(logp)), logp)
        w = (lower + 0.5 * fn.log(a) + fn.LOG_ROOT_2PI + gamma.stirling(a)) / a - 1
        near = a / (a + 1) * fn.exp(w)
        return fn.where(near < 0.15, w + near * (1 + near), fn.maximum(cube, w))

    def draw(self, source: Value, a: Value) -> Value:
        """Draw at shape a + 1 and shrink, since a small shape's draws underflow."""
        shrink = fn.log1p(-sample(source, "random")) / a
        return fn.log(sample(source, "standard_gamma", a + 1) / a) + shrink

    def log_mgf(self, t: Value, a: Value) -> Value:
        return fn.where(a + t > 0, gamma.log_rising(a, t), fn.INF)

    def unit_information(self, w: Value, a: Value) -> UnitInformation:
        """Leave out the scale, which its families hold at 1."""
        return {(0, 0): a, (2, 2): 0.5 / (a * a) + gamma.stirling_2(a)}


class Mirrored(Standard):
    """The law of -Z."""

    def __init__(self, base: Standard) -> None:
        self.base = base

    def logpdf(self, z: Value, *p: Value) -> Value:
        return self.base.logpdf(-z, *p)

    def log_tail(self, z: Value, upper: Value, *p: Value) -> Value:
        return self.base.log_tail(-z, fn.negate(upper), *p)

    def quantile(self, logp: Value, upper: Value, *p: Value) -> Value:
        return -self.base.quantile(logp, fn.negate(upper), *p)

    def draw(self, source: Value, *p: Value) -> Value:
        return -self.base.draw(source, *p)

    def moments(self, *p: Value) -> tuple[Value, Value] | None:
        moments = self.base.moments(*p)
        return moments and (-moments[0], moments[1])

    def log_mgf(self, t: Value, *p: Value) -> Value:
        return self.base.log_mgf(-t, *p)

    def unit_information(self, z: Value, *p: Value) -> UnitInformation | None:
        unit = self.base.unit_information(-z, *p)
        return unit and {(i, j): -w if i == 0 < j else w for (i, j), w in unit.items()}


class LogitBeta(Standard):
    """The law of logit(X), where X is beta with shapes a and b."""

    def logpdf(self, w: Value, a: Value, b: Value) -> Value:
        return gamma.logit_beta_density(w, a, b)

    def numeric_tail(self, w: Value, upper: Value, a: Value, b: Value) -> Value:
        return gamma.logit_beta_tail(w, upper, a, b)

    def scales(self, a: Value, b: Value) -> tuple[Value, Value]:
        sharpness = fn.sqrt(1 + a * b / (a + b))
        return a / sharpness, b / sharpness

    def guess(self, logp: Value, upper: Value, a: Value, b: Value) -> Value:
        """Stay between the two exponential tails, which bound the quantile."""
        other, log_beta = fn.log1p(-fn.exp(logp)), gamma.log_beta(a, b)
        low = (fn.where(upper, other, logp) + fn.log(a) + log_beta) / a
        high = -(fn.where(upper, logp, other) + fn.log(b) + log_beta) / b
        centre = fn.log(a / b)
        asymptote = fn.where(low + high < 2 * centre, low, high)
        bulk = fn.minimum(fn.maximum(self.bulk(logp, upper, a, b), low), high)
        return fn.where(fn.absolute(bulk) < fn.INF, bulk, asymptote)

    def bulk(self, logp: Value, upper: Value, a: Value, b: Value) -> Value:
        """Use 26.5.22 of Abramowitz and Stegun (1964), or NaN where it is poor."""
        z = rough_normal_quantile(logp, upper)
        r, s = 1 / (2 * a - 1), 1 / (2 * b - 1)
        h, bend = 2 / (r + s), (z * z - 3) / 6
        w = z * fn.sqrt(h + bend) / h + (s - r) * (bend + 5 / 6 - 2 / (3 * h))
        usable = (fn.minimum(a, b) > 0.9) & (bend < 2 * h)
        return fn.where(usable, fn.log(a / b) + 2 * w, fn.NAN)

    def draw(self, source: Value, a: Value, b: Value) -> Value:
        return LOG_GAMMA.draw(source, a) - LOG_GAMMA.draw(source, b) + fn.log(a / b)

    def moments(self, a: Value, b: Value) -> tuple[Value, Value]:
        return gamma.digamma(a) - gamma.digamma(b), gamma.trigamma(a) + gamma.trigamma(
            b
        )

    def log_mgf(self, t: Value, a: Value, b: Value) -> Value:
        value = gamma.log_rising(a, t) + gamma.log_rising(b, -t) + t * fn.log(a / b)
        return fn.where((a + t > 0) & (t < b), value, fn.INF)

    def information(self, w: Value, a: Value, b: Value) -> Information:
        total = a + b
        return [
            (gamma.trigamma(a), a, a),
            (gamma.trigamma(b), b, b),
            (-gamma.trigamma(total), total, total),
        ]


class _SquaredT(LogitBeta):
    """The law of log(df / T²), with shapes df / 2 and 1/2."""

    def bulk(self, logp: Value, upper: Value, a: Value, b: Value) -> Value:
        """Invert the normal approximation of Wallace (1959)."""
        outer = fn.where(upper, fn.log1p(-fn.exp(logp)), logp) - fn.LOG_2
        centre = math.sqrt(math.pi / 2) * fn.exp(logp)
        z = fn.where(
            upper & (centre < 0.05), centre, rough_normal_quantile(outer, True)
        )
        x = (z * (16 * a + 3) / (16 * a + 1)) ** 2 / (2 * a)
        return fn.where(x < 3, -fn.log(fn.expm1(x)), fn.NAN)


NORMAL, LOG_GAMMA, LOGIT_BETA, _SQUARED_T = (
    Normal(),
    LogGamma(),
    LogitBeta(),
    _SquaredT(),
)


@elementary
def _t_peak(df: Value) -> Value:
    return gamma.log_rising(df / 2, 0.5) - fn.LOG_ROOT_2PI


class StudentT(Symmetric):
    """Student's t law."""

    def logpdf(self, z: Value, df: Value) -> Value:
        return _t_peak(df) - 0.5 * (df + 1) * fn.log1p_square(z / fn.sqrt(df))

    def log_outer(self, size: Value, df: Value) -> Value:
        # This is a beta tail, whose leading factor is the size times the density.
        leading = fn.where(size < fn.INF, fn.log(size) + self.logpdf(size, df), -fn.INF)
        odds = size * size / df
        shares = 1 / (1 + odds), 1 / (1 + 1 / odds)
        return gamma.beta_tail(leading, *shares, False, df / 2, 0.5) - fn.LOG_2

    def outer_quantile(self, logp: Value, df: Value) -> Value:
        w = _SQUARED_T.quantile(fn.minimum(logp + fn.LOG_2, 0.0), False, df / 2, 0.5)
        return fn.sqrt(df) * fn.exp(-0.5 * w)

    def draw(self, source: Value, df: Value) -> Value:
        return sample(source, "standard_t", df)

    def absolute_moment(self, order: int, df: Value) -> Value:
        first = 2 * df / (df - 1) * fn.exp(_t_peak(df))
        return fn.where(df > order, first if order == 1 else df / (df - 2), fn.INF)

    def tail_index(self, df: Value) -> Value:
        return df

    def crps(self, z: Value, df: Value) -> Value:
        """Use the formula of Jordan, Krüger and Lerch (2019), where it holds."""
        size = fn.absolute(z)
        log_ratio = gamma.log_beta(0.5, df - 0.5) - 2 * gamma.log_beta(0.5, df / 2)
        spread = fn.exp(self.logpdf(z, df)) * (df + z * z) - fn.sqrt(df) * fn.exp(
            log_ratio
        )
        value = size * (1 - 2 * fn.exp(self.log_outer(size, df))) + 2 * spread / (
            df - 1
        )
        return fn.where(df > 1.0001, value, fn.NAN)

    def unit_information(self, z: Value, df: Value) -> UnitInformation:
        # Written with Stirling's remainder, since the plain form cancels to df⁻⁴.
        remainder = (gamma.stirling_2(df / 2) - gamma.stirling_2((df + 1) / 2)) / 4
        rational = (5 * df + 3) / (2 * (df * (df + 1)) ** 2 * (df + 3))
        return {
            (0, 0): (df + 1) / (df + 3),
            (1, 1): 2 * df / (df + 3),
            (1, 2): -2 / ((df + 1) * (df + 3)),
            (2, 2): remainder + rational,
        }


class ExponentialPower(Symmetric):
    """The law with a density proportional to exp(-|z / c|^power).

    Parameters
    ----------
    log_scale : callable
        Gives log c from the power.
    """

    def __init__(self, log_scale: Formula) -> None:
        self.log_scale = elementary(log_scale)
        self._peak = elementary(
            lambda power: -gamma.log_gamma(1 + 1 / power) - log_scale(power) - fn.LOG_2
        )

    def _log_depth(self, size: Value, power: Value) -> Value:
        return power * (fn.log(size) - self.log_scale(power))

    def logpdf(self, z: Value, power: Value) -> Value:
        depth = fn.exp(self._log_depth(fn.absolute(z), power))
        return self._peak(power) - fn.where(fn.absolute(z) < 1e-140, 0.0, depth)

    def log_outer(self, size: Value, power: Value) -> Value:
        w = self._log_depth(size, power) + fn.log(power)
        return gamma.log_gamma_tail(w, True, 1 / power) - fn.LOG_2

    def outer_quantile(self, logp: Value, power: Value) -> Value:
        w = LOG_GAMMA.quantile(fn.minimum(logp + fn.LOG_2, 0.0), True, 1 / power)
        return fn.exp((w - fn.log(power)) / power + self.log_scale(power))

    def draw(self, source: Value, power: Value) -> Value:
        width = fn.log(sample(source, "standard_gamma", 1 + 1 / power)) / power
        return (2 * sample(source, "random") - 1) * fn.exp(
            width + self.log_scale(power)
        )

    def absolute_moment(self, order: int, power: Value) -> Value:
        ratio = gamma.log_gamma((order + 1) / power) - gamma.log_gamma(1 / power)
        return fn.exp(ratio + order * self.log_scale(power))

    def kinks(self, power: Value) -> list[Value]:
        return [0.0]

    def unit_information(self, z: Value, power: Value) -> UnitInformation:
        a, drift = 1 / power, partial(self.log_scale, 0, power)
        ratio = gamma.log_gamma(2 - a) - gamma.log_gamma(a) - 2 * self.log_scale(power)
        # The expectation diverges as the cusp sharpens, so the squared score stands in.
        squared_score = partial(self.logpdf, 0, z, power) ** 2
        psi = 1 + gamma.digamma(1 + a)
        shape = a**3 * ((1 + a) * gamma.trigamma(1 + a) + psi * psi - 1)
        return {
            (0, 0): fn.where(power < 1.05, squared_score, power**2 * fn.exp(ratio)),
            (1, 1): power,
            (1, 2): drift * power - a * psi,
            (2, 2): shape + drift * (drift * power - 2 * a * psi),
        }


T = StudentT()
POWER = ExponentialPower(lambda power: 0.0)
UNIT_VARIANCE_POWER = ExponentialPower(
    lambda power: 0.5 * (gamma.log_gamma(1 / power) - gamma.log_gamma(3 / power))
)
