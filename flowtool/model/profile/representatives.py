"""Distances from sampled rows to their centroids, which give representative rows and feature importances."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from flowtool.data import Column, ColumnType, ColumnValues, get_missing_mask
from flowtool.data.value_formatting import convert_dates_to_milliseconds, format_display_cell, truncate_text
from flowtool.errors import FlowtoolError
from flowtool.language import format_number, tr
from flowtool.model.profile.column_statistics import NominalStatistics, NumericStatistics
from flowtool.model.profile.distinguishing_features import DistinguishingFeature, FeatureKind
from flowtool.model.profile.segment_distances import SegmentDistanceMetric
from flowtool.model.profile.segmented_table import SegmentedTable
from flowtool.model.profile.stratified_sample import StratifiedSample
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import FloatArray

_MIN_DIRECTIONAL_Z_SCORE = 0.25
"""If a segment's |z-score| exceeds this, its representative should be on that side of the overall mean."""
MAX_DISPLAYED_VALUES = 12


class RepresentativeRow(NamedTuple):
    row: int
    """The zero-based index of the row in the table."""
    id: str
    values: tuple[tuple[str, str], ...]
    """Pairs of a column name and a formatted value, starting with the segment's distinguishing features."""

    @property
    def caption(self) -> str:
        row = format_number(self.row + 1)
        return tr("Typical: {id} (row {row})", id=self.id, row=row) if self.id else tr("Typical: row {row}", row=row)

    @property
    def value_texts(self) -> list[str]:
        return [f"{truncate_text(column)} = {value}" for column, value in self.values]

    @property
    def details(self) -> str:
        return ", ".join(self.value_texts)


class SampleCentroidDistances(NamedTuple):
    distances: FloatArray | None = None
    """The distance from each sampled row to its own centroid, squared unless the metric is Manhattan."""
    importances: dict[str, float] | None = None
    determines_assignment: bool = False


def compute_distances_and_importances(
    segmented: SegmentedTable, sample: StratifiedSample, progress_callback: ProgressCallback
) -> SampleCentroidDistances:
    """Compute each sampled row's distance to its centroid and, with a model, each column's importance.

    The result is empty if the rows cannot be encoded.
    """
    with suppress(FlowtoolError), np.errstate(all="ignore"):
        model_metric = SegmentDistanceMetric.from_model(segmented, sample.table)
        metric, prepared = model_metric or (
            SegmentDistanceMetric.from_features(segmented, sample),
            sample.original_table,
        )
        progress_callback()
        values = metric.encoder.encode(prepared, progress_callback).blocks[0]
        own_centroids = metric.centroids[sample.labels.clip(max=len(metric.centroids) - 1)]
        distances = metric.compute_per_column_distances(values, own_centroids, progress_callback).sum(axis=1)
        if metric.model is None:
            return SampleCentroidDistances(distances)
        contributions = metric.compute_contributions(
            prepared, values, own_centroids, metric.model.overall_centroid[None], progress_callback
        )
        importances = {
            name: float(np.sum(contribution * sample.weights)) for name, contribution in contributions.items()
        }
        return SampleCentroidDistances(distances, importances, metric.determines_assignment)
    return SampleCentroidDistances()


def find_representative_rows(
    sample: StratifiedSample,
    sample_distances: SampleCentroidDistances,
    feature_statistics: list[NumericStatistics | NominalStatistics],
    top_features: Mapping[int, Sequence[DistinguishingFeature]],
) -> dict[int, int]:
    """Map each segment to its sampled row nearest the centroid, preferring rows that match its `top_features`.

    An imputed value only appears to be central, so rows without missing values are preferred too.
    """
    if sample_distances.distances is None:
        return {}
    missing_counts, wrong_side_counts = np.zeros((2, len(sample.row_indices)), int)
    for stats in feature_statistics:
        column_values = sample.original_table.cells(stats.column.name)
        missing_counts += get_missing_mask(column_values)
        if isinstance(stats, NumericStatistics) and column_values.dtype == np.float64:
            # Other columns can outweigh this one, so the nearest row of a high-income segment can have a low income.
            z_scores = stats.z_scores[sample.labels]
            wrong_side_counts += np.where(z_scores > 0, column_values < stats.mean, column_values > stats.mean) & (
                abs(z_scores) > _MIN_DIRECTIONAL_Z_SCORE
            )
    block = sample.original_table.blocks[0]
    representatives = {}
    rows_by_segment = np.split(sample.labels.argsort(kind="stable"), np.bincount(sample.labels).cumsum()[:-1])
    for segment, rows in enumerate(rows_by_segment):
        if len(rows):
            mismatches = [
                _mask_values_contradicting_feature(feature, block.cells[feature.column.name][rows])
                for feature in top_features[segment]
            ]
            sort_keys = (
                sample_distances.distances[rows],
                wrong_side_counts[rows],
                missing_counts[rows],
                sum(mismatches, np.zeros(len(rows))),
            )
            representatives[segment] = int(rows[np.lexsort(sort_keys)[0]])
    return representatives


def _mask_values_contradicting_feature(feature: DistinguishingFeature, column_values: ColumnValues) -> ColumnValues:
    """Return a mask of the `column_values` that contradict `feature`."""
    values = convert_dates_to_milliseconds(feature.column, column_values)
    match feature.kind:
        case FeatureKind.COMMON:
            return values != feature.code
        case FeatureKind.RARE:
            return values == feature.code
        case FeatureKind.HIGH | FeatureKind.VERY_HIGH:
            return ~(values >= feature.overall_value)
        case FeatureKind.LOW | FeatureKind.VERY_LOW:
            return ~(values <= feature.overall_value)
    return get_missing_mask(column_values) != (feature.kind == FeatureKind.MISSING)


def build_representative_row(
    sample: StratifiedSample, sample_index: int, id_columns: list[Column], display_columns: list[Column]
) -> RepresentativeRow:
    block = sample.original_table.blocks[0]

    def format_value(name: str) -> str:
        # A display column may have placeholders for labels. That of a numeric flag has labels but no codes.
        column = columns_by_name.get(name)
        if column is None or column.type != ColumnType.NOMINAL:
            column = sample.original_table.schema[name]
        return format_display_cell(column, block.cells[name], sample_index)

    columns_by_name = {column.name: column for column in display_columns}
    names = list(columns_by_name)[:MAX_DISPLAYED_VALUES]
    return RepresentativeRow(
        int(sample.row_indices[sample_index]),
        format_value(id_columns[0].name) if id_columns else "",
        tuple((name, format_value(name)) for name in names),
    )
