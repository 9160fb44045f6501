"""OneR (Holte 1993): the best rule on a single column, with Weka's buckets and tie-breaking."""

from typing import NamedTuple

import numpy as np

from flowtool.jit.decorators import compile_kernel
from flowtool.learn.training_set import TrainingSet
from flowtool.utils.parallel import ProgressCallback, map_columns
from flowtool.utils.typing import FloatArray, IndexArray


class OneRule(NamedTuple):
    column: int
    thresholds: FloatArray
    """The boundaries between the buckets of a numeric column. A value equal to one belongs to the upper bucket."""
    classes: IndexArray
    """The class of each label or bucket, followed by that of a missing value."""
    has_missing: bool
    correct_weight: float


def fit_one_rule(
    training_set: TrainingSet, min_bucket_weight: float, fallback_class: int, progress_callback: ProgressCallback
) -> OneRule:
    """Return the rule with the most correct rows. A branch without training rows predicts `fallback_class`."""
    class_codes, class_count = training_set.targets.astype(np.int64), training_set.class_count

    def fit_column(column: int) -> OneRule:
        values, branch_count = training_set.features.values[column], int(training_set.features.label_counts[column])
        is_missing, thresholds, branches = np.isnan(values), np.empty(0), values
        if not branch_count:
            rows = training_set.features.sort_rows(column)
            thresholds = _find_thresholds(
                values[rows], class_codes[rows], training_set.weights[rows], class_count, min_bucket_weight
            )
            branches, branch_count = np.zeros(len(values)), len(thresholds) + 1
            branches[rows] = np.searchsorted(thresholds, values[rows], "right")
        cells = np.where(is_missing, branch_count, branches).astype(np.int64) * class_count + class_codes
        counts = np.bincount(cells, training_set.weights, (branch_count + 1) * class_count).reshape(-1, class_count)
        classes = np.where(counts.any(axis=1), counts.argmax(axis=1), fallback_class)
        return OneRule(column, thresholds, classes, bool(is_missing.any()), float(counts.max(axis=1).sum()))

    columns = range(training_set.features.column_count)
    return max(map_columns(fit_column, columns, len(class_codes), progress_callback), key=lambda r: r.correct_weight)


@compile_kernel
def _find_thresholds(
    sorted_values: FloatArray, class_codes: IndexArray, weights: FloatArray, class_count: int, min_bucket_weight: float
) -> FloatArray:
    row_count = len(sorted_values)
    thresholds, threshold_count = np.empty(row_count), 0
    bucket, group = np.zeros(class_count), np.zeros(class_count)
    start, bucket_start, previous_class = 0, 0, -1
    while start <= row_count:
        # A group is the rows of one distinct value. An empty last group closes the last bucket.
        end = start
        while end < row_count and sorted_values[end] == sorted_values[start]:
            group[class_codes[end]] += weights[end]
            end += 1
        bucket_class, group_class = 0, 0
        for code in range(class_count):
            bucket_class = code if bucket[code] > bucket[bucket_class] else bucket_class
            group_class = code if group[code] > group[group_class] else group_class
        is_closed = start == row_count or (group_class != bucket_class and bucket[bucket_class] >= min_bucket_weight)
        if is_closed:
            if previous_class >= 0 and previous_class != bucket_class:
                lower, upper = sorted_values[bucket_start - 1], sorted_values[bucket_start]
                midpoint = (lower + upper) / 2
                thresholds[threshold_count] = midpoint if midpoint > lower else upper
                threshold_count += 1
            bucket_start, previous_class = start, bucket_class
        for code in range(class_count):
            bucket[code] = group[code] + (0.0 if is_closed else bucket[code])
            group[code] = 0
        start = max(end, start + 1)
    return thresholds[:threshold_count]
