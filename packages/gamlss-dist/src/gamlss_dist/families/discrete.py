"""Families of counts, with and without a number of trials."""

import math

import numpy as np

from gamlss_dist.families.family import Family, Sample
from gamlss_dist.formula import functions as fn
from gamlss_dist.formula.graph import Value
from gamlss_dist.laws import counts, summed
from gamlss_dist.laws.transformed import Reparameterised
from gamlss_dist.special.bessel import log_bessel

_NBI = counts.NEGATIVE_BINOMIAL
_PIG = summed.PoissonInverseGaussian()


class Counts(Family):
    """A family on 0, 1, 2 and so on."""

    distribution_support = (0.0, math.inf)


class Trials(Counts):
    """A family on 0 to bd."""

    needs_bd = True


def _sichel(mu: Value, sigma: Value, nu: Value) -> tuple[Value, ...]:
    return (
        mu * fn.exp(log_bessel(nu, 1 / sigma) - log_bessel(nu + 1, 1 / sigma)),
        sigma,
        nu,
    )


def _start_odds(y: Sample, last: int) -> list[float]:
    return [y.share(k) / y.share(last) for k in range(1, last)]


class DistributionPoisson(
    Counts,
    code="PO",
    law=counts.POISSON,
    links="loc:log",
    start=lambda y: (y.mean,),
):
    """Poisson, with mean mu."""


class DistributionGeometric(
    Counts,
    code="GEOM",
    law=counts.Geometric(),
    links="loc:log",
    start=lambda y: (y.mean,),
):
    """Geometric, with mean mu."""


class DistributionGeometricOriginal(
    Counts,
    code="GEOMo",
    law=Reparameterised(counts.Geometric(), lambda mu: ((1 - mu) / mu,)),
    links="loc:logit",
    start=lambda y: (1 / (1 + y.mean),),
):
    """Geometric, with probability mu of 0."""


class DistributionNegativeBinomial(
    Counts,
    code="NBI",
    law=_NBI,
    links="loc:log scale:log",
    start=lambda y: (y.mean, y.dispersion),
):
    """Negative binomial, with mean mu and variance mu + sigma mu²."""


class DistributionNegativeBinomial2(
    Counts,
    code="NBII",
    law=Reparameterised(_NBI, lambda mu, sigma: (mu, sigma / mu)),
    links="loc:log scale:log",
    start=lambda y: (y.mean, y.dispersion * y.mean),
):
    """Negative binomial, with mean mu and variance mu + sigma mu."""


class DistributionNegativeBinomialFamily(
    Counts,
    code="NBF",
    law=Reparameterised(_NBI, lambda mu, sigma, nu: (mu, sigma * fn.power(mu, nu - 2))),
    links="loc:log scale:log shape:log",
    start=lambda y: (y.mean, y.dispersion, 2),
):
    """Negative binomial, with mean mu and variance mu + sigma mu^nu."""


class DistributionSichelOriginal(
    Counts,
    code="SI",
    law=summed.SICHEL,
    links="loc:log scale:log shape:identity",
    start=lambda y: (y.mean, y.dispersion, -0.5),
):
    """Poisson mixed over a generalised inverse Gaussian of scale mu."""


class DistributionSichel(
    Counts,
    code="SICHEL",
    law=Reparameterised(summed.SICHEL, _sichel),
    links="loc:log scale:log shape:identity",
    start=lambda y: (y.mean, y.dispersion, -0.5),
):
    """Poisson mixed over a generalised inverse Gaussian of mean mu."""


class DistributionPoissonInverseGaussian(
    Counts,
    code="PIG",
    law=_PIG,
    links="loc:log scale:log",
    start=lambda y: (y.mean, y.dispersion),
):
    """Poisson-inverse Gaussian, with mean mu and variance mu + sigma mu²."""


class DistributionPoissonInverseGaussian2(
    Counts,
    code="PIG2",
    law=Reparameterised(
        _PIG,
        lambda mu, sigma: (
            mu,
            (fn.sqrt(mu * mu + sigma * sigma) + mu) / (sigma * sigma),
        ),
    ),
    links="loc:log scale:log",
    start=lambda y: (y.mean, np.sqrt(1 + 2 * y.mean * y.dispersion) / y.dispersion),
):
    """Poisson-inverse Gaussian, in orthogonal parameters."""


class DistributionDelaporte(
    Counts,
    code="DEL",
    law=summed.Delaporte(),
    links="loc:log scale:log shape:logit",
    start=lambda y: (y.mean, 2 * y.dispersion, 0.3),
):
    """Poisson of mean mu nu, plus NBI of mean mu (1 - nu)."""


class DistributionGeneralizedPoisson(
    Counts,
    code="GPO",
    law=summed.GeneralizedPoisson(),
    links="loc:log scale:log",
    start=lambda y: (y.mean, (np.sqrt(1 + y.dispersion * y.mean) - 1) / y.mean),
):
    """Generalised Poisson, with mean mu and variance mu (1 + sigma mu)²."""


class DistributionDoublePoisson(
    Counts,
    code="DPO",
    law=summed.DoublePoisson(),
    links="loc:log scale:log",
    start=lambda y: (y.mean, y.sd**2 / y.mean),
):
    """Double Poisson, with mean near mu and variance near sigma mu."""


class DistributionBetaNegativeBinomial(
    Counts,
    code="BNB",
    law=summed.BetaNegativeBinomial(),
    links="loc:log scale:log shape:log",
    start=lambda y: (y.mean, 0.2, y.dispersion / 2),
):
    """Beta negative binomial, with mean mu and a power tail."""


class DistributionWaring(
    Counts,
    code="WARING",
    law=counts.Waring(),
    links="loc:log scale:log",
    start=lambda y: (y.mean, 0.3),
):
    """Waring, with mean mu: BNB at nu = 1."""


class DistributionYule(
    Counts,
    code="YULE",
    law=Reparameterised(counts.Yule(), lambda mu: (mu, mu)),
    links="loc:log",
    start=lambda y: (y.mean,),
):
    """Yule, with mean mu: WARING at sigma = mu."""


class DistributionDiscreteBurr12(
    Counts,
    code="DBURR12",
    law=counts.DiscreteBurr(),
    links="loc:log scale:log shape:log",
    start=lambda y: (y.median + 1, 2, 1),
):
    """The whole part of a Burr XII variable."""


class DistributionLogarithmic(
    Counts,
    code="LG",
    law=summed.Logarithmic(),
    links="loc:logit",
    start=lambda y: (1 - 0.9 / y.mean**1.5,),
):
    """Logarithmic series, from 1 up."""

    distribution_support = (1.0, math.inf)


class DistributionZipf(
    Counts,
    code="ZIPF",
    law=counts.Zipf(),
    links="loc:log",
    start=lambda y: (1 / np.log(2 * y.y - 1).mean(),),
):
    """Zipf, from 1 up, with tail index mu."""

    distribution_support = (1.0, math.inf)


class DistributionMultinomial3(
    Counts,
    code="MN3",
    law=counts.Categorical(),
    links="loc:log scale:log",
    start=lambda y: _start_odds(y, 3),
):
    """Categories 1 to 3, with odds mu : sigma : 1."""

    distribution_support = (1.0, 3.0)


class DistributionMultinomial4(
    Counts,
    code="MN4",
    law=counts.Categorical(),
    links="loc:log scale:log shape:log",
    start=lambda y: _start_odds(y, 4),
):
    """Categories 1 to 4, with odds mu : sigma : nu : 1."""

    distribution_support = (1.0, 4.0)


class DistributionMultinomial5(
    Counts,
    code="MN5",
    law=counts.Categorical(),
    links="loc:log scale:log shape:log tail:log",
    start=lambda y: _start_odds(y, 5),
):
    """Categories 1 to 5, with odds mu : sigma : nu : tau : 1."""

    distribution_support = (1.0, 5.0)


class DistributionBinomial(
    Trials,
    code="BI",
    law=counts.Binomial(),
    links="loc:logit",
    start=lambda y: (y.proportion,),
):
    """Binomial, with probability mu in each of bd trials."""


class DistributionBetaBinomial(
    Trials,
    code="BB",
    law=summed.BetaBinomial(),
    links="loc:logit scale:log",
    start=lambda y: (y.proportion, 0.3),
):
    """Beta-binomial, with mean bd mu."""


class DistributionDoubleBinomial(
    Trials,
    code="DBI",
    law=summed.DoubleBinomial(),
    links="loc:logit scale:log",
    start=lambda y: (y.proportion, 1),
):
    """Double binomial, with about sigma times the binomial variance."""
