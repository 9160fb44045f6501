"""SQLite sessions. A query runs in a subprocess, because the driver cannot interrupt one.

Closing any descriptor of a file releases all of this process's POSIX locks on it, so only SQLite may open the file.
"""

import json
import os
import re
import sqlite3
import subprocess
import threading
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar
from urllib.parse import quote

import adbc_driver_sqlite
import pyarrow as pa
import pyarrow.compute as pc

from flowtool.errors import FlowtoolError
from flowtool.io.sql.adbc import AdbcSession
from flowtool.io.sql.session import LOCK_TIMEOUT_SECONDS, TableName, ValueKind
from flowtool.language import tr
from flowtool.parsing.to_text import EXACT_INTEGER_LIMIT
from flowtool.utils.files import require_unchanged, wrap_read_errors
from flowtool.utils.parallel import ProgressCallback, get_thread_count
from flowtool.utils.subprocesses import start_python_subprocess, stop_subprocess

_WORKER_SCRIPT = Path(__file__).with_name("sqlite_worker.py")
_PIPE_BYTES = 1 << 20
_MIN_PARALLEL_BYTES, _MAX_WORKER_COUNT = 1 << 24, 4
_WRITE_LOCK = threading.Lock()
"""Held by a writing session, whose file locks would be released when another closes its sqlite3 connection."""
_WAL_FLAG_OFFSET = 18
_AFFINITIES = ("INT", "numeric"), ("CHAR|CLOB|TEXT", "text"), ("BLOB|^$", ""), ("REAL|FLOA|DOUB", "real")
_TIMEOUT_STATEMENT = f"PRAGMA busy_timeout = {1000 * LOCK_TIMEOUT_SECONDS}"
_NO_TIMEOUT_STATEMENT = "PRAGMA busy_timeout = 0"
_ROUNDED_NUMBER_PATTERN = r"^-?\d\.\d{6}e[+-]\d+$"
"""How the driver formats the numbers that precede the first text of a column."""


class MixedTypesError(Exception):
    """A column's values are of several types. The query must be run again, after `fix_column_types`."""


class SqliteSession(AdbcSession):
    dialect = "sqlite"
    driver_errors: ClassVar[tuple[type[Exception], ...]] = *AdbcSession.driver_errors, sqlite3.Error
    type_names: ClassVar[dict[ValueKind, str]] = {"integer": "INTEGER", "float": "REAL", "text": "TEXT"}

    def __init__(self, path: Path, is_read_only: bool, progress_callback: ProgressCallback) -> None:
        super().__init__(path.name, is_read_only, progress_callback)
        self._path = path
        uri_path = "/" * (not path.as_posix().startswith("/")) + path.as_posix()
        self._uri = f"file://{quote(os.fsencode(uri_path), '/:')}"
        # With mode=ro, the journal that a killed writer has left could not be rolled back.
        self._uri += "?mode=rw" if is_read_only else "?mode=rwc"
        self._is_immutable = is_read_only and _needs_immutable_mode(path)
        self._uri += "&immutable=1" * self._is_immutable
        self._setup_statements = [_TIMEOUT_STATEMENT, f"PRAGMA query_only = {is_read_only}"]
        self._workers: list[subprocess.Popen[bytes]] = []
        self._tables_by_query: dict[str, TableName] = {}
        self._column_names: list[str] = []
        self._typed_query = ""
        self._holds_write_lock = False
        self.mixed_column_indices: list[int] = []
        """The columns that hold both numbers and text, and are read as text."""

    def connect(self) -> None:
        if self._path.is_dir():  # the driver would report a lack of memory
            raise FlowtoolError(tr("{file} is not a SQLite database.", file=self.name))
        if self.is_read_only:
            with wrap_read_errors(self._path):
                self._path.stat()
        else:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            _WRITE_LOCK.acquire()
            self._holds_write_lock = True
            # The driver has its own copy of SQLite, which cannot see the locks of a script's sqlite3 connections.
            with closing(sqlite3.connect(self._uri, timeout=LOCK_TIMEOUT_SECONDS, uri=True)) as connection:
                connection.execute("BEGIN EXCLUSIVE")
        self.open_connection(adbc_driver_sqlite.connect(self._uri))
        for statement in self._setup_statements:
            self.execute(statement)
        if not self.is_read_only:
            # A lock that is taken later would fail at once beside another writer, or make the commit wait for readers.
            self.execute("BEGIN EXCLUSIVE")

    def close(self) -> None:
        try:
            super().close()
        finally:
            if self._holds_write_lock:
                self._holds_write_lock = False
                _WRITE_LOCK.release()

    def get_error_text(self, error: Exception) -> str:
        if "file is not a database" in str(error):  # not translated
            return tr("{file} is not a SQLite database.", file=self.name)
        return super().get_error_text(error)

    def commit(self) -> None:
        self.execute("COMMIT")

    def list_tables(self) -> list[TableName]:
        condition = r"type IN ('table', 'view') AND name NOT LIKE 'sqlite\_%' ESCAPE '\'"
        rows = self.fetch_rows(f"SELECT name FROM sqlite_schema WHERE {condition} ORDER BY name")
        return [TableName(name) for (name,) in rows]

    def get_column_types(self, table: TableName) -> dict[str, str]:
        rows = self.fetch_rows(f"PRAGMA table_info({self.quote(table)})")
        return {name: _get_affinity(type_name) for _, name, type_name, *_ in rows}

    def prepare_table_query(self, table: TableName) -> str:
        self._tables_by_query[query := super().prepare_table_query(table)] = table
        return query

    def read_batches(self, query: str) -> Generator[Any]:
        with (
            require_unchanged([self._path] * self._is_immutable),
            closing(self._run_query(self._typed_query or query)) as batches,
        ):
            for index, batch in enumerate(batches):
                self._column_names = batch.schema.names
                if self._typed_query:
                    yield batch.slice(index == 0)
                elif any(_may_be_rounded(column, index == 0) for column in batch.columns):
                    raise MixedTypesError
                else:
                    yield batch

    def fix_column_types(self, query: str) -> None:
        """Scan `query` for the type that holds each column's values, and make `read_batches` use those types.

        The driver infers types from the first rows, so it is given a leading row with a value of each type.
        """
        aliases = [f"c{index}" for index in range(len(self._column_names))]
        source = f"WITH flowtool_query({', '.join(aliases)}) AS ({query}\n)"
        type_lists = [
            f"coalesce(group_concat(DISTINCT iif(typeof({alias}) = 'integer' AND {alias} NOT BETWEEN "
            f"-{EXACT_INTEGER_LIMIT - 1} AND {EXACT_INTEGER_LIMIT - 1}, 'long', typeof({alias}))), '')"
            for alias in aliases
        ]
        [batch] = self._run_query(f"{source} SELECT {', '.join(type_lists)} FROM flowtool_query")
        leading_values = []
        for index, name in enumerate(self._column_names):
            types = set(batch.column(index)[0].as_py().split(",")) - {"null"}
            is_text = bool(types & {"text", "blob"}) or {"long", "real"} <= types
            self.mixed_column_indices += [index] * (is_text and len(types) > 1)
            value = "''" if is_text else "0.5" if "real" in types else "0"
            leading_values.append(f"{value} AS {self.quote(name)}")
            aliases[index] = f"CAST({aliases[index]} AS TEXT)" if is_text else aliases[index]
        selections = f"SELECT {', '.join(leading_values)} UNION ALL SELECT {', '.join(aliases)}"
        self._typed_query = f"{source} {selections} FROM flowtool_query"

    def _run_query(self, query: str) -> Generator[Any]:
        if table := self._tables_by_query.get(query):
            with ExitStack() as workers:
                if batches := self._try_scan_in_parallel(table, query, workers):
                    yield from batches
                    return
        with ExitStack() as workers:
            yield from self._start_worker(query, self._setup_statements, workers)

    def _try_scan_in_parallel(self, table: TableName, query: str, workers: ExitStack) -> Iterator[Any] | None:
        """Divide the columns of a large table among workers, since the driver's cost is per value.

        Return None unless all of them have begun to read the same state of the database. Nothing here waits for a
        lock, because its holder may be waiting for one of the workers.
        """
        if get_thread_count() == 1 or self._path.stat().st_size < _MIN_PARALLEL_BYTES:
            return None
        setup_statements = [*self._setup_statements, _NO_TIMEOUT_STATEMENT]
        try:
            self.execute(_NO_TIMEOUT_STATEMENT)
            version = self.fetch_rows("PRAGMA data_version")
            if len(queries := self._split_scan_by_columns(table, query)) < 2:
                return None
            streams = zip(*(self._start_worker(part, setup_statements, workers) for part in queries), strict=True)
            first_batches = next(streams)
            is_consistent = self.fetch_rows("PRAGMA data_version") == version
        except self.driver_errors:
            return None
        finally:
            self.execute(_TIMEOUT_STATEMENT)
        return map(_interleave_columns, chain([first_batches], streams)) if is_consistent else None

    def _split_scan_by_columns(self, table: TableName, query: str) -> list[str]:
        """Return queries that take the columns of `query` in turn, or none if their rows could differ from its rows."""
        if (table.name,) not in self.fetch_rows("SELECT name FROM sqlite_schema WHERE type = 'table' AND rootpage"):
            return []
        with self.open_reader(f"{query} LIMIT 0") as reader:
            names = list(map(self.quote, reader.schema.names))
        count = min(get_thread_count(), _MAX_WORKER_COUNT, len(names))
        queries = [f"SELECT {', '.join(names[i::count])} FROM {self.quote(table)} NOT INDEXED" for i in range(count)]
        plans = (self.fetch_rows(f"EXPLAIN QUERY PLAN {statement}") for statement in (query, *queries))
        return [] if any("INDEX" in str(plan) for plan in plans) else queries

    def _start_worker(self, query: str, setup_statements: list[str], workers: ExitStack) -> Iterator[Any]:
        """Return the batches of `query`, from a subprocess that is stopped when `workers` closes."""
        if self._is_closed:  # `cancel` has ended the parallel scan
            raise OSError
        worker = start_python_subprocess(str(_WORKER_SCRIPT), captures_stderr=True, pipe_bytes=_PIPE_BYTES)
        workers.callback(stop_subprocess, worker)
        self._workers.append(worker)
        assert worker.stdin
        request = json.dumps({"uri": self._uri, "setup_statements": setup_statements, "query": query})
        worker.stdin.write(request.encode() + b"\n")
        worker.stdin.flush()
        return workers.enter_context(closing(self._receive_batches(worker)))

    def _receive_batches(self, worker: subprocess.Popen[bytes]) -> Generator[Any]:
        assert worker.stderr
        with suppress(pa.ArrowInvalid), pa.ipc.open_stream(worker.stdout) as reader:  # the exit status tells why
            is_empty = True
            for batch in reader:
                is_empty = False
                yield pa.Table.from_batches([batch])
            if is_empty:
                yield reader.schema.empty_table()
        message = worker.stderr.read().decode(errors="replace")
        if worker.wait():
            if "Type mismatch in column" in message and not self._typed_query:  # not translated
                raise MixedTypesError
            raise OSError(message or tr("The query ended without a result, perhaps for lack of memory."))

    def cancel(self) -> None:
        for worker in self._workers:
            worker.kill()


def _interleave_columns(batches: Sequence[Any]) -> Any:
    count = len(batches)
    sources = [(batches[index % count], index // count) for index in range(sum(batch.num_columns for batch in batches))]
    return pa.Table.from_arrays([batch[i] for batch, i in sources], [batch.field(i).name for batch, i in sources])


def _needs_immutable_mode(path: Path) -> bool:
    """In WAL mode, even a reader creates files beside the database, unless it promises to take no locks."""
    path = Path(os.path.realpath(path))
    if os.access(path.parent, os.W_OK) or Path(f"{path}-wal").exists():
        return False
    with wrap_read_errors(path), path.open("rb") as file:
        return file.read(_WAL_FLAG_OFFSET + 1)[_WAL_FLAG_OFFSET:] == b"\2"


def _get_affinity(type_name: str) -> str:
    """Return the type to which a column converts its values where it can. INTEGER converts them like NUMERIC."""
    matches = (affinity for pattern, affinity in _AFFINITIES if re.search(pattern, type_name, re.IGNORECASE))
    return next(matches, "numeric")


def _may_be_rounded(column: Any, is_first_batch: bool) -> bool:
    """Return whether the driver may have rounded a value of `column` to convert it to the type of the others."""
    if pa.types.is_floating(column.type):
        return bool((pc.max(pc.abs(column)).as_py() or 0) >= EXACT_INTEGER_LIMIT)
    is_text = is_first_batch and pa.types.is_string(column.type)
    return is_text and bool(pc.any(pc.match_substring_regex(column, _ROUNDED_NUMBER_PATTERN)).as_py())
