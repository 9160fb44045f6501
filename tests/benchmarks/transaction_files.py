"""Loading, saving and reshaping a table of transactions, against the fastest of polars, DuckDB, pyarrow and pandas.

WORK=REGEX runs the rows whose name matches. SHAPE=labels replaces the table with one that has many long labels, and
dates and amounts as typed text.
"""

import os
import re
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

import flowtool
from flowtool import node
from tests.benchmarks.timing import measure_runners, print_header, print_row
from tests.benchmarks.transactions import generate_transactions, write_transactions_csv

SHEET_ROW_COUNT = 100_000


def generate_long_label_frame(row_count=600_000):
    """Return the columns of the transactions in random order, with long labels, and dates and prices as text."""
    rng = np.random.default_rng(1)

    def sample_labels(template, label_count):
        labels = pl.Series([template.format(number) for number in rng.permutation(10**6)[:label_count]])
        return labels.gather(rng.integers(label_count, size=row_count))

    times = pl.Series(np.datetime64("2023-01-01", "ms") + rng.integers(10**6, size=row_count) * 60_000)
    return pl.DataFrame(
        {
            "invoice": sample_labels("order/online/{}/confirmed", 10**6),
            "customer": sample_labels("Công ty TNHH Thương mại và Dịch vụ số {} Hà Nội", 60_000),
            "date": times.dt.strftime("%d/%m/%Y %H:%M"),
            "product": sample_labels("Home & Garden > Kitchen > Storage > Article {} (assorted colours)", 9_000),
            "quantity": rng.integers(1, 9, row_count),
            "price": [f"${cents / 100:,.2f}" for cents in rng.lognormal(9, 1.5, row_count).astype(int).tolist()],
            "country": sample_labels("Distribution centre {}, northern region", 300),
        }
    )


def get_csv_load_runners(path):
    return {
        "flowtool": partial(flowtool.load, path),
        "pandas": partial(pd.read_csv, path, engine="pyarrow"),
        "pyarrow": partial(pyarrow.csv.read_csv, path),
        "DuckDB": lambda: duckdb.read_csv(path).to_arrow_table(),
        "polars": partial(pl.read_csv, path, try_parse_dates=True),
    }


def list_workloads(directory, has_long_labels):
    """Return functions that prepare each workload and return its runners. Existing input files are reused."""

    @cache
    def get_source_frame():
        return generate_long_label_frame() if has_long_labels else pl.from_arrow(generate_transactions())

    def prepare_file(name, write):
        if not (path := Path(directory, name)).exists():
            write(path)
        return path

    def get_csv_path():
        return prepare_file("sales.csv", get_source_frame().write_csv if has_long_labels else write_transactions_csv)

    @cache
    def load_table_and_frame():
        table = flowtool.load(get_csv_path())
        frame = get_source_frame()
        return table, frame.with_columns(date=table.cells("date"), price=table.cells("price"))

    def prepare_wide_load():
        frame = pl.DataFrame(np.random.default_rng(0).normal(size=(20_000, 400)).round(4))
        runners = get_csv_load_runners(prepare_file("wide.csv", frame.write_csv))
        return {name: run for name, run in runners.items() if name != "DuckDB"}  # it takes seconds on 400 columns

    def prepare_parquet_load():
        path = prepare_file("sales.parquet", lambda path: pq.write_table(load_table_and_frame()[1].to_arrow(), path))
        readers = {"flowtool": flowtool.load, "polars": pl.read_parquet, "pyarrow": pq.read_table}
        return {name: partial(read, path) for name, read in readers.items()}

    def prepare_sheet_load():
        path = prepare_file("sales.xlsx", lambda path: load_table_and_frame()[1][:SHEET_ROW_COUNT].write_excel(path))
        return {"flowtool": partial(flowtool.load, path), "polars": partial(pl.read_excel, path)}

    def prepare_save(extension):
        (table, frame), path = load_table_and_frame(), Path(directory, f"saved.{extension}")
        write_arrow = pyarrow.csv.write_csv if extension == "csv" else pq.write_table
        return {
            "flowtool": partial(flowtool.save, table, path),
            "polars": partial(getattr(frame, f"write_{extension}"), path.with_stem("polars")),
            "pyarrow": partial(write_arrow, frame.to_arrow(), path.with_stem("pyarrow")),
        }

    def prepare_node(node_type, run_polars, **params):
        table, frame = load_table_and_frame()
        return {"flowtool": partial(node(node_type, **params), table), "polars": partial(run_polars, frame)}

    def prepare_join():
        table, frame = load_table_and_frame()
        customers = frame.group_by("customer").agg(total=pl.sum("quantity")).sample(fraction=0.9, seed=0)
        right = flowtool.load(prepare_file("customers.csv", customers.write_csv))
        return {
            "flowtool": partial(node("join", left_on=["customer"]), left=table, right=right),
            "polars": partial(frame.join, customers, "customer", "left", maintain_order="left"),
        }

    aggregates = [{"function": "count"}, {"function": "sum", "column": "price"}, {"function": "max", "column": "date"}]
    return {
        "Load CSV": lambda: get_csv_load_runners(get_csv_path()),
        "Load Parquet": prepare_parquet_load,
        "Load xlsx": prepare_sheet_load,
        "Load 20,000 × 400 numbers": prepare_wide_load,
        "Save CSV": partial(prepare_save, "csv"),
        "Save Parquet": partial(prepare_save, "parquet"),
        "Group": lambda: prepare_node(
            "group-by",
            lambda frame: frame.group_by("customer", maintain_order=True).agg(
                pl.len(), pl.sum("price"), pl.max("date")
            ),
            by=["customer"],
            aggregates=aggregates,
        ),
        "Join": prepare_join,
        "Sort": lambda: prepare_node("sort", lambda frame: frame.sort("price", maintain_order=True), by="price"),
        "Deduplicate": lambda: prepare_node(
            "remove-duplicates", lambda frame: frame.unique(keep="first", maintain_order=True)
        ),
        "Filter": lambda: prepare_node(
            "filter-rows",
            lambda frame: frame.filter((pl.col("quantity") > 1) & (pl.col("price") < 100)),
            expression="quantity > 1 and price < 100",
        ),
    }


def main(directory=None):
    pa.set_cpu_count(2)
    duckdb.execute("SET threads = 2")
    print_header("Work", "flowtool (s)", "Fastest peer", "Ratio", "Each peer's time (s) and ratio")
    with TemporaryDirectory() as temporary_directory:
        workloads = list_workloads(directory or temporary_directory, os.environ.get("SHAPE") == "labels")
        for name, prepare in workloads.items():
            if re.search(os.environ.get("WORK", ""), name):
                seconds = measure_runners(**prepare())[0]
                own_seconds, fastest = seconds.pop("flowtool"), min(seconds, key=seconds.get)
                peers = "; ".join(f"{peer} {time:.3g}, {time / own_seconds:.2f}" for peer, time in seconds.items())
                print_row(name, own_seconds, fastest, seconds[fastest] / own_seconds, peers)
