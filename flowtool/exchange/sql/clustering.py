"""Translate the nearest-centroid rule, with the order of arithmetic of `cluster/distance.py`."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from sqlglot import exp

from flowtool.cluster.points import Space
from flowtool.data import normalize_nfc
from flowtool.exchange.sql.builder import QueryBuilder, make_unsupported_error
from flowtool.exchange.sql.categories import UNSEEN_LABEL, Category, index_labels
from flowtool.exchange.sql.expressions import MIN_MAGNITUDE, Sql, fill_template, make_binary, make_case
from flowtool.exchange.sql.inputs import ColumnSql
from flowtool.exchange.sql.statement import MAX_TERM_COUNT, make_too_large_error
from flowtool.exchange.sql.steps import scale_variable
from flowtool.language import tr
from flowtool.model import ClusteringModel
from flowtool.model.clustering.predictors.base import NearestCentroidPredictor
from flowtool.model.encoding.transforms import LabelIndicators, NumericTransform

type CostBuilder = Callable[[float], Sql]
"""Maps a centroid's scaled value in one coordinate to that coordinate's cost."""

_MAX_SCALED_MAGNITUDE = 1e150


def translate_clustering(builder: QueryBuilder, model: ClusteringModel, features: Sequence[ColumnSql]) -> Sql:
    """Return the name of the nearest centroid, the first on a tie."""
    if type(model.predictor).predict is not NearestCentroidPredictor.predict:
        raise make_unsupported_error(tr("the model {name}", name=tr(model.method.name)))
    if model.centroid_matrix.size > MAX_TERM_COUNT:
        raise make_too_large_error()
    encoder = model.encoder
    cost_builders: dict[int, CostBuilder] = {}
    for index, feature in enumerate(features):
        coordinates = np.flatnonzero(encoder.source_indices == index).tolist()
        if not encoder.column_weights[index]:
            continue
        if isinstance(feature, Category):
            rows = _encode_labels(model, index, len(coordinates))
            for offset, j in enumerate(coordinates):
                values = {label: row[offset] for label, row in rows.items()}
                cost_builders[j] = partial(_build_label_cost, feature, values, encoder.space, j)
        else:
            scaled = _encode_number(builder, model, index, coordinates[0], feature)
            is_nullable = encoder.fill_values is None or math.isnan(encoder.fill_values[index])
            cost_builders[coordinates[0]] = partial(
                _build_number_cost, scaled, is_nullable, encoder.space, coordinates[0]
            )
    costs = [
        builder.define_variable(
            "distance", builder.sum_terms([build(centroid[j]) for j, build in cost_builders.items()])
        )
        for centroid in encoder.space.scale_values(model.centroid_matrix).tolist()
    ]
    branches = zip(costs, map(builder.make_text_literal, model.names), strict=True)
    return make_case(branches, subject=builder.find_extreme(builder.dialect.least, costs))


def _encode_labels(model: ClusteringModel, index: int, coordinate_count: int) -> dict[str | None, list[float]]:
    """Return the coordinates of each label of the feature at `index`, of `UNSEEN_LABEL` and of a missing value."""
    encoder = model.encoder
    column, transform = encoder.columns[index], encoder.transforms[index]
    if isinstance(transform, LabelIndicators):
        offsets, values = transform.build_code_to_coordinate_lookup(column.labels)
        rows = np.zeros((len(values), coordinate_count))
        rows[np.arange(len(values)), offsets] = values
    else:
        rows = np.arange(max(1, len(column.labels)) + 1.0)[:, None]
    codes = index_labels(column.labels) | {UNSEEN_LABEL: -1}
    if isinstance(transform, LabelIndicators):
        # A private label without an indicator differs from an unseen one only in a coordinate of negligible weight.
        for label in model.private_labels.get(column.name, ()):
            if codes.get(normalize_nfc(label)) not in transform.codes:
                codes.pop(normalize_nfc(label), None)
    result: dict[str | None, list[float]] = {label: rows[code].tolist() for label, code in codes.items()}
    fill_value = encoder.fill_values[index] if encoder.fill_values else math.nan
    missing_row = [math.nan if offset < 2 else 0.0 for offset in range(coordinate_count)]
    return result | {None: missing_row if math.isnan(fill_value) else rows[int(fill_value)].tolist()}


def _compute_number_cost(value: float, centroid: float, space: Space, j: int) -> float:
    difference = abs(value - centroid)
    if math.isnan(difference):
        low, high, present = float(space.low[j]), float(space.high[j]), centroid if math.isnan(value) else value
        difference = high - low if math.isnan(present) else max(high - present, present - low)
    return difference if space.manhattan else difference * difference


def _build_label_cost(
    category: Category, values: dict[str | None, float], space: Space, j: int, centroid: float
) -> Sql:
    def compute_cost(label: str | None) -> float:
        value = values.get(label, values[UNSEEN_LABEL])
        if space.category_counts[j]:
            return 0.0 if value == centroid else float(space.mismatch_costs[j])
        return _compute_number_cost((value - float(space.offset[j])) / float(space.scale[j]), centroid, space, j)

    return category.look_up_numbers(compute_cost)


def _encode_number(builder: QueryBuilder, model: ClusteringModel, index: int, j: int, value: Sql) -> Sql:
    """Return the variable that holds coordinate `j`: the feature at `index`, imputed, transformed and scaled."""
    encoder = model.encoder
    name, transform = encoder.columns[index].name, encoder.transforms[index]
    offset, scale = float(encoder.space.offset[j]), float(encoder.space.scale[j])
    fill_value = float(encoder.fill_values[index]) if encoder.fill_values else math.nan
    if isinstance(transform, NumericTransform) and len(transform.knots) > 1 and math.isfinite(scale):
        result = fill_template(
            "(x - shift) / divisor", x=_apply_transform(transform, value, fill_value), shift=offset, divisor=scale
        )
    else:
        result = scale_variable(value, offset, scale, _MAX_SCALED_MAGNITUDE)
        if not math.isnan(fill_value):
            result = fill_template("COALESCE(x, fill)", x=result, fill=(fill_value - offset) / scale)
    return builder.define_variable(name, result)


def _apply_transform(transform: NumericTransform, value: Sql, fill_value: float) -> Sql:
    knots, outputs = [*map(float, transform.knots)], [*map(float, transform.outputs)]
    tail = {"tail_scale": float(transform.tail_scale), "slope": float(transform.tail_slope)}

    def extend_tail(template: str, index: int) -> Sql:
        # A difference of logarithms cannot overflow, unlike the ratio.
        return fill_template(template, x=value, knot=knots[index], y=outputs[index], **tail)

    def transform_constant(constant: float) -> float:
        if not knots[0] <= constant < knots[-1]:
            return float(transform.transform_values(np.array([constant]))[0])
        left = int(np.searchsorted(knots, constant, "right")) - 1
        fraction = (constant - knots[left]) / (knots[left + 1] - knots[left])
        return outputs[left] + fraction * (outputs[left + 1] - outputs[left])

    branches: list[tuple[Sql, Sql | float]] = [
        (fill_template("x IS NULL", x=value), transform_constant(fill_value)),
        (
            fill_template("ABS(x) < low", x=value, low=max(MIN_MAGNITUDE * tail["tail_scale"], 1e-300)),
            transform_constant(0.0),
        ),
        (
            make_binary(exp.LT, value, knots[0]),
            extend_tail("y - slope * (LN(knot - x + tail_scale) - LN(tail_scale))", 0),
        ),
    ]
    for left in range(len(knots) - 1):
        width, height = knots[left + 1] - knots[left], outputs[left + 1] - outputs[left]
        segment = fill_template(
            "y + (x - knot) / width * height", x=value, y=outputs[left], knot=knots[left], width=width, height=height
        )
        branches.append((make_binary(exp.LT, value, knots[left + 1]), segment))
    branches.append((make_binary(exp.EQ, value, knots[-1]), outputs[-1]))
    return make_case(branches, extend_tail("y + slope * (LN(x - knot + tail_scale) - LN(tail_scale))", -1))


def _build_number_cost(scaled: Sql, is_nullable: bool, space: Space, j: int, centroid: float) -> Sql:
    if math.isnan(centroid):
        template = "CASE WHEN high - x > x - low THEN high - x ELSE x - low END"
        difference = fill_template(template, x=scaled, low=float(space.low[j]), high=float(space.high[j]))
    else:
        difference = make_binary(exp.Sub, scaled, centroid if abs(centroid) >= MIN_MAGNITUDE else 0.0)
    cost = fill_template("ABS(x)", x=difference) if space.manhattan else make_binary(exp.Mul, difference, difference)
    if not is_nullable:
        return cost
    return fill_template("COALESCE(x, fill)", x=cost, fill=_compute_number_cost(math.nan, centroid, space, j))
