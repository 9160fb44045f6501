"""The contingency table and agreement scores of two labelings of the same rows."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from flowtool import cluster
from flowtool.evaluation.comparison_result import PairwiseAgreement
from flowtool.language import format_number, tr
from flowtool.utils.typing import IndexArray, LabelArray

_MAX_DISPLAYED_GROUPS, _MAX_MATCHED_GROUPS = 16, 1000


class Labeling(NamedTuple):
    """An assignment of rows to named groups: one axis of a contingency table."""

    title: str
    labels: LabelArray
    """Each row's index into `names`."""
    names: tuple[str, ...]
    color_indices: tuple[int, ...]


def compare_labelings(first: Labeling, second: Labeling, *, reorder: bool = True) -> PairwiseAgreement:
    """Compute the agreement of two labelings. `reorder` moves the best-matching groups onto the diagonal."""
    matched_fraction = None
    if max(len(first.names), len(second.names)) <= _MAX_MATCHED_GROUPS:
        counts = _compute_contingency_table(first, second)
        matched_fraction = float(counts[linear_sum_assignment(counts, maximize=True)].sum() / len(first.labels))
    scores = cluster.compute_adjusted_rand_and_nmi(first.labels, second.labels)
    first, second = _merge_small_groups(first), _merge_small_groups(second)
    counts = _compute_contingency_table(first, second)
    matched_columns = linear_sum_assignment(counts, maximize=True)[1].tolist() if reorder else []
    column_order = list(dict.fromkeys([*matched_columns, *range(len(second.names))]))
    names = tuple(second.names[j] for j in column_order)
    color_indices = tuple(second.color_indices[j] for j in column_order)
    display_fields = first.names, names, counts[:, column_order], (first.color_indices, color_indices)
    return PairwiseAgreement(
        first.title, second.title, scores.adjusted_rand, scores.nmi, matched_fraction, *display_fields
    )


def _compute_contingency_table(first: Labeling, second: Labeling) -> IndexArray:
    shape = len(first.names), len(second.names)
    return np.bincount(first.labels * np.intp(shape[1]) + second.labels, minlength=shape[0] * shape[1]).reshape(shape)


def _merge_small_groups(labeling: Labeling) -> Labeling:
    """Merge the smallest groups into one, so that at most `_MAX_DISPLAYED_GROUPS` remain."""
    if len(labeling.names) <= _MAX_DISPLAYED_GROUPS:
        return labeling
    sizes = np.bincount(labeling.labels, minlength=len(labeling.names))
    largest_groups = np.sort(np.argsort(-sizes, kind="stable")[: _MAX_DISPLAYED_GROUPS - 1]).tolist()
    code_map = np.full(len(labeling.names), len(largest_groups), np.int32)
    code_map[largest_groups] = np.arange(len(largest_groups))
    merged_name = tr("{count} others", count=format_number(len(labeling.names) - len(largest_groups)))
    names = (*(labeling.names[j] for j in largest_groups), merged_name)
    color_indices = (*(labeling.color_indices[j] for j in largest_groups), -1)
    return Labeling(labeling.title, code_map[labeling.labels], names, color_indices)
