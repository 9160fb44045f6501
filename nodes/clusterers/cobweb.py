import math
from typing import Literal

lazy import numpy as np

from flowtool import cluster
from flowtool.data import Table
from flowtool.engine import Context, Info, param
from flowtool.errors import Fix, FlowtoolError
from flowtool.language import format_number, mark_translatable, tr
from flowtool.utils.formatting import format_compact_number, format_count
from flowtool.utils.setting_names import format_setting
from nodes.clusterers._base.auto_parameters import AutoParameterMixin, make_auto_param
from nodes.clusterers._base.clusterer import MAX_CLUSTER_COUNT, Clusterer
from nodes.clusterers._base.fixed_k import warn_if_empty_clusters
lazy from flowtool.model import ClusteringResult, FeatureEncoder, MethodDescription
lazy from flowtool.model.clustering.predictors.concept_tree import ConceptLeafPredictor, ConceptNodePredictor
lazy from flowtool.model.encoder import ScalingMethod

_MAX_SEGMENT_ROWS = 20_000
_MAX_TREE_VALUES = 50_000_000


class Cobweb(Clusterer, AutoParameterMixin):
    """Grow a tree of concepts one row at a time, from general at the top to specific at the leaves."""

    info = Info("cobweb", "Cobweb", "Clusterers", "spider-web", ("Classit", "conceptual", "category utility"))
    estimates_distributions = True

    method: Literal["segments", "classic"] = param(
        "segments",
        "Method",
        "Segments keeps the top of the tree. Classic makes every node a cluster, as Weka does.",
        options={"segments": "Segments", "classic": "Classic (as in Weka)"},
    )
    k: int | Literal["auto"] = make_auto_param(
        "Clusters", "Auto takes the first level of the tree.", 3, ge=1, le=200, only_if={"method": "segments"}
    )
    acuity: float | None = param(
        None,
        "Acuity",
        "The minimum standard deviation, in scaled units. Leave it empty to estimate it, or for 1 as in Weka.",
        ge=1e-100,
        le=1e100,
        advanced=True,
    )
    cutoff: float = param(
        0.0028209479177387815,
        "Cutoff",
        "The category utility that a node needs to have children. A higher one gives a smaller tree.",
        ge=0,
        advanced=True,
    )
    seed: int = param(42, "Random seed", "It shuffles the rows. A negative one keeps their order.", advanced=True)
    replace_missing: bool = param(False, "Fill missing values", "Otherwise they are skipped.", advanced=True)

    @property
    def automatic_scale(self) -> ScalingMethod:
        return "none" if self.method == "classic" else "balanced"

    def get_caption(self) -> str:
        return tr("classic") if self.method == "classic" else f"K = {tr(str(self.k))}"

    def run(self, ctx: Context, data: Table) -> ClusteringResult:
        encoder, is_classic = self.fit_encoder(ctx, data), self.method == "classic"
        acuity, column_weights = (
            self.acuity or (1.0 if is_classic else _estimate_acuity(encoder)),
            np.array(encoder.column_weights),
        )
        max_rows = self._get_row_limit(ctx, len(data), cluster.count_concept_statistics(encoder.space.category_counts))
        points = encoder.encode(data, ctx.tick)
        scorer = cluster.ConceptScorer.create(points.space.category_counts, column_weights, acuity, is_classic)
        tree, merge_count, split_count = cluster.grow_concept_tree(
            points, scorer, self.cutoff, self.seed, max_rows, is_classic, ctx.tick
        )
        if is_classic:
            _check_node_count(len(tree.parents))
        else:
            tree = tree.prune(None if self.k == "auto" else self.k)
        predictor = (ConceptNodePredictor if is_classic else ConceptLeafPredictor)(*tree, acuity, column_weights)
        nodes, labels = predictor.cluster_nodes, predictor.predict(points, np.empty(0), ctx.tick)
        node_centroids, node_weights = tree.summarize_subtrees(points, nodes[labels], ctx.tick)
        self._report_cluster_count(ctx, len(nodes))
        if not is_classic:
            warn_if_empty_clusters(ctx, labels, len(nodes))
        settings_text = tr(
            "method {method}, acuity {acuity}, cutoff {cutoff}, scale {scale}, seed {seed}",
            **self.get_translated_fit_params()
            | {"acuity": format_compact_number(acuity), "cutoff": format_compact_number(self.cutoff)},
        )
        numbers = {node: number for number, node in enumerate(nodes.tolist())}
        details = (
            tr("Number of merges: {count}", count=merge_count),
            tr("Number of splits: {count}", count=split_count),
            tr("Number of clusters: {count}", count=len(nodes)),
            "",
            *cluster.format_concept_tree(tree.parents, tree.statistics[:, 0] if is_classic else node_weights, numbers),
        )
        return ClusteringResult.from_fit(
            data,
            encoder,
            cluster.build_fit_from_labels(points, labels, node_centroids[nodes], progress_callback=ctx.tick),
            MethodDescription("Cobweb", settings_text, details=details),
            predictor=predictor,
            metrics={"merges": merge_count, "splits": split_count},
        )

    def _get_row_limit(self, ctx: Context, row_count: int, statistic_count: int) -> int:
        """Return how many rows the tree may hold. Raise if the classic method, which takes all rows, has more."""
        max_rows = max(1, _MAX_TREE_VALUES // (2 * statistic_count))
        if self.method == "segments":
            if row_count > (max_rows := min(max_rows, _MAX_SEGMENT_ROWS)):
                message = tr(
                    "The tree was grown from {rows}. The others were sorted down it.",
                    rows=format_count(max_rows, "row"),
                )
                ctx.note(message)
        elif row_count > max_rows:
            message = tr(
                "With these columns the tree can hold {maximum}, but there are {rows}. Leave out the columns with the "
                "most categories, or cluster a sample.",
                maximum=format_count(max_rows, "row"),
                rows=format_count(row_count, "row"),
            )
            raise FlowtoolError(message, fixes=[Fix(tr("Keep the top of the tree"), {"method": "segments"})])
        return max_rows

    def _report_cluster_count(self, ctx: Context, cluster_count: int) -> None:
        if cluster_count < (2 if self.method == "classic" or self.k == "auto" else self.k):
            ctx.warn(
                tr(
                    "The tree has only {clusters}. For more, lower {cutoff_setting} or {acuity_setting}.",
                    clusters=format_count(cluster_count, "cluster"),
                    cutoff_setting=format_setting("cutoff", mark_translatable("Cutoff")),
                    acuity_setting=format_setting("acuity", mark_translatable("Acuity")),
                )
            )
        elif self.method == "classic":
            message = tr(
                "As in Weka, every node is a cluster, so most inner nodes have no rows. A row that fits two nodes "
                "equally well may be in the other one in Weka."
            )
            ctx.note(message)


def _estimate_acuity(encoder: FeatureEncoder) -> float:
    """Return half the typical standard deviation of the scaled numbers, without their column weights."""
    variances = [
        variance / weight
        for variance, weight, label_count in zip(
            encoder.variances or (), encoder.column_weights, encoder.space.category_counts, strict=True
        )
        if weight and variance and not label_count
    ]
    return math.sqrt(np.median(variances)) / 2 if variances else 1.0


def _check_node_count(node_count: int) -> None:
    if node_count > MAX_CLUSTER_COUNT:
        message = tr(
            "The tree has {clusters}, but the limit is {maximum}. Raise {setting}.",
            clusters=format_count(node_count, "cluster"),
            maximum=format_number(MAX_CLUSTER_COUNT),
            setting=format_setting("cutoff", mark_translatable("Cutoff")),
        )
        raise FlowtoolError(message, fixes=[Fix(tr("Keep the top of the tree"), {"method": "segments"})])
