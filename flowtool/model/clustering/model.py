"""The fitted model that every clustering algorithm produces."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
lazy import pandas as pd

from flowtool import prep, store
from flowtool.data import CLUSTER_COLUMN, ColumnType, Role, Table, sum_label_weights
from flowtool.data.redaction import mask_column
from flowtool.engine import register_output_type
from flowtool.errors import FlowtoolError
from flowtool.language import format_number, tr, use_invariant_numbers
from flowtool.model.base import Model, register_model_kind
from flowtool.model.clustering.fitted import FittedClustering, validate_cluster_names
from flowtool.model.clustering.output_columns import add_membership_and_distance_columns
from flowtool.model.encoding.descriptions import ColumnDescription
from flowtool.model.histograms import Histogram
from flowtool.model.output_column import ModelOutputColumn
from flowtool.utils.document_format import Document
from flowtool.utils.formatting import format_compact_number, format_count
from flowtool.utils.html_repr import format_html_table
from flowtool.utils.parallel import ProgressCallback, ignore_progress
from flowtool.utils.typing import LabelArray
lazy from flowtool.model.clustering.model_file_entries import deserialize_clustering_fields, serialize_clustering
lazy from flowtool.model.clustering.report import format_cluster_sizes, format_clustering_report


@register_model_kind("clustering")
@dataclass(frozen=True, eq=False, repr=False)
class ClusteringModel(FittedClustering, Model):
    """A fitted clustering: its input columns, preprocessing steps, encoder, predictor, centroids and names."""

    def __repr__(self) -> str:
        return f"<Model {self.method.name}: {self.shape_text}, SSE {self.sse:.6g}>"  # not translated

    def _repr_html_(self) -> str:
        centroids = [self.encoder.format_values(centroid) for centroid in self.centroid_values[:100]]
        cell_texts = [
            ["" if v is None else v if isinstance(v, str) else format_compact_number(v) for v in row]
            for row in centroids
        ]
        rows = [
            [name, f"{count:,}", *row] for name, count, row in zip(self.names, self.counts, cell_texts, strict=False)
        ]
        return format_html_table(repr(self)[1:-1], [[tr("Segment"), tr("Rows"), *self.columns]], rows)

    @property
    def shape_text(self) -> str:
        return f"K = {len(self.centroid_matrix)}"

    @property
    def holds_training_rows(self) -> bool:
        return self.predictor.holds_training_rows

    @property
    def sizes(self) -> list[float]:
        """The total weight of each cluster, which is its row count if the rows are unweighted."""
        return [int(weight) if weight.is_integer() else weight for weight in self.weights]

    @property
    def centroids(self) -> pd.DataFrame:
        """One row per cluster, in the units of the clusterer's input columns."""
        return self.encoder.build_table(self.centroid_values).to_pandas().set_axis(list(self.names))

    def describe_columns(self) -> list[ColumnDescription]:
        """Return how each clustered column is encoded, and its influence on the distance."""
        return self.encoder.describe_columns()

    @use_invariant_numbers()
    def format_report(self) -> str:
        return format_clustering_report(self)

    def redact(self) -> Self:
        columns = tuple(mask_column(column, self.private_labels) for column in self.encoder.columns)
        return replace(self, encoder=replace(self.encoder, columns=columns))

    def format_prediction_summary(self, table: Table) -> str:
        counts = sum_label_weights(table, table.schema[CLUSTER_COLUMN], weighted=False)
        return "\n".join(format_cluster_sizes(self.labels, [int(count) for count in counts]))

    def get_prediction_histogram(self) -> Histogram:
        row_count, total_weight = sum(self.counts), sum(self.weights) or 1
        counts = [round(weight / total_weight * row_count) for weight in self.weights]
        return Histogram((*counts, *[self.noise_count] * self.predictor.has_noise, 0, 0), labels=self.labels)

    def serialize(self) -> Document:
        return serialize_clustering(self, super().serialize())

    @classmethod
    def deserialize(cls, document: Document) -> Self:
        model = cls(**deserialize_clustering_fields(document))
        validate_cluster_names(model.names)
        if not model.predictor.is_valid_for(model.encoder.space, len(model.names)):
            raise FlowtoolError(tr('"rule", "segments" and "columns" are inconsistent. Save the model again.'))
        return model

    def add_predictions(
        self, table: Table, prepared: Table, distances: bool, progress_callback: ProgressCallback
    ) -> Table:
        labeled_table = self.add_cluster_column(table, self._predict_labels(prepared, progress_callback))
        return add_membership_and_distance_columns(labeled_table, self, prepared, distances, progress_callback)

    def _predict_labels(self, table: Table, progress_callback: ProgressCallback) -> LabelArray | Sequence[LabelArray]:
        predictor, centroids = self.predictor, self.centroid_matrix
        if not table.is_out_of_core:
            return predictor.predict(self.encoder.encode(table, progress_callback), centroids, progress_callback)
        encode_block = self.encoder.make_block_encoder(table)
        return store.derived(
            lambda block: predictor.predict(encode_block(block), centroids, ignore_progress),
            table.blocks,
            progress_callback=progress_callback,
            text=tr("Labeling the rows"),
        )

    def add_cluster_column(self, table: Table, labels: LabelArray | Sequence[LabelArray]) -> Table:
        """Return `table` with `labels` as its cluster column. An existing one becomes `previous_cluster`.

        `labels` is one array, or one array per block. A label of -1 is noise.
        """
        if table.schema.has_column(CLUSTER_COLUMN):
            (backup_name,) = prep.make_unique_names(["previous_cluster"], table.schema.names)
            table = table.rename_columns({CLUSTER_COLUMN: backup_name})
        block_labels = table.split_array_by_block(labels) if isinstance(labels, np.ndarray) else labels
        if self.predictor.has_noise:
            noise_code = np.int32(len(self.names))
            block_labels = store.derived(lambda codes: np.where(codes < 0, noise_code, codes), block_labels)
        return table.with_column(self.make_cluster_column(), block_labels)

    def make_cluster_column(self) -> ClusterColumn:
        # The role is IGNORED so that downstream filters and clusterers do not use it as a feature.
        return ClusterColumn(CLUSTER_COLUMN, ColumnType.NOMINAL, self.labels, Role.IGNORED, model=self)


@dataclass(frozen=True)
class ClusterColumn(ModelOutputColumn):
    """A cluster column that refers to the model that produced it, so that the table alone can be evaluated."""

    model: ClusteringModel = field(kw_only=True, compare=False, repr=False)


def format_default_cluster_name(cluster_index: int) -> str:
    return f"cluster{cluster_index}"


def _summarize_clustering(model: ClusteringModel) -> str:
    noise_text = tr("{rows} of noise", rows=format_count(model.noise_count, "row")) if model.noise_count else ""
    parts = format_count(len(model.centroid_matrix), "cluster"), noise_text, _format_objective(model)
    return ", ".join(filter(None, parts))


def _format_objective(model: ClusteringModel) -> str:
    """Format the objective that the algorithm optimizes. Density-based models have none."""
    if isinstance(likelihood := model.figures.get("log_likelihood"), float):
        return tr("log likelihood {value}", value=format_number(likelihood, ",.6g"))
    if model.predictor.has_noise:
        return ""
    value = format_number(model.sse, ",.6g")
    return tr("sum of distances {value}", value=value) if model.encoder.manhattan else tr("SSE {value}", value=value)


register_output_type(
    ClusteringModel,
    summarize=_summarize_clustering,
    get_scores=lambda model: {"clusters": len(model.centroid_matrix), "sse": model.sse},
)
