from collections.abc import Sequence

from flowtool import evaluation
from flowtool.data import Table
from flowtool.engine import Columns, Context, Info, param
from flowtool.language import tr
from flowtool.model import LABEL_COLUMN_TYPES
from nodes.evaluators._base import DistanceOptionsEvaluatorBase, make_class_column_param
lazy from flowtool.charts import ComparisonChart
lazy from flowtool.evaluation import DistanceOptions


class CompareClusterings(DistanceOptionsEvaluatorBase):
    """Put two or more clusterings of the same rows side by side: their scores, and how far they agree."""

    info = Info("compare", "Compare", "Evaluators", "compare-horizontal", ("cross table", "agreement", "adjusted Rand"))

    cluster_columns: tuple[str, ...] | None = param(
        None,
        "Clusters in",
        "Each of these columns is a clustering, in whichever tables have it.",
        names=Columns(LABEL_COLUMN_TYPES, 'The column "cluster" of each table', roles=()),
        advanced=True,
    )
    class_column: str | None = make_class_column_param()

    def run(self, ctx: Context, data: Sequence[Table]) -> ComparisonChart:
        distance_options = DistanceOptions(self.columns, self.distance, self.scale, fallback_scale=self.fallback_scale)
        comparison = evaluation.compare_clusterings(
            data, self.cluster_columns, self.class_column, distance_options, self.sample_size, self.seed, ctx.tick
        )
        ctx.warnings += comparison.warnings
        return ComparisonChart(comparison)

    def get_caption(self) -> str:
        return tr("against {column}", column=self.class_column) if self.class_column else ""
