"""The classifiers that learn a chunk class by class: SCIL, D4 and TRACED."""

import math
from functools import partial
from typing import Any

from pliant_core.validation import Floats
from spdal.base import HyperellipsoidClassifier
from spdal.kernels.layout import (
    COINCIDENT,
    EXTERIOR,
    INSIDE,
    RATIO,
    VARIANCE_MEMBERSHIP,
)
from spdal.kernels.neurons import ROOT_TWO_PI
from spdal.kernels.pairing import contest_by_axes
from spdal.kernels.upkeep import join_touching
from spdal.parameters import contested_situations, named_metric, pairing_options
from spdal.reach import Spacing, width_from_chunk
from spdal.rules import d4, scil, traced


class SCIL(HyperellipsoidClassifier):
    """Streaming chunk incremental learning.

    A neuron takes, in one step, all the rows of a chunk that it covers. The rest found
    new neurons.

    Parameters
    ----------
    N0 : int, default=3
        The rows that a neuron needs in order to predict, unless none has as many.
    eta : float, default=2
        How far a neuron stretches when a row that it took is left outside.
    delta : float, default=1
        A new neuron's width, as a multiple of the mean distance between the rows of
        the chunk in which its class first appears.
    epsilon : float, default=1e-10
        Guards against zero widths and variances.
    theta : float, default=0
        Two neurons merge if either's membership value at the other's centre is at most
        this. At 0 the centre must lie inside; higher values merge sooner.
    unit, forget, max_neurons, n_jobs, verbose
        See :class:`HyperellipsoidClassifier`, which also has the methods.

    References
    ----------
    Junsawang, Phimoltares and Lursinsap (2019). Streaming chunk incremental learning
    for class-wise data stream classification with fast learning speed and low
    structural complexity. PLOS ONE 14(9), e0220624.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from spdal import SCIL
    >>> X, y = load_iris(return_X_y=True)
    >>> model = SCIL().fit(X[::2], y[::2])
    >>> model.predict(X[[1, 61, 141]]).tolist()
    [0, 1, 2]
    """

    _neuron_keys = ("eig_component", "width", "variance")
    _pools_well = True

    def __init__(
        self,
        N0: int = 3,
        eta: float = 2,
        delta: float = 1,
        epsilon: float = 1e-10,
        theta: float = 0,
        *,
        unit: float | str = "auto",
        forget: float = 0.0,
        max_neurons: int | str | None = "auto",
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.N0 = N0
        self.eta = eta
        self.delta = delta
        self.epsilon = epsilon
        self.theta = theta
        self.unit = unit
        self.forget = forget
        self.max_neurons = max_neurons
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _own_rules(self) -> dict[str, Any]:
        return {
            "reach": partial(width_from_chunk, self.delta),
            "learn": scil.learn,
            "join": join_touching,
            "by_class": True,
            "theta": self.theta,
            "eta": self.eta,
            "voting": self.N0,
            "radius": 1.96,
            "standard_errors": True,
            "metric": VARIANCE_MEMBERSHIP,
        }

    def _shape(self, neuron: dict[str, Any]) -> Floats:
        return 2 * math.pi * neuron["cov"]


class D4(HyperellipsoidClassifier):
    """Diversion of data distribution direction.

    Each class has one neuron. The two nearest to a row may be compared along their
    most nearly parallel and most compact axes alone.

    Parameters
    ----------
    norm : float, default=2
        The p of the p-norm in distances: at least 1, or infinity.
    delta : float, default=1
        The initial width, as a multiple of the mean distance between the first rows of
        a class. It matters only if ``width_parameter`` is below 1.
    width_parameter : float in [0, 1], default=1
        At 1 the widths come from the variances alone; at 0 they grow as the centre
        moves.
    reduce_dims : int, default=0
        The axes to leave out when the two nearest neurons are compared.
    epsilon : float, default=1e-10
        Guards against zero widths and variances.
    r : float, default=1.5
        Has no effect: in the paper's distance it is one constant for all neurons.
    threshold : float in [0, 90], default=15
        The widest angle, in degrees, at which two neurons' axes are paired.
    unit, forget, max_neurons, n_jobs, verbose
        See :class:`HyperellipsoidClassifier`, which also has the methods.

    References
    ----------
    Wongsriphisant, Plaimas and Lursinsap (2026). Markov-based continuous learning with
    diversion of data distribution direction for streaming data in limited memory.
    Expert Systems with Applications 298, 129818.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from spdal import D4
    >>> X, y = load_iris(return_X_y=True)
    >>> model = D4().fit(X[::2], y[::2])
    >>> model.predict(X[[1, 61, 141]]).tolist()
    [0, 1, 2]
    """

    _neuron_keys = ("eig_component", "width", "variance")
    _pools_well = True

    def __init__(
        self,
        norm: float = 2,
        delta: float = 1,
        width_parameter: float = 1,
        reduce_dims: int = 0,
        epsilon: float = 1e-10,
        r: float = 1.5,
        threshold: float = 15,
        *,
        unit: float | str = "auto",
        forget: float = 0.0,
        max_neurons: int | str | None = "auto",
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.norm = norm
        self.delta = delta
        self.width_parameter = width_parameter
        self.reduce_dims = reduce_dims
        self.epsilon = epsilon
        self.r = r
        self.threshold = threshold
        self.unit = unit
        self.forget = forget
        self.max_neurons = max_neurons
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _reach(self, own: Spacing, chunk: Spacing, first: bool) -> tuple[float, bool]:
        return (
            self.delta * own.mean_distance if self.width_parameter < 1 else 0.0
        ), True

    def _own_rules(self) -> dict[str, Any]:
        everywhere = 1 << COINCIDENT | 1 << EXTERIOR | 1 << INSIDE
        return {
            "reach": self._reach,
            "learn": d4.learn,
            "join": d4.join,
            "contest": contest_by_axes,
            "refresh": d4.refresh,
            "by_class": True,
            "gamma": self.width_parameter,
            "norm": self.norm,
            "metric": RATIO,
            "boundary": 1.0,
            "contested": everywhere if self.reduce_dims else 0,
            "contest_margin": self.epsilon,
        } | pairing_options(self.reduce_dims, self.threshold)


class TRACED(HyperellipsoidClassifier):
    """Trend-adaptive classification with ellipsoidal disambiguation.

    A neuron takes the rows of a chunk within a threshold of its centre, and tracks how
    it moves and grows. A row inside two classes is decided on paired axes, and a row
    outside all by where the two nearest neurons are heading.

    Parameters
    ----------
    norm : float, default=2
        The p of the p-norm in distances: at least 1, or infinity.
    epsilon : float, default=1e-10
        Guards against zero widths and variances.
    method : {"overlap-outside", "overlap", "outside", "none"}
        Which rows get a second look: coincident and exterior ones (the default), only
        the first, only the second, or none.
    r : float, default=sqrt(2 pi)
        A neuron's semi-axes, in standard deviations.
    N0 : int, default=3
        The rows that a neuron needs in order to predict. The threshold doubles while
        most neurons have fewer.
    delta : float, default=2
        The first threshold, as a multiple of the mean distance from a class's first
        rows to their nearest neighbours.
    alpha : float in [0, 1], default=0.5
        The weight of the newest step in a neuron's displacement.
    beta : float in [0, 1], default=0.01
        The weight of the newest step in its expansion.
    distance_metric : {"boundary", "center"}, default="boundary"
        Measure from the surface along the ray, or from the centre in widths.
    width_parameter : float in [0, 1], default=1
        At 1 the widths come from the variances alone; at 0 they grow as the centre
        moves.
    reduce_dims : int, default=1
        The axes to leave out for a coincident row.
    threshold : float in [0, 90], default=15
        The widest angle, in degrees, at which two neurons' axes are paired.
    unit, forget, max_neurons, n_jobs, verbose
        See :class:`HyperellipsoidClassifier`, which also has the methods.

    References
    ----------
    Wongsriphisant, Plaimas and Lursinsap (2026). TRACED: trend-adaptive classification
    with ellipsoidal disambiguation for resolving exterior and coincident regions in
    data streams. Information Sciences 743, 123338.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from spdal import TRACED
    >>> X, y = load_iris(return_X_y=True)
    >>> model = TRACED().fit(X[::2], y[::2])
    >>> model.predict(X[[1, 61, 141]]).tolist()
    [0, 1, 2]
    """

    _neuron_keys = ("eig_component", "width", "variance", "displacement", "expansion")

    def __init__(
        self,
        norm: float = 2,
        epsilon: float = 1e-10,
        method: str = "overlap-outside",
        r: float = ROOT_TWO_PI,
        N0: int = 3,
        delta: float = 2,
        alpha: float = 0.5,
        beta: float = 0.01,
        distance_metric: str = "boundary",
        width_parameter: float = 1,
        reduce_dims: int = 1,
        threshold: float = 15,
        *,
        unit: float | str = "auto",
        forget: float = 0.0,
        max_neurons: int | str | None = "auto",
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.norm = norm
        self.epsilon = epsilon
        self.method = method
        self.r = r
        self.N0 = N0
        self.delta = delta
        self.alpha = alpha
        self.beta = beta
        self.distance_metric = distance_metric
        self.width_parameter = width_parameter
        self.reduce_dims = reduce_dims
        self.threshold = threshold
        self.unit = unit
        self.forget = forget
        self.max_neurons = max_neurons
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _reach(self, own: Spacing, chunk: Spacing, first: bool) -> tuple[float, bool]:
        spacing = float(own.nearest.mean()) if len(own.nearest) else 0.0
        return self.delta * (spacing or math.sqrt(self.epsilon)), True

    def _own_rules(self) -> dict[str, Any]:
        return {
            "reach": self._reach,
            "learn": traced.learn,
            "join": traced.join,
            "contest": contest_by_axes,
            "by_class": True,
            "gamma": self.width_parameter,
            "alpha": self.alpha,
            "beta": self.beta,
            "norm": self.norm,
            "radius": self.r,
            "mature": self.N0,
            "voting": self.N0,
            "newborn_variance": self.epsilon,
            "metric": named_metric(self.distance_metric),
            "contested": contested_situations(self.method, self.reduce_dims),
        } | pairing_options(self.reduce_dims, self.threshold)
