"""The mutable nodes of a growing concept tree."""

from typing import NamedTuple

import numpy as np

from flowtool.cluster.cobweb.category_utility import OTHER_ROW, ConceptScorer, add_row, erase_literal, load_row
from flowtool.jit.decorators import compile_kernel, disable_refcounting
from flowtool.utils.typing import FloatArray, IndexArray

FREE_COUNT, CELL_COUNT, WORK, MERGE_COUNT, SPLIT_COUNT = range(5)


class NodePool(NamedTuple):
    """Node 0 is the root, and -1 ends a list of siblings."""

    statistics: FloatArray
    first_children: IndexArray
    next_siblings: IndexArray
    free_nodes: IndexArray
    counters: IndexArray
    sequences: IndexArray
    """The rows of each node, in Weka's order: a row index, or `-1 - cell` for the concatenation `cells[cell]`."""
    cells: IndexArray
    """Pairs of sequences. It is empty unless Weka's rounding is reproduced."""
    stack: IndexArray

    @classmethod
    def allocate(cls, row_count: int, statistic_count: int, has_sequences: bool) -> NodePool:
        capacity = 2 * row_count + 4  # every inner node has at least two children
        return cls(
            np.zeros((capacity, statistic_count)),
            np.full(capacity, -1),
            np.full(capacity, -1),
            np.arange(capacity - 1, -1, -1),
            np.array([capacity - 1, 0, 0, 0, 0]),
            np.zeros(capacity, np.int64),
            np.empty((4 * capacity * has_sequences, 2), np.int64),
            np.empty(capacity, np.int64),
        )

    def with_spare_cells(self) -> NodePool:
        return self if has_spare_cells(self) else self._replace(cells=np.concatenate([self.cells, self.cells]))


@disable_refcounting
@compile_kernel
def has_spare_cells(nodes: NodePool) -> bool:
    """Return whether `cells` can take one more row, which uses up to two on each level of the tree."""
    return not len(nodes.cells) or nodes.counters[CELL_COUNT] + 2 * len(nodes.sequences) <= len(nodes.cells)


@disable_refcounting
@compile_kernel
def concatenate_sequences(nodes: NodePool, first: int, second: int) -> int:
    cell: int = nodes.counters[CELL_COUNT]
    if len(nodes.cells):
        nodes.cells[cell, 0], nodes.cells[cell, 1], nodes.counters[CELL_COUNT] = first, second, cell + 1
    return -1 - cell


@disable_refcounting
@compile_kernel
def add_sequence(
    nodes: NodePool, scorer: ConceptScorer, values: FloatArray, sequence: int, out: FloatArray, target: int
) -> None:
    """Add the rows of `sequence` to `out[target]`, one at a time."""
    stack, counters, size = nodes.stack, nodes.counters, np.int64(1)
    stack[0] = sequence
    while size:
        top = stack[size - 1]
        if top < 0:
            stack[size - 1], stack[size] = nodes.cells[-1 - top, 1], nodes.cells[-1 - top, 0]
            size += 1
        else:
            load_row(scorer, values, top, 1.0, erase_literal(OTHER_ROW))
            add_row(scorer, erase_literal(OTHER_ROW), 1.0, out, target)
            counters[WORK] += out.shape[1]
            size -= 1


@disable_refcounting
@compile_kernel
def allocate_leaf(nodes: NodePool, source: FloatArray, index: int, sequence: int) -> int:
    """Return a new leaf with the statistics `source[index]`."""
    nodes.counters[FREE_COUNT] -= 1
    node: int = nodes.free_nodes[nodes.counters[FREE_COUNT]]
    nodes.first_children[node], nodes.next_siblings[node], nodes.sequences[node] = -1, -1, sequence
    for slot in range(source.shape[1]):
        nodes.statistics[node, slot] = source[index, slot]
    return node


@disable_refcounting
@compile_kernel
def free_descendants(nodes: NodePool, node: int) -> None:
    index = count = nodes.counters[FREE_COUNT]
    child, nodes.first_children[node] = nodes.first_children[node], -1
    while child >= 0 or index < count:
        if child >= 0:
            nodes.free_nodes[count], child = child, nodes.next_siblings[child]
            count += 1
        else:
            child = nodes.first_children[nodes.free_nodes[index]]
            index += 1
    nodes.counters[FREE_COUNT] = count


@disable_refcounting
@compile_kernel
def link_children(nodes: NodePool, parent: int, children: IndexArray, count: int) -> None:
    """Make `children[:count]` the children of `parent`."""
    following = -1
    for index in range(count - 1, -1, -1):
        nodes.next_siblings[children[index]], following = following, children[index]
    nodes.first_children[parent] = following
