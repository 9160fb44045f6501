"""The SQL loader and saver on real SQLite, PostgreSQL and MariaDB. One file, so that the servers start once."""

import json
import os
import socket
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing

import keyring
import numpy as np
import pandas as pd
import pytest
from keyring.backends import fail

import flowtool
from flowtool import Flow, FlowtoolError, node
from flowtool.cli.app import build_translated_command_group
from flowtool.engine import Cancelled, Context
from flowtool.exchange import write_script
from flowtool.io import sql
from flowtool.io.sql import sqlite, write
from flowtool.io.sql.connections import get_password
from flowtool.io.sql.query import prepare_query
from tests.database_servers import PASSWORD, USER, find_free_port
from tests.tables import make_table, to_rows

SQLITE, POSTGRES, MYSQL = (
    pytest.mark.parametrize("database", [dialect], indirect=True) for dialect in ("sqlite", "postgres", "mysql")
)
SERVERS = pytest.mark.parametrize("database", ["postgres", "mysql"], indirect=True)
AWKWARD_TEXT = 'it\'s "x" `y` \\ %s; DROP TABLE t; -- Việt 😀'


def load_table(database, query="", **params):
    return node("sql-loader", connection=database.connection, query=query, **params).execute(Context(), {})


def save_table(database, data, table="t", tick=None, **params):
    context = Context(tick) if tick else Context()
    return node("save-sql", connection=database.connection, table=table, **params).execute(context, {"data": data})


def parse_csv(directory, text):
    (directory / "in.csv").write_text(text, encoding="utf-8")
    return node("csv-loader", path=directory / "in.csv").execute(Context(), {}).data


def test_table_round_trips_with_its_types(database, tmp_path):
    data = parse_csv(
        tmp_path,
        "customer_id,code,amount,day,when,region\n"
        "9007199254740993,007,0.30000000000000004,2024-01-31,2024-01-01 00:30:00+07:00,Hà Nội\n"
        "9007199254740995,010,,,2024-06-01 23:30:00+07:00,\n"
        "5,011,-1e300,1938-02-01 10:11:12.345,,Huế\n",
    )
    save_table(database, data)
    loaded = load_table(database).data
    assert [column.type for column in loaded.schema] == [column.type for column in data.schema]
    assert to_rows(loaded) == to_rows(data)
    assert loaded.schema["customer_id"].role == "id"
    assert database.fetch_rows("SELECT max(customer_id) FROM t") == [(9007199254740995,)]


def test_names_and_values_stay_text(database):
    data = make_table(**{AWKWARD_TEXT: [AWKWARD_TEXT, "b"], "select": [1.5, 2]})
    name = AWKWARD_TEXT.removesuffix(" 😀")  # MySQL's identifiers cannot hold it
    data = node("edit-columns", rename={AWKWARD_TEXT: name})(data=data).data
    save_table(database, data, name)
    save_table(database, data, name, mode="append")
    loaded = load_table(database, table=name).data
    assert (list(loaded.schema.names), to_rows(loaded)) == ([name, "select"], 2 * to_rows(data))


@pytest.mark.parametrize("value", [AWKWARD_TEXT, "' OR '1'='1", "\\' OR 1=1 -- ", "${other}", "007"])
def test_variable_is_a_literal(database, value):
    query = "SELECT ${x} AS a, '<${x}>' AS b, 1-${n} AS c -- ${x}"
    result = load_table(database, query, variables={"x": value, "n": "-5", "other": "?"})
    assert to_rows(result.data) == [[value, f"<{value}>", 6]]


def test_variable_cannot_be_an_identifier():
    with pytest.raises(FlowtoolError, match="not for a name"):
        prepare_query("SELECT * FROM sales_${x}", "sqlite", {"x": "a"})


def test_default_mode_keeps_an_existing_table(database):
    save_table(database, make_table(x=[1.5]))
    with pytest.raises(FlowtoolError, match='"t" exists'):
        save_table(database, make_table(x=[2.5]))
    assert database.fetch_rows("SELECT * FROM t") == [(1.5,)]
    save_table(database, make_table(y=["a"]), mode="replace")
    assert database.fetch_rows("SELECT * FROM t") == [("a",)]
    assert load_table(database).available_values == {"table": ("t",)}


def test_update_changes_the_matching_rows_and_counts_the_others(database, tmp_path):
    database.execute(
        "CREATE TABLE t (id BIGINT PRIMARY KEY, name VARCHAR(5), segment VARCHAR(5))",
        "INSERT INTO t VALUES (9007199254740992, 'a', 'old'), (9007199254740993, 'b', 'old')",
    )
    result = save_table(database, parse_csv(tmp_path, "ID,Segment\n9007199254740993,new\n7,new\n"), mode="update")
    assert database.fetch_rows("SELECT name, segment FROM t ORDER BY id") == [("a", "old"), ("b", "new")]
    assert "1 row" in result.warnings[0]
    with pytest.raises(FlowtoolError, match="different value in every row"):
        save_table(database, make_table(id=[1, 1], segment=["x", "y"]), mode="update", key="id")
    with pytest.raises(FlowtoolError, match='no column "other"'):
        save_table(database, make_table(id=[1], other=["x"]), mode="update", key="id")


@SERVERS
@pytest.mark.parametrize(
    ("values", "message"), [({"n": [1, 2.5]}, "whole numbers"), ({"s": ["a", "abcd"]}, "too long")]
)
def test_value_that_does_not_fit_is_not_altered(database, values, message):
    database.execute("CREATE TABLE t (n INTEGER, s VARCHAR(3))")
    with pytest.raises(FlowtoolError, match=message):
        save_table(database, make_table(**values), mode="append")
    assert database.fetch_rows("SELECT * FROM t") == []


def test_column_type_that_would_alter_values_is_refused(database):
    database.execute("CREATE TABLE t (code DECIMAL(9, 2), id DOUBLE PRECISION, whole DECIMAL(9, 0), day DATE)")
    cases = [{"code": ["007"]}, {"code": ["12E4"]}, {"id": ["9007199254740993"]}]
    if database.dialect != "sqlite":  # it stores these as they are
        cases += [{"whole": [1.5]}, {"day": pd.to_datetime(["2024-01-02 13:00"])}]
    for values in cases:
        with pytest.raises(FlowtoolError, match="would alter"):
            save_table(database, flowtool.Table.from_pandas(pd.DataFrame(values)), mode="append")
    save_table(database, make_table(code=["0.5"], id=["12"], whole=[3]), mode="append")
    assert to_rows(load_table(database).data) == [[0.5, 12, 3, None]]


@SERVERS
def test_times_and_enumerations_keep_their_values(database):
    types = {"postgres": ("TIMESTAMP", "TEXT"), "mysql": ("DATETIME", "ENUM('3', '1')")}[database.dialect]
    database.execute("CREATE TABLE t (sold {}, grade {}, wait TIME)".format(*types))
    values = {"sold": pd.to_datetime(["2024-01-02 23:00-05:00"]), "grade": 1, "wait": pd.to_timedelta(["6h"])}
    save_table(database, flowtool.Table.from_pandas(pd.DataFrame(values)), mode="append")
    assert to_rows(load_table(database).data) == [["2024-01-02T23:00:00", "1", 0.25]]


@SERVERS
def test_view_and_referenced_table_are_not_replaced(database):
    database.execute(
        "CREATE TABLE t (id INTEGER PRIMARY KEY)",
        "CREATE TABLE child (id INTEGER, FOREIGN KEY (id) REFERENCES t (id))",
        "CREATE VIEW v AS SELECT 1 AS id",
    )
    try:
        for name in ("t", "v"):
            with pytest.raises(FlowtoolError, match=r"(?i)view|depend"):
                save_table(database, make_table(id=[5]), table=name, mode="replace")
    finally:
        database.execute("DROP VIEW v", "DROP TABLE child")
    assert database.fetch_rows("SELECT * FROM t") == []


@POSTGRES
def test_two_columns_are_not_written_to_one(database):
    database.execute("CREATE TABLE t (a INTEGER)")
    with pytest.raises(FlowtoolError, match='no column "A"'):
        save_table(database, make_table(a=[1], A=[2]), mode="append")


@SQLITE
def test_sqlite_write_waits_for_another_writer(database):
    database.execute("CREATE TABLE t (n REAL)")
    with closing(sqlite3.connect(database.connection, check_same_thread=False)) as other:
        other.execute("INSERT INTO t VALUES (1)")
        timer = threading.Timer(0.3, other.commit)
        timer.start()
        save_table(database, make_table(n=[2]), mode="append")
        timer.join()
    assert database.fetch_rows("SELECT n FROM t") == [(1,), (2,)]


def test_other_file_or_directory_is_not_a_database(tmp_path):
    (tmp_path / "notes.db").write_text("notes " * 100)
    for path in (tmp_path, tmp_path / "notes.db"):
        with pytest.raises(FlowtoolError, match="is not a SQLite database"):
            node("sql-loader", connection=path)()


def test_sqlite_wal_file_in_read_only_directory_is_read(tmp_path, monkeypatch):
    path = tmp_path / "sổ #1 50%.db"
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript("PRAGMA journal_mode = WAL; CREATE TABLE t (n); INSERT INTO t VALUES (1)")
    monkeypatch.setattr(os, "access", lambda _, mode: mode != os.W_OK)  # root can write to any directory
    os.utime(tmp_path, (0, 0))
    assert to_rows(node("sql-loader", connection=path)().data) == [[1]]
    assert tmp_path.stat().st_mtime == 0


@MYSQL
def test_table_without_transactions_is_refused(database):
    database.execute("CREATE TABLE t (n DOUBLE) ENGINE = MyISAM")
    with pytest.raises(FlowtoolError, match="without transactions"):
        save_table(database, make_table(n=[1]), mode="append")


def make_old_table(database):
    save_table(database, make_table(id=[1.0], x=[0.5]))
    return make_table(id=np.arange(100.0), x=np.arange(100.0))


def assert_table_is_unchanged(database):
    result = load_table(database)
    assert (result.available_values["table"], to_rows(result.data)) == (("t",), [[1, 0.5]])


def call_in_mid_write(action):
    return lambda fraction=None, text="": action() if text and fraction == 0.5 else None


@pytest.mark.parametrize("mode", ["append", "replace", "update"])
def test_stop_in_mid_write_changes_nothing(database, mode, monkeypatch):
    def stop():
        raise Cancelled

    data = make_old_table(database)
    monkeypatch.setattr(write, "_BATCH_CELLS", 100)
    with pytest.raises(Cancelled):
        save_table(database, data, mode=mode, key="id", tick=call_in_mid_write(stop))
    assert_table_is_unchanged(database)


KILLED_WRITE_SCRIPT = """
import os, sys, numpy as np
from flowtool.data import Column, ColumnType, Table
from flowtool.io.sql import sqlite, write
write._BATCH_CELLS = 150_000 if sys.argv[1] != "shop" else 50  # enough for SQLite to spill its cache to the file
table = Table.from_columns([Column("x", ColumnType.NUMERIC)], [np.arange(4.0 * write._BATCH_CELLS) + 0.5])
kill = lambda fraction=0, text="": fraction == 0.75 and os._exit(9)
write.write_table(table, sys.argv[1], "t", "replace", None, kill)
"""


def test_kill_in_mid_write_changes_nothing(database):
    data = make_old_table(database)
    assert subprocess.call([sys.executable, "-c", KILLED_WRITE_SCRIPT, database.connection]) == 9
    assert_table_is_unchanged(database)
    save_table(database, data, mode="replace")
    assert len(load_table(database).data) == 100


@SERVERS
def test_dropped_connection_changes_nothing(database, monkeypatch):
    def drop_connection():
        if database.dialect == "postgres":
            others = "FROM pg_stat_activity WHERE usename = current_user AND pid <> pg_backend_pid()"
            database.fetch_rows(f"SELECT pg_terminate_backend(pid, 9000) {others}")
        else:
            query = "SELECT max(id) FROM information_schema.processlist WHERE id <> CONNECTION_ID()"
            database.execute(f"KILL {database.fetch_rows(query)[0][0]}")

    data = make_old_table(database)
    monkeypatch.setattr(write, "_BATCH_CELLS", 100)
    with pytest.raises(FlowtoolError, match='The database "shop" reports'):
        save_table(database, data, mode="replace", tick=call_in_mid_write(drop_connection))
    assert_table_is_unchanged(database)


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM t",
        "SELECT 1; COMMIT; DELETE FROM t",
        "WITH d AS (DELETE FROM t RETURNING *) SELECT * FROM d",
        "WITH d AS (SELECT 1) DELETE FROM t",
        "SELECT * INTO u FROM t",
        "VACUUM INTO 'copy.db'",
        "SELECT 'not closed",
    ],
)
def test_loader_cannot_write(database, query):
    make_old_table(database)
    with pytest.raises(FlowtoolError):
        load_table(database, query)
    assert database.fetch_rows("SELECT * FROM t") == [(1, 0.5)]


def test_stop_ends_the_query_in_the_database(database):
    query, count_query = {
        "sqlite": ("WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n FROM r) SELECT count(*) FROM r, t", ""),
        "postgres": ("SELECT pg_sleep(600)", "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"),
        "mysql": (
            "SELECT SLEEP(600)",
            "SELECT count(*) FROM information_schema.processlist WHERE state = 'User sleep'",
        ),
    }[database.dialect]
    data, ticks = make_old_table(database), iter(range(1000))

    def stop_once_running(*_):
        if database.fetch_rows(count_query) == [(1,)] if count_query else next(ticks) > 15:
            raise Cancelled

    with pytest.raises(Cancelled):
        node("sql-loader", connection=database.connection, query=query).execute(Context(stop_once_running), {})
    save_table(database, data, mode="replace")  # a running query would lock SQLite's file
    assert not count_query or any(database.fetch_rows(count_query) == [(0,)] or time.sleep(0.1) for _ in range(100))


def test_large_result_is_read_in_blocks_and_a_preview_stops_early(database):
    row_count = 300_000 if database.dialect == "postgres" else 25_000
    data = make_table(x=np.arange(row_count) / 2, label=np.array(["a", "b", None, "c"] * (row_count // 4)))
    save_table(database, data)
    with flowtool.configure(memory="1MB"):
        loaded = load_table(database, "SELECT * FROM t ORDER BY x;").data
        save_table(database, loaded, "copy")
    assert loaded.is_out_of_core and len(loaded.blocks) > 1
    assert loaded.to_pandas().equals(data.to_pandas())
    assert database.fetch_rows("SELECT count(label) FROM copy") == [(row_count * 3 // 4,)]
    assert len(sql.read_query(sql.QueryRequest(database.connection, "t", max_rows=7)).table) == 7


def test_tables_are_listed_and_mistakes_are_named(database):
    database.execute("CREATE TABLE orders (id INTEGER, x REAL)", "CREATE TABLE people (id INTEGER)")
    with pytest.raises(FlowtoolError, match=r'"orders".*"people"') as error:
        load_table(database)
    assert [fix.params for fix in error.value.fixes] == [{"table": "orders"}, {"table": "people"}]
    with pytest.raises(FlowtoolError, match='Did you mean "orders"'):
        load_table(database, table="order")
    with pytest.raises(FlowtoolError, match=r"reports: [^\[]*nonsense"):
        load_table(database, "SELECT nonsense FROM orders")
    joined = load_table(database, "SELECT * FROM orders JOIN people ON orders.id = people.id").data
    assert (len(joined), list(joined.schema.names)) == (0, ["id", "x", "id (2)"])


@SQLITE
@pytest.mark.parametrize(
    ("first", "last", "expected"),
    [
        ("NULL", "'a'", [None, "a"]),
        ("1", "2.5", [1, 2.5]),
        ("9007199254740993", "'x'", ["9007199254740993", "x"]),
        ("0.1234567890123", "'7'", [0.1234567890123, 7]),
    ],
)
@pytest.mark.parametrize("row_count", [2, 20_000])
def test_sqlite_column_of_several_types_keeps_its_values(database, first, last, expected, row_count):
    rows = f"WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < {row_count})"
    data = load_table(database, f"{rows} SELECT n AS x, iif(n > 1, {first}, {last}) AS v FROM r ORDER BY n DESC").data
    assert to_rows(data.take(np.array([0, row_count - 1]))) == [[row_count, expected[0]], [1, expected[1]]]


@POSTGRES
def test_postgres_types(database):
    values = {
        "12.50::numeric(9, 2)": 12.5,
        "12345678901234567890::numeric": "12345678901234567890",
        "NULL::numeric": None,
        "3.25::money": 3.25,
        "timestamptz '2023-12-31 17:30Z'": "2024-01-01T00:30:00+07:00",
        "date '9999-12-31'": "9999-12-31T00:00:00",
        "interval '1 day 12 hours'": 1.5,
        "time '06:00'": 0.25,
        "'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::uuid": "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11",
        "'[1]'::jsonb": "[1]",
        "date 'infinity'": None,
        "timestamp 'infinity'": None,
        "timestamptz '-infinity'": None,
        "true": "true",
    }
    query = "SELECT " + ", ".join(f"{value} AS c{index}" for index, value in enumerate(values))
    assert to_rows(load_table(database, query).data) == [list(values.values())]
    with pytest.raises(FlowtoolError, match='"address" has the type "inet"'):
        load_table(database, "SELECT '127.0.0.1'::inet AS address")


@MYSQL
def test_mysql_types(database):
    database.execute(
        "CREATE TABLE t (a DECIMAL(9, 2), b BIGINT UNSIGNED, c DATE, d TIME, e BIT(1), f ENUM('x', 'y'), g INT)",
        "INSERT INTO t VALUES (12.5, 18446744073709551615, '0000-00-00', '36:00', 1, 'y', NULL)",
        "INSERT INTO t VALUES (NULL, 1, '2024-02-29', NULL, 0, NULL, NULL)",
    )
    assert to_rows(load_table(database).data) == [
        [12.5, "18446744073709551615", None, 1.5, 1, "y", None],
        [None, "1", "2024-02-29T00:00:00", None, 0, None, None],
    ]


@SERVERS
@pytest.mark.parametrize(
    ("changes", "password", "message"),
    [
        ({}, "wrong secret", "rejected the user name or the password"),
        ({"database": "other"}, PASSWORD, "does not exist"),
        ({"port": None}, PASSWORD, "Cannot reach"),
    ],
)
def test_failed_login_names_the_cause_and_only_the_connection(database, changes, password, message):
    changes = {key: value or find_free_port() for key, value in changes.items()}
    with pytest.raises(FlowtoolError, match=message) as error:
        sql.check_connection("shop", sql.get_connection("shop").model_copy(update=changes), password)
    assert not any(secret in str(error.value) for secret in (password, USER, "127.0.0.1"))


@MYSQL
def test_silent_server_times_out(database, monkeypatch):
    monkeypatch.setattr("flowtool.io.sql.mysql.CONNECT_TIMEOUT_SECONDS", 0.1)
    with socket.create_server(("127.0.0.1", 0)) as listener, pytest.raises(FlowtoolError, match="Cannot reach"):
        sql.check_connection("shop", sql.get_connection("shop").model_copy(update={"port": listener.getsockname()[1]}))


@pytest.mark.parametrize(
    "address",
    [
        "postgresql://user:secret@db.invalid/shop",
        "host=db.invalid password=secret",
        "user:secret@db.invalid/shop",
        "db.invalid:5432/shop",
    ],
)
def test_flow_cannot_hold_an_address(address):
    with pytest.raises(FlowtoolError, match="Save a connection") as error:
        node("sql-loader", connection=address)
    assert "secret" not in str(error.value)


def test_password_goes_to_the_keyring_and_never_to_a_file(tmp_path, monkeypatch):
    monkeypatch.setenv("FLOWTOOL_CONNECTIONS", str(path := tmp_path / "connections.json"))
    server = sql.Connection(dialect="postgres", host="db.invalid", database="d", user="u")
    monkeypatch.setattr(keyring.core, "_keyring_backend", fail.Keyring())
    with pytest.raises(FlowtoolError, match="FLOWTOOL_PASSWORD_MY_SHOP"):
        sql.save_connection("my shop", server, "secret")
    stored = {}
    monkeypatch.setattr(keyring, "set_password", lambda service, name, password: stored.update({name: password}))
    monkeypatch.setattr(keyring, "get_password", lambda service, name: stored.get(name))
    monkeypatch.setattr(keyring, "delete_password", lambda service, name: stored.pop(name))
    sql.save_connection("my shop", server, "secret")
    assert get_password("my shop") == "secret" and "secret" not in path.read_text()
    sql.remove_connection("my shop")
    assert (stored, sql.load_connections()) == ({}, {})


def test_flow_reads_and_writes_one_database_and_exports_as_a_script(database, tmp_path, monkeypatch):
    make_old_table(database)
    connection = "shop.db" if database.dialect == "sqlite" else "shop"
    nodes = [
        {"id": "load", "type": "sql-loader", "params": {"connection": connection, "table": "t"}},
        {"id": "save", "type": "save-sql", "params": {"connection": connection, "table": "u", "mode": "append"}},
    ]
    document = {
        "format": "flowtool-flow",
        "version": 2,
        "nodes": nodes,
        "links": [{"from": "load.data", "to": "save.data"}],
    }
    (tmp_path / "flow.json").write_text(json.dumps(document))
    flow = Flow.load(tmp_path / "flow.json")
    flow.run()
    flow.save(tmp_path / "flow.json")
    assert json.loads((tmp_path / "flow.json").read_text())["nodes"][0]["params"]["connection"] == connection
    write_script(flow, script := tmp_path / "job.py")
    exec(compile(script.read_text(), script, "exec"), {"__file__": os.fspath(script)})
    assert database.fetch_rows("SELECT * FROM u") == [(1, 0.5)] * 2
    if database.dialect == "sqlite":
        flow.save(tmp_path / "elsewhere" / "flow.json")
        with pytest.raises(FlowtoolError, match="Will not change"):
            Flow.load(tmp_path / "elsewhere" / "flow.json").run()


@SERVERS
def test_commands_manage_connections(database, capsys, monkeypatch):
    monkeypatch.setattr(keyring.core, "_keyring_backend", fail.Keyring())

    def run(*arguments):
        build_translated_command_group()(["connections", *map(str, arguments)], standalone_mode=False)
        return capsys.readouterr().out

    server = sql.get_connection("shop")
    assert run("remove", "shop") == run() == ""
    options = [part for name, value in server.model_dump().items() for part in (f"--{name}", value)]
    assert "FLOWTOOL_PASSWORD_SHOP" in run("add", "shop", *options)
    assert run().startswith(f"shop\t{database.dialect}\t{USER}@127.0.0.1:")
    assert run("test", "shop") == "Connected. Tables: 0.\n"


@pytest.mark.parametrize("is_written_meanwhile", [False, True])
def test_parallel_sqlite_scan_reads_one_state_in_table_order(tmp_path, monkeypatch, is_written_meanwhile):
    monkeypatch.setenv("FLOWTOOL_THREADS", "2")
    monkeypatch.setattr(sqlite, "_MIN_PARALLEL_BYTES", 0)
    queries, start_worker = [], sqlite.SqliteSession._start_worker
    rows = [[3, "b", 0.5], [2, "c", 2.5], [1, "a", 1.5]]

    def execute_script(script):
        with closing(sqlite3.connect(tmp_path / "t.db")) as connection:
            connection.executescript(script)

    def record_query(session, query, *arguments):
        queries.append(query)
        if is_written_meanwhile and len(queries) == 2:
            execute_script("DELETE FROM t WHERE x = 3")
        return start_worker(session, query, *arguments)

    values = ", ".join(str(tuple(row)) for row in rows)
    execute_script(f"CREATE TABLE t (x, y, z); CREATE INDEX i ON t (y); INSERT INTO t VALUES {values}")
    monkeypatch.setattr(sqlite.SqliteSession, "_start_worker", record_query)
    table = node("sql-loader", connection=tmp_path / "t.db", table="t")().data
    assert (tuple(table.schema.names), to_rows(table)) == (("x", "y", "z"), rows[is_written_meanwhile:])
    assert len(queries) == 2 + is_written_meanwhile
