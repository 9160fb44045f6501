"""Parse durations and times of day as numbers of days: 1:30:05, 2:30 PM, 1 day, 2:00:00, 1h 30m, PT90M, 8h30."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from flowtool.data import arrow
from flowtool.parsing.numbers import normalize_width
from flowtool.utils.typing import FloatArray

_NUMBER = r"[0-9]{1,9}(?:[.,][0-9]+)?"
_CLOCK_PATTERN = (
    r"(?i)^(?:(?P<days>-?[0-9]{1,9}) days?,? \+?)?(?P<minus>-)?(?P<hours>[0-9]{1,9}):(?P<minutes>[0-5][0-9])"
    r"(?::(?P<seconds>[0-5][0-9](?:[.,][0-9]+)?))? ?(?:(?P<am>a\.?m\.?|sa)|(?P<pm>p\.?m\.?|ch))?$"
)
_WORDS_PATTERN = (
    rf"(?i)^(?P<minus>-)?P?(?:(?P<days>{_NUMBER}) ?(?:d|days?|ngày),? ?)?T?"
    rf"(?:(?P<hours>{_NUMBER}) ?(?:h|hrs?|hours?|giờ|tiếng),? ?)?"
    rf"(?:(?P<minutes>{_NUMBER}) ?(?:m|mins?|minutes?|p|phút),? ?)?"
    rf"(?:(?P<seconds>{_NUMBER}) ?(?:s|secs?|seconds?|giây))?$"
)
_HOUR_LETTER_PATTERN = r"(?i)^([0-9]{1,2}) ?h ?([0-5][0-9])$"
_SECONDS_PER_FIELD = {"days": 86_400, "hours": 3600, "minutes": 60, "seconds": 1}
_match_clock = re.compile(f"(?i){_CLOCK_PATTERN[4:]}|{_HOUR_LETTER_PATTERN[4:]}").match
_match_words = re.compile(_WORDS_PATTERN).match


def is_duration(text: str) -> bool:
    """Whether `text` can only be a duration or a time. 5m and P5M may be other things."""
    if _match_clock(text):
        return True
    match = _match_words(text)
    return bool(match and sum(map(bool, map(match.group, _SECONDS_PER_FIELD))) + text.startswith("PT") > 1)


def parse_durations(strings: arrow.StringArray) -> FloatArray:
    """Return the days in each of `strings`, or NaN. Two fields are hours and minutes, as in Excel."""
    strings = pc.replace_substring_regex(normalize_width(strings), _HOUR_LETTER_PATTERN, r"\1:\2")
    strings = pc.replace_substring_regex(strings, r"^0$", "0:00")
    days = _parse_duration_fields(strings, _CLOCK_PATTERN)
    return np.fmax(days, _parse_duration_fields(strings, _WORDS_PATTERN)) if np.isnan(days).any() else days


def _parse_duration_fields(strings: arrow.StringArray, pattern: str) -> FloatArray:
    match = pc.extract_regex(strings, pattern)
    fields = {field.name: values for field, values in zip(match.type, match.flatten(), strict=True)}
    is_present = {name: arrow.to_numpy(pc.binary_length(values)) > 0 for name, values in fields.items()}
    numbers = {}
    for name in _SECONDS_PER_FIELD:
        digits = pc.ascii_lpad(pc.replace_substring(fields[name], ",", "."), 1, "0")
        numbers[name] = arrow.to_numpy(digits.cast(pa.float64()))
    is_valid = np.any([is_present[name] for name in _SECONDS_PER_FIELD], axis=0)
    if "pm" in fields:
        has_meridiem = is_present["am"] | is_present["pm"]
        is_valid &= ~has_meridiem | (numbers["hours"] <= 12)
        numbers["hours"] = np.where(has_meridiem, numbers["hours"] % 12 + 12 * is_present["pm"], numbers["hours"])
    seconds = sum(numbers[name] * factor for name, factor in _SECONDS_PER_FIELD.items())
    return np.where(is_valid, np.where(is_present["minus"], -seconds, seconds) / _SECONDS_PER_FIELD["days"], np.nan)
