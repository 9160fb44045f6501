"""Per-segment statistics of each column, computed over all rows in one pass."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from typing import Any, NamedTuple

lazy import numpy as np

from flowtool import store
from flowtool.data.value_formatting import (
    MILLISECONDS_PER_DAY,
    convert_dates_to_milliseconds,
    format_at_reference_precision,
    format_timestamp,
    is_year_range,
)
from flowtool.language import localize_number
from flowtool.utils import parallel
from flowtool.utils.elision import DistinctElider
from flowtool.utils.typing import FloatArray, LabelArray
lazy from flowtool.data import Block, Column, ColumnType, sum_label_weights_by_column
lazy from flowtool.data.column_values import format_duration
lazy from flowtool.data.group_statistics import BlockRowGroups, GroupMoments
lazy from flowtool.model.profile import word_lists
lazy from flowtool.model.profile.segmented_table import SegmentedTable

_MAX_LABELS_PER_COLUMN = 1000
_MAX_PROPORTION_COUNT = 2_000_000
_BINARY_BOUNDS = (0, 1), (1, 2)
"""A numeric column that holds only one of these pairs is a flag or a code, and is displayed as two labels."""


class ValueBounds(NamedTuple):
    """The range of a column's finite values, over the rows that have a segment and a nonzero weight."""

    minimum: float
    maximum: float
    missing_count: int
    """The number of those rows whose value is missing or infinite."""

    @classmethod
    def from_values(cls, values: FloatArray) -> ValueBounds:
        finite_values = values if (is_finite := np.isfinite(values)).all() else values[is_finite]
        minimum, maximum = finite_values.min(initial=math.inf), finite_values.max(initial=-math.inf)
        return cls(float(minimum), float(maximum), len(values) - len(finite_values))

    @classmethod
    def merge(cls, block_bounds: Sequence[ValueBounds]) -> ValueBounds:
        minimums, maximums, missing_counts = zip(*block_bounds, strict=True)
        return cls(min(minimums), max(maximums), sum(missing_counts))


@dataclass(frozen=True, eq=False)
class ColumnStatistics:
    """One column's statistics. Arrays have one entry per segment, which is NaN if the segment has no value."""

    column: Column
    title: str
    """The column's name, elided so that it differs from the titles of all other columns."""
    is_clustered: bool
    """False only if the column is known not to have been clustered."""
    non_missing_weights: FloatArray
    """The total weight of each segment's non-missing values."""
    explained_variance: float
    """The fraction of the column's variance that lies between the segments, from 0 to 1."""


@dataclass(frozen=True, eq=False)
class NumericStatistics(ColumnStatistics):
    """The means and standard deviations of a numeric column, or of a date column in milliseconds."""

    means: FloatArray
    deviations: FloatArray
    mean: float
    deviation: float
    bounds: ValueBounds

    @classmethod
    def from_moments(
        cls, column: Column, title: str, is_clustered: bool, moments: GroupMoments, bounds: ValueBounds
    ) -> NumericStatistics:
        mean, deviation = moments.compute_overall_mean_and_deviation()
        between_deviation = moments._replace(
            deviations=np.zeros_like(moments.means)
        ).compute_overall_mean_and_deviation()[1]
        explained_variance = (between_deviation / deviation) ** 2 if 0 < deviation < math.inf else 0.0
        return cls(
            column,
            title,
            is_clustered,
            moments.weights,
            explained_variance,
            moments.means,
            moments.deviations,
            mean,
            deviation,
            bounds,
        )

    @property
    def is_constant(self) -> bool:
        return self.bounds.minimum == self.bounds.maximum

    @property
    def is_year(self) -> bool:
        return self.column.type == ColumnType.NUMERIC and is_year_range(self.column.name, *self.bounds[:2])

    @cached_property
    def binary_statistics(self) -> NominalStatistics | None:
        """The proportions of the two values, if the column holds only 0 and 1 or only 1 and 2."""
        low, high, _ = self.bounds
        if self.column.type != ColumnType.NUMERIC or (low, high) not in _BINARY_BOUNDS:
            return None
        # The variance reaches this upper bound only if no value lies between the two.
        if not math.isclose(self.deviation**2, (self.mean - low) * (high - self.mean), rel_tol=1e-7):
            return None
        proportions = np.nan_to_num(np.column_stack([high - self.means, self.means - low])).clip(0, 1).round(14)
        column = Column(self.column.name, self.column.type, (f"{low + 0.0:g}", f"{high:g}"), self.column.role)
        counts = proportions * self.non_missing_weights[:, None]
        return NominalStatistics.from_counts(
            column, self.title, self.is_clustered, np.arange(2, dtype=np.int32), counts
        )

    @property
    def z_scores(self) -> FloatArray:
        """Each segment's mean, in standard deviations from the overall mean."""
        return (self.means - self.mean) / self.deviation if 0 < self.deviation < math.inf else self.means * 0

    def format_value(self, value: float) -> str:
        if self.column.type == ColumnType.DATE:
            return format_timestamp(value, with_time=0 < self.deviation < 2 * MILLISECONDS_PER_DAY)
        if self.column.is_duration and math.isfinite(value):
            return format_duration(value)
        text = format_at_reference_precision(value, min(max(abs(self.mean), self.deviation), 10 * self.deviation))
        return text.replace(localize_number(","), "") if self.is_year else text


@dataclass(frozen=True, eq=False)
class NominalStatistics(ColumnStatistics):
    """The proportion of each label of a nominal column, per segment and overall."""

    codes: LabelArray
    """The codes of the included labels: all of them, or the most frequent if there are too many."""
    proportions: FloatArray
    """The proportions among non-missing values, of shape (segments, `codes`)."""
    overall_proportions: FloatArray

    @classmethod
    def from_counts(
        cls, column: Column, title: str, is_clustered: bool, codes: LabelArray, counts: FloatArray
    ) -> NominalStatistics:
        """Compute the statistics from weighted `counts` of shape (segments, `codes`).

        `counts` may have one more column, which holds all other labels.
        """
        non_missing_weights = counts.sum(axis=1)
        counts = counts[:, : len(codes)]
        with np.errstate(all="ignore"):
            proportions = counts / non_missing_weights[:, None]
            overall = counts.sum(axis=0) / non_missing_weights.sum()
            # Goodman and Kruskal's tau, which is the correlation ratio of the labels' indicators.
            between_variance = (
                np.nansum(non_missing_weights[:, None] * (proportions - overall) ** 2) / non_missing_weights.sum()
            )
        total_variance = 1 - float(overall @ overall)
        explained_variance = float(between_variance) / total_variance if total_variance > 1e-12 else 0.0
        return cls(column, title, is_clustered, non_missing_weights, explained_variance, codes, proportions, overall)

    def get_label(self, index: int) -> str:
        return self.column.labels[int(self.codes[index])]

    @property
    def is_constant(self) -> bool:
        return np.count_nonzero(self.overall_proportions > 0) == 1 and math.isclose(self.overall_proportions.sum(), 1)

    @property
    def is_flag(self) -> bool:
        return self.column.labels in (("0", "1"), ("1", "0"))

    @property
    def positive_index(self) -> int:
        """The index of the label that stands for a two-label column: "yes" is easier to read than "no"."""
        first, second = (self.get_label(index).casefold() for index in (0, 1))
        return 0 if first in word_lists.YES_LABELS and second != "2" else 1

    @cached_property
    def label_elider(self) -> DistinctElider:
        return DistinctElider(self.column.labels)

    def format_label_proportion_title(self, index: int) -> str:
        """Return the title for the proportion of the label at `index`. That of a flag's 1 is the column's alone."""
        label = self.get_label(index)
        return self.title if self.is_flag and label == "1" else f"{self.title}: {self.label_elider.elide(label)}"


def compute_column_statistics(
    segmented: SegmentedTable,
    columns: Sequence[Column],
    is_clustered: Mapping[str, bool],
    progress_callback: parallel.ProgressCallback,
) -> list[NumericStatistics | NominalStatistics]:
    table = segmented.original_table
    cluster_column = segmented.column
    max_labels = max(
        2, min(_MAX_LABELS_PER_COLUMN, _MAX_PROPORTION_COUNT // len(cluster_column.labels) // max(1, len(columns)))
    )
    high_cardinality_columns = [column for column in columns if len(column.labels) > max_labels]
    frequent_codes = {
        column.name: np.sort(np.argsort(-weights, kind="stable")[:max_labels]).astype(np.int32)
        for column, weights in zip(
            high_cardinality_columns,
            sum_label_weights_by_column(table, high_cardinality_columns, progress_callback=progress_callback),
            strict=True,
        )
    }
    detached_columns = [column.to_base_column() for column in columns]
    block_progress = store.get_progress_callback_if_in_memory(table.blocks, progress_callback)
    block_results = table.map(
        partial(
            _compute_block_statistics, cluster_column.to_base_column(), detached_columns, frequent_codes, block_progress
        ),
        progress_callback,
    )
    statistics: list[NumericStatistics | NominalStatistics] = []
    name_elider = DistinctElider(table.schema.names)
    for column, *column_results in zip(columns, *block_results, strict=True):
        progress_callback()
        common_fields = column, name_elider.elide(column.name), is_clustered[column.name]
        if column.type == ColumnType.NOMINAL:
            codes = frequent_codes.get(column.name, np.arange(len(column.labels), dtype=np.int32))
            statistics.append(NominalStatistics.from_counts(*common_fields, codes, reduce(np.add, column_results)))
        else:
            moments, bounds = zip(*column_results, strict=True)
            statistics.append(
                NumericStatistics.from_moments(*common_fields, GroupMoments.merge(moments), ValueBounds.merge(bounds))
            )
    return statistics


def _compute_block_statistics(
    cluster_column: Column,
    columns: Sequence[Column],
    frequent_codes: Mapping[str, LabelArray],
    progress_callback: parallel.ProgressCallback,
    block: Block,
) -> list[Any]:
    grouper = BlockRowGroups.from_block(block, cluster_column)
    is_included = (grouper.bin_indices > 0) & (block.weights is None or block.weights > 0)
    included_rows = slice(None) if is_included.all() else np.flatnonzero(is_included)

    def summarize_column(column: Column) -> tuple[GroupMoments, ValueBounds] | FloatArray:
        values = block.cells[column.name]
        if column.type != ColumnType.NOMINAL:
            numbers = convert_dates_to_milliseconds(column, values)
            return grouper.compute_moments(numbers), ValueBounds.from_values(numbers[included_rows])
        if (codes := frequent_codes.get(column.name)) is None:
            return grouper.count_labels(values, len(column.labels))
        code_map = np.full(len(column.labels) + 1, len(codes), np.int32)
        code_map[codes] = np.arange(len(codes))
        code_map[-1] = -1
        return grouper.count_labels(code_map[values], len(codes) + 1)

    return parallel.map_columns(summarize_column, columns, len(block), progress_callback)
