"""The base class of predictors, and the nearest-centroid predictor."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from flowtool import cluster
from flowtool.language import mark_translatable
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import FloatArray, LabelArray
lazy from flowtool.cluster.points import Points, Space

PREDICTOR_CLASSES: dict[str, type[Predictor]] = {}
"""The predictor classes by `kind`, which is their tag in a model file."""


@dataclass(frozen=True, eq=False)
class Predictor(ABC):
    """The part of a model that assigns encoded rows to clusters.

    Its fields are saved in the model file, so each must be a scalar, a `JsonFloatArray`, a `JsonLabelArray` or
    a tuple of those. The alias of a field is its key in the file.
    """

    kind: ClassVar[str]
    explanation: ClassVar[str]
    """One sentence for the user that describes how a row is assigned."""
    has_noise: ClassVar[bool] = False
    holds_training_rows: ClassVar[bool] = False
    membership_prefix: ClassVar[str] = ""
    """The name prefix of the membership columns of a soft clustering. Empty for a hard clustering."""

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            PREDICTOR_CLASSES[cls.kind] = cls

    @abstractmethod
    def predict(self, points: Points, centroids: FloatArray, progress_callback: ProgressCallback) -> LabelArray:
        """Return each row's cluster index, or -1 for noise."""

    def predict_memberships(
        self, points: Points, centroids: FloatArray, progress_callback: ProgressCallback
    ) -> FloatArray:
        """Return memberships of shape (rows, clusters) whose rows sum to 1. Requires a `membership_prefix`."""
        raise NotImplementedError

    @abstractmethod
    def is_valid_for(self, space: Space, k: int) -> bool:
        """Return whether the fields are consistent with `space` and `k` clusters.

        Kernels do not check array shapes, so a predictor read from a file must pass this check.
        """


@dataclass(frozen=True, eq=False)
class NearestCentroidPredictor(Predictor):
    kind: ClassVar[str] = "nearest-centre"
    explanation: ClassVar[str] = mark_translatable("A row is assigned to the cluster with the nearest centroid.")

    def predict(self, points: Points, centroids: FloatArray, progress_callback: ProgressCallback) -> LabelArray:
        return cluster.assign_clusters(points, centroids, progress_callback)

    def is_valid_for(self, space: Space, k: int) -> bool:
        return True
