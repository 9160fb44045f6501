"""The best rules of a set of frequent itemsets, in Weka's order."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from flowtool.association.itemsets import FrequentItemsets
from flowtool.utils.parallel import ProgressCallback, split_range
from flowtool.utils.typing import FloatArray, IndexArray, Mask

type Metric = Literal["confidence", "lift", "leverage", "conviction"]

METRICS: tuple[Metric, ...] = "confidence", "lift", "leverage", "conviction"
"""In the order of Weka's -T."""
_SPLITS_PER_CHUNK = 1 << 17
_SIGNIFICANCE_LEVEL = 0.05


def compute_metric(metric: Metric, count: Any, premise_count: Any, consequence_count: Any, total: Any) -> Any:
    """Return `metric` for numbers or arrays of transaction counts, in Weka's order of arithmetic."""
    match metric:
        case "confidence":
            return count / premise_count
        case "lift":
            return count / premise_count / (consequence_count / total)
        case "leverage":
            return count / total - premise_count / total * (consequence_count / total)
        case "conviction":  # Weka adds 1 to the counterexamples, which keeps it finite
            return premise_count * (total - consequence_count) / total / (premise_count - count + 1)


class Rule(NamedTuple):
    premise: tuple[int, ...]
    """Item indices in ascending order, like `consequence`."""
    consequence: tuple[int, ...]
    joint_count: int
    premise_count: int
    consequence_count: int
    transaction_count: int

    @property
    def support(self) -> float:
        return self.joint_count / self.transaction_count

    def compute_metric(self, metric: Metric) -> float:
        counts = self.joint_count, self.premise_count, self.consequence_count, self.transaction_count
        return float(compute_metric(metric, *counts))


@dataclass(frozen=True, eq=False)
class RuleCriteria:
    metric: Metric
    max_rule_count: int
    min_confidence: float = 0
    min_metric: float | None = None
    max_support: float = 1
    pruning: Literal["none", "redundant", "insignificant"] = "none"
    """Unless "none", a rule has one item as its consequence, and is more confident than each rule with one premise
    item fewer. With "insignificant", those differences must pass a G-test with a Bonferroni correction."""
    consequence_items: Mask | None = None
    """If given, a rule's consequence is one of these items."""


class _Candidates(NamedTuple):
    metrics: FloatArray
    nodes: IndexArray
    premise_masks: IndexArray
    premise_counts: IndexArray
    consequence_counts: IndexArray


def find_best_rules(
    itemsets: FrequentItemsets, criteria: RuleCriteria, progress_callback: ProgressCallback
) -> list[Rule]:
    """Return the best rules by falling metric, then falling count, then Weka's order of generation."""
    best = _Candidates(np.empty(0), *np.empty((4, 0), np.int64))
    for nodes, size in _iter_itemset_chunks(itemsets, criteria):
        progress_callback()
        is_full = len(best.metrics) == criteria.max_rule_count
        chunk = _find_candidates(itemsets, nodes, size, criteria, best.metrics[-1] if is_full else -np.inf)
        if len(chunk.nodes):
            merged = _Candidates._make(map(np.concatenate, zip(best, chunk, strict=True)))
            best = _sort_and_truncate(itemsets, merged, criteria)
    items = _get_sorted_items(itemsets, best.nodes, best.premise_masks)
    counts = itemsets.counts[best.nodes], best.premise_counts, best.consequence_counts
    return [
        Rule(
            tuple(item for item, flag in zip(rule_items, flags, strict=True) if flag),
            tuple(
                item for item, flag in zip(rule_items, flags, strict=True) if not flag and item < itemsets.item_count
            ),
            joint_count,
            premise_count,
            consequence_count,
            itemsets.transaction_count,
        )
        for rule_items, flags, joint_count, premise_count, consequence_count in zip(
            *(array.tolist() for array in (*items, *counts)), strict=True
        )
    ]


def _iter_itemset_chunks(itemsets: FrequentItemsets, criteria: RuleCriteria) -> Iterator[tuple[IndexArray, int]]:
    """Yield the nodes of itemsets with two or more items, in chunks of one size, with that size."""
    is_eligible = itemsets.counts <= int(criteria.max_support * itemsets.transaction_count + 0.5)
    for size in range(2, int(itemsets.sizes.max()) + 1):
        nodes = np.flatnonzero(is_eligible & (itemsets.sizes == size))
        for chunk in split_range(len(nodes), max(1, _SPLITS_PER_CHUNK >> size)):
            yield nodes[chunk], size


def _find_candidates(
    itemsets: FrequentItemsets, nodes: IndexArray, size: int, criteria: RuleCriteria, min_metric: float
) -> _Candidates:
    """Return the rules of `nodes` that meet `criteria` and `min_metric`."""
    items, full_mask = itemsets.get_items(nodes, size), (1 << size) - 1
    counts = itemsets.count_subsets(items)
    has_one_consequence = criteria.pruning != "none" or criteria.consequence_items is not None
    consequence_masks = 1 << np.arange(size) if has_one_consequence else np.arange(1, full_mask)
    joint_counts, premise_counts = counts[:, -1:], counts[:, full_mask ^ consequence_masks]
    metrics = compute_metric(
        criteria.metric, joint_counts, premise_counts, counts[:, consequence_masks], itemsets.transaction_count
    )
    is_kept = joint_counts / premise_counts >= criteria.min_confidence
    is_kept &= metrics >= max(min_metric, -np.inf if criteria.min_metric is None else criteria.min_metric)
    if criteria.consequence_items is not None:
        is_kept &= criteria.consequence_items[items]
    rows, splits = np.nonzero(is_kept)
    if criteria.pruning != "none":
        min_statistic = _compute_critical_value(itemsets, size) if criteria.pruning == "insignificant" else None
        is_productive = _test_productivity(counts[rows], consequence_masks[splits], size, min_statistic)
        rows, splits = rows[is_productive], splits[is_productive]
    masks = consequence_masks[splits]
    return _Candidates(
        metrics[rows, splits], nodes[rows], full_mask ^ masks, premise_counts[rows, splits], counts[rows, masks]
    )


def _compute_critical_value(itemsets: FrequentItemsets, size: int) -> float:
    """Return the one-sided G statistic that chance exceeds in none of the rules with `size` items, at the level."""
    # Each frequent itemset of one item fewer could have been extended by any frequent item.
    test_count = np.count_nonzero(itemsets.sizes == size - 1) * np.count_nonzero(itemsets.sizes == 1)
    return NormalDist().inv_cdf(_SIGNIFICANCE_LEVEL / int(test_count)) ** 2


def _test_productivity(
    counts: IndexArray, consequence_masks: IndexArray, size: int, min_statistic: float | None
) -> Mask:
    """Return whether each premise item raises the confidence, given the other premise items of its rule."""
    rows, full_mask = np.arange(len(counts)), (1 << size) - 1
    joint, premise = counts[:, -1], counts[rows, full_mask ^ consequence_masks]
    is_productive = np.ones(len(counts), bool)
    for position in range(size):
        general_mask = full_mask ^ (1 << position)
        general_joint, general_premise = counts[:, general_mask], counts[rows, general_mask & ~consequence_masks]
        is_better = joint * general_premise > general_joint * premise
        if min_statistic is not None:
            other, other_joint = general_premise - premise, general_joint - joint
            log_ratio = (
                _compute_log_likelihood(joint, premise)
                + _compute_log_likelihood(other_joint, other)
                - _compute_log_likelihood(general_joint, general_premise)
            )
            is_better &= 2 * log_ratio > min_statistic
        is_productive &= is_better | (consequence_masks == 1 << position)
    return is_productive


def _compute_log_likelihood(successes: IndexArray, trials: IndexArray) -> FloatArray:
    """Return the maximum log-likelihood of Bernoulli `trials`."""
    terms = np.maximum([successes, trials - successes, trials], 1.0)
    terms *= np.log(terms)
    return np.asarray(terms[0] + terms[1] - terms[2])


def _sort_and_truncate(itemsets: FrequentItemsets, candidates: _Candidates, criteria: RuleCriteria) -> _Candidates:
    # Drop most candidates by the cheap keys, and look up the items of the rest to break ties.
    indices, open_count = np.arange(len(candidates.nodes)), criteria.max_rule_count
    keys: list[NDArray[Any]] = [
        -candidates.metrics,
        -itemsets.counts[candidates.nodes],
        itemsets.sizes[candidates.nodes],
    ]
    accepted = []
    for key in keys:
        if len(indices) > open_count:
            cutoff = np.partition(key[indices], open_count - 1)[open_count - 1]
            accepted.append(indices[key[indices] < cutoff])
            indices, open_count = indices[key[indices] == cutoff], open_count - len(accepted[-1])
    indices = np.concatenate([*accepted, indices])
    items, is_premise = _get_sorted_items(itemsets, candidates.nodes[indices], candidates.premise_masks[indices])
    # Weka orders a set's rules by the consequence's size and items, or for other metrics by the premise's bit mask.
    split_keys = [-is_premise.sum(axis=1), *is_premise.T] if criteria.metric == "confidence" else [*is_premise.T[::-1]]
    order = np.lexsort([*(key[indices] for key in keys), *items.T, *split_keys][::-1])
    return _Candidates._make(array[indices[order[: criteria.max_rule_count]]] for array in candidates)


def _get_sorted_items(itemsets: FrequentItemsets, nodes: IndexArray, masks: IndexArray) -> tuple[IndexArray, Mask]:
    """Return the ascending items of `nodes`, padded with the item count, and whether `masks` select each."""
    sizes = itemsets.sizes[nodes]
    keys = np.full((len(nodes), sizes.max(initial=0)), 2 * itemsets.item_count)
    for size in np.unique(sizes).tolist():
        rows = np.flatnonzero(sizes == size)
        keys[rows, :size] = 2 * itemsets.get_items(nodes[rows], size) + (masks[rows, None] >> np.arange(size) & 1)
    keys.sort(axis=1)
    return keys >> 1, keys & 1 == 1
