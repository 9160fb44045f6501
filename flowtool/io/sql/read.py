"""Read a table or the result of a query, into memory or, if it is large, into blocks on disk."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import chain, groupby
from pathlib import Path
from typing import Any

import pyarrow as pa

from flowtool import parsing, store
from flowtool.data import ColumnType, Table, infer_roles, to_string_array
from flowtool.errors import Fix, FlowtoolError
from flowtool.io.api import apply_column_options
from flowtool.io.parquet.columns import to_typed_block
from flowtool.io.schema_unification import TypedBlock, merge_typed_blocks
from flowtool.io.sql.drivers import create_session
from flowtool.io.sql.session import Session, TableName
from flowtool.io.sql.sqlite import MixedTypesError, SqliteSession
from flowtool.io.structure.header import deduplicate_names
from flowtool.language import tr
from flowtool.parsing.options import LoadResult, ParseOptions
from flowtool.store.placement import choose_placement
from flowtool.store.settings import can_keep_in_memory
from flowtool.utils.formatting import format_count, format_did_you_mean, format_name_list, quote_value
from flowtool.utils.parallel import ProgressCallback, ignore_progress, imap_parallel, map_columns
lazy from flowtool.io.sql.query import prepare_query

_ISO_DATE_PATTERN = re.compile(r"\d{4}-\d\d-\d\d")
_TYPE_SAMPLE_ROWS = 2000
_MAX_TABLE_FIXES = 4
_MIN_TEXT_REPEATS = 16


@dataclass(frozen=True)
class QueryRequest:
    connection: str
    table: str = ""
    query: str = ""
    """If it is not blank, `table` is ignored."""
    variables: Mapping[str, str] = field(default_factory=dict)
    options: Mapping[str, Any] = field(default_factory=dict)
    """Validated values of `ColumnOptions`."""
    max_rows: int | None = None


def read_query(
    request: QueryRequest,
    progress_callback: ProgressCallback = ignore_progress,
    available_values: dict[str, tuple[str, ...]] | None = None,
) -> LoadResult:
    """Run `request` in a read-only transaction. The table names are put in `available_values`, even on failure."""
    with create_session(request.connection, True, progress_callback) as session:
        tables = {str(table): table for table in session.call(session.list_tables)}
        if available_values is not None:
            available_values["table"] = tuple(tables)
        if request.query.strip():
            name, query = Path(session.name).stem, prepare_query(request.query, session.dialect, request.variables)
        else:
            table = _choose_table(session, tables, request.table)
            name, query = table.name, session.prepare_table_query(table)
        try:
            result = _read_rows(session, query, name, request.max_rows)
        except MixedTypesError:
            assert isinstance(session, SqliteSession)
            session.call(session.fix_column_types, query)
            result = _read_rows(session, query, name, request.max_rows)
    if "instant" not in session.type_names:
        types = _infer_text_column_types(result.table, session)
        types = {
            name: column_type for name, column_type in types.items() if name not in request.options.get("types", {})
        }
        parsing.apply_type_overrides(result, ParseOptions(types), progress_callback)
    result.table = infer_roles(result.table)
    result.inferred_options |= {} if request.query.strip() else {"table": str(table)}
    return apply_column_options(result, request.options, progress_callback)


def list_columns(connection: str, table_name: str, progress_callback: ProgressCallback) -> list[str]:
    with create_session(connection, True, progress_callback) as session:
        column_types = session.call(session.get_column_types, session.call(session.parse_table_name, table_name))
    if not column_types:
        raise FlowtoolError(tr("The database has no table {table}.", table=quote_value(table_name)))
    return list(column_types)


def _choose_table(session: Session, tables: Mapping[str, TableName], name: str) -> TableName:
    if name in tables or (not name and len(tables) == 1):
        return tables[name or next(iter(tables))]
    if not tables:
        raise FlowtoolError(tr("The database {name} has no tables.", name=quote_value(session.name)))
    if name:
        message = tr("The database has no table {table}.", table=quote_value(name)) + format_did_you_mean(name, tables)
    else:
        message = tr("Choose a table or write a query. The tables are {names}.", names=format_name_list([*tables]))
    fixes = [Fix(tr("Read {table}", table=quote_value(table)), {"table": table}) for table in tables]
    raise FlowtoolError(
        message, fixes=fixes if len(fixes) <= _MAX_TABLE_FIXES else [Fix(tr("Choose a table"), focus="table")]
    )


def _iter_batches(session: Session, query: str, max_rows: int | None) -> Iterator[Any]:
    row_count, make_unique_names = 0, cache(lambda names: deduplicate_names(names, []))
    for batch in session.iter_batches(query):
        batch = batch.slice(0, None if max_rows is None else max_rows - row_count)
        row_count += len(batch)
        session.progress_callback(None, tr("Fetched {rows}", rows=format_count(row_count, "row")))
        yield batch.rename_columns(make_unique_names(tuple(batch.schema.names)))
        if row_count == max_rows:
            return


def _encode_repeated_text(batches: Iterator[Any], progress_callback: ProgressCallback) -> Iterator[Any]:
    """Dictionary-encode the text that repeats in the first rows, on the thread pool while later rows are fetched."""
    for first_batch in batches:
        if not len(first_batch):
            yield first_batch
            continue
        is_repeated = [
            pa.types.is_string(column.type) and len(column.unique()) * _MIN_TEXT_REPEATS <= len(column)
            for column in first_batch.columns
        ]
        encode = partial(_encode_columns, is_selected=is_repeated)
        yield from imap_parallel(encode, chain([first_batch], batches), progress_callback)


def _encode_columns(batch: Any, is_selected: Sequence[bool]) -> Any:
    pairs = zip(batch.columns, is_selected, strict=True)
    columns = [
        column.dictionary_encode() if selected and pa.types.is_string(column.type) else column
        for column, selected in pairs
    ]
    return pa.Table.from_arrays(columns, batch.schema.names)


def _read_rows(session: Session, query: str, name: str, max_rows: int | None) -> LoadResult:
    progress_callback = session.progress_callback
    batches = _encode_repeated_text(_iter_batches(session, query, max_rows), progress_callback)
    convert = partial(_convert_batches, session.name)
    first_batches, byte_count = [], 0
    typed_blocks: Sequence[TypedBlock]
    for batch in batches:
        first_batches.append(batch)
        if not can_keep_in_memory(byte_count := byte_count + batch.nbytes):
            block_bytes = choose_placement(byte_count, batch.num_columns, progress_callback, False).block_bytes
            groups = _group_batches(chain(_drain_list(first_batches), batches), block_bytes)
            typed_blocks = store.spill_to_disk(convert, groups, progress_callback)
            break
    else:
        groups = _group_batches(_drain_list(first_batches), byte_count + 1)
        typed_blocks = [convert(group, progress_callback) for group in groups]
    return merge_typed_blocks(typed_blocks, {}, name, progress_callback)


def _drain_list(items: list[Any]) -> Iterator[Any]:
    """Yield the items and remove them from the list, so that their memory is released."""
    items.reverse()
    while items:
        yield items.pop()


def _group_batches(batches: Iterable[Any], block_bytes: int) -> Iterator[list[Any]]:
    """Yield runs of batches that have the same types and about `block_bytes`. Empty ones count only if all are."""
    first_batch, *_ = head = [next(batches := iter(batches))]
    is_empty = True
    for _, run in groupby((batch for batch in chain(head, batches) if len(batch)), lambda batch: batch.schema):
        group, byte_count, is_empty = [], 0, False
        for batch in run:
            group.append(batch)
            if (byte_count := byte_count + batch.nbytes) >= block_bytes:
                yield group
                group, byte_count = [], 0
        if group:
            yield group
    if is_empty:
        yield [first_batch]


def _convert_batches(
    database_name: str, batches: list[Any], progress_callback: ProgressCallback = ignore_progress
) -> TypedBlock:
    try:
        table = pa.concat_tables(batches)
        columns = map_columns(_combine_dictionary_chunks, table.columns, len(table), progress_callback)
        table = pa.Table.from_arrays(columns, table.schema.names)
        return to_typed_block(Path(database_name), table, {}, (), progress_callback)
    except pa.ArrowInvalid as error:
        raise FlowtoolError(tr("Cannot read {path}: {reason}.", path=database_name, reason=error)) from None


def _combine_dictionary_chunks(column: Any) -> Any:
    """Arrow merges the small dictionaries of many batches without the cost of a Python call for each."""
    return column.combine_chunks() if pa.types.is_dictionary(column.type) else column


def _infer_text_column_types(table: Table, session: Session) -> dict[str, ColumnType]:
    """Return the types of the columns that the database holds as text, although they are dates or numbers.

    SQLite has no date type, and MySQL none with an offset. Text is taken for numbers only in SQLite: in a column
    that also holds numbers, or in a table with nothing but text, which is what importing a CSV file gives.
    """
    sample = table.slice_rows(range(min(len(table), _TYPE_SAMPLE_ROWS))).whole()
    texts = {
        column.name: [text or "" for text in to_string_array(column, sample.cells[column.name]).to_pylist()]
        for column in table.schema
        if column.type in (ColumnType.NOMINAL, ColumnType.STRING)
    }
    is_all_text = isinstance(session, SqliteSession) and len(texts) == len(table.schema)
    mixed_indices = session.mixed_column_indices if isinstance(session, SqliteSession) else []
    mixed_names = {table.schema[index].name for index in mixed_indices}
    candidates = {
        name: cells
        for name, cells in texts.items()
        if is_all_text or name in mixed_names or _ISO_DATE_PATTERN.match(next(filter(None, cells), ""))
    }
    if not candidates or not len(table):
        return {}
    inferred = parsing.build_table_from_strings([*candidates], [*candidates.values()], ParseOptions(), name="").table
    return {
        name: column.type
        for name, column in zip(candidates, inferred.schema, strict=True)
        if column.type in (ColumnType.NUMERIC, ColumnType.DATE)
    }
