"""Ward, DBSCAN and HDBSCAN against reference libraries, Table to Table, and the quality of their defaults."""

import importlib.util
from functools import partial

import fast_hdbscan
import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.cluster import DBSCAN, HDBSCAN
from sklearn.metrics import adjusted_rand_score

import flowtool
from tests.benchmarks.tables import make_blobs, make_numeric_table
from tests.benchmarks.timing import measure_runners, print_header, print_row
from tests.conftest import SHARED_DIRECTORY
from tests.nodes.clusterers.helpers import get_labels, run_ignoring_warnings
from tests.nodes.clusterers.shapes import SHAPE_GENERATORS, make_subspace_clusters


def compute_labels(node_type, table, **params):
    return get_labels(run_ignoring_warnings(node_type, table, **params).data)


def compare_with_baselines(title, rounds, node_type, values, params, **baselines):
    """Time the node and print its comparison with the fastest of `baselines`."""
    seconds, results = measure_runners(
        rounds, ours=partial(compute_labels, node_type, make_numeric_table(values), scale="none", **params), **baselines
    )
    baseline = min(baselines, key=seconds.get)
    agreement = float(adjusted_rand_score(results["ours"], results[baseline]))
    print_row(title, seconds["ours"], baseline, seconds[baseline], seconds[baseline] / seconds["ours"], agreement)


def cut_linkage(linkage_function, values, method):
    return fcluster(linkage_function(values, method), 5, "maxclust")


def benchmark_speed():
    print_header("Work", "flowtool, s", "Peer", "Peer, s", "Ratio", "Agreement")
    for link, name, separation in ("ward", "", 3), ("ward", ", uniform", 0), ("single", "", 3), ("average", "", 3):
        values = make_blobs(10_000, 10, 5, separation=separation)
        baselines = {"scipy": partial(cut_linkage, linkage, values, link)}
        if importlib.util.find_spec("fastcluster"):  # not in the bench group: it has no wheel for Python 3.15
            fastcluster = importlib.import_module("fastcluster")
            function = fastcluster.linkage if link == "average" else fastcluster.linkage_vector
            baselines["fastcluster"] = partial(cut_linkage, function, values, link)
        compare_with_baselines(
            f"{link}, 10,000 × 10{name}", 2, "hierarchical", values, {"k": 5, "link": link}, **baselines
        )
    values = make_blobs(50_000, 4, 5)
    for radius in 0.3, 0.5:
        baseline = partial(DBSCAN(radius, min_samples=5, n_jobs=2).fit_predict, values)
        compare_with_baselines(
            f"DBSCAN, 50,000 × 4, radius {radius}",
            2,
            "dbscan",
            values,
            {"radius": radius, "min_points": 5},
            sklearn=baseline,
        )
    for rows in 3000, 30_000:
        values = make_blobs(rows, 4, 5, separation=8)
        baseline = partial(HDBSCAN(15, copy=True).fit_predict, values)
        # scikit-learn counts a row among its own neighbors, and fast_hdbscan does not.
        fast_baseline = partial(fast_hdbscan.HDBSCAN(min_cluster_size=15, min_samples=14).fit_predict, values)
        baselines = {"sklearn": baseline, "fast_hdbscan": fast_baseline}
        compare_with_baselines(f"HDBSCAN, {rows:,} × 4", 2, "hdbscan", values, {"min_cluster_size": 15}, **baselines)


def benchmark_defaults():
    print_header("Default settings", "dbscan, s", "grid, s")
    for rows, columns in (1000, 2), (50_000, 4), (300_000, 2):
        table = make_numeric_table(make_blobs(rows, columns, 5, separation=12))
        seconds, _ = measure_runners(
            1,
            warm_up=False,
            **{node_type: partial(compute_labels, node_type, table) for node_type in ("dbscan", "grid")},
        )
        print_row(f"{rows:,} × {columns}", *seconds.values())


def benchmark_quality():
    print_header("Adjusted Rand index, default settings", "dbscan", "hdbscan")
    for path in (
        SHARED_DIRECTORY / "quality" / f"{name}.arff" for name in ("jain", "3-spiral", "aggregation", "cluto-t4-8k")
    ):
        if path.exists():
            table = flowtool.load(path)
            *columns, class_column = table.schema.names
            results = (compute_labels(node_type, table, columns=columns) for node_type in ("dbscan", "hdbscan"))
            print_row(path.stem, *(float(adjusted_rand_score(table.cells(class_column), labels)) for labels in results))
    for shape in SHAPE_GENERATORS:
        values, true_labels = shape(np.random.default_rng(0), 1500)
        results = (compute_labels(node_type, make_numeric_table(values)) for node_type in ("dbscan", "hdbscan"))
        print_row(
            shape.__name__.removeprefix("make_").replace("_", " "),
            *(float(adjusted_rand_score(true_labels, labels)) for labels in results),
        )
    print_header("Clusters in 3 of 20 columns, 3,000 rows", "grid", "Right columns")
    for name, subspaces in (
        ("the same columns", [(2, 7, 15)] * 3),
        ("each its own", [(0, 1, 2), (5, 9, 11), (2, 13, 19)]),
    ):
        values, true_labels = make_subspace_clusters(np.random.default_rng(7), 3000, subspaces, 0.2)
        results = run_ignoring_warnings("grid", make_numeric_table(values))
        score = float(adjusted_rand_score(true_labels, get_labels(results.data)))
        print_row(name, score, sorted(results.model.predictor.columns) == sorted(subspaces))


def main():
    benchmark_speed()
    benchmark_defaults()
    benchmark_quality()
