"""Weka's scores of how well each column predicts the class: InfoGain, GainRatio, Correlation and CFS."""

from collections.abc import Sequence
from functools import cache
from typing import Literal

import numpy as np

from flowtool.data import Block, Column, ColumnType, ColumnValues
from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.prep.mdl import compute_mdl_cuts
from flowtool.prep.selection.cfs import search_subset
from flowtool.utils import parallel
from flowtool.utils.formatting import quote_value
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import FloatArray, LabelArray
lazy from flowtool.prep.entropy_kernels import compute_pair_entropies

type SelectionMethod = Literal["info-gain", "gain-ratio", "correlation", "cfs"]

_EPSILON = 1e-6
_MAX_CONTINGENCY_CELLS = 10_000_000
_VALUES_PER_CHUNK = 2_000_000


def score_columns(
    rows: Block,
    columns: Sequence[Column],
    class_column: Column,
    method: SelectionMethod,
    progress_callback: ProgressCallback,
) -> tuple[FloatArray, list[int] | None]:
    """Return the score of each of `columns` and, for CFS only, the indices of those that it selects.

    CFS's score is the symmetric uncertainty with the class. Only correlation accepts a numeric `class_column`.
    """
    if method == "correlation":
        return _compute_correlations(rows, columns, class_column, progress_callback), None
    discretized = _DiscretizedColumns(rows, columns, class_column, progress_callback)
    classes = rows.cells[class_column.name]
    entropies = discretized.compute_entropies(class_column, classes, len(class_column.labels), method != "info-gain")
    if method == "cfs":
        class_associations = _compute_symmetric_uncertainties(entropies, zero_replacement=0)

        @cache
        def get_associations(index: int) -> FloatArray:
            other = columns[index], discretized.codes[index], int(discretized.label_counts[index])
            return _compute_symmetric_uncertainties(discretized.compute_entropies(*other, True), zero_replacement=1)

        return class_associations, search_subset(class_associations, get_associations, progress_callback)
    gains = _compute_mutual_information(entropies)
    if method == "info-gain":
        return gains, None
    has_entropy = entropies[0] * discretized.weights.sum() >= _EPSILON
    return np.divide(gains, entropies[0], out=np.zeros(len(gains)), where=has_entropy), None


class _DiscretizedColumns:
    """The label codes of nominal columns, and the MDL bins of numeric ones."""

    def __init__(
        self, rows: Block, columns: Sequence[Column], class_column: Column, progress_callback: ProgressCallback
    ) -> None:
        self._columns, self._progress_callback = columns, progress_callback
        self.weights = np.ones(len(rows)) if rows.weights is None else rows.weights.copy()
        self.codes = np.empty((len(columns), len(rows)), np.int32)
        classes, class_count = rows.cells[class_column.name], len(class_column.labels)

        def encode_column(index: int) -> int:
            values = rows.cells[columns[index].name]
            if columns[index].type == ColumnType.NOMINAL:
                self.codes[index] = values
                return len(columns[index].labels)
            cuts = compute_mdl_cuts(
                values, classes, self.weights, class_count, progress_callback, counts_candidates=True
            )
            self.codes[index] = np.where(np.isnan(values), -1, np.searchsorted(cuts, values) if cuts else 0)
            return len(cuts) + 1

        # Sorting makes a column several times as costly as `map_columns` assumes.
        label_counts = parallel.map_columns(encode_column, range(len(columns)), 5 * len(rows), progress_callback)
        self.label_counts = np.array(label_counts, np.int64)

    def compute_entropies(
        self, other: Column, other_codes: LabelArray, other_label_count: int, totals_include_missing: bool
    ) -> FloatArray:
        """Return the result of `compute_pair_entropies` for each column paired with `other`."""
        widest = int(self.label_counts.argmax())
        _validate_contingency_size(self._columns[widest], other, int(self.label_counts[widest]) * other_label_count)
        other_codes = other_codes.copy()  # writable, so that the kernel has one signature

        def compute_chunk(chunk: slice) -> FloatArray:
            codes, label_counts = self.codes[chunk], self.label_counts[chunk]
            return compute_pair_entropies(
                codes, label_counts, other_codes, other_label_count, self.weights, totals_include_missing
            )

        column_cost = len(self.weights) + int(self.label_counts.max()) * other_label_count
        chunks = parallel.split_range(len(self.codes), max(1, _VALUES_PER_CHUNK // column_cost))
        return np.hstack(parallel.map_parallel(compute_chunk, chunks, self._progress_callback))


def _validate_contingency_size(first: Column, second: Column, cell_count: int) -> None:
    if cell_count > _MAX_CONTINGENCY_CELLS:
        column = max(first, second, key=lambda column: len(column.labels))
        message = tr(
            "Column {column} has {count:,} categories, which is too many to score. Leave it out of the columns.",
            column=quote_value(column.name),
            count=len(column.labels),
        )
        raise FlowtoolError(message)


def _compute_mutual_information(entropies: FloatArray) -> FloatArray:
    information = entropies[0] + entropies[1] - entropies[2]
    return np.where(information > 1e-13, information, 0.0)  # less is a rounding error


def _compute_symmetric_uncertainties(entropies: FloatArray, zero_replacement: float) -> FloatArray:
    """Return the symmetric uncertainties, rounded to float32 as in Weka, with `zero_replacement` instead of 0."""
    entropy_sums = entropies[0] + entropies[1]
    uncertainties = 2 * _compute_mutual_information(entropies) / np.maximum(entropy_sums, _EPSILON)
    return np.where(uncertainties < _EPSILON, zero_replacement, uncertainties).astype(np.float32).astype(np.float64)


def _compute_correlations(
    rows: Block, columns: Sequence[Column], class_column: Column, progress_callback: ProgressCallback
) -> FloatArray:
    """Return Pearson's r of two numeric columns, or else the mean |r| of the label indicators by their frequency."""
    targets, row_count = _impute_and_standardize(class_column, rows.cells[class_column.name]), len(rows)

    def compute_correlation(column: Column) -> float:
        values = _impute_and_standardize(column, rows.cells[column.name])
        if column.type == class_column.type == ColumnType.NUMERIC:
            return float((values * targets).sum())
        if ColumnType.NUMERIC in (column.type, class_column.type):
            numbers, codes = (values, targets) if column.type == ColumnType.NUMERIC else (targets, values)
            factors = _compute_indicator_factors(np.bincount(codes) / row_count)
            return float((np.abs(np.bincount(codes, numbers)) * factors).sum() / np.sqrt(row_count))
        shape = len(column.labels) or 1, len(class_column.labels)
        _validate_contingency_size(column, class_column, shape[0] * shape[1])
        joint = np.bincount(values * shape[1] + targets, minlength=shape[0] * shape[1]).reshape(shape)
        fractions, class_fractions = joint.sum(axis=1) / row_count, joint.sum(axis=0) / row_count
        covariances = joint / row_count - np.outer(fractions, class_fractions)
        factors = np.outer(_compute_indicator_factors(fractions), _compute_indicator_factors(class_fractions))
        return float((np.abs(covariances) * factors).sum())

    return np.array(parallel.map_columns(compute_correlation, columns, row_count, progress_callback))


def _compute_indicator_factors(fractions: FloatArray) -> FloatArray:
    """Return each label's fraction of the rows over its indicator's standard deviation, or 0 if that is constant."""
    return np.sqrt(np.divide(fractions, 1 - fractions, out=np.zeros(len(fractions)), where=fractions < 1))


def _impute_and_standardize(column: Column, values: ColumnValues) -> ColumnValues:
    """Return label codes with the mode where missing, or numbers with mean 0, norm 1 and 0 where missing."""
    if column.type == ColumnType.NOMINAL:
        return np.where(values < 0, np.bincount(values[values >= 0], minlength=1).argmax(), values)
    is_present = ~np.isnan(values)
    present = values[is_present]
    if not len(present) or present.min() == present.max():
        return np.zeros(len(values))
    deviations = np.where(is_present, values - present.mean(), 0)
    deviations /= np.abs(deviations).max()  # the squares can then neither overflow nor underflow
    return deviations / np.sqrt(np.square(deviations).sum())
