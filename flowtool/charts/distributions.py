"""An overview chart with the type, missing count and histogram of each column."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from flowtool.charts.chart import Chart
from flowtool.charts.coordinates import resolve_column
from flowtool.charts.histogram import Histogram, compute_histogram
from flowtool.charts.legend import compute_legend_height
from flowtool.charts.selection.predicates import Highlight
from flowtool.charts.table_preview_cache import format_sample_note
from flowtool.data import CLUSTER_COLUMN, Column, ColumnType, Role, Table
from flowtool.data.redaction import is_private_column, mask_table
from flowtool.errors import FlowtoolError
from flowtool.language import format_number, localize_number, mark_translatable, tr
from flowtool.utils import parallel
from flowtool.utils.formatting import escape_control_characters, quote_value
from flowtool.utils.setting_names import format_setting
lazy from flowtool.charts.distributions_drawing import draw_distributions
lazy from flowtool.charts.rendering.figure import ChartFigure

COLUMNS_PER_PAGE = 36
HEADER_HEIGHT = 30
MARGIN = 6
_CARD_WIDTH = 235
_SPLIT_CARD_WIDTH = 270
_CARD_HEIGHT = 174
_STRIP_HEIGHT = 18
_MAX_COLOR_LABELS = 24
# Marked here, because they are passed to `tr` as enum values.
_TYPES_AND_ROLES = (
    mark_translatable("numeric"),
    mark_translatable("nominal"),
    mark_translatable("string"),
    mark_translatable("date"),
    mark_translatable("feature"),
    mark_translatable("id"),
    mark_translatable("class"),
    mark_translatable("ignored"),
)


@dataclass(frozen=True, eq=False)
class DistributionsChart(Chart):
    title = mark_translatable("Distributions")

    table: Table
    histograms: Sequence[Histogram]
    color: Column | None
    """The grouping column. In each histogram, group 0 is its missing values and group 1 is its first label."""
    bins: int
    page: int
    column_count: int
    split: bool
    """True to draw separate bars for each group, as proportions of its rows, instead of stacked bars."""
    highlight: Highlight | None = None

    @classmethod
    def from_table(
        cls,
        table: Table,
        names: Sequence[str] | None = None,
        color: str | None = None,
        bins: int = 20,
        page: int = 1,
        progress_callback: parallel.ProgressCallback = parallel.ignore_progress,
        split: bool = True,
    ) -> DistributionsChart:
        columns = table.schema.pick(table.schema.names if names is None else names)
        if not columns:
            raise FlowtoolError(tr("Choose at least one column to show."))
        page = min(page, -(-len(columns) // COLUMNS_PER_PAGE))
        color_column = _resolve_group_column(table, color)
        if split and color_column and names is None:
            # Sort id columns last, since they do not describe a segment.
            columns.sort(key=lambda column: column.role == Role.ID)
        groups, group_count = _compute_group_indices(table, color_column)
        page_columns = columns[(page - 1) * COLUMNS_PER_PAGE : page * COLUMNS_PER_PAGE]
        histograms = parallel.map_parallel(
            lambda c: compute_histogram(c, table.cells(c.name), groups, group_count, bins),
            page_columns,
            progress_callback,
        )
        return cls(table, histograms, color_column, bins, page, len(columns), split and color_column is not None)

    def redact(self, show_ids: bool) -> DistributionsChart:
        table = mask_table(self.table, show_ids)
        color = self.color and table.schema[self.color.name]
        groups, group_count = _compute_group_indices(table, color)

        def redact_histogram(histogram: Histogram) -> Histogram:
            column = table.schema[histogram.column.name]
            if not show_ids and (is_private_column(column) or column.type == ColumnType.STRING):
                return Histogram(column, histogram.missing_count, tr("Values hidden"), [], histogram.counts[:0])
            if column == histogram.column:
                return histogram
            return compute_histogram(column, table.cells(column.name), groups, group_count, self.bins)

        histograms = list(map(redact_histogram, self.histograms))
        return replace(self, table=table, color=color, histograms=histograms, highlight=None)

    def with_highlight(self, highlight: Highlight | None) -> DistributionsChart:
        return self if highlight is self.highlight else replace(self, highlight=highlight)

    @cached_property
    def selected_counts(self) -> list[NDArray[np.intp]]:
        """The counts of the highlighted rows in each histogram. Without a highlight, the counts of all rows."""
        if self.highlight is None:
            return [histogram.counts for histogram in self.histograms]
        groups, group_count = _compute_group_indices(self.table, self.color)
        groups += group_count * self.highlight.to_mask(self.table)

        def count_selected(histogram: Histogram) -> NDArray[np.intp]:
            values = self.table.cells(histogram.column.name)
            return compute_histogram(histogram.column, values, groups, 2 * group_count, self.bins).counts[
                :, group_count:
            ]

        return parallel.map_parallel(count_selected, self.histograms)

    @property
    def row_count(self) -> int:
        return len(self.table)

    @property
    def group_labels(self) -> Sequence[str]:
        return self.color.labels if self.color else ()

    @property
    def card_height(self) -> int:
        return max(_CARD_HEIGHT, 72 + _STRIP_HEIGHT * (len(self.group_labels) + 1) * self.split)

    def get_cards_per_row(self, width: int) -> int:
        return max(1, (width - 2 * MARGIN) // (_SPLIT_CARD_WIDTH if self.split else _CARD_WIDTH))

    def get_cards_top(self, width: int) -> int:
        return (
            HEADER_HEIGHT + compute_legend_height(self.group_labels, width - 4 * MARGIN) + 6 * bool(self.group_labels)
        )

    def get_min_height(self, width: int) -> int:
        return self.get_cards_top(width) + self.card_height * -(-len(self.histograms) // self.get_cards_per_row(width))

    def draw(self, figure: ChartFigure) -> None:
        draw_distributions(self, figure)

    def format_missing_count(self, histogram: Histogram) -> str:
        if not histogram.missing_count:
            return tr("none missing")
        fraction = histogram.missing_count / self.row_count
        percentage = localize_number("<0.1%") if fraction < 0.001 else format_number(fraction, ".1%")
        return tr("{count} missing ({percentage})", count=format_number(histogram.missing_count), percentage=percentage)

    def text(self) -> str:
        lines = [note, ""] if (note := format_sample_note(self.table)) else []
        for histogram in self.histograms:
            name = escape_control_characters(histogram.column.name)
            lines.append(
                f"{name}: {format_column_type_and_role(histogram.column)}, {self.format_missing_count(histogram)}"
            )
            lines.append(f"  {histogram.summary}")
            totals = zip(histogram.bar_labels, histogram.counts.sum(axis=1).tolist(), strict=True)
            lines += [
                f"  {format_number(count, '>10,')}  {escape_control_characters(bar[:80])}" for bar, count in totals
            ]
            lines.append("")
        return "\n".join(lines)


def format_column_type_and_role(column: Column) -> str:
    return tr(column.type) if column.role == Role.FEATURE else f"{tr(column.type)} ({tr(column.role)})"


def _compute_group_indices(table: Table, color_column: Column | None) -> tuple[NDArray[np.intp], int]:
    """Return each row's group index, with 0 for a missing value, and the number of groups."""
    if color_column is None:
        return np.ones(len(table), np.intp), 2
    return np.add(table.cells(color_column.name), 1, dtype=np.intp), len(color_column.labels) + 1


def _resolve_group_column(table: Table, name: str | None) -> Column | None:
    """Return the column `name`. If `name` is None, return a cluster or class column with few labels, or None."""
    if name is None:
        candidates = [column for column in table.schema if 0 < len(column.labels) <= _MAX_COLOR_LABELS]
        return next(
            iter(
                [c for c in candidates if c.name == CLUSTER_COLUMN] or [c for c in candidates if c.role == Role.CLASS]
            ),
            None,
        )
    column = resolve_column(table, name, ColumnType.NOMINAL)
    if len(column.labels) > _MAX_COLOR_LABELS:
        raise FlowtoolError(
            tr(
                "Column {name} has {count} labels. Set {setting} to a column with at most {maximum}.",
                name=quote_value(name),
                count=format_number(len(column.labels)),
                setting=format_setting("color", mark_translatable("Color by")),
                maximum=_MAX_COLOR_LABELS,
            )
        )
    return column
