"""Read training rows that come in parts: Dask collections and large LazyFrames."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pliant_core.partitions import (
    Partitioned,
    collect_if_small,
    is_dask,
    is_lazy_frame,
    is_partitioned,
    partition,
)
from rgram.curve import Extent, Rows
from rgram.inputs import (
    Arguments,
    Layout,
    Training,
    column_names,
    look_up,
    read_training,
    require_columns,
)
from rgram.labels import factorize, positions_by_code


class Survey(NamedTuple):
    """The rows received, and the extent and largest weight of each group."""

    n_received: int
    groups: dict[Any, tuple[Extent, float]]


def extent_of(rows: Rows) -> Extent:
    """Measure some rows."""
    return Extent(len(rows), *rows.ranges[:-1].T.copy())


def join_extents(a: Extent, b: Extent) -> Extent:
    """Give the extent of two sets of rows together."""
    low, high = np.minimum(a.low, b.low), np.maximum(a.high, b.high)
    return Extent(a.n_rows + b.n_rows, low, high)


def columns_of(table: Any) -> list[str]:
    """List the columns of a LazyFrame or a Dask frame."""
    return list(table.collect_schema() if is_lazy_frame(table) else table.columns)


def narrow(given: Arguments, data: Any) -> tuple[Arguments, Any]:
    """Keep the columns in use, and collect a LazyFrame that is then small."""
    if is_partitioned(data):
        require_columns(columns_of(data), names := given.names())
        data = data[names] if is_dask(data) else data.select(names)
        data = collect_if_small(data, None)[0]
    elif is_lazy_frame(given.X):
        given = given._replace(X=collect_if_small(given.X, None)[0])
    return given, data


def read_parts(
    given: Arguments, data: Any, drop: bool, n_jobs: int | None
) -> tuple[Partitioned, Layout, Survey]:
    """Give parts of clean training rows, after one pass that checks and counts them."""
    if given.clusters is not None:
        raise ValueError(
            "clusters needs the rows in memory. Collect the data, or leave it out."
        )
    in_data = is_partitioned(data)
    by_name = given._fields if in_data else ("by", "controls")
    for name in by_name:
        if (value := getattr(given, name)) is not None and not column_names(value):
            raise ValueError(f"With data read in parts, give {name} as a column name.")
    if in_data:
        raw = partition(data, None, None, n_jobs)
    else:
        raw = partition(given.X, given.y, given.sample_weight, n_jobs)
        given = given._replace(X=None, y=None, sample_weight=None)
    arguments = raw.map(partial(_part_arguments, given, in_data))
    layout = arguments.map(partial(_part_layout, drop)).first()
    parts = arguments.map(partial(read_training, drop=drop, layout=layout))
    survey = parts.reduce(_survey, _join_surveys)
    if not survey.groups:
        raise ValueError("Every row has a missing value, so none is left to fit.")
    return parts, layout, survey


def group_rows(label: Any, part: Training) -> Rows | None:
    """Give a part's rows in one group, or all of them if ``label`` is None."""
    rows = part.rows
    if label is not None:
        rows = rows.take(np.flatnonzero((part.labels == label).to_numpy()))
    return rows if len(rows) else None


def _part_arguments(given: Arguments, in_data: bool, part: Any) -> Arguments:
    X, y, weights = part
    if in_data:
        return look_up(given, X)
    return look_up(given._replace(X=X, y=y, sample_weight=weights), None)


def _part_layout(drop: bool, given: Arguments) -> Layout | None:
    found = read_training(given, drop)
    return found.layout if len(found.rows) else None


def _survey(part: Training) -> Survey:
    rows = part.rows
    groups = {None: rows} if len(rows) else {}
    if groups and part.labels is not None:
        levels, codes = factorize(part.labels)
        pieces = map(rows.take, positions_by_code(codes, len(levels)))
        groups = dict(zip(levels, pieces, strict=True))
    return Survey(
        len(rows if part.kept is None else part.kept),
        {
            label: (extent_of(each), largest_weight(each))
            for label, each in groups.items()
        },
    )


def largest_weight(rows: Rows) -> float:
    """Give the largest weight, which is 1 for unweighted rows."""
    return 1.0 if rows.w is None else float(rows.w.max())


def _join_surveys(a: Survey, b: Survey) -> Survey:
    groups = a.groups | b.groups
    for label in a.groups.keys() & b.groups.keys():
        (first, weight), (second, other) = a.groups[label], b.groups[label]
        groups[label] = join_extents(first, second), max(weight, other)
    return Survey(a.n_received + b.n_received, groups)
