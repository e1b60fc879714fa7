"""The scikit-learn interface that the six classifiers share."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import deepcopy
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.exceptions import NotFittedError

from pliant_core.blocks import progress
from pliant_core.partitions import (
    collect_if_small,
    is_dask,
    is_partitioned,
    map_rows,
    partition,
)
from pliant_core.saving import SaveMixin
from pliant_core.validation import Floats
from spdal.inputs import read_chunk, start_model
from spdal.kernels.distances import CLASS, WINNER
from spdal.model import Model, Rules
from spdal.parameters import make_rules
from spdal.scores import Regions, class_scores, probabilities, regions_of
from spdal.shards import fit_part, learn_shards
from spdal.views import describe_neurons


class HyperellipsoidClassifier(SaveMixin, ClassifierMixin, BaseEstimator, ABC):
    """What the six classifiers have in common.

    Each also takes the keyword parameters below.

    Parameters
    ----------
    unit : "auto" or float, default="auto"
        The length in which absolute constants such as ``epsilon`` are meant. "auto" is
        the root mean square of the features' standard deviations in the first rows
        that have any spread. It is fixed once, and kept as ``unit_``.
    forget : float in [0, 1), default=0
        Each row learnt discounts all earlier evidence by the factor ``1 - forget``, so
        the model remembers about ``1 / forget`` rows. A neuron that has taken no row
        for three times as long is retired.
    max_neurons : "auto", int or None, default="auto"
        The bound on neurons in all, though each class keeps one. Past it, the two
        closest centres of the class with the most neurons are merged. "auto" is 400,
        or 40 for each class if that is more; it is lower past about 290 features, where
        400 would take more than 512 MiB. None sets no bound.
    n_jobs : int, default=None
        Threads for prediction, and for the batches of a polars LazyFrame. -1 is every
        core. Results do not depend on it.
    verbose : bool, default=False
        Whether to show a progress bar while learning.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels, seen or declared.
    n_features_in_ : int
        The number of features.
    feature_names_in_ : ndarray of str
        Their names, if the first chunk had any.
    unit_ : float
        The unit in use.
    n_samples_seen_ : int
        The rows learnt.
    n_neurons_ : int
        The length of ``neuron_list``.
    """

    unit: float | str
    forget: float
    max_neurons: int | str | None
    n_jobs: int | None
    verbose: bool

    # The keys of a neuron's dict beyond y, n, center and cov.
    _neuron_keys: ClassVar[tuple[str, ...]] = ("eig_component", "width")
    # Whether pooled shards score as a single pass does.
    _pools_well: ClassVar[bool] = False
    _model: Model | None = None
    _rules: Rules | None = None

    @abstractmethod
    def _own_rules(self) -> dict[str, Any]:
        """Give this classifier's kernels and options, as ``make_rules`` takes them."""

    def __setattr__(self, name: str, value: Any) -> None:
        # Checking the parameters costs more than learning a row, so it is done once.
        self.__dict__.pop("_rules", None)
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        return {k: v for k, v in super().__getstate__().items() if k != "_rules"}

    def __sklearn_is_fitted__(self) -> bool:
        return self._model is not None

    def _check_loaded(self) -> None:
        if not isinstance(self._model, Model) or "_rules" in vars(self):
            raise ValueError("it holds no neurons")
        stale = self._model.state().neurons["stale"].any()
        if stale and "refresh" not in self._own_rules():
            raise ValueError("its neurons are those of another classifier")

    def _fitted(self) -> Model:
        if self._model is None:
            raise NotFittedError(
                f"This {type(self).__name__} is not fitted yet. Call fit or "
                "partial_fit first."
            )
        return self._model

    def _current_rules(self) -> Rules:
        rules = self.__dict__["_rules"] = make_rules(self, self._fitted().store.d)
        return rules

    def _adopt(self, model: Model, rules: Rules | None = None) -> Self:
        # One call, so that an interrupt finds either the old model or the new.
        self.__dict__.update(_model=model, _rules=rules)
        return self

    @property
    def classes_(self) -> NDArray[Any]:
        """The sorted labels, seen or declared."""
        return self._fitted().store.classes

    @property
    def n_features_in_(self) -> int:
        """The number of features."""
        return self._fitted().schema.n_features

    @property
    def feature_names_in_(self) -> NDArray[Any]:
        """The names of the features, if they had any."""
        names = self._fitted().schema.names
        if names is None:
            raise AttributeError("feature_names_in_: the features had no names.")
        return np.array(names, dtype=object)

    @property
    def unit_(self) -> float:
        """The length in which absolute constants are meant."""
        return float(self._fitted().store.head["unit"])

    @property
    def n_samples_seen_(self) -> int:
        """The rows learnt."""
        return int(self._fitted().store.head["clock"])

    @property
    def n_neurons_(self) -> int:
        """The number of neurons."""
        return int(self._fitted().store.head["count"])

    @property
    def neuron_list(self) -> list[dict[str, Any]]:
        """Copies of the neurons as dicts, in the data's units; empty before fitting."""
        if self._model is None:
            return []
        needs_axes = "width" in self._neuron_keys
        rules = (self._rules or self._current_rules()) if needs_axes else None
        return describe_neurons(self._model.state(rules), self._neuron_keys)

    def _shape(self, neuron: dict[str, Any]) -> Floats:
        """Give the matrix A of the surface e' A^-1 e = 1 that prediction uses."""
        semi_axes = neuron["eig_component"].T * neuron["width"]
        return semi_axes @ semi_axes.T

    def fit(
        self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None
    ) -> Self:
        """Forget everything, then learn ``X`` as one chunk.

        Parameters
        ----------
        X : array-like or data frame of shape (n_rows, n_features)
            The rows. Of a Dask collection or a large polars LazyFrame, each partition
            is learnt on its own, and the models are merged.
        y : array-like of shape (n_rows,), or str
            Labels of any sortable type, or the name of a column of ``X``.
        classes : array-like, optional
            Labels to list in ``classes_`` even if no row has them yet.
        sample_weight : array-like of shape (n_rows,) or str, optional
            Each row counts as this many rows in means and covariances. A row of weight
            0 is skipped.

        Returns
        -------
        self
        """
        X, y, sample_weight = collect_if_small(X, y, sample_weight)
        if is_partitioned(X):
            make_rules(self, 1)
            parts = partition(X, y, sample_weight, self.n_jobs)
            return self._adopt(learn_shards(self, parts, classes))
        schema, chunk = read_chunk(None, X, y, classes, sample_weight)
        rules = make_rules(self, schema.n_features)
        model = start_model(schema, chunk, self.unit)
        with progress(self.verbose, len(chunk.X), type(self).__name__) as bar:
            model.learn(rules, chunk, bar)
        return self._adopt(model, rules)

    def partial_fit(
        self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None
    ) -> Self:
        """Learn one more chunk. If that fails, the model stays as it was.

        Parameters
        ----------
        X : array-like or data frame of shape (n_rows, n_features)
            One row or more. The partitions of a Dask collection or a large polars
            LazyFrame are learnt in order, each as a chunk.
        y : array-like of shape (n_rows,), or str
            Labels, old or new, or the name of a column of ``X``.
        classes : array-like, optional
            Labels to list in ``classes_`` even if no row has them yet.
        sample_weight : array-like of shape (n_rows,) or str, optional
            As in :meth:`fit`.

        Returns
        -------
        self
        """
        model = self._model
        if type(X) is not np.ndarray or isinstance(y, str):
            X, y, sample_weight = collect_if_small(X, y, sample_weight)
            if is_partitioned(X):
                return self._learn_in_order(partition(X, y, sample_weight), classes)
        if model is None:
            return self.fit(X, y, classes, sample_weight)
        rules = self._rules or self._current_rules()
        X = model.schema.read(X, self)
        if len(X) == 1 and sample_weight is None:
            label = _plain_label(y, classes, model.store.codes)
            if model.learn_row(rules, X, label, 1.0):
                return self
        chunk = read_chunk(model.schema, X, y, classes, sample_weight)[1]
        if self.verbose:
            with progress(self.verbose, len(chunk.X), type(self).__name__) as bar:
                model.learn(rules, chunk, bar)
        else:
            model.learn(rules, chunk)
        return self

    def _learn_in_order(self, parts: Any, classes: Any) -> Self:
        draft = deepcopy(self).set_params(verbose=False)
        with progress(self.verbose, None, type(self).__name__) as bar:
            for index, (X, y, weights) in enumerate(parts):
                try:
                    if draft._model is not None:
                        draft.partial_fit(X, y, classes, weights)
                    else:
                        draft = fit_part(draft, classes, (X, y, weights)) or draft
                except ValueError as error:
                    raise ValueError(f"In partition {index}: {error}") from error
                bar.update(len(X))
        if draft._model is None:
            raise ValueError("X has no usable rows in any partition.")
        return self._adopt(draft._model)

    def merge(self, other: Self) -> Self:
        """Combine this model with one that learnt other rows.

        The neurons of both are listed together, and those that overlap are merged by
        the classifier's own rule. Neither model changes.

        Parameters
        ----------
        other : classifier
            Fitted, of the same class, with the same parameters and features.

        Returns
        -------
        classifier
            A new model.
        """
        if type(other) is not type(self):
            raise ValueError(
                f"other must be a {type(self).__name__}; got a {type(other).__name__}."
            )
        theirs = other.get_params() | {"n_jobs": self.n_jobs, "verbose": self.verbose}
        if differing := [k for k, v in self.get_params().items() if v != theirs[k]]:
            raise ValueError(
                f"The two models differ in {', '.join(differing)}. Only models with "
                "the same parameters can merge."
            )
        rules = self._rules or self._current_rules()
        return clone(self)._adopt(self._fitted().merged(rules, other._fitted()), rules)

    def predict(self, X: Any) -> Any:
        """Predict a label for each row.

        Parameters
        ----------
        X : array-like or data frame of shape (n_rows, n_features)
            The rows. For a Dask collection the result is lazy.

        Returns
        -------
        ndarray of shape (n_rows,)
            Labels, of the type of ``classes_``.
        """
        model = self._model or self._fitted()
        if type(X) is not np.ndarray and is_partitioned(X):
            return self._map("predict", X, None, self.classes_.dtype)
        rules = self._rules or self._current_rules()
        classes, verdict, _ = model.judge(
            rules, model.schema.read(X, self, order="K"), self.n_jobs
        )
        return classes[verdict[CLASS]]

    def decision_function(self, X: Any) -> Any:
        """Score each class by minus the distance of its nearest neuron.

        Where a contest overturns the two nearest, their scores are swapped, so the
        highest score is always the prediction's.

        Parameters
        ----------
        X : array-like or data frame of shape (n_rows, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            With two classes, a vector: the second's score less the first's.
        """
        if is_partitioned(X):
            n_classes = len(self.classes_)
            return self._map(
                "decision_function", X, None if n_classes == 2 else n_classes
            )
        _, verdict, distances = self._score_rows(X)
        scores = class_scores(distances, verdict[CLASS])
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def predict_proba(self, X: Any) -> Any:
        """Give the softmax of the classes' scores, which is not calibrated.

        Parameters
        ----------
        X : array-like or data frame of shape (n_rows, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
            A column for each entry of ``classes_``.
        """
        if is_partitioned(X):
            return self._map("predict_proba", X, len(self.classes_))
        _, verdict, distances = self._score_rows(X)
        return probabilities(class_scores(distances, verdict[CLASS]), verdict[CLASS])

    def regions(self, X: Any) -> Regions:
        """Report where each row lies, which neuron decides it, and how far that is.

        Parameters
        ----------
        X : array-like or data frame of shape (n_rows, n_features)
            The rows, in memory.

        Returns
        -------
        Regions
            The arrays ``label``, ``region``, ``neuron`` and ``distance``.
        """
        if is_dask(X):
            raise ValueError(
                "regions takes rows in memory. Call it on one partition at a time, or "
                "use novelty, which is lazy."
            )
        classes, verdict, distances = self._score_rows(X)
        return Regions(
            classes[verdict[CLASS]],
            regions_of(distances, (self._rules or self._current_rules()).boundary),
            verdict[WINNER].copy(),
            distances[np.arange(len(distances)), verdict[CLASS]],
        )

    def novelty(self, X: Any) -> Any:
        """Give each row's distance past the surface of its nearest neuron.

        Parameters
        ----------
        X : array-like or data frame of shape (n_rows, n_features)
            The rows.

        Returns
        -------
        ndarray of shape (n_rows,)
            Positive for exterior rows, and larger the stranger the row.
        """
        if is_partitioned(X):
            return self._map("novelty", X, None)
        distances = self._score_rows(X)[2]
        return distances.min(axis=1) - (self._rules or self._current_rules()).boundary

    def _score_rows(self, X: Any) -> tuple[NDArray[Any], NDArray[np.int64], Floats]:
        model, rules = self._fitted(), self._rules or self._current_rules()
        X = model.schema.read(X, self, order="K")
        return model.judge(rules, X, self.n_jobs, scored=True)

    def _map(
        self, method: str, X: Any, n_columns: int | None, dtype: Any = float
    ) -> Any:
        # A lazy result must not change if the model learns more before it is computed.
        function: Callable[[Any], Any] = getattr(deepcopy(self), method)
        return map_rows(X, function, n_columns, dtype)


def _plain_label(y: Any, classes: Any, codes: dict[Any, int]) -> Any:
    """Give the one label in ``y`` if nothing else needs checking, and otherwise NaN."""
    if type(classes) is np.ndarray and classes.ndim == 1:
        classes = classes.tolist()
    if classes is None or (
        type(classes) is list and all(map(codes.__contains__, classes))
    ):
        if type(y) is np.ndarray and y.shape == (1,):
            return y.item()
        if type(y) is list and len(y) == 1 and isinstance(y[0], str | int | np.generic):
            return y[0]
    return math.nan
