"""Dask collections and LazyFrames."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from spdal_cases import assert_same, clouds, every_classifier, streamed

from spdal import D4, LRHE, SCIL, SHEF, TRACED, VEBF, iter_chunks

X, y = clouds(4000)
FRAME = pd.DataFrame(X, columns=list("abc")).assign(label=np.array(list("xyz"))[y])


@pytest.fixture(autouse=True)
def synchronous():
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.mark.parametrize("Classifier", [D4, SCIL])
def test_partitions_merge_in_a_fixed_tree(Classifier):
    model = Classifier().fit(da.from_array(X, (1000, 2)), da.from_array(y, 1000))
    a, b, c, d = (Classifier().fit(*part) for part in iter_chunks(X, y, 1000))
    assert_same(model, a.merge(b).merge(c.merge(d)))


@pytest.mark.parametrize("Classifier", [VEBF, LRHE, SHEF, TRACED])
def test_eight_branches_keep_their_own_neurons(Classifier):
    model = Classifier().fit(da.from_array(X, (250, 2)), da.from_array(y, 250))
    parts = [Classifier().fit(*part) for part in iter_chunks(X, y, 250)]
    branches = map(Classifier.merge, parts[::2], parts[1::2], strict=True)
    centres = [a["center"] for branch in branches for a in branch.neuron_list]
    np.testing.assert_allclose([a["center"] for a in model.neuron_list], centres)
    assert model.n_samples_seen_ == len(X)


@every_classifier
def test_partitions_score_as_one_pass_within_the_bound_on_neurons(Classifier):
    parts = da.from_array(X[:3000], (130, -1)), da.from_array(y[:3000], 130)
    single = Classifier().fit(X[:3000], y[:3000]).score(X[3000:], y[3000:])
    assert Classifier().fit(*parts).score(X[3000:], y[3000:]) >= single - 0.01
    assert Classifier(max_neurons=5).fit(*parts).n_neurons_ <= 5


@pytest.mark.parametrize(
    "method", ["predict", "predict_proba", "decision_function", "novelty"]
)
def test_prediction_is_lazy_and_keeps_the_model_of_its_time(method):
    model = SHEF().fit(X, y)
    lazy, expected = (
        getattr(model, method)(da.from_array(X, 1000)),
        getattr(model, method)(X),
    )
    model.partial_fit(X[:1] + 9, y[:1])
    assert isinstance(lazy, da.Array)
    np.testing.assert_allclose(lazy.compute(), expected, rtol=1e-9)


def test_empty_weightless_and_one_class_partitions():
    frame = FRAME.sort_values("label", ignore_index=True).assign(w=1.0)
    frame.loc[500:999, "w"] = 0.0
    parts = dd.from_pandas(frame, npartitions=8)
    parts = parts[parts.index.to_series() >= 500]
    model = D4().fit(parts, "label", sample_weight="w")
    assert model.classes_.tolist() == ["x", "y", "z"]
    assert model.n_samples_seen_ == 3000
    means = frame[1000:].groupby("label")[list("abc")].mean()
    np.testing.assert_allclose([a["center"] for a in model.neuron_list], means)
    labels = model.predict(parts[list("abc")]).compute()
    assert labels.tolist() == model.predict(frame[500:][list("abc")]).tolist()


def test_partial_fit_learns_partitions_in_order_or_not_at_all():
    model = SHEF().partial_fit(da.from_array(X, 1000), da.from_array(y, 1000))
    assert_same(model, streamed(SHEF(), X, y, 1000))
    bad = X.copy()
    bad[2500, 1] = np.nan
    for method in (model.fit, model.partial_fit):
        with pytest.raises(ValueError, match=r"partition 2.*NaN"):
            method(da.from_array(bad, 1000), da.from_array(y, 1000))
    assert_same(model, streamed(SHEF(), X, y, 1000))


def test_lazy_frames(monkeypatch):
    lazy = pl.from_pandas(FRAME).lazy()
    whole = D4().fit(FRAME, "label")
    assert_same(D4().fit(lazy, "label"), whole)
    monkeypatch.setattr("pliant_core.partitions.SMALL_CELLS", 10)
    monkeypatch.setattr("pliant_core.sources.BATCH_CELLS", 10)
    one, two = (D4(n_jobs=n).fit(lazy, "label") for n in (1, 2))
    assert_same(one, two)
    assert one.n_samples_seen_ == 4000
    assert (
        np.mean(one.predict(lazy.drop("label")) == whole.predict(FRAME[list("abc")]))
        > 0.995
    )
