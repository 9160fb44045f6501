"""The positions of a tree's visible nodes, in pixels at a zoom of 1."""

import heapq
from dataclasses import dataclass
from operator import sub
from typing import Self

import numpy as np

from flowtool.learn.trees.tree import Tree
from flowtool.utils.typing import FloatArray, IndexArray, Mask

CARD_WIDTH, CARD_HEIGHT = 136, 45
LEVEL_HEIGHT = 82
MAX_VISIBLE_NODE_COUNT = 20_000
_SIBLING_SPACING = CARD_WIDTH + 12
_MAX_FULLY_EXPANDED_NODE_COUNT = 40
_DEFAULT_VISIBLE_LEAF_COUNT = 10
"""About as many cards as fit across the results panel at a readable zoom."""


@dataclass(frozen=True, eq=False)
class TreeLayout:
    """The arrays have an item for each visible node, in ascending order of `nodes`."""

    nodes: IndexArray
    parent_indices: IndexArray
    """The index in `nodes` of each parent. The root is its own parent."""
    xs: FloatArray
    """The center of each card. The leftmost card starts at 0."""
    ys: FloatArray
    """The top of each card."""

    @classmethod
    def from_tree(cls, tree: Tree, is_expanded: Mask) -> Self:
        """Pack sibling subtrees as closely as their contours allow, and center each parent above its children."""
        is_visible, depths = np.ones(tree.node_count, bool), np.zeros(tree.node_count)
        for depth, level in enumerate(tree.levels[1:], 1):
            parents = tree.parents[level]
            is_visible[level], depths[level] = is_visible[parents] & is_expanded[parents], depth
        nodes = np.flatnonzero(is_visible)
        parent_indices = np.searchsorted(nodes, tree.parents[nodes])
        xs = _compute_offsets_from_parents((tree.child_counts * is_expanded)[nodes].tolist())
        for index, parent_index in enumerate(parent_indices.tolist()):
            xs[index] += xs[parent_index]
        return cls(nodes, parent_indices, np.array(xs) - min(xs) + CARD_WIDTH / 2, depths[nodes] * LEVEL_HEIGHT)

    @property
    def width(self) -> float:
        return float(self.xs.max()) + CARD_WIDTH / 2

    @property
    def height(self) -> float:
        return float(self.ys[-1]) + CARD_HEIGHT

    def find_index(self, node: int) -> int | None:
        """Return the index of `node` in the arrays, or None if it is hidden."""
        index = int(np.searchsorted(self.nodes, node))
        return index if index < len(self.nodes) and self.nodes[index] == node else None


def expand_to_depth(tree: Tree, max_depth: int) -> Mask:
    """Return the expanded nodes that show `max_depth` levels of splits, up to `MAX_VISIBLE_NODE_COUNT` nodes."""
    end = tree.levels[max_depth].start if max_depth < len(tree.levels) else tree.node_count
    is_expanded = (np.arange(tree.node_count) < end) & (tree.child_offsets[1:] <= MAX_VISIBLE_NODE_COUNT)
    return is_expanded & (tree.child_counts > 0)


def expand_heaviest_nodes(tree: Tree) -> Mask:
    """Return the expanded nodes of the default view: all of a small tree, or else the splits with the most rows."""
    if tree.node_count <= _MAX_FULLY_EXPANDED_NODE_COUNT:
        return tree.child_counts > 0
    is_expanded, candidates, leaf_count = np.zeros(tree.node_count, bool), [(0.0, 0)], 1
    while candidates:
        node = heapq.heappop(candidates)[1]
        children = tree.get_children(node)
        if children and (not node or leaf_count + len(children) - 1 <= _DEFAULT_VISIBLE_LEAF_COUNT):
            is_expanded[node], leaf_count = True, leaf_count + len(children) - 1
            for child in children:
                heapq.heappush(candidates, (-tree.weights[child], child))
    return is_expanded


def _compute_offsets_from_parents(child_counts: list[int]) -> list[float]:
    """Return each node's horizontal offset from its parent. The nodes are in breadth-first order."""
    offsets, end = [0.0] * len(child_counts), len(child_counts)
    leaf_contours = [0.0], [0.0]
    contours: dict[int, tuple[list[float], list[float]]] = {}
    """The leftmost and rightmost position at each depth of a subtree, relative to its root."""
    for node in reversed(range(len(child_counts))):
        if not child_counts[node]:
            continue
        start = end - child_counts[node]
        left, right = contours.pop(start, leaf_contours)
        for child in range(start + 1, end):
            child_left, child_right = contours.pop(child, leaf_contours)
            offsets[child] = shift = max(map(sub, right, child_left, strict=False)) + _SIBLING_SPACING
            left = left + [x + shift for x in child_left[len(left) :]]
            right = [x + shift for x in child_right] + right[len(child_right) :]
        center = offsets[end - 1] / 2
        for child in range(start, end):
            offsets[child] -= center
        contours[node] = [0.0, *[x - center for x in left]], [0.0, *[x - center for x in right]]
        end = start
    return offsets
