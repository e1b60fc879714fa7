"""spdal's accuracy: beside PyPI's spdal, beside river, and after merging."""

from functools import cache

import numpy as np
from harness import peer, ratio_cells, table
from peers.spdal_data import GENERATORS, real_sets, streams

import spdal

NAMES = ("VEBF", "LRHE", "SHEF", "SCIL", "D4", "TRACED")


def split(X, y):
    n = int(0.7 * len(y))
    return X[:n], y[:n], X[n:], y[n:]


def shuffled(data, seed):
    X, y = real_sets()[data]
    order = np.random.default_rng(seed).permutation(len(y))
    return X[order], y[order]


@cache
def holdout(name, data, seed, chunk, factor=1.0, offset=0.0):
    X, y = shuffled(data, seed)
    X, y, test, truth = split(X * factor + offset, y)
    model = getattr(spdal, name)()
    for rows, labels in spdal.iter_chunks(X, y, chunk):
        model.partial_fit(rows, labels)
    return np.mean(model.predict(test) == truth)


def peer_holdout(name, data, seed, chunk):
    X, y, test, truth = split(*shuffled(data, seed))
    arrays = {"X": X, "y": y, "test": test}
    options = {"repeats": 1, "warm": False, "name": name, "chunk": chunk}
    run = peer("spdal_peer.py", "holdout", arrays, env="spdal", **options)
    return np.mean(run.outputs["labels"] == truth)


@table("spdal", "accuracy", "Accuracy on real data, ours / spdal 0.4.1", long=True)
def accuracy():
    """Default parameters and unscaled features. Of up to 2,000 rows, 70% are learnt in
    chunks of 100 and the rest are tested. Means over five shuffles."""
    scores = {
        data: [
            [
                np.mean([run(n, data, s, 100) for s in range(5)])
                for run in (holdout, peer_holdout)
            ]
            for n in NAMES
        ]
        for data in real_sets()
    }
    scores["mean"] = np.mean(list(scores.values()), axis=0)
    for data, pairs in scores.items():
        cells = ["{:.3f} / {:.3f}".format(*pair) for pair in pairs]
        yield {"data": data} | dict(zip(NAMES, cells, strict=True))


def mean_holdout(name, *how):
    return np.mean([holdout(name, data, 0, *how) for data in real_sets()])


@table("spdal", "units", "Accuracy under a change of units")
def units():
    """Mean accuracy over the twelve real sets, with all features changed alike."""
    changes = {
        "none": (),
        "times 1e-6": (1e-6,),
        "times 1e6": (1e6,),
        "plus 1e8": (1.0, 1e8),
    }
    for chunk in (100, 1):
        for title, change in changes.items():
            cells = {n: f"{mean_holdout(n, chunk, *change):.4f}" for n in NAMES}
            yield {"chunk": chunk, "change": title} | cells


def prequential(name, forget, X, y, chunk):
    def run():
        model = getattr(spdal, name)(forget=forget).fit(X[:100], y[:100])
        return spdal.evaluate_stream(model, spdal.iter_chunks(X[100:], y[100:], chunk))

    return min(run(), run(), key=lambda result: result.seconds)


@table("spdal", "streams", "Streams, beside river's Hoeffding tree and adaptive forest")
def against_river():
    """Test-then-train accuracy and rows per second; the first 100 rows are only learnt.
    river, with its defaults, predicts and learns one row at a time. SHEF has
    forget = 0.003 on every stream, and runs both that way and in chunks of 20, which
    delays its labels. "Best" is picked after the fact from the six classifiers with
    forget = 0.003 or 0.01, in chunks of 20, so it flatters us. The ratio is its speed
    over the forest's. Streams have up to 4,000 rows."""

    def cell(accuracy, rate):
        return f"{accuracy:.3f}, {rate / 1000:,.0f}k/s"

    for title, (X, y) in streams(4000).items():
        row, rates = {"stream": title}, {}
        for name in ("tree", "forest"):
            options = {"repeats": 2, "warm": False, "name": name}
            data = {"X": X, "y": y}
            run = peer("spdal_peer.py", "river_stream", data, env="spdal", **options)
            rates[name] = len(y) / run.seconds
            row[name] = cell(run.outputs["hits"][100:].mean(), rates[name])
        runs = {
            (n, f): prequential(n, f, X, y, 20) for n in NAMES for f in (0.003, 0.01)
        }
        best = max(runs, key=lambda key: runs[key].accuracy)
        for column, result in {
            "SHEF, by row": prequential("SHEF", 0.003, X, y, 1),
            "SHEF": runs["SHEF", 0.003],
            "best": runs[best],
        }.items():
            row[column] = cell(result.accuracy, result.rows_per_second)
        row["best"] += " ({} {})".format(*best)
        yield row | ratio_cells(runs[best].rows_per_second / rates["forest"], 10)


def merged_and_single(name, X, y, seed, n_parts):
    import dask
    import dask.array as da

    X, y, test, truth = split(np.ascontiguousarray(X), y)
    order = np.random.default_rng(seed).permutation(len(y))
    Classifier = getattr(spdal, name)
    X, y, size = X[order], y[order], -(-len(y) // n_parts)
    with dask.config.set(scheduler="synchronous"):
        merged = Classifier().fit(da.from_array(X, (size, -1)), da.from_array(y, size))
    return [np.mean(m.predict(test) == truth) for m in (merged, Classifier().fit(X, y))]


@table("spdal", "shards", "A fit in partitions against a single pass", long=True)
def shards():
    """Accuracy of the merged model less that of one fit, with default parameters, as
    the mean over five shuffles. In brackets is the standard deviation of the single
    pass over those shuffles. Generated sets have 24,000 rows in 16 partitions, and
    real ones have 8 partitions."""
    sets = {
        f"{g}, d = {d}": make(24_000, d)
        for g, make in GENERATORS.items()
        for d in (4, 16)
    }
    sets |= {k: v for k, v in real_sets(6000).items() if len(v[1]) > 1000}
    gains = []
    for title, (X, y) in sets.items():
        n_parts = 16 if len(y) == 24_000 else 8
        scores = np.array(
            [[merged_and_single(n, X, y, s, n_parts) for s in range(5)] for n in NAMES]
        )
        gains.append((scores[..., 0] - scores[..., 1]).mean(axis=1))
        cells = map(
            "{:+.3f} ({:.3f})".format,
            gains[-1],
            scores[..., 1].std(axis=1),
            strict=True,
        )
        yield {"data": title} | dict(zip(NAMES, cells, strict=True))
    cells = map("{:+.3f}".format, np.mean(gains, axis=0))
    yield {"data": "mean"} | dict(zip(NAMES, cells, strict=True))
