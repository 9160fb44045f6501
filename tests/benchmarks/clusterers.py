"""Fuzzy c-means, EM, K-Medoids and incremental K-Means against reference libraries, and with default settings."""

import warnings
from functools import partial

import kmedoids
import numpy as np
from skfuzzy import cluster as skfuzzy
from sklearn.cluster import MiniBatchKMeans
from sklearn.metrics import pairwise_distances
from sklearn.mixture import GaussianMixture

from flowtool import cluster, node
from flowtool.datasets import generate_bank_customers
from flowtool.engine import Context
from tests.benchmarks.tables import make_blobs, make_numeric_table
from tests.benchmarks.timing import measure_runners, print_header, print_row
from tests.tables import make_table

ITERATION_COUNT = 20


def to_points(values):
    return cluster.Points(cluster.Space.create_unscaled(values.shape[1]), [values])


def run_node(node_type, table, pairs=None, **params):
    return node(node_type, **params).execute(Context(), {"data": table} | ({"pairs": pairs} if pairs else {}))


def print_comparison(name, seconds, *extra_cells):
    print_row(name, seconds["ours"], seconds["theirs"], seconds["theirs"] / seconds["ours"], *extra_cells)


def benchmark_fuzzy_cmeans():
    print_header(
        f"Fuzzy c-means, {ITERATION_COUNT} iterations", "flowtool, s", "scikit-fuzzy, s", "Ratio", "Largest difference"
    )
    values = make_blobs(200_000, 10, 5, separation=6)
    points, start = to_points(values), values[:5] + 0.1
    for fuzziness in 2, 1.5:
        initial_memberships = cluster.compute_memberships(points, start, fuzziness).T

        def run_flowtool(fuzziness=fuzziness):
            centroids = cluster.fit_fuzzy_cmeans(points, start, fuzziness, ITERATION_COUNT, 0).centroids
            return cluster.compute_memberships(points, centroids, fuzziness)

        seconds, results = measure_runners(
            2,
            ours=run_flowtool,
            theirs=partial(skfuzzy.cmeans, values.T, 5, fuzziness, 0, ITERATION_COUNT, init=initial_memberships),
        )
        print_comparison(
            f"200,000 × 10, K = 5, m = {fuzziness}",
            seconds,
            float(np.abs(results["ours"].T - results["theirs"][1]).max()),
        )


def benchmark_gaussian_mixture():
    print_header(
        f"Gaussian mixture, {ITERATION_COUNT} iterations",
        "flowtool, s",
        "scikit-learn, s",
        "Ratio",
        "Largest difference",
    )
    values = make_blobs(200_000, 10, 5)
    for covariance_type, covariances in ("full", np.tile(np.eye(10), (5, 1, 1))), ("diag", np.ones((5, 10))):
        start = cluster.Mixture(np.full(5, 0.2), values[:5], covariances, np.empty((5, 0)))
        initial_params = {"weights_init": start.priors, "means_init": start.means, "precisions_init": covariances}
        baseline = GaussianMixture(
            5,
            covariance_type=covariance_type,
            tol=0,
            reg_covar=0,
            max_iter=ITERATION_COUNT,
            init_params="random_from_data",
            **initial_params,
        )
        run_flowtool = partial(
            cluster.refit_mixture,
            to_points(values),
            start,
            cluster.EmSettings(max_iterations=ITERATION_COUNT, tolerance=0),
        )
        with warnings.catch_warnings(action="ignore"):
            seconds, results = measure_runners(1, ours=run_flowtool, theirs=partial(baseline.fit_predict, values))
        print_comparison(
            f"200,000 × 10, K = 5, {covariance_type}",
            seconds,
            float(np.abs(results["ours"].mixture.means - baseline.means_).max()),
        )


def benchmark_kmedoids():
    print_header("K-Medoids, distances included", "flowtool, s", "kmedoids, s", "Ratio", "Loss over theirs")
    for rows, columns, k in (5000, 10, 5), (5000, 10, 10), (5000, 2, 50), (3000, 100, 10):
        values = make_blobs(rows, columns, k)
        seconds, results = measure_runners(
            2,
            ours=partial(run_node, "kmedoids", make_numeric_table(values), k=k, scale="none"),
            theirs=lambda values=values, k=k: kmedoids.fasterpam(
                pairwise_distances(values), k, random_state=0, n_cpu=2
            ),
        )
        print_comparison(
            f"{rows:,} × {columns}, K = {k}",
            seconds,
            f"{results['ours'].model.figures['loss'] / results['theirs'].loss:.6f}",
        )


def benchmark_incremental_kmeans():
    print_header(
        "One pass, 1M × 10, K = 8", "flowtool, s", "MiniBatchKMeans, s", "Ratio", "SSE over K-Means'", "Theirs"
    )
    values = make_blobs(1_000_000, 10, 8, separation=12)
    batch_result = run_node("kmeans", make_numeric_table(values), k=8, scale="none")

    def run_baseline(values):
        baseline = MiniBatchKMeans(8, random_state=0, compute_labels=False)
        for start in range(0, len(values), 1024):
            baseline.partial_fit(values[start : start + 1024])
        return -baseline.score(values)

    for name, ordered in (
        ("Shuffled", values),
        ("Sorted by cluster", values[np.argsort(batch_result.data.cells("cluster"))]),
    ):
        run_flowtool = partial(run_node, "incremental-kmeans", make_numeric_table(ordered), k=8, scale="none")
        seconds, results = measure_runners(1, ours=run_flowtool, theirs=partial(run_baseline, ordered))
        print_comparison(
            name,
            seconds,
            *(f"{sse / batch_result.model.sse:.4f}" for sse in (results["ours"].model.sse, results["theirs"])),
        )


def benchmark_defaults():
    print_header("Whole node, K = 5, s", "600 customers", "100,000 customers", "100,000 × 10")
    tables = (
        generate_bank_customers(600),
        generate_bank_customers(100_000),
        make_numeric_table(make_blobs(100_000, 10, 5, separation=6)),
    )

    def run_constrained(table, with_pairs):
        first, second = np.random.default_rng(0).permutation(len(table))[: len(table) // 10].reshape(2, -1) + 1
        pairs = (
            make_table(first=first, second=second, link=np.resize(["must", "cannot"], len(first)))
            if with_pairs
            else None
        )
        return run_node("constrained-kmeans", table, pairs, k=5, max_size=len(table) // 5, rows_by="number")

    node_types = "farthest-first", "em", "kmedoids", "fuzzy-cmeans", "incremental-kmeans"
    jobs = {node_type: partial(run_node, node_type, k=5) for node_type in node_types}
    jobs["constrained-kmeans, equal sizes"] = partial(run_constrained, with_pairs=False)
    jobs["The same, a tenth of the rows in pairs"] = partial(run_constrained, with_pairs=True)
    for name, job in jobs.items():
        job(tables[0])
        runners = {str(index): partial(job, table) for index, table in enumerate(tables)}
        seconds, _ = measure_runners(1, warm_up=False, **runners)
        print_row(name, *seconds.values())


def main():
    benchmark_fuzzy_cmeans()
    benchmark_gaussian_mixture()
    benchmark_kmedoids()
    benchmark_incremental_kmeans()
    benchmark_defaults()
