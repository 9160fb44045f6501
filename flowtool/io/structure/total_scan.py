"""Scan a table for the rows that may be totals, and add up the rows between them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from flowtool.data import arrow
from flowtool.io.structure.raw_row import RawRow, is_value
from flowtool.io.structure.total_rows import Label, classify_label, compute_label_thresholds, is_statistic_row
from flowtool.parsing.amounts import SplitAmounts
from flowtool.parsing.numbers import DECIMAL_SEPARATORS, ParsedNumbers, parse_numbers
from flowtool.parsing.untyped_block import BatchReader
from flowtool.utils import parallel
from flowtool.utils.typing import FloatArray

type RowNumbers = NDArray[np.int64]
type NumberedBatch = tuple[RowNumbers, BatchReader]

_MAX_CANDIDATE_COUNT = 20_000
_DECIMAL_POSITIONS = {decimal: position for position, decimal in enumerate(DECIMAL_SEPARATORS)}


def _parse_amounts(strings: arrow.StringArray) -> FloatArray:
    """Return the value of each string under each decimal separator, or NaN."""
    amounts = SplitAmounts.from_strings(strings)
    values = np.column_stack(
        [amounts.apply_templates(parse_numbers(amounts.numbers, decimal)) for decimal in DECIMAL_SEPARATORS]
    )
    return np.where(np.isinf(values), np.nan, values)


@dataclass(frozen=True)
class Candidate:
    """A row that may be a total."""

    number: int
    label: Label
    label_index: int
    values: FloatArray
    """By column and decimal separator."""
    is_empty: NDArray[np.bool_]
    sums_before: FloatArray
    """The `compute_summands` of all earlier rows that are not candidates, added up."""
    rows_before: int
    """The number of those rows."""
    is_statistic: bool = False
    """Whether it has the label of a statistic at the end of the table, such as Count."""

    @property
    def form(self) -> tuple[Label, int, bytes]:
        """What the subtotals of one level have in common."""
        return self.label, self.label_index, self.is_empty.tobytes() if self.label is Label.NONE else b""


class Scan(NamedTuple):
    """The candidates of a table or a batch, and the aggregates of its other rows."""

    candidates: list[Candidate]
    sums: FloatArray
    row_count: int
    empty_counts: NDArray[np.int64]


def compute_summands(values: FloatArray) -> FloatArray:
    """Return each value, its square and whether it is present, along a new last axis."""
    is_present = ~np.isnan(values)
    filled = np.where(is_present, values, 0)
    return np.stack([filled, filled**2, is_present], axis=-1)


@np.errstate(all="ignore")
def scan_rows(
    read_batches: Callable[[], Iterable[NumberedBatch]],
    column_count: int,
    edge_rows: Sequence[RawRow],
    progress_callback: parallel.ProgressCallback,
) -> Scan:
    """Find the candidates: `edge_rows`, the rows with a total's label, and those with an edge row's empty cells."""
    empty_patterns = [
        pattern
        for row in edge_rows
        if classify_label(row) is Label.NONE and not is_statistic_row(row)
        if (pattern := np.array([not row.get_cell(index) for index in range(column_count)])).any()
    ]

    def scan_all(patterns: Sequence[NDArray[np.bool_]], uses_labels: bool, max_count: int) -> Scan | None:
        candidates, row_count = list[Candidate](), 0
        sums, empty_counts = np.zeros((column_count, len(DECIMAL_SEPARATORS), 3)), np.zeros(column_count, np.int64)
        for scan in parallel.imap_parallel(
            lambda batch: _scan_batch(*batch, column_count, edge_rows, patterns, uses_labels),
            read_batches(),
            progress_callback,
        ):
            candidates += (
                replace(row, sums_before=row.sums_before + sums, rows_before=row.rows_before + row_count)
                for row in scan.candidates
            )
            if len(candidates) > max_count:
                return None
            sums, row_count, empty_counts = (
                sums + scan.sums,
                row_count + scan.row_count,
                empty_counts + scan.empty_counts,
            )
        return Scan(candidates, sums, row_count, empty_counts)

    # So many candidates are more likely to be records, and comparing them all would be slow.
    scan = (
        (scan_all(empty_patterns, True, _MAX_CANDIDATE_COUNT // 10) if empty_patterns else None)
        or scan_all((), True, _MAX_CANDIDATE_COUNT)
        or scan_all((), False, len(edge_rows))
    )
    assert scan
    return scan


@np.errstate(all="ignore")
def _scan_batch(
    numbers: RowNumbers,
    batch: BatchReader,
    column_count: int,
    edge_rows: Sequence[RawRow],
    empty_patterns: Sequence[NDArray[np.bool_]],
    uses_labels: bool,
) -> Scan:
    # A column's index, the indices of some decimal separators, and its values under these.
    number_columns: list[tuple[int, list[int], FloatArray]] = []
    is_empty = np.empty((len(numbers), column_count), bool, order="F")
    thresholds, label_indices = np.full(len(numbers), Label.NONE.value), np.zeros(len(numbers), int)
    statistics, is_statistic = list(filter(is_statistic_row, edge_rows)), np.zeros(len(numbers), bool)
    for index in range(column_count):
        column = batch(index, False)
        if isinstance(column, ParsedNumbers):
            by_position = {_DECIMAL_POSITIONS[name]: values for name, values in column.values_by_decimal.items()}
            if column.is_ambiguous:
                number_columns += ((index, [position], values) for position, values in by_position.items())
            else:
                number_columns.append((index, list(by_position), column.values))
            is_empty[:, index] = np.isnan(column.values)
            continue
        if any(is_value(row.get_cell(index)) for row in edge_rows):
            for position, parsed in enumerate(_parse_amounts(column.dictionary).T):
                number_columns.append((index, [position], column.expand_to_rows(parsed, np.nan)))
        is_empty[:, index] = column.expand_to_rows(arrow.to_numpy(column.dictionary.is_null()), True)
        if labels := [row.first_text for row in statistics if row.get_cell(index) == row.first_text]:
            has_label = arrow.to_numpy(pc.is_in(column.dictionary, arrow.from_strings(labels)))
            is_statistic |= column.expand_to_rows(has_label, False)
        if (column_thresholds := compute_label_thresholds(column)) is not None:
            label_indices[column_thresholds < thresholds] = index
            thresholds = np.minimum(thresholds, column_thresholds)
    is_candidate = ((thresholds < Label.NONE.value) | is_statistic) & uses_labels
    for pattern in empty_patterns:
        is_candidate |= (is_empty == pattern).all(axis=1)
    is_candidate |= np.isin(numbers, [row.number for row in edge_rows])
    indices = np.flatnonzero(is_candidate)
    candidate_values = np.full((len(indices), column_count, len(DECIMAL_SEPARATORS)), np.nan)
    sums = np.zeros((len(indices) + 1, column_count, len(DECIMAL_SEPARATORS), 3))
    for index, positions, values in number_columns:
        candidate_values[:, index, positions] = values[indices, None]
        sums[:, index, positions] = _sum_rows_before(values, is_candidate, indices)[:, None]
    candidates = [
        Candidate(
            int(numbers[row]),
            Label(thresholds[row]),
            int(label_indices[row]),
            candidate_values[position],
            is_empty[row].copy(),
            sums[position],
            int(row) - position,
            bool(is_statistic[row]),
        )
        for position, row in enumerate(indices)
    ]
    empty_counts = np.array([np.count_nonzero(column) for column in is_empty.T]) - is_empty[indices].sum(axis=0)
    return Scan(candidates, sums[-1], len(numbers) - len(indices), empty_counts)


def _sum_rows_before(values: FloatArray, is_candidate: NDArray[np.bool_], indices: NDArray[np.intp]) -> FloatArray:
    """Add up the `compute_summands` of the other rows before each of the candidates at `indices`, and then of all."""
    rows = np.flatnonzero(~(np.isnan(values) | is_candidate))
    counts, present = np.append(rows.searchsorted(indices), len(rows)), np.append(0, values[rows])
    return np.column_stack([present.cumsum()[counts], (present**2).cumsum()[counts], counts])
