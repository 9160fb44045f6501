"""The comparison of models in words and as a table of text cells."""

from flowtool.data.value_formatting import NO_VALUE_TEXT, format_at_reference_precision, truncate_text
from flowtool.evaluation.supervised.scores import Metric, ModelScores, SupervisedEvaluation
from flowtool.language import format_number, tr
from flowtool.utils.formatting import format_count, quote_value


def format_metric(evaluation: SupervisedEvaluation, metric: Metric, value: float | None) -> str:
    if value is None:
        return NO_VALUE_TEXT
    if metric.is_higher_better:
        return format_number(value, ".1%") if metric.attribute == "accuracy" else format_number(value, "z.3f")
    return format_at_reference_precision(value, (evaluation.baseline.rmse or 0) / 10)


def format_metric_and_deviation(
    evaluation: SupervisedEvaluation, scores: ModelScores, metric: Metric
) -> tuple[str, str]:
    """Format the pooled value, and its standard deviation over the folds (an empty string for a test set)."""
    deviation = scores.compute_fold_deviation(metric)
    return (
        format_metric(evaluation, metric, getattr(scores, metric.attribute)),
        "" if deviation is None else f"± {format_metric(evaluation, metric, deviation)}",
    )


def build_comparison_rows(evaluation: SupervisedEvaluation) -> list[list[str]]:
    """Return a header row, a row for each model, and a row for the baseline."""
    metrics = evaluation.metrics
    return [
        [tr("Model"), *(tr(metric.title) for metric in metrics)],
        *(
            [
                truncate_text(scores.name, 80),
                *(" ".join(format_metric_and_deviation(evaluation, scores, metric)).strip() for metric in metrics),
            ]
            for scores in (*evaluation.models, evaluation.baseline)
        ),
    ]


def describe_method(evaluation: SupervisedEvaluation) -> str:
    values = {
        "column": quote_value(evaluation.class_column.name),
        "rows": format_count(len(evaluation.baseline.labeled.targets), "row"),
    }
    if evaluation.is_prequential:
        return tr("Predictions of {column} for {rows}, each from the rows before it.", **values)
    if evaluation.fold_count == 1:
        return tr("Predictions of {column} for a test set of {rows}.", **values)
    return tr(
        "Predictions of {column} for {rows} by {count}-fold cross-validation. "
        "± is the standard deviation over the folds.",
        count=evaluation.fold_count,
        **values,
    )


def describe_best_model(evaluation: SupervisedEvaluation) -> str:
    best, metric = evaluation.models[evaluation.best_index], evaluation.metrics[0]
    values = {
        "model": truncate_text(best.name, 80),
        "metric": tr(metric.title),
        "value": format_metric(evaluation, metric, getattr(best, metric.attribute)),
        "baseline": format_metric(evaluation, metric, getattr(evaluation.baseline, metric.attribute)),
    }
    if len(evaluation.models) == 1:
        return tr("{model}: {metric} {value}, against {baseline} for the baseline.", **values)
    return tr("{model} is best: {metric} {value}, against {baseline} for the baseline.", **values)
