"""The predictor for grid clustering: a row belongs to the first cluster whose dense cells contain it."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

from pydantic import Field
lazy import numpy as np

from flowtool.cluster import grid
from flowtool.cluster.points import Points, Space
from flowtool.language import mark_translatable
from flowtool.model.clustering.predictors.base import Predictor
from flowtool.model.serialization.array_types import JsonFloatArray, JsonLabelArray
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import FloatArray, LabelArray


@dataclass(frozen=True, eq=False)
class GridPredictor(Predictor):
    kind: ClassVar[str] = "dense-cells"
    explanation: ClassVar[str] = mark_translatable(
        "A row is assigned to the first cluster whose grid cells contain it. Otherwise it is noise."
    )
    has_noise: ClassVar[bool] = True

    edges: Annotated[tuple[JsonFloatArray, ...], Field(alias="edges")]
    """The bin edges of each column. Empty for a nominal column, whose labels are its bins."""
    columns: Annotated[tuple[tuple[int, ...], ...], Field(alias="columns")]
    """The indices of the columns that define each cluster."""
    cells: Annotated[tuple[JsonLabelArray, ...], Field(alias="cells")]
    """For each cluster, the bin indices of its dense cells, of shape (cells, the cluster's columns)."""

    def predict(self, points: Points, centroids: FloatArray, progress_callback: ProgressCallback) -> LabelArray:
        return grid.assign_grid_clusters(points, self.edges, self.columns, self.cells, progress_callback)

    def is_valid_for(self, space: Space, k: int) -> bool:
        column_count = len(space.offset)
        if (len(self.edges), len(self.columns), len(self.cells)) != (column_count, k, k):
            return False
        for edges, label_count in zip(self.edges, space.category_counts, strict=True):
            is_sorted = edges.ndim == 1 and len(edges) > 1 and np.isfinite(edges).all() and (np.diff(edges) >= 0).all()
            if not (edges.shape == (0,) if label_count else is_sorted):
                return False
        bin_counts = np.array(
            [
                label_count or len(edges) - 1
                for edges, label_count in zip(self.edges, space.category_counts, strict=True)
            ]
        )
        return all(
            all(0 <= j < column_count for j in columns)
            and cells.size > 0
            and cells.shape[1:] == (len(columns),)
            and ((cells >= 0) & (cells < bin_counts[list(columns)])).all()
            for columns, cells in zip(self.columns, self.cells, strict=True)
        )
