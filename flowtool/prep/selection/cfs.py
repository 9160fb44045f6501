"""Correlation-based feature selection (Hall, 1999) with Weka's forward best-first search."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import FloatArray

_QUEUE_SIZE = 5
_MAX_STALE_EXPANSIONS = 5
_MIN_IMPROVEMENT = 1e-5


class _Subset(NamedTuple):
    merit: float
    columns: tuple[int, ...]
    pair_sum: float
    """The sum of the associations of all pairs of `columns`."""


def search_subset(
    class_associations: FloatArray,
    get_associations: Callable[[int], FloatArray],
    progress_callback: ProgressCallback,
) -> list[int]:
    """Return the indices of columns that are associated with the class but not with each other, in ascending order.

    `get_associations(index)` gives one column's association with every column. It is called repeatedly.
    """
    best = _Subset(0, (), 0)
    queue, stale_count = [best], 0
    while queue and stale_count < _MAX_STALE_EXPANSIONS:
        progress_callback()
        _, columns, pair_sum = queue.pop(0)
        pair_sums = sum(map(get_associations, columns), np.full(len(class_associations), float(pair_sum)))
        class_sums = class_associations[list(columns)].sum() + class_associations
        merits = class_sums / np.sqrt(len(columns) + 1 + 2 * pair_sums)
        candidates = np.delete(np.arange(len(merits)), columns)
        stale_count += 1
        for index in candidates[merits[candidates] - best.merit > _MIN_IMPROVEMENT].tolist():
            if merits[index] - best.merit > _MIN_IMPROVEMENT:
                best, stale_count = _Subset(merits[index], (*columns, index), pair_sums[index]), 0
        top_candidates = candidates[np.argsort(-merits[candidates], kind="stable")[:_QUEUE_SIZE]].tolist()
        queue += [_Subset(merits[index], (*columns, index), pair_sums[index]) for index in top_candidates]
        queue = sorted(queue, key=lambda subset: -subset.merit)[:_QUEUE_SIZE]
    return _add_locally_predictive(list(best.columns), class_associations, get_associations)


def _add_locally_predictive(
    selected: list[int], class_associations: FloatArray, get_associations: Callable[[int], FloatArray]
) -> list[int]:
    """Add each column whose association with the class is at least that with any selected column."""
    max_associations = np.zeros(len(class_associations))
    for index in selected:
        np.maximum(max_associations, get_associations(index), out=max_associations)
    for index in np.argsort(-class_associations, kind="stable").tolist():
        if index not in selected and max_associations[index] <= class_associations[index]:
            selected.append(index)
            np.maximum(max_associations, get_associations(index), out=max_associations)
    return sorted(selected)
