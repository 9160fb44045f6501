"""Helpers for clusterers that determine the number of clusters and label some rows as noise."""

import numpy as np

from flowtool import cluster
from flowtool.cluster.points import Points
from flowtool.data import Table
from flowtool.engine import Context
from flowtool.errors import FlowtoolError
from flowtool.language import format_number, tr
from flowtool.model import ClusteringResult, FeatureEncoder, MethodDescription
from flowtool.utils.formatting import format_count
from flowtool.utils.typing import LabelArray
from nodes.clusterers._base.clusterer import MAX_CLUSTER_COUNT


def build_fit_with_noise(
    ctx: Context, points: Points, labels: LabelArray, cluster_count_hint: str, noise_hint: str
) -> cluster.ClusterFit:
    """Build the fit result for `labels`, in which -1 is noise.

    Raise with `cluster_count_hint` if there are too many clusters, and warn with `noise_hint` if most rows are
    noise. Each hint says which parameter to change.
    """
    cluster_count, noise_fraction = int(labels.max()) + 1, (labels < 0).mean()
    if cluster_count > MAX_CLUSTER_COUNT:
        message = tr(
            "That gives {clusters}, and the limit is {maximum}.",
            clusters=format_count(cluster_count, "cluster"),
            maximum=format_number(MAX_CLUSTER_COUNT),
        )
        raise FlowtoolError(f"{message} {cluster_count_hint}")
    if noise_fraction > 0.5:
        message = tr("Most rows ({percent}) are noise: they lie in no dense region.", percent=f"{noise_fraction:.0%}")
        ctx.warn(f"{message} {noise_hint} {tr('K-Means gives every row a segment.')}")
    return cluster.build_fit_from_labels(points, labels, progress_callback=ctx.tick)


def format_cluster_and_noise_counts(labels: LabelArray) -> str:
    cluster_count_text = format_count(int(labels.max()) + 1, "cluster")
    noise_count_text = format_count(int((labels < 0).sum()), "row")
    return tr("Found {clusters}, with {rows} as noise.", clusters=cluster_count_text, rows=noise_count_text)


def build_single_cluster_result(
    ctx: Context, data: Table, encoder: FeatureEncoder, points: Points, method: MethodDescription
) -> ClusteringResult:
    """Warn and put all rows in one cluster, so that the flow still runs if automatic settings find no clusters."""
    ctx.warn(
        tr(
            "No separate dense regions stand out, so all rows form one cluster. "
            "Try fewer columns, or K-Means, which divides the rows even without gaps."
        )
    )
    return ClusteringResult.from_fit(
        data,
        encoder,
        cluster.build_fit_from_labels(points, np.zeros(len(points), np.int32), progress_callback=ctx.tick),
        method,
    )
