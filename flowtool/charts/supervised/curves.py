"""ROC, precision-recall, lift and calibration curves of several models, with the cost of errors by threshold."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple, Self

from flowtool.charts.chart import Chart
from flowtool.data import normalize_nfc, truncate_text
from flowtool.data.value_formatting import NO_VALUE_TEXT, format_at_reference_precision
from flowtool.errors import Fix, FlowtoolError
from flowtool.evaluation.supervised.metrics import BinaryCounts, PredictionMetrics, ThresholdCurve
from flowtool.evaluation.supervised.scores import SupervisedEvaluation, list_named_models
from flowtool.language import format_number, mark_translatable, tr
from flowtool.utils.formatting import format_name_list, format_text_table, quote_value
lazy from flowtool.charts.rendering.figure import ChartFigure
lazy from flowtool.charts.supervised.curves_drawing import draw_performance_curves

type CurveType = Literal["roc", "precision-recall", "lift", "calibration"]

CURVE_TITLES = {
    "roc": mark_translatable("ROC"),
    "precision-recall": mark_translatable("Precision-recall"),
    "lift": mark_translatable("Lift"),
    "calibration": mark_translatable("Calibration"),
}
MIN_SINGLE_ROW_WIDTH = 800
"""From this width in pixels, the table is drawn beside the plots instead of below them."""
TABLE_ROW_HEIGHT = 19
THRESHOLDS = tuple(percent / 100 for percent in range(101))
FIRST_CLASS = "#first"


class CurveSettings(NamedTuple):
    """The parameters of the node Performance Curves."""

    curve: CurveType = "roc"
    positive_class: str = ""
    threshold: float | None = None
    false_positive_cost: float = 1.0
    false_negative_cost: float = 1.0


class ModelCurve(NamedTuple):
    name: str
    metrics: PredictionMetrics
    """The rows that have a class."""
    class_code: int
    curve: ThresholdCurve
    roc_area: float
    average_precision: float

    @classmethod
    def from_metrics(cls, name: str, metrics: PredictionMetrics, class_code: int) -> ModelCurve:
        curve = metrics.get_curve(class_code)
        return cls(name, metrics, class_code, curve, curve.roc_area, curve.average_precision)


@dataclass(frozen=True, eq=False)
class PerformanceCurvesChart(Chart):
    title = mark_translatable("Curves")

    evaluations: tuple[SupervisedEvaluation, ...]
    settings: CurveSettings = field(default_factory=CurveSettings)

    @property
    def labels(self) -> Sequence[str]:
        return self.evaluations[0].class_column.labels

    @property
    def positive_label(self) -> str:
        if self.settings.positive_class == FIRST_CLASS and FIRST_CLASS not in self.labels:
            return self.labels[0]
        return self.settings.positive_class or self.labels[self.evaluations[0].minority_class_code]

    @property
    def threshold(self) -> float:
        """The chosen threshold, or else the one that minimizes the expected cost for calibrated probabilities."""
        _, _, threshold, false_positive_cost, false_negative_cost = self.settings
        total_cost = false_positive_cost + false_negative_cost
        return threshold if threshold is not None else false_positive_cost / total_cost if total_cost else 0.5

    def redact(self, show_ids: bool) -> Self:
        # Only the positive class is shown, and every evaluation must give it the same placeholder.
        masked_labels = self.evaluations[0].mask_rare_classes().class_column.labels
        placeholders = dict(zip(map(normalize_nfc, self.labels), masked_labels, strict=True))

        def mask_evaluation(evaluation: SupervisedEvaluation) -> SupervisedEvaluation:
            labels = tuple(placeholders.get(normalize_nfc(label), label) for label in evaluation.class_column.labels)
            return replace(evaluation, class_column=replace(evaluation.class_column, labels=labels))

        settings = self.settings._replace(positive_class=placeholders[normalize_nfc(self.positive_label)])
        return replace(self, evaluations=tuple(map(mask_evaluation, self.evaluations)), settings=settings)

    def validate(self) -> None:
        for evaluation in self.evaluations:
            column = evaluation.class_column
            if normalize_nfc(self.positive_label) not in map(normalize_nfc, column.labels):
                message = tr(
                    "The class column {column} has no class {label}. It has {labels}.",
                    column=quote_value(column.name),
                    label=quote_value(self.positive_label),
                    labels=format_name_list(column.labels),
                )
                raise FlowtoolError(message, fixes=[Fix(tr("Choose the positive class"), focus="positive_class")])

    @cached_property
    def model_curves(self) -> list[ModelCurve]:
        label = normalize_nfc(self.positive_label)
        return [
            ModelCurve.from_metrics(
                name, scores.labeled, list(map(normalize_nfc, evaluation.class_column.labels)).index(label)
            )
            for name, scores, evaluation in list_named_models(self.evaluations)
        ]

    def compute_cost(self, counts: BinaryCounts) -> float:
        settings = self.settings
        return (
            settings.false_positive_cost * counts.false_positives
            + settings.false_negative_cost * counts.false_negatives
        )

    def build_rows(self, threshold: float) -> list[list[str]]:
        """Return a header row, and each model's scores at `threshold`."""
        uses_precision = self.settings.curve == "precision-recall"
        rows = [
            [tr("Model"), tr("PRC area") if uses_precision else tr("AUC"), tr("Recall"), tr("Precision"), tr("Cost")]
        ]
        for model in self.model_curves:
            counts, area = (
                model.curve.get_counts(threshold),
                model.average_precision if uses_precision else model.roc_area,
            )
            ratios = zip((area, counts.recall, counts.precision), (".3f", ".1%", ".1%"), strict=True)
            cells = [format(value, spec) if value == value else NO_VALUE_TEXT for value, spec in ratios]
            cost = self.compute_cost(counts)
            rows.append([truncate_text(model.name, 80), *cells, _format_cost(cost)])
        return rows

    def describe_threshold(self, threshold: float) -> str:
        label = quote_value(self.positive_label, 30)
        return tr(
            "Predict {label} from a probability of {threshold}", label=label, threshold=format_number(threshold, ".3g")
        )

    def describe_lowest_cost(self) -> str:
        cost, threshold, index = min(
            (self.compute_cost(model.curve.get_counts(threshold)), threshold, index)
            for index, model in enumerate(self.model_curves)
            for threshold in THRESHOLDS
        )
        return tr(
            "The lowest cost is {cost}, with {model} at threshold {threshold}.",
            cost=_format_cost(cost),
            model=truncate_text(self.model_curves[index].name, 80),
            threshold=format_number(threshold, ".2f"),
        )

    def draw(self, figure: ChartFigure) -> None:
        draw_performance_curves(self, figure)

    def get_min_height(self, width: int) -> int:
        table_height = 86 + TABLE_ROW_HEIGHT * sum(len(evaluation.models) for evaluation in self.evaluations)
        return max(160, table_height) if width >= MIN_SINGLE_ROW_WIDTH else 190 + table_height

    def text(self) -> str:
        table = format_text_table(self.build_rows(self.threshold))
        return "\n".join([self.describe_threshold(self.threshold), "", *table, "", self.describe_lowest_cost()])


def _format_cost(cost: float) -> str:
    return (
        format_number(cost, ",.0f") if cost.is_integer() and cost < 1e6 else format_at_reference_precision(cost, cost)
    )
