"""Find the cells in a worksheet's XML, if it has the plain layout that Excel and the common libraries write."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from flowtool.data import arrow
from flowtool.io.excel.formulas import count_formulas_without_results
from flowtool.io.text.cell_matrix import SpanArray
from flowtool.io.text.fast_tokenizer import PADDING, pad_buffer
from flowtool.io.text.string_kernels import read_string_column
from flowtool.jit.decorators import compile_inline, compile_kernel, disable_refcounting
from flowtool.jit.intrinsics import count_trailing_zeros
from flowtool.jit.unaligned_access import load_uint64, mask_equal_bytes
from flowtool.parsing.dictionary_array import DictionaryArray
from flowtool.utils.typing import ByteArray, FloatArray, Mask

COLUMN_BITS = 14
_MAX_ROW_NUMBER = 1 << 20
_MIN_CELL_BYTES = len('<c r="A1"></c>')
_TAG_START, _TAG_END, _SLASH, _QUOTE, _EXCLAMATION_MARK, _DIGIT_ZERO, _UPPER_A = b'<>/"!0A'
_CELL_START, _CELL_END, _ROW_START, _ROW_END, _STYLE, _NUMBER_TYPE, _VALUE_START, _VALUE_END = (
    (int.from_bytes(text, "little"), len(text))
    for text in (b'<c r="', b"</c>", b"<row", b"</row>", b' s="', b' t="n"', b"<v>", b"</v>")
)
_LOW_BYTE_MASKS = arrow.LOW_BYTE_MASKS


class ScannedCells(NamedTuple):
    positions: NDArray[np.int64]
    """Each cell's row index, shifted left by `COLUMN_BITS`, plus its column index."""
    numbers: FloatArray
    """The value of each plain number, and NaN for any other cell."""
    elements: DictionaryArray
    """The XML of each other cell, from after its reference to its end tag."""
    uncalculated_formula_count: int


def try_scan_cells(xml: bytes, is_number_style: Mask) -> ScannedCells | None:
    """Scan whole `row` elements. `is_number_style` marks the styles that are not dates or times."""
    buffer, capacity = pad_buffer(xml), len(xml) // _MIN_CELL_BYTES + 1
    positions, spans = np.empty(capacity, np.int64), np.empty((2, capacity, 2), np.uint32)
    if (count := _scan_cells(buffer, is_number_style, positions, spans[0], spans[1])) < 0:
        return None
    numbers, elements = (read_string_column(buffer, cell_spans[:count]) for cell_spans in spans)
    try:
        values = numbers.expand_to_rows(arrow.to_numpy(numbers.dictionary.cast(pa.float64()), np.nan), np.nan)
    except pa.ArrowInvalid:
        return None
    is_complete = np.count_nonzero(~np.isnan(values)) == np.count_nonzero(spans[0, :count, 1])
    cells = ScannedCells(positions[:count].copy(), values, elements, count_formulas_without_results(xml))
    return cells if is_complete else None


@disable_refcounting
@compile_inline
def _has_text(xml: ByteArray, offset: int, text: tuple[int, int]) -> bool:
    return bool(load_uint64(xml, offset) & _LOW_BYTE_MASKS[text[1]] == np.uint64(text[0]))


@disable_refcounting
@compile_inline
def _find_byte(xml: ByteArray, offset: int, byte: int) -> int:
    """Return the offset of the next `byte`, or else that of the padding."""
    while offset < len(xml) - PADDING:
        matches = mask_equal_bytes(xml, offset, np.uint64(byte))
        if matches:
            index: int = count_trailing_zeros(matches)
            return offset + index
        offset += 64
    return len(xml) - PADDING


@disable_refcounting
@compile_inline
def _parse_integer(xml: ByteArray, offset: int, first_digit: int, base: int) -> tuple[int, int]:
    """Parse up to 8 digits, or column letters counting from 1. Return the value and the end offset."""
    number, stop = 0, offset + 8
    while offset < stop and first_digit <= xml[np.uint64(offset)] < first_digit + base:
        number = number * base + xml[np.uint64(offset)] - first_digit + int(first_digit == _UPPER_A)
        offset += 1
    return number, offset


@compile_kernel
def _scan_cells(
    xml: ByteArray,
    is_number_style: Mask,
    positions: NDArray[np.int64],
    number_spans: SpanArray,
    element_spans: SpanArray,
) -> int:
    """Give each cell with content a span in one of the two arrays. Return the count, or -1 for other markup."""
    size, count = len(xml) - PADDING, 0
    offset = _find_byte(xml, 0, _TAG_START)
    while offset < size:
        tag_end = _find_byte(xml, offset, _TAG_END)
        if _has_text(xml, offset, _CELL_START):
            column, offset = _parse_integer(xml, offset + _CELL_START[1], _UPPER_A, 26)
            row, offset = _parse_integer(xml, offset, _DIGIT_ZERO, 10)
            if xml[offset] != _QUOTE or not (0 < column <= 1 << COLUMN_BITS and 0 < row <= _MAX_ROW_NUMBER):
                return -1
            element_start = offset = offset + 1
            style = 0
            if _has_text(xml, offset, _STYLE):
                style, offset = _parse_integer(xml, offset + _STYLE[1], _DIGIT_ZERO, 10)
                offset += 1
            offset += _NUMBER_TYPE[1] * int(_has_text(xml, offset, _NUMBER_TYPE))
            is_number = offset == tag_end and style < len(is_number_style) and is_number_style[style]
            if xml[tag_end - 1] != _SLASH or offset != tag_end - 1:
                value_start = value_stop = 0
                offset = tag_end - 3  # where an end tag would start, if the element is self-closing
                if xml[tag_end - 1] != _SLASH:
                    offset = _find_byte(xml, tag_end, _TAG_START)
                    while not _has_text(xml, offset, _CELL_END):
                        if offset == size or xml[offset + 1] == _EXCLAMATION_MARK:
                            return -1
                        start, offset = offset, _find_byte(xml, offset + 1, _TAG_START)
                        if _has_text(xml, start, _VALUE_START) and _has_text(xml, offset, _VALUE_END):
                            value_start, value_stop = start + _VALUE_START[1], offset
                tag_end = offset + _CELL_END[1] - 1
                is_number = is_number and value_start < value_stop == offset - _VALUE_END[1]
                if count == len(positions):
                    return -1
                positions[count] = (row - 1 << COLUMN_BITS) + column - 1
                number_spans[count, 0], number_spans[count, 1] = value_start * is_number, value_stop * is_number
                element_spans[count, 0] = element_start
                element_spans[count, 1] = element_start if is_number else tag_end + 1
                count += 1
        elif not (_has_text(xml, offset, _ROW_START) or _has_text(xml, offset, _ROW_END)):
            return -1
        offset = _find_byte(xml, tag_end, _TAG_START)
    return count
