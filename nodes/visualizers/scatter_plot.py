from dataclasses import replace
from typing import Literal, NamedTuple

from flowtool.data import ColumnType, Table
from flowtool.engine import Columns, Context, Info, param
from flowtool.language import tr
from nodes.visualizers._base import RowSelectingViewerNode, sample_if_larger_than_memory
lazy from flowtool.charts import (
    AXIS_TYPES,
    ScatterChart,
    compute_tsne_embedding,
    format_sample_note,
    get_cached_pca_projection,
)

_WITHOUT_PROJECTION = {"projection": False}


class ScatterPlotOutputs(NamedTuple):
    chart: "ScatterChart"
    selected: Table


class ScatterPlot(RowSelectingViewerNode):
    """Plot the rows by two columns or by a projection of all columns, and output the selected rows."""

    info = Info(
        "scatter-plot",
        "Scatter Plot",
        "Visualizers",
        "chart-scatter-plot",
        ("DataVisualizer", "chart", "lasso", "projection", "PCA", "t-SNE"),
    )

    projection: bool = param(
        False, "Project all columns", "Plot all clustered columns in two dimensions, including categorical columns."
    )
    projection_method: Literal["pca", "tsne"] = param(
        "pca",
        "Projection",
        "t-SNE keeps similar rows together. It is slower, and plots a sample of a large table.",
        options={"pca": "Principal components", "tsne": "t-SNE"},
        only_if={"projection": True},
    )
    x: str | None = param(None, "X axis", names=Columns(AXIS_TYPES, "Automatic"), only_if=_WITHOUT_PROJECTION)
    y: str | None = param(None, "Y axis", names=Columns(AXIS_TYPES, "Automatic"), only_if=_WITHOUT_PROJECTION)
    color: str | None = param(None, "Color by", names=Columns((ColumnType.NOMINAL,), "The cluster, if any"))
    jitter: float = param(
        0.6,
        "Jitter",
        "Spreads the points along a categorical axis, from 0 to 1.",
        ge=0,
        le=1,
        only_if=_WITHOUT_PROJECTION,
    )
    centres: bool = param(True, "Show centroids", "The mean of each color group, or its mode on a categorical axis.")

    def run(self, ctx: Context, data: Table) -> ScatterPlotOutputs:
        display_table = sample_if_larger_than_memory(ctx, data)
        embedding = None
        # Compute the projection here, so that it can be canceled and its errors fail the node.
        if self.projection and self.projection_method == "tsne":
            embedding = compute_tsne_embedding(display_table, ctx.tick)
            if sample_note := format_sample_note(display_table, len(embedding.rows)):
                ctx.note(sample_note + " " + tr("A lasso selects only rows of this sample."))
        elif self.projection:
            get_cached_pca_projection(display_table, ctx.tick)
        # A projection ignores `x` and `y`, which may name columns that no longer exist.
        x, y = (
            None if self.projection and not data.schema.has_column(name or "") else name for name in (self.x, self.y)
        )
        chart = ScatterChart.from_table(display_table, x, y, self.color, self.jitter, self.centres, self.projection)
        return ScatterPlotOutputs(replace(chart, embedding=embedding), data)

    def get_caption(self) -> str:
        if self.projection:
            return "t-SNE" if self.projection_method == "tsne" else tr("projection")
        return tr("{y} by {x}", y=self.y, x=self.x) if self.x and self.y else ""
