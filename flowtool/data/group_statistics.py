"""Per-group statistics of a column, computed for each block and then merged."""

from collections.abc import Sequence
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from flowtool.data.block import Block
from flowtool.data.column import Column
from flowtool.data.table import Table
from flowtool.utils.typing import FloatArray, IndexArray, LabelArray


class GroupMoments(NamedTuple):
    """Each group's weight, mean and standard deviation over its finite values. The last two are NaN if empty."""

    weights: FloatArray
    means: FloatArray
    deviations: FloatArray
    """Population standard deviations: the divisor is the group's weight."""

    @classmethod
    def merge(cls, block_moments: Sequence[GroupMoments]) -> GroupMoments:
        if len(block_moments) == 1:
            return block_moments[0]
        weights, means, deviations = map(np.array, zip(*block_moments, strict=True))
        return cls(*_combine_moments(weights, means, deviations))

    def compute_overall_mean_and_deviation(self) -> tuple[float, float]:
        """Return the mean and standard deviation of all groups combined."""
        _, mean, deviation = _combine_moments(*self)
        return float(mean), float(deviation)


def _combine_moments(
    weights: FloatArray, means: FloatArray, deviations: FloatArray
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Combine moments along axis 0. The means are shifted by one of them, so that equal means pool exactly."""
    is_nonempty, total_weight = weights > 0, weights.sum(axis=0)
    with np.errstate(all="ignore"):
        reference_mean = np.fmax.reduce(
            np.where(weights == weights.max(axis=0, initial=0), means, np.nan), initial=np.nan
        )
        mean = reference_mean + np.sum(weights * (means - reference_mean), axis=0, where=is_nonempty) / total_weight
        sum_of_squares = np.sum(weights * (deviations**2 + (means - mean) ** 2), axis=0, where=is_nonempty)
        return total_weight, mean, np.sqrt(sum_of_squares / total_weight)


class BlockRowGroups(NamedTuple):
    """The group of each row in one block, computed once and shared by all its columns."""

    bin_indices: IndexArray
    """Each row's group code plus 1, so that bin 0 collects the excluded rows."""
    weights: FloatArray | None
    bin_weights: FloatArray

    @classmethod
    def from_block(cls, block: Block, group_column: Column) -> BlockRowGroups:
        bin_indices = np.add(block.cells[group_column.name], 1, dtype=np.int64)
        return cls(
            bin_indices,
            block.weights,
            np.bincount(bin_indices, block.weights, len(group_column.labels) + 1).astype(np.float64),
        )

    def compute_moments(self, values: FloatArray) -> GroupMoments:
        bin_indices, bin_weights = self.bin_indices, self.bin_weights
        if not (is_finite := np.isfinite(values)).all():
            bin_indices = bin_indices * is_finite
            bin_weights = np.bincount(bin_indices, self.weights, len(bin_weights)).astype(np.float64)

        def compute_group_means(terms: FloatArray) -> FloatArray:
            return (
                np.bincount(bin_indices, terms if self.weights is None else terms * self.weights, len(bin_weights))
                / bin_weights
            )

        with np.errstate(all="ignore"):
            approximate_means = compute_group_means(values)
            residuals = approximate_means.take(bin_indices)
            # The second pass corrects the first one's rounding error, so the mean of a constant is exact.
            correction = compute_group_means(np.subtract(values, residuals, out=residuals))
            variances = compute_group_means(np.square(residuals, out=residuals)) - correction**2
            return GroupMoments(bin_weights[1:], (approximate_means + correction)[1:], np.sqrt(variances.clip(0))[1:])

    def count_labels(self, codes: LabelArray, label_count: int) -> FloatArray:
        """Return weighted counts of shape (groups, labels). Missing values are excluded."""
        flat_indices = self.bin_indices * (label_count + 1)
        flat_indices += codes
        flat_indices += 1
        counts = np.bincount(flat_indices, self.weights, len(self.bin_weights) * (label_count + 1))
        return counts.reshape(-1, label_count + 1)[1:, 1:].astype(np.float64)


def _compute_block_moments(column: Column, group_column: Column, block: Block) -> GroupMoments:
    return BlockRowGroups.from_block(block, group_column).compute_moments(block.cells[column.name])


def _count_block_labels(column: Column, group_column: Column, block: Block) -> FloatArray:
    return BlockRowGroups.from_block(block, group_column).count_labels(block.cells[column.name], len(column.labels))


def compute_group_moments(table: Table, column: Column, group_column: Column) -> GroupMoments:
    return GroupMoments.merge(table.map(partial(_compute_block_moments, column, group_column.to_base_column())))


def count_labels_by_group(table: Table, column: Column, group_column: Column) -> FloatArray:
    """Return weighted counts of shape (groups, labels). Missing values are excluded."""
    return reduce(np.add, table.map(partial(_count_block_labels, column, group_column.to_base_column())))
