"""A scatter matrix: one scatter plot for each pair of a few columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from flowtool.charts.chart import Chart
from flowtool.charts.coordinates import AXIS_TYPES
from flowtool.charts.legend import compute_legend_height, resolve_color_column
from flowtool.charts.scatter import get_plottable_columns
from flowtool.charts.selection.predicates import Highlight
from flowtool.charts.table_preview_cache import format_sample_note
from flowtool.data import Column, Role, Table
from flowtool.data.redaction import mask_axis_column, mask_table
from flowtool.engine.output_types import register_output_type, summarize_output_table
from flowtool.errors import FlowtoolError
from flowtool.language import mark_translatable, tr
lazy from flowtool.charts.rendering.figure import ChartFigure
lazy from flowtool.charts.scatter_matrix_drawing import draw_scatter_matrix

MAX_MATRIX_COLUMNS = 12
MAX_LEGEND_ENTRIES = 24
_DEFAULT_COLUMN_COUNT = 4
_MIN_CELL_HEIGHT = 84
_SAVE_BUTTON_WIDTH = 80


@dataclass(frozen=True, eq=False)
class ScatterMatrix(Chart):
    title = mark_translatable("Matrix")

    table: Table
    columns: tuple[Column, ...]
    color: Column | None
    jitter: float
    highlight: Highlight | None = None

    @classmethod
    def from_table(
        cls, table: Table, names: Sequence[str] | None = None, color: str | None = None, jitter: float = 0.6
    ) -> ScatterMatrix:
        if names is None:
            plottable_columns = get_plottable_columns(table)
            features = [column for column in plottable_columns if column.role == Role.FEATURE]
            columns = (features if len(features) > 1 else plottable_columns)[:_DEFAULT_COLUMN_COUNT]
        else:
            columns = table.schema.pick(names, AXIS_TYPES)
        if not columns:
            raise FlowtoolError(tr("Choose at least one column to show."))
        return cls(table, tuple(columns[:MAX_MATRIX_COLUMNS]), resolve_color_column(table, color), jitter)

    def redact(self, show_ids: bool) -> ScatterMatrix:
        table = mask_table(self.table, show_ids)
        columns = tuple(mask_axis_column(table.schema[column.name], show_ids) for column in self.columns)
        return replace(self, table=table, columns=columns, color=self.color and table.schema[self.color.name])

    def with_highlight(self, highlight: Highlight | None) -> ScatterMatrix:
        return self if highlight is self.highlight else replace(self, highlight=highlight)

    def get_legend_width(self, width: int) -> int:
        return width - 12 - _SAVE_BUTTON_WIDTH

    def get_grid_top(self, width: int) -> int:
        labels = self.color.labels[:MAX_LEGEND_ENTRIES] if self.color else ()
        return max(32, 12 + compute_legend_height(labels, self.get_legend_width(width))) + 16 * bool(
            format_sample_note(self.table)
        )

    def get_min_height(self, width: int) -> int:
        return self.get_grid_top(width) + _MIN_CELL_HEIGHT * len(self.columns) + 24

    def draw(self, figure: ChartFigure) -> None:
        draw_scatter_matrix(self, figure)


register_output_type(ScatterMatrix, summarize=summarize_output_table)
