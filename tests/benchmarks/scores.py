"""The silhouette against scikit-learn's, and K selection at three table sizes."""

from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np
from sklearn.metrics import silhouette_score

from flowtool import cluster, node
from flowtool.datasets import generate_bank_customers
from flowtool.engine import Context
from tests.benchmarks.tables import make_blobs, make_numeric_table
from tests.benchmarks.timing import measure_runners, print_header, print_row
from tests.tables import make_table


def benchmark_silhouette():
    print_header("Silhouette", "flowtool, s", "scikit-learn, s", "Ratio", "Difference")
    for row_count, column_count, k in (20_000, 10, 5), (10_000, 2, 50), (5000, 100, 10):
        values = make_blobs(row_count, column_count, k)
        points = cluster.Points(cluster.Space.create_unscaled(column_count), [values])
        labels = cluster.assign_clusters(points, values[:k])
        seconds, results = measure_runners(
            2,
            ours=partial(cluster.compute_silhouette, points, labels, row_count),
            theirs=partial(silhouette_score, values, labels),
        )
        flowtool_seconds, baseline_seconds = seconds.values()
        difference = float(np.abs(results["ours"].mean - results["theirs"]))
        print_row(
            f"{row_count:,} × {column_count}, K = {k}",
            flowtool_seconds,
            baseline_seconds,
            baseline_seconds / flowtool_seconds,
            difference,
        )


def run_node(node_type, table, **params):
    return node(node_type, **params).execute(Context(), {"data": table})


def benchmark_k_selection():
    print_header("K from 2 to 10", "choose-k, s", "A click, s", "evaluate, s")
    tables = {"600 customers": generate_bank_customers(600)}
    tables |= {
        f"{row_count:,} × 10": make_numeric_table(make_blobs(row_count, 10, 5, separation=6))
        for row_count in (100_000, 1_000_000)
    }
    for name, table in tables.items():
        seconds, _ = measure_runners(
            1,
            fresh=lambda table=table: run_node("choose-k", replace(table)),  # a copy has no cached results
            click=partial(run_node, "choose-k", table, k=4),
            scores=partial(run_node, "evaluate", run_node("kmeans", table, k=5).data),
        )
        print_row(name, *seconds.values())


def generate_separated_blobs(rng):
    """Return a table of 2 to 8 Gaussian blobs of uneven size and spread, at least 5 apart, and their count."""
    k, column_count, row_count = int(rng.integers(2, 9)), int(rng.choice([2, 3, 5, 10])), int(rng.choice([200, 600]))
    while True:
        centroids = rng.uniform(-1, 1, (k, column_count)) * 20 / np.sqrt(column_count)
        if np.sort(np.linalg.norm(centroids[:, None] - centroids, axis=2), axis=None)[k] > 5:
            labels = rng.choice(k, row_count, p=rng.dirichlet([8] * k))
            spreads = rng.uniform(0.6, 1.2, (k, 1))
            return make_numeric_table(
                centroids[labels] + spreads[labels] * rng.normal(size=(row_count, column_count))
            ), k


def generate_unclustered_table(rng, distribution):
    shape = int(rng.choice([100, 600])), int(rng.choice([1, 2, 4, 10]))
    if distribution == "labels":
        return make_table(**{f"q{j}": rng.choice(list("abc"), shape[0]) for j in range(shape[1] + 2)})
    if distribution == "blob":
        return make_numeric_table(rng.normal(size=shape) @ rng.normal(size=(shape[1], shape[1])))
    return make_numeric_table(rng.random(shape) if distribution == "uniform" else rng.lognormal(size=shape))


def benchmark_k_recommendation():
    print_header("Generated tables", "Count", "Right K", "Called clear")
    rng, counts = np.random.default_rng(2027), Counter()
    for _ in range(24):
        table, k = generate_separated_blobs(rng)
        chart = run_node("choose-k", table).chart
        counts.update(right=int(chart.recommended == k), clear=int(chart.clear))
    print_row("2 to 8 clouds", 24, counts["right"], counts["clear"])
    for distribution in "uniform", "blob", "skewed", "labels":
        print_row(
            distribution,
            6,
            "",
            sum(run_node("choose-k", generate_unclustered_table(rng, distribution)).chart.clear for _ in range(6)),
        )


def main():
    benchmark_silhouette()
    benchmark_k_selection()
    benchmark_k_recommendation()
