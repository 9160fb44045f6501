"""Strict conversion of strings to a declared column type."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from flowtool.data import arrow, normalize_nfc


class ValueParseError(Exception):
    """Raised for the first string that cannot be converted. The reader maps `index` to a line and column."""

    def __init__(self, index: int) -> None:
        self.index = index


def parse_numbers_strictly(strings: arrow.StringArray) -> NDArray[np.float64]:
    """Parse `strings` as floats. On failure, bisect to raise ValueParseError for the first invalid one."""
    try:
        return _cast_to_float(strings)
    except pa.ArrowInvalid:
        # Rare notations that Weka accepts: padding inside quotes, and Java's 1.5d and 1.5f.
        strings = pc.replace_substring_regex(pc.utf8_trim_whitespace(strings), r"([\d.])[dDfF]$", r"\1")
    low, high = 0, len(strings) + 1
    try:
        return _cast_to_float(strings)
    except pa.ArrowInvalid:
        while high - low > 1:
            middle = (low + high) // 2
            try:
                _cast_to_float(strings[low:middle])
                low = middle
            except pa.ArrowInvalid:
                high = middle
        raise ValueParseError(low) from None


def _cast_to_float(strings: arrow.StringArray) -> NDArray[np.float64]:
    return arrow.to_numpy(strings.cast(pa.float64()), np.nan)


def normalize_nfc_array(strings: arrow.StringArray) -> arrow.StringArray:
    if not len(strings) or arrow.get_string_buffers(strings)[1].max(initial=0) < 0xCC:
        return strings
    # The same NFC normalization as for names and labels, applied only to strings that could need it.
    return arrow.transform_strings_matching_regex(
        strings, r"[^\x{0}-\x{2ff}\x{1ea0}-\x{1ef9}]", lambda matches: arrow.map_strings(matches, normalize_nfc)
    )
