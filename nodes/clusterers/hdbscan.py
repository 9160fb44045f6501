import math
from typing import Literal

lazy import numpy as np

from flowtool import cluster
from flowtool.cluster import density
from flowtool.data import Table
from flowtool.engine import Context, Info
from flowtool.errors import FlowtoolError
from flowtool.language import format_number, mark_translatable, tr
from flowtool.utils.formatting import format_count
from flowtool.utils.setting_names import format_setting
from flowtool.utils.typing import IndexArray
from nodes.clusterers._base.auto_parameters import AutoParameterMixin, make_auto_param
from nodes.clusterers._base.clusterer import Clusterer
lazy from flowtool.cluster.points import Points
lazy from flowtool.model import ClusteringResult, MethodDescription
lazy from flowtool.model.clustering.predictors.neighbors import HdbscanPredictor
lazy from nodes.clusterers._base.noise import build_fit_with_noise, build_single_cluster_result

_MAX_REPEATED_ROWS = 200_000


class Hdbscan(Clusterer, AutoParameterMixin):
    """Find dense regions of any shape, even where their densities differ, and leave the rest as noise."""

    info = Info("hdbscan", "HDBSCAN", "Clusterers", "blur-radial", ("density", "noise", "OPTICS"))

    min_cluster_size: int | Literal["auto"] = make_auto_param(
        "Minimum cluster size", "Smaller groups are noise. Auto is the square root of the number of rows.", ge=2
    )
    min_points: int | Literal["auto"] = make_auto_param(
        "Neighbors",
        "How many rows measure the density around a row, itself included. More gives more noise.",
        ge=1,
        advanced=True,
    )

    def get_caption(self) -> str:
        return (
            ""
            if self.min_cluster_size == "auto"
            else tr("at least {rows}", rows=format_count(self.min_cluster_size, "row"))
        )

    def run(self, ctx: Context, data: Table) -> ClusteringResult:
        encoder = self.fit_encoder(ctx, data)
        points = encoder.encode(data, ctx.tick)
        training_rows = _repeat_rows_by_weight(ctx, points)
        min_cluster_size, min_points = self._resolve_min_size_and_min_points(len(training_rows))
        settings_text = tr(
            "min_cluster_size {size}, min_points {count}, distance {distance}, scale {scale}",
            size=min_cluster_size,
            count=min_points,
            distance=tr(self.distance),
            scale=tr(self.scale),
        )
        method = MethodDescription("HDBSCAN", settings_text)
        is_automatic = self.min_cluster_size == self.min_points == "auto"
        if len(training_rows) < (required_rows := max(2 * min_cluster_size, min_points)):
            if is_automatic:
                return build_single_cluster_result(ctx, data, encoder, points, method)
            raise FlowtoolError(
                tr(
                    "With these settings HDBSCAN needs at least {required}, and the table has {rows}.",
                    required=format_count(required_rows, "row"),
                    rows=format_count(len(training_rows), "row"),
                )
            )
        training_labels, max_distances = density.fit_hdbscan(
            Points(points.space, [points.take(training_rows)]), min_cluster_size, min_points, ctx.tick
        )
        if not len(max_distances) and is_automatic:
            return build_single_cluster_result(ctx, data, encoder, points, method)
        if not len(max_distances):
            raise FlowtoolError(
                tr(
                    "Every row is noise: there are no two dense regions of {rows} or more. Lower {setting}, try fewer "
                    "columns, or use K-Means, which divides the rows even without gaps.",
                    setting=format_setting("min_cluster_size", mark_translatable("Minimum cluster size")),
                    rows=format_count(min_cluster_size, "row"),
                )
            )
        unique_rows, first_indices = np.unique(training_rows, return_index=True)
        predictor = HdbscanPredictor(points.take(unique_rows), training_labels[first_indices], max_distances)
        labels = np.full(len(points), -1, np.int32)
        labels[unique_rows] = predictor.clusters
        if len(zero_weight_rows := np.setdiff1d(np.arange(len(points)), unique_rows, assume_unique=True)):
            labels[zero_weight_rows] = predictor.predict(points.select_rows(zero_weight_rows), max_distances, ctx.tick)
        cluster_count_hint = tr(
            "Raise {setting}.", setting=format_setting("min_cluster_size", mark_translatable("Minimum cluster size"))
        )
        noise_hint = tr(
            "Lower {setting}, or use fewer columns.",
            setting=format_setting("min_points", mark_translatable("Neighbors")),
        )
        metrics = {"min_cluster_size": float(min_cluster_size), "min_points": float(min_points)}
        fit = build_fit_with_noise(ctx, points, labels, cluster_count_hint, noise_hint)
        return ClusteringResult.from_fit(data, encoder, fit, method, predictor=predictor, metrics=metrics)

    def _resolve_min_size_and_min_points(self, row_count: int) -> tuple[int, int]:
        """Return `min_cluster_size` and `min_points`, with "auto" resolved for `row_count` rows."""
        if self.min_cluster_size == "auto":
            min_cluster_size = max(2, round(math.sqrt(row_count)))
            min_points = density.suggest_neighbor_count(row_count)
        else:
            min_cluster_size = min_points = self.min_cluster_size  # as in scikit-learn
        return min_cluster_size, min_points if self.min_points == "auto" else self.min_points


def _repeat_rows_by_weight(ctx: Context, points: Points) -> IndexArray:
    """Return the row indices to fit, each repeated by its weight, since `fit_hdbscan` takes no weights.

    Fractional or very large weights are ignored with a warning.
    """
    rows = cluster.find_nonzero_weight_rows(points)
    if points.weights is None or ((weights := points.weights[rows]) == 1).all():
        return rows
    if (weights == weights.round()).all() and weights.sum() <= _MAX_REPEATED_ROWS:
        return rows.repeat(weights.astype(np.int64))
    ctx.warn(
        tr(
            "The weights play no part in finding the clusters: HDBSCAN takes only whole weights that add up to "
            "{maximum} or less. DBSCAN takes any.",
            maximum=format_number(_MAX_REPEATED_ROWS),
        )
    )
    return rows
