"""Read access to a table's rows: what statistics, role inference and conversions need of a `Table`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

lazy import numpy as np
lazy from numpy.typing import NDArray

from flowtool import store
from flowtool.data.block import Block, ColumnValues, concatenate_blocks, concatenate_values, concatenate_weights
from flowtool.data.schema import Schema
from flowtool.language import format_number
from flowtool.store.partitions import PartitionedSequence
from flowtool.utils.parallel import ProgressCallback, ignore_progress


@dataclass(frozen=True, eq=False, repr=False)
class BaseTable:
    """A schema and its rows, in one or more blocks."""

    schema: Schema
    blocks: Sequence[Block]
    """Iterating a `PartitionedSequence` fetches every block. `map`, `changed` and `apply` run in place instead."""
    name: str = "data"

    def __len__(self) -> int:
        return sum(store.get_row_counts(self.blocks))

    @property
    def shape_text(self) -> str:
        return f"{format_number(len(self))} × {format_number(len(self.schema))}"

    @property
    def is_out_of_core(self) -> bool:
        """Whether the blocks are on disk or on Dask workers."""
        return isinstance(self.blocks, PartitionedSequence)

    @property
    def too_large(self) -> bool:
        """Whether operations that need all rows in memory raise `TooLarge`."""
        return isinstance(self.blocks, PartitionedSequence) and self.blocks.too_large

    @cached_property
    def is_weighted(self) -> bool:
        if self.is_out_of_core:
            return any(self.map(lambda block: block.weights is not None))
        return any(block.weights is not None for block in self.blocks)

    @property
    def weights(self) -> NDArray[np.float64] | None:
        """Each row's weight, or None when all are 1."""
        return concatenate_weights(self.blocks) if self.is_weighted else None

    @property
    def row_ids(self) -> NDArray[np.int64]:
        return np.concatenate([block.row_ids for block in self.blocks])

    def cells(self, name: str) -> ColumnValues:
        """Return all values of the column `name`, in the representation that `ColumnValues` describes."""
        name = self.schema[name].name
        return concatenate_values([block.cells[name] for block in self.blocks])

    def whole(self) -> Block:
        """Return all rows as one block, for operations that cannot run block by block."""
        return concatenate_blocks(self.blocks)

    def map[Output](
        self, function: Callable[[Block], Output], progress_callback: ProgressCallback = ignore_progress
    ) -> list[Output]:
        """Return `function(block)` for each block. The results should be small.

        `function` may run on a Dask worker: see `store.partitions`.
        """
        return store.each(function, self.blocks, progress_callback=progress_callback)

    def _fetch_rows(self, rows: NDArray[np.intp], progress_callback: ProgressCallback) -> Self:
        blocks, local_indices, inverse_order = store.group_row_indices_by_partition(self.blocks, rows)
        selected = store.each(Block.take, blocks, local_indices, progress_callback=progress_callback)
        return replace(self, blocks=(concatenate_blocks(selected).take(inverse_order),))

    def slice_rows(self, rows: range) -> Self:
        """Like `Table.take`, for a range of rows that is too short to need a check of the memory budget."""
        if len(self.blocks) == 1 and not self.is_out_of_core:
            return replace(self, blocks=(self.blocks[0].take(slice(rows.start, rows.stop)),))
        return self._fetch_rows(np.array(rows, np.intp), ignore_progress)
