"""Relational joins of two tables on key columns."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

lazy import numpy as np
lazy from numpy.typing import NDArray

from flowtool import data
from flowtool.data import Column, ColumnType, ColumnValues, Table
from flowtool.data.block import concatenate_values
from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.prep.key_matching import KeyMatching, count_unequal_keys, normalize_key
from flowtool.utils import parallel
from flowtool.utils.allocation import allocate_array, make_index_range
from flowtool.utils.formatting import quote_value
from flowtool.utils.typing import Mask
lazy from flowtool.parsing.dictionary_array import DictionaryArray
lazy from flowtool.parsing.strict_cast import normalize_nfc_array
lazy from flowtool.prep.aggregation import join_aggregations
lazy from flowtool.prep.append import convert_values, unify_column_types
lazy from flowtool.prep.join_lineage import JoinSide, attach_join_lineage, name_right_columns
lazy from flowtool.prep.size_limits import validate_result_size
lazy from flowtool.utils.sorting import sort_indices_by_rank

type JoinType = Literal["left", "inner", "right", "outer"]
type _RowIndices = NDArray[np.intp]

_MIN_ENCODED_ROWS = 20_000


class JoinResult(NamedTuple):
    table: Table
    left_unmatched_count: int
    right_unmatched_count: int
    many_to_many: bool
    """True if some key occurs more than once in both tables."""
    merged_row_counts: dict[str, int]
    """By left key column, the number of matches whose two keys differ in case or spacing."""


class _JoinKey(NamedTuple):
    column: Column
    values: ColumnValues
    """The left table's values followed by the right table's."""
    comparison_values: ColumnValues
    has_merged_spellings: bool
    is_encoded_text: bool = False
    """Whether `column` is nominal only for the comparison, and the result has a string column."""

    def get_result_column_and_values(self) -> tuple[Column, ColumnValues]:
        if not self.is_encoded_text:
            return self.column, self.values
        return replace(self.column, type=ColumnType.STRING, labels=()), data.to_string_array(self.column, self.values)


def join_tables(
    left: Table,
    right: Table,
    key_pairs: Sequence[tuple[Column, Column]],
    how: JoinType,
    progress_callback: parallel.ProgressCallback,
    matching: KeyMatching = "auto",
    keeps_right_keys: bool = False,
) -> JoinResult:
    """Return the join of `left` and `right`, with the steps of both. As in SQL, a missing key matches nothing."""
    keys = {
        left_column.name: _concatenate_key_columns(left, left_column, right, right_column, matching)
        for left_column, right_column in key_pairs
    }
    groups, is_missing_key = _group_by_keys(list(keys.values()), progress_callback)
    left_groups = groups[: len(left)]
    right_groups = groups[len(left) :]
    left_sizes, right_sizes = (np.bincount(side, minlength=len(is_missing_key)) for side in (left_groups, right_groups))
    left_sizes[is_missing_key] = right_sizes[is_missing_key] = 0
    right_keys = {right_column.name for _, right_column in key_pairs}
    added_columns = [column for column in right.schema if keeps_right_keys or column.name not in right_keys]
    if (match_count := int(left_sizes @ right_sizes)) > len(groups):
        hint = tr(
            "The keys repeat in both tables: choose keys that are unique in one of them, or use Remove "
            "Duplicates first."
        )
        # + 4 for the arrays of row indices
        validate_result_size(match_count, len(left.schema) + len(added_columns) + 4, hint)
    progress_callback(0.5)
    if how == "right":
        right_rows, left_rows = _match_rows(right_groups, left_groups, left_sizes, keep_unmatched=True)
    else:
        left_rows, right_rows = _match_rows(left_groups, right_groups, right_sizes, keep_unmatched=how != "inner")
    if how == "outer":
        unmatched_right = np.flatnonzero(left_sizes[right_groups] == 0)
        left_rows = np.append(left_rows, np.full(len(unmatched_right), -1))
        right_rows = np.append(right_rows, unmatched_right)

    sources = [(column, left.cells(column.name), left_rows) for column in left.schema]
    if how in ("right", "outer"):
        key_rows = np.where(left_rows < 0, len(left) + right_rows, left_rows)
        sources = [
            (*keys[source[0].name].get_result_column_and_values(), key_rows) if source[0].name in keys else source
            for source in sources
        ]
    names = name_right_columns([column.name for column in added_columns], left)
    sources += [
        (replace(c, name=name), right.cells(c.name), right_rows) for c, name in zip(added_columns, names, strict=True)
    ]
    is_left_order = len(left_rows) == len(left) and (how == "left" or (left_rows == np.arange(len(left))).all())
    column_values = parallel.map_parallel(
        lambda source: source[1] if is_left_order and source[2] is left_rows else data.take_or_missing(*source[1:]),
        sources,
        progress_callback,
    )
    sides = (left.weights, left_rows), (right.weights, right_rows)
    weights = [np.append(side_weights, 1)[rows] for side_weights, rows in sides if side_weights is not None]
    joined = Table.from_columns(
        [source[0] for source in sources], column_values, np.prod(weights, axis=0) if weights else None, left.name
    )
    if left_sizes.max(initial=0) <= 1 and right_sizes.max(initial=0) <= 1:  # still one row for each group
        joined = replace(joined, group_keys=left.group_keys or (tuple(keys) if right.group_keys else ()))
    elif right_sizes.max() <= 1:
        joined = replace(joined, group_keys=left.group_keys)
    if left.aggregations or right.aggregations:
        joined = replace(joined, aggregations=join_aggregations(left, right, key_pairs, how))
    if left.steps or right.steps:
        left_side = JoinSide(left, left_rows, {name: name for name in left.schema.names})
        right_side = JoinSide(right, right_rows, {c.name: name for c, name in zip(added_columns, names, strict=True)})
        joined = attach_join_lineage(joined, left_side, right_side, keys.keys(), progress_callback)
    return JoinResult(
        joined,
        len(left) - int(left_sizes @ (right_sizes > 0)),
        len(right) - int(right_sizes @ (left_sizes > 0)),
        bool(((left_sizes > 1) & (right_sizes > 1)).any()),
        _count_merged_spellings(keys, len(left), left_rows, right_rows),
    )


def _group_by_keys(keys: Sequence[_JoinKey], progress_callback: parallel.ProgressCallback) -> tuple[_RowIndices, Mask]:
    """Return the group of each row of both tables, and whether each group has a missing key. A group may be empty."""
    if len(keys) == 1 and keys[0].column.type == ColumnType.NOMINAL:  # its codes already identify the groups
        codes, group_count = keys[0].comparison_values, len(keys[0].column.labels) + 1
        return np.add(codes, 1, out=allocate_array(len(codes), np.intp)), np.arange(group_count) == 0
    groups, first_rows = data.factorize_rows([key.comparison_values for key in keys], progress_callback)
    missing_masks = [data.get_missing_mask(data.take_values(key.comparison_values, first_rows)) for key in keys]
    return groups, np.logical_or.reduce(missing_masks)


def _count_merged_spellings(
    keys: dict[str, _JoinKey], left_row_count: int, left_rows: _RowIndices, right_rows: _RowIndices
) -> dict[str, int]:
    counts = {}
    for name, key in keys.items():
        if key.has_merged_spellings:
            is_match = (left_rows >= 0) & (right_rows >= 0)
            sides = left_rows[is_match], left_row_count + right_rows[is_match]
            counts[name] = count_unequal_keys(*(data.take_values(key.values, rows) for rows in sides))
    return {name: count for name, count in counts.items() if count}


def _concatenate_key_columns(
    left: Table, left_column: Column, right: Table, right_column: Column, matching: KeyMatching
) -> _JoinKey:
    types = {left_column.type, right_column.type}
    if types == {ColumnType.NUMERIC, ColumnType.DATE}:
        raise FlowtoolError(
            tr(
                "The key {left_key} is {left_type}, but {right_key} on the right is {right_type}. Choose other "
                "keys, or give them one type with Edit Columns.",
                left_key=quote_value(left_column.name),
                left_type=tr(left_column.type),
                right_key=quote_value(right_column.name),
                right_type=tr(right_column.type),
            )
        )
    if encoded := _try_encode_text_keys((left_column, right_column), (left, right)):
        normalized = normalize_key(*encoded, matching, len(left))
        return _JoinKey(*encoded, normalized, normalized is not encoded[1], ColumnType.STRING in types)
    column = unify_column_types([left_column, right_column])
    values = concatenate_values(
        [convert_values(c, table.cells(c.name), column) for table, c in ((left, left_column), (right, right_column))]
    )
    # Spreadsheets convert the id 007 to the number 7, so ignore leading zeros when matching numbers to text.
    if len(types) > 1 and ColumnType.NUMERIC in types:
        return _JoinKey(column, values, data.arrow.strip_insignificant_zeros(values), False)
    normalized = normalize_key(column, values, matching, len(left))
    return _JoinKey(column, values, normalized, normalized is not values)


def _try_encode_text_keys(columns: Sequence[Column], tables: Sequence[Table]) -> tuple[Column, ColumnValues] | None:
    """Return one nominal column for both keys and the codes of both tables, if the longer table's key is nominal.

    Each label is then compared once, not once for each row.
    """
    longest_index = int(len(tables[1]) > len(tables[0]))
    if (
        len(tables[longest_index]) < _MIN_ENCODED_ROWS
        or columns[longest_index].type != ColumnType.NOMINAL
        or columns[1 - longest_index].type not in (ColumnType.NOMINAL, ColumnType.STRING)
    ):
        return None
    arrays = [
        DictionaryArray(data.arrow.from_strings(column.labels), table.cells(column.name))
        if column.type == ColumnType.NOMINAL
        else DictionaryArray(table.cells(column.name))
        for column, table in zip(columns, tables, strict=True)
    ]
    # Two nominal columns also match labels in different Unicode forms, which `unify_column_types` handles.
    if columns[0].type == columns[1].type and any(
        normalize_nfc_array(a.dictionary) is not a.dictionary for a in arrays
    ):
        return None
    merged = DictionaryArray.merge(arrays)
    return replace(columns[0], type=ColumnType.NOMINAL, labels=data.arrow.to_labels(merged.dictionary)), merged.codes


def _match_rows(
    groups: _RowIndices, other_groups: _RowIndices, other_sizes: _RowIndices, keep_unmatched: bool
) -> tuple[_RowIndices, _RowIndices]:
    """Return the index pairs of rows in the same group, in the row order of `groups`.

    With `keep_unmatched`, a row without a match is paired with -1.
    """
    if other_sizes.max(initial=0) <= 1:
        row_by_group = np.full(len(other_sizes), -1)
        row_by_group[other_groups] = np.arange(len(other_groups))
        row_by_group[other_sizes == 0] = -1
        other_rows = data.take_values(row_by_group, groups)
        return (
            (make_index_range(len(groups)), other_rows)
            if keep_unmatched
            else (np.flatnonzero(other_rows >= 0), other_rows[other_rows >= 0])
        )
    matchable = np.flatnonzero(other_sizes[other_groups])
    sorted_rows = matchable[sort_indices_by_rank(other_groups[matchable])]
    match_counts = other_sizes[groups]
    repeats = np.maximum(match_counts, int(keep_unmatched))
    rows = np.repeat(np.arange(len(groups)), repeats)
    starts = (other_sizes.cumsum() - other_sizes)[groups] - (repeats.cumsum() - repeats)
    return rows, np.where(
        match_counts[rows] > 0, sorted_rows.take(starts[rows] + np.arange(len(rows)), mode="clip"), -1
    )
