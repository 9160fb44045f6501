from typing import NamedTuple

from flowtool.data import Table
from flowtool.engine import Context, Info, Node, param
from flowtool.evaluation import supervised
lazy from flowtool.charts.supervised import LearningCurveChart
lazy from flowtool.model.supervised.model import SupervisedModel
lazy from flowtool.report.predictions import PredictionScoresOutput


class LearningCurveOutputs(NamedTuple):
    chart: "LearningCurveChart"
    scores: "PredictionScoresOutput"
    data: Table


class LearningCurve(Node):
    """Show how a learner improves with more rows. Each row is predicted by a model of the rows before it."""

    info = Info(
        "learning-curve",
        "Learning Curve",
        "Evaluators",
        "chart-line",
        ("IncrementalClassifierEvaluator", "StripChart", "prequential", "stream"),
    )

    window: int | None = param(
        None, "Rows in the window", "A point scores only this many of the latest rows. Empty scores all so far.", ge=1
    )
    shuffle: bool = param(True, "Shuffle", "Otherwise the rows arrive in the table's order, as in Weka.")
    seed: int = param(1, "Random seed", ge=0, advanced=True, only_if={"shuffle": True})

    def run(self, ctx: Context, model: SupervisedModel) -> LearningCurveOutputs:
        evaluation = supervised.evaluate_prequentially(ctx, model, self.seed if self.shuffle else None)
        chart = LearningCurveChart.from_evaluation(evaluation, self.window)
        return LearningCurveOutputs(chart, PredictionScoresOutput.from_evaluation(evaluation), evaluation.table)
