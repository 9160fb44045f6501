"""Selection of the number of neighbors by leave-one-out cross-validation, as in Weka's IBk -X."""

import numpy as np

from flowtool.learn.training_set import TrainingSet
from flowtool.utils.parallel import ProgressCallback, split_range
from flowtool.utils.typing import FloatArray, IndexArray

MAX_EXACT_ROW_COUNT = 5000
"""On a larger table only evenly spaced rows are left out, so that the number of distances stays about the same."""
_MIN_QUERY_COUNT = 200
_CHUNK_CELL_COUNT = 500_000


def select_neighbor_count(rows: TrainingSet, max_k: int, weighting: str, progress_callback: ProgressCallback) -> int:
    """Return the smallest k up to `max_k` with the least error. The numbers of `rows` must be scaled."""
    row_count = len(rows.targets)
    if (max_k := min(max_k, row_count - 1)) <= 1:
        return 1
    query_count = min(row_count, max(_MIN_QUERY_COUNT, MAX_EXACT_ROW_COUNT**2 // row_count))
    all_queries, errors = np.linspace(0, row_count - 1, query_count).round().astype(np.intp), np.zeros(max_k)
    for chunk in split_range(query_count, max(1, _CHUNK_CELL_COUNT // row_count)):
        queries = all_queries[chunk]
        costs = _compute_costs(rows, queries, progress_callback)
        limits = np.sort(np.partition(costs, max_k - 1)[:, :max_k])
        query_indices, neighbors = np.nonzero(costs <= limits[:, -1:])
        costs = costs[query_indices, neighbors]
        distances = np.sqrt(costs / rows.features.column_count)
        factors = {"equal": np.ones_like(distances), "inverse": 1 / (distances + 0.001), "similarity": 1 - distances}[
            weighting
        ]
        all_votes, targets = rows.weights[neighbors] * np.maximum(factors, 1e-12), rows.targets[neighbors]
        for index in range(max_k):
            progress_callback()
            votes = np.where(costs <= limits[query_indices, index], all_votes, 0)
            if rows.class_count:
                cells = query_indices * rows.class_count + targets.astype(np.intp)
                sums = np.bincount(cells, votes, len(queries) * rows.class_count).reshape(len(queries), -1)
                errors[index] += np.count_nonzero(sums.argmax(axis=1) != rows.targets[queries])
            else:
                means = np.bincount(query_indices, votes * targets) / np.bincount(query_indices, votes).clip(1e-300)
                errors[index] += np.abs(means - rows.targets[queries]).sum()
    return int(errors.argmin()) + 1


def _compute_costs(rows: TrainingSet, queries: IndexArray, progress_callback: ProgressCallback) -> FloatArray:
    """Return the squared distances [query, row], which are infinite from a row to itself."""
    costs = np.zeros((len(queries), len(rows.targets)))
    for values, label_count in zip(rows.features.values, rows.features.label_counts, strict=True):
        progress_callback()
        gaps = values[queries, None] - values
        if label_count:
            gaps = (gaps != 0).astype(float)
        elif np.isnan(values).any():
            known = np.fmax(values[queries, None], values)
            gaps = np.where(np.isnan(gaps), np.nan_to_num(np.maximum(known, 1 - known), nan=1), gaps)
        costs += gaps * gaps
    costs[np.arange(len(queries)), queries] = np.inf
    return costs
