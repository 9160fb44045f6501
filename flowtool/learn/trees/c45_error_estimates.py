"""C4.5's pessimistic error estimates, and the detection of a multiway split that pruning is certain to remove."""

import math

from flowtool.jit.decorators import compile_inline, compile_kernel
from flowtool.learn.trees.tree import WEKA_EPSILON
from flowtool.utils.typing import FloatArray, IndexArray

LOWER_BOUND_FACTOR = 0.9
"""No leaf's estimate is below this fraction of that of a pure leaf of the same weight."""


@compile_inline
def estimate_leaf_errors(weight: float, error_weight: float, confidence: float, z: float) -> float:
    """Return the upper confidence limit of a leaf's errors. `z` is the normal quantile of `1 - confidence`."""
    if weight < WEKA_EPSILON:
        return 0.0
    errors = max(error_weight, 1.0)
    if errors + 0.5 >= weight:
        added_errors = max(weight - errors, 0.0)
    else:
        rate = (errors + 0.5) / weight
        deviation = math.sqrt(rate / weight - rate * rate / weight + z * z / (4 * weight * weight))
        added_errors = (rate + z * z / (2 * weight) + z * deviation) / (1 + z * z / weight) * weight - errors
    if error_weight < 1:
        base = weight * (1 - confidence ** (1 / weight))
        added_errors = base + error_weight * (added_errors - base)
    return error_weight + added_errors


@compile_kernel
def find_raisable_branch(
    label_weights: FloatArray,
    codes: IndexArray,
    known_weights: FloatArray,
    class_weights: FloatArray,
    node_weight: float,
    error_weight: float,
    confidence: float,
    z: float,
) -> int:
    """Return the code of a multiway split's heaviest branch if pruning will remove the split, or else -1.

    The estimate of a pure leaf is concave in its weight, so one pure leaf for each branch bounds the estimate of any
    subtrees from below. If that bound exceeds the node's own estimate, the node will become a leaf or be replaced by
    its heaviest branch, and the other branches need not be grown. `label_weights` is [code, class], for `codes`.
    """
    known_weight = 0.0
    for label in range(len(class_weights)):
        known_weight += known_weights[label]
    lower_bound, branch_errors, heaviest_code, heaviest_weight = 0.0, 0.0, -1, 0.0
    for code in codes:
        fraction, weight, majority_weight = 0.0, 0.0, 0.0
        for label in range(len(class_weights)):
            fraction += label_weights[code, label] / known_weight
        for label in range(len(class_weights)):
            missing_weight = (class_weights[label] - known_weights[label]) * fraction * (fraction > WEKA_EPSILON)
            weight += label_weights[code, label] + missing_weight
            majority_weight = max(majority_weight, label_weights[code, label] + missing_weight)
        lower_bound += LOWER_BOUND_FACTOR * estimate_leaf_errors(weight, 0.0, confidence, z)
        branch_errors += weight - majority_weight
        if heaviest_weight - weight < WEKA_EPSILON:
            heaviest_code, heaviest_weight = code, weight
    # Collapsing precedes pruning and counts the errors of all branches, so the split must clearly reduce them.
    is_collapsible = error_weight - branch_errors < 0.01 + 100 * WEKA_EPSILON * len(codes)
    if is_collapsible or lower_bound < estimate_leaf_errors(node_weight, error_weight, confidence, z):
        return -1
    return heaviest_code
