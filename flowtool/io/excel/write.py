"""Write tables as worksheets of a workbook, without temporary files."""

import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, BinaryIO, NamedTuple

import pyarrow.compute as pc
import xlsxwriter
from xlsxwriter.utility import xl_rowcol_to_cell

from flowtool import store
from flowtool.data import Block, ColumnType, Table, arrow
from flowtool.errors import FlowtoolError
from flowtool.io.excel.row_xml import serialize_rows
from flowtool.io.text.row_writer import infer_date_units
from flowtool.language import tr
from flowtool.utils import parallel
from flowtool.utils.formatting import quote_value

MAX_ROWS, MAX_COLUMNS, MAX_CELL_LENGTH = 1_048_575, 16_384, 32_767

_DATE_FORMATS = {"D": "yyyy-mm-dd", "s": "yyyy-mm-dd hh:mm:ss", "ms": "yyyy-mm-dd hh:mm:ss.000"}  # not translated
_ZONED_DATE_WIDTH = 25
_DURATION_FORMAT = "[h]:mm:ss"  # not translated
_CHUNK_CELL_COUNT = 40_000
_COMPRESSED_CHUNK_SIZE = 1 << 20
_MAX_CELL_MARKUP_SIZE, _MAX_CHARACTER_SIZE = 120, 7
"""Upper bounds in bytes, for the XML around a cell's value and for an escaped character."""


class _TableSheet(NamedTuple):
    table: Table
    date_units: list[str]
    formats: list[Any]
    max_size: int
    """An upper bound on the size of the rows' XML in bytes."""


class WorkbookWriter:
    """An XlsxWriter `workbook` in memory, into which `save` streams the rows of the tables.

    XlsxWriter itself would hold the rows in memory, or else in named temporary files that outlive a killed process.
    """

    def __init__(self) -> None:
        self._buffer = io.BytesIO()
        self._sheets_by_member: dict[str, _TableSheet] = {}
        self.workbook = xlsxwriter.Workbook(
            self._buffer, {"in_memory": True, "strings_to_formulas": False, "strings_to_urls": False}
        )

    def add_table_sheet(
        self, table: Table, name: str | None = None, header: Sequence[str] = (), header_format: Any = None
    ) -> Any:
        """Add and return a worksheet for `table`. Raise FlowtoolError if it exceeds Excel's limits."""
        max_lengths = _check_sheet_and_cell_limits(table)
        sheet, units_by_name = self.workbook.add_worksheet(name), infer_date_units(table)
        header_format = header_format or self.workbook.add_format({"bold": True})
        units, formats = [units_by_name.get(column.name, "") for column in table.schema], []
        for index, (column, unit) in enumerate(zip(table.schema, units, strict=True)):
            number_format = _DURATION_FORMAT if column.is_duration else _DATE_FORMATS.get(unit, "")
            formats.append(self.workbook.add_format({"num_format": number_format}) if number_format else None)
            width = max(max_lengths[index], len(number_format), _ZONED_DATE_WIDTH if column.time_zone else 0)
            sheet.set_column(index, index, min(max(width + 2, 12), 50), formats[-1])
            sheet.write_string(0, index, header[index] if header else column.name, header_format)
        sheet.freeze_panes(1, 0)
        max_size = len(table) * sum(_MAX_CELL_MARKUP_SIZE + _MAX_CHARACTER_SIZE * length for length in max_lengths)
        member_name = f"xl/worksheets/sheet{sheet.index + 1}.xml"
        self._sheets_by_member[member_name] = _TableSheet(table, units, formats, max_size)
        return sheet

    def save(self, file: BinaryIO, progress_callback: parallel.ProgressCallback = parallel.ignore_progress) -> None:
        self.workbook.close()
        with (
            zipfile.ZipFile(self._buffer) as source,
            zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=2) as target,
        ):
            for member in source.infolist():
                if (sheet := self._sheets_by_member.get(member.filename)) is None:
                    target.writestr(member, source.read(member.filename))
                    continue
                # Some readers reject ZIP64, so only a sheet that may need it has it.
                needs_zip64 = sheet.max_size > zipfile.ZIP64_LIMIT // 2
                with target.open(member.filename, "w", force_zip64=needs_zip64) as stream:
                    for content in _generate_sheet_xml(sheet, source.read(member), progress_callback):
                        for start in range(0, len(content), _COMPRESSED_CHUNK_SIZE):
                            progress_callback()
                            stream.write(content[start : start + _COMPRESSED_CHUNK_SIZE])


def write_excel(
    table: Table, file: BinaryIO, progress_callback: parallel.ProgressCallback = parallel.ignore_progress
) -> None:
    writer = WorkbookWriter()
    writer.add_table_sheet(table)
    writer.save(file, progress_callback)


def _generate_sheet_xml(
    sheet: _TableSheet, header_xml: bytes, progress_callback: parallel.ProgressCallback
) -> Iterator[bytes]:
    """Yield `header_xml`, a worksheet with only its header row, with the rows of `sheet` inserted."""
    table, columns = sheet.table, list(sheet.table.schema)
    if not columns:
        yield header_xml
        return
    head, end_tag, tail = header_xml.partition(b"</sheetData>")
    cell_range = f"A1:{xl_rowcol_to_cell(len(table), len(columns) - 1)}"
    yield re.sub(rb'(?<=<dimension ref=")[^"]*', cell_range.encode(), head)
    # `xf_index` is None for a format that equals an earlier one.
    style_indices = [cell_format._get_xf_index() if cell_format else 0 for cell_format in sheet.formats]
    row_count = 0
    for block in store.imap_partitions(lambda block: block, table.blocks, progress_callback=progress_callback):
        for rows in parallel.split_range(len(block), max(1, _CHUNK_CELL_COUNT // len(columns))):
            progress_callback(row_count / max(len(table), 1), tr("Writing"))
            values = [block.cells[column.name][rows] for column in columns]
            yield serialize_rows(columns, values, sheet.date_units, style_indices, row_count + 2, progress_callback)
            row_count += len(values[0])
    yield end_tag + tail


def _check_sheet_and_cell_limits(table: Table) -> list[int]:
    """Raise FlowtoolError if `table` exceeds a limit. Return the length of the longest text in each column."""
    hint = tr("Save it as CSV or Parquet.")
    for count, limit, description in (
        (len(table), MAX_ROWS, tr("rows below its header")),
        (len(table.schema), MAX_COLUMNS, tr("columns")),
    ):
        if count > limit:
            raise FlowtoolError(
                tr(
                    "An Excel sheet holds {maximum:,} {what}, and this table has {count:,}. {hint}",
                    maximum=limit,
                    what=description,
                    count=count,
                    hint=hint,
                )
            )
    max_lengths = []
    for column in table.schema:
        max_length = _compute_max_utf16_length(arrow.from_strings([column.name, *column.labels]))
        if column.type == ColumnType.STRING:
            max_length = max(max_length, *table.map(partial(_compute_block_max_utf16_length, column.name)))
        if max_length > MAX_CELL_LENGTH:
            raise FlowtoolError(
                tr(
                    "An Excel cell holds {maximum:,} characters, and column {column} has a text of {longest:,} (an "
                    "emoji counts as two). {hint}",
                    maximum=MAX_CELL_LENGTH,
                    column=quote_value(column.name),
                    longest=max_length,
                    hint=hint,
                )
            )
        max_lengths.append(max_length)
    return max_lengths


def _compute_block_max_utf16_length(name: str, block: Block) -> int:
    return _compute_max_utf16_length(block.cells[name])


def _compute_max_utf16_length(strings: arrow.StringArray) -> int:
    """Return the maximum length in UTF-16 code units, as Excel counts."""
    surrogate_pairs = pc.count_substring_regex(strings, r"[\x{10000}-\x{10ffff}]")
    return pc.max(pc.add(pc.utf8_length(strings), surrogate_pairs)).as_py() or 0
