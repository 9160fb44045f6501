"""Predictors for soft clusterings: fuzzy c-means memberships and mixture probabilities."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

from pydantic import Field
lazy import numpy as np

from flowtool import cluster
from flowtool.language import mark_translatable
from flowtool.model.clustering.predictors.base import NearestCentroidPredictor, Predictor
from flowtool.model.parameter_limits import MAX_FUZZINESS, MIN_FUZZINESS
from flowtool.model.serialization.array_types import JsonFloatArray
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import FloatArray, LabelArray
lazy from flowtool.cluster.points import Points, Space


@dataclass(frozen=True, eq=False)
class FuzzyMembershipPredictor(NearestCentroidPredictor):
    """A predictor that gives a row a membership in every cluster, the largest in that of the nearest centroid."""

    kind: ClassVar[str] = "greatest-membership"
    explanation: ClassVar[str] = mark_translatable(
        "A row has a membership in every cluster, the highest in that of the nearest centroid."
    )
    membership_prefix: ClassVar[str] = "membership"

    fuzziness: Annotated[float, Field(alias="fuzziness")]

    def predict_memberships(
        self, points: Points, centroids: FloatArray, progress_callback: ProgressCallback
    ) -> FloatArray:
        return cluster.compute_memberships(points, centroids, self.fuzziness, progress_callback)

    def is_valid_for(self, space: Space, k: int) -> bool:
        return MIN_FUZZINESS <= self.fuzziness <= MAX_FUZZINESS


@dataclass(frozen=True, eq=False)
class MixturePredictor(Predictor):
    """A predictor that assigns a row to its most probable component. The fields are the mixture's parameters."""

    kind: ClassVar[str] = "most-probable"
    explanation: ClassVar[str] = mark_translatable("A row is assigned to its most probable cluster.")
    membership_prefix: ClassVar[str] = "probability"

    priors: Annotated[JsonFloatArray, Field(alias="priors")]
    means: Annotated[JsonFloatArray, Field(alias="means")]
    covariances: Annotated[JsonFloatArray, Field(alias="covariances")]
    category_probabilities: Annotated[JsonFloatArray, Field(alias="chances")]

    def predict(self, points: Points, centroids: FloatArray, progress_callback: ProgressCallback) -> LabelArray:
        return cluster.predict_components(points, self._to_mixture(), progress_callback)

    def predict_memberships(
        self, points: Points, centroids: FloatArray, progress_callback: ProgressCallback
    ) -> FloatArray:
        return cluster.predict_probabilities(points, self._to_mixture(), progress_callback)

    def is_valid_for(self, space: Space, k: int) -> bool:
        numeric_count = int(np.count_nonzero(space.category_counts == 0))
        return bool(
            self.priors.shape == (k,)
            and self.means.shape == (k, numeric_count)
            and self.covariances.shape in ((k, numeric_count), (k, numeric_count, numeric_count))
            and self.category_probabilities.shape == (k, space.category_counts.sum())
            and all(
                np.isfinite(array).all()
                for array in (self.priors, self.means, self.covariances, self.category_probabilities)
            )
            and (self.priors >= 0).all()
            and self.priors.any()
            and (self.category_probabilities > 0).all()
            and _is_positive_definite(self.covariances)
        )

    def _to_mixture(self) -> cluster.Mixture:
        return cluster.Mixture(self.priors, self.means, self.covariances, self.category_probabilities)


def _is_positive_definite(covariances: FloatArray) -> bool:
    if covariances.ndim == 2:
        return bool((covariances > 0).all())
    try:
        np.linalg.cholesky(covariances)
    except np.linalg.LinAlgError:
        return False
    return True
