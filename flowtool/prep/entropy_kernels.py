"""Kernels for the entropies of supervised discretization and attribute selection."""

import math

import numpy as np
from numpy.typing import NDArray

from flowtool.jit.decorators import compile_inline, compile_kernel
from flowtool.utils.typing import FloatArray, LabelArray

_LN_2 = math.log(2)


@compile_inline
def _xlogx(weight: float) -> float:
    return weight * math.log(weight) if weight > 0 else 0.0


@compile_inline
def _compute_entropy(weights: FloatArray) -> float:
    """Return the entropy in bits of the distribution that is proportional to `weights`."""
    total = xlogx_sum = 0.0
    for weight in weights:
        total += weight
        xlogx_sum += _xlogx(weight)
    return (_xlogx(total) - xlogx_sum) / (total * _LN_2) if total > 0 else 0.0


@compile_kernel
def find_mdl_split(
    values: FloatArray, classes: LabelArray, weights: FloatArray, class_count: int, counts_candidates: bool
) -> int:
    """Return how many of the sorted `values` are below the cut of least class entropy, or 0 if MDL rejects it.

    Naming the cut costs log2 of the number of candidate cuts if `counts_candidates`, or else of the weight - 1.
    """
    row_count = len(values)
    totals, sides, best_sides = np.zeros(class_count), np.zeros((2, class_count)), np.zeros((2, class_count))
    total_weight = 0.0
    for row in range(row_count):
        totals[classes[row]] += weights[row]
        sides[1, classes[row]] += weights[row]
        total_weight += weights[row]
    best_entropy = prior_entropy = _compute_entropy(totals)
    best_split = candidate_count = 0
    for row in range(row_count - 1):
        sides[0, classes[row]] += weights[row]
        sides[1, classes[row]] -= weights[row]
        if values[row] == values[row + 1]:
            continue
        candidate_count += 1
        # The minimum is never between two unique values of one class (Fayyad and Irani, 1992).
        if (
            classes[row] == classes[row + 1]
            and (row == 0 or values[row - 1] < values[row])
            and (row + 2 == row_count or values[row + 1] < values[row + 2])
        ):
            continue
        xlogx_sum = 0.0
        for side in range(2):
            side_weight = 0.0
            for label in range(class_count):
                xlogx_sum += _xlogx(sides[side, label])
                side_weight += sides[side, label]
            xlogx_sum -= _xlogx(side_weight)
        entropy = -xlogx_sum / (total_weight * _LN_2)
        if entropy < best_entropy:
            best_entropy, best_split = entropy, row + 1
            for label in range(class_count):
                best_sides[0, label], best_sides[1, label] = sides[0, label], sides[1, label]
    if best_split == 0:
        return 0
    present_count = 0
    lower_entropy, upper_entropy = _compute_entropy(best_sides[0]), _compute_entropy(best_sides[1])
    description_length = math.log2(candidate_count if counts_candidates else max(1, int(total_weight) - 1))
    for label in range(class_count):
        present_count += totals[label] > 0
        description_length += (best_sides[0, label] > 0) * lower_entropy + (best_sides[1, label] > 0) * upper_entropy
    # This is log2(3 ** k - 2), which does not overflow with many classes.
    description_length += present_count * math.log2(3.0) + math.log2(1 - 2 * math.pow(3.0, -present_count))
    description_length -= present_count * prior_entropy
    return best_split if prior_entropy - best_entropy > description_length / total_weight else 0


@compile_kernel
def compute_pair_entropies(
    codes: NDArray[np.int32],
    label_counts: NDArray[np.int64],
    other_codes: LabelArray,
    other_label_count: int,
    weights: FloatArray,
    totals_include_missing: bool,
) -> FloatArray:
    """Return H(a), H(b) and H(a, b) for each column a of `codes` [column, row], where b is `other_codes`.

    The weight of missing labels (-1) is spread over the labels in proportion to their totals. Those totals
    count the rows that miss only the other column if `totals_include_missing`.
    """
    entropies = np.zeros((3, len(codes)))
    for column in range(len(codes)):
        label_count = label_counts[column]
        counts = np.zeros((label_count + 1, other_label_count + 1))  # index -1 is the missing label
        for row in range(len(weights)):
            counts[codes[column, row], other_codes[row]] += weights[row]
        totals, other_totals = np.zeros(label_count), np.zeros(other_label_count)
        complete_weight = 0.0
        for i in range(label_count):
            for j in range(other_label_count):
                totals[i] += counts[i, j]
                other_totals[j] += counts[i, j]
                complete_weight += counts[i, j]
        if complete_weight == 0:
            continue
        total = other_total = complete_weight
        if totals_include_missing:
            for i in range(label_count):
                totals[i] += counts[i, -1]
                total += counts[i, -1]
            for j in range(other_label_count):
                other_totals[j] += counts[-1, j]
                other_total += counts[-1, j]
        marginal, other_marginal = np.zeros(label_count), np.zeros(other_label_count)
        joint = np.zeros(label_count * other_label_count)
        for i in range(label_count):
            for j in range(other_label_count):
                weight = (
                    counts[i, j]
                    + totals[i] / total * counts[-1, j]
                    + other_totals[j] / other_total * counts[i, -1]
                    + counts[i, j] / complete_weight * counts[-1, -1]
                )
                marginal[i] += weight
                other_marginal[j] += weight
                joint[i * other_label_count + j] = weight
        entropies[0, column] = _compute_entropy(marginal)
        entropies[1, column] = _compute_entropy(other_marginal)
        entropies[2, column] = _compute_entropy(joint)
    return entropies
