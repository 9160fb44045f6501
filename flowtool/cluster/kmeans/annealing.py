"""Kernels that search for better centroids on a sample: k-means++, then simulated annealing.

A move relocates centroids to other rows (random swap, Fränti 2018) or changes one category of a centroid,
and Lloyd iterations then converge from there. The search accepts float32 assignments, because float64
iterations on all rows follow it. Work is counted in estimated nanoseconds, not measured by a clock, so the
result depends only on the seed.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flowtool.cluster.kmeans.assignment_float32 import (
    BEST_CENTROID,
    BEST_COST,
    ROW_NORM,
    SECOND_COST,
    Float32Layout,
    find_changed_or_ambiguous_rows,
    find_two_nearest,
    pack_centroids,
)
from flowtool.cluster.kmeans.centroid_sums import COUNT_INDEX, compute_means_and_modes, update_cluster_sums_with_rows
from flowtool.cluster.kmeans.medians import fill_medians, sort_rows_by_cluster
from flowtool.cluster.points import Space
from flowtool.jit.decorators import compile_fastmath_kernel, compile_kernel
from flowtool.utils.typing import Float32Array, FloatArray, LabelArray

_MAX_ITERATIONS = 200


class SearchSample(NamedTuple):
    values: FloatArray
    weights: FloatArray
    tiles: Float32Array
    layout: Float32Layout
    space: Space
    work_per_iteration: float
    cancel_flag: NDArray[np.bool_]
    """A one-element array that another thread sets to cancel the search."""


class Solution(NamedTuple):
    centroids: FloatArray
    labels: LabelArray
    centroid_sums: FloatArray
    nearest_results: Float32Array
    """The output of `find_two_nearest` in the last iteration."""


@compile_kernel
def _generate_random_float(rng_state: NDArray[np.uint64]) -> float:
    """Return a uniform float in [0, 1) from SplitMix64 (Steele, Lea and Flood 2014)."""
    rng_state[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = (rng_state[0] ^ rng_state[0] >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return float(np.int64((bits ^ bits >> np.uint64(31)) >> np.uint64(11))) * 2.0**-53


@compile_kernel
def _draw_weighted_index(cumulative_weights: FloatArray, rng_state: NDArray[np.uint64]) -> int:
    target, low, high = _generate_random_float(rng_state) * cumulative_weights[-1], 0, len(cumulative_weights) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if cumulative_weights[middle] > target else (middle + 1, high)
    return low


@compile_fastmath_kernel
def _fill_row_costs_and_sum(
    sample: SearchSample, centroids: FloatArray, results: Float32Array, costs: FloatArray
) -> float:
    """Fill `results` for `centroids`, and `costs` with each row's weighted cost. Return the total cost."""
    packed_centroids = np.empty(((len(centroids) + 3) // 4, centroids.shape[1] + 1, 4), np.float32)
    pack_centroids(centroids, sample.layout, packed_centroids)
    find_two_nearest(sample.tiles, packed_centroids, sample.layout, results)
    total, weights, norm_factor = 0.0, sample.weights, np.float32(not sample.layout.manhattan)
    for row in range(len(costs)):
        cost = results[BEST_COST, row] + norm_factor * results[ROW_NORM, row]
        costs[row] = weights[row] * (cost if cost > 0 else 0)
        total += costs[row]
    return total


@compile_kernel
def _copy_row(source: FloatArray, source_row: int, target: FloatArray, target_row: int) -> None:
    for j in range(source.shape[1]):
        target[target_row, j] = source[source_row, j]


@compile_kernel
def initialize_kmeans_plus_plus(sample: SearchSample, solution: Solution, rng_state: NDArray[np.uint64]) -> None:
    """Choose `solution.centroids` by greedy k-means++ (Arthur and Vassilvitskii 2007)."""
    row_count = len(sample.values)
    costs = np.empty(row_count)
    cumulative_costs = np.empty(row_count)
    candidate_costs = np.empty(row_count)
    best_costs = np.empty(row_count)
    for centroid in range(len(solution.centroids)):
        if sample.cancel_flag[0]:
            return
        total = 0.0
        for row in range(row_count):
            total += costs[row] if centroid else sample.weights[row]
            cumulative_costs[row] = total
        best_total, best_row = np.inf, 0
        for _ in range(2 + int(np.log(len(solution.centroids))) if centroid else 1):
            candidate = _draw_weighted_index(cumulative_costs, rng_state)
            _fill_row_costs_and_sum(
                sample, sample.values[candidate : candidate + 1], solution.nearest_results, candidate_costs
            )
            total = 0.0
            for row in range(len(costs)):
                candidate_costs[row] = min(candidate_costs[row], costs[row]) if centroid else candidate_costs[row]
                total += candidate_costs[row]
            if total < best_total:
                best_total, best_row, candidate_costs, best_costs = total, candidate, best_costs, candidate_costs
        _copy_row(sample.values, best_row, solution.centroids, centroid)
        costs, best_costs = best_costs, costs


@compile_kernel
def _run_lloyd_with_early_stop(
    sample: SearchSample, solution: Solution, threshold: float, costs: FloatArray
) -> tuple[float, float]:
    """Run Lloyd iterations on `solution` in place. Return the SSE and the work done.

    Stop early if the rate of improvement shows that the SSE will not fall below `threshold`.
    """
    centroids, labels, sums, results = solution
    rows = np.empty(len(labels), np.int64)
    new_labels = np.empty(len(labels), np.int32)
    old_labels = np.empty(len(labels), np.int32)
    category_counts, manhattan = sample.space.category_counts, sample.layout.manhattan
    # The number of iterations over which to extrapolate the current improvement. Modes converge much sooner than means.
    lookahead = max(1.5, 10 - 17 * (1 - sample.layout.numeric_count / centroids.shape[1]))
    sse, work, step_size = np.inf, 0.0, 1.0
    for iteration in range(_MAX_ITERATIONS):
        previous_sse, sse = sse, _fill_row_costs_and_sum(sample, centroids, results, costs)
        work += sample.work_per_iteration
        if sse - lookahead * (previous_sse - sse) > threshold or sample.cancel_flag[0]:
            break
        moved_count = find_changed_or_ambiguous_rows(results, labels, rows)
        if iteration and step_size == 1 and (not moved_count or previous_sse - sse < sse * 1e-6):
            break
        for i in range(moved_count):
            new_labels[i], old_labels[i] = results[BEST_CENTROID, rows[i]], labels[rows[i]]
            labels[rows[i]] = new_labels[i]
        update_cluster_sums_with_rows(
            sample.values,
            sample.weights,
            rows[:moved_count],
            new_labels,
            old_labels,
            category_counts,
            np.bool_(True),
            sums,
        )
        targets = compute_means_and_modes(sums, sample.space)
        work += moved_count * (14 + 2.0 * centroids.shape[1]) + 2 * sums.size
        if manhattan:
            sorted_rows, offsets = sort_rows_by_cluster(labels, len(centroids))
            for centroid in range(len(centroids)):
                cluster_rows = sorted_rows[offsets[centroid] : offsets[centroid + 1]]
                fill_medians(sample.values, sample.weights, cluster_rows, category_counts, targets[centroid])
            work += 10 * len(labels) * (1 + sample.layout.numeric_count)
        # Over-relaxation: a step size below 2 still lowers the SSE, and converges faster.
        is_slow = iteration > 0 and moved_count > 2 * len(centroids) and previous_sse - sse > sse * 1e-6
        step_size = 1.8 if is_slow and not manhattan else 1.0
        for centroid in range(len(centroids)):
            for j in range(centroids.shape[1] if sums[centroid, COUNT_INDEX] else 0):
                centroids[centroid, j] += (targets[centroid, j] - centroids[centroid, j]) * (
                    1 if category_counts[j] else step_size
                )
    return sse, work


@compile_kernel
def _copy_solution(source: Solution, target: Solution) -> None:
    for centroid in range(len(source.centroids)):
        _copy_row(source.centroids, centroid, target.centroids, centroid)
        _copy_row(source.centroid_sums, centroid, target.centroid_sums, centroid)
    for row in range(len(source.labels)):
        target.labels[row] = source.labels[row]


@compile_kernel
def _fill_swap_sampling_costs(
    sample: SearchSample, solution: Solution, costs: FloatArray, cumulative_costs: FloatArray, removal_costs: FloatArray
) -> None:
    """Fill the weights that guide a random swap.

    `cumulative_costs` is for sampling the target row. `removal_costs` is the increase in SSE if each centroid
    were removed.
    """
    total, results = 0.0, solution.nearest_results
    for centroid in range(len(removal_costs)):
        removal_costs[centroid] = 0
    for row in range(len(costs)):
        total += costs[row]
        cumulative_costs[row] = total
        removal_costs[solution.labels[row]] += sample.weights[row] * (
            results[SECOND_COST, row] - results[BEST_COST, row]
        )


@compile_kernel
def run_annealing(
    sample: SearchSample,
    current: Solution,
    candidate: Solution,
    best_centroids: FloatArray,
    best_sse: float,
    temperature: float,
    budget: float,
    rng_state: NDArray[np.uint64],
) -> tuple[float, float]:
    """Try random moves until `budget` is spent. Return the SSE of `best_centroids` and the work done.

    A move that raises the SSE by the fraction `temperature` is accepted with probability 1/e.
    """
    k, column_count, row_count = len(best_centroids), best_centroids.shape[1], len(sample.values)
    costs, cumulative_costs, removal_costs = np.empty(row_count), np.empty(row_count), np.empty(k)
    sse, work = _run_lloyd_with_early_stop(sample, current, np.inf, costs)
    _fill_swap_sampling_costs(sample, current, costs, cumulative_costs, removal_costs)
    nominal_count = column_count - sample.layout.numeric_count
    while True:
        if sse < best_sse:
            best_sse = sse
            for centroid in range(k):
                _copy_row(current.centroids, centroid, best_centroids, centroid)
        if work >= budget or sample.cancel_flag[0]:
            return best_sse, work
        _copy_solution(current, candidate)
        if _generate_random_float(rng_state) < 0.8 * nominal_count / column_count:
            centroid = int(_generate_random_float(rng_state) * k)
            column = sample.layout.columns[column_count - 1 - int(_generate_random_float(rng_state) * nominal_count)]
            for _ in range(20):
                candidate.centroids[centroid, column] = sample.values[
                    int(_generate_random_float(rng_state) * row_count), column
                ]
                if candidate.centroids[centroid, column] != current.centroids[centroid, column]:
                    break
        else:
            # Usually one centroid, sometimes several: move the least useful of a few random centroids to a row of high
            # cost.
            for _ in range(1 + int(_generate_random_float(rng_state) ** 3 * k / 10)):
                centroid = int(_generate_random_float(rng_state) * k)
                for _ in range(int(_generate_random_float(rng_state) ** 2 * k / 2)):
                    other = int(_generate_random_float(rng_state) * k)
                    centroid = other if removal_costs[other] < removal_costs[centroid] else centroid
                _copy_row(
                    sample.values, _draw_weighted_index(cumulative_costs, rng_state), candidate.centroids, centroid
                )
        threshold = sse * (1 - temperature * np.log(1 - _generate_random_float(rng_state)))
        candidate_sse, move_work = _run_lloyd_with_early_stop(sample, candidate, threshold, costs)
        work += move_work
        if candidate_sse < threshold:
            sse = candidate_sse
            _copy_solution(candidate, current)
            _fill_swap_sampling_costs(sample, candidate, costs, cumulative_costs, removal_costs)
            work += 3 * row_count
