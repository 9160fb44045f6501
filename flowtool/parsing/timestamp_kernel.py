"""Parse long columns of timestamps such as 2024-03-01 09:30:00, several times faster than Arrow's cast."""

import numpy as np
from numpy.typing import NDArray

from flowtool.data import arrow
from flowtool.data.string_encoding import get_kernel_buffers
from flowtool.jit.decorators import compile_inline, compile_kernel
from flowtool.jit.unaligned_access import load_uint64
from flowtool.utils.typing import ByteArray

_LENGTH = 19
_DATE_TEMPLATE, _TIME_TEMPLATE = np.frombuffer(b"0000-00-00:00:00", "<u8")
_DATE_SEPARATORS, _TIME_SEPARATORS = np.frombuffer(b"\0\0\0\0\xff\0\0\xff\0\0\xff\0\0\xff\0\0", "<u8")
_DIGIT_OVERFLOW, _HIGH_BITS = np.frombuffer(b"\x76" * 8 + b"\x80" * 8, "<u8")
_SPACE, _LETTER_T = b" T"
_FIRST_YEAR, _YEAR_COUNT = 1900, 200
_MONTH_STARTS = (np.datetime64(str(_FIRST_YEAR), "M") + np.arange(12 * _YEAR_COUNT + 1).astype("m8[M]")).astype("M8[D]")


def try_parse_timestamps(strings: arrow.StringArray) -> NDArray[np.datetime64] | None:
    """Return None unless all `strings` are valid timestamps in this form, from the years 1900 to 2099."""
    offsets, buffer = get_kernel_buffers(strings)
    milliseconds = np.empty(len(strings), np.int64)
    if strings.null_count or not _try_parse(offsets, buffer, _MONTH_STARTS.view(np.int64), milliseconds):
        return None
    return milliseconds.view("M8[ms]")


@compile_inline
def _read_two_digits(digits: np.uint64, position: int) -> int:
    pair = np.int64(digits >> np.uint64(8 * position))
    return int(10 * (pair & 0xFF) + (pair >> 8 & 0xFF))


@compile_kernel
def _try_parse(
    offsets: NDArray[np.int64], buffer: ByteArray, month_starts: NDArray[np.int64], milliseconds: NDArray[np.int64]
) -> bool:
    for row in range(len(milliseconds)):
        start = offsets[row]
        if offsets[row + 1] - start != _LENGTH or buffer[start + 10] not in (_SPACE, _LETTER_T):
            return False
        # The template turns each digit into its value, and each separator into 0.
        date, time = load_uint64(buffer, start) ^ _DATE_TEMPLATE, load_uint64(buffer, start + 11) ^ _TIME_TEMPLATE
        day_digits = (load_uint64(buffer, start + 8) ^ _TIME_TEMPLATE) & np.uint64(0xFFFF)
        errors = date & _DATE_SEPARATORS | time & _TIME_SEPARATORS
        for digits in date, time, day_digits:
            errors |= (digits | digits + _DIGIT_OVERFLOW) & _HIGH_BITS
        year = 100 * _read_two_digits(date, 0) + _read_two_digits(date, 2) - _FIRST_YEAR
        month, day = _read_two_digits(date, 5), _read_two_digits(day_digits, 0)
        hour, minute, second = _read_two_digits(time, 0), _read_two_digits(time, 3), _read_two_digits(time, 6)
        if errors or not (0 <= year < _YEAR_COUNT and 1 <= month <= 12 and hour < 24 and max(minute, second) < 60):
            return False
        days = month_starts[12 * year + month - 1] + day - 1
        if day < 1 or days >= month_starts[12 * year + month]:
            return False
        milliseconds[row] = (((days * 24 + hour) * 60 + minute) * 60 + second) * 1000
    return True
