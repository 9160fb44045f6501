"""Look up rows by row id in another version of the same table."""

from collections.abc import Sequence

lazy import numpy as np
lazy from numpy.typing import NDArray

from flowtool import store
from flowtool.data.block import Block, concatenate_blocks
from flowtool.store.partitions import PartitionedSequence


def lookup_rows_by_id(source: Sequence[Block], targets: Sequence[Block]) -> Sequence[Block]:
    """For each block of `targets`, return a block of the rows of `source` that have the same row ids."""
    if not isinstance(source, PartitionedSequence):
        if len(source) == len(targets) and all(a.row_ids is b.row_ids for a, b in zip(source, targets, strict=True)):
            return source
        return _take_by_row_ids(concatenate_blocks(source), list(targets))
    if isinstance(targets, PartitionedSequence) and targets.store is source.store and len(targets) == len(source):
        # Out-of-core rows stay in their block, unless the file was reloaded with other block boundaries.
        comparisons = store.each(_check_row_ids_equal_and_subset, source, targets)
        if all(is_equal for is_equal, _ in comparisons):
            return source
        if all(is_subset for _, is_subset in comparisons):
            return store.derived(
                lambda source_block, target_block: _take_by_row_ids(source_block, [target_block])[0], source, targets
            )
    row_ids = np.unique(np.concatenate([block.row_ids for block in targets]))
    id_ranges = store.each(lambda block: (block.row_ids.min(initial=2**62), block.row_ids.max(initial=-1)), source)
    ids_by_block = [row_ids[row_ids.searchsorted(low) : row_ids.searchsorted(high, "right")] for low, high in id_ranges]
    return _take_by_row_ids(concatenate_blocks(store.each(_filter_by_row_ids, source, ids_by_block)), list(targets))


def _check_row_ids_equal_and_subset(source_block: Block, target_block: Block) -> tuple[bool, bool]:
    """Return whether the row ids of `target_block` equal those of `source_block`, and whether they are a subset."""
    is_equal = np.array_equal(source_block.row_ids, target_block.row_ids)
    return is_equal, is_equal or bool(np.isin(target_block.row_ids, source_block.row_ids).all())


def _filter_by_row_ids(block: Block, row_ids: NDArray[np.int64]) -> Block:
    return block.take(np.flatnonzero(np.isin(block.row_ids, row_ids)))


def _take_by_row_ids(source: Block, targets: Sequence[Block]) -> Sequence[Block]:
    sort_order = np.argsort(source.row_ids, kind="stable")
    return store.derived(
        lambda block: source.take(sort_order[np.searchsorted(source.row_ids, block.row_ids, sorter=sort_order)]),
        targets,
    )
