"""Rank the hosts of a row in a time that is independent of the number of labels.

Category utility depends on a nominal column only through the weight of the row's label and the sum of the squared
weights of the others. A compact concept therefore has two labels in each column: the row's, and one whose weight is
the root of that sum. Its utility differs only by rounding, so a near tie is left to the full statistics.
"""

import math
from typing import NamedTuple

import numpy as np

from flowtool.cluster.cobweb.category_utility import (
    ROW,
    ConceptScorer,
    erase_literal,
    load_parent,
    load_row,
    rank_hosts,
)
from flowtool.jit.decorators import compile_kernel, disable_refcounting
from flowtool.utils.typing import FloatArray, IndexArray

_TIE_TOLERANCE = 1e-9


class CompactConcepts(NamedTuple):
    scorer: ConceptScorer
    square_sums: FloatArray
    """For each node and nominal column, the sum of the squared weights of the labels."""
    statistics: FloatArray
    """Scratch space for the children of a node, followed by the node."""
    child_indices: IndexArray
    row_values: FloatArray
    """Scratch space for one row, in which every known label is 0."""

    @classmethod
    def create(cls, scorer: ConceptScorer, square_sums: FloatArray, max_children: int) -> CompactConcepts:
        category_counts = 2 * np.sign(scorer.category_counts)
        scratch = np.zeros((len(scorer.scratch), 1 + 3 * len(category_counts)))
        return cls(
            scorer._replace(category_counts=category_counts, scratch=scratch),
            square_sums,
            np.zeros((max_children + 1, scratch.shape[1])),
            np.arange(max_children, dtype=np.int64),
            np.zeros((1, len(category_counts))),
        )


def sum_squared_label_weights(statistics: FloatArray, category_counts: IndexArray) -> FloatArray:
    """Return `CompactConcepts.square_sums`."""
    square_sums, slot = np.zeros((len(statistics), len(category_counts))), 1
    for j, label_count in enumerate(category_counts.tolist()):
        weights = statistics[:, slot + 1 : slot + 1 + label_count]
        square_sums[:, j] = np.einsum("ij,ij->i", weights, weights)
        slot += 1 + (label_count or 2)
    return square_sums


@disable_refcounting
@compile_kernel
def rank_compact_hosts(
    compact: CompactConcepts,
    category_counts: IndexArray,
    statistics: FloatArray,
    values: FloatArray,
    row: int,
    node: int,
    children: IndexArray,
    count: int,
    scores: FloatArray,
) -> tuple[int, float, float]:
    """Return the best host of `values[row]` as in `rank_hosts`, or -1 on a near tie, and the host and leaf utility."""
    out = compact.statistics
    for index in range(count + 1):
        concept, slot = children[index] if index < count else node, 1
        out[index, 0] = statistics[concept, 0]
        for j in range(len(category_counts)):
            value, label_count = values[row, j], category_counts[j]
            if label_count:
                first = statistics[concept, slot + 1 + int(value)] if value < label_count else 0.0
                second = math.sqrt(max(0.0, compact.square_sums[concept, j] - first * first))
                value = 0.0 if value < label_count else math.nan
            else:
                first, second = statistics[concept, slot + 1], statistics[concept, slot + 2]
            out[index, 3 * j + 1], out[index, 3 * j + 2], out[index, 3 * j + 3] = (
                statistics[concept, slot],
                first,
                second,
            )
            compact.row_values[0, j] = value
            slot += 1 + (label_count or 2)
    load_row(compact.scorer, compact.row_values, erase_literal(0), 1.0, erase_literal(ROW))
    load_parent(compact.scorer, out, count)
    in_place = count < 0  # False, but a literal would compile `rank_hosts` again
    best, _, host_utility, leaf_utility, _ = rank_hosts(
        compact.scorer, out, compact.child_indices, count, scores, in_place
    )
    tolerance = _TIE_TOLERANCE * abs(host_utility)
    for weight in compact.scorer.column_weights:
        tolerance += _TIE_TOLERANCE * weight / count
    tie_count = int(not abs(host_utility - leaf_utility) > tolerance)
    for index in range(count):
        tie_count += index != best and not host_utility - scores[1, index] > tolerance
    return -1 if tie_count else best, host_utility, leaf_utility
