"""MySQL and MariaDB sessions, through SQLAlchemy and PyMySQL."""

import hashlib
from collections.abc import Generator, Mapping, Sequence
from contextlib import suppress
from typing import Any, ClassVar, cast

import pyarrow as pa
import pymysql
import sqlalchemy as sa
from pymysql.constants import FIELD_TYPE

from flowtool.errors import FlowtoolError
from flowtool.io.sql.connections import Connection
from flowtool.io.sql.query import quote_text
from flowtool.io.sql.server_errors import make_login_error
from flowtool.io.sql.session import CONNECT_TIMEOUT_SECONDS, LOCK_TIMEOUT_SECONDS, Session, TableName, ValueKind
from flowtool.language import tr
from flowtool.utils.formatting import quote_value
from flowtool.utils.parallel import ProgressCallback

_BATCH_ROWS = 10_000
_WORK_TABLE_PREFIX = "flowtool_work_"
_TABLE_OPTIONS = "ENGINE = InnoDB CHARACTER SET utf8mb4"
_INDEX_PREFIX_LENGTH = 191
_DATE_TYPES = FIELD_TYPE.DATE, FIELD_TYPE.DATETIME, FIELD_TYPE.TIMESTAMP


class MysqlSession(Session):
    dialect = "mysql"
    identifier_quote = "`"
    driver_errors = sa.exc.SQLAlchemyError, pymysql.MySQLError, OSError
    type_names: ClassVar[dict[ValueKind, str]] = {
        "integer": "BIGINT",
        "float": "DOUBLE",
        "text": "LONGTEXT",
        "timestamp": "DATETIME(3)",
        "duration": "LONGTEXT",
    }

    def __init__(
        self, name: str, server: Connection, password: str, is_read_only: bool, progress_callback: ProgressCallback
    ) -> None:
        super().__init__(name, is_read_only, progress_callback)
        self.secrets = password, server.host
        url = sa.URL.create("mysql+pymysql", server.user, None, server.host, server.port_or_default, server.database)
        # PyMySQL would encode a str as Latin-1.
        arguments: dict[str, object] = {"password": password.encode(), "charset": "utf8mb4"}
        # `connect_timeout` does not cover a server that accepts the connection and stays silent.
        arguments |= {"connect_timeout": CONNECT_TIMEOUT_SECONDS, "read_timeout": CONNECT_TIMEOUT_SECONDS}
        self._engine = sa.create_engine(url, poolclass=sa.NullPool, connect_args=arguments, hide_parameters=True)
        self._connection: sa.Connection | None = None
        self._connection_id = 0
        self._commit_statements: list[str] = []
        self._work_tables: list[TableName] = []

    @property
    def connection(self) -> sa.Connection:
        assert self._connection
        return self._connection

    def connect(self) -> None:
        try:
            self._connection = self._engine.connect()
        except self.driver_errors as error:
            raise make_login_error(self.name, self.get_error_text(error)) from None
        cast(Any, self._connection.connection.driver_connection)._read_timeout = None  # a query may take any time
        [(self._connection_id, sql_mode)] = self.fetch_rows("SELECT CONNECTION_ID(), @@sql_mode")
        # `quote_text` escapes with backslashes, and outside strict mode a value that does not fit is cut.
        modes = ",".join({*sql_mode.split(","), "STRICT_ALL_TABLES"} - {"NO_BACKSLASH_ESCAPES", ""})
        timeouts = f"lock_wait_timeout = {LOCK_TIMEOUT_SECONDS}, innodb_lock_wait_timeout = {LOCK_TIMEOUT_SECONDS}"
        self.execute(f"SET SESSION sql_mode = '{modes}', {timeouts}")
        self.execute(f"START TRANSACTION READ {'ONLY' if self.is_read_only else 'WRITE'}")

    def get_error_text(self, error: Exception) -> str:
        arguments = getattr(error, "orig", error).args
        return str(arguments[-1]) if arguments else type(error).__name__

    def list_tables(self) -> list[TableName]:
        inspector = sa.inspect(self.connection)
        names = sorted([*inspector.get_table_names(), *inspector.get_view_names()])
        return [TableName(name) for name in names if not name.startswith(_WORK_TABLE_PREFIX)]

    def get_column_types(self, table: TableName) -> dict[str, str]:
        if not sa.inspect(self.connection).has_table(table.name):
            return {}
        return {name: type_name for name, type_name, *_ in self.fetch_rows(f"SHOW COLUMNS FROM {self.quote(table)}")}

    def _run_statement(self, statement: str, stream_results: bool = False) -> sa.CursorResult[Any]:
        options = {"no_parameters": True, "stream_results": stream_results}
        return self.connection.exec_driver_sql(statement, execution_options=options)

    def read_batches(self, query: str) -> Generator[Any]:
        result = self._run_statement(query, stream_results=True)
        names, type_codes = list(result.keys()), [description[1] for description in result.cursor.description]
        yield pa.Table.from_arrays([pa.nulls(0)] * len(names), names)
        for rows in result.partitions(_BATCH_ROWS):
            yield pa.Table.from_arrays(
                list(map(_to_arrow_array, zip(*rows, strict=True), type_codes, strict=True)), names
            )

    def fetch_rows(self, query: str) -> list[tuple[Any, ...]]:
        return list(map(tuple, self._run_statement(query)))

    def execute(self, statement: str) -> None:
        self._run_statement(statement)

    def insert_rows(self, table: TableName, arrow_table: Any, is_temporary: bool) -> None:
        placeholders = ", ".join(["%s"] * arrow_table.num_columns)
        statement = f"INSERT INTO {self.quote(table).replace('%', '%%')} VALUES ({placeholders})"
        if rows := list(zip(*(column.to_pylist() for column in arrow_table.columns), strict=True)):
            self.connection.exec_driver_sql(statement, rows)

    def create_table(self, table: TableName, kinds: Mapping[str, ValueKind], replace: bool) -> TableName:
        """Fill a work table, which the commit renames atomically. CREATE and DROP cannot be rolled back here.

        The names of the work tables follow from `table`, so the next write removes any that a killed process left.
        """
        if replace:
            self._require_replaceable(table)
        stem = _WORK_TABLE_PREFIX + hashlib.sha256(f"{self._engine.url.database}.{table}".encode()).hexdigest()[:16]
        if self.fetch_rows(f"SELECT GET_LOCK('{stem}', {LOCK_TIMEOUT_SECONDS})") != [(1,)]:
            raise FlowtoolError(tr("Another program is writing the table {table}.", table=quote_value(str(table))))
        self._work_tables = new_table, old_table = [TableName(f"{stem}_new"), TableName(f"{stem}_old")]
        self._drop_work_tables()
        self.execute(f"CREATE TABLE {self.quote(new_table)} ({self.format_column_definitions(kinds)}) {_TABLE_OPTIONS}")
        renames = [(table, old_table)] * replace + [(new_table, table)]
        self._commit_statements = ["RENAME TABLE " + ", ".join(" TO ".join(map(self.quote, pair)) for pair in renames)]
        return new_table

    def _require_replaceable(self, table: TableName) -> None:
        """RENAME would accept a view, and would redirect other tables' foreign keys to the old rows."""
        name = quote_text(table.name, self.dialect)
        if table.name in sa.inspect(self.connection).get_view_names() or self.fetch_rows(
            "SELECT 1 FROM information_schema.referential_constraints WHERE unique_constraint_schema = DATABASE() "
            f"AND referenced_table_name = {name} AND table_name <> {name}"
        ):
            message = tr(
                "{table} is a view or the target of a foreign key, so it cannot be replaced. Update its rows, or "
                "choose another name.",
                table=quote_value(str(table)),
            )
            raise FlowtoolError(message)

    def create_staging_table(self, table: TableName, kinds: Mapping[str, ValueKind], key: str | None) -> TableName:
        if self.fetch_rows(
            "SELECT 1 FROM information_schema.tables JOIN information_schema.engines USING (engine) WHERE "
            f"table_schema = DATABASE() AND table_name = {quote_text(table.name, self.dialect)} AND transactions = 'NO'"
        ):
            raise FlowtoolError(
                tr(
                    "The table {table} has a storage engine without transactions, so a failure would leave it half "
                    "written. Convert it to InnoDB.",
                    table=quote_value(str(table)),
                )
            )
        staging, definitions = TableName("flowtool_staging"), self.format_column_definitions(kinds)
        if key:  # without an index, the join compares every pair of rows
            definitions += f", INDEX ({self.quote(key)}{f'({_INDEX_PREFIX_LENGTH})' * (kinds[key] == 'text')})"
        self.execute(
            f"CREATE TEMPORARY TABLE {self.quote(staging)} ({definitions}) {_TABLE_OPTIONS} COLLATE utf8mb4_bin"
        )
        return staging

    def format_update(self, table: TableName, staging: TableName, values: Mapping[str, str], condition: str) -> str:
        assignments = ", ".join(f"t.{self.quote(name)} = {value}" for name, value in values.items())
        return f"UPDATE {self.quote(table)} AS t JOIN {self.quote(staging)} AS s ON {condition} SET {assignments}"

    def commit(self) -> None:
        for statement in self._commit_statements:
            self.execute(statement)
        self.connection.commit()

    def cancel(self) -> None:
        if self._connection_id:
            with self._engine.connect() as connection:
                connection.exec_driver_sql(f"KILL QUERY {self._connection_id}")

    def _drop_work_tables(self) -> None:
        self.execute(f"DROP TABLE IF EXISTS {', '.join(map(self.quote, self._work_tables))}")

    def close(self) -> None:
        if self._connection is None:
            return
        if self._work_tables:
            with suppress(*self.driver_errors):
                self._connection.rollback()
                self._drop_work_tables()
        # A rollback would first read the remaining rows of a streamed result.
        self._connection.invalidate()
        self._connection.close()


def _to_arrow_array(values: Sequence[Any], type_code: object) -> Any:
    if type_code in _DATE_TYPES:  # PyMySQL returns the invalid date 0000-00-00 as text
        values = [None if isinstance(value, str) else value for value in values]
    elif type_code == FIELD_TYPE.BIT:
        values = [None if value is None else int.from_bytes(value) for value in values]
    try:
        return pa.array(values)
    except OverflowError:
        return pa.array(values, pa.uint64())
