"""Encoded points and their cluster labels for scoring, whether from a clusterer or from a file."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from flowtool import cluster, prep
from flowtool.cluster.points import Points
from flowtool.data import ColumnType, Table, compute_stats_requiring_finite
from flowtool.errors import FlowtoolError
from flowtool.language import format_number, mark_translatable, tr
from flowtool.model.clustering.label_columns import (
    ensure_cluster_column,
    get_cluster_column_model,
    recode_nonempty_cluster_labels,
    recover_clustered_rows,
    require_cluster_column,
)
from flowtool.model.clustering.model import ClusteringModel
from flowtool.model.encoder import FeatureEncoder, ScalingMethod
from flowtool.model.feature_selection import FEATURE_TYPES, select_feature_columns
from flowtool.utils.formatting import format_count, format_name_list
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import IndexArray, LabelArray

_SCALING_DESCRIPTIONS = {
    "balanced": mark_translatable("balanced"),
    "range": mark_translatable("scaled 0 to 1"),
    "standard": mark_translatable("standardized"),
    "none": mark_translatable("unscaled"),
}


class DistanceOptions(NamedTuple):
    """Distance settings that override the model's, or that apply when there is no model."""

    columns: Sequence[str] | None = None
    distance: Literal["auto", "euclidean", "manhattan"] = "auto"
    scale: ScalingMethod | Literal["auto"] = "auto"
    excluded_columns: Collection[str] = ()
    """The features to exclude when neither `columns` nor a model specifies the clustered columns."""
    fallback_scale: ScalingMethod = "balanced"
    """What `scale="auto"` means when there is no model."""


def encode_for_scoring(
    table: Table, model: ClusteringModel | None, distance_options: DistanceOptions, progress_callback: ProgressCallback
) -> tuple[Points, tuple[str, ...], str]:
    """Return the encoded rows, the names of the feature columns, and a sentence that describes the distance."""
    prepared = (
        recover_clustered_rows(table, model, progress_callback) if model and distance_options.columns is None else table
    )
    is_model_input = bool(model) and (distance_options.columns is None or table.steps == (model and model.steps))
    encoder, scaling_text = _build_encoder(prepared, model, is_model_input, distance_options, progress_callback)
    feature_names = tuple(column.name for column in encoder.columns)
    description = tr(
        "Measured on {columns} with {distance} distance, {scaling}.",
        columns=format_name_list(feature_names),
        distance=tr("Manhattan") if encoder.manhattan else tr("Euclidean"),
        scaling=scaling_text,
    )
    weights_note = tr("The clusterer's column weights apply.") if set(encoder.column_weights) != {1} else ""
    description = " ".join(filter(None, [description, weights_note, encoder.format_scaled_distance_note()]))
    return encoder.encode(prepared, progress_callback), feature_names, description


@dataclass(frozen=True, eq=False)
class LabeledPoints:
    """The clustered rows of a table as encoded points with cluster labels."""

    table: Table
    row_indices: IndexArray
    """The rows that are scored: those in a cluster with nonzero weight."""
    points: Points
    labels: LabelArray
    names: tuple[str, ...]
    """The names of the non-empty clusters."""
    original_codes: tuple[int, ...]
    """Each cluster's code in the cluster column, which determines its color."""
    feature_names: tuple[str, ...]
    """The columns on which the clusters were fitted or, without a model, those used for scoring."""
    method_note: str
    """A description of the columns and the distance metric."""

    @classmethod
    def from_table(
        cls,
        table: Table,
        model: ClusteringModel | None,
        column_name: str | None,
        distance_options: DistanceOptions,
        progress_callback: ProgressCallback,
    ) -> LabeledPoints:
        table = table if column_name else ensure_cluster_column(table, model, progress_callback)
        column = require_cluster_column(table, column_name)
        labels, names, original_codes = recode_nonempty_cluster_labels(table, column)
        model = model or get_cluster_column_model(column)
        points, feature_names, method_note = encode_for_scoring(
            table,
            model,
            distance_options._replace(excluded_columns=[*distance_options.excluded_columns, column.name]),
            progress_callback,
        )
        row_indices = np.flatnonzero(labels >= 0)
        if len(row_indices) < len(table):
            points = points.select_rows(row_indices)
            method_note += " " + tr(
                "Left out: {rows} without a cluster.", rows=format_count(len(table) - len(row_indices), "row")
            )
        return cls(
            table,
            row_indices,
            points,
            labels[row_indices],
            names,
            original_codes,
            tuple(model.columns) if model else feature_names,
            method_note,
        )

    def compute_silhouette(
        self, max_rows: int | None, seed: int, progress_callback: ProgressCallback
    ) -> cluster.SilhouetteScores:
        if len(self.names) < 2:
            raise FlowtoolError(tr("All rows are in one cluster, and a silhouette needs two or more. Raise K."))
        return cluster.compute_silhouette(self.points, self.labels, max_rows, seed, progress_callback)

    def format_sample_note(self, silhouette: cluster.SilhouetteScores) -> str:
        format_args = {"sample": format_number(len(silhouette.rows)), "all": format_number(len(self.row_indices))}
        note = tr("The silhouette is estimated from a sample of {sample} of the {all} rows.", **format_args)
        return note if silhouette.is_sampled else ""


def _build_encoder(
    table: Table,
    model: ClusteringModel | None,
    is_model_input: bool,
    distance_options: DistanceOptions,
    progress_callback: ProgressCallback,
) -> tuple[FeatureEncoder, str]:
    """Return the encoder for scoring, and a description of its scaling.

    `is_model_input` is whether `table` has been through exactly the steps of `model`.
    """
    if model and distance_options.columns is None and distance_options.distance == distance_options.scale == "auto":
        compute_stats_requiring_finite(
            table, [c for c in table.schema.pick(model.columns) if c.type == ColumnType.NUMERIC]
        )
        return model.encoder, tr("as they were clustered")
    features = [
        c.name for c in table.schema.pick(None, FEATURE_TYPES) if c.name not in distance_options.excluded_columns
    ]
    names = distance_options.columns if distance_options.columns is not None else model.columns if model else features
    model_uses_manhattan = bool(model and model.encoder.manhattan)
    default_scale = distance_options.fallback_scale
    if model:
        default_scale = "balanced" if any(model.encoder.transforms) else "range"
    scale = default_scale if distance_options.scale == "auto" else distance_options.scale
    weights = dict(zip(model.columns, model.encoder.column_weights, strict=True)) if model else {}
    if distance_options.columns is not None:  # an explicitly selected column must not be ignored
        weights = {name: weight or 1 for name, weight in weights.items()}
    keeps_scaled = distance_options.scale in ("auto", "balanced")
    unscaled_names = prep.find_scaled_columns(table) if keeps_scaled else ()
    encoder = FeatureEncoder.fit(
        table,
        select_feature_columns(table, names)[0],
        scale=scale,
        unscaled_names=unscaled_names,
        column_weights=weights,
        replace_missing=not model or model.encoder.fill_values is not None,
        manhattan=model_uses_manhattan
        if distance_options.distance == "auto"
        else distance_options.distance == "manhattan",
        progress_callback=progress_callback,
    )
    if model and distance_options.scale == "auto" and is_model_input:
        return _copy_fitted_encoder_state(model.encoder, encoder), tr("scaled as they were clustered")
    if scale == "range" and unscaled_names:
        return encoder, tr("scaled 0 to 1 unless a filter scaled them")
    return encoder, tr(_SCALING_DESCRIPTIONS[scale])


def _copy_fitted_encoder_state(source: FeatureEncoder, target: FeatureEncoder) -> FeatureEncoder:
    """Return `target` with the fitted state of `source` for the columns that both encode."""
    source_indices = {(column.name, column.type): j for j, column in enumerate(source.columns)}
    indices = [source_indices.get((column.name, column.type)) for column in target.columns]

    def merge_entries[T](source_entries: Sequence[T], target_entries: Sequence[T]) -> tuple[T, ...]:
        return tuple(target_entries[i] if j is None else source_entries[j] for i, j in enumerate(indices))

    return replace(
        target,
        columns=merge_entries(source.columns, target.columns),  # transforms and fill values refer to their label codes
        scalings=merge_entries(source.scalings, target.scalings),
        transforms=merge_entries(source.transforms, target.transforms),
        fill_values=source.fill_values and target.fill_values and merge_entries(source.fill_values, target.fill_values),
        variances=None,
    )
