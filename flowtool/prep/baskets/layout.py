"""The ways in which a table can hold transactions, and their detection."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

lazy import numpy as np

from flowtool.errors import Fix, FlowtoolError
from flowtool.language import tr
lazy from flowtool.data import Column, ColumnType, Role, Table, factorize_rows, get_missing_mask, to_string_array
lazy from flowtool.data.basket_detection import is_basket_sample
lazy from flowtool.data.roles.names import normalize_to_ascii_words

type LayoutName = Literal["columns", "flags", "purchases", "baskets"]

ITEM_TYPES = ColumnType.NUMERIC, ColumnType.NOMINAL, ColumnType.STRING
TRUE_LABELS = frozenset({"1", "true", "t", "yes", "y", "x", "có"})  # not translated
_FALSE_LABELS = frozenset({"0", "false", "f", "no", "n", "không"})  # not translated
_TEXT_TYPES = ColumnType.NOMINAL, ColumnType.STRING
_SAMPLE_ROWS = 2000
_MAX_BASKET_COLUMNS = 1000
_ITEM_SEPARATORS = ",;|"
_TRANSACTION_NAME = re.compile(  # not translated
    r"(?:ma |so )?(?:invoice|order|basket|transaction|trans|txn|receipt|bill|ticket|cart|tid|session|hoa ?don|hd|"
    r"don ?hang|giao ?dich)(?: ?(?:id|no|nr|num|number|code|key))?"
)
_ITEM_NAME = re.compile(  # not translated
    r"(?:ten |ma )?(?:(?:product|item|article|stock|sku|goods)s?(?: ?(?:name|description|desc|title|id|no|code))?|"
    r"description|san ?pham|sp|mat ?hang|hang(?: hoa)?)"
)


class BasketLayout(NamedTuple):
    name: LayoutName
    """ "columns": each cell is the item `column=value`. "flags": each column is an item, present or absent.
    "purchases": each row is one item of a transaction. "baskets": the cells of a row name its items."""
    columns: tuple[str, ...]
    """The columns that hold items."""
    transaction_column: str | None = None
    separator: str = ""
    """The separator of several items within one cell."""


def detect_basket_layout(
    table: Table,
    name: LayoutName | Literal["auto"],
    column_names: Sequence[str] | None,
    transaction_name: str | None,
    item_name: str | None,
    *,
    detects_flags: bool,
) -> BasketLayout:
    """Return the layout of `table`. The arguments that are None or "auto" are inferred from its first rows."""
    sample = table.slice_rows(range(min(len(table), _SAMPLE_ROWS)))
    columns = table.schema.pick(column_names, ITEM_TYPES)
    if column_names is None:
        columns = [c for c in table.schema if c.role in (Role.FEATURE, Role.CLASS) and c.type in ITEM_TYPES]
    is_named = transaction_name is not None or item_name is not None
    if name == "purchases" or (name == "auto" and (is_named or column_names is None)):
        transaction = table.schema[transaction_name] if transaction_name else _find_transaction_column(table, sample)
        item = table.schema[item_name] if item_name else _find_item_column(table, transaction)
        if transaction and item:
            return BasketLayout("purchases", (item.name,), transaction.name)
        if name == "purchases" or (is_named and not (item and _find_separator(sample, item))):
            raise FlowtoolError(
                tr("Choose the column that identifies the transaction, and the column that names the item."),
                fixes=[Fix(tr("Choose columns"), focus="item_column" if transaction else "transaction_column")],
            )
        columns = [item] if is_named and item else columns
    if name in ("auto", "baskets"):
        text_columns = [column for column in columns if column.type in _TEXT_TYPES]
        # Lists of items are often all different, which gives their column the role id.
        list_columns = table.schema.pick(table.schema.names if column_names is None else column_names)
        for column in list_columns if len(columns) <= 3 or name == "baskets" else ():
            if column.type in _TEXT_TYPES and (separator := _find_separator(sample, column)):
                return BasketLayout("baskets", (column.name,), separator=separator)
        item_columns = _find_basket_columns(sample, list_columns if column_names is None else columns)
        if item_columns or name == "baskets":
            chosen = columns if column_names and name == "baskets" else item_columns or text_columns or columns
            return _make_layout("baskets", chosen)
    if column_names is None:
        columns = [column for column in columns if column.type != ColumnType.STRING]
    has_flags = name == "flags" or (name == "auto" and detects_flags and _is_flag_table(sample, columns))
    return _make_layout("flags" if has_flags else "columns", columns)


def _make_layout(name: LayoutName, columns: Sequence[Column]) -> BasketLayout:
    if not columns:
        raise FlowtoolError(
            tr("There is no column to take items from."), fixes=[Fix(tr("Choose columns"), focus="columns")]
        )
    return BasketLayout(name, tuple(column.name for column in columns))


def has_flag_labels(column: Column) -> bool:
    """Return whether the labels of `column` mean present and absent, such as yes and no."""
    if any(label.casefold() not in TRUE_LABELS | _FALSE_LABELS for label in column.labels[:1]):
        return False  # without reading what may be very many labels
    labels = {label.casefold() for label in column.labels}
    return 0 < len(labels) <= 2 and labels <= TRUE_LABELS | _FALSE_LABELS and labels != {"x", "y"}


def _is_flag_table(sample: Table, columns: Sequence[Column]) -> bool:
    """Return whether all `columns` are flags or sparse quantities, or most of them are and are seldom set."""
    densities = []
    for column in columns:
        values = sample.cells(column.name)
        if has_flag_labels(column):
            true_codes = [code for code, label in enumerate(column.labels) if label.casefold() in TRUE_LABELS]
            densities.append(np.isin(values, true_codes).mean())
        elif column.type == ColumnType.NUMERIC and not (values < 0).any():
            density = (values > 0).mean()
            if density < 0.7 or (values[values > 0] == 1).all():
                densities.append(density)
    is_sparse = bool(3 * sum(densities) < len(densities))
    return len(densities) == len(columns) or (2 * len(densities) > len(columns) and is_sparse)


def _find_transaction_column(table: Table, sample: Table) -> Column | None:
    """Return a column whose values repeat and that is named like an invoice, or else is an id."""
    named = [column for column in table.schema if _TRANSACTION_NAME.fullmatch(normalize_to_ascii_words(column.name))]
    ids = [column for column in table.schema if column.role == Role.ID and not _has_item_name(column)]
    for column in (*named, *ids):
        rows = sample if _count_distinct(sample, column) < 0.9 * len(sample) else table  # the file may be shuffled
        if 1 < _count_distinct(rows, column) < 0.9 * np.count_nonzero(~get_missing_mask(rows.cells(column.name))):
            return column
    return None


def _count_distinct(table: Table, column: Column) -> int:
    return len(factorize_rows([table.cells(column.name)]).first_rows)


def _has_item_name(column: Column) -> bool:
    return _ITEM_NAME.fullmatch(normalize_to_ascii_words(column.name)) is not None


def _find_item_column(table: Table, transaction: Column | None) -> Column | None:
    """Return the column named like a product, preferably with names and not codes, or else the only other one."""
    others = [column for column in table.schema if column is not transaction and column.type in ITEM_TYPES]
    named = [column for column in others if _has_item_name(column)] or others * (len(table.schema) == 2)

    def is_code(column: Column) -> bool:
        has_code_name = re.search(r"(?:id|no|code|sku)$|^ma\b", normalize_to_ascii_words(column.name)) is not None
        return column.type == ColumnType.NUMERIC or has_code_name

    return min(named, key=is_code, default=None)


def _find_separator(sample: Table, column: Column) -> str:
    """Return the separator if the cells of `column` are lists of items, whose positions vary."""
    texts = [text for text in to_string_array(column, sample.cells(column.name)).to_pylist() if text]
    separator = max(_ITEM_SEPARATORS, key=lambda candidate: sum(candidate in text for text in texts))
    rows = [split_items(text, separator) for text in texts]
    return separator if 3 * sum(len(row) > 1 for row in rows) > len(rows) and is_basket_sample(rows) else ""


def split_items(text: str, separator: str) -> list[str]:
    """Return the items in `text`, such as "milk, bread" or "['milk', 'bread']"."""
    if not separator:
        return [text.strip()] if text.strip() else []
    return [item for part in text.strip().strip("[]{}").split(separator) if (item := part.strip().strip("'\""))]


def _find_basket_columns(sample: Table, columns: Sequence[Column]) -> list[Column]:
    """Return the columns that each row fills from the left with different items, or an empty list."""
    text_columns = [column for column in columns if column.type in _TEXT_TYPES]
    if not 2 <= len(text_columns) <= _MAX_BASKET_COLUMNS:
        return []
    is_missing = np.array([get_missing_mask(sample.cells(column.name)) for column in text_columns])
    if not is_missing.any() or (is_missing[:-1] & ~is_missing[1:]).any():
        return []
    value_sets = [set(column.labels) or set(sample.cells(column.name).to_pylist()) for column in text_columns]
    later_values = set().union(*value_sets[2:])
    while len(value_sets) > 2 and value_sets[0].isdisjoint(value_sets[1] | later_values):  # such as a basket's id
        del value_sets[0], text_columns[0]
    cells = [to_string_array(column, sample.cells(column.name)).to_pylist() for column in text_columns]
    return text_columns if is_basket_sample([list(filter(None, row)) for row in zip(*cells, strict=True)]) else []
