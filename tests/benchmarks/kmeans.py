"""K-Means against the fastest of scikit-learn (Lloyd and Elkan) and faiss, from the same initial centroids."""

from functools import partial
from statistics import geometric_mean

import faiss
import numpy as np
from sklearn.cluster import KMeans

import flowtool
from flowtool.engine import Context
from tests.benchmarks.tables import make_blobs, make_numeric_table
from tests.benchmarks.timing import measure_runners, print_header, print_row

MAX_ITERATIONS = 50
TARGET_SHAPES = [
    (1_000_000, 8, 5, 3),
    (500_000, 10, 64, 3),
    (500_000, 10, 16, 0),
    (200_000, 50, 32, 3),
    (40_000, 150, 70, 3),
    (50_000, 256, 100, 3),
    (30_000, 384, 40, 3),
]
OTHER_SHAPES = [
    (40_000, 150, 70, 3, np.float64),
    (600, 10, 5, 3),
    (1_000_000, 2, 12, 3),
    (20_000, 1000, 20, 3),
    (100_000, 12, 500, 3),
    (400_000, 23, 7, 3, np.float32, True),
]


def fit_sklearn(values, weights, k, algorithm):
    estimator = KMeans(k, init=values[:k], n_init=1, max_iter=MAX_ITERATIONS, tol=0, algorithm=algorithm)
    return estimator.fit(values, sample_weight=weights).labels_


def fit_faiss(values, weights, k, iteration_count):
    estimator = faiss.Kmeans(
        values.shape[1], k, niter=iteration_count, min_points_per_centroid=1, max_points_per_centroid=len(values)
    )
    estimator.train(values, weights, values[:k])
    return estimator.assign(values)[1]


def compare_with_baselines(row_count, column_count, k, separation, peer_dtype=np.float32, weighted=False):
    values = make_blobs(row_count, column_count, k, seed=row_count + k, separation=separation)
    weights = np.random.default_rng(0).random(row_count) + 0.5 if weighted else None
    table = make_numeric_table(values, weights)
    kmeans = flowtool.node(
        "kmeans", k=k, method="classic", start="rows", start_rows=range(k), scale="none", max_iterations=MAX_ITERATIONS
    )
    fit = partial(kmeans.execute, Context(), {"data": table})
    arguments = values.astype(peer_dtype), weights.astype(peer_dtype) if weighted else None, k
    peers = {algorithm: partial(fit_sklearn, *arguments, algorithm) for algorithm in ("lloyd", "elkan")}
    if peer_dtype is np.float32:
        peers["faiss"] = partial(fit_faiss, *arguments, fit().model.iterations)
    trial_seconds = measure_runners(1, warm_up=False, **peers)[0]
    name = min(trial_seconds, key=trial_seconds.get)
    seconds, results = measure_runners(warm_up=False, peer=peers[name], ours=fit)
    peer_seconds = min(seconds["peer"], trial_seconds[name])
    mismatch_count = np.count_nonzero(results["ours"].data.cells("cluster") != results["peer"])
    shape = f"{'' if separation else 'uniform '}{'weighted ' * weighted}{row_count:,} × {column_count}, K = {k}"
    ratio = peer_seconds / seconds["ours"]
    print_row(shape, f"{name}, {peer_dtype.__name__}", peer_seconds, seconds["ours"], ratio, mismatch_count)
    return ratio


def main():
    for shapes in TARGET_SHAPES, OTHER_SHAPES:
        print_header("Data", "Fastest peer", "Peer, s", "flowtool, s", "Ratio", "Labels that differ")
        print_row("Geometric mean", "", "", "", geometric_mean(compare_with_baselines(*shape) for shape in shapes), "")
