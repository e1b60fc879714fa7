"""Run the kernels on a store: learning, prediction and merging."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pliant_core.blocks import row_blocks, run_blocks
from pliant_core.kernels import aligned_empty
from pliant_core.saving import saveable
from pliant_core.validation import Floats, Schema
from spdal.kernels.chunks import CROWDED, JOB_HEAD, Job
from spdal.kernels.distances import (
    CONTEST,
    OUT_OF_RANGE,
    RIVAL,
    STALE,
    VERDICT_LINES,
    Integers,
    rank_neurons,
)
from spdal.kernels.layout import (
    EXTRA_COLUMNS,
    FARTHEST,
    LABEL,
    MASS,
    SUPPORT,
    work_size,
)
from spdal.kernels.rows import load_rows
from spdal.kernels.upkeep import merge_closest
from spdal.labels import look_up, positions
from spdal.reach import ReachRule, set_reach
from spdal.state import State, spread
from spdal.store import Store

# Up to this many rows are predicted under the model's lock; more, on a copy.
FEW_ROWS = 256
_BLOCK_CELLS = 1 << 14
_NO_CLASSES = np.empty((0, 0))
_ONLY_ROW = np.zeros(1, np.int64)


@dataclass(frozen=True)
class Rules:
    """One classifier with one choice of parameters."""

    options: Floats  # a record of ``layout.OPTIONS``
    reach: ReachRule
    learn: Callable[..., int]
    join: Callable[..., None]
    contest: Callable[..., None] | None
    refresh: Callable[..., None] | None
    by_class: bool  # learns a chunk class by class, not row by row
    piece: int  # the most rows to learn at once
    boundary: float


class Chunk(NamedTuple):
    """Checked rows, none of weight zero, and further labels to add to the classes."""

    X: Floats
    labels: NDArray[Any]
    weights: Floats | None
    declared: NDArray[Any] | None


def _out_of_range(store: Store, X: Floats) -> ValueError:
    return ValueError(
        f"X holds values up to {np.abs(X).max():.3g}, more than {FARTHEST:g} times the "
        f"model's unit ({store.head['unit']:.3g}) from its first rows. Remove or "
        "rescale them."
    )


def _encode(store: Store, chunk: Chunk, spare: Floats | None) -> tuple[Store, Integers]:
    """Give a copy of the store that knows the chunk's labels, and their codes."""
    declared = () if chunk.declared is None else chunk.declared.tolist()
    if len(chunk.labels) <= 1024 and all(map(store.codes.__contains__, declared)):
        try:
            codes = look_up(store.codes, chunk.labels)
        except KeyError:
            pass
        else:
            return store.copy(spare), codes
    state = store.state().with_classes(chunk.labels)
    if chunk.declared is not None:
        state = state.with_classes(chunk.declared)
    return Store(state), positions(state.classes, chunk.labels)


def _load(store: Store, X: Floats, table: Floats) -> bool:
    """Act as `load_rows`. A frame's columns become rows a block at a time, in cache."""
    if X.flags.c_contiguous:
        return load_rows(store.buffer, X, table)
    blocks = row_blocks(len(X), 1 + _BLOCK_CELLS // store.d)
    loaded = [load_rows(store.buffer, X[b].copy(), table[b]) for b in blocks]
    return all(loaded)


def _tabulate(store: Store, chunk: Chunk, codes: Integers) -> Floats:
    """Put the rows in the store's frame, first fixing its unit if it has none yet."""
    X, d = chunk.X, store.d
    table = np.empty((len(X), d + EXTRA_COLUMNS))
    table[:, d + LABEL] = codes
    if chunk.weights is None:
        table[:, d + MASS] = table[:, d + SUPPORT] = 1.0
    else:
        table[:, d + MASS] = chunk.weights
        table[:, d + SUPPORT] = np.maximum(chunk.weights, 1.0)
    if not store.unit_known:
        _load(store, X, table)
        earlier = store.head["count"] and store.state().neurons["mass"].sum()
        if unit := spread(table[:, :d], table[:, d + MASS], earlier):
            store.head["unit"], store.unit_known = unit, True
    if not _load(store, X, table):
        raise _out_of_range(store, X)
    return table


def _finish(
    store: Store, rules: Rules, work: Floats, table: Floats, job: Job, bar: Any = None
) -> Store:
    """Run a job to its end, making room as needed; give the store that results."""
    reported = 0
    while True:
        left = rules.learn(store.buffer, rules.options, work, table, job)
        if bar is not None:
            bar.update(int(job[0]) - reported)
            reported = int(job[0])
        if not left:
            return store
        if left == CROWDED:
            merge_closest(store.buffer, rules.options, work)
        elif (head := store.head)["count"] == head["capacity"]:
            store = Store(store.state(), free=4)


def _learn_chunk(
    store: Store, rules: Rules, work: Floats, chunk: Chunk, codes: Integers, bar: Any
) -> Store:
    """Learn a chunk in place; give the store, which is a new one if it had to grow."""
    if not len(codes):
        return store
    table = _tabulate(store, chunk, codes)
    if not store.settled:
        set_reach(store, table, rules.reach)
    step = rules.piece
    for start in range(0, len(table), step):
        piece = table[start : start + step]
        job = np.zeros(JOB_HEAD + 2 * len(piece) * rules.by_class, np.int64)
        if rules.by_class:
            keys = codes[start : start + step]
            if len(store.classes) <= 1 << 16:
                keys = keys.astype(np.uint16)  # which numpy sorts in linear time
            job[JOB_HEAD : JOB_HEAD + len(piece)] = keys.argsort(kind="stable")
        store = _finish(store, rules, work, piece, job, bar)
    return store


def _judge(
    store: Store, rules: Rules, work: Floats, X: Floats, by_class: Floats
) -> Integers | None:
    """Give the verdict on some rows, or None if a neuron needs refreshing."""
    X, verdict = np.ascontiguousarray(X), np.empty((VERDICT_LINES, len(X)), np.int64)
    contests = rank_neurons(store.buffer, rules.options, work, X, verdict, by_class)
    if contests:
        if contests == STALE:
            return None
        if contests == OUT_OF_RANGE:
            raise _out_of_range(store, X)
        queue = _ONLY_ROW if len(X) == 1 else verdict[CONTEST].argsort()[-contests:]
        assert rules.contest is not None
        rules.contest(store.buffer, rules.options, work, X, verdict, queue)
    return verdict


@saveable
class Model:
    """The current store and its columns, with the lock and scratch space to use them.

    A chunk is learnt on a copy, which replaces the store only when it is complete. A
    single row is learnt in place, by a kernel that can neither fail nor be interrupted.
    """

    def __init__(self, schema: Schema, store: Store) -> None:
        self.schema, self.store = schema, store
        self.lock = threading.RLock()
        self.work = aligned_empty(work_size(store.d))
        self._spare: Floats | None = None
        self._row = np.ones((1, store.d + EXTRA_COLUMNS))

    def __getstate__(self) -> dict[str, Any]:
        return {"schema": self.schema, "state": self.state()}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        schema, state = saved["schema"], saved["state"]
        if not (isinstance(schema, Schema) and isinstance(state, State)):
            raise ValueError("it does not hold a model's columns and neurons")
        if schema.n_features != len(state.origin):
            raise ValueError("its neurons do not match its number of columns")
        Model.__init__(self, schema, Store(state))

    def state(self, rules: Rules | None = None) -> State:
        """Copy the model out; with ``rules``, after bringing the axes up to date."""
        with self.lock:
            if rules is not None:
                self._refresh(rules)
            return self.store.state()

    def learn(self, rules: Rules, chunk: Chunk, bar: Any = None) -> None:
        """Learn a chunk, whole or not at all."""
        if len(chunk.X) == 1 and chunk.declared is None and bar is None:
            weight = 1.0 if chunk.weights is None else chunk.weights.item()
            if self.learn_row(rules, chunk.X, chunk.labels.item(), weight):
                return
        with self.lock:
            old, spare, self._spare = self.store, self._spare, None
            draft, codes = _encode(old, chunk, spare)
            self.store = _learn_chunk(draft, rules, self.work, chunk, codes, bar)
            self._spare = old.buffer

    def learn_row(self, rules: Rules, X: Floats, label: Any, weight: float) -> bool:
        """Learn one row if that needs no new class, reach or unit; tell if it did."""
        with self.lock:
            store, row = self.store, self._row
            code = store.started.get(label)
            if code is None or not (
                store.unit_known and load_rows(store.buffer, X, row)
            ):
                return False
            row[0, LABEL - EXTRA_COLUMNS] = code
            if weight != row.item(MASS - EXTRA_COLUMNS):
                row[0, -EXTRA_COLUMNS:] = weight, max(weight, 1.0), code
            job = np.zeros(JOB_HEAD + 2, np.int64)
            self.store = _finish(store, rules, self.work, row, job)
            return True

    def _refresh(self, rules: Rules) -> None:
        if rules.refresh is not None:
            for position in range(self.store.head["count"]):
                rules.refresh(self.store.buffer, rules.options, self.work, position)

    def judge(
        self, rules: Rules, X: Floats, n_jobs: int | None, scored: bool = False
    ) -> tuple[NDArray[Any], Integers, Floats]:
        """Give the classes, the verdict, and if ``scored`` the distances per class."""
        with self.lock:
            store = self.store
            by_class = _NO_CLASSES
            if scored:
                by_class = np.full((len(X), len(store.classes)), np.inf)
            if len(X) <= FEW_ROWS:
                while (verdict := _judge(store, rules, self.work, X, by_class)) is None:
                    self._refresh(rules)
                return store.classes, verdict, by_class
            self._refresh(rules)
            store = store.copy()

        def judge_block(rows: slice) -> Any:
            work = aligned_empty(len(self.work))
            verdict: Any = _judge(store, rules, work, X[rows], by_class[rows])
            return verdict[:RIVAL].copy()

        cost = int(store.head["count"]) * (store.d + 8) ** 2
        size = min(max(4_000_000_000 // cost, FEW_ROWS), 16384)
        verdicts = run_blocks(judge_block, row_blocks(len(X), size), n_jobs)
        return store.classes, np.concatenate(verdicts, axis=1), by_class

    def merged(self, rules: Rules, other: Model, pool: bool = True) -> Model:
        """Give a new model with the neurons of both; ``pool`` joins overlaps."""
        schema, mine = self.schema.merge(other.schema), self.state()
        state = mine.beside(other.state())
        if np.abs(state.neurons["center"]).max() > FARTHEST:
            raise ValueError("The two models lie too far apart to merge.")
        # What is cached from a covariance may depend on the unit.
        if rules.refresh is not None and not rules.by_class:
            stale = np.ones(state.count, np.int64)
            state = replace(state, neurons=state.neurons | {"stale": stale})
        model = Model(schema, Store(state))
        arguments = model.store.buffer, rules.options, model.work
        # TRACED's merges cascade and shift the list, so chunk learners visit it all.
        first = 0 if rules.by_class else mine.count
        for position in reversed(range(first, state.count) if pool else ()):
            rules.join(*arguments, position)
        no_rows = np.empty((0, len(state.origin) + EXTRA_COLUMNS))
        _finish(model.store, rules, model.work, no_rows, np.zeros(JOB_HEAD, np.int64))
        return model
