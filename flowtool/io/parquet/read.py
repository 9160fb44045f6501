"""Read Parquet files into memory, to disk in batches, or onto Dask workers by row group."""

import json
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from flowtool import store
from flowtool.data import Column, ColumnType, Role, Schema, infer_roles, normalize_nfc
from flowtool.errors import FlowtoolError
from flowtool.io.deferred_file import LazilyOpenedFile
from flowtool.io.discovery import require_same_columns
from flowtool.io.limits import BYTES_PER_CELL, MAX_COLUMNS, check_memory_limit, check_table_fits_in_memory
from flowtool.io.parquet.columns import is_uuid_type, list_data_fields, to_typed_block
from flowtool.io.parquet.implicit_columns import ImplicitColumns, find_range_indexes
from flowtool.io.parquet.page_header import parse_varint
from flowtool.io.parquet.write import METADATA_KEY
from flowtool.io.schema_unification import TypedBlock, merge_typed_blocks
from flowtool.language import tr
from flowtool.parsing.options import LoadResult, ParseOptions
from flowtool.store import Placement
from flowtool.utils.files import wrap_read_errors
from flowtool.utils.formatting import quote_value
from flowtool.utils.parallel import ProgressCallback, ignore_progress, imap_parallel, run_in_thread_with_cancellation
lazy from flowtool.io.parquet.text_pages import combine_text_chunks, try_read_text_chunk

_CORRUPT_FILE_ERRORS = (pa.ArrowException, OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError)

_SMALL_FILE_ROWS, _MAX_BYTES_PER_CODE = 10_000, 3
_MIN_FAST_PATH_GROUP_ROWS = 60_000
"""Shorter row groups repay neither the fast path's kernels nor its cost per group."""
_MIN_FAST_PATH_DICTIONARY_BYTES = 1 << 18
_STRING_TYPES = pa.string(), pa.large_string(), pa.string_view()


@contextmanager
def _wrap_corrupt_file_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except _CORRUPT_FILE_ERRORS:
        raise FlowtoolError(tr("Cannot read {file}: it is damaged, or not a Parquet file.", file=path.name)) from None


def _require_row_count(row_count: int, expected_count: int) -> None:
    """Arrow skips a page whose type is damaged, and returns fewer rows without an error."""
    if row_count != expected_count:
        raise ValueError(f"The pages have {row_count} rows, and the footer {expected_count}.")  # not translated


def _read_dictionary_page_size(source: BinaryIO, offset: int) -> int:
    """Return the uncompressed size of the page at `offset`, which the footer does not record.

    A page header starts with two Thrift fields, the page type and that size, each a tag and a zigzag varint.
    """
    source.seek(offset + 3)
    return parse_varint(memoryview(source.read(5) + b"\0"), 0)[0] >> 1


def _is_dictionary_encoded_text(source: BinaryIO, footer: Any, column: int) -> bool:
    if footer.schema.column(column).physical_type != "BYTE_ARRAY":
        return False
    chunks = [footer.row_group(index).column(column) for index in range(footer.num_row_groups)]
    if not any("DICTIONARY" in name for chunk in chunks for name in chunk.encodings):
        return False
    if footer.num_rows <= _SMALL_FILE_ROWS:
        return True
    # Writers fall back to plain encoding when a dictionary grows large. The data pages are then larger than codes alone
    # would be.
    offsets = filter(None, (chunk.dictionary_page_offset for chunk in chunks))
    dictionary_bytes = sum(_read_dictionary_page_size(source, offset) for offset in offsets)
    data_page_bytes = sum(chunk.total_uncompressed_size for chunk in chunks) - dictionary_bytes
    return bool(data_page_bytes <= _MAX_BYTES_PER_CODE * footer.num_rows)


def _has_many_texts(source: BinaryIO, footer: Any, column: int, arrow_type: Any) -> bool:
    """Whether `column` is text that Arrow would read without a dictionary, or with a large one."""
    if not pa.types.is_dictionary(arrow_type):
        return arrow_type in _STRING_TYPES
    offset = footer.row_group(0).column(column).dictionary_page_offset
    is_large = offset and _read_dictionary_page_size(source, offset) >= _MIN_FAST_PATH_DICTIONARY_BYTES
    return bool(is_large) and arrow_type.value_type in _STRING_TYPES


def _validate_text_chunk_metadata(source: BinaryIO, footer: Any) -> None:
    """Raise OSError for an invalid codec or invalid statistics, for which `ColumnChunkMetaData` aborts the process.

    With a batch size of 0, Arrow opens each column chunk and decodes no page.
    """
    if columns := [i for i in range(footer.num_columns) if footer.schema.column(i).physical_type == "BYTE_ARRAY"]:
        reader = pq.ParquetFile(source, metadata=footer, pre_buffer=False, buffer_size=1).reader
        for group in range(footer.num_row_groups):
            next(reader.iter_batches(0, [group], columns, use_threads=False), None)


@dataclass(frozen=True)
class ParquetFile:
    """The metadata in a Parquet file's footer, and methods to read its row groups."""

    deferred_file: LazilyOpenedFile
    column_names: list[str]
    metadata: Any
    row_group_lengths: list[int]
    row_group_bytes: list[int]
    """The uncompressed size of each row group."""
    text_columns: frozenset[str]
    """The columns whose decimals are read as text, since the id 1.10 is not the id 1.1."""
    implicit_columns: ImplicitColumns
    uuid_columns: frozenset[str]

    @classmethod
    def from_path(
        cls, path: Path, parse_options: ParseOptions, partition_values: Mapping[str, Any] | None = None
    ) -> ParquetFile:
        with wrap_read_errors(path), path.open("rb") as source, _wrap_corrupt_file_errors(path):
            footer = pq.read_metadata(source)
            if footer.num_columns > MAX_COLUMNS:
                raise FlowtoolError(
                    tr("Cannot load {file}: it has over {maximum:,} columns.", file=path.name, maximum=MAX_COLUMNS)
                )
            schema = footer.schema.to_arrow_schema()
            for field in schema:
                if pa.types.is_nested(field.type):
                    raise FlowtoolError(
                        tr(
                            "Cannot load {file}: column {field} holds lists or records, which a flat table cannot. "
                            "Save the file without it.",
                            file=path.name,
                            field=quote_value(field.name),
                        )
                    )
            _validate_text_chunk_metadata(source, footer)
            metadata = json.loads((footer.metadata or {}).get(METADATA_KEY, b"{}"))
            names = Schema(Column(name, ColumnType.STRING) for name, _ in list_data_fields(schema, metadata)).names
            implicit = ImplicitColumns(
                find_range_indexes(footer, names),
                {name: value for name, value in (partition_values or {}).items() if name not in names},
            )
            names = [*implicit.range_indexes, *names, *implicit.partition_values]
            uuid_columns = frozenset(normalize_nfc(field.name) for field in schema if is_uuid_type(field.type))
            row_groups = [footer.row_group(index) for index in range(footer.num_row_groups)]
            row_counts = [group.num_rows for group in row_groups]
            sizes = [group.total_byte_size for group in row_groups]
            text_types = ColumnType.STRING, ColumnType.NOMINAL
            text_columns = frozenset(
                name
                for name in names
                if parse_options.is_id_column(name) or parse_options.types.get(name) in text_types
            )
            return cls(
                LazilyOpenedFile.from_path(path),
                names,
                metadata,
                row_counts,
                sizes,
                text_columns,
                implicit,
                uuid_columns,
            )

    @property
    def path(self) -> Path:
        return self.deferred_file.path

    def estimate_table_bytes(self, row_groups: Sequence[int] | None = None) -> int:
        return sum(
            max(
                self.row_group_bytes[index],
                self.row_group_lengths[index] * (len(self.column_names) + 1) * BYTES_PER_CELL,
            )
            for index in (range(len(self.row_group_lengths)) if row_groups is None else row_groups)
        )

    @contextmanager
    def _open(self) -> Iterator[Any]:
        with self.deferred_file.open() as source, _wrap_corrupt_file_errors(self.path):
            footer = pq.read_metadata(source)
            # Reading as dictionaries decodes a long repeated string only once.
            dictionary_columns = [
                index for index in range(footer.num_columns) if _is_dictionary_encoded_text(source, footer, index)
            ]
            options = {"page_checksum_verification": True, "pre_buffer": False, "buffer_size": 1 << 20}
            # In nanoseconds, Spark's timestamps overflow outside the years 1677 to 2262.
            yield pq.ParquetFile(
                source, metadata=footer, read_dictionary=dictionary_columns, coerce_int96_timestamp_unit="ms", **options
            )

    def read_row_groups(
        self, row_groups: Sequence[int], progress_callback: ProgressCallback = ignore_progress
    ) -> TypedBlock:
        check_table_fits_in_memory(
            self.path.name, sum(self.row_group_lengths[index] for index in row_groups), len(self.column_names)
        )
        check_memory_limit(
            self.path.name, sum(self.row_group_bytes[index] for index in row_groups), tr("its uncompressed content")
        )
        with self._open() as file:
            arrow_table = self._read_arrow_table(file, row_groups, progress_callback) if row_groups else file.read()
            first_row = sum(self.row_group_lengths[: min(row_groups, default=0)])
            return to_typed_block(
                self.path,
                self.implicit_columns.add_to_table(arrow_table, first_row),
                self.metadata,
                self.text_columns,
                progress_callback,
            )

    def _read_arrow_table(self, file: Any, row_groups: Sequence[int], progress_callback: ProgressCallback) -> Any:
        """Read the text columns with the fast path, and meanwhile the other columns with Arrow."""
        schema, footer, reader_lock = file.schema_arrow, file.metadata, threading.Lock()
        row_count = sum(self.row_group_lengths[index] for index in row_groups)
        text_indices = []
        if row_count >= _MIN_FAST_PATH_GROUP_ROWS * len(row_groups):
            with self.deferred_file.open() as source, _wrap_corrupt_file_errors(self.path):
                text_indices = [i for i, field in enumerate(schema) if _has_many_texts(source, footer, i, field.type)]
        other_names = [name for index, name in enumerate(schema.names) if index not in text_indices]

        def read_with_arrow(group: int, names: list[str] | None) -> Any:
            with reader_lock:
                arrow_table = file.read_row_group(group, names)
            if arrow_table.num_columns:
                _require_row_count(len(arrow_table), self.row_group_lengths[group])
            return arrow_table

        def read_part(task: tuple[int, int | None]) -> Any:
            group, index = task
            if index is None:
                return read_with_arrow(group, other_names if text_indices else None)
            is_dictionary = pa.types.is_dictionary(schema[index].type)
            if (chunk := try_read_text_chunk(self.deferred_file, footer, group, index, is_dictionary)) is not None:
                return chunk
            chunk_type = pa.dictionary(pa.int32(), pa.large_string()) if is_dictionary else pa.large_string()
            return read_with_arrow(group, [schema[index].name])[0].cast(chunk_type).combine_chunks()

        tasks, parts = list(product(row_groups, [None, *text_indices])), []
        serial_parts = (run_in_thread_with_cancellation(partial(read_part, task), progress_callback) for task in tasks)
        for part in imap_parallel(read_part, tasks, progress_callback) if text_indices else serial_parts:
            parts.append(part)
            progress_callback(len(parts) / len(tasks), tr("Reading the rows"))
        other_columns = pa.concat_tables(parts[:: 1 + len(text_indices)])
        fields, arrays = list(other_columns.schema), other_columns.columns
        for position, index in enumerate(text_indices, 1):
            chunks = parts[position :: 1 + len(text_indices)]
            is_dictionary = pa.types.is_dictionary(schema[index].type)
            array = pa.chunked_array(chunks) if is_dictionary else combine_text_chunks(chunks, progress_callback)
            fields.insert(index, schema[index].with_type(array.type))
            arrays.insert(index, array)
        return pa.Table.from_arrays(arrays, schema=pa.schema(fields, other_columns.schema.metadata))

    def partition_row_groups(self, block_bytes: int) -> list[list[int]]:
        """Group consecutive row group indices into partitions of about `block_bytes`."""
        partitions: list[list[int]] = [[]]
        for index in range(len(self.row_group_lengths)):
            if self.estimate_table_bytes(partitions[-1]) >= block_bytes:
                partitions.append([])
            partitions[-1].append(index)
        return partitions

    def iter_batches(self, block_bytes: int, progress_callback: ProgressCallback) -> Iterator[tuple[ParquetFile, Any]]:
        """Yield batches of about `block_bytes`, since a whole row group may not fit in memory."""
        row_count, rows_read = sum(self.row_group_lengths), 0
        with self._open() as file:
            for batch in file.iter_batches(max(1, row_count * block_bytes // max(1, self.estimate_table_bytes()))):
                progress_callback((rows_read := rows_read + len(batch)) / max(1, row_count), tr("Reading the rows"))
                yield self, self.implicit_columns.add_to_table(pa.Table.from_batches([batch]), rows_read - len(batch))
            _require_row_count(rows_read, row_count)
            if not rows_read:
                yield self, self.implicit_columns.add_to_table(file.read(), 0)


def _convert_batch_to_typed_block(batch: tuple[ParquetFile, Any]) -> TypedBlock:
    file, arrow_table = batch
    with _wrap_corrupt_file_errors(file.path):
        return to_typed_block(file.path, arrow_table, file.metadata, file.text_columns)


def read_parquet(
    files: list[ParquetFile], name: str, placement: Placement, progress_callback: ProgressCallback
) -> LoadResult:
    require_same_columns([file.path for file in files], [file.column_names for file in files])
    typed_blocks: Sequence[TypedBlock]
    if placement.store is None:
        typed_blocks = [file.read_row_groups(range(len(file.row_group_lengths)), progress_callback) for file in files]
    elif placement.store is store.DISK_BACKEND:
        typed_blocks = store.spill_to_disk(
            _convert_batch_to_typed_block,
            (b for file in files for b in file.iter_batches(placement.block_bytes, progress_callback)),
            progress_callback,
        )
    else:
        partitions = [
            (file, row_groups) for file in files for row_groups in file.partition_row_groups(placement.block_bytes)
        ]
        typed_blocks = store.derived(
            ParquetFile.read_row_groups,
            *zip(*partitions, strict=True),
            progress_callback=progress_callback,
            text=tr("Reading the rows"),
            into=placement.store,
        )
    with _wrap_corrupt_file_errors(files[0].path):
        column_metadata = files[0].metadata.get("columns", {})
        types = {column: entry["type"] for column, entry in column_metadata.items()}
        roles = dict.fromkeys(files[0].uuid_columns, Role.ID)
        roles |= {column: Role(entry["role"]) for column, entry in column_metadata.items()}
    result = merge_typed_blocks(typed_blocks, types, str(files[0].metadata.get("name", name)), progress_callback)
    if len(files) == 1:  # here types differ only through the length of integers
        result.notes.clear()
    table = result.table if column_metadata else infer_roles(result.table)
    schema = Schema(replace(column, role=roles.get(column.name, column.role)) for column in table.schema)
    return replace(result, table=replace(table, schema=schema))
