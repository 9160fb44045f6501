"""The conditions of a decision rule."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np

from flowtool.data import Column, ColumnType, ColumnValues
from flowtool.data.value_formatting import convert_dates_to_milliseconds
from flowtool.language import localize_number, mark_translatable, tr
from flowtool.learn.trees.tree import BranchCondition
from flowtool.model.profile.column_statistics import NominalStatistics, NumericStatistics
from flowtool.utils.typing import FloatArray, Mask

_OPERATOR_TEMPLATES = {"=": mark_translatable("{column} is {label}"), "≠": mark_translatable("{column} is not {label}")}


def encode_rule_values(column: Column, column_values: ColumnValues) -> FloatArray:
    """Return numbers, milliseconds or label codes, with NaN for a missing value."""
    if column.type == ColumnType.NOMINAL:
        return np.where(column_values < 0, np.nan, column_values)
    return np.asarray(convert_dates_to_milliseconds(column, column_values))


@dataclass(frozen=True)
class RuleCondition:
    statistics: NumericStatistics | NominalStatistics = field(compare=False, repr=False)
    column: Column
    operator: Literal["≤", ">", "=", "≠"]
    value: float
    """A number, a date in milliseconds, or a label code."""
    includes_missing: bool = False

    def __hash__(self) -> int:
        """Hash the column by name only, since it may have very many labels."""
        return hash((self.column.name, self.operator, self.value, self.includes_missing))

    @classmethod
    def from_branch(cls, branch: BranchCondition, statistics: Sequence[NumericStatistics | NominalStatistics]) -> Self:
        """Describe a `branch` of a tree whose features are the columns of `statistics`."""
        stats, operator = statistics[branch.feature], branch.operator
        assert operator != "missing"
        value = branch.label_codes[0] if branch.label_codes else branch.threshold
        if operator == "≠" and len(stats.column.labels) == 2:
            operator, value = "=", 1 - value
        return cls(stats, stats.column, operator, value, branch.includes_missing)

    def evaluate(self, column_values: ColumnValues) -> Mask:
        codes = (int(self.value),) if self.column.type == ColumnType.NOMINAL else ()
        branch = BranchCondition(0, self.operator, self.value, codes, self.includes_missing)
        return branch.evaluate(encode_rule_values(self.column, column_values))

    @property
    def value_text(self) -> str:
        """The value as text. It is never rounded, so that the displayed rule is the rule that was evaluated."""
        if isinstance(self.statistics, NominalStatistics):
            label = self.statistics.label_elider.elide(self.column.labels[int(self.value)])
            return label if label.replace("_", "").isalnum() else f"“{label}”"
        if self.column.type == ColumnType.DATE:
            return str(np.datetime_as_string(np.datetime64(int(self.value), "ms"), "auto")).replace("T", " ")
        return localize_number(format(self.value + 0.0, "" if self.statistics.is_year else ",").removesuffix(".0"))

    def __str__(self) -> str:
        stats = self.statistics
        # A comparison that only one of the column's values meets reads better as an equality.
        if isinstance(stats, NumericStatistics):
            if self.operator == "≤" and (stats.binary_statistics or self.value == stats.bounds.minimum == 0):
                return str(replace(self, operator="=", value=stats.bounds.minimum))
            if self.operator == ">" and stats.binary_statistics:
                return str(replace(self, operator="=", value=stats.bounds.maximum))
        column, value = stats.title, self.value_text
        template = _OPERATOR_TEMPLATES.get(self.operator)
        text = tr(template, column=column, label=value) if template else f"{column} {self.operator} {value}"
        return tr("({condition} or missing)", condition=text) if self.includes_missing else text
