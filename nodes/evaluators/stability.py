from dataclasses import replace
from typing import NamedTuple

from flowtool import evaluation, prep
from flowtool.data import Column, ColumnType, Role, Table
from flowtool.engine import Context, Info, Node, param
from flowtool.errors import FlowtoolError
from flowtool.language import tr, tr_plural
from flowtool.model.clustering.label_columns import (
    ensure_cluster_column,
    get_cluster_column_model,
    recode_nonempty_cluster_labels,
    recover_clustered_rows,
    require_cluster_column,
)
lazy from flowtool.charts import StabilityChart
lazy from flowtool.model import ClusteringModel
lazy from nodes.evaluators._refit import SubsampleRefitter


class StabilityOutputs(NamedTuple):
    chart: "StabilityChart"
    data: Table


class ClusterStability(Node):
    """Cluster random subsamples repeatedly, to measure how stable each segment and each row's assignment is."""

    info = Info("stability", "Stability", "Evaluators", "scale-balance", ("bootstrap", "robustness", "resampling"))

    runs: int = param(20, "Runs", "Each takes other rows and another seed.", ge=2, le=200)
    percent: float = param(80.0, "Percent of rows", "For each run. With 100, only the seed changes.", ge=10, le=100)
    sample_size: int = param(5000, "Maximum rows per run", "Keeps a large table quick.", ge=100, advanced=True)
    seed: int = param(10, "Random seed", "Draws the rows and the seed of each run.", advanced=True)

    def run(self, ctx: Context, data: Table, model: ClusteringModel | None = None) -> StabilityOutputs:
        data = ensure_cluster_column(data, model, ctx.tick)
        column = require_cluster_column(data, None)
        if (model := get_cluster_column_model(column)) is None:
            message = tr(
                "Stability fits the clusters again, but this table does not say how they were made. Connect a "
                "clusterer's data here, or its model too."
            )
            raise FlowtoolError(message)
        subsample_size = min(self.sample_size, max(1, prep.compute_sample_size(len(data), self.percent)))
        cluster_labels = recode_nonempty_cluster_labels(data, column)
        refitter = SubsampleRefitter(model, len(data), subsample_size)
        prepared = recover_clustered_rows(data, model, ctx.tick)
        result = evaluation.measure_stability(
            prepared, cluster_labels, model, refitter, self.runs, subsample_size, self.seed, ctx.tick
        )
        result = replace(result, method_note=f"{result.method_note} {refitter.caveat}".strip())
        ctx.note(result.method_note)
        (name,) = prep.make_unique_names(["stability"], data.schema.names)
        stability_column = Column(name, ColumnType.NUMERIC, role=Role.IGNORED)
        return StabilityOutputs(
            StabilityChart(result), data.with_column(stability_column, data.split_array_by_block(result.row_stability))
        )

    def get_caption(self) -> str:
        return tr_plural("{count:,} run", "{count:,} runs", self.runs)
