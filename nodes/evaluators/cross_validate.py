from collections.abc import Sequence
from typing import NamedTuple, Self

from flowtool.data import Table
from flowtool.engine import Context, Info, Node, param
from flowtool.evaluation import supervised
from flowtool.language import tr_plural
lazy from flowtool.model.supervised.model import SupervisedModel
lazy from flowtool.report.predictions import PredictionScoresOutput


class PredictionEvaluationOutputs(NamedTuple):
    scores: "PredictionScoresOutput"
    data: Table

    @classmethod
    def from_evaluation(cls, evaluation: supervised.SupervisedEvaluation) -> Self:
        return cls(PredictionScoresOutput.from_evaluation(evaluation), evaluation.table)


class CrossValidate(Node):
    """Compare how well models predict rows that they were not trained on. Each fold fits their filters again."""

    info = Info(
        "cross-validate",
        "Cross-Validate",
        "Evaluators",
        "view-week-outline",
        (
            "CrossValidationFoldMaker",
            "ClassifierPerformanceEvaluator",
            "test and score",
            "accuracy",
            "confusion matrix",
        ),
    )

    folds: int = param(10, "Folds", "Each fold is predicted by a model that is trained on the others.", ge=2)
    shuffle: bool = param(
        True, "Shuffle and stratify", "Otherwise each fold is a run of consecutive rows.", advanced=True
    )
    seed: int = param(1, "Random seed", advanced=True, only_if={"shuffle": True})
    refit: bool = param(
        True,
        "Fit all filters in each fold",
        "Otherwise the table is divided as it arrives, as in Weka, and its filters have seen the test rows.",
        advanced=True,
    )

    def run(
        self, ctx: Context, model: Sequence[SupervisedModel], data: Table | None = None
    ) -> PredictionEvaluationOutputs:
        seed = self.seed if self.shuffle else None
        evaluation = supervised.cross_validate(ctx, model, data, self.folds, seed, self.refit)
        return PredictionEvaluationOutputs.from_evaluation(evaluation)

    def get_caption(self) -> str:
        return tr_plural("{count:,} fold", "{count:,} folds", self.folds)
