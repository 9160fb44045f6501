"""Rows among the data that are neither records nor totals: section headings, page numbers and carried balances."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from flowtool.data import arrow, normalize_nfc
from flowtool.io.structure.footer import NOTE, is_note
from flowtool.io.structure.raw_row import RawRow, get_column_cells
from flowtool.io.structure.total_scan import NumberedBatch
from flowtool.parsing.numbers import ParsedNumbers
from flowtool.utils.parallel import ProgressCallback

_CAPTION = re.compile(r"[^\W\d][^:]*: +\S")
_BALANCE_LABEL = re.compile(
    r"(?i)(?:(?:opening|closing|beginning|starting|ending|previous) balance|(?:balance )?(?:brought|carried) forward"
    r"|(?:số dư|dư|tồn) (?:đầu|cuối) (?:kỳ|kì|ngày|tháng)|so du (?:dau|cuoi) ky)\b"
)
_MIN_COLUMN_COUNT = 3
_MIN_RECORD_COUNT = 3
_MAX_HEADING_COUNT = 20_000


def find_balance_rows(first_rows: Sequence[RawRow], last_rows: Sequence[RawRow]) -> set[int]:
    """Return the row numbers of a statement's opening and closing balance, which have fewer cells than its entries."""
    return {
        row.number
        for rows in (first_rows, last_rows[::-1])
        for row in rows[:1]
        if _has_balance_label(row)
        and len(counts := sorted(other.nonempty_count for other in rows if not _has_balance_label(other)))
        >= _MIN_RECORD_COUNT
        and row.nonempty_count < counts[len(counts) // 2]
    }


def _has_balance_label(row: RawRow) -> bool:
    return any(_BALANCE_LABEL.match(normalize_nfc(cell)) for cell in row.cells if cell)


class HeadingRule:
    """Tells a heading or a page number, alone in its row, from a record that has nothing but its key."""

    def __init__(self, first_rows: Sequence[RawRow], last_rows: Sequence[RawRow], column_count: int) -> None:
        """The samples `first_rows` and `last_rows` have no footer."""
        self._column_count, self._sample = column_count, [*first_rows, *last_rows]
        self._records = [row for row in first_rows if row.nonempty_count > column_count / 2]
        self._is_applicable = column_count >= _MIN_COLUMN_COUNT and len(self._records) >= _MIN_RECORD_COUNT
        # A table with sections starts with the heading of the first one.
        self._has_sections = self._is_applicable and self._is_unlike_column(first_rows[0])

    def has_match_in_sample(self) -> bool:
        return self._is_applicable and any(map(self._matches, self._sample))

    def find_rows(self, batches: Iterable[NumberedBatch], progress_callback: ProgressCallback) -> list[RawRow]:
        """Return the matching rows of `batches`, or none if they are too many to be headings."""
        rows: list[RawRow] = []
        for numbers, batch in batches:
            progress_callback()
            is_filled = np.empty((self._column_count, len(numbers)), bool)
            for index in range(self._column_count):
                column = batch(index, False)
                is_filled[index] = (
                    ~np.isnan(column.values)
                    if isinstance(column, ParsedNumbers)
                    else column.expand_to_rows(arrow.to_numpy(column.dictionary.is_valid()), False)
                )
            is_filled &= is_filled.sum(axis=0) == 1
            for index in np.flatnonzero(is_filled.any(axis=1)).tolist():
                if isinstance(column := batch(index, False), ParsedNumbers):
                    continue
                for position in np.flatnonzero(is_filled[index]).tolist():
                    progress_callback()
                    row = RawRow(int(numbers[position]), [""] * index + [column.get_string(position)])
                    rows += [row] if self._matches(row) else []
            if len(rows) > _MAX_HEADING_COUNT:
                return []
        return sorted(rows)

    def _matches(self, row: RawRow) -> bool:
        is_plausible = row.nonempty_count == 1 and (self._has_sections or NOTE.match(normalize_nfc(row.first_text)))
        return bool(is_plausible) and self._is_unlike_column(row)

    def _is_unlike_column(self, row: RawRow) -> bool:
        if row.nonempty_count != 1:
            return False
        column = get_column_cells(self._records, row.used_width - 1)
        is_caption = _CAPTION.match(normalize_nfc(row.first_text)) and not any(":" in cell for cell in column)
        return bool(is_caption) or is_note(row, self._records, 1)
