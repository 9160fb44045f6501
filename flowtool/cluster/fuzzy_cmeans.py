"""Fuzzy c-means (Bezdek 1981), and automatic selection of its fuzziness m.

A row's memberships are proportional to cost^(−1 / (m − 1)), and its weight in each centroid is membership^m.
"""

from typing import NamedTuple

import numpy as np

from flowtool.cluster.distance import compute_own_and_runner_up_distances
from flowtool.cluster.distance_tiles import (
    TILE_ROWS,
    RowTiles,
    accumulate_membership_weighted_sums,
    compute_non_missing_weights,
    fill_tile_costs,
)
from flowtool.cluster.kmeans.centroid_sums import WEIGHT_INDEX, compute_means_and_modes
from flowtool.cluster.kmeans.medians import compute_weighted_median
from flowtool.cluster.kmeans.sampling import DistinctRows
from flowtool.cluster.points import Points
from flowtool.jit.decorators import compile_fastmath_kernel
from flowtool.jit.vector_math import compute_exp, compute_log
from flowtool.language import tr
from flowtool.utils import parallel
from flowtool.utils.parallel import ProgressCallback, ignore_progress, make_cancellation_only_callback
from flowtool.utils.typing import FloatArray

_EMPTY_MATRIX = np.empty((0, 0))
FUZZINESS_CANDIDATES = 2.0, 1.7, 1.5, 1.3, 1.2, 1.1, 1.05, 1.02, 1.01
_FUZZINESS_SAMPLE_ROWS = 4000
_MIN_SEPARATION_RATIO = 0.5  # of a centroid's initial distance to the nearest other centroid
_MIN_CERTAINTY = 1 / 3  # 0 is uniform memberships, 1 is hard assignment


class FuzzyFit(NamedTuple):
    centroids: FloatArray
    objective: float
    """The sum of weight × membership^m × cost, before the last centroid update."""
    certainty: float
    """The weighted mean of each row's highest membership."""
    iteration_count: int
    converged: bool


@compile_fastmath_kernel
def _compute_tile_memberships_and_sums(
    tiles: RowTiles,
    tile_slice: slice,
    centroids: FloatArray,
    origins: FloatArray,
    m: float,
    sums: FloatArray,
    out: FloatArray,
) -> FloatArray:
    """Process the tiles in `tile_slice`. Return the objective and the weighted sum of the highest memberships.

    The rows are accumulated into `sums`, and `out[cluster, row]` receives their weights in the centroids. If
    `sums` is empty, `out` receives the memberships instead. `out` may be empty.
    """
    k, weights, exponent = len(centroids), tiles.weights, 1 / (m - 1)
    ratios, scores = np.empty((k, TILE_ROWS)), np.empty((k, TILE_ROWS))
    min_cost, score_sum, factor = np.empty(TILE_ROWS), np.empty(TILE_ROWS), np.empty(TILE_ROWS)
    objective = certainty = 0.0
    for tile in range(tile_slice.start, tile_slice.stop):
        fill_tile_costs(tiles, tile, centroids, ratios)
        for r in range(TILE_ROWS):
            min_cost[r], score_sum[r] = ratios[0, r], 0.0
        for c in range(1, k):
            for r in range(TILE_ROWS):
                min_cost[r] = ratios[c, r] if ratios[c, r] < min_cost[r] else min_cost[r]
        # Ratios to the minimum cost cannot overflow, and a row at a centroid needs no special case.
        for c in range(k):
            for r in range(TILE_ROWS):
                ratios[c, r] = scores[c, r] = min_cost[r] / ratios[c, r] if ratios[c, r] > min_cost[r] else 1.0
            for r in range(0 if m == 2 else TILE_ROWS):
                scores[c, r] = compute_exp(exponent * compute_log(ratios[c, r]))
            for r in range(TILE_ROWS):
                score_sum[r] += scores[c, r]
        for r in range(TILE_ROWS):
            factor[r] = 1 / score_sum[r]
            certainty += weights[tile, r] * factor[r]
        if len(sums):
            # membership^m = score × ratio / score_sum^m, which avoids a second power per cluster.
            for r in range(TILE_ROWS if m == 2 else 0):
                factor[r] *= factor[r] * weights[tile, r]
            for r in range(0 if m == 2 else TILE_ROWS):
                factor[r] = compute_exp(-m * compute_log(score_sum[r])) * weights[tile, r]
            for r in range(TILE_ROWS):
                objective += min_cost[r] * score_sum[r] * factor[r] if factor[r] else 0.0
            for c in range(k):
                for r in range(TILE_ROWS):
                    scores[c, r] *= ratios[c, r] * factor[r]
            accumulate_membership_weighted_sums(tiles, tile, scores, origins, sums)
        for c in range(len(out)):
            for r in range(TILE_ROWS):
                out[c, np.uint64(tile * TILE_ROWS + r)] = scores[c, r] * (1.0 if len(sums) else factor[r])
    totals = np.empty(2)
    totals[0], totals[1] = objective, certainty
    return totals


def compute_memberships(
    points: Points, centroids: FloatArray, fuzziness: float, progress_callback: ProgressCallback = ignore_progress
) -> FloatArray:
    """Return the memberships, of shape (rows, clusters)."""
    tiles, centroids_copy = RowTiles.from_points(points, progress_callback), centroids.copy()
    out = np.empty((len(centroids), tiles.weights.size))
    chunks = tiles.split_into_chunks(len(centroids) * (points.column_count + 8))
    parallel.map_parallel(
        lambda tile_slice: _compute_tile_memberships_and_sums(
            tiles, tile_slice, centroids_copy, _EMPTY_MATRIX, float(fuzziness), _EMPTY_MATRIX, out
        ),
        chunks,
        progress_callback,
    )
    return out[:, : len(points)].T


def fit_fuzzy_cmeans(
    points: Points,
    initial_centroids: FloatArray,
    fuzziness: float,
    max_iterations: int,
    tolerance: float,
    progress_callback: ProgressCallback = ignore_progress,
) -> FuzzyFit:
    """Iterate until no centroid moves more than `tolerance` times the typical row-to-centroid distance."""
    tiles, space, centroids = RowTiles.from_points(points, progress_callback), points.space, initial_centroids.copy()
    total_weight = float(tiles.weights.sum())
    for iteration in range(1, max_iterations + 1):
        previous = centroids
        centroids, objective, certainty = _run_iteration(tiles, previous, float(fuzziness), progress_callback)
        is_unchanged = (centroids == previous) | np.isnan(centroids) & np.isnan(previous)
        shifts = np.nan_to_num(np.abs(centroids - previous) / space.scale, nan=np.inf)
        # For large values, one unit in the last place can exceed the tolerance.
        shifts[is_unchanged | (np.abs(centroids - previous) <= 2 * np.spacing(np.abs(previous)))] = 0
        typical_distance = objective / total_weight if space.manhattan else np.sqrt(objective / total_weight)
        converged = shifts.max() <= tolerance * typical_distance and is_unchanged[:, tiles.nominal_columns].all()
        progress_callback(None, tr("Iteration {number}", number=iteration))
        if converged:
            break
    return FuzzyFit(centroids, objective, certainty / total_weight, iteration, bool(converged))


def _run_iteration(
    tiles: RowTiles, centroids: FloatArray, fuzziness: float, progress_callback: ProgressCallback
) -> tuple[FloatArray, float, float]:
    """Return the updated centroids, the objective, and the weighted sum of the highest memberships."""
    k, numeric_columns, space = len(centroids), tiles.numeric_columns, tiles.space
    origins = np.ascontiguousarray(np.nan_to_num(centroids[:, numeric_columns]))
    weights = np.empty((k, tiles.weights.size)) if space.manhattan else _EMPTY_MATRIX

    def process_chunk(tile_slice: slice) -> tuple[FloatArray, FloatArray]:
        sums = tiles.allocate_centroid_sums(k)
        return _compute_tile_memberships_and_sums(tiles, tile_slice, centroids, origins, fuzziness, sums, weights), sums

    totals, sums = np.zeros(2), tiles.allocate_centroid_sums(k)
    for chunk_result in parallel.imap_parallel(
        process_chunk, tiles.split_into_chunks(k * (centroids.shape[1] + 8)), progress_callback
    ):
        totals, sums = totals + chunk_result[0], sums + chunk_result[1]
    updated = compute_means_and_modes(sums, space)
    updated[:, numeric_columns] = np.where(
        compute_non_missing_weights(tiles, sums) > 0, updated[:, numeric_columns] + origins, np.nan
    )
    if space.manhattan:

        def set_median(index: tuple[int, ...]) -> None:
            cluster, slot = index
            updated[cluster, numeric_columns[slot]] = compute_weighted_median(
                tiles.numeric_values[:, slot].flatten(), weights[cluster].copy()
            )

        parallel.map_columns(set_median, list(np.ndindex(origins.shape)), tiles.row_count, progress_callback)
    return np.where(sums[:, [WEIGHT_INDEX]] > 0, updated, centroids), float(totals[0]), float(totals[1])


def choose_fuzziness(
    points: Points, initial_centroids: FloatArray, seed: int, progress_callback: ProgressCallback = ignore_progress
) -> float:
    """Return the highest candidate fuzziness at which `initial_centroids` do not collapse on a sample.

    With many columns or with nominal ones, a row is almost equidistant from all centroids. The customary value
    of 2 then pulls the centroids together until all memberships are equal.
    """
    max_rows = max(_FUZZINESS_SAMPLE_ROWS, 20 * len(initial_centroids))
    sample = (
        DistinctRows(points, seed, progress_callback).sample(max_rows, by_importance=True)
        if len(points) > max_rows
        else points
    )
    for fuzziness in FUZZINESS_CANDIDATES[:-1]:
        progress_callback(None, tr("Trying fuzziness {value}", value=fuzziness))
        if not have_centroids_collapsed(
            sample,
            initial_centroids,
            fit_fuzzy_cmeans(
                sample, initial_centroids, fuzziness, 200, 1e-4, make_cancellation_only_callback(progress_callback)
            ),
            progress_callback,
        ):
            return fuzziness
    return FUZZINESS_CANDIDATES[-1]


def have_centroids_collapsed(
    points: Points, initial_centroids: FloatArray, fit: FuzzyFit, progress_callback: ProgressCallback = ignore_progress
) -> bool:
    """Return whether centroids of `fit` have converged on each other, or its memberships are nearly uniform."""
    k = len(initial_centroids)
    if k == 1:
        return False
    initial_separation, final_separation = (
        compute_own_and_runner_up_distances(
            Points(points.space, [centroids.copy()]), centroids, np.arange(k, dtype=np.int32), progress_callback
        ).nearest_other
        for centroids in (initial_centroids, fit.centroids)
    )
    is_near_uniform = (fit.certainty * k - 1) / (k - 1) < _MIN_CERTAINTY
    return bool(is_near_uniform or (final_separation < _MIN_SEPARATION_RATIO * initial_separation).any())
