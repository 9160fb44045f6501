"""The sufficient statistics of a concept, and the category utility of a partition into concepts.

A concept is a row of a statistics matrix. It holds the total weight, and then for each column the weight of its
non-missing values, followed by the weight of each label, or by the mean and the sum of squared deviations.
"""

import math
from typing import NamedTuple

import numpy as np

from flowtool.cluster.neighbors.tiles import scale_rows
from flowtool.cluster.points import Points
from flowtool.jit.decorators import compile_inline, compile_kernel, disable_refcounting
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import FloatArray, IndexArray

_NORMAL_FACTOR = 1 / (2 * math.sqrt(math.pi))


class ConceptScorer(NamedTuple):
    category_counts: IndexArray
    column_weights: FloatArray
    """The factor on each column's term."""
    acuity: float
    """The minimum standard deviation."""
    added_variance: float
    """0 as in Weka, or the squared acuity, so that a distant row also costs a concept that is within the acuity."""
    scratch: FloatArray
    """Scratch space of shape (4, statistics): two rows, a union of concepts, and the parent's terms."""

    @classmethod
    def create(
        cls, category_counts: IndexArray, column_weights: FloatArray, acuity: float, match_weka: bool
    ) -> ConceptScorer:
        scratch = np.zeros((4, count_concept_statistics(category_counts)))
        return cls(
            category_counts, column_weights.copy(), float(acuity), 0.0 if match_weka else float(acuity) ** 2, scratch
        )

    def scale_rows(self, points: Points, progress_callback: ProgressCallback) -> FloatArray:
        """Scale the numbers without their column weights: a wider spread would lower a column's term, not raise it."""
        is_weighted = (self.category_counts == 0) & (self.column_weights > 0)
        values = scale_rows(points, progress_callback)
        values /= np.sqrt(np.where(is_weighted, self.column_weights, 1))
        return values


ROW, OTHER_ROW, UNION, _PARENT_TERMS = range(4)


@compile_inline
def erase_literal(value: int) -> int:
    """Return `value` with a plain integer type, since numba compiles a kernel again for each literal argument."""
    return np.int64(value)  # type: ignore[return-value]


def count_concept_statistics(category_counts: IndexArray) -> int:
    return 1 + int((1 + np.where(category_counts, category_counts, 2)).sum())


@disable_refcounting
@compile_kernel
def load_row(scorer: ConceptScorer, values: FloatArray, row: int, weight: float, target: int) -> None:
    """Store the statistics of `values[row]` in `scratch[target]`. An unseen label counts as missing."""
    scratch, slot = scorer.scratch, 1
    for index in range(scratch.shape[1]):
        scratch[target, index] = 0
    scratch[target, 0] = weight
    for j in range(values.shape[1]):
        value, label_count = values[row, j], scorer.category_counts[j]
        if label_count and value < label_count:
            scratch[target, slot] = scratch[target, slot + 1 + int(value)] = weight
        elif not label_count and not np.isnan(value):
            scratch[target, slot], scratch[target, slot + 1] = weight, value
        slot += 1 + (label_count or 2)


@disable_refcounting
@compile_kernel
def add_row(scorer: ConceptScorer, source: int, sign: float, out: FloatArray, target: int) -> None:
    """Add the row in `scratch[source]` to `out[target]` by Welford's update, or subtract it if `sign` is -1."""
    scratch, slot = scorer.scratch, 1
    out[target, 0] += sign * scratch[source, 0]
    for j in range(len(scorer.category_counts)):
        label_count, weight = scorer.category_counts[j], sign * scratch[source, slot]
        out[target, slot] += weight
        for index in range(slot + 1, slot + 1 + label_count):
            out[target, index] += sign * scratch[source, index]
        if not label_count and not out[target, slot]:
            out[target, slot + 1] = out[target, slot + 2] = 0
        elif not label_count and weight:
            delta = weight * (scratch[source, slot + 1] - out[target, slot + 1])
            out[target, slot + 1] += delta / out[target, slot]
            out[target, slot + 2] += delta * (scratch[source, slot + 1] - out[target, slot + 1])
        slot += 1 + (label_count or 2)


@disable_refcounting
@compile_kernel
def merge_statistics(
    scorer: ConceptScorer, first: FloatArray, a: int, second: FloatArray, b: int, out: FloatArray, target: int
) -> None:
    """Store the union of `first[a]` and `second[b]` in `out[target]`."""
    out[target, 0], slot = first[a, 0] + second[b, 0], 1
    for j in range(len(scorer.category_counts)):
        label_count, weight = scorer.category_counts[j], first[a, slot] + second[b, slot]
        if label_count:
            for index in range(slot + 1, slot + 1 + label_count):
                out[target, index] = first[a, index] + second[b, index]
        else:
            # Chan's update, which is exact for equal values.
            delta = second[b, slot + 1] - first[a, slot + 1]
            shift = delta * (second[b, slot] / weight) if weight else 0.0
            out[target, slot + 2] = first[a, slot + 2] + second[b, slot + 2] + first[a, slot] * delta * shift
            out[target, slot + 1] = first[a, slot + 1] + shift
        out[target, slot] = weight
        slot += 1 + (label_count or 2)


@compile_inline
def _compute_numeric_term(weight: float, squared_deviations: float, acuity: float, added_variance: float) -> float:
    deviation = math.sqrt(max(0.0, squared_deviations) / (weight - 1) + added_variance) if weight > 1 else 0.0
    return _NORMAL_FACTOR / max(acuity, deviation)


@disable_refcounting
@compile_kernel
def load_parent(scorer: ConceptScorer, statistics: FloatArray, parent: int) -> None:
    """Store the terms of the concept `parent`, which `score_concept` subtracts."""
    scratch, slot = scorer.scratch, 1
    scratch[_PARENT_TERMS, 0] = statistics[parent, 0]
    for j in range(len(scorer.category_counts)):
        label_count, weight = scorer.category_counts[j], statistics[parent, slot]
        for index in range(slot + 1, slot + 1 + label_count):
            scratch[_PARENT_TERMS, index] = statistics[parent, index] / weight if weight else 0.0
        if not label_count:
            scratch[_PARENT_TERMS, slot] = _compute_numeric_term(
                weight, statistics[parent, slot + 2], scorer.acuity, scorer.added_variance
            )
        slot += 1 + (label_count or 2)


@disable_refcounting
@compile_kernel
def score_concept(scorer: ConceptScorer, statistics: FloatArray, concept: int) -> float:
    """Return the term of `concept` in the category utility, summed in Weka's order because rounding breaks ties."""
    scratch, total, slot = scorer.scratch, 0.0, 1
    for j in range(len(scorer.category_counts)):
        label_count, weight, factor = scorer.category_counts[j], statistics[concept, slot], scorer.column_weights[j]
        for index in range(slot + 1, slot + 1 + label_count):
            probability = statistics[concept, index] / weight if weight else 0.0
            parent_probability = scratch[_PARENT_TERMS, index]
            total += factor * ((probability - parent_probability) * (probability + parent_probability))
        if not label_count:
            term = _compute_numeric_term(weight, statistics[concept, slot + 2], scorer.acuity, scorer.added_variance)
            total += factor * (term - scratch[_PARENT_TERMS, slot])
        slot += 1 + (label_count or 2)
    return statistics[concept, 0] / scratch[_PARENT_TERMS, 0] * total  # type: ignore[no-any-return]


@disable_refcounting
@compile_kernel
def rank_hosts(
    scorer: ConceptScorer, statistics: FloatArray, children: IndexArray, count: int, scores: FloatArray, in_place: bool
) -> tuple[int, int, float, float, float]:
    """Try the loaded row in each of `children[:count]`, and fill `scores[0]` with their terms without the row.

    Return the indices in `children` of the best two hosts, the category utility with the row in the best host, and
    that with the row in a new leaf, before and after the trials. Those two differ by rounding if the trials are
    `in_place`. As in Weka, both indices are 0 unless a later child beats the first.
    """
    scratch, loaded_row, union = scorer.scratch, erase_literal(ROW), erase_literal(UNION)
    best = second = 0
    initial_total = prefix = 0.0
    for index in range(count):
        scores[0, index] = score_concept(scorer, statistics, children[index])
        initial_total += scores[0, index]
    for index in range(count):
        if in_place:
            add_row(scorer, loaded_row, 1.0, statistics, children[index])
            total = prefix + score_concept(scorer, statistics, children[index])
            add_row(scorer, loaded_row, -1.0, statistics, children[index])
            scores[0, index] = score_concept(scorer, statistics, children[index])
        else:
            merge_statistics(scorer, statistics, children[index], scratch, loaded_row, scratch, union)
            total = prefix + score_concept(scorer, scratch, union)
        for later in range(index + 1, count):
            total += scores[0, later]
        prefix += scores[0, index]
        scores[1, index] = total / count
        if scores[1, index] > scores[1, second]:
            best, second = (index, best) if scores[1, index] > scores[1, best] else (best, index)
    row_score = score_concept(scorer, scratch, loaded_row)
    return best, second, scores[1, best], (initial_total + row_score) / (count + 1), (prefix + row_score) / (count + 1)
