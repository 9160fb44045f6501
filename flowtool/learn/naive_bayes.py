"""Naive Bayes with Weka's estimators: Laplace counts for labels, and a normal distribution over rounded numbers.

A column's statistics have one row per label, or the rows `MEAN` to `PRECISION`, and one column per class.
"""

import math
from collections.abc import Sequence

import numpy as np

from flowtool.jit.decorators import compile_inline, compile_kernel
from flowtool.learn.training_set import Features, TrainingSet
from flowtool.utils.parallel import ProgressCallback, map_columns, map_parallel, split_range
from flowtool.utils.typing import FloatArray, IndexArray

MEAN, DEVIATION, WEIGHT, PRECISION = range(4)
NUMERIC_STATISTIC_COUNT = 4

DEFAULT_PRECISION = 0.01
MIN_LIKELIHOOD = 1e-75
_MAX_LIKELIHOOD = 1e75
_CHUNK_CELL_COUNT = 400_000
_CACHE_SIZE = 512


def fit_column_statistics(
    training_set: TrainingSet, weka_compatible: bool, progress_callback: ProgressCallback
) -> list[FloatArray]:
    """A class without values in a numeric column gets the distribution of all rows, or in Weka a spike at 0."""
    class_codes, weights, class_count = training_set.targets, training_set.weights, training_set.class_count

    def fit_column(column: int) -> FloatArray:
        values = training_set.features.values[column]
        if label_count := training_set.features.label_counts[column]:
            counts = np.ones((label_count, class_count))
            _add_label_weights(values, class_codes, weights, counts)
            return counts
        statistics = np.zeros((NUMERIC_STATISTIC_COUNT, class_count))
        _fit_normal_distributions(values, np.sort(values), class_codes, weights, statistics)
        if not weka_compatible and statistics[WEIGHT].any():
            mean = np.average(statistics[MEAN], weights=statistics[WEIGHT])
            variances = statistics[DEVIATION] ** 2 + (statistics[MEAN] - mean) ** 2
            statistics[MEAN, statistics[WEIGHT] == 0] = mean
            statistics[DEVIATION, statistics[WEIGHT] == 0] = np.average(variances, weights=statistics[WEIGHT]) ** 0.5
        return statistics

    return map_columns(fit_column, range(training_set.features.column_count), len(weights), progress_callback)


@compile_kernel
def _add_label_weights(values: FloatArray, class_codes: FloatArray, weights: FloatArray, counts: FloatArray) -> None:
    for row in range(len(values)):
        if not math.isnan(values[row]):
            counts[int(values[row]), int(class_codes[row])] += weights[row]


@compile_kernel
def _fit_normal_distributions(
    values: FloatArray, sorted_values: FloatArray, class_codes: FloatArray, weights: FloatArray, statistics: FloatArray
) -> None:
    gap_sum, gap_count = 0.0, 0
    for row in range(1, len(values)):
        gap = sorted_values[row] - sorted_values[row - 1]
        gap_sum += gap if gap > 0 else 0.0
        gap_count += gap > 0
    precision = gap_sum / gap_count if gap_count else DEFAULT_PRECISION
    # The squares are taken about the least value, because they would cancel for numbers such as timestamps.
    origin = sorted_values[0]
    for row in range(len(values)):
        if not math.isnan(values[row]):
            value, code = np.rint(values[row] / precision) * precision, int(class_codes[row])
            statistics[WEIGHT, code] += weights[row]
            statistics[MEAN, code] += weights[row] * value
            statistics[DEVIATION, code] += weights[row] * (value - origin) ** 2
    for code in range(statistics.shape[1]):
        weight, deviation = statistics[WEIGHT, code], 0.0
        if weight > 0:
            statistics[MEAN, code] /= weight
            deviation = math.sqrt(abs(statistics[DEVIATION, code] / weight - (statistics[MEAN, code] - origin) ** 2))
        statistics[DEVIATION, code] = max(deviation, precision / 6)
        statistics[PRECISION, code] = precision


def predict_probabilities(
    features: Features, priors: FloatArray, statistics: Sequence[FloatArray], progress_callback: ProgressCallback
) -> FloatArray:
    tables = [
        table / table.sum(axis=0) if label_count else table
        for table, label_count in zip(statistics, features.label_counts, strict=True)
    ]
    offsets, stacked_tables = np.cumsum([0, *map(len, tables)]), np.vstack(tables)
    probabilities = np.empty((features.row_count, len(priors)))

    def predict_chunk(rows: slice) -> None:
        _multiply_likelihoods(
            features.values, features.label_counts, rows.start, priors, stacked_tables, offsets, probabilities[rows]
        )

    chunk_size = max(1, _CHUNK_CELL_COUNT // (features.column_count * len(priors)))
    map_parallel(predict_chunk, split_range(features.row_count, chunk_size), progress_callback)
    return probabilities


@compile_inline
def _compute_normal_cdf(z: float) -> float:
    tail = math.erfc(abs(z) / math.sqrt(2.0)) / 2
    return tail if z < 0 else 1 - tail


@compile_kernel
def _multiply_likelihoods(
    values: FloatArray,
    label_counts: IndexArray,
    first_row: int,
    priors: FloatArray,
    tables: FloatArray,
    offsets: IndexArray,
    products: FloatArray,
) -> None:
    row_count, class_count = products.shape
    for row in range(row_count):
        for code in range(class_count):
            products[row, code] = priors[code]
    # Rounded values repeat, so a direct-mapped cache saves most calls of erfc.
    cached_steps, cache = np.empty(_CACHE_SIZE), np.empty((_CACHE_SIZE, class_count))
    for column in range(len(label_counts)):
        offset, is_nominal = offsets[column], label_counts[column] > 0
        cached_steps[:] = np.nan
        for row in range(row_count):
            value = values[column, first_row + row]
            if math.isnan(value):
                continue
            if is_nominal:
                index = offset + int(value)
            else:
                precision = tables[offset + PRECISION, 0]
                step = np.rint(value / precision)
                index = int(min(abs(step), 1e18)) % _CACHE_SIZE
                if cached_steps[index] != step:
                    cached_steps[index] = step
                    for code in range(class_count):
                        difference = step * precision - tables[offset + MEAN, code]
                        deviation = tables[offset + DEVIATION, code]
                        upper = _compute_normal_cdf((difference + precision / 2) / deviation)
                        lower = _compute_normal_cdf((difference - precision / 2) / deviation)
                        cache[index, code] = (upper - lower) / precision
            largest = 0.0
            for code in range(class_count):
                products[row, code] *= max(tables[index, code] if is_nominal else cache[index, code], MIN_LIKELIHOOD)
                largest = max(largest, products[row, code])
            if not MIN_LIKELIHOOD <= largest <= _MAX_LIKELIHOOD:
                for code in range(class_count):
                    products[row, code] *= _MAX_LIKELIHOOD if largest < 1 else 1 / largest
    for row in range(row_count):
        total = 0.0
        for code in range(class_count):
            total += products[row, code]
        for code in range(class_count):
            products[row, code] /= total
