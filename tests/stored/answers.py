"""JSON-serializable summaries of a stored flow's results."""

import numpy as np

from flowtool import Table
from flowtool.data import CLUSTER_COLUMN
from flowtool.model import ClusteringModel


def summarize_results(results):
    summary = {}
    for node_id, result in results.items():
        for port, output in result.outputs.items():
            summary |= {f"{node_id}.{port}: {key}": value for key, value in _iter_statistics(output)}
    return summary


def format_predictions(table):
    """Return the label codes of a scored table, or its predicted numbers to five digits."""
    name = CLUSTER_COLUMN if table.schema.has_column(CLUSTER_COLUMN) else "prediction"
    return " ".join(f"{value:.5g}" for value in table.cells(name))


def _iter_statistics(output):
    if isinstance(output, ClusteringModel):
        yield from (("sse", output.sse), ("names", ", ".join(output.names)), ("rows", str(output.counts)))
    if isinstance(output, Table):
        yield from (("columns", ", ".join(output.schema.names)), ("rows", len(output)))
        numbers = [output.cells(column.name) for column in output.schema if column.type == "numeric"]
        yield "sum", float(np.nansum(np.abs(numbers)))
        if output.schema.has_column(CLUSTER_COLUMN):
            yield CLUSTER_COLUMN, " ".join(map(str, output.cells(CLUSTER_COLUMN)))
