"""Measure how many other columns repeat a column's information."""

import numpy as np
from numpy.typing import NDArray

from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import FloatArray, IndexArray

_ASSOCIATION_EXPONENT = 4  # only near duplicates count
_GROUP_COORDINATE_COUNT = 1024


def estimate_column_duplicate_counts(
    coordinates: FloatArray,
    row_weights: FloatArray,
    coordinate_counts: IndexArray,
    is_categorical: NDArray[np.bool_],
    progress_callback: ProgressCallback,
) -> FloatArray:
    """Return 1 plus the sum of each column's associations with the others, so 2 if it has one exact duplicate.

    The association is a power of the RV coefficient, which generalizes the squared correlation to groups of
    coordinates (Robert and Escoufier, 1976). Pairs of numbers do not count, which preserves the geometry of numeric
    tables. In a very wide table only neighboring columns are compared, so that the work is linear in the columns.
    """
    offsets = np.append(0, coordinate_counts.cumsum())
    group_indices = offsets[:-1] // _GROUP_COORDINATE_COUNT
    proportions = row_weights[:, None] / row_weights.sum()
    duplicate_counts = np.ones(len(coordinate_counts))
    for group_index in np.unique(group_indices[is_categorical]):
        progress_callback()
        columns = np.flatnonzero(group_indices == group_index)
        values = coordinates[:, offsets[columns[0]] : offsets[columns[-1] + 1]]
        values = values - values[0]  # a constant coordinate becomes exactly 0
        values = (values - (values * proportions).sum(axis=0)) * np.sqrt(proportions)
        starts = offsets[columns] - offsets[columns[0]]
        squares = np.add.reduceat(np.add.reduceat(np.square(values.T @ values), starts, axis=0), starts, axis=1)
        norms = np.sqrt(squares.diagonal())
        norms[norms == 0] = np.inf
        associations = squares / norms / norms[:, None] * (is_categorical[columns] | is_categorical[columns, None])
        np.fill_diagonal(associations, 1)
        duplicate_counts[columns] = (associations**_ASSOCIATION_EXPONENT).sum(axis=1)
    return duplicate_counts
