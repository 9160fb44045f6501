"""Random sampling of an in-memory or partitioned table.

A row's random key depends only on its index, so the sample does not depend on the block boundaries.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from flowtool import store
from flowtool.data import Block, Column, ColumnType, ColumnValues, Table, arrow
from flowtool.data.block import concatenate_values
from flowtool.data.unique_values import find_unique_values, merge_unique_values
from flowtool.prep.index_sampling import allocate_stratum_quotas, sample_row_indices, sample_row_masks
from flowtool.store.settings import require_table_fits_in_memory
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.sorting import sort_indices_by_rank
from flowtool.utils.typing import Mask

_LARGE_TABLE_ROWS = 1 << 20
_MAX_BLOCKWISE_STRATA = 1000
_STRATIFY_BYTES_PER_ROW = 40


def sample_table(
    table: Table, sample_size: int, seed: int, stratify: str | None, replace: bool, progress_callback: ProgressCallback
) -> Table:
    """Return `sample_size` random rows in their original order, stratified by the column `stratify` if given."""
    if not replace and stratify is None:
        return table.keep(sample_row_masks(table, sample_size, seed, progress_callback), progress_callback)
    if (
        not replace
        and stratify
        and len(table) > _LARGE_TABLE_ROWS
        and (strata := _make_stratum_indexer(table, table.schema[stratify], progress_callback))
    ):
        return table.keep(
            _draw_stratified_sample_masks(table, *strata, sample_size, seed, progress_callback), progress_callback
        )
    if not table.is_out_of_core:
        return table.take(sample_row_indices(table, sample_size, seed, stratify, replace), progress_callback)
    row_indices = sample_row_indices(
        _load_single_column_table(table, stratify, progress_callback) if stratify else table,
        sample_size,
        seed,
        stratify,
        replace,
    )
    return table.changed(
        Block.take,
        store.split_indices(row_indices, store.get_row_counts(table.blocks)),
        progress_callback=progress_callback,
    ).materialize_if_small()


def _load_single_column_table(table: Table, name: str, progress_callback: ProgressCallback) -> Table:
    """Return an in-memory table that contains only the column `name`."""
    if len(table) > _LARGE_TABLE_ROWS:
        require_table_fits_in_memory(len(table), len(table) * _STRATIFY_BYTES_PER_ROW)
    column = table.schema[name]
    return Table.from_columns(
        [column], [concatenate_values(table.map(lambda block: block.cells[column.name], progress_callback))]
    )


def _make_stratum_indexer(
    table: Table, column: Column, progress_callback: ProgressCallback
) -> tuple[Callable[[Block], ColumnValues], int] | None:
    """Return a function from a block to its rows' stratum indices, and the stratum count. None if too many."""
    name = column.name
    if column.type == ColumnType.NOMINAL:
        stratum_count = len(column.labels) + 1
        return (lambda block: block.cells[name] + 1, stratum_count) if stratum_count <= _MAX_BLOCKWISE_STRATA else None
    distinct = merge_unique_values(
        store.imap_partitions(
            lambda block: find_unique_values(block.cells[name]), table.blocks, progress_callback=progress_callback
        ),
        _MAX_BLOCKWISE_STRATA,
    )
    if distinct is None:
        return None
    if column.type == ColumnType.STRING:
        return lambda block: arrow.to_numpy(pc.index_in(block.cells[name], distinct), len(distinct)), len(distinct) + 1
    return lambda block: distinct.searchsorted(block.cells[name]), len(distinct) + 1  # missing sorts last


def _draw_stratified_sample_masks(
    table: Table,
    get_strata: Callable[[Block], ColumnValues],
    stratum_count: int,
    sample_size: int,
    seed: int,
    progress_callback: ProgressCallback,
) -> Sequence[Mask]:
    """Return a mask per block that selects, in each stratum, its quota of rows with the lowest random keys."""
    row_count = len(table)
    starts = store.get_row_offsets(table.blocks)

    def draw_keys(block: Block, start: int) -> NDArray[np.float64]:
        # The row index in the low digits makes every key unique.
        uniform = np.random.Generator(np.random.PCG64(seed).advance(start)).random(len(block))
        return np.asarray(np.floor(uniform * (2**53 // row_count)) * row_count + np.arange(start, start + len(block)))

    def sort_keys_by_stratum(block: Block, start: int) -> list[store.CumulativeDistribution]:
        strata = get_strata(block)
        stratum_keys = np.split(
            draw_keys(block, start)[sort_indices_by_rank(strata)],
            np.bincount(strata, minlength=stratum_count).cumsum()[:-1],
        )
        return [store.CumulativeDistribution(keys, None) for keys in stratum_keys]

    def select_rows(thresholds: NDArray[np.float64], block: Block, start: int) -> Mask:
        return draw_keys(block, start) <= thresholds.take(get_strata(block))

    ranking = store.OrderStatistics(
        store.derived(sort_keys_by_stratum, table.blocks, starts, progress_callback=progress_callback),
        stratum_count,
        progress_callback,
    )
    stratum_quotas = allocate_stratum_quotas(
        ranking.weights.astype(np.int64), sample_size, np.random.default_rng([seed, 1])
    )
    thresholds = np.where(
        stratum_quotas > 0,
        ranking.find_values_at_weights(stratum_quotas.astype(np.float64), np.arange(stratum_count)),
        -1,
    )
    return store.derived(partial(select_rows, thresholds), table.blocks, starts, progress_callback=progress_callback)
