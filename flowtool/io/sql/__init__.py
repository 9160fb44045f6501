"""Reading from and writing to SQLite, PostgreSQL and MySQL."""

lazy from flowtool.io.sql.connections import (
    Connection,
    get_connection,
    get_password_variable,
    load_connections,
    remove_connection,
    save_connection,
)
lazy from flowtool.io.sql.drivers import check_connection
lazy from flowtool.io.sql.read import QueryRequest, list_columns, read_query
lazy from flowtool.io.sql.write import write_table

__all__ = [
    "Connection",
    "QueryRequest",
    "check_connection",
    "get_connection",
    "get_password_variable",
    "list_columns",
    "load_connections",
    "read_query",
    "remove_connection",
    "save_connection",
    "write_table",
]
