"""A range of rows that keeps its labels, Hamerly bounds and centroid sums between K-Means iterations."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from flowtool.cluster.column_points import ColumnPoints
from flowtool.cluster.distance import find_nearest_centroid
from flowtool.cluster.kmeans.assignment_columns import reassign_column_rows
from flowtool.cluster.kmeans.assignment_float32 import (
    BATCH_SIZE,
    BEST_CENTROID,
    MARGIN,
    Assignment,
    Float32Layout,
    decay_margins_and_find_stale_rows,
    fill_margin_lower_bounds,
    fill_tiles,
    find_changed_or_ambiguous_rows,
    find_two_nearest,
    pack_centroids,
)
from flowtool.cluster.kmeans.assignment_int16 import Int16Centroids, reassign_quantized_rows
from flowtool.cluster.kmeans.centroid_sums import get_sums_length, update_cluster_sums_with_rows
from flowtool.cluster.kmeans.column_sums import compute_joint_codes, update_cluster_sums_with_columns
from flowtool.cluster.kmeans.quantization import NORM, fill_records
from flowtool.cluster.points import Points, Space
from flowtool.jit.decorators import compile_kernel
from flowtool.jit.simd_float32 import FLOAT32_LANES
from flowtool.utils.typing import Float32Array, FloatArray, IndexArray, LabelArray, Mask

MAX_ROWS_FOR_ORDERED_SUMS = 2048
"""Up to this row count, each iteration recomputes the sums in row order, which matches Weka bit for bit."""

_MIN_SHARD_WORK = 3_000_000  # in value differences; less is not worth a thread
_MAX_SHARD_WORK = 1_000_000_000  # more would delay cancellation
_DEFAULT_SHARD_COUNT = 16


class CentroidState(NamedTuple):
    """The centroids of one iteration, in each form that the assignment kernels need."""

    values: FloatArray
    scaled: FloatArray
    """The scaled centroids, of shape (columns, centroids)."""
    packed: Float32Array | Int16Centroids
    max_norm: float
    margin_decrements: Float32Array
    """For each centroid, an upper bound on how much its rows' margins shrank since the previous iteration.

    Empty if the stored margins and sums are invalid, as in the first iteration.
    """

    @classmethod
    def from_values(
        cls, values: FloatArray, space: Space, layout: Float32Layout, previous: CentroidState | None, uses_int16: bool
    ) -> CentroidState:
        scaled = space.scale_values(values).T.copy()
        packed: Float32Array | Int16Centroids
        if uses_int16:
            packed = Int16Centroids.from_values(values, layout)
            max_norm = float(np.sqrt(packed.squared_norms.max()))
        else:
            packed = np.zeros((-(-len(values) // 4), values.shape[1] + 1, 4), np.float32)
            max_norm = pack_centroids(values, layout, packed)
        # Distances to a missing value violate the triangle inequality.
        if previous is None or len(previous.values) != len(values) or math.isnan(max_norm + previous.max_norm):
            return cls(values, scaled, packed, max_norm, np.empty(0, np.float32))
        costs = (np.abs if space.manhattan else np.square)(scaled - previous.scaled)
        if layout.numeric_count < len(scaled):
            mismatch_costs = (scaled != previous.scaled) * space.mismatch_costs[:, None]
            costs = np.where(space.category_counts[:, None] > 0, mismatch_costs, costs)
        shifts = costs.sum(axis=0) if space.manhattan else np.sqrt(costs.sum(axis=0))
        second_shift, max_shift = sorted([0.0, *shifts.tolist()])[-2:]
        decrements = (shifts + np.where(shifts == max_shift, second_shift, max_shift)) * (1 + 1e-6)
        return cls(values, scaled, packed, max_norm, decrements.astype(np.float32))


@compile_kernel
def _reassign_rows_and_count_moved(
    values: FloatArray,
    tiles: Float32Array,
    layout: Float32Layout,
    space: Space,
    scaled_centroids: FloatArray,
    packed_centroids: Float32Array,
    max_centroid_norm: float,
    assignment: Assignment,
) -> int:
    """Update `assignment` by a search on `tiles`, and return the number of moved rows."""
    margin_decrements, labels, margins, rows, old_labels = assignment
    # Gathering a row costs as much as comparing it with this many centroids; bookkeeping costs 20 more.
    gather_cost = 40 + 1000 / values.shape[1]
    max_stale_fraction = (len(margin_decrements) + 20) / (len(margin_decrements) + 20 + gather_cost)
    stale_count = (
        decay_margins_and_find_stale_rows(labels, margin_decrements, max_stale_fraction, margins, rows)
        if len(margin_decrements)
        else -1
    )
    scan_all, row_count = stale_count < 0, len(values) if stale_count < 0 else stale_count
    gathered_tiles = np.zeros((BATCH_SIZE // FLOAT32_LANES, tiles.shape[1]), np.float32)
    results = np.zeros((5, BATCH_SIZE), np.float32)
    gathered_labels, changed_indices = np.empty(BATCH_SIZE, np.int32), np.empty(BATCH_SIZE, np.int64)
    moved_count = 0
    for start in range(0, row_count, BATCH_SIZE):
        batch_size = min(BATCH_SIZE, row_count - start)
        batch_rows = rows[start : start + batch_size]
        if not scan_all:
            fill_tiles(values, batch_rows, layout, gathered_tiles)
        batch_tiles = tiles[start // FLOAT32_LANES :] if scan_all else gathered_tiles
        find_two_nearest(
            batch_tiles[: (batch_size + FLOAT32_LANES - 1) // FLOAT32_LANES], packed_centroids, layout, results
        )
        fill_margin_lower_bounds(results, layout, max_centroid_norm)
        if scan_all:
            for r in range(np.uint64(batch_size)):
                margins[np.uint64(start) + r] = results[MARGIN, r]
        else:
            for r in range(np.uint64(batch_size)):
                margins[np.uint64(batch_rows[r])] = results[MARGIN, r]
                gathered_labels[r] = labels[np.uint64(batch_rows[r])]
        batch_labels = labels[start : start + batch_size] if scan_all else gathered_labels[:batch_size]
        for change in range(find_changed_or_ambiguous_rows(results, batch_labels, changed_indices)):
            index = changed_indices[change]
            row, label = start + index if scan_all else batch_rows[index], np.int32(results[BEST_CENTROID, index])
            if not results[MARGIN, index] > 0 and not layout.has_exact_costs:
                label = np.int32(
                    find_nearest_centroid(values, row, scaled_centroids, not np.isnan(max_centroid_norm), space)
                )
            if label != labels[row]:
                # `rows` holds both lists: the write index of moved rows never passes the read index of stale rows.
                rows[moved_count], old_labels[moved_count], labels[row] = row, labels[row], label
                moved_count += 1
    return moved_count


class Shard:
    """The K-Means state of a range of rows. `labels` is updated in place."""

    def __init__(self, partition: Points, labels: LabelArray, layout: Float32Layout, storage: NDArray[Any]) -> None:
        """`storage` receives the rounded rows: float32 tiles, or int16 records. `ColumnPoints` need neither."""
        self._partition, self._space, self._labels = partition, partition.space, labels
        self._layout, self._storage = layout, storage
        self._weights = np.empty(0) if partition.weights is None else partition.weights.copy()
        if isinstance(partition, ColumnPoints):
            self._is_complete, self._joint_codes = True, compute_joint_codes(partition)
        elif storage.dtype == np.int32:
            self._residual = fill_records(values := partition.blocks[0], layout.origin, layout.factor, storage)
            self._is_complete = not np.isnan(values[np.isnan(storage.view(np.float32)[:, NORM])]).any()
        else:
            self._is_complete = fill_tiles(partition.blocks[0], np.arange(len(labels)), layout, storage)
        self._margins = np.zeros(len(labels), np.float32)
        self._has_incremental_sums = False
        self.centroid_sums = np.empty((0, 0))

    def assign_rows(self, centroids: CentroidState) -> tuple[IndexArray, LabelArray]:
        """Assign each row to its nearest centroid. Return the moved rows and their previous labels."""
        rows, old_labels = np.empty(len(self._labels), np.int64), np.empty(len(self._labels), np.int32)
        _, scaled, packed, max_norm, decrements = centroids
        assignment = Assignment(decrements, self._labels, self._margins, rows, old_labels)
        if isinstance(packed, Int16Centroids):
            moved_count = reassign_quantized_rows(
                self._partition.blocks[0], self._storage, self._residual, self._space, scaled, packed, assignment
            )
        elif isinstance(self._partition, ColumnPoints):
            moved_count = reassign_column_rows(
                self._partition.addresses, self._layout, self._space, scaled, packed, max_norm, assignment
            )
        else:
            moved_count = _reassign_rows_and_count_moved(
                self._partition.blocks[0],
                self._storage,
                self._layout,
                self._space,
                scaled,
                packed,
                max_norm,
                assignment,
            )
        return rows[:moved_count], old_labels[:moved_count]

    def run_iteration(self, centroids: CentroidState, in_row_order: bool) -> int:
        """Reassign the rows and update `centroid_sums`. Return the number of moved rows."""
        moved_rows, old_labels = self.assign_rows(centroids)
        # An incremental update cannot detect that a column has only missing values left.
        needs_exact_sums = in_row_order or not self._is_complete
        if not len(centroids.margin_decrements) or len(moved_rows) > (
            0 if needs_exact_sums else len(self._labels) // 4
        ):
            self.recompute_sums(len(centroids.values))
        elif len(moved_rows):
            self._update_centroid_sums(moved_rows, self._labels[moved_rows], old_labels)
            self._has_incremental_sums = True
        return len(moved_rows)

    def find_near_ties(self) -> Mask:
        """Return the mask of the rows that may be equally near to two centroids."""
        return ~(self._margins > 0)

    def recompute_sums(self, k: int) -> None:
        self.centroid_sums = np.zeros((k, get_sums_length(self._space)))
        self._update_centroid_sums(np.arange(len(self._labels)), self._labels, self._labels[:0])
        self._has_incremental_sums = False

    def recompute_sums_if_inexact(self) -> None:
        """Recompute `centroid_sums` if incremental updates have accumulated rounding error in them."""
        if self._has_incremental_sums:
            self.recompute_sums(len(self.centroid_sums))

    def _update_centroid_sums(self, rows: IndexArray, new_labels: LabelArray, old_labels: LabelArray) -> None:
        if isinstance(self._partition, ColumnPoints):
            update_cluster_sums_with_columns(
                self._partition.addresses,
                self._joint_codes,
                rows,
                new_labels,
                old_labels,
                self._space.category_counts,
                self.centroid_sums,
            )
            return
        update_cluster_sums_with_rows(
            self._partition.blocks[0],
            self._weights,
            rows,
            new_labels,
            old_labels,
            self._space.category_counts,
            self._is_complete,
            self.centroid_sums,
        )


def choose_shard_size(points: Points, k: int) -> int:
    """Return the rows per shard. It ignores the thread count, so that results do not depend on it."""
    work_per_row = (points.column_count + 4) * (k + 8)
    row_count = max(len(points) // _DEFAULT_SHARD_COUNT + 1, _MIN_SHARD_WORK // work_per_row)
    # Each shard has its own centroid sums, which must stay small relative to its rows.
    min_rows = max(MAX_ROWS_FOR_ORDERED_SUMS, k * get_sums_length(points.space) // points.column_count)
    row_count = max(row_count, min(64 * k, len(points) // 4))
    return max(min(row_count, _MAX_SHARD_WORK // work_per_row), min_rows)
