"""Per-cluster sufficient statistics, which are additive across shards and give the means and modes.

Each cluster has one row of sums: the weighted sum of each column, the missing weight of each column, the
weight of each category of each nominal column, the total weight, and the count of rows of nonzero weight.
"""

import numpy as np

from flowtool.cluster.points import Space
from flowtool.jit.decorators import compile_kernel
from flowtool.jit.simd_float32 import prefetch_range
from flowtool.utils.typing import FloatArray, IndexArray, LabelArray

WEIGHT_INDEX, COUNT_INDEX = -2, -1


def get_sums_length(space: Space) -> int:
    return 2 * len(space.offset) + int(space.category_counts.sum()) + 2


@compile_kernel
def update_cluster_sums_with_rows(
    values: FloatArray,
    weights: FloatArray,
    rows: IndexArray,
    new_labels: LabelArray,
    old_labels: LabelArray,
    category_counts: IndexArray,
    is_complete: bool | np.bool_,
    sums: FloatArray,
) -> None:
    """Add `values[rows[i]]` to `sums[new_labels[i]]` and subtract it from `sums[old_labels[i]]`.

    `weights` and `old_labels` may be empty. `is_complete` means that `values` has no NaN.
    """
    column_count = np.uint64(values.shape[1])
    nominal_columns = np.empty(column_count, np.uint64)
    category_offsets = np.empty(column_count, np.uint64)
    offset = column_count + column_count
    numeric_columns, nominal_count = np.empty(column_count, np.uint64), 0
    for j in range(column_count):
        if category_counts[j]:
            nominal_columns[nominal_count], category_offsets[nominal_count] = j, offset
            offset += np.uint64(category_counts[j])
            nominal_count += 1
        else:
            numeric_columns[np.int64(j) - nominal_count] = j
    for i in range(len(rows)):
        row = np.uint64(rows[i])
        if i + 8 < len(rows):
            prefetch_range(values, rows[i + 8] * values.shape[1], min(values.shape[1], 64))
        for is_removal in range(2 if len(old_labels) else 1):
            cluster, sign = (np.uint32(old_labels[i]), -1.0) if is_removal else (np.uint32(new_labels[i]), 1.0)
            weight = sign * weights[row] if len(weights) else sign
            if not is_complete:
                for j in range(column_count):
                    is_missing = np.isnan(values[row, j])
                    sums[cluster, column_count + j if is_missing else j] += (
                        weight if is_missing else weight * values[row, j]
                    )
            elif nominal_count:
                for n in range(values.shape[1] - nominal_count):
                    sums[cluster, numeric_columns[n]] += weight * values[row, numeric_columns[n]]
            else:
                for j in range(column_count):
                    sums[cluster, j] += weight * values[row, j]
            for n in range(nominal_count):
                category = values[row, nominal_columns[n]]
                if category >= 0:
                    sums[cluster, category_offsets[n] + np.uint64(np.int64(category))] += weight
            sums[cluster, offset] += weight
            sums[cluster, offset + np.uint64(1)] += sign if weight else 0.0


@compile_kernel
def compute_means_and_modes(sums: FloatArray, space: Space) -> FloatArray:
    """Return the centroids for `sums`: the mean of each numeric column and the mode of each nominal one.

    The first category wins a tie. A mode is NaN if the missing values outweigh it.
    """
    column_count = len(space.offset)
    centroids = np.empty((len(sums), column_count))
    for cluster in range(len(sums)):
        cluster_sums = sums[cluster]
        offset = 2 * column_count
        for j in range(column_count):
            missing_weight = cluster_sums[column_count + j]
            if space.category_counts[j]:
                mode = 0
                for category in range(space.category_counts[j]):
                    mode = category if cluster_sums[offset + category] > cluster_sums[offset + mode] else mode
                centroids[cluster, j] = np.nan if missing_weight > cluster_sums[offset + mode] else mode
                offset += space.category_counts[j]
            else:
                present_weight = cluster_sums[WEIGHT_INDEX] - missing_weight
                centroids[cluster, j] = cluster_sums[j] / present_weight if present_weight > 0 else np.nan
    return centroids
