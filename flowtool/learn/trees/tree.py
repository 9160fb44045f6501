"""The one representation of a decision tree, which every tree learner and the profile's rules share."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from flowtool.utils.typing import FloatArray, IndexArray, LabelArray, Mask

LEAF = 0
THRESHOLD_SPLIT = 1
"""Branch 0 takes the values up to and including the threshold, and branch 1 the greater ones."""
LABEL_SET_SPLIT = 2
"""Branch 0 takes the labels in the node's label set, and branch 1 all others."""
MULTIWAY_SPLIT = 3
"""Each label has the branch whose index is its code."""
ALL_BRANCHES = -1
"""A missing value takes every branch, in proportion to the branches' training weights."""
NO_BRANCH = -2
"""A row with a missing value reaches no leaf, as it meets no rule of a profile. Model files never have this."""
MAX_THRESHOLD = sys.float_info.max
"""The threshold of a split that separates only missing values from the others."""
MASK_LABEL_COUNT = 63
WEKA_EPSILON = 1e-6
"""Weka treats weights, gains and error rates that differ by less than this as equal."""


class BranchCondition(NamedTuple):
    """The test that a row passes to take one branch of a split."""

    feature: int
    operator: Literal["≤", ">", "=", "≠", "missing"]
    threshold: float = 0.0
    """The operand of "≤" and ">"."""
    label_codes: tuple[int, ...] = ()
    """The operand of "=" (any of these labels) and "≠" (none of them)."""
    includes_missing: bool = False

    def evaluate(self, values: FloatArray) -> Mask:
        """Return the mask of the `values` that take this branch. Labels are codes, and missing values are NaN."""
        is_missing = np.isnan(values)
        match self.operator:
            case "≤":
                matches = values <= self.threshold
            case ">":
                matches = values > self.threshold
            case "=":
                matches = self._match_labels(values)
            case "≠":
                matches = ~(self._match_labels(values) | is_missing)
            case "missing":
                return is_missing
        return matches | is_missing if self.includes_missing else matches

    def _match_labels(self, values: FloatArray) -> Mask:
        return values == self.label_codes[0] if len(self.label_codes) == 1 else np.isin(values, self.label_codes)


@dataclass(frozen=True, eq=False)
class Tree:
    """A tree as arrays with one item for each node, in breadth-first order. Node 0 is the root.

    The children of a node are consecutive and come after it, so every traversal ends.
    """

    split_kinds: NDArray[np.int8]
    features: LabelArray
    """The index of the feature that each node tests. 0 for a leaf."""
    thresholds: FloatArray
    missing_branches: NDArray[np.int8]
    """The branch that a missing value takes, `ALL_BRANCHES` or `NO_BRANCH`.

    Branch 2 of a two-way split takes no other value.
    """
    child_offsets: LabelArray
    """The children of node `i` are `child_offsets[i]` up to `child_offsets[i + 1]`."""
    label_offsets: LabelArray
    """The label set of node `i` is `label_codes[label_offsets[i] : label_offsets[i + 1]]`."""
    label_codes: LabelArray
    weights: FloatArray
    """The weight of the training rows that reach each node."""
    values: FloatArray
    """[node, output]: class probabilities, or one predicted number."""

    @classmethod
    def from_linked_nodes(
        cls,
        *,
        first_children: NDArray[Any],
        child_counts: NDArray[Any],
        split_kinds: NDArray[Any],
        features: NDArray[Any],
        thresholds: FloatArray,
        missing_branches: NDArray[Any],
        label_set_sizes: NDArray[Any],
        label_codes: NDArray[Any],
        weights: FloatArray,
        values: FloatArray,
    ) -> Self:
        """Create a tree from nodes in any order, dropping those that node 0 does not reach.

        A node is a leaf if its child count is 0. `label_codes` holds the label sets of all nodes, in node order.
        """
        levels = [np.zeros(1, np.int64)]
        while len(level := _expand_ranges(first_children[levels[-1]], child_counts[levels[-1]])):
            levels.append(level)
        order = np.concatenate(levels)
        is_split = child_counts[order] > 0
        set_sizes = label_set_sizes[order] * is_split
        kinds = (split_kinds[order] * is_split).astype(np.int8)
        return cls(
            kinds,
            (features[order] * is_split).astype(np.int32),
            np.where(kinds == THRESHOLD_SPLIT, thresholds[order], 0.0),
            (missing_branches[order] * is_split).astype(np.int8),
            compute_offsets(child_counts[order], 1),
            compute_offsets(set_sizes, 0),
            label_codes[_expand_ranges(compute_offsets(label_set_sizes, 0)[order], set_sizes)].astype(np.int32),
            weights[order],
            values.take(order, axis=0),
        )

    @classmethod
    def from_binary_splits(
        cls, splits: Sequence[Sequence[BranchCondition]], weights: FloatArray, values: FloatArray
    ) -> Self:
        """Create a tree from the two conditions of each node, or none for a leaf, in breadth-first order."""
        tests = [split[0] if split else BranchCondition(0, "missing") for split in splits]
        kinds = [{"≤": THRESHOLD_SPLIT, "=": LABEL_SET_SPLIT, "missing": LEAF}[test.operator] for test in tests]
        missing_branches = [
            next((branch for branch, test in enumerate(split) if test.includes_missing), NO_BRANCH) for split in splits
        ]
        return cls(
            np.array(kinds, np.int8),
            np.array([test.feature for test in tests], np.int32),
            np.array([test.threshold for test in tests]),
            np.array(missing_branches, np.int8),
            compute_offsets(np.array([len(split) for split in splits]), 1),
            compute_offsets(np.array([len(test.label_codes) for test in tests]), 0),
            np.array([code for test in tests for code in test.label_codes], np.int32),
            weights,
            values,
        )

    @property
    def node_count(self) -> int:
        return len(self.split_kinds)

    @property
    def leaf_count(self) -> int:
        return int(np.count_nonzero(self.split_kinds == LEAF))

    @property
    def child_counts(self) -> LabelArray:
        return np.diff(self.child_offsets)

    @cached_property
    def parents(self) -> IndexArray:
        """The parent of each node, and -1 for the root."""
        return np.concatenate([[-1], np.repeat(np.arange(self.node_count), self.child_counts)])

    @cached_property
    def levels(self) -> list[slice]:
        """The nodes at each depth."""
        levels = [slice(0, 1)]
        while (start := levels[-1].stop) < self.node_count:
            levels.append(slice(start, int(self.child_offsets[start])))
        return levels

    @cached_property
    def label_masks(self) -> IndexArray:
        """Each label set as bits. 0 for other nodes, and for a set with a code of `MASK_LABEL_COUNT` or more."""
        nodes, masks = (
            np.repeat(np.arange(self.node_count), np.diff(self.label_offsets)),
            np.zeros(self.node_count, np.int64),
        )
        np.bitwise_or.at(masks, nodes, np.int64(1) << self.label_codes.clip(0, MASK_LABEL_COUNT))
        return masks.clip(0)

    def get_children(self, node: int) -> range:
        return range(self.child_offsets[node], self.child_offsets[node + 1])

    def get_condition(self, node: int) -> BranchCondition:
        """Return the test on the branch that leads to `node`, which must not be the root."""
        parent = self.parents[node]
        branch, feature = node - int(self.child_offsets[parent]), int(self.features[parent])
        missing_branch = int(self.missing_branches[parent])
        includes_missing = bool(self.weights[node] > 0) if missing_branch == ALL_BRANCHES else missing_branch == branch
        if self.split_kinds[parent] == MULTIWAY_SPLIT:
            return BranchCondition(feature, "=", 0.0, (branch,), includes_missing)
        if branch == 2:
            return BranchCondition(feature, "missing", includes_missing=True)
        if self.split_kinds[parent] == THRESHOLD_SPLIT:
            return BranchCondition(
                feature, ">" if branch else "≤", float(self.thresholds[parent]), (), includes_missing
            )
        codes = self.label_codes[self.label_offsets[parent] : self.label_offsets[parent + 1]]
        return BranchCondition(feature, "≠" if branch else "=", 0.0, tuple(codes.tolist()), includes_missing)

    def get_path(self, node: int) -> list[int]:
        """Return the nodes from a child of the root down to `node`. The root's path is empty."""
        path = []
        while node > 0:
            path.append(node)
            node = int(self.parents[node])
        return path[::-1]

    def iter_depth_first(self) -> Iterator[tuple[int, int]]:
        """Yield (node, depth) in preorder."""
        stack = [(0, 0)]
        while stack:
            node, depth = stack.pop()
            yield node, depth
            stack.extend((child, depth + 1) for child in reversed(self.get_children(node)))

    def sum_over_subtrees(self, node_values: FloatArray) -> FloatArray:
        """Return for each node the sum of `node_values` over itself and its descendants."""
        sums = node_values.copy()
        for level in self.levels[:0:-1]:
            np.add.at(sums, self.parents[level], sums[level].copy())
        return sums

    def with_aggregated_leaves(self) -> Self:
        """Return the tree with each split's weight and value set to the sum and the weighted mean of its leaves'."""
        is_leaf = self.split_kinds == LEAF
        leaf_weights = self.weights * is_leaf
        weights = self.sum_over_subtrees(leaf_weights)
        sums = np.column_stack([self.sum_over_subtrees(output * leaf_weights) for output in self.values.T])
        means = sums / np.where(weights > 0, weights, 1)[:, None]
        return replace(self, weights=weights, values=np.where(is_leaf[:, None], self.values, means))

    def prune(self, becomes_leaf: Mask) -> Self:
        return self.from_linked_nodes(
            first_children=self.child_offsets[:-1],
            child_counts=self.child_counts * ~becomes_leaf,
            split_kinds=self.split_kinds,
            features=self.features,
            thresholds=self.thresholds,
            missing_branches=self.missing_branches,
            label_set_sizes=np.diff(self.label_offsets),
            label_codes=self.label_codes,
            weights=self.weights,
            values=self.values,
        )


def compute_offsets(counts: NDArray[Any], start: int) -> LabelArray:
    """Return the bounds of consecutive ranges of `counts` items that begin at `start`."""
    return np.concatenate([[start], counts]).cumsum().astype(np.int32)


def _expand_ranges(starts: NDArray[Any], counts: NDArray[Any]) -> IndexArray:
    """Return the concatenation of `range(start, start + count)` for each pair."""
    shifts = (starts + counts - counts.cumsum(dtype=np.int64)).repeat(counts)
    return np.asarray(shifts + np.arange(len(shifts)))
