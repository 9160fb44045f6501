"""Predictors that sort a row down a Cobweb tree."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

from pydantic import Field
lazy import numpy as np

from flowtool import cluster
from flowtool.cluster.points import Points, Space
from flowtool.language import mark_translatable
from flowtool.model.clustering.predictors.base import Predictor
from flowtool.model.serialization.array_types import JsonFloatArray, JsonLabelArray
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import FloatArray, IndexArray, LabelArray


@dataclass(frozen=True, eq=False)
class ConceptLeafPredictor(Predictor):
    """The top of a tree, whose leaves are the clusters."""

    kind: ClassVar[str] = "concept-leaf"
    explanation: ClassVar[str] = mark_translatable(
        "A row descends the tree, each time to the child that gives the highest category utility."
    )
    is_classic: ClassVar[bool] = False

    parents: Annotated[JsonLabelArray, Field(alias="parents")]
    statistics: Annotated[JsonFloatArray, Field(alias="statistics")]
    acuity: Annotated[float, Field(alias="acuity")]
    column_weights: Annotated[JsonFloatArray, Field(alias="column_weights")]

    @property
    def cluster_nodes(self) -> IndexArray:
        """The node of each cluster, ascending."""
        if self.is_classic:
            return np.arange(len(self.parents))
        return cluster.ConceptTree(self.parents, self.statistics).leaves

    def predict(self, points: Points, centroids: FloatArray, progress_callback: ProgressCallback) -> LabelArray:
        scorer = cluster.ConceptScorer.create(
            points.space.category_counts, self.column_weights, self.acuity, self.is_classic
        )
        tree = cluster.ConceptTree(self.parents, self.statistics)
        nodes = tree.sort_rows(points, scorer, self.is_classic, progress_callback)
        return np.searchsorted(self.cluster_nodes, nodes).astype(np.int32)

    def is_valid_for(self, space: Space, k: int) -> bool:
        return bool(
            self.parents.ndim == 1
            and self.statistics.shape == (len(self.parents), cluster.count_concept_statistics(space.category_counts))
            and self.parents[:1].tolist() == [-1]
            and ((self.parents >= 0) & (self.parents < np.arange(len(self.parents))))[1:].all()
            and self.column_weights.shape == space.offset.shape
            and all(np.isfinite(array).all() for array in (self.statistics, self.column_weights))
            and (self.column_weights >= 0).all()
            and (self.statistics[:, 0] > 0).all()
            and 0 < self.acuity < np.inf
            and len(self.cluster_nodes) == k
        )


@dataclass(frozen=True, eq=False)
class ConceptNodePredictor(ConceptLeafPredictor):
    """A whole tree, in which every node is a cluster, as in Weka."""

    kind: ClassVar[str] = "concept-node"
    explanation: ClassVar[str] = mark_translatable(
        "A row descends the tree until it reaches a leaf, or a node where a new leaf would fit it best."
    )
    is_classic: ClassVar[bool] = True
    holds_training_rows: ClassVar[bool] = True  # the statistics of a leaf are often those of one row
