from collections.abc import Sequence

from flowtool.charts import Chart
from flowtool.engine import Context, Info, Node, param
from flowtool.errors import FlowtoolError
from flowtool.language import tr
lazy from flowtool.charts.supervised import (
    CURVE_TITLES,
    CurveSettings,
    CurveType,
    PerformanceCurvesChart,
    ResidualsChart,
)
lazy from flowtool.report.predictions import PredictionScoresOutput


class PerformanceCurves(Node):
    """Plot ROC, precision-recall, lift or calibration curves with the cost of errors, or a regression's residuals."""

    info = Info(
        "performance-curves",
        "Performance Curves",
        "Visualizers",
        "chart-bell-curve-cumulative",
        ("ModelPerformanceChart", "CostBenefitAnalysis", "ROC", "lift", "calibration", "threshold", "residuals"),
    )

    curve: CurveType = param("roc", "Curve", options=CURVE_TITLES)
    positive_class: str = param("", "Positive class", "Empty takes the least frequent class, and #first the first.")
    threshold: float | None = param(
        None,
        "Threshold",
        "The probability from which a row is predicted positive. Empty takes the one that the costs imply.",
        ge=0,
        le=1,
    )
    false_positive_cost: float = param(1.0, "Cost of a false positive", ge=0, le=1e12)
    false_negative_cost: float = param(1.0, "Cost of a false negative", ge=0, le=1e12)

    def run(self, ctx: Context, scores: Sequence[PredictionScoresOutput]) -> Chart:
        if len({bool(evaluation.class_column.labels) for evaluation in scores}) > 1:
            raise FlowtoolError(tr("Scores of classes and of numbers cannot share a chart. Use two nodes."))
        if not scores[0].class_column.labels:
            return ResidualsChart(tuple(scores))
        chart = PerformanceCurvesChart(tuple(scores), CurveSettings(**dict(self)))
        chart.validate()
        return chart

    def get_caption(self) -> str:
        return tr(CURVE_TITLES[self.curve])
