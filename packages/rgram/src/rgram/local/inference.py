"""Standard errors of a local fit, and the intervals built on them."""

from typing import Any, NamedTuple

import numpy as np
lazy from scipy.spatial import KDTree
lazy from scipy.special import stdtrit

from pliant_core.blocks import row_blocks
from pliant_core.validation import Floats
from rgram.curve import Band, BandRequest, Ints
from rgram.local.bandwidths import own_leverage
from rgram.local.critical import PAIRS, Noise, simultaneous_tail
from rgram.local.direct import Job
from rgram.local.fitting import fit
from rgram.local.sample import Sample
from rgram.local.smoother import Smoother
from rgram.local.solve_kernels import NORM, VALUE, VARIANCE

# An estimate is called unstable when its variance is this many times one row's.
UNSTABLE_NORM = 10.0
# A row with less than this of its error left in its residual says nothing of it.
_LEAST_FREEDOM = 1e-6
# A variance from a few residuals is unsteady. By default it is shrunk towards one from
# this many nearby rows, which counts for this many degrees of freedom.
_NEARBY_ROWS, _PRIOR_FREEDOM = 21, 8.0


class Residuals(NamedTuple):
    """Residuals in units of the sample's ``y_scale``, and the rows' leverages."""

    values: Floats
    leverage: Floats

    @classmethod
    def of(cls, smoother: Smoother, results: Floats) -> Residuals:
        """Read them from the results at the rows."""
        sample = smoother.sample
        values = np.nan_to_num(sample.y - results[VALUE]) / sample.y_scale
        return cls(values, np.nan_to_num(own_leverage(smoother, results), nan=1.0))


def _precision(sample: Sample, robustness: Floats | None) -> Floats:
    w = np.ones(sample.y.size) if sample.w is None else sample.w
    return w if robustness is None else w / robustness


def pooled_variances(
    smoother: Smoother, robustness: Floats | None
) -> tuple[Floats, float]:
    """Give the rows' variances, inverse to their weights, and the degrees of freedom.

    These are n - 2 tr L + tr L'L for unit weights.
    """
    precision = _precision(smoother.sample, robustness)
    results = smoother.at_rows(1 / precision)
    residuals, leverage = Residuals.of(smoother, results)
    freedom = np.nan_to_num(1 - 2 * leverage + precision * results[VARIANCE])
    counted = np.ones(freedom.size) if robustness is None else robustness**2
    total = float(counted @ freedom)
    if not total > _LEAST_FREEDOM * freedom.size:
        return precision * np.nan, np.nan
    variance = float((counted * precision) @ residuals**2) / total
    return variance / precision, total


def _row_variances(residuals: Residuals, errors: str) -> Floats:
    """Estimate each row's noise variance from its own residual."""
    squares, free = residuals.values**2, 1 - residuals.leverage
    informative = free > _LEAST_FREEDOM
    if not informative.any():
        return squares * np.nan
    if errors in ("hc0", "cluster"):
        return squares
    if errors == "hc1":
        return np.asarray(squares / free.mean())
    variances = squares / np.where(informative, free, 1) ** (
        2 if errors == "hc3" else 1
    )
    variances[~informative] = variances[informative].mean()
    return np.asarray(variances)


def _nearby_variances(
    sample: Sample, residuals: Residuals, robustness: Floats | None
) -> Floats:
    """Estimate each row's noise variance from the rows that are nearest to it."""
    terms = np.array([residuals.values**2, np.maximum(1 - residuals.leverage, 0)])
    terms *= 1.0 if robustness is None else robustness**2
    n = sample.y.size
    count = min(_NEARBY_ROWS, n)
    if len(sample.x) == 1:
        rows, sums = sample.order.rows, np.empty((2, n))
        first = np.clip(np.arange(n) - count // 2, 0, n - count)
        for total, term in zip(sums, terms, strict=True):
            total[rows] = np.convolve(term[rows], np.ones(count), "valid")[first]
    else:
        x = sample.x.T - sample.x.min(axis=1)
        x /= np.where(x.any(axis=0), x.max(axis=0), 1)
        nearest = KDTree(x).query(x, list(range(1, count + 1)))[1]
        sums = np.array([term[nearest].sum(axis=1) for term in terms])
    overall = terms[0].sum() / terms[1].sum()
    return np.where(sums[1] > 1, sums[0] / np.maximum(sums[1], 1), overall)


def corrected_degree(degree: int, deriv: int) -> int:
    """Give the least degree whose fit has no bias of this fit's order."""
    return degree + (1 if (degree - deriv) % 2 else 2)


class Evidence(NamedTuple):
    """A smoother, with its sample's robustness weights and cluster codes."""

    smoother: Smoother
    robustness: Floats | None
    clusters: Ints | None


def band(evidence: Evidence, q: Floats, request: BandRequest) -> Band:
    """Give an interval's parts. By default bias is corrected where the rows allow."""
    smoother = evidence.smoother
    degree, deriv = smoother.method.degree, smoother.method.deriv
    if request.kind == "prediction" and deriv:
        raise ValueError('kind="prediction" is for responses, so it needs deriv=0.')
    higher = corrected_degree(degree, deriv)
    found, plain = None, np.ones(q.shape[1], dtype=bool)
    if request.bias_correction is not False:
        found = _band_of_degree(evidence, higher, q, request)
        if request.bias_correction:
            plain[:] = False
        elif found is not None:
            plain = _extrapolates(
                smoother.of_degree(higher), smoother.of_degree(degree), q
            )
    if plain.any() and (own := _band_of_degree(evidence, degree, q, request)):
        pairs = zip(own, found or own, strict=True)
        found = Band(*(np.where(plain, *pair) for pair in pairs))
    if found is None:
        raise ValueError(
            "The fit passes through every row, so the noise cannot be estimated. Use "
            "a larger bandwidth, a lower degree or bias_correction=False."
        )
    return found


def _extrapolates(higher: Smoother, own: Smoother, q: Floats) -> Any:
    """Mark the queries where only the fit of higher degree is unstable."""
    norm = higher.at(q, norm=True)[NORM]
    if not (unstable := norm > UNSTABLE_NORM).any():
        return unstable
    return unstable & (norm > UNSTABLE_NORM * own.at(q, norm=True)[NORM])


def _band_of_degree(
    evidence: Evidence, degree: int, q: Floats, request: BandRequest
) -> Band | None:
    """Give the interval around a fit of this degree; None if it leaves no residuals."""
    smoother, robustness, clusters = evidence
    deriv = smoother.method.deriv
    errors = request.errors or ("hc2" if clusters is None else "cluster")
    fitted, level = smoother.of_degree(degree, deriv), smoother.of_degree(degree)
    freedom: Floats | float
    if errors == "classical":
        variances, freedom = pooled_variances(level, robustness)
    else:
        residuals = Residuals.of(level, level.at_rows())
        variances = _row_variances(residuals, errors)
    if np.isnan(variances).any():
        return None
    # A least positive variance keeps an exact fit on the fast sums.
    results = fitted.at(q, variances=variances + 1e-150)
    variance, noise = results[VARIANCE], Noise(np.sqrt(variances), None)
    if errors == "cluster":
        assert clusters is not None
        noise = Noise.clustered(residuals.values, residuals.leverage, clusters)
        variance, freedom = _clustered(fitted, noise, q)
    elif errors != "classical":
        norm = (level.at(q, norm=True) if deriv else results)[NORM]
        # Satterthwaite's degrees of freedom are about this, for every kernel.
        freedom = 0.6 / norm
        if request.errors is None:
            nearby = _nearby_variances(level.sample, residuals, robustness)
            prior = fitted.at(q, variances=nearby + 1e-150)[VARIANCE]
            variance += (prior - variance) * _PRIOR_FREEDOM / (freedom + _PRIOR_FREEDOM)
            freedom = freedom + min(_PRIOR_FREEDOM, np.sum(1 - residuals.leverage))
        freedom = np.maximum(freedom, 2.0)
    if robustness is not None:
        variance = variance * _robust_inflation(robustness)
    tail = (1 - request.confidence_level) / 2
    if request.kind == "prediction":
        new, own_freedom = _new_variance(level, variances, robustness, errors, q)
        variance = variance + new
        freedom = freedom if errors == "classical" else own_freedom
    elif request.kind == "simultaneous":
        tail = min(tail, simultaneous_tail(fitted, noise, q, request))
    error = np.sqrt(variance) * smoother.sample.y_scale
    return Band(results[VALUE], error, -stdtrit(freedom, tail))


def leaves_residuals(smoother: Smoother) -> bool:
    """Tell whether any row's residual says something of the noise."""
    level = smoother.of_degree(smoother.method.degree)
    leverage = Residuals.of(level, level.at_rows()).leverage
    return bool((1 - leverage > _LEAST_FREEDOM).any())


def _robust_inflation(robustness: Floats) -> float:
    """Allow for weights that depend on the residuals: (Σψ(r)/r / Σψ'(r))²."""
    root = np.sqrt(robustness)
    slope = max(np.sum(root * (5 * root - 4)), 0.25 * robustness.sum())
    return float((robustness.sum() / slope) ** 2)


def _clustered(smoother: Smoother, noise: Noise, q: Floats) -> tuple[Floats, Floats]:
    """Give the variances, and the effective number of clusters less one."""
    variance, freedom = np.empty((2, q.shape[1]))
    most = max(1, PAIRS // smoother.sample.y.size)
    # A sixteenth of the most that memory allows stays in the cache.
    for block in row_blocks(q.shape[1], max(most // 16, min(most, 4))):
        shares = noise.shares(smoother, q[:, block])
        variance[block] = np.sum(noise.scores(shares) ** 2, axis=1)
        sizes = np.asarray(np.abs(shares) @ noise.membership) ** 2
        total = sizes.sum(axis=1)
        with np.errstate(invalid="ignore"):
            freedom[block] = total**2 / np.sum(sizes**2, axis=1) - 1
    return variance, np.maximum(freedom, 1.0)


def _new_variance(
    level: Smoother,
    variances: Floats,
    robustness: Floats | None,
    errors: str,
    q: Floats,
) -> tuple[Floats | float, Floats | float]:
    """Give the noise variance of a new, typical row, and its degrees of freedom."""
    sample = level.sample
    weights = _precision(sample, robustness)
    if errors == "classical":
        return float(np.average(variances, weights=weights)), 0.0
    # Residuals can differ by many orders, so they are summed from zero.
    squares = sample.with_response(variances, weights, 0.0)
    job = Job.of(squares, level.of_degree(0).method, norm=True)
    results = fit(job, q, level.widths)
    return np.maximum(results[VALUE], 0), np.maximum(1 / results[NORM] - 1, 2.0)
