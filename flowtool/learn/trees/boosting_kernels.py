"""The passes over all rows that gradient boosting makes for each tree."""

import numpy as np

from flowtool.jit.decorators import compile_kernel
from flowtool.jit.vector_math import compute_exp
from flowtool.utils.typing import FloatArray, IndexArray, LabelArray

_MIN_HESSIAN = 1e-6
_MAX_SCORE = 700.0


@compile_kernel
def apply_sigmoid(scores: FloatArray, probabilities: FloatArray) -> None:
    for row in range(len(scores)):
        probabilities[row] = 1 / (1 + compute_exp(min(-scores[row], _MAX_SCORE)))


@compile_kernel
def fill_row_statistics(
    targets: FloatArray, predictions: FloatArray, weights: FloatArray, is_log_loss: bool, statistics: FloatArray
) -> None:
    """Fill `statistics` [row, (hessian, negative gradient)]."""
    for row in range(len(targets)):
        curvature = max(predictions[row] * (1 - predictions[row]), _MIN_HESSIAN) if is_log_loss else 1.0
        statistics[row, 0] = weights[row] * curvature
        statistics[row, 1] = weights[row] * (targets[row] - predictions[row])


@compile_kernel
def add_leaf_steps(
    rows: LabelArray, starts: IndexArray, ends: IndexArray, steps: FloatArray, weights: FloatArray, scores: FloatArray
) -> FloatArray:
    """Add each leaf's step to the `scores` of its range of `rows`. Return the total weight of each leaf."""
    leaf_weights = np.empty(len(steps))
    for leaf in range(len(steps)):
        leaf_weight = 0.0
        for index in range(starts[leaf], ends[leaf]):
            row = np.uint32(rows[np.uint64(index)])
            scores[row] += steps[leaf]
            leaf_weight += weights[row]
        leaf_weights[leaf] = leaf_weight
    return leaf_weights
