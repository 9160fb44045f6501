"""The text and colors of a tree's nodes and branches."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from flowtool import prep
from flowtool.charts.style import blend_colors, get_group_color
from flowtool.data import ColumnType, TransformStep
from flowtool.data.value_formatting import (
    MILLISECONDS_PER_DAY,
    format_at_reference_precision,
    format_percent,
    format_timestamp,
    is_year_range,
    truncate_text,
)
from flowtool.language import format_number, tr
from flowtool.learn.trees.c45 import equalize_near_ties
from flowtool.learn.trees.tree import LEAF, MAX_THRESHOLD, BranchCondition, Tree
from flowtool.model.supervised.model import SupervisedModel
from flowtool.utils.formatting import format_count
from flowtool.utils.typing import FloatArray, IndexArray

_LOW_COLOR, _HIGH_COLOR = get_group_color(0), get_group_color(1)
_GRADIENT_STEP_COUNT = 9
_MAX_LISTED_LABELS = 8
_MAX_LISTED_CONDITIONS = 12
_REVERSED_OPERATORS = {"≤": "≥", ">": "<"}


@dataclass(frozen=True, eq=False)
class TreeLabeler:
    model: SupervisedModel
    tree: Tree
    has_scores: bool
    """Whether the values are the steps that gradient boosting adds to a score."""

    @property
    def class_labels(self) -> Sequence[str]:
        return () if self.has_scores else self.model.class_column.labels

    @cached_property
    def palette(self) -> list[str]:
        """A color for each class, or the steps from the lowest to the highest number."""
        if self.class_labels:
            return [get_group_color(code) for code in range(len(self.class_labels))]
        return [blend_colors(_HIGH_COLOR, _LOW_COLOR, step) for step in np.linspace(0, 1, _GRADIENT_STEP_COUNT)]

    @cached_property
    def color_indices(self) -> IndexArray:
        """The index in `palette` of each node's prediction."""
        if self.class_labels:
            return np.asarray(equalize_near_ties(self.tree.values).argmax(axis=1))
        return np.asarray(np.rint(self._relative_values * (_GRADIENT_STEP_COUNT - 1)), np.int64)

    @cached_property
    def _relative_values(self) -> FloatArray:
        halves = self.tree.values[:, 0] / 2
        return np.asarray((halves - halves.min()) / (np.ptp(halves) or 1))

    def get_legend(self) -> list[tuple[str, str]]:
        """Return (color, text) pairs."""
        if self.class_labels:
            return list(zip(self.palette, self.class_labels, strict=True))
        values = self.tree.values[:, 0]
        extremes = dict.fromkeys([int(values.argmin()), int(values.argmax())])
        return [(self.get_color(node), self._format_prediction(node)) for node in extremes]

    def get_color(self, node: int) -> str:
        return self.palette[int(self.color_indices[node])]

    def get_bar_segments(self, node: int) -> list[tuple[str, float]]:
        """Return the (color, fraction) pairs of a card's bar: the classes, or the number within the tree's range."""
        if not self.class_labels:
            return [(self.get_color(node), 0.04 + 0.96 * float(self._relative_values[node]))]
        fractions = self.tree.values[node] * (self.tree.weights[node] > 0)
        return [(self.palette[code], float(fractions[code])) for code in np.flatnonzero(fractions > 0.002)]

    def format_card(self, node: int) -> tuple[str, str]:
        """Return the title and the detail line. The title is the tested column, or a leaf's prediction."""
        tree, prediction = self.tree, self._format_prediction(node)
        share = format_percent(tree.values[node].max()) if self.class_labels and tree.weights[node] else ""
        title, summary = prediction, share
        if tree.split_kinds[node] != LEAF:
            title = truncate_text(self.model.feature_columns[tree.features[node]].name, 80)
            summary = f"{truncate_text(prediction, 9)} {share}" if share else prediction
        return title, " · ".join(filter(None, [summary, self._format_weight(node)]))

    def format_branch(self, node: int) -> str:
        """Return the test on the branch to `node`, without the column's name."""
        return self._format_test(self.tree.get_condition(node))

    def format_tooltip(self, node: int) -> str:
        """Return the conditions that lead to `node`, then its rows and its prediction."""
        conditions = [self.tree.get_condition(ancestor) for ancestor in self.tree.get_path(node)]
        lines = [self._format_condition(condition) for condition in merge_conditions(conditions)]
        if len(lines) > _MAX_LISTED_CONDITIONS:
            lines[: -_MAX_LISTED_CONDITIONS + 1] = ["…"]
        lines = [*(lines or [tr("All rows")]), "", self._format_weight(node)]
        if not self.class_labels:
            name = tr("Added score") if self.has_scores else truncate_text(self.model.class_column.name)
            return "\n".join([*lines, f"{name}: {self._format_prediction(node)}"])
        probabilities = self.tree.values[node]
        codes = np.argsort(-probabilities, kind="stable")[:_MAX_LISTED_LABELS]
        shares = [f"{truncate_text(self.class_labels[c])}: {format_percent(probabilities[c])}" for c in codes]
        return "\n".join([*lines, *shares[: np.count_nonzero(probabilities)]])

    def _format_prediction(self, node: int) -> str:
        if self.class_labels:
            return truncate_text(self.class_labels[int(self.color_indices[node])], 80)
        value = float(self.tree.values[node, 0])
        return "+" * (self.has_scores and value > 0) + format_at_reference_precision(value)

    def _format_weight(self, node: int) -> str:
        weight = float(self.tree.weights[node])
        if weight >= 100 or abs(weight - round(weight)) < 1e-6:
            return format_count(round(weight), "row")
        return tr("{weight} rows", weight=format_number(weight, ".3g"))

    def _format_condition(self, condition: BranchCondition) -> str:
        column = self.model.feature_columns[condition.feature]
        text = f"{truncate_text(column.name)} {self._format_test(condition)}"
        names_missing = condition.operator == "missing" or condition.threshold == MAX_THRESHOLD
        if condition.includes_missing and not names_missing and self._may_be_missing:
            return tr("({condition} or missing)", condition=text)
        return text

    @property
    def _may_be_missing(self) -> bool:
        """False if missing values take every branch, since naming them in each condition would say nothing."""
        return bool(self.tree.missing_branches[0] >= 0)

    def _format_test(self, condition: BranchCondition) -> str:
        column, operator = self.model.feature_columns[condition.feature], condition.operator
        if operator == "missing" or condition.threshold == MAX_THRESHOLD:
            return tr("is not missing") if operator == "≤" else tr("is missing")
        if len(column.labels) == 2 and operator == "≠" and len(condition.label_codes) == 1:
            return f"= {truncate_text(column.labels[1 - condition.label_codes[0]])}"
        if column.labels:
            labels = [truncate_text(column.labels[code]) for code in condition.label_codes[:_MAX_LISTED_LABELS]]
            return f"{operator} {', '.join(labels)}" + ", …" * (len(condition.label_codes) > len(labels))
        if column.type == ColumnType.DATE:
            # A threshold at noon lies between two days.
            has_time = bool(2 * condition.threshold % 1)
            return f"{operator} {format_timestamp(condition.threshold * MILLISECONDS_PER_DAY, has_time)}"
        threshold, is_reversed = convert_to_original_units(self.model.steps, column.name, condition.threshold)
        return (
            f"{_REVERSED_OPERATORS[operator] if is_reversed else operator} {_format_threshold(column.name, threshold)}"
        )


def merge_conditions(conditions: Sequence[BranchCondition]) -> list[BranchCondition]:
    """Drop each bound that a later, and therefore tighter, bound on the same feature implies."""
    merged: dict[object, BranchCondition] = {}
    for index, condition in enumerate(conditions):
        key = (condition.feature, condition.operator) if condition.operator in "≤>" else index
        if earlier := merged.get(key):
            select_tighter = min if condition.operator == "≤" else max
            condition = condition._replace(
                threshold=select_tighter(earlier.threshold, condition.threshold),
                includes_missing=earlier.includes_missing and condition.includes_missing,
            )
        merged[key] = condition
    return list(merged.values())


def convert_to_original_units(steps: Sequence[TransformStep], name: str, value: float) -> tuple[float, bool]:
    """Undo the scaling of column `name` for `value`. Also return whether the scaling reverses the order."""
    is_reversed = False
    for step in reversed(steps):
        if isinstance(step, prep.RescaleStep) and (scaling := step.scalings.get(name)) and scaling.factor:
            distance = (value - scaling.shift) / scaling.factor * scaling.divisor
            # Without this, cancellation would turn a threshold of 0 into a tiny number.
            value = 0.0 if math.isclose(distance, -scaling.offset, rel_tol=1e-12) else distance + scaling.offset
            is_reversed ^= scaling.factor < 0
        elif isinstance(step, prep.EditColumnsStep):
            name = next((old_name for old_name, edit in step.edits.items() if edit.name == name), name)
        elif isinstance(step, prep.RestoreOriginalValuesStep) or (
            isinstance(step, prep.FormulaStep) and step.name == name
        ):
            break
    return value, is_reversed


def _format_threshold(column_name: str, value: float) -> str:
    if not 1e-4 <= abs(value) < 1e15:
        return format_number(value + 0.0, ".7g")
    separator = "" if is_year_range(column_name, math.floor(value), math.floor(value)) else ","
    return format(value, f"{separator}.{max(7, len(str(int(abs(value)))) + 1)}g")
