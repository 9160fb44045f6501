"""The scores of classification and regression models as a node's output, with their text in Weka's layout."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self

import numpy as np

from flowtool.charts import Chart
from flowtool.charts.supervised import (
    ConfusionChart,
    ModelComparisonChart,
    PerformanceCurvesChart,
    ResidualsChart,
)
from flowtool.data import truncate_text
from flowtool.engine import register_output_type
from flowtool.evaluation.supervised import ModelScores, SupervisedEvaluation
from flowtool.evaluation.supervised.metrics import divide_or_nan
from flowtool.evaluation.supervised.summary import (
    build_comparison_rows,
    describe_best_model,
    describe_method,
    format_metric,
)
from flowtool.language import mark_translatable, tr, use_invariant_numbers
from flowtool.report.output_types import TextOutput
from flowtool.utils.formatting import escape_control_characters, format_decimal, format_text_table

_LABEL_WIDTH = 35
_MAX_CONFUSION_CLASSES = 100
_CLASS_HEADER = "TP Rate  FP Rate  Precision  Recall   F-Measure  MCC      ROC Area  PRC Area  Class"  # not translated
_CLASS_COLUMN_WIDTHS = 9, 9, 11, 9, 11, 9, 10, 10


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PredictionScoresOutput(SupervisedEvaluation, TextOutput):
    """An evaluation with its text report as `content`, and its charts."""

    port_name = "scores"

    # `TextOutput` compares by `content`.
    __eq__, __hash__ = object.__eq__, object.__hash__

    @classmethod
    def from_evaluation(cls, evaluation: SupervisedEvaluation) -> Self:
        return cls(content=format_evaluation(evaluation, evaluation.models), **_get_evaluation_fields(evaluation))

    def redact(self, show_ids: bool) -> Self:
        return self.from_evaluation(SupervisedEvaluation(**_get_evaluation_fields(self)).mask_rare_classes())

    def __repr__(self) -> str:
        return f"<Scores: {self.shape_text}>"  # not translated

    @property
    def shape_text(self) -> str:
        metric = self.metrics[0]
        return (
            f"{tr(metric.title)} {format_metric(self, metric, getattr(self.models[self.best_index], metric.attribute))}"
        )

    @property
    def nbytes(self) -> int:
        # The folds and the curves copy the predictions.
        return sum(5 * scores.predictions.nbytes for scores in (*self.models, self.baseline))

    @cached_property
    def charts(self) -> tuple[Chart, ...]:
        # A plain copy, since a chart that referred to `self` would form a cycle that keeps the rows in memory.
        evaluation = SupervisedEvaluation(**_get_evaluation_fields(self))
        if not self.class_column.labels:
            return ModelComparisonChart(evaluation), ResidualsChart((evaluation,))
        return ModelComparisonChart(evaluation), PerformanceCurvesChart((evaluation,)), ConfusionChart(evaluation)


def _get_evaluation_fields(evaluation: SupervisedEvaluation) -> dict[str, Any]:
    return {field.name: getattr(evaluation, field.name) for field in fields(SupervisedEvaluation)}


@use_invariant_numbers()
def format_evaluation(evaluation: SupervisedEvaluation, detailed_models: Sequence[ModelScores]) -> str:
    """Format the comparison of all models, and Weka's summary for each of `detailed_models`."""
    lines = [describe_best_model(evaluation), "", *format_text_table(build_comparison_rows(evaluation))]
    lines += ["", describe_method(evaluation)]
    if evaluation.is_prequential:
        method = tr("Incremental evaluation")
    elif evaluation.fold_count == 1:
        method = tr("Evaluation on test set")
    else:
        method = tr("Stratified cross-validation") if evaluation.is_stratified else tr("Cross-validation")
    for scores in detailed_models:
        lines += ["", "", f"=== {escape_control_characters(scores.name)}: {method} ===", f"=== {tr('Summary')} ===", ""]
        lines += _format_summary(scores, evaluation.baseline)
        if labels := [truncate_text(label, 80) for label in evaluation.class_column.labels]:
            lines += ["", f"=== {tr('Detailed Accuracy By Class')} ===", "", *_format_class_details(scores, labels)]
            if len(labels) <= _MAX_CONFUSION_CLASSES:
                lines += ["", f"=== {tr('Confusion Matrix')} ===", "", *_format_confusion_matrix(scores, labels)]
    return "\n".join(line.rstrip() for line in lines)


def _format_decimal_aligned(value: float | None) -> str:
    """Format `value` with at most four decimals, so that the decimal points of successive lines align."""
    whole, point, decimals = ("?" if value is None or math.isnan(value) else format_decimal(value, 4)).partition(".")
    return f"{whole:>7}{point + decimals:<5}"


def _format_summary(scores: ModelScores, baseline: ModelScores) -> list[str]:
    def format_line(label: str, value: float | None, suffix: str = "") -> str:
        return f"{label:<{_LABEL_WIDTH}}{_format_decimal_aligned(value)}{suffix}"

    def format_count_line(label: str, weight: float) -> str:
        return format_line(label, weight, f"     {_format_decimal_aligned(100 * weight / scores.total_weight)} %")

    def format_relative_line(label: str, error: float | None, baseline_error: float | None) -> str:
        return format_line(label, None if error is None else 100 * divide_or_nan(error, baseline_error or 0), " %")

    if scores.class_count:
        correct_weight = float(scores.confusion_matrix.trace())
        lines = [
            format_count_line(tr("Correctly Classified Instances"), correct_weight),
            format_count_line(tr("Incorrectly Classified Instances"), scores.total_weight - correct_weight),
            format_line(tr("Kappa statistic"), scores.kappa),
        ]
    else:
        lines = [format_line(tr("Correlation coefficient"), scores.correlation)]
    lines += [
        format_line(tr("Mean absolute error"), scores.mae),
        format_line(tr("Root mean squared error"), scores.rmse),
        format_relative_line(tr("Relative absolute error"), scores.mae, baseline.mae),
        format_relative_line(tr("Root relative squared error"), scores.rmse, baseline.rmse),
        format_line(tr("Total Number of Instances"), scores.total_weight),
    ]
    if unlabeled_weight := float(scores.weights[np.isnan(scores.targets)].sum()):
        lines.append(format_line(tr("Ignored Class Unknown Instances"), unlabeled_weight))
    return lines


def _format_class_details(scores: ModelScores, labels: list[str]) -> list[str]:
    def compute_row(code: int) -> list[float]:
        counts, curve = scores.get_class_counts(code), scores.get_curve(code)
        rates = counts.recall, counts.false_positive_rate, counts.precision, counts.recall
        return [*rates, counts.f_measure, counts.matthews_correlation, curve.roc_area, curve.average_precision]

    def format_row(prefix: str, values: list[float], label: str) -> str:
        cells = ("?" if math.isnan(value) else f"{value:z.3f}" for value in values)
        return f"{prefix:<17}{''.join(map(str.ljust, cells, _CLASS_COLUMN_WIDTHS, strict=True))}{label}"

    rows = list(map(compute_row, range(len(labels))))
    class_weights = scores.confusion_matrix.sum(axis=1)
    averages = np.average(np.array(rows)[class_weights > 0], axis=0, weights=class_weights[class_weights > 0])
    lines = [
        " " * 17 + _CLASS_HEADER,
        *(format_row("", row, label) for row, label in zip(rows, labels, strict=True)),
        format_row(tr("Weighted Avg."), averages.tolist(), ""),
    ]
    if np.isnan(scores.targets).any():
        lines += [
            "",
            tr("As in Weka, these two areas count rows without a class as negative. The AUC above omits them."),
        ]
    return lines


def _format_confusion_matrix(scores: ModelScores, labels: list[str]) -> list[str]:
    letters = [(chr(96 + code // 26) if code >= 26 else "") + chr(97 + code % 26) for code in range(len(labels))]
    rows = [[format_decimal(cell, 2) for cell in row] for row in scores.confusion_matrix.tolist()]
    width = 1 + max(len(cell) for row in (letters, *rows) for cell in row)
    header, *lines = ("".join(cell.rjust(width) for cell in row) for row in (letters, *rows))
    return [
        f"{header}   <-- {tr('classified as')}",
        *(f"{line} |{letter:>{width}} = {label}" for line, letter, label in zip(lines, letters, labels, strict=True)),
    ]


register_output_type(
    PredictionScoresOutput, name=mark_translatable("prediction scores"), summarize=lambda scores: scores.shape_text
)


def _get_scores(output: PredictionScoresOutput) -> dict[str, float | None]:
    """Name each score as the result table names its columns: with the model's key, if there are several."""
    return {
        metric.attribute.removeprefix("mean_") + f"_{model.key}" * (len(output.models) > 1): getattr(
            model, metric.attribute
        )
        for metric in output.metrics
        for model in output.models
    }


register_output_type(PredictionScoresOutput, get_scores=_get_scores)
