from typing import Literal

lazy import numpy as np

from flowtool import cluster, exchange
from flowtool.data import CLUSTER_COLUMN, Table
from flowtool.engine import Context, Info, Node, node, param
from flowtool.language import tr
from flowtool.utils.formatting import format_count
from nodes.clusterers._base.auto_parameters import AutoParameterMixin, make_auto_param
from nodes.clusterers._base.clusterer import DISTANCE_PARAMETERS, Clusterer
from nodes.clusterers._base.fixed_k import check_memory_limits, make_seed_param, warn_if_empty_clusters
from nodes.clusterers._base.mixture import describe_mixture, make_min_deviation_param
lazy from flowtool.model import ClusteringResult, MethodDescription
lazy from flowtool.model.clustering.predictors.soft_assignment import MixturePredictor

_BUILT_IN_CLUSTERERS = "kmeans", "canopy", "cobweb"


class DensityWrapper(Clusterer, AutoParameterMixin):
    """Run another clusterer and fit a distribution to each of its clusters, to give each row its probabilities."""

    info = Info(
        "density-wrapper",
        "Density Wrapper",
        "Clusterers",
        "chart-bell-curve",
        ("MakeDensityBasedClusterer", "log-likelihood"),
    )
    estimates_distributions = True

    clusterer: Literal["kmeans", "canopy", "cobweb", "weka"] = param(
        "kmeans",
        "Clusterer",
        options={"kmeans": "K-Means", "canopy": "Canopy", "cobweb": "Cobweb", "weka": "As in Weka"},
    )
    weka_clusterer: str = param(
        "SimpleKMeans -N 2",
        "Weka's clusterer",
        "Its class name and options, such as FarthestFirst -N 3.",
        only_if={"clusterer": "weka"},
    )
    k: int | Literal["auto"] = make_auto_param(
        "Clusters", "", 3, ge=1, le=1000, only_if={"clusterer": _BUILT_IN_CLUSTERERS}
    )
    seed: int = make_seed_param(only_if={"clusterer": _BUILT_IN_CLUSTERERS})
    min_deviation: float = make_min_deviation_param()

    def get_caption(self) -> str:
        return f"K = {tr(str(self.k))}" if self.clusterer != "weka" else tr("classic")

    def run(self, ctx: Context, data: Table) -> ClusteringResult:
        encoder = self.fit_encoder(ctx, data)
        wrapped_node = self._create_wrapped_node([column.name for column in encoder.columns])
        wrapped = wrapped_node.execute(ctx, {"data": data})
        k, wrapped_labels = len(wrapped.model.names), np.asarray(wrapped.data.cells(CLUSTER_COLUMN), np.int32)
        check_memory_limits(len(data), k, encoder)
        points = encoder.encode(data, ctx.tick)
        result = cluster.fit_mixture_to_labels(points, wrapped_labels, k, self.min_deviation, ctx.tick)
        if moved_count := int(np.count_nonzero(result.labels != wrapped_labels)):
            ctx.note(
                tr(
                    "Most probable in another cluster than the one that {name} chose: {rows}.",
                    name=tr(wrapped.model.method.name),
                    rows=format_count(moved_count, "row"),
                )
            )
        if all(wrapped.model.counts):  # otherwise the wrapped node has reported its empty clusters
            warn_if_empty_clusters(ctx, result.labels, k)
        details, metrics = describe_mixture(result)
        settings_text = f"{tr(wrapped.model.method.name)}: {wrapped.model.method.settings}"
        return ClusteringResult.from_fit(
            data,
            encoder,
            cluster.build_fit_from_labels(points, result.labels, result.centroids, wrapped.model.iterations, ctx.tick),
            MethodDescription("Density Wrapper", settings_text, details=details),
            predictor=MixturePredictor(*result.mixture),
            metrics=metrics,
        )

    def _create_wrapped_node(self, column_names: list[str]) -> Node:
        params = {name: getattr(self, name) for name in DISTANCE_PARAMETERS}
        params |= {"columns": column_names, "values": "prepared"}
        if self.clusterer != "weka":
            return node(self.clusterer, **params, k=self.k, seed=self.seed)
        node_type, weka_params = exchange.translate_wrapped_clusterer(self.weka_clusterer)
        # Weka fills the missing values before the wrapped clusterer sees them.
        return node(node_type, **params | weka_params | {"replace_missing": self.replace_missing})
