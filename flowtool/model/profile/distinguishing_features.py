"""Find the features that distinguish a segment from the other rows.

All features are scored from 0 to 1 on one scale, so that numeric and nominal columns are comparable. A label
scores the difference in its proportions. A number scores Somers' D, which equals that difference for a 0/1
column.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import islice
from typing import NamedTuple

import numpy as np

from flowtool.data import Column
from flowtool.data.value_formatting import convert_dates_to_milliseconds, format_percent
from flowtool.language import tr
from flowtool.model.profile.column_statistics import ColumnStatistics, NominalStatistics, NumericStatistics
from flowtool.model.profile.stratified_sample import StratifiedSample
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import FloatArray

_MAX_FEATURES_PER_SEGMENT = 12
_MIN_NOMINAL_SCORE = 0.2
_MIN_NUMERIC_SCORE = 0.3
_ALWAYS_SIGNIFICANT_DIFFERENCE = 0.75
_MIN_TAIL_FRACTION = 0.05
_MAX_RANK_SPREAD_RATIO = 0.7
_MIN_STANDARD_ERRORS = 3
"""A difference of fewer standard errors than this may be due to chance."""


class FeatureKind(StrEnum):
    VERY_HIGH = "very high"  # not translated
    HIGH = "high"
    MIDDLE = "middle"
    LOW = "low"
    VERY_LOW = "very low"  # not translated
    COMMON = "common"
    RARE = "rare"
    MISSING = "missing"


DIRECTIONS = {FeatureKind.VERY_HIGH: 1, FeatureKind.HIGH: 1, FeatureKind.LOW: -1, FeatureKind.VERY_LOW: -1}
"""The sign of the difference from the overall mean, for the kinds that have one."""


@dataclass(frozen=True)
class DistinguishingFeature:
    column: Column
    column_title: str
    title: str
    """What `texts` measure: the column, with the label if they are proportions of one."""
    kind: FeatureKind
    label: str | None
    score: float
    value: float
    """The segment's mean, or its proportion of the label or of missing values."""
    overall_value: float
    """The same statistic as `value`, over all rows."""
    is_clustered: bool
    texts: tuple[str, str]
    """`value` and `overall_value`, formatted for display. For a flag, always the proportions of 1."""
    bar_positions: tuple[float, float]
    """The positions of `value` and `overall_value` on a bar from 0 to 1."""
    is_count_like: bool = False
    """Whether the column holds only non-negative integers."""
    code: int | None = None
    """The code of `label` in the column's values."""
    label_title: str = ""
    """`label`, elided so that it differs from the column's other labels."""
    is_year: bool = False

    @property
    def segment_vs_overall_text(self) -> str:
        return tr("vs {overall}", overall=self.texts[1])

    @property
    def description(self) -> str:
        text = f"{self.title} · " + tr(
            "{value} here, against {overall} in all rows", value=self.texts[0], overall=self.texts[1]
        )
        return text if self.is_clustered else f"{text} ({tr('not clustered')})"


class _FeatureCandidate(NamedTuple):
    """One column's candidate feature: its score for each segment, and a function that builds it for one."""

    scores: FloatArray
    build: Callable[[int, float], DistinguishingFeature]


def find_distinguishing_features(
    statistics: Sequence[NumericStatistics | NominalStatistics],
    sizes: FloatArray,
    sample: StratifiedSample,
    progress_callback: ProgressCallback,
) -> dict[int, tuple[DistinguishingFeature, ...]]:
    """Map the index of each segment with nonzero weight to its distinguishing features, strongest first."""
    candidates: list[_FeatureCandidate] = []
    with np.errstate(all="ignore"):
        for stats in statistics:
            progress_callback()
            row_counts = np.nan_to_num(sizes[0] * stats.non_missing_weights / sizes[1])
            candidates += (
                _generate_numeric_feature_candidates(stats, row_counts, sample)
                if isinstance(stats, NumericStatistics)
                else _generate_nominal_feature_candidates(stats, row_counts)
            )
            candidates += _generate_missingness_feature_candidates(stats, sizes)
    scores = np.array([candidate.scores for candidate in candidates]).reshape(len(candidates), sizes.shape[1])

    def select_features(segment: int) -> tuple[DistinguishingFeature, ...]:
        progress_callback()
        ranked_indices = np.argsort(-scores[:, segment].round(9), kind="stable")[
            : np.count_nonzero(scores[:, segment] > 0)
        ]
        features = (candidates[i].build(segment, float(scores[i, segment])) for i in ranked_indices)
        return tuple(islice(_skip_repeated_labels(features), _MAX_FEATURES_PER_SEGMENT))

    return {segment: select_features(segment) for segment in np.flatnonzero(sizes[1]).tolist()}


def _skip_repeated_labels(features: Iterable[DistinguishingFeature]) -> Iterator[DistinguishingFeature]:
    """Skip a label that restates an earlier feature at equal proportions, as "No phone" does after "Phone: No"."""
    stated_facts: set[tuple[str, float, float]] = set()
    for feature in features:
        if feature.label is not None:
            proportions = round(feature.value, 9), round(feature.overall_value, 9)
            label, column = (re.sub(r"[\W_]", "", text).casefold() for text in (feature.label, feature.column.name))
            if " " in feature.label and (label, *proportions) in stated_facts:
                continue
            stated_facts |= {(label, *proportions), (label + column, *proportions)}
        yield feature


def _is_significant(
    stats: ColumnStatistics, differences: FloatArray, variance: FloatArray | float, row_counts: FloatArray
) -> FloatArray:
    """Test `differences` against their standard error. A large one in a clustered column always passes."""
    standard_error = np.sqrt(variance * (1 / row_counts + 1 / (row_counts.sum() - row_counts)))
    return np.asarray(
        (np.abs(differences) > _MIN_STANDARD_ERRORS * standard_error)
        | (stats.is_clustered & (np.abs(differences) >= _ALWAYS_SIGNIFICANT_DIFFERENCE))
    )


def _score_label_overrepresentation(
    stats: ColumnStatistics, proportions: FloatArray, overall: FloatArray, weights: FloatArray, row_counts: FloatArray
) -> FloatArray:
    """Return scores of shape (segments, labels), positive where a label is more frequent than in other rows."""
    other_weights = weights.sum() - weights[:, None]
    differences = np.where(
        other_weights > 1e-12 * weights.sum(), (proportions - overall) * weights.sum() / other_weights, 0
    )
    # Cohen's h gives enough weight to a rare label, such as 20% against 1%.
    cohens_h = (
        2
        / np.pi
        * (np.arcsin(np.sqrt(proportions.clip(0, 1))) - np.arcsin(np.sqrt((proportions - differences).clip(0, 1))))
    )
    scores = np.where(np.abs(cohens_h) > np.abs(differences), cohens_h, differences)
    is_significant = _is_significant(stats, differences, overall * (1 - overall), row_counts[:, None])
    return np.where(is_significant * (np.abs(scores) >= _MIN_NOMINAL_SCORE), scores, 0)


def _build_proportion_feature(
    stats: ColumnStatistics, title: str, kind: FeatureKind, score: float, proportion: float, overall: float
) -> DistinguishingFeature:
    proportions = float(proportion), float(overall)
    return DistinguishingFeature(
        stats.column,
        stats.title,
        title,
        kind,
        None,
        score,
        *proportions,
        stats.is_clustered,
        (format_percent(proportion), format_percent(overall)),
        proportions,
    )


def _generate_nominal_feature_candidates(
    stats: NominalStatistics, row_counts: FloatArray, first_code: int = 0
) -> Iterator[_FeatureCandidate]:
    """Yield a candidate for each segment's most distinctive label. `first_code` is added to the label's code."""
    if not len(stats.codes):
        return
    signed_scores = _score_label_overrepresentation(
        stats, stats.proportions, stats.overall_proportions, stats.non_missing_weights, row_counts
    )
    # A frequent label is more informative than a rare one, so the rare one's score is discounted.
    is_rare = (signed_scores < 0) & (stats.proportions <= 0.1) & (len(stats.codes) > 2)
    scores = np.where(is_rare, -0.7 * signed_scores, signed_scores.clip(0))
    best_labels = scores.argmax(axis=1)
    best_is_rare = is_rare[np.arange(len(best_labels)), best_labels]

    def build_feature(segment: int, score: float) -> DistinguishingFeature:
        label_index = int(best_labels[segment])
        kind = FeatureKind.RARE if best_is_rare[segment] else FeatureKind.COMMON
        label = stats.get_label(label_index)
        index = stats.positive_index if stats.is_flag else label_index
        proportions = stats.proportions[segment, index], stats.overall_proportions[index]
        return replace(
            _build_proportion_feature(stats, stats.format_label_proportion_title(index), kind, score, *proportions),
            label=label,
            label_title=stats.label_elider.elide(label),
            value=float(stats.proportions[segment, label_index]),
            overall_value=float(stats.overall_proportions[label_index]),
            code=first_code + int(stats.codes[label_index]),
        )

    yield _FeatureCandidate(scores.max(axis=1), build_feature)


def _generate_missingness_feature_candidates(stats: ColumnStatistics, sizes: FloatArray) -> Iterator[_FeatureCandidate]:
    proportions = (1 - stats.non_missing_weights / sizes[1]).clip(0)
    overall = 1 - stats.non_missing_weights.sum() / sizes[1].sum()
    if overall > 1e-9:
        scores = _score_label_overrepresentation(stats, proportions[:, None], np.array([overall]), sizes[1], sizes[0])[
            :, 0
        ].clip(0)
        title = tr("{column} missing", column=stats.title)
        yield _FeatureCandidate(
            scores,
            lambda segment, score: _build_proportion_feature(
                stats, title, FeatureKind.MISSING, score, proportions[segment], overall
            ),
        )


def _generate_numeric_feature_candidates(
    stats: NumericStatistics, row_counts: FloatArray, sample: StratifiedSample
) -> Iterator[_FeatureCandidate]:
    """Yield a candidate that scores each segment as high or low (by Somers' D), or as narrowly mid-range.

    A column with `binary_statistics` is scored as a nominal column.
    """
    if stats.binary_statistics:
        yield from _generate_nominal_feature_candidates(stats.binary_statistics, row_counts, int(stats.bounds.minimum))
        return
    values = convert_dates_to_milliseconds(stats.column, sample.original_table.cells(stats.column.name))
    is_finite = np.isfinite(values)
    unique_values, value_indices = np.unique(values[is_finite], return_inverse=True)
    if len(unique_values) < 2:
        return

    # Ranks, unlike means, are robust to outliers.
    labels = sample.labels[is_finite]
    weights = sample.weights[is_finite] / sample.weights[is_finite].sum()
    histogram = np.bincount(value_indices, weights)
    ranks = histogram.cumsum() - histogram / 2
    segment_weights = np.bincount(labels, weights, len(row_counts))
    somers_d = (2 * np.bincount(labels, weights * ranks[value_indices], len(row_counts)) / segment_weights - 1) / (
        1 - segment_weights
    )
    sample_counts = np.bincount(labels, minlength=len(row_counts)).astype(np.float64)
    z_scores = stats.z_scores
    is_significant = (
        _is_significant(stats, somers_d, 1 / 3, sample_counts)
        * (somers_d * z_scores > 0)
        * (segment_weights < 1 - 1e-12)
    )
    shift_scores = np.where(is_significant * (np.abs(somers_d) >= _MIN_NUMERIC_SCORE), np.abs(somers_d).clip(max=1), 0)
    spread_reduction = 1 - stats.deviations / stats.deviation
    is_mid_range = (
        (spread_reduction > 0.5)
        & (np.abs(z_scores) < 0.5)
        & (np.abs(somers_d) < _MIN_NUMERIC_SCORE)
        & (row_counts >= 10)
    )
    # A mid-range segment needs other rows on both sides, which excludes a segment at the minimum.
    cumulative_weights = np.append(0, histogram.cumsum())
    weight_below = cumulative_weights[unique_values.searchsorted(stats.means - stats.deviations)]
    weight_above = 1 - cumulative_weights[unique_values.searchsorted(stats.means + stats.deviations, "right")]
    is_mid_range &= np.minimum(weight_below, weight_above) >= _MIN_TAIL_FRACTION
    # Its ranks must also be central, since outliers make every segment without them look narrow.
    rank_spread = np.bincount(labels, weights * np.abs(ranks[value_indices] - 0.5), len(row_counts))
    is_mid_range &= rank_spread / segment_weights < _MAX_RANK_SPREAD_RATIO * (rank_spread.sum() - rank_spread) / (
        1 - segment_weights
    )
    percentile_range = unique_values[np.searchsorted(histogram.cumsum(), [0.01, 0.99]).clip(max=len(unique_values) - 1)]
    low = min(percentile_range[0], np.nanmin(stats.means))
    high = max(percentile_range[1], np.nanmax(stats.means))
    is_count_like = bool(unique_values[0] >= 0 and (unique_values == np.floor(unique_values)).all())

    def build_feature(segment: int, score: float) -> DistinguishingFeature:
        is_extreme = shift_scores[segment] >= 0.85 and abs(z_scores[segment]) >= 1.3
        kinds = (
            (FeatureKind.HIGH, FeatureKind.VERY_HIGH)
            if somers_d[segment] > 0
            else (FeatureKind.LOW, FeatureKind.VERY_LOW)
        )
        kind = kinds[bool(is_extreme)] if shift_scores[segment] else FeatureKind.MIDDLE
        mean = float(stats.means[segment])
        segment_position, overall_position = np.interp([mean, stats.mean], [low, high], [0, 1]).tolist()
        texts = stats.format_value(mean), stats.format_value(stats.mean)
        return DistinguishingFeature(
            stats.column,
            stats.title,
            stats.title,
            kind,
            None,
            score,
            mean,
            stats.mean,
            stats.is_clustered,
            texts,
            (segment_position, overall_position),
            is_count_like,
            is_year=stats.is_year,
        )

    yield _FeatureCandidate(
        np.where(is_mid_range & (shift_scores == 0), spread_reduction / 2, shift_scores), build_feature
    )
