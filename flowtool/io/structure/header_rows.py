"""Headers of several rows: group names, units, question texts and column numbers.

A row joins the header only if none of its cells could be data, and something marks it as a header row.
"""

import re
from collections.abc import Sequence
from enum import Enum, auto

from flowtool.data import normalize_nfc
from flowtool.io.structure.raw_row import (
    RULE_LINE,
    RawRow,
    compute_text_shape,
    get_column_cells,
    has_digit,
    is_placeholder,
    is_value,
)

MAX_HEADER_ROW_COUNT = 4
YEAR = re.compile(r"(?:19|20)\d\d")

_UNIT = re.compile(
    r"(?i)[(\[].+[)\]]|[%$€£¥₫]|°[cf]?|(?:in |số )?(?:years?|yrs?|months?|weeks?|days?|hours?|min(?:ute)?s|secs?"
    r"|seconds?|[kcm]?m[23²³]?|[km]?g|m?l|lbs?|kwh?|mmhg|pcs|units|count|percent|usd|eur|gbp|vn[dđ]|đ|tuổi|năm|tháng"
    r"|ngày|giờ|phút|lần|người|cái|điểm|tấn|(?:(?:nghìn|ngàn|triệu|tỷ) )?đồng|nghìn|triệu|tỷ)(?:/\w+)?"
)
_NO_UNIT = re.compile(r"[(\[]?[-–—][)\]]?")
_METADATA = re.compile(
    r'(?i)(?:open-ended )?response|\{\s*"ImportId".*|numeric|continuous|discrete|nominal|categorical|string|integer'
    r"|(?:int|float)(?:32|64)|double"
)
"""Matches a cell that describes the kind of a column, and so is no part of its name."""
_COLUMN_NUMBER = re.compile(r"[(\[]?(?:([A-Z])|-?(\d+)(?: ?=.+)?)[)\]]?")


class _CellKind(Enum):
    DATA = auto()
    TEXT_AMONG_VALUES = auto()
    UNSEEN_LABEL = auto()
    REPEATED_NAME = auto()
    UNDECIDED = auto()


def count_header_rows(rows: Sequence[RawRow]) -> int:
    """Return how many of `rows`, which start at the header, belong to it."""
    for count in range(min(MAX_HEADER_ROW_COUNT, len(rows) - 2), 1, -1):
        if all(_is_header_continuation(rows[:index], rows[index], rows[count:]) for index in range(1, count)):
            return count
    return 1


def is_group_row(row: RawRow, header: RawRow) -> bool:
    """Whether `row`, directly above `header`, has group names that tell its repeated names apart."""
    names = list(filter(None, header.cells))
    if not row.is_adjacent_to(header) or len(set(names)) == len(names):
        return False
    combined_names = list(filter(None, combine_header_rows([row, header])))
    return len(set(combined_names)) == len(combined_names)


def combine_header_rows(rows: Sequence[RawRow]) -> list[str]:
    """Return each column's name: its distinct cells from top to bottom, such as "2024 Spend" or "Age (years)"."""
    if len(rows) == 1:
        return list(rows[0].cells)
    rows = [rows[0], *(row for row in rows[1:] if not _is_rule_line(row) and not _is_numbering(row))]
    width = max(len(row.cells) for row in rows)
    grid = [[" ".join(row.get_cell(index).split()) for index in range(width)] for row in rows]
    # A group name is written once, or in a merged cell. It extends to the right, up to the start of another group.
    has_text_below = [
        [any(cells[index] for cells in grid[level + 1 :]) for index in range(width)] for level in range(len(grid))
    ]
    for level, cells in enumerate(grid):
        for index in range(1, width):
            starts_group = any(row.get_cell(index) for row in rows[: level + 1])
            if not starts_group and has_text_below[level][index - 1] and has_text_below[level][index]:
                cells[index] = cells[index - 1]
    return [_join_name_parts(parts) for parts in zip(*grid, strict=True)]


def _join_name_parts(parts: Sequence[str]) -> str:
    name, keys = "", set[str]()
    for part in filter(None, parts):
        if not name:
            name = part
        elif _normalize_name(part) not in keys and not _METADATA.fullmatch(part) and not _NO_UNIT.fullmatch(part):
            # A capitalized word, such as Count or Năm, is a name although it is also a unit.
            is_unit = _is_unit(part) and part[0] not in "([" and not part.istitle()
            name += f" ({part})" if is_unit else f" {part}"
        keys.add(_normalize_name(part))
    return name


def _normalize_name(name: str) -> str:
    return re.sub(r"[\s_]", "", normalize_nfc(name).casefold())


def _is_unit(text: str) -> bool:
    return bool(_UNIT.fullmatch(normalize_nfc(text)))


def _is_rule_line(row: RawRow) -> bool:
    return all(RULE_LINE.fullmatch(cell) for cell in row.cells if cell)


def _is_numbering(row: RawRow) -> bool:
    """Whether `row` numbers the columns as accounting forms do: A, B, 1, 2, 3=1*2, or (1), (2), (3)."""
    matches = [_COLUMN_NUMBER.fullmatch(cell) for cell in row.cells if cell]
    letters = [match[1] for match in matches if match and match[1]]
    numbers = [match[2] for match in matches if match and match[2]]
    return (
        len(matches) >= 3
        and all(matches)
        and letters == [chr(ord("A") + index) for index in range(len(letters))]
        and numbers == [str(index + 1) for index in range(len(numbers))]
        and len(numbers) >= 2
    )


def _is_header_continuation(header_rows: Sequence[RawRow], row: RawRow, body: Sequence[RawRow]) -> bool:
    if _is_rule_line(row):
        return not any(map(_is_rule_line, body))
    if _is_numbering(row):
        # 1, 2, 3 may be data, unless one of them is above a column of words.
        columns = (get_column_cells(body, index) for index, cell in enumerate(row.cells) if cell)
        return row.first_text[0] in "([" or (
            row.nonempty_count > 3
            and any(cells and all(len(cell) > 2 and not is_value(cell) for cell in cells) for cells in columns)
        )
    if any(is_value(cell) and not YEAR.fullmatch(cell) for cell in row.cells):
        return False
    if all(_NO_UNIT.fullmatch(cell) for cell in row.cells if cell):
        columns = (get_column_cells(body, index) for index, cell in enumerate(row.cells) if cell)
        return any(cells and all(map(is_value, cells)) for cells in columns)
    above, kinds = header_rows[-1], {}
    for index, cell in enumerate(row.cells):
        if cell:
            kinds[index] = _classify_cell(cell, [other.get_cell(index) for other in header_rows], body, index)
            if kinds[index] is _CellKind.DATA:
                return False
    among_values = [row.cells[index] for index, kind in kinds.items() if kind is _CellKind.TEXT_AMONG_VALUES]
    if not among_values and _CellKind.UNSEEN_LABEL not in kinds.values():
        return False
    first_index = next(index for index in range(len(row.cells)) if any(r.get_cell(index) for r in (above, row, *body)))
    lacks_key = not row.cells[first_index] and all(other.get_cell(first_index) for other in body)
    completes_groups = any(
        index - 1 in kinds and above.get_cell(index) in ("", above.get_cell(index - 1)) for index in kinds
    )
    repeats_names = _CellKind.REPEATED_NAME in kinds.values()
    if sum(bool(_METADATA.fullmatch(row.cells[index])) for index in kinds) > (0 if lacks_key else len(kinds) / 2):
        return True
    if not among_values:
        return (lacks_key or repeats_names) and completes_groups
    return (
        completes_groups
        or repeats_names
        or all(map(_is_unit, among_values))
        or len(set(among_values)) >= (2 if lacks_key else 3)
        or (lacks_key and len(kinds) == len(among_values) > 1)
    )


def _classify_cell(cell: str, cells_above: Sequence[str], body: Sequence[RawRow], index: int) -> _CellKind:
    """Compare `cell` with the header cells above it, and with the column at `index` of `body`."""
    column = get_column_cells(body, index)
    if YEAR.fullmatch(cell):
        return _CellKind.DATA if any(map(YEAR.fullmatch, column)) else _CellKind.TEXT_AMONG_VALUES
    if cell in column:
        # A survey's check box column holds either its own name or nothing.
        return _CellKind.UNDECIDED if set(column) == {cell} and len(column) < len(body) else _CellKind.DATA
    if _normalize_name(cell) in map(_normalize_name, cells_above):
        return _CellKind.REPEATED_NAME
    if is_placeholder(cell) and not _is_unit(cell):
        return _CellKind.UNDECIDED
    column = [other for other in column if not is_placeholder(other)]
    if column and sum(map(has_digit, column)) >= 0.9 * len(column):
        is_like_codes = compute_text_shape(cell) in map(compute_text_shape, filter(has_digit, column))
        return _CellKind.DATA if is_like_codes else _CellKind.TEXT_AMONG_VALUES
    return _CellKind.UNSEEN_LABEL if 0 < len(set(column)) <= len(column) / 2 else _CellKind.UNDECIDED
