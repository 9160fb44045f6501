"""The fitted attributes of a clustering, which its report, file section and output columns are computed from."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, NamedTuple

from pydantic import Field

from flowtool.data import NOISE_LABEL, normalize_nfc
from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.model.clustering.predictors import Predictor
from flowtool.model.encoder import FeatureEncoder
from flowtool.model.pipeline import Pipeline
from flowtool.utils.formatting import quote_value
from flowtool.utils.typing import FloatArray


class MethodDescription(NamedTuple):
    """The algorithm and settings that produced a model, as text for its report."""

    name: Annotated[str, Field(alias="name")]
    settings: Annotated[str, Field(alias="settings")]
    start: Annotated[str, Field(alias="start")] = ""
    details: Annotated[tuple[str, ...], Field(alias="details")] = ()
    """Additional report lines that are specific to the algorithm."""


@dataclass(frozen=True, eq=False, repr=False)
class FittedClustering(Pipeline):
    """The fields of a `ClusteringModel`."""

    method: MethodDescription
    encoder: FeatureEncoder
    predictor: Predictor
    names: tuple[str, ...]
    centroid_matrix: FloatArray
    """One encoded row per cluster. For an algorithm without centroids, those that K-Means would compute."""
    overall_centroid: FloatArray
    """The centroid of all training rows."""
    initial_centroids: FloatArray
    centroid_values: FloatArray
    """The centroids for display, with one value per column in the data's own units. See `FeatureEncoder`."""
    overall_values: FloatArray
    weights: tuple[float, ...]
    counts: tuple[int, ...]
    """The final number of training rows in each cluster."""
    sse: float
    iterations: int
    start_rows: tuple[int, ...] = ()
    noise_count: int = 0
    """The number of training rows that belong to no cluster."""
    figures: Mapping[str, float | tuple[float, ...]] = field(default_factory=dict)
    """Algorithm-specific metrics other than the SSE, such as `log_likelihood`."""

    def __post_init__(self) -> None:
        # The encoder defines the features, also after `replace(model, encoder=...)`.
        object.__setattr__(self, "feature_columns", self.encoder.columns)
        for array in (
            self.centroid_matrix,
            self.overall_centroid,
            self.initial_centroids,
            self.centroid_values,
            self.overall_values,
        ):
            array.flags.writeable = False

    @property
    def labels(self) -> tuple[str, ...]:
        """The labels of the cluster column: `names`, followed by the noise label if the predictor can give it."""
        return (*self.names, NOISE_LABEL) if self.predictor.has_noise else self.names


def validate_cluster_names(names: Sequence[str]) -> None:
    if NOISE_LABEL in names:
        raise FlowtoolError(tr('The name "noise" is reserved for rows without a segment. Choose another.'))
    for name, count in Counter(map(normalize_nfc, names)).most_common(1):
        if count > 1:
            raise FlowtoolError(tr("Two segments are named {name}. Give each its own name.", name=quote_value(name)))
