"""Learn a model on each partition, and merge the models in a fixed tree."""

from functools import partial, reduce
from itertools import pairwise
from typing import Any

from sklearn.base import clone

from pliant_core.partitions import Partitioned
from pliant_core.validation import read_weights
from spdal.model import Model, Rules

# Where neurons depend on the order of the rows, pooling them loses accuracy. So this
# many branches of the tree keep their own.
BRANCHES = 8


def learn_shards(estimator: Any, parts: Partitioned, classes: Any) -> Model:
    """Give the model of all the parts, for an estimator's parameters."""
    template = clone(estimator).set_params(verbose=False)
    keep = 1 if estimator._pools_well else BRANCHES
    leaves = parts.map(partial(fit_part, template, classes))
    branches = leaves.reduce(lambda model: [model], partial(_join, keep))
    rules: Rules = branches[0]._current_rules()
    models: list[Model] = [branch._fitted() for branch in branches]
    return reduce(lambda a, b: a.merged(rules, b, pool=False), models)


def fit_part(template: Any, classes: Any, part: tuple[Any, Any, Any]) -> Any:
    """Fit a new model to one partition, unless all its weights are zero."""
    X, y, weights = part
    weights = read_weights(weights, len(X), allow_all_zero=True)
    if weights is not None and not weights.any():
        return None
    return clone(template).fit(X, y, classes, weights)


def _join(keep: int, left: list[Any], right: list[Any]) -> list[Any]:
    """Merge the neighbours with the fewest rows, until ``keep`` models are left."""
    branches = left + right
    while len(branches) > keep:
        sizes = [a.n_samples_seen_ + b.n_samples_seen_ for a, b in pairwise(branches)]
        at = sizes.index(min(sizes))
        branches[at : at + 2] = [branches[at].merge(branches[at + 1])]
    return branches
