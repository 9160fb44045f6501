"""Binning of columns into intervals, and lookup of the grid cell that contains each row."""

from collections.abc import Sequence

import numpy as np

from flowtool.cluster.points import Points
from flowtool.utils import parallel
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import FloatArray, IndexArray, LabelArray

_ROWS_PER_CHUNK = 50_000


def compute_bin_edges(values: FloatArray, low: float, high: float, bin_count: int) -> FloatArray:
    """Return the edges of equal-width bins from `low` to `high`.

    For evenly spaced values, such as counts, each bin spans the same whole number of steps.
    """
    distinct = np.unique(values[~np.isnan(values)])
    if 1 < len(distinct) <= 10 * bin_count:
        step = float(np.diff(distinct).min())
        steps = (distinct - low) / step
        if high - low < 10 * bin_count * step and np.allclose(steps, steps.round(), atol=1e-6):
            step_count = round((high - low) / step) + 1
            steps_per_bin = max(1, round(step_count / bin_count))
            return low + step * (steps_per_bin * np.arange(-(-step_count // steps_per_bin) + 1) - 0.5)
    return np.linspace(low, high, bin_count + 1 if high > low else 2)


def compute_bin_codes(values: FloatArray, edges: FloatArray) -> IndexArray:
    """Return each value's bin index, or its category index if `edges` is empty. -1 if missing or out of range."""
    if not len(edges):
        return np.where(np.isnan(values), -1, values).astype(np.int64)
    tolerance = 1e-9 * (edges[-1] - edges[0])  # the outer edges have rounding error
    inside = (edges[0] - tolerance <= values) & (values <= edges[-1] + tolerance)
    return np.where(inside, np.searchsorted(edges[1:-1], values, "right"), -1)


def factorize_rows(codes: Sequence[IndexArray], row_count: int) -> IndexArray:
    """Return consecutive ids from 0 for the rows, equal for rows that agree in all the columns of `codes`."""
    keys, key_range = np.zeros(row_count, np.int64), 1
    for column in codes:
        cardinality = int(column.max(initial=0)) + 2
        if key_range * cardinality >= 2**62:
            keys, key_range = np.unique(keys, return_inverse=True)[1], row_count
        keys, key_range = keys * cardinality + column + 1, key_range * cardinality
    if key_range <= 4 * row_count:  # counting is faster than sorting
        return (np.cumsum(np.bincount(keys) > 0) - 1)[keys]
    return np.unique(keys, return_inverse=True)[1]


def find_cell_indices(cells: IndexArray, codes: IndexArray) -> IndexArray:
    """Return, for each point in `codes`, the index of the first equal cell in `cells`, or -1.

    Both arrays have one row per dimension.
    """
    cell_count = cells.shape[1]
    ids = factorize_rows(list(np.hstack([cells, codes])), cell_count + codes.shape[1])
    index_by_id = np.full(ids.max(initial=0) + 1, -1)
    index_by_id[ids[:cell_count][::-1]] = np.arange(cell_count)[::-1]
    return index_by_id[ids[cell_count:]]


def assign_grid_clusters(
    points: Points,
    edges: Sequence[FloatArray],
    columns: Sequence[Sequence[int]],
    cells: Sequence[LabelArray],
    progress_callback: ProgressCallback,
) -> LabelArray:
    """Return, for each row, the first cluster that contains its cell, or -1.

    Cluster c consists of the cells `cells[c]` in the subspace `columns[c]`.
    """
    clusters_by_subspace: dict[tuple[int, ...], list[int]] = {}
    for cluster, subspace in enumerate(columns):
        clusters_by_subspace.setdefault(tuple(subspace), []).append(cluster)
    lookup_tables = [
        (subspace, np.vstack([cells[n] for n in clusters]).T, np.repeat(clusters, [len(cells[n]) for n in clusters]))
        for subspace, clusters in clusters_by_subspace.items()
    ]

    def assign_chunk(chunk: tuple[slice, FloatArray]) -> LabelArray:
        values, labels = chunk[1], np.full(len(chunk[1]), len(columns))
        for subspace, cluster_cells, cell_clusters in lookup_tables:
            progress_callback()
            cell_indices = find_cell_indices(
                cluster_cells.astype(np.int64), np.array([compute_bin_codes(values[:, j], edges[j]) for j in subspace])
            )
            labels = np.where(cell_indices < 0, labels, np.minimum(labels, cell_clusters[cell_indices]))
        return np.where(labels < len(columns), labels, -1).astype(np.int32)

    return np.concatenate(
        [
            np.empty(0, np.int32),
            *parallel.map_parallel(assign_chunk, points.split_into_chunks(_ROWS_PER_CHUNK), progress_callback),
        ]
    )
