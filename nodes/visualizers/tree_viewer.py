from collections.abc import Mapping
from typing import Any, NamedTuple

from flowtool.data import Table
from flowtool.engine import Context, Info, param
from flowtool.errors import FlowtoolError
from flowtool.language import tr
from nodes.visualizers._base import RowSelectingViewerNode, sample_if_larger_than_memory
lazy from flowtool.charts.trees.chart import TreeChart, get_trees
lazy from flowtool.model.supervised.model import PREDICTION_COLUMN, PredictionColumn, SupervisedModel


class TreeViewerOutputs(NamedTuple):
    chart: "TreeChart"
    selected: Table


class TreeViewer(RowSelectingViewerNode):
    """Show a decision tree, or one tree of an ensemble. Click a node to select the rows that reach it."""

    info = Info("tree-viewer", "Tree Viewer", "Visualizers", "sitemap-outline", ("GraphViewer", "visualize tree"))

    tree_number: int = param(1, "Tree", "Which tree of a forest or a boosted model to show.", ge=1, le=10_000_000)
    depth: int = param(
        0, "Levels", "How many levels of splits to expand. 0 expands the splits with the most rows.", ge=0, le=100_000
    )

    def get_caption(self) -> str:
        return tr("tree {number}", number=self.tree_number) if self.tree_number > 1 else ""

    def run(self, ctx: Context, data: Table | None = None, model: SupervisedModel | None = None) -> TreeViewerOutputs:
        has_predictions = data is not None and data.schema.has_column(PREDICTION_COLUMN)
        column = data.schema[PREDICTION_COLUMN] if data is not None and has_predictions else None
        data_model = column.model if isinstance(column, PredictionColumn) else None
        model = model or data_model
        if model is None or not get_trees(model):
            raise FlowtoolError(
                tr("There is no tree to show. Wire the data or the model of a Decision Tree or an ensemble here.")
            )
        data = model.training_table if data is None else data
        if data is not None and model is not data_model:
            data, warnings = model.predict(data, progress_callback=ctx.tick)
            ctx.warnings += warnings
        display_table = None if data is None else sample_if_larger_than_memory(ctx, data)
        chart = TreeChart.from_model(model, display_table, self.tree_number - 1, self.depth)
        return TreeViewerOutputs(chart, Table.from_columns([], []) if data is None else data)

    def postprocess(self, ctx: Context, outputs: Mapping[str, Any]) -> Mapping[str, Any]:
        if outputs["chart"].table is not None:
            return super().postprocess(ctx, outputs)
        ctx.note(tr("To select the rows of a node, wire data here too."))
        return outputs
