"""Association rules: Weka's results, a brute-force comparison, the defaults and the limits."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flowtool import FlowtoolError, association, node
from flowtool.association.rules import METRICS, compute_metric
from flowtool.engine import Cancelled, Context
from flowtool.utils.parallel import ignore_progress
from tests.association.baskets import find_rules, make_flag_table, make_planted_baskets
from tests.learn.weka_cases import parametrize_cases


@parametrize_cases("association-rules")
def test_matches_weka(case):
    result, expected = case.fit(), case.expected
    if "model_text" in expected:
        assert result.chart.text() == expected["model_text"]
        return
    frame = result.data.to_pandas()
    assert frame[["premise", "consequence", "premise_count", "count"]].values.tolist() == [
        [", ".join(rule["premise"]), ", ".join(rule["consequence"]), rule["premise_count"], rule["count"]]
        for rule in expected["rules"]
    ]
    assert list(frame["confidence"]) == pytest.approx([rule["confidence"] for rule in expected["rules"]], abs=1e-9)
    assert result.chart.min_support == pytest.approx(expected["min_support"], abs=1e-9)


def enumerate_rules(matrix, min_count, metric):
    """Return every rule of the boolean `matrix` [transaction, item], in Weka's order."""
    rules = []
    for size in range(2, matrix.shape[1] + 1):
        for items in combinations(range(matrix.shape[1]), size):
            if (count := matrix[:, items].all(axis=1).sum()) < min_count:
                continue
            if metric == "confidence":
                consequences = [subset for length in range(1, size) for subset in combinations(items, length)]
            else:
                consequences = [tuple(i for b, i in enumerate(items) if ~m >> b & 1) for m in range(1, 2**size - 1)]
            for consequence in consequences:
                premise = tuple(item for item in items if item not in consequence)
                counts = (matrix[:, side].all(axis=1).sum() for side in (premise, consequence))
                rules.append((premise, consequence, count, *counts, len(matrix)))
    return sorted(rules, key=lambda rule: (-compute_metric(metric, *rule[2:]), -rule[2]))


@settings(max_examples=25)
@given(st.integers(0, 999), st.sampled_from([3, 9, 150]), st.sampled_from(METRICS), st.integers(1, 300))
def test_rules_equal_brute_force(seed, row_count, metric, rule_count):
    generator = np.random.default_rng(seed)
    matrix, min_count = generator.random((row_count, 6)) < generator.random(6) + 0.2, 1 + row_count // 5
    itemsets = association.ItemsetMiner(*np.nonzero(matrix), *matrix.shape, ignore_progress).mine(min_count)
    rules = association.find_best_rules(itemsets, association.RuleCriteria(metric, rule_count), ignore_progress)
    assert rules == enumerate_rules(matrix, min_count, metric)[:rule_count]


def test_defaults_find_only_planted_rules():
    result = find_rules(make_flag_table(make_planted_baskets()))
    assert {result.chart.format_rule(rule) for rule in result.chart.rules} == {
        "item30 → item31",
        "item31 → item30",
        "item40 → item41",
        "item41 → item40",
    }
    assert not result.warnings


def test_independent_items_give_no_rule():
    result = find_rules(make_flag_table(np.random.default_rng(0).random((300, 8)) < 0.4))
    assert len(result.data) == 0
    assert "No rule is stronger than chance" in result.warnings[0]


def test_rules_of_a_small_table_are_not_tested():
    chart = find_rules(make_flag_table(np.array([[1, 1, 0], [1, 1, 1], [0, 0, 1], [1, 0, 1]], bool))).chart
    assert list(map(chart.format_rule, chart.rules)) == ["item0 → item1", "item1 → item0"]


def test_consequence_column_restricts_rules(customers):
    rules = find_rules(customers, consequence_column="pep").data.to_pandas()
    assert set(rules["consequence"]) <= {f"pep={label}" for label in customers.schema["pep"].labels}
    assert len(rules) > 0


@pytest.mark.parametrize("min_count", [30, 1500, 6000])
def test_itemsets_of_rare_and_common_items_equal_brute_force(min_count):
    matrix = np.random.default_rng(0).random((20_000, 7)) < [0.05, 0.2, 0.24, 0.3, 0.6, 0.8, 0.9]
    itemsets = association.ItemsetMiner(*np.nonzero(matrix), *matrix.shape, ignore_progress).mine(min_count)
    counts = {
        tuple(sorted(itemsets.get_items(np.array([index]), size)[0].tolist())): itemsets.counts[index]
        for index, size in enumerate(itemsets.sizes.tolist())
    }
    all_counts = {
        items: matrix[:, items].all(axis=1).sum() for size in range(8) for items in combinations(range(7), size)
    }
    assert counts == {items: count for items, count in all_counts.items() if count >= min_count}


@pytest.mark.parametrize(
    ("column_count", "params"), [(40, {"weka_options": "-M 0.1"}), (300, {"min_support": 0.5}), (2000, {})]
)
def test_too_many_itemsets_are_refused(column_count, params):
    with pytest.raises(FlowtoolError, match="too many frequent itemsets"):
        find_rules(make_flag_table(np.ones((4, column_count), bool)), **params)


def test_search_can_be_cancelled(customers):
    def cancel_search(fraction=None, text=""):
        if fraction:
            raise Cancelled

    with pytest.raises(Cancelled):
        node("association-rules").execute(Context(cancel_search), {"data": customers})


def test_unsupported_weka_option_is_rejected():
    with pytest.raises(FlowtoolError, match=r"-S 0\.05"):
        node("association-rules", weka_options="weka.associations.Apriori -S 0.05")
