"""A script that runs one SQLite query.

stdin holds a line of JSON with the database's URI and the query, and the script exits when stdin closes. stdout
receives the result as an Arrow stream, and stderr the message of an error.
"""

import json
import os
import sys

lazy import adbc_driver_sqlite
lazy import pyarrow as pa
lazy from adbc_driver_manager import AdbcConnection, AdbcStatement

from flowtool.utils.subprocesses import exit_when_stdin_closes


def _write_result(uri: str, setup_statements: list[str], query: str) -> None:
    statement = AdbcStatement(AdbcConnection(adbc_driver_sqlite.connect(uri)))
    for setup_statement in setup_statements:
        statement.set_sql_query(setup_statement)
        statement.execute_update()
    statement.set_options(**{"adbc.sqlite.query.batch_rows": "8192"})
    statement.set_sql_query(query)
    reader = pa.RecordBatchReader.from_stream(statement.execute_query()[0])
    with pa.ipc.new_stream(sys.stdout.buffer, reader.schema) as writer:
        for batch in reader:
            writer.write_batch(batch)


if __name__ == "__main__":
    sys.modules["numpy"] = None  # type: ignore[assignment]  # pyarrow starts much faster without it
    request = json.loads(sys.stdin.buffer.readline())
    exit_when_stdin_closes()
    exit_status = 0
    try:
        _write_result(**request)
    except Exception as error:
        exit_status = 1
        sys.stderr.buffer.write(str(error).encode(errors="replace")[:2000])  # less than a pipe holds
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(exit_status)
