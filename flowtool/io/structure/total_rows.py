"""Recognize the rows that may be totals or statistics, by their labels or by the size of their numbers."""

import math
import re
from collections.abc import Sequence
from enum import Enum
from itertools import accumulate, takewhile

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from flowtool.data import arrow, normalize_nfc
from flowtool.io.structure.raw_row import RawRow, get_column_cells
from flowtool.parsing.dictionary_array import DictionaryArray, normalize_strings

# Both Python and Arrow match these patterns, and Arrow's \b knows only ASCII.
_TOTAL_LABEL = (  # not translated
    r"(?i)^[*= ]*(?:(?:grand |sub[ -]?|overall )?totals?|tổng(?: cộng| số| tiền| kết)?|cộng|tong cong)"
    r"[*= ]*(?:$|[:(])"
)
_POSSIBLE_TOTAL_LABEL = (
    r"(?i)^[*= ]*(?:(?:grand |sub[ -]?)?totals?|sum|tổng|cộng|tong|cong)(?:$|[ :(])|[ -](?:(?:sub)?total|sum|tổng):?$"
    r"|^(?:all|overall|tất cả|(?:overall )?result|\*+)$"
)
_STATISTIC_LABEL = re.compile(
    r"(?i)(?:(?P<mean>average|avg|mean|trung bình|bình quân)|median|min(?:imum)?|max(?:imum)?|count|st(?:d|dev)"
    r"|(?:lớn|nhỏ|cao|thấp) nhất) ?:?"
)
_SIMPLE_AMOUNT = re.compile(
    r"[^\w(-]{0,2}(?P<sign>[(-])?\W{0,2}(?P<integer>[1-9][0-9]{0,2}(?:\W[0-9]{3})+|[0-9]+)(?:[.,](?P<fraction>[0-9]+))?\D{0,6}"
)


class Label(Enum):
    """How clearly a row is labeled as a total. The value is the evidence that its numbers must add, in bits."""

    TOTAL = 8
    POSSIBLE_TOTAL = 15
    NONE = 30


def classify_label(row: RawRow) -> Label:
    cells = [normalize_nfc(cell) for cell in row.cells if cell]
    if any(re.search(_TOTAL_LABEL, cell) for cell in cells):
        return Label.TOTAL
    return Label.POSSIBLE_TOTAL if any(re.search(_POSSIBLE_TOTAL_LABEL, cell) for cell in cells) else Label.NONE


def is_statistic_row(row: RawRow, only_mean: bool = False) -> bool:
    match = _STATISTIC_LABEL.fullmatch(normalize_nfc(row.first_text))
    return bool(match and (match["mean"] or not only_mean))


def is_possible_sum(row: RawRow, next_rows: Sequence[RawRow], is_long_table: bool = False) -> bool:
    """Whether at least half of the numbers in `row` could be sums of `next_rows`, which start next to it.

    A record is often the largest of the few values in a sparse column. But without a label or an empty key, `row` can
    only be the grand total, which in a long table is at least their sum.
    """
    votes, has_empty_cell = [], not all(row.cells)

    def is_sparse(index: int) -> bool:
        return len(get_column_cells(next_rows, index)) < len(next_rows) / 2

    is_grand_total_only = is_long_table and all(cell or is_sparse(index) for index, cell in enumerate(row.cells))
    for index, cell in enumerate(row.cells):
        if not (value := _estimate_value(cell)):
            continue
        estimates = (_estimate_value(other.get_cell(index)) for other in next_rows)
        others = list(takewhile(lambda other: abs(other) < abs(value), estimates))
        is_largest = len(others) == len(next_rows) and abs(value) >= 0.3 * sum(map(abs, others))
        if is_largest and is_grand_total_only and is_sparse(index):
            is_largest = abs(value) >= 0.99 * abs(sum(others))
        votes.append(
            is_largest
            or (has_empty_cell and any(math.isclose(total, value, rel_tol=1e-4) for total in accumulate(others)))
        )
    return 0 < sum(votes) >= len(votes) / 2


def _estimate_value(text: str) -> float:
    """Return the likeliest value of an amount, or 0 for other text. On a few cells it is much faster than Arrow."""
    if not (match := _SIMPLE_AMOUNT.fullmatch(text)):
        return 0
    digits = re.sub(r"\D", "", match["integer"])
    return float(f"{'-' if match['sign'] else ''}{digits}.{match['fraction'] or 0}")


def compute_label_thresholds(column: DictionaryArray) -> NDArray[np.int64] | None:
    """Return the value of each row's `Label`, or None if it is `Label.NONE` for all."""
    strings = normalize_strings(column.dictionary)
    if not pc.any(pc.match_substring_regex(strings, f"{_POSSIBLE_TOTAL_LABEL}|{_TOTAL_LABEL}")).as_py():
        return None
    thresholds = np.full(len(strings), Label.NONE.value)
    for label, pattern in (Label.POSSIBLE_TOTAL, _POSSIBLE_TOTAL_LABEL), (Label.TOTAL, _TOTAL_LABEL):
        thresholds[arrow.to_numpy(pc.match_substring_regex(strings, pattern))] = label.value
    return column.expand_to_rows(thresholds, Label.NONE.value)
