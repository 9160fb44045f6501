"""Generated data for the benchmarks."""

import numpy as np

from flowtool import Table
from flowtool.data import Column, ColumnType


def make_blobs(row_count, column_count, k, seed=0, separation=3.0):
    """Return overlapping Gaussian blobs, or uniform data if `separation` is 0."""
    rng = np.random.default_rng(seed)
    if not separation:
        return rng.random((row_count, column_count))
    centroids = rng.normal(size=(k, column_count)) * separation / np.sqrt(column_count)
    return centroids[rng.integers(k, size=row_count)] + rng.normal(size=(row_count, column_count))


def make_numeric_table(values, weights=None):
    columns = [Column(f"x{j}", ColumnType.NUMERIC) for j in range(values.shape[1])]
    return Table.from_columns(columns, list(values.T.copy()), weights)
