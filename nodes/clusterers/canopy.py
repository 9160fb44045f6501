from typing import Literal

from flowtool import cluster
from flowtool.data import Table
from flowtool.engine import Context, Info, param
from flowtool.errors import Fix, FlowtoolError
from flowtool.language import mark_translatable, tr
from flowtool.utils.formatting import format_compact_number
from flowtool.utils.setting_names import format_setting
from nodes.clusterers._base.auto_parameters import AutoParameterMixin, make_auto_param
from nodes.clusterers._base.canopies import build_canopy_settings, make_canopy_params
from nodes.clusterers._base.clusterer import MAX_CLUSTER_COUNT, Clusterer
from nodes.clusterers._base.fixed_k import (
    check_memory_limits,
    make_seed_param,
    warn_if_empty_clusters,
    warn_if_fewer_clusters,
)
lazy from flowtool.cluster.points import Points
lazy from flowtool.model import ClusteringResult, MethodDescription
lazy from flowtool.model.encoder import ScalingMethod

_MIN_SEGMENT_FRACTION = 0.04


class Canopy(Clusterer, AutoParameterMixin):
    """Find rough clusters in one pass over the rows, without being told how many. Fast, but looser than K-Means."""

    info = Info("canopy", "Canopy", "Clusterers", "umbrella-outline", ("one pass", "leader", "T2"))

    k: int | Literal["auto"] = make_auto_param(
        "Clusters", "A number keeps the densest canopies, or adds random rows.", ge=1, le=MAX_CLUSTER_COUNT
    )
    method: Literal["segments", "classic"] = param(
        "segments",
        "Method",
        "Segments fits the radius to the data and drops small canopies. Classic gives Weka's result.",
        options={"segments": "Segments", "classic": "Classic (as in Weka)"},
    )
    canopy_radius: float | None = make_canopy_params()[0]
    canopy_candidates: int = make_canopy_params()[1]
    canopy_pruning_interval: int = make_canopy_params()[2]
    canopy_min_density: float = make_canopy_params()[3]
    seed: int = make_seed_param(1)

    @property
    def automatic_scale(self) -> ScalingMethod:
        return "range" if self.method == "classic" else "balanced"

    def get_caption(self) -> str:
        return f"K = {tr(str(self.k))}" + (", " + tr("classic") if self.method == "classic" else "")

    def run(self, ctx: Context, data: Table) -> ClusteringResult:
        encoder = self.fit_encoder(ctx, data)
        k = None if self.k == "auto" else self.k
        check_memory_limits(1, min(len(data), max(k or 0, self.canopy_candidates)), encoder)
        points = encoder.encode(data, ctx.tick)
        if (radius := self.canopy_radius) is None:
            is_classic = self.method == "classic"
            radius = (
                cluster.compute_weka_canopy_radius(points, ctx.tick)
                if is_classic
                else cluster.estimate_canopy_radius(points)
            )
        centroids, densities = self._find_canopies(ctx, points, radius, k)
        if self.method == "classic":
            labels = cluster.assign_clusters(points, centroids, ctx.tick)
            warn_if_empty_clusters(ctx, labels, len(centroids))
        else:
            order, labels = cluster.sort_clusters_by_size(points, centroids, ctx.tick)
            centroids, densities = centroids[order], densities[order]
        warn_if_fewer_clusters(ctx, len(centroids), k or 0)
        settings_text = tr(
            "K {k}, method {method}, distance {distance}, scale {scale}, seed {seed}",
            **self.get_translated_fit_params() | {"k": len(centroids)},
        )
        details = (
            tr("Canopy radius (T2): {value}", value=format_compact_number(radius)),
            tr("Canopy densities: {values}", values=", ".join(map(str, densities.tolist()))),
        )
        return ClusteringResult.from_fit(
            data,
            encoder,
            cluster.build_fit_from_labels(points, labels, centroids, progress_callback=ctx.tick),
            MethodDescription("Canopy", settings_text, details=details),
            metrics={"radius": radius, "densities": tuple(map(float, densities))},
        )

    def _find_canopies(self, ctx: Context, points: Points, radius: float, k: int | None) -> cluster.Canopies:
        settings, is_classic = build_canopy_settings(self, radius), self.method == "classic"
        centroids, densities = cluster.find_canopies(points, settings, k, not is_classic, ctx.tick)
        if not len(centroids) and self.canopy_radius is None and not is_classic:  # too few rows for any density
            centroids, densities = cluster.find_canopies(points, settings._replace(min_density=0), k, True, ctx.tick)
        if not len(centroids):
            message = tr(
                "No canopy of radius {radius} has {density} rows. Raise {radius_setting}, or lower {density_setting}.",
                radius=format_compact_number(radius),
                density=format_compact_number(self.canopy_min_density),
                radius_setting=format_setting("canopy_radius", mark_translatable("Canopy radius")),
                density_setting=format_setting("canopy_min_density", mark_translatable("Minimum density")),
            )
            raise FlowtoolError(message, fixes=[Fix(tr("Keep every canopy"), {"canopy_min_density": 0})])
        if is_classic or k or self.canopy_radius is not None:
            return cluster.Canopies(centroids, densities)
        is_large = densities >= min(_MIN_SEGMENT_FRACTION * len(points), densities.max() / 2)
        return cluster.Canopies(centroids[is_large], densities[is_large])
