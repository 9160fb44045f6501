"""The same flow gives the same result in memory and in blocks on disk."""

import gc
import os
import tempfile
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from threadpoolctl import threadpool_info

import flowtool
from flowtool import FlowtoolError, store
from flowtool.cluster.kmeans import sampling
from flowtool.data import Column, ColumnType, Table, compute_standard_deviation, number_stats
from flowtool.datasets import generate_bank_customers
from flowtool.engine import Cancelled
from flowtool.prep import table_sampling
from flowtool.prep.blas import limit_blas_to_one_thread
from flowtool.utils.parallel import ignore_progress, set_cancellation_callback
from tests.store.conftest import ROW_COUNT
from tests.store.flows import PREPROCESSING_FLOW, SMALL_BUDGET, assert_results_equal, run_nodes
lazy from flowtool.io import read_path

CLASSIC_PARAMS = {"k": 5, "method": "classic"}
FLOWS = {
    "prepared": PREPROCESSING_FLOW,
    "best": [("kmeans", {"k": 7, "scale": "standard"})],
    "auto": [("kmeans", {"k": "auto", "k_min": 4, "k_max": 5, "method": "classic"})],
    "classic": [("kmeans", CLASSIC_PARAMS)],
    "kmeans++": [("kmeans", CLASSIC_PARAMS | {"start": "kmeans++", "replace_missing": False})],
    "farthest": [("kmeans", CLASSIC_PARAMS | {"start": "farthest-first"})],
    "manhattan": [("kmeans", CLASSIC_PARAMS | {"distance": "manhattan"})],
    "few distinct": [("kmeans", {"k": 6, "columns": ["sex", "car"]})],
    "few distinct, classic": [("kmeans", CLASSIC_PARAMS | {"columns": ["sex", "car"]})],
    "empty blocks": [
        ("filter-rows", {"expression": "startswith(id, 'C4') or startswith(id, 'C1')"}),
        ("normalize", {}),
        ("kmeans", CLASSIC_PARAMS),
    ],
    "no rows": [("filter-rows", {"expression": "age < 0"}), ("standardize", {})],
    "projected": [("nominal-to-binary", {}), ("pca", {}), ("kmeans", {"k": 5, "values": "prepared"})],
    "retyped": [
        ("edit-columns", {"types": {"children": "nominal", "age": "string", "region": "string"}}),
        ("edit-columns", {"types": {"age": "numeric", "region": "nominal", "sex": "date"}, "rename": {"car": "auto"}}),
        ("numeric-to-nominal", {"columns": ["age"]}),
        ("formula", {"name": "band", "expression": "if(income > mean(income), 'high', region)"}),
        ("remove-useless", {}),
        ("remove-columns", {"columns": ["pep"]}),
    ],
    "incremental": [("incremental-kmeans", {"k": 5})],
    "sample": [("sample", {"percent": 70}), ("sample", {"rows": 3000, "stratify": "region"})],
    "resample": [("standardize", {}), ("sample", {"percent": 100, "replace": True}), ("kmeans", CLASSIC_PARAMS)],
}


@pytest.mark.parametrize("name", FLOWS)
def test_flow_result_on_disk_matches_in_memory(bank_csv_path, name):
    assert_results_equal(
        run_nodes(bank_csv_path, FLOWS[name], memory=SMALL_BUDGET), run_nodes(bank_csv_path, FLOWS[name])
    )


def test_weighted_result_on_disk_matches_in_memory(tmp_path):
    table = generate_bank_customers(6000)
    weights = np.random.default_rng(0).choice([0, 0.3, 1, 2.5], len(table))
    weights[:1500] = 1
    flowtool.save(replace(table, blocks=[replace(table.whole(), weights=weights)]), path := tmp_path / "t.arff")
    flow = [*PREPROCESSING_FLOW[:-1], ("kmeans", {"k": 3, "distance": "manhattan"})]
    assert_results_equal(run_nodes(path, flow, memory=SMALL_BUDGET), run_nodes(path, flow))


def test_coreset_search_is_backend_independent_and_near_full_sse(bank_csv_path, monkeypatch):
    flow = [("kmeans", {"k": 5})]
    full_sse = run_nodes(bank_csv_path, flow)[0].model.sse
    monkeypatch.setattr(sampling, "MAX_UNSAMPLED_ROWS", 5000)
    monkeypatch.setattr(sampling, "_IMPORTANCE_SAMPLE_ROWS", 3000)
    coreset_result = run_nodes(bank_csv_path, flow)
    assert_results_equal(run_nodes(bank_csv_path, flow, memory=SMALL_BUDGET), coreset_result)
    assert coreset_result[0].model.sse == pytest.approx(full_sse, rel=0.01)


@pytest.mark.parametrize("scale", ["auto", "range"])
def test_sampled_search_on_disk_is_independent_of_row_order(bank_csv_path, tmp_path, monkeypatch, scale):
    monkeypatch.setattr(sampling, "MAX_UNSAMPLED_ROWS", 5000)
    monkeypatch.setattr(sampling, "_IMPORTANCE_SAMPLE_ROWS", 1000)
    flow, order = [("kmeans", {"k": 9, "scale": scale})], np.random.default_rng(0).permutation(ROW_COUNT)
    flowtool.save(flowtool.load(bank_csv_path).take(order), shuffled_path := tmp_path / "shuffled.csv")
    expected = run_nodes(bank_csv_path, flow)[0].data.to_pandas()["cluster"]
    actual = run_nodes(shuffled_path, flow, memory="1MB")[0].data.to_pandas()["cluster"]
    assert actual.tolist() == expected[order].tolist()


@pytest.mark.parametrize("column", ["region", "children"])
def test_stratified_sample_of_long_table_is_proportional(bank_csv_path, monkeypatch, column):
    monkeypatch.setattr(table_sampling, "_LARGE_TABLE_ROWS", 100)
    flow = [("sample", {"percent": 10, "stratify": column})]
    actual = run_nodes(bank_csv_path, flow, memory=SMALL_BUDGET)
    assert_results_equal(actual, run_nodes(bank_csv_path, flow))
    sample_counts, total_counts = (
        t.to_pandas()[column].value_counts(dropna=False) for t in (actual[0].data, flowtool.load(bank_csv_path))
    )
    assert sample_counts.sum() == ROW_COUNT / 10
    assert ((sample_counts - total_counts / 10).abs() < 1).all()


def test_model_applies_to_disk_backed_table(bank_csv_path):
    model = run_nodes(bank_csv_path, [*PREPROCESSING_FLOW[:-1], ("kmeans", CLASSIC_PARAMS)])[0].model
    expected = model.apply(flowtool.load(bank_csv_path), distances=True)
    with flowtool.configure(memory=SMALL_BUDGET):
        # If the column types differ from those in training, the file is read again.
        tables = flowtool.load(bank_csv_path), flowtool.load(bank_csv_path, types={"children": "string"})
        scored = [model.apply(table, distances=True) for table in tables]
        assert all(table.too_large for table in scored)
    for table in scored:
        pd.testing.assert_frame_equal(table.to_pandas(), expected.to_pandas())


@pytest.mark.parametrize("node_type", ["hierarchical", "sort", "kmeans-steps"])
def test_in_memory_node_suggests_sampling_when_over_budget(bank_csv_path, node_type):
    flowtool.configure(memory=SMALL_BUDGET)
    table = flowtool.load(bank_csv_path)
    with pytest.raises(FlowtoolError, match=r"needs all rows at once, and 6,000 rows.*budget of 500 kB.*\(sample\)"):
        flowtool.node(node_type)(data=table)
    sample = flowtool.node("sample", rows=50)(data=flowtool.node("normalize")(data=table).data).data
    assert not sample.is_out_of_core
    assert len(flowtool.node(node_type)(data=sample).data) == 50


def test_preview_is_in_memory_sample(bank_csv_path):
    full_table = flowtool.load(bank_csv_path)
    flowtool.configure(memory=SMALL_BUDGET)
    preview = flowtool.load(bank_csv_path).preview()
    assert 1000 <= len(preview) < ROW_COUNT / 2
    assert preview.row_ids[-1] > 0.99 * ROW_COUNT
    assert preview.to_pandas().equals(full_table.take(preview.row_ids).to_pandas())
    assert full_table.preview() is full_table


@pytest.mark.parametrize("exception_type", [None, Cancelled, KeyboardInterrupt, FlowtoolError])
def test_temporary_files_are_unlinked_and_closed(bank_csv_path, tmp_path, monkeypatch, exception_type):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    snapshots = []

    def count_handles():
        # On Windows, num_handles includes threads and locks, and a temporary file is listed until it is closed.
        return len(list(tmp_path.iterdir())) if os.name == "nt" else psutil.Process().num_fds()

    def record_snapshot(fraction=None, text=""):
        if text.startswith("Iteration 2"):
            snapshots.append((count_handles(), os.listdir(tmp_path)))  # noqa: PTH208
            if exception_type:
                raise exception_type

    gc.collect()
    initial_handle_count = count_handles()
    with suppress(Cancelled, KeyboardInterrupt, FlowtoolError):
        run_nodes(bank_csv_path, [("kmeans", CLASSIC_PARAMS)], record_snapshot, memory=SMALL_BUDGET)
    gc.collect()
    assert snapshots[0][0] > initial_handle_count
    assert os.name == "nt" or not snapshots[0][1]
    assert count_handles() <= initial_handle_count
    assert not list(tmp_path.iterdir())


def test_cancellation_reaches_functions_without_progress_callback(bank_csv_path):
    def cancel(fraction=None, text=""):
        raise Cancelled

    flowtool.configure(memory=SMALL_BUDGET)
    table = flowtool.load(bank_csv_path)
    with set_cancellation_callback(cancel), pytest.raises(Cancelled):
        number_stats(table, "age")


def test_insufficient_disk_space_is_reported_before_reading(bank_csv_path, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda directory: psutil.disk_usage(directory)._replace(free=100_000))
    flowtool.configure(memory=SMALL_BUDGET)
    with pytest.raises(FlowtoolError, match=r"temporary directory .* 100 kB free"):
        read_path(bank_csv_path, "csv", {})


@pytest.mark.parametrize(
    ("text", "expected"), [("500MB", 5e8), ("1.5 gb", 1.5e9), ("2GiB", 2**31), ("64k", 64e3), (9000, 9e3)]
)
def test_parse_size_accepts_units(text, expected):
    assert store.parse_memory_budget(text) == expected


@pytest.mark.parametrize("text", ["500", "lots", "-1GB", "0MB", "1e9"])
def test_invalid_memory_size_is_rejected(text):
    with pytest.raises(FlowtoolError, match="such as 500MB"):
        flowtool.configure(memory=text)


@pytest.mark.parametrize("row_count", [700, 30_000])
def test_statistics_are_bitwise_equal_for_any_block_count(row_count):
    values = np.random.default_rng(1).lognormal(3, 2, row_count)
    values[::17] = np.nan
    table = Table.from_columns([Column("x", ColumnType.NUMERIC)], [values], np.random.default_rng(2).random(row_count))
    stats = number_stats(table, "x")
    for block_count in 2, 7, 100:
        partitioned = table.split_into_blocks(block_count)
        assert number_stats(partitioned, "x") == stats
        assert compute_standard_deviation(partitioned, "x", stats) == compute_standard_deviation(table, "x", stats)


_FLOAT_STRATEGY = st.floats(allow_nan=False, allow_infinity=False) | st.sampled_from([0.0, -0.0, 1.0, 5e-324, -5e-324])


@given(st.lists(st.lists(_FLOAT_STRATEGY, max_size=9), min_size=1, max_size=5).filter(any))
def test_order_statistics_across_blocks_are_exact(blocks):
    ranking = store.OrderStatistics(
        [[store.CumulativeDistribution(np.array(block, float), None)] for block in blocks], 1, ignore_progress
    )
    sorted_values = sorted(value for block in blocks for value in block)
    assert (
        ranking.find_values_at_weights(
            np.arange(1.0, len(sorted_values) + 1), np.zeros(len(sorted_values), np.intp)
        ).tolist()
        == sorted_values
    )


def test_negative_zero_shares_label_with_zero():
    table = Table.from_columns([Column("x", ColumnType.NUMERIC)], [np.array([-0.0, 0.5, 0.0, 1.5, 0.0, 2.0])])
    for partitioned in table, table.split_into_blocks(3):
        result = flowtool.node("edit-columns", types={"x": "nominal"})(data=partitioned).data
        assert result.schema["x"].labels == ("0", "0.5", "1.5", "2")
        assert result.cells("x").tolist() == [0, 1, 0, 2, 0, 3]


def test_overlapping_blas_limits_restore_thread_count():
    def get_thread_counts():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    initial_counts, first, second = get_thread_counts(), limit_blas_to_one_thread(), limit_blas_to_one_thread()
    first.__enter__()
    with second:
        first.__exit__(None, None, None)
        assert get_thread_counts() <= {1}
    assert get_thread_counts() == initial_counts
