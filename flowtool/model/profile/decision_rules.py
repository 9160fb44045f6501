"""Short decision rules for each segment, with their precision and coverage."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from typing import NamedTuple

import numpy as np

from flowtool.data.value_formatting import format_percent, truncate_text
from flowtool.language import tr
from flowtool.model.profile.column_statistics import NominalStatistics, NumericStatistics
from flowtool.model.profile.decision_tree import DecisionPath, DecisionTreeBuilder
from flowtool.model.profile.stratified_sample import StratifiedSample
from flowtool.utils.formatting import format_count
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import FloatArray, Mask

_MAX_RULES_PER_SEGMENT = 3
_MIN_ROWS_FOR_HOLDOUT = 150
_HOLDOUT_FRACTION = 1 / 3
_MAX_PRECISION_LOSS = 0.02
"""Conditions are pruned while the rule's precision falls by no more than this."""
_MIN_COVERAGE_GAIN = 0.06
"""The fraction of the segment that a rule must add, net of its false positives."""
_MIN_ADDED_ROWS = 8
"""The net number of rows that each rule after the first must add, since fewer may be due to chance."""


@dataclass(frozen=True)
class DecisionRule:
    conditions: DecisionPath
    precision: float
    """The fraction of the matching test rows that are in the segment. NaN if no row matches."""
    coverage: float
    """The fraction of the segment's test rows that match the conditions (recall)."""
    match_count: int
    """The number of test rows that match the conditions."""

    def __str__(self) -> str:
        return reduce(lambda a, b: tr("{first} and {second}", first=a, second=b), map(str, self.conditions))

    def format_sentence(self, segment_name: str) -> str:
        return tr("If {conditions}, then {segment}", conditions=str(self), segment=truncate_text(segment_name, 80))

    @property
    def score_text(self) -> str:
        if not self.match_count:
            return tr("no test row matches it")
        return tr(
            "right for {precision} of {rows}, covers {coverage} of the segment",
            precision=format_percent(self.precision),
            rows=format_count(self.match_count, "row"),
            coverage=format_percent(self.coverage),
        )


class RuleSet(NamedTuple):
    by_segment: Mapping[int, tuple[DecisionRule, ...]]
    accuracy: float = math.nan
    """The fraction of test rows for which the most precise matching rule predicts the correct segment."""
    test_row_count: int = 0
    uses_holdout: bool = False
    """Whether the test rows were excluded from fitting the trees."""

    @property
    def accuracy_text(self) -> str:
        accuracy = format_percent(self.accuracy)
        row_count_text = format_count(self.test_row_count, "row")
        if not any(self.by_segment.values()):
            return tr("No short rule tells the segments apart.")
        if self.uses_holdout:
            return tr(
                "Together the rules find the right segment for {accuracy} of {rows} that they were not fitted on.",
                accuracy=accuracy,
                rows=row_count_text,
            )
        return tr(
            "Together the rules find the right segment for {accuracy} of the {rows} that they were fitted on. "
            "There are too few rows to hold some out, so expect less on new ones.",
            accuracy=accuracy,
            rows=row_count_text,
        )

    @property
    def notes(self) -> list[str]:
        """The footnotes for a table of the rules."""
        legend = tr(
            "Precision: of the rows that meet a rule, the share that is in its segment. "
            "Coverage: the share of the segment that meets it."
        )
        return [self.accuracy_text, legend] if any(self.by_segment.values()) else [self.accuracy_text]


def fit_decision_rules(
    sample: StratifiedSample,
    statistics: Sequence[NumericStatistics | NominalStatistics],
    segment_indices: Sequence[int],
    progress_callback: ProgressCallback,
) -> RuleSet:
    """Fit each segment's rules on the columns of `statistics`, and score them on held-out rows if there are enough."""
    if not statistics or not segment_indices or (sample.labels == sample.labels[:1]).all():
        return RuleSet({})
    uses_holdout = len(sample.labels) >= _MIN_ROWS_FOR_HOLDOUT
    is_test = _select_holdout_rows(sample) if uses_holdout else np.ones(len(sample.labels), bool)
    is_train = ~is_test if uses_holdout else is_test
    values_by_column = {stats.column.name: sample.original_table.cells(stats.column.name) for stats in statistics}
    progress_callback()
    tree_builder = DecisionTreeBuilder(
        statistics, [values[is_train] for values in values_by_column.values()], sample.weights[is_train]
    )
    train_weights = sample.weights * is_train
    test_weights = sample.weights * is_test

    @cache
    def evaluate_path(path: DecisionPath) -> Mask:
        return (
            path[0].evaluate(values_by_column[path[0].column.name])
            if len(path) == 1
            else evaluate_path(path[:1]) & evaluate_path(path[1:])
        )

    rules_by_segment, scored_rules = {}, []
    for segment in segment_indices:
        progress_callback()
        in_segment = sample.labels == segment
        paths = (
            _prune_and_select_rule_paths(
                tree_builder.find_leaf_paths(in_segment[is_train]), evaluate_path, in_segment, train_weights
            )
            if in_segment[is_train].any()
            else []
        )
        scored_rules += [
            (_compute_weighted_fraction(in_segment, evaluate_path(path), train_weights), segment, evaluate_path(path))
            for path in paths
        ]
        rules_by_segment[segment] = tuple(
            DecisionRule(
                path,
                _compute_weighted_fraction(in_segment, matches, test_weights),
                _compute_weighted_fraction(matches, in_segment, test_weights),
                int((matches & is_test).sum()),
            )
            for path, matches in zip(paths, map(evaluate_path, paths), strict=True)
        )
        evaluate_path.cache_clear()
    predictions = np.full(len(is_test), -1)
    for _, segment, matches in sorted(scored_rules, key=lambda rule: rule[0]):
        predictions[matches] = segment
    is_scored = is_test & np.isin(sample.labels, segment_indices)
    return RuleSet(
        rules_by_segment,
        _compute_weighted_fraction(predictions == sample.labels, is_scored, test_weights),
        int(is_scored.sum()),
        uses_holdout,
    )


def _select_holdout_rows(sample: StratifiedSample) -> Mask:
    """Select a third of each segment. Duplicates of a row have the same random key, so they stay together."""
    keys = sample.labels + sample.random_keys
    _, key_indices, duplicate_counts = np.unique(keys, return_inverse=True, return_counts=True)
    segment_sizes = np.bincount(sample.labels)
    ranks = duplicate_counts.cumsum()[key_indices] - (segment_sizes.cumsum() - segment_sizes)[sample.labels]
    return np.asarray(ranks <= _HOLDOUT_FRACTION * segment_sizes[sample.labels] + 1e-9)


def _compute_weighted_fraction(condition: Mask, population: Mask, weights: FloatArray) -> float:
    """Return the weighted fraction of the rows in `population` that satisfy `condition`, or NaN if it is empty."""
    rows = population.nonzero()[0]
    total_weight = float((population_weights := weights[rows]).sum())
    return float((population_weights * condition[rows]).sum()) / total_weight if total_weight else math.nan


def _prune_and_select_rule_paths(
    paths: list[DecisionPath],
    evaluate_path: Callable[[DecisionPath], Mask],
    in_segment: Mask,
    weights: FloatArray,
) -> list[DecisionPath]:
    """Prune `paths`, then greedily select those that add the most true positives net of false positives."""

    @cache
    def compute_precision(path: DecisionPath) -> float:
        return _compute_weighted_fraction(in_segment, evaluate_path(path), weights)

    def prune_conditions(path: DecisionPath) -> DecisionPath:
        min_precision = compute_precision(path) - _MAX_PRECISION_LOSS
        while len(path) > 1:
            pruned_path = max((path[:i] + path[i + 1 :] for i in range(len(path))), key=compute_precision)
            if compute_precision(pruned_path) < min_precision:
                break
            path = pruned_path
        return path

    def compute_jaccard(path: DecisionPath) -> float:
        return _compute_weighted_fraction(in_segment & evaluate_path(path), in_segment | evaluate_path(path), weights)

    paths = list(dict.fromkeys(map(prune_conditions, paths)))
    selected_paths: list[DecisionPath] = []
    row_gains = np.where(in_segment, weights, -weights)
    segment_weight = weights[in_segment].sum()
    min_added_weight = _MIN_ADDED_ROWS * segment_weight / np.count_nonzero(weights[in_segment])
    while paths and len(selected_paths) < _MAX_RULES_PER_SEGMENT:
        best_path = max(paths, key=lambda path: row_gains[evaluate_path(path)].sum())
        if row_gains[evaluate_path(best_path)].sum() < max(
            _MIN_COVERAGE_GAIN * segment_weight, min_added_weight * bool(selected_paths)
        ):
            break
        selected_paths.append(best_path)
        row_gains[evaluate_path(best_path)] = 0
    # If no rule qualifies, return the best one: its precision and coverage show how poor it is.
    return selected_paths or sorted(paths, key=compute_jaccard)[-1:]
