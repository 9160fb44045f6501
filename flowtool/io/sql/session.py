"""The base class of a database session: one connection with one transaction."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, ClassVar, Literal, NamedTuple, Self

from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.utils.formatting import escape_control_characters, quote_value
from flowtool.utils.parallel import ProgressCallback, run_in_thread_with_cancellation

CONNECT_TIMEOUT_SECONDS = 4
LOCK_TIMEOUT_SECONDS = 10
_MAX_ERROR_LENGTH = 400

type ValueKind = Literal["integer", "float", "text", "timestamp", "instant", "duration"]
"""A duration is sent as the text h:mm:ss, and only to an existing column."""


class TableName(NamedTuple):
    name: str
    schema: str = ""
    """Empty for the connection's default schema."""

    def __str__(self) -> str:
        return ".".join(filter(None, [self.schema, self.name]))


class Session(ABC):
    """Leaving the `with` block closes the connection, which rolls back whatever was not committed.

    Methods that wait for the database are called through `call`, so that Stop interrupts them.
    """

    dialect: ClassVar[str]
    identifier_quote: ClassVar[str] = '"'
    driver_errors: ClassVar[tuple[type[Exception], ...]]
    type_names: ClassVar[Mapping[ValueKind, str]]
    """The SQL type for each kind of value that the database has. Other kinds are written as text."""

    def __init__(self, name: str, is_read_only: bool, progress_callback: ProgressCallback) -> None:
        self.name, self.is_read_only, self.progress_callback = name, is_read_only, progress_callback
        self.secrets: Sequence[str] = ()
        """Texts to remove from the driver's messages."""
        self._call_lock = threading.Lock()
        self._is_closed = False
        self._open_batches: Generator[Any] | None = None

    def __enter__(self) -> Self:
        try:
            self.call(self.connect)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._is_closed = True
        if self._call_lock.locked() or self._open_batches:  # Stop or a row limit has left a query running
            threading.Thread(target=self._cancel_and_close, daemon=True).start()
        else:
            self._close_when_idle()

    def _cancel_and_close(self) -> None:
        with suppress(*self.driver_errors):
            self.cancel()
        self._close_when_idle()

    def _close_when_idle(self) -> None:
        with self._call_lock:
            with suppress(*self.driver_errors):
                if self._open_batches:
                    self._open_batches.close()
            with suppress(*self.driver_errors):
                self.close()

    def iter_batches(self, query: str) -> Iterator[Any]:
        """Yield the batches of `read_batches`, waiting for each through `call`."""
        if self._open_batches:
            self.call(self._open_batches.close)
        self._open_batches = self.read_batches(query)
        while (batch := self.call(next, self._open_batches, None)) is not None:
            yield batch
        self._open_batches = None

    def call[Output](self, function: Callable[..., Output], *arguments: Any, is_cancellable: bool = True) -> Output:
        """Return `function(*arguments)`, with the driver's errors converted to FlowtoolError."""

        def call_with_lock() -> Output:
            with self._call_lock:
                if self._is_closed:
                    raise FlowtoolError  # nobody waits for this call any longer
                return function(*arguments)

        try:
            if is_cancellable:
                return run_in_thread_with_cancellation(call_with_lock, self.progress_callback)
            return call_with_lock()
        except self.driver_errors as error:
            reason = self.get_error_text(error)
        for secret in sorted(filter(None, self.secrets), key=len, reverse=True):
            reason = reason.replace(secret, "***")
        reason = escape_control_characters(" ".join(reason.split())[:_MAX_ERROR_LENGTH])
        raise FlowtoolError(tr("The database {name} reports: {reason}", name=quote_value(self.name), reason=reason))

    def quote(self, identifier: str | TableName) -> str:
        if isinstance(identifier, TableName):
            return ".".join(map(self.quote, filter(None, [identifier.schema, identifier.name])))
        quote = self.identifier_quote
        return quote + identifier.replace(quote, 2 * quote) + quote

    def prepare_table_query(self, table: TableName) -> str:
        """Return the query that selects all of `table`, for `read_batches`."""
        return f"SELECT * FROM {self.quote(table)}"

    def format_column_definitions(self, kinds: Mapping[str, ValueKind]) -> str:
        return ", ".join(f"{self.quote(name)} {self.type_names[kind]}" for name, kind in kinds.items())

    @abstractmethod
    def connect(self) -> None: ...

    @abstractmethod
    def get_error_text(self, error: Exception) -> str: ...

    @abstractmethod
    def list_tables(self) -> list[TableName]:
        """Return the tables and views."""

    @abstractmethod
    def get_column_types(self, table: TableName) -> dict[str, str]:
        """Return the SQL type of each column, or nothing if `table` does not exist."""

    @abstractmethod
    def read_batches(self, query: str) -> Generator[Any]:
        """Yield the result as Arrow tables. An empty result gives one table without rows."""

    @abstractmethod
    def fetch_rows(self, query: str) -> list[tuple[Any, ...]]: ...

    @abstractmethod
    def execute(self, statement: str) -> None: ...

    @abstractmethod
    def insert_rows(self, table: TableName, arrow_table: Any, is_temporary: bool) -> None: ...

    @abstractmethod
    def commit(self) -> None: ...

    @abstractmethod
    def cancel(self) -> None:
        """Interrupt the running call, from another thread."""

    @abstractmethod
    def close(self) -> None: ...

    def parse_table_name(self, text: str) -> TableName:
        return TableName(text)

    def validate_identifiers(self, names: Iterable[str]) -> None:  # noqa: B027
        """Raise FlowtoolError for a name that the database would alter without an error."""

    def create_table(self, table: TableName, kinds: Mapping[str, ValueKind], replace: bool) -> TableName:
        """Create the table that becomes `table` at the commit. Return the name under which to insert its rows."""
        if replace:
            self.execute(f"DROP TABLE {self.quote(table)}")
        self.execute(f"CREATE TABLE {self.quote(table)} ({self.format_column_definitions(kinds)})")
        return table

    def create_staging_table(self, table: TableName, kinds: Mapping[str, ValueKind], key: str | None) -> TableName:
        """Create a temporary table for the rows that are to be appended to `table`, or to update it by `key`."""
        staging = TableName("flowtool_staging")
        self.execute(f"CREATE TEMPORARY TABLE {self.quote(staging)} ({self.format_column_definitions(kinds)})")
        return staging

    def format_cast(self, expression: str, type_name: str) -> str:
        """Return `expression` in a form that can be assigned to a column of the SQL type `type_name`."""
        return expression

    def format_update(self, table: TableName, staging: TableName, values: Mapping[str, str], condition: str) -> str:
        """Return the statement that sets `values`, in which `t` is `table` and `s` is `staging`."""
        assignments = ", ".join(f"{self.quote(name)} = {value}" for name, value in values.items())
        return f"UPDATE {self.quote(table)} AS t SET {assignments} FROM {self.quote(staging)} AS s WHERE {condition}"
