"""Families on the positive numbers."""

import math
from typing import Any

import numpy as np

from gamlss_dist import links
from gamlss_dist.families.family import Family, Sample, ScipyLaw
from gamlss_dist.formula import functions as fn
from gamlss_dist.formula.graph import Value
from gamlss_dist.formula.program import Array
from gamlss_dist.laws import named, standard
from gamlss_dist.laws.base import EXP
from gamlss_dist.laws.gig import LogGeneralizedInverseGaussian
from gamlss_dist.laws.transformed import BoxCox, LocationScale, Mapped, Reparameterised
from gamlss_dist.probability import ScipyMixin
from gamlss_dist.special.gamma import log_gamma

GAMMA = named.Gamma()
INVERSE_GAUSSIAN = named.InverseGaussian()
_LOG_NORMAL = named.LogNormal()
# Its parameters are the log of the scale, and one over the shape.
_WEIBULL = Mapped(LocationScale(standard.Gumbel()), EXP)
_PARETO = named.Pareto()
_GIG = LogGeneralizedInverseGaussian()
_BOX_COX_NORMAL = BoxCox(standard.NORMAL)
_BOX_COX_T = BoxCox(standard.T)
_BOX_COX_POWER = BoxCox(standard.UNIT_VARIANCE_POWER)


class Positive(Family):
    """A family on the positive numbers."""

    distribution_support = links.POSITIVE


def start_gamma(y: Sample) -> tuple[float, float]:
    """Match the mean and the coefficient of variation."""
    return y.mean, y.sd / y.mean


def start_inverse_gaussian(y: Sample) -> tuple[float, float]:
    """Give the estimates of greatest likelihood."""
    return y.mean, np.sqrt(np.mean(1 / y.y) - 1 / y.mean)


def _start_weibull(y: Sample) -> tuple[float, float]:
    shape = math.pi / math.sqrt(6) / y.log.sd
    return np.exp(y.log.mean + np.euler_gamma / shape), shape


def _start_weibull_rate(y: Sample) -> tuple[float, float]:
    scale, shape = _start_weibull(y)
    return scale**-shape, shape


def _gig(mu: Value, sigma: Value, nu: Value) -> tuple[Value, ...]:
    b = 1 / (sigma * sigma)
    return fn.log(mu) - _GIG.log_mgf(1.0, nu, b), 1.0, nu, b


def _inverse_gamma_moments(mu: Value, sigma: Value) -> tuple[Value, Value]:
    s = sigma * sigma
    mean = fn.where(s < 1, mu * (1 + s) / (1 - s), fn.INF)
    return mean, fn.where(s < 0.5, mean * mean * s / (1 - 2 * s), fn.INF)


class DistributionExponential(
    Positive,
    code="EXP",
    law=named.Exponential(),
    links="loc:log",
    start=lambda y: (y.mean,),
):
    """Exponential, with mean mu."""


class DistributionGamma(
    Positive,
    ScipyMixin,
    code="GA",
    law=GAMMA,
    links="loc:log scale:log",
    start=start_gamma,
):
    """Gamma, with mean mu and coefficient of variation sigma."""

    scipy_dist = ScipyLaw("gamma")

    def theta_to_scipy_params(self, theta: Array) -> dict[str, Any]:
        """Give the shape, location and scale of ``scipy.stats.gamma``."""
        mu, sigma = self.theta_to_params(theta)
        return {"a": 1 / sigma**2, "loc": 0, "scale": sigma**2 * mu}


class DistributionGammaFamily(
    Positive,
    code="GAF",
    law=Reparameterised(
        GAMMA, lambda mu, sigma, nu: (mu, sigma * fn.power(mu, nu / 2 - 1))
    ),
    links="loc:log scale:log shape:identity",
    start=lambda y: (*start_gamma(y), 2),
):
    """Gamma, with mean mu and variance sigma² mu^nu."""


class DistributionInverseGaussian(
    Positive,
    code="IG",
    law=INVERSE_GAUSSIAN,
    links="loc:log scale:log",
    start=start_inverse_gaussian,
):
    """Inverse Gaussian, with mean mu and variance sigma² mu³."""


class DistributionInverseGamma(
    Positive,
    code="IGAMMA",
    law=Reparameterised(
        Mapped(LocationScale(standard.Mirrored(standard.LOG_GAMMA)), EXP),
        lambda mu, sigma: (
            fn.log(mu) + fn.log1p(sigma * sigma),
            1.0,
            1 / (sigma * sigma),
        ),
        _inverse_gamma_moments,
    ),
    links="loc:log scale:log",
    start=lambda y: (y.median / (1 + y.log.sd**2), y.log.sd),
):
    """Inverse gamma, with mode mu and shape 1 / sigma²."""


class DistributionGeneralizedGamma(
    Positive,
    code="GG",
    law=Reparameterised(
        Mapped(LocationScale(named.Prentice()), EXP),
        lambda mu, sigma, nu: (fn.log(mu), sigma, sigma * nu),
    ),
    links="loc:log scale:log shape:identity",
    start=lambda y: (np.exp(y.log.mean), y.log.sd, 0),
):
    """Generalised gamma: gamma at nu = 1, and log-normal at nu = 0."""


class DistributionGeneralizedInverseGaussian(
    Positive,
    code="GIG",
    law=Reparameterised(Mapped(LocationScale(_GIG), EXP), _gig),
    links="loc:log scale:log shape:identity",
    start=lambda y: (*start_gamma(y), -0.5),
):
    """Generalised inverse Gaussian, with mean mu."""


class DistributionWeibull(
    Positive,
    code="WEI",
    law=Reparameterised(_WEIBULL, lambda mu, sigma: (fn.log(mu), 1 / sigma)),
    links="loc:log scale:log",
    start=_start_weibull,
):
    """Weibull, with scale mu and shape sigma."""


class DistributionWeibull2(
    Positive,
    code="WEI2",
    law=Reparameterised(_WEIBULL, lambda mu, sigma: (-fn.log(mu) / sigma, 1 / sigma)),
    links="loc:log scale:log",
    start=_start_weibull_rate,
):
    """Weibull, with survival function exp(-mu y^sigma)."""


class DistributionWeibullMean(
    Positive,
    code="WEI3",
    law=Reparameterised(
        _WEIBULL, lambda mu, sigma: (fn.log(mu) - log_gamma(1 + 1 / sigma), 1 / sigma)
    ),
    links="loc:log scale:log",
    start=lambda y: (y.mean, _start_weibull(y)[1]),
):
    """Weibull, with mean mu and shape sigma."""


class DistributionGeneralizedBeta2(
    Positive,
    code="GB2",
    law=Reparameterised(
        Mapped(LocationScale(standard.LOGIT_BETA), EXP),
        lambda mu, sigma, nu, tau: (fn.log(mu), 1 / sigma, nu, tau),
    ),
    links="loc:log scale:log skew:log tail:log",
    start=lambda y: (y.median, 1.8 / y.log.sd, 1, 1),
):
    """Generalised beta of the second kind: (y / mu)^sigma is beta prime."""


class DistributionPareto2(
    Positive,
    code="PARETO2",
    law=Reparameterised(_PARETO, lambda mu, sigma: (mu, 1 / sigma, 0.0)),
    links="loc:log scale:log",
    start=lambda y: (4 * y.median, 1 / 3),
):
    """Lomax, with scale mu and tail index 1 / sigma."""


class DistributionPareto2Original(
    Positive,
    code="PARETO2o",
    law=Reparameterised(_PARETO, lambda mu, sigma: (mu, sigma, 0.0)),
    links="loc:log scale:log",
    start=lambda y: (4 * y.median, 3),
):
    """Lomax, with scale mu and tail index sigma."""


class DistributionGeneralizedPareto(
    Positive,
    code="GP",
    law=DistributionPareto2Original.law,
    links="loc:log scale:log",
    start=lambda y: (4 * y.median, 3),
):
    """The same law as PARETO2o."""


class DistributionPareto1(
    Positive,
    code="PARETO1",
    law=Reparameterised(_PARETO, lambda mu: (1.0, mu, 0.0)),
    links="loc:log",
    start=lambda y: (1 / np.log1p(y.y).mean(),),
):
    """Lomax, with scale 1 and tail index mu."""


class DistributionPareto(
    Positive,
    code="PARETO",
    law=Reparameterised(_PARETO, lambda mu: (1.0, mu, 1.0)),
    links="loc:log",
    start=lambda y: (1 / y.log.mean,),
):
    """Pareto above 1, with tail index mu."""

    distribution_support = links.above(1)


class DistributionPareto1Original(
    Positive,
    code="PARETO1o",
    law=Reparameterised(_PARETO, lambda mu, sigma: (mu, sigma, mu)),
    links="loc:log scale:log",
    start=lambda y: (1, 1 / y.log.mean),
):
    """Pareto above the constant mu, with tail index sigma."""

    fixed_parameters = {0: 1.0}


class DistributionLogNormal(
    Positive,
    code="LOGNO",
    law=_LOG_NORMAL,
    links="loc:identity scale:log",
    start=lambda y: (y.log.mean, y.log.sd),
):
    """Log-normal: log y has mean mu and standard deviation sigma."""


class DistributionLogNormalMedian(
    Positive,
    code="LOGNO2",
    law=Reparameterised(_LOG_NORMAL, lambda mu, sigma: (fn.log(mu), sigma)),
    links="loc:log scale:log",
    start=lambda y: (np.exp(y.log.mean), y.log.sd),
):
    """Log-normal, with median mu."""


class DistributionBoxCoxNormal(
    Positive,
    code="LNO",
    law=named.UntruncatedBoxCox(),
    links="loc:identity scale:log skew:identity",
    start=lambda y: (y.log.mean, y.log.sd, 0),
):
    """The Box-Cox transform of y, for a constant power nu, is normal.

    The normal mass that no y maps to is left out, so BCCG is the better model.
    """

    fixed_parameters = {2: 0.0}


class DistributionBoxCoxColeGreen(
    Positive,
    code="BCCG",
    law=_BOX_COX_NORMAL,
    links="loc:positive scale:log skew:identity",
    start=lambda y: (y.median, y.log.spread, 0.5),
):
    """Box-Cox normal, the LMS method: L is nu, M is mu and S is sigma."""


class DistributionBoxCoxColeGreenOriginal(
    Positive,
    code="BCCGo",
    law=_BOX_COX_NORMAL,
    links="loc:log scale:log skew:identity",
    start=lambda y: (y.median, y.log.spread, 0.5),
):
    """BCCG with a log link for mu."""


class DistributionBoxCoxT(
    Positive,
    code="BCT",
    law=_BOX_COX_T,
    links="loc:positive scale:log skew:identity tail:log",
    start=lambda y: (y.median, y.log.spread, 0.5, 10),
):
    """Box-Cox t, with median near mu and tau degrees of freedom."""


class DistributionBoxCoxTOriginal(
    Positive,
    code="BCTo",
    law=_BOX_COX_T,
    links="loc:log scale:log skew:identity tail:log",
    start=lambda y: (y.median, y.log.spread, 0.5, 10),
):
    """BCT with a log link for mu."""


class DistributionBoxCoxPowerExponential(
    Positive,
    code="BCPE",
    law=_BOX_COX_POWER,
    links="loc:positive scale:log skew:identity tail:log",
    start=lambda y: (y.median, y.log.spread, 0.5, 2),
):
    """Box-Cox power exponential, with median near mu and power tau."""


class DistributionBoxCoxPowerExponentialOriginal(
    Positive,
    code="BCPEo",
    law=_BOX_COX_POWER,
    links="loc:log scale:log skew:identity tail:log",
    start=lambda y: (y.median, y.log.spread, 0.5, 2),
):
    """BCPE with a log link for mu."""
