"""Loading and saving three shapes of customer table in each format, against polars.

WORK=REGEX runs the rows whose name matches. polars has no ARFF, so it reads and writes CSV in those rows. It is
told the format of each typed date and amount, which flowtool has to infer.
"""

import os
import re
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

import flowtool
from tests.benchmarks.customer_files import SHAPES, write_customer_file
from tests.benchmarks.timing import measure_runners, print_header, print_row

ROW_COUNTS = {"csv": 600_000, "arff": 600_000, "parquet": 600_000, "xlsx": 20_000}
POLARS_FORMATS = {"csv": "csv", "arff": "csv", "parquet": "parquet", "xlsx": "excel"}


@cache
def prepare_csv_file(directory, shape, row_count):
    if not (path := Path(directory, f"{shape}{row_count}.csv")).exists():
        write_customer_file(path, shape, row_count)
    return path


def parse_formatted_columns(frame):
    return frame.with_columns(
        pl.col("last_order").str.to_datetime("%d/%m/%Y %H:%M"),
        pl.col("renewal").str.to_date("%b %d, %Y"),
        pl.col("balance").str.replace_many(["$", ","], [""]).cast(float),
        pl.col("spending").str.replace_many([" ₫", "."], [""]).cast(float),
        pl.col("discount").str.strip_suffix("%").cast(float) / 100,
    )


def prepare_runners(directory, action, shape, extension):
    source = prepare_csv_file(directory, shape, ROW_COUNTS[extension])
    path, polars_format = source.with_suffix(f".{extension}"), POLARS_FORMATS[extension]
    read_csv = partial(pl.read_csv, source, try_parse_dates=True)
    if action == "Save":
        table = flowtool.load(source)
        write = getattr(pl.from_pandas(table.to_pandas()), f"write_{polars_format}")
        return {
            "flowtool": partial(flowtool.save, table, path.with_stem("saved")),
            "polars": partial(write, path.with_stem("polars")),
        }
    if not path.exists():
        if extension == "arff":
            flowtool.save(flowtool.load(source), path)
        else:
            getattr(read_csv(), f"write_{polars_format}")(path)
    read = read_csv if polars_format == "csv" else partial(getattr(pl, f"read_{polars_format}"), path)
    if shape == "formatted" and extension == "csv":
        return {"flowtool": partial(flowtool.load, path), "polars": lambda: parse_formatted_columns(pl.read_csv(path))}
    return {"flowtool": partial(flowtool.load, path), "polars": read}


def main(directory=None, round_count=3):
    print_header("Work", "flowtool (s)", "polars (s)", "Ratio")
    with TemporaryDirectory() as temporary_directory:
        for action, shape, extension in ((a, s, e) for s in SHAPES for a in ("Load", "Save") for e in ROW_COUNTS):
            if re.search(os.environ.get("WORK", ""), name := f"{action} {shape}, {extension}"):
                runners = prepare_runners(directory or temporary_directory, action, shape, extension)
                seconds = measure_runners(round_count, **runners)[0]
                print_row(name, seconds["flowtool"], seconds["polars"], seconds["polars"] / seconds["flowtool"])
