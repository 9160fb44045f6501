"""The base class of clusterer nodes: shared parameters, encoder fitting and post-processing."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, Literal

from flowtool import exchange, prep
from flowtool.charts import Chart
from flowtool.engine import Columns, ColumnWeights, Context, Node, SegmentNames, param
from flowtool.errors import Fix, FlowtoolError
from flowtool.language import mark_translatable, tr
from flowtool.utils.formatting import format_name_list
lazy from flowtool.data import CLUSTER_COLUMN, ColumnType, Table, compute_numeric_column_stats
lazy from flowtool.model import (
    SELECTABLE_FEATURE_TYPES,
    EstimatorSpec,
    FeatureEncoder,
    add_membership_and_distance_columns,
    resolve_cluster_names,
    select_feature_columns,
    suggest_class_role,
)
lazy from flowtool.model.encoder import ScalingMethod
lazy from nodes.clusterers._base.column_weights import resolve_column_weights

MAX_CLUSTER_COUNT = 10_000
_TRANSLATED_CHOICES = (
    mark_translatable("best"),
    mark_translatable("classic"),
    mark_translatable("segments"),
    mark_translatable("euclidean"),
    mark_translatable("manhattan"),
    mark_translatable("auto"),
    mark_translatable("range"),
    mark_translatable("standard"),
    mark_translatable("none"),
    mark_translatable("diagonal"),
    mark_translatable("full"),
)
DISTANCE_PARAMETERS = "columns", "distance", "scale", "keep_scaled", "column_weights", "replace_missing"


def make_columns_param(port: str = "") -> Any:
    return param(None, "Columns", names=Columns(SELECTABLE_FEATURE_TYPES, port=port, explicit_types=(ColumnType.DATE,)))


def make_add_distance_columns_param(postprocessing: bool = True) -> Any:
    help = "The distance to the segment's centroid, and how much farther the second nearest is."
    return param(False, "Add distance and margin", help, advanced=True, postprocessing=postprocessing)


class Clusterer(Node):
    """A node whose `run` returns `data` and `model`, as in `ClusteringResult`, and optionally charts."""

    estimates_distributions: ClassVar[bool] = False
    """Whether the algorithm models each column's distribution, and so needs label codes and the numbers' shapes."""

    columns: tuple[str, ...] | None = make_columns_param()
    distance: Literal["euclidean", "manhattan"] = param(
        "euclidean", "Distance", "Manhattan sums the absolute differences, so outliers count less.", advanced=True
    )
    scale: Literal["auto", "range", "standard", "none"] = param(
        "auto",
        "Scale numbers",
        "Balanced gives skewed amounts, flags and labels comparable shares of the distance. 0 to 1 is Weka's distance.",
        options={"auto": "Balanced", "range": "0 to 1", "standard": "Z-score", "none": "Not at all"},
        advanced=True,
    )
    keep_scaled: bool = param(
        False,
        "Keep scaled columns",
        "Do not rescale the columns that a filter has scaled or projected. Balanced never rescales them.",
        only_if={"scale": ("range", "standard")},
        advanced=True,
    )
    column_weights: dict[str, float] = param(
        {},
        "Column weights",
        "By column name, a factor on its squared difference. The default is 1, and 0 ignores the column.",
        names=ColumnWeights(),
    )
    replace_missing: bool = param(
        True, "Fill missing values", "Otherwise a missing value counts as far from everything.", advanced=True
    )
    values: Literal["original", "prepared"] = param(
        "original",
        "Output values",
        "Original undoes the scaling, filling, capping, binning and projecting before this node.",
        advanced=True,
        postprocessing=True,
    )
    distances: bool = make_add_distance_columns_param()
    names: SegmentNames = param((), "Segment names", "In the order of the clusters.", postprocessing=True, hidden=True)

    trailing_parameters = *DISTANCE_PARAMETERS, "values", "distances", "names"

    @classmethod
    def expand_weka_options(cls, text: str, values: Mapping[str, Any]) -> Mapping[str, Any]:
        if cls.info.type not in exchange.WEKA_CLUSTERERS:
            return super().expand_weka_options(text, values)
        return exchange.translate_weka_option_string(text, cls.info.type)

    @property
    def automatic_scale(self) -> ScalingMethod:
        """What `scale="auto"` stands for: the balanced distance, or Weka's scaling under a classic method."""
        return "balanced"

    def get_option_labels(self, name: str) -> Mapping[str, str]:
        labels = super().get_option_labels(name)
        is_weka_scale = name == "scale" and self.automatic_scale != "balanced"
        return {**labels, "auto": mark_translatable("As in Weka")} if is_weka_scale else labels

    def get_translated_fit_params(self) -> dict[str, Any]:
        """Return the fit parameters with their choices in the user's language, for a report's settings line."""
        return {
            name: tr(value) if value in _TRANSLATED_CHOICES else value
            for name, value in self.get_params_without_postprocessing().items()
        }

    def fit_encoder(self, ctx: Context, data: Table) -> FeatureEncoder:
        columns, exclusion_note = select_feature_columns(data, self.columns)
        if CLUSTER_COLUMN in (column.name for column in columns):
            message = tr('The result goes into the column "cluster". To cluster the old one, rename it first.')
            raise FlowtoolError(message, fixes=[Fix(tr("Choose columns"), focus="columns")])
        ctx.note(exclusion_note)
        ctx.note(suggest_class_role(columns) if self.columns is None else "")
        scale: ScalingMethod = self.scale if self.scale != "auto" else self.automatic_scale
        keep_scaled = self.keep_scaled if self.scale != "auto" else scale == "balanced"
        encoder = FeatureEncoder.fit(
            data,
            columns,
            scale=scale,
            unscaled_names=prep.find_scaled_columns(data) if keep_scaled else (),
            column_weights=resolve_column_weights(self.column_weights, data.schema, columns),
            keep_label_codes=self.estimates_distributions,
            keep_shapes=self.estimates_distributions,
            replace_missing=self.replace_missing,
            manhattan=self.distance == "manhattan",
            progress_callback=ctx.tick,
        )
        zero_range_names = [name for name, value_range in encoder.compute_ranges().items() if value_range == (0, 0)]
        if empty_names := [
            name
            for name, stats in compute_numeric_column_stats(data, zero_range_names, ctx.tick).items()
            if stats.is_empty
        ]:
            ctx.note(
                tr(
                    "Missing in every row, so the centroids are meaningless in these columns: {columns}.",
                    columns=format_name_list(empty_names),
                )
            )
        return encoder

    def postprocess(self, ctx: Context, outputs: Mapping[str, Any]) -> Mapping[str, Any]:
        data, model = outputs["data"], outputs["model"]
        names, unmatched_names = resolve_cluster_names(self.names, data, model.names)
        if unmatched_names:
            ctx.warn(
                tr(
                    "No segment is like the one named {names} any more, so that name is unused.",
                    names=format_name_list(unmatched_names),
                )
            )
        model = replace(
            model,
            names=tuple(names),
            estimator_spec=EstimatorSpec(self.info.type, self.get_params_without_postprocessing()),
        )
        data = add_membership_and_distance_columns(
            data.with_column_metadata(model.make_cluster_column()), model, data, self.distances, ctx.tick
        )
        charts = {
            port: output.with_cluster_names(model.names)
            for port, output in outputs.items()
            if isinstance(output, Chart)
        }
        return {
            **outputs,
            **charts,
            "data": prep.restore_original_values(data) if self.values == "original" else data,
            "model": model,
        }


def replace_model_fields(outputs: Mapping[str, Any], **changes: Any) -> Mapping[str, Any]:
    """Apply `changes` to the model in `outputs`, and update the cluster column, which also refers to the model."""
    model = replace(outputs["model"], **changes)
    return {**outputs, "data": outputs["data"].with_column_metadata(model.make_cluster_column()), "model": model}
