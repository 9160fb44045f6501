from typing import NamedTuple

from flowtool.data import ColumnType, Table
from flowtool.engine import Columns, Context, Info, param
from flowtool.language import tr
from flowtool.utils.formatting import format_count
from nodes.visualizers._base import RowSelectingViewerNode, sample_if_larger_than_memory
lazy from flowtool.charts import AXIS_TYPES, ScatterMatrix


class ScatterMatrixOutputs(NamedTuple):
    chart: "ScatterMatrix"
    selected: Table


class ScatterMatrixViewer(RowSelectingViewerNode):
    """Plot every pair of a few columns, and output the selected rows."""

    info = Info("scatter-matrix", "Scatter Matrix", "Visualizers", "view-grid-outline", ("ScatterPlotMatrix", "pairs"))

    columns: tuple[str, ...] | None = param(
        None, "Columns", "Up to 12.", names=Columns(AXIS_TYPES, "Four features, numeric first", roles=())
    )
    color: str | None = param(None, "Color by", names=Columns((ColumnType.NOMINAL,), "The cluster, if any"))
    jitter: float = param(0.6, "Jitter", "Spreads the points along a categorical axis, from 0 to 1.", ge=0, le=1)

    def run(self, ctx: Context, data: Table) -> ScatterMatrixOutputs:
        chart = ScatterMatrix.from_table(sample_if_larger_than_memory(ctx, data), self.columns, self.color, self.jitter)
        if len(chart.columns) < len(set(self.columns or ())):
            ctx.warn(
                tr(
                    "A scatter matrix shows at most {count} columns, so the others are omitted.",
                    count=len(chart.columns),
                )
            )
        return ScatterMatrixOutputs(chart, data)

    def get_caption(self) -> str:
        return format_count(len(self.columns), "column") if self.columns else ""
