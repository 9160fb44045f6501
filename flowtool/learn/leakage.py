"""Detect target leakage: a single column that determines the target."""

import numpy as np

from flowtool.learn.training_set import TrainingSet
from flowtool.utils.parallel import ProgressCallback

_SAMPLE_SIZE = 3000
_MAX_CLASS_CHANGE_RATIO = 0.025
_MAX_VARIANCE_RATIO = 0.002
_MIN_EXPECTED_CHANGE_COUNT = 10
"""With fewer changes of the target between neighbors in random order, chance could explain their absence."""


def find_leaking_columns(training_set: TrainingSet, progress_callback: ProgressCallback) -> list[int]:
    """Return the indices of the columns that alone predict the target almost perfectly.

    When rows are sorted by such a column, neighbors differ in their target far less than in random order. This holds
    for labels, for nonlinear relations and for a column that is missing in exactly one class.
    """
    row_count = training_set.features.row_count
    sample = training_set.take_rows(np.random.default_rng(0).choice(row_count, min(row_count, _SAMPLE_SIZE), False))
    targets = sample.targets
    if sample.class_count:
        proportions = np.bincount(targets.astype(np.intp)) / len(targets)
        pair_cost, max_ratio = float(1 - proportions @ proportions), _MAX_CLASS_CHANGE_RATIO
        boundary_count = int(np.count_nonzero(proportions)) - 1
    else:
        pair_cost, max_ratio, boundary_count = 2 * float(targets.var()), _MAX_VARIANCE_RATIO, 0
    indices = []
    for index, values in enumerate(sample.features.values):
        progress_callback()
        order = np.argsort(values, kind="stable")
        differences, unavoidable_cost = np.diff(targets[order]), boundary_count
        if sample.features.label_counts[index]:
            # The order of the labels is arbitrary, so only rows with the same label are neighbors.
            differences, unavoidable_cost = differences[np.diff(np.nan_to_num(values[order], nan=-1)) == 0], 0
        cost = np.count_nonzero(differences) if sample.class_count else differences @ differences
        expected_cost = len(differences) * pair_cost
        is_significant = (expected_cost if sample.class_count else len(differences)) >= _MIN_EXPECTED_CHANGE_COUNT
        if is_significant and cost - unavoidable_cost < max_ratio * expected_cost:
            indices.append(index)
    return indices
