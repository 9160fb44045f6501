import json
import threading
from dataclasses import asdict
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from flowtool import FlowtoolError, Table, node, prep
from flowtool.data import Column, ColumnType
from flowtool.engine import Cancelled, Context
from flowtool.errors import FlowtoolWarning
from flowtool.utils.formatting import format_decimal
from tests.tables import make_table, to_approx_rows, to_rows

CHAINS = ["discretize", "nominal-to-binary", "remove-useless", "pca", "discretize nominal-to-binary pca"]


def apply_filters(chain, table):
    for node_type in chain.split():
        table = node(node_type)(data=table).data
    return table


@pytest.mark.parametrize("chain", CHAINS)
def test_model_reproduces_training_clusters_from_raw_rows(chain, customers):
    result = node("kmeans", k=4, method="classic")(data=apply_filters(chain, customers))
    frame = customers.to_pandas().iloc[::-1, ::-1]
    for name in frame.select_dtypes("category"):
        frame[name] = frame[name].cat.reorder_categories(frame[name].cat.categories[::-1])
    applied = result.model.apply(Table.from_pandas(frame))
    np.testing.assert_array_equal(applied.cells("cluster")[::-1], result.data.cells("cluster"))
    assert json.dumps([asdict(step) for step in result.model.steps], allow_nan=False)
    with pytest.raises(FlowtoolError, match='no column "region"'):
        result.model.apply(Table.from_pandas(frame.drop(columns="region")))


@pytest.mark.parametrize("bins", [1, 7, 150])
def test_bins_match_pandas(bins, customers):
    result = node("discretize", bins=bins)(data=customers).data
    edges = [-np.inf, *result.steps[-1].cuts["income"], np.inf]
    np.testing.assert_array_equal(result.cells("income"), pd.cut(customers.cells("income"), edges).codes)


def compute_reference_cuts(values, weights, bins):
    """Compute equal-frequency cut points by scanning the candidates one at a time."""
    totals = pd.Series(weights).groupby(values).sum()
    candidates, value_weights = [(a + b) / 2 for a, b in pairwise(totals.index)], totals.tolist()
    cuts, start = [], 0
    for i in range(len(candidates)):
        target, bin_weight = sum(value_weights[start:]) / (bins - len(cuts)), sum(value_weights[start : i + 1])
        if bin_weight >= target and len(cuts) < bins - 1:
            start = i if i > start and target - (bin_weight - value_weights[i]) < bin_weight - target else i + 1
            cuts.append(candidates[start - 1])
    return sorted({*cuts, *candidates[-1:]}) if len(cuts) < bins - 1 else cuts


@given(st.lists(st.tuples(st.integers(0, 12), st.integers(1, 9)), min_size=1, max_size=30), st.integers(1, 8))
def test_equal_frequency_cuts_match_reference(rows, bins):
    values, weights = np.array(rows).T
    result = node("discretize", bins=bins, equal_frequency=True)(data=make_table(x=values, weights=weights)).data
    assert list(result.steps[-1].cuts["x"]) == compute_reference_cuts(values, weights, bins)


@given(st.floats(-1e100, 1e100), st.floats(0, 1e6) | st.floats(0, 1e-9), st.integers(1, 30))
def test_bin_labels_are_unique(low, width, bins):
    labels = node("discretize", bins=bins)(data=make_table(x=[low, low + width])).data.schema["x"].labels
    assert len(set(labels)) == len(labels)


def test_bin_labels_are_rounded_intervals():
    result = node("discretize", bins=3)(data=make_table(x=[0, 100])).data
    assert result.schema["x"].labels == ("<= 33.33", "(33.33, 66.67]", "> 66.67")


def test_one_hot_avoids_name_collisions_and_zeroes_unseen_labels():
    result = apply_filters("nominal-to-binary", make_table(**{"c": list("abca"), "c=a": [5, 6, 7, 8]}))
    assert result.schema.names == ["c=a_2", "c=b", "c=c", "c=a"]
    replayed = prep.replay_steps(make_table(**{"c=a": [1, 1, 1], "c": ["new", "c", None]}), result.steps)
    assert to_rows(replayed) == [[1, 0, 0, 0], [1, 0, 0, 1], [1, None, None, None]]


@pytest.mark.parametrize("node_type", ["nominal-to-binary", "pca"])
def test_too_many_labels_raise_error(node_type):
    column = Column("code", ColumnType.NOMINAL, tuple(map(str, range(100_000))))
    with pytest.raises(FlowtoolError, match='"code" has 100,000 categories'):
        apply_filters(node_type, Table.from_columns([column], [np.arange(100_000, dtype=np.int32)]))


def test_remove_useless_handles_every_column_type():
    day = pd.to_datetime(["2024-01-01", None] * 600)
    table = make_table(text=[f"t{i}" for i in range(1200)], day=day, empty=np.nan, one=["a", None] * 600, x=range(1200))
    assert apply_filters("remove-useless", table).schema.names == ["x"]


@pytest.mark.parametrize("center_only", [False, True])
def test_weighted_pca_matches_svd_of_repeated_rows(center_only):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(50, 4)) @ rng.normal(size=(4, 4)) + 1e6, columns=list("abcd"))
    weights = rng.integers(1, 4, 50)
    result = node("pca", variance=1, center_only=center_only)(data=Table.from_pandas(frame, weights=weights))
    repeated = frame.loc[frame.index.repeat(weights)]
    left_vectors, singular_values, _ = np.linalg.svd(
        (repeated - repeated.mean()) / (1 if center_only else repeated.std()), False
    )
    np.testing.assert_allclose(
        abs(result.data.to_pandas().to_numpy().repeat(weights, 0)), abs(left_vectors * singular_values), atol=1e-7
    )
    assert result.notes[0] == "Kept 100.0% of the variance in 4 components."
    assert list(result.data.steps[-1].scaled_output_columns) == ["PC1", "PC2", "PC3", "PC4"]


def test_pca_preserves_unselected_columns():
    result = node("pca", columns=["x", "y"], variance=1)(data=make_table(PC1=[0, 0, 1], x=[1, 2, 3], y=[2, 4, 6])).data
    assert result.schema.names == ["PC1", "PC1_2"]
    with pytest.raises(FlowtoolError, match='"y" has an infinite value'):
        prep.replay_steps(make_table(x=[1], y=[np.inf]), result.steps)


@given(st.lists(st.floats() | st.integers(-(10**9), 10**9).map(lambda n: n / 10 ** (n % 9)), max_size=8))
def test_numeric_to_nominal_uses_six_decimals(values):
    result = apply_filters("numeric-to-nominal", make_table(x=np.array(values, float)))
    labels = [None if np.isnan(value) else format_decimal(value, 6).replace("inf", "Infinity") for value in values]
    assert [row[0] for row in to_rows(result)] == labels
    assert list(result.schema["x"].labels) == sorted(set(labels) - {None}, key=float)


def test_imputing_empty_column_warns():
    with pytest.warns(FlowtoolWarning, match='filled with 0 as in Weka: "x"'):
        assert to_rows(apply_filters("replace-missing", make_table(x=[np.nan] * 2, y=[1, np.nan]))) == [[0, 1], [0, 1]]


def test_pca_of_nominal_columns_matches_imputed_one_hot(customers):
    direct, one_hot = (apply_filters(chain, customers) for chain in ("pca", "replace-missing nominal-to-binary pca"))
    assert to_rows(direct) == to_approx_rows(to_rows(one_hot), abs=1e-9)


@pytest.mark.parametrize("weights", [[0.25, 0.25], [0.5, 0.5]])
def test_standardize_accepts_fractional_weights(weights):
    assert to_rows(apply_filters("standardize", make_table(x=[0, 200], weights=weights))) == [[-1], [1]]


@pytest.mark.parametrize("name", ["standardize", "pca"])
@pytest.mark.parametrize("last", [0.1, 0.1 + 1e-15, 0.1001])
def test_fractional_weights_give_unit_variance(name, last):
    weights = [0.2, 0.4, 0.3, last]
    scaled = node(name)(make_table(x=[1, 5, 6, 20], weights=weights)).data
    assert np.average(scaled.cells(scaled.schema[0].name) ** 2, weights=weights) == pytest.approx(1)


def test_pca_cancels_during_eigendecomposition(monkeypatch):
    started, released = threading.Event(), threading.Event()
    monkeypatch.setattr(np.linalg, "eigh", lambda _: (started.set(), released.wait(10)))

    def cancel_if_started(*_):
        if started.is_set():
            raise Cancelled

    with pytest.raises(Cancelled):
        node("pca").execute(Context(cancel_if_started), {"data": make_table(x=[1, 2, 4], y=[3, 1, 2])})
    released.set()
