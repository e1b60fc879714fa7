"""The generalized inverse Gaussian law, on the log scale."""
# The methods of a law are described once, on its base class.
# ruff: noqa: D102

from numpy.polynomial.legendre import leggauss

from gamlss_dist.formula import functions as fn
from gamlss_dist.formula.control import loop
from gamlss_dist.formula.graph import Value
from gamlss_dist.laws.base import Law, rough_normal_quantile
from gamlss_dist.special.bessel import log_bessel


@loop
def _panels(
    area: Value, fallen: Value, w: Value, nu: Value, b: Value
) -> tuple[Value, ...]:
    """Add the next Gauss-Legendre panel to the right of the mode.

    Its width follows the slope and curvature of the log density. That is concave,
    so the share of the area left out is less than the last height.
    """
    odd, even = b * fn.sinh(w), b * fn.cosh(w)
    width = 1 / (0.55 + fn.absolute(odd - nu) / 24 + fn.sqrt(even) / 6)

    def fall(distance: Value) -> Value:
        e = fn.expm1(distance)
        return (odd + (odd + even) * (0.5 * e)) * (e / (1 + e)) - nu * distance

    nodes, weights = (part.tolist() for part in leggauss(16))
    heights = sum(
        weight / 2 * fn.exp(-fall((node + 1) / 2 * width))
        for node, weight in zip(nodes, weights, strict=True)
    )
    area, fallen = area + width * fn.exp(-fallen) * heights, fallen + fall(width)
    return (fallen < 36) & (width > 0), area, fallen, w + width


class LogGeneralizedInverseGaussian(Law):
    """The law with a density proportional to exp(nu w - b cosh w)."""

    def logpdf(self, w: Value, nu: Value, b: Value) -> Value:
        peak = 0.5 * fn.log(b) - fn.LOG_ROOT_2PI - log_bessel(nu, b)
        return nu * w - 2 * b * fn.sinh(w / 2) ** 2 + peak

    def numeric_tail(self, w: Value, upper: Value, nu: Value, b: Value) -> Value:
        left = w < fn.arcsinh(nu / b)
        height = self.logpdf(w, nu, b)
        area = _panels(0.0, 0.0, fn.flip(left, w), fn.flip(left, nu), b)
        near = fn.where(height > -1e300, height + fn.log(area), height)
        return fn.tail_from(left ^ upper, near)

    def scales(self, nu: Value, b: Value) -> tuple[Value, Value]:
        return fn.sqrt(0.1 + fn.absolute(nu) + b), b

    def guess(self, logp: Value, upper: Value, nu: Value, b: Value) -> Value:
        width = 1 / fn.sqrt(fn.sqrt(nu * nu + b * b))
        z = rough_normal_quantile(logp, upper)
        return fn.arcsinh(nu / b) + 2 * fn.arcsinh(z * width / 2)

    def log_mgf(self, t: Value, nu: Value, b: Value) -> Value:
        return log_bessel(nu + t, b) - log_bessel(nu, b)
