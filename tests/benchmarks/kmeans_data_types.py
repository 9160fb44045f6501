"""K-Means on inputs that no baseline supports: nominal columns, Manhattan distance and missing values."""

import warnings

import numpy as np
import pandas as pd

import flowtool
from tests.benchmarks.tables import make_blobs
from tests.benchmarks.timing import measure_runners, print_header, print_row

ROW_COUNT = 500_000


def benchmark_methods(name, frame, weights=None, **params):
    table = flowtool.Table.from_pandas(frame, weights=weights)
    classic = flowtool.node("kmeans", k=8, method="classic", max_iterations=20, **params)
    best = flowtool.node("kmeans", k=8, **params)
    seconds, models = measure_runners(1, classic=lambda: classic(data=table).model, best=lambda: best(data=table).model)
    sse_change_percent = (models["best"].sse / models["classic"].sse - 1) * 100
    print_row(name, seconds["classic"], models["classic"].iterations, seconds["best"], f"{sse_change_percent:+.1f}")


def main():
    warnings.simplefilter("ignore", flowtool.FlowtoolWarning)
    rng = np.random.default_rng(0)
    numbers = pd.DataFrame(make_blobs(ROW_COUNT, 10, 8, seed=4))
    with_missing = numbers.mask(rng.random(numbers.shape) < 0.05)

    def generate_labels(label_count):
        return pd.Categorical(rng.zipf(1.3, ROW_COUNT) % label_count)

    print_header(
        f"{ROW_COUNT:,} rows, K = 8",
        "Classic, s",
        "Iterations (at most 20)",
        "Best, s",
        "Best's SSE against classic, %",
    )
    benchmark_methods("10 numbers", numbers)
    benchmark_methods("With weights", numbers, rng.random(ROW_COUNT))
    benchmark_methods("Manhattan", numbers, distance="manhattan")
    benchmark_methods("5% missing, filled", with_missing)
    benchmark_methods("5% missing, kept", with_missing, replace_missing=False)
    benchmark_methods("10 nominal columns of 5 labels", pd.DataFrame({j: generate_labels(5) for j in range(10)}))
    benchmark_methods(
        "10 numbers and 2 columns of 50,000 labels",
        numbers.assign(a=generate_labels(50_000), b=generate_labels(50_000)),
    )
