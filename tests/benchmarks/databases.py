"""Load and save a million rows in SQLite and PostgreSQL, against pandas with SQLAlchemy and psycopg."""

import os
import tempfile
from pathlib import Path

import pandas as pd
import sqlalchemy as sa

from flowtool import node
from flowtool.io import sql
from tests.benchmarks.timing import measure_runners
from tests.database_servers import PASSWORD, start_server


def compare(label, connection, url, table, repeat_count):
    engine, frame = sa.create_engine(url), table.to_pandas()
    runners = {
        "save": (
            lambda: node("save-sql", connection=connection, table="ours", mode="replace")(data=table),
            lambda: frame.to_sql("theirs", engine, if_exists="replace", index=False, chunksize=100_000),
        ),
        "load": (
            lambda: node("sql-loader", connection=connection, table="ours")(),
            lambda: pd.read_sql("SELECT * FROM ours", engine),
        ),
    }
    for action, (ours, theirs) in runners.items():
        seconds, _ = measure_runners(repeat_count, warm_up=False, ours=ours, pandas=theirs)
        ratio = seconds["pandas"] / seconds["ours"]
        print(f"{label} {action}: {seconds['ours']:.2f} s, pandas {seconds['pandas']:.2f} s, {ratio:.1f}x", flush=True)


def main(row_count=1_000_000, repeat_count=2):
    table = node("generate-data", kind="customers", rows=row_count, missing=0.02)().data
    server = start_server("postgres")
    url = sa.URL.create("postgresql+psycopg", server.user, PASSWORD, server.host, server.port, server.database)
    with tempfile.TemporaryDirectory() as directory:
        os.environ.update(
            FLOWTOOL_CONNECTIONS=str(Path(directory, "connections.json")), FLOWTOOL_PASSWORD_BENCH=PASSWORD
        )
        sql.save_connection("bench", server)
        compare("SQLite", path := Path(directory, "bench.db"), f"sqlite:///{path}", table, repeat_count)
        compare("PostgreSQL", "bench", url, table, repeat_count)
