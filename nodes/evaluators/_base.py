"""Base classes with the parameters of the nodes that score a clustering."""

from collections.abc import Collection
from typing import Any, Literal

from flowtool.data import ColumnType, Table
from flowtool.engine import Columns, Context, Node, param
lazy from flowtool.evaluation import DistanceOptions, LabeledPoints
lazy from flowtool.model import LABEL_COLUMN_TYPES, SELECTABLE_FEATURE_TYPES, ClusteringModel


def make_class_column_param() -> Any:
    column_spec = Columns(LABEL_COLUMN_TYPES, "The class column, if any")
    return param(None, "Compare with", "A column of known classes.", names=column_spec)


class DistanceOptionsEvaluatorBase(Node):
    columns: tuple[str, ...] | None = param(
        None,
        "Columns",
        names=Columns(SELECTABLE_FEATURE_TYPES, "Those that were clustered", explicit_types=(ColumnType.DATE,)),
        advanced=True,
    )
    distance: Literal["auto", "euclidean", "manhattan"] = param(
        "auto", "Distance", options={"auto": "As clustered"}, advanced=True
    )
    scale: Literal["auto", "balanced", "range", "standard", "none"] = param(
        "auto",
        "Scale numbers",
        "Clusters from a file are scored on all features, with Euclidean distance.",
        options={
            "auto": "As clustered",
            "balanced": "Balanced",
            "range": "0 to 1",
            "standard": "Z-score",
            "none": "Not at all",
        },
        advanced=True,
    )
    fallback_scale: Literal["balanced", "range"] = param(
        "balanced",
        "Scale without a model",
        "For clusters from a file. Neither choice rescales the columns that a filter has scaled.",
        options={"balanced": "Balanced", "range": "0 to 1"},
        only_if={"scale": "auto"},
        advanced=True,
    )
    sample_size: int | None = param(
        None,
        "Silhouette rows",
        "A larger table is sampled. Empty means 20,000, or fewer with many columns.",
        ge=100,
        advanced=True,
    )
    seed: int = param(10, "Random seed", "Draws the sample.", advanced=True)


class _ClusterColumnParameter(Node):
    """A separate base class, so that this parameter is listed before the others."""

    cluster_column: str | None = param(None, "Clusters in", names=Columns(LABEL_COLUMN_TYPES, 'The column "cluster"'))


class SingleClusteringEvaluator(DistanceOptionsEvaluatorBase, _ClusterColumnParameter):
    def build_labeled_points(
        self, ctx: Context, data: Table, model: ClusteringModel | None, excluded_columns: Collection[str] = ()
    ) -> LabeledPoints:
        distance_options = DistanceOptions(
            self.columns, self.distance, self.scale, excluded_columns, self.fallback_scale
        )
        return LabeledPoints.from_table(data, model, self.cluster_column, distance_options, ctx.tick)
