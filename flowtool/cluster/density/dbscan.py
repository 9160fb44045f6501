"""DBSCAN (Ester, Kriegel, Sander and Xu 1996) in linear memory, with scikit-learn's cluster numbering."""

import numpy as np
from numpy.typing import NDArray

from flowtool.cluster.neighbors.kd_tree import build_kd_tree
from flowtool.cluster.neighbors.queries import compute_kth_neighbor_costs, find_nearest_tags, sum_weights_in_radius
from flowtool.cluster.neighbors.tiles import (
    convert_costs_to_distances,
    convert_distance_to_cost,
    find_nonzero_weight_rows,
    scale_rows,
)
from flowtool.cluster.points import Points, get_row_weights
from flowtool.cluster.spanning_tree.boruvka import BoruvkaForest
from flowtool.language import tr
from flowtool.utils.parallel import ProgressCallback, ignore_progress
from flowtool.utils.typing import FloatArray, LabelArray


class NeighborIndex:
    """A k-d tree over the rows of nonzero weight, for density queries."""

    def __init__(self, points: Points, progress_callback: ProgressCallback = ignore_progress) -> None:
        self.points, self.progress_callback, self.active_rows = (
            points,
            progress_callback,
            find_nonzero_weight_rows(points),
        )
        self.active_points = points if len(self.active_rows) == len(points) else points.select_rows(self.active_rows)
        self.weights = get_row_weights(self.active_points)
        self.tree = build_kd_tree(
            scale_rows(self.active_points, progress_callback), points.space, progress_callback=progress_callback
        )

    def sample(self, max_rows: int) -> Points:
        """Return a deterministic sample of at most `max_rows` active rows."""
        if len(self.active_points) <= max_rows:
            return self.active_points
        return self.active_points.select_rows(
            np.random.default_rng(0).choice(len(self.active_points), max_rows, replace=False)
        )

    def compute_core_costs(self, points: Points, min_points: float) -> FloatArray:
        """Return the core distance of each of `points`, as a cost."""
        values = self.tree.values if points is self.active_points else scale_rows(points, self.progress_callback)
        return compute_kth_neighbor_costs(
            self.tree, self.weights, values, min_points, self.progress_callback, tr("Measuring the density")
        )

    def compute_core_distances(self, points: Points, min_points: float) -> FloatArray:
        """Return, for each of `points`, the smallest radius that makes it a core point."""
        return convert_costs_to_distances(self.compute_core_costs(points, min_points), points.space)

    def run_dbscan(self, radius: float, min_points: float) -> tuple[LabelArray, NDArray[np.bool_]]:
        """Return each row's cluster (-1 for noise) and whether it is a core point."""
        points, progress_callback, radius_cost = (
            self.points,
            self.progress_callback,
            convert_distance_to_cost(radius, self.points.space),
        )
        labels = np.full(len(points), -1, np.int32)
        is_core = np.zeros(len(points), bool)
        message = tr("Counting neighbors")
        is_active_core = (
            sum_weights_in_radius(self.tree, self.weights, radius_cost, min_points, progress_callback, message)
            >= min_points
        )
        is_core[self.active_rows] = is_active_core
        if not is_core.any():
            return labels, is_core
        core_tree = build_kd_tree(self.tree.values[is_active_core], points.space, progress_callback=progress_callback)
        forest = BoruvkaForest(core_tree, np.full(len(core_tree.values), radius_cost), radius_cost)
        forest.grow(progress_callback, tr("Connecting the core rows"))
        labels[is_core] = core_labels = (np.cumsum(forest.components == np.arange(len(core_tree.values))) - 1)[
            forest.components
        ]
        non_core_values = scale_rows(points.select_rows(np.flatnonzero(~is_core)), progress_callback)
        labels[~is_core], _ = find_nearest_tags(
            core_tree, core_labels, non_core_values, radius_cost, progress_callback, message
        )
        return labels, is_core
