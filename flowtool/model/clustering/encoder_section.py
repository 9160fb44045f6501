"""The `columns` entry of a clustering's model file, which holds its encoder."""

import math
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from flowtool.data import Column, ColumnType
from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.model.encoder import FeatureEncoder
from flowtool.model.encoding.dates import parse_iso_date_to_days
from flowtool.model.encoding.transforms import (
    MAX_KNOT_COUNT,
    MIN_SCALE,
    ColumnScaling,
    ColumnTransform,
    LabelIndicators,
    NumericTransform,
)
from flowtool.model.serialization.json_encoder import to_json_value
from flowtool.model.serialization.model_file import ColumnSchema
from flowtool.utils.document_format import Document
from flowtool.utils.formatting import quote_value
from flowtool.utils.json_validation import StrictSchema
from flowtool.utils.parallel import get_cancellation_callback
from flowtool.utils.typing import FloatArray

ValueSchema = dict[str, float | str | None]
"""Maps each feature column to a number, a label, an ISO date, or null for a missing value."""

_MAX_MAGNITUDE = 1e150
_Knots = Annotated[tuple[float, ...], Field(min_length=2, max_length=MAX_KNOT_COUNT - 1)]


class _NumericTransformSchema(StrictSchema):
    knots: _Knots
    outputs: _Knots
    tail_scale: float = Field(ge=MIN_SCALE)
    tail_slope: float = Field(gt=0)
    minimum: float
    maximum: float
    rank_fraction: float = Field(ge=0, le=1)


class _IndicatorsSchema(StrictSchema):
    labels: tuple[str, ...] = Field(min_length=1)
    has_rare_labels: bool


class FeatureColumnSchema(ColumnSchema):
    type: Literal[ColumnType.NUMERIC, ColumnType.NOMINAL, ColumnType.DATE]
    offset: float = 0
    scale: float = Field(1, alias="span", ge=MIN_SCALE, allow_inf_nan=True)
    low: float = 0
    high: float = 1
    fill_value: float | str | None = Field(None, alias="fill")
    transform: _NumericTransformSchema | None = None
    indicators: _IndicatorsSchema | None = None
    weight: float = Field(1, ge=0, le=_MAX_MAGNITUDE)
    variance: float | None = Field(None, ge=0)


def serialize_feature_columns(encoder: FeatureEncoder) -> list[Document]:
    raw_fill_values = encoder.fill_values or [math.nan] * len(encoder.columns)
    entries = []
    for j, fill_value in enumerate(encoder.format_values(np.array(raw_fill_values))):
        column, scaling, transform = encoder.columns[j], encoder.scalings[j], encoder.transforms[j]
        entry: Document = {"name": column.name, "type": column.type}
        if column.type == ColumnType.NOMINAL:
            entry["labels"] = column.labels
        if column.type != ColumnType.NOMINAL or scaling != ColumnScaling():
            entry |= to_json_value(scaling)
        # A date's fill value stays in days, since text would round it to a millisecond.
        entry["fill"] = fill_value if column.type == ColumnType.NOMINAL else raw_fill_values[j]
        if isinstance(transform, LabelIndicators):
            labels = [column.labels[code] for code in transform.codes]
            entry["indicators"] = {"labels": labels, "has_rare_labels": transform.has_rare_labels}
        elif transform:
            entry["transform"] = transform
        entries.append(
            entry | {"weight": encoder.column_weights[j], "variance": encoder.variances and encoder.variances[j]}
        )
    return entries


def deserialize_encoder(
    entries: Sequence[FeatureColumnSchema], columns: tuple[Column, ...], replace_missing: bool, manhattan: bool
) -> FeatureEncoder:
    (fill_values,) = parse_centroid_value_matrix(
        "columns", [{entry.name: entry.fill_value for entry in entries}], columns
    )
    variances = tuple(entry.variance for entry in entries if entry.variance is not None)
    return FeatureEncoder(
        columns,
        tuple(ColumnScaling(entry.offset, entry.scale, entry.low, entry.high) for entry in entries),
        tuple(np.nan_to_num(fill_values).tolist()) if replace_missing else None,
        manhattan,
        tuple(map(_parse_transform, entries)),
        tuple(float(entry.weight) for entry in entries),
        variances if len(variances) == len(entries) else None,
    )


def _parse_transform(entry: FeatureColumnSchema) -> ColumnTransform:
    """Validate the transform of `entry`, which the kernel uses without bounds checks."""
    transform, indicators = entry.transform, entry.indicators
    if not transform and not indicators:
        return None
    if entry.type == ColumnType.NOMINAL and indicators and not transform:
        get_cancellation_callback()()
        codes = {label: code for code, label in enumerate(entry.labels)}
        if len(codes.keys() & indicators.labels) == len(indicators.labels):
            return LabelIndicators(tuple(codes[label] for label in indicators.labels), indicators.has_rare_labels)
    elif entry.type != ColumnType.NOMINAL and transform and not indicators:
        pairs = *pairwise(transform.knots), *pairwise(transform.outputs)
        if len(transform.knots) == len(transform.outputs) and all(0 < right - left < math.inf for left, right in pairs):
            return NumericTransform(**dict(transform))
    message = tr("it has no valid encoding for column {name}.", name=quote_value(entry.name))
    raise FlowtoolError(f"columns: {message}")  # not translated


def parse_centroid_value_matrix(location: str, rows: Sequence[ValueSchema], columns: Sequence[Column]) -> FloatArray:
    """Convert `rows` to a matrix of numbers, label codes and days. `location` prefixes any error message."""
    matrix = np.empty((len(rows), len(columns)))
    for j, column in enumerate(columns):
        get_cancellation_callback()()
        codes = {label: code for code, label in enumerate(column.labels)}
        for i, row in enumerate(rows):
            value = row.get(column.name, ...)
            if column.type == ColumnType.DATE and isinstance(value, str):
                with suppress(ValueError):
                    value = parse_iso_date_to_days(value)
            if value is None:
                matrix[i, j] = 0 if column.type == ColumnType.NOMINAL and not codes else math.nan
            elif column.type != ColumnType.NOMINAL and isinstance(value, float) and abs(value) <= _MAX_MAGNITUDE:
                matrix[i, j] = value
            elif isinstance(value, str) and value in codes:
                matrix[i, j] = codes[value]
            else:
                message = tr("it has no valid value for column {name}.", name=quote_value(column.name))
                raise FlowtoolError(f"{location}: {message}")
    return matrix
