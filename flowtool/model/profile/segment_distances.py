"""The encoder and centroids that measure the distances from a clustered table's rows to its segments."""

from dataclasses import dataclass, replace

import numpy as np

from flowtool.cluster.points import Space
from flowtool.data import ColumnType, Table, TransformStep
from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.model.clustering.model import ClusteringModel
from flowtool.model.clustering.predictors import NearestCentroidPredictor
from flowtool.model.encoder import FeatureEncoder
from flowtool.model.output_column import get_scoring_record
from flowtool.model.preprocessing import recover_model_input
from flowtool.model.profile.feature_attribution import (
    ColumnDistanceContribution,
    apply_column_renames_to_contributions,
    attribute_to_original_columns,
)
from flowtool.model.profile.segmented_table import SegmentedTable
from flowtool.model.profile.stratified_sample import StratifiedSample
from flowtool.utils.parallel import ProgressCallback, ignore_progress, split_range
from flowtool.utils.typing import FloatArray

_VALUES_PER_CHUNK = 50_000


@dataclass(frozen=True, eq=False)
class SegmentDistanceMetric:
    encoder: FeatureEncoder
    centroids: FloatArray
    """Indexed by segment. A segment without a centroid, such as noise, is all NaN or has no row here."""
    model: ClusteringModel | None
    later_steps: tuple[TransformStep, ...] = ()
    """The steps applied to the table after it was clustered."""

    @classmethod
    def from_model(cls, segmented: SegmentedTable, table: Table) -> tuple[SegmentDistanceMetric, Table] | None:
        """Return the model's metric and `table` preprocessed for it, or None without a model or its input columns."""
        if not (model := segmented.model):
            return None
        record = get_scoring_record(segmented.column)
        later_steps = table.steps[record.input_step_count if record else len(model.steps) :]
        try:
            prepared = recover_model_input(model, table, record)
            model.encoder.encode(prepared.slice_rows(range(min(1, len(prepared)))))
        except FlowtoolError:
            return None
        return cls(model.encoder, model.centroid_matrix, model, later_steps), prepared

    @classmethod
    def from_features(cls, segmented: SegmentedTable, sample: StratifiedSample) -> SegmentDistanceMetric:
        """Estimate a metric without a model: the balanced distance on all features, and each segment's mean point."""
        weighted_table = replace(
            sample.original_table, blocks=(replace(sample.original_table.whole(), weights=sample.weights),)
        )
        features = [
            column for column in segmented.features if not (np.abs(weighted_table.cells(column.name)) > 1e150).any()
        ]
        if not features:
            raise FlowtoolError(tr("The table has no numeric or categorical feature to compute distances from."))
        encoder = FeatureEncoder.fit(weighted_table, features, scale="balanced")
        (values,), segment_count = encoder.encode(weighted_table).blocks, len(segmented.column.labels)
        sums = [np.bincount(sample.labels, coordinate * sample.weights, segment_count) for coordinate in values.T]
        with np.errstate(invalid="ignore"):
            centroids = np.column_stack(sums) / np.bincount(sample.labels, sample.weights, segment_count)[:, None]
        if segmented.noise_index is not None:
            centroids[segmented.noise_index] = np.nan
        return cls(encoder, centroids, None)

    @property
    def determines_assignment(self) -> bool:
        """Whether the rows were assigned to their segments by these distances."""
        return self.model is not None and isinstance(self.model.predictor, NearestCentroidPredictor)

    def compute_per_column_distances(
        self, values: FloatArray, centroids: FloatArray, progress_callback: ProgressCallback = ignore_progress
    ) -> FloatArray:
        """Return each coordinate's term in the distance between `values` and `centroids`, which are broadcast.

        The terms are squared unless the metric is Manhattan, and match the reference distance in `cluster`.
        """
        space = self.encoder.space
        values, centroids = np.broadcast_arrays(values, centroids)
        terms = np.empty(values.shape)
        for chunk in split_range(len(values), max(1, _VALUES_PER_CHUNK // values.shape[1])):
            progress_callback()
            terms[chunk] = _compute_coordinate_distances(space, values[chunk], centroids[chunk])
        return terms

    def compute_contributions(
        self,
        prepared: Table,
        values: FloatArray,
        own_centroids: FloatArray,
        other_centroids: FloatArray,
        progress_callback: ProgressCallback = ignore_progress,
    ) -> dict[str, FloatArray]:
        """Map each original column to how much closer it brings each row to `own_centroids` than to the others."""
        amounts = self.compute_per_column_distances(
            values, other_centroids, progress_callback
        ) - self.compute_per_column_distances(values, own_centroids, progress_callback)
        starts = np.flatnonzero(np.diff(self.encoder.source_indices, prepend=-1))
        amounts = np.add.reduceat(amounts, starts, axis=1)
        midpoints = self.encoder.decode_values((own_centroids + other_centroids) / 2)
        contributions = [
            ColumnDistanceContribution(
                column.name, amount, midpoint if column.type == ColumnType.NUMERIC and weight else None
            )
            for column, weight, amount, midpoint in zip(
                self.encoder.columns, self.encoder.column_weights, amounts.T, midpoints.T, strict=True
            )
        ]
        return apply_column_renames_to_contributions(
            attribute_to_original_columns(contributions, prepared.steps if self.model else (), prepared),
            self.later_steps,
        )


def _compute_coordinate_distances(space: Space, values: FloatArray, centroids: FloatArray) -> FloatArray:
    """Return each coordinate's distance term. A missing value is treated as being as far away as the range allows."""
    scaled_values = space.scale_values(values)
    scaled_centroids = space.scale_values(centroids)
    differences = np.abs(scaled_values - scaled_centroids)
    if np.isnan(differences).any():
        non_missing = np.where(np.isnan(scaled_values), scaled_centroids, scaled_values)
        max_differences = np.maximum(space.high - non_missing, non_missing - space.low)
        differences = np.where(
            np.isnan(differences),
            np.where(np.isnan(max_differences), space.high - space.low, max_differences),
            differences,
        )
    return np.where(
        space.category_counts > 0,
        (values != centroids) * space.mismatch_costs,
        differences if space.manhattan else differences * differences,
    )
