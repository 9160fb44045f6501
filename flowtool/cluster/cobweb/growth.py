"""Grow a concept tree one row at a time, with Weka's operators: host, new leaf, merge and split.

Operators often give the same partition, and rounding then decides among them. To round as Weka does, a trial adds
the row to a node and subtracts it again, and a new node whose utility could win is summed again from its rows.
"""

from typing import NamedTuple

import numpy as np

from flowtool.cluster.cobweb.category_utility import (
    ROW,
    UNION,
    ConceptScorer,
    add_row,
    erase_literal,
    load_parent,
    load_row,
    merge_statistics,
    rank_hosts,
    score_concept,
)
from flowtool.cluster.cobweb.node_pool import (
    FREE_COUNT,
    MERGE_COUNT,
    SPLIT_COUNT,
    WORK,
    NodePool,
    add_sequence,
    allocate_leaf,
    concatenate_sequences,
    free_descendants,
    has_spare_cells,
    link_children,
)
from flowtool.cluster.cobweb.tree import WORK_PER_CALL, ConceptTree, list_children
from flowtool.cluster.kmeans.java_random import JavaRandom
from flowtool.cluster.neighbors.tiles import find_nonzero_weight_rows
from flowtool.cluster.points import Points, get_row_weights
from flowtool.cluster.shuffle import shuffle_rows
from flowtool.jit.decorators import compile_kernel, disable_refcounting
from flowtool.language import tr
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import FloatArray, IndexArray

_TIE_TOLERANCE = 1e-8


class GrownTree(NamedTuple):
    tree: ConceptTree
    merge_count: int
    split_count: int


def grow_concept_tree(
    points: Points,
    scorer: ConceptScorer,
    cutoff: float,
    seed: int,
    max_rows: int,
    match_weka: bool,
    progress_callback: ProgressCallback,
) -> GrownTree:
    """Insert up to `max_rows` rows, shuffled unless `seed` is negative. Children need a utility of `cutoff`.

    `match_weka` reproduces Weka's rounding. It has no effect on weighted rows, which Weka refuses.
    """
    order = find_nonzero_weight_rows(points)
    if seed >= 0:
        shuffle_rows(order, JavaRandom(seed))
    points = points.select_rows(order[:max_rows])
    values, weights = scorer.scale_rows(points, progress_callback), get_row_weights(points)
    nodes = NodePool.allocate(len(points), scorer.scratch.shape[1], match_weka and bool((weights == 1).all()))
    row, children, scores = 0, np.empty((2, len(nodes.stack)), np.int64), np.empty((2, len(nodes.stack)))
    while row < len(points):
        progress_callback(row / len(points), tr("Growing the tree"))
        nodes = nodes.with_spare_cells()
        row = _insert_rows(nodes, scorer, values, weights, row, float(cutoff), children[0], children[1], scores)
    tree = ConceptTree.from_linked_nodes(nodes.statistics, nodes.first_children, nodes.next_siblings)
    return GrownTree(tree, int(nodes.counters[MERGE_COUNT]), int(nodes.counters[SPLIT_COUNT]))


@disable_refcounting
@compile_kernel
def _expand_leaf(
    nodes: NodePool, scorer: ConceptScorer, values: FloatArray, node: int, row: int, cutoff: float
) -> None:
    """Add the loaded `row` to a leaf. Its earlier rows and `row` become two children if their utility suffices."""
    statistics, loaded_row = nodes.statistics, erase_literal(ROW)
    old_leaf = allocate_leaf(nodes, statistics, node, nodes.sequences[node])
    new_leaf = allocate_leaf(nodes, scorer.scratch, loaded_row, row)
    nodes.first_children[node], nodes.next_siblings[old_leaf] = old_leaf, new_leaf
    nodes.sequences[node] = concatenate_sequences(nodes, nodes.sequences[node], row)
    add_row(scorer, loaded_row, 1.0, statistics, node)
    load_parent(scorer, statistics, node)
    row_score = score_concept(scorer, statistics, new_leaf)
    if len(nodes.cells) and (score_concept(scorer, statistics, old_leaf) + row_score) / 2 > cutoff - _TIE_TOLERANCE:
        for slot in range(statistics.shape[1]):
            statistics[old_leaf, slot] = 0
        add_sequence(nodes, scorer, values, nodes.sequences[old_leaf], statistics, old_leaf)
    if (score_concept(scorer, statistics, old_leaf) + row_score) / 2 < cutoff:
        free_descendants(nodes, node)


@disable_refcounting
@compile_kernel
def _score_merge(
    nodes: NodePool,
    scorer: ConceptScorer,
    values: FloatArray,
    children: IndexArray,
    count: int,
    scores: FloatArray,
    a: int,
    b: int,
    best_utility: float,
) -> float:
    """Return the category utility with the loaded row in the union of the children at the indices `a` and `b`.

    As in Weka, the trial moves those two to the end of `children[:count]`. It leaves their union in `UNION`.
    """
    if a == b:
        return -np.inf
    first, second, kept_count, total = children[a], children[b], 0, 0.0
    for index in range(count):
        if index != a and index != b:
            total, children[kept_count] = total + scores[0, index], children[index]
            kept_count += 1
    children[count - 2], children[count - 1] = first, second
    scratch, union, loaded_row = scorer.scratch, erase_literal(UNION), erase_literal(ROW)
    merge_statistics(scorer, nodes.statistics, first, nodes.statistics, second, scratch, union)
    add_row(scorer, loaded_row, 1.0, scratch, union)
    utility = (total + score_concept(scorer, scratch, union)) / (count - 1)
    if len(nodes.cells) and utility > best_utility - _TIE_TOLERANCE:
        for slot in range(scratch.shape[1]):
            scratch[union, slot] = 0
        add_sequence(nodes, scorer, values, nodes.sequences[first], scratch, union)
        add_sequence(nodes, scorer, values, nodes.sequences[second], scratch, union)
        add_row(scorer, loaded_row, 1.0, scratch, union)
        utility = (total + score_concept(scorer, scratch, union)) / (count - 1)
    return utility


@disable_refcounting
@compile_kernel
def _insert_rows(
    nodes: NodePool,
    scorer: ConceptScorer,
    values: FloatArray,
    weights: FloatArray,
    row: int,
    cutoff: float,
    children: IndexArray,
    split_children: IndexArray,
    scores: FloatArray,
) -> int:
    """Insert the rows from `row` on until the work limit, and return the next row."""
    statistics, first_children, next_siblings, free_nodes, counters, sequences, cells, _ = nodes
    scratch, loaded_row, match_weka, zero = scorer.scratch, erase_literal(ROW), len(cells) > 0, erase_literal(0)
    counters[WORK] = 0
    while row < len(values) and counters[WORK] < WORK_PER_CALL and has_spare_cells(nodes):
        load_row(scorer, values, row, weights[row], loaded_row)
        node, has_row = zero, False  # `has_row` means that the statistics of `node` include the row
        while True:
            counters[WORK] += 6 * statistics.shape[1]
            if row and first_children[node] < 0:
                _expand_leaf(nodes, scorer, values, node, row, cutoff)
                break
            if has_row and match_weka:
                add_row(scorer, loaded_row, -1.0, statistics, node)
            if match_weka or not has_row:
                add_row(scorer, loaded_row, 1.0, statistics, node)
            if not row:
                break
            load_parent(scorer, statistics, node)
            count = list_children(first_children, next_siblings, node, children, zero)
            best, second, host_utility, _, leaf_utility = rank_hosts(
                scorer, statistics, children, count, scores, match_weka
            )
            host, unmerged_utility = children[best], max(leaf_utility, host_utility)
            merge_utility = _score_merge(nodes, scorer, values, children, count, scores, best, second, unmerged_utility)
            link_children(nodes, node, children, count)
            utility = unsplit_utility = max(unmerged_utility, merge_utility)
            # The trial of a split overwrites `UNION`.
            merged = allocate_leaf(nodes, scratch, erase_literal(UNION), zero) if utility > unmerged_utility else -1
            split_count = zero
            if first_children[host] >= 0:
                for index in range(count):
                    split_children[split_count] = children[index]
                    split_count += children[index] != host
                split_count = list_children(first_children, next_siblings, host, split_children, split_count)
                a, b, split_host, split_leaf, _ = rank_hosts(
                    scorer, statistics, split_children, split_count, scores, match_weka
                )
                utility = max(utility, split_host, split_leaf)
                utility = max(
                    utility, _score_merge(nodes, scorer, values, split_children, split_count, scores, a, b, utility)
                )
            counters[WORK] += (count + split_count) * (5 * statistics.shape[1] + count + split_count)
            # On a tie the earliest of new leaf, host, merge and split wins.
            has_row = utility > unsplit_utility
            if has_row:
                link_children(nodes, node, split_children, split_count)
                for unused in host, merged:
                    free_nodes[counters[FREE_COUNT]] = unused
                    counters[FREE_COUNT] += unused >= 0
                counters[SPLIT_COUNT] += 1
            elif merged >= 0:
                other, children[count - 2] = children[count - 1], merged
                link_children(nodes, node, children, count - 1)
                first_children[merged], next_siblings[host], next_siblings[other] = host, other, -1
                sequences[merged] = concatenate_sequences(nodes, sequences[host], sequences[other])
                counters[MERGE_COUNT] += 1
            if not has_row or utility < cutoff:
                sequences[node] = concatenate_sequences(nodes, sequences[node], row)
            if utility < cutoff:
                free_descendants(nodes, node)
                break
            if has_row:
                continue
            if merged < 0 and not utility > leaf_utility:
                next_siblings[children[count - 1]] = allocate_leaf(nodes, scratch, loaded_row, row)
                break
            node, has_row = (merged, True) if merged >= 0 else (host, False)
        row += 1
    return row
