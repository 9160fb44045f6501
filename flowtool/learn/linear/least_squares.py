"""Weighted ridge regression, with Weka's coding of labels and its attribute selection."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from flowtool.errors import FlowtoolError
from flowtool.language import format_number, tr
from flowtool.learn.column_summaries import (
    ColumnSummary,
    compute_variance_divisor,
    convert_to_label_indices,
    summarize_column,
    summarize_columns,
)
from flowtool.learn.linear.design import build_design_matrix, compute_slot_offsets
from flowtool.learn.linear.terms import LinearTerm, make_numeric_term
from flowtool.learn.training_set import Features, TrainingSet
from flowtool.utils.parallel import ProgressCallback, run_in_thread_with_cancellation
from flowtool.utils.typing import FloatArray, IndexArray

type Selection = Literal["none", "m5", "greedy"]

MAX_INPUT_COUNT = 2500
_MAX_STANDARDIZED_COEFFICIENT = 1.5
_MAX_UNINTERRUPTED_INPUT_COUNT = 500
_MIN_RELATIVE_RIDGE = 1e-13


@dataclass(frozen=True, eq=False)
class _NormalEquations:
    """Cross products of the standardized inputs and, in the last row and column, the standardized target."""

    weighted_gram: FloatArray
    unweighted_gram: FloatArray
    ridge: float
    progress_callback: ProgressCallback

    def solve(self, inputs: IndexArray) -> FloatArray:
        self.progress_callback()
        # A ridge that rounding absorbs would leave collinear inputs singular.
        ridge = max(self.ridge, _MIN_RELATIVE_RIDGE * self.weighted_gram.max())
        matrix = self.weighted_gram[np.ix_(inputs, inputs)] + (ridge or 1) * np.eye(len(inputs))

        def solve_system() -> FloatArray:
            return np.linalg.solve(matrix, self.weighted_gram[inputs, -1]).astype(float)

        if len(inputs) <= _MAX_UNINTERRUPTED_INPUT_COUNT:
            return solve_system()
        return run_in_thread_with_cancellation(solve_system, self.progress_callback)

    def compute_squared_error(self, inputs: IndexArray) -> float:
        residual = np.zeros(len(self.unweighted_gram))
        residual[inputs], residual[-1] = self.solve(inputs), -1
        return max(float(residual @ self.unweighted_gram @ residual), _MIN_RELATIVE_RIDGE)


def fit_linear_regression(
    training_set: TrainingSet,
    ridge: float,
    selection: Selection,
    eliminate_collinear: bool,
    weka_compatible: bool,
    progress_callback: ProgressCallback,
) -> tuple[list[LinearTerm], float]:
    """Return the terms and the intercept.

    Each label but the most frequent has an indicator. With `weka_compatible`, the labels are ranked by their mean
    target instead, and an indicator covers all labels from one rank up.
    """
    features, weights = training_set.features, training_set.weights
    if (input_count := int(np.maximum(features.label_counts, 1).sum())) > MAX_INPUT_COUNT:
        message = tr(
            "The columns have {count} numbers and labels in all, but the limit is {maximum}. Leave out those with "
            "many labels.",
            count=format_number(input_count),
            maximum=format_number(MAX_INPUT_COUNT),
        )
        raise FlowtoolError(message)
    summaries = summarize_columns(training_set, progress_callback)
    target = summarize_column(training_set.targets, 0, weights)
    terms = [
        term
        for column, summary in enumerate(summaries)
        for term in _list_terms(training_set, column, summary, weka_compatible)
    ]
    with_target = Features(np.vstack([features.values, training_set.targets]), np.append(features.label_counts, 0))
    matrix = build_design_matrix(with_target, [*summaries, target], False, progress_callback)
    transform = _build_slot_transform(terms, with_target.label_counts)

    def compute_gram_matrix(row_weights: FloatArray) -> FloatArray:
        slot_gram = matrix.compute_gram_matrix(row_weights, progress_callback)
        return run_in_thread_with_cancellation(lambda: transform @ slot_gram @ transform.T, progress_callback)

    gram = compute_gram_matrix(weights)
    unweighted_gram = gram if selection == "none" or (weights == 1).all() else compute_gram_matrix(weights * 0 + 1)
    equations = _NormalEquations(gram, unweighted_gram, ridge, progress_callback)
    inputs = np.arange(len(terms), dtype=np.int64)
    while eliminate_collinear and (strengths := abs(equations.solve(inputs))).max(initial=0) > (
        _MAX_STANDARDIZED_COEFFICIENT
    ):
        inputs = np.delete(inputs, strengths.argmax())
    if selection != "none":
        inputs = _select_by_akaike_criterion(equations, inputs, len(weights), selection == "greedy")
    fitted_terms = [
        replace(terms[index], coefficients=(coefficient * target.deviation / terms[index].deviation,))
        for index, coefficient in zip(inputs.tolist(), equations.solve(inputs).tolist(), strict=True)
    ]
    return fitted_terms, target.fill_value - sum(term.coefficients[0] * term.fill_value for term in fitted_terms)


def _list_terms(
    training_set: TrainingSet, column: int, summary: ColumnSummary, weka_compatible: bool
) -> list[LinearTerm]:
    """Return the nonconstant inputs of `column`. Each `fill_value` is the input's mean."""
    weights = summary.label_weights[:-1]
    if not len(weights):
        return [make_numeric_term(training_set.features, column, summary)] if summary.deviation else []
    if weka_compatible:
        codes = convert_to_label_indices(training_set.features.values[column], len(weights))
        sums = np.bincount(codes, training_set.weights * training_set.targets, len(weights) + 1)[:-1]
        overall_mean = sums.sum() / (weights.sum() or 1)
        means = np.divide(sums, weights, out=np.full(len(weights), overall_mean), where=weights > 0)
        ranked_codes = np.argsort(means, kind="stable").tolist()
        label_sets = [tuple(ranked_codes[rank:]) for rank in range(1, len(weights))]
    else:
        label_sets = [(code,) for code in range(len(weights)) if code != summary.fill_value]
    terms, divisor, used_count = [], compute_variance_divisor(training_set.weights), np.count_nonzero(weights)
    for labels in label_sets:
        if 0 < np.count_nonzero(set_weights := weights.take(labels)) < used_count:
            mean = float(set_weights.sum() / weights.sum())
            deviation = float(np.sqrt(max(set_weights.sum() * (1 - mean), 1e-300) / divisor))
            terms.append(LinearTerm(column, labels, mean, deviation, ()))
    return terms


def _build_slot_transform(terms: list[LinearTerm], label_counts: IndexArray) -> FloatArray:
    """Return the matrix that maps the slots of a row to its standardized `terms`, followed by its last column."""
    offsets = compute_slot_offsets(label_counts)
    transform = np.zeros((len(terms) + 1, offsets[-1]))
    transform[-1, offsets[-2]] = 1
    for row, term in zip(transform, terms, strict=False):
        slots = row[offsets[term.column] : offsets[term.column + 1] - 1]
        if term.labels:
            slots[:] = -term.fill_value / term.deviation
            slots[list(term.labels)] += 1 / term.deviation
        else:
            slots[0] = 1
    return transform


def _find_first_minimum(values: FloatArray, relative_tolerance: float) -> int:
    """Return the index of the minimum. Identical inputs tie, and rounding must not decide between them."""
    return int(np.argmax(values <= values.min() * (1 + relative_tolerance)))


def _select_by_akaike_criterion(
    equations: _NormalEquations, inputs: IndexArray, row_count: int, is_greedy: bool
) -> IndexArray:
    """Drop inputs while that lowers the criterion: the weakest one, or with `is_greedy` the best one to drop."""
    full_error, full_count = equations.compute_squared_error(inputs), len(inputs) + 1
    best_criterion = float(row_count + full_count)
    while len(inputs):
        if is_greedy:
            errors = [equations.compute_squared_error(np.delete(inputs, i)) for i in range(len(inputs))]
            position = _find_first_minimum(np.array(errors), 1e-9)
        else:
            position = _find_first_minimum(abs(equations.solve(inputs)), 1e-5)
        error = equations.compute_squared_error(np.delete(inputs, position))
        criterion = error / full_error * (row_count - full_count) + 2 * len(inputs)
        if criterion >= best_criterion:
            break
        inputs, best_criterion = np.delete(inputs, position), criterion
    return inputs
