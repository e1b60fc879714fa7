"""Laws of counts whose tails have a closed form."""
# The methods of a law are described once, on its base class.
# ruff: noqa: D102

from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from gamlss_dist.formula import functions as fn
from gamlss_dist.formula.calculus import attach, elementary, partial
from gamlss_dist.formula.control import rarely, sharpened
from gamlss_dist.formula.graph import Formula, Op, Value
from gamlss_dist.laws.base import Information, Law, rough_normal_quantile, sample
from gamlss_dist.laws.standard import LOG_GAMMA, LOGIT_BETA
from gamlss_dist.special import gamma
from gamlss_dist.special.roots import discrete_inverse

# numpy refuses to draw a Poisson count of a larger mean.
_LARGEST_MEAN = 9e18
_as_integers = Op("as_integers", lambda x: np.asarray(x).astype(np.int64))


class Count(Law):
    """A law on the whole numbers from ``first`` on."""

    discrete = True
    first = 0.0

    def support(self, *p: Any, **_: Any) -> tuple[Value, Value]:
        return self.first, fn.INF

    def skew(self, *p: Any, **_: Any) -> Value:
        """Give roughly the third central moment over the variance."""
        mean, variance = self.moments(*p) or (1.0, 1.0)
        return 2 * variance / mean - 1

    def guess(self, logp: Value, upper: Value, /, *p: Any, **_: Any) -> Value:
        """Use the cube of a normal variable that has the right three moments."""
        mean, variance = self.moments(*p) or (1.0, 1.0)
        z = rough_normal_quantile(fn.smaller_side(logp), upper ^ (logp > -fn.LOG_2))
        sd = fn.sqrt(variance)
        k = self.skew(*p) / (6 * sd)
        x = fn.minimum(z, 8.0) - k
        y = mean + sd * x * (1 + k * x * (1 + k * x / 3))
        return fn.where(fn.absolute(y) < 1e15, fn.floor(y + 0.5), 1.0)

    def quantile(self, logp: Value, upper: Value, /, *p: Any, **_: Any) -> Value:
        start = fn.where(logp <= 0, self.guess(logp, upper, *p), fn.NAN)
        return self._inverse(start, *self.support(*p), logp, upper, *p)

    @cached_property
    def _inverse(self) -> Formula:
        return discrete_inverse(self.log_tail)


def log_poisson(y: Value, mu: Value) -> Value:
    """Give the Poisson log mass as Loader (2000) does, exact for large counts."""
    n = y + 1
    deviance = n * fn.log_ratio(n, mu) - (n - mu)
    return 0.5 * fn.log(n) - fn.log(mu) - deviance - gamma.stirling(n) - fn.LOG_ROOT_2PI


class Poisson(Count):
    """The Poisson law."""

    def logpdf(self, y: Value, mu: Value) -> Value:
        value = fn.where(fn.equal(y, 0.0), -mu, log_poisson(y, mu))
        return attach(value, [y, mu], self._slope)

    def _slope(self, i: int, _: Value, y: Value, mu: Value) -> Value:
        return y / mu - 1 if i else fn.log(mu) - gamma.digamma(y + 1)

    def log_tail(self, y: Value, upper: Value, mu: Value) -> Value:
        return LOG_GAMMA.log_tail(fn.log_ratio(mu, y + 1), fn.negate(upper), y + 1)

    def draw(self, source: Value, mu: Value) -> Value:
        return sample(source, "poisson", fn.minimum(mu, _LARGEST_MEAN))

    def moments(self, mu: Value) -> tuple[Value, Value]:
        return mu, mu

    def crps(self, y: Value, mu: Value) -> Value:
        """Use the formula of Wei and Held (2014)."""
        below = fn.exp(self.log_tail_anywhere(y, False, mu))
        mass = fn.exp(self.logpdf_anywhere(fn.floor(y), mu))
        return (y - mu) * (2 * below - 1) + mu * (2 * mass - _bessel_pair(2 * mu))

    def information(self, y: Value, mu: Value) -> Information:
        log_mu = fn.log(mu)
        return [(mu, log_mu, log_mu)]


_bessel_pair = Op("bessel_pair", lambda x: special.i0e(x) + special.i1e(x))
POISSON = Poisson()


@sharpened
def _many_failures(y: Value, r: Value, w: Value) -> Value:
    return gamma.logit_beta_density(w, r, y + 1) + fn.softplus(w) - fn.log(y + r)


@sharpened
def _many_trials(y: Value, n: Value, mu: Value) -> Value:
    density = gamma.logit_beta_density(fn.logit(mu), y + 1, n - y + 1)
    return density - fn.log(mu * (1 - mu) * (n + 1))


class NegativeBinomial(Count):
    """The negative binomial law of mean mu and variance mu + sigma mu²."""

    def logpdf(self, y: Value, mu: Value, sigma: Value) -> Value:
        r = 1 / sigma
        mixing = fn.where(
            fn.equal(y, 0.0), 0.0, gamma.log_rising(r, y) - gamma.log_gamma(y + 1)
        )
        plain = mixing + y * fn.log(mu) - (y + r) * fn.log1p(sigma * mu)
        return _many_failures(y > gamma.LARGE_COUNT, plain, y, r, -fn.log(sigma * mu))

    def numeric_tail(self, y: Value, upper: Value, mu: Value, sigma: Value) -> Value:
        return gamma.logit_beta_tail(-fn.log(sigma * mu), upper, 1 / sigma, y + 1)

    def scales(self, mu: Value, sigma: Value) -> tuple[Value, Value]:
        return mu * fn.minimum(fn.sqrt(1 / mu + sigma), 1.0), sigma

    def draw(self, source: Value, mu: Value, sigma: Value) -> Value:
        return POISSON.draw(
            source, mu * sigma * sample(source, "standard_gamma", 1 / sigma)
        )

    def moments(self, mu: Value, sigma: Value) -> tuple[Value, Value]:
        return mu, mu * (1 + sigma * mu)

    def information(self, y: Value, mu: Value, sigma: Value) -> Information:
        log_mu, log_sigma = fn.log(mu), fn.log(sigma)
        score = sigma * partial(self.logpdf, 2, y, mu, sigma)
        return [
            (mu / (1 + sigma * mu), log_mu, log_mu),
            (score * score, log_sigma, log_sigma),
        ]


NEGATIVE_BINOMIAL = NegativeBinomial()


class Geometric(Count):
    """The geometric law of mean mu."""

    def logpdf(self, y: Value, mu: Value) -> Value:
        return -y * fn.log1p(1 / mu) - fn.log1p(mu)

    def log_tail(self, y: Value, upper: Value, mu: Value) -> Value:
        return fn.tail_from(upper, -(y + 1) * fn.log1p(1 / mu))

    def quantile(self, logp: Value, upper: Value, mu: Value) -> Value:
        return fn.maximum(
            -fn.floor(fn.tail_from(upper, logp) / fn.log1p(1 / mu)) - 1, 0.0
        )

    def moments(self, mu: Value) -> tuple[Value, Value]:
        return mu, mu * (1 + mu)

    def information(self, y: Value, mu: Value) -> Information:
        log_mu = fn.log(mu)
        return [(mu / (1 + mu), log_mu, log_mu)]


class Binomial(Count):
    """The binomial law, with parameters (trials, probability)."""

    def support(self, n: Value, mu: Value) -> tuple[Value, Value]:
        return 0.0, n

    def logpdf(self, y: Value, n: Value, mu: Value) -> Value:
        ways = fn.where((y > 0) & (y < n), gamma.log_choose(n, y), 0.0)
        plain = ways + y * fn.log(mu) + (n - y) * fn.log1p(-mu)
        return _many_trials(fn.minimum(y, n - y) > gamma.LARGE_COUNT, plain, y, n, mu)

    def log_tail(self, y: Value, upper: Value, n: Value, mu: Value) -> Value:
        return LOGIT_BETA.log_tail(fn.logit(mu), fn.negate(upper), y + 1, n - y)

    def draw(self, source: Value, n: Value, mu: Value) -> Value:
        return sample(source, "binomial", _as_integers(n), mu)

    def moments(self, n: Value, mu: Value) -> tuple[Value, Value]:
        return n * mu, n * mu * (1 - mu)

    def information(self, y: Value, n: Value, mu: Value) -> Information:
        return [(n / (mu * (1 - mu)), mu, mu)]


class DiscreteBurr(Count):
    """The whole part of a variable with survival function (1 + (y / mu)^sigma)^-nu."""

    def logpdf(self, y: Value, mu: Value, sigma: Value, nu: Value) -> Value:
        w = sigma * (fn.log(y) - fn.log(mu))
        rise = fn.log1p(fn.expit(w) * fn.expm1(sigma * fn.log1p(1 / y)))
        later = fn.log1mexp(-nu * rise) - nu * fn.softplus(w)
        return fn.where(
            fn.equal(y, 0.0), self.log_tail(0.0, False, mu, sigma, nu), later
        )

    def log_tail(
        self, y: Value, upper: Value, mu: Value, sigma: Value, nu: Value
    ) -> Value:
        return fn.tail_from(
            upper, -nu * fn.softplus(sigma * (fn.log1p(y) - fn.log(mu)))
        )

    def quantile(
        self, logp: Value, upper: Value, mu: Value, sigma: Value, nu: Value
    ) -> Value:
        depth = -fn.tail_from(upper, logp) / nu
        x = mu * fn.exp((depth + fn.log1mexp(-depth)) / sigma)
        return fn.maximum(-fn.floor(-x) - 1, 0.0)

    def tail_index(self, mu: Value, sigma: Value, nu: Value) -> Value:
        return sigma * nu


def beta_negative_binomial_moments(
    mu: Value, sigma: Value, nu: Value
) -> tuple[Value, Value]:
    """Give the mean and variance of the beta negative binomial law."""
    variance = mu * (1 + mu * nu) * (1 + sigma / nu) / (1 - sigma)
    return mu, fn.where(sigma < 1, variance, fn.INF)


def log_beta_ratio(a: Value, b: Value, n: Value, y: Value) -> Value:
    """Give log(B(a + n, b + y) / B(a, b)), for shapes or a count of any size."""
    rising = (
        gamma.log_rising(a, n) + gamma.log_rising(b, y) - gamma.log_rising(a + b, n + y)
    )
    near = rising - n * fn.log1p(b / a) - y * fn.log1p(a / b)
    return _far_beta_ratio(y > 100 + a + b, near, a, b, n, y)


@rarely
def _far_beta_ratio(a: Value, b: Value, n: Value, y: Value) -> Value:
    return gamma.log_beta(a + n, b + y) - gamma.log_beta(a, b)


class Waring(Count):
    """The geometric law with a beta probability: mean mu, tail index 1 + 1/sigma."""

    def _log_from(self, y: Value, mu: Value, sigma: Value) -> Value:
        return log_beta_ratio(1 + 1 / sigma, mu / sigma, 0.0, y)

    def logpdf(self, y: Value, mu: Value, sigma: Value) -> Value:
        odds = mu / (1 + sigma) + y * (sigma / (1 + sigma))
        return self._log_from(y, mu, sigma) - fn.log1p(odds)

    def log_tail(self, y: Value, upper: Value, mu: Value, sigma: Value) -> Value:
        return fn.tail_from(upper, self._log_from(y + 1, mu, sigma))

    def guess(self, logp: Value, upper: Value, mu: Value, sigma: Value) -> Value:
        depth = -fn.tail_from(upper, logp) * sigma / (1 + sigma)
        return fn.minimum(fn.floor((mu + 0.5) / sigma * fn.expm1(depth)), 1e300)

    def moments(self, mu: Value, sigma: Value) -> tuple[Value, Value]:
        return beta_negative_binomial_moments(mu, sigma, 1.0)


class Yule(Waring):
    """The Waring law at sigma = mu, where one of its beta functions is 1 / shape."""

    def _log_from(self, y: Value, mu: Value, sigma: Value) -> Value:
        shape = 1 + 1 / mu
        return fn.where(y > 0, fn.log(shape) + gamma.log_beta(y + 1, shape), 0.0)


@elementary
def _log_zeta(s: Value) -> Value:
    return fn.log1p(fn.exp(gamma.log_scaled_zeta(s, 1.0)))


class Zipf(Count):
    """The law on 1, 2, ... with masses in proportion to y^-(mu + 1)."""

    first = 1.0

    def logpdf(self, y: Value, mu: Value) -> Value:
        return -(mu + 1) * fn.log(y) - _log_zeta(mu + 1)

    def log_tail(self, y: Value, upper: Value, mu: Value) -> Value:
        return fn.tail_from(
            upper, self.logpdf(y, mu) + gamma.log_scaled_zeta(mu + 1, y)
        )

    def guess(self, logp: Value, upper: Value, mu: Value) -> Value:
        depth = -fn.tail_from(upper, logp) - fn.log(mu) - _log_zeta(mu + 1)
        return fn.minimum(fn.floor(fn.exp(depth / mu) + 0.5), 1e300)

    def moments(self, mu: Value) -> tuple[Value, Value]:
        mean, square = (
            fn.exp(_log_zeta(mu + 1 - k) - _log_zeta(mu + 1)) for k in (1, 2)
        )
        return fn.where(mu > 1, mean, fn.INF), fn.where(
            mu > 2, square - mean * mean, fn.INF
        )


class Categorical(Count):
    """The law on 1, 2, ... whose parameters are the odds against the last category."""

    first = 1.0

    def support(self, *odds: Value) -> tuple[Value, Value]:
        return 1.0, len(odds) + 1.0

    def _log_share(self, chosen: list[Value], odds: tuple[Value, ...]) -> Value:
        pairs = list(zip(chosen, (*odds, 1.0), strict=True))
        inside = sum(fn.where(mask, weight, 0.0) for mask, weight in pairs)
        return -fn.log1p(
            sum(fn.where(mask, 0.0, weight) for mask, weight in pairs) / inside
        )

    def logpdf(self, y: Value, *odds: Value) -> Value:
        return self._log_share([fn.equal(y, k + 1) for k in range(len(odds) + 1)], odds)

    def log_tail(self, y: Value, upper: Value, *odds: Value) -> Value:
        return self._log_share([upper ^ (y > k) for k in range(len(odds) + 1)], odds)

    def moments(self, *odds: Value) -> tuple[Value, Value]:
        masses = [weight / (1 + sum(odds)) for weight in (*odds, 1.0)]
        mean = sum(k * mass for k, mass in enumerate(masses, 1))
        return mean, sum((k - mean) ** 2 * mass for k, mass in enumerate(masses, 1))

    def information(self, y: Value, *odds: Value) -> Information:
        total = 1 + sum(odds)
        log_total = fn.log(total)
        return [(-1.0, log_total, log_total), *((1 / (w * total), w, w) for w in odds)]
