"""Parse all simple numeric columns directly from the byte buffer, in one kernel call.

This is only a fast path: a column that is ambiguous or may hold identifiers is left to `flowtool.parsing`.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import NDArray

from flowtool.io.text.cell_matrix import CellMatrix, SpanArray, trim_raw_cell
from flowtool.jit.decorators import compile_inline, compile_kernel, disable_refcounting
from flowtool.jit.intrinsics import INT32, define_intrinsic
from flowtool.jit.unaligned_access import load_uint64
from flowtool.parsing.number_matrix import ALL_INTEGERS, ALLOWS_COMMA, ALLOWS_POINT, NumberMatrix
from flowtool.parsing.numbers import MAX_EXACT_DIGITS
from flowtool.utils.allocation import allocate_array
from flowtool.utils.typing import ByteArray

# Bit flags for what a column contains. `_UNAMBIGUOUS` marks a separator that cannot group thousands, as that of 1.125
# could.
_HAS_VALUE, _HAS_POINT, _HAS_COMMA, _HAS_EXPONENT, _UNAMBIGUOUS, _UNSUPPORTED = 1, 2, 4, 8, 16, 32
_MATRIX_FLAGS = np.zeros(2 * _UNSUPPORTED, np.uint8)
"""The flags of a `NumberMatrix` for each unambiguous combination of those flags."""
for _flags in _HAS_VALUE, _HAS_VALUE | _HAS_EXPONENT:
    _MATRIX_FLAGS[_flags] = ALLOWS_POINT | ALLOWS_COMMA | ALL_INTEGERS * (_flags == _HAS_VALUE)
    _MATRIX_FLAGS[_flags | _HAS_POINT | _UNAMBIGUOUS] = ALLOWS_POINT
    _MATRIX_FLAGS[_flags | _HAS_COMMA | _UNAMBIGUOUS] = ALLOWS_COMMA
_TILE_ROWS = 256
"""The text of one tile stays in the CPU cache from one column to the next."""
_MIN_VECTORIZED_CELLS, _MIN_VECTORIZED_BYTES = 100_000, 2_000_000
"""A smaller chunk does not repay compiling the second kernel."""

_DIGIT_ZERO, _MINUS, _PLUS, _POINT_BYTE, _COMMA_BYTE, _LOWER_E, _UPPER_E = b"0-+.,eE"
_ZERO, _ONE, _EIGHT, _TEN = np.uint64(0), np.uint64(1), np.uint64(8), np.uint64(10)
_EXACT_POWERS_OF_TEN = np.array([float(10**power) for power in range(23)])
_MAX_EXACT_INTEGER = np.uint64(2**53)
_MANTISSA_LIMIT = np.uint64(10**18)
"""At or above this, another digit could overflow 64 bits."""


def parse_numeric_columns(cells: CellMatrix) -> NumberMatrix:
    """Return the columns that the fast path can parse."""
    row_count, column_count = cells.starts.shape
    column_flags, value_indices = np.zeros(column_count, np.uint8), np.arange(column_count)
    if cells.starts.size < _MIN_VECTORIZED_CELLS and not (cells.quote and len(cells.buffer) >= _MIN_VECTORIZED_BYTES):
        values = np.empty((column_count, row_count))
        _parse_columns(cells.buffer, cells.get_spans(), values, column_flags)
        return NumberMatrix(_MATRIX_FLAGS[column_flags], value_indices, values)
    # The first rows rule out most text columns, which then take no memory.
    for parsed_count in min(_TILE_ROWS, row_count // 64), row_count:
        is_candidate = column_flags < _UNSUPPORTED
        value_indices = is_candidate.cumsum() - 1
        values = allocate_array((int(is_candidate.sum()), parsed_count), np.float64)
        _parse_tiles(
            cells.buffer, cells.starts, cells.limits, cells.quote, cells.is_arff, value_indices, values, column_flags
        )
    return NumberMatrix(_MATRIX_FLAGS[column_flags], value_indices, values)


@compile_kernel
def _parse_columns(buffer: ByteArray, spans: SpanArray, values: NDArray[np.float64], column_flags: ByteArray) -> None:
    for column in range(len(spans)):
        column_flags[column] = _parse_numeric_column(buffer, spans[column], values[column])


@compile_kernel
def _parse_tiles(
    buffer: ByteArray,
    starts: NDArray[np.uint32],
    limits: NDArray[np.uint32],
    quote: int,
    is_arff: bool,
    value_indices: NDArray[np.intp],
    values: NDArray[np.float64],
    column_flags: ByteArray,
) -> None:
    """Like `_parse_columns`, but try the cells of each tile as short decimals first."""
    row_count, column_count = values.shape[1], len(column_flags)
    words, lengths = np.empty(_TILE_ROWS, np.uint64), np.empty(_TILE_ROWS, np.int32)
    spans, rows = np.zeros((_TILE_ROWS, 2), np.uint32), np.empty(_TILE_ROWS, np.uint32)
    parsed = np.empty(_TILE_ROWS)
    needs_trimming = np.zeros(column_count, np.uint8)  # set once a column's raw cells have failed to parse
    for first_row in range(0, row_count, _TILE_ROWS):
        size = min(_TILE_ROWS, row_count - first_row)
        for column in range(column_count):
            if column_flags[column] & _UNSUPPORTED:
                continue
            output = values[value_indices[column], first_row : first_row + size]
            while True:
                for row in range(size):
                    cell = np.uint64(first_row + row), np.uint64(column)
                    spans[row, 0], spans[row, 1] = starts[cell], limits[cell] - 1
                if needs_trimming[column]:
                    for row in range(size):
                        start, stop = np.int64(spans[row, 0]), np.int64(spans[row, 1])
                        spans[row, 0], spans[row, 1] = trim_raw_cell(buffer, start, stop, quote, is_arff)
                count = 0
                for row in range(size):
                    count += spans[row, 0] != spans[row, 1]
                if count < size:
                    index = _ZERO
                    for row in range(size):
                        rows[index] = row
                        index += np.uint64(spans[row, 0] != spans[row, 1])
                    for row in range(count):
                        spans[row, 0], spans[row, 1] = spans[rows[row], 0], spans[rows[row], 1]
                target = parsed[:count] if count < size else output
                flags = _try_parse_short_decimals(buffer, spans, words, lengths, target)
                if flags & _UNSUPPORTED:
                    flags = _parse_numeric_column(buffer, spans[:count], target)
                if not (flags & _UNSUPPORTED and quote) or needs_trimming[column]:
                    break
                needs_trimming[column] = True
            if count < size:
                for row in range(size):
                    output[row] = np.nan
                for row in range(count):
                    output[rows[row]] = parsed[row]
            column_flags[column] |= flags


@disable_refcounting
@compile_inline
def _load_digits(buffer: ByteArray, spans: SpanArray, row: int) -> tuple[np.uint64, np.int64]:
    """Return the bytes after the cell's sign, and 8 times the index of their last, plus 1 for a minus sign."""
    start, stop = np.int64(spans[np.uint64(row), 0]), np.int64(spans[np.uint64(row), 1])
    sign_length = np.int64(buffer[np.uint64(start)] == _MINUS)
    return load_uint64(buffer, start + sign_length), 8 * (stop - start - 1) - 7 * sign_length


@disable_refcounting
@compile_kernel
def _try_parse_short_decimals(
    buffer: ByteArray,
    spans: SpanArray,
    words: NDArray[np.uint64],
    lengths: NDArray[np.int32],
    values: NDArray[np.float64],
) -> int:
    """Parse cells of a sign and 1 to 8 bytes, with at most one separator, and return the flags.

    `spans` must be in bounds up to a multiple of 4 rows, and `words` and `lengths` are scratch arrays.
    The arithmetic has no branches, so that it is vectorized.
    """
    if not len(values):
        return 0
    if spans[0, 1] - spans[0, 0] > 9:
        return _UNSUPPORTED
    # Four cells are loaded before any is stored, since many virtual machines do not let a load pass a store.
    for row in range(0, len(values), 4):
        first, second = _load_digits(buffer, spans, row), _load_digits(buffer, spans, row + 1)
        third, fourth = _load_digits(buffer, spans, row + 2), _load_digits(buffer, spans, row + 3)
        index = np.uint64(row)
        (words[index], lengths[index]), (words[index + _ONE], lengths[index + _ONE]) = first, second
        index += np.uint64(2)
        (words[index], lengths[index]), (words[index + _ONE], lengths[index + _ONE]) = third, fourth
    invalid = separators = non_points = non_commas = unambiguous = _ZERO
    for row in range(len(values)):
        length, word = np.uint64(np.uint32(lengths[row])), words[row] ^ np.uint64(0x3030303030303030)
        shift = ~length & np.uint64(56)
        digits, first_bit, has_leading_zero = word << shift, _ONE << shift, word & np.uint64(0xFF) == _ZERO
        # The lowest bit of each byte that is not a digit.
        separator = (digits + np.uint64(0x7676767676767676) | digits) >> np.uint64(7) & np.uint64(0x0101010101010101)
        separator_mask = (separator << _EIGHT) - separator
        invalid |= length >> np.uint64(6) | separator & (separator - _ONE | first_bit)
        invalid |= first_bit << _EIGHT & ~separator if has_leading_zero else _ZERO
        separators |= separator
        non_points |= (digits ^ np.uint64(0x1E1E1E1E1E1E1E1E)) & separator_mask
        non_commas |= (digits ^ np.uint64(0x1C1C1C1C1C1C1C1C)) & separator_mask
        # Only a separator before three digits can group thousands, and not after four digits or a zero.
        unambiguous |= separator if has_leading_zero | (shift == _ZERO) else separator & ~np.uint64(1 << 32)
        integer = (digits & separator - _ONE) << np.uint64(8 * (separator != _ZERO))
        words[row] = integer | digits & _ZERO - (separator << _EIGHT)
        scale = 10.0 if separator & np.uint64(0x0001000100010001) else 1.0
        scale *= 100.0 if separator & np.uint64(0x0000010100000101) else 1.0
        scale *= 10_000.0 if separator & np.uint64(0x0000000001010101) else 1.0
        values[row] = -scale if length & _ONE else scale
    if invalid or (non_points and non_commas):
        return _UNSUPPORTED
    for row in range(len(values)):
        values[row] = _combine_digits(words[row]) / values[row]
    separator_flags = (_HAS_COMMA if non_points else _HAS_POINT) | _UNAMBIGUOUS * int(unambiguous != _ZERO)
    return _HAS_VALUE | separator_flags * int(separators != _ZERO)


@compile_kernel
def _parse_numeric_column(buffer: ByteArray, spans: SpanArray, values: NDArray[np.float64]) -> int:
    """Parse the cells at `spans` into `values`, and return the column's flags."""
    flags = 0
    for row in range(len(spans)):
        start, stop = np.uint64(spans[row, 0]), np.uint64(spans[row, 1])
        if start == stop:
            values[row] = np.nan
            continue
        negative = buffer[start] == _MINUS
        offset = digits_start = start + np.uint64(negative)
        mantissa = separator_offset = _ZERO
        while offset < stop:
            digit = np.uint64(buffer[offset]) - np.uint64(_DIGIT_ZERO)
            if digit < _TEN and mantissa < _MANTISSA_LIMIT:
                mantissa = mantissa * _TEN + digit
            elif not separator_offset and (buffer[offset] == _POINT_BYTE or buffer[offset] == _COMMA_BYTE):
                separator_offset = offset
            else:
                break
            offset += _ONE
        integer_digits = np.int64((separator_offset if separator_offset else offset) - digits_start)
        power = np.int64(separator_offset + _ONE - offset if separator_offset else _ZERO)
        has_leading_zero = buffer[digits_start] == _DIGIT_ZERO
        if (
            not 0 < integer_digits <= MAX_EXACT_DIGITS
            or (integer_digits > 1) & has_leading_zero
            or buffer[digits_start] < _DIGIT_ZERO
        ):
            return _UNSUPPORTED
        if separator_offset:
            flags |= _HAS_POINT if buffer[separator_offset] == _POINT_BYTE else _HAS_COMMA
            flags |= _UNAMBIGUOUS * int((power != -3) | (integer_digits > 3) | has_leading_zero)
        if offset < stop:
            if buffer[offset] != _LOWER_E and buffer[offset] != _UPPER_E:
                return _UNSUPPORTED
            sign, exponent = buffer[offset + _ONE], 0
            offset += _ONE + np.uint64(sign in (_MINUS, _PLUS))
            for digit_offset in range(offset, stop):
                if not _DIGIT_ZERO <= buffer[digit_offset] <= _DIGIT_ZERO + 9 or exponent > len(_EXACT_POWERS_OF_TEN):
                    return _UNSUPPORTED
                exponent = exponent * 10 + buffer[digit_offset] - _DIGIT_ZERO
            power += -exponent if sign == _MINUS else exponent
            flags |= _HAS_EXPONENT if offset < stop else _UNSUPPORTED
        value = _scale_by_power_of_ten(mantissa, power)
        if np.isnan(value):
            return _UNSUPPORTED
        values[row] = value * (1 - 2 * int(negative))
        flags |= _HAS_VALUE
    return flags


@define_intrinsic(types.float64)
def _combine_digits(builder: Any, word: Any) -> Any:
    """Return the number whose eight digits are the bytes of `word`, the most significant in the lowest.

    numba widens all arithmetic to 64 bits, for which AVX2 has neither a multiplication nor a conversion to float.
    """

    def combine_four_digits(half: Any) -> Any:
        pairs = builder.lshr(builder.mul(builder.trunc(half, INT32), INT32(10 << 8 | 1)), INT32(8))
        return builder.lshr(builder.mul(builder.and_(pairs, INT32(0x00FF00FF)), INT32(100 << 16 | 1)), INT32(16))

    high, low = combine_four_digits(word), combine_four_digits(builder.lshr(word, word.type(32)))
    return builder.sitofp(builder.add(builder.mul(high, INT32(10_000)), low), ir.DoubleType())


@compile_inline
def _scale_by_power_of_ten(mantissa: np.uint64, power: np.int64) -> float:
    """Return the float nearest to `mantissa` × 10^`power`, or NaN if correct rounding is not guaranteed."""
    if abs(power) >= len(_EXACT_POWERS_OF_TEN):
        return np.nan
    value, scale = np.float64(mantissa), _EXACT_POWERS_OF_TEN[abs(power)]
    if mantissa <= _MAX_EXACT_INTEGER:  # both operands are exact, so there is one rounding
        return float(value / scale if power < 0 else value * scale)
    # Correct the quotient by its exact remainder, unless the result is too close to a rounding tie.
    quotient = value / scale
    correction = (_multiply_add(-quotient, scale, value) + np.int64(mantissa - np.uint64(value))) / scale
    nearest = quotient + correction * (1 + 1e-9)
    return float(nearest) if power <= 0 and nearest == quotient + correction * (1 - 1e-9) else np.nan


@define_intrinsic(types.float64)
def _multiply_add(builder: Any, first: Any, second: Any, addend: Any) -> Any:
    """Return `first` × `second` + `addend` with a single rounding (FMA)."""
    return builder.fma(first, second, addend)
