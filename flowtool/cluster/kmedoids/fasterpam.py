"""FasterPAM (Schubert and Rousseeuw 2021): test each row against all medoids at once, and swap eagerly.

The gain from adding a candidate is the same whichever medoid is removed. The loss falls on the removed
medoid's rows, which go to the candidate or to their second-nearest medoid. One pass over the candidate's
distances therefore evaluates all K swaps.
"""

from typing import NamedTuple

import numpy as np

from flowtool.cluster.kmeans.medians import sort_rows_by_cluster
from flowtool.cluster.kmedoids.distance_float32 import Float32Points, fill_distances
from flowtool.jit.decorators import compile_fastmath_kernel, compile_kernel
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import Float32Array, FloatArray, IndexArray, LabelArray

_OPERATIONS_PER_CALL = 100_000_000
_EARLY_EXIT_INTERVAL = 64  # rows summed between checks of whether a swap can still win
_NEAR_MISS_FRACTION = 0.05  # of the mean loss per cluster
_MIN_RELATIVE_GAIN = 1e-9  # above rounding error, so that the loss strictly decreases and the search ends


class _MedoidState(NamedTuple):
    medoids: IndexArray
    distances: Float32Array
    """Shape (medoids, rows)."""
    nearest: LabelArray
    nearest_distance: Float32Array
    second_distance: Float32Array
    """Each row's distance to its second-nearest medoid."""


@compile_kernel
def _update_two_nearest(state: _MedoidState, changed_medoid: int, old_distances: Float32Array) -> None:
    """Update each row's two nearest medoids after `changed_medoid`, formerly at `old_distances`, was replaced.

    Only rows that had it among their two nearest are compared with all medoids again.
    """
    _, distances, nearest, nearest_distance, second_distance = state
    for row in range(len(nearest)):
        needs_rescan = old_distances[row] <= second_distance[row]
        if needs_rescan:
            nearest_distance[row] = second_distance[row] = np.inf
        for medoid in range(
            0 if needs_rescan else changed_medoid, len(distances) if needs_rescan else changed_medoid + 1
        ):
            distance = distances[medoid, row]
            if distance < nearest_distance[row]:
                nearest[row], nearest_distance[row], second_distance[row] = medoid, distance, nearest_distance[row]
            elif distance < second_distance[row]:
                second_distance[row] = distance


@compile_kernel
def _sort_row_distances_by_cluster(
    state: _MedoidState, weights: FloatArray, sorted_state: FloatArray
) -> tuple[IndexArray, IndexArray]:
    """Copy each row's two distances and weight into `sorted_state`, by cluster. Return the order and offsets."""
    order, offsets = sort_rows_by_cluster(state.nearest, len(state.medoids))
    for index, row in enumerate(order):
        sorted_state[0, index] = state.nearest_distance[row]
        sorted_state[1, index] = state.second_distance[row]
        sorted_state[2, index] = weights[row]
    return order, offsets


@compile_fastmath_kernel
def _apply_improving_swaps(
    points: Float32Points,
    distance_matrix: Float32Array,
    state: _MedoidState,
    candidates: IndexArray,
    swap_costs: FloatArray,
) -> int:
    """Swap in each of `candidates` that lowers the loss. Return the index of the last one swapped in, or -1.

    `swap_costs` tracks the smallest loss increase seen for each candidate's best swap, if it is a near miss.
    """
    medoids, distances, nearest, nearest_distance, _ = state
    weights, last_swap = points.weights, -1
    buffer, old_distances = np.empty((1, len(weights)), np.float32), np.empty(len(weights), np.float32)
    sorted_state = np.empty((3, len(nearest)))
    order, offsets = _sort_row_distances_by_cluster(state, weights, sorted_state)
    near_miss_margin = 0.0
    for row in range(len(nearest)):
        near_miss_margin += weights[row] * nearest_distance[row] * (_NEAR_MISS_FRACTION / len(medoids))
    for i in range(len(candidates)):
        if not len(distance_matrix):
            fill_distances(points, candidates[i : i + 1], buffer)
        new_distances, gain = distance_matrix[candidates[i]] if len(distance_matrix) else buffer[0], 0.0
        for row in range(len(nearest)):
            reduction = np.float64(nearest_distance[row]) - np.float64(new_distances[row])
            gain += weights[row] * (reduction if reduction > 0 else 0.0)
        min_loss, removed = gain + near_miss_margin, -1
        for medoid in range(len(medoids)):
            loss = 0.0
            for start in range(offsets[medoid], offsets[medoid + 1], _EARLY_EXIT_INTERVAL):
                for index in range(np.uint64(start), np.uint64(min(start + _EARLY_EXIT_INTERVAL, offsets[medoid + 1]))):
                    distance_after = min(
                        max(new_distances[np.uint64(order[index])], sorted_state[0, index]), sorted_state[1, index]
                    )
                    loss += sorted_state[2, index] * (distance_after - sorted_state[0, index])
                if loss >= min_loss:
                    break
            if loss < min_loss:
                min_loss, removed = loss, medoid
        if removed >= 0:
            swap_costs[candidates[i]] = min(swap_costs[candidates[i]], min_loss - gain)
        if min_loss < gain * (1 - _MIN_RELATIVE_GAIN):
            for row in range(len(nearest)):
                old_distances[row], distances[removed, row] = distances[removed, row], new_distances[row]
            medoids[removed], last_swap = candidates[i], i
            _update_two_nearest(state, removed, old_distances)
            order, offsets = _sort_row_distances_by_cluster(state, weights, sorted_state)
    return last_swap


class PamResult(NamedTuple):
    loss: float
    medoids: IndexArray
    swap_costs: FloatArray
    """For each row, the smallest loss increase seen for making it a medoid."""


class FasterPam:
    def __init__(
        self, points: Float32Points, distance_matrix: Float32Array, row_count: int, progress_callback: ProgressCallback
    ) -> None:
        """`distance_matrix` holds all pairwise distances, or is empty to compute them on demand."""
        self._points = points
        self._distance_matrix = distance_matrix
        self._row_count = row_count
        self._progress_callback = progress_callback
        self._batch_size = max(
            1, _OPERATIONS_PER_CALL // (row_count * (20 + (0 if len(distance_matrix) else points.column_count)))
        )

    def run(self, initial_medoids: IndexArray, candidates: IndexArray) -> PamResult:
        """Cycle through `candidates` until a full cycle makes no swap."""
        row_count, distance_matrix = self._row_count, self._distance_matrix
        infinities, swap_costs = np.full(row_count, np.inf, np.float32), np.full(row_count, np.inf)
        distances = (
            distance_matrix[initial_medoids]
            if len(distance_matrix)
            else self._points.compute_distances(initial_medoids, self._progress_callback)
        )
        state = _MedoidState(
            initial_medoids.copy(), distances, np.zeros(row_count, np.int32), infinities, infinities.copy()
        )
        _update_two_nearest(state, 0, np.zeros(row_count, np.float32))
        position, stop_position = 0, len(candidates)
        while position < stop_position:
            self._progress_callback()
            batch = candidates[np.arange(position, min(position + self._batch_size, stop_position)) % len(candidates)]
            if (last_swap := _apply_improving_swaps(self._points, distance_matrix, state, batch, swap_costs)) >= 0:
                stop_position = position + last_swap + len(candidates)
            position += len(batch)
        swap_costs[state.medoids] = -np.inf
        return PamResult(
            float((self._points.weights[:row_count] * state.nearest_distance).sum()), state.medoids, swap_costs
        )

    def run_iterated_local_search(
        self, best: PamResult, candidate_pool: IndexArray, trial_budget: int, rng: np.random.Generator
    ) -> PamResult:
        """Run iterated local search: replace a few medoids at random, then swap within `candidate_pool` only.

        This is much faster than a full restart.
        """
        k = len(best.medoids)
        while trial_budget > 0:
            non_medoids = rng.permutation(np.setdiff1d(candidate_pool, best.medoids))
            initial_medoids = best.medoids.copy()
            replaced = rng.choice(k, min(k, len(non_medoids), int(rng.integers(2, 7))), replace=False)
            initial_medoids[replaced] = non_medoids[: len(replaced)]
            # Try the old medoids last, or they would be swapped straight back in.
            best = min(best, self.run(initial_medoids, np.append(non_medoids, best.medoids)), key=lambda run: run.loss)
            trial_budget -= 2 * len(candidate_pool) + 200
        return best
