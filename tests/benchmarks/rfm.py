"""A transactions file to an RFM segments file, as a process: its time beside a script, and its peak memory."""

import subprocess
import sys
import tempfile
from pathlib import Path

from flowtool import Flow, node
from flowtool.engine import Link
from tests.benchmarks.timing import PEAK_MEMORY_SCRIPT, measure_runners, print_header, print_row
from tests.benchmarks.transactions import write_transactions_csv

PEER_SCRIPT = """
import sys
import polars as pl
from sklearn.cluster import KMeans
from sklearn.preprocessing import PowerTransformer

amount, day = pl.col("quantity") * pl.col("price"), pl.col("date").dt.date()
invoices, measures = pl.col("invoice").filter(amount > 0), ["recency", "frequency", "monetary"]
customers = (
    pl.scan_csv(sys.argv[1], schema_overrides={"date": pl.Datetime})
    .group_by("customer")
    .agg(last=day.filter(amount > 0).max(), frequency=invoices.n_unique(), monetary=amount.sum())
    .filter(pl.col("frequency") > 0)
    .with_columns(recency=(pl.col("last").max() - pl.col("last")).dt.total_days())
    .select("customer", *measures)
    .with_columns((pl.col(measures).rank("min") * 5 / pl.len()).ceil().name.suffix("_score"))
    .collect()
)
points = PowerTransformer().fit_transform(customers[measures].to_numpy())
labels = KMeans(5, n_init=10, random_state=0).fit_predict(points)
customers.with_columns(cluster=labels).write_csv(sys.argv[2])
"""


def write_flow(sales_path):
    """Write the flow beside `sales_path`, and return the command that runs it."""
    flow = Flow()
    nodes = {
        "load": node("csv-loader", path=sales_path),
        "rfm": node("rfm"),
        "kmeans": node("kmeans", k=5),
        "save": node("save-data", path=sales_path.with_name("segments.csv")),
    }
    for node_id, flow_node in nodes.items():
        flow = flow.with_node(node_id, flow_node)
    for source, target in zip(nodes, list(nodes)[1:], strict=False):
        flow = flow.with_link(Link(source, "data", target, "data"))
    flow.save(sales_path.with_suffix(".json"))
    return [sys.executable, "-m", "flowtool", "run", sales_path.with_suffix(".json")]


def run_process(command):
    return subprocess.run(command, check=True, capture_output=True).stdout


def compare_with_script(sales_path):
    command = write_flow(sales_path)
    peer_command = [sys.executable, "-c", PEER_SCRIPT, sales_path, sales_path.with_name("peer.csv")]
    seconds, _ = measure_runners(3, ours=lambda: run_process(command), peer=lambda: run_process(peer_command))
    print_header("1.5M transactions", "flowtool, s", "polars and scikit-learn, s", "Times as fast")
    print_row("File to segments file", seconds["ours"], seconds["peer"], seconds["peer"] / seconds["ours"])


def measure_peak_memory(sales_path):
    print_header("Memory budget", "Peak for 20M transactions, MB")
    for options in [], ["--memory", "1GB"]:
        output = run_process([sys.executable, "-c", PEAK_MEMORY_SCRIPT, *write_flow(sales_path), *options])
        print_row(options[-1] if options else "default", round(float(output.split()[-1])))


def main():
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "sales.csv")
        write_transactions_csv(path)
        compare_with_script(path)
        write_transactions_csv(path, 20_000_000)
        measure_peak_memory(path)
