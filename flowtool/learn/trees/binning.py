"""Features reduced to one byte for each value, for the histogram grower."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from flowtool.learn.cancellation import run_with_cancellation_flag
from flowtool.learn.training_set import Features
from flowtool.learn.trees.tree import MAX_THRESHOLD
from flowtool.utils.parallel import ProgressCallback, map_columns, map_parallel, split_range
from flowtool.utils.typing import ByteArray, FloatArray, IndexArray, LabelArray, Mask

BIN_COUNT = 256
MISSING_BIN = 255
OTHER_LABELS_BIN = 254
"""The bin of the labels that are too rare to have their own. It is never in a label set."""
_MAX_SPARSE_FRACTION = 0.3
_MIN_SPARSE_FEATURE_COUNT = 16
_MIN_SPARSE_ROW_COUNT = 10_000
"""Sparse sums round differently, which decides between the equal gains that are common in small tables."""
_CHUNK_VALUE_COUNT = 1_000_000


class SparseBins(NamedTuple):
    """For each row, the bins that differ from their feature's default. All arrays are empty if dense sums are used."""

    default_bins: IndexArray
    row_offsets: IndexArray
    entries: LabelArray
    """`feature * BIN_COUNT + bin`, by row."""


@dataclass(frozen=True)
class BinnedFeatures:
    bins: ByteArray
    """[feature, row]"""
    is_nominal: Mask
    bin_minimums: FloatArray
    """[feature, bin]: the smallest training value in the bin, or the label code."""
    bin_maximums: FloatArray

    @classmethod
    def from_features(cls, features: Features, progress_callback: ProgressCallback) -> Self:
        feature_count, row_count = features.values.shape
        bins, bounds = np.empty((feature_count, row_count), np.uint8), np.zeros((2, feature_count, BIN_COUNT))

        def bin_feature(feature: int) -> None:
            values, label_count = features.values[feature], int(features.label_counts[feature])
            bins[feature], minimums, maximums = (
                _bin_labels(values, label_count) if label_count else _bin_numbers(values)
            )
            bounds[:, feature, : len(minimums)] = minimums, maximums

        map_columns(
            lambda feature: run_with_cancellation_flag(lambda _: bin_feature(feature), progress_callback),
            range(feature_count),
            row_count,
            progress_callback,
        )
        minimums, maximums = bounds.clip(-MAX_THRESHOLD, MAX_THRESHOLD)
        return cls(bins, features.label_counts > 0, minimums, maximums)

    @cached_property
    def row_bins(self) -> ByteArray:
        """[row, feature], padded to a multiple of eight features."""
        return np.pad(self.bins, [(0, -len(self.bins) % 8), (0, 0)]).T.copy()

    @cached_property
    def sparse_bins(self) -> SparseBins:
        """Each feature's default is its most frequent bin, which is usually that of a missing value or of 0."""
        feature_count, row_count = self.bins.shape
        sample = self.bins[:, :: row_count // 1000 + 1]
        default_bins = np.array([np.bincount(bins).argmax() for bins in sample], np.uint8)
        is_small = feature_count < _MIN_SPARSE_FEATURE_COUNT or row_count < _MIN_SPARSE_ROW_COUNT
        if is_small or (default_bins != sample.T).mean() > _MAX_SPARSE_FRACTION:
            return SparseBins(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, np.int32))

        def list_entries(chunk: slice) -> tuple[IndexArray, LabelArray]:
            bins = self.bins[:, chunk].T.copy()
            rows, features = np.divmod(np.flatnonzero(bins != default_bins), feature_count)
            entries = features * BIN_COUNT + bins[rows, features]
            return np.bincount(rows, minlength=len(bins)), entries.astype(np.int32)

        chunks = split_range(row_count, _CHUNK_VALUE_COUNT // feature_count + 1)
        counts, entries = zip(*map_parallel(list_entries, chunks), strict=True)
        row_offsets = np.concatenate([np.zeros(1, np.int64), *counts]).cumsum()
        return SparseBins(default_bins.astype(np.int64), row_offsets, np.concatenate(entries))


def _bin_labels(values: FloatArray, label_count: int) -> tuple[ByteArray, FloatArray, FloatArray]:
    codes = np.where(np.isnan(values), label_count, values).astype(np.int64)
    counts = np.bincount(codes, minlength=label_count + 1)[:-1]
    frequent_codes = np.sort(np.argsort(-counts, kind="stable")[:OTHER_LABELS_BIN])
    bin_by_code = np.full(label_count + 1, OTHER_LABELS_BIN, np.uint8)
    bin_by_code[frequent_codes], bin_by_code[-1] = np.arange(len(frequent_codes)), MISSING_BIN
    return bin_by_code[codes], frequent_codes.astype(np.float64), frequent_codes.astype(np.float64)


def _bin_numbers(values: FloatArray) -> tuple[ByteArray, FloatArray, FloatArray]:
    """Give each distinct value a bin, or if there are too many, give the bins about equal numbers of rows."""
    order = np.flatnonzero(~np.isnan(values))  # a NaN would disable numpy's vectorized sort
    order = order[np.argsort(values[order])]  # equal values share a bin, so the order of ties has no effect
    sorted_values = values[order]
    bins = np.full(len(values), MISSING_BIN, np.uint8)
    if not len(sorted_values):
        return bins, sorted_values, sorted_values
    ends = np.append(np.flatnonzero(sorted_values[:-1] < sorted_values[1:]) + 1, len(sorted_values))
    if len(ends) > MISSING_BIN:
        # A frequent value counts as one full bin, so that it leaves the other bins to the rest of the values.
        ranks = np.minimum(np.diff(ends, prepend=0), len(sorted_values) // MISSING_BIN + 1).cumsum()
        ends = np.unique(ends[np.searchsorted(ranks, np.linspace(0, ranks[-1], MISSING_BIN + 1)[1:])])
    sizes = np.diff(ends, prepend=0)
    bins[order] = np.arange(len(ends), dtype=np.uint8).repeat(sizes)
    return bins, sorted_values[ends - sizes], sorted_values[ends - 1]
