"""A row of untyped cells, and the tests on a cell's text that the rules share."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from flowtool.parsing.numbers import MISSING_TOKENS, is_number

SAMPLE_ROW_COUNT, SAMPLE_COLUMN_COUNT = 40, 64
"""The size of the samples, at the top and at the bottom of the data, in which totals and footers are searched."""

CODE_FENCE = re.compile(r"(?:```|~~~)[`~]*\s*\w*")
RULE_LINE = re.compile(r":?[-=_]{3,}[-=_+: ]*")
"""Matches the line that Markdown and SQL clients draw below a header."""

_VALUE_START = re.compile(r"(?:[^\w\[]{0,3}|[A-Z]{3} )\d")
_BRACKETED_UNIT = re.compile(r"\(.*[^\W\d].*\)")
_PLACEHOLDER = re.compile(
    r"(?i)\W*|n\.?[ad]\.?|none|nil|unknown|missing|blank|refused|pending|tb[acd]|error|(?:not|no|don.t|prefer) .*"
    r"|(?:không|chưa|khong|chua)\b.*|trống"
)


class RawRow(NamedTuple):
    number: int
    """The line number in the file, or the row number in the worksheet."""
    cells: Sequence[str]

    @property
    def nonempty_count(self) -> int:
        return sum(map(bool, self.cells))

    @property
    def used_width(self) -> int:
        """The 1-based position of the last non-empty cell."""
        return next(index for index in range(len(self.cells), 0, -1) if self.cells[index - 1])

    @property
    def numeric_indices(self) -> list[int]:
        """The indices of the cells that are numbers."""
        return [index for index, cell in enumerate(self.cells) if is_number(cell)]

    @property
    def first_text(self) -> str:
        return next(filter(None, self.cells), "")

    @property
    def is_code_fence(self) -> bool:
        return bool(self.cells and CODE_FENCE.fullmatch(self.cells[0])) and self.nonempty_count == 1

    def get_cell(self, index: int) -> str:
        return self.cells[index] if index < len(self.cells) else ""

    def is_adjacent_to(self, next_row: RawRow) -> bool:
        """Whether no empty row separates this row from `next_row`. A quoted cell may span several lines."""
        return next_row.number <= self.number + 1 + sum(cell.count("\n") for cell in self.cells)


@lru_cache(maxsize=1024)
def is_value(text: str) -> bool:
    """Whether `text` starts like a number, an amount, a date or a range."""
    return bool(_VALUE_START.match(text) and not _BRACKETED_UNIT.fullmatch(text)) or is_number(text)


def is_placeholder(text: str) -> bool:
    """Whether `text` is what people type for a value that they do not have."""
    return text.lower() in MISSING_TOKENS or bool(_PLACEHOLDER.fullmatch(text))


def get_column_cells(rows: Sequence[RawRow], index: int) -> list[str]:
    """Return the non-empty cells of the column at `index`."""
    return [cell for row in rows if (cell := row.get_cell(index))]


def has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))


def compute_text_shape(text: str) -> str:
    """Return `text` with each run of letters as "a" and each run of digits as "9", so that C001 is like C120."""
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d]+", "a", text))
