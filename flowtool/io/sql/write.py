"""Write a table to a database in one transaction."""

from collections.abc import Mapping
from typing import Any, Literal

import pyarrow as pa

from flowtool import store
from flowtool.data import Block, Table
from flowtool.errors import Fix, FlowtoolError
from flowtool.io.sql.drivers import create_session
from flowtool.io.sql.session import Session, TableName, ValueKind
from flowtool.io.sql.values import choose_value_kind, convert_values
from flowtool.language import tr
from flowtool.utils.formatting import format_name_list, quote_value
from flowtool.utils.parallel import ProgressCallback, ignore_progress, map_columns, split_range
from flowtool.utils.setting_names import format_setting

type WriteMode = Literal["create", "append", "replace", "update"]

_BATCH_CELLS = 400_000


def write_table(
    data: Table,
    connection: str,
    table_name: str,
    mode: WriteMode = "create",
    key: str | None = None,
    progress_callback: ProgressCallback = ignore_progress,
) -> int:
    """Write `data`, and return the number of its rows that were written. An update skips keys that the table lacks.

    After an error, a cancellation or a kill, the database table is as it was.
    """
    with create_session(connection, False, progress_callback) as session:
        table = session.call(session.parse_table_name, table_name)
        session.validate_identifiers([table.name, *data.schema.names])
        column_types = session.call(session.get_column_types, table)
        if column_types and mode == "create":
            raise _make_existing_table_error(table)
        if not column_types and mode == "update":
            raise FlowtoolError(tr("The database has no table {table}.", table=quote_value(str(table))))
        if column_types and mode != "replace":
            row_count = _write_into_existing_table(
                session, data, table, column_types, key if mode == "update" else None
            )
        else:
            kinds = {column.name: choose_value_kind(session, data, column) for column in data.schema}
            _insert_rows(session, data, session.call(session.create_table, table, kinds, bool(column_types)), kinds)
            row_count = len(data)
        progress_callback()
        session.call(session.commit, is_cancellable=False)
    return row_count


def _make_existing_table_error(table: TableName) -> FlowtoolError:
    message = tr(
        "The table {table} exists, and was left as it is. Choose another name, or set {setting} to append, replace or "
        "update.",
        table=quote_value(str(table)),
        setting=format_setting("mode", "Mode"),
    )
    fixes = [
        Fix(tr("Choose another name…"), focus="table"),
        Fix(tr("Append the rows"), {"mode": "append"}),
        Fix(tr("Replace the table"), {"mode": "replace"}),
    ]
    return FlowtoolError(message, fixes=fixes)


def _insert_rows(
    session: Session, data: Table, table: TableName, kinds: Mapping[str, ValueKind], is_temporary: bool = False
) -> None:
    columns, written_count, row_count = list(data.schema), 0, len(data)

    def convert_block(block: Block) -> Any:
        arrays = map_columns(
            lambda column: convert_values(column, block.cells[column.name], kinds[column.name]), columns, len(block)
        )
        return pa.Table.from_arrays(arrays, list(kinds))

    for arrow_table in store.imap_partitions(convert_block, data.blocks, progress_callback=session.progress_callback):
        for rows in split_range(len(arrow_table), max(1, _BATCH_CELLS // len(columns))):
            session.progress_callback((written_count + rows.start) / row_count, tr("Writing"))
            session.call(session.insert_rows, table, arrow_table[rows], is_temporary)
        written_count += len(arrow_table)


def _match_column_names(data: Table, table: TableName, column_types: Mapping[str, str]) -> dict[str, str]:
    """Return the name in `table` of each column of `data`. Unquoted SQL names ignore case, so this does too."""
    by_folded_name = {name.casefold(): name for name in column_types if name not in data.schema.names}
    names = {
        name: name if name in column_types else by_folded_name.pop(name.casefold(), None) for name in data.schema.names
    }
    matches = {name: match for name, match in names.items() if match}
    if missing := [name for name in names if name not in matches]:
        message = tr(
            "The table {table} has no column {names}. Write only the columns that it has, or replace the table.",
            table=quote_value(str(table)),
            names=format_name_list(missing),
        )
        fixes = [Fix(tr("Write the other columns"), {"columns": list(matches)})] if matches else []
        raise FlowtoolError(message, fixes=fixes)
    return matches


def _write_into_existing_table(
    session: Session, data: Table, table: TableName, column_types: Mapping[str, str], key: str | None
) -> int:
    """Append the rows, or update by `key`, from a staging table, so that the database converts the types."""
    names = _match_column_names(data, table, column_types)
    kinds = {
        column.name: choose_value_kind(session, data, column, column_types[names[column.name]].lower())
        for column in data.schema
    }
    staging = session.call(session.create_staging_table, table, kinds, key)
    _insert_rows(session, data, staging, kinds, is_temporary=True)
    values = {
        target: session.format_cast(f"s.{session.quote(name)}", column_types[target]) for name, target in names.items()
    }
    target, source = session.quote(table), f"{session.quote(staging)} AS s"
    if key is None:
        column_list = ", ".join(map(session.quote, values))
        session.call(
            session.execute, f"INSERT INTO {target} ({column_list}) SELECT {', '.join(values.values())} FROM {source}"
        )
        return len(data)
    key_value = values.pop(names[key])
    if session.call(session.fetch_rows, f"SELECT COUNT(DISTINCT {key_value}) FROM {source}") != [(len(data),)]:
        raise FlowtoolError(
            tr("The key {column} must have a different value in every row, and none missing.", column=quote_value(key))
        )
    condition = f"t.{session.quote(names[key])} = {key_value}"
    count_query = f"SELECT COUNT(DISTINCT {key_value}) FROM {target} AS t JOIN {source} ON {condition}"
    [(matched_count,)] = session.call(session.fetch_rows, count_query)
    session.call(session.execute, session.format_update(table, staging, values, condition))
    return int(matched_count)
