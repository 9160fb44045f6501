import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import flowtool
from flowtool import FlowtoolWarning, Table, node, prep
from flowtool.engine import Context
from tests.tables import assert_tables_equal, make_table

DISTRIBUTIONS = {
    "gaussian": lambda rng, shape: rng.normal(50, 10, shape),
    "lognormal": lambda rng, shape: rng.lognormal(5, 1, shape),
    "negated lognormal": lambda rng, shape: -rng.lognormal(5, 1, shape),
    "zero-inflated": lambda rng, shape: rng.lognormal(5, 1, shape) * (rng.random(shape) < 0.3),
    "sparse": lambda rng, shape: rng.lognormal(5, 1, shape) * (rng.random(shape) < 0.03),
    "counts": lambda rng, shape: rng.poisson(0.3, shape).astype(float),
    "saturated": lambda rng, shape: np.minimum(rng.integers(6, 40, shape), 12.0),
}


def remove_outliers(values, **params):
    table = Table.from_pandas(pd.DataFrame(values).add_prefix("x"))
    return node("remove-outliers", **params).execute(Context(), {"data": table})


def find_removed_rows(values, **params):
    return np.setdiff1d(np.arange(len(values)), remove_outliers(values, **params).outputs["data"].row_ids).tolist()


@pytest.mark.parametrize("shape", [(200, 5), (200, 100), (5000, 40)])
@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
def test_default_removes_at_most_one_percent_of_clean_tables_on_average(distribution, shape):
    tables = (DISTRIBUTIONS[distribution](np.random.default_rng(seed), shape) for seed in range(4))
    assert np.mean([len(find_removed_rows(values)) for values in tables]) <= shape[0] / 100


@pytest.mark.parametrize("typo_count", [1, 20])
@pytest.mark.parametrize("typo", [999999, -999999])
@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
def test_default_removes_typos(distribution, typo, typo_count):
    values = DISTRIBUTIONS[distribution](np.random.default_rng(0), (2000, 1))
    values[:typo_count] = typo
    assert find_removed_rows(values) == list(range(typo_count))


def test_larger_typo_does_not_mask_smaller_one():
    assert find_removed_rows(np.array([999999, 999, -999, *range(20, 80)], float)) == [0, 1, 2]


@pytest.mark.parametrize(("age", "expected"), [(145, []), (146, [0])])
def test_gap_threshold_is_factor_times_previous_deviation(age, expected):
    assert find_removed_rows(np.array([age, 45, *range(20, 71)], float)) == expected


def test_detached_group_above_five_percent_is_kept():
    assert find_removed_rows(np.array([*range(94), *range(5000, 5006)], float)) == []


@pytest.mark.parametrize(
    ("name", "expected"),
    [("bank-loans", 0), ("credit-cards", 0), ("mall", 0), ("marketing", 1), ("telco", 0), ("wholesale", 0)],
)
def test_default_removed_row_count_on_customer_files(shared_directory, name, expected):
    table = flowtool.load(shared_directory / "segments" / "customers" / f"{name}.csv")
    assert len(table) - len(node("remove-outliers")(data=table).data) == expected


@pytest.mark.parametrize("method", ["iqr", "z-score"])
def test_explicit_method_matches_pandas(method):
    frame = pd.DataFrame(np.random.default_rng(0).standard_t(2, (501, 2)), columns=["x", "y"])
    frame.loc[::9, "x"] = np.nan
    low, high = (frame.quantile(0.25), frame.quantile(0.75)) if method == "iqr" else (frame.mean(), frame.mean())
    margin = 2 * (high - low if method == "iqr" else frame.std())
    expected = frame.index[((frame < low - margin) | (frame > high + margin)).any(axis=1)]
    assert find_removed_rows(frame.to_numpy(), method=method, factor=2) == expected.tolist()
    capped = node("remove-outliers", method=method, factor=2, action="cap")(data=Table.from_pandas(frame)).data
    pd.testing.assert_frame_equal(capped.to_pandas(), frame.clip(low - margin, high + margin, axis=1))


@pytest.mark.parametrize("method", ["gap", "iqr"])
def test_rare_flag_is_kept_and_infinity_is_removed(method):
    result = node("remove-outliers", method=method)(data=make_table(flag=[1] + [0] * 29, x=[*range(29), np.inf]))
    assert result.data.row_ids.tolist() == list(range(29))
    assert '"flag"' in result.notes[-1]


def test_removal_of_more_than_five_percent_warns():
    assert not remove_outliers(np.array([*range(95), *[5000] * 5], float), method="iqr").warnings
    with pytest.warns(FlowtoolWarning, match="6% of the rows were removed"):
        node("remove-outliers", method="iqr")(data=make_table(x=[*range(94), *[5000] * 6]))


def test_cap_keeps_rows_and_original_values_can_be_restored():
    table = make_table(x=[999999, -np.inf, np.nan, *range(60)])
    result = node("remove-outliers", action="cap")(data=table)
    assert_array_equal(result.data.cells("x"), [59, 0, np.nan, *range(60)])
    assert result.notes[0] == "Capped values in 2 rows of 63."
    assert_array_equal(prep.restore_original_values(result.data).cells("x"), table.cells("x"))


def test_saved_model_caps_new_rows(tmp_path):
    table = make_table(x=[999999, *range(30), *range(100, 130)], unused=list(range(61)))
    capped = node("remove-outliers", action="cap")(data=table).data
    node("kmeans", k=2, columns=["x"])(data=capped).model.save(tmp_path / "model.json")
    model = flowtool.load_model(tmp_path / "model.json")
    assert model.steps == (prep.CapStep({"x": (0, 129)}),)
    distances = model.apply(make_table(x=[5000, 129, -70, 0]), distances=True).cells("distance")
    assert_array_equal(distances[::2], distances[1::2])


@pytest.mark.parametrize(("params", "removed_count"), [({}, 3), ({"factor": 10}, 2), ({"method": "z-score"}, 1)])
def test_version_1_flow_keeps_its_rows(tmp_path, params, removed_count):
    entry = {"id": "outliers", "type": "remove-outliers", "params": params}
    document = {"format": "flowtool-flow", "version": 1, "nodes": [entry], "links": []}
    (path := tmp_path / "flow.json").write_text(json.dumps(document), encoding="utf-8")
    table = make_table(x=[*range(97), 230, 600, 2000])
    assert len(node("remove-outliers")(data=table).data) == 100
    assert len(flowtool.Flow.load(path)["outliers"](data=table).data) == 100 - removed_count


def test_cap_is_independent_of_blocks():
    table, cap_values = make_table(x=[999999, *range(60)]), node("remove-outliers", action="cap")
    assert_tables_equal(cap_values(data=table.split_into_blocks(3)).data, cap_values(data=table).data)
