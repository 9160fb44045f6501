"""The fast path for a long worksheet, which makes a Python object only for each distinct cell.

Plain numbers are parsed here. Every other distinct cell is copied into a small workbook, which calamine reads, so text,
dates, booleans and errors are exactly what calamine would give for the whole sheet.
"""

import io
import re
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetMetadata

from flowtool.data import arrow
from flowtool.io.excel.cell_scan import COLUMN_BITS, ScannedCells, try_scan_cells
from flowtool.io.excel.cell_values import convert_cells, format_cell, format_cells, to_parsed_numbers
from flowtool.io.excel.formulas import find_sheet_member
from flowtool.io.excel.size_check import measure_shared_strings
from flowtool.parsing.dictionary_array import DictionaryArray, trim_and_nullify_missing
from flowtool.parsing.numbers import ParsedNumbers
from flowtool.utils import parallel
from flowtool.utils.typing import FloatArray, Mask

MIN_XML_BYTES = 1 << 21
_BLOCK_BYTES = 1 << 20
_MAX_REMAINDER_BYTES = 1 << 23
_MAX_UNCHECKED_BYTES, _BYTES_PER_CELL = 1 << 28, 12
_COLUMN_MASK = (1 << COLUMN_BITS) - 1
_MAX_STYLE_COUNT = 65_536
_CELLS_PER_ROW = 1000
_ROWS_PER_BATCH = 256
_SHARED_MEMBER = re.compile(r"(?i)(?:workbook|styles|sharedstrings)\.xml(?:\.rels)?$|^_rels/|^\[")
_SHEET_END = re.compile(rb"(?:\s*<row [^<>]*/>)*\s*</sheetData>")


@dataclass(frozen=True)
class EncodedSheet:
    """A worksheet with the attributes of a `CalamineSheet`. The arrays begin at the cell `start`."""

    name: str
    start: tuple[int, int]
    codes: NDArray[np.int32]
    """By column and row, the index in `values`. It is -1 for a plain number and for an empty cell."""
    numbers: FloatArray
    values: list[Any]
    """The distinct cells other than plain numbers, and then None."""
    decoded_sheet: CalamineSheet
    """The sheet that `values` were read from, which has the original's merged ranges."""
    uncalculated_formula_counts: dict[str, int]
    texts: arrow.StringArray
    """`values` as type inference reads them."""

    @property
    def width(self) -> int:
        return len(self.codes)

    @property
    def height(self) -> int:
        return int(self.codes.shape[1])

    @property
    def merged_cell_ranges(self) -> Any:
        return self.decoded_sheet.merged_cell_ranges

    def iter_rows(self, empty_as_none: bool = True) -> Iterator[Sequence[Any]]:
        """Yield every row from the sheet's first, with None for an empty cell."""
        yield from [[None] * self.width] * self.start[0]
        for rows in parallel.split_range(self.height, _ROWS_PER_BATCH):
            yield from self.get_rows(np.arange(rows.start, rows.stop) + self.start[0] + 1)

    def get_rows(self, row_numbers: NDArray[np.intp]) -> list[list[Any]]:
        return list(self._get_cells(slice(None), row_numbers).T.tolist())

    def list_nonempty_row_numbers(self) -> NDArray[np.intp]:
        has_content = arrow.to_numpy(self.texts.is_valid()).copy()
        for index in np.flatnonzero(~has_content).tolist():  # "?" has no text, but is content
            has_content[index] = bool(format_cell(self.values[index]).strip())
        is_nonempty, check_cancellation = np.zeros(self.height, bool), parallel.get_cancellation_callback()
        for codes, numbers in zip(self.codes, self.numbers, strict=True):
            check_cancellation()
            is_nonempty |= has_content[codes] | ~np.isnan(numbers)
        return np.flatnonzero(is_nonempty) + self.start[0] + 1

    def find_rows_equal_to(self, cells: Sequence[Any], row_numbers: NDArray[np.intp]) -> list[int]:
        for index, cell in enumerate(cells):
            if not len(row_numbers):
                break
            row_numbers = row_numbers[np.equal(self._get_cells(index, row_numbers), np.array(cell, object))]
        return list(row_numbers.tolist())

    def has_mixed_column(self, row_numbers: NDArray[np.intp]) -> bool:
        """Whether a column has both numbers and other cells, from the first of `row_numbers` on."""
        rows = slice(row_numbers[0] - self.start[0] - 1, None)
        codes, has_numbers = self.codes[:, rows], ~np.isnan(self.numbers[:, rows]).all(axis=1)
        return bool((has_numbers & (codes.max(axis=1) >= 0)).any() or self._is_number_value.any())

    def read_column(
        self, row_numbers: NDArray[np.intp], decimal: str, column_index: int, as_text: bool
    ) -> DictionaryArray | ParsedNumbers:
        """Return what `convert_cells` would, without Python objects unless numbers and other cells are mixed."""
        rows = row_numbers - self.start[0] - 1
        codes, numbers = self.codes[column_index].take(rows), self.numbers[column_index].take(rows)
        if np.isnan(numbers).all() and not self._is_number_value.take(codes).any():
            encoded = arrow.from_numpy(codes, codes >= 0).dictionary_encode()
            return DictionaryArray(self.texts.take(encoded.dictionary), arrow.to_numpy(encoded.indices, -1))
        if not as_text and codes.max() < 0:
            return to_parsed_numbers(numbers)
        return convert_cells(self._get_cells(column_index, row_numbers).tolist(), decimal, as_text)

    def _get_cells(self, columns: int | slice, row_numbers: NDArray[np.intp]) -> NDArray[np.object_]:
        rows = row_numbers - self.start[0] - 1
        cells, numbers = self._value_array.take(self.codes[columns, rows]), self.numbers[columns, rows]
        cells[~np.isnan(numbers)] = numbers[~np.isnan(numbers)]
        return cells

    @cached_property
    def _value_array(self) -> NDArray[np.object_]:
        return np.fromiter(self.values, object, len(self.values))

    @cached_property
    def _is_number_value(self) -> Mask:
        if {float, int}.isdisjoint(map(type, self.values)):
            return np.zeros(len(self.values), bool)
        return np.fromiter(map({float, int}.__contains__, map(type, self.values)), bool, len(self.values))


type Sheet = CalamineSheet | EncodedSheet


def try_read_sheets_metadata(path: Path) -> list[SheetMetadata] | None:
    """List the sheets of a large workbook without parsing its shared strings, as opening it would. Else return None."""
    if not zipfile.is_zipfile(path):
        return None
    with zipfile.ZipFile(path) as archive, suppress(CalamineError):
        if "xl/workbook.xml" in archive.namelist() and max(m.file_size for m in archive.infolist()) >= MIN_XML_BYTES:
            with _open_reduced_workbook(archive, {}, has_shared_strings=False) as workbook:
                return workbook.sheets_metadata
    return None


def try_read_encoded_sheet(
    path: Path,
    name: str,
    fills_merged_cells: bool,
    check_sheets: Callable[[], object],
    progress_callback: parallel.ProgressCallback,
) -> EncodedSheet | None:
    """Return None for a short sheet, and for one whose XML has an unusual layout or an error.

    `check_sheets` raises if the workbook does not fit in memory. It unpacks every sheet, so it runs only in doubt.
    """
    if not zipfile.is_zipfile(path):
        return None
    with zipfile.ZipFile(path) as archive:
        members = [member for member in archive.infolist() if member.file_size >= MIN_XML_BYTES]
        file_name = members and find_sheet_member(path, name)
        if len(members := [member for member in members if Path(member.filename).name == file_name]) != 1:
            return None
        with archive.open(members[0]) as file:
            head, start_tag, remainder = file.read(_BLOCK_BYTES).partition(b"<sheetData>")
            if not start_tag or b"<!" in head:
                return None
            decode = partial(_decode_cells, archive, members[0].filename, name, head + start_tag)
            try:
                is_number_style = _find_number_styles(archive, decode)
                chunks, tail = _scan_rows(file, remainder, is_number_style, progress_callback)
                if not chunks or not _SHEET_END.match(tail):
                    return None
                if _bound_decoded_bytes(archive, chunks) > _MAX_UNCHECKED_BYTES:
                    check_sheets()
                elements = DictionaryArray.merge([chunk.elements for chunk in chunks])
                values, decoded_sheet = decode(elements.dictionary, tail, fills_merged_cells and b"mergeCell" in tail)
            except CalamineError:
                return None
    assert elements.codes is not None
    formula_counts = {members[0].filename: sum(chunk.uncalculated_formula_count for chunk in chunks)}
    values.append(None)
    if (grids := _try_arrange_cells(chunks, elements.codes, values)) is None:
        return None
    texts = trim_and_nullify_missing(arrow.from_strings(format_cells(values)))
    return EncodedSheet(name, *grids, values, decoded_sheet, formula_counts, texts)


def _bound_decoded_bytes(archive: zipfile.ZipFile, chunks: list[ScannedCells]) -> int:
    """Return an upper bound on the size of the sheet's arrays and of the shared strings that its cells copy."""
    row_count = max(int(chunk.positions.max(initial=0)) >> COLUMN_BITS for chunk in chunks) + 1
    column_count = max(int((chunk.positions & _COLUMN_MASK).max(initial=0)) for chunk in chunks) + 1
    text_count = sum(int(np.count_nonzero(np.isnan(chunk.numbers))) for chunk in chunks)
    return row_count * column_count * _BYTES_PER_CELL + text_count * int(measure_shared_strings(archive).max())


def _find_number_styles(archive: zipfile.ZipFile, decode: Any) -> Mask:
    styles = b"".join(archive.read(name) for name in archive.namelist() if name.lower().endswith("styles.xml"))
    style_count = min(styles.count(b"<xf") + 1, _MAX_STYLE_COUNT)
    elements = arrow.from_strings(
        [f' s="{style}"><v>40000.5</v></c>' for style in range(style_count)]
    )  # not translated
    return np.array([type(value) is float for value in decode(elements, has_shared_strings=False)[0]])


def _scan_rows(
    file: IO[bytes], remainder: bytes, is_number_style: Mask, progress_callback: parallel.ProgressCallback
) -> tuple[list[ScannedCells], bytes]:
    """Return the cells of each block, or none if one is unusual, and the XML after the last row."""

    def iter_row_blocks() -> Iterator[bytes]:
        nonlocal remainder
        while True:
            block = file.read(_BLOCK_BYTES)
            rows, end_tag, remainder = (remainder + block).rpartition(b"</row>")
            yield rows + end_tag
            if len(remainder) > _MAX_REMAINDER_BYTES:
                remainder = b""
            if not block or not (end_tag or remainder):
                return

    chunks = []
    scan = partial(try_scan_cells, is_number_style=is_number_style)
    for chunk in parallel.imap_parallel(scan, iter_row_blocks(), progress_callback):
        if chunk is None:
            return [], b""
        chunks.append(chunk)
    return chunks, remainder


def _decode_cells(
    archive: zipfile.ZipFile,
    member_name: str,
    sheet_name: str,
    head: bytes,
    elements: arrow.StringArray,
    tail: bytes = b"</sheetData></worksheet>",
    loads_merged_cells: bool = False,
    has_shared_strings: bool = True,
) -> tuple[list[Any], CalamineSheet]:
    """Return calamine's value for each of `elements`, and the sheet that holds them."""
    offsets, text = arrow.get_string_buffers(pc.binary_replace_slice(elements, 0, 0, "<c"))
    # The numbers at both ends of a row keep calamine from trimming empty cells.
    rows = [
        b"<row><c><v>0</v></c>%b<c><v>0</v></c></row>" % text[offsets[cells.start] : offsets[cells.stop]].tobytes()
        for cells in parallel.split_range(len(elements), _CELLS_PER_ROW)
    ]
    with _open_reduced_workbook(archive, {member_name: b"".join([head, *rows, tail])}, has_shared_strings) as workbook:
        sheet = workbook.get_sheet_by_name(sheet_name, load_merged_cells=loads_merged_cells)
    values = [cell for row in sheet.iter_rows(empty_as_none=True) for cell in row[1:-1]] if rows else []
    return values[: len(elements)], sheet


def _open_reduced_workbook(
    archive: zipfile.ZipFile, sheets_by_member: dict[str, bytes], has_shared_strings: bool
) -> CalamineWorkbook:
    """Open a copy of `archive` that has only the given sheets."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as target:
        for name in set(filter(_SHARED_MEMBER.search, archive.namelist())):
            if has_shared_strings or "sharedstrings" not in name.lower():
                target.writestr(name, archive.read(name))
        for name, xml in sheets_by_member.items():
            target.writestr(name, xml)
    content.seek(0)
    return CalamineWorkbook.from_filelike(content)


def _try_arrange_cells(
    chunks: list[ScannedCells], codes: NDArray[np.int32], values: list[Any]
) -> tuple[tuple[int, int], NDArray[np.int32], FloatArray] | None:
    """Return the `start`, `codes` and `numbers` of an `EncodedSheet`, or None if the cells are out of order."""
    positions = np.concatenate([chunk.positions for chunk in chunks])
    numbers = np.concatenate([chunk.numbers for chunk in chunks])
    chunks.clear()
    if not len(positions) or (positions[1:] <= positions[:-1]).any():
        return None
    rows, columns = (positions >> COLUMN_BITS).astype(np.int32), (positions & _COLUMN_MASK).astype(np.int32)
    # calamine counts some cells without a value in a sheet's extent, so they must not decide it.
    edges = (codes[indices == limit] for indices in (rows, columns) for limit in (indices.min(), indices.max()))
    if not all(any(code < 0 or values[code] is not None for code in edge) for edge in edges):
        return None
    start = int(rows[0]), int(columns.min())
    shape = int(columns.max()) + 1 - start[1], int(rows[-1]) + 1 - start[0]
    indices = np.multiply(columns - start[1], shape[1], dtype=np.intp) + (rows - start[0])
    code_grid, number_grid = np.full(shape, -1, np.int32), np.full(shape, np.nan)
    code_grid.reshape(-1)[indices], number_grid.reshape(-1)[indices] = codes, numbers
    return start, code_grid, number_grid
