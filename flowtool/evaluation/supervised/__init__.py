"""Cross-validation, scores and explanations of classification and regression models."""

lazy from flowtool.evaluation.supervised.cross_validation import cross_validate
lazy from flowtool.evaluation.supervised.holdout import evaluate_models, evaluate_prediction_columns
lazy from flowtool.evaluation.supervised.prequential import evaluate_prequentially
lazy from flowtool.evaluation.supervised.row_explanation import explain_prediction, find_prediction_columns
lazy from flowtool.evaluation.supervised.scores import Metric, ModelScores, SupervisedEvaluation

__all__ = [
    "Metric",
    "ModelScores",
    "SupervisedEvaluation",
    "cross_validate",
    "evaluate_models",
    "evaluate_prediction_columns",
    "evaluate_prequentially",
    "explain_prediction",
    "find_prediction_columns",
]
