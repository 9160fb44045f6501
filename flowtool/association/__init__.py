"""Frequent itemsets and association rules: arrays in, arrays out."""

lazy from flowtool.association.itemsets import FrequentItemsets, ItemsetMiner, TooManyItemsets
lazy from flowtool.association.rules import Rule, RuleCriteria, find_best_rules
lazy from flowtool.association.support_search import SearchResult, search_like_weka, search_support_levels

__all__ = [
    "FrequentItemsets",
    "ItemsetMiner",
    "Rule",
    "RuleCriteria",
    "SearchResult",
    "TooManyItemsets",
    "find_best_rules",
    "search_like_weka",
    "search_support_levels",
]
