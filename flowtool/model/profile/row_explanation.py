"""Explain why a row was assigned to its segment."""

import math
from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from flowtool import prep
from flowtool.data import NOISE_LABEL, Table, get_missing_mask
from flowtool.data.value_formatting import (
    format_at_reference_precision,
    format_display_cell,
    format_percent,
    truncate_text,
)
from flowtool.errors import FlowtoolError, require_type
from flowtool.language import format_number, mark_translatable, tr
from flowtool.model.encoder import FeatureEncoder
from flowtool.model.profile.segment_distances import SegmentDistanceMetric
from flowtool.model.profile.segmented_table import SegmentedTable
from flowtool.model.profile.stratified_sample import StratifiedSample, extract_row
from flowtool.utils.formatting import format_count, quote_value
from flowtool.utils.parallel import ignore_progress
from flowtool.utils.typing import FloatArray

_MAX_SUPPORTING_FACTORS = 4
_MAX_OPPOSING_FACTORS = 2
_MIN_RELATIVE_CONTRIBUTION = 0.15
_NARROW_MARGIN_FRACTION = 0.05
_NO_MODEL_NOTE = mark_translatable(
    "How these segments were made is not known. Distances are on all features, balanced."
)

_metric_cache: WeakKeyDictionary[Table, dict[str, SegmentDistanceMetric]] = WeakKeyDictionary()
"""Estimated metrics of tables without a model, since estimating the centroids reads all rows."""


class ExplanationFactor(NamedTuple):
    column: str
    value: str
    """The row's value in original units. Empty if the table no longer has the column."""
    contribution: float
    """How much closer the column brings the row to its segment than to the runner-up.

    The unit is squared distance, unless the metric is Manhattan.
    """


@dataclass(frozen=True)
class RowExplanation:
    """The result of `why`. Where a segment or runner-up does not exist, its name is None and its distance NaN."""

    row: int
    segment: str | None
    distance: float = math.nan
    runner_up: str | None = None
    runner_up_distance: float = math.nan
    factors: tuple[ExplanationFactor, ...] = ()
    """One factor per clustered column, in descending order of contribution."""
    memberships: tuple[float, float] | None = None
    """For a soft clustering, the row's memberships in its segment and in the runner-up."""
    assignment_note: str = ""
    """How rows were assigned to segments, if not by these distances."""
    units_note: str = ""
    """A note that the distances are not in the data's own units, if that is so."""

    @property
    def margin(self) -> float:
        return self.runner_up_distance - self.distance

    def __str__(self) -> str:
        lines = [*self._describe_assignment(), *self._describe_factors(), *self._describe_caveats(), self.units_note]
        return "\n".join(filter(None, lines))

    def _describe_assignment(self) -> list[str]:
        row_number = format_number(self.row + 1)
        runner_up_name = quote_value(self.runner_up or "")
        runner_up_distance = format_at_reference_precision(self.runner_up_distance)
        if self.segment in (None, NOISE_LABEL):
            first = (
                tr("Row {row} is noise: it fits no segment.", row=row_number)
                if self.segment
                else tr("Row {row} has no segment.", row=row_number)
            )
            nearest_text = tr(
                "The nearest centroid is that of {segment}, at {distance}.",
                segment=runner_up_name,
                distance=runner_up_distance,
            )
            return [first, nearest_text] if self.runner_up is not None else [first]
        segment_name = quote_value(self.segment or "")
        distance = format_at_reference_precision(self.distance)
        lines = [
            tr(
                "Row {row} is in {segment}, {distance} from its centroid.",
                row=row_number,
                segment=segment_name,
                distance=distance,
            )
        ]
        if self.runner_up is None:
            return lines
        if self.margin < 0:
            lines += [
                tr(
                    "The centroid of {segment} is nearer, at {distance}.",
                    segment=runner_up_name,
                    distance=runner_up_distance,
                )
            ]
        elif self.margin <= _NARROW_MARGIN_FRACTION * self.runner_up_distance:
            lines += [
                tr(
                    "The margin is narrow: the runner-up is {segment}, at {distance}.",
                    segment=runner_up_name,
                    distance=runner_up_distance,
                )
            ]
        else:
            lines += [
                tr("The runner-up is {segment}, at {distance}.", segment=runner_up_name, distance=runner_up_distance)
            ]
        if self.memberships:
            first, second = map(format_percent, self.memberships)
            lines += [tr("It belongs {own} to its segment and {other} to the runner-up.", own=first, other=second)]
        return lines

    def _describe_factors(self) -> list[str]:
        threshold = _MIN_RELATIVE_CONTRIBUTION * max((abs(factor.contribution) for factor in self.factors), default=0)
        supporting = [
            factor
            for rank, factor in enumerate(self.factors[:_MAX_SUPPORTING_FACTORS])
            if factor.contribution > (threshold if rank else 0)
        ]
        opposing = [factor for factor in self.factors[::-1][:_MAX_OPPOSING_FACTORS] if -factor.contribution > threshold]
        lines = []
        if supporting and (self.assignment_note or self.margin < 0):
            lines += [tr("More like its segment in: {columns}", columns=_format_factors(supporting))]
        elif supporting:
            lines += [tr("Decided by: {columns}", columns=_format_factors(supporting))]
        return (
            [*lines, tr("More like the runner-up in: {columns}", columns=_format_factors(opposing))]
            if opposing
            else lines
        )

    def _describe_caveats(self) -> list[str]:
        if not self.assignment_note and self.margin < 0:
            return [
                tr(
                    "Its assignment did not depend on distance alone: a constraint applied, or the fit stopped before "
                    "convergence."
                )
            ]
        if self.assignment_note in ("", _NO_MODEL_NOTE):
            return [tr(self.assignment_note)] if self.assignment_note else []
        return [tr(self.assignment_note), tr("The distances to centroids are only a guide here.")]


def _format_factors(factors: list[ExplanationFactor]) -> str:
    return ", ".join(f"{truncate_text(f.column)} = {f.value}" if f.value else truncate_text(f.column) for f in factors)


def why(table: Table, row: int, cluster_column: str | None = None) -> RowExplanation:
    """Explain why the row at the zero-based index `row` is in its segment."""
    require_type(table, Table, "why takes a table")  # not translated
    if not 0 <= row < len(table):
        raise FlowtoolError(
            tr("There is no row {row}: the table has {rows}.", row=row, rows=format_count(len(table), "row"))
        )
    segmented = SegmentedTable.from_table(table, cluster_column)
    row_table = extract_row(segmented.table, row)
    names = segmented.column.labels
    original_table = prep.restore_original_values(row_table)
    segment_index = int(row_table.cells(segmented.column.name)[0])
    metric, prepared = SegmentDistanceMetric.from_model(segmented, row_table) or (
        _get_or_estimate_distance_metric(table, segmented),
        original_table,
    )
    points = metric.encoder.encode(prepared)
    name = names[segment_index] if segment_index >= 0 else None
    values = points.blocks[0]
    centroids = metric.centroids
    with np.errstate(over="ignore"):
        raw_distances = metric.compute_per_column_distances(values, centroids).sum(axis=1)
    distances = np.where(
        np.isnan(centroids).all(axis=1), np.nan, raw_distances if metric.encoder.manhattan else np.sqrt(raw_distances)
    )
    assignment_note = (
        "" if metric.determines_assignment else metric.model.predictor.explanation if metric.model else _NO_MODEL_NOTE
    )

    is_assigned = name not in (None, NOISE_LABEL)
    is_soft = metric.model and metric.model.predictor.membership_prefix and is_assigned
    memberships = (
        metric.model.predictor.predict_memberships(points, centroids, ignore_progress)[0]
        if metric.model and is_soft
        else None
    )
    order = np.argsort(distances, kind="stable") if memberships is None else np.lexsort([distances, -memberships])
    runner_up = next(
        (index for index in order.tolist() if index != segment_index and not math.isnan(distances[index])), None
    )
    own_distance = float(distances[segment_index]) if is_assigned else math.nan
    units_note = metric.encoder.format_scaled_distance_note()
    if runner_up is None:
        return RowExplanation(row, name, own_distance, assignment_note=assignment_note, units_note=units_note)
    factors = []
    if math.isfinite(own_distance):
        for column, contribution in metric.compute_contributions(
            prepared, values, centroids[[segment_index]], centroids[[runner_up]]
        ).items():
            factors.append(
                ExplanationFactor(
                    column,
                    _format_factor_value(column, original_table, metric.encoder, values[0]),
                    float(contribution[0]),
                )
            )
    factors.sort(key=lambda factor: -factor.contribution)
    membership_pair = (
        None if memberships is None else (float(memberships[segment_index]), float(memberships[runner_up]))
    )
    return RowExplanation(
        row,
        name,
        own_distance,
        names[runner_up],
        float(distances[runner_up]),
        tuple(factors),
        membership_pair,
        assignment_note,
        units_note,
    )


def _format_factor_value(name: str, original_table: Table, encoder: FeatureEncoder, encoded_row: FloatArray) -> str:
    """Format the row's value in column `name`.

    A missing label contributes through its imputed value, which is named if it is one of the column's labels.
    """
    if not original_table.schema.has_column(name):
        return ""
    column = original_table.schema[name]
    values = original_table.cells(name)
    if get_missing_mask(values)[0] and column.labels:
        for feature_column, value in zip(encoder.columns, encoder.decode_row(encoded_row), strict=True):
            if feature_column.name == name and value in column.labels:
                return tr("missing (imputed as {value})", value=truncate_text(str(value)))
    return format_display_cell(column, values, 0)


def _get_or_estimate_distance_metric(table: Table, segmented: SegmentedTable) -> SegmentDistanceMetric:
    metric_by_column = _metric_cache.setdefault(table, {})
    name = segmented.column.name
    if name not in metric_by_column:
        metric_by_column[name] = SegmentDistanceMetric.from_features(
            segmented, StratifiedSample.from_segments(segmented, ignore_progress)
        )
    return metric_by_column[name]
