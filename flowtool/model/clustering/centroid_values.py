"""Compute the centroids that users see: the means and modes of each cluster's rows, in the data's own units."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from flowtool import store
from flowtool.data import Block, ColumnType, ColumnValues, Table
from flowtool.model.encoder import FeatureEncoder
from flowtool.utils import parallel
from flowtool.utils.parallel import ProgressCallback, ignore_progress
from flowtool.utils.typing import FloatArray, IndexArray, LabelArray
lazy from flowtool.model.clustering.group_sum_kernels import count_labels_by_group, sum_numbers_by_group

_MIN_ROWS_FOR_KERNELS = 200_000
_MAX_DENSE_KEY_COUNT = 1_000_000


class _GroupLabelWeights(NamedTuple):
    """The total weight of each pair of a group and a label. A key is `(code + 1) * group_count + group`."""

    keys: IndexArray
    weights: FloatArray


class PreUpdateCentroids(NamedTuple):
    """The rows that a model was fitted on before an update. The last entry of each field is for all rows."""

    values: FloatArray
    weights: FloatArray


def compute_centroid_means_and_modes(
    table: Table,
    encoder: FeatureEncoder,
    labels: LabelArray | Sequence[LabelArray],
    centroids: FloatArray,
    *,
    half_life: int | None = None,
    prior: PreUpdateCentroids | None = None,
    progress_callback: ProgressCallback = ignore_progress,
) -> FloatArray:
    """Return the values of `centroids`, whose rows are the clusters and then the centroid of all rows.

    Missing values are skipped. Where a cluster has no value, its decoded centroid is used. With `half_life`, a row's
    weight halves with every `half_life` rows after it. The rows of `prior` count as copies of their centroids.
    """
    if encoder.coordinates_equal_values:
        return centroids
    group_count, row_count = len(centroids), len(table)  # the last group is the noise
    read_values = encoder.make_value_reader(table)
    label_counts = [len(c.labels) + 2 if c.type == ColumnType.NOMINAL else 0 for c in encoder.columns]
    summarize = partial(_sum_column_by_cluster, group_count)

    def summarize_block(
        block: Block, block_labels: LabelArray, first_row: int
    ) -> list[FloatArray | _GroupLabelWeights]:
        groups, weights = np.where(block_labels < 0, group_count - 1, block_labels).astype(np.int64), block.weights
        if half_life:
            decay = np.exp2((np.arange(len(block)) + first_row + 1 - row_count) / half_life)
            weights = decay if weights is None else weights * decay
        sizes = np.bincount(groups, weights, group_count).astype(np.float64)
        return parallel.map_columns(
            lambda j: summarize(label_counts[j], read_values(block, j), groups, weights, sizes),
            range(len(label_counts)),
            len(block),
        )

    block_summaries = store.each(
        summarize_block,
        table.blocks,
        table.split_array_by_block(labels) if isinstance(labels, np.ndarray) else labels,
        store.get_row_offsets(table.blocks),
        progress_callback=progress_callback,
    )
    values = encoder.decode_values(centroids)
    for j, summaries in enumerate(zip(*block_summaries, strict=True)):
        if not label_counts[j]:
            sums = np.sum(summaries, axis=0)
            sums[:, -1] = sums.sum(axis=1)
            if prior:
                prior_weights = prior.weights * ~np.isnan(prior.values[:, j])
                sums += [prior_weights * np.nan_to_num(prior.values[:, j]), prior_weights]
            np.divide(sums[0], sums[1], out=values[:, j], where=sums[1] > 0)
        elif not prior:  # only the encoded centroids hold the label proportions of earlier rows
            _fill_group_modes(_GroupLabelWeights(*map(np.concatenate, zip(*summaries, strict=True))), values[:, j])
    return values


def _sum_column_by_cluster(
    group_count: int,
    label_count: int,
    values: ColumnValues,
    groups: IndexArray,
    weights: FloatArray | None,
    sizes: FloatArray,
) -> FloatArray | _GroupLabelWeights:
    """Return a nominal column's histogram, or a number's weighted sum and total weight in each group."""
    key_count = label_count * group_count
    if weights is None and len(values) >= _MIN_ROWS_FOR_KERNELS and key_count <= _MAX_DENSE_KEY_COUNT:
        if not label_count:
            return sum_numbers_by_group(values, groups, sizes)
        counts = count_labels_by_group(values, groups, group_count, key_count)
        return _GroupLabelWeights(np.flatnonzero(counts), counts[counts > 0].astype(np.float64))
    if label_count:
        return _sum_by_key((values.astype(np.int64) + 1) * group_count + groups, weights, key_count)
    if (is_missing := np.isnan(values)).any():
        values, sizes = (
            np.where(is_missing, 0, values),
            np.bincount(groups, ~is_missing * (1.0 if weights is None else weights), group_count),
        )
    return np.array(
        [np.bincount(groups, values if weights is None else values * weights, group_count), sizes], np.float64
    )


def _sum_by_key(keys: IndexArray, weights: FloatArray | None, key_count: int) -> _GroupLabelWeights:
    if key_count <= _MAX_DENSE_KEY_COUNT:
        sums = np.bincount(keys, weights).astype(np.float64)
        return _GroupLabelWeights(np.flatnonzero(sums), sums[sums > 0])
    distinct_keys, inverse = np.unique(keys, return_inverse=True)
    sums = np.bincount(inverse, weights).astype(np.float64)
    return _GroupLabelWeights(distinct_keys[sums > 0], sums[sums > 0])


def _fill_group_modes(histogram: _GroupLabelWeights, modes: FloatArray) -> None:
    """Set the `modes` of the groups that have a label, the lowest code on a tie. The last is that of all rows."""
    group_count = len(modes)
    is_present = histogram.keys >= group_count
    keys, weights = histogram.keys[is_present], histogram.weights[is_present]
    is_cluster = keys % group_count < group_count - 1
    overall_keys = keys - keys % group_count + group_count - 1
    keys, weights = np.append(keys[is_cluster], overall_keys), np.append(weights[is_cluster], weights)
    keys, weights = _sum_by_key(keys, weights, int(keys.max(initial=0)))
    keys = keys[np.argsort(-weights, kind="stable")]
    groups, first_indices = np.unique(keys % group_count, return_index=True)
    modes[groups] = keys[first_indices] // group_count - 1


def read_row_values(table: Table, encoder: FeatureEncoder, rows: Sequence[int]) -> FloatArray:
    """Return the values of the `rows` of `table`. NaN is a missing value."""
    selected = table.take(np.array(rows, np.intp))
    read_values, block = encoder.make_value_reader(selected), selected.whole()
    columns = [read_values(block, j) for j in range(len(encoder.columns))]
    return np.column_stack([np.where(c < 0, np.nan, c) if c.dtype.kind == "i" else c for c in columns])
