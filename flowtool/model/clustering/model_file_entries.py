"""The entries of a model file that are specific to a clustering."""

import math
from collections.abc import Sequence
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.model.clustering.encoder_section import (
    FeatureColumnSchema,
    ValueSchema,
    deserialize_encoder,
    parse_centroid_value_matrix,
    serialize_feature_columns,
)
from flowtool.model.clustering.fitted import FittedClustering, MethodDescription
from flowtool.model.clustering.predictors import PREDICTOR_CLASSES
from flowtool.model.encoder import FeatureEncoder
from flowtool.model.serialization.model_file import FloatWithInfNan, ModelFileSchema, TrainingSchema
from flowtool.model.serialization.tagged_types import deserialize_tagged, serialize_tagged
from flowtool.utils.document_format import Document
from flowtool.utils.json_validation import StrictSchema
from flowtool.utils.typing import FloatArray

_Metric = FloatWithInfNan | Annotated[int, Field(ge=0, lt=2**63)]
"""Counts and row indices stay integers."""
_Coordinates = tuple[Annotated[float, Field(ge=-1e150, le=1e150)] | None, ...] | None
"""An encoded centroid, with null for a missing value. It is absent if it equals the readable centroid."""


class _SegmentSchema(StrictSchema):
    name: str = Field(min_length=1)
    row_count: int = Field(alias="rows", ge=0)
    weight: float = Field(ge=0)
    centroid: ValueSchema = Field(alias="centre")
    coordinates: _Coordinates = None


class _ClusteringTrainingSchema(TrainingSchema):
    method: MethodDescription
    sse: float
    iterations: int
    noise_count: int = Field(alias="noise", ge=0)
    metrics: dict[str, _Metric | tuple[_Metric, ...] | None] = Field(alias="figures")
    overall_centroid: ValueSchema = Field(alias="overall")
    overall_coordinates: _Coordinates = None
    initial_centroids: list[ValueSchema] = Field(alias="start")
    start_coordinates: list[_Coordinates] = Field(default_factory=list)
    start_rows: tuple[int, ...]


class ClusteringFileSchema(ModelFileSchema):
    segments: list[_SegmentSchema] = Field(min_length=1)
    columns: list[FeatureColumnSchema] = Field(min_length=1)
    distance: Literal["euclidean", "manhattan"]
    replace_missing: bool
    training: _ClusteringTrainingSchema
    predictor: Document = Field(alias="rule")


def serialize_clustering(model: FittedClustering, pipeline_entries: Document) -> Document:
    """Return `pipeline_entries` with the entries of `model`. The segments come first, since users edit their names."""
    encoder = model.encoder
    segments = zip(model.names, model.counts, model.weights, model.centroid_values, model.centroid_matrix, strict=True)
    start_centroids = model.initial_centroids if model.start_rows else model.centroid_matrix[:0]

    def serialize_centroid_by_column(values: FloatArray) -> ValueSchema:
        return dict(zip(model.columns, encoder.format_values(values), strict=True))

    def keep_coordinates_if_transformed(**entries: FloatArray) -> Document:
        return {} if encoder.coordinates_equal_values else entries

    return {
        "segments": [
            {"name": name, "rows": row_count, "weight": weight, "centre": serialize_centroid_by_column(values)}
            | keep_coordinates_if_transformed(coordinates=centroid)
            for name, row_count, weight, values, centroid in segments
        ],
        **{key: value for key, value in pipeline_entries.items() if key != "training"},
        "columns": serialize_feature_columns(encoder),
        "distance": "manhattan" if model.encoder.manhattan else "euclidean",
        "replace_missing": model.encoder.fill_values is not None,
        "training": {
            "relation": model.relation,
            "method": model.method,
            "recipe": model.estimator_spec,
            "sse": model.sse,
            "iterations": model.iterations,
            "noise": model.noise_count,
            "figures": model.figures,
            "overall": serialize_centroid_by_column(model.overall_values),
            "start": [serialize_centroid_by_column(values) for values in encoder.decode_values(start_centroids)],
            **keep_coordinates_if_transformed(
                overall_coordinates=model.overall_centroid, start_coordinates=start_centroids
            ),
            "start_rows": model.start_rows,
        },
        "rule": serialize_tagged("kind", PREDICTOR_CLASSES, model.predictor),
    }


def deserialize_clustering_fields(document: Document) -> dict[str, Any]:
    """Validate `document`, and return the fields of its model as keyword arguments."""
    content = ClusteringFileSchema.model_validate(document)
    pipeline_fields = content.build_pipeline_fields()
    columns = pipeline_fields["feature_columns"]
    encoder = deserialize_encoder(content.columns, columns, content.replace_missing, content.distance == "manhattan")
    training = content.training
    centroid_values = parse_centroid_value_matrix(
        "segments", [segment.centroid for segment in content.segments], columns
    )
    overall_values = parse_centroid_value_matrix("training.overall", [training.overall_centroid], columns)
    start_values = parse_centroid_value_matrix("training.start", training.initial_centroids, columns)
    if encoder.coordinates_equal_values:
        centroids, overall_centroid, start_centroids = centroid_values, overall_values, start_values
    else:
        centroids = _parse_encoded_centroids("segments", [segment.coordinates for segment in content.segments], encoder)
        overall_centroid = _parse_encoded_centroids(
            "training.overall_coordinates", [training.overall_coordinates], encoder
        )
        start_centroids = _parse_encoded_centroids("training.start_coordinates", training.start_coordinates, encoder)
    return dict(
        **pipeline_fields,
        method=training.method,
        encoder=encoder,
        predictor=deserialize_tagged("rule", "kind", PREDICTOR_CLASSES, content.predictor),
        names=tuple(segment.name for segment in content.segments),
        centroid_matrix=centroids,
        overall_centroid=overall_centroid[0],
        initial_centroids=start_centroids,
        centroid_values=centroid_values,
        overall_values=overall_values[0],
        weights=tuple(segment.weight for segment in content.segments),
        counts=tuple(segment.row_count for segment in content.segments),
        sse=training.sse,
        iterations=training.iterations,
        start_rows=training.start_rows,
        noise_count=training.noise_count,
        figures={name: math.nan if value is None else value for name, value in training.metrics.items()},
    )


def _parse_encoded_centroids(location: str, rows: Sequence[_Coordinates], encoder: FeatureEncoder) -> FloatArray:
    """Convert `rows` to a matrix of encoded centroids. `location` prefixes any error message."""
    space = encoder.space
    coordinate_count = len(space.offset)
    if all(row is not None and len(row) == coordinate_count for row in rows):
        matrix = np.array(rows, np.float64).reshape(len(rows), coordinate_count)
        is_invalid_code = (matrix < 0) | (matrix >= space.category_counts) | (matrix % 1 > 0)
        if not is_invalid_code[:, space.category_counts > 0].any():
            return matrix
    message = tr('it should have {count} coordinates that match "columns".', count=coordinate_count)
    raise FlowtoolError(f"{location}: {message}")
