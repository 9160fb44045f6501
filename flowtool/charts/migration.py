"""The moves of customers between segments, as a flow diagram and a from-to table. A click selects a move's rows."""

from dataclasses import dataclass, replace
from typing import Self

from flowtool.charts.chart import Chart
from flowtool.data import Table, format_percent
from flowtool.evaluation.migration import Migration
from flowtool.language import format_number, mark_translatable, tr
from flowtool.utils.formatting import escape_control_characters, format_text_table
lazy from flowtool.charts.migration_drawing import draw_migration
lazy from flowtool.charts.rendering.figure import ChartFigure
lazy from flowtool.charts.selection.predicates import Highlight


@dataclass(frozen=True, eq=False)
class MigrationChart(Chart):
    title = mark_translatable("Migration")

    migration: Migration
    has_cluster_names: bool
    """False if the segments are the labels of any other column, which may identify people."""
    highlight: Highlight | None = None

    @property
    def table(self) -> Table:
        return self.migration.customers

    def with_highlight(self, highlight: Highlight | None) -> Self:
        return self if highlight is self.highlight else replace(self, highlight=highlight)

    def redact(self, show_ids: bool) -> Self:
        return self if self.has_cluster_names else replace(self, migration=self.migration.mask_rare_segments())

    def draw(self, figure: ChartFigure) -> None:
        draw_migration(self, figure)

    def get_min_height(self, width: int) -> int:
        return 80 + 32 * len(self.migration.counts)

    def text(self) -> str:
        migration = self.migration
        rows = [[tr("Before → after"), *migration.after_names, tr("Total")]]
        for name, counts, fractions in zip(migration.before_names, migration.counts, migration.fractions, strict=True):
            cells = (
                f"{format_number(c)} ({format_percent(f)})" if c else "0"
                for c, f in zip(counts, fractions, strict=True)
            )
            rows.append([name, *cells, format_number(counts.sum())])
        rows.append(
            [
                tr("Total"),
                *(format_number(count) for count in migration.counts.sum(axis=0)),
                format_number(len(self.table)),
            ]
        )
        lines = format_text_table([[*map(escape_control_characters, row)] for row in rows])
        return "\n".join([migration.format_summary(), "", *lines, "", self.describe_percentages()])

    def describe_percentages(self) -> str:
        return tr("A percentage is the share of the earlier segment.")
