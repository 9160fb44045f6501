"""The output of a clusterer: the labeled table and the fitted model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from flowtool import cluster, store
from flowtool.data import CLUSTER_COLUMN, Table
from flowtool.model.clustering.centroid_values import compute_centroid_means_and_modes, read_row_values
from flowtool.model.clustering.fitted import MethodDescription
from flowtool.model.clustering.model import (
    ClusterColumn,
    ClusteringModel,
    format_default_cluster_name,
)
from flowtool.model.clustering.predictors import NearestCentroidPredictor, Predictor
from flowtool.model.encoder import FeatureEncoder
from flowtool.utils import parallel
from flowtool.utils.typing import LabelArray

_DEFAULT_PREDICTOR = NearestCentroidPredictor()
_COUNT_CHUNK_SIZE = 130_000


class ClusteringResult(NamedTuple):
    data: Table
    model: ClusteringModel

    @classmethod
    def from_fit(
        cls,
        table: Table,
        encoder: FeatureEncoder,
        fit: cluster.ClusterFit,
        method: MethodDescription,
        start_rows: tuple[int, ...] = (),
        *,
        predictor: Predictor = _DEFAULT_PREDICTOR,
        metrics: Mapping[str, float | tuple[float, ...]] | None = None,
        centroid_rows: Sequence[int] = (),
        half_life: int | None = None,
    ) -> ClusteringResult:
        """Build the model for `fit` and add its cluster column to `table`.

        A label of -1 is noise. `metrics` becomes `model.figures`. A clusterer that has only labels first converts
        them to a fit result. `centroid_rows` are the rows of `table` that are the centroids, if there are any.
        `half_life` is the number of later rows that halve a row's weight in the displayed centroids.
        """
        noise_count, *counts = _count_noise_and_cluster_rows(fit.labels, len(fit.centroids))
        centroids = np.vstack([fit.centroids, fit.overall_centroid])
        values = compute_centroid_means_and_modes(table, encoder, fit.labels, centroids, half_life=half_life)
        if centroid_rows and not encoder.coordinates_equal_values:
            row_values = read_row_values(table, encoder, centroid_rows)
            values[:-1] = np.where(np.isnan(row_values), encoder.decode_values(fit.centroids), row_values)
        # Without preprocessing, the encoder already has the ranges, which saves a scan of the table.
        known_ranges = {"ranges": encoder.compute_ranges()} if table.source is None else {}
        model = ClusteringModel.from_training_table(
            table,
            encoder.columns,
            method=method,
            encoder=encoder,
            predictor=predictor,
            names=tuple(map(format_default_cluster_name, range(len(fit.centroids)))),
            centroid_matrix=fit.centroids,
            overall_centroid=fit.overall_centroid,
            initial_centroids=fit.initial_centroids,
            centroid_values=values[:-1],
            overall_values=values[-1],
            weights=tuple(fit.sizes.tolist()),
            counts=tuple(counts),
            sse=fit.sse,
            iterations=fit.iteration_count,
            start_rows=start_rows,
            noise_count=noise_count,
            figures=metrics or {},
            **known_ranges,
        )
        source = table if table.source is None else table.source
        if (
            source.steps
            and source.schema.has_column(CLUSTER_COLUMN)
            and isinstance(cluster_column := source.schema[CLUSTER_COLUMN], ClusterColumn)
        ):
            # Rows stored in a model are already preprocessed, so only that model knows their raw inputs.
            model = replace(
                model,
                inputs=cluster_column.model.inputs,
                parse_defaults=cluster_column.model.parse_defaults,
                ranges=cluster_column.model.ranges,
                histograms=cluster_column.model.histograms,
            )
        return cls(model.add_cluster_column(table, fit.labels), model)


def _count_noise_and_cluster_rows(labels: LabelArray | Sequence[LabelArray], k: int) -> list[int]:
    """Return the number of noise rows, followed by the row count of each of the `k` clusters."""
    if isinstance(labels, np.ndarray):
        labels = [labels[chunk] for chunk in parallel.split_range(len(labels), _COUNT_CHUNK_SIZE)]
    counts = store.each(
        lambda chunk_labels: np.bincount(np.add(chunk_labels, 1, dtype=np.intp), minlength=k + 1), labels
    )
    return list(map(int, sum(counts, np.zeros(k + 1, np.intp))))
