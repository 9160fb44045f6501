"""Group-by aggregation. A row of weight 2 counts as two rows, and missing values are ignored."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from flowtool.data import (
    Block,
    Column,
    ColumnType,
    ColumnValues,
    Role,
    Table,
    factorize_rows,
    get_missing_mask,
    take_or_missing,
    take_values,
)
from flowtool.data.block import concatenate_values
from flowtool.prep.group_reduction import ReducedGroups, factorize_block, reduce_groups, sample_keys
from flowtool.prep.key_matching import KeyMatching, MatchedGroups
from flowtool.utils import parallel
from flowtool.utils.sorting import sort_indices_by_rank

type Array = NDArray[Any]

_NAT_INT64 = np.iinfo(np.int64).min
_MERGE_FUNCTIONS = {"count": "sum", **{name: name for name in ("sum", "mean", "min", "max", "first", "last")}}
"""The function that combines the results of several blocks, for each function that has one."""
_PROBE_ROWS = 20_000
_MIN_ROWS_PER_LARGE_GROUP = 20


class AggregateSpec(NamedTuple):
    """One output column of a group-by: `function` applied to `column`."""

    name: str
    function: str
    column: Column | None
    """None to count rows."""


class _GroupedValues(NamedTuple):
    """The non-missing values of one aggregate's input, with their group indices and weights."""

    groups: Array
    group_count: int
    """Includes groups that have no remaining row."""
    values: ColumnValues
    weights: Array | None

    def sum_by_group(self, weights: Array | None) -> Array:
        return np.bincount(self.groups, weights, self.group_count).astype(np.float64, copy=False)


def aggregate_groups(
    table: Table,
    keys: Sequence[Column],
    aggregates: Sequence[AggregateSpec],
    progress_callback: parallel.ProgressCallback,
    matching: KeyMatching = "auto",
) -> tuple[Table, dict[str, int]]:
    """Return a new source table with one row per group, in order of first appearance, and `merged_row_counts`.

    If `keys` is empty, all rows form one group.
    """

    def compute_aggregates(block: Block, groups: MatchedGroups, callback: parallel.ProgressCallback) -> list[Any]:
        return parallel.map_parallel(
            lambda spec: aggregate_block(spec.function, spec.column, block, groups.codes, len(groups.first_rows)),
            aggregates,
            callback,
        )

    if (
        table.is_out_of_core
        and all(a.function in _MERGE_FUNCTIONS for a in aggregates)
        and _has_few_groups(table, keys)
    ):
        reduced = _merge_block_aggregates(table, keys, aggregates, matching, progress_callback)
    else:
        names = [aggregate.column.name for aggregate in aggregates if aggregate.column]
        reduced = reduce_groups(table, keys, names, compute_aggregates, progress_callback, matching)
    columns = [*(replace(key, role=Role.ID) for key in keys), *map(_make_output_column, aggregates)]
    result = Table.from_columns(columns, [*reduced.key_values, *reduced.results], name=table.name)
    return result, reduced.merged_row_counts


def aggregate_block(
    function: str, column: Column | None, block: Block, groups: Array, group_count: int
) -> ColumnValues:
    """Return `function` of `column` for each group. `groups` holds the group index of each row of `block`."""
    with np.errstate(all="ignore"):
        return _compute_aggregate(function, _select_valid_rows(block, column, groups, group_count))


def _make_output_column(aggregate: AggregateSpec) -> Column:
    if aggregate.column is None or aggregate.function in ("count", "distinct"):
        return Column(aggregate.name, ColumnType.NUMERIC)
    role = aggregate.column.role if aggregate.function in ("first", "last", "mode") else Role.FEATURE
    return replace(aggregate.column, name=aggregate.name, role=role)


def _has_few_groups(table: Table, keys: Sequence[Column]) -> bool:
    """Return whether the first rows suggest groups so large that one of them may not fit in memory."""
    head = table.slice_rows(range(min(len(table), _PROBE_ROWS))).whole()
    group_count = len(factorize_block(head, keys, "exact", parallel.ignore_progress).first_rows)
    return group_count * _MIN_ROWS_PER_LARGE_GROUP <= len(head)


def _merge_block_aggregates(
    table: Table,
    keys: Sequence[Column],
    aggregates: Sequence[AggregateSpec],
    matching: KeyMatching,
    progress_callback: parallel.ProgressCallback,
) -> ReducedGroups:
    """Aggregate each block, and then their results. The last digits of a sum depend on the blocks."""

    def aggregate_partially(block: Block) -> list[ColumnValues]:
        codes, first_rows, _ = factorize_block(block, keys, "exact", parallel.ignore_progress)
        columns = [np.bincount(codes, None, len(first_rows))]
        columns += [take_values(block.cells[key.name], first_rows) for key in keys]
        for aggregate in aggregates:
            for function in aggregate.function, "count":
                columns.append(aggregate_block(function, aggregate.column, block, codes, len(first_rows)))
        return columns

    partials = zip(*table.map(aggregate_partially, progress_callback), strict=True)
    row_counts, *columns = map(concatenate_values, partials)
    key_block = Block({key.name: columns.pop(0) for key in keys}, row_counts)
    codes, first_rows, _ = factorize_block(key_block, keys, matching, progress_callback, sample_keys(table, keys))
    results = []
    for aggregate, values, counts in zip(aggregates, columns[::2], columns[1::2], strict=True):
        block = Block({aggregate.name: values}, row_counts, counts if aggregate.function == "mean" else None)
        function, column = _MERGE_FUNCTIONS[aggregate.function], _make_output_column(aggregate)
        results.append(aggregate_block(function, column, block, codes, len(first_rows)))
    spellings = {name: factorize_rows([values]).codes for name, values in key_block.cells.items()}
    merged_counts = {name: int(row_counts[s != s[first_rows[codes]]].sum()) for name, s in spellings.items()}
    key_values = [take_values(values, first_rows) for values in key_block.cells.values()]
    return ReducedGroups(key_values, results, {name: count for name, count in merged_counts.items() if count})


def _select_valid_rows(block: Block, column: Column | None, groups: Array, group_count: int) -> _GroupedValues:
    values = groups if column is None else block.cells[column.name]
    weights = block.weights
    is_excluded = get_missing_mask(values)
    if weights is not None:
        is_excluded = is_excluded | (weights == 0)
    if not is_excluded.any():
        return _GroupedValues(groups, group_count, values, weights)
    valid_rows = np.flatnonzero(~is_excluded)
    return _GroupedValues(
        groups.take(valid_rows), group_count, take_values(values, valid_rows), take_values(weights, valid_rows)
    )


def _compute_aggregate(function: str, rows: _GroupedValues) -> ColumnValues:
    match function:
        case "count":
            return rows.sum_by_group(rows.weights)
        case "first" | "last":
            return take_or_missing(
                rows.values, _find_first_or_last_rows(rows.groups, rows.group_count, last=function == "last")
            )
        case "distinct":
            return count_distinct_per_group(rows.groups, rows.group_count, rows.values)
        case "mode":
            return _compute_weighted_group_modes(rows)
    if rows.values.dtype.kind != "M":
        return _compute_numeric_aggregate(function, rows)
    timestamps = _compute_numeric_aggregate(
        function, rows._replace(values=rows.values.view(np.int64).astype(np.float64))
    )
    return np.where(np.isnan(timestamps), _NAT_INT64, np.rint(timestamps).astype(np.int64)).view("datetime64[ms]")


def _find_first_or_last_rows(groups: Array, group_count: int, last: bool) -> Array:
    """Return the index of each group's first row, or its last row if `last` is true. -1 for an empty group."""
    row_indices = np.full(group_count, -1 if last else len(groups))
    (np.maximum if last else np.minimum).at(row_indices, groups, np.arange(len(groups)))
    return np.where(row_indices < len(groups), row_indices, -1)


def count_distinct_per_group(groups: Array, group_count: int, values: ColumnValues) -> Array:
    """Count the different `values`, none of which may be missing, in each group."""
    has_label_codes = isinstance(values, np.ndarray) and values.dtype.kind == "i"
    codes = values if has_label_codes else factorize_rows([values]).codes
    value_bits = int(codes.max(initial=0)).bit_length()
    packed_pairs = groups << value_bits
    packed_pairs |= codes
    packed_pairs.sort()
    is_first = np.append(True, packed_pairs[1:] != packed_pairs[:-1])[: len(groups)]
    return np.bincount(packed_pairs[is_first] >> value_bits, None, group_count).astype(np.float64)


def _compute_weighted_group_modes(rows: _GroupedValues) -> ColumnValues:
    """Return the weighted mode of each group. Among tied values, the first to appear is chosen."""
    pair_indices, first_rows = factorize_rows([rows.groups, rows.values])
    weights = np.bincount(pair_indices, rows.weights).astype(np.float64)
    groups = rows.groups[first_rows]
    max_weights = np.zeros(rows.group_count)
    np.maximum.at(max_weights, groups, weights)
    mode_pairs = np.flatnonzero(weights == max_weights[groups])
    return take_or_missing(
        rows.values,
        np.append(first_rows[mode_pairs], -1)[
            _find_first_or_last_rows(groups[mode_pairs], rows.group_count, last=False)
        ],
    )


def _compute_numeric_aggregate(function: str, rows: _GroupedValues) -> Array:
    if function == "median":
        return _compute_group_medians(rows)
    if function in ("min", "max"):
        initial = np.inf if function == "min" else -np.inf
        extremes = np.full(rows.group_count, initial)
        (np.minimum if function == "min" else np.maximum).at(extremes, rows.groups, rows.values)
        return np.where(rows.sum_by_group(None) > 0, extremes, np.nan) if (extremes == initial).any() else extremes
    sums = rows.sum_by_group(rows.values if rows.weights is None else rows.values * rows.weights)
    return sums if function == "sum" else sums / rows.sum_by_group(rows.weights)


def _compute_group_medians(rows: _GroupedValues) -> Array:
    sizes = np.bincount(rows.groups, None, rows.group_count)
    starts = np.cumsum(sizes) - sizes
    medians = np.full(rows.group_count, np.nan)
    order = sort_indices_by_rank(rows.groups)
    values = rows.values.take(order)
    weights = None if rows.weights is None else rows.weights.take(order)
    # Groups of equal size are sorted together, as the rows of a matrix. There are fewer than √(2 × rows) distinct
    # sizes.
    size_order = sort_indices_by_rank(sizes)
    for same_size_groups in np.split(size_order, np.flatnonzero(np.diff(sizes[size_order])) + 1):
        if len(same_size_groups) and (size := sizes[same_size_groups[0]]):
            indices = starts[same_size_groups, None] + np.arange(size)
            medians[same_size_groups] = _compute_row_medians(
                values.take(indices), None if weights is None else weights.take(indices)
            )
    return medians


def _compute_row_medians(values: Array, weights: Array | None) -> Array:
    """Return the weighted median of each row of the matrix `values`.

    If the weight splits evenly between two adjacent values, the median is their midpoint.
    """
    if weights is None:
        values.sort()
        return np.asarray((values[:, (values.shape[1] - 1) // 2] + values[:, values.shape[1] // 2]) / 2)
    order = values.argsort(kind="stable")
    row_indices = np.arange(len(values))
    cumulative_weights = np.take_along_axis(weights, order, 1).cumsum(axis=1)
    low, high = (
        np.argmax(cumulative_weights >= cumulative_weights[:, -1:] * (0.5 + tolerance), axis=1)
        for tolerance in (-1e-12, 1e-12)
    )
    return np.asarray(
        (values[row_indices, order[row_indices, low]] + values[row_indices, order[row_indices, high]]) / 2
    )
