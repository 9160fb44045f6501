"""The nodes and settings that exist for Weka's flows. The expected row orders were recorded from Weka 3.9.7."""

import numpy as np
import pytest

import flowtool
from flowtool import FlowtoolError, node
from flowtool.charts import render_png
from flowtool.engine import Context


@pytest.fixture(scope="module")
def table():
    rows = [[str(i), str(i % 4), "a" if i % 7 == 0 else "c" if i % 3 == 0 else "b"] for i in range(23)]
    return node("data-grid", rows=[["i", "j", "c"], *rows], roles={"i": "feature", "c": "class"})().data


@pytest.mark.parametrize(
    ("params", "expected"),
    [
        ({}, "5 1 22 12 0 16 4 12 21 13 4 4 18 3 20 3 0 16 18 19 0 14 7"),
        ({"seed": 3, "percent": 50, "replace": False}, "2 13 21 9 12 0 17 1 6 4 10"),
        ({"seed": 3, "percent": 50, "replace": False, "invert": True}, "18 19 16 3 14 5 20 7 8 15 22 11"),
        ({"by_class": True, "balance": 0}, "14 0 7 7 22 20 13 17 17 19 8 19 1 10 22 5 11 3 3 18 9 9 15"),
        ({"by_class": True, "seed": 3, "percent": 50, "replace": False}, "0 21 14 4 1 13 3 15 12"),
    ],
)
def test_resample_draws_wekas_rows(table, params, expected):
    assert node("resample", **params)(table).data.cells("i").tolist() == list(map(float, expected.split()))


def test_resample_refuses_more_rows_than_there_are(table):
    with pytest.raises(FlowtoolError, match="cannot exceed 100%"):
        node("resample", percent=150, replace=False)(table)


def test_shuffle_gives_wekas_order(table):
    assert node("shuffle")(table).data.cells("i").tolist()[:8] == [1, 17, 9, 14, 13, 18, 12, 5]


@pytest.mark.parametrize("label", ["c", "last", "/3"])
def test_picked_class_swaps_with_the_first(table, label):
    output = node("pick-class-value", label=label)(table).data
    assert output.schema["c"].labels == ("c", "b", "a")
    assert output.to_pandas()["c"].tolist() == table.to_pandas()["c"].tolist()


def test_saved_model_keeps_the_order_of_classes_and_columns(table, tmp_path):
    picked = node("pick-class-value", label="c")(table).data
    data = node("select-attributes", method="correlation", reorder=True).execute(Context(), {"data": picked}).data
    model = node("naive-bayes").execute(Context(), {"data": data}).model
    model.save(tmp_path / "model.json")
    loaded = flowtool.load_model(tmp_path / "model.json")
    assert (loaded.steps[-1].order, loaded.class_column.labels) == (("j", "i"), ("c", "b", "a"))
    assert loaded.apply(table).cells("probability_c") == pytest.approx(model.apply(data).cells("probability_c"))


def test_cross_validation_without_refit_warns_of_the_leak(table):
    sample = node("resample", percent=300)(table).data
    model = node("knn", k=1).execute(Context(), {"data": sample}).model
    refitted, leaking = (
        node("cross-validate", refit=refit).execute(Context(), {"model": [model]}) for refit in (True, False)
    )
    assert (len(refitted.data), refitted.warnings, len(leaking.data)) == (23, (), 69)
    assert "Resample" in leaking.warnings[0]
    assert leaking.scores.models[0].accuracy > 0.9 > 0.7 > refitted.scores.models[0].accuracy


def test_learning_curve_never_trains_on_the_predicted_row(table):
    model = node("knn", k=1, columns=["i"]).execute(Context(), {"data": table}).model
    result = node("learning-curve", shuffle=False, window=1)(model)
    classes, predictions = (result.data.cells(name) for name in ("c", "prediction"))
    assert predictions[1:20].tolist() == classes[:19].tolist()
    assert next(iter(result.chart.scores.values())).tolist() == (classes == predictions).tolist()
    assert render_png(result.chart).startswith(b"\x89PNG")


def test_decision_boundary_lies_at_the_trees_threshold(table):
    data = node("formula", name="c", expression='if(i < 8, "low", "high")')(table).data
    model = node("decision-tree", columns=["i", "j"]).execute(Context(), {"data": data}).model
    chart = node("decision-boundary")(model, data).chart
    x = np.linspace(*chart.extent[:2], len(chart.grid_codes))
    assert chart.axis_names == ("i", "j")
    assert x[chart.grid_codes[0] == chart.labels.index("low")].max() == pytest.approx(7, abs=0.2)
    assert render_png(chart).startswith(b"\x89PNG")


@pytest.mark.parametrize("estimator", ["kernel", "bins"])
def test_naive_bayes_estimator_fits_two_peaks_and_is_saved(tmp_path, estimator):
    rows = [[str(i + 400 * (i % 3)), "middle" if i % 3 == 1 else "outer"] for i in range(60)]
    data = node("data-grid", rows=[["x", "c"], *rows], roles={"x": "feature", "c": "class"})().data
    result = node("naive-bayes", estimator=estimator).execute(Context(), {"data": data})
    assert result.data.cells("prediction").tolist() == data.cells("c").tolist()
    result.model.save(tmp_path / "model.json", include_rows=estimator == "kernel")
    loaded = flowtool.load_model(tmp_path / "model.json")
    assert loaded.apply(data).cells("probability_outer") == pytest.approx(result.data.cells("probability_outer"))
    assert "Naive Bayes" in loaded.format_report()


@pytest.mark.parametrize(
    ("quotes", "expected"), [("double", ["'a'", "b"]), ("single", ["a", '"b"']), ("both", ["a", "b"])]
)
def test_csv_quotes_setting_selects_the_enclosing_characters(tmp_path, quotes, expected):
    (tmp_path / "rows.csv").write_text("x,t\n1,'a'\n2,\"b\"\n")
    assert flowtool.load(tmp_path / "rows.csv", quotes=quotes).to_pandas()["t"].tolist() == expected
