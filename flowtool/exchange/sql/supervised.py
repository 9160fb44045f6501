"""Translate the supervised predictors: rules, linear models, trees and their ensembles."""

from collections.abc import Sequence
from functools import partial

from sqlglot import exp

from flowtool.exchange.sql.builder import QueryBuilder, make_unsupported_error
from flowtool.exchange.sql.categories import Category, index_labels
from flowtool.exchange.sql.expressions import (
    Operand,
    Sql,
    cast_to_double,
    clamp_magnitude,
    fill_template,
    make_binary,
    make_case,
)
from flowtool.exchange.sql.inputs import ColumnSql
from flowtool.exchange.sql.statement import MAX_TERM_COUNT, make_too_large_error
from flowtool.exchange.sql.trees import TreeTranslator
from flowtool.language import tr
from flowtool.learn.linear.terms import LinearTerm
from flowtool.learn.trees.tree import WEKA_EPSILON
from flowtool.model import SupervisedModel
from flowtool.model.supervised.predictors.linear import LinearRegressionPredictor, LogisticPredictor
from flowtool.model.supervised.predictors.one_r import OneRPredictor
from flowtool.model.supervised.predictors.trees import (
    AdaBoostPredictor,
    DecisionTreePredictor,
    GradientBoostingPredictor,
    RandomForestPredictor,
)
from flowtool.model.supervised.predictors.zero_r import ZeroRPredictor

_TREE_TIE_TOLERANCE = 1e-12
"""The tolerance of `equalize_near_ties`."""


def translate_supervised(builder: QueryBuilder, model: SupervisedModel, features: Sequence[ColumnSql]) -> Sql:
    """Return the predicted number, or the label with the highest score, the first on a tie."""
    labels = [builder.make_text_literal(label) for label in model.class_column.labels]
    if isinstance(model.predictor, OneRPredictor):
        return make_case(enumerate(labels), subject=_translate_one_r(model, model.predictor, features))
    scores = _translate_scores(builder, model, features)
    if not labels:
        return scores[0]
    tolerance = _TREE_TIE_TOLERANCE if isinstance(model.predictor, DecisionTreePredictor) else 0.0
    return _select_best(builder, scores, labels, tolerance)


def _select_best(builder: QueryBuilder, scores: Sequence[Sql], results: Sequence[Operand], tolerance: float) -> Sql:
    """Return the entry of `results` for the first of `scores` that is within `tolerance` of the highest."""
    scores = [builder.define_variable("score", score) for score in scores]
    threshold = builder.find_extreme(builder.dialect.greatest, scores)
    threshold = make_binary(exp.Sub, threshold, tolerance) if tolerance else threshold
    threshold = builder.define_variable("best_score", threshold)
    return make_case(zip([make_binary(exp.GTE, score, threshold) for score in scores], results, strict=True))


def _translate_scores(builder: QueryBuilder, model: SupervisedModel, features: Sequence[ColumnSql]) -> list[Sql]:
    """Return the predicted number, or a score for each class that is ordered like its probability."""
    predictor, output_count = model.predictor, max(1, model.class_count)
    match predictor:
        case ZeroRPredictor():
            return [cast_to_double(value) for value in predictor.prediction.tolist()]
        case LinearRegressionPredictor() | LogisticPredictor():
            if len(predictor.terms) * len(predictor.intercepts) > MAX_TERM_COUNT:
                raise make_too_large_error()
            scores = [
                cast_to_double(builder.sum_terms([float(intercept), *_list_terms(model, predictor.terms, features, i)]))
                for i, intercept in enumerate(predictor.intercepts)
            ]
            if isinstance(predictor, LogisticPredictor):
                scores.insert(predictor.reference_class, cast_to_double(0.0))
            return scores
        case DecisionTreePredictor() | RandomForestPredictor() | GradientBoostingPredictor() | AdaBoostPredictor():
            trees, translate = (
                predictor.scoring_trees,
                TreeTranslator(builder, model.feature_columns, features).translate_tree,
            )
            if sum(tree.values.size for tree in trees) > MAX_TERM_COUNT:
                raise make_too_large_error()
            if isinstance(predictor, GradientBoostingPredictor):
                step = len(predictor.initial_scores)
                scores = [
                    make_binary(exp.Add, score, builder.sum_terms([translate(tree, 0) for tree in trees[i::step]]))
                    for i, score in enumerate(predictor.initial_scores.tolist())
                ]
                return [cast_to_double(0.0), *scores] if output_count == 2 else scores
            if isinstance(predictor, AdaBoostPredictor) and len(trees) > 1:
                classes, votes = range(output_count), []
                for tree, weight in zip(trees, predictor.vote_weights.tolist(), strict=True):
                    best_class = _select_best(builder, [translate(tree, i) for i in classes], classes, WEKA_EPSILON)
                    vote = builder.define_variable("vote", best_class, "code")
                    votes.append([cast_to_double(make_case([(i, weight)], 0.0, vote)) for i in classes])
                return [builder.sum_terms(class_votes) for class_votes in zip(*votes, strict=True)]
            sums = [builder.sum_terms([translate(tree, i) for tree in trees]) for i in range(output_count)]
            return [fill_template("x / n", x=total, n=float(len(trees))) for total in sums] if len(trees) > 1 else sums
    raise make_unsupported_error(tr("the model {name}", name=predictor.kind))


def _list_terms(
    model: SupervisedModel, terms: Sequence[LinearTerm], features: Sequence[ColumnSql], output: int
) -> list[Sql]:
    """Return each column's contribution to the linear function at index `output`."""
    contributions = []
    for index in sorted({term.column for term in terms}):
        column_terms, feature = [term for term in terms if term.column == index], features[index]
        fill_value, coefficient, label_values = 0.0, 0.0, [0.0] * len(model.feature_columns[index].labels)
        for term in column_terms:
            fill_value += term.fill_value * term.coefficients[output]
            coefficient += term.coefficients[output]
            for code in term.labels:
                label_values[code] += term.coefficients[output]
        if isinstance(feature, Category):
            values = {label: label_values[i] for label, i in index_labels(model.feature_columns[index].labels).items()}
            contributions.append(feature.look_up_numbers(partial(_get_value, values, fill_value)))
        else:
            clamped = clamp_magnitude(feature, coefficient)
            contributions.append(fill_template("COALESCE(c * x, fill)", c=coefficient, x=clamped, fill=fill_value))
    return contributions


def _get_value(values: dict[str | None, float], default: float, label: str | None) -> float:
    return values.get(label, default)


def _translate_one_r(model: SupervisedModel, predictor: OneRPredictor, features: Sequence[ColumnSql]) -> Sql:
    """Return the index of the predicted class."""
    feature, classes = features[predictor.column], predictor.classes.tolist()
    if isinstance(feature, Category):
        codes = index_labels(model.feature_columns[predictor.column].labels)
        return feature.look_up_values(lambda label: classes[codes.get(label, -1)])
    tests = [make_binary(exp.LT, feature, threshold) for threshold in predictor.thresholds.tolist()]
    return make_case(
        [(make_binary(exp.Is, feature, None), classes[-1]), *zip(tests, classes, strict=False)], classes[-2]
    )
