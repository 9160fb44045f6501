"""Unify independently typed blocks, such as those of several files or Parquet row groups, into one table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from flowtool import store
from flowtool.data import Block, Column, ColumnType, ColumnValues, Schema, Table, make_missing_values
from flowtool.data.time_zone import (
    DateArray,
    TimeZone,
    fit_and_unpack,
    pack_column_values,
    pack_timestamps,
    unpack_column_values,
)
from flowtool.language import tr
from flowtool.parsing.cast import to_dictionary_array
from flowtool.parsing.column_evidence import InferredType, TextColumnBlock
from flowtool.parsing.date_inference import describe_time_zone_conversion
from flowtool.parsing.dictionary_array import DictionaryArray
from flowtool.parsing.options import LoadResult, ParseOptions
from flowtool.parsing.table_builder import format_row_location
from flowtool.parsing.type_inference import ColumnTypeInferrer, collect_small_label_sets
from flowtool.utils.allocation import make_index_range
from flowtool.utils.formatting import quote_value
from flowtool.utils.parallel import ProgressCallback

_DECLARED_LABEL_OPTIONS = ParseOptions(merge_labels=False)


@dataclass(frozen=True)
class TypedBlock:
    """A block whose column types are its own, and may differ from those of the other blocks."""

    row_count: int
    column_values: dict[str, ColumnValues | DictionaryArray]
    """Numeric and date columns in their final form; nominal and string columns as `DictionaryArray`."""
    weights: NDArray[np.float64] | None = None
    time_zone_names: dict[str, str] = field(default_factory=dict)
    """The date columns whose values are packed timestamps, each with its `TimeZone.name`."""
    duration_names: frozenset[str] = frozenset()

    @classmethod
    def from_columns(
        cls, columns: Sequence[Column], column_values: Sequence[ColumnValues], weights: NDArray[np.float64] | None
    ) -> TypedBlock:
        text_types = ColumnType.NOMINAL, ColumnType.STRING
        values_by_name: dict[str, ColumnValues] = {
            c.name: to_dictionary_array(c, values) if c.type in text_types else values
            for c, values in zip(columns, column_values, strict=True)
        }
        zones = {c.name: c.time_zone for c in columns if c.type == ColumnType.DATE and c.time_zone}
        values_by_name |= {name: pack_column_values(values_by_name[name], zone) for name, zone in zones.items()}
        return cls(
            len(column_values[0]) if column_values else 0,
            values_by_name,
            weights,
            {name: zone.name for name, zone in zones.items()},
            frozenset(column.name for column in columns if column.is_duration),
        )

    def __len__(self) -> int:
        return self.row_count

    @property
    def nbytes(self) -> int:
        return sum(
            (TextColumnBlock(values) if isinstance(values, DictionaryArray) else values).nbytes
            for values in self.column_values.values()
        )

    def get_column_types(self) -> dict[str, tuple[ColumnType, bool]]:
        """Return each column's type (STRING for any text), and whether it has a value to support that type."""
        return {name: (_get_column_type(values), _has_any_value(values)) for name, values in self.column_values.items()}

    def get_text_block(self, name: str) -> TextColumnBlock:
        values = self.column_values[name]
        if isinstance(values, DictionaryArray):
            return TextColumnBlock(values)
        column = Column(name, _get_column_type(values))
        if name in self.time_zone_names:
            time_zone, values = fit_and_unpack(values)
            column = replace(column, time_zone=time_zone)
        return TextColumnBlock(to_dictionary_array(column, values))

    def get_packed_dates(self, name: str) -> DateArray:
        values: ColumnValues = self.column_values[name]
        if _get_column_type(values) != ColumnType.DATE:
            values = make_missing_values(ColumnType.DATE, self.row_count)
        return values if name in self.time_zone_names else pack_timestamps(values)

    def to_block(self, start: int, inferred_types: Sequence[InferredType]) -> Block:
        def convert_column(inferred: InferredType) -> ColumnValues:
            name, column_type = inferred.column.name, inferred.column.type
            if column_type in (ColumnType.NOMINAL, ColumnType.STRING):
                return self.get_text_block(name).convert_values(inferred)
            if column_type == ColumnType.DATE and (inferred.column.time_zone or name in self.time_zone_names):
                return unpack_column_values(self.get_packed_dates(name), inferred.column.time_zone)
            return (
                self.column_values[name]
                if _get_column_type(self.column_values[name]) == column_type
                else make_missing_values(column_type, self.row_count)
            )

        weights = None if self.weights is None or (self.weights == 1).all() else self.weights
        row_ids = make_index_range(self.row_count, start)
        return Block({inferred.column.name: convert_column(inferred) for inferred in inferred_types}, row_ids, weights)


def _get_column_type(values: ColumnValues | DictionaryArray) -> ColumnType:
    if isinstance(values, DictionaryArray):
        return ColumnType.STRING
    return ColumnType.DATE if values.dtype.kind == "M" else ColumnType.NUMERIC


def _has_any_value(values: ColumnValues | DictionaryArray) -> bool:
    if isinstance(values, DictionaryArray):
        return len(values.dictionary) > 0
    return not (np.isnan(values[:1]).all() and np.isnan(values).all())


def merge_typed_blocks(
    typed_blocks: Sequence[TypedBlock],
    declared_types: Mapping[str, str],
    name: str,
    progress_callback: ProgressCallback,
    options: ParseOptions = _DECLARED_LABEL_OPTIONS,
) -> LoadResult:
    """Build one table from `typed_blocks`, which must have the same column names.

    `declared_types` distinguishes nominal from string columns where the files declare it.
    """
    block_types, zone_names, duration_names = zip(
        *store.each(
            lambda block: (block.get_column_types(), block.time_zone_names, block.duration_names),
            typed_blocks,
            progress_callback=progress_callback,
        ),
        strict=True,
    )
    notes = []

    text_getters = {
        name: partial(TypedBlock.get_text_block, name=name)
        for name, (column_type, _) in block_types[0].items()
        if column_type == ColumnType.STRING
    }
    labels = dict(
        zip(
            text_getters,
            collect_small_label_sets(typed_blocks, list(text_getters.values()), progress_callback),
            strict=True,
        )
    )

    def infer_type(name: str) -> InferredType:
        column_types = {types[name][0] for types in block_types if types[name][1]} or {block_types[0][name][0]}
        if len(column_types) > 1:
            notes.append(
                tr("Column {column} is text, because its type is not the same throughout.", column=quote_value(name))
            )
        elif column_types != {ColumnType.STRING}:
            unique_zone_names = {names[name] for names in zone_names if name in names}
            time_zone = _fit_time_zone(typed_blocks, name, unique_zone_names, progress_callback)
            is_duration = any(name in names for names in duration_names)
            typed_column = Column(name, column_types.pop(), time_zone=time_zone, is_duration=is_duration)
            return InferredType(typed_column, corrections=describe_time_zone_conversion(typed_column))
        column = ColumnTypeInferrer(
            name,
            typed_blocks,
            partial(TypedBlock.get_text_block, name=name),
            options,
            format_row_location,
            progress_callback,
            labels.get(name),
        )
        return column.choose_string_or_nominal_type(declared_types.get(name) if len(column_types) == 1 else None)

    inferred_types = list(map(infer_type, block_types[0]))
    blocks = store.derived(
        partial(TypedBlock.to_block, inferred_types=inferred_types),
        typed_blocks,
        store.get_row_offsets(typed_blocks),
        progress_callback=progress_callback,
    )
    table = Table(Schema(inferred.column for inferred in inferred_types), blocks, name)
    return LoadResult(table, notes, corrections=[c for inferred in inferred_types for c in inferred.corrections])


def _fit_time_zone(
    typed_blocks: Sequence[TypedBlock], name: str, zone_names: set[str], progress_callback: ProgressCallback
) -> TimeZone | None:
    if not zone_names:
        return None
    return TimeZone.fit(
        lambda function: store.imap_partitions(
            lambda block: function(block.get_packed_dates(name)), typed_blocks, progress_callback=progress_callback
        ),
        next(iter(zone_names)) if len(zone_names) == 1 else "",
    )
