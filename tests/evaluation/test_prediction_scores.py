"""Scores, curves, explanations and their presentation."""

import re

import numpy as np
import pytest

import flowtool
from flowtool import FlowtoolError, FlowtoolWarning, charts, node
from flowtool.charts.supervised import ImportanceChart
from flowtool.data import Column, ColumnType, Role
from flowtool.engine import Context
from flowtool.evaluation.supervised import explain_prediction
from tests.evaluation.conftest import make_table
from tests.evaluation.test_refitting import cross_validate, fit_model

PROBABILITIES = np.array([0.9, 0.8, 0.8, 0.4, 0.3, 0.1])


@pytest.fixture(scope="module")
def scored_table():
    table = make_table([1, 1, 0, 1, 0, 0], probability_no=1 - PROBABILITIES, probability_yes=PROBABILITIES)
    column = Column("prediction", ColumnType.NOMINAL, ("no", "yes"), Role.IGNORED)
    return table.with_column(column, [(PROBABILITIES > 0.5).astype(np.int32)])


@pytest.fixture(scope="module")
def comparison(churn):
    return cross_validate([fit_model(churn, "one-r"), fit_model(churn, "logistic-regression")])


def test_scores_of_prediction_columns(scored_table):
    scores = node("evaluate-predictions")(data=scored_table).scores
    model = scores.models[0]
    assert model.confusion == [[2, 1], [1, 2]]
    assert (model.accuracy, model.kappa, model.mae) == pytest.approx((4 / 6, 1 / 3, 2.1 / 6))
    assert model.auc == pytest.approx([7.5 / 9] * 2)
    assert model.get_curve(1).average_precision == pytest.approx((1 + 2 / 3 + 3 / 4) / 3)
    assert "Correctly Classified Instances           4               66.6667 %" in scores.content
    assert "0.667    0.333    0.667      0.667    0.667      0.333    0.833     0.806     yes" in scores.content
    assert scores.content.endswith(" a b   <-- classified as\n 2 1 | a = no\n 1 2 | b = yes")


def test_costs_set_the_default_threshold(scored_table):
    scores = node("evaluate-predictions")(data=scored_table).scores

    def get_row(**params):
        chart = node("performance-curves", **params)(scores=[scores]).chart
        return chart.threshold, chart.build_rows(chart.threshold)[1][2:]

    assert get_row() == (0.5, ["66.7%", "66.7%", "2"])
    assert get_row(false_negative_cost=3) == (0.25, ["100.0%", "60.0%", "2"])
    assert get_row(false_negative_cost=3, threshold=0.8) == (0.8, ["66.7%", "66.7%", "4"])
    assert get_row(threshold=1) == (1, ["0.0%", "–", "3"])
    with pytest.raises(FlowtoolError, match='no class "maybe"'):
        get_row(positive_class="maybe")


def test_comparison_omits_rows_without_a_class(churn):
    codes = np.where(np.arange(200) % 2, -1, churn.cells("signal") > 55)
    scores = cross_validate([fit_model(make_table(codes, signal=churn.cells("signal")))]).scores.models[0]
    assert scores.total_weight == 100
    assert scores.auc[1] < 0.95 < scores.mean_auc


def test_test_set_gives_same_scores_from_model_table_and_file(churn, tmp_path):
    split = node("split")(data=churn)
    model = fit_model(node("standardize")(data=split.train).data)
    scored = model.predict(split.test).table
    flowtool.save(scored, tmp_path / "scored.csv")
    inputs = {"data": split.test, "model": [model]}, {"data": scored}, {"data": flowtool.load(tmp_path / "scored.csv")}
    results = [node("evaluate-predictions", class_column="y").execute(Context(), ports) for ports in inputs]
    expected = np.mean(scored.cells("prediction") == scored.cells("y"))
    assert [result.scores.models[0].accuracy for result in results] == pytest.approx([expected] * 3)
    assert [result.scores.models[0].mean_auc for result in results] == pytest.approx(
        [results[0].scores.models[0].mean_auc] * 3
    )
    training_fraction = (split.train.cells("y").sum() + 1) / (len(split.train) + 2)
    assert results[0].scores.baseline.predictions[0, 1] == pytest.approx(training_fraction)
    with pytest.warns(FlowtoolWarning, match="Training used 132 rows of these 200"):
        node("evaluate-predictions")(data=churn, model=[model])


def test_class_that_the_model_has_not_seen_counts_as_an_error(churn):
    test_set = make_table([0, 1, 2], ("yes", "no", "left"), signal=[90, 10, 10], noise=[0, 0, 0])
    result = node("evaluate-predictions").execute(Context(), {"data": test_set, "model": [fit_model(churn)]})
    assert result.scores.models[0].confusion == [[1, 0, 0], [0, 1, 0], [1, 0, 0]]


def test_best_model_and_result_columns(comparison):
    assert comparison.scores.best_index == 1
    assert comparison.scores.content.startswith("Logistic Regression is best: AUC 0.9")
    assert comparison.data.schema.names[3:8] == [
        *("fold", "prediction_one_r", "probability_no_one_r", "probability_yes_one_r", "outcome_one_r")
    ]


def test_confusion_cell_selects_its_rows(comparison):
    chart, table = comparison.scores.charts[2], comparison.data
    regions = charts.render_chart_to_pixels(chart, 900, 300).hit_regions
    masks = [charts.evaluate_selection(table, [region.predicate])[0] for region in regions]
    assert [int(mask.sum()) for mask in masks] == np.ravel([m.confusion for m in comparison.scores.models]).tolist()
    assert masks[1].tolist() == ((table.cells("y") == 0) & (table.cells("prediction_one_r") == 1)).tolist()


def test_importance_is_in_terms_of_the_raw_columns(churn):
    scores = cross_validate([fit_model(node("pca")(data=churn).data, "logistic-regression")]).scores.models[0]
    signal, noise = scores.get_importances()
    assert (signal.name, noise.name) == ("signal", "noise")
    assert signal.value > 0.3
    assert abs(noise.value) < 0.03


def test_explanation_of_a_linear_model_is_exact_and_in_original_units(prices):
    table = node("linear-regression")(data=node("standardize")(data=prices).data).data
    explanation = explain_prediction(table, 7)
    design = np.column_stack([prices.cells("area"), prices.cells("age"), np.ones(120)])
    effects = (np.linalg.lstsq(design, prices.cells("y"))[0] * (design[7] - design.mean(axis=0)))[:2]
    by_name = {name: (float(value), effect) for name, value, effect in explanation.contributions}
    assert [*by_name["area"], *by_name["age"]] == pytest.approx(
        [design[7, 0], effects[0], design[7, 1], effects[1]], rel=1e-3
    )
    assert explanation.average + effects.sum() == pytest.approx(table.cells("prediction")[7], rel=1e-3)


EDGE_CASES = {
    "two rows": make_table([0, 1], x=[1, 2]),
    "one class": make_table([0] * 6, ("$a_$", "<b>"), x=range(6)),
    "unlabeled fold": make_table([0, 1, 0, 1, -1, -1], weights=np.array([0.5, 2, 0, 1, 1, 1]), x=range(6)),
    "many classes": make_table(np.arange(60) % 30, tuple(map(str, range(30))), x=range(60)),
    "constant number": make_table([3] * 6, (), x=range(6)),
}


@pytest.mark.parametrize("name", EDGE_CASES)
def test_edge_case_has_text_and_charts(name):
    table = EDGE_CASES[name]
    model = node("zero-r", task="regression" if "number" in name else "auto").fit_model(Context(), table)
    scores = cross_validate([model], folds=min(3, len(table)), shuffle=False).scores
    for chart in *scores.charts, ImportanceChart.from_evaluation(scores):
        rendering = charts.render_chart_to_pixels(chart, 800, 320)
        assert rendering.pixels.min() < rendering.pixels.max()
        assert not re.search(
            r"\bnan\b", " ".join([scores.content, chart.text(), *(r.tooltip for r in rendering.hit_regions)])
        )
