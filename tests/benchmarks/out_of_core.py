"""Data larger than the memory budget, file to file; and K-Means on a Dask cluster beside Dask-ML.

It writes about 3 GB of files and needs 5 GB more for temporary ones. All are removed.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import dask.array
import dask_ml.cluster
import numpy as np
import pandas as pd

import flowtool
from flowtool.datasets import generate_bank_customers
from tests.benchmarks.timing import PEAK_MEMORY_SCRIPT, measure_runners, print_header, print_row
from tests.store.dask_cluster import DaskCluster

MILLION = 1_000_000


def append_customers(path, start_seed, stop_seed):
    """Append a million new customers to `path` for each seed in range(start_seed, stop_seed)."""
    part_path = path.with_name("part.csv")
    with path.open("ab") as file:
        for seed in range(start_seed, stop_seed):
            flowtool.save(generate_bank_customers(MILLION, seed=seed), part_path)
            content = part_path.read_bytes()
            file.write(content.partition(b"\n")[2] if seed else content)
        os.fsync(file.fileno())


def run_cluster_command(path, memory):
    """Return the elapsed seconds, the peak memory in megabytes, and the clustering statistics."""
    output_path = path.with_name("out.csv")
    command = "-m", "flowtool", "cluster", path, "-k", "5", "--json", "-o", output_path, "--memory", memory
    start_time = time.perf_counter()
    process = subprocess.run(
        [sys.executable, "-c", PEAK_MEMORY_SCRIPT, sys.executable, *command], check=True, capture_output=True
    )
    seconds = time.perf_counter() - start_time
    output_path.unlink()
    statistics, *_, peak = process.stdout.splitlines()
    return seconds, round(float(peak)), json.loads(statistics)


def benchmark_end_to_end(directory):
    print_header(
        "Rows",
        "File, MB",
        "In memory, s",
        "MB",
        "In blocks, s",
        "MB",
        "µs a row",
        "× the time",
        "Same sizes",
        "Relative difference in SSE",
    )
    path, written_millions = directory / "customers.csv", 0
    for millions, budget in (2, "200MB"), (6, "500MB"), (20, "500MB"):
        append_customers(path, written_millions, millions)
        if not written_millions:
            run_cluster_command(path, budget)  # compiles
        written_millions = millions
        (seconds, peak, memory_result) = run_cluster_command(path, "1TB")
        (disk_seconds, disk_peak, disk_result) = run_cluster_command(path, budget)
        sizes_match = memory_result["sizes"] == disk_result["sizes"]
        sse_difference = abs(disk_result["sse"] / memory_result["sse"] - 1)
        size = path.stat().st_size // MILLION
        print_row(
            f"{millions}M",
            size,
            seconds,
            peak,
            disk_seconds,
            disk_peak,
            disk_seconds / millions,
            disk_seconds / seconds,
            sizes_match,
            sse_difference,
        )
    path.unlink()


def compare_with_dask_ml(directory, cluster, name, values, k):
    """Time both libraries from data that is already on the workers until every row has a label."""
    path = directory / "numbers.parquet"
    pd.DataFrame(values).add_prefix("x").to_parquet(path, row_group_size=len(values) // 8)
    with flowtool.configure(scheduler=cluster.address):
        table = flowtool.load(path)
    kmeans = flowtool.node("kmeans", k=k, scale="none")
    with cluster.client.as_current(), dask.config.set(scheduler=cluster.client):
        chunks = [cluster.client.scatter(chunk) for chunk in np.array_split(values, 4)]
        shape = len(values) // 4, values.shape[1]
        array = dask.array.concatenate([dask.array.from_delayed(c, shape, np.float64) for c in chunks]).persist()
        seconds, results = measure_runners(
            1,
            ours=lambda: kmeans(data=table).model.centroid_matrix,
            theirs=lambda: dask_ml.cluster.KMeans(k, random_state=0).fit(array).cluster_centers_,
        )
    sse_values = [compute_sse(values, results[side]) for side in ("theirs", "ours")]
    print_row(
        name,
        seconds["theirs"],
        seconds["ours"],
        seconds["theirs"] / seconds["ours"],
        *(f"{e:,.1f}" for e in sse_values),
    )


def compute_sse(values, centroids):
    return np.min([np.square(values - centroid).sum(axis=1) for centroid in centroids], axis=0).sum()


def benchmark_dask_cluster(directory):
    print_header("K-Means, two workers", "Dask-ML, s", "flowtool, s", "×", "Dask-ML's SSE", "flowtool's SSE")
    bank = pd.get_dummies(
        generate_bank_customers(2 * MILLION).to_pandas().drop(columns="id"), drop_first=True
    ).to_numpy(float)
    rng = np.random.default_rng(0)
    blobs = rng.normal(0, 3, (16, 10))[rng.integers(16, size=2 * MILLION)] + rng.normal(size=(2 * MILLION, 10))
    with DaskCluster(directory) as cluster:
        compare_with_dask_ml(
            directory, cluster, "2M bank-like rows × 13, K = 5", (bank - bank.min(0)) / np.ptp(bank, 0), 5
        )
        compare_with_dask_ml(directory, cluster, "2M × 10 in blobs, K = 16", blobs, 16)


def main():
    with tempfile.TemporaryDirectory() as directory:
        benchmark_end_to_end(Path(directory))
        benchmark_dask_cluster(Path(directory))
