"""Describe to the user how a column is encoded."""

import math
from typing import NamedTuple

from flowtool.data import Column, ColumnType
from flowtool.language import tr
from flowtool.model.encoding.transforms import ColumnScaling, ColumnTransform, LabelIndicators, NumericTransform

_MAX_REGULAR_RANK_FRACTION = 0.5


class ColumnDescription(NamedTuple):
    name: str
    text: str
    """What the encoder does to the column, in the user's language."""
    influence: float | None
    """Its fraction of the total variance, including `weight`. None if the model's file has no variances."""
    weight: float
    """Its entry in `column_weights`."""


def describe_encoding(column: Column, transform: ColumnTransform, scaling: ColumnScaling, weight: float) -> str:
    if not weight:
        return tr("Ignored: its weight is 0")
    if math.isinf(scaling.scale):
        return tr("Ignored: constant")
    if isinstance(transform, LabelIndicators):
        if transform.has_rare_labels:
            return tr("Proportions of the {count} most frequent labels", count=len(transform.codes))
        return tr("Label proportions")
    if column.type == ColumnType.NOMINAL:
        return tr("Same or different label")
    text = _describe_numeric_encoding(transform, scaling)
    return tr("Elapsed time. {encoding}", encoding=text) if column.type == ColumnType.DATE else text


def _describe_numeric_encoding(transform: NumericTransform | None, scaling: ColumnScaling) -> str:
    if transform is None:
        if (scaling.offset, scaling.scale) == (0, 1):
            return tr("Used without scaling")
        return tr("Scaled from 0 to 1") if (scaling.low, scaling.high) == (0, 1) else tr("Standardized")
    if transform.is_flag:
        return tr("Two values, weighted like labels")
    if transform.rank_fraction > _MAX_REGULAR_RANK_FRACTION:
        return tr("Standardized mostly by rank, because of skew, outliers or ties")
    return tr("Standardized partly by rank") if transform.rank_fraction else tr("Standardized")
