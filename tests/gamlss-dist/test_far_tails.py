"""Tails against mpmath, and the cases where R's gamlss.dist goes wrong."""

from itertools import pairwise

import mpmath as mp
import numpy as np
import pytest
from family_ranges import usual_rows
from numpy.testing import assert_allclose
from scipy import integrate, stats

from gamlss_dist import get_distribution, list_distributions
from gamlss_dist.special import bessel, gamma, normal

HALF = mp.mpf(0.5)


def beta(x, a, b):
    return mp.betainc(a, b, 0, x, regularized=True)


def gamma_below(x, a):
    return mp.gammainc(a, 0, x, regularized=True)


def student(z, df):
    outer = beta(df / (df + z * z), df / 2, HALF) / 2
    return outer if z < 0 else 1 - outer


def power(z, p, scale=1):
    return HALF + mp.sign(z) * gamma_below(abs(z / scale) ** p, 1 / p) / 2


def unit_power(z, p):
    return power(z, p, mp.sqrt(mp.gamma(1 / p) / mp.gamma(3 / p)))


def shifted(cdf):
    return lambda y, mu, sigma, *shapes: cdf((y - mu) / sigma, *shapes)


def two_piece(cdf):
    def skewed(z, nu, *shapes):
        if z < 0:
            return 2 / (1 + nu**2) * cdf(z * nu, *shapes)
        return 1 - 2 / (1 + nu**-2) * cdf(-z / nu, *shapes)

    return shifted(skewed)


def box_cox(cdf):
    def truncated(y, mu, sigma, nu, *shapes):
        kept = cdf(1 / (sigma * abs(nu)), *shapes)
        below = cdf(((y / mu) ** nu - 1) / (nu * sigma), *shapes)
        return (below - (1 - kept) * (nu > 0)) / kept

    return truncated


def generalized_gamma(y, mu, sigma, nu):
    k = 1 / (sigma * nu) ** 2
    below = gamma_below(k * (y / mu) ** nu, k)
    return below if nu > 0 else 1 - below


def inverse_gaussian(y, mu, sigma):
    r = 1 / (sigma * mp.sqrt(y))
    return mp.ncdf(r * (y / mu - 1)) + mp.exp(2 / (mu * sigma**2)) * mp.ncdf(
        -r * (y / mu + 1)
    )


def negative_binomial(y, mu, sigma):
    return 1 - beta(sigma * mu / (1 + sigma * mu), y + 1, 1 / sigma)


def poisson(y, mu):
    return 1 - gamma_below(mu, y + 1)


def summed(mass):
    return lambda y, *p: mp.fsum(mass(k, *p) for k in range(int(y) + 1))


def pig(y, mu, sigma):
    d = 1 + 2 * sigma * mu
    masses = [mp.exp((1 - mp.sqrt(d)) / sigma)]
    masses.append(mu * masses[0] / mp.sqrt(d))
    for k in map(mp.mpf, range(2, int(y) + 1)):
        near = 2 * sigma * mu / d * (1 - 3 / (2 * k))
        masses.append(near * masses[-1] + mu**2 * masses[-2] / (d * k * (k - 1)))
    return mp.fsum(masses[: int(y) + 1])


def jones_faddy(z, nu, tau):
    lean = nu / mp.sqrt(2 * tau + nu**2)
    return beta(
        (1 + z / mp.sqrt(2 / tau + z * z)) / 2, (1 + lean) / tau, (1 - lean) / tau
    )


def beta_by_mean(y, mu, sigma):
    return beta(y, mu * (sigma**-2 - 1), (1 - mu) * (sigma**-2 - 1))


def hurdle(cdf):
    return lambda y, *p: 1 - (1 - p[-1]) * (1 - cdf(y, *p[:-1])) / (1 - cdf(0, *p[:-1]))


def inflated(cdf):
    return lambda y, *p: p[-1] + (1 - p[-1]) * cdf(y, *p[:-1])


CDFS = {
    "NO": shifted(mp.ncdf),
    "LO": shifted(lambda z: 1 / (1 + mp.exp(-z))),
    "GU": shifted(lambda z: 1 - mp.exp(-mp.exp(z))),
    "RG": shifted(lambda z: mp.exp(-mp.exp(-z))),
    "TF": shifted(student),
    "TF2": shifted(lambda z, nu: student(z * mp.sqrt(nu / (nu - 2)), nu)),
    "PE": shifted(unit_power),
    "PE2": shifted(power),
    "GT": shifted(
        lambda z, nu, tau: (
            HALF + mp.sign(z) * (1 - beta(nu / (nu + abs(z) ** tau), nu, 1 / tau)) / 2
        )
    ),
    "exGAUS": lambda y, mu, s, nu: (
        mp.ncdf((y - mu) / s)
        - mp.exp((s / nu) ** 2 / 2 - (y - mu) / nu) * mp.ncdf((y - mu) / s - s / nu)
    ),
    "EGB2": shifted(lambda z, nu, tau: beta(1 / (1 + mp.exp(-z)), nu, tau)),
    "RGE": shifted(lambda z, nu: 1 - mp.exp(-((1 + nu * z) ** (1 / nu)))),
    "JSUo": shifted(lambda z, nu, tau: mp.ncdf(nu + tau * mp.asinh(z))),
    "SHASH": shifted(
        lambda z, nu, tau: mp.ncdf(
            (mp.exp(tau * mp.asinh(z)) - mp.exp(-nu * mp.asinh(z))) / 2
        )
    ),
    "SHASHo": shifted(lambda z, nu, tau: mp.ncdf(mp.sinh(tau * mp.asinh(z) - nu))),
    "SN2": two_piece(mp.ncdf),
    "SEP3": two_piece(lambda z, tau: power(z, tau, 2 ** (1 / tau))),
    "ST3": two_piece(student),
    "ST5": shifted(jones_faddy),
    "EXP": lambda y, mu: 1 - mp.exp(-y / mu),
    "GA": lambda y, mu, sigma: gamma_below(y / mu / sigma**2, sigma**-2),
    "IG": inverse_gaussian,
    "IGAMMA": lambda y, mu, s: 1 - gamma_below(mu * (1 + s**-2) / y, s**-2),
    "GG": generalized_gamma,
    "WEI": lambda y, mu, sigma: 1 - mp.exp(-((y / mu) ** sigma)),
    "WEI2": lambda y, mu, sigma: 1 - mp.exp(-mu * y**sigma),
    "WEI3": lambda y, mu, s: 1 - mp.exp(-((y / mu * mp.gamma(1 + 1 / s)) ** s)),
    "GB2": lambda y, mu, sigma, nu, tau: beta(1 / (1 + (mu / y) ** sigma), nu, tau),
    "PARETO2": lambda y, mu, sigma: 1 - (1 + y / mu) ** (-1 / sigma),
    "PARETO": lambda y, mu: 1 - y**-mu,
    "LOGNO": lambda y, mu, sigma: mp.ncdf((mp.log(y) - mu) / sigma),
    "BCCG": box_cox(mp.ncdf),
    "BCT": box_cox(student),
    "BCPE": box_cox(unit_power),
    "BE": beta_by_mean,
    "LOGITNO": lambda y, mu, s: mp.ncdf(mp.log(y / (1 - y) * (1 - mu) / mu) / s),
    "GB1": lambda y, mu, s, nu, tau: beta_by_mean(
        y**tau / (nu + (1 - nu) * y**tau), mu, s
    ),
    "ZAGA": inflated(lambda y, mu, sigma: gamma_below(y / mu / sigma**2, sigma**-2)),
    "PO": poisson,
    "GEOM": lambda y, mu: 1 - (mu / (1 + mu)) ** (y + 1),
    "NBI": negative_binomial,
    "PIG": pig,
    "GPO": summed(
        lambda k, mu, s: (
            (mu / (1 + s * mu)) ** k
            * (1 + s * k) ** (k - 1)
            * mp.exp(-mu * (1 + s * k) / (1 + s * mu))
            / mp.factorial(k)
        )
    ),
    "WARING": lambda y, mu, s: (
        1 - mp.beta(1 + 1 / s, mu / s + y + 1) / mp.beta(1 + 1 / s, mu / s)
    ),
    "DBURR12": lambda y, mu, sigma, nu: 1 - (1 + ((y + 1) / mu) ** sigma) ** -nu,
    "LG": summed(lambda k, mu: k and -(mu**k) / k / mp.log(1 - mu)),
    "ZIPF": lambda y, mu: 1 - mp.zeta(mu + 1, y + 1) / mp.zeta(mu + 1),
    "ZIP": inflated(poisson),
    "ZINBI": inflated(negative_binomial),
    "ZAP": hurdle(poisson),
    "ZANBI": hurdle(negative_binomial),
}


@pytest.mark.parametrize("code", CDFS)
def test_tails_at_1e_minus_100_match_mpmath(code):
    dist = get_distribution(code)
    theta, _ = usual_rows(dist, 3, np.random.default_rng(2))
    for inverse, tail, lower in (
        (dist.ppf, dist.logcdf, True),
        (dist.isf, dist.logsf, False),
    ):
        y = inverse([1e-100, 1e-100, 1e-14], theta)
        # A quantile that rounds to an end of the support has no tail to compare.
        inside = np.isfinite(dist.logpdf(y, theta)) & ((code != "RGE") | (not lower))
        for value, row in zip(y[inside], theta[inside], strict=True):
            with mp.workdps(260):
                below = CDFS[code](*map(mp.mpf, (value, *row)))
                right = float(mp.log(below if lower else 1 - below))
            assert_allclose(tail(value, row), right, rtol=0, atol=1e-9)


def test_an_integrated_tail_matches_mpmath():
    # At nu = 1, the skewed cdf is the square of the symmetric one.
    with mp.workdps(150):
        for code, z, shapes, cdf in (
            ("SN1", -16.0, [], mp.ncdf(-16)),
            ("ST1", -1e15, [3.5], student(mp.mpf(-1e15), mp.mpf(3.5))),
            (
                "SEP1",
                -25.0,
                [1.5],
                power(mp.mpf(-25), mp.mpf(1.5), 1.5 ** (1 / mp.mpf(1.5))),
            ),
        ):
            got = get_distribution(code).logcdf(z, [0, 1, 1, *shapes])
            assert_allclose(got, float(2 * mp.log(cdf)), rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    ("code", "method", "x", "theta", "right", "tolerance"),
    [
        ("BCCG", "sf", 3, [1, 0.1, 1], 2.7536241e-89, 1e-7),
        ("GU", "cdf", -40, [0, 1], 4.2483543e-18, 1e-7),
        ("PE", "cdf", -10, [0, 1, 2], 7.6198530e-24, 1e-7),
        ("SN1", "logpdf", -10, [0, 1, 2], -254.1429467, 1e-9),
        ("EGB2", "logpdf", 800, [0, 1, 2, 3], -2400 + np.log(12), 1e-13),
        ("SN1", "cdf", 1000, [0, 1, 1], 1, 0),
        ("SEP1", "cdf", 1000, [0, 1, 1, 2], 1, 0),
        ("DBURR12", "ppf", 0.2, [3, 2, 1], 1, 0),
        ("NBI", "logpdf", 1200, [1000, 9e-5], -21.6588, 3e-6),
        ("BCCG", "logpdf", 2, [1, 0.3, 1e-14], -3.0773, 2e-5),
        ("GG", "logpdf", 2, [1, 0.5, 2e-6], -1.8798, 3e-5),
        ("NET", "pdf", 0, [5, 1, 1.5, 2], 0.003626, 2e-4),
        ("YULE", "logpdf", 1e300, [1e15], -600 * np.log(10), 1e-14),
        ("TF", "logpdf", 1, [0, 1, 1e15], -0.5 - 0.5 * np.log(2 * np.pi), 1e-14),
    ],
)
def test_known_values(code, method, x, theta, right, tolerance):
    assert_allclose(
        getattr(get_distribution(code), method)(x, theta), right, rtol=tolerance
    )


def test_gig_with_a_small_sigma():
    with mp.workdps(40):
        b, nu = 1 / mp.mpf(0.03) ** 2, mp.mpf(0.7)
        c = mp.besselk(nu + 1, b) / mp.besselk(nu, b)
        right = nu * mp.log(c) - b * (c + 1 / c) / 2 - mp.log(2 * mp.besselk(nu, b))
    assert_allclose(
        get_distribution("GIG").logpdf(1, [1, 0.03, 0.7]), float(right), rtol=1e-12
    )


@pytest.mark.parametrize("sigma", [0.01, 0.7, 30])
@pytest.mark.parametrize("nu", [-20, 0, 1.3])
def test_gig_tails_are_integrals_of_the_density(sigma, nu):
    dist, theta = get_distribution("GIG"), [2, sigma, nu]
    for p in 1e-100, 0.3:
        for quantile, sign in (dist.ppf, -1), (dist.isf, 1):
            edges = np.log([quantile(p * 0.1**k, theta)[0] for k in range(0, 18, 2)])

            def density(w, p=p):
                return np.exp(dist.logpdf(np.exp(w), theta)[0] + w) / p

            pieces = [
                integrate.quad(density, *ends, epsabs=1e-13, epsrel=1e-12)[0]
                for ends in pairwise(edges)
            ]
            assert_allclose(sign * sum(pieces), 1, rtol=1e-9)


def test_bessel_rows_do_not_affect_each_other():
    order, x = np.array([0.0, 48.3, 0.2, 7.0]), np.array([1e-300, 1e-5, 49.0, np.nan])
    right = [
        float(mp.log(mp.besselk(*pair) / mp.besselk(0.5, pair[1])))
        for pair in zip(order[:3], x[:3], strict=True)
    ]
    assert_allclose(bessel.log_bessel(order, x), [*right, np.nan], 1e-14, 1e-15)


def test_a_count_quantile_has_no_cap():
    y = get_distribution("PIG").ppf(0.999, [5000, 1])[0]
    with mp.workdps(20):
        assert pig(y - 1, mp.mpf(5000), 1) < 0.999 <= pig(y, mp.mpf(5000), 1)


@pytest.mark.parametrize(
    "code", ["IG", "SHASH", "SN1", "ST1", "ST2", "SEP1", "GIG", "SIMPLEX", "exGAUS"]
)
def test_root_found_quantiles_are_within_1e_minus_12(code):
    dist, rng = get_distribution(code), np.random.default_rng(3)
    (theta, _), q = usual_rows(dist, 200, rng), rng.random(200)
    assert_allclose(dist.cdf(dist.ppf(q, theta), theta), q, rtol=0, atol=1e-12)


@pytest.mark.parametrize(
    ("code", "theta", "limit", "limit_theta"),
    [
        ("exGAUS", [1, 2, 1e-11], "NO", [1, 2]),
        ("TF", [1, 2, 1e13], "NO", [1, 2]),
        ("GG", [2, 0.5, 0], "LOGNO2", [2, 0.5]),
        ("GG", [2, 0.5, -1e-11], "LOGNO2", [2, 0.5]),
        ("BCCG", [2, 0.5, 0], "LOGNO2", [2, 0.5]),
        ("BCT", [2, 0.5, 1e-12, 1e13], "LOGNO2", [2, 0.5]),
        ("NBI", [3, 1e-14], "PO", [3]),
        ("PIG", [3, 1e-14], "PO", [3]),
        ("SICHEL", [3, 1e-13, 1.2], "PO", [3]),
        ("DEL", [3, 1e-14, 0.4], "PO", [3]),
        ("GPO", [3, 1e-14], "PO", [3]),
        ("BNB", [3, 1e-40, 1.4], "NBI", [3, 1.4]),
        ("BNB", [3, 1e-30, 1e-14], "PO", [3]),
        ("WARING", [3, 1e-40], "GEOM", [3]),
    ],
)
def test_a_family_reaches_its_limit_smoothly(code, theta, limit, limit_theta):
    dist, limit = get_distribution(code), get_distribution(limit)
    q = np.array([1e-6, 0.2, 0.7, 0.9999])
    y = limit.ppf(q, limit_theta)
    for method, x in (
        ("logpdf", y),
        ("logcdf", y),
        ("logsf", y),
        ("ppf", q),
        ("dl1_dp1", y),
    ):
        right = getattr(limit, method)(x, limit_theta)
        assert_allclose(getattr(dist, method)(x, theta), right, rtol=1e-8, atol=1e-8)


def test_the_reverse_gumbel_cross_derivative_is_positive():
    got = get_distribution("RG").dl2_dpp(0.3, [0, 2])
    assert_allclose(got, (1 - np.euler_gamma) / 4)


@pytest.mark.parametrize(
    "code",
    ["NO", "TF", "GA", "LOGNO", "BE", "ST3", "PE", "ZAGA", "BEINF", "BCCG", "WEI"],
)
def test_crps_is_the_integral_of_its_definition(code):
    dist = get_distribution(code)
    theta = np.abs(usual_rows(dist, 1, np.random.default_rng(4))[0])
    low, y, high = dist.ppf([0, 0.7, 1], theta)
    below = integrate.quad(lambda x: dist.cdf(x, theta)[0] ** 2, low, y, limit=200)[0]
    above = integrate.quad(lambda x: dist.sf(x, theta)[0] ** 2, y, high, limit=200)[0]
    assert_allclose(dist.crps(y, theta), below + above, rtol=1e-6)


@pytest.mark.parametrize("code", list_distributions("counts"))
def test_crps_of_a_count_is_the_sum_of_its_definition(code):
    dist = get_distribution(code)
    theta, _ = usual_rows(dist, 1, np.random.default_rng(5))
    counts = np.arange(min(dist.isf(1e-5, theta)[0] + 10, 3000))
    cdf = np.cumsum(dist.pmf(counts, theta))
    assert_allclose(dist.crps(2, theta), np.sum((cdf - (counts >= 2)) ** 2), rtol=1e-6)


@pytest.mark.parametrize(
    ("code", "theta", "mean", "var"),
    [
        ("TF", [0, 1, 1], np.nan, np.nan),
        ("TF", [3, 1, 2], 3, np.inf),
        ("ST1", [0, 1, 0, 2], 0, np.inf),
        ("ST4", [0, 1, 5, 0.9], np.inf, np.nan),
        ("PARETO2o", [1, 1], np.inf, np.inf),
        ("BCCG", [1, 0.1, -0.5], np.inf, np.inf),
        ("BCT", [1, 0.1, 0, 30], np.inf, np.inf),
        ("ZIPF", [1], np.inf, np.inf),
    ],
)
def test_a_moment_that_does_not_exist(code, theta, mean, var):
    dist = get_distribution(code)
    assert_allclose([dist.mean(theta)[0], dist.var(theta)[0]], [mean, var], atol=1e-9)


def test_special_functions_match_mpmath():
    x = np.geomspace(1e-6, 1e6, 61)
    with mp.workdps(40):
        for ours, theirs in (
            (gamma.log_gamma, mp.loggamma),
            (gamma.digamma, mp.digamma),
            (gamma.trigamma, lambda v: mp.polygamma(1, v)),
            (normal.outer, lambda v: mp.ncdf(-v) * mp.exp(v * v / 2)),
            (
                lambda v: gamma.log_scaled_zeta(2.5, v),
                lambda v: mp.log(mp.zeta(2.5, v + 1) * v**2.5),
            ),
        ):
            assert_allclose(
                ours(x), [float(theirs(mp.mpf(v))) for v in x], rtol=1e-11, atol=1e-14
            )
        for order in 0.0, 2.5, 7.3, 49.5, 80.2:
            right = [
                float(mp.log(mp.besselk(order, v) / mp.besselk(0.5, v))) for v in x[::5]
            ]
            assert_allclose(
                bessel.log_bessel(order, x[::5]), right, rtol=1e-12, atol=1e-14
            )
        for shape in 3e3, 3e4:
            w = np.array([-0.5, -0.03, -1e-4, 0.01])
            right = [float(mp.log(gamma_below(shape * mp.exp(v), shape))) for v in w]
            assert_allclose(gamma.log_gamma_tail(w, False, shape), right, rtol=1e-10)


def test_box_cox_moments_in_closed_form():
    # The power 0 gives a log-normal, and 1 a normal truncated at 0.
    dist, plain = get_distribution("BCCG"), stats.truncnorm(-2, np.inf, 3, 1.5)
    for theta, right in (
        ([3, 1.2, 0], stats.lognorm(1.2, scale=3)),
        ([3, 0.5, 1], plain),
    ):
        assert_allclose(
            [dist.mean(theta)[0], dist.var(theta)[0]], right.stats(), rtol=1e-10
        )


def test_numeric_summaries_of_a_law_heaped_at_both_ends():
    # At nu = tau = 1, GB1 is BE, which has closed forms.
    general, plain = get_distribution("GB1"), get_distribution("BE")
    theta = [0.3, 0.93, 1, 1]
    assert_allclose(general.var(theta), plain.var(theta[:2]), rtol=1e-7)
    assert_allclose(general.crps(0.4, theta), plain.crps(0.4, theta[:2]), rtol=1e-7)


def test_huge_counts_and_shapes_keep_their_digits():
    with mp.workdps(40):
        n, y, p, x = map(mp.mpf, (1e12, 3e11 + 4e5, 0.3, 0.5 + 2.0**-20))
        binomial = mp.log(mp.binomial(n, y)) + y * mp.log(p) + (n - y) * mp.log(1 - p)
        negative = mp.log(y + 1) + y * mp.log(n / (n + 2)) + 2 * mp.log(2 / (n + 2))
        for code, value, theta, bd, right in (
            ("BI", y, [0.3], {"bd": 1e12}, binomial),
            ("NBI", y, [1e12, 0.5], {}, negative),
            ("PO", y, [3e11], {}, y * mp.log(3e11) - 3e11 - mp.loggamma(y + 1)),
            (
                "BEo",
                x,
                [1e12, 1e12],
                {},
                (n - 1) * mp.log(x * (1 - x)) - mp.log(mp.beta(n, n)),
            ),
        ):
            got = get_distribution(code).logpdf(float(value), theta, **bd)
            assert_allclose(got, float(right), rtol=0, atol=1e-9)
    assert_allclose(get_distribution("BEo").cdf(0.5, [1e12, 1e12]), 0.5, rtol=1e-9)
