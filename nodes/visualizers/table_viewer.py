from typing import NamedTuple

from flowtool.data import Table
from flowtool.engine import Context, Info
from nodes.visualizers._base import RowSelectingViewerNode, sample_if_larger_than_memory
lazy from flowtool.report import TableOutput


class TableViewerOutputs(NamedTuple):
    rows: "TableOutput"
    selected: Table


class TableViewer(RowSelectingViewerNode):
    """Show the rows, colored by cluster, and output the selected rows."""

    info = Info("table-viewer", "Table Viewer", "Visualizers", "table-eye", ("rows",))

    def run(self, ctx: Context, data: Table) -> TableViewerOutputs:
        return TableViewerOutputs(TableOutput(sample_if_larger_than_memory(ctx, data)), data)
