"""The immutable table that nodes exchange, its source file, and the protocol of preprocessing steps."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, Protocol, runtime_checkable

lazy import numpy as np
lazy import pandas as pd
lazy from numpy.typing import NDArray

from flowtool import store
from flowtool.data.base_table import BaseTable
from flowtool.data.block import Block, ColumnValues
from flowtool.data.column import Column, OriginalColumn
from flowtool.data.original_columns import prune_original_columns
from flowtool.data.row_lookup import lookup_rows_by_id
from flowtool.data.schema import Schema
from flowtool.store.partitions import PartitionedSequence
from flowtool.store.settings import can_keep_in_memory, get_memory_budget, require_table_fits_in_memory
from flowtool.utils.allocation import make_index_range
from flowtool.utils.parallel import ProgressCallback, ignore_progress
lazy from flowtool.data.html_preview import render_html_preview
lazy from flowtool.data.pandas_conversion import convert_dataframe_to_columns, to_dataframe
lazy from flowtool.data.roles import infer_roles

_MAX_OUT_OF_CORE_CACHE_COST = 100_000_000  # bytes; nonzero so that the cache cannot fill the disk
_MIN_PREVIEW_ROWS = 1000


@dataclass(frozen=True)
class SourceFile:
    """The path and options needed to read a file again, for example in the way that a model's training data was."""

    path: Path
    file_signature: tuple[int, ...]
    format: str
    options: Mapping[str, Any]
    """The options that the caller set. The others have their defaults."""
    inferred_options: Mapping[str, Any]


class TransformStep(Protocol):
    """A fitted column transformation that can be replayed on any rows. Its fields are JSON values."""

    @property
    def scaled_output_columns(self) -> Iterable[str]:
        """The names of the columns that this step scales deliberately."""

    def transform_schema(self, input_schema: Schema) -> Schema: ...

    def transform_block(self, input_schema: Schema, block: Block) -> Mapping[str, ColumnValues]: ...

    def get_pre_transform_columns(self, input_schema: Schema) -> Iterable[OriginalColumn]:
        """Return the columns as they were before this step, or an earlier one, transformed them."""


@runtime_checkable
class _DataDependentStep(Protocol):
    """A step whose output schema also depends on the rows, as the UTC offsets of parsed dates do."""

    def transform_table(self, table: Table, progress_callback: ProgressCallback) -> Table: ...


@dataclass(frozen=True, eq=False, repr=False)
class Table(BaseTable):
    """Immutable rows in one or more blocks, with the preprocessing steps that produced them."""

    port_name: ClassVar[str] = "data"

    steps: tuple[TransformStep, ...] = ()
    source: Table | None = None
    """The table as it was loaded, or None if no step has been applied. Row ids are indices into it."""
    source_file: SourceFile | None = None
    """The file that the table was loaded from."""
    group_keys: tuple[str, ...] = ()
    """The columns by which a Group By made the source table, which has one row for each of their values."""
    aggregations: tuple[Any, ...] = ()
    """The RFM and Pivot operations that made the source table from transactions: see `prep.aggregation`."""
    row_filters: tuple[Any, ...] = ()
    """The row filters since the source table, which an aggregation records: see `prep.row_filters`."""
    lineage_id: bytes = field(default_factory=lambda: os.urandom(16))
    """Equal for tables derived from one source table, in which a row id therefore denotes the same row."""
    history: object = field(default=None, init=False)
    """The nodes that produced the table: see `engine.table_history`. Any change outside a node resets it."""

    @classmethod
    def from_columns(
        cls,
        columns: Iterable[Column],
        column_values: Sequence[ColumnValues],
        weights: NDArray[np.float64] | None = None,
        name: str = "data",
    ) -> Table:
        """Create a source table. It takes ownership of the arrays in `column_values` and makes them read-only."""
        schema = Schema(column.to_base_column() for column in columns)
        if weights is not None and (weights == 1).all():
            weights = None
        row_ids = make_index_range(len(column_values[0]) if column_values else 0)
        return cls(schema, (Block(dict(zip(schema.names, column_values, strict=True)), row_ids, weights),), name)

    @classmethod
    def from_pandas(cls, frame: pd.DataFrame, *, weights: Sequence[float] | None = None) -> Table:
        return infer_roles(cls.from_columns(*convert_dataframe_to_columns(frame, weights)))

    def to_pandas(self) -> pd.DataFrame:
        """Copy the table to a DataFrame. Modifying the DataFrame does not affect the table."""
        return to_dataframe(self)

    def __repr__(self) -> str:
        return f"<Table {self.name!r}: {self.shape_text}>"  # not translated

    def _repr_html_(self) -> str:
        return render_html_preview(self)

    @property
    def nbytes(self) -> int:
        """The size that the result cache charges for this table."""
        if isinstance(self.blocks, PartitionedSequence):
            # Unless the table is too large, accessing its rows loads all of them into memory.
            return min(self.blocks.nbytes, _MAX_OUT_OF_CORE_CACHE_COST) if self.too_large else self.blocks.nbytes
        return sum(block.nbytes for block in self.blocks)

    def changed(
        self,
        function: Callable[..., Block],
        *block_arguments: Iterable[Any],
        progress_callback: ProgressCallback = ignore_progress,
    ) -> Table:
        """Return a table in which each block is replaced by `function(block, *arguments)`.

        Each iterable in `block_arguments` supplies one argument per block.
        """
        return replace(
            self, blocks=store.derived(function, self.blocks, *block_arguments, progress_callback=progress_callback)
        )

    def split_into_blocks(self, block_count: int) -> Table:
        all_rows = self.whole()
        boundaries = np.linspace(0, len(all_rows), block_count + 1).astype(int)
        return replace(self, blocks=tuple(all_rows.take(slice(*boundaries[i : i + 2])) for i in range(block_count)))

    def split_array_by_block(self, values: NDArray[Any]) -> list[NDArray[Any]]:
        """Split `values`, which has one element per row, at the block boundaries."""
        return np.split(values, store.get_row_offsets(self.blocks)[1:])

    def keep(
        self,
        mask: NDArray[np.bool_] | Sequence[NDArray[np.bool_]],
        progress_callback: ProgressCallback = ignore_progress,
    ) -> Table:
        """Return the rows where `mask` is true, with their ids, weights and steps.

        `mask` is one array for the whole table, or a sequence of one array per block.
        """
        inner_progress = store.get_progress_callback_if_in_memory(self.blocks, progress_callback)
        masks = self.split_array_by_block(mask) if isinstance(mask, np.ndarray) else mask
        filtered = self.changed(
            lambda block, block_mask: block.filter(block_mask, inner_progress),
            masks,
            progress_callback=progress_callback,
        )
        return filtered.materialize_if_small()

    def materialize_if_small(self) -> Table:
        """Load the table into memory if it is on disk and fits the memory budget."""
        blocks = self.blocks
        if (
            isinstance(blocks, PartitionedSequence)
            and blocks.store is store.DISK_BACKEND
            and can_keep_in_memory(blocks.nbytes)
        ):
            return replace(self, blocks=(self.whole(),))
        return self

    def take(self, rows: NDArray[np.intp], progress_callback: ProgressCallback = ignore_progress) -> Table:
        """Return the rows at the indices `rows`, in that order and in memory, with their ids, weights and steps."""
        if not isinstance(self.blocks, PartitionedSequence):
            return replace(self, blocks=(self.whole().take(rows, progress_callback),))
        require_table_fits_in_memory(len(rows), self.blocks.nbytes * len(rows) / max(1, len(self)))
        return self._fetch_rows(rows, progress_callback)

    def preview(self, max_rows: int = 100_000, progress_callback: ProgressCallback = ignore_progress) -> Table:
        """Return an in-memory table for display: all rows or, if it is too large, a deterministic random sample."""
        if not isinstance(self.blocks, PartitionedSequence):
            return self
        if not self.too_large:
            return replace(self, blocks=(self.whole(),))
        row_capacity = max(_MIN_PREVIEW_ROWS, len(self) * get_memory_budget() // (4 * self.blocks.nbytes))
        rows = np.random.default_rng(0).choice(
            len(self), min(max_rows, row_capacity, len(self)), replace=False, shuffle=False
        )
        return self._fetch_rows(np.sort(rows), progress_callback)

    def apply(self, step: TransformStep, progress_callback: ProgressCallback = ignore_progress) -> Table:
        """Transform the table with `step`, and append `step` to `steps`."""
        if isinstance(step, _DataDependentStep):
            return step.transform_table(self, progress_callback)
        input_schema = self.schema
        return self.apply_step_with_block_function(
            step,
            step.transform_schema(input_schema),
            lambda block: step.transform_block(input_schema, block),
            progress_callback=progress_callback,
        )

    def apply_step_with_block_function(
        self,
        step: TransformStep,
        schema: Schema,
        transform_block: Callable[..., Mapping[str, ColumnValues]],
        *block_arguments: Iterable[Any],
        progress_callback: ProgressCallback = ignore_progress,
    ) -> Table:
        """Like `apply`, for a caller that has the output `schema` and a faster `transform_block` than the step's."""
        source = self if self.source is None else self.source
        original_columns = prune_original_columns(step.get_pre_transform_columns(self.schema), schema.names)

        def build_block(block: Block, *arguments: Any) -> Block:
            original_values = {
                o.key: block.original_values[o.key] if o.key in block.original_values else block.cells[o.column.name]
                for o in original_columns
            }
            return Block(transform_block(block, *arguments), block.row_ids, block.weights, original_values)

        blocks = store.derived(build_block, self.blocks, *block_arguments, progress_callback=progress_callback)
        return replace(
            self, schema=Schema(schema, original_columns), blocks=blocks, steps=(*self.steps, step), source=source
        )

    def get_untransformed_rows(self) -> Table:
        """Return these rows as they were before any step was applied."""
        if self.source is None:
            return self
        blocks = lookup_rows_by_id(self.source.blocks, self.blocks)
        return self.source if blocks is self.source.blocks else replace(self.source, blocks=blocks)

    def with_column(self, column: Column, block_values: Sequence[ColumnValues]) -> Table:
        """Append a result column from one array per block. It adds no step, so it is not replayed on new rows."""
        name = column.name
        table = self.changed(lambda block, values: block.with_cells({**block.cells, name: values}), block_values)
        return replace(table, schema=Schema([*self.schema, column], self.schema.original_columns))

    def with_column_metadata(self, column: Column) -> Table:
        """Replace the schema's column of the same name with `column`. The values are unchanged."""
        columns = (column if existing.name == column.name else existing for existing in self.schema)
        return replace(self, schema=Schema(columns, self.schema.original_columns))

    def rename_columns(self, new_names: Mapping[str, str]) -> Table:
        columns = (replace(column, name=new_names.get(column.name, column.name)) for column in self.schema)
        schema = Schema(columns, (original.rename_columns(new_names) for original in self.schema.original_columns))
        table = self.changed(lambda b: b.with_cells({new_names.get(n, n): values for n, values in b.cells.items()}))
        return replace(table, schema=schema)
