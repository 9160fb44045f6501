from typing import Literal, NamedTuple

from flowtool.data import Table
from flowtool.engine import Context, Info
from flowtool.language import tr
from nodes.clusterers._base.auto_k import AutoKMeansBase, make_k_param, make_k_range_params
lazy from flowtool.charts import KScoresChart
lazy from flowtool.model import ClusteringModel


class ChooseKOutputs(NamedTuple):
    chart: "KScoresChart"
    data: Table
    model: "ClusteringModel"


class ChooseK(AutoKMeansBase):
    """Try K-Means for a range of K, recommend one, and output its clusters."""

    info = Info("choose-k", "Choose K", "Evaluators", "chart-line-variant", ("elbow", "number of clusters"))

    k: int | Literal["auto"] = make_k_param(
        "auto", "The K to output. Auto is the recommended one. Or click in the chart."
    )
    k_min: int = make_k_range_params()[0]
    k_max: int = make_k_range_params()[1]

    def run(self, ctx: Context, data: Table) -> ChooseKOutputs:
        encoded = self.encode_table(ctx, data)
        chart = KScoresChart(self.evaluate_k_range(ctx, encoded), None if self.k == "auto" else self.k)
        return ChooseKOutputs(chart, *self.fit_clustering(ctx, encoded, self.resolve_k(ctx, encoded)))

    def get_caption(self) -> str:
        return tr("{low} to {high}", low=self.k_min, high=self.k_max) + f", {super().get_caption()}"
