"""Estimate the memory that calamine needs for a workbook, before opening it."""

import zipfile
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flowtool.io.excel.formulas import count_formulas_without_results
from flowtool.io.limits import check_memory_limit, check_table_fits_in_memory
from flowtool.jit.decorators import compile_kernel
from flowtool.language import tr
from flowtool.utils.parallel import ProgressCallback, map_parallel
from flowtool.utils.typing import ByteArray

# calamine allocates a sheet as a dense rectangle, however few of its cells are filled.
_BYTES_PER_CELL = 32
_MAX_PARSED_INTEGER = 2**40
_TAG_END, _SLASH, _EQUALS, _SPACE, _DIGIT_ZERO, _A, _R, _S, _T, _V = b">/= 0arstv"


class WorkbookScan(NamedTuple):
    """What the size check finds in passing, since unpacking the sheets again would be slow."""

    may_have_merged_cells: bool
    """For merged cells, calamine has to parse a sheet a second time."""
    uncalculated_formula_counts: Counter[str]
    """By archive member."""


def check_uncompressed_size(path: Path) -> None:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        check_memory_limit(path.name, size, tr("its uncompressed content"))


def measure_shared_strings(archive: zipfile.ZipFile) -> NDArray[np.int64]:
    """Return an upper bound on the length of each shared string."""
    shared_strings = b"".join(
        archive.read(entry) for entry in archive.infolist() if entry.filename.lower().endswith("sharedstrings.xml")
    )
    string_lengths = np.fromiter(map(len, shared_strings.split(b"</si>")), np.int64)
    string_lengths[0] -= max(0, shared_strings.find(b"<si"))
    return string_lengths


def check_workbook_fits_in_memory(path: Path, progress_callback: ProgressCallback) -> WorkbookScan:
    """Check the extent and the text of each sheet. Call `check_uncompressed_size` first."""
    formula_counts = Counter[str]()
    if not zipfile.is_zipfile(path):
        return WorkbookScan(True, formula_counts)  # an .xls sheet has at most 65,536 rows and 256 columns
    has_merged_cells = False
    with zipfile.ZipFile(path) as archive:
        string_lengths = measure_shared_strings(archive)
        for member in archive.infolist():
            if "worksheets/" in member.filename.lower():
                chunks = _iter_xml_chunks(archive, member, progress_callback)
                sizes = np.array(map_parallel(partial(_scan_chunk, string_lengths), chunks, progress_callback))
                has_merged_cells = has_merged_cells or bool(sizes[:, 3].any())
                formula_counts[member.filename] += int(sizes[:, 4].sum())
                check_table_fits_in_memory(path.name, sizes[:, 0].max(), int(sizes[:, 1].max()), _BYTES_PER_CELL)
                check_memory_limit(path.name, sizes[:, 2].sum(), tr("its text"))
    return WorkbookScan(has_merged_cells, formula_counts)


def _scan_chunk(string_lengths: NDArray[np.int64], xml: bytes) -> tuple[int, int, int, bool, int]:
    """Return the extent, the string bytes, whether cells are merged, and the count of uncalculated formulas."""
    sizes = _measure_extent_and_string_bytes(np.frombuffer(xml, np.uint8), string_lengths)
    return *sizes, b"C" in xml and b"mergeCell" in xml, count_formulas_without_results(xml)


def _iter_xml_chunks(
    archive: zipfile.ZipFile, member: zipfile.ZipInfo, progress_callback: ProgressCallback
) -> Iterator[bytes]:
    """Yield a sheet's XML in chunks that do not split any cell element of normal length."""
    remainder = b""
    with archive.open(member) as file:
        while block := file.read(1 << 20):
            progress_callback(None, tr("Opening the workbook"))
            end = max(0, block.rfind(b"c>")) or len(block)
            yield remainder + block[:end]
            remainder = block[end:]
    yield remainder


@compile_kernel
def _measure_extent_and_string_bytes(xml: ByteArray, string_lengths: NDArray[np.int64]) -> tuple[int, int, int]:
    """Return the last row and last column that have a value, and the bytes of shared strings that the cells copy.

    A cell with a value looks like <c r="AB12" t="s"><v>7</v></c>. One with only a format is self-closing.
    """
    last_row = last_column = string_bytes = row = column = 0
    is_shared_string = False
    for offset in range(2, len(xml) - 3):
        if xml[offset] == _EQUALS and xml[offset - 2] <= _SPACE:
            if xml[offset - 1] == _T:
                is_shared_string = xml[offset + 2] == _S and xml[offset + 3] < _A
            elif xml[offset - 1] == _R:
                column, row_offset = _parse_digits_or_column_letters(xml, offset + 2, _A, 26)
                row, _ = _parse_digits_or_column_letters(xml, row_offset, _DIGIT_ZERO, 10)
        elif xml[offset] == _TAG_END:
            if xml[offset - 1] == _V or (column and xml[offset - 1] != _SLASH):
                last_row, last_column = max(last_row, row), max(last_column, column)
            column = 0
            if is_shared_string and xml[offset - 1] == _V:
                string_index, _ = _parse_digits_or_column_letters(xml, offset + 1, _DIGIT_ZERO, 10)
                string_bytes = string_bytes + string_lengths[min(string_index, len(string_lengths) - 1)]
                is_shared_string = False
    return last_row, last_column, string_bytes


@compile_kernel
def _parse_digits_or_column_letters(xml: ByteArray, offset: int, first_digit: int, base: int) -> tuple[int, int]:
    """Parse decimal digits, or case-insensitive column letters counting from 1. Return the value and end offset."""
    number = 0
    while offset < len(xml) and first_digit <= xml[offset] | 32 < first_digit + base:
        number = min(_MAX_PARSED_INTEGER, number * base + (xml[offset] | 32) - first_digit + int(first_digit == _A))
        offset += 1
    return number, offset
