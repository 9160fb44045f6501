"""Fit the balanced distance, under which amounts, counts, flags and labels have comparable influence.

A number is transformed to variance 1. A label or a flag is weighted so that its best split reduces the variance about
as much as splitting a number does. Columns that repeat each other share one weight.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from flowtool.data import Block, Column, ColumnType, NumericStats, Table, reduce_blocks, sum_row_weights
from flowtool.data.stats import sum_label_weights_by_column
from flowtool.model.encoding.numeric_fit import fit_numeric_transforms
from flowtool.model.encoding.redundancy import estimate_column_duplicate_counts
from flowtool.model.encoding.sampling import RowSample, round_sums
from flowtool.model.encoding.transforms import (
    MIN_SCALE,
    ColumnScaling,
    ColumnTransform,
    LabelIndicators,
    NumericTransform,
    count_coordinates,
    rank_labels_lexicographically,
)
from flowtool.utils import parallel
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import FloatArray
lazy from flowtool.model.encoding.kernel import build_transform_tables, encode_columns

_MIXED_RANK_FRACTION = 0.5  # the minimum in a table with labels or flags; otherwise regular numbers keep z-scores
_LABEL_GAIN = 0.62  # splitting a Gaussian number removes 0.64 of its variance
_MIN_SPLIT_GAIN = 0.25  # limits the weight of a rare flag
_MAX_LABEL_VARIANCE = 1.5  # limits the weight of a column with many labels
_MAX_INDICATOR_COUNT = 32
_MIN_INDICATOR_COUNT = 8
_TABLE_INDICATOR_COUNT = 1024
_MIN_RELATIVE_WEIGHT = 1e-12
_VALUES_PER_CHUNK = 65_536

type _WeightedDistinctValues = tuple[FloatArray, FloatArray]
"""Distinct values in ascending order, and the total weight of each."""


class ColumnFit(NamedTuple):
    transform: ColumnTransform
    scaling: ColumnScaling
    fill_value: float
    is_categorical: bool = False


def fit_balanced_columns(
    table: Table,
    columns: Sequence[Column],
    stats: Mapping[str, NumericStats],
    sample: RowSample,
    unscaled_names: Collection[str],
    keep_shapes: bool,
    progress_callback: ProgressCallback,
) -> list[ColumnFit]:
    """Fit `columns`, which are numeric or nominal. `stats` has the numeric ones, by name."""
    total_weight, sample_block = sum_row_weights(table), sample.table.whole()
    fits = _fit_nominal_columns(table, columns, total_weight, progress_callback)
    varying_stats = {
        name: column_stats
        for name, column_stats in stats.items()
        if name not in unscaled_names and column_stats.maximum - column_stats.minimum >= MIN_SCALE
    }
    distributions = _count_low_cardinality_values(table, varying_stats, sample, progress_callback)
    for name, (values, weights) in distributions.items():
        if len(values) == 2 and values[1] - values[0] >= MIN_SCALE:
            fits[name] = _fit_two_valued_numeric_column(values, weights, total_weight, stats[name])
    is_mixed = any(fit.is_categorical for fit in fits.values())
    min_rank_fraction = _MIXED_RANK_FRACTION if is_mixed and not keep_shapes else 0.0

    def fit_numbers(names: Sequence[str], values: FloatArray, weights: FloatArray) -> dict[str, ColumnFit]:
        ranges = [(stats[name].minimum, stats[name].maximum) for name in names]
        transforms, mode_fractions = fit_numeric_transforms(
            values, weights, ranges, min_rank_fraction, rank_ties=not keep_shapes
        )
        return dict(
            zip(names, map(_build_numeric_column_fit, transforms, mode_fractions.tolist(), strict=True), strict=True)
        )

    def fit_sampled_numbers(names: Sequence[str]) -> dict[str, ColumnFit]:
        return fit_numbers(
            names, np.array([sample_block.cells[name] for name in names]), _get_row_weights_or_ones(sample_block)
        )

    sampled_names = [name for name in varying_stats if name not in distributions]
    chunks = parallel.split_range(len(sampled_names), max(1, _VALUES_PER_CHUNK // len(sample_block)))
    for chunk_fits in parallel.imap_parallel(
        fit_sampled_numbers, [sampled_names[chunk] for chunk in chunks], progress_callback
    ):
        fits |= chunk_fits
    for name, (values, weights) in distributions.items():
        if len(values) > 2 and values[-1] - values[0] >= MIN_SCALE:
            fits |= fit_numbers([name], values[None], weights[None])
    fits = _discount_redundant_columns([c for c in columns if c.name in fits], fits, sample_block, progress_callback)
    relative_weight = _compute_prescaled_weight_factor([name for name in stats if name in unscaled_names], sample_block)
    return [
        fit._replace(scaling=fit.scaling.apply_weight(relative_weight))
        if (fit := fits.get(column.name))
        else _fit_untransformed_column(stats.get(column.name), column.name in unscaled_names)
        for column in columns
    ]


def _fit_untransformed_column(stats: NumericStats | None, is_unscaled: bool) -> ColumnFit:
    """Fit a column that a filter has scaled, or a constant column. `stats` is None for one without any label."""
    if stats is None:
        return ColumnFit(None, ColumnScaling(scale=math.inf), 0.0)
    scaling = ColumnScaling.fit(stats, "none" if is_unscaled else "range")
    # The last bits of a mean depend on the row order. Those of a centered column's mean are all of it.
    precision = 2.0 ** (math.frexp(max(-stats.minimum, stats.maximum, MIN_SCALE))[1] - 40)
    mean = 0.0 if stats.is_empty else min(max(round(stats.mean / precision) * precision, stats.minimum), stats.maximum)
    return ColumnFit(None, scaling if is_unscaled else ColumnScaling(scaling.offset, math.inf, 0.0, 0.0), mean)


def _fit_nominal_columns(
    table: Table, columns: Sequence[Column], total_weight: float, progress_callback: ProgressCallback
) -> dict[str, ColumnFit]:
    columns = [column for column in columns if column.type == ColumnType.NOMINAL and column.labels]
    max_count = min(max(_TABLE_INDICATOR_COUNT // max(1, len(columns)), _MIN_INDICATOR_COUNT), _MAX_INDICATOR_COUNT)
    histograms = sum_label_weights_by_column(table, columns, progress_callback=progress_callback)
    fits = {}
    for column, label_weights in zip(columns, map(round_sums, histograms), strict=True):
        codes = np.lexsort((rank_labels_lexicographically(column.labels), -label_weights))[
            : max(1, np.count_nonzero(label_weights))
        ]
        transform = LabelIndicators(tuple(codes[:max_count].tolist()), len(codes) > max_count)
        weight = _compute_mismatch_cost(label_weights[codes], total_weight) if len(codes) > 1 else 0.0
        fits[column.name] = ColumnFit(transform, ColumnScaling().apply_weight(weight), float(codes[0]), len(codes) > 1)
    return fits


def _compute_mismatch_cost(label_weights: FloatArray, total_weight: float) -> float:
    """Return the squared distance between two labels. `label_weights` descend; missing values count as the first."""
    proportions = label_weights / round_sums(np.array([total_weight]))
    proportions[0] = 1 - proportions[1:].sum()
    square_sum = np.square(proportions).sum()
    complements = np.maximum(1 - proportions, _MIN_RELATIVE_WEIGHT)
    # The reduction in the indicators' variance when one label is split from all the others.
    gains = proportions * (complements + (square_sum - np.square(proportions)) / complements)
    impurity = max(1 - square_sum, _MIN_RELATIVE_WEIGHT)
    return 2 * float(min(_LABEL_GAIN / max(gains.max(), _MIN_SPLIT_GAIN), _MAX_LABEL_VARIANCE / impurity))


def _fit_two_valued_numeric_column(
    values: FloatArray, weights: FloatArray, total_weight: float, stats: NumericStats
) -> ColumnFit:
    """Fit a number with two values like two labels. Other values follow the tails, so 2 is beyond 1 but near it."""
    low, high = values.tolist()
    transform = NumericTransform((low, high), (0.0, 1.0), high - low, 1.0, stats.minimum, stats.maximum)
    scaling = ColumnScaling().apply_weight(_compute_mismatch_cost(np.sort(weights)[::-1], total_weight))
    return ColumnFit(transform, scaling, float(values[weights.argmax()]), True)


def _build_numeric_column_fit(transform: NumericTransform, mode_fraction: float) -> ColumnFit:
    # A column that is almost constant has the same reduced variance as a rare flag.
    weight = min(1.0, 2 * mode_fraction * (1 - mode_fraction) / _MIN_SPLIT_GAIN) if mode_fraction > 0.5 else 1.0
    low, high = transform.transform_values(np.array([transform.minimum, transform.maximum])).tolist()
    fill_value = float(np.interp(0.0, transform.outputs, transform.knots))
    return ColumnFit(transform, ColumnScaling(0.0, 1.0, low, high).apply_weight(max(0.0, weight)), fill_value)


def _count_low_cardinality_values(
    table: Table, stats: Mapping[str, NumericStats], sample: RowSample, progress_callback: ProgressCallback
) -> dict[str, _WeightedDistinctValues]:
    """Return the distribution of each column that has fewer than three values in `sample`.

    The sample may have missed rare values, so the sampled and the extreme values are counted in the whole table.
    Any other values are represented by their own two extremes.
    """
    sample_block, known_values = sample.table.whole(), {}
    for name, column_stats in stats.items():
        values = sample_block.cells[name]
        low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        if not (high - low >= MIN_SCALE and ((low < values) & (values < high)).any()):
            candidates = np.array([low, high, column_stats.minimum, column_stats.maximum]) + 0.0
            known_values[name] = np.unique(candidates[~np.isnan(candidates)])

    def count_block(name: str, block: Block, start: int) -> tuple[FloatArray, float, float]:
        values, weights = block.cells[name], block.weights
        masks = [values == value for value in known_values[name]]
        is_other = ~np.logical_or.reduce([*masks, np.isnan(values), *([] if weights is None else [weights == 0])])
        sums = [np.count_nonzero(mask) if weights is None else weights[mask].sum() for mask in (*masks, is_other)]
        other_values = values[is_other]
        return np.array(sums, np.float64), other_values.min(initial=np.inf), other_values.max(initial=-np.inf)

    counts = reduce_blocks(
        sample.table if sample.is_complete else table,
        list(known_values),
        count_block,
        lambda left, right: (left[0] + right[0], min(left[1], right[1]), max(left[2], right[2])),
        progress_callback,
    )
    distributions = {}
    for (name, values), (sums, other_low, other_high) in zip(known_values.items(), counts, strict=True):
        values, inverse = np.unique(np.append(values, [other_low, other_high]), return_inverse=True)
        weights = round_sums(np.bincount(inverse, np.append(sums[:-1], [sums[-1] / 2] * 2)))
        distributions[name] = values[weights > 0], weights[weights > 0]
    return distributions


def _discount_redundant_columns(
    columns: Sequence[Column], fits: dict[str, ColumnFit], sample_block: Block, progress_callback: ProgressCallback
) -> dict[str, ColumnFit]:
    is_categorical = np.array([fits[column.name].is_categorical for column in columns], np.bool_)
    if not is_categorical.any():
        return fits
    transforms = [fits[column.name].transform for column in columns]
    tables = build_transform_tables(columns, transforms, [fits[column.name].fill_value for column in columns])
    coordinates = encode_columns([sample_block.cells[column.name] for column in columns], tables, progress_callback)
    has_rare_labels = [isinstance(transform, LabelIndicators) and transform.has_rare_labels for transform in transforms]
    coordinates[:, tables.coordinate_offsets[1:][has_rare_labels] - 1] = 0
    duplicate_counts = estimate_column_duplicate_counts(
        coordinates,
        _get_row_weights_or_ones(sample_block),
        count_coordinates(transforms),
        is_categorical,
        progress_callback,
    )
    return {
        column.name: fits[column.name]._replace(scaling=fits[column.name].scaling.apply_weight(1 / count))
        for column, count in zip(columns, round_sums(duplicate_counts).tolist(), strict=True)
    }


def _compute_prescaled_weight_factor(unscaled_names: Sequence[str], sample_block: Block) -> float:
    """Return the factor on the other columns' weights: the mean variance of the unscaled columns, at most 1.

    Numbers that a filter has scaled to the range 0 to 1 have a variance near 0.05, so labels would outweigh them.
    """
    variances = []
    for name in unscaled_names:
        values = sample_block.cells[name]
        is_present = ~np.isnan(values)
        values, weights = values[is_present], _get_row_weights_or_ones(sample_block)[is_present]
        if len(values) and values.min() < values.max():
            variances.append(np.average(np.square(values - np.average(values, weights=weights)), weights=weights))
    return float(np.clip(np.mean(variances), _MIN_RELATIVE_WEIGHT, 1)) if variances else 1.0


def _get_row_weights_or_ones(block: Block) -> FloatArray:
    return np.ones(len(block)) if block.weights is None else block.weights
