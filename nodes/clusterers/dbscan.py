from typing import Literal, NamedTuple

lazy import numpy as np

from flowtool.cluster import density
from flowtool.data import Table
from flowtool.engine import Context, Info
from flowtool.errors import Fix, FlowtoolError
from flowtool.language import format_number, mark_translatable, tr
from flowtool.utils.formatting import format_count, format_display_number
from flowtool.utils.setting_names import format_setting
from nodes.clusterers._base.auto_parameters import AutoParameterMixin, make_auto_param
from nodes.clusterers._base.clusterer import Clusterer
lazy from flowtool.charts import KDistanceChart
lazy from flowtool.model import ClusteringModel, ClusteringResult, MethodDescription
lazy from flowtool.model.clustering.predictors.neighbors import DbscanPredictor
lazy from nodes.clusterers._base.noise import build_fit_with_noise, format_cluster_and_noise_counts

_MAX_PLOTTED_ROWS = 2000
_MAX_PLOTTED_NEIGHBORS = 2_000_000


class DbscanOutputs(NamedTuple):
    data: Table
    model: "ClusteringModel"
    chart: "KDistanceChart"


class Dbscan(Clusterer, AutoParameterMixin):
    """Find dense regions of any shape, and leave the rows between them as noise."""

    info = Info("dbscan", "DBSCAN", "Clusterers", "blur", ("density", "noise", "epsilon", "k-distance"))

    radius: float | Literal["auto"] = make_auto_param(
        "Radius",
        "How near a neighbor is (epsilon): roughly in standard deviations with the Balanced scale, "
        "in column ranges with 0 to 1. Or drag it in the k-distance plot.",
        ge=0,
    )
    min_points: int | Literal["auto"] = make_auto_param(
        "Minimum points", "A core row has this many rows within the radius, itself included (MinPts).", ge=1
    )

    def get_caption(self) -> str:
        return tr("radius {radius}", radius=tr("auto") if self.radius == "auto" else format_display_number(self.radius))

    def run(self, ctx: Context, data: Table) -> DbscanOutputs:
        encoder = self.fit_encoder(ctx, data).with_equal_standardized_ranges()
        points = encoder.encode(data, ctx.tick)
        neighbor_index = density.NeighborIndex(points, ctx.tick)
        min_points = self._resolve_min_points(neighbor_index)
        radius_choice = (
            density.choose_radius(neighbor_index, min_points)
            if self.radius == "auto"
            else density.RadiusEstimate(self.radius)
        )
        radius, stable_range, is_weakly_separated = radius_choice
        plotted_rows = neighbor_index.sample(
            int(np.clip(_MAX_PLOTTED_NEIGHBORS * neighbor_index.weights.mean() / min_points, 50, _MAX_PLOTTED_ROWS))
        )
        k_distances = np.sort(neighbor_index.compute_core_distances(plotted_rows, min_points))
        labels, is_core = neighbor_index.run_dbscan(radius, min_points)
        if not is_core.any():
            raise FlowtoolError(
                tr(
                    "Every row is noise: none has {count} rows within a radius of {radius}. Set {setting} to auto, or "
                    "try {suggested}.",
                    setting=format_setting("radius", mark_translatable("Radius")),
                    count=format_display_number(min_points),
                    radius=format_display_number(radius),
                    suggested=format_number(np.median(k_distances) * 1.01, ".3g"),
                ),
                fixes=[Fix(tr("Back to automatic"), {"radius": "auto"})],
            )
        hint = tr(
            "Raise {setting}, or use fewer columns.", setting=format_setting("radius", mark_translatable("Radius"))
        )
        fit = build_fit_with_noise(ctx, points, labels, hint, hint)
        if self.radius == "auto":
            ctx.note(
                tr(
                    "Chose a radius of {radius}, which must hold {rows}.",
                    radius=format_display_number(radius),
                    rows=format_count(min_points, "row"),  # type: ignore[arg-type]
                )
            )
        is_ambiguous = self.radius == "auto" and stable_range is None
        if is_weakly_separated or (is_ambiguous and len(fit.centroids) > 1):
            ctx.warn(tr("The gaps between these clusters are slight, and may be chance. Check them in a scatter plot."))
        elif is_ambiguous:
            ctx.warn(
                tr(
                    "No separate dense regions stand out, so the radius only sets the most remote rows apart. "
                    "Try fewer columns, or K-Means, which divides the rows even without gaps."
                )
            )
        settings_text = tr(
            "radius {radius}, min_points {count}, distance {distance}, scale {scale}",
            radius=format_number(radius, ".6g"),
            count=format_number(min_points, ".15g"),
            distance=tr(self.distance),
            scale=tr(self.scale),
        )
        predictor = DbscanPredictor(points.take(np.flatnonzero(is_core)), labels[is_core], radius)
        metrics = {"radius": radius, "min_points": float(min_points), "core_rows": float(is_core.sum())}
        result = ClusteringResult.from_fit(
            data, encoder, fit, MethodDescription("DBSCAN", settings_text), predictor=predictor, metrics=metrics
        )
        chart = KDistanceChart(
            k_distances,
            min_points,
            radius,
            self.radius == "auto",
            stable_range,
            format_cluster_and_noise_counts(labels),
        )
        return DbscanOutputs(*result, chart)

    def _resolve_min_points(self, neighbor_index: density.NeighborIndex) -> float:
        if self.min_points == "auto":
            return min(density.suggest_min_points(neighbor_index), max(1, int(neighbor_index.weights.sum())))
        if self.min_points > neighbor_index.weights.sum():
            raise FlowtoolError(
                tr(
                    "A core row needs {count} rows within the radius, but the total weight of all rows is {total}. "
                    "Lower {setting}.",
                    setting=format_setting("min_points", mark_translatable("Minimum points")),
                    count=format_number(self.min_points),
                    total=format_display_number(neighbor_index.weights.sum()),
                )
            )
        return self.min_points
