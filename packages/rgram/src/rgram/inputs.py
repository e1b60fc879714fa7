"""Read training rows from arrays, series, frames and column names."""

import sys
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from pliant_core.blocks import run_blocks
from pliant_core.columns import as_array, as_column, check_finite, for_kernels
from pliant_core.saving import saveable
from pliant_core.validation import (
    Floats,
    Schema,
    as_frame,
    check_limit,
    read_vector,
    read_weights,
)
from rgram.axis import Axis, Column, exact_numbers
from rgram.curve import Rows
from rgram.labels import factorize, read_labels
from rgram.ranges import copy_with_range

MAX_FEATURES = 3
MAX_CONTROLS = 500
# Fewer rows are copied before a thread has started.
_MANY_ROWS = 500_000


class Arguments(NamedTuple):
    """What ``fit`` was given: values, or names of columns."""

    X: Any
    y: Any
    sample_weight: Any = None
    by: Any = None
    controls: Any = None
    clusters: Any = None

    def names(self) -> list[str]:
        """List the column names among the arguments."""
        return list(dict.fromkeys(n for value in self for n in column_names(value)))


@saveable
@dataclass(frozen=True)
class Layout:
    """The columns of the training data: their names, types and scales."""

    schema: Schema
    axes: tuple[Axis, ...]
    y_name: str
    group_name: str | None
    control_names: tuple[str, ...]
    dtypes: dict[str, str]

    def _check_loaded(self) -> None:
        if not 1 <= len(self.axes) == self.schema.n_features <= MAX_FEATURES:
            raise ValueError("its features do not match their scales")


class Training(NamedTuple):
    """Clean rows, with their group labels and what was dropped on the way."""

    rows: Rows
    layout: Layout
    labels: Any
    kept: NDArray[np.bool_] | None
    exact_x: NDArray[Any] | None


def column_names(value: Any) -> list[str]:
    """Give the names that an argument consists of; none if it holds values."""
    if isinstance(value, str):
        return [value]
    short = isinstance(value, list | tuple) and len(value) <= MAX_CONTROLS
    return list(value) if short and all(isinstance(v, str) for v in value) else []


def look_up(given: Arguments, data: Any) -> Arguments:
    """Replace names with columns of ``data``, or with columns taken out of X."""
    single = {k: v for k, v in given._asdict().items() if isinstance(v, str)}
    named = {k: [v] for k, v in single.items()}
    if data is not None and (names := column_names(given.X)):
        named["X"] = names
    if names := column_names(given.controls):
        named["controls"] = names
    if not named:
        return given
    wanted = list(dict.fromkeys(name for names in named.values() for name in names))
    source = data if data is not None else None if "X" in named else given.X
    frame = select(source, wanted if data is not None else None)
    if frame is None:
        raise ValueError(
            f"{next(iter(named))} is the column name {wanted[0]!r}, so pass a pandas, "
            "polars or Arrow table as data=."
        )
    require_columns(frame.columns, wanted)
    found = {
        key: frame[:, names] if key in ("X", "controls") else frame[names[0]]
        for key, names in named.items()
    }
    if data is None:
        found["X"] = frame.drop(*wanted)
    return given._replace(**found)


def select(table: Any, names: list[str] | None) -> nw.DataFrame[Any] | None:
    """Wrap a table; of a lazy one, collect only the named columns."""
    if names is not None:
        lazy = nw.from_native(table, pass_through=True)
        if isinstance(lazy, nw.LazyFrame):
            require_columns(lazy.collect_schema().names(), names)
            return lazy.select(*names).collect()
    return as_frame(table)


def require_columns(present: list[str], names: list[str]) -> None:
    """Refuse a name that is not among the columns present."""
    for name in names:
        if name not in present:
            shown = ", ".join(map(repr, present[:12]))
            raise ValueError(f"The data has no column {name!r}; it has {shown}.")


def split_columns(X: Any, name: str) -> tuple[list[Any], tuple[str, ...] | None]:
    """Give the columns of a table, a series or an array, and their names if any."""
    if (floats := _pandas_floats(X)) is not None:
        only = X.name if X.ndim == 1 else X.columns[0]
        return [floats], (only,) if isinstance(only, str) and only else None
    if not isinstance(X, np.ndarray | list):
        X = nw.from_native(X, allow_series=True, pass_through=True)
    if isinstance(X, nw.LazyFrame):
        X = X.collect()
    if isinstance(X, nw.DataFrame):
        names = X.columns
        columns: list[Any] = [X.get_column(each) for each in names]
    elif isinstance(X, nw.Series):
        columns, names = [X], [X.name]
    else:
        array = as_array(X, name)
        if array.ndim not in (1, 2):
            exact_numbers(array.ravel(), name)
            raise ValueError(
                f"{name} must have one or two dimensions; got shape {array.shape}."
            )
        return list(array.T) if array.ndim == 2 else [array], None
    named = any(isinstance(each, str) and each for each in names)
    return columns, tuple(map(str, names)) if named else None


def _pandas_floats(values: Any) -> Floats | None:
    """Give one pandas column of float64; wrapping it costs as much as a small fit."""
    pandas = sys.modules.get("pandas")
    if pandas is None or not isinstance(values, pandas.Series | pandas.DataFrame):
        return None
    dtypes = [values.dtype] if values.ndim == 1 else values.dtypes.tolist()
    return values.to_numpy().ravel() if dtypes == [np.dtype(np.float64)] else None


def feature_name(schema: Schema, j: int) -> str:
    """Name a feature in a message."""
    if schema.names is None and schema.n_features == 1:
        return "X"
    return f"Column {schema.names[j] if schema.names else j!r} of X"


def read_training(
    given: Arguments,
    drop: bool,
    layout: Layout | None = None,
    n_jobs: int | None = None,
) -> Training:
    """Convert and check rows. With ``layout`` they are one part of a larger set."""
    if given.y is None:
        raise ValueError(
            "This estimator requires y to be passed, but the target y is None."
        )
    raw, names = split_columns(given.X, "X")
    n = _check_size(given.X, raw)
    schema = Schema(len(raw), names)
    columns = [Column.of(c, feature_name(schema, j)) for j, c in enumerate(raw)]
    if (y_column := _pandas_floats(given.y)) is None or given.y.ndim > 1:
        y_column = as_column(given.y, "y")
    controls, control_names = _read_controls(given.controls, n, drop)
    if layout is None:
        layout = _describe(given, schema, raw, columns, y_column, control_names)
    elif control_names != layout.control_names:
        raise ValueError(
            "The levels of a control differ between parts. Give indicator columns."
        )
    values = [*measure(columns, layout), _read_response(y_column, n)]
    owned, ranges = _own(values, schema, drop, n_jobs if n > _MANY_ROWS else None)
    x, y = owned[:-1], owned[-1]
    w = given.sample_weight
    if w is not None:
        w = np.full(n, w) if np.isscalar(w) else w
        w = read_vector(w, "sample_weight", drop, n).copy()
    labels = None if given.by is None else read_labels(given.by, "by", n, drop)
    clusters = None
    if given.clusters is not None:
        clusters = factorize(read_labels(given.clusters, "clusters", n, drop))[1]
    rows = Rows(x, y, w, controls, clusters)
    exact_x = None
    if len(columns) == 1 and not layout.axes[0].is_plain:
        exact_x = np.array(columns[0].values)
    kept = _complete_rows(rows, labels) if drop else None
    if kept is not None:
        rows = rows.take(np.flatnonzero(kept))
        labels = None if labels is None else labels.filter(kept)
        exact_x = None if exact_x is None else exact_x[kept]
    rows = replace(rows, w=read_weights(rows.w, len(rows), allow_all_zero=True))
    if kept is None:
        vars(rows)["ranges"] = ranges
    return Training(rows, layout, labels, kept, exact_x)


def _check_size(X: Any, columns: list[Any]) -> int:
    n = len(columns[0]) if columns else len(X)
    if not (n and columns):
        what = "feature(s)" if n else "sample(s)"
        raise ValueError(
            f"X has 0 {what} (shape={(n, len(columns))}) while a minimum of 1 is "
            "required."
        )
    check_limit(
        "The number of features in X",
        len(columns),
        MAX_FEATURES,
        "Select the columns to bin or smooth over. Regressogram adjusts for further "
        "ones through controls=.",
    )
    return n


def _describe(
    given: Arguments,
    schema: Schema,
    raw: list[Any],
    columns: list[Column],
    y: Any,
    control_names: tuple[str, ...],
) -> Layout:
    labels = schema.labels if schema.names or len(raw) > 1 else ("x",)
    x_types = {_numpy_type(column) for column in raw}
    dtypes = {"x": x_types.pop() if len(x_types) == 1 else "float64"}
    dtypes["y"] = _numpy_type(y)
    if given.sample_weight is not None:
        dtypes["w"] = _numpy_type(as_column(given.sample_weight, "sample_weight"))
    return Layout(
        schema,
        tuple(map(Axis.of, columns, labels, strict=True)),
        _own_name(y) or _own_name(given.y) or "y",
        None if given.by is None else _own_name(as_column(given.by, "by")),
        control_names,
        dtypes,
    )


def _own_name(column: Any) -> str | None:
    name = getattr(column, "name", None)
    return name if isinstance(name, str) and name else None


def _numpy_type(column: Any) -> str:
    """Name the numpy type that holds a column's values; float64 for exotic ones."""
    name = str(column.dtype) if isinstance(column, nw.Series) else column.dtype.name
    name = name.lower().replace("boolean", "bool")
    known = name in np.sctypeDict and np.dtype(name).kind in "biuf"
    return str(name) if known else "float64"


def measure(columns: list[Column], layout: Layout) -> list[Floats]:
    """Put features on their scales. They may share the caller's memory."""
    return [
        for_kernels(axis.measure(column, feature_name(layout.schema, j)))
        for j, (axis, column) in enumerate(zip(layout.axes, columns, strict=True))
    ]


def refuse_gaps(values: Floats, name: str, drop: bool) -> None:
    """Raise on infinity, and on missing values unless they are to be dropped."""
    try:
        check_finite(values, name, drop)
    except ValueError as error:
        if "missing values" in str(error):
            error.args = (f'{error} Or pass missing="drop".',)
        raise


def _own(
    columns: list[Floats], schema: Schema, drop: bool, n_jobs: int | None
) -> tuple[Floats, Floats]:
    """Copy the features and then y into one array, and give their ranges too."""
    owned = np.empty((len(columns), columns[0].size))
    ranges = np.empty((len(columns), 2))
    finite = run_blocks(
        lambda j: copy_with_range(columns[j], owned[j], ranges[j]),
        range(len(columns)),
        n_jobs,
    )
    for j, values in enumerate(columns):
        if not finite[j]:
            name = feature_name(schema, j) if j < schema.n_features else "y"
            refuse_gaps(values, name, drop)
    return owned, ranges


def _read_response(column: Any, n: int) -> Floats:
    values = exact_numbers(column, "y")
    if values.dtype.kind == "f" and values.shape == (n,):
        return for_kernels(values)
    y = read_vector(values, "y", allow_nan=True, n_rows=n)
    if values.dtype.kind in "iu":
        integers = np.ma.compressed(values)
        with np.errstate(invalid="ignore"):
            rounded = integers.astype(np.float64).astype(integers.dtype) != integers
        if rounded.any():
            raise ValueError(
                f"y holds integers that float64 cannot hold, such as "
                f"{integers[rounded][0]}. Subtract an origin, or cast y to floats."
            )
    return y


def _read_controls(
    controls: Any, n: int, drop: bool
) -> tuple[Floats | None, tuple[str, ...]]:
    if controls is None:
        return None, ()
    columns, names = split_columns(controls, "controls")
    if not columns:
        return None, ()
    found: dict[str, Floats] = {}
    names = names or tuple(f"z{j}" for j in range(len(columns)))
    check_limit("The number of controls", len(columns), MAX_CONTROLS, "Use fewer.")
    for name, column in zip(names, columns, strict=True):
        label = f"Column {name!r} of controls"
        if isinstance(column, nw.Series) and column.dtype in (nw.Categorical, nw.Enum):
            levels, codes = factorize(read_labels(column, label, n, drop))
            count = len(found) + len(levels) - 1
            check_limit(
                "Controls and their levels", count, MAX_CONTROLS, "Merge levels."
            )
            for code, level in list(enumerate(levels))[len(levels) > 1 :]:
                found[f"{name}[{level}]"] = np.where(codes < 0, np.nan, codes == code)
        else:
            found[name] = read_vector(column, label, drop, n)
    return np.array(list(found.values())).reshape(-1, n).T, tuple(found)


def _complete_rows(rows: Rows, labels: Any) -> NDArray[np.bool_] | None:
    """Mark the rows with no gap, or give None if that is all of them."""
    gaps = np.isnan(rows.x).any(axis=0) | np.isnan(rows.y)
    if rows.w is not None:
        gaps |= np.isnan(rows.w)
    if rows.controls is not None:
        gaps |= np.isnan(rows.controls).any(axis=1)
    if rows.clusters is not None:
        gaps |= rows.clusters < 0
    if labels is not None:
        gaps |= labels.is_null().to_numpy()
    return ~gaps if gaps.any() else None
