from flowtool.data import Table
from flowtool.engine import Context, Info
from nodes.evaluators._base import SingleClusteringEvaluator
from nodes.visualizers._base import sample_if_larger_than_memory
lazy from flowtool.charts import SilhouetteChart
lazy from flowtool.model import ClusteringModel


class SilhouettePlot(SingleClusteringEvaluator):
    """Plot each row's silhouette coefficient, which shows how well it fits its cluster."""

    info = Info("silhouette-plot", "Silhouette Plot", "Visualizers", "sort-variant")

    def run(self, ctx: Context, data: Table, model: ClusteringModel | None = None) -> SilhouetteChart:
        labeled_points = self.build_labeled_points(ctx, sample_if_larger_than_memory(ctx, data), model)
        return SilhouetteChart.from_labeled_points(
            labeled_points, self.sample_size, self.seed, ctx.tick, self.cluster_column
        )
