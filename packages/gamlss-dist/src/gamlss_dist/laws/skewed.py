"""Skewed and otherwise reshaped laws on the real line, at location 0 and scale 1."""
# The methods of a law are described once, on its base class.
# ruff: noqa: D102

import math
from functools import cached_property
from typing import Any

from scipy import special

from gamlss_dist.formula import functions as fn
from gamlss_dist.formula.calculus import elementary
from gamlss_dist.formula.control import Branch
from gamlss_dist.formula.graph import Formula, Op, Value
from gamlss_dist.laws.base import SINH, Law, sample
from gamlss_dist.laws.standard import LOGIT_BETA, NORMAL, Symmetric
from gamlss_dist.special import normal
from gamlss_dist.special.integrals import outward_integral
from gamlss_dist.special.roots import iterated

_owens_t = Op("owens_t", special.owens_t)


class Warped(Law):
    """A law under which an increasing function of z follows another law."""

    base: Law = NORMAL

    def warp(self, z: Value, /, *p: Any, **_: Any) -> tuple[Value, Value]:
        """Give the function and the log of its slope."""
        raise NotImplementedError

    def unwarp(self, x: Value, /, *p: Any, **_: Any) -> Value:
        """Invert `warp`."""
        raise NotImplementedError

    def shapes(self, *p: Any, **_: Any) -> tuple[Value, ...]:
        """Give the parameters of the other law."""
        return ()

    def logpdf(self, z: Value, *p: Value) -> Value:
        x, log_slope = self.warp(z, *p)
        density = self.base.logpdf(x, *self.shapes(*p)) + log_slope
        return fn.where(fn.absolute(x) >= fn.INF, -fn.INF, density)

    def log_tail(self, z: Value, upper: Value, *p: Value) -> Value:
        return self.base.log_tail(self.warp(z, *p)[0], upper, *self.shapes(*p))

    def quantile(self, logp: Value, upper: Value, *p: Value) -> Value:
        return self.unwarp(self.base.quantile(logp, upper, *self.shapes(*p)), *p)

    def draw(self, source: Value, *p: Value) -> Value:
        return self.unwarp(self.base.draw(source, *self.shapes(*p)), *p)


def _arcsinh(z: Value) -> tuple[Value, Value]:
    return fn.arcsinh(z), -0.5 * fn.log1p_square(z)


class Johnson(Warped):
    """Johnson's SU law: nu + tau asinh(z) is normal."""

    def warp(self, z: Value, nu: Value, tau: Value) -> tuple[Value, Value]:
        a, log_slope = _arcsinh(z)
        return nu + tau * a, fn.log(tau) + log_slope

    def unwarp(self, x: Value, nu: Value, tau: Value) -> Value:
        return fn.sinh((x - nu) / tau)

    def moments(self, nu: Value, tau: Value) -> tuple[Value, Value]:
        s = 1 / (tau * tau)
        variance = 0.5 * fn.expm1(s) * (fn.exp(s) * fn.cosh(2 * nu / tau) + 1)
        return -fn.exp(s / 2) * fn.sinh(nu / tau), variance


class SinhArcsinh(Warped):
    """The law of Jones and Pewsey (2009): sinh(tau asinh(z) - nu) is normal."""

    def warp(self, z: Value, nu: Value, tau: Value) -> tuple[Value, Value]:
        a, log_slope = _arcsinh(z)
        angle = tau * a - nu
        return fn.sinh(angle), fn.log(tau * fn.cosh(angle)) + log_slope

    def unwarp(self, x: Value, nu: Value, tau: Value) -> Value:
        return fn.sinh((fn.arcsinh(x) + nu) / tau)


@iterated
def _solve_two_rates(s: Value, size: Value, ratio: Value) -> Value:
    """Take a Newton step, from below, on s = log(size + exp(-ratio s))."""
    decay = fn.exp(-ratio * s)
    total = size + decay
    miss = (
        fn.where(total < 0.5, fn.log(total), fn.log1p(size + fn.expm1(-ratio * s))) - s
    )
    return s + miss / (1 + ratio * decay / total)


class TwoTailedSinhArcsinh(Warped):
    """The law under which (exp(tau a) - exp(-nu a)) / 2 is normal, a = asinh(z)."""

    def warp(self, z: Value, nu: Value, tau: Value) -> tuple[Value, Value]:
        a, log_slope = _arcsinh(z)
        slope = 0.5 * (tau * fn.exp(tau * a) + nu * fn.exp(-nu * a))
        return 0.5 * (fn.expm1(tau * a) - fn.expm1(-nu * a)), fn.log(slope) + log_slope

    def unwarp(self, x: Value, nu: Value, tau: Value) -> Value:
        rate = fn.where(x < 0, nu, tau)
        ratio, size = fn.where(x < 0, tau, nu) / rate, 2 * fn.absolute(x)
        s = _solve_two_rates(fn.log1p(size / (1 + ratio)), size, ratio)
        return fn.copysign(fn.sinh(s / rate), x)


class JonesFaddy(Warped):
    """The skew t of Jones and Faddy (2003), with shapes a and b."""

    base = LOGIT_BETA

    def warp(self, z: Value, a: Value, b: Value) -> tuple[Value, Value]:
        angle, log_slope = _arcsinh(z / fn.sqrt(a + b))
        return 2 * angle, log_slope + fn.LOG_2 - 0.5 * fn.log(a + b)

    def unwarp(self, w: Value, a: Value, b: Value) -> Value:
        return fn.sqrt(a + b) * fn.sinh(w / 2)

    def shapes(self, a: Value, b: Value) -> tuple[Value, Value]:
        return a, b

    def moments(self, a: Value, b: Value) -> tuple[Value, Value]:
        def mgf(t: float) -> Value:
            return fn.exp(LOGIT_BETA.log_mgf(t, a, b))

        mean = fn.sqrt(a + b) * (mgf(0.5) - mgf(-0.5)) / 2
        square = (a + b) * ((a - b) ** 2 + a + b - 2) / (4 * (a - 1) * (b - 1))
        return mean, fn.where(fn.minimum(a, b) > 1, square - mean * mean, fn.INF)


class ReverseExtreme(Warped):
    """The law with survival function exp(-(1 + nu z)^(1 / nu))."""

    def __init__(self, gumbel: Law) -> None:
        self.base = gumbel

    def warp(self, z: Value, nu: Value) -> tuple[Value, Value]:
        return fn.log1p(nu * z) / nu, -fn.log1p(nu * z)

    def unwarp(self, x: Value, nu: Value) -> Value:
        return fn.expm1(nu * x) / nu

    def support(self, nu: Value) -> tuple[Value, Value]:
        return -1 / nu, fn.INF

    def moments(self, nu: Value) -> tuple[Value, Value]:
        first, second = self.base.log_mgf(nu), self.base.log_mgf(2 * nu)
        variance = fn.exp(2 * first) * fn.expm1(second - 2 * first) / (nu * nu)
        return fn.expm1(first) / nu, variance


class Spliced(Law):
    """Two halves of a symmetric law, each with its own scale and shapes.

    Parameters
    ----------
    base : Symmetric
        The law.
    halves : callable
        Gives (scale, shapes...) for the left half and for the right one.
    """

    def __init__(self, base: Symmetric, halves: Formula) -> None:
        self.base, self.halves = base, halves
        self._log_width = elementary(lambda *p: fn.log(sum(self._widths(*p)) / 2))

    def _widths(self, *p: Value) -> list[Value]:
        """Give numbers in proportion to the masses of the halves."""
        return [
            scale * fn.exp(-self.base.logpdf(0.0, *shapes))
            for scale, *shapes in self.halves(*p)
        ]

    def _side(self, left: Value, *p: Value) -> list[Value]:
        return [fn.where(left, a, b) for a, b in zip(*self.halves(*p), strict=True)]

    def _log_shares(self, *p: Value) -> list[Value]:
        """Give the log of twice the mass of each half."""
        return [fn.log(width) - self._log_width(*p) for width in self._widths(*p)]

    def logpdf(self, z: Value, *p: Value) -> Value:
        scale, *shapes = self._side(z < 0, *p)
        peaks = [self.base.logpdf(0.0, *half[1:]) for half in self.halves(*p)]
        peak = fn.where(z < 0, *peaks) if shapes else peaks[0]
        return self.base.logpdf(z / scale, *shapes) - (peak + self._log_width(*p))

    def log_tail(self, z: Value, upper: Value, *p: Value) -> Value:
        scale, *shapes = self._side(z < 0, *p)
        outer = self.base.log_tail(fn.flip(z >= 0, z / scale), False, *shapes)
        return fn.tail_from(
            (z < 0) ^ upper, fn.where(z < 0, *self._log_shares(*p)) + outer
        )

    def quantile(self, logp: Value, upper: Value, *p: Value) -> Value:
        shares = self._log_shares(*p)
        own_half = logp < fn.where(upper, shares[1], shares[0]) - fn.LOG_2
        left = own_half ^ upper
        scale, *shapes = self._side(left, *p)
        outer = fn.tail_from(own_half, logp) - fn.where(left, *shares)
        size = self.base.outer_quantile(fn.minimum(outer, -fn.LOG_2), *shapes)
        return fn.flip(left, scale * size)

    def draw(self, source: Value, *p: Value) -> Value:
        left = 2 * sample(source, "random") < fn.exp(self._log_shares(*p)[0])
        scale, *shapes = self._side(left, *p)
        return fn.flip(left, scale * fn.absolute(self.base.draw(source, *shapes)))

    def moments(self, *p: Value) -> tuple[Value, Value]:
        (left, left_square), (right, right_square) = (
            [
                0.5 * fn.exp(share) * scale**k * self.base.absolute_moment(k, *shapes)
                for k in (1, 2)
            ]
            for share, (scale, *shapes) in zip(
                self._log_shares(*p), self.halves(*p), strict=True
            )
        )
        return right - left, left_square + right_square - (right - left) ** 2

    def kinks(self, *p: Value) -> list[Value]:
        return [0.0]


def two_piece(base: Symmetric) -> Spliced:
    """Skew a law as Fernández and Steel (1998) do, with parameters (nu, shapes...)."""
    return Spliced(base, lambda nu, *shapes: ((1 / nu, *shapes), (nu, *shapes)))


class Integrated(Law):
    """A law whose tails are integrals of its density, outwards from 0."""

    def numeric_tail(self, y: Value, upper: Value, *p: Value) -> Value:
        w = self.coordinate.backward(y)
        left = w < 0
        return fn.tail_from(left ^ upper, self.outward(w, fn.flip(left, 1.0), *p))

    @cached_property
    def outward(self) -> Formula:
        """Give the log of the mass from w on, in a direction."""
        return outward_integral(self.logpdf_in_coordinate)


class Azzalini(Integrated):
    """The law with density 2 f(z) G(w), after Azzalini (1985). Its first shape is nu.

    Parameters
    ----------
    base : Symmetric
        The law of f.
    log_skewing : callable
        Gives log G(w) from z and the parameters.
    mean : callable, optional
        Gives the mean. The mean square is that of f.
    """

    coordinate = SINH
    tolerance = 1e-6

    def __init__(
        self, base: Symmetric, log_skewing: Formula, mean: Formula | None = None
    ) -> None:
        self.base, self.log_skewing, self.mean = base, log_skewing, mean

    def logpdf(self, z: Value, nu: Value, *shapes: Value) -> Value:
        return (
            fn.LOG_2 + self.base.logpdf(z, *shapes) + self.log_skewing(z, nu, *shapes)
        )

    def scales(self, nu: Value, *shapes: Value) -> tuple[Value, ...]:
        return 0.3 + fn.absolute(nu), *shapes

    def guess(self, logp: Value, upper: Value, nu: Value, *shapes: Value) -> Value:
        """Blend the symmetric law with the half of it that a large nu leaves."""
        lean = fn.flip(upper, nu) / fn.sqrt(1 + nu * nu)
        size = self.base.outer_quantile(
            logp - fn.log(1 + fn.maximum(-lean, 0.0)), *shapes
        )
        short = fn.maximum(lean, 0.0)
        size = size * fn.sqrt(1 - 0.9 * short * short) - 0.7 * short
        return fn.arcsinh(fn.flip(fn.negate(upper), size))

    def draw(self, source: Value, nu: Value, *shapes: Value) -> Value:
        z = self.base.draw(source, *shapes)
        return fn.flip(
            fn.log(sample(source, "random")) > self.log_skewing(z, nu, *shapes), z
        )

    def moments(self, nu: Value, *shapes: Value) -> tuple[Value, Value] | None:
        if self.mean is None:
            return None
        mean = self.mean(nu, *shapes)
        return mean, self.base.absolute_moment(2, *shapes) - mean * mean

    def kinks(self, *p: Value) -> list[Value]:
        return [0.0]


class SkewNormal(Azzalini):
    """Azzalini's skew normal law, whose tails are Owen's T short of cancellation."""

    tolerance = 2e-4

    def __init__(self) -> None:
        super().__init__(
            NORMAL,
            lambda z, nu: normal.log_ndtr(nu * z),
            lambda nu: math.sqrt(2 / math.pi) * nu / fn.sqrt(1 + nu * nu),
        )

    @cached_property
    def outward(self) -> Formula:
        integral = outward_integral(self.logpdf_in_coordinate)
        choose = Branch(lambda mass, *_: fn.log(mass), lambda _, *a: integral(*a))

        def mass_beyond(w: Value, direction: Value, nu: Value) -> Value:
            size = fn.absolute(fn.sinh(w))
            even = normal.ndtr(-size)
            mass = even + 2 * _owens_t(size, direction * nu)
            return choose((mass > 1e-3 * even) & (size < 12), mass, w, direction, nu)

        return mass_beyond
