"""Weighted statistics of feature columns, for imputation and scaling."""

from typing import NamedTuple

import numpy as np

from flowtool.learn.training_set import TrainingSet
from flowtool.utils.parallel import ProgressCallback, map_columns
from flowtool.utils.typing import FloatArray, IndexArray


class ColumnSummary(NamedTuple):
    fill_value: float
    """The mean, or the code of the most frequent label."""
    deviation: float
    """The standard deviation of a numeric column after imputation. Exactly 0 if it is constant."""
    minimum: float
    maximum: float
    label_weights: FloatArray
    """The weight of each label, followed by that of the missing values. Empty for a numeric column."""


def compute_variance_divisor(weights: FloatArray) -> float:
    total_weight = float(weights.sum())
    return total_weight - 1 if total_weight > 1 + 1e-9 else total_weight


def convert_to_label_indices(values: FloatArray, label_count: int) -> IndexArray:
    """Return the codes in `values` as integers, with `label_count` for a missing value."""
    return np.fmin(values, label_count).astype(np.int64)


def summarize_column(values: FloatArray, label_count: int, weights: FloatArray) -> ColumnSummary:
    if label_count:
        label_weights = np.bincount(convert_to_label_indices(values, label_count), weights, label_count + 1)
        return ColumnSummary(float(label_weights[:-1].argmax()), 0, 0, label_count - 1, label_weights.astype(float))
    divisor = compute_variance_divisor(weights)
    if not (is_present := ~np.isnan(values) & (weights > 0)).all():
        values, weights = values[is_present], weights[is_present]
    minimum, maximum = (float(values.min()), float(values.max())) if len(values) else (0.0, 0.0)
    if minimum == maximum:
        return ColumnSummary(minimum, 0, minimum, maximum, np.empty(0))
    mean = float(np.einsum("i,i", values, weights) / weights.sum())
    differences = values - mean
    variance = float(np.einsum("i,i,i", differences, differences, weights)) / divisor
    return ColumnSummary(mean, variance**0.5, minimum, maximum, np.empty(0))


def summarize_columns(training_set: TrainingSet, progress_callback: ProgressCallback) -> list[ColumnSummary]:
    features = training_set.features
    return map_columns(
        lambda j: summarize_column(features.values[j], int(features.label_counts[j]), training_set.weights),
        range(features.column_count),
        features.row_count,
        progress_callback,
    )
