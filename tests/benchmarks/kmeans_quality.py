"""Default K-Means: SSE against the best known values, and run time against scikit-learn with `n_init=10`."""

import json
import time
from pathlib import Path

import numpy as np
from sklearn.cluster import KMeans

import flowtool
from tests.benchmarks.tables import make_blobs, make_numeric_table
from tests.benchmarks.timing import measure_runners, print_header, print_row

SHARED_DIRECTORY = Path(__file__).parents[3] / "shared"
SHAPES = [(100_000, 10, 5, 12), (100_000, 10, 5, 3), (100_000, 2, 15, 8), (100_000, 10, 16, 0), (100_000, 10, 64, 3)]
SHAPES += [(200_000, 50, 32, 3), (1_000_000, 10, 5, 3)]


def measure_across_seeds(table, **params):
    sse_values, seconds = [], []
    for seed in range(21):
        start_time = time.perf_counter()
        sse_values.append(flowtool.node("kmeans", seed=seed, scale="range", **params)(data=table).model.sse)
        seconds.append(time.perf_counter() - start_time)
    return np.array(sse_values[1:]), max(seconds[1:])


def benchmark_public_datasets():
    print_header("File, seeds 1 to 20", "K", "Mean excess, %", "Worst, %", "Slowest run, s")
    means = []
    for name, best_known in json.loads((SHARED_DIRECTORY / "quality" / "best-known.json").read_bytes()).items():
        sse_values, max_seconds = measure_across_seeds(
            flowtool.load(SHARED_DIRECTORY / "quality" / name), k=best_known["k"], columns=best_known["columns"]
        )
        excess = (sse_values / best_known["best_sse"] - 1) * 100
        means.append(excess.mean())
        print_row(name, best_known["k"], f"{excess.mean():.3f}", f"{excess.max():.3f}", max_seconds)
    print_row("Mean", "", f"{np.mean(means):.3f}", "", "")
    sse_values, max_seconds = measure_across_seeds(
        flowtool.load(SHARED_DIRECTORY / "weka" / "data" / "bank-data.arff"), k=5
    )
    sse_summary = f"mean SSE {sse_values.mean():.1f}, worst {sse_values.max():.1f}"
    print(f"\nBank customers, K = 5: {sse_summary}, slowest {max_seconds:.2f} s")


def compare_with_sklearn(row_count, column_count, k, separation):
    values = make_blobs(row_count, column_count, k, seed=row_count + k, separation=separation)
    table, kmeans = make_numeric_table(values), flowtool.node("kmeans", k=k, scale="none")
    seconds, sse = measure_runners(
        2,
        warm_up=False,
        peer=lambda: KMeans(k, n_init=10, random_state=0).fit(values).inertia_,
        ours=lambda: kmeans(data=table).model.sse,
    )
    distribution = "uniform" if not separation else "overlapping" if separation < 5 else "separate"
    shape = f"{row_count:,} × {column_count}, K = {k}, {distribution}"
    print_row(
        shape,
        seconds["peer"],
        seconds["ours"],
        seconds["peer"] / seconds["ours"],
        f"{(sse['ours'] / sse['peer'] - 1) * 100:+.4f}",
    )


def main():
    if SHARED_DIRECTORY.is_dir():
        benchmark_public_datasets()
    print_header("Data", "scikit-learn, ten starts, s", "flowtool, s", "×", "SSE against it, %")
    for shape in SHAPES:
        compare_with_sklearn(*shape)
