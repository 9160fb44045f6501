"""The business measures of each segment: the rate or mean of a class column, and its share of a column's total."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

lazy import numpy as np

from flowtool.data import ColumnType, normalize_nfc
from flowtool.data.value_formatting import format_at_reference_precision, format_percent
from flowtool.errors import FlowtoolError
from flowtool.language import format_number, tr
from flowtool.model.profile.column_statistics import NominalStatistics, NumericStatistics
from flowtool.utils.formatting import format_count, format_name_list, quote_value
from flowtool.utils.typing import FloatArray
lazy from flowtool.model.profile import word_lists
lazy from flowtool.model.profile.distinguishing_features import DistinguishingFeature, FeatureKind

CLASS_TYPES = ColumnType.NOMINAL, ColumnType.NUMERIC
_MIN_NET_FRACTION = 0.2
"""Shares are undefined if the net total is under this fraction of the sum of the segments' absolute totals."""


@dataclass(frozen=True)
class SegmentOutcome:
    """One segment's rate of a class label, or its mean of a numeric class column."""

    column: str
    label: str | None
    title: str
    value: float
    """NaN if no row of the segment has a class."""
    overall_value: float
    lift: float
    """`value` divided by `overall_value`. NaN for years, or if any segment's mean is negative."""
    value_text: str
    overall_text: str

    def is_repeated_by(self, feature: DistinguishingFeature) -> bool:
        if feature.column.name != self.column or feature.kind == FeatureKind.MISSING:
            return False
        return feature.label == self.label or len(feature.column.labels) == 2

    @property
    def segment_vs_overall_text(self) -> str:
        if math.isnan(self.lift):
            return tr("vs {overall}", overall=self.overall_text)
        return tr("lift {lift}", lift=format_lift(self.lift))

    @property
    def summary(self) -> str:
        text = tr("{value} in this segment, {overall} overall", value=self.value_text, overall=self.overall_text)
        return f"{self.title} · {text}" + ("" if math.isnan(self.lift) else f" ({self.segment_vs_overall_text})")


@dataclass(frozen=True)
class SegmentTotal:
    """One segment's weighted sum of a column, without missing and infinite values."""

    column_title: str
    value: float
    overall_value: float
    share: float
    """`value` divided by `overall_value`. Negative values can put it outside [0, 1]; NaN if they cancel the total."""

    @property
    def title(self) -> str:
        if math.isnan(self.share):
            return tr("Total {column}", column=self.column_title)
        return tr("Share of {column}", column=self.column_title)

    @property
    def value_text(self) -> str:
        if math.isnan(self.share):
            return _format_amount(self.value)
        return (
            format_percent(self.share)
            if 0 <= self.share <= 1
            else f"{format_at_reference_precision(100 * self.share, 100)}%"
        )

    @property
    def segment_vs_overall_text(self) -> str:
        return "" if math.isnan(self.share) else _format_amount(self.value, self.overall_value)

    @property
    def summary(self) -> str:
        value, overall = _format_amount(self.value), _format_amount(self.overall_value)
        amounts = tr("{value} in this segment, {overall} overall", value=value, overall=overall)
        return f"{self.title} · " + (amounts if math.isnan(self.share) else f"{self.value_text} ({amounts})")


@dataclass(frozen=True, eq=False)
class SegmentOutcomes:
    """The outcomes of all segments for one class column."""

    statistics: NumericStatistics | NominalStatistics
    label: str | None
    """The label whose rate is measured, or None for a mean."""
    labels: tuple[str, ...]
    """The labels that can be measured."""
    outcomes: tuple[SegmentOutcome, ...]
    """Indexed by segment."""

    @classmethod
    def from_statistics(cls, stats: NumericStatistics | NominalStatistics, label: str | None) -> SegmentOutcomes:
        """Measure the rate of `label`, which is chosen automatically if it is None, or else the column's mean."""
        if isinstance(stats, NumericStatistics) and not stats.binary_statistics:
            if label is not None:
                message = tr(
                    "Column {name} is numeric, so it has a mean and no label {label}. Clear the class label.",
                    name=quote_value(stats.column.name),
                    label=quote_value(label),
                )
                raise FlowtoolError(message)
            has_lift = stats.mean > 0 and not (stats.means < 0).any() and not stats.is_year
            title = tr("Mean {column}", column=stats.title)
            outcomes = [
                SegmentOutcome(
                    stats.column.name,
                    None,
                    title,
                    mean,
                    stats.mean,
                    mean / stats.mean if has_lift else math.nan,
                    stats.format_value(mean),
                    stats.format_value(stats.mean),
                )
                for mean in stats.means.tolist()
            ]
            return cls(stats, None, (), tuple(outcomes))
        nominal = stats.binary_statistics if isinstance(stats, NumericStatistics) else stats
        assert nominal
        labels = tuple(map(nominal.get_label, range(len(nominal.codes))))
        index = _find_or_choose_label_index(nominal, labels, label)
        overall = float(nominal.overall_proportions[index])
        outcomes = [
            SegmentOutcome(
                stats.column.name,
                labels[index],
                nominal.format_label_proportion_title(index),
                rate,
                overall,
                rate / overall if overall else math.nan,
                format_rate(rate, overall),
                format_rate(overall, overall),
            )
            for rate in nominal.proportions[:, index].tolist()
        ]
        return cls(stats, labels[index], labels, tuple(outcomes))

    def describe_range(self, names: Mapping[int, str]) -> str:
        """Describe the lowest and the highest outcome of the segments in `names`, which maps indices to names."""
        indices = [index for index in names if math.isfinite(self.outcomes[index].value)]
        if not indices:
            return ""
        lowest, highest = (select(indices, key=lambda index: self.outcomes[index].value) for select in (min, max))
        low, high = self.outcomes[lowest], self.outcomes[highest]
        if low.value_text == high.value_text:
            return tr(
                "{measure} is {value} in every segment.", measure=quote_value(low.title, 90), value=low.value_text
            )

        def format_segment(index: int) -> str:
            outcome = self.outcomes[index]
            return quote_value(names[index]) + (
                "" if math.isnan(outcome.lift) else f" ({outcome.segment_vs_overall_text})"
            )

        return tr(
            "{measure} runs from {low} in {first} to {high} in {second}, against {overall} overall.",
            measure=quote_value(low.title, 90),
            low=low.value_text,
            first=format_segment(lowest),
            high=high.value_text,
            second=format_segment(highest),
            overall=low.overall_text,
        )

    @property
    def notes(self) -> list[str]:
        has_lift = any(math.isfinite(outcome.lift) for outcome in self.outcomes)
        return [tr("Lift is a segment's value divided by the overall value.")] if has_lift else []


@dataclass(frozen=True, eq=False)
class TotalMeasure:
    """The totals of all segments for one numeric column."""

    statistics: NumericStatistics
    totals: tuple[SegmentTotal, ...]
    """Indexed by segment."""

    @classmethod
    def from_statistics(cls, stats: NumericStatistics) -> TotalMeasure:
        with np.errstate(all="ignore"):
            sums = np.where(stats.non_missing_weights > 0, stats.means * stats.non_missing_weights, 0)
            overall = float(sums.sum())
            # Under a negative net total, a segment with a profit would get a negative share.
            has_shares = (overall > 0 or (sums <= 0).all()) and abs(overall) > _MIN_NET_FRACTION * np.abs(sums).sum()
        totals = (
            SegmentTotal(stats.title, value, overall, value / overall + 0.0 if has_shares else math.nan)
            for value in sums.tolist()
        )
        return cls(stats, tuple(totals))

    def describe_largest_share_segment(self, names: Mapping[int, str], proportions: Mapping[int, float]) -> str:
        """Describe the segment of `names` with the largest share. `proportions` are the segments' shares of rows."""
        indices = [index for index in names if math.isfinite(self.totals[index].share)]
        if len(indices) < 2:
            return ""
        index = max(indices, key=lambda index: self.totals[index].share)
        return tr(
            "{segment} has {share} of the total of {column}, with {proportion} of the rows.",
            segment=quote_value(names[index]),
            share=self.totals[index].value_text,
            column=quote_value(self.statistics.title),
            proportion=format_percent(proportions[index]),
        )

    @property
    def notes(self) -> list[str]:
        stats, name, notes = self.statistics, quote_value(self.statistics.title), []
        if math.isnan(self.totals[0].share):
            notes += [tr("The net total of {column} is near or below zero, so sums replace the shares.", column=name)]
        elif stats.bounds.minimum < 0 < stats.bounds.maximum:
            notes += [
                tr("Negative values of {column} are subtracted, so the shares are of the net total.", column=name)
            ]
        if stats.bounds.missing_count:
            rows = format_count(stats.bounds.missing_count, "row")
            notes += [tr("The total of {column} leaves out {rows} without a value.", column=name, rows=rows)]
        return notes


def choose_class_label(labels: Sequence[str], overall_rates: FloatArray, rate_spreads: FloatArray) -> int:
    """Return the index of the label to report: "yes" or the rarer of two, and else that of the largest spread."""
    observed = np.flatnonzero(overall_rates > 0).tolist() or [0]
    if len(observed) > 2:
        return min(observed, key=lambda index: (-round(float(rate_spreads[index]), 9), overall_rates[index]))
    candidates = range(len(labels)) if len(labels) == 2 else observed
    normalized = {index: normalize_nfc(labels[index]).casefold().strip() for index in candidates}
    has_no_label = not word_lists.NO_LABELS.isdisjoint(normalized.values())
    return min(
        candidates,
        key=lambda index: (
            not (has_no_label and normalized[index] in word_lists.YES_LABELS),
            not overall_rates[index],
            round(float(overall_rates[index]), 9),
        ),
    )


def format_lift(lift: float) -> str:
    return f"{format_number(lift, f'.{(2 if 0 < lift < 0.095 else 1 if lift < 9.95 else 0)}f')}×"


def format_rate(rate: float, overall_rate: float) -> str:
    """Format `rate` as a percentage, with decimal places if `overall_rate` is too small to compare without them."""
    if not (0 < overall_rate < 0.05 and 0 < rate < 0.995):
        return format_percent(rate)
    return format_at_reference_precision(100 * rate, 1000 * overall_rate) + "%"


def _find_or_choose_label_index(stats: NominalStatistics, labels: Sequence[str], label: str | None) -> int:
    if label is None:
        differences = np.nan_to_num(stats.proportions - stats.overall_proportions)
        spreads = np.average(differences**2, axis=0, weights=stats.non_missing_weights)
        return choose_class_label(labels, stats.overall_proportions, spreads)
    normalized_labels = list(map(normalize_nfc, labels))
    if normalize_nfc(label) not in normalized_labels:
        message = tr(
            "Column {name} has no label {label}. Choose one of {labels}.",
            name=quote_value(stats.column.name),
            label=quote_value(label),
            labels=format_name_list(labels),
        )
        raise FlowtoolError(message)
    return normalized_labels.index(normalize_nfc(label))


def _format_amount(value: float, total: float = 0) -> str:
    """Format `value` in the unit of `total` if that is in millions or more, so that the cards agree."""
    if abs(total) >= 1e6:
        return format_at_reference_precision(value, abs(total))
    is_small_integer = abs(value) < 100 and math.isclose(value, round(value))
    return str(round(value)) if is_small_integer else format_at_reference_precision(value, abs(value))
