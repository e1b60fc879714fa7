"""The gamma and beta functions, and the logarithms of their incomplete forms."""

import math

from gamlss_dist.formula import functions as fn
from gamlss_dist.formula.calculus import attach, elementary
from gamlss_dist.formula.control import Branch, sharpened
from gamlss_dist.formula.graph import Value, is_number
from gamlss_dist.special import normal
from gamlss_dist.special.compiled import compiled

# A beta law with a second shape this large is a gamma law, to rounding.
_HUGE_SHAPE = 1e40
# From this shape on, two terms of Temme's expansion reach about 1e-11.
_LARGE_SHAPE = 2e4
# From here on, sums of terms like n log n cancel to an error above 1e-10.
LARGE_COUNT = 5e4
# The Bernoulli numbers B(2j) over (2j)!.
_BERNOULLI = (
    1 / 12,
    -1 / 720,
    1 / 30240,
    -1 / 1209600,
    1 / 47900160,
    -691 / 1307674368000,
    1 / 74724249600,
)


stirling_2 = compiled("stirling_2")
stirling_1 = compiled("stirling_1", lambda _, f, x: stirling_2(x))
stirling = compiled("stirling", lambda _, f, x: stirling_1(x))
_fraction = compiled("beta_fraction")


def log_gamma(x: Value) -> Value:
    """Give log Γ(x) for x > 0."""
    value = (x - 0.5) * fn.log(x) - x + fn.LOG_ROOT_2PI + stirling(x)
    return attach(value, [x], lambda _, f, x: digamma(x))


def digamma(x: Value) -> Value:
    """Give the derivative of `log_gamma`."""
    value = fn.log(x) - 0.5 / x + stirling_1(x)
    return attach(value, [x], lambda _, f, x: trigamma(x))


def trigamma(x: Value) -> Value:
    """Give the derivative of `digamma`."""
    return (1 + 0.5 / x) / x + stirling_2(x)


def log_rising(x: Value, n: Value) -> Value:
    """Give log(Γ(x + n) / (Γ(x) xⁿ)), which goes smoothly to 0 as x grows."""
    return 0.0 if is_number(n, 0) else _log_rising(x, n)


@elementary
def _log_rising(x: Value, n: Value) -> Value:
    return (x + n - 0.5) * fn.log1p(n / x) - n + (stirling(x + n) - stirling(x))


@elementary
def log_beta(a: Value, b: Value) -> Value:
    """Give log B(a, b), without cancellation when a shape is large."""
    bulk = (a - 0.5) * fn.log1p(b / a) + b * fn.log1p(a / b) + 0.5 * fn.log(b)
    return fn.LOG_ROOT_2PI - bulk + (stirling(a) + stirling(b) - stirling(a + b))


def log_choose(n: Value, k: Value) -> Value:
    """Give the log of a binomial coefficient."""
    return -log_beta(k + 1, n - k + 1) - fn.log1p(n)


def log_scaled_zeta(s: Value, start: Value) -> Value:
    """Give the log of the sum of (1 + k / start)^-s over k >= 1, for s > 1.

    Eight terms are added, and the formula of Euler and Maclaurin gives the rest.
    """
    end = start + 9
    first = fn.log1p(1 / start)
    terms = [fn.exp(s * (first - fn.log1p(k / start))) for k in range(2, 10)]
    rest, factor = end / (s - 1) - 0.5, s / end
    for j, coefficient in enumerate(_BERNOULLI):
        rest += coefficient * factor
        factor *= (s + 2 * j + 1) * (s + 2 * j + 2) / (end * end)
    rest = fn.where(s < 5 * end, rest, 0.0)
    return fn.log(1 + sum(terms) + terms[-1] * rest) - s * first


def beta_tail(
    leading: Value, x: Value, rest: Value, upper: Value, a: Value, b: Value
) -> Value:
    """Give a beta law's log tail at x = 1 - rest, from log(x^a rest^b / B(a, b))."""
    fraction = _fraction(a, b, x, rest)
    near = leading - fn.log(fn.absolute(fraction))
    return fn.tail_from((fraction > 0) ^ upper, near)


@sharpened
def _about_the_mode(w: Value, a: Value, b: Value) -> Value:
    p, q, offset = a / (a + b), b / (a + b), w - fn.log(a / b)
    fall = a * fn.log1p(q * fn.expm1(-offset)) + b * fn.log1p(p * fn.expm1(offset))
    remainder = stirling(a + b) - stirling(a) - stirling(b)
    return 0.5 * fn.log(a * q) - fn.LOG_ROOT_2PI + remainder - fall


def logit_beta_density(w: Value, a: Value, b: Value) -> Value:
    """Give the log density of w = logit(X), where X is beta with shapes a and b."""
    plain = -a * fn.softplus(-w) - b * fn.softplus(w) - log_beta(a, b)
    large = fn.minimum(a, b) > LARGE_COUNT
    return _about_the_mode(large & (plain > -0.1 * fn.minimum(a, b)), plain, w, a, b)


def logit_beta_tail(w: Value, upper: Value, a: Value, b: Value) -> Value:
    """Give the log probability of a tail of that law."""
    shares = 1 / (1 + fn.exp(-w)), 1 / (1 + fn.exp(w))
    return beta_tail(logit_beta_density(w, a, b), *shares, upper, a, b)


@elementary
def _log_gamma_peak(a: Value) -> Value:
    return 0.5 * fn.log(a) - fn.LOG_ROOT_2PI - stirling(a)


def log_gamma_density(w: Value, a: Value) -> Value:
    """Give the log density of w = log(X / a), where X is gamma with shape a."""
    return _log_gamma_peak(a) - a * (fn.expm1(w) - w)


def _moderate_gamma_tail(w: Value, upper: Value, a: Value) -> Value:
    w = fn.minimum(w, 1e4)
    x = fn.minimum(a * fn.exp(w), 1e25) / _HUGE_SHAPE
    return beta_tail(log_gamma_density(w, a), x, 1.0, upper, a, _HUGE_SHAPE)


def _large_gamma_tail(w: Value, upper: Value, a: Value) -> Value:
    """Use the uniform expansion of Temme (1979)."""
    eta = w * fn.sqrt(2 * fn.exprel2(w))
    r = 1 / fn.expm1(w)
    central = fn.absolute(eta) < 0.02
    series = [-1 / 3, 1 / 12, -2 / 135, 1 / 864, 1 / 2835, -139 / 777600]
    c0 = fn.where(central, fn.polynomial(eta, series), r - 1 / eta)
    series = [-1 / 540, -1 / 288, 1 / 378, -77 / 77760]
    c1 = fn.where(
        central, fn.polynomial(eta, series), 1 / eta**3 - r**3 - r * r - r / 12
    )
    z = fn.absolute(eta) * fn.sqrt(a)
    correction = fn.flip(w < 0, c0 + c1 / a) / fn.sqrt(2 * math.pi * a)
    near = fn.log(normal.outer(z) + correction) - 0.5 * z * z
    return fn.smaller_tail((w < 0) ^ upper, near)


_gamma_tail = Branch(_large_gamma_tail, _moderate_gamma_tail)


def log_gamma_tail(w: Value, upper: Value, a: Value) -> Value:
    """Give the log probability of a tail of the law of `log_gamma_density`."""
    return _gamma_tail((a > _LARGE_SHAPE) & (fn.absolute(w) < 1), w, upper, a)
