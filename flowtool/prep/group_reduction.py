"""Reduce each group of rows to one row: in memory, on disk or on Dask workers.

An out-of-core table is hash-partitioned by its keys into buckets that fit in memory. A bucket holds whole groups with
their rows in order, so one function reduces either a bucket or a whole table, with bit-identical results.
"""

import math
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from flowtool import store
from flowtool.data import Block, Column, ColumnType, ColumnValues, Table, get_missing_mask, take_values
from flowtool.data.block import concatenate_blocks, concatenate_values
from flowtool.data.hashing import hash_rows
from flowtool.prep.key_matching import SAMPLE_ROWS, KeyMatching, MatchedGroups, factorize_keys, fold_key
from flowtool.store.settings import get_memory_budget, require_table_fits_in_memory
from flowtool.utils import parallel
from flowtool.utils.parallel import ProgressCallback

type GroupReducer = Callable[[Block, MatchedGroups, ProgressCallback], Sequence[ColumnValues]]
"""Returns arrays with one value for each group of the block's rows. It may run on a Dask worker."""

_MAX_BUCKET_BYTES = 32_000_000
_MAX_BUCKET_COUNT = 1024


class ReducedGroups(NamedTuple):
    key_values: list[ColumnValues]
    """By key column, the value in each group's first row. Groups are in order of first appearance."""
    results: list[ColumnValues]
    merged_row_counts: dict[str, int]


@dataclass
class _BucketedBlock:
    block: Block
    """Sorted by bucket. Its row ids are indices into the table."""
    offsets: NDArray[np.intp]

    def copy_bucket(self, bucket: int) -> Block:
        # A slice of an Arrow array would be serialized with its whole buffer.
        return self.block.take(np.arange(self.offsets[bucket], self.offsets[bucket + 1]))


def reduce_groups(
    table: Table,
    keys: Sequence[Column],
    value_names: Collection[str],
    reducer: GroupReducer,
    progress_callback: ProgressCallback,
    matching: KeyMatching = "auto",
    drop_missing_keys: bool = False,
) -> ReducedGroups:
    """Group the rows by `keys`, and call `reducer` on blocks of whole groups that have the columns `value_names`."""
    names = list(dict.fromkeys([*(key.name for key in keys), *value_names]))
    samples = sample_keys(table, keys)
    inner_callback = store.get_progress_callback_if_in_memory(table.blocks, progress_callback)

    def reduce_bucket(*pieces: Block) -> tuple[NDArray[np.int64], ReducedGroups]:
        block = concatenate_blocks(pieces)
        groups = factorize_block(block, keys, matching, inner_callback, samples)
        key_values = [take_values(block.cells[key.name], groups.first_rows) for key in keys]
        reduced = ReducedGroups(key_values, list(reducer(block, groups, inner_callback)), groups.merged_row_counts)
        first_row_ids = block.row_ids[groups.first_rows]
        if drop_missing_keys and (is_missing := _find_missing_keys(key_values)).any():
            return first_row_ids[~is_missing], _take_groups(reduced, np.flatnonzero(~is_missing))
        return first_row_ids, reduced

    if not table.is_out_of_core:
        pieces = (Block({name: b.cells[name] for name in names}, b.row_ids, b.weights) for b in table.blocks)
        return reduce_bucket(*pieces)[1]
    bucketed, bucket_count = _partition_by_key(table, keys, names, drop_missing_keys, progress_callback)
    row_ids, parts = zip(*_map_buckets(reduce_bucket, bucketed, bucket_count, progress_callback), strict=True)
    order = np.argsort(np.concatenate(row_ids), kind="stable")

    def merge_columns(column_lists: list[list[ColumnValues]]) -> list[ColumnValues]:
        merged = []
        while column_lists[0]:  # popping frees each column's parts before the next is copied
            progress_callback()
            merged.append(take_values(concatenate_values([columns.pop(0) for columns in column_lists]), order))
        return merged

    return ReducedGroups(
        merge_columns([part.key_values for part in parts]),
        merge_columns([part.results for part in parts]),
        dict(sum((Counter(part.merged_row_counts) for part in parts), Counter())),
    )


def sample_keys(table: Table, keys: Sequence[Column]) -> list[ColumnValues]:
    """Return the first values of `keys`, from which every part of `table` decides alike whether case matters."""
    head = table.slice_rows(range(min(len(table), SAMPLE_ROWS)))
    return [head.cells(key.name) for key in keys]


def factorize_block(
    block: Block,
    keys: Sequence[Column],
    matching: KeyMatching,
    progress_callback: ProgressCallback,
    samples: Sequence[ColumnValues] = (),
) -> MatchedGroups:
    """Group the rows of `block`. If `keys` is empty, they form one group."""
    return factorize_keys(
        keys or [Column("", ColumnType.NUMERIC)],
        [block.cells[key.name] for key in keys] or [np.zeros(len(block), np.int32)],
        matching,
        progress_callback,
        samples,
    )


def _find_missing_keys(key_values: Sequence[ColumnValues]) -> NDArray[np.bool_]:
    return np.asarray(np.logical_and.reduce([get_missing_mask(values) for values in key_values]))


def _take_groups(reduced: ReducedGroups, indices: NDArray[np.intp]) -> ReducedGroups:
    return reduced._replace(
        key_values=[take_values(values, indices) for values in reduced.key_values],
        results=[take_values(values, indices) for values in reduced.results],
    )


def _partition_by_key(
    table: Table,
    keys: Sequence[Column],
    names: Sequence[str],
    drop_missing_keys: bool,
    progress_callback: ProgressCallback,
) -> tuple[Sequence[_BucketedBlock], int]:
    """Return the blocks sorted by bucket, in the table's storage backend, and the number of buckets."""
    byte_count = sum(table.map(lambda block: 8 * len(block) + sum(block.cells[name].nbytes for name in names)))
    bucket_bytes = min(_MAX_BUCKET_BYTES, get_memory_budget() / 8)
    bucket_count = max(1, min(_MAX_BUCKET_COUNT, math.ceil(byte_count / bucket_bytes))) if keys else 1

    # Folding the labels once is faster than in each block.
    label_groups = {
        key.name: np.append(fold_key(key, np.arange(len(key.labels), dtype=np.int32)), -1)
        for key in keys
        if key.type == ColumnType.NOMINAL
    }

    def fold_block_key(key: Column, block: Block) -> ColumnValues:
        values = block.cells[key.name]
        return label_groups[key.name][values] if key.name in label_groups else fold_key(key, values)

    def sort_by_bucket(block: Block, start: int) -> _BucketedBlock:
        buckets = np.zeros(len(block), np.uint16)
        if bucket_count > 1 and len(block):
            hashes = hash_rows([fold_block_key(key, block) for key in keys])
            buckets[:] = (hashes >> 32) * bucket_count >> 32
        if drop_missing_keys:  # anonymous sales would make one bucket much larger than the others
            buckets[_find_missing_keys([block.cells[key.name] for key in keys])] = bucket_count
        row_ids = np.arange(start, start + len(block), dtype=np.int64)
        selected = Block({name: block.cells[name] for name in names}, row_ids, block.weights)
        offsets = np.append(0, np.bincount(buckets, minlength=bucket_count).cumsum())
        return _BucketedBlock(selected.take(np.argsort(buckets, kind="stable")), offsets)

    row_offsets = store.get_row_offsets(table.blocks)
    bucketed = store.derived(sort_by_bucket, table.blocks, row_offsets, progress_callback=progress_callback)
    largest_row_count = int(
        np.sum(store.each(lambda item: np.diff(item.offsets), bucketed), axis=0)[:bucket_count].max()
    )
    require_table_fits_in_memory(largest_row_count, byte_count * largest_row_count / max(1, len(table)))
    return bucketed, bucket_count


def _map_buckets[Output](
    function: Callable[..., Output],
    bucketed: Sequence[_BucketedBlock],
    bucket_count: int,
    progress_callback: ProgressCallback,
) -> list[Output]:
    """Call `function` for each bucket, with that bucket's rows from each block as its arguments."""
    if getattr(bucketed, "store", None) is store.DISK_BACKEND:
        # One block is mapped at a time, since mapping all of them would count the whole table as resident memory.
        return parallel.map_parallel(
            lambda bucket: function(*store.each(_BucketedBlock.copy_bucket, bucketed, [bucket] * len(bucketed))),
            range(bucket_count),
            progress_callback,
        )
    block_indices, buckets = np.divmod(np.arange(len(bucketed) * bucket_count), bucket_count)
    pieces = store.derived(
        _BucketedBlock.copy_bucket,
        store.select_partitions(bucketed, block_indices.tolist()),
        buckets.tolist(),
        progress_callback=progress_callback,
    )
    starts = range(0, len(pieces), bucket_count)
    pieces_by_block = (store.select_partitions(pieces, range(start, start + bucket_count)) for start in starts)
    return list(store.imap_partitions(function, *pieces_by_block, progress_callback=progress_callback))
