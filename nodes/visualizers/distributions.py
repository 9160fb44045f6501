from flowtool.data import ColumnType, Role, Table
from flowtool.engine import Columns, Context, Info, Node, param
from nodes.visualizers._base import sample_if_larger_than_memory
lazy from flowtool.charts import DistributionsChart


class DistributionsViewer(Node):
    """Show each column's type, missing values and histogram, by segment."""

    info = Info("distributions", "Distributions", "Visualizers", "chart-bar", ("AttributeSummarizer", "histogram"))

    columns: tuple[str, ...] | None = param(None, "Columns", names=Columns(automatic="All columns", roles=tuple(Role)))
    color: str | None = param(None, "Color by", names=Columns((ColumnType.NOMINAL,), "Cluster or class"))
    split: bool = param(
        True,
        "Split by color",
        "Draw separate bars for each color, as proportions of its rows. Otherwise the bars are stacked.",
    )
    bins: int = param(20, "Bins", "The maximum number of bins. Their edges are round numbers.", ge=2, le=100)
    page: int = param(1, "Page", "A wide table is shown 36 columns at a time.", ge=1, advanced=True)

    def run(self, ctx: Context, data: Table) -> DistributionsChart:
        return DistributionsChart.from_table(
            sample_if_larger_than_memory(ctx, data),
            self.columns,
            self.color,
            self.bins,
            self.page,
            ctx.tick,
            self.split,
        )
