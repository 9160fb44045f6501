import re

import pytest

from tests.learn.weka_cases import assert_predictions_match, parametrize_cases


def split_into_words_and_numbers(text):
    words = text.replace("=", " ").split()
    return [float(word) if re.fullmatch(r"-?[\d.]+(e-?\d+)?", word) and word[-1] != "." else word for word in words]


@parametrize_cases("zero-r", "one-r", "naive-bayes", "knn", "logistic-regression", "linear-regression")
def test_predictions_and_text_match_weka(case):
    result = case.fit()
    assert_predictions_match(case, result)
    if expected_text := case.expected.get("model_text"):
        actual = split_into_words_and_numbers(result.model.format_report())
        assert actual == pytest.approx(split_into_words_and_numbers(expected_text), abs=1.5e-4)
