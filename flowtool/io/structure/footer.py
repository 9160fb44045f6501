"""Footers: the notes, signatures and row counts below a table."""

import re
from collections.abc import Sequence
from itertools import pairwise

from flowtool.data import normalize_nfc
from flowtool.io.structure.raw_row import RULE_LINE, RawRow, get_column_cells, has_digit, is_placeholder, is_value

NOTE = re.compile(
    r"(?i)(?:sources?|notes?|filters?|nguồn|ghi chú|lưu ý|đơn vị tính|(?:số tiền )?(?:viết )?bằng chữ)\s*:|[*©†] ?\D"
    r"|(?:report )?(?:generated|exported|printed|prepared|downloaded|extracted|approved|last updated)(?: by| on| at|:)"
    r"|copyright\b|confidential\b|(?:for )?internal use|end of (?:report|file|data)|page \d+ of|trang \d+ ?/"
    r"|applied filters|no filters"
    r"|\(?\d[\d,.]* (?:rows?|records?|dòng|bản ghi)\b|(?:row|record) count|total (?:rows|records)|số dòng"
    r"|người (?:lập|xuất|in)\b|kế toán trưởng|\(ký\b|ngày (?:xuất|in|lập)\b|(?:.*, )?ngày[ .\d]+tháng[ .\d]+năm"
)
_MIN_SENTENCE_WORD_COUNT = 4


def find_footer_start(rows: Sequence[RawRow], column_count: int) -> int:
    """Return the index at which the footer starts among the last `rows` of a table, or their count if it has none.

    Footer rows are sparser than the data. Since a record may be sparse too, one of them must also read as a note.
    """
    fence_index = next((index for index, row in enumerate(rows) if row.is_code_fence), len(rows))
    rows = rows[:fence_index]
    start = find_sparse_suffix_start(rows, column_count)
    if start == len(rows):
        return start
    data_rows = rows[:start]
    # An empty row marks the end of the table only if the data has hardly any.
    gap_count = sum(not above.is_adjacent_to(row) for above, row in pairwise(data_rows))
    for index in range(start, len(rows)):
        follows_gap = gap_count <= len(data_rows) // 20 and not rows[index - 1].is_adjacent_to(rows[index])
        if is_note(rows[index], data_rows, _MIN_SENTENCE_WORD_COUNT) or (
            follows_gap and any(is_note(row, data_rows, 1) for row in rows[index:])
        ):
            return index
    return len(rows)


def find_sparse_suffix_start(rows: Sequence[RawRow], column_count: int) -> int:
    """Return the index from which each of `rows` has few cells and no measurement. It is at least 1."""
    start = len(rows)
    while start > 1 and column_count > 1 and _is_sparse(rows[start - 1], column_count):
        start -= 1
    return start


def _is_sparse(row: RawRow, column_count: int) -> bool:
    cells = [normalize_nfc(cell) for cell in row.cells if cell]
    if not cells:
        return False
    if all(map(RULE_LINE.fullmatch, cells)) or (len(cells) <= 2 and len(cells) < column_count and cells[0][-1] == ":"):
        return True
    if NOTE.match(cells[0]) and (len(cells) < column_count or cells[0][-1] == ":"):
        return len(cells) <= 2 or not any(map(is_value, cells))
    return len(cells) <= (column_count + 1) // 2 and not any(is_value(cell) and " " not in cell for cell in cells)


def is_note(row: RawRow, data_rows: Sequence[RawRow], min_word_count: int) -> bool:
    """Whether the first cell of `row` is unlike its column: a usual note, or at least `min_word_count` odd words."""
    index, text = next((index, normalize_nfc(cell)) for index, cell in enumerate(row.cells) if cell)
    column = get_column_cells(data_rows, index)
    if text in column:
        return False
    if NOTE.match(text) or RULE_LINE.fullmatch(text):
        return not any(NOTE.match(normalize_nfc(cell)) for cell in column)
    word_count = len(text.split())
    if word_count < min_word_count or is_placeholder(text) or not column:
        return False
    max_word_count = max(len(cell.split()) for cell in column)
    holds_values_or_codes = sum(map(has_digit, column)) >= 0.75 * len(column) and max_word_count <= 3
    if holds_values_or_codes:  # apart from the labels of totals
        return word_count > max_word_count + has_digit(text) or not has_digit(text)
    is_sentence = sum(map(str.islower, text.split())) > word_count / 2
    return is_sentence and len(column) >= 5 and word_count > 2 * max_word_count + 2
