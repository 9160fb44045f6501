"""HDBSCAN (Campello, Moulavi and Sander 2013), with scikit-learn's labels."""

import numpy as np

from flowtool.cluster.density.dbscan import NeighborIndex
from flowtool.cluster.density.excess_of_mass import select_clusters
from flowtool.cluster.neighbors.queries import find_first_duplicates
from flowtool.cluster.neighbors.tiles import convert_costs_to_distances
from flowtool.cluster.points import Points
from flowtool.cluster.spanning_tree.build import run_boruvka, should_use_prim
from flowtool.cluster.spanning_tree.merges import Merges
from flowtool.cluster.spanning_tree.prim import run_prim
from flowtool.errors import FlowtoolError
from flowtool.language import format_number, mark_translatable, tr
from flowtool.utils.formatting import format_count
from flowtool.utils.parallel import ProgressCallback, ignore_progress
from flowtool.utils.setting_names import format_setting
from flowtool.utils.typing import FloatArray, LabelArray

MAX_ROWS = 1_000_000
_MAX_TOTAL_NEIGHBORS = 200_000_000


def fit_hdbscan(
    points: Points, min_size: int, min_points: int, progress_callback: ProgressCallback = ignore_progress
) -> tuple[LabelArray, FloatArray]:
    """Return each row's cluster (-1 for noise), and the largest core distance in each cluster.

    `points` must be unweighted and have at least max(`min_points`, 2) rows.
    """
    _check_problem_size(len(points), min_points)
    message = tr("Finding dense regions")
    index = NeighborIndex(points, progress_callback)
    core_costs = index.compute_core_costs(points, min_points)
    if should_use_prim(index.tree.values):
        # Follow scikit-learn's algorithm, but with a stable sort: its order of ties depends on the processor.
        merges = run_prim(
            index.tree.values, points.space, core_costs, True, progress_callback, message
        ).sort_by_height()
    else:
        merges = run_boruvka(index.tree, points.space, core_costs, progress_callback, message)
        ends = merges.first_rows, merges.second_rows
        merges = Merges(np.minimum(*ends), np.maximum(*ends), merges.heights)  # decides the clusters' numbering
    progress_callback()
    # Ties can separate duplicate rows. Give each the label of the first, as prediction would.
    labels = select_clusters(merges, min_size)[find_first_duplicates(index.tree, progress_callback, message)]
    core_distances = convert_costs_to_distances(
        core_costs if min_points > 1 else index.compute_core_costs(points, 2), points.space
    )
    clustered_rows = np.flatnonzero(labels >= 0)
    unique_labels, labels[clustered_rows] = np.unique(labels[clustered_rows], return_inverse=True)
    cluster_radii = np.zeros(len(unique_labels))
    np.maximum.at(cluster_radii, labels[clustered_rows], core_distances[clustered_rows])
    return labels, cluster_radii


def _check_problem_size(row_count: int, min_points: int) -> None:
    if row_count > MAX_ROWS:
        raise FlowtoolError(
            tr(
                "HDBSCAN would take too long on {rows}: the limit is {maximum}. Use DBSCAN, or cluster a sample.",
                rows=format_count(row_count, "row"),
                maximum=format_count(MAX_ROWS, "row"),
            )
        )
    if row_count * min_points > _MAX_TOTAL_NEIGHBORS:
        raise FlowtoolError(
            tr(
                "Finding {count} neighbors for each of {rows} would take too long. Lower {setting} to {maximum} or "
                "less.",
                setting=format_setting("min_points", mark_translatable("Neighbors")),
                count=format_number(min_points),
                rows=format_count(row_count, "row"),
                maximum=format_number(_MAX_TOTAL_NEIGHBORS // row_count),
            )
        )
