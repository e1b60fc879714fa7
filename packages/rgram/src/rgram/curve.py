"""What an estimator fits to one group of rows, and what it must answer."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pliant_core.saving import saveable
from pliant_core.validation import Floats, check_number, check_option
from rgram.notes import Notes

Ints = NDArray[np.int64]
_ERRORS = (None, "classical", "hc0", "hc1", "hc2", "hc3", "cluster")


class RowsNotKeptError(ValueError, AttributeError):
    """The model was fitted in parts, and the training rows are not at hand."""


@saveable
@dataclass(frozen=True)
class Rows:
    """Clean training rows in their original order, in arrays that the model owns.

    Attributes
    ----------
    x : ndarray of shape (n_features, n)
        Each feature is contiguous.
    y : ndarray of shape (n,)
        The response.
    w : ndarray of shape (n,) or None
        The weights, if any were given.
    controls : ndarray of shape (n, n_controls) or None
        Covariates to adjust for.
    clusters : ndarray of shape (n,) or None
        Codes from 0, not all of which need occur.
    """

    x: Floats
    y: Floats
    w: Floats | None = None
    controls: Floats | None = None
    clusters: Ints | None = None

    def __len__(self) -> int:
        return self.y.size

    @cached_property
    def ranges(self) -> Floats:
        """The least and greatest of each feature and then of y, shape (d + 1, 2)."""
        return np.array([(each.min(), each.max()) for each in (*self.x, self.y)])

    def take(self, index: Any) -> Rows:
        """Give the rows in a slice, or at positions."""
        others = (self.y, self.w, self.controls, self.clusters)
        taken: Any = (None if values is None else values[index] for values in others)
        x = self.x[:, index] if isinstance(index, slice) else self.x.take(index, axis=1)
        return Rows(np.ascontiguousarray(x), *taken)

    def _check_loaded(self) -> None:
        n = len(self)
        expected = [
            (self.x, (len(self.x), n), np.float64),
            (self.y, (n,), np.float64),
            (self.w, (n,), np.float64),
            (self.controls, (n, *getattr(self.controls, "shape", ())[-1:]), np.float64),
            (self.clusters, (n,), np.int64),
        ]
        for values, shape, dtype in expected:
            if values is not None and not (
                (values.shape, values.dtype) == (shape, dtype)
                and np.isfinite(values).all()
            ):
                raise ValueError("its training rows are inconsistent")
        if self.clusters is not None and self.clusters.min(initial=0) < 0:
            raise ValueError("its cluster codes are negative")


@saveable
class Extent(NamedTuple):
    """The number of rows, and the least and greatest value of each feature."""

    n_rows: int
    low: Floats
    high: Floats


@dataclass(frozen=True)
class BandRequest:
    """The checked arguments of ``predict_band``."""

    kind: str = "confidence"
    confidence_level: float = 0.95
    errors: str | None = None
    bias_correction: bool | None = None
    n_simulations: int = 2000
    random_state: Any = 0

    def __post_init__(self) -> None:
        check_option("kind", self.kind, ("confidence", "simultaneous", "prediction"))
        check_number("confidence_level", self.confidence_level, 0, 1, "neither")
        check_option("errors", self.errors, _ERRORS)
        check_option("bias_correction", self.bias_correction, (None, True, False))
        check_number("n_simulations", self.n_simulations, 20, 1e6, integer=True)

    @cached_property
    def random(self) -> np.random.Generator:
        """The source of the simulations."""
        return np.random.default_rng(self.random_state)

    def run(self, curve: Curve, queries: Floats, notes: Notes) -> dict[str, Any]:
        """Give the table's columns for one curve."""
        rows = curve.rows
        if self.errors == "cluster" and (rows is None or rows.clusters is None):
            raise ValueError('errors="cluster" needs a fit with clusters=.')
        center, error, critical = curve.band(queries, self, notes)
        prediction = curve.predict(queries, notes)
        unsupported = np.isnan(prediction)
        center, error = (np.where(unsupported, np.nan, v) for v in (center, error))
        return {
            "prediction": prediction,
            "center": center,
            "std_error": error,
            "lower": center - critical * error,
            "upper": center + critical * error,
            "critical_value": np.full(prediction.size, critical),
        }


class Band(NamedTuple):
    """An interval is ``center ± critical_value * std_error`` at each query."""

    center: Floats
    std_error: Floats
    critical_value: float | Floats


@saveable(subclasses=True)
class Curve(ABC):
    """A fitted curve. Queries are C-contiguous float64, of shape (n_features, m).

    An estimate that does not exist is NaN; the estimator applies the range and
    support policies.

    Attributes
    ----------
    rows : Rows or None
        The training rows; None after a partitioned fit.
    extent : Extent
        Their number and range.
    """

    rows: Rows | None
    extent: Extent

    def kept_rows(self, purpose: str) -> Rows:
        """Give the training rows, or say that ``purpose`` cannot do without them."""
        if self.rows is None:
            raise RowsNotKeptError(
                f"{purpose} needs the training rows, which a model fitted on Dask data "
                "or on a large LazyFrame does not keep. Fit on rows in memory for that."
            )
        return self.rows

    @abstractmethod
    def predict(self, queries: Floats, notes: Notes) -> Floats:
        """Give the estimates, in a new array."""

    @abstractmethod
    def diagnose(self, queries: Floats, notes: Notes) -> dict[str, Any]:
        """Give ``prediction`` and this kind of curve's own diagnostic columns."""

    @abstractmethod
    def resampler(self, queries: Floats) -> Callable[[Ints], Floats]:
        """Give a silent, thread-safe function from drawn row numbers to estimates."""

    @abstractmethod
    def band(self, queries: Floats, request: BandRequest, notes: Notes) -> Band:
        """Give the parts of an analytic interval."""

    def outline(self, feature: int) -> Floats:
        """Give the values of a feature at which a plot evaluates the curve."""
        _, low, high = self.extent
        return np.linspace(low[feature], high[feature], 400 if low.size == 1 else 80)

    def shown_response(self) -> Floats | None:
        """Give the responses on the curve's scale for a plot, if there are any."""
        return None if self.rows is None else self.rows.y

    @property
    def has_band(self) -> bool:
        """Whether :meth:`band` has an answer under its defaults."""
        return self.rows is not None
