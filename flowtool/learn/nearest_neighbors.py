"""Exact nearest-neighbor votes over numbers, labels and missing values, with Weka's distance and ties."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from flowtool.language import tr
from flowtool.learn.cancellation import run_with_cancellation_flag
from flowtool.learn.neighbor_search import (
    FIRST_CHILD,
    MAX_DEPTH,
    START,
    TILE_SIZE,
    SearchTree,
    fill_tiles,
    fill_votes,
    find_first_leaves,
)
from flowtool.learn.training_set import Features, TrainingSet
from flowtool.learn.trees.c45 import equalize_near_ties
from flowtool.utils.allocation import allocate_aligned
from flowtool.utils.parallel import (
    ProgressCallback,
    imap_parallel,
    make_cancellation_only_callback,
    map_parallel,
    split_range,
)
from flowtool.utils.sorting import sort_indices_by_rank
from flowtool.utils.typing import FloatArray, IndexArray

VOTE_WEIGHTINGS = "equal", "inverse", "similarity"

_SCALING_CHUNK_SIZE = 64 * TILE_SIZE
_LEAF_SIZE = 512
_SPLIT_SAMPLE_SIZE = 48
_NOMINAL_SPLIT_DISCOUNT = 0.5
"""Each split on a nominal column makes it less attractive below, since its mismatch counts only once in a bound."""
_QUERY_CHUNK_SIZE = 512
_TIE_TOLERANCE = 1e-13
"""Equal votes differ by rounding errors, since the rows at the last distance are summed separately."""
_MAX_SHORT_VALUE_COUNT = 50_000
"""With at most this many training values, a chunk of queries ends too soon to need cancellation."""


@dataclass(frozen=True, eq=False)
class ColumnScaling:
    """Maps a number x to (x − origin) / width, or to 0 if the width is 0. Labels have origin 0 and width 1."""

    origins: FloatArray
    widths: FloatArray

    def scale(self, values: FloatArray) -> FloatArray:
        """Scale `values` of shape (columns, rows)."""
        scaled = values - self.origins[:, None]
        scaled /= np.where(self.widths > 0, self.widths, np.inf)[:, None]
        return scaled


@dataclass(frozen=True, eq=False)
class NeighborIndex:
    """A k-d tree. Its boxes are in the data's units, so one tree serves every `ColumnScaling`."""

    rows: TrainingSet
    """In the order of the leaves."""
    nodes: IndexArray
    """Each node's `START` and `STOP` row, and its `FIRST_CHILD`, which is 0 in a leaf."""
    lows: FloatArray
    """Of shape (columns, nodes). NaN where all of a node's values are missing."""
    highs: FloatArray


def build_neighbor_index(
    training_set: TrainingSet, scaling: ColumnScaling, progress_callback: ProgressCallback
) -> NeighborIndex:
    values, is_nominal = training_set.features.values, training_set.features.label_counts > 0
    order, nodes, depths = np.arange(values.shape[1], dtype=np.int64), [[0, values.shape[1], 0]], [0]
    all_discounts = [np.ones(len(values))]
    for node, depth, discounts in zip(nodes, depths, all_discounts, strict=True):  # the lists grow
        progress_callback()
        start, stop, _ = node
        if stop - start <= _LEAF_SIZE or depth == MAX_DEPTH:
            continue
        rows = order[start:stop]
        sample = values[:, rows[:: len(rows) // _SPLIT_SAMPLE_SIZE]]
        gaps = np.nan_to_num(np.diff(scaling.scale(sample)), copy=False)
        column = (np.where(is_nominal[:, None], gaps != 0, gaps * gaps).sum(axis=1) * discounts).argmax()
        is_lower = values[column, rows] <= np.nanmean(sample[column]) if gaps[column].any() else np.zeros(0, bool)
        if 0 < (lower_count := int(np.count_nonzero(is_lower))) < len(rows):
            rows[:] = np.concatenate([rows[is_lower], rows[~is_lower]])
            node[FIRST_CHILD] = len(nodes)
            nodes += [[start, start + lower_count, 0], [start + lower_count, stop, 0]]
            depths += [depth + 1] * 2
            discounts = discounts.copy()
            discounts[column] *= _NOMINAL_SPLIT_DISCOUNT if is_nominal[column] else 1
            all_discounts += [discounts] * 2
    ordered = training_set.take_rows(order)
    lows, highs = np.empty((2, len(values), len(nodes)))
    for index, (start, stop, child) in reversed(list(enumerate(nodes))):
        progress_callback()
        leaf_values = ordered.features.values[:, start:stop]
        lows[:, index] = np.fmin.reduce(lows[:, child : child + 2] if child else leaf_values, axis=1)
        highs[:, index] = np.fmax.reduce(highs[:, child : child + 2] if child else leaf_values, axis=1)
    return NeighborIndex(ordered, np.array(nodes, np.int64), lows, highs)


def split_by_widened_ranges(
    queries: Features, lows: FloatArray, highs: FloatArray
) -> list[tuple[slice, ColumnScaling]]:
    """Return runs of `queries` with their scaling, when each row widens the ranges of the numeric columns for good."""
    numbers = np.where(queries.label_counts[:, None] > 0, np.nan, queries.values)
    running_lows = np.fmin.accumulate(np.column_stack([lows, numbers]), axis=1)
    running_highs = np.fmax.accumulate(np.column_stack([highs, numbers]), axis=1)
    is_start = (np.diff(running_lows) != 0).any(axis=0) | (np.diff(running_highs) != 0).any(axis=0)
    is_start[:1] = True
    return [
        (slice(start, stop), ColumnScaling(low := running_lows[:, stop], running_highs[:, stop] - low))
        for start, stop in pairwise([*np.flatnonzero(is_start).tolist(), queries.row_count])
    ]


def predict_by_votes(
    index: NeighborIndex,
    queries: Features,
    scaling: ColumnScaling,
    k: int,
    weighting: str,
    progress_callback: ProgressCallback,
) -> FloatArray:
    """Return the class probabilities or the mean target of the `k` nearest rows, and of all that tie with the last."""
    tree = _scale_index(index, scaling, progress_callback)
    first_leaves = np.empty(queries.row_count, np.int64)

    def scale_queries(rows: IndexArray | slice) -> FloatArray:
        return np.ascontiguousarray(scaling.scale(queries.values[:, rows]).T)

    map_parallel(
        lambda rows: find_first_leaves(tree, scale_queries(rows), first_leaves[rows]),
        split_range(queries.row_count, _SCALING_CHUNK_SIZE),
        progress_callback,
    )
    order = sort_indices_by_rank(tree.nodes[first_leaves, START])
    predictions = np.empty((queries.row_count, max(1, tree.class_count)))
    k, weighting_index = min(k, len(tree.targets)), VOTE_WEIGHTINGS.index(weighting)

    def predict_chunk(chunk: slice) -> int:
        rows = order[chunk]
        votes = np.empty((len(rows), predictions.shape[1] + 1))
        run_with_cancellation_flag(
            lambda flag: fill_votes(tree, scale_queries(rows), first_leaves[rows], k, weighting_index, votes, flag),
            make_cancellation_only_callback(progress_callback),
            tree.values.size <= _MAX_SHORT_VALUE_COUNT,
        )
        predictions[rows] = equalize_near_ties(votes[:, :-1], _TIE_TOLERANCE)
        return int(chunk.stop)

    for done_count in imap_parallel(predict_chunk, split_range(len(order), _QUERY_CHUNK_SIZE), progress_callback):
        progress_callback(done_count / queries.row_count, tr("Labeling the rows"))
    return predictions


def _scale_index(index: NeighborIndex, scaling: ColumnScaling, progress_callback: ProgressCallback) -> SearchTree:
    rows, features = index.rows, index.rows.features
    values, is_nominal = np.empty((features.row_count, features.column_count)), features.label_counts > 0
    tiles = allocate_aligned((-(-features.row_count // TILE_SIZE), features.column_count + 1, TILE_SIZE), np.float32)
    tolerances = np.empty(features.row_count, np.float32)

    def scale_chunk(chunk: slice) -> None:
        values[chunk] = scaling.scale(features.values[:, chunk]).T
        fill_tiles(values[chunk], is_nominal, tiles[chunk.start // TILE_SIZE :], tolerances[chunk])

    map_parallel(scale_chunk, split_range(features.row_count, _SCALING_CHUNK_SIZE), progress_callback)
    lows, highs = (np.ascontiguousarray(scaling.scale(bounds).T) for bounds in (index.lows, index.highs))
    return SearchTree(
        index.nodes, lows, highs, values, tiles, tolerances, is_nominal, rows.targets, rows.weights, rows.class_count
    )
