"""The metric of the encoded coordinates, and their conversion back to columns."""

import math
from collections.abc import Sequence

import numpy as np

from flowtool.cluster.points import Points, Space, get_row_weights
from flowtool.data import Column, ColumnType
from flowtool.model.encoding.transforms import (
    ColumnScaling,
    ColumnTransform,
    LabelIndicators,
    NumericTransform,
    count_coordinates,
)
from flowtool.utils.typing import FloatArray, IndexArray

_RARE_LABEL_WEIGHT = 1e-6


def build_space(
    columns: Sequence[Column],
    transforms: Sequence[ColumnTransform],
    scalings: Sequence[ColumnScaling],
    column_weights: Sequence[float],
    manhattan: bool,
) -> Space:
    """Return the metric in which two different labels of a column are `1 / scale` apart, however they are encoded."""
    coordinate_scalings, category_counts, mismatch_costs = list[ColumnScaling](), list[int](), list[float]()
    for column, transform, unweighted, weight in zip(columns, transforms, scalings, column_weights, strict=True):
        scaling = unweighted.apply_weight(weight)
        if column.type == ColumnType.NOMINAL and transform is None:
            coordinate_scalings.append(ColumnScaling())
            category_counts.append(max(1, len(column.labels)))
            mismatch_costs.append(scaling.scale ** (-1 if manhattan else -2))
            continue
        if isinstance(transform, LabelIndicators) and not transform.is_binary:
            indicator = scaling.apply_weight(1 / 4 if manhattan else 1 / 2)  # two labels differ in two indicators
            rare = indicator.apply_weight(_RARE_LABEL_WEIGHT)
            rare = rare._replace(scale=rare.scale * len(column.labels))
            column_scalings = [indicator] * len(transform.codes) + [rare] * transform.has_rare_labels
        else:
            column_scalings = [scaling]
        coordinate_scalings += column_scalings
        category_counts += [0] * len(column_scalings)
        mismatch_costs += [1.0] * len(column_scalings)
    offset, scale, low, high = np.array(coordinate_scalings, np.float64).T.copy()
    return Space(np.array(category_counts, np.int64), offset, scale, low, high, np.array(mismatch_costs), manhattan)


def decode_coordinates(
    rows: FloatArray, columns: Sequence[Column], transforms: Sequence[ColumnTransform]
) -> FloatArray:
    """Invert the `transforms`, and return one value per column for each of `rows`."""
    counts = count_coordinates(transforms)
    starts = counts.cumsum() - counts
    values = rows[:, starts]
    for j, (column, transform) in enumerate(zip(columns, transforms, strict=True)):
        if isinstance(transform, NumericTransform):
            values[:, j] = _round_inverted_values(transform.invert_values(values[:, j]), transform)
        elif isinstance(transform, LabelIndicators):
            values[:, j] = transform.decode_to_label_codes(rows[:, starts[j] : starts[j] + counts[j]], column.labels)
    return values


def _round_inverted_values(values: FloatArray, transform: NumericTransform) -> FloatArray:
    """Remove the rounding error of a transform and its inverse, so that 35 does not return as 35.00000000000001."""
    exponents = np.floor(np.log10(np.fmax(np.abs(values), transform.tail_scale)))
    factors = 10 ** (12 - exponents).clip(0, 300)
    with np.errstate(over="ignore", invalid="ignore"):
        rounded = np.rint(values * factors) / factors + 0.0
        tolerance = 1e-13 * (transform.tail_scale + np.abs(values - transform.knots[0]))
        return np.where(np.abs(rounded - values) <= tolerance, rounded, values)


def estimate_variances(sample: Points, source_indices: IndexArray) -> FloatArray:
    """Return each column's variance in `sample.space`: half the expected squared difference between two rows."""
    space, (values,) = sample.space, sample.blocks
    is_present = ~np.isnan(values)
    row_weights = get_row_weights(sample)
    proportions = is_present * (row_weights / (row_weights.sum() or 1))[:, None]
    totals = np.maximum(proportions.sum(axis=0), math.ulp(0))
    scaled = np.where(is_present, space.scale_values(values), 0).clip(-1e150, 1e150)
    scaled -= np.einsum("ij,ij->j", scaled, proportions) / totals
    variances = np.einsum("ij,ij,ij->j", scaled, scaled, proportions) / totals
    for j in np.flatnonzero(space.category_counts):
        label_proportions = np.bincount(np.nan_to_num(values[:, j]).astype(np.int64), proportions[:, j]) / totals[j]
        variances[j] = (label_proportions * (1 - label_proportions)).sum() / 2
    return np.bincount(source_indices, variances).astype(np.float64)
