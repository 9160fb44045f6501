"""Charts of the scores of classification and regression models."""

lazy from flowtool.charts.supervised.comparison import ModelComparisonChart
lazy from flowtool.charts.supervised.confusion import ConfusionChart
lazy from flowtool.charts.supervised.curves import CURVE_TITLES, CurveSettings, CurveType, PerformanceCurvesChart
lazy from flowtool.charts.supervised.importance import ImportanceChart
lazy from flowtool.charts.supervised.learning_curve import LearningCurveChart
lazy from flowtool.charts.supervised.residuals import ResidualsChart

__all__ = [
    "CURVE_TITLES",
    "ConfusionChart",
    "CurveSettings",
    "CurveType",
    "ImportanceChart",
    "LearningCurveChart",
    "ModelComparisonChart",
    "PerformanceCurvesChart",
    "ResidualsChart",
]
