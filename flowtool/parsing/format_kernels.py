"""Format short decimals and plain dates, eight digits at a time. The text is the same as Arrow's."""

import numpy as np
from numpy.typing import NDArray

from flowtool.data import arrow
from flowtool.jit.decorators import compile_inline, compile_kernel
from flowtool.jit.intrinsics import count_leading_zeros, count_trailing_zeros
from flowtool.jit.unaligned_access import load_uint64, store_uint64
from flowtool.utils.allocation import allocate_array
from flowtool.utils.typing import ByteArray, FloatArray

_MAX_NUMBER_BYTES, _DATE_BYTES, _TIMESTAMP_BYTES = 16, 10, 19
_ASCII_ZEROS = np.uint64(0x3030303030303030)
_POINT_AND_ZEROS = np.uint64(int.from_bytes(b".0000000", "little"))
_MINUS, _SPACE, _COLON = b"- :"
_DIGIT_PAIRS = np.frombuffer(b"".join(b"%02d" % number for number in range(100)), "<u2")
_TILE_ROWS = 256
_NAT = np.iinfo(np.int64).min
_FIRST_TIME, _END_TIME = (int(np.datetime64(year, "ms").astype(np.int64)) for year in ("0001", "10000"))


def try_format_short_decimals(values: FloatArray) -> arrow.StringArray | None:
    """Return None unless all `values` are NaN, or have at most eight integer digits and six decimal places."""
    offsets = allocate_array(len(values) + 1, np.int64)
    buffer = allocate_array(_MAX_NUMBER_BYTES * len(values) + 8, np.uint8)
    if not _write_short_decimals(arrow.to_read_only(values), offsets, buffer):
        return None
    return arrow.from_string_buffers(offsets, buffer[: offsets[-1]], ~np.isnan(values))


def try_format_dates(values: NDArray[np.datetime64], has_time: bool) -> arrow.StringArray | None:
    """Format like 2024-03-01, or 2024-03-01 09:30:00. Return None if a year is outside 1 to 9999."""
    width = _TIMESTAMP_BYTES if has_time else _DATE_BYTES
    buffer = allocate_array(width * len(values) + _TIMESTAMP_BYTES, np.uint8)
    if not _write_dates(arrow.to_read_only(values.view(np.int64)), width, buffer):
        return None
    offsets = np.arange(0, width * len(values) + 1, width, dtype=np.int64)
    return arrow.from_string_buffers(offsets, buffer[: offsets[-1]], ~np.isnat(values))


@compile_inline
def _spread_digits(number: np.uint32) -> np.uint32:
    """Return the four decimal digits of `number`, one in each byte, the most significant in the lowest.

    The casts keep the arithmetic in 32 bits, in which it can be vectorized.
    """
    high = np.uint32(np.uint32(number * np.uint32(5243)) >> np.uint32(19))  # divided by 100
    word = np.uint32(high | number - high * np.uint32(100) << np.uint32(16))
    high = np.uint32(np.uint32(word * np.uint32(103)) >> np.uint32(10) & np.uint32(0xF000F))  # each half by 10
    return np.uint32(high | word - high * np.uint32(10) << np.uint32(8))


@compile_inline
def _divide(dividend: int, divisor: int) -> int:
    """Divide non-negative integers, without the sign correction of `//`."""
    return int(np.int64(np.uint64(dividend) // np.uint64(divisor)))


@compile_inline
def _divide_with_remainder(dividend: int, divisor: int) -> tuple[int, int]:
    quotient = _divide(dividend, divisor)
    return quotient, dividend - quotient * divisor


@compile_kernel
def _write_short_decimals(values: FloatArray, offsets: NDArray[np.int64], buffer: ByteArray) -> bool:
    """Compute the digits of each tile in vectorized loops, and then append them."""
    quartets = np.empty(4 * _TILE_ROWS, np.uint32)
    end = offsets[0] = 0
    for first_row in range(0, len(values), _TILE_ROWS):
        tile, is_invalid = values[first_row : first_row + _TILE_ROWS], False
        for row in range(len(tile)):
            value = 0.0 if np.isnan(tile[row]) else tile[row]
            millionths = np.rint(abs(value) * 1e6)
            # With at most 15 digits, a decimal that rounds to `value` is its shortest representation.
            is_invalid |= (millionths >= 1e14) | (millionths / 1e6 != abs(value)) | (value == 0) & np.signbit(value)
            integer = np.floor(abs(value))
            fraction = (millionths - integer * 1e6) * 10  # after a zero that makes room for the point, and before one
            quartets[4 * row], quartets[4 * row + 1] = _split_quartets(integer)
            quartets[4 * row + 2], quartets[4 * row + 3] = _split_quartets(fraction)
        if is_invalid:
            return False
        for index in range(4 * len(tile)):
            quartets[index] = _spread_digits(quartets[index])
        for row in range(len(tile)):
            value = tile[row]
            if np.isnan(value):
                offsets[np.uint64(first_row + row + 1)] = end
                continue
            integer_digits, fraction_digits = load_uint64(quartets, 4 * row), load_uint64(quartets, 4 * row + 2)
            zero_count = count_trailing_zeros(integer_digits | np.uint64(1 << 56)) >> 3
            point_offset = int(value < 0) + 8 - zero_count
            buffer[np.uint64(end)] = _MINUS
            store_uint64(buffer, end + int(value < 0), (integer_digits | _ASCII_ZEROS) >> np.uint64(8 * zero_count))
            store_uint64(buffer, end + point_offset, fraction_digits | _POINT_AND_ZEROS)
            end += point_offset + 8 - (count_leading_zeros(fraction_digits) >> 3)
            offsets[np.uint64(first_row + row + 1)] = end
    return True


@compile_inline
def _split_quartets(number: float) -> tuple[np.int32, np.int32]:
    """Return the first and the last four digits of an integer below 10^8."""
    high = np.floor((number + 0.5) * 1e-4)
    return np.int32(high), np.int32(number - high * 1e4)


@compile_kernel
def _write_dates(milliseconds: NDArray[np.int64], width: int, buffer: ByteArray) -> bool:
    """Write `width` bytes for each row, with the calendar arithmetic of Neri and Schneider (2023)."""
    previous_days, date_start, date_end = -1, np.uint64(0), np.uint64(0)
    for row in range(len(milliseconds)):
        time = 0 if milliseconds[row] == _NAT else milliseconds[row]
        if not _FIRST_TIME <= time < _END_TIME:
            return False
        days, seconds = _divide_with_remainder(_divide(time - _FIRST_TIME, 1000), 86_400)
        if days != previous_days:
            era, day_of_era = _divide_with_remainder(days + 306, 146_097)  # counted from 0000-03-01
            century, day_of_century = _divide_with_remainder(4 * day_of_era + 3, 146_097)
            year_of_century, quarter_days = _divide_with_remainder(day_of_century | 3, 1461)
            month_index, day_fifths = _divide_with_remainder(5 * (quarter_days >> 2) + 2, 153)
            is_next_year = int(month_index >= 10)
            is_next_century = int(year_of_century + is_next_year == 100)
            date_start = (
                _get_digit_pair(4 * era + century + is_next_century, 0)
                | _get_digit_pair(year_of_century + is_next_year - 100 * is_next_century, 2)
                | _get_digit_pair(month_index + 3 - 12 * is_next_year, 5)
                | np.uint64(_MINUS << 32 | _MINUS << 56)
            )
            previous_days, date_end = days, _get_digit_pair(_divide(day_fifths, 5) + 1, 0) | np.uint64(_SPACE << 16)
        store_uint64(buffer, row * width, date_start)
        store_uint64(buffer, row * width + 8, date_end)
        if width == _TIMESTAMP_BYTES:
            minutes, second = _divide_with_remainder(seconds, 60)
            hour, minute = _divide_with_remainder(minutes, 60)
            clock = _get_digit_pair(hour, 0) | _get_digit_pair(minute, 3) | _get_digit_pair(second, 6)
            store_uint64(buffer, row * width + 11, clock | np.uint64(_COLON << 16 | _COLON << 40))
    return True


@compile_inline
def _get_digit_pair(number: int, byte_index: int) -> np.uint64:
    """Return a word with the two digits of `number` at `byte_index`."""
    return np.uint64(_DIGIT_PAIRS[np.uint64(number)]) << np.uint64(8 * byte_index)
