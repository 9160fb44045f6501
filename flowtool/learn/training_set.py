"""The arrays that learners fit and predict from."""

from dataclasses import dataclass

import numpy as np

from flowtool.utils.parallel import map_columns
from flowtool.utils.sorting import sort_indices_ascending
from flowtool.utils.typing import FloatArray, IndexArray


@dataclass(frozen=True, eq=False)
class Features:
    values: FloatArray
    """C-contiguous, of shape (columns, rows). A label is its code, a date is days since 1970, and NaN is missing."""
    label_counts: IndexArray
    """The number of declared labels of each column, or 0 for a numeric column."""

    @property
    def column_count(self) -> int:
        return int(self.values.shape[0])

    @property
    def row_count(self) -> int:
        return int(self.values.shape[1])

    def take_rows(self, rows: IndexArray | slice) -> Features:
        if isinstance(rows, slice):
            return Features(np.ascontiguousarray(self.values[:, rows]), self.label_counts)
        values = np.empty((self.column_count, len(rows)))

        def fill_column(column: int) -> None:
            values[column] = self.values[column].take(rows)

        map_columns(fill_column, range(self.column_count), len(rows))
        return Features(values, self.label_counts)

    def sort_rows(self, column: int) -> IndexArray:
        """Return the indices of the rows that have a value in `column`, by ascending value, with ties in row order."""
        values = self.values[column]
        if not (is_missing := np.isnan(values)).any():
            return sort_indices_ascending(values)
        rows = np.flatnonzero(~is_missing)
        return rows[sort_indices_ascending(values[rows])]


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """The rows that have a target value."""

    features: Features
    targets: FloatArray
    """Each row's class code, or its number."""
    class_count: int
    """The number of declared classes, or 0 for a numeric target."""
    weights: FloatArray
    unlabeled_features: Features | None = None
    """The rows without a target, if any. J48 takes thresholds from them too."""

    def take_rows(self, rows: IndexArray | slice) -> TrainingSet:
        return TrainingSet(self.features.take_rows(rows), self.targets[rows], self.class_count, self.weights[rows])

    def sum_class_weights(self) -> FloatArray:
        return np.bincount(self.targets.astype(np.intp), self.weights, self.class_count).astype(np.float64)

    def compute_baseline_prediction(self) -> FloatArray:
        """Return ZeroR's prediction: the Laplace-smoothed class proportions, or the mean of a numeric target."""
        if not self.class_count:
            return np.array([np.average(self.targets, weights=self.weights)])
        smoothed_weights = self.sum_class_weights() + 1
        return smoothed_weights / smoothed_weights.sum()
