"""The fitted state of one feature column: its transform to coordinates, and the scaling of those."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field
lazy import pyarrow.compute as pc

from flowtool.data import NumericStats
from flowtool.utils.typing import FloatArray, IndexArray
lazy from flowtool.data import arrow

MIN_SCALE = 1e-300
"""A column with a smaller range is treated as constant, since dividing by the range could overflow."""
MAX_KNOT_COUNT = 24
"""An exclusive limit: the kernel needs one entry of padding."""
MAX_TAIL_EXCESS = 1e300
"""The limit of a value's distance from the knots, in units of `tail_scale`. It keeps the logarithm finite."""
_MIN_CACHED_LABEL_COUNT = 2000


class ColumnScaling(NamedTuple):
    """The scaling `(value - offset) / scale` of one column, and its scaled range `low` to `high`. See `Space`.

    It applies after the column's transform. Two different labels of a nominal column are `1 / scale` apart.
    """

    offset: Annotated[float, Field(alias="offset")] = 0.0
    scale: Annotated[float, Field(alias="span")] = 1.0
    low: Annotated[float, Field(alias="low")] = 0.0
    high: Annotated[float, Field(alias="high")] = 1.0

    @classmethod
    def fit(cls, stats: NumericStats, method: str, standard_deviation: float = 0.0) -> ColumnScaling:
        """Fit a numeric column's scaling. `method` is "range", "standard" or "none"."""
        low, high = (0.0, 0.0) if stats.is_empty else (stats.minimum, stats.maximum)
        value_range = high - low if high - low >= MIN_SCALE else math.inf
        if method == "range":
            return cls(low, value_range)
        offset, scale = (
            (0.0, 1.0)
            if method == "none"
            else (stats.mean, standard_deviation if standard_deviation >= MIN_SCALE else value_range)
        )
        return cls(offset, scale, (low - offset) / scale, (high - offset) / scale)

    def compute_range(self) -> tuple[float, float]:
        """Return `low` and `high` in unscaled units."""
        if math.isinf(self.scale):
            return self.offset, self.offset
        return self.offset + self.low * self.scale, self.offset + self.high * self.scale

    def apply_weight(self, weight: float) -> ColumnScaling:
        """Return the scaling that multiplies squared differences by `weight`."""
        factor = math.sqrt(weight)
        scale = max(self.scale / factor, MIN_SCALE) if factor else math.inf
        return ColumnScaling(self.offset, scale, self.low * factor, self.high * factor)


@dataclass(frozen=True)
class NumericTransform:
    """A strictly increasing function: piecewise linear through `knots` and `outputs`, with logarithmic tails."""

    knots: Annotated[tuple[float, ...], Field(alias="knots")]
    outputs: Annotated[tuple[float, ...], Field(alias="outputs")]
    tail_scale: Annotated[float, Field(alias="tail_scale")]
    tail_slope: Annotated[float, Field(alias="tail_slope")]
    """A value at distance `d` from the knots adds `tail_slope * log1p(d / tail_scale)` to the nearest output."""
    minimum: Annotated[float, Field(alias="minimum")]
    maximum: Annotated[float, Field(alias="maximum")]
    """`minimum` and `maximum` are the range of the training values."""
    rank_fraction: Annotated[float, Field(alias="rank_fraction")] = 0.0
    """The weight of the ranks in `outputs`. The remainder is linear in the values."""

    @property
    def is_flag(self) -> bool:
        """Whether the column had two values in training, which map to 0 and 1."""
        return self.outputs == (0, 1)

    def transform_values(self, values: FloatArray) -> FloatArray:
        with np.errstate(over="ignore"):
            excess = (values - values.clip(self.knots[0], self.knots[-1])) / self.tail_scale
        tails = np.copysign(np.log1p(np.minimum(np.abs(excess), MAX_TAIL_EXCESS)), excess)
        transformed: FloatArray = np.interp(values, self.knots, self.outputs) + self.tail_slope * tails
        return transformed

    def invert_values(self, coordinates: FloatArray) -> FloatArray:
        excess = (coordinates - coordinates.clip(self.outputs[0], self.outputs[-1])) / self.tail_slope
        with np.errstate(over="ignore"):
            tails = np.copysign(np.expm1(np.abs(excess)), excess) * self.tail_scale
        values: FloatArray = np.interp(coordinates, self.outputs, self.knots) + tails
        return values


@dataclass(frozen=True)
class LabelIndicators:
    """One 0/1 coordinate for each frequent label, so that a centroid holds label proportions.

    Two labels need one coordinate, which indicates the second. An unseen label is equally far from all frequent ones.
    """

    codes: tuple[int, ...]
    """The codes of the frequent labels, by descending frequency."""
    has_rare_labels: bool = False
    """Whether a last coordinate holds the other labels' ranks in text order, from 1.

    Its weight is negligible. It keeps distinct rows distinct, and makes the encoding invertible.
    """

    @property
    def is_binary(self) -> bool:
        return len(self.codes) == 2 and not self.has_rare_labels

    @property
    def coordinate_count(self) -> int:
        return 1 if self.is_binary else len(self.codes) + self.has_rare_labels

    def build_code_to_coordinate_lookup(self, labels: Sequence[str]) -> tuple[IndexArray, FloatArray]:
        """Return the index and the value of each code's nonzero coordinate. The last entry is for unseen labels."""
        codes = list(self.codes)
        indices, values = np.zeros(len(labels) + 1, np.int64), np.zeros(len(labels) + 1)
        if self.is_binary:
            values[:] = 0.5
            values[codes] = 0, 1
            return indices, values
        if self.has_rare_labels:
            indices[:], values[:-1] = len(codes), rank_labels_lexicographically(labels) + 1
        indices[codes], values[codes] = np.arange(len(codes)), 1
        return indices, values

    def decode_to_label_codes(self, coordinates: FloatArray, labels: Sequence[str]) -> FloatArray:
        """Return the code of each row's label, or of a centroid's most frequent one. NaN is missing or unseen."""
        if self.is_binary:
            codes = np.where(coordinates[:, 0] > 0.5, self.codes[1], self.codes[0]).astype(np.float64)
        else:
            proportions = coordinates[:, : len(self.codes)]
            codes = np.where(proportions.max(axis=1) > 0, np.take(self.codes, proportions.argmax(axis=1)), np.nan)
            if self.has_rare_labels and (is_rare := np.isnan(codes) & (coordinates[:, -1] >= 1)).any():
                ranks = coordinates[is_rare, -1].clip(max=len(labels)).round().astype(np.int64) - 1
                codes[is_rare] = rank_labels_lexicographically(labels).argsort()[ranks]  # ranks have no ties
        return np.where(np.isnan(coordinates).any(axis=1), np.nan, codes)


type ColumnTransform = NumericTransform | LabelIndicators | None
"""None leaves a column's numbers or label codes as they are."""


def count_coordinates(transforms: Sequence[ColumnTransform]) -> IndexArray:
    counts = [transform.coordinate_count if isinstance(transform, LabelIndicators) else 1 for transform in transforms]
    return np.array(counts, np.int64)


def rank_labels_lexicographically(labels: Sequence[str]) -> IndexArray:
    """Return each label's index in text order. Unlike its code, it does not depend on the order of a file's rows."""
    if len(labels) >= _MIN_CACHED_LABEL_COUNT:
        return _rank_many_labels(labels)
    return np.array(sorted(range(len(labels)), key=labels.__getitem__), np.int64).argsort()  # no ties


@lru_cache(maxsize=16)
def _rank_many_labels(labels: Sequence[str]) -> IndexArray:
    """Cached, since each fit and refit needs the ranks several times. UTF-8 sorts as Python's strings do."""
    return arrow.to_read_only(arrow.to_numpy(pc.sort_indices(arrow.from_strings(labels))).argsort())  # no ties
