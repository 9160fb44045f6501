"""Weka-compatible K-Means: a single initialization followed by Lloyd iterations."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from flowtool import store
from flowtool.cluster.kmeans.java_random import JavaRandom
from flowtool.cluster.kmeans.lloyd import ClusterFit, IterationCallback, compute_min_costs_with_centroid, run_lloyd
from flowtool.cluster.kmeans.sampling import hash_rows
from flowtool.cluster.kmeans.shard import MAX_ROWS_FOR_ORDERED_SUMS
from flowtool.cluster.points import Points
from flowtool.language import tr
from flowtool.utils.parallel import ProgressCallback, ignore_progress
from flowtool.utils.typing import FloatArray, IndexArray, LabelArray

InitializationMethod = Literal["random", "kmeans++", "farthest-first"]

_MAX_DRAWS_PER_BATCH = 10_000


def choose_weka_initial_rows(
    points: Points,
    k: int,
    method: InitializationMethod,
    seed: int,
    progress_callback: ProgressCallback = ignore_progress,
) -> tuple[list[int], dict[int, int]]:
    """Return the rows that Weka uses as initial centroids, and the {position: row} swaps of its random draw.

    `farthest-first` expects imputed rows in a range-scaled Euclidean space, whichever metric the iterations use.
    """
    if method == "random":
        return draw_distinct_rows(points, k, JavaRandom(seed), progress_callback)
    # Weka's farthest-first initialization ignores the user's seed.
    rng = JavaRandom(seed if method == "kmeans++" else 1)
    rows = [rng.draw_int(len(points))]
    partitions, offsets = points.partitions, store.get_row_offsets(points.partitions)
    costs: Sequence[FloatArray | None] = [None] * len(partitions)
    divisor = None if points.space.manhattan else 1 if method == "kmeans++" else points.column_count
    while len(rows) < min(k, len(points)):
        progress_callback(len(rows) / k, tr("Choosing the initial centroids"))
        costs = store.derived(
            partial(compute_min_costs_with_centroid, points.take(rows[-1:])[0]),
            partitions,
            costs,
            progress_callback=progress_callback,
        )
        distance_sums, max_distances, farthest_rows = np.array(
            store.each(partial(_compute_distance_sum_and_max, divisor), costs, progress_callback=progress_callback)
        ).T
        if not max_distances.any():
            break
        if method == "kmeans++":
            # Weka samples in proportion to the distance, not to its square as published k-means++ does.
            cumulative_sums, quantile = np.cumsum(distance_sums), rng.draw_double()
            partition_index = min(
                int(np.searchsorted(cumulative_sums / cumulative_sums[-1], quantile, side="right")),
                np.flatnonzero(distance_sums)[-1],
            )
            sample_row = partial(
                _sample_by_distance,
                divisor,
                quantile - (cumulative_sums[partition_index] - distance_sums[partition_index]) / cumulative_sums[-1],
                cumulative_sums[-1],
            )
            rows.append(
                offsets[partition_index]
                + store.each(
                    sample_row, store.select_partitions(costs, [partition_index]), progress_callback=progress_callback
                )[0]
            )
        else:
            rows.append(offsets[max_distances.argmax()] + int(farthest_rows[max_distances.argmax()]))
    return rows, {}


def _to_distances(divisor: int | None, costs: FloatArray) -> FloatArray:
    return costs if divisor is None else np.sqrt(costs / divisor)


def _compute_distance_sum_and_max(divisor: int | None, costs: FloatArray) -> tuple[float, float, int]:
    """Return the sum of the distances (added in row order), their maximum, and the index of the maximum."""
    distances = _to_distances(divisor, costs)
    return (distances.cumsum()[-1], distances.max(), int(distances.argmax())) if len(costs) else (0, 0, 0)


def _sample_by_distance(divisor: int | None, quantile: float, total: float, costs: FloatArray) -> int:
    """Return the first row at which the cumulative distance, divided by `total`, exceeds `quantile`."""
    return min(
        int(np.searchsorted(np.cumsum(_to_distances(divisor, costs) / total), quantile, side="right")), len(costs) - 1
    )


def draw_distinct_rows(
    points: Points, k: int, rng: JavaRandom, progress_callback: ProgressCallback
) -> tuple[list[int], dict[int, int]]:
    """Draw up to `k` distinct rows with Weka's partial Fisher-Yates shuffle. Return them and the swaps."""
    row_by_content: dict[bytes, int] = {}
    swaps: dict[int, int] = {}
    remaining_count, is_k_capped = len(points), False
    while remaining_count and len(row_by_content) < k:
        # Fetching stored rows is slow, so draw in batches. Extra swaps affect the result only on small tables.
        draw_count, rows = len(points) - remaining_count, []
        for _ in range(
            min(
                remaining_count,
                k - len(row_by_content)
                if len(points) <= MAX_ROWS_FOR_ORDERED_SUMS
                else min(max(k, draw_count), _MAX_DRAWS_PER_BATCH),
            )
        ):
            position = rng.draw_int(remaining_count)
            remaining_count -= 1
            rows.append(row := swaps.get(position, position))
            swaps[position], swaps[remaining_count] = swaps.get(remaining_count, remaining_count), row
        for row, values in zip(rows, points.take(rows) + 0.0, strict=True):  # adding 0 turns -0 into 0
            row_by_content.setdefault(values.tobytes(), row)
        if (
            len(row_by_content) < k
            and not is_k_capped
            and len(points) - remaining_count >= k + MAX_ROWS_FOR_ORDERED_SUMS
        ):
            # Cap `k` at the number of distinct rows, or the loop would draw every row.
            hashes = store.each(
                partial(_get_smallest_hashes, k), points.partitions, progress_callback=progress_callback
            )
            k, is_k_capped = min(k, len(np.unique(np.concatenate(hashes)))), True
        progress_callback()
    return list(row_by_content.values())[:k], swaps


def _get_smallest_hashes(max_count: int, partition: Points) -> NDArray[np.uint64]:
    return np.unique(hash_rows(partition, 0))[:max_count]


def fit_weka_kmeans(
    points: Points,
    initial_centroids: FloatArray,
    max_iterations: int,
    swaps: dict[int, int] | None = None,
    progress_callback: ProgressCallback = ignore_progress,
    on_iteration: IterationCallback | None = None,
) -> ClusterFit:
    """Run Lloyd's algorithm as Weka does, with the `swaps` from `choose_weka_initial_rows`.

    Weka sums the rows in the order that its random draw left them in, and the rounding can decide a tie.
    """
    if len(points) > MAX_ROWS_FOR_ORDERED_SUMS:
        return run_lloyd(
            points, initial_centroids, max_iterations, progress_callback=progress_callback, on_iteration=on_iteration
        )
    order: IndexArray = np.array([(swaps or {}).get(row, row) for row in range(len(points))])
    inverse_order = np.argsort(order)  # no ties: a permutation

    def report_in_row_order(old_centroids: FloatArray, labels: LabelArray, new_centroids: FloatArray) -> None:
        if on_iteration:
            on_iteration(old_centroids, labels[inverse_order], new_centroids)

    fit = run_lloyd(
        points.select_rows(order),
        initial_centroids,
        max_iterations,
        progress_callback=progress_callback,
        on_iteration=report_in_row_order,
    )
    return replace(fit, labels=fit.labels[inverse_order])
