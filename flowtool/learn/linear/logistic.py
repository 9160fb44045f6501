"""Multinomial logistic regression with a ridge penalty."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

import numpy as np

from flowtool.learn.column_summaries import ColumnSummary, compute_variance_divisor, summarize_columns
from flowtool.learn.linear.design import build_design_matrix, compute_slot_offsets
from flowtool.learn.linear.softmax_solver import SoftmaxProblem, minimize_log_loss
from flowtool.learn.linear.terms import LinearTerm, make_numeric_term
from flowtool.learn.training_set import TrainingSet
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import FloatArray

_MAX_WEKA_DISTINCT_FRACTION = 0.99


def fit_logistic_regression(
    training_set: TrainingSet,
    ridge: float,
    reference_class: int,
    weka_compatible: bool,
    progress_callback: ProgressCallback,
) -> tuple[list[LinearTerm], FloatArray]:
    """Return the terms and the intercepts of the log odds of each other class against `reference_class`.

    Weka imputes missing labels and standardizes indicators, which leaves rare labels almost unpenalized. Otherwise
    a missing label is a label of its own, and indicators are penalized unscaled.
    """
    summaries = summarize_columns(training_set, progress_callback)
    offsets = compute_slot_offsets(training_set.features.label_counts)
    list_terms = _list_weka_terms if weka_compatible else _list_terms
    terms: list[LinearTerm] = []
    for column, summary in enumerate(summaries):
        for term in list_terms(training_set, column, summary):
            progress_callback()  # there is a term for each label
            terms.append(term)
    is_nominal = training_set.features.label_counts > 0
    slots, penalty_factors = [0], [0.0]
    for term in terms:
        progress_callback()
        is_missing_indicator = is_nominal[term.column] and not term.labels
        slots.append(offsets[term.column + 1] - 1 if is_missing_indicator else offsets[term.column] + sum(term.labels))
        penalty_factors.append(term.deviation**2 if weka_compatible and term.labels else 1.0)
    is_free = np.array([True, *(term.deviation > 0 for term in terms)])
    output_count = training_set.class_count - 1
    output_by_class = np.insert(np.arange(output_count, dtype=np.int64), reference_class, output_count)
    problem = SoftmaxProblem(
        build_design_matrix(training_set.features, summaries, weka_compatible, progress_callback),
        output_by_class[training_set.targets.astype(np.intp)],
        training_set.weights,
        output_count,
        np.array(slots)[is_free],
        ridge * np.array(penalty_factors)[is_free],
    )
    solution = np.zeros((len(slots), output_count))
    solution[is_free] = minimize_log_loss(problem, progress_callback).T
    intercepts, coefficients = solution[0], solution[1:]

    is_kept = np.ones(len(terms), bool)
    for column, group in groupby(range(len(terms)), lambda index: terms[index].column):
        indices = np.array(list(group))
        if not is_nominal[column]:
            coefficients[indices] /= summaries[column].deviation
            intercepts -= coefficients[indices[0]] * summaries[column].fill_value
        elif len(indices) > 1:
            # A constant can move between a column's indicators and the intercept without changing the fit.
            indices = indices[is_free[1:][indices]]
            if weka_compatible:
                shift = np.average(coefficients[indices], axis=0, weights=[penalty_factors[i + 1] for i in indices])
            else:
                mode_index = next(i for i in indices if terms[i].labels == (summaries[column].fill_value,))
                shift, is_kept[mode_index] = coefficients[mode_index].copy(), False
            coefficients[indices] -= shift
            intercepts += shift
    fitted_terms = []
    for index in np.flatnonzero(is_kept).tolist():
        progress_callback()
        fitted_terms.append(replace(terms[index], coefficients=tuple(coefficients[index].tolist())))
    return fitted_terms, intercepts


def _compute_indicator_deviations(training_set: TrainingSet, label_weights: FloatArray) -> list[float]:
    variances = label_weights * (1 - label_weights / label_weights.sum())
    return list(map(float, np.sqrt(variances / compute_variance_divisor(training_set.weights))))


def _list_terms(training_set: TrainingSet, column: int, summary: ColumnSummary) -> Iterator[LinearTerm]:
    weights = summary.label_weights
    if summary.deviation:
        yield make_numeric_term(training_set.features, column, summary)
    elif np.count_nonzero(weights) > 1:
        deviations = _compute_indicator_deviations(training_set, weights)
        # If no training row lacks the label, a new row that does gets the average effect.
        fill_values = weights * (not weights[-1]) / weights.sum()
        for code in np.flatnonzero(weights[:-1]).tolist():
            yield LinearTerm(column, (code,), float(fill_values[code]), deviations[code], ())
        if weights[-1]:
            yield LinearTerm(column, (), 1.0, deviations[-1], ())


def _list_weka_terms(training_set: TrainingSet, column: int, summary: ColumnSummary) -> Iterator[LinearTerm]:
    """Yield the inputs that remain after Weka's ReplaceMissingValues, RemoveUseless and NominalToBinary."""
    weights, mode = summary.label_weights[:-1].copy(), int(summary.fill_value)
    if summary.deviation:
        yield make_numeric_term(training_set.features, column, summary)
    elif 1 < np.count_nonzero(weights) <= _MAX_WEKA_DISTINCT_FRACTION * len(training_set.weights):
        weights[mode] += summary.label_weights[-1]
        deviations = _compute_indicator_deviations(training_set, weights)
        for code in range(len(weights) == 2, len(weights)):
            yield LinearTerm(column, (code,), float(code == mode), deviations[code], ())
