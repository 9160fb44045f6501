"""The part of a session that the ADBC drivers share. Their DB-API layer is not used, because it imports pandas."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, ClassVar

import pyarrow as pa
from adbc_driver_manager import AdbcConnection, AdbcDatabase, AdbcStatement, Error

from flowtool.io.sql.session import Session, TableName

_DRIVER_PREFIX_PATTERN = re.compile(
    r"^([A-Z_]+: )?(\[\w+\] )?(\(\w+\) )?((Failed|could not) [^:]*: )?(ERROR: )?", re.IGNORECASE
)
_DRIVER_SUFFIX_PATTERN = re.compile(r"\s*(\n|\. )(query|Query was|LINE \d+|SQLSTATE|Vendor code):.*", re.DOTALL)


class AdbcSession(Session):
    driver_errors: ClassVar[tuple[type[Exception], ...]] = Error, OSError, pa.ArrowException

    _connection: AdbcConnection | None = None
    _resources: ExitStack | None = None

    def open_connection(self, database: AdbcDatabase) -> None:
        self._resources = ExitStack()
        self._resources.enter_context(database)
        self._connection = self._resources.enter_context(AdbcConnection(database))

    def get_error_text(self, error: Exception) -> str:
        return _DRIVER_SUFFIX_PATTERN.sub("", _DRIVER_PREFIX_PATTERN.sub("", str(error)))

    @property
    def connection(self) -> AdbcConnection:
        assert self._connection
        return self._connection

    @contextmanager
    def open_reader(self, query: str, **options: str) -> Iterator[Any]:
        with AdbcStatement(self.connection) as statement:
            statement.set_options(**options)
            statement.set_sql_query(query)
            with pa.RecordBatchReader.from_stream(statement.execute_query()[0]) as reader:
                yield reader

    def fetch_rows(self, query: str) -> list[tuple[Any, ...]]:
        with self.open_reader(query) as reader:
            return list(zip(*(column.to_pylist() for column in reader.read_all().columns), strict=True))

    def execute(self, statement: str) -> None:
        with AdbcStatement(self.connection) as adbc_statement:
            adbc_statement.set_sql_query(statement)
            adbc_statement.execute_update()

    def insert_rows(self, table: TableName, arrow_table: Any, is_temporary: bool) -> None:
        options = {"adbc.ingest.target_table": table.name, "adbc.ingest.mode": "adbc.ingest.mode.append"}
        options |= {"adbc.ingest.temporary": "true"} if is_temporary else {}
        options |= {"adbc.ingest.target_db_schema": table.schema} if table.schema else {}
        with AdbcStatement(self.connection) as statement:
            statement.set_options(**options)
            statement.bind_stream(arrow_table.__arrow_c_stream__())
            statement.execute_update()

    def commit(self) -> None:
        self.connection.commit()

    def cancel(self) -> None:
        if self._connection:
            self._connection.cancel()

    def close(self) -> None:
        if self._resources:
            self._resources.close()
