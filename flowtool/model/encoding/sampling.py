"""A weighted sample of a table's distinct rows, which depends on neither their order nor their blocks.

It is a systematic sample in the order of the rows' hashes: the rows at evenly spaced quantiles of the cumulative
weight. A row with weight 2 therefore equals two copies, and a frequent row is never missed. A histogram of the hashes
locates the quantiles, so only the hashes in at most 1 of 64 buckets are collected and sorted.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flowtool import store
from flowtool.data import Block, Column, ColumnType, Table
from flowtool.data.block import concatenate_blocks
from flowtool.data.hashing import hash_rows
from flowtool.model.encoding.transforms import rank_labels_lexicographically
from flowtool.utils import parallel
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import FloatArray, IndexArray
lazy from flowtool.model.encoding.hash_kernels import fill_row_hashes

SAMPLE_ROW_COUNT = 4096

_RANDOM_ROW_COUNT = 1000
_BUCKET_BITS = 18
_CHUNK_ROW_COUNT = 32_768
_MIN_ROWS_FOR_KERNELS = 200_000
_QUANTILE_OFFSET = 0.381966  # not a simple fraction, so that no quantile is on the boundary between two rows
_SIGNIFICANT_BITS = 32


class RowSample(NamedTuple):
    table: Table
    """One block in memory. A row's weight is the total weight that it represents."""
    is_complete: bool
    """Whether it has every distinct row of positive weight."""


def sample_distinct_rows(table: Table, columns: Sequence[Column], progress_callback: ProgressCallback) -> RowSample:
    """Sample about `SAMPLE_ROW_COUNT` rows of `table` that differ in `columns`, which are numeric or nominal."""
    label_ranks = [
        np.append(rank_labels_lexicographically(c.labels), -1).astype(np.int64)
        if c.type == ColumnType.NOMINAL
        else None
        for c in columns
    ]
    block_progress = store.get_progress_callback_if_in_memory(table.blocks, progress_callback)
    hash_block = partial(_hash_block_rows, [column.name for column in columns], label_ranks, block_progress)
    hashes = store.derived(hash_block, table.blocks, progress_callback=progress_callback)
    bucket_weights = sum(
        store.imap_partitions(_sum_bucket_weights, table.blocks, hashes, progress_callback=progress_callback),
        np.zeros(1 << _BUCKET_BITS),
    )
    buckets = np.flatnonzero(bucket_weights)
    is_complete = len(buckets) <= SAMPLE_ROW_COUNT
    cumulative_weights = bucket_weights[buckets].cumsum()
    step = cumulative_weights[-1] / SAMPLE_ROW_COUNT
    quantiles = (np.arange(SAMPLE_ROW_COUNT) + _QUANTILE_OFFSET) * step
    bucket_indices = cumulative_weights.searchsorted(quantiles)
    is_selected = np.zeros(len(bucket_weights), np.bool_)
    is_selected[buckets if is_complete else buckets[bucket_indices]] = True
    candidates = store.each(
        partial(_collect_rows_in_selected_buckets, is_selected),
        table.blocks,
        hashes,
        store.get_row_offsets(table.blocks),
        progress_callback=progress_callback,
    )
    _, rows, weights = _merge_rows_with_equal_hashes(*map(np.concatenate, zip(*candidates, strict=True)))
    if not is_complete:
        skipped_weights = (bucket_weights[buckets] * ~is_selected[buckets]).cumsum()
        indices = weights.cumsum().searchsorted(quantiles - skipped_weights[bucket_indices])
        indices = np.unique(indices.clip(max=len(rows) - 1))
        rows, weights = rows[indices], np.maximum(weights[indices], step)
    return RowSample(_fetch_rows(table, columns, rows, round_sums(weights), progress_callback), is_complete)


def sample_random_rows(
    table: Table, columns: Sequence[Column], progress_callback: ProgressCallback, max_row_count: int = _RANDOM_ROW_COUNT
) -> RowSample:
    """Sample rows by index, for estimates on which no fit depends. It needs no hashes."""
    row_count = len(table)
    rows = np.sort(np.random.default_rng(0).choice(row_count, min(row_count, max_row_count), replace=False))
    return RowSample(_fetch_rows(table, columns, rows, None, progress_callback), len(rows) == row_count)


def _fetch_rows(
    table: Table,
    columns: Sequence[Column],
    rows: IndexArray,
    weights: FloatArray | None,
    progress_callback: ProgressCallback,
) -> Table:
    """Return `columns` of `rows`, with `weights` or else their own.

    Unlike `Table.take` it ignores the memory budget, on which the sample must not depend.
    """
    names = [column.name for column in columns]
    blocks, local_rows, order = store.group_row_indices_by_partition(table.blocks, rows)

    def take_rows(block: Block, indices: IndexArray) -> Block:
        return Block({name: block.cells[name] for name in names}, block.row_ids, block.weights).take(indices)

    block = concatenate_blocks(store.each(take_rows, blocks, local_rows, progress_callback=progress_callback))
    block = block.take(order)
    return Table.from_columns(
        columns, [block.cells[name] for name in names], block.weights if weights is None else weights
    )


def round_sums(sums: FloatArray) -> FloatArray:
    """Drop the last bits of floating-point `sums`, which depend on the order of summation."""
    mantissas, exponents = np.frexp(sums)
    rounded: FloatArray = np.ldexp(np.rint(np.ldexp(mantissas, _SIGNIFICANT_BITS)), exponents - _SIGNIFICANT_BITS)
    return rounded


def _hash_block_rows(
    names: Sequence[str], label_ranks: Sequence[IndexArray | None], progress_callback: ProgressCallback, block: Block
) -> NDArray[np.uint64]:
    hashes = np.empty(len(block), np.uint64)

    def hash_chunk(chunk: slice) -> None:
        columns = [block.cells[name][chunk] for name in names]
        if len(block) >= _MIN_ROWS_FOR_KERNELS:
            fill_row_hashes(columns, label_ranks, hashes[chunk])
        else:
            pairs = zip(columns, label_ranks, strict=True)
            hashes[chunk] = hash_rows([values if ranks is None else ranks.take(values) for values, ranks in pairs])

    parallel.map_short_tasks(hash_chunk, parallel.split_range(len(block), _CHUNK_ROW_COUNT), progress_callback)
    return hashes


def _compute_hash_bucket_indices(hashes: NDArray[np.uint64]) -> IndexArray:
    return (hashes >> np.uint64(64 - _BUCKET_BITS)).view(np.int64)


def _sum_bucket_weights(block: Block, hashes: NDArray[np.uint64]) -> FloatArray:
    return np.bincount(_compute_hash_bucket_indices(hashes), block.weights, 1 << _BUCKET_BITS).astype(np.float64)


def _collect_rows_in_selected_buckets(
    is_selected: NDArray[np.bool_], block: Block, hashes: NDArray[np.uint64], first_row: int
) -> tuple[NDArray[np.uint64], IndexArray, FloatArray]:
    """Return the hashes, global indices and total weights of the block's distinct rows in the selected buckets."""
    rows = np.flatnonzero(is_selected.take(_compute_hash_bucket_indices(hashes)))
    weights = np.ones(len(rows)) if block.weights is None else block.weights[rows]
    rows, weights = rows[weights > 0], weights[weights > 0]
    return _merge_rows_with_equal_hashes(hashes[rows], first_row + rows, weights)


def _merge_rows_with_equal_hashes(
    hashes: NDArray[np.uint64], rows: IndexArray, weights: FloatArray
) -> tuple[NDArray[np.uint64], IndexArray, FloatArray]:
    """Return the distinct `hashes` in ascending order, with one of the `rows` and the total weight of each."""
    distinct_hashes, inverse = np.unique(hashes, return_inverse=True)
    distinct_rows = np.empty(len(distinct_hashes), np.int64)
    distinct_rows[inverse] = rows
    return distinct_hashes, distinct_rows, np.bincount(inverse, weights).astype(np.float64)
