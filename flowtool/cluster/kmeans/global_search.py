"""K-Means with a global search for the lowest SSE: annealing on samples, then Lloyd iterations on all rows.

This module chooses the sample sizes, the work budget and the independent annealing chains.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from flowtool.cluster.kmeans.annealing import SearchSample, Solution, initialize_kmeans_plus_plus, run_annealing
from flowtool.cluster.kmeans.assignment_float32 import Float32Layout, fill_tiles
from flowtool.cluster.kmeans.centroid_sums import get_sums_length, update_cluster_sums_with_rows
from flowtool.cluster.kmeans.lloyd import ClusterFit, run_lloyd
from flowtool.cluster.kmeans.sampling import DistinctRows
from flowtool.cluster.kmeans.search_compilation import wait_for_search_compilation
from flowtool.cluster.points import Points
from flowtool.jit.simd_float32 import FLOAT32_LANES
from flowtool.language import tr
from flowtool.utils import parallel
from flowtool.utils.parallel import ProgressCallback, ignore_progress
from flowtool.utils.typing import FloatArray

_CHAIN_COUNT = 2
_INITIAL_TEMPERATURES = np.array([*np.geomspace(7e-3, 2e-3, 11), *np.geomspace(1.5e-3, 1e-4, 5)])
_REFINEMENT_TEMPERATURES = np.geomspace(2e-4, 1e-5, 8)
_SMALL_TABLE_WORK = {"numeric": 9e7, "mixed": 1.7e8}  # modes get stuck in poor local optima more often
_SMALL_TABLE_ROWS = 15_000
_SAMPLE_GROWTH_FACTOR = 5
_LARGE_SAMPLE_ROWS = 250_000
_MAX_SAMPLE_VALUES = 25_000_000
_MAX_BUDGETED_ROWS = 4_000_000  # samples stop growing, so a longer search gains nothing


@dataclass
class _AnnealingChain:
    best_centroids: FloatArray
    rng_state: NDArray[np.uint64]
    sse: float = np.inf

    def run(
        self,
        sample: SearchSample,
        is_first_stage: bool,
        budget: float,
        search_budget: float,
        progress_callback: parallel.ProgressCallback,
    ) -> None:
        """Anneal on `sample` through the temperature schedule, and update `best_centroids` and `sse`."""
        current = _create_initial_solution(sample, self.best_centroids)
        candidate = _create_initial_solution(sample, self.best_centroids)
        if is_first_stage:
            initialize_kmeans_plus_plus(sample, current, self.rng_state)
        wait_for_search_compilation(progress_callback)
        self.sse, work_done = run_annealing(
            sample, current, candidate, self.best_centroids, np.inf, 0.0, 0.0, self.rng_state
        )
        # Slow convergence indicates many near-equal local optima, where a longer search helps.
        budget = max(budget, search_budget * 4 * work_done * min(1, work_done / sample.work_per_iteration / 40))
        temperatures = _INITIAL_TEMPERATURES if is_first_stage else _REFINEMENT_TEMPERATURES
        for step, temperature in enumerate(temperatures, 1):
            progress_callback(step / len(temperatures), tr("Searching on {count:,} rows", count=len(sample.values)))
            if (step_budget := budget * step / len(temperatures) - work_done) > 0:
                self.sse, work = run_annealing(
                    sample, current, candidate, self.best_centroids, self.sse, temperature, step_budget, self.rng_state
                )
                work_done += work


def search_centroids_by_annealing(
    points: Points, k: int, seed: int, search_budget: float, progress_callback: parallel.ProgressCallback
) -> FloatArray:
    """Return up to `k` centroids.

    The chains anneal on a small sample, then continue at low temperature on successively larger samples.
    """
    sample_sizes = _choose_sample_sizes(len(points), points.column_count, k)
    budget = search_budget * _compute_work_budget(points, k, sample_sizes)
    distinct_rows = DistinctRows(points, seed, progress_callback)
    k = min(k, len(first_sample := distinct_rows.sample(sample_sizes[0], by_importance=True)))
    if k in (1, len(first_sample)):
        return first_sample.take(np.arange(k))
    rng_states = np.random.SeedSequence(seed % 2**64).generate_state(_CHAIN_COUNT, np.uint64).astype(np.uint64)
    chains = [
        _AnnealingChain(np.zeros((k, points.column_count)), rng_state)
        for rng_state in np.split(rng_states, _CHAIN_COUNT)
    ]
    cancel_flag = np.zeros(1, np.bool_)
    try:
        for stage, sample_size in enumerate(sample_sizes):
            sample = _build_search_sample(
                distinct_rows.sample(sample_size, by_importance=True) if stage else first_sample, k, cancel_flag
            )
            # Small samples allow few distinct moves.
            stage_budget = min(budget, 20 * k * sample_size * sample.work_per_iteration)
            run_chain = partial(
                _AnnealingChain.run,
                sample=sample,
                is_first_stage=not stage,
                budget=stage_budget,
                search_budget=search_budget,
                progress_callback=progress_callback,
            )
            parallel.map_parallel(run_chain, chains, progress_callback)
            chains.sort(key=lambda chain: chain.sse)
            # Stop if the chains agree after the first stage: the optimum is then unambiguous.
            if sample_size >= len(distinct_rows) or (stage and chains[-1].sse <= chains[0].sse * (1 + 1e-5)):
                break
    finally:
        cancel_flag[0] = True
    return chains[0].best_centroids


def compile_annealing_kernel(points: Points) -> None:
    """Run a minimal search on the weighted `points`, without k-means++."""
    chain, sample = (
        _AnnealingChain(points.take([0]), np.zeros(1, np.uint64)),
        _build_search_sample(points, 1, np.zeros(1, np.bool_)),
    )
    chain.run(sample, False, 0.0, 0.0, ignore_progress)


def _choose_sample_sizes(row_count: int, column_count: int, k: int) -> list[int]:
    sample_sizes: list[int] = []
    while not sample_sizes or sample_sizes[-1] < min(
        row_count, _LARGE_SAMPLE_ROWS, _MAX_SAMPLE_VALUES / _SAMPLE_GROWTH_FACTOR / column_count
    ):
        size = _SAMPLE_GROWTH_FACTOR * sample_sizes[-1] if sample_sizes else max(2000, 30 * k)
        sample_sizes.append(row_count if row_count <= 2 * size else size)
    return sample_sizes


def _estimate_work_per_row(points: Points, k: int) -> float:
    return 2 + 0.028 * (k + -k % 4) * (points.column_count + 4 + int(np.count_nonzero(points.space.category_counts)))


def _compute_work_budget(points: Points, k: int, sample_sizes: list[int]) -> float:
    """Return the work budget of one chain on each sample.

    A small table gets a fixed budget, because the search sees every row and no gain is a sampling artifact. A
    large table gets about as much as the final Lloyd iterations on all rows will take.
    """
    has_nominal = bool(points.space.category_counts.any())
    fixed_budget = _SMALL_TABLE_WORK["mixed" if has_nominal else "numeric"] / len(sample_sizes)
    fixed_budget *= 1 if has_nominal else min(1, _SMALL_TABLE_ROWS / len(points))
    return max(
        fixed_budget,
        _estimate_work_per_row(points, k) * max(10 * min(len(points), _MAX_BUDGETED_ROWS), 300 * sample_sizes[0]),
    )


def _build_search_sample(points: Points, k: int, cancel_flag: NDArray[np.bool_]) -> SearchSample:
    assert points.weights is not None
    space, values = points.space, points.blocks[0]
    if np.isnan(values).any():
        # Only the float64 iterations handle missing values, so impute the median here.
        sorted_values, present_counts = np.sort(values, axis=0), np.count_nonzero(~np.isnan(values), axis=0)
        values = np.where(
            np.isnan(values), np.nan_to_num(sorted_values[present_counts // 2, np.arange(points.column_count)]), values
        )
    layout = Float32Layout.from_points(replace(points, blocks=[values]))
    # Rescale unscaled columns whose squares would overflow or underflow float32.
    numeric_columns = layout.columns[: layout.numeric_count]
    max_range = float((np.ptp(values, axis=0) / space.scale)[numeric_columns].max(initial=0))
    if max_range > 1e12 or (0 < max_range < 1e-9 and not layout.mismatch_costs.any()):
        layout.factor[: layout.numeric_count] *= 1e6 / max_range
    tiles = layout.allocate_tiles(len(values))
    fill_tiles(values, np.arange(len(values)), layout, tiles)
    return SearchSample(
        values, points.weights, tiles, layout, space, 600 + len(values) * _estimate_work_per_row(points, k), cancel_flag
    )


def _create_initial_solution(sample: SearchSample, centroids: FloatArray) -> Solution:
    """Return a solution with a copy of `centroids` and all rows assigned to cluster 0."""
    labels, sums = np.zeros(len(sample.values), np.int32), np.zeros((len(centroids), get_sums_length(sample.space)))
    update_cluster_sums_with_rows(
        sample.values,
        sample.weights,
        np.arange(len(labels)),
        labels,
        labels[:0],
        sample.space.category_counts,
        True,
        sums,
    )
    return Solution(centroids.copy(), labels, sums, np.ones((5, len(sample.tiles) * FLOAT32_LANES), np.float32))


def fit_kmeans_by_global_search(
    points: Points,
    k: int,
    seed: int,
    max_iterations: int,
    progress_callback: ProgressCallback = ignore_progress,
    search_budget: float = 1.0,
) -> ClusterFit:
    """Fit K-Means by global search, and number the clusters by decreasing size.

    `search_budget` is a multiplier on the length of the search.
    """
    initial_centroids = search_centroids_by_annealing(points, k, seed, search_budget, progress_callback)
    # A sample can miss rare rows. Duplicate centroids get empty clusters, which are reseeded at the farthest rows.
    initial_centroids = initial_centroids[np.arange(min(k, len(points))) % len(initial_centroids)]
    return run_lloyd(
        points,
        initial_centroids,
        max_iterations,
        weka_compatible=False,
        sort_by_size=True,
        progress_callback=progress_callback,
    )
