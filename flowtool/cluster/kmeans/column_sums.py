"""The centroid sums and the costs of `ColumnPoints`, rounded exactly as those of a matrix."""

from typing import NamedTuple

import numpy as np

from flowtool.cluster.column_points import ColumnPoints
from flowtool.cluster.kmeans.centroid_sums import COUNT_INDEX, WEIGHT_INDEX
from flowtool.cluster.points import Space
from flowtool.jit.decorators import compile_kernel
from flowtool.jit.simd_float32 import load_float64_at_address, load_uint8_at_address
from flowtool.utils.typing import ByteArray, FloatArray, IndexArray, LabelArray

_JOINT_SIZE = 256
_ROWS_PER_CHUNK = 1024


class JointCodes(NamedTuple):
    """Several nominal columns in each byte, so that one increment counts all their categories.

    The category of column j is `codes[joint_indices[j]] // divisors[j] % category_counts[j]`.
    """

    codes: ByteArray
    """[joint column, row]"""
    joint_indices: IndexArray
    divisors: IndexArray


def compute_joint_codes(points: ColumnPoints) -> JointCodes:
    joint_indices, divisors = np.zeros((2, points.column_count), np.int64)
    joint_count, joint_size = 0, _JOINT_SIZE + 1
    for j, category_count in enumerate(points.space.category_counts.tolist()):
        if category_count:
            if joint_size * category_count > _JOINT_SIZE:
                joint_count, joint_size = joint_count + 1, 1
            joint_indices[j], divisors[j], joint_size = joint_count - 1, joint_size, joint_size * category_count
    joint_codes = JointCodes(np.zeros((joint_count, len(points)), np.uint8), joint_indices, divisors)
    _fill_joint_codes(points.addresses, joint_codes)
    return joint_codes


@compile_kernel
def _fill_joint_codes(addresses: IndexArray, joint_codes: JointCodes) -> None:
    for j in range(len(addresses)):
        address, divisor, codes = addresses[j], joint_codes.divisors[j], joint_codes.codes[joint_codes.joint_indices[j]]
        for row in range(len(codes) if divisor else 0):
            codes[row] += load_uint8_at_address(address, row) * divisor


@compile_kernel
def update_cluster_sums_with_columns(
    addresses: IndexArray,
    joint_codes: JointCodes,
    rows: IndexArray,
    new_labels: LabelArray,
    old_labels: LabelArray,
    category_counts: IndexArray,
    sums: FloatArray,
) -> None:
    """Add `rows[i]` to `sums[new_labels[i]]` and subtract it from `sums[old_labels[i]]`. `old_labels` may be empty."""
    has_old_labels, offset = len(old_labels) > 0, 2 * len(addresses)
    counts = np.zeros((len(joint_codes.codes), len(sums), _JOINT_SIZE), np.int32)
    for joint_index in range(len(counts)):
        codes, joint_counts = joint_codes.codes[joint_index], counts[joint_index]
        for i in range(len(rows)):
            code = codes[np.uint64(rows[i])]
            joint_counts[np.uint32(new_labels[i]), code] += 1
            if has_old_labels:
                joint_counts[np.uint32(old_labels[i]), code] -= 1
    for j in range(len(addresses)):
        address, divisor, category_count = addresses[j], joint_codes.divisors[j], category_counts[j]
        for i in range(0 if category_count else len(rows)):
            value = load_float64_at_address(address, rows[i])
            sums[np.uint32(new_labels[i]), j] += value
            if has_old_labels:
                sums[np.uint32(old_labels[i]), j] -= value
        joint_index = joint_codes.joint_indices[j]
        for cluster in range(len(sums) if category_count else 0):
            for joint_code in range(_JOINT_SIZE):
                count = counts[joint_index, cluster, joint_code]
                if count:
                    category = joint_code // divisor % category_count
                    sums[cluster, offset + category] += count
        offset += category_count
    for cluster in range(len(sums)):
        row_count = 0
        for joint_code in range(_JOINT_SIZE):
            row_count += counts[0, cluster, joint_code]
        sums[cluster, WEIGHT_INDEX] += row_count
        sums[cluster, COUNT_INDEX] += row_count


@compile_kernel
def _fill_assigned_costs(
    addresses: IndexArray, labels: LabelArray, scaled_centroids: FloatArray, space: Space, costs: FloatArray
) -> None:
    targets = np.empty(_ROWS_PER_CHUNK)
    for start in range(0, len(labels), _ROWS_PER_CHUNK):
        chunk_labels, chunk_costs = labels[start : start + _ROWS_PER_CHUNK], costs[start : start + _ROWS_PER_CHUNK]
        for j in range(len(addresses)):
            address, offset, scale, mismatch_cost = (
                addresses[j],
                space.offset[j],
                space.scale[j],
                space.mismatch_costs[j],
            )
            column_centroids = scaled_centroids[j]
            for r in range(len(chunk_labels)):
                targets[r] = column_centroids[np.uint32(chunk_labels[r])]
            if space.category_counts[j]:
                for r in range(len(chunk_costs)):
                    chunk_costs[r] += 0.0 if load_uint8_at_address(address, start + r) == targets[r] else mismatch_cost
            else:
                for r in range(len(chunk_costs)):
                    difference = (load_float64_at_address(address, start + r) - offset) / scale - targets[r]
                    chunk_costs[r] += difference * difference


def compute_column_costs(points: ColumnPoints, centroids: FloatArray, labels: LabelArray) -> FloatArray:
    """Return what `distance.compute_assigned_costs` does, for `centroids` without missing values."""
    costs = np.zeros(len(points))
    _fill_assigned_costs(points.addresses, labels, points.space.scale_values(centroids).T.copy(), points.space, costs)
    return costs
