"""Parse dates in common notations, and Excel serial dates.

Examples: 2024-03-01, 1/3/2024 9:30 PM, 1 Mar 2024, ngày 1 tháng 3 năm 2024. A serial date is the day count
that Excel displays and exports when a date has lost its cell format.
"""

import re
from collections.abc import Sequence
from datetime import date
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from flowtool.data import arrow
from flowtool.data.time_zone import NO_OFFSET, DateArray, pack_timestamps
from flowtool.parsing.numbers import mask_digits, normalize_width
lazy from flowtool.parsing.timestamp_kernel import try_parse_timestamps

DAY_ORDERS = ("day-first", "month-first")
MONTH_NAMES = ["january", "february", "march", "april", "may", "june", "july", "august", "september", "october"]
MONTH_NAMES += ["november", "december"]

_MONTH_PATTERN = "|".join(["sept", *(f"{month[:3]}(?:{month[3:]})?" for month in MONTH_NAMES)])
_ORDINAL_SUFFIX = "(?:st|nd|rd|th)?"
ZONE_OFFSET_HOURS = {"Z": 0, "UTC": 0, "GMT": 0, "ICT": 7, "CET": 1, "CEST": 2, "JST": 9, "EST": -5, "EDT": -4}
ZONE_OFFSET_HOURS |= {"CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "SGT": 8, "HKT": 8, "KST": 9}
ZONE_OFFSET_HOURS |= {"BST": 1, "EET": 2, "EEST": 3, "AEST": 10, "AEDT": 11}
_DATE_PATTERN = (
    r"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? |ngày )?"
    rf"(?P<a>[0-9]{{1,4}}|{_MONTH_PATTERN}){_ORDINAL_SUFFIX}(?:[-/.]|\.? +|(?P<month_named> tháng | thg ))"
    rf"(?P<b>[0-9]{{1,2}}|{_MONTH_PATTERN}){_ORDINAL_SUFFIX}(?:[-/.]|[.,]? +|,? năm )(?P<c>[0-9]{{1,4}})"
    r"(?:(?:T|,? +(?:at |lúc |- )?)(?P<hour>[0-9]{1,2})(?::(?P<minute>[0-9]{2})(?::(?P<second>[0-9]{2})"
    r"(?:[.,](?P<fraction>[0-9]+))?)?)?"
    r" ?(?P<meridiem>am|pm|sa|ch)? ?"
    rf"(?P<zone>(?:UTC|GMT)? ?[+-][0-9]{{1,2}}(?::?[0-9]{{2}})?|{'|'.join(ZONE_OFFSET_HOURS)})?)?$"
)
_TIME = r"[0-9]{1,2}:[0-9]{2}(?::[0-9]{2})?(?: ?(?:am|pm|sa|ch))?"
_REWRITES = (
    (r"^([0-9]{4})([0-9]{2})([0-9]{2})[T ]([0-9]{2}):?([0-9]{2}):?([0-9]{2})", r"\1-\2-\3 \4:\5:\6"),
    (r"^([0-9]{4})([0-9]{2})([0-9]{2})[T ]([0-9]{2}):?([0-9]{2})", r"\1-\2-\3 \4:\5"),
    (r"([+-][0-9]{2}:?[0-9]{2}) ?(?:\(.*\)|\[.*\]|[A-Z]{3,4})$", r"\1"),  # a zone's name after its offset
    (rf"(?i)^({_TIME}),? (?:- )?(.*[0-9]{{2}})$", r"\2 \1"),  # the time before the date
    (rf"(?i)^(\pL+ \pL+ +[0-9]+) ({_TIME})(.*) ([0-9]{{4}})$", r"\1 \4 \2\3"),  # Mon Jan 1 09:30:00 ICT 2024
    (rf"(?i)^([0-9]{{1,2}})({_MONTH_PATTERN})([0-9]{{2,4}}):?", r"\1 \2 \3 "),  # SAS
    (r" ([0-9]{1,2})\.([0-9]{2})\.([0-9]{2})", r" \1:\2:\3"),  # Oracle
    (r"^([0-9]{4}) ?[年년] ?([0-9]+) ?[月월] ?([0-9]+) ?[日일]", r"\1-\2-\3"),
    (r"(?i)([ap])\.m\.", r"\1m"),
    (r" $", ""),
)
"""Other notations, each with the replacement that makes it match `_DATE_PATTERN`."""
_WORD_VALUES = {month[:3]: number for number, month in enumerate(MONTH_NAMES, 1)}
_WORD_VALUES |= {"am": 1, "sa": 1, "pm": 2, "ch": 2}
_NUMBER_GROUPS = "a", "b", "c", "hour", "minute", "second", "fraction"
_MIN_TEMPLATE_ROWS = 2000
_MIN_KERNEL_ROWS = 50_000
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_NAT = np.datetime64("NaT", "ms")

EXCEL_EPOCH = np.datetime64("1899-12-30", "ms")
SERIAL_DATE_PATTERN = r"^[1-6][0-9]{4}(?:[.,][0-9]+)?$"
"""Matches serial dates from 1927 to 2091. A shorter number is more likely to be a year."""

_UNIX_TIME_PATTERN = r"^(?:[6-9][0-9]{8}|[12][0-9]{9})(?:[0-9]{3}|\.[0-9]+)?$"
_MAY_NEED_REWRITE = re.compile(r"\d:\d\d|\d{8}[T ]\d|^\d\d?[A-Za-z]{3}\d\d| \d\d?\.\d\d\.|\d[^\x00-\x7f]")

match_date = re.compile(_DATE_PATTERN).match


class ParsedDates(NamedTuple):
    local_times: dict[str, DateArray]
    """The values under each day order, with NaT if invalid. If no value depends on the order, they are one array."""
    offset_minutes: NDArray[np.int64] | None = None
    """None if no value states an offset."""
    has_two_digit_year: NDArray[np.bool_] | None = None

    @classmethod
    def concatenate(cls, chunks: Sequence[ParsedDates]) -> ParsedDates:
        def concatenate_field(arrays: Sequence[Any], fill_value: int) -> Any:
            if all(array is None for array in arrays):
                return None
            lengths = (len(chunk.local_times[DAY_ORDERS[0]]) for chunk in chunks)
            return np.concatenate(
                [np.full(n, fill_value) if a is None else a for a, n in zip(arrays, lengths, strict=True)]
            )

        day_first = np.concatenate([chunk.local_times[DAY_ORDERS[0]] for chunk in chunks])
        local_times = dict.fromkeys(DAY_ORDERS, day_first)
        if any(chunk.depends_on_day_order for chunk in chunks):
            local_times[DAY_ORDERS[1]] = np.concatenate([chunk.local_times[DAY_ORDERS[1]] for chunk in chunks])
        return cls(
            local_times,
            concatenate_field([chunk.offset_minutes for chunk in chunks], NO_OFFSET),
            concatenate_field([chunk.has_two_digit_year for chunk in chunks], False),
        )

    @property
    def depends_on_day_order(self) -> bool:
        return self.local_times[DAY_ORDERS[0]] is not self.local_times[DAY_ORDERS[1]]

    def get_future_two_digit_year_mask(self, day_order: str) -> NDArray[np.bool_]:
        is_future = self.local_times[day_order] >= np.datetime64(date.today()) + np.timedelta64(1, "D")
        return is_future & (False if self.has_two_digit_year is None else self.has_two_digit_year)

    def get_local_times(self, day_order: str, is_past: bool) -> DateArray:
        """With `is_past`, a two-digit year that would lie in the future is a century earlier."""
        dates = self.local_times[day_order]
        if not is_past:
            return dates
        months = dates.astype("M8[M]")
        earlier = months - np.timedelta64(100, "Y") + (dates - months)
        return np.where(self.get_future_two_digit_year_mask(day_order), earlier, dates)

    def pack(self, day_order: str, is_past: bool) -> DateArray:
        offsets = NO_OFFSET if self.offset_minutes is None else self.offset_minutes
        return pack_timestamps(self.get_local_times(day_order, is_past), offsets)


def _rewrite_notations(strings: arrow.StringArray) -> arrow.StringArray:
    strings = normalize_width(strings)
    for pattern, replacement in _REWRITES:
        strings = pc.replace_substring_regex(strings, pattern, replacement)
    return strings


def count_date_like(texts: Sequence[str]) -> int:
    """Count the `texts` that have the form of a date, whether or not that day exists."""
    others = [text for text in texts if not match_date(text)]
    rewritten = [text for text in others if len(text) >= 7 and _MAY_NEED_REWRITE.search(text)]
    if rewritten:
        rewritten = _rewrite_notations(arrow.from_strings(rewritten)).to_pylist()
    return len(texts) - len(others) + sum(match_date(text) is not None for text in rewritten)


def parse_dates(strings: arrow.StringArray) -> ParsedDates:
    if all(text is None or _ISO_DATE.match(text) for text in strings[:8].to_pylist()):
        if len(strings) >= _MIN_KERNEL_ROWS and (timestamps := try_parse_timestamps(strings)) is not None:
            return ParsedDates(dict.fromkeys(DAY_ORDERS, timestamps))
        try:
            strings[:8].cast(pa.timestamp("ms"))  # a cast that fails for every value is slow
            milliseconds = arrow.to_numpy(strings.cast(pa.timestamp("ms")).view(pa.int64()), np.iinfo(np.int64).min)
            return ParsedDates(dict.fromkeys(DAY_ORDERS, _replace_out_of_range_with_nat(milliseconds.view("M8[ms]"))))
        except pa.ArrowInvalid:
            pass
    fields = _try_extract_fields_by_template(strings) or _extract_fields(strings)
    a, b, c, offsets = (fields[name] for name in ("a", "b", "c", "offset"))
    a_digits, b_digits, c_digits = (fields[f"{name}_digits"] for name in "abc")
    time_of_day, is_valid = _parse_time_of_day(fields)
    is_valid &= (offsets == NO_OFFSET) | (np.abs(offsets) < 24 * 60)
    is_year_first = a_digits == 4
    is_valid &= fields["is_matched"] & (a_digits + b_digits > 0) & (a_digits != 3)
    is_valid &= np.where(is_year_first, c_digits <= 2, (c_digits == 2) | (c_digits == 4))
    year = np.where(is_year_first, a, np.where(c_digits == 2, expand_two_digit_year(c), c))
    is_ambiguous = is_valid & ~is_year_first & (a_digits > 0) & (b_digits > 0)
    is_ambiguous &= ~fields["is_month_named"]

    def build_dates(month_first: NDArray[np.bool_]) -> DateArray:
        month, day = np.where(month_first, a, b), np.where(is_year_first, c, np.where(month_first, b, a))
        months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
        days = months.astype("datetime64[D]") + (day - 1).astype("m8[D]")
        is_valid_date = is_valid & (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)
        return _replace_out_of_range_with_nat(np.where(is_valid_date, days + time_of_day.astype("m8[ms]"), _NAT))

    day_first = build_dates(a_digits == 0)
    month_first = build_dates(is_ambiguous | (a_digits == 0)) if is_ambiguous.any() else day_first
    has_two_digit_year = is_valid & ~is_year_first & (c_digits == 2)
    return ParsedDates(
        dict(zip(DAY_ORDERS, [day_first, month_first], strict=True)),
        offsets if (offsets != NO_OFFSET).any() else None,
        has_two_digit_year if has_two_digit_year.any() else None,
    )


def _extract_fields(strings: arrow.StringArray) -> dict[str, NDArray[Any]]:
    """Return the value and the digit count of each group of `_DATE_PATTERN`, and the UTC offset."""
    match = pc.extract_regex(strings, _DATE_PATTERN)
    if match.null_count > strings.null_count:
        is_unmatched = pc.and_(match.is_null(), strings.is_valid())
        unmatched = strings.filter(is_unmatched)
        if not (rewritten := _rewrite_notations(unmatched)).equals(unmatched):
            match = pc.extract_regex(pc.replace_with_mask(strings, is_unmatched, rewritten), _DATE_PATTERN)
    groups = {field.name: values for field, values in zip(match.type, match.flatten(), strict=True)}
    groups["fraction"] = pc.utf8_slice_codeunits(groups["fraction"], 0, 3)
    zones = groups["zone"].dictionary_encode()
    offsets = np.array([*map(parse_offset_minutes, zones.dictionary.to_pylist()), NO_OFFSET])
    fields = {
        "offset": offsets[arrow.to_numpy(zones.indices, -1)],
        "is_matched": arrow.to_numpy(match.is_valid()),
        "is_month_named": arrow.to_numpy(pc.binary_length(groups["month_named"])) > 0,
    }
    for name in *_NUMBER_GROUPS, "meridiem":
        fields[name], fields[f"{name}_digits"] = _parse_digits_and_lengths(groups[name])
    return fields


def _try_extract_fields_by_template(strings: arrow.StringArray) -> dict[str, NDArray[Any]] | None:
    """The fast path of `_extract_fields`: match each string with its digits as 0, and read the digits by position."""
    if len(strings) < _MIN_TEMPLATE_ROWS:
        return None
    offsets, buffer = arrow.get_string_buffers(strings)
    encoded = mask_digits(strings).dictionary_encode(null_encoding="encode")
    if len(encoded.dictionary) > len(strings) // 200:
        return None
    templates = {code: text for code, text in enumerate(encoded.dictionary.to_pylist()) if text is not None}
    if not all(text.isascii() and text.isprintable() for text in templates.values()):
        return None
    matches = {code: match_date(text) for code, text in templates.items() if "0" in text}
    if not all(match and "0" not in (match["zone"] or "") for match in matches.values()):
        return None
    codes = arrow.to_numpy(encoded.indices).astype(np.intp)
    fields = {name: values.take(codes) for name, values in _extract_fields(encoded.dictionary).items()}
    for code, match in matches.items():
        assert match
        rows = np.flatnonzero(codes == code)
        starts = offsets[rows]
        for name in _NUMBER_GROUPS:
            if (match[name] or "").isdigit():
                numbers = np.zeros(len(rows), np.int16)
                for index in range(*match.span(name))[: 3 if name == "fraction" else None]:
                    numbers = numbers * 10 + (buffer[index:].take(starts) - ord("0"))
                fields[name][rows] = numbers
    return fields


def parse_offset_minutes(zone: str) -> int:
    """Parse Z, ICT, +07:00, -0330 or GMT+7. Return `NO_OFFSET` for an empty string."""
    if not (digits := re.sub(r"\D", "", zone)):
        return 60 * ZONE_OFFSET_HOURS[zone.upper()] if zone else NO_OFFSET
    hours, minutes = divmod(int(digits), 100) if len(digits) > 2 else (int(digits), 0)
    return (-1 if "-" in zone else 1) * (hours * 60 + minutes)


def _replace_out_of_range_with_nat(dates: DateArray) -> DateArray:
    """Replace dates outside the years 1 to 9999 with NaT, since Python and ARFF files cannot represent them."""
    counts, (low, high) = dates.view(np.int64), np.array(["0001", "10000"], dates.dtype).view(np.int64)
    is_in_range = (counts >= low) & (counts < high)  # integers compare several times faster than dates
    return dates if is_in_range.all() else np.where(is_in_range, dates, _NAT)


def expand_compact_dates(strings: arrow.StringArray) -> arrow.StringArray:
    """Rewrite 20240301, 2024-03 and Unix times as ISO dates. Use only for a column that is known to hold dates."""

    def format_unix_times(digits: arrow.StringArray) -> arrow.StringArray:
        counts = arrow.to_numpy(digits.cast(pa.float64()))
        dates = np.rint(np.where(counts < 1e11, counts * 1000, counts)).astype(np.int64).view("M8[ms]")
        return arrow.format_dates_with_offsets(dates, np.zeros(len(dates), np.int64))

    strings = arrow.transform_strings_matching_regex(strings, _UNIX_TIME_PATTERN, format_unix_times)
    strings = pc.replace_substring_regex(strings, r"^(\d{4})(\d\d)(\d\d)(\d\d)(\d\d)(\d\d)$", r"\1-\2-\3 \4:\5:\6")
    strings = pc.replace_substring_regex(strings, r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3")
    return pc.replace_substring_regex(strings, r"^(\d{4}-\d\d)$", r"\1-01")


def expand_two_digit_year(two_digit_years: NDArray[np.int64]) -> NDArray[np.int64]:
    """Map each year into the window from 80 years before now to 20 years after, as Java does."""
    earliest_year = date.today().year - 80
    return earliest_year + (two_digit_years - earliest_year) % 100


def _parse_digits_and_lengths(field: arrow.StringArray) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return the numeric value of each string in `field`, and its digit count, which is 0 for a word."""
    encoded = field.dictionary_encode()
    parsed = [
        (int(text), len(text)) if text[-1:].isdigit() else (_WORD_VALUES.get(text[:3].casefold(), 0), 0)
        for text in encoded.dictionary.to_pylist()
    ]
    numbers, digit_counts = np.array([*parsed, (0, 0)], np.int64).T
    codes = arrow.to_numpy(encoded.indices, -1)
    return numbers[codes], digit_counts[codes]


def _parse_time_of_day(fields: dict[str, NDArray[Any]]) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """Return the milliseconds after midnight, and whether each time is valid."""
    hour, minute, second, meridiem = (fields[name] for name in ("hour", "minute", "second", "meridiem"))
    fraction, fraction_digits = fields["fraction"], fields["fraction_digits"]
    is_valid = (hour <= np.where(meridiem > 0, 12, 23)) & (minute < 60) & (second < 60)
    hour = np.where(meridiem > 0, hour % 12 + 12 * (meridiem - 1), hour)
    return ((hour * 60 + minute) * 60 + second) * 1000 + fraction * 10 ** (3 - fraction_digits), is_valid


def convert_serial_dates(strings: arrow.StringArray) -> arrow.StringArray:
    """Replace Excel serial dates in `strings` with ISO dates, rounded to the second."""

    def format_serials(serials: arrow.StringArray) -> arrow.StringArray:
        days = arrow.to_numpy(pc.replace_substring(serials, ",", ".").cast(pa.float64()))
        return arrow.format_dates(EXCEL_EPOCH + np.rint(days * 86_400).astype("timedelta64[s]"))

    return arrow.transform_strings_matching_regex(strings, SERIAL_DATE_PATTERN, format_serials)
