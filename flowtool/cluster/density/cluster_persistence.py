"""The DBSCAN clusters at every radius (a condensed tree), and the radius range with the most stable ones.

A cluster persists until it merges with another at some radius s. A row that belongs to it from radius r
scores 1/√r − 1/√s, and the radius with the highest total score is selected. HDBSCAN's 1/r − 1/s favors small
fragments and log(s/r) favors unions of clusters; the square root is a compromise.

There are two corrections. Fragments separated only by a chance gap pass their score to the merged cluster.
A cluster scores 0 if two of its parts persist significantly: it is two clusters joined by a bridge.

The *contrast* is the mean of log(s/r) times the intrinsic dimension, which is the log of a density ratio.
"""

import math
from typing import NamedTuple

import numpy as np

from flowtool.cluster.spanning_tree.merges import Merges, find_root
from flowtool.jit.decorators import compile_kernel
from flowtool.utils.typing import FloatArray, IndexArray

_MIN_CLUSTER_FRACTION = 0.005
"""A component with a smaller fraction of the total weight is not a cluster."""
_NEAR_PEAK_FRACTION = 0.98
_MIN_CONTRAST = 0.3
"""Chance clusters among uniformly distributed rows usually have a lower contrast."""
_SIGNIFICANT_CONTRAST = 2.0
_CHANCE_CONTRAST_1D = 2.6
"""These two contrasts are in standard errors, and were calibrated on synthetic shapes."""
_NEGLIGIBLE_FRACTION = 0.05


class _RowJoinEvents(NamedTuple):
    """Events in which rows join a cluster. When two clusters merge, all their rows join a new one."""

    clusters: IndexArray
    weights: FloatArray
    join_radii: FloatArray
    end_radii: FloatArray
    """The radius at which each event's cluster merges with another."""

    def compute_mean_log_density_ratio(self, selected: IndexArray, dimension: float) -> float:
        if not len(selected):
            return 0.0
        ratios = np.maximum(self.join_radii[selected] / self.end_radii[selected], 0.01)
        return -dimension * float(np.average(np.log(ratios), weights=self.weights[selected]))


class ClusterPersistence:
    def __init__(self, merges: Merges, weights: FloatArray, min_points: float, dimension: float) -> None:
        """`merges` is the mutual reachability spanning tree (Campello, Moulavi and Sander 2013), in distances."""
        row_count, heights = len(weights), merges.heights
        clusters = np.full(row_count - 1, -1)
        added_weights = np.zeros(row_count - 1)
        self._successors = np.full(row_count, -1)
        min_size = max(2.0 * min_points, _MIN_CLUSTER_FRACTION * weights.sum())
        _build_condensed_tree(
            merges,
            weights.copy(),
            min_size,
            np.arange(row_count),
            np.full(row_count, -1),
            clusters,
            added_weights,
            self._successors,
        )
        successors = self._successors[clusters]
        is_valid = (successors >= 0) & (heights[successors] > 0)
        self._events = _RowJoinEvents(
            clusters[is_valid], added_weights[is_valid], heights[is_valid], heights[successors[is_valid]]
        )
        self._dimension, self._neighbor_count = dimension, min_points / weights.mean()
        self.resolution = float(heights[heights > 0][0])
        """The smallest radius that connects distinct rows. For rounded values, it is their spacing."""
        self.final_merge_radius = float(self._events.end_radii.max(initial=self.resolution))

    def find_best_radius_range(self) -> tuple[float, float, float] | None:
        """Return the lower and upper radius and the contrast of the best clusters, or None if none is distinct."""
        # Duplicate rows would score infinity, so treat them as slightly closer than any distinct rows.
        events = self._events._replace(join_radii=np.maximum(self._events.join_radii, self.resolution / 1.2))
        scores = events.weights * (events.join_radii**-0.5 - events.end_radii**-0.5)
        if not scores.any():
            return None
        scores = self._adjust_scores_for_merge_significance(events, scores)
        radii, radius_indices = np.unique(np.append(events.join_radii, events.end_radii), return_inverse=True)
        total_scores = np.cumsum(np.bincount(radius_indices, np.append(scores, -scores)))
        peak = int(total_scores.argmax())
        active_events = np.flatnonzero((events.join_radii <= radii[peak]) & (radii[peak] < events.end_radii))
        clusters = events.clusters[active_events]
        cluster_scores = np.bincount(clusters, scores[active_events])
        if (
            contrast := self._compute_max_density_contrast(
                active_events, active_events[clusters != cluster_scores.argmax()]
            )
        ) < _MIN_CONTRAST:
            return None
        strong_events = active_events[cluster_scores[clusters] > (1 - _NEAR_PEAK_FRACTION) * cluster_scores.max()]
        start_index = np.flatnonzero(total_scores[:peak] < _NEAR_PEAK_FRACTION * total_scores[peak]).max(initial=-1) + 1
        return float(radii[start_index]), float(events.end_radii[strong_events].min()), contrast

    def _adjust_scores_for_merge_significance(self, events: _RowJoinEvents, scores: FloatArray) -> FloatArray:
        """Return `scores` after testing each merge of two clusters for significance.

        A density estimated from m rows has a relative error of 1/√m. One chance gap can split a one-dimensional
        cluster, so there a significant part needs twice the contrast that it needs in two dimensions.
        """
        row_count, scale = len(self._successors), self._dimension * math.sqrt(self._neighbor_count)
        persistence = events.weights * np.log(events.end_radii / events.join_radii) * scale
        sizes, own_persistence, cluster_scores = (
            np.bincount(events.clusters, values, row_count) for values in (events.weights, persistence, scores)
        )
        is_bridged = (
            np.bincount(
                self._successors[own_persistence * min(2, self._dimension) > _SIGNIFICANT_CONTRAST * sizes],
                minlength=row_count,
            )
            == 2
        )
        total_persistence = own_persistence.copy()
        inherited = np.zeros(row_count)  # counted from each row's first cluster
        chance_threshold = max(_SIGNIFICANT_CONTRAST, _CHANCE_CONTRAST_1D / self._dimension)
        merged_clusters = np.flatnonzero(self._successors >= 0)
        for children in merged_clusters[np.argsort(self._successors[merged_clusters], kind="stable")].reshape(-1, 2):
            parent = self._successors[children[0]]
            total_persistence[parent] += total_persistence[children].sum()
            is_bridged[parent] |= is_bridged[children].any()
            if (total_persistence[children] < chance_threshold * sizes[children]).any():
                inherited[parent] = (cluster_scores[children] + inherited[children]).sum()
        clusters, first_events = np.unique(events.clusters, return_index=True)
        scores = scores.copy()
        scores[first_events] += inherited[clusters]
        return np.where(is_bridged[events.clusters], 0, scores)

    def _compute_max_density_contrast(self, selected: IndexArray, secondary: IndexArray) -> float:
        """Return the higher contrast of `selected` and `secondary`, which excludes the strongest cluster.

        If `secondary` has negligible weight only it counts, since a cluster also contrasts with a chance clump at
        its own border.
        """
        events = self._events
        if events.weights[secondary].sum() < _NEGLIGIBLE_FRACTION * events.weights[selected].sum():
            selected = secondary
        return max(events.compute_mean_log_density_ratio(subset, self._dimension) for subset in (selected, secondary))


@compile_kernel
def _build_condensed_tree(
    merges: Merges,
    sizes: FloatArray,
    min_size: float,
    parents: IndexArray,
    cluster_by_root: IndexArray,
    clusters: IndexArray,
    added_weights: FloatArray,
    successors: IndexArray,
) -> None:
    """Fill, for each merge, the cluster that it adds to (or -1) and the weight that it adds.

    A cluster's id is the index of the merge that creates it. Its successor is the cluster that it forms by
    merging with another.
    """
    for merge in range(len(clusters)):
        large_root = find_root(parents, merges.first_rows[merge])
        small_root = find_root(parents, merges.second_rows[merge])
        if sizes[large_root] < sizes[small_root]:
            large_root, small_root = small_root, large_root
        parents[small_root] = large_root
        sizes[large_root] += sizes[small_root]
        if cluster_by_root[small_root] >= 0:
            successors[cluster_by_root[small_root]] = successors[cluster_by_root[large_root]] = merge
        if cluster_by_root[small_root] >= 0 or (cluster_by_root[large_root] < 0 and sizes[large_root] >= min_size):
            cluster_by_root[large_root], added_weights[merge] = merge, sizes[large_root]
        else:
            added_weights[merge] = sizes[small_root]
        clusters[merge] = cluster_by_root[large_root]
