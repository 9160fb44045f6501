"""Parse dates with a Java SimpleDateFormat pattern, as ARFF declares them."""

import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from flowtool.data import arrow
from flowtool.data.time_zone import pack_timestamps
from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.parsing.dates import MONTH_NAMES, ZONE_OFFSET_HOURS, expand_two_digit_year, parse_offset_minutes
from flowtool.parsing.strict_cast import ValueParseError
from flowtool.utils.formatting import quote_value

# The minimum and maximum of each numeric pattern letter.
_NUMERIC_FIELD_RANGES = {"y": (1, 9999), "M": (1, 12), "d": (1, 31), "D": (1, 366), "H": (0, 23), "k": (1, 24)}
_NUMERIC_FIELD_RANGES |= {"K": (0, 11), "h": (1, 12), "m": (0, 59), "s": (0, 59), "S": (0, 999)}
_ZONE_PATTERN = rf"(?:GMT|UTC)?[+-]\d\d(?::?\d\d)?|{'|'.join(ZONE_OFFSET_HOURS)}"
_TEXT_FIELD_PATTERNS = {
    "month": "|".join(f"{m[:3]}(?:{m[3:]})?" for m in MONTH_NAMES),
    "a": "[ap]m",
    "E": "[a-z]+",
    "G": "AD",
    "zone": _ZONE_PATTERN,
}
_ISO_PATTERN = re.compile(r"yyyy-MM-dd(?:(?: |'T')HH:mm:ss(?:\.SSS)?)?")
_NAT, _MIN_DATE = np.iinfo(np.int64).min, np.datetime64("0001-01-01", "ms")
_MAX_PATTERN_LENGTH = 200
_PATTERN_TOKEN = re.compile(r"(?P<field>([A-Za-z])\2*)|'(?P<quoted>(?:[^']|'')*)'|.", re.DOTALL)


class JavaDateFormat:
    def __init__(self, pattern: str) -> None:
        if len(pattern) > _MAX_PATTERN_LENGTH:
            raise FlowtoolError(tr("the date format is over {maximum} characters long.", maximum=_MAX_PATTERN_LENGTH))
        self.pattern = pattern
        self._has_two_digit_year = False
        self._fields: list[str] = []
        tokens = list(_PATTERN_TOKEN.finditer(pattern))
        fragments = [
            self._register_pattern_field(
                token["field"], precedes_field=next_token is not None and next_token["field"] is not None
            )
            if token["field"]
            else self._escape_regex_literal(
                token[0] if token["quoted"] is None else token["quoted"].replace("''", "'") or "'"
            )
            for token, next_token in zip(tokens, [*tokens[1:], None], strict=False)
        ]
        if not self._fields:
            raise FlowtoolError(
                tr("the date format {pattern} has no date or time field.", pattern=quote_value(pattern))
            )
        self._regex = rf"(?i)^ *{''.join(fragments)} *$"

    @property
    def has_zone(self) -> bool:
        return "zone" in self._fields

    @staticmethod
    def _escape_regex_literal(text: str) -> str:
        return "".join(rf"\x{{{ord(char):x}}}" for char in text)

    def _register_pattern_field(self, letters: str, precedes_field: bool) -> str:
        """Register the field for the pattern `letters`, and return its regular expression."""
        letter, width = letters[0].replace("L", "M"), len(letters)
        name = "month" if letter == "M" and width > 2 else "zone" if letter in "zZX" else letter
        if name in self._fields or (name not in _NUMERIC_FIELD_RANGES and name not in _TEXT_FIELD_PATTERNS):
            raise FlowtoolError(
                tr(
                    "{letters} in the date format {pattern} is not supported.",
                    letters=quote_value(letters),
                    pattern=quote_value(self.pattern),
                )
            )
        self._fields.append(name)
        self._has_two_digit_year |= letter == "y" and width <= 2
        # As in Java, the letter count fixes the width only if another field follows without a separator.
        digits = rf"[0-9]{{{min(width, 9)}}}" if precedes_field else "[0-9]{1,9}"
        return f" *(?P<{name}>{_TEXT_FIELD_PATTERNS.get(name, digits)})"

    def parse(self, strings: arrow.StringArray) -> NDArray[np.datetime64]:
        """Parse `strings`, to packed timestamps if `has_zone`. Raise ValueParseError for the first invalid one."""
        if _ISO_PATTERN.fullmatch(self.pattern):
            layout = re.sub("[yMdHmsS]", "[0-9]", self.pattern).replace("'", "").replace(".", "[.]")
            if pc.all(pc.match_substring_regex(strings, f"^{layout}$")).as_py():
                with suppress(pa.ArrowInvalid):  # the general path finds the invalid date
                    dates = arrow.to_numpy(strings.cast(pa.timestamp("ms")).view(pa.int64()), _NAT).view("M8[ms]")
                    if not (dates < _MIN_DATE).any():
                        return dates
        match = pc.extract_regex(strings, self._regex)
        fields = dict(zip(self._fields, match.flatten(), strict=True))
        is_valid = arrow.to_numpy(match.is_valid()).copy()

        def parse_numeric_field(letter: str, default: int) -> NDArray[np.int64]:
            if letter not in fields:
                return np.full(len(strings), default)
            values = arrow.to_numpy(fields[letter].cast(pa.int64()), default)
            if letter == "y" and self._has_two_digit_year:
                has_two_digits = arrow.to_numpy(pc.binary_length(fields["y"])) == 2
                values = np.where(has_two_digits, expand_two_digit_year(values), values)
            low, high = _NUMERIC_FIELD_RANGES[letter]
            is_valid[(values < low) | (values > high)] = False
            return values.clip(low, high)

        def parse_text_field(name: str) -> NDArray[np.int64]:
            if name not in fields:
                return np.zeros(len(strings), np.int64)
            encoded = fields[name].dictionary_encode()
            word_values = [_parse_month_ampm_or_zone(name, text.upper()) for text in encoded.dictionary.to_pylist()]
            return np.array([*word_values, 0]).take(arrow.to_numpy(encoded.indices, -1))

        months = (
            (parse_numeric_field("y", 1970) - 1970) * 12 + parse_numeric_field("M", 1) - 1 + parse_text_field("month")
        ).astype("datetime64[M]")
        days = months.astype("datetime64[D]") + (
            np.maximum(parse_numeric_field("d", 1), parse_numeric_field("D", 1)) - 1
        ).astype("m8[D]")
        unit = "datetime64[Y]" if "D" in fields else "datetime64[M]"
        is_valid &= days.astype(unit) == months.astype(unit)
        hours = parse_numeric_field("H", 0) + parse_numeric_field("k", 24) % 24
        if "H" not in fields and "k" not in fields:
            hours = parse_numeric_field("K", 0) + parse_numeric_field("h", 12) % 12 + parse_text_field("a")
        minutes = hours * 60 + parse_numeric_field("m", 0)
        dates = days + np.asarray(
            (minutes * 60 + parse_numeric_field("s", 0)) * 1000 + parse_numeric_field("S", 0), "m8[ms]"
        )

        if self.has_zone:
            is_valid &= np.abs(offset_minutes := parse_text_field("zone")) < 24 * 60
            dates = pack_timestamps(dates, offset_minutes)
        is_present = arrow.to_numpy(strings.is_valid())
        if (is_present & ~is_valid).any():
            raise ValueParseError(int(np.argmax(is_present & ~is_valid)))
        return np.where(is_present, dates, np.datetime64("NaT", "ms"))


def _parse_month_ampm_or_zone(field: str, word: str) -> int:
    """Return the 0-based month, the hours to add for AM or PM, or a zone's UTC offset in minutes, by `field`."""
    if field == "month":
        return [month[:3].upper() for month in MONTH_NAMES].index(word[:3])
    if field == "a":
        return 12 if word == "PM" else 0
    return parse_offset_minutes(word)
