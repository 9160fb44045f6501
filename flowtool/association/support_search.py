"""Lowering the minimum support until there are enough rules."""

import math
from typing import NamedTuple

from flowtool.association.itemsets import FrequentItemsets, ItemsetMiner, TooManyItemsets
from flowtool.association.rules import Rule, RuleCriteria, find_best_rules
from flowtool.utils.parallel import ProgressCallback

_SUPPORT_LEVELS = 0.9, 0.7, 0.5, 0.3, 0.2, 0.1, 0.05, 0.02, 0.01, 0.005, 0.002, 0.001
_MIN_AUTOMATIC_COUNT = 2
_MAX_AUTOMATIC_ITEMSETS = 250_000
"""Beyond this, each lower level would take seconds and probably exceed the limit."""
_EPSILON = 1e-6


class SearchResult(NamedTuple):
    rules: list[Rule]
    itemsets: FrequentItemsets
    min_support: float
    cycle_count: int


def search_support_levels(
    miner: ItemsetMiner,
    criteria: RuleCriteria,
    min_support: float | None,
    max_size: int | None,
    progress_callback: ProgressCallback,
) -> SearchResult:
    """Mine at `min_support`. If it is None, use the highest level that gives enough rules, or the lowest feasible."""
    result, total = None, miner.transaction_count
    for cycle, support in enumerate(_SUPPORT_LEVELS if min_support is None else [min_support], 1):
        min_count = max(math.ceil(support * total - _EPSILON), _MIN_AUTOMATIC_COUNT if min_support is None else 1)
        progress_callback((cycle - 1) / len(_SUPPORT_LEVELS))
        try:
            itemsets = miner.mine(min_count, max_size)
        except TooManyItemsets:
            if result and result.rules:
                break
            raise
        result = SearchResult(find_best_rules(itemsets, criteria, progress_callback), itemsets, support, cycle)
        has_enough_rules = len(result.rules) == criteria.max_rule_count
        if has_enough_rules or min_count == _MIN_AUTOMATIC_COUNT or len(itemsets.counts) > _MAX_AUTOMATIC_ITEMSETS:
            break
    assert result
    return result


def search_like_weka(
    miner: ItemsetMiner,
    criteria: RuleCriteria,
    min_support: float,
    step: float,
    max_size: int | None,
    progress_callback: ProgressCallback,
) -> SearchResult:
    """Lower the support from 1 by `step` down to `min_support`, with the floating-point drift of Weka's Apriori.

    The result's `min_support` is the one that Weka prints, which after a shorter last step is not the one it used.
    """
    total, cycle_count, itemsets, rules = miner.transaction_count, 0, None, list[Rule]()
    lower_bound = max(min_support, 1 / total)
    support = max(1 - step, lower_bound)
    while itemsets is None or (
        len(rules) < criteria.max_rule_count and lower_bound - support < _EPSILON and round(support * total) >= 1
    ):
        progress_callback(max(0, 1 - support))
        min_count = int(support * total + 0.5)
        if itemsets is None or min_count != itemsets.min_count:
            itemsets = miner.mine(min_count, max_size)
            rules = find_best_rules(itemsets, criteria, progress_callback)
        support = support - step if support == lower_bound or support - step > lower_bound else lower_bound
        cycle_count += 1
    return SearchResult(rules, itemsets, support + step, cycle_count)
