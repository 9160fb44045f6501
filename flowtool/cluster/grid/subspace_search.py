"""Bottom-up beam search for the subspaces (sets of columns) that contain clusters.

CLIQUE keeps every dense cell of every subspace, which grows exponentially and reports each cluster many
times. This search extends only the best subspaces of each size, and reports each cluster once, in its
largest subspace.
"""

import math
from collections import defaultdict
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from flowtool.cluster.grid.binning import compute_bin_codes, compute_bin_edges
from flowtool.cluster.grid.candidate_generation import Subspace, generate_candidate_subspaces
from flowtool.cluster.grid.regions import BinnedData, Region, find_dense_regions, has_histogram_valley
from flowtool.cluster.points import Points
from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.utils.formatting import format_count
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import FloatArray, IndexArray, LabelArray

MAX_COLUMNS = 500

_SAMPLE_ROWS = 20_000
_MAX_SAMPLE_VALUES = 2_000_000
_MAX_CATEGORIES = 40
_MAX_SUBSPACE_COLUMNS = 12
_MAX_SEARCH_ROUNDS = 3
_MIN_CLUSTER_FRACTION = 0.01
_MAX_COVERED_FRACTION = 0.8


class GridClusters(NamedTuple):
    bin_count: int
    edges: tuple[FloatArray, ...]
    """The bin edges of each column. Empty for a nominal column."""
    columns: tuple[tuple[int, ...], ...]
    cells: tuple[LabelArray, ...]
    """The cells of each cluster, of shape (cells, its columns). Clusters are ordered strongest first."""


def find_grid_clusters(
    points: Points,
    bin_count: int | None,
    min_fraction: float | None,
    search_subspaces: bool,
    progress_callback: ProgressCallback,
) -> GridClusters:
    """Find clusters of dense cells. A cell with `min_fraction` of the rows is dense.

    `bin_count` and `min_fraction` are chosen from the data if None.
    """
    if points.column_count > MAX_COLUMNS:
        raise FlowtoolError(
            tr(
                "A grid over {columns} would take too long: the limit is {maximum}. Choose fewer, or use PCA first.",
                columns=format_count(points.column_count, "column"),
                maximum=MAX_COLUMNS,
            )
        )
    values = points.take(_sample_rows_by_weight(points))
    row_count, is_full_space = len(values), not search_subspaces or points.column_count <= 2
    bin_count = bin_count or _choose_bin_count(row_count, points.column_count, is_full_space)
    binned, edges, code_values = _bin_columns(points, values, bin_count, progress_callback)
    min_count = None if min_fraction is None else max(1.0, min_fraction * row_count)
    selected = [] if is_full_space else _find_regions_by_beam_search(binned, min_count, progress_callback)
    if (
        not selected
        and (is_full_space or points.column_count <= 3)
        and (varying_columns := tuple(np.flatnonzero(binned.bin_counts > 1).tolist()))
    ):
        selected = _select_distinct_regions(
            find_dense_regions(binned, varying_columns, min_count, is_full_space=True),
            np.zeros(row_count, bool),
            min_count,
        )
    cells = (
        np.array([code_values[j][codes] for j, codes in zip(region.columns, region.cells, strict=True)])
        for region in selected
    )
    return GridClusters(
        bin_count,
        edges,
        tuple(region.columns for region in selected),
        tuple(cluster_cells.T.astype(np.int32) for cluster_cells in cells),
    )


def _choose_bin_count(row_count: int, column_count: int, is_full_space: bool) -> int:
    """Return a bin count that puts about 3 uniform rows in each cell of the full space, or of 3 columns."""
    return int(
        np.clip(
            round((row_count / 3) ** (1 / max(2, column_count if is_full_space else 3))), 4, 40 if is_full_space else 12
        )
    )


def _sample_rows_by_weight(points: Points) -> IndexArray:
    """Return sampled row indices, in which each row is repeated in proportion to its weight."""
    max_rows, weights = min(_SAMPLE_ROWS, _MAX_SAMPLE_VALUES // points.column_count), points.weights
    rng = np.random.default_rng(0)
    if weights is None:
        return np.arange(len(points)) if len(points) <= max_rows else rng.choice(len(points), max_rows, replace=False)
    if (weights == weights.round()).all() and weights.sum() <= max_rows:
        return np.arange(len(points)).repeat(weights.astype(np.int64))
    sample_size, cumulative_weights = min(max_rows, int(np.count_nonzero(weights))), np.cumsum(weights)
    positions = (np.arange(sample_size) + rng.random(sample_size)) * (cumulative_weights[-1] / sample_size)
    return np.asarray(np.searchsorted(cumulative_weights, np.minimum(positions, cumulative_weights[-1])))


def _bin_columns(
    points: Points, values: FloatArray, bin_count: int, progress_callback: ProgressCallback
) -> tuple[BinnedData, tuple[FloatArray, ...], list[IndexArray]]:
    """Return the binned `values`, each column's edges, and the bin or category that each code denotes.

    Only the `_MAX_CATEGORIES` most frequent categories get a code.
    """
    space, edges, code_values = points.space, [], []
    codes = np.empty(values.shape[::-1], np.int64)
    expected_fractions = np.ones((points.column_count, max(2 * bin_count, _MAX_CATEGORIES)))
    for j, column in enumerate(values.T):
        progress_callback()
        if space.category_counts[j]:
            edges.append(np.empty(0))
            categories = compute_bin_codes(column, edges[j])
            counts = np.bincount(categories[categories >= 0], minlength=1)
            code_values.append(
                np.argsort(-counts, kind="stable")[: np.clip(np.count_nonzero(counts), 1, _MAX_CATEGORIES)]
            )
            code_by_category = np.full(len(counts) + 1, -1)
            code_by_category[code_values[j]] = np.arange(len(code_values[j]))
            codes[j] = code_by_category[categories]
        else:
            scale = 0 if math.isinf(space.scale[j]) else space.scale[j]
            low, high = (space.offset[j] + scale * bound[j] for bound in (space.low, space.high))
            edges.append(compute_bin_edges(column, low, high, bin_count))
            codes[j] = compute_bin_codes(column, edges[j])
            code_values.append(np.arange(len(edges[j]) - 1))
        counts = np.bincount(codes[j][codes[j] >= 0], minlength=len(code_values[j]))
        fractions = counts / max(1, int(counts.sum()))
        if len(edges[j]) and has_histogram_valley(counts):
            # Narrow peaks are clusters, so remove them (morphological opening). A broad mode is the column's own
            # distribution.
            fractions = sliding_window_view(np.pad(fractions, 1), 3).min(axis=1)
            fractions = sliding_window_view(np.pad(fractions, 1), 3).max(axis=1)
        expected_fractions[j, : len(counts)] = np.maximum(fractions, 1 / len(counts))
    return (
        BinnedData(codes, np.array([*map(len, code_values)]), space.category_counts == 0, expected_fractions),
        tuple(edges),
        code_values,
    )


def _find_regions_by_beam_search(
    binned: BinnedData, min_count: float | None, progress_callback: ProgressCallback
) -> list[Region]:
    """Run the beam search, and repeat it on the unassigned rows, since strong clusters displace weak ones."""
    is_assigned, selected = np.zeros(binned.codes.shape[1], bool), list[Region]()

    @cache
    def find_regions(columns: Subspace) -> list[Region]:
        progress_callback()
        return find_dense_regions(binned, columns, min_count, is_full_space=False)

    for round_index in range(_MAX_SEARCH_ROUNDS):
        remaining = binned._replace(codes=binned.codes[:, ~is_assigned])
        beam: list[Subspace] = [(j,) for j in np.flatnonzero(binned.bin_counts > 1).tolist()]
        levels = [
            [
                region
                for subspace_regions in map(find_regions, beam)
                if len(subspace_regions) > 1
                for region in subspace_regions
            ]
        ]
        while beam and len(beam[0]) < _MAX_SUBSPACE_COLUMNS:
            message = tr("Trying sets of {columns}", columns=format_count(len(beam[0]) + 1, "column"))
            progress_callback((round_index + 1 - 1 / len(levels)) / _MAX_SEARCH_ROUNDS, message)
            beam = generate_candidate_subspaces(remaining, beam, progress_callback)
            levels.append(
                [r for subspace_regions in map(find_regions, beam) for r in subspace_regions if r.is_significant]
            )
            if len(levels) > 2:  # an insignificant pair can still lead to a significant triple
                beam = list(dict.fromkeys(region.columns for region in levels[-1]))
        new_regions = _select_distinct_regions(
            _drop_projections_of_higher_regions(levels, len(is_assigned)), is_assigned, min_count
        )
        selected += new_regions
        if not new_regions or is_assigned.mean() > 1 - 5 * _MIN_CLUSTER_FRACTION:
            break
    return selected


def _drop_projections_of_higher_regions(levels: list[list[Region]], row_count: int) -> list[Region]:
    """Return the regions of `levels`, except those that are projections of higher-dimensional regions."""
    covered: dict[Subspace, np.ndarray] = defaultdict(lambda: np.zeros(row_count, bool))
    for region in (region for level in levels[1:] for region in level):
        for index in range(len(region.columns)):
            covered[region.columns[:index] + region.columns[index + 1 :]][region.rows] = True
    return [
        region
        for level in levels
        for region in level
        if region.columns not in covered or covered[region.columns][region.rows].mean() < _MAX_COVERED_FRACTION
    ]


def _select_distinct_regions(
    candidates: list[Region], is_assigned: np.ndarray, min_count: float | None
) -> list[Region]:
    """Greedily select, by decreasing gain, the regions whose rows are mostly unassigned. Update `is_assigned`."""
    selected = []
    for region in sorted(candidates, key=lambda region: -region.gain):
        unassigned_count = np.count_nonzero(~is_assigned[region.rows])
        if unassigned_count > len(region.rows) / 2 and unassigned_count >= (
            min_count or _MIN_CLUSTER_FRACTION * len(is_assigned)
        ):
            selected.append(region)
            is_assigned[region.rows] = True
    return selected
