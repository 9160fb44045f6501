"""Create the session that the value of a `connection` parameter refers to."""

from importlib.util import find_spec

from flowtool.errors import FlowtoolError
from flowtool.io.sql.connections import Connection, get_connection, get_password
from flowtool.io.sql.session import Session
from flowtool.language import tr
from flowtool.parameters import Database
from flowtool.utils.files import make_absolute
from flowtool.utils.parallel import ProgressCallback, ignore_progress
lazy from flowtool.io.sql.mysql import MysqlSession
lazy from flowtool.io.sql.postgres import PostgresSession
lazy from flowtool.io.sql.sqlite import SqliteSession

_DRIVER_PACKAGES = {
    "postgres": {"adbc_driver_postgresql": "adbc-driver-postgresql"},
    "mysql": {"pymysql": "PyMySQL[rsa]", "sqlalchemy": "SQLAlchemy"},
}


def create_session(connection: str, is_read_only: bool, progress_callback: ProgressCallback) -> Session:
    if Database.is_server_address(connection):  # an error about such a path would quote its password
        raise FlowtoolError(tr("Give the name of a saved connection, not a server's address."))
    if Database.is_connection_name(connection):
        server = get_connection(connection)
        return _create_server_session(connection, server, get_password(connection), is_read_only, progress_callback)
    return SqliteSession(make_absolute(connection), is_read_only, progress_callback)


def _create_server_session(
    name: str, server: Connection, password: str, is_read_only: bool, progress_callback: ProgressCallback
) -> Session:
    packages = _DRIVER_PACKAGES[server.dialect]
    if not all(map(find_spec, packages)):
        arguments = " ".join(f'"{package}"' for package in packages.values())
        raise FlowtoolError(tr("This database needs a driver. Install it with: pip install {names}", names=arguments))
    session_class = PostgresSession if server.dialect == "postgres" else MysqlSession
    return session_class(name, server, password, is_read_only, progress_callback)


def check_connection(name: str, server: Connection, password: str | None = None) -> int:
    """Log in and return the number of tables. Without `password`, use the one that is stored for `name`."""
    password = get_password(name) if password is None else password
    with _create_server_session(name, server, password, True, ignore_progress) as session:
        return len(session.call(session.list_tables))
