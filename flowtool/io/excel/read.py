"""Read one worksheet of a workbook into a table."""

import zipfile
import zlib
from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any, cast

import numpy as np
from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from flowtool.corrections import Correction
from flowtool.data import arrow, normalize_nfc
from flowtool.errors import Fix, FlowtoolError
from flowtool.io.excel.cell_values import convert_cells, format_cell
from flowtool.io.excel.cover_sheet import is_cover_sheet
from flowtool.io.excel.encoded_sheet import EncodedSheet, Sheet, try_read_encoded_sheet, try_read_sheets_metadata
from flowtool.io.excel.formulas import describe_formulas_without_results
from flowtool.io.excel.merged_cells import NumberedRow, fill_merged_cells, list_vertical_ranges
from flowtool.io.excel.size_check import WorkbookScan, check_uncompressed_size, check_workbook_fits_in_memory
from flowtool.io.structure.header import detect_header, get_header_sample_row_count
from flowtool.io.structure.raw_row import SAMPLE_COLUMN_COUNT, SAMPLE_ROW_COUNT, RawRow
from flowtool.io.structure.skipped_rows import find_skipped_rows
from flowtool.io.structure.total_scan import NumberedBatch
from flowtool.io.web_page import reject_web_page
from flowtool.language import mark_translatable, tr, tr_plural
from flowtool.parsing.dictionary_array import DictionaryArray
from flowtool.parsing.numbers import ParsedNumbers
from flowtool.parsing.options import FileOptions, LoadResult, ParseOptions
from flowtool.parsing.table_builder import build_table_from_blocks, normalize_and_fill_names
from flowtool.parsing.untyped_block import BatchReader, UntypedBlock
from flowtool.utils import parallel
from flowtool.utils.formatting import format_name_list, quote_value
from flowtool.utils.parallel import run_in_thread_with_cancellation

_CELLS_PER_BATCH = 50_000
_UNIFORM_BATCH_ROWS, _UNIFORM_BATCH_CELLS = 25_000, 1_100_000
_CORRUPT_FILE_ERRORS = (
    CalamineError,
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    RuntimeError,
    ValueError,
    OverflowError,
)


def read_excel(
    path: Path,
    parse_options: ParseOptions,
    progress_callback: parallel.ProgressCallback,
    options: FileOptions,
) -> LoadResult:
    with path.open("rb") as file:  # raises the specific OSError if it cannot be opened
        reject_web_page(path, file.read(2048))
    try:
        check_uncompressed_size(path)
        check_sheets = cache(partial(check_workbook_fits_in_memory, path, progress_callback))
        progress_callback(None, tr("Opening the workbook"))
        sheet_names, worksheet, cover_name = run_in_thread_with_cancellation(
            partial(_open_sheet, path, options, check_sheets, progress_callback), progress_callback
        )
        result = _read_sheet(worksheet, path.stem, parse_options, options, progress_callback)
    except PasswordError:
        raise FlowtoolError(
            tr("Cannot read {file}: it has a password. Save a copy without one.", file=path.name)
        ) from None
    except BaseException as error:
        # A calamine panic does not derive from Exception, and its class cannot be imported.
        if not isinstance(error, _CORRUPT_FILE_ERRORS) and type(error).__name__ != "PanicException":
            raise
        raise FlowtoolError(
            tr("Cannot read {file}: it is damaged, or not an Excel workbook.", file=path.name)
        ) from None
    if not options.sheet and len(sheet_names) > 1:
        result.corrections.insert(0, _describe_sheet_choice(worksheet.name, sheet_names, cover_name))
    formula_counts = (worksheet if isinstance(worksheet, EncodedSheet) else check_sheets()).uncalculated_formula_counts
    result.corrections += describe_formulas_without_results(path, worksheet.name, formula_counts)
    result.inferred_options["sheet"], result.available_values["sheet"] = worksheet.name, sheet_names
    return result


def _describe_sheet_choice(name: str, sheet_names: Sequence[str], cover_name: str) -> Correction:
    message = tr(
        "Read the sheet {text}. The sheets are {names}.", text=quote_value(name), names=format_name_list(sheet_names)
    )
    if cover_name:
        message += " " + tr("{sheet} looks like a cover sheet.", sheet=quote_value(cover_name))
    other_names = [cover_name] if cover_name else [other for other in sheet_names if other != name][:2]
    overrides = (Fix(tr("Read {sheet}", sheet=quote_value(other, 24)), {"sheet": other}) for other in other_names)
    return Correction(message, bool(cover_name), tuple(overrides))


def _open_sheet(
    path: Path,
    options: FileOptions,
    check_sheets: Callable[[], WorkbookScan],
    progress_callback: parallel.ProgressCallback,
) -> tuple[tuple[str, ...], Sheet, str]:
    """Return all worksheet names, and the requested worksheet or else the first visible one with a table.

    The last item names the cover sheet of several columns that was passed over, if any.
    """
    requested_name, fills_merged_cells = options.sheet, options.merged_cells == "fill"
    with ExitStack() as stack:
        open_workbook = cache(lambda: stack.enter_context(CalamineWorkbook.from_path(path)))
        metadata = try_read_sheets_metadata(path) or open_workbook().sheets_metadata
        sheets = [sheet for sheet in metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        names = tuple(sheet.name for sheet in sheets)
        if requested_name:
            candidates = [
                name for name in names if normalize_nfc(name).casefold() == normalize_nfc(requested_name).casefold()
            ]
        else:
            candidates = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
        covers: list[Sheet] = []
        for name in candidates:
            worksheet: Sheet | None = try_read_encoded_sheet(
                path, name, fills_merged_cells, check_sheets, progress_callback
            )
            if worksheet is None:
                loads_merged_cells = check_sheets().may_have_merged_cells and fills_merged_cells
                worksheet = open_workbook().get_sheet_by_name(name, load_merged_cells=loads_merged_cells)
            if worksheet.start is None:
                continue
            # The first sheet of several columns gives way only to a longer table.
            cover = next((cover for cover in covers if cover.width > 1 and cover.height > 1), None)
            if not is_cover_sheet(worksheet, names) and (cover is None or _has_more_rows(worksheet, cover)):
                return names, worksheet, cover.name if cover else ""
            covers.append(worksheet)
    if covers:
        return names, next((cover for cover in covers if cover.width > 1 and cover.height > 1), covers[0]), ""
    if not requested_name:
        raise FlowtoolError(
            tr(
                "{file} has no visible sheet with content. Its sheets are {names}.",
                file=path.name,
                names=format_name_list(names, 20),
            )
        )
    empty_message = mark_translatable("The sheet {sheet} is empty in {file}. Its sheets are {names}.")
    not_found_message = mark_translatable("There is no sheet {sheet} in {file}. Its sheets are {names}.")
    raise FlowtoolError(
        tr(
            empty_message if candidates else not_found_message,
            sheet=quote_value(requested_name),
            file=path.name,
            names=format_name_list(names, 20),
        )
    )


def _has_more_rows(sheet: Sheet, other: Sheet) -> bool:
    return sheet.height > sum(1 for _ in _iter_nonempty_rows(other, 0))


def _iter_nonempty_rows(sheet: Sheet, first_row: int) -> Iterator[NumberedRow]:
    for row_number, cells in enumerate(sheet.iter_rows(empty_as_none=True), 1):
        if row_number >= first_row:
            for cell in cells:
                if cell is not None and (type(cell) is not str or cell.strip()):
                    yield row_number, cells
                    break


def _to_raw_row(number: int, cells: Sequence[Any]) -> RawRow:
    return RawRow(number, [format_cell(cell).strip() for cell in cells])


def _format_row_location(row_number: int) -> str:
    return tr("row {row}", row=row_number)


def _read_sheet(
    sheet: Sheet,
    name: str,
    parse_options: ParseOptions,
    options: FileOptions,
    progress_callback: parallel.ProgressCallback,
) -> LoadResult:
    first_rows = dict(
        islice(_iter_nonempty_rows(sheet, options.header_row or 0), get_header_sample_row_count(sheet.width))
    )
    if not first_rows and not options.header_row:
        raise FlowtoolError(tr("The sheet {sheet} is empty.", sheet=quote_value(sheet.name)))
    header = detect_header([_to_raw_row(*row) for row in first_rows.items()], options)
    header_cells = [first_rows[row.number] for row in header.repeatable_rows]
    merged_ranges, filled_rows = list_vertical_ranges(sheet, header.first_data_row), set[int]()
    row_numbers, repeated_header_numbers, skipped_numbers = list[int](), list[int](), set[int]()
    last_rows = deque[NumberedRow](maxlen=SAMPLE_ROW_COUNT)

    batch_row_count = max(512, _CELLS_PER_BATCH // max(1, len(header.names)))

    def report_progress(row_number: int) -> None:
        progress_callback(min(1, row_number / sheet.height), tr("Read {count:,} rows", count=row_number))

    def iter_row_batches(rows: Iterator[NumberedRow], excluded_numbers: Collection[int]) -> Iterator[list[NumberedRow]]:
        rows = (row for row in rows if row[0] not in excluded_numbers) if excluded_numbers else rows
        while batch := list(islice(rows, batch_row_count)):
            report_progress(batch[-1][0])
            yield batch

    def make_batch_reader(batch: list[NumberedRow]) -> BatchReader:
        return partial(
            _convert_batch_column, list(zip(*(cells for _, cells in batch), strict=True)), parse_options.decimal
        )

    def iter_encoded_batches(sheet: EncodedSheet) -> Iterator[BatchReader]:
        numbers = sheet.list_nonempty_row_numbers()
        numbers = numbers[(numbers >= header.first_data_row) & ~np.isin(numbers, list(skipped_numbers))]
        last_numbers = numbers[-SAMPLE_ROW_COUNT:]
        last_rows.extend(zip(last_numbers.tolist(), sheet.get_rows(last_numbers), strict=True))
        # Each column has a fixed cost per batch, but one of mixed cells takes a Python object for each.
        is_uniform = len(numbers) > batch_row_count and not sheet.has_mixed_column(numbers)
        uniform_row_count = min(_UNIFORM_BATCH_ROWS, _UNIFORM_BATCH_CELLS // sheet.width) * is_uniform
        for rows in parallel.split_range(len(numbers), max(batch_row_count, uniform_row_count)):
            row_numbers.extend(numbers[rows].tolist())
            report_progress(row_numbers[-1])
            repeats = {number for cells in header_cells for number in sheet.find_rows_equal_to(cells, numbers[rows])}
            repeated_header_numbers.extend(sorted(repeats))
            yield partial(sheet.read_column, numbers[rows], parse_options.decimal)

    def iter_cell_batches() -> Iterator[BatchReader]:
        rows = _iter_nonempty_rows(sheet, header.first_data_row)
        for batch in iter_row_batches(
            fill_merged_cells(rows, merged_ranges, filled_rows) if merged_ranges else rows, skipped_numbers
        ):
            row_numbers.extend([number for number, _ in batch])
            repeated_header_numbers.extend([number for number, cells in batch if cells in header_cells])
            last_rows.extend(batch[-SAMPLE_ROW_COUNT:])
            yield make_batch_reader(batch)

    def iter_batches(*_: object) -> Iterator[BatchReader]:
        for records in row_numbers, repeated_header_numbers, last_rows, filled_rows:
            records.clear()
        is_encoded = isinstance(sheet, EncodedSheet) and not merged_ranges
        yield from iter_encoded_batches(cast(EncodedSheet, sheet)) if is_encoded else iter_cell_batches()
        if not row_numbers:
            yield lambda column_index, as_text: DictionaryArray(arrow.from_strings([]))

    def iter_unfilled_batches(excluded_numbers: set[int]) -> Iterator[NumberedBatch]:
        """A total counts a merged number once."""
        for batch in iter_row_batches(_iter_nonempty_rows(sheet, header.first_data_row), excluded_numbers):
            yield np.array([number for number, _ in batch], np.int64), make_batch_reader(batch)

    def parse_rows() -> list[UntypedBlock]:
        return [
            UntypedBlock.from_batches(
                normalize_and_fill_names(header.names), iter_batches(), parse_options, progress_callback
            )
        ]

    untyped_blocks = parse_rows()
    skipped = find_skipped_rows(
        header,
        [_to_raw_row(number, cells[:SAMPLE_COLUMN_COUNT]) for number, cells in last_rows],
        repeated_header_numbers,
        options,
        iter_unfilled_batches,
        _format_row_location,
        progress_callback,
    )
    if skipped.numbers:
        skipped_numbers.update(skipped.numbers)
        untyped_blocks = parse_rows()
    result = build_table_from_blocks(
        header.names,
        untyped_blocks,
        [None],
        iter_batches,
        parse_options,
        name=name,
        format_location=lambda row: _format_row_location(row_numbers[row]),
        progress_callback=progress_callback,
    )
    if filled_count := len(filled_rows - skipped_numbers):
        message = tr_plural(
            "Repeated the value of a merged cell in {count:,} row below its first.",
            "Repeated the values of merged cells in {count:,} rows below their first.",
            filled_count,
        )
        skipped.corrections.append(
            Correction(message, overrides=(Fix(tr("Leave them empty"), {"merged_cells": "first"}),))
        )
    result.corrections[:0] = skipped.corrections
    header.add_header_info_to_result(result)
    return result


def _convert_batch_column(
    columns: Sequence[Sequence[Any]], decimal: str, column_index: int, as_text: bool
) -> DictionaryArray | ParsedNumbers:
    return convert_cells(columns[column_index], decimal, as_text)
