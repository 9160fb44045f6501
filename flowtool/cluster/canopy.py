"""Canopy clustering (McCallum, Nigam and Ungar 2000), with Weka's row order, pruning and choice of canopies."""

import math
from typing import NamedTuple

import numpy as np

from flowtool.cluster.distance import compute_assigned_costs, compute_cost
from flowtool.cluster.kmeans.centroid_sums import compute_means_and_modes
from flowtool.cluster.kmeans.centroids import compute_cluster_sums
from flowtool.cluster.kmeans.java_random import JavaRandom
from flowtool.cluster.kmeans.weka import draw_distinct_rows
from flowtool.cluster.neighbors.tiles import convert_costs_to_distances, find_nonzero_weight_rows
from flowtool.cluster.points import Points, Space, get_row_weights
from flowtool.cluster.shuffle import shuffle_rows
from flowtool.jit.decorators import compile_kernel
from flowtool.language import tr
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import FloatArray, IndexArray, LabelArray

_OPERATIONS_PER_CALL = 20_000_000
_SAMPLED_PAIR_COUNT = 4000
_RADIUS_QUANTILE = 0.2


class CanopySettings(NamedTuple):
    radius: float
    """Weka's T2. A row joins the first canopy whose first row is nearer than this, or else starts a canopy."""
    seed: int = 1
    max_candidates: int = 100
    pruning_interval: int = 10_000
    min_density: float = 2
    """The number of rows under which a canopy is pruned."""


class Canopies(NamedTuple):
    centroids: FloatArray
    densities: IndexArray
    """The number of rows that joined each canopy."""


def compute_weka_canopy_radius(points: Points, progress_callback: ProgressCallback) -> float:
    """Return Weka's T2: the root of a sum of 0.25 per nominal column and half of each scaled standard deviation."""
    space, weights, total = points.space, get_row_weights(points), 0.0
    for j in range(points.column_count):
        progress_callback()
        if space.category_counts[j]:
            total += 0.25 * space.mismatch_costs[j]
            continue
        values = np.concatenate([block[:, j] for block in points.blocks])
        is_present = ~np.isnan(values)
        values, present_weights = (values[is_present] - space.offset[j]) / space.scale[j], weights[is_present]
        if len(values) > 2 and (weight := present_weights.sum()) > 1:
            values -= values @ present_weights / weight
            total += 0.5 * math.sqrt(values**2 @ present_weights / (weight - 1))
    return math.sqrt(total)


def estimate_canopy_radius(points: Points) -> float:
    """Return a low quantile of the distances between unequal rows, which adapts to any scale and column count."""
    rows = find_nonzero_weight_rows(points)
    first_rows, second_rows = rows[np.random.default_rng(0).integers(len(rows), size=(2, _SAMPLED_PAIR_COUNT))]
    pair_indices = np.arange(_SAMPLED_PAIR_COUNT, dtype=np.int32)
    costs = compute_assigned_costs(points.select_rows(first_rows), points.take(second_rows), pair_indices)
    distances = convert_costs_to_distances(costs[costs > 0], points.space)
    return float(np.quantile(distances, _RADIUS_QUANTILE)) if len(distances) else 1.0


def find_canopies(
    points: Points, settings: CanopySettings, k: int | None, use_weights: bool, progress_callback: ProgressCallback
) -> Canopies:
    """Return the canopies that survive pruning, or `k` of them: the densest, padded with distinct random rows.

    `use_weights` weights the centroids, which Weka does not. A density always counts rows.
    """
    order = find_nonzero_weight_rows(points)
    shuffle_rows(order, _create_generator(settings.seed))
    shuffled = points.select_rows(order)
    labels, densities = _scan_rows(shuffled, settings, progress_callback)
    # Rows of no canopy have the label len(densities), and are summed in an extra cluster.
    summed_points = shuffled if use_weights else Points(points.space, shuffled.blocks)
    sums = compute_cluster_sums(summed_points, labels, len(densities) + 1, progress_callback)
    centroids = compute_means_and_modes(sums, points.space)[:-1]
    if k is None or k == len(densities):
        return Canopies(centroids, densities)
    if k < len(densities):
        densest = np.argsort(densities, kind="stable")[::-1][:k]
        return Canopies(centroids[densest], densities[densest])
    rows, _ = draw_distinct_rows(shuffled, k, _create_generator(settings.seed), progress_callback)
    existing = {centroid.tobytes() for centroid in centroids + 0.0}
    padding = [row for row in shuffled.take(rows) + 0.0 if row.tobytes() not in existing][: k - len(densities)]
    return Canopies(np.vstack([centroids, *padding]), np.append(densities, np.ones(len(padding), np.int64)))


def _create_generator(seed: int) -> JavaRandom:
    rng = JavaRandom(seed)
    for _ in range(10):  # Weka discards these
        rng.draw_int32()
    return rng


def _scan_rows(
    points: Points, settings: CanopySettings, progress_callback: ProgressCallback
) -> tuple[LabelArray, IndexArray]:
    """Return each row's canopy, or the canopy count if it is in none, and the density of each canopy."""
    (values,), capacity = points.blocks, min(settings.max_candidates, len(points))
    # A canopy is identified by its first row, since pruning changes its index.
    first_rows, densities = np.empty(capacity, np.int64), np.empty(capacity, np.int64)
    scaled_first_rows, joined_rows = np.empty((capacity, points.column_count)), np.full(len(points), -1)
    chunk_size, count = max(1, _OPERATIONS_PER_CALL // scaled_first_rows.size), 0
    for start in range(0, len(points), chunk_size):
        progress_callback(start / len(points), tr("Finding the canopies"))
        count = _add_rows(
            values,
            start,
            min(start + chunk_size, len(points)),
            points.space,
            settings._replace(radius=float(settings.radius), min_density=float(settings.min_density), seed=0),
            (first_rows, densities, scaled_first_rows),
            count,
            joined_rows,
        )
    label_by_first_row = np.full(len(points) + 1, count, np.int32)
    label_by_first_row[first_rows[:count]] = np.arange(count)
    return label_by_first_row[joined_rows], densities[:count]


@compile_kernel
def _add_rows(
    values: FloatArray,
    start: int,
    stop: int,
    space: Space,
    settings: CanopySettings,
    candidates: tuple[IndexArray, IndexArray, FloatArray],
    count: int,
    joined_rows: IndexArray,
) -> int:
    """Add the rows `start:stop` to the first `count` `candidates`, and return their new count."""
    first_rows, densities, scaled_first_rows = candidates
    scaled_row = np.empty(values.shape[1])
    for row in range(start, stop):
        for j in range(len(scaled_row)):
            scaled_row[j] = (values[row, j] - space.offset[j]) / space.scale[j]
        canopy = 0
        while canopy < count:
            cost = compute_cost(scaled_row, scaled_first_rows[canopy], space)
            if (cost if space.manhattan else math.sqrt(cost)) < settings.radius:
                break
            canopy += 1
        if canopy == count and count < len(first_rows):
            first_rows[canopy], densities[canopy] = row, 0
            for j in range(len(scaled_row)):
                scaled_first_rows[canopy, j] = scaled_row[j]
            count += 1
        if canopy < count:
            densities[canopy] += 1
            joined_rows[row] = first_rows[canopy]
        if (row + 1) % settings.pruning_interval == 0 or row + 1 == len(values):
            # As in Weka, the last canopy takes the index of a pruned one.
            for canopy in range(count - 1, -1, -1):
                if densities[canopy] < settings.min_density:
                    count -= 1
                    first_rows[canopy], densities[canopy] = first_rows[count], densities[count]
                    for j in range(len(scaled_row)):
                        scaled_first_rows[canopy, j] = scaled_first_rows[count, j]
    return count
