import math
from dataclasses import replace

from flowtool import cluster
from flowtool.data import Table
from flowtool.engine import Context, Info
from flowtool.language import mark_translatable, tr
from flowtool.utils.formatting import format_name_list
from flowtool.utils.setting_names import format_setting
from nodes.clusterers._base.clusterer import MAX_CLUSTER_COUNT
from nodes.clusterers._base.fixed_k import (
    FixedKClusterer,
    make_cluster_count_param,
    make_seed_param,
    warn_if_empty_clusters,
    warn_if_fewer_clusters,
)
lazy from flowtool.model import ClusteringResult, FeatureEncoder, MethodDescription

_MIN_COLUMN_RANGE = 1e-6


class FarthestFirst(FixedKClusterer):
    """Take as centroids the K rows that lie farthest apart. It finds the extremes rather than the typical."""

    info = Info("farthest-first", "Farthest First", "Clusterers", "arrow-expand-all", ("FarthestFirst", "k-center"))

    k: int = make_cluster_count_param(MAX_CLUSTER_COUNT)
    seed: int = make_seed_param(1)

    def run(self, ctx: Context, data: Table) -> ClusteringResult:
        encoder = self.fit_encoder(ctx, data)
        if self.scale == "range":
            encoder = _ignore_near_constant_columns(ctx, encoder)
        points = encoder.encode(data, ctx.tick)
        centroid_rows = cluster.choose_farthest_rows(points, self.k, self.seed, ctx.tick)
        centroids = points.take(centroid_rows)
        fit = cluster.build_fit_from_labels(
            points, cluster.assign_clusters(points, centroids, ctx.tick), centroids, progress_callback=ctx.tick
        )
        warn_if_fewer_clusters(ctx, len(centroid_rows), self.k)
        warn_if_empty_clusters(ctx, fit.labels, len(centroid_rows))
        method = MethodDescription("Farthest First", self.format_settings(), "farthest-first")
        return ClusteringResult.from_fit(
            data,
            encoder,
            replace(fit, initial_centroids=centroids),
            method,
            tuple(centroid_rows),
            centroid_rows=centroid_rows,
        )


def _ignore_near_constant_columns(ctx: Context, encoder: FeatureEncoder) -> FeatureEncoder:
    near_constant_names = [
        column.name
        for column, scaling in zip(encoder.columns, encoder.scalings, strict=True)
        if scaling.scale < _MIN_COLUMN_RANGE
    ]
    if near_constant_names:
        ctx.warn(
            tr(
                'As in Weka, a range under 0.000001 counts as constant: {columns}. Set {setting} to "Balanced" (auto) '
                "to use it.",
                setting=format_setting("scale", mark_translatable("Scale numbers")),
                columns=format_name_list(near_constant_names),
            )
        )
    scalings = (
        scaling._replace(scale=math.inf) if scaling.scale < _MIN_COLUMN_RANGE else scaling
        for scaling in encoder.scalings
    )
    return replace(encoder, scalings=tuple(scalings))
