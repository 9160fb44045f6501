"""Connected regions of dense cells in one subspace, and a test of whether they need all its columns."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flowtool.cluster.grid.binning import factorize_rows, find_cell_indices
from flowtool.utils.typing import FloatArray, IndexArray

MIN_ROWS_PER_CELL = 3
CELL_PENALTY = 2.0
"""The log-likelihood penalty for each cell selected as dense, which corrects for multiple testing."""

_DENSE_LOG_RATIO = 8.0
_MIN_COUNT_RATIO = 1.15


class BinnedData(NamedTuple):
    codes: IndexArray
    """The bin of each value, of shape (columns, rows), or -1 for none."""
    bin_counts: IndexArray
    is_ordered: NDArray[np.bool_]
    expected_fractions: FloatArray
    """The fraction of a cluster's rows expected in each bin if the column is irrelevant, by column and bin."""


class Region(NamedTuple):
    columns: tuple[int, ...]
    cells: IndexArray
    """The bin codes of the cells, of shape (columns, cells)."""
    rows: IndexArray
    gain: float
    """The penalized log-likelihood ratio against independent columns, or the row count if `min_count` is set."""
    is_significant: bool
    """Whether some region of this subspace is denser than chance along every one of its columns."""


def compute_log_likelihood_ratio(observed: FloatArray, expected: FloatArray) -> FloatArray:
    """Return the Poisson log-likelihood ratio where `observed` exceeds `expected`, and 0 elsewhere."""
    expected = np.maximum(expected, 1e-300)
    observed = np.maximum(observed, expected)
    return observed * np.log(observed / expected) - observed + expected


def has_histogram_valley(counts: IndexArray) -> bool:
    """Return whether the histogram `counts` of an ordered column has a significant dip between two modes."""
    envelope = np.minimum(np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1])
    return bool(((envelope > 2 * counts) & (envelope - counts > 3.5 * np.sqrt(envelope + counts))).any())


def find_dense_regions(
    binned: BinnedData, columns: tuple[int, ...], min_count: float | None, is_full_space: bool
) -> list[Region]:
    """Find the connected regions of dense cells in the subspace `columns`.

    A cell with `min_count` rows is dense; None estimates the threshold from the data. With `is_full_space`, cells
    are compared with a uniform distribution instead of the columns' marginal distributions.
    """
    column_list = list(columns)
    rows = np.flatnonzero((binned.codes[column_list] >= 0).all(axis=0))
    if not len(rows):
        return []
    codes = binned.codes[column_list][:, rows]
    cell_by_row = factorize_rows(list(codes), len(rows))
    counts = np.bincount(cell_by_row).astype(np.float64)
    cells = np.empty((len(column_list), cell_by_row.max() + 1), np.int64)
    cells[:, cell_by_row] = codes
    cell_count = math.prod(binned.bin_counts[column_list].tolist())
    fractions = np.take_along_axis(binned.expected_fractions[column_list], cells, axis=1)
    if is_full_space:
        expected, conditional_counts = np.full(len(counts), len(rows) / cell_count), np.zeros((0, len(counts)))
    else:
        # If a column were independent of the others, the rows that agree in those would follow its expected fractions.
        line_ids = (factorize_rows(list(np.delete(cells, j, axis=0)), len(counts)) for j in range(len(column_list)))
        expected = len(rows) * fractions.prod(axis=0)
        conditional_counts = fractions * [np.bincount(n, counts)[n] for n in line_ids]
    max_conditional = conditional_counts.max(axis=0, initial=0)
    is_concentrated = (counts > _MIN_COUNT_RATIO * max_conditional) & (
        compute_log_likelihood_ratio(counts, max_conditional) > 1
    )
    if min_count is None:
        background, threshold = _estimate_background_and_threshold(counts, cell_count)
        is_dense = (counts >= threshold) & (counts >= expected) | (
            compute_log_likelihood_ratio(counts, expected) > _DENSE_LOG_RATIO
        )
        is_dense &= (counts >= MIN_ROWS_PER_CELL) & is_concentrated
        is_border = (counts > background + 1.5 * math.sqrt(background)) & (counts >= expected / 2)
    else:
        is_dense = is_border = (counts >= min_count) & (is_concentrated | is_full_space)
    if not is_dense.any():
        return []
    adjacent_pairs = _find_adjacent_cell_pairs(
        cells, np.flatnonzero(is_dense | is_border), binned.is_ordered[column_list], is_full_space and min_count is None
    )
    # A lower-dimensional cluster appears in this subspace as a ridge, along which a region must not grow.
    is_passable = is_dense | (counts > 1.5 * max_conditional)
    is_passable[adjacent_pairs[:, is_dense[adjacent_pairs].any(axis=0)]] = True
    region_labels = _label_regions(
        adjacent_pairs[:, is_passable[adjacent_pairs].all(axis=0)], counts, is_dense, split_at_valleys=min_count is None
    )
    member_cells, region_count = np.flatnonzero(region_labels >= 0), int(region_labels.max()) + 1

    def sum_by_region(values: FloatArray) -> FloatArray:
        return np.bincount(region_labels[member_cells], values[member_cells], region_count).astype(np.float64)

    penalty = CELL_PENALTY * sum_by_region(is_dense.astype(np.float64)) + len(column_list) * math.log(
        binned.bin_counts.sum()
    )
    is_significant = np.ones(region_count, bool)
    for conditional in conditional_counts:
        is_significant &= (
            compute_log_likelihood_ratio(sum_by_region(counts * is_dense), sum_by_region(conditional * is_dense))
            > penalty
        )
    gains = (
        sum_by_region(compute_log_likelihood_ratio(counts, expected)) - penalty
        if min_count is None
        else sum_by_region(counts)
    )
    row_regions = region_labels[cell_by_row]
    return [
        Region(
            columns, cells[:, region_labels == n], rows[row_regions == n], float(gains[n]), bool(is_significant.any())
        )
        for n in np.flatnonzero(gains > 0).tolist()
    ]


def _estimate_background_and_threshold(counts: FloatArray, cell_count: int) -> tuple[float, float]:
    """Fit two Poisson rates to the counts of all `cell_count` cells, including the empty ones.

    Return the background rate and the count that separates the two.
    """
    threshold = background = float(counts.sum()) / cell_count
    threshold, previous_count = max(threshold, 1.5), 0
    for _ in range(20):
        dense_counts = counts[counts > threshold]
        if len(dense_counts) in (0, previous_count, cell_count):
            break
        previous_count = len(dense_counts)
        background = float(counts.sum() - dense_counts.sum()) / (cell_count - len(dense_counts))
        low_rate = max(background, dense_counts.mean() / 1000)
        threshold = float((dense_counts.mean() - low_rate) / math.log(dense_counts.mean() / low_rate))
    return background, threshold


def _find_adjacent_cell_pairs(
    cells: IndexArray, selected: IndexArray, is_ordered: NDArray[np.bool_], allow_diagonals: bool
) -> IndexArray:
    """Return the pairs of `selected` cells that share a face.

    With `allow_diagonals`, a shared corner suffices in two dimensions, so that a thin curve stays connected.
    """
    offsets = np.eye(len(cells), dtype=np.int64)[is_ordered]
    if allow_diagonals and len(offsets) == 2:
        offsets = np.vstack([offsets, offsets[0] + offsets[1], offsets[0] - offsets[1]])
    pairs = [np.empty((2, 0), np.int64)]
    for offset in offsets:
        matches = find_cell_indices(cells[:, selected], cells[:, selected] + offset[:, None])
        pairs.append(np.array([selected[matches >= 0], selected[matches[matches >= 0]]]))
    return np.hstack(pairs)


def _label_regions(
    adjacent_pairs: IndexArray, counts: FloatArray, dense: NDArray[np.bool_], split_at_valleys: bool
) -> IndexArray:
    """Return each cell's region, or -1, by merging adjacent cells in order of decreasing count (union-find).

    With `split_at_valleys`, two peaks that a significant valley separates are not merged.
    """
    order = np.argsort(-counts, kind="stable")
    adjacent_pairs = np.sort(order.argsort()[adjacent_pairs], axis=0)  # no ties: a permutation
    parents, heights, is_dense = list(range(len(order))), counts[order].tolist(), dense[order].tolist()

    def find_peak(index: int) -> int:
        while parents[index] != index:
            parents[index] = parents[parents[index]]
            index = parents[index]
        return index

    for first, second in adjacent_pairs[:, np.lexsort(adjacent_pairs)].T.tolist():
        higher, lower = sorted((find_peak(first), find_peak(second)))
        peak_height, saddle = heights[lower], heights[second]
        depth = (peak_height - saddle) / math.sqrt(peak_height + saddle)
        if not (
            split_at_valleys
            and is_dense[lower]
            and depth > 2.5
            and peak_height > (4 if is_dense[second] else 2) * saddle
        ):
            parents[lower] = higher
    peaks = np.array(parents)
    while not np.array_equal(peaks, grandparents := peaks[peaks]):
        peaks = grandparents
    has_dense_cell, region_labels = np.isin(peaks, peaks[dense[order]]), np.full(len(counts), -1)
    region_labels[order[has_dense_cell]] = np.unique(peaks[has_dense_cell], return_inverse=True)[1]
    return region_labels
