"""One block of a text column: its evidence for type inference, and its conversion to the inferred type."""

from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from flowtool.corrections import Correction
from flowtool.data import Column, ColumnType, ColumnValues, arrow
from flowtool.data.time_zone import DateArray
from flowtool.parsing.amounts import SplitAmounts
from flowtool.parsing.dates import ParsedDates, convert_serial_dates, expand_compact_dates, parse_dates
from flowtool.parsing.dictionary_array import DictionaryArray, normalize_strings
from flowtool.parsing.durations import parse_durations
from flowtool.parsing.numbers import (
    PLACEHOLDER_PATTERN,
    get_missing_token_mask,
    is_placeholder,
    null_strings_outside_mask,
    parse_numbers,
)
from flowtool.utils.parallel import ProgressCallback, ignore_progress, map_parallel


class ParseMode(Enum):
    """How strings are parsed. The lenient mode applies to a column that is known to hold dates."""

    AMOUNTS = auto()
    DURATIONS = auto()
    DATES = auto()
    LENIENT_DATES = auto()


DATE_MODES = (ParseMode.DATES, ParseMode.LENIENT_DATES)
MAX_DISTINCT_VALUES = 100
_PLACEHOLDER_PROBE_SIZE = 50


class MatchCountAndFirstRow(NamedTuple):
    """The number of rows that satisfy a condition, and the first such row."""

    row_count: int = 0
    first_row: int = 0
    first_text: str = ""


class AmbiguousNumber(NamedTuple):
    """A row whose value depends on the decimal separator, with its value under each."""

    row: int
    values: dict[str, float]


class ParseSummary(NamedTuple):
    """The outcome of parsing in one mode under each convention (decimal separator or day order)."""

    failures: dict[str, MatchCountAndFirstRow]
    ambiguous_rows: MatchCountAndFirstRow
    """The rows whose value differs between the first and the last convention."""
    ambiguous_values: dict[str, Any]
    """The value of the first ambiguous row under each convention."""
    depends_on_day_order: bool
    has_offsets: bool = False
    has_two_digit_years: bool = False


class CellSummary(NamedTuple):
    """What the cells are, under one convention."""

    parsed_count: int = 0
    placeholder_count: int = 0
    """Failures that only say that there is no value, such as - or unknown."""
    word_count: int = 0
    """Other failures that have no digit."""
    malformed_count: int = 0
    """Failures that have a digit, such as 3+."""
    distinct_values: frozenset[float] = frozenset()
    """Up to `MAX_DISTINCT_VALUES` of the parsed values."""

    def merge(self, other: CellSummary) -> CellSummary:
        return CellSummary(
            self.parsed_count + other.parsed_count,
            self.placeholder_count + other.placeholder_count,
            self.word_count + other.word_count,
            self.malformed_count + other.malformed_count,
            frozenset(islice(self.distinct_values | other.distinct_values, MAX_DISTINCT_VALUES)),
        )


@dataclass
class InferredType:
    """The type of a whole column, and how to parse each of its blocks."""

    column: Column
    mode: ParseMode | None = None
    convention: str = ""
    """The decimal separator or day order to parse with."""
    labels: arrow.StringArray = None
    label_codes: NDArray[np.int32] | None = None
    """The index in `column.labels` of each of `labels`, if variants were merged."""
    m_is_unit: bool = False
    percentages: str = ""
    """How 12% is read, or "" if the column has no percentage."""
    is_past: bool = False
    """Whether no date with a two-digit year lies in the future."""
    warning: str = ""
    """Describes the values that a requested type turned into missing values."""
    day_order: str = ""
    """The day order, or "" if no date depends on it."""
    decimal_candidates: tuple[str, ...] = ()
    """The decimal separators that parse the column's numbers. Other columns may decide between them."""
    ambiguous_number: AmbiguousNumber | None = None
    corrections: tuple[Correction, ...] = ()


def _get_non_missing_mask(strings: arrow.StringArray) -> NDArray[np.bool_]:
    """Return which of `strings` are neither null nor a missing-value token such as NA."""
    is_valid: NDArray[np.bool_] = arrow.to_numpy(strings.is_valid())
    return is_valid & ~get_missing_token_mask(strings)


class TextColumnBlock:
    """The strings of one column in one block, with cached parse results.

    `is_raw` strings come from a file and are normalized before they become labels.
    """

    def __init__(
        self, strings: DictionaryArray, is_raw: bool = False, progress_callback: ProgressCallback = ignore_progress
    ) -> None:
        self.strings, self.is_raw, self._progress_callback = strings, is_raw, progress_callback
        self._parse_cache: dict[tuple[ParseMode, str], NDArray[Any]] = {}
        self._date_cache: dict[ParseMode, ParsedDates] = {}

    @property
    def nbytes(self) -> int:
        return int(self.strings.dictionary.nbytes + getattr(self.strings.codes, "nbytes", 0))

    @cached_property
    def _non_missing_mask(self) -> NDArray[np.bool_]:
        return _get_non_missing_mask(self.strings.dictionary)

    def _count_rows_matching_entry_mask(self, entry_mask: NDArray[np.bool_]) -> MatchCountAndFirstRow:
        if not entry_mask.any() or not (row_mask := self.strings.expand_to_rows(entry_mask, False)).any():
            return MatchCountAndFirstRow()
        return MatchCountAndFirstRow(
            int(np.count_nonzero(row_mask)), first_row := int(row_mask.argmax()), self.strings.get_string(first_row)
        )

    def count_non_missing_rows(self) -> MatchCountAndFirstRow:
        return self._count_rows_matching_entry_mask(self._non_missing_mask)

    def count_regex_matches(self, pattern: str) -> MatchCountAndFirstRow:
        return self._count_rows_matching_entry_mask(
            arrow.to_numpy(pc.match_substring_regex(self.strings.dictionary, pattern))
        )

    def sample_strings(self, size: int) -> list[str]:
        """Return about `size` non-missing strings from evenly spaced rows."""
        dictionary, codes = self.strings.dictionary, self.strings.codes
        if codes is None:
            indices = np.flatnonzero(arrow.to_numpy(dictionary.is_valid()))
        else:
            indices = self._drop_missing_entries(codes[:: max(1, len(codes) // (10 * size))])
            indices = indices if len(indices) else self._drop_missing_entries(np.arange(len(dictionary)))
        return list(arrow.take_or_null(dictionary, indices[:: max(1, len(indices) // size)]).to_pylist())

    def _drop_missing_entries(self, codes: NDArray[Any]) -> NDArray[Any]:
        # A column may consist mostly of one placeholder, which says nothing about its type.
        first_entries = self.strings.dictionary[:_PLACEHOLDER_PROBE_SIZE].to_pylist()
        placeholder_codes = [code for code, text in enumerate(first_entries) if is_placeholder(text or "")]
        is_present = _get_non_missing_mask(arrow.take_or_null(self.strings.dictionary, codes))
        return np.asarray(codes[is_present & ~np.isin(codes, placeholder_codes)])

    @cached_property
    def _amount_chunks(self) -> list[SplitAmounts]:
        return self.strings.map_chunks(SplitAmounts.from_strings, self._progress_callback)

    def get_amount_templates(self) -> set[str]:
        return {text for chunk in self._amount_chunks for text in chunk.templates.dictionary.to_pylist()}

    def _parse_amounts(self, decimal: str, m_is_unit: bool = False, exponent_offset: int = 0) -> NDArray[np.float64]:
        return np.concatenate(
            map_parallel(
                lambda chunk: chunk.apply_templates(parse_numbers(chunk.numbers, decimal), m_is_unit, exponent_offset),
                self._amount_chunks,
                self._progress_callback,
            )
        )

    def _parse_dates(self, mode: ParseMode) -> ParsedDates:
        if mode not in self._date_cache:
            parse = self._parse_lenient_dates if mode == ParseMode.LENIENT_DATES else parse_dates
            self._date_cache[mode] = ParsedDates.concatenate(self.strings.map_chunks(parse, self._progress_callback))
        return self._date_cache[mode]

    def _parse_dictionary_entries(self, mode: ParseMode, convention: str) -> NDArray[Any]:
        """Return the parsed value of each dictionary entry."""
        if mode in DATE_MODES:
            return self._parse_dates(mode).local_times[convention]
        key = mode, convention if mode == ParseMode.AMOUNTS else ""
        if key not in self._parse_cache:
            self._parse_cache[key] = (
                self._parse_amounts(convention)
                if mode == ParseMode.AMOUNTS
                else np.concatenate(self.strings.map_chunks(parse_durations, self._progress_callback))
            )
        return self._parse_cache[key]

    def _parse_lenient_dates(self, strings: arrow.StringArray) -> ParsedDates:
        """Parse compact dates too, and serial dates if `is_raw`. A number in a table could equally count from 1970."""
        return parse_dates(expand_compact_dates(convert_serial_dates(strings) if self.is_raw else strings))

    def get_packed_dates(self, inferred: InferredType) -> DateArray:
        """Return the packed timestamp of each dictionary entry."""
        assert inferred.mode
        return self._parse_dates(inferred.mode).pack(inferred.convention, inferred.is_past)

    def count_future_two_digit_years(self, mode: ParseMode, day_order: str) -> MatchCountAndFirstRow:
        return self._count_rows_matching_entry_mask(self._parse_dates(mode).get_future_two_digit_year_mask(day_order))

    def has_date_before(self, mode: ParseMode, day_order: str, limit: np.datetime64) -> bool:
        return bool((self._parse_dictionary_entries(mode, day_order) < limit).any())

    def summarize_cells(self, mode: ParseMode, convention: str) -> CellSummary:
        values, dictionary = self._parse_dictionary_entries(mode, convention), self.strings.dictionary
        is_parsed = ~np.isnan(values)
        is_failure = self._non_missing_mask & ~is_parsed
        failed = null_strings_outside_mask(dictionary, is_failure)
        placeholder_mask = arrow.to_numpy(pc.match_substring_regex(failed, PLACEHOLDER_PATTERN))
        has_digit = arrow.to_numpy(pc.match_substring_regex(failed, r"\p{Nd}")) & ~placeholder_mask
        masks = is_parsed, placeholder_mask, is_failure & ~placeholder_mask & ~has_digit, has_digit
        parsed_count, placeholder_count, word_count, malformed_count = (
            self._count_rows_matching_entry_mask(mask).row_count for mask in masks
        )
        distinct = frozenset(np.unique(values[is_parsed])[:MAX_DISTINCT_VALUES].astype(np.float64).tolist())
        return CellSummary(parsed_count, placeholder_count, word_count, malformed_count, distinct)

    def try_parse(self, mode: ParseMode, conventions: list[str]) -> ParseSummary:
        parsed = {convention: self._parse_dictionary_entries(mode, convention) for convention in conventions}
        is_non_missing = self._non_missing_mask
        failures = {
            convention: self._count_rows_matching_entry_mask(is_non_missing & np.isnan(values))
            for convention, values in parsed.items()
        }
        first, last = parsed[conventions[0]], parsed[conventions[-1]]
        ambiguous = self._count_rows_matching_entry_mask((first != last) & ~(np.isnan(first) & np.isnan(last)))
        entry_index = (
            ambiguous.first_row
            if self.strings.codes is None or not ambiguous.row_count
            else self.strings.codes[ambiguous.first_row]
        )
        values = (
            {convention: entries[entry_index] for convention, entries in parsed.items()} if ambiguous.row_count else {}
        )
        dates = self._parse_dates(mode) if mode in DATE_MODES else None
        return ParseSummary(
            failures,
            ambiguous,
            values,
            bool(dates and dates.depends_on_day_order),
            bool(dates and dates.offset_minutes is not None),
            bool(dates and dates.has_two_digit_year is not None),
        )

    @cached_property
    def _normalized_strings(self) -> DictionaryArray:
        return self.strings.map_dictionary(normalize_strings) if self.is_raw else self.strings

    @cached_property
    def _dictionary_encoded_strings(self) -> DictionaryArray:
        return self._normalized_strings.encode()

    def get_unique_strings(self) -> arrow.StringArray:
        return self._dictionary_encoded_strings.dictionary

    def count_label_rows(self, labels: arrow.StringArray) -> NDArray[np.intp]:
        codes = self._get_label_indices(labels)
        return np.bincount(codes[codes >= 0], minlength=len(labels))

    def _get_label_indices(self, labels: arrow.StringArray) -> NDArray[np.int32]:
        encoded = self._dictionary_encoded_strings
        assert encoded.codes is not None
        if encoded.dictionary.equals(labels[: len(encoded.dictionary)]):
            return encoded.codes.astype(np.int32, copy=False)
        return encoded.expand_to_rows(arrow.to_numpy(pc.index_in(encoded.dictionary, labels), -1), -1)

    def convert_values(self, inferred: InferredType) -> ColumnValues:
        if inferred.mode in DATE_MODES:
            if time_zone := inferred.column.time_zone:
                dates = time_zone.to_column_values(self.get_packed_dates(inferred))
            else:
                dates = self._parse_dates(inferred.mode).get_local_times(inferred.convention, inferred.is_past)
            return self.strings.expand_to_rows(dates, "NaT")
        exponent_offset = 2 if inferred.percentages == "number" else 0
        if inferred.m_is_unit or exponent_offset:
            amounts = self._parse_amounts(inferred.convention, inferred.m_is_unit, exponent_offset)
            return self.strings.expand_to_rows(amounts, np.nan)
        if inferred.mode:
            return self.strings.expand_to_rows(
                self._parse_dictionary_entries(inferred.mode, inferred.convention), np.nan
            )
        if inferred.column.type == ColumnType.STRING:
            return self._normalized_strings.decode()
        codes = self._get_label_indices(inferred.labels)
        return codes if inferred.label_codes is None else np.append(inferred.label_codes, np.int32(-1)).take(codes)
