"""The sums of `centroid_values` for long, unweighted blocks. Unlike `np.bincount`, they run in parallel."""

import numpy as np

from flowtool.jit.decorators import compile_kernel
from flowtool.utils.typing import FloatArray, IndexArray, LabelArray


@compile_kernel
def sum_numbers_by_group(values: FloatArray, groups: IndexArray, sizes: FloatArray) -> FloatArray:
    """Return the sum and the count of the non-missing `values` in each group, of `sizes` rows in all."""
    result = np.zeros((2, len(sizes)))
    for group in range(len(sizes)):
        result[1, group] = sizes[group]
    for row in range(len(values)):
        if np.isnan(values[row]):
            result[1, np.uint64(groups[row])] -= 1
        else:
            result[0, np.uint64(groups[row])] += values[row]
    return result


@compile_kernel
def count_labels_by_group(codes: LabelArray, groups: IndexArray, group_count: int, key_count: int) -> IndexArray:
    """Return the row count of each key `(code + 1) * group_count + group`."""
    counts = np.zeros(key_count + group_count, np.int64)  # a column without labels has the unseen code 1
    for row in range(len(codes)):
        counts[np.uint64((codes[row] + 1) * group_count + groups[row])] += 1
    return counts
