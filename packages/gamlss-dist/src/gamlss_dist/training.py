"""Training rows, in memory or in partitions, read and laid out as blocks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from gamlss_dist.design import (
    Columns,
    Design,
    Plan,
    by_parameter,
    on_link,
    values_by_parameter,
)
from gamlss_dist.frames import Frame
from gamlss_dist.scoring import Block, Layout
from gamlss_dist.terms import Predictor
from pliant_core.blocks import row_blocks, run_blocks
from pliant_core.columns import as_array, as_column, as_frame, to_numbers
from pliant_core.partitions import (
    Partitioned,
    collect_if_small,
    in_memory,
    is_partitioned,
    partition,
)
from pliant_core.validation import (
    Floats,
    describe_features,
    read_target,
    read_vector,
    read_weights,
)

# An odd number of cache lines, so that a block's columns spread over the cache.
BLOCK_ROWS = 8 * 2047


class Rows(NamedTuple):
    """Validated rows. A censored ``y`` has two columns."""

    X: Floats
    weights: Floats | None
    y: Floats
    bd: Floats | None

    def take(self, index: Any) -> Rows:
        """Give some of the rows."""
        return Rows(*(None if each is None else each[index] for each in self))  # type: ignore[arg-type]


def read_denominators(distribution: Any, bd: Any, X: Any, n_rows: int) -> Floats | None:
    """Give a binomial family's denominators from a name, a number or a vector."""
    if not distribution.needs_bd:
        if bd is not None:
            raise ValueError(f"{type(distribution).__name__} takes no denominators bd.")
        return None
    if bd is False:
        raise ValueError(
            "The model was fitted with a denominator for each row, so give bd here too."
        )
    if isinstance(bd, str):
        bd = named_column(X, bd, "bd")
    elif bd is None or np.isscalar(bd):
        bd = np.full(n_rows, 1 if bd is None else bd)
    return read_vector(bd, "bd", n_rows=n_rows)


def named_column(X: Any, name: str, argument: str) -> Any:
    """Give the column of a table that ``argument`` names."""
    frame = as_frame(X)
    table: Any = as_array(X, "X") if frame is None else frame
    j = describe_features(table).index(name, argument)
    return table[:, j] if frame is None else frame.get_column(frame.columns[j])


def read_rows(
    distribution: Any,
    columns: Columns,
    bd: Any,
    y_upper: Any,
    one_of_many: bool,
    part: tuple[Any, ...],
) -> Rows | None:
    """Validate an ``(X, y, weights)`` part; give None if it has no weight."""
    X = columns.read(part[0])
    weights = read_weights(part[2], len(X), allow_all_zero=one_of_many)
    if y_upper is None:
        y = read_target(part[1], len(X))
    else:
        y = read_intervals(part, y_upper, len(X))
    rows = Rows(X, weights, y, read_denominators(distribution, bd, part[0], len(X)))
    if weights is not None and not weights.all():
        if not weights.any():
            return None
        # A row without weight takes another's values: it is harmless, and the
        # row numbers in messages stay right.
        source = np.where(weights > 0, np.arange(len(X)), weights.argmax())
        rows = rows.take(source)._replace(weights=weights)
    distribution.check_response(rows.y, bd=rows.bd)
    return rows


def read_intervals(part: tuple[Any, ...], upper: Any, n_rows: int) -> Floats:
    """Join the y of an ``(X, y)`` part and its upper ends as two columns."""
    if isinstance(upper, str):
        upper = named_column(part[0], upper, "y_upper")
    ends = []
    for name, values in (("y", part[1]), ("y_upper", upper)):
        end = to_numbers(as_column(values, name), name)
        read_vector(np.sign(end), name, n_rows=n_rows)
        ends.append(end.ravel())
    wrong = (ends[0] > ends[1]) | (ends[0] == np.inf) | (ends[1] == -np.inf)
    if wrong.any():
        raise ValueError(
            f"y and y_upper hold no interval in row {wrong.argmax()}. Give "
            "y <= y_upper, with -inf only in y and inf only in y_upper."
        )
    return np.column_stack(ends)


def frames_of(predictors: Sequence[Predictor], rows: Rows) -> list[Frame]:
    """Give each predictor's frame; a predictor that is used twice has one."""
    frames = {
        id(p): naming_rows(partial(Frame.of, p), [p], rows.X, rows.X)
        for p in {id(predictor): predictor for predictor in predictors}.values()
    }
    return [frames[id(predictor)] for predictor in predictors]


def naming_rows(
    function: Any, predictors: Sequence[Predictor], X: Floats, whole: Floats
) -> Any:
    """Call a function on some rows; report a bad value by its row in the whole."""
    try:
        return function(X)
    except ValueError:
        for predictor in predictors:
            predictor.predict(whole, np.zeros(predictor.size))
        raise


def make_block(
    frames: Sequence[Frame],
    rows: Rows,
    index: Any,
    rooms: dict[int, Floats] | None = None,
) -> Block:
    """Lay out some of the rows, in each frame's own stretch of ``rooms`` if given."""
    part = rows.take(index)
    layouts: dict[int, Layout] = {}
    for frame in frames:
        if id(frame) not in layouts:
            out = None if rooms is None else rooms[id(frame)][index]
            layouts[id(frame)] = naming_rows(
                partial(frame.lay_out, out=out), [frame.predictor], part.X, rows.X
            )
    return Block(part.y, part.weights, part.bd, [layouts[id(f)] for f in frames])


def scattered(n_rows: int, count: int) -> Any:
    """Choose one row in each of ``count`` stretches, out of step with any period."""
    steps = np.arange(count)
    return ((steps + steps * 0.6180339887498949 % 1) * (n_rows / count)).astype(np.intp)


def _slices(frames: Sequence[Frame], rows: Rows) -> list[slice]:
    # A block's statistics must cost less than its rows do.
    size = sum(frame.predictor.size for frame in frames)
    return row_blocks(len(rows.X), max(BLOCK_ROWS, size * size // 32))


def _blocks(frames: Sequence[Frame], rows: Rows) -> Iterator[Block]:
    return (make_block(frames, rows, index) for index in _slices(frames, rows))


@dataclass(frozen=True)
class Source:
    """The training rows in parts. ``rows`` holds them all if they are in memory."""

    parts: Partitioned
    rows: Rows | None
    n_jobs: int | None

    def frames(self, predictors: Sequence[Predictor]) -> list[Frame]:
        """Choose the layouts from the first part."""
        return self.parts.map(partial(frames_of, predictors)).first()  # type: ignore[no-any-return]

    def blocks(self, frames: Sequence[Frame]) -> Partitioned:
        """Give parts that are series of blocks; in memory they are laid out once."""
        if self.rows is None:
            return self.parts.map(partial(_blocks, frames))
        # One large array gets huge pages, which fault in three times as fast.
        widths = {id(frame): len(frame.centre) for frame in frames}
        rooms = {key: np.empty((len(self.rows.X), p)) for key, p in widths.items()}
        make = partial(make_block, frames, self.rows, rooms=rooms)
        blocks = run_blocks(make, _slices(frames, self.rows), self.n_jobs)
        return in_memory([[block] for block in blocks], self.n_jobs)


def read_training(
    distribution: Any,
    equation: Any,
    X: Any,
    y: Any,
    weights: Any,
    *,
    fixed: Any = None,
    bd: Any = None,
    y_upper: Any = None,
    fit_intercept: Any = True,
    n_jobs: int | None = None,
) -> tuple[Design, Source]:
    """Learn the design from the arguments of ``fit``, and validate the rows."""
    by_name = isinstance(y, str) or isinstance(weights, str)
    named = {"bd": bd, "y_upper": y_upper}
    X, y, weights = collect_if_small(X, y, weights)
    if partitioned := is_partitioned(X):
        for name, value in named.items():
            if value is not None and not np.isscalar(value):
                raise ValueError(f"With X in partitions, {name} must name its column.")
        data = partition(X, y, weights, n_jobs)
    else:
        frame = as_frame(X)
        data = in_memory([(as_array(X, "X") if frame is None else frame, y, weights)])
    given = enumerate(values_by_parameter(distribution, fixed, "fixed"))
    held = distribution.fixed_parameters | {j: v for j, v in given if v is not None}
    constants = {j: on_link(distribution, j, v, "fixed") for j, v in held.items()}
    plan = data.map(
        partial(Plan, distribution, equation, named, constants, by_name)
    ).first()
    columns = plan.learn_columns(data)
    parts = data.map(
        partial(read_rows, distribution, columns, bd, y_upper, partitioned)
    )
    rows = None if partitioned else parts.first()
    parts = parts if partitioned else in_memory([rows])
    intercepts = by_parameter(distribution, fit_intercept, "fit_intercept", True)
    return plan.design(columns, parts, intercepts), Source(parts, rows, n_jobs)
