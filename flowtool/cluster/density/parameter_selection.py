"""Automatic selection of DBSCAN's `radius` and `min_points`."""

import math
from typing import NamedTuple

import numpy as np

from flowtool.cluster.density.cluster_persistence import ClusterPersistence
from flowtool.cluster.density.dbscan import NeighborIndex
from flowtool.cluster.neighbors.tiles import convert_costs_to_distances
from flowtool.cluster.spanning_tree.build import build_spanning_tree
from flowtool.language import tr

_SAMPLE_ROWS = 10_000
_MAX_SAMPLE_WORK = 1e9
_MAX_MIN_POINTS = 100
_CORE_QUANTILE = 0.98
_MIN_CLEAR_CONTRAST = 1.3
"""In standard errors."""


class RadiusEstimate(NamedTuple):
    value: float
    stable_range: tuple[float, float] | None = None
    """The radius range that gives the same clusters, or None if no separate dense regions were found."""
    is_low_contrast: bool = False
    """Whether the gaps between the clusters are small enough to be due to chance."""


def suggest_neighbor_count(row_count: int) -> int:
    """Return the default neighbor count. It grows with `row_count`, which makes the density estimate stabler."""
    return max(min(4, 2 + row_count // 15), round(math.sqrt(row_count) / 5))


def suggest_min_points(index: NeighborIndex) -> float:
    """Return the default `min_points`, as a weight. Above the sample size it grows linearly, up to a limit."""
    row_count = len(index.active_points)
    sample_size = min(row_count, _SAMPLE_ROWS)
    neighbor_count = suggest_neighbor_count(sample_size) * row_count // sample_size
    neighbor_count, mean_weight = min(neighbor_count, _MAX_MIN_POINTS, row_count), float(index.weights.mean())
    return (
        math.ceil((neighbor_count - 0.5) * mean_weight)
        if mean_weight >= 1
        else float(f"{(neighbor_count - 0.5) * mean_weight:.3g}")
    )


def choose_radius(index: NeighborIndex, min_points: float) -> RadiusEstimate:
    """Estimate the radius on a sample, and scale it to the density of the whole table."""
    sample = index.sample(max(500, min(_SAMPLE_ROWS, int(math.sqrt(_MAX_SAMPLE_WORK / index.points.column_count)))))
    if sample is index.active_points:
        return _round_radius(_estimate_radius_and_resolution(index, min_points)[0])
    sample_index = NeighborIndex(sample, index.progress_callback)
    sample_min_points = max(
        suggest_min_points(sample_index), min_points * sample_index.weights.sum() / index.weights.sum()
    )
    estimate, resolution = _estimate_radius_and_resolution(
        sample_index, min(sample_min_points, sample_index.weights.sum() * 0.99)
    )
    # Scale the radius by the median ratio of the core distances in the table and in the sample.
    probes = sample_index.sample(300)
    table_distances = index.compute_core_distances(probes, min_points)
    sample_distances = sample_index.compute_core_distances(probes, sample_min_points)
    is_valid = (table_distances > 0) & (sample_distances > 0) & np.isfinite(table_distances + sample_distances)
    ratio = float(np.median(table_distances[is_valid] / sample_distances[is_valid])) if is_valid.any() else 1.0
    ratio = max(ratio, min(1.0, 1.1 * resolution / (estimate.value or 1)))
    stable_range = estimate.stable_range and (estimate.stable_range[0] * ratio, estimate.stable_range[1] * ratio)
    return _round_radius(RadiusEstimate(estimate.value * ratio, stable_range, estimate.is_low_contrast))


def _round_radius(radius: RadiusEstimate) -> RadiusEstimate:
    """Round to three significant digits, or to more if needed to stay inside `stable_range`."""
    low, high = radius.stable_range or (-math.inf, math.inf)
    candidates = (float(f"{radius.value:.{digits}g}") for digits in range(3, 17))
    return radius._replace(value=next((value for value in candidates if low < value < high), radius.value))


def _estimate_radius_and_resolution(index: NeighborIndex, min_points: float) -> tuple[RadiusEstimate, float]:
    """Return the radius estimate and the smallest radius that connects distinct rows."""
    points = index.active_points
    core_costs = index.compute_core_costs(points, min_points)
    core_costs[np.isinf(core_costs)] = core_costs.max(initial=0, where=np.isfinite(core_costs))
    merges = build_spanning_tree(
        index.tree.values, points.space, core_costs, index.progress_callback, tr("Choosing the radius")
    )
    if not merges.heights.any():
        return RadiusEstimate(0.0), 0.0
    persistence = ClusterPersistence(
        merges, index.weights, min_points, _estimate_intrinsic_dimension(index, min_points)
    )
    if best_range := persistence.find_best_radius_range():
        low, high, contrast = best_range
        is_low_contrast = contrast * math.sqrt(min_points / index.weights.mean()) < _MIN_CLEAR_CONTRAST
        return RadiusEstimate(math.sqrt(low * high), (low, high), bool(is_low_contrast)), persistence.resolution
    # No distinct clusters: choose a radius that gives one cluster, with only the most remote rows as noise.
    outlier_radius = float(np.quantile(convert_costs_to_distances(core_costs, points.space), _CORE_QUANTILE))
    return RadiusEstimate(1.01 * max(persistence.final_merge_radius, outlier_radius)), persistence.resolution


def _estimate_intrinsic_dimension(index: NeighborIndex, min_points: float) -> float:
    """Estimate the dimension d from the radius ratio that doubles a neighborhood, since density ∝ radius^−d."""
    narrow, wide = (index.compute_core_distances(index.sample(500), multiple * min_points) for multiple in (1, 2))
    is_valid = (narrow > 0) & np.isfinite(wide)
    log_growth = float(np.log(wide[is_valid] / narrow[is_valid]).mean()) if is_valid.any() else 0.0
    return max(1.0, math.log(2) / log_growth) if log_growth else 1.0
