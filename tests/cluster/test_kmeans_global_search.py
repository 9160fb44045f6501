import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import flowtool
from flowtool import Table, node
from flowtool.cluster import Points, Space, fit_kmeans_by_global_search, run_lloyd
from flowtool.datasets import generate_bank_customers
from tests.benchmarks.tables import make_blobs


@pytest.mark.usefixtures("full_search")
def test_sse_is_near_best_known_on_benchmark_files(shared_directory):
    relative_errors = []
    for name, best_known in json.loads((shared_directory / "quality" / "best-known.json").read_bytes()).items():
        table = flowtool.load(shared_directory / "quality" / name)
        for seed in 1, 2:
            kmeans = node("kmeans", k=best_known["k"], columns=best_known["columns"], scale="range", seed=seed)
            sse = kmeans(data=table).model.sse
            relative_errors.append(sse / best_known["best_sse"] - 1)
    assert np.mean(relative_errors) <= 0.0005


@pytest.mark.usefixtures("full_search")
def test_bank_data_sse_is_bounded_across_seeds(shared_directory):
    table = flowtool.load(shared_directory / "weka" / "data" / "bank-data.arff")
    errors = [node("kmeans", k=5, scale="range", seed=seed)(data=table).model.sse for seed in range(1, 9)]
    assert max(errors) <= 1292
    assert np.mean(errors) <= 1285


@pytest.mark.parametrize("rows", [300, 30_000])
@pytest.mark.parametrize(
    "params", [{}, {"distance": "manhattan"}, {"scale": "range"}, {"scale": "standard"}, {"replace_missing": False}]
)
def test_partition_is_independent_of_row_order_and_thread_count(monkeypatch, rows, params):
    frame = generate_bank_customers(rows, seed=3, missing_fraction=0.05).to_pandas().drop(columns="id")
    frame["noise"] = np.random.default_rng(0).random(rows)
    frame = pd.concat([frame, frame[: rows // 10]], ignore_index=True)
    order = np.random.default_rng(1).permutation(len(frame))
    kmeans = node("kmeans", k=9, **params)
    labels = kmeans(data=Table.from_pandas(frame)).data.cells("cluster")
    monkeypatch.setenv("FLOWTOOL_THREADS", "1")
    np.testing.assert_array_equal(
        kmeans(data=Table.from_pandas(frame.iloc[order])).data.cells("cluster"), labels[order]
    )


@pytest.mark.parametrize("magnitude", [1e-25, 1, 1e25])
def test_true_clusters_are_recovered_at_any_magnitude(magnitude):
    true_labels = np.arange(3000) % 25
    values = np.column_stack(np.divmod(true_labels, 5)) + np.random.default_rng(0).normal(size=(3000, 2)) * 0.08
    fit = fit_kmeans_by_global_search(Points(Space.create_unscaled(2), [(values + 1e9) * magnitude]), 25, 1, 500)
    assert len(set(zip(true_labels, fit.labels, strict=True))) == 25


def test_k_distinct_rows_yield_k_clusters():
    values = np.zeros((50_000, 1))
    values[:11, 0] = np.arange(1, 12) * 1e-12
    values[0] = 1e6
    assert len(fit_kmeans_by_global_search(Points(Space.create_unscaled(1), [values]), 12, 1, 500).centroids) == 12


def test_small_outlier_group_gets_own_cluster():
    values = make_blobs(200_000, 3, 3, separation=8)
    values[:4] += 5000
    assert fit_kmeans_by_global_search(Points(Space.create_unscaled(3), [values]), 4, 1, 500).sizes[-1] == 4


@settings(max_examples=30)
@given(
    seed=st.integers(0, 2**32),
    column_types=st.text("nlt", min_size=1, max_size=4),
    distance=st.sampled_from(["euclidean", "manhattan"]),
)
def test_invariants_hold_on_small_tables_with_ties(seed, column_types, distance):
    rng = np.random.default_rng(seed)
    rows = int(rng.integers(3, 40))
    generators = {"n": lambda: rng.normal(size=rows), "l": lambda: pd.Categorical(rng.choice(list("abc"), rows))}
    generators["t"] = lambda: rng.integers(4, size=rows) / 10
    frame = pd.DataFrame({f"c{j}": generators[column_type]() for j, column_type in enumerate(column_types)})
    if seed % 2:
        frame.iloc[1:] = frame.iloc[1:].mask(rng.random((rows - 1, len(column_types))) < 0.1)
    k, order = int(rng.integers(len(frame.dropna().drop_duplicates()))) + 1, rng.permutation(rows)
    kmeans = node("kmeans", k=k, distance=distance, columns=list(frame))
    result = kmeans(data=Table.from_pandas(frame))
    labels = result.data.cells("cluster")
    assert result.model.sizes == np.bincount(labels, minlength=k).tolist() == sorted(result.model.sizes, reverse=True)
    np.testing.assert_array_equal(result.model.apply(result.data).cells("cluster"), labels)
    np.testing.assert_array_equal(
        kmeans(data=Table.from_pandas(frame.iloc[order])).data.cells("cluster"), labels[order]
    )


@pytest.mark.parametrize("seed", range(4))
def test_sorting_by_size_assigns_tied_rows_to_the_lower_index(seed):
    values = np.random.default_rng(seed).integers(0, 9, (3000, 2)).astype(float)
    points = Points(Space.create_unscaled(2, manhattan=True), [values])
    fit = run_lloyd(points, np.unique(values, axis=0)[seed::20], 50, weka_compatible=False, sort_by_size=True)
    costs = np.abs(values[:, None] - fit.centroids).sum(axis=2)
    assert ((costs == costs.min(axis=1, keepdims=True)).sum(axis=1) > 1).any()
    np.testing.assert_array_equal(fit.labels, costs.argmin(axis=1))
    assert fit.sizes.tolist() == sorted(np.bincount(fit.labels).tolist(), reverse=True)


def test_sorting_by_size_reassigns_zero_weight_rows_of_a_dropped_cluster():
    values = np.repeat([-1.1, -1, 1, 1.1, 0.3], [40, 1, 1, 20, 1])[:, None]
    points = Points(Space.create_unscaled(1), [values], np.append(np.ones(62), 0))
    # After one iteration, the middle cluster keeps only the last row.
    fit = run_lloyd(points, np.array([[-2.1], [0], [2.1]]), 1, weka_compatible=False, sort_by_size=True)
    assert fit.labels.tolist() == [0] * 41 + [1] * 22
