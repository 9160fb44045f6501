"""The one-hot design matrix of linear models, stored with one entry per row and feature column.

Its columns are slots. Slot 0 is the intercept. Each feature column then has a slot for its number, or one per
label, and a last slot for a missing value. The cost of a product is thus independent of the number of labels.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from flowtool.jit.decorators import compile_fastmath_kernel, compile_kernel
from flowtool.learn.column_summaries import ColumnSummary
from flowtool.learn.training_set import Features
from flowtool.utils.parallel import ProgressCallback, imap_parallel, map_parallel, split_range
from flowtool.utils.typing import FloatArray, IndexArray, LabelArray

_CHUNK_OPERATION_COUNT = 20_000_000
_MAX_CHUNK_SIZE = 12_500


def compute_slot_offsets(label_counts: IndexArray) -> IndexArray:
    """Return the first slot of each feature column, followed by the number of slots."""
    return np.cumsum([1, *(np.maximum(label_counts, 1) + 1)], dtype=np.int64)


def _split_rows(row_count: int, row_operation_count: int) -> list[slice]:
    return split_range(row_count, min(_MAX_CHUNK_SIZE, max(1, _CHUNK_OPERATION_COUNT // row_operation_count)))


@dataclass(frozen=True, eq=False)
class DesignMatrix:
    slots: LabelArray
    """Of shape (rows, 1 + feature columns), ascending in each row."""
    values: FloatArray
    """The entries at `slots`: 1, or a standardized number."""
    slot_count: int

    def take_rows(self, rows: IndexArray) -> DesignMatrix:
        return DesignMatrix(self.slots.take(rows, axis=0), self.values.take(rows, axis=0), self.slot_count)

    def sum_chunks(
        self, function: Callable[[slice], FloatArray], row_operation_count: int, progress_callback: ProgressCallback
    ) -> FloatArray:
        chunks = _split_rows(len(self.slots), row_operation_count)
        return reduce(np.add, imap_parallel(function, chunks, progress_callback))

    def compute_gram_matrix(self, row_weights: FloatArray, progress_callback: ProgressCallback) -> FloatArray:
        """Return Xᵀ·diag(`row_weights`)·X."""

        def compute_chunk(rows: slice) -> FloatArray:
            gram = np.zeros((self.slot_count, self.slot_count))
            _add_lower_triangle(self.slots[rows], self.values[rows], row_weights[rows], gram)
            return gram

        lower = self.sum_chunks(compute_chunk, self.slots.shape[1] ** 2 // 2 + 1, progress_callback)
        return lower + np.tril(lower, -1).T


def build_design_matrix(
    features: Features, summaries: Sequence[ColumnSummary], impute_labels: bool, progress_callback: ProgressCallback
) -> DesignMatrix:
    """Standardize numbers, with 0 for a missing one. With `impute_labels`, a missing label becomes the mode."""
    offsets, shape = compute_slot_offsets(features.label_counts), (features.row_count, features.column_count + 1)
    matrix = DesignMatrix(np.empty(shape, np.int32), np.empty(shape), int(offsets[-1]))
    fill_values = np.array([summary.fill_value for summary in summaries])
    if not impute_labels:
        fill_values = np.where(features.label_counts, features.label_counts, fill_values)
    factors = np.array([1 / summary.deviation if summary.deviation else 0.0 for summary in summaries])

    def fill_chunk(rows: slice) -> None:
        arrays = matrix.slots[rows], matrix.values[rows]
        _fill_rows(features.values, features.label_counts, rows.start, offsets, fill_values, factors, *arrays)

    map_parallel(fill_chunk, _split_rows(*shape), progress_callback)
    return matrix


def multiply_features(
    features: Features, slot_coefficients: FloatArray, progress_callback: ProgressCallback
) -> FloatArray:
    """Return the product of `slot_coefficients` (outputs, slots) and the unscaled features, as (outputs, rows)."""
    offsets = compute_slot_offsets(features.label_counts)
    scores = np.empty((len(slot_coefficients), features.row_count))

    def multiply_chunk(rows: slice) -> None:
        _multiply_rows(
            features.values, features.label_counts, rows.start, rows.stop, offsets, slot_coefficients, scores
        )

    map_parallel(multiply_chunk, _split_rows(features.row_count, len(offsets) * len(scores)), progress_callback)
    return scores


@compile_kernel
def _fill_rows(
    feature_values: FloatArray,
    label_counts: IndexArray,
    first_row: int,
    offsets: IndexArray,
    fill_values: FloatArray,
    factors: FloatArray,
    slots: LabelArray,
    values: FloatArray,
) -> None:
    for row in range(len(slots)):
        slots[row, 0], values[row, 0] = 0, 1.0
        for column in range(len(label_counts)):
            value = feature_values[column, first_row + row]
            value = fill_values[column] if math.isnan(value) else value
            is_nominal = label_counts[column] > 0
            slots[row, column + 1] = offsets[column] + (int(value) if is_nominal else 0)
            values[row, column + 1] = 1.0 if is_nominal else (value - fill_values[column]) * factors[column]


@compile_fastmath_kernel
def _add_lower_triangle(slots: LabelArray, values: FloatArray, row_weights: FloatArray, gram: FloatArray) -> None:
    for row in range(len(slots)):
        for first in range(slots.shape[1]):
            slot, factor = np.uint32(slots[row, first]), row_weights[row] * values[row, first]
            for second in range(first + 1):
                gram[slot, np.uint32(slots[row, second])] += factor * values[row, second]


@compile_kernel
def _multiply_rows(
    values: FloatArray,
    label_counts: IndexArray,
    start: int,
    stop: int,
    offsets: IndexArray,
    coefficients: FloatArray,
    scores: FloatArray,
) -> None:
    for output in range(len(scores)):
        output_scores = scores[output, start:stop]
        output_scores[:] = coefficients[output, 0]
        for column in range(len(label_counts)):
            column_values, slots = (
                values[column, start:stop],
                coefficients[output, offsets[column] : offsets[column + 1]],
            )
            first, missing = slots[0], slots[-1]
            for row in range(stop - start):
                value = column_values[row]
                if label_counts[column]:
                    output_scores[row] += missing if math.isnan(value) else slots[int(value)]
                else:
                    output_scores[row] += missing if math.isnan(value) else first * value
