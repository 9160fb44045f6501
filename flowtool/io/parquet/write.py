"""Write Parquet one block at a time."""

import json
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from flowtool import store
from flowtool.data import Block, Column, ColumnType, ColumnValues, Schema, Table, arrow
from flowtool.language import tr
from flowtool.utils import parallel

METADATA_KEY = b"flowtool"
_ROW_GROUP_SIZE = 1 << 18
_MAX_SHARED_LABELS = 10_000
"""With more labels, each row group's dictionary holds only those that the group uses."""


def write_parquet(
    table: Table, file: BinaryIO, progress_callback: parallel.ProgressCallback = parallel.ignore_progress
) -> None:
    schema = table.schema
    table_metadata: dict[str, Any] = {"name": table.name}
    table_metadata["columns"] = {
        column.name: {"type": column.type, "role": column.role}
        | ({} if _are_labels_implied(table, column, progress_callback) else {"labels": list(column.labels)})
        for column in schema
    }
    if table.is_weighted:
        table_metadata["weights"] = _make_unused_name(schema, "weight")
    if duration_names := [column.name for column in schema if column.is_duration]:
        table_metadata["durations"] = duration_names
    # A Parquet column has one zone, so offsets that follow no named zone need a column of their own.
    zones = {c.name: c.time_zone for c in schema if c.type == ColumnType.DATE and c.time_zone}
    zones = {name: zone for name, zone in zones.items() if zone.transitions and not zone.name}
    if zones:
        table_metadata["offsets"] = {name: _make_unused_name(schema, f"{name}_utc_offset_minutes") for name in zones}
    metadata = {METADATA_KEY: json.dumps(table_metadata)}
    labels = {c.name: arrow.from_strings(c.labels).cast(pa.string()) for c in schema if c.type == ColumnType.NOMINAL}

    def to_arrow_table(block: Block) -> Any:
        arrays = {
            column.name: _to_row_group_dictionary(labels[column.name], block.cells[column.name])
            if column.name in labels
            else to_arrow_array(column, block.cells[column.name])
            for column in schema
        }
        for name, zone in zones.items():
            minutes = zone.split_values(block.cells[name])[1].astype(np.int16)
            arrays[table_metadata["offsets"][name]] = arrow.from_numpy(minutes, ~np.isnat(block.cells[name]))
        if "weights" in table_metadata:
            arrays[table_metadata["weights"]] = arrow.from_numpy(
                np.ones(len(block)) if block.weights is None else block.weights
            )
        return pa.Table.from_arrays(list(arrays.values()), list(arrays), metadata=metadata)

    def split_block(block: Block) -> list[Block]:
        return [block.take(row_slice) for row_slice in parallel.split_range(len(block), _ROW_GROUP_SIZE)]

    arrow_schema = to_arrow_table(table.slice_rows(range(0)).whole()).schema
    # A dictionary of times, and the minimum and maximum label, would take half of the time to write.
    options = {
        "use_dictionary": [c.name for c in schema if c.type in (ColumnType.NOMINAL, ColumnType.NUMERIC)],
        "write_statistics": [name for name in arrow_schema.names if name not in labels],
    }
    blocks = table.blocks if table.is_out_of_core else [group for block in table.blocks for group in split_block(block)]
    with pq.ParquetWriter(file, arrow_schema, write_page_checksum=True, **options) as writer:
        for row_groups in store.imap_partitions(
            lambda block: list(map(to_arrow_table, split_block(block))),
            blocks,
            progress_callback=progress_callback,
            text=tr("Writing"),
        ):
            for row_group in row_groups:
                progress_callback()
                writer.write_table(row_group)


def _are_labels_implied(table: Table, column: Column, progress_callback: parallel.ProgressCallback) -> bool:
    """Whether `column` has many labels, all used and in order of first appearance, which a reader then recovers."""
    if len(column.labels) <= _MAX_SHARED_LABELS:
        return False
    name, last_code = column.name, -1

    def find_last_jump_and_maximum(block: Block) -> tuple[int, int]:
        maxima = np.maximum.accumulate(np.append(np.int32(-1), block.cells[name]))
        return int(maxima[1:][np.diff(maxima) > 1].max(initial=0)), int(maxima[-1])

    for last_jump, maximum in table.map(find_last_jump_and_maximum, progress_callback):
        if last_jump > last_code + 1:
            return False
        last_code = max(last_code, maximum)
    return last_code == len(column.labels) - 1


def _to_row_group_dictionary(labels: Any, codes: ColumnValues) -> Any:
    if len(labels) <= _MAX_SHARED_LABELS:
        return _to_dictionary_array(labels, codes)
    is_used = np.zeros(len(labels) + 1, bool)
    is_used[codes] = True
    used_codes = np.flatnonzero(is_used[:-1])
    new_codes = np.full(len(labels) + 1, -1, np.int32)
    new_codes[used_codes] = np.arange(len(used_codes))
    return _to_dictionary_array(labels.take(arrow.from_numpy(used_codes)), new_codes.take(codes))


def _to_dictionary_array(labels: Any, codes: ColumnValues) -> Any:
    return pa.DictionaryArray.from_arrays(arrow.from_numpy(np.maximum(codes, 0), codes >= 0), labels)


def _make_unused_name(schema: Schema, stem: str) -> str:
    return next(name for n in range(len(schema) + 1) if not schema.has_column(name := stem + "_" * n))


def to_arrow_array(column: Column, values: ColumnValues) -> Any:
    match column.type:
        case ColumnType.NUMERIC:
            return arrow.from_numpy(values, ~np.isnan(values))
        case ColumnType.NOMINAL:
            return _to_dictionary_array(arrow.from_strings(column.labels).cast(pa.string()), values)
        case ColumnType.DATE if zone := column.time_zone:
            instants = arrow.from_numpy(zone.to_utc(values).view(np.int64), ~np.isnat(values))
            return instants.view(pa.timestamp("ms", zone.arrow_name))
        case ColumnType.DATE:
            return arrow.from_numpy(values.view(np.int64), ~np.isnat(values)).view(pa.timestamp("ms"))
        case ColumnType.STRING:
            return values
