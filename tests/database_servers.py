"""Real PostgreSQL and MariaDB servers on loopback, started once for each test process that needs them."""

import atexit
import os
import shutil
import socket
import subprocess
import tempfile
import time
from functools import cache
from pathlib import Path

from flowtool import FlowtoolError
from flowtool.io import sql
from flowtool.io.sql.drivers import create_session
from flowtool.utils.parallel import ignore_progress
from tests.conftest import skip_unless_ci

PASSWORD = "sécret p@ss/w:rd%"
USER, DATABASE = "analyst_user", "shop_database"
_IS_ROOT = hasattr(os, "geteuid") and os.geteuid() == 0


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def _find_program(name):
    directories = [os.environ["PATH"], "/usr/sbin", *map(str, sorted(Path("/usr/lib/postgresql").glob("*/bin")))]
    return shutil.which(name, path=os.pathsep.join(directories)) or skip_unless_ci(f"needs {name}")


def _prepare_postgres(directory, port, run):
    data = directory / "data"
    run([_find_program("initdb"), "-D", data, "-A", "scram-sha-256", "--pwfile", "/dev/stdin", "-E", "UTF8", "-N"], "x")
    statements = f"CREATE USER {USER} PASSWORD '{PASSWORD}'\nCREATE DATABASE {DATABASE} OWNER {USER}\n"
    run([_find_program("postgres"), "--single", "-F", "-D", data, "postgres"], statements)
    options = "-h", "127.0.0.1", "-p", port, "-k", "", "-F", "-c", "TimeZone=Asia/Ho_Chi_Minh"
    return [_find_program("postgres"), "-D", data, *options]


def _prepare_mariadb(directory, port, run):
    options = "--no-defaults", f"--datadir={directory / 'data'}", "--innodb-log-file-size=8M"
    options += "--debug-no-sync", "--innodb-flush-method=nosync", "--innodb-doublewrite=0"
    run([_find_program("mariadb-install-db"), *options, "--skip-test-db"], "")
    (directory / "init.sql").write_text(
        f"SET NAMES utf8mb4;\nCREATE DATABASE {DATABASE} CHARACTER SET utf8mb4;\n"
        f"GRANT ALL ON {DATABASE}.* TO {USER}@'%' IDENTIFIED BY '{PASSWORD}';\n",
        encoding="utf-8",
    )
    options += f"--port={port}", "--bind-address=127.0.0.1", "--skip-name-resolve", f"--socket={directory / 'socket'}"
    return [_find_program("mariadbd"), *options, f"--init-file={directory / 'init.sql'}"]


@cache
def start_server(dialect):
    """Return the `Connection` of a running server."""
    directory, port = Path(tempfile.mkdtemp(prefix="flowtool-test-server-")), find_free_port()
    atexit.register(shutil.rmtree, directory, ignore_errors=True)
    account = {"user": "nobody"} if _IS_ROOT else {}  # neither server runs as root
    if account:
        shutil.chown(directory, "nobody")

    def run(command, text):
        (directory / "input").write_text(text, encoding="utf-8")
        with (directory / "input").open() as file:
            subprocess.run(command, stdin=file, cwd=directory, check=True, capture_output=True, **account)

    command = (_prepare_postgres if dialect == "postgres" else _prepare_mariadb)(directory, str(port), run)
    process = subprocess.Popen(command, cwd=directory, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **account)
    atexit.register(lambda: (process.terminate(), process.wait()))
    server = sql.Connection(dialect=dialect, host="127.0.0.1", port=port, database=DATABASE, user=USER)
    for _ in range(1200):
        try:
            sql.check_connection("test", server, PASSWORD)
            return server
        except FlowtoolError:
            assert process.poll() is None
            time.sleep(0.05)
    raise TimeoutError


class Database:
    """An empty database. `connection` is the value for a node's parameter."""

    def __init__(self, dialect, directory, monkeypatch):
        self.dialect, self.connection = dialect, str(directory / "shop.db") if dialect == "sqlite" else "shop"
        monkeypatch.setenv("FLOWTOOL_CONNECTIONS", str(directory / "connections.json"))
        monkeypatch.setenv("FLOWTOOL_PASSWORD_SHOP", PASSWORD)
        if dialect != "sqlite":
            sql.save_connection("shop", start_server(dialect))
        with self.open_session() as session:
            for table in session.list_tables():
                session.execute(f"DROP TABLE {session.quote(table)}")
            session.commit()

    def open_session(self):
        return create_session(self.connection, False, ignore_progress)

    def execute(self, *statements):
        with self.open_session() as session:
            for statement in statements:
                session.execute(statement)
            session.commit()

    def fetch_rows(self, query):
        with self.open_session() as session:
            return session.fetch_rows(query)
