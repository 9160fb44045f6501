"""One tree grown on binned features."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from flowtool.learn.cancellation import run_with_cancellation_flag
from flowtool.learn.training_set import TrainingSet
from flowtool.learn.trees.binning import BIN_COUNT, MISSING_BIN, BinnedFeatures
from flowtool.learn.trees.tree import LABEL_SET_SPLIT, MAX_THRESHOLD, THRESHOLD_SPLIT, Tree
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import FloatArray, IndexArray, LabelArray
lazy from flowtool.learn.trees import histogram_nodes
lazy from flowtool.learn.trees.histogram_best_first import grow_best_first
lazy from flowtool.learn.trees.histogram_depth_first import grow_depth_first

_MAX_SHORT_CALL_CELL_COUNT = 2_000_000
"""A best-first tree on this many row values and histogram bins takes a few tens of milliseconds at most."""


@dataclass(frozen=True)
class DepthFirstOptions:
    max_depth: int | None = None
    sampled_feature_count: int | None = None
    """The number of random features that each node tries. More are drawn until one gives a split."""
    min_leaf_hessian: float = 0


@dataclass(frozen=True)
class BestFirstOptions:
    max_depth: int | None
    max_leaf_count: int
    min_leaf_row_count: int
    l2_penalty: float


class GrownNodes(NamedTuple):
    """The nodes of a tree, in the order in which they were created."""

    rows: LabelArray
    """The training rows, grouped by leaf from left to right."""
    records: IndexArray
    """[field, node], with the fields of `histogram_nodes`."""
    hessians: FloatArray
    values: FloatArray
    """[node, output]: gradient / (hessian + `l2_penalty`)."""
    left_bins: IndexArray

    def find_leaves(self) -> tuple[IndexArray, IndexArray, IndexArray]:
        """Return the leaves, and the start and end of each in `rows`."""
        leaves = np.flatnonzero(self.records[histogram_nodes.FIRST_CHILD] == 0)
        return leaves, self.records[histogram_nodes.START, leaves], self.records[histogram_nodes.END, leaves]


def _run_grower(
    kernel: Callable[..., int],
    rows: IndexArray,
    max_leaf_count: int,
    output_count: int,
    l2_penalty: float,
    progress_callback: ProgressCallback,
    is_short: bool = False,
) -> GrownNodes:
    """Call `kernel` with the output arrays and the cancellation flag. The hessians of `rows` must be positive."""
    grouped_rows, capacity = rows.astype(np.int32), 2 * max_leaf_count - 1
    nodes = np.empty((capacity, histogram_nodes.RECORD_SIZE), np.int64)
    totals, left_bins = np.empty((capacity, 1 + output_count)), np.empty((capacity, BIN_COUNT // 64), np.int64)
    node_count = run_with_cancellation_flag(
        partial(kernel, grouped_rows, nodes, totals, left_bins), progress_callback, is_short
    )
    hessians, gradients = totals[:node_count, 0], totals[:node_count, 1:]
    values = gradients / (hessians[:, None] + l2_penalty).clip(1e-300)
    return GrownNodes(grouped_rows, nodes[:node_count].T.copy(), hessians, values, left_bins[:node_count])


def grow_nodes_best_first(
    features: BinnedFeatures,
    rows: IndexArray,
    row_statistics: FloatArray,
    options: BestFirstOptions,
    progress_callback: ProgressCallback,
) -> GrownNodes:
    """Grow a tree of one output on `rows`. `row_statistics` is [row, (hessian, gradient)]."""
    feature_count, leaf_count = len(features.bins), options.max_leaf_count
    kernel = partial(
        grow_best_first,
        features.bins,
        np.empty((0, 0), np.int64) if len(features.sparse_bins.row_offsets) else features.row_bins.view("<i8"),
        features.sparse_bins,
        features.is_nominal,
        row_statistics,
        options.max_depth or len(rows),
        options.min_leaf_row_count,
        float(options.l2_penalty),
        np.empty((leaf_count, feature_count, histogram_nodes.PADDED_BIN_COUNT, 2)),
    )
    cell_count = feature_count * (len(rows) + 2 * leaf_count * BIN_COUNT)
    is_short = bool(grow_best_first.signatures) and cell_count <= _MAX_SHORT_CALL_CELL_COUNT  # type: ignore[attr-defined]
    return _run_grower(kernel, rows, leaf_count, 1, options.l2_penalty, progress_callback, is_short)


def convert_to_tree(features: BinnedFeatures, grown: GrownNodes, weights: FloatArray, values: FloatArray) -> Tree:
    """Return the tree of the `grown` nodes, with thresholds and labels instead of bins."""
    nodes, left_bins, node_count = grown.records, grown.left_bins, len(weights)
    splits = np.flatnonzero(nodes[histogram_nodes.FIRST_CHILD] > 0)
    split_features, right_bins = nodes[histogram_nodes.FEATURE, splits], nodes[histogram_nodes.RIGHT_BIN, splits]
    low = features.bin_maximums[split_features, nodes[histogram_nodes.LEFT_BIN, splits]]
    high = features.bin_minimums[split_features, right_bins]
    midpoints = low / 2 + high / 2
    thresholds = np.zeros(node_count)
    thresholds[splits] = np.where(right_bins == MISSING_BIN, MAX_THRESHOLD, np.where(midpoints < high, midpoints, low))

    nominal_splits = splits[features.is_nominal[split_features]]
    split_kinds = np.full(node_count, THRESHOLD_SPLIT)
    split_kinds[nominal_splits] = LABEL_SET_SPLIT
    label_bytes = left_bins.take(nominal_splits, axis=0).view(np.uint8)
    label_bytes[:, MISSING_BIN // 8] &= 0x7F  # the missing bin is the last bit
    byte_indices = np.flatnonzero(label_bytes != 0)
    bit_indices = np.flatnonzero(np.unpackbits(label_bytes.take(byte_indices), bitorder="little").view(bool))
    positions = 8 * byte_indices[bit_indices >> 3] + (bit_indices & 7)
    split_indices, label_bins = positions // BIN_COUNT, positions & (BIN_COUNT - 1)
    label_nodes = nominal_splits[split_indices]
    return Tree.from_linked_nodes(
        first_children=nodes[histogram_nodes.FIRST_CHILD],
        child_counts=2 * (nodes[histogram_nodes.FIRST_CHILD] > 0),
        split_kinds=split_kinds,
        features=nodes[histogram_nodes.FEATURE],
        thresholds=thresholds,
        missing_branches=left_bins[:, -1] >= 0,  # the missing bin is the sign bit
        label_set_sizes=np.bincount(label_nodes, minlength=node_count),
        label_codes=features.bin_minimums[nodes[histogram_nodes.FEATURE, label_nodes], label_bins],
        weights=weights,
        values=values,
    )


@dataclass(frozen=True)
class BinnedTrainingSet:
    """A training set for trees whose leaves hold class proportions or means."""

    features: BinnedFeatures
    row_outputs: LabelArray
    centered_targets: FloatArray
    """The class of two, or 1 for more classes. A numeric target is centered and scaled, for precise sums of squares."""
    output_count: int
    target_offset: float = 0
    target_scale: float = 1
    has_two_classes: bool = False

    @classmethod
    def from_training_set(cls, training_set: TrainingSet, progress_callback: ProgressCallback) -> Self:
        features, targets = BinnedFeatures.from_features(training_set.features, progress_callback), training_set.targets
        if training_set.class_count == 2:
            # The squared error of an indicator is half the Gini impurity, and one output is faster than two.
            return cls(features, np.zeros(len(targets), np.int32), targets.astype(np.float64), 1, has_two_classes=True)
        if training_set.class_count:
            return cls(features, targets.astype(np.int32), np.ones(len(targets)), training_set.class_count)
        offset, scale = find_offset_and_scale(targets)
        return cls(features, np.zeros(len(targets), np.int32), (targets - offset) / scale, 1, offset, scale)

    def fit_tree(
        self, weights: FloatArray, options: DepthFirstOptions, seed: int, progress_callback: ProgressCallback
    ) -> Tree:
        """Grow a tree on the rows whose item of `weights` is positive."""
        statistics, rows = np.empty((len(weights), 2)), np.flatnonzero(weights > 0)
        statistics[:, 0], statistics[:, 1] = weights, weights * self.centered_targets
        kernel = partial(
            grow_depth_first,
            self.features.row_bins,
            self.features.is_nominal,
            self.row_outputs,
            statistics,
            options.sampled_feature_count or len(self.features.bins),
            seed,
            options.max_depth or len(rows),
            float(options.min_leaf_hessian),
        )
        grown = _run_grower(kernel, rows, len(rows), self.output_count, 0, progress_callback)
        tree = convert_to_tree(self.features, grown, grown.hessians, grown.values)
        if self.has_two_classes:
            return replace(tree, values=np.column_stack([1 - tree.values[:, 0], tree.values[:, 0]]))
        return replace(tree, values=tree.values * self.target_scale + self.target_offset)


def find_offset_and_scale(targets: FloatArray) -> tuple[float, float]:
    """Return a middle value of `targets` and a power of two near their spread, so that scaling adds no rounding."""
    offset = float(np.partition(targets, len(targets) // 2)[len(targets) // 2])
    return offset, math.ldexp(1, math.frexp(np.abs(targets - offset).max())[1] - 1)
