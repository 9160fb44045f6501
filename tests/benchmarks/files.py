"""Loading and saving a million bank-like rows, beside pandas, liac-arff and Weka.

Weka takes part if WEKA_JARS names a directory of its jars. FILE_FORMATS=csv, arff or shapes runs one part.
"""

import os
import subprocess
import sys
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import arff
import numpy as np
import pandas as pd

import flowtool
from flowtool.data import Schema
from flowtool.datasets import generate_bank_customers
from tests.benchmarks.timing import measure_runners, print_header, print_row
from tests.benchmarks.weka import HAS_WEKA, run_java

ROW_COUNT = 1_000_000

_WEKA_LOAD_SOURCE = """
for (int repetition = 0; repetition < 2; repetition++) {
    long started = System.nanoTime();
    new weka.core.Instances(new java.io.BufferedReader(new java.io.FileReader(args[0])));
    System.out.println((System.nanoTime() - started) / 1e9);
}
"""
_PEAK_MEMORY_SCRIPT = """
import re, sys, flowtool
peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024
flowtool.load(sys.argv[1])
idle = peak()
flowtool.load(sys.argv[2])
print(peak() - idle)
"""


def generate_tables():
    yield "plain", generate_bank_customers(ROW_COUNT)
    table = generate_bank_customers(ROW_COUNT, missing_fraction=0.05)
    columns = (replace(column, labels=tuple(f"{label}, x" for label in column.labels)) for column in table.schema)
    yield "quoted labels, missing values", replace(table, schema=Schema(columns))


def run_and_parse_float(*command):
    return float(subprocess.run(command, capture_output=True, check=True, text=True).stdout.split()[-1])


def measure_memory_ratio(table, path):
    """Return peak memory over file size, net of a process that has loaded a few rows. Linux only."""
    if sys.platform != "linux":
        return "–"
    small_path = path.with_stem("small")
    flowtool.save(replace(table, blocks=[table.whole().take(slice(20))]), small_path)
    return run_and_parse_float(sys.executable, "-c", _PEAK_MEMORY_SCRIPT, small_path, path) / path.stat().st_size


def measure_seconds(function):
    start_time = time.perf_counter()
    function()
    return time.perf_counter() - start_time


def benchmark_csv(name, table, path):
    frame = table.to_pandas()
    baseline_seconds = measure_seconds(lambda: frame.to_csv(path, index=False))
    flowtool_seconds = measure_runners(2, ours=lambda: flowtool.save(table, path))[0]["ours"]
    print_row("Save CSV", name, flowtool_seconds, "pandas", baseline_seconds, baseline_seconds / flowtool_seconds, "")
    seconds, _ = measure_runners(7, ours=lambda: flowtool.load(path), pandas=lambda: pd.read_csv(path))
    flowtool_seconds, baseline_seconds = seconds.values()
    print_row(
        "Load CSV",
        name,
        flowtool_seconds,
        "pandas",
        baseline_seconds,
        baseline_seconds / flowtool_seconds,
        measure_memory_ratio(table, path),
    )


def benchmark_arff(name, table, path):
    flowtool.save(table, path)
    flowtool_seconds = measure_runners(ours=lambda: flowtool.load(path))[0]["ours"]
    baseline_seconds = measure_seconds(lambda: arff.loads(path.read_text()))
    print_row(
        "Load ARFF",
        name,
        flowtool_seconds,
        "liac-arff",
        baseline_seconds,
        baseline_seconds / flowtool_seconds,
        measure_memory_ratio(table, path),
    )
    if HAS_WEKA:
        baseline_seconds = min(map(float, run_java(_WEKA_LOAD_SOURCE, path).split()))
        print_row(
            "Load ARFF", name, flowtool_seconds, "Weka", baseline_seconds, baseline_seconds / flowtool_seconds, ""
        )


def benchmark_shapes(directory):
    rng = np.random.default_rng(0)
    bank = generate_bank_customers(ROW_COUNT, missing_fraction=0.03)
    wide_arrays = {
        "5,000 × 500 numbers": rng.normal(size=(5000, 500)),
        "2,000 × 3,000 numbers": rng.normal(size=(2000, 3000)).round(3),
        "1,000 × 3,000 labels": rng.choice(["yes", "no", "maybe"], (1000, 3000)),
    }
    tables = {
        name: flowtool.Table.from_pandas(pd.DataFrame(values).add_prefix("x")) for name, values in wide_arrays.items()
    }
    cases = [
        ("CSV", name, table, pd.read_csv) for name, table in ({"600": generate_bank_customers(600)} | tables).items()
    ]
    cases += [("Parquet", "1M", bank, pd.read_parquet)]
    cases += [("XLSX", "20,000", generate_bank_customers(20_000), partial(pd.read_excel, engine="calamine"))]
    for format, name, table, baseline in cases:
        flowtool.save(table, path := Path(directory, f"shape.{format.lower()}"))
        flowtool_seconds, baseline_seconds = measure_runners(
            2, ours=partial(flowtool.load, path), pandas=partial(baseline, path)
        )[0].values()
        print_row(
            f"Load {format}",
            name,
            flowtool_seconds,
            "pandas",
            baseline_seconds,
            baseline_seconds / flowtool_seconds,
            "",
        )
    save = partial(flowtool.save, table, path), partial(table.to_pandas().to_excel, path, index=False)
    seconds, _ = measure_runners(2, ours=save[0], pandas=partial(save[1], engine="xlsxwriter"))
    flowtool_seconds, baseline_seconds = seconds.values()
    print_row("Save XLSX", name, flowtool_seconds, "pandas", baseline_seconds, baseline_seconds / flowtool_seconds, "")


def main():
    print_header("Work", "Rows", "flowtool (s)", "Peer", "Peer (s)", "Ratio", "Peak memory ÷ file")
    with TemporaryDirectory() as directory:
        for name, table in generate_tables():
            for extension, measure in ("csv", benchmark_csv), ("arff", benchmark_arff):
                if extension in os.environ.get("FILE_FORMATS", extension):
                    measure(name, table, Path(directory, f"bank.{extension}"))
        if "shapes" in os.environ.get("FILE_FORMATS", "shapes"):
            benchmark_shapes(directory)
