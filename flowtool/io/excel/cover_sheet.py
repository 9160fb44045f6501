"""Recognize a sheet that introduces a workbook: a title page, a table of contents, notes or a data dictionary."""

import re
from collections.abc import Sequence

from flowtool.data import normalize_nfc
from flowtool.io.excel.encoded_sheet import Sheet

_MAX_COVER_ROW_COUNT = 60
_COVER_NAME = re.compile(
    r"(?i)(?:cover|title|read ?me|notes?|info(?:rmation)?|about|intro(?:duction)?|instructions?|(?:table of )?contents"
    r"|toc|index|metadata|(?:data )?dictionary|codebook|legend|disclaimer|(?:trang )?bìa|mục lục|hướng dẫn|ghi chú"
    r"|giới thiệu|thông tin chung)(?: page| sheet)?"
)


def is_cover_sheet(sheet: Sheet, sheet_names: Sequence[str]) -> bool:
    """Whether `sheet` holds no table of records. The caller still reads it if no later sheet has one."""
    if sheet.width < 2 or sheet.height < 2:
        return True
    if sheet.height > _MAX_COVER_ROW_COUNT:
        return False
    if _COVER_NAME.fullmatch(normalize_nfc(sheet.name).strip(" _")):
        return True
    rows = [[cell for cell in row if cell is not None and cell != ""] for row in sheet.iter_rows()]
    table_rows = [row for row in rows if len(row) > 1]
    if len(table_rows) < 2:
        return True
    first_cells = [str(row[0]) for row in table_rows]
    is_property_list = sum(cell.endswith(":") for cell in first_cells) > len(first_cells) / 2
    other_names = set(sheet_names) - {sheet.name}
    is_table_of_contents = len(table_rows) <= len(sheet_names) + 1 and any(
        cell in other_names for row in rows[1:] for cell in row
    )
    # In a list of properties, such as an author and a date, few rows hold a number.
    numeric_row_count = sum(any(type(cell) is not str for cell in row) for row in table_rows)
    is_short_text = max(map(len, table_rows)) == 2 and len(table_rows) <= 12
    return is_property_list or (
        (is_table_of_contents and numeric_row_count < len(table_rows) - 1)
        or (is_short_text and numeric_row_count < len(table_rows) / 2)
    )
