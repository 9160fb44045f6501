import re

import numpy as np
import pytest

import flowtool
from flowtool import FlowtoolError, node
from flowtool.engine import Context
from tests.learn.weka_cases import SYNTHETIC_DIRECTORY, assert_predictions_match, load_cases, parametrize_cases

WEATHER_ID3_TEXT = """Id3


outlook = sunny
|  humidity = high: no
|  humidity = normal: yes
outlook = overcast: yes
outlook = rainy
|  windy = TRUE: no
|  windy = FALSE: yes"""


def round_long_numbers(text):
    return re.sub(r"-?\d+\.\d+(E-?\d+)?", lambda number: f"{round(float(number[0]), 7) + 0:.7f}", text)


@parametrize_cases("j48")
def test_j48_matches_weka(case):
    result = case.fit()
    assert result.model.format_report() == case.expected["model_text"]
    assert_predictions_match(case, result)


@parametrize_cases("adaboost")
def test_adaboost_matches_weka(case):
    result = case.fit()
    assert_predictions_match(case, result)
    if "model_text" in case.expected:
        assert round_long_numbers(result.model.format_report()) == round_long_numbers(case.expected["model_text"])


@parametrize_cases("random-forest")
def test_forest_is_as_accurate_as_wekas(case):
    table = case.load_table()
    model = case.create_node().fit_model(Context(), table)
    scores = node("cross-validate", folds=10, seed=1)(data=table, model=[model]).scores.models[0]
    assert scores.accuracy > case.expected["cv_accuracy"] - 0.02


@pytest.mark.parametrize("case", [c for c in load_cases("j48") if c.id == "j48-weather-nominal"], ids=lambda c: c.id)
def test_id3_gives_quinlans_tree(case):
    model = node("decision-tree", weka_options="weka.classifiers.trees.Id3")(data=case.load_table()).model
    assert model.format_report() == WEATHER_ID3_TEXT


def test_laplace_smoothing_adds_one_row_to_each_class():
    table = flowtool.load(SYNTHETIC_DIRECTORY / "subscribers.arff", roles={"status": "class"})
    model = node("decision-tree", weka_options="-A -M 1000").fit_model(Context(), table)
    codes = table.cells("status")
    counts = np.bincount(codes[codes >= 0]) + 1
    assert model.compute_predictions(table)[0] == pytest.approx(counts / counts.sum())


@pytest.mark.parametrize(
    ("node_type", "options", "flag"),
    [("adaboost", "-Q", "-Q"), ("adaboost", "-W weka.classifiers.lazy.IBk", "IBk"), ("random-forest", "-N 3", "-N")],
)
def test_unsupported_option_is_refused(node_type, options, flag):
    with pytest.raises(FlowtoolError, match=flag):
        node(node_type, weka_options=options)
