from collections.abc import Sequence

from flowtool.data import ColumnType, Role, Table
from flowtool.engine import Columns, Context, Info, Node, param
from flowtool.evaluation import supervised
from nodes.evaluators.cross_validate import PredictionEvaluationOutputs
lazy from flowtool.model.supervised.model import SupervisedModel


class EvaluatePredictions(Node):
    """Score models on a test set with known classes, or score the predictions that a table already has."""

    info = Info(
        "evaluate-predictions",
        "Evaluate Predictions",
        "Evaluators",
        "checkbox-multiple-marked-outline",
        ("ClassifierPerformanceEvaluator", "test set", "holdout", "accuracy", "confusion matrix"),
    )

    class_column: str | None = param(
        None,
        "Class column",
        "The column with the actual values.",
        names=Columns((ColumnType.NOMINAL, ColumnType.NUMERIC), "The model's class column", (Role.CLASS,)),
    )

    def run(self, ctx: Context, data: Table, model: Sequence[SupervisedModel] = ()) -> PredictionEvaluationOutputs:
        return PredictionEvaluationOutputs.from_evaluation(
            supervised.evaluate_models(ctx, model, data, self.class_column)
            if model
            else supervised.evaluate_prediction_columns(ctx, data, self.class_column)
        )
