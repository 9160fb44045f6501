"""A text column in blocks, and the queries that merge the evidence of all of them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

from flowtool import store
from flowtool.corrections import Correction
from flowtool.data import ColumnType
from flowtool.errors import Fix
from flowtool.language import tr, tr_plural
from flowtool.parsing.column_evidence import (
    DATE_MODES,
    CellSummary,
    MatchCountAndFirstRow,
    ParseMode,
    ParseSummary,
    TextColumnBlock,
)
from flowtool.parsing.dates import DAY_ORDERS
from flowtool.parsing.numbers import DECIMAL_SEPARATORS, IDENTIFIER_PATTERN, NON_INTEGER_PATTERN, is_placeholder
from flowtool.parsing.options import ParseOptions
from flowtool.utils.formatting import quote_value
from flowtool.utils.parallel import ProgressCallback, ignore_progress

_SAMPLE_SIZE = 200


@dataclass
class TextColumn:
    name: str
    blocks: Sequence[Any]
    get_text_block: Callable[[Any], TextColumnBlock]
    """Extracts this column from one of `blocks`."""
    options: ParseOptions
    format_location: Callable[[int], str]
    """Describes a row's location for messages, such as its line number."""
    progress_callback: ProgressCallback = field(default=ignore_progress)

    def map_blocks[Output](
        self, function: Callable[[TextColumnBlock], Output], large_results: bool = False
    ) -> Iterator[Output]:
        get_text_block = self.get_text_block
        return store.imap_partitions(
            lambda block: function(get_text_block(block)),
            self.blocks,
            progress_callback=self.progress_callback,
            large_results=large_results,
        )

    def _merge_block_match_counts(self, block_matches: Iterable[MatchCountAndFirstRow]) -> MatchCountAndFirstRow:
        nonempty = [
            (start, matches)
            for start, matches in zip(store.get_row_offsets(self.blocks), block_matches, strict=True)
            if matches.row_count
        ]
        start, first = nonempty[0] if nonempty else (0, MatchCountAndFirstRow())
        return MatchCountAndFirstRow(
            sum(matches.row_count for _, matches in nonempty), start + first.first_row, first.first_text
        )

    def count_rows(self, count_block: Callable[[TextColumnBlock], MatchCountAndFirstRow]) -> MatchCountAndFirstRow:
        return self._merge_block_match_counts(self.map_blocks(count_block))

    def count_regex_matches(self, pattern: str) -> MatchCountAndFirstRow:
        return self.count_rows(lambda text_block: text_block.count_regex_matches(pattern))

    def is_mostly_identifiers(self) -> bool:
        """Whether identifiers are at least as frequent as non-integers, which are then ids too, such as 12E3."""
        identifier_count = self.count_regex_matches(IDENTIFIER_PATTERN).row_count
        return identifier_count > 0 and identifier_count >= self.count_regex_matches(NON_INTEGER_PATTERN).row_count

    def sample_values(self) -> list[str]:
        """Return the strings of evenly spaced rows, without missing values and placeholders."""
        size = -(-_SAMPLE_SIZE // len(self.blocks))
        samples = self.map_blocks(lambda text_block: text_block.sample_strings(size))
        return [text for sample in samples for text in sample if not is_placeholder(text)]

    def summarize_cells(self, mode: ParseMode, convention: str) -> CellSummary:
        return reduce(CellSummary.merge, self.map_blocks(lambda block: block.summarize_cells(mode, convention)))

    def find_best_conventions(self, mode: ParseMode) -> tuple[list[str], ParseSummary]:
        """Return the conventions that parse the most rows in `mode`, and the merged summary of all blocks."""
        is_date_mode = mode in DATE_MODES
        requested = self.options.day_order if is_date_mode else self.options.decimal
        conventions = [
            convention
            for convention in (DAY_ORDERS if is_date_mode else DECIMAL_SEPARATORS)
            if requested in ("auto", convention)
        ]
        summaries = list(self.map_blocks(lambda text_block: text_block.try_parse(mode, conventions)))
        failures = {
            convention: self._merge_block_match_counts(summary.failures[convention] for summary in summaries)
            for convention in conventions
        }
        best_conventions = [
            convention
            for convention in conventions
            if failures[convention].row_count == min(matches.row_count for matches in failures.values())
        ]
        if self.options.defaults.day_order in best_conventions:
            best_conventions = [self.options.defaults.day_order]
        summary = ParseSummary(
            failures,
            self._merge_block_match_counts(summary.ambiguous_rows for summary in summaries),
            next((summary.ambiguous_values for summary in summaries if summary.ambiguous_values), {}),
            any(summary.depends_on_day_order for summary in summaries),
            any(summary.has_offsets for summary in summaries),
            any(summary.has_two_digit_years for summary in summaries),
        )
        return best_conventions[:1] if is_date_mode and not summary.depends_on_day_order else best_conventions, summary

    def format_first_match(self, matches: MatchCountAndFirstRow) -> str:
        return tr(
            "{cell} in {location}",
            cell=quote_value(matches.first_text),
            location=self.format_location(matches.first_row),
        )

    def format_failure_warning(self, failures: MatchCountAndFirstRow, type_description: str) -> str:
        if not failures.row_count:
            return ""
        return tr(
            "Column {name}: {cells} could not be read as {type} and became missing. The first is {first}.",
            name=quote_value(self.name),
            cells=tr_plural("{count:,} value", "{count:,} values", failures.row_count),
            type=type_description,
            first=self.format_first_match(failures),
        )

    def make_type_correction(self, message: str, is_warning: bool, other_type: ColumnType) -> Correction:
        return make_type_correction(self.name, message, is_warning, other_type)

    def make_text_correction(self, reason: str, is_warning: bool, other_type: ColumnType) -> Correction:
        """Return the correction that gives the `reason` why the column was not read as `other_type`."""
        message = tr("Column {name} stays text:", name=quote_value(self.name)) + " " + reason
        return self.make_type_correction(message, is_warning, other_type)


def make_type_correction(name: str, message: str, is_warning: bool, other_type: ColumnType) -> Correction:
    """Return a correction whose override gives the column `name` the type `other_type`."""
    labels = {ColumnType.NUMERIC: tr("Read as numbers"), ColumnType.DATE: tr("Read as dates")}
    override = Fix(labels.get(other_type) or tr("Read as text"), {"types": {name: other_type.value}})
    return Correction(message, is_warning, (override,))
