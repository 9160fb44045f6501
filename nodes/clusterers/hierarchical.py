from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

lazy import numpy as np

from flowtool import cluster
from flowtool.charts import Dendrogram
from flowtool.cluster import hierarchy
from flowtool.data import Table
from flowtool.engine import Context, Info, param
from flowtool.errors import FlowtoolError
from flowtool.language import mark_translatable, tr
from flowtool.utils.formatting import format_count
from flowtool.utils.setting_names import format_setting
from nodes.clusterers._base.clusterer import MAX_CLUSTER_COUNT, Clusterer, replace_model_fields
lazy from flowtool.model import ClusteringModel, ClusteringResult, EstimatorSpec, FeatureEncoder
lazy from flowtool.model.clustering.predictors.neighbors import HierarchyPredictor
lazy from nodes.clusterers._base.tree_cut import (
    clamp_k_to_distinct_rows,
    describe_tree_method,
    fit_tree_cut,
    get_leaf_names,
)

_LINKAGE_OPTIONS = {
    "single": "Single (nearest rows)",
    "complete": "Complete (farthest rows)",
    "average": "Average",
    "ward": "Ward",
    "centroid": "Centroid",
    "mean": "Mean (within the union)",
    "adjusted-complete": "Adjusted complete",
    "weka-ward": "Ward (as in Weka)",
}
_LINKAGE_CAPTIONS = {
    "single": mark_translatable("single"),
    "complete": mark_translatable("complete"),
    "average": mark_translatable("average"),
    "ward": mark_translatable("ward"),
    "centroid": mark_translatable("centroid"),
    "mean": mark_translatable("mean"),
    "adjusted-complete": mark_translatable("adjusted-complete"),
    "weka-ward": mark_translatable("weka-ward"),
}
_DOMINANT_CLUSTER_FRACTION = 0.95


class HierarchicalOutputs(NamedTuple):
    data: Table
    model: "ClusteringModel"
    chart: "Dendrogram"


@dataclass(frozen=True, eq=False)
class _DendrogramWithTable(Dendrogram):
    """A dendrogram that carries the training table from `run` to post-processing, which may cut the tree again."""

    table: Table | None = None


class HierarchicalClustering(Clusterer):
    """Merge the nearest clusters until one is left, and cut that tree into clusters."""

    info = Info(
        "hierarchical",
        "Hierarchical",
        "Clusterers",
        "family-tree",
        ("HierarchicalClusterer", "agglomerative", "AGNES", "Ward", "linkage"),
    )

    k: int = param(2, "Clusters", "Or drag the cut in the dendrogram.", ge=1, le=MAX_CLUSTER_COUNT, postprocessing=True)
    link: Literal["single", "complete", "average", "ward", "centroid", "mean", "adjusted-complete", "weka-ward"] = (
        param(
            "single",
            "Linkage",
            "How far apart two groups are. Single follows long shapes. Ward gives compact segments of like size.",
            options=_LINKAGE_OPTIONS,
        )
    )
    replace_missing: bool = param(
        False,
        "Fill missing values",
        "Otherwise a missing value counts as far from everything, as in Weka. "
        "Ward and the balanced distance always fill them.",
        advanced=True,
        only_if={
            "link": tuple(link for link in _LINKAGE_OPTIONS if link != "ward"),
            "scale": ("range", "standard", "none"),
        },
    )

    def get_caption(self) -> str:
        return f"K = {self.k}, {tr(_LINKAGE_CAPTIONS[self.link])}"

    def fit_encoder(self, ctx: Context, data: Table) -> FeatureEncoder:
        if self.link == "ward" and self.distance == "manhattan":
            raise FlowtoolError(
                tr(
                    "Ward linkage needs the Euclidean distance. Change {distance_setting} or {link_setting}.",
                    distance_setting=format_setting("distance", mark_translatable("Distance")),
                    link_setting=format_setting("link", mark_translatable("Linkage")),
                )
            )
        if (self.link == "ward" or self.scale == "auto") and not self.replace_missing:
            return self.with_params({"replace_missing": True}).fit_encoder(ctx, data)
        return super().fit_encoder(ctx, data)

    def run(self, ctx: Context, data: Table) -> HierarchicalOutputs:
        encoder = self.fit_encoder(ctx, data)
        points = encoder.encode(data, ctx.tick)
        if data.is_weighted and self.link in ("centroid", "mean", "adjusted-complete", "weka-ward"):
            ctx.note(tr("As in Weka, this linkage ignores the row weights."))
        training_points = points.select_rows(cluster.find_nonzero_weight_rows(points))
        tree = HierarchyPredictor(
            training_points.blocks[0],
            self.link,
            *hierarchy.build_dendrogram(training_points, self.link, ctx.tick),
            training_points.weights,
        )
        result = self._cut_tree(ctx, data, encoder, tree, min(self.k, tree.max_cluster_count))
        return HierarchicalOutputs(
            *result, _DendrogramWithTable(tree, result.model.names, get_leaf_names(data), table=data)
        )

    def _cut_tree(
        self, ctx: Context, data: Table, encoder: FeatureEncoder, tree: HierarchyPredictor, k: int
    ) -> ClusteringResult:
        fit = fit_tree_cut(tree, encoder.encode(data, ctx.tick), k, ctx.tick)
        return ClusteringResult.from_fit(
            data, encoder, fit, describe_tree_method(tree, k, encoder.manhattan), predictor=tree
        )

    def postprocess(self, ctx: Context, outputs: Mapping[str, Any]) -> Mapping[str, Any]:
        dendrogram, data, model = outputs["chart"], outputs["data"], outputs["model"]
        if (k := clamp_k_to_distinct_rows(ctx, dendrogram.tree, self.k)) != dendrogram.k:
            data, model = self._cut_tree(ctx, dendrogram.table, model.encoder, dendrogram.tree, k)
        self._report_empty_or_dominant_clusters(ctx, model)
        chart = Dendrogram(
            dendrogram.tree, model.names, dendrogram.row_names, units_note=model.encoder.format_scaled_distance_note()
        )
        final_outputs = super().postprocess(ctx, HierarchicalOutputs(data, model, chart)._asdict())
        return replace_model_fields(
            final_outputs,
            estimator_spec=EstimatorSpec(self.info.type, self.get_params_without_postprocessing() | {"k": self.k}),
        )

    def _report_empty_or_dominant_clusters(self, ctx: Context, model: ClusteringModel) -> None:
        if empty_count := model.weights.count(0):
            ctx.warn(
                tr(
                    "Left empty: {clusters}. As in Weka, a row joins the cluster of its nearest row, and a row with "
                    "missing values can be nearer to another than to itself. Fill the missing values to avoid that.",
                    clusters=format_count(empty_count, "cluster"),
                )
            )
        elif (
            self.link != "ward"
            and len(model.weights) > 1
            and np.max(model.weights) > _DOMINANT_CLUSTER_FRACTION * sum(model.weights)
        ):
            ctx.note(
                tr("Nearly all rows are in one cluster, and the rest are outliers. Try Ward linkage for segments.")
            )
