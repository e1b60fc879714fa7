"""Fitting, and the fitted attributes, as both estimators have them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial, reduce
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, RegressorMixin

from pliant_core.blocks import thread_count
from pliant_core.partitions import Partitioned, is_partitioned
from pliant_core.saving import SaveMixin
from pliant_core.validation import Floats, check_limit, check_option
from rgram.axis import Axis
from rgram.curve import Curve, Extent, Ints, Rows
from rgram.fitted import Fitted
from rgram.inputs import Arguments, Layout, Training, look_up, read_training
from rgram.labels import factorize, positions_by_code
from rgram.notes import Notes
from rgram.parts import (
    extent_of,
    group_rows,
    join_extents,
    largest_weight,
    narrow,
    read_parts,
)
from rgram.prediction import PredictionMixin
lazy from rgram.plotting import plot_fit

MAX_GROUPS = 10_000
Axes = tuple[Axis, ...]


class CurveEstimator(PredictionMixin, SaveMixin, RegressorMixin, BaseEstimator, ABC):
    """A regressor that fits a :class:`Curve` to each group of rows."""

    extrapolation: str
    unsupported: str
    missing: str

    _extrapolations: tuple[str, ...]
    _takes_controls = False

    @abstractmethod
    def _check_parameters(self) -> None: ...

    @abstractmethod
    def _fit_curve(
        self, rows: Rows, extent: Extent, axes: Axes, notes: Notes, shared: Any = None
    ) -> Curve: ...

    def _fit_parts(
        self, parts: Partitioned, extent: Extent, axes: Axes, notes: Notes
    ) -> Curve:
        raise NotImplementedError

    def _share(self, rows: Rows, extent: Extent, axes: Axes, notes: Notes) -> Any:
        """Learn, from all rows, what the groups' curves have in common."""
        return None

    def _share_parts(
        self, parts: Partitioned, extent: Extent, axes: Axes, notes: Notes
    ) -> Any:
        """Do the same from parts. ``_fit_parts`` gets any result as ``shared``."""
        return None

    def _summary(self, curve: Any) -> dict[str, Any]:
        return {}

    def _grid_size(self) -> int:
        return 100

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        data: Any = None,
        by: Any = None,
        controls: Any = None,
        clusters: Any = None,
    ) -> Self:
        """Fit the curve.

        Every argument may be the name of a column of ``data``. Without ``data``, a
        name takes that column out of a table ``X``.

        Parameters
        ----------
        X : array-like of shape (n,) or (n, d), str or list of str
            One to three features: numbers, dates, datetimes, durations or times.
        y : array-like of shape (n,) or str
            The response.
        sample_weight : array-like of shape (n,) or str, optional
            Weights, zero or more.
        data : table, optional
            A pandas, polars or Arrow table. A large LazyFrame or a Dask frame is
            read in parts, as is such an ``X``.
        by : array-like of shape (n,) or str, optional
            Labels. Each group gets a curve of its own.
        controls : array-like of shape (n, k), str or list of str, optional
            Numbers or categories to adjust for linearly. Regressogram only.
        clusters : array-like of shape (n,) or str, optional
            Labels of dependent rows, for clustered standard errors.

        Returns
        -------
        self
            The fitted estimator. If the fit fails, it is left unfitted.
        """
        with Notes() as notes:
            self._fit(
                Arguments(X, y, sample_weight, by, controls, clusters), data, notes
            )
        return self

    def fit_predict(
        self, X: Any, y: Any, sample_weight: Any = None, **arguments: Any
    ) -> Floats:
        """Fit, and predict at the training rows.

        Parameters
        ----------
        X, y, sample_weight, **arguments
            As in :meth:`fit`.

        Returns
        -------
        ndarray of shape (n,)
            A value for each row given; NaN for a row that was dropped. After a fit
            in parts, the result of :meth:`predict` on them.
        """
        data = arguments.pop("data", None)
        with Notes() as notes:
            self._fit(Arguments(X, y, sample_weight, **arguments), data, notes)
            state = self._fitted
            if state.curves[0].rows is None:
                names = state.layout.schema.names
                if data is None and names and hasattr(type(X), "columns"):
                    X, data = names, X
                return self.predict(X, data=data)

            def predict(curve: Curve) -> Floats:
                return curve.predict(curve.kept_rows("fit_predict").x, notes)

            prediction = self._in_row_order(predict)
            state.check_support(prediction, notes)
        if state.kept is None:
            return prediction
        aligned = np.full(state.kept.size, np.nan)
        aligned[state.kept] = prediction
        return aligned

    def _fit(self, given: Arguments, data: Any, notes: Notes) -> None:
        for name in ("_state", "n_features_in_", "feature_names_in_"):
            self.__dict__.pop(name, None)
        check_option("extrapolation", self.extrapolation, self._extrapolations)
        check_option("unsupported", self.unsupported, ("nan", "raise"))
        check_option("missing", self.missing, ("raise", "drop"))
        thread_count(self.n_jobs)
        self._check_parameters()
        if given.controls is not None and not self._takes_controls:
            raise ValueError(
                f"{type(self).__name__} takes no controls. Use Regressogram, or pass "
                "them as further features."
            )
        given, data = narrow(given, data)
        if is_partitioned(data) or is_partitioned(given.X):
            state = self._fit_partitioned(given, data, notes)
        else:
            given, drop = look_up(given, data), self.missing == "drop"
            training = read_training(given, drop, n_jobs=self.n_jobs)
            state = self._fit_in_memory(training, notes)
        state.layout.schema.attach(self)
        self._state = state

    def _fit_in_memory(self, training: Training, notes: Notes) -> Fitted:
        rows, layout, labels, kept, exact_x = training
        if not len(rows):
            raise ValueError("Every row has a missing value, so none is left to fit.")
        levels = codes = shared = None
        groups = [rows]
        if labels is not None:
            levels, codes = factorize(labels)
            _check_group_count(len(levels))
            shared = self._share(rows, extent_of(rows), layout.axes, notes)
            groups = [rows.take(at) for at in positions_by_code(codes, len(levels))]
        curves = [
            _fit_group(
                label,
                largest_weight(each),
                partial(
                    self._fit_curve, each, extent_of(each), layout.axes, notes, shared
                ),
            )
            for label, each in zip(levels or [None], groups, strict=True)
        ]
        received = len(rows if kept is None else kept)
        return self._assemble(layout, curves, levels, received, codes, kept, exact_x)

    def _fit_partitioned(self, given: Arguments, data: Any, notes: Notes) -> Fitted:
        drop = self.missing == "drop"
        parts, layout, survey = read_parts(given, data, drop, self.n_jobs)
        levels = None if given.by is None else sorted(survey.groups)
        fit: Any = partial(self._fit_parts, axes=layout.axes, notes=notes)
        if levels is not None:
            _check_group_count(len(levels))
            whole = reduce(join_extents, (each for each, _ in survey.groups.values()))
            everyone = parts.map(partial(group_rows, None))
            shared = self._share_parts(everyone, whole, layout.axes, notes)
            fit = fit if shared is None else partial(fit, shared=shared)
        curves = []
        for label in levels or [None]:
            extent, weight = survey.groups[label]
            own = parts.map(partial(group_rows, label))
            curves.append(_fit_group(label, weight, partial(fit, own, extent)))
        return self._assemble(layout, curves, levels, survey.n_received)

    def _assemble(
        self,
        layout: Layout,
        curves: list[Curve],
        levels: list[Any] | None,
        received: int,
        codes: Ints | None = None,
        kept: NDArray[np.bool_] | None = None,
        exact_x: NDArray[Any] | None = None,
    ) -> Fitted:
        retained = sum(curve.extent.n_rows for curve in curves)
        own, first = [self._summary(curve) for curve in curves], layout.axes[0]
        summary = {
            "n_rows_received": received,
            "n_rows_retained": retained,
            "rows_sorted": False,
            "rows_dropped": received - retained,
            "values_imputed": 0,
            "x_dtype": layout.dtypes["x"] if first.is_plain else first.dtype,
            "y_dtype": layout.dtypes["y"],
            "computation_dtype": "float64",
            "sample_weight_provided": "w" in layout.dtypes,
            "weights_modified_in_snapshot": False,
            "extrapolation": self.extrapolation,
        } | {key: _by_label(levels, [each[key] for each in own]) for key in own[0]}
        return Fitted(
            layout,
            tuple(curves),
            None if levels is None else tuple(levels),
            codes,
            kept,
            exact_x,
            summary,
            self.extrapolation,
            self.unsupported,
            self.missing,
            self._grid_size(),
        )

    def plot(
        self,
        ax: Any = None,
        *,
        band: str | None = "auto",
        points: bool = True,
        by: Any = None,
        **band_options: Any,
    ) -> Any:
        """Draw the data, the curve and a band.

        Many rows are shown as a shaded density. Two features give a heat map, and
        three a heat map at the middle of the third.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw; by default a new figure.
        band : str or None, default="auto"
            A ``kind`` of :meth:`predict_band`, "bootstrap" or None. "auto" is
            "confidence" where the model has it, or a regressogram's ``ci``.
        points : bool, default=True
            Whether to show the training rows.
        by : label, optional
            Draw one group only.
        **band_options
            Passed to :meth:`predict_band` or :meth:`predict_interval`.

        Returns
        -------
        matplotlib.axes.Axes
            The axes.
        """
        return plot_fit(self, ax, band, points, by, **band_options)

    def __sklearn_is_fitted__(self) -> bool:
        return "_state" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.missing == "drop"
        return tags

    @property
    def _axes(self) -> Axes:
        return self._fitted.layout.axes

    def _per_curve(self, value: Callable[[Any], Any]) -> Any:
        """Give a value of the curve, or with groups a dict of them by label."""
        state = self._fitted
        return _by_label(state.labels, [value(curve) for curve in state.curves])

    def _in_row_order(self, values: Callable[[Curve], Any]) -> NDArray[Any]:
        """Join a value for each training row of each curve, in the original order."""
        state = self._fitted
        pieces = [values(curve) for curve in state.curves]
        if state.codes is None:
            return np.asarray(pieces[0])
        joined = np.concatenate(pieces)
        ordered = np.empty_like(joined)
        ordered[np.concatenate(positions_by_code(state.codes, len(pieces)))] = joined
        return ordered

    def _snapshot(self, name: str, key: str, values: Callable[[Rows], Any]) -> Any:
        column = self._in_row_order(lambda curve: values(curve.kept_rows(name)))
        return column.astype(self._fitted.layout.dtypes.get(key, "float64"))

    @property
    def X_(self) -> NDArray[Any]:
        """A copy of the training features: shape (n,), or (n, d) for several."""
        if (exact := self._fitted.exact_x) is not None:
            return exact.copy()
        if all(axis.is_plain for axis in self._axes):
            X = self._snapshot("X_", "x", lambda rows: rows.x.T)
            return np.asarray(X[:, 0] if X.shape[1] == 1 else X)
        x = self._snapshot("X_", "", lambda rows: rows.x.T).T
        columns = [axis.restore(v) for axis, v in zip(self._axes, x, strict=True)]
        return np.array([list(column) for column in columns], dtype=object).T

    @property
    def y_(self) -> NDArray[Any]:
        """A copy of the training response."""
        return np.asarray(self._snapshot("y_", "y", lambda rows: rows.y))

    @property
    def sample_weight_(self) -> NDArray[Any]:
        """A copy of the training weights; ones if none were given."""

        def weights(rows: Rows) -> Floats:
            return np.ones(len(rows)) if rows.w is None else rows.w

        return np.asarray(self._snapshot("sample_weight_", "w", weights))

    @property
    def sample_weight_provided_(self) -> bool:
        """Whether the fit was given weights."""
        return "w" in self._fitted.layout.dtypes

    @property
    def n_samples_in_(self) -> int:
        """The number of rows used."""
        return int(self._fitted.summary["n_rows_retained"])

    @property
    def groups_(self) -> list[Any] | None:
        """The sorted labels of ``by``, or None."""
        labels = self._fitted.labels
        return None if labels is None else list(labels)

    @property
    def data_summary_(self) -> dict[str, Any]:
        """What was received, dropped and computed with."""
        return dict(self._fitted.summary)


def _by_label(labels: Any, values: list[Any]) -> Any:
    return values[0] if labels is None else dict(zip(labels, values, strict=True))


def _check_group_count(count: int) -> None:
    cure = "Pass coarser labels, or make it a feature."
    check_limit("The number of groups in by", count, MAX_GROUPS, cure)


def _fit_group(label: Any, weight: float, fit: Callable[[], Curve]) -> Curve:
    """Fit one group, and name it in an error."""
    try:
        if not weight > 0:
            raise ValueError(
                "sample_weight is zero in every row. At least one weight must be "
                "positive."
            )
        return fit()
    except ValueError as error:
        if label is not None:
            error.args = (f"In group {label!r}: {error}",)
        raise
