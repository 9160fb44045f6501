"""Locale-aware number parsing: 1,234.5 or 1.234,5 or 1 234,5."""

import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from flowtool.data import arrow
from flowtool.utils.allocation import concatenate_vectors
from flowtool.utils.typing import FloatArray

DECIMAL_SEPARATORS = {"point": ".", "comma": ","}
MAX_EXACT_DIGITS = 15
"""A longer integer is an id or a card number, which float64 would round."""

PHONE_PATTERN = r"^\+[0-9](?: ?[0-9]){9}"
"""Matches the start of an international telephone number. A signed amount such as +25 is shorter."""

LONG_INTEGER_PATTERN = rf"^[+\-−]?[0-9]{{{MAX_EXACT_DIGITS + 1},}}$"
IDENTIFIER_PATTERN = rf"^0[0-9]+$|{LONG_INTEGER_PATTERN}|{PHONE_PATTERN}[0-9 ]*$"
"""Matches an integer that would lose digits, a leading zero or its plus sign as a float."""
NON_INTEGER_PATTERN = r"[.,eE]"
"""Among numbers, matches those with a separator or an exponent."""
NON_CANONICAL_PATTERN = r"^[^Nn#]*[^0-9Nn#\-][^Nn#]*$"
"""Among numbers and `MISSING_TOKENS`, matches numbers with characters other than digits and a minus sign.

Saving may write those differently.
"""

MISSING_TOKENS = (
    "na",
    "n/a",
    "nan",
    "-nan",
    "null",
    "#n/a",
    "#div/0!",
    "#value!",
    "#ref!",
    "#name?",
    "#num!",
    "#null!",
)
PLACEHOLDER_PATTERN = (
    r"(?i)^(?:[-‐-―−－_.…*?/ ]+|#+|\\N|0000-00-00[ T0:.]*|00/00/0000"  # not translated  # noqa: RUF001
    r"|[(<\[]?(?:n\.? ?[ad]\.?|n/[ad]|nat|null|nil|unknown"
    r"|unk|missing|blank|empty|undefined|error|tbd|refused|no (?:data|answer|value)|don['’]t know|prefer not to say"
    r"|not (?:available|applicable|set|known|provided|specified|stated|reported|disclosed)"
    r"|(?:không|chưa) (?:rõ|có|biết|xác định|cập nhật)|(?:khong|chua) (?:ro|co|biet)|trống)[)>\]]?)$"
)
"""Matches a cell that only says that there is no value. Unlike `MISSING_TOKENS`, such cells are reported."""
_match_placeholder = re.compile(PLACEHOLDER_PATTERN).match
_MISSING_TOKEN_ARRAY = arrow.from_strings(MISSING_TOKENS)
_MAX_TOKEN_LENGTH = max(len(token.encode()) for token in MISSING_TOKENS)
_GROUPING_CHARACTERS = " \u00a0\u202f\u2009'’"
_DIRECTION_MARKS = re.compile(r"[\u200b-\u200f\u202a-\u202e\ufeff]")
_PROBE_ROWS = 8


def _build_number_pattern(separator: str) -> str:
    group_separator = f"[{',' if separator == '.' else '.'}{_GROUPING_CHARACTERS}]"
    indian_groups = "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" if separator == "." else ""
    grouped = rf"(?:[1-9][0-9]{{0,2}}(?:{group_separator}[0-9]{{3}})+{indian_groups})(?:[{separator}][0-9]*)?"
    ungrouped = rf"(?:[0-9]+(?:[{separator}][0-9]*)?|[{separator}][0-9]+)(?:e[+\-]?[0-9]+)?"
    return rf"(?i)^[+\-−]?(?:{ungrouped}|{grouped}|inf|infinity)$"


_NUMBER_PATTERNS = {decimal: _build_number_pattern(separator) for decimal, separator in DECIMAL_SEPARATORS.items()}
_NUMBER_MATCHERS = {decimal: re.compile(pattern).match for decimal, pattern in _NUMBER_PATTERNS.items()}


def is_number(text: str, decimal: str = "auto") -> bool:
    return bool(
        _NUMBER_MATCHERS["point"](text) or _NUMBER_MATCHERS["comma"](text)
        if decimal == "auto"
        else _NUMBER_MATCHERS[decimal](text)
    )


def is_placeholder(text: str) -> bool:
    return text.lower() in MISSING_TOKENS or _match_placeholder(text) is not None


def get_missing_token_mask(strings: arrow.StringArray) -> NDArray[np.bool_]:
    """Return which strings are in `MISSING_TOKENS`. They count as missing only in numeric and date columns."""
    if len(strings) > _PROBE_ROWS and np.diff(arrow.get_string_buffers(strings)[0]).min() > _MAX_TOKEN_LENGTH:
        return np.zeros(len(strings), bool)
    return arrow.to_numpy(pc.is_in(pc.ascii_lower(strings), _MISSING_TOKEN_ARRAY))


def has_match(strings: arrow.StringArray, pattern: str) -> bool:
    return bool(arrow.to_numpy(pc.match_substring_regex(strings, pattern)).any())


def has_non_canonical_number(strings: arrow.StringArray) -> bool:
    buffer = arrow.get_string_buffers(strings)[1]
    only_digits = buffer.min(initial=ord("0")) >= ord("0") and buffer.max(initial=0) <= ord("9")
    return not only_digits and has_match(strings, NON_CANONICAL_PATTERN)


def null_strings_outside_mask(strings: arrow.StringArray, keep_mask: NDArray[np.bool_]) -> arrow.StringArray:
    """Replace `strings` with null where `keep_mask` is false."""
    return (
        strings if keep_mask.all() else arrow.take_or_null(strings, np.where(keep_mask, np.arange(len(keep_mask)), -1))
    )


def normalize_width(strings: arrow.StringArray) -> arrow.StringArray:
    """Replace full-width digits and signs, special spaces and superscripts with ASCII, and remove direction marks."""
    if not len(strings) or arrow.get_string_buffers(strings)[1].max(initial=0) < 0x80:
        return strings
    strings = pc.replace_substring_regex(strings, r"[\x{a0}\x{2009}\x{202f}]", " ")
    return arrow.transform_strings_matching_regex(
        strings,
        r"[²³\x{300}-\x{36f}\x{2000}-\x{200f}\x{202a}-\x{202e}℃℉\x{3000}\x{fe50}-\x{ffef}]",
        lambda matches: arrow.map_strings(
            matches, lambda text: _DIRECTION_MARKS.sub("", unicodedata.normalize("NFKC", text)).strip()
        ),
    )


def mask_digits(strings: arrow.StringArray, except_after: str = "") -> arrow.StringArray:
    """Replace each ASCII digit with 0, unless the preceding byte is the character `except_after`."""
    offsets, buffer = arrow.get_string_buffers(strings)
    content = buffer[offsets[0] : offsets[-1]]
    digits = content - np.uint8(ord("0"))
    digits *= digits < 10
    if except_after:
        digits[1:] *= content[:-1] != ord(except_after)
    return arrow.from_string_buffers(offsets - offsets[0], content - digits, arrow.to_numpy(strings.is_valid()))


def parse_numbers(strings: arrow.StringArray, decimal: str) -> FloatArray:
    """Parse `strings` with the decimal separator named by `decimal`. Invalid numbers become NaN."""
    strings = null_strings_outside_mask(
        strings, arrow.to_numpy(pc.match_substring_regex(strings, _NUMBER_PATTERNS[decimal]))
    )
    buffer = _get_utf8_bytes(strings)
    replacements = (
        dict.fromkeys(_GROUPING_CHARACTERS, "")
        | {"−": "-"}
        | ({",": ""} if decimal == "point" else {".": "", ",": "."})
    )
    for old, new in replacements.items():
        if old.encode() in buffer:
            strings = pc.replace_substring(strings, old, new)
    return arrow.to_numpy(strings.cast(pa.float64()), np.nan)


def _get_utf8_bytes(strings: arrow.StringArray) -> bytes:
    offsets, buffer = arrow.get_string_buffers(strings)
    return buffer[offsets[0] : offsets[-1]].tobytes()


@dataclass(frozen=True)
class ParsedNumbers:
    """The parsed values of a column chunk in which every value is a number or missing."""

    values_by_decimal: dict[str, FloatArray]
    """The values under each decimal separator that parses them all. Equal results share one array."""
    all_integers: bool = False
    has_identifier: bool = False
    """Whether any value has a leading zero or too many digits, or is a telephone number."""

    @property
    def values(self) -> FloatArray:
        """The values under the first valid decimal separator."""
        return next(iter(self.values_by_decimal.values()))

    @property
    def is_ambiguous(self) -> bool:
        return (
            len(self.values_by_decimal) == 2 and self.values_by_decimal["point"] is not self.values_by_decimal["comma"]
        )

    @property
    def is_identifier_column(self) -> bool:
        return self.all_integers and self.has_identifier

    @property
    def all_missing(self) -> bool:
        values = self.values
        return not len(values) or bool(math.isnan(values[0]) and np.isnan(values).all())

    def map_values(self, function: Callable[[FloatArray], FloatArray]) -> ParsedNumbers:
        if self.is_ambiguous:
            return replace(
                self,
                values_by_decimal={decimal: function(values) for decimal, values in self.values_by_decimal.items()},
            )
        return replace(self, values_by_decimal=dict.fromkeys(self.values_by_decimal, function(self.values)))

    @classmethod
    def try_parse(cls, strings: arrow.StringArray, decimal: str = "auto") -> ParsedNumbers | None:
        """Parse `strings`. Return None unless some allowed decimal separator parses them all."""
        # The first few values rule out most separators, which avoids a full pass.
        first_strings = [
            text for text in strings[:_PROBE_ROWS].to_pylist() if text and text.lower() not in MISSING_TOKENS
        ]
        candidates = [
            candidate
            for candidate in DECIMAL_SEPARATORS
            if decimal in ("auto", candidate) and all(map(_NUMBER_MATCHERS[candidate], first_strings))
        ]
        if not candidates:
            return None
        buffer = _get_utf8_bytes(strings)
        if any(letter in buffer for letter in (b"N", b"n", b"#")):
            strings = null_strings_outside_mask(strings, ~get_missing_token_mask(strings))
            buffer = _get_utf8_bytes(strings)
        has_separator = b"." in buffer or b"," in buffer
        values_by_decimal: dict[str, FloatArray] = {}
        for candidate in candidates if has_separator else candidates[:1]:
            if (values := _parse_all_or_none(strings, buffer, candidate)) is not None:
                values_by_decimal[candidate] = values
        if not values_by_decimal:
            return None
        if not has_separator:
            values_by_decimal = dict.fromkeys(candidates, values_by_decimal[candidates[0]])
        all_integers = not (has_separator or b"e" in buffer or b"E" in buffer)
        detect_identifier = _has_identifier_among_integers if all_integers else _has_identifier_among_decimals
        return cls(
            values_by_decimal, all_integers, detect_identifier(strings, buffer, next(iter(values_by_decimal.values())))
        )

    @classmethod
    def concatenate(cls, chunks: Sequence[ParsedNumbers]) -> ParsedNumbers | None:
        """Concatenate `chunks`. Return None if no decimal separator is valid for all of them."""
        if len(chunks) == 1:
            return chunks[0]
        decimals = [
            decimal for decimal in DECIMAL_SEPARATORS if all(decimal in chunk.values_by_decimal for chunk in chunks)
        ]
        if not decimals:
            return None
        if any(chunk.is_ambiguous for chunk in chunks):
            values_by_decimal = {
                decimal: concatenate_vectors([chunk.values_by_decimal[decimal] for chunk in chunks])
                for decimal in decimals
            }
        else:
            values_by_decimal = dict.fromkeys(
                decimals, concatenate_vectors([chunk.values_by_decimal[decimals[0]] for chunk in chunks])
            )
        return cls(
            values_by_decimal,
            all(chunk.all_integers for chunk in chunks),
            any(chunk.has_identifier for chunk in chunks),
        )


def _parse_all_or_none(strings: arrow.StringArray, buffer: bytes, decimal: str) -> FloatArray | None:
    values = _try_parse_ungrouped_numbers(strings, buffer, decimal)
    values = parse_numbers(strings, decimal) if values is None else values
    return values if np.count_nonzero(np.isnan(values)) == strings.null_count else None


def _try_parse_ungrouped_numbers(strings: arrow.StringArray, buffer: bytes, decimal: str) -> FloatArray | None:
    """Parse numbers without thousands separators using Arrow's cast. Return None if that fails."""
    if (b"," if decimal == "point" else b".") in buffer:
        return None
    if decimal == "comma":
        offsets, _ = arrow.get_string_buffers(strings)
        with_points = arrow.from_string_buffers(offsets - offsets[0], buffer.replace(b",", b"."))
        strings = null_strings_outside_mask(with_points, arrow.to_numpy(strings.is_valid()))
    try:
        return arrow.to_numpy(strings.cast(pa.float64()), np.nan)
    except pa.ArrowInvalid:
        return None


def _has_identifier_among_integers(strings: arrow.StringArray, buffer: bytes, values: FloatArray) -> bool:
    if b"+" in buffer and has_match(strings, PHONE_PATTERN):
        return True
    offsets, _ = arrow.get_string_buffers(strings)
    starts = offsets[:-1][np.diff(offsets) > 1] - offsets[0]
    magnitudes = np.abs(values)
    too_long = (magnitudes >= 10**MAX_EXACT_DIGITS).any() and np.diff(offsets).max() > MAX_EXACT_DIGITS
    return bool(too_long or (np.frombuffer(buffer, np.uint8)[starts] == ord("0")).any())


def _has_identifier_among_decimals(strings: arrow.StringArray, buffer: bytes, values: FloatArray) -> bool:
    """Match `IDENTIFIER_PATTERN` only against the few strings that their first two bytes do not rule out."""
    offsets, _ = arrow.get_string_buffers(strings)
    byte_array, starts = np.frombuffer(buffer, np.uint8), offsets[:-1] - offsets[0]
    indices = np.flatnonzero((byte_array.take(starts + 1, mode="clip") >= ord("0")) & (np.diff(offsets) > 1))
    first_bytes = byte_array[starts[indices]]
    indices = indices[
        (first_bytes == ord("0")) | (first_bytes == ord("+")) | (np.abs(values[indices]) >= 10**MAX_EXACT_DIGITS)
    ]
    return len(indices) > 0 and has_match(arrow.take_or_null(strings, indices), IDENTIFIER_PATTERN)
