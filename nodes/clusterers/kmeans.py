from flowtool.data import Table
from flowtool.engine import Context, Info
from nodes.clusterers._base.auto_k import AutoKMeansBase
lazy from flowtool.model import ClusteringResult


class KMeans(AutoKMeansBase):
    """Split the rows into K groups, each gathered around its centroid."""

    info = Info("kmeans", "K-Means", "Clusterers", "scatter-plot-outline", ("SimpleKMeans", "segment"))

    def run(self, ctx: Context, data: Table) -> ClusteringResult:
        encoded = self.encode_table(ctx, data)
        return self.fit_clustering(ctx, encoded, self.resolve_k(ctx, encoded))
