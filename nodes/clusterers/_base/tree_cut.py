"""Cut an existing merge tree into clusters, for the hierarchical and dendrogram nodes."""

import numpy as np

from flowtool import cluster
from flowtool.cluster.points import Points
from flowtool.data import Table
from flowtool.engine import Context
from flowtool.language import tr
from flowtool.model import MethodDescription
from flowtool.utils.formatting import format_count
from flowtool.utils.parallel import ProgressCallback
from nodes.clusterers._base.row_labels import format_row_ids_or_numbers
lazy from flowtool.model.clustering.predictors.neighbors import HierarchyPredictor

_MAX_NAMED_LEAVES = 300


def clamp_k_to_distinct_rows(ctx: Context, tree: HierarchyPredictor, k: int) -> int:
    """Limit `k` to the number of distinct rows in `tree`, with a warning if it is larger."""
    if k > tree.max_cluster_count:
        ctx.warn(
            tr(
                "Found {clusters} instead of {k}: the table has no more distinct rows. Lower K.",
                clusters=format_count(tree.max_cluster_count, "cluster"),
                k=k,
            )
        )
    return min(k, tree.max_cluster_count)


def fit_tree_cut(
    tree: HierarchyPredictor, points: Points, k: int, progress_callback: ProgressCallback
) -> cluster.ClusterFit:
    """Cut `tree` into `k` clusters. `points` are the tree's rows, and may also include rows of weight 0."""
    labels = np.full(len(points), -1, np.int32)
    labels[cluster.find_nonzero_weight_rows(points)] = tree.cut_tree(k)
    fit = cluster.build_fit_from_labels(points, labels, progress_callback=progress_callback)
    # Only a row that is not in the tree, or has missing values, can be nearer to another row than to itself.
    rows_to_predict = np.flatnonzero(
        np.concatenate([np.isnan(block).any(axis=1) for block in points.blocks]) | (labels < 0)
    )
    if not len(rows_to_predict):
        return fit
    labels[rows_to_predict] = tree.predict(points.select_rows(rows_to_predict), fit.centroids, progress_callback)
    has_empty_cluster = not np.bincount(labels, points.weights, k).all()
    return cluster.build_fit_from_labels(
        points, labels, fit.centroids if has_empty_cluster else None, progress_callback=progress_callback
    )


def describe_tree_method(tree: HierarchyPredictor, k: int, manhattan: bool) -> MethodDescription:
    linkage, distance = tr(tree.link), tr("manhattan") if manhattan else tr("euclidean")
    return MethodDescription(
        "Hierarchical", tr("K {k}, link {link}, distance {distance}", k=k, link=linkage, distance=distance)
    )


def get_leaf_names(table: Table) -> tuple[str, ...]:
    """Return the id or number of each row with nonzero weight, or () if there are too many to display."""
    rows = range(len(table)) if table.weights is None else np.flatnonzero(table.weights).tolist()
    if len(rows) > _MAX_NAMED_LEAVES:
        return ()
    return tuple(format_row_ids_or_numbers(table, rows))
