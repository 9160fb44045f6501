"""Read must-link and cannot-link constraints from a user-written table of row pairs."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Literal, NamedTuple

lazy import numpy as np

from flowtool.errors import FlowtoolError
from flowtool.language import format_number, mark_translatable, tr
from flowtool.utils.formatting import quote_value
from flowtool.utils.parallel import ProgressCallback, split_range
from flowtool.utils.setting_names import format_setting
from flowtool.utils.typing import IndexArray
lazy from flowtool.data import Column, ColumnType, Table, normalize_nfc, to_string_array
lazy from nodes.clusterers._base.row_labels import find_id_column

PairKind = Literal["column", "must", "cannot"]
RowReferenceMode = Literal["auto", "id", "number"]

_MUST_LINK_WORDS = "must", "mustlink", "ml", "together", "same", "yes", "true", "1", "phải", "cùng", "có"
_CANNOT_LINK_WORDS = (
    "cannot",
    "cannotlink",
    "cant",
    "cl",
    "apart",
    "different",
    "no",
    "false",
    "0",
    "-1",
    "không",
    "khác",
)
_IS_MUST_LINK_BY_WORD = dict.fromkeys(_MUST_LINK_WORDS, True) | dict.fromkeys(_CANNOT_LINK_WORDS, False)
_NON_WORD_PATTERN = re.compile(r"(?!^-1$)[\W_]")
_ROW_NUMBER_PATTERN = re.compile(r"[0-9]{1,15}")
_VALUES_PER_PROGRESS_UPDATE = 20_000

StringList = list[str]


class PairConstraints(NamedTuple):
    must_link: IndexArray
    cannot_link: IndexArray
    """Like `must_link`, row indices into the data, of shape (pairs, 2)."""
    id_column: str | None
    """The column whose ids identified the rows, or None if row numbers did."""


def read_pair_constraints(
    pairs: Table,
    data: Table,
    pair_kind: PairKind,
    reference_mode: RowReferenceMode,
    id_column: str | None,
    progress_callback: ProgressCallback,
) -> PairConstraints:
    texts_by_column = {column: _read_column_texts(pairs, column, progress_callback) for column in pairs.schema}
    is_must_link = _pop_must_link_flags(texts_by_column, pair_kind, len(pairs))
    row_references = [reference for pair in zip(*list(texts_by_column.values())[:2], strict=True) for reference in pair]
    if "" in row_references:
        raise FlowtoolError(
            tr("Pair {number} names only one row. Fill it in.", number=row_references.index("") // 2 + 1)
        )
    rows, id_column = _resolve_row_references(row_references, data, reference_mode, id_column, progress_callback)
    row_pairs = np.array(rows, np.int64).reshape(-1, 2)
    return PairConstraints(row_pairs[is_must_link], row_pairs[~is_must_link], id_column)


def _read_column_texts(table: Table, column: Column, progress_callback: ProgressCallback) -> StringList:
    values, texts = to_string_array(column, table.cells(column.name)), []
    for chunk in split_range(len(values), _VALUES_PER_PROGRESS_UPDATE):
        progress_callback()
        texts += [normalize_nfc(text or "").strip() for text in values[chunk].to_pylist()]
    return texts


def _pop_must_link_flags(texts_by_column: dict[Column, StringList], pair_kind: PairKind, pair_count: int) -> np.ndarray:
    """Return whether each pair is a must-link, and remove the column that specifies it from `texts_by_column`."""
    if len(texts_by_column) < (3 if pair_kind == "column" else 2):
        raise FlowtoolError(
            tr(
                'The pairs need three columns: one row, the other row, and "must" or "cannot". With only the first '
                "two, set {setting}.",
                setting=format_setting("pair_kind", mark_translatable("The pairs are")),
            )
        )
    if pair_kind != "column":
        return np.full(pair_count, pair_kind == "must")
    first, _, third, *others = texts_by_column
    # The link type usually follows the two row columns. A numeric first column holds rows, even if all are 1.
    candidate_columns = [third, *others, *([] if first.type == ColumnType.NUMERIC else [first])]
    column = next(
        (
            c
            for c in candidate_columns
            if any(_parse_is_must_link(text) is not None for text in texts_by_column[c][:100])
        ),
        third,
    )
    link_types = list(map(cache(_parse_is_must_link), texts_by_column[column]))
    if None in link_types:
        raise FlowtoolError(
            tr(
                'Pair {number} says {word} in column {column}. Write "must" or "cannot".',
                number=link_types.index(None) + 1,
                word=quote_value(texts_by_column[column][link_types.index(None)]),
                column=quote_value(column.name),
            )
        )
    del texts_by_column[column]
    return np.array(link_types, bool)


def _parse_is_must_link(text: str) -> bool | None:
    """Return True for a must-link word, False for a cannot-link word, and None for any other text."""
    return _IS_MUST_LINK_BY_WORD.get(_NON_WORD_PATTERN.sub("", text.casefold()))


def _resolve_row_references(
    row_references: StringList,
    data: Table,
    reference_mode: RowReferenceMode,
    id_column: str | None,
    progress_callback: ProgressCallback,
) -> tuple[list[int], str | None]:
    """Convert ids or one-based row numbers to row indices. Also return the name of the id column used, or None."""
    id_source = None if reference_mode == "number" else find_id_column(data, id_column)
    if id_source is None and reference_mode == "id":
        raise FlowtoolError(
            tr(
                "The data has no id column. Set {setting} to the column that the pairs refer to.",
                setting=format_setting("id_column", mark_translatable("Id column")),
            )
        )
    if id_source is not None:
        ids = _read_column_texts(*id_source, progress_callback)
        may_be_row_numbers = (
            reference_mode == "auto"
            and not id_column
            and all(
                map(_ROW_NUMBER_PATTERN.fullmatch, _iter_with_cancellation_checks(row_references, progress_callback))
            )
        )
        # 7 may refer to the id 007, in which case it must not be read as a row number.
        unpadded = {
            reference.lstrip("0") for reference in _iter_with_cancellation_checks(row_references, progress_callback)
        }
        if not may_be_row_numbers or any(
            text and text.lstrip("0") in unpadded for text in _iter_with_cancellation_checks(ids, progress_callback)
        ):
            return _find_rows_by_id(row_references, ids, id_source[1].name, progress_callback), id_source[1].name
    rows, row_count = list[int](), len(data)
    for reference in _iter_with_cancellation_checks(row_references, progress_callback):
        if not _ROW_NUMBER_PATTERN.fullmatch(reference) or not 1 <= int(reference) <= row_count:
            raise FlowtoolError(
                tr(
                    "Pair {number} names row {name}, but the rows count from 1 to {last}. "
                    "Correct it, or choose the column that holds such ids.",
                    number=len(rows) // 2 + 1,
                    name=quote_value(reference),
                    last=format_number(row_count),
                )
            )
        rows.append(int(reference) - 1)
    return rows, None


def _find_rows_by_id(
    row_references: StringList, ids: StringList, column_name: str, progress_callback: ProgressCallback
) -> list[int]:
    rows_by_id: dict[str, list[int]] = {
        reference: [] for reference in _iter_with_cancellation_checks(row_references, progress_callback)
    }
    for row, reference in enumerate(_iter_with_cancellation_checks(ids, progress_callback)):
        if reference in rows_by_id:
            rows_by_id[reference].append(row)
    rows: list[int] = []
    for reference in _iter_with_cancellation_checks(row_references, progress_callback):
        if len(rows_by_id[reference]) != 1:
            format_args = {
                "number": len(rows) // 2 + 1,
                "name": quote_value(reference),
                "column": quote_value(column_name),
            }
            raise FlowtoolError(
                tr(
                    "Pair {number} names {name}, which several rows have in column {column}. Use row numbers.",
                    **format_args,
                )
                if rows_by_id[reference]
                else tr("Pair {number} names {name}, which no row has in column {column}. Correct it.", **format_args)
            )
        rows += rows_by_id[reference]
    return rows


def _iter_with_cancellation_checks(texts: StringList, progress_callback: ProgressCallback) -> Iterator[str]:
    for chunk in split_range(len(texts), _VALUES_PER_PROGRESS_UPDATE):
        progress_callback()
        yield from texts[chunk]
