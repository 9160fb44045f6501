"""PostgreSQL sessions."""

import zoneinfo
from collections.abc import Generator, Iterable
from functools import partial
from typing import Any, ClassVar
from urllib.parse import quote, urlencode

import adbc_driver_postgresql
import pyarrow as pa
import pyarrow.compute as pc

from flowtool.errors import FlowtoolError
from flowtool.io.sql.adbc import AdbcSession
from flowtool.io.sql.connections import Connection
from flowtool.io.sql.query import quote_text
from flowtool.io.sql.server_errors import make_login_error
from flowtool.io.sql.session import CONNECT_TIMEOUT_SECONDS, LOCK_TIMEOUT_SECONDS, TableName, ValueKind
from flowtool.language import tr
from flowtool.parsing.to_text import EXACT_INTEGER_LIMIT
from flowtool.utils.formatting import quote_value
from flowtool.utils.parallel import ProgressCallback

_MAX_IDENTIFIER_BYTES = 63
_BATCH_BYTES = 2_000_000
_TYPE_NAME_KEY = b"POSTGRESQL:type"
_MAX_DATE_DAYS = 100_000_000
_MIN_TIMESTAMP_MICROSECONDS = -(10**18)
"""The driver's shift of the epoch overflows for infinity, so both infinities are below this."""


class PostgresSession(AdbcSession):
    dialect = "postgres"
    type_names: ClassVar[dict[ValueKind, str]] = {
        "integer": "BIGINT",
        "float": "DOUBLE PRECISION",
        "text": "TEXT",
        "timestamp": "TIMESTAMP",
        "instant": "TIMESTAMPTZ",
        "duration": "TEXT",
    }

    def __init__(
        self, name: str, server: Connection, password: str, is_read_only: bool, progress_callback: ProgressCallback
    ) -> None:
        super().__init__(name, is_read_only, progress_callback)
        self.secrets, self._server, self._password = (password, server.host), server, password

    def connect(self) -> None:
        server = self._server
        options = {"host": server.host, "port": server.port_or_default, "dbname": server.database, "user": server.user}
        options |= {"connect_timeout": CONNECT_TIMEOUT_SECONDS, "client_encoding": "UTF8"}
        options |= {"password": self._password} if self._password else {}
        try:
            self.open_connection(adbc_driver_postgresql.connect(f"postgresql://?{urlencode(options, quote_via=quote)}"))
        except self.driver_errors as error:
            raise make_login_error(self.name, str(error)) from None
        self.connection.set_autocommit(False)
        self.execute(f"SET TRANSACTION READ {'ONLY' if self.is_read_only else 'WRITE'}")
        self.execute(f"SET LOCAL lock_timeout = '{LOCK_TIMEOUT_SECONDS}s'")
        self.execute("SET LOCAL standard_conforming_strings = on")  # `quote_text` relies on it

    def list_tables(self) -> list[TableName]:
        rows = self.fetch_rows(
            "SELECT relname::text, coalesce(nullif(nspname::text, current_schema()::text), '') "
            "FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace "
            "WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT relispartition "
            "AND nspname !~ '^(pg_|information_schema$)' AND has_any_column_privilege(pg_class.oid, 'SELECT') "
            "ORDER BY 2, 1"  # not translated
        )
        return [TableName(*row) for row in rows]

    def parse_table_name(self, text: str) -> TableName:
        schema, _, name = text.partition(".")
        query = f"SELECT 1 FROM pg_namespace WHERE nspname = {quote_text(schema, self.dialect)}"
        return TableName(name, schema) if name and self.fetch_rows(query) else TableName(text)

    def get_column_types(self, table: TableName) -> dict[str, str]:
        # A type without its length makes a value that is too long an error; a cast to varchar(n) would cut it.
        rows = self.fetch_rows(
            "SELECT attname::text, format_type(atttypid, CASE WHEN atttypid = 'numeric'::regtype THEN atttypmod "
            "ELSE -1 END) FROM pg_attribute WHERE attnum > 0 AND NOT attisdropped "
            f"AND attrelid = to_regclass({quote_text(self.quote(table), self.dialect)}) ORDER BY attnum"
        )
        return dict(rows)

    def read_batches(self, query: str) -> Generator[Any]:
        [(money_scale,)] = self.fetch_rows("SELECT scale(0::money::numeric)")
        convert = partial(_convert_columns, time_zone=self._get_time_zone(), money_scale=money_scale)
        with self.open_reader(query, **{"adbc.postgresql.batch_size_hint_bytes": str(_BATCH_BYTES)}) as reader:
            yield convert(pa.record_batch([pa.nulls(0, field.type) for field in reader.schema], reader.schema))
            for batch in reader:
                yield convert(batch)

    def _get_time_zone(self) -> str:
        """Return the session's zone, in which other clients show a timestamptz. The value itself has no zone."""
        [(name, offset)] = self.fetch_rows("SELECT current_setting('TimeZone'), to_char(now(), 'TZH:TZM')")
        try:
            zoneinfo.ZoneInfo(name)
        except zoneinfo.ZoneInfoNotFoundError, ValueError:
            return str(offset)
        return str(name)

    def validate_identifiers(self, names: Iterable[str]) -> None:
        for name in names:
            if len(name.encode()) > _MAX_IDENTIFIER_BYTES:
                raise FlowtoolError(
                    tr(
                        "The name {name} is longer than the {maximum} bytes that PostgreSQL allows. Shorten it.",
                        name=quote_value(name),
                        maximum=_MAX_IDENTIFIER_BYTES,
                    )
                )

    def format_cast(self, expression: str, type_name: str) -> str:
        return f"CAST({expression} AS {type_name})"


def _convert_columns(batch: Any, time_zone: str, money_scale: int) -> Any:
    columns = [
        _convert_column(field, column, time_zone, money_scale)
        for field, column in zip(batch.schema, batch.columns, strict=True)
    ]
    return pa.Table.from_arrays(columns, batch.schema.names)


def _convert_column(field: Any, array: Any, time_zone: str, money_scale: int) -> Any:
    """Convert the driver's representations of numeric, money, uuid, interval and timestamptz to standard types."""
    type_name = (field.metadata or {}).get(_TYPE_NAME_KEY, b"").decode()
    array = getattr(array, "storage", array)
    if type_name == "numeric":
        values = array.cast(pa.float64())
        is_long_integer = pc.and_(
            pc.greater_equal(pc.abs(values), float(EXACT_INTEGER_LIMIT)), pc.match_substring_regex(array, r"^-?\d+$")
        )
        return array if pc.any(is_long_integer).as_py() else values
    if type_name == "money":
        return pc.divide(array.cast(pa.float64()), 10**money_scale)
    if type_name == "uuid":
        return array.cast(pa.binary(16))
    if pa.types.is_binary(array.type) or pa.types.is_list(array.type):
        message = tr(
            "Column {column} has the type {type}. Leave it out of the query, or convert it with ::text.",
            column=quote_value(field.name),
            type=quote_value(type_name),
        )
        raise FlowtoolError(message)
    if type_name == "date":  # infinity has no date
        return pc.if_else(pc.less(pc.abs(array.view(pa.int32())), _MAX_DATE_DAYS), array, None)
    if pa.types.is_timestamp(array.type):
        array = pc.if_else(pc.greater(array.view(pa.int64()), _MIN_TIMESTAMP_MICROSECONDS), array, None)
    if pa.types.is_interval(array.type):
        # PostgreSQL too counts a month as 30 days when it compares intervals.
        milliseconds = [
            None if value is None else (30 * value.months + value.days) * 86_400_000 + value.nanoseconds // 1_000_000
            for value in array.to_pylist()
        ]
        return pa.array(milliseconds, pa.duration("ms"))
    return array.cast(pa.timestamp(array.type.unit, time_zone)) if getattr(array.type, "tz", None) else array
