"""Cast a column to another type through its text representation."""

from dataclasses import dataclass, replace

import numpy as np

from flowtool import store
from flowtool.data import Block, Column, ColumnType, ColumnValues, Schema, Table, arrow, to_string_array
from flowtool.data.roles import get_role_after_cast
from flowtool.data.unique_values import collect_unique_values_as_labels
from flowtool.parsing.column_evidence import InferredType, TextColumnBlock
from flowtool.parsing.dictionary_array import DictionaryArray, trim_and_nullify_missing
from flowtool.parsing.numeric_inference import resolve_decimal_separators
from flowtool.parsing.options import LoadResult, ParseOptions
from flowtool.parsing.table_builder import format_row_location
from flowtool.parsing.to_text import EXACT_INTEGER_LIMIT, serialize_numbers
from flowtool.parsing.type_inference import ColumnTypeInferrer
from flowtool.utils import parallel
from flowtool.utils.parallel import ProgressCallback, ignore_progress


@dataclass
class ColumnCast:
    """A type conversion that was fitted on all rows and can be applied to any block of them."""

    source_column: Column
    inferred_type: InferredType
    decimal: str = ""
    _cached_text_block: TextColumnBlock | None = None
    """The already parsed strings of a table that has a single block."""

    @property
    def column(self) -> Column:
        return self.inferred_type.column

    def convert_values(self, values: ColumnValues) -> ColumnValues:
        if self.source_column.type == self.column.type:
            return values
        if (self.source_column.type, self.column.type) == (ColumnType.DATE, ColumnType.NUMERIC):
            return (values - np.datetime64(0, "ms")) / np.timedelta64(1, "D")
        return (
            self._cached_text_block or _make_text_block(self.source_column, values, self.column.type)
        ).convert_values(self.inferred_type)


def fit_column_cast(
    table: Table, column: Column, options: ParseOptions, progress_callback: ProgressCallback = ignore_progress
) -> ColumnCast:
    """Fit the cast of `column` to its type in `options`. Unparsable values become missing, with a warning."""
    target_type, name = ColumnType(options.types.get(column.name, column.type)), column.name
    if target_type == column.type:
        return ColumnCast(column, InferredType(column))
    if (column.type, target_type) == (ColumnType.DATE, ColumnType.NUMERIC):
        return ColumnCast(column, InferredType(replace(column, type=target_type, time_zone=None)))
    is_single_block = not table.is_out_of_core and len(table.blocks) == 1
    cached = _make_text_block(column, table.cells(name), target_type, progress_callback) if is_single_block else None
    if target_type == ColumnType.NOMINAL:
        labels = (
            cached
            or _make_text_block(column, collect_unique_values_as_labels(table, name, progress_callback), target_type)
        ).get_unique_strings()
        inferred = InferredType(Column(name, target_type, tuple(labels.to_pylist())), labels=labels)
    else:

        def get_text_block(block: Block) -> TextColumnBlock:
            return cached or _make_text_block(column, block.cells[name], target_type)

        inferred = ColumnTypeInferrer(
            name, table.blocks, get_text_block, options, format_row_location, progress_callback
        ).infer_type()
    inferred.column = replace(inferred.column, role=get_role_after_cast(column, target_type))
    decimal = resolve_decimal_separators([inferred], options, format_row_location)
    warnings = [inferred.warning, *(c.format_with_advice() for c in inferred.corrections if c.is_warning)]
    inferred.warning = " ".join(filter(None, warnings))
    return ColumnCast(column, inferred, decimal, cached)


def cast_values(column: Column, values: ColumnValues, options: ParseOptions) -> tuple[Column, ColumnValues]:
    """Cast `values` to the column's type in `options`, fitting the cast on these values only."""
    if options.types.get(column.name, column.type) == column.type:
        return column, values
    cast = fit_column_cast(Table.from_columns([column], [values]), column, options)
    return cast.column, cast.convert_values(values)


def _make_text_block(
    column: Column, values: ColumnValues, target_type: ColumnType, progress_callback: ProgressCallback = ignore_progress
) -> TextColumnBlock:
    strings = to_dictionary_array(column, values)
    needs_parsing = target_type in (ColumnType.NUMERIC, ColumnType.DATE)
    return TextColumnBlock(
        DictionaryArray(trim_and_nullify_missing(strings.dictionary), strings.codes) if needs_parsing else strings,
        progress_callback=progress_callback,
    )


def to_dictionary_array(column: Column, values: ColumnValues) -> DictionaryArray:
    if column.type == ColumnType.NOMINAL:
        return DictionaryArray(arrow.from_strings(column.labels), values)
    if column.type == ColumnType.STRING:
        return DictionaryArray(values)
    is_missing = np.isnan(values)
    unique_values = np.unique(values[~is_missing])
    if column.type == ColumnType.NUMERIC:
        # adding 0.0 turns -0 into 0
        strings = serialize_numbers(unique_values + 0.0, integer_limit=EXACT_INTEGER_LIMIT)
    else:
        # Each date gets its shortest form, so that its text does not depend on other rows.
        strings = to_string_array(column, unique_values)
    return DictionaryArray(strings, np.where(is_missing, -1, np.searchsorted(unique_values, values)).astype(np.int32))


def cast_columns(table: Table, options: ParseOptions, progress_callback: ProgressCallback) -> tuple[Table, list[str]]:
    """Return `table` with the types in `options`, and any warnings. No step is recorded."""
    columns = [column for column in table.schema if options.types.get(column.name, column.type) != column.type]
    if not columns:
        return table, []
    casts = parallel.map_parallel(
        lambda column: fit_column_cast(table, column, options, progress_callback), columns, progress_callback
    )
    inner_progress = store.get_progress_callback_if_in_memory(table.blocks, progress_callback)

    def cast_block(block: Block) -> Block:
        values = parallel.map_parallel(
            lambda cast: (cast.source_column.name, cast.convert_values(block.cells[cast.source_column.name])),
            casts,
            inner_progress,
        )
        return block.with_cells({**block.cells, **dict(values)})

    new_columns = {cast.source_column.name: cast.column for cast in casts}
    schema = Schema((new_columns.get(column.name, column) for column in table.schema), table.schema.original_columns)
    warnings = [cast.inferred_type.warning for cast in casts if cast.inferred_type.warning]
    return replace(table.changed(cast_block, progress_callback=progress_callback), schema=schema), warnings


def apply_type_overrides(result: LoadResult, options: ParseOptions, progress_callback: ProgressCallback) -> None:
    """Cast the columns of `result` in place, for a file that declares its own types."""
    result.table, warnings = cast_columns(result.table, options, progress_callback)
    result.warnings += warnings
