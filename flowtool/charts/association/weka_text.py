"""Association rules in the text layout of Weka's Apriori, which is never translated."""

from collections.abc import Sequence
from decimal import ROUND_HALF_UP, Decimal

import numpy as np

from flowtool.association.itemsets import FrequentItemsets
from flowtool.association.rules import METRICS, Metric, Rule, RuleCriteria
from flowtool.association.support_search import SearchResult
from flowtool.utils.formatting import escape_control_characters

_MAX_LISTED_ITEMSETS = 10_000
_ABBREVIATIONS = {"confidence": "conf", "lift": "lift", "leverage": "lev", "conviction": "conv"}


def format_apriori_text(
    result: SearchResult,
    criteria: RuleCriteria,
    item_names: Sequence[str],
    *,
    is_weka_search: bool,
    lists_itemsets: bool,
) -> str:
    itemsets, names = result.itemsets, [escape_control_characters(name) for name in item_names]
    if itemsets.sizes.max() < 2:
        return "No large itemsets and rules found!"  # not translated
    metric, threshold = (
        ("confidence", criteria.min_confidence)
        if criteria.min_metric is None
        else (criteria.metric, criteria.min_metric)
    )
    min_count = int(result.min_support * itemsets.transaction_count + 0.5) if is_weka_search else itemsets.min_count
    support = _format_number(result.min_support) if is_weka_search else f"{result.min_support:g}"
    lines = [  # not translated
        "Apriori\n=======\n",
        f"Minimum support: {support} ({min_count} instances)",
        f"Minimum metric <{metric}>: {_format_number(threshold)}",
        f"Number of cycles performed: {result.cycle_count}",
        "\nGenerated sets of large itemsets:",
        *_format_itemsets(itemsets, criteria, names, lists_itemsets),
        "\nBest rules found:\n",
    ]
    number_width = len(str(criteria.max_rule_count))
    for number, rule in enumerate(result.rules, 1):
        premise, consequence = (" ".join(names[item] for item in side) for side in (rule.premise, rule.consequence))
        if criteria.consequence_items is not None and is_weka_search:
            metrics = f"conf:({_format_number(rule.compute_metric('confidence'))})"
        else:
            metrics = " ".join(_format_metric(rule, metric, metric == criteria.metric) for metric in METRICS)
        lines.append(
            f"{number:{number_width}}. {premise} {rule.premise_count} ==> {consequence} {rule.joint_count}    {metrics}"
        )
    return "\n".join(lines).rstrip()


def _format_itemsets(
    itemsets: FrequentItemsets, criteria: RuleCriteria, names: Sequence[str], lists_itemsets: bool
) -> list[str]:
    lines = []
    for size in range(1, int(itemsets.sizes.max()) + 1):
        nodes = np.flatnonzero(itemsets.sizes == size)
        items, level = np.sort(itemsets.get_items(nodes, size)), size
        if criteria.consequence_items is not None:  # Weka counts the itemsets with a class, and leaves it out of L(k)
            has_class = criteria.consequence_items[items].any(axis=1)
            nodes, items, level = nodes[has_class], items[has_class], size - 1
        if level and len(nodes):
            lines.append(f"\nSize of set of large itemsets L({level}): {len(nodes)}")  # not translated
            if lists_itemsets:
                lines.append(f"\nLarge Itemsets L({level}):")  # not translated
                for row in np.lexsort(items.T[::-1])[:_MAX_LISTED_ITEMSETS].tolist():
                    lines.append(f"{' '.join(names[item] for item in items[row])} {itemsets.counts[nodes[row]]}")
                lines += ["…"] * (len(nodes) > _MAX_LISTED_ITEMSETS)
    return lines


def _format_metric(rule: Rule, metric: Metric, is_ranking_metric: bool) -> str:
    value = rule.compute_metric(metric)
    text = f"{_ABBREVIATIONS[metric]}:({_format_number(value)})"
    text += f" [{int(value * rule.transaction_count)}]" * (metric == "leverage")
    return f"<{' ' * (metric != 'confidence')}{text}>" if is_ranking_metric else text


def _format_number(value: float) -> str:
    return str(Decimal(value).quantize(Decimal("0.01"), ROUND_HALF_UP)).rstrip("0").removesuffix(".")
