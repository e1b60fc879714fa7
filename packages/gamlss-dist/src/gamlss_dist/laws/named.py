"""Continuous laws that each serve one or two families."""
# The methods of a law are described once, on its base class.
# ruff: noqa: D102

import math
from typing import Any

from gamlss_dist.formula import functions as fn
from gamlss_dist.formula.control import rarely, sharpened
from gamlss_dist.formula.graph import Value
from gamlss_dist.laws.base import (
    EXP,
    EXPIT,
    Information,
    Law,
    rough_normal_quantile,
    sample,
)
from gamlss_dist.laws.skewed import Warped
from gamlss_dist.laws.standard import LOG_GAMMA, LOGIT_BETA, NORMAL, Symmetric
from gamlss_dist.laws.transformed import (
    LocationScale,
    Mapped,
    Reparameterised,
    box_cox,
    log_inverse_box_cox,
)
from gamlss_dist.special import gamma, normal
from gamlss_dist.special.normal import log_mills

_ROOT_2 = math.sqrt(2)


class GeneralizedT(Symmetric):
    """The law under which |z|^tau / nu is beta prime with shapes 1 / tau and nu."""

    def logpdf(self, z: Value, nu: Value, tau: Value) -> Value:
        depth = fn.softplus(tau * fn.log(fn.absolute(z)) - fn.log(nu))
        peak = fn.log(tau / 2) - fn.log(nu) / tau - gamma.log_beta(1 / tau, nu)
        return peak - (nu + 1 / tau) * fn.where(fn.absolute(z) < 1e-140, 0.0, depth)

    def log_outer(self, size: Value, nu: Value, tau: Value) -> Value:
        w = tau * fn.log(size) - fn.log(nu)
        return gamma.logit_beta_tail(w, True, 1 / tau, nu) - fn.LOG_2

    def outer_quantile(self, logp: Value, nu: Value, tau: Value) -> Value:
        w = LOGIT_BETA.quantile(fn.minimum(logp + fn.LOG_2, 0.0), True, 1 / tau, nu)
        return fn.exp((w + fn.log(nu)) / tau)

    def absolute_moment(self, order: int, nu: Value, tau: Value) -> Value:
        t = order / tau
        return fn.exp(LOGIT_BETA.log_mgf(t, 1 / tau, nu) + t * fn.log(nu))

    def kinks(self, nu: Value, tau: Value) -> list[Value]:
        return [0.0]


class NormalExponentialT(Symmetric):
    """A normal core out to nu, exponential flanks out to tau, and power tails."""

    def _pieces(self, nu: Value, tau: Value) -> tuple[Value, ...]:
        """Give the height at tau, the areas beyond tau and nu, and the whole area."""
        height = fn.exp(nu * (nu / 2 - tau))
        tail = height * tau / (nu * tau - 1)
        flank = tail + (fn.exp(-nu * nu / 2) - height) / nu
        area = 2 * (flank + math.sqrt(2 * math.pi) * (0.5 - normal.ndtr(-nu)))
        return height, tail, flank, fn.where((tau >= nu) & (nu * tau > 1), area, fn.NAN)

    def logpdf(self, z: Value, nu: Value, tau: Value) -> Value:
        size = fn.absolute(z)
        reach = fn.where(size > tau, tau * (1 + fn.log(size / tau)), size)
        log_height = fn.where(size > nu, nu * (nu / 2 - reach), -0.5 * z * z)
        return log_height - fn.log(self._pieces(nu, tau)[3])

    def log_outer(self, size: Value, nu: Value, tau: Value) -> Value:
        height, tail, flank, area = self._pieces(nu, tau)
        core = flank + math.sqrt(2 * math.pi) * (normal.ndtr(-size) - normal.ndtr(-nu))
        middle = tail + (fn.exp(nu * (nu / 2 - size)) - height) / nu
        far = fn.log(tail) - (nu * tau - 1) * fn.log(size / tau)
        return fn.where(
            size > tau, far, fn.log(fn.where(size > nu, middle, core))
        ) - fn.log(area)

    def outer_quantile(self, logp: Value, nu: Value, tau: Value) -> Value:
        height, tail, flank, area = self._pieces(nu, tau)
        mass = fn.exp(logp) * area
        core = -normal.ndtri((mass - flank) / math.sqrt(2 * math.pi) + normal.ndtr(-nu))
        middle = nu / 2 - fn.log(nu * (mass - tail) + height) / nu
        far = tau * fn.exp((fn.log(tail / area) - logp) / (nu * tau - 1))
        return fn.where(mass < tail, far, fn.where(mass < flank, middle, core))

    def absolute_moment(self, order: int, nu: Value, tau: Value) -> Value:
        height, _, _, area = self._pieces(nu, tau)
        knee = fn.exp(-nu * nu / 2)

        def flank(x: Value) -> Value:
            first = (x + 1 / nu) / nu
            return first if order == 1 else (x * x + 2 * first) / nu

        area_to_knee = math.sqrt(2 * math.pi) * (0.5 - normal.ndtr(-nu))
        core = 1 - knee if order == 1 else area_to_knee - nu * knee
        tail = height * tau ** (order + 1) / (nu * tau - order - 1)
        total = core + knee * flank(nu) - height * flank(tau) + tail
        return fn.where(nu * tau > order + 1, 2 * total / area, fn.INF)

    def scales(self, nu: Value, tau: Value) -> tuple[Value, Value]:
        return nu / 4, tau / 4

    def kinks(self, nu: Value, tau: Value) -> list[Value]:
        return [-tau, -nu, nu, tau]


_tiny_gap = rarely(lambda x, gap: gap * normal.mills_slope(x + gap / 2))


def _log_mills_gap(x: Value, gap: Value, difference: Value) -> Value:
    """Mend ``log_mills(x + gap) - log_mills(x)`` where a tiny gap makes it cancel."""
    return _tiny_gap(gap < 3e-5 * fn.maximum(x, 1.0), difference, x, gap)


@rarely
def _left_of_bulk(z: Value, upper: Value, k: Value) -> Value:
    gap = _log_mills_gap(-z, 1 / k, log_mills(1 / k - z) - log_mills(-z))
    return fn.tail_from(fn.negate(upper), normal.log_ndtr(z) + fn.log1mexp(gap))


class ExGaussian(Law):
    """The sum of a standard normal and an exponential variable of mean k."""

    def logpdf(self, z: Value, k: Value) -> Value:
        near = normal.log_density(z) + log_mills(1 / k - z)
        return fn.where(z - 1 / k > 20, (0.5 / k - z) / k, near) - fn.log(k)

    def numeric_tail(self, z: Value, upper: Value, k: Value) -> Value:
        # The exponential part moves this much mass from below z to above it.
        moved = self.logpdf(z, k) + fn.log(k)
        above = fn.log_add(normal.log_ndtr(-z), moved)
        return _left_of_bulk(above > -0.01, fn.smaller_tail(upper, above), z, upper, k)

    def guess(self, logp: Value, upper: Value, k: Value) -> Value:
        z = rough_normal_quantile(logp, upper)
        wait = -k * fn.where(upper, logp, fn.log1p(-fn.exp(logp)))
        above = fn.maximum(z, wait + fn.minimum(0.5 / k, 0.5 * z))
        return fn.where(
            upper,
            above,
            z / fn.sqrt(1 + 0.3 * k) + fn.maximum(wait, fn.minimum(k, 0.3)),
        )

    def draw(self, source: Value, k: Value) -> Value:
        return sample(source, "standard_normal") + k * sample(
            source, "standard_exponential"
        )

    def moments(self, k: Value) -> tuple[Value, Value]:
        return k, 1 + k * k


class Prentice(Law):
    """The law of log(X / a) / t for a gamma X of shape a = 1 / t², normal at t = 0."""

    def logpdf(self, u: Value, t: Value) -> Value:
        s = t * t
        remainder = fn.where(s < 1e-4, s / 12 - s**3 / 360, gamma.stirling(1 / s))
        return -u * u * fn.exprel2(t * u) - (fn.LOG_ROOT_2PI + remainder)

    def _nonzero(self, t: Value) -> Value:
        return fn.copysign(fn.maximum(fn.absolute(t), 1e-30), t)

    def numeric_tail(self, u: Value, upper: Value, t: Value) -> Value:
        t = self._nonzero(t)
        return gamma.log_gamma_tail(t * u, upper ^ (t < 0), 1 / (t * t))

    def scales(self, t: Value) -> tuple[Value]:
        return (1 + fn.absolute(t),)

    def guess(self, logp: Value, upper: Value, t: Value) -> Value:
        t = self._nonzero(t)
        return LOG_GAMMA.guess(logp, upper ^ (t < 0), 1 / (t * t)) / t

    def log_mgf(self, s: Value, t: Value) -> Value:
        t = self._nonzero(t)
        a, x = 1 / (t * t), s * t
        log_step = fn.log1p(x)
        bulk = (log_step / t) ** 2 * (fn.exprel(log_step) - fn.exprel2(log_step))
        value = bulk - 0.5 * log_step + gamma.stirling(a * (1 + x)) - gamma.stirling(a)
        return fn.where(x > -1, value, fn.INF)


class Gamma(Reparameterised):
    """The gamma law of mean mu and coefficient of variation sigma."""

    def __init__(self) -> None:
        super().__init__(
            Mapped(LocationScale(LOG_GAMMA), EXP),
            lambda mu, sigma: (fn.log(mu), 1.0, 1 / (sigma * sigma)),
            lambda mu, sigma: (mu, (mu * sigma) ** 2),
        )

    def draw(self, source: Value, mu: Value, sigma: Value) -> Value:
        a = 1 / (sigma * sigma)
        return fn.maximum(mu / a * sample(source, "standard_gamma", a), 5e-324)

    def crps(self, y: Value, mu: Value, sigma: Value) -> Value:
        """Use the formula of Scheuerer and Möller (2015)."""
        a = 1 / (sigma * sigma)
        below = fn.exp(self.log_tail_anywhere(y, False, mu, sigma))
        height = y * fn.exp(self.logpdf_anywhere(y, mu, sigma))
        spread = 2 * height - fn.exp(-gamma.log_beta(0.5, a))
        return (y - mu) * (2 * below - 1) + mu / a * spread


class LogNormal(Mapped):
    """The law of exp(mu + sigma Z) for a standard normal Z."""

    def __init__(self) -> None:
        super().__init__(LocationScale(NORMAL), EXP)

    def moments(self, mu: Value, sigma: Value) -> tuple[Value, Value]:
        mean = fn.exp(mu + sigma * sigma / 2)
        return mean, mean * mean * fn.expm1(sigma * sigma)

    def crps(self, y: Value, mu: Value, sigma: Value) -> Value:
        """Use the formula of Baran and Lerch (2015)."""
        z = (fn.log(fn.maximum(y, 0.0)) - mu) / sigma
        spread = normal.ndtr(z - sigma) - normal.ndtr(-sigma / _ROOT_2)
        return y * (2 * normal.ndtr(z) - 1) - 2 * self.moments(mu, sigma)[0] * spread


class Beta(Mapped):
    """The beta law of shapes a and b."""

    def __init__(self) -> None:
        super().__init__(LOGIT_BETA, EXPIT)
        self._by_logit = sharpened(super().logpdf)

    def logpdf(self, y: Value, a: Value, b: Value) -> Value:
        plain = (a - 1) * fn.log(y) + (b - 1) * fn.log1p(-y) - gamma.log_beta(a, b)
        return self._by_logit(fn.minimum(a, b) > gamma.LARGE_COUNT, plain, y, a, b)

    def moments(self, a: Value, b: Value) -> tuple[Value, Value]:
        total = a + b
        return a / total, a / total * b / total / (total + 1)

    def crps(self, y: Value, a: Value, b: Value) -> Value:
        """Use the formula of Taillardat and others (2016)."""
        below = fn.exp(self.log_tail_anywhere(y, False, a, b))
        height = y * (1 - y) * fn.exp(self.logpdf_anywhere(y, a, b))
        spread = fn.exp(gamma.log_beta(2 * a, 2 * b) - 2 * gamma.log_beta(a, b))
        return (y - a / (a + b)) * (2 * below - 1) + 2 * (height - spread) / (a + b)


class InverseGaussian(Law):
    """The inverse Gaussian law of mean mu and variance sigma² mu³."""

    coordinate = EXP

    def logpdf(self, y: Value, mu: Value, sigma: Value) -> Value:
        z = (y - mu) / mu / (sigma * fn.sqrt(y))
        return normal.log_density(z) - 1.5 * fn.log(y) - fn.log(sigma)

    def numeric_tail(self, y: Value, upper: Value, mu: Value, sigma: Value) -> Value:
        r = 1 / (sigma * fn.sqrt(y))
        z = (y - mu) / mu * r
        near, far = normal.outer(fn.absolute(z)), normal.outer(z + 2 * r)
        gap = _log_mills_gap(z, 2 * r, fn.log(far / near))
        outer = fn.where(z < 0, near + far, -near * fn.expm1(gap))
        return fn.tail_from((z < 0) ^ upper, fn.log(outer) - 0.5 * z * z)

    def scales(self, mu: Value, sigma: Value) -> tuple[Value, Value]:
        return mu * fn.minimum(sigma * fn.sqrt(mu), 1.0), sigma

    def guess(self, logp: Value, upper: Value, mu: Value, sigma: Value) -> Value:
        cv = sigma * fn.sqrt(mu)
        z = rough_normal_quantile(logp, upper)
        z = z - cv / (2 + cv * (1.2 - 0.4 * fn.minimum(z, 1.0)))
        return fn.log(mu) + 2 * fn.arcsinh(cv * z / 2)

    def draw(self, source: Value, mu: Value, sigma: Value) -> Value:
        """Use the two roots of Michael, Schucany and Haas (1976)."""
        size = fn.absolute(sample(source, "standard_normal")) * sigma * fn.sqrt(mu)
        w = 2 * fn.arcsinh(size / 2)
        return mu * fn.exp(fn.flip(sample(source, "random") < fn.expit(w), w))

    def moments(self, mu: Value, sigma: Value) -> tuple[Value, Value]:
        return mu, sigma * sigma * mu**3

    def information(self, y: Value, mu: Value, sigma: Value) -> Information:
        log_mu, log_sigma = fn.log(mu), fn.log(sigma)
        return [(1 / (sigma * sigma * mu), log_mu, log_mu), (2.0, log_sigma, log_sigma)]


class Simplex(Law):
    """The simplex law of Barndorff-Nielsen and Jørgensen (1991)."""

    coordinate = EXPIT

    def _unit(self, y: Value, mu: Value, sigma: Value) -> Value:
        return sigma * mu * (1 - mu) * fn.sqrt(y * (1 - y))

    def logpdf(self, y: Value, mu: Value, sigma: Value) -> Value:
        z = (y - mu) / self._unit(y, mu, sigma)
        return normal.log_density(z) - fn.log(sigma) - 1.5 * fn.log(y * (1 - y))

    def numeric_tail(self, y: Value, upper: Value, mu: Value, sigma: Value) -> Value:
        unit = self._unit(y, mu, sigma)
        z, mirror = (y - mu) / unit, (y * (1 - mu) + mu * (1 - y)) / unit
        near = normal.outer(fn.absolute(z))
        tilt = fn.flip(z >= 0, 1 - 2 * mu) * normal.outer(mirror)
        return fn.tail_from((z < 0) ^ upper, fn.log(near + tilt) - 0.5 * z * z)

    def scales(self, mu: Value, sigma: Value) -> tuple[Value, Value]:
        variance = mu * (1 - mu)
        return variance * fn.minimum(sigma * fn.sqrt(variance), 1.0), sigma

    def guess(self, logp: Value, upper: Value, mu: Value, sigma: Value) -> Value:
        z = rough_normal_quantile(logp, upper)
        return fn.logit(mu) + 2 * fn.arcsinh(z * sigma * fn.sqrt(mu * (1 - mu)) / 2)

    def moments(self, mu: Value, sigma: Value) -> tuple[Value, Value]:
        v = mu * (1 - mu)
        x = 1 / (sigma * v)
        return mu, -v * fn.expm1(fn.log(x) + log_mills(x))


class GeneralizedBeta(Warped):
    """The law under which y^tau / (nu + (1 - nu) y^tau) is beta with shapes a and b."""

    base, coordinate = LOGIT_BETA, EXPIT

    def warp(
        self, y: Value, a: Value, b: Value, nu: Value, tau: Value
    ) -> tuple[Value, Value]:
        rest = fn.log1mexp(tau * fn.log(y))
        return tau * fn.log(y) - rest - fn.log(nu), fn.log(tau) - fn.log(y) - rest

    def unwarp(self, w: Value, a: Value, b: Value, nu: Value, tau: Value) -> Value:
        return fn.exp(-fn.softplus(-w - fn.log(nu)) / tau)

    def shapes(self, a: Value, b: Value, nu: Value, tau: Value) -> tuple[Value, Value]:
        return a, b


class UntruncatedBoxCox(Warped):
    """The density of a normal Box-Cox transform, with no allowance for its range."""

    coordinate = EXP

    def warp(self, y: Value, mu: Value, sigma: Value, nu: Value) -> tuple[Value, Value]:
        log_y = fn.log(y)
        return (box_cox(log_y, nu) - mu) / sigma, (nu - 1) * log_y - fn.log(sigma)

    def unwarp(self, z: Value, mu: Value, sigma: Value, nu: Value) -> Value:
        return fn.exp(log_inverse_box_cox(mu + sigma * z, nu))

    def tail_index(self, mu: Value, sigma: Value, nu: Value) -> Value:
        return fn.where(nu < 0, 0.0, fn.INF)


class Exponential(Law):
    """The exponential law of mean mu."""

    coordinate = EXP

    def logpdf(self, y: Value, mu: Value) -> Value:
        return -y / mu - fn.log(mu)

    def log_tail(self, y: Value, upper: Value, mu: Value) -> Value:
        return fn.tail_from(upper, -y / mu)

    def quantile(self, logp: Value, upper: Value, mu: Value) -> Value:
        return -mu * fn.tail_from(upper, logp)

    def draw(self, source: Value, mu: Value) -> Value:
        return mu * sample(source, "standard_exponential")

    def moments(self, mu: Value) -> tuple[Value, Value]:
        return mu, mu * mu

    def crps(self, y: Value, mu: Value) -> Value:
        return fn.absolute(y) + mu * (2 * fn.expm1(-fn.maximum(y, 0.0) / mu) + 0.5)

    def information(self, y: Value, mu: Value) -> Information:
        log_mu = fn.log(mu)
        return [(1.0, log_mu, log_mu)]


class Pareto(Law):
    """The law with survival function (1 + (y - start) / scale)^-index."""

    def logpdf(self, y: Value, scale: Value, index: Value, start: Value) -> Value:
        return fn.log(index / scale) - (index + 1) * fn.log1p((y - start) / scale)

    def log_tail(
        self, y: Value, upper: Value, scale: Value, index: Value, start: Value
    ) -> Value:
        return fn.tail_from(upper, -index * fn.log1p((y - start) / scale))

    def quantile(
        self, logp: Value, upper: Value, scale: Value, index: Value, start: Value
    ) -> Value:
        return start + scale * fn.expm1(-fn.tail_from(upper, logp) / index)

    def support(self, scale: Value, index: Value, start: Value) -> tuple[Value, Value]:
        return start, fn.INF

    def moments(self, scale: Value, index: Value, start: Value) -> tuple[Value, Value]:
        excess = scale / (index - 1)
        variance = fn.where(index > 2, excess * excess * index / (index - 2), fn.INF)
        return fn.where(index > 1, start + excess, fn.INF), variance

    def information(self, y: Value, scale: Value, index: Value, start: Value) -> Any:
        if scale is start:
            return None
        s, a = fn.log(scale), fn.log(index)
        return [(index / (index + 2), s, s), (-index / (index + 1), s, a), (1.0, a, a)]
