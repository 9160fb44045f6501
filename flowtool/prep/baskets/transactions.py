"""The items of each transaction of a table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from flowtool.data import (
    Column,
    ColumnType,
    ColumnValues,
    Table,
    factorize_rows,
    get_missing_mask,
    take_values,
    to_string_array,
)
from flowtool.prep.baskets.layout import TRUE_LABELS, BasketLayout, has_flag_labels, split_items
from flowtool.prep.discretization import DiscretizeStep
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import IndexArray, LabelArray, Mask

BIN_COUNT = 3
_MAX_UNBINNED_VALUES = 6


@dataclass(frozen=True, eq=False)
class Transactions:
    item_names: list[str]
    """In column order, then label order."""
    item_columns: list[str]
    """The name of the column in which each item first occurs."""
    entry_transactions: LabelArray
    """With `entry_items`, one pair of indices for each occurrence of an item. A pair may repeat."""
    entry_items: LabelArray
    row_transactions: LabelArray
    """The transaction of each row of the table, or -1."""
    transaction_count: int
    binned_columns: list[str]

    def match_rows(self, items: Sequence[int]) -> Mask:
        """Return the mask of the table's rows whose transaction contains all of `items`."""
        matches = np.ones(self.transaction_count + 1, bool)
        for item in items:
            has_item = np.zeros_like(matches)
            has_item[self.entry_transactions[self.entry_items == item]] = True
            matches &= has_item
        return matches[self.row_transactions]


def extract_transactions(
    table: Table,
    layout: BasketLayout,
    skips_first_label: bool,
    progress_callback: ProgressCallback,
    positive_label_index: int | None = None,
) -> Transactions:
    """Read `table` in `layout`. With `skips_first_label`, as with Weka's -Z, a column's first label is no item.

    With `positive_label_index`, as in FPGrowth, only that label of a column with two labels is an item.
    """
    rows, row_transactions = table.whole(), np.arange(len(table), dtype=np.int32)
    if layout.transaction_column is not None:
        transaction_column = table.schema[layout.transaction_column]
        row_transactions = _factorize(transaction_column, rows.cells[transaction_column.name], progress_callback)[0]
    indices_by_name: dict[str, int] = {}
    item_columns, binned_columns = list[str](), list[str]()
    transaction_parts, item_parts = [np.empty(0, np.int32)], [np.empty(0, np.int32)]
    for name in layout.columns:
        progress_callback()
        column = table.schema[name]
        values = rows.cells[column.name]
        if layout.name in ("purchases", "baskets"):
            codes, labels = _factorize(column, values, progress_callback)
            names_by_code = [split_items(label, layout.separator) for label in labels]
        elif layout.name == "flags" and (is_set := _read_flags(column, values)) is not None:
            codes, names_by_code = is_set.astype(np.int32), [[], [column.name]]
        else:
            codes, labels, is_binned = _discretize(table, column, values, progress_callback)
            binned_columns += [column.name] * is_binned
            names_by_code = [[f"{column.name}{' ' if is_binned else '='}{label}"] for label in labels]
            if skips_first_label and labels:
                names_by_code[0] = []
            if positive_label_index is not None and len(labels) == 2:
                names_by_code[1 - positive_label_index] = []
        items_by_code = [
            [indices_by_name.setdefault(n, len(indices_by_name)) for n in names] for names in names_by_code
        ]
        item_columns += [column.name] * (len(indices_by_name) - len(item_columns))
        for row_indices, items in _expand_codes(np.where(row_transactions < 0, -1, codes), items_by_code):
            transaction_parts.append(row_transactions[row_indices])
            item_parts.append(items)
    return Transactions(
        list(indices_by_name),
        item_columns,
        np.concatenate(transaction_parts),
        np.concatenate(item_parts),
        row_transactions,
        int(row_transactions.max(initial=-1)) + 1,
        binned_columns,
    )


def _expand_codes(codes: LabelArray, items_by_code: list[list[int]]) -> Iterator[tuple[IndexArray, LabelArray]]:
    """Yield the rows that have a first item with those items, then the same for the second item, and so on."""
    lengths = np.array([*map(len, items_by_code), 0])
    starts = np.cumsum(lengths) - lengths
    all_items = np.array([item for items in items_by_code for item in items], np.int32)
    row_indices, position = np.flatnonzero((lengths > 0)[codes]), 0
    while len(row_indices):
        row_codes = codes[row_indices]
        yield row_indices, all_items[starts[row_codes] + position]
        position += 1
        row_indices = row_indices[(lengths > position)[row_codes]]


def _factorize(
    column: Column, values: ColumnValues, progress_callback: ProgressCallback
) -> tuple[LabelArray, Sequence[str]]:
    """Return codes (-1 for missing) and the text of each, for only the values that occur."""
    groups = factorize_rows([values], progress_callback)
    unique_values = take_values(values, groups.first_rows)
    is_present = ~get_missing_mask(unique_values)
    labels = to_string_array(column, take_values(unique_values, np.flatnonzero(is_present))).to_pylist()
    return np.where(is_present, np.cumsum(is_present) - 1, -1).astype(np.int32)[groups.codes], labels


def _read_flags(column: Column, values: ColumnValues) -> Mask | None:
    """Return where the item `column` is present, or None if it is neither a flag nor a quantity."""
    if has_flag_labels(column):
        return np.asarray(np.array([*(label.casefold() in TRUE_LABELS for label in column.labels), False])[values])
    if column.type != ColumnType.NUMERIC:
        return None
    is_set = np.asarray(values > 0)
    return None if (values < 0).any() or (is_set.all() and (values != 1).any()) else is_set


def _discretize(
    table: Table, column: Column, values: ColumnValues, progress_callback: ProgressCallback
) -> tuple[LabelArray, Sequence[str], bool]:
    """Return the codes and labels of `column`, and whether they are bins of equal frequency."""
    if column.type == ColumnType.NOMINAL:
        return values, column.labels, False
    if column.type != ColumnType.NUMERIC:
        return *_factorize(column, values, progress_callback), False
    numbers = np.unique(values[~np.isnan(values)])
    if len(numbers) <= _MAX_UNBINNED_VALUES:
        codes = np.where(np.isnan(values), -1, np.searchsorted(numbers, values)).astype(np.int32)
        return codes, to_string_array(column, numbers).to_pylist(), False
    step = DiscretizeStep.fit_equal_frequency(table, [column], BIN_COUNT, progress_callback)
    labels = [f"∈ {label}" if label.startswith("(") else label for label in step.transform_column(column).labels]
    return step.transform_values(column, values), labels, True
