from collections.abc import Mapping
from typing import Any, Literal

lazy import numpy as np

from flowtool.cluster import grid
from flowtool.data import Table, format_report_value
from flowtool.engine import Context, Info, param
from flowtool.errors import FlowtoolError
from flowtool.language import mark_translatable, tr
from flowtool.utils.formatting import escape_control_characters, format_name_list, quote_value
from flowtool.utils.setting_names import format_setting
from nodes.clusterers._base.auto_parameters import AutoParameterMixin, make_auto_param
from nodes.clusterers._base.clusterer import Clusterer, replace_model_fields
lazy from flowtool.model import ClusteringModel, ClusteringResult, MethodDescription
lazy from flowtool.model.clustering.predictors.grid import GridPredictor
lazy from nodes.clusterers._base.noise import build_fit_with_noise, build_single_cluster_result

_MAX_SUBSPACE_NOTES = 6


class GridClustering(Clusterer, AutoParameterMixin):
    """Cut the columns into intervals and join the dense cells. Finds clusters that show in only a few columns."""

    info = Info("grid", "Grid", "Clusterers", "grid", ("CLIQUE", "subspace", "STING", "cells"))
    estimates_distributions = True

    bins: int | Literal["auto"] = make_auto_param(
        "Intervals", "For each numeric column. More tell near clusters apart, but need more rows.", ge=2, le=200
    )
    density: float | Literal["auto"] = make_auto_param(
        "Density threshold", "The fraction of all rows that makes a grid cell dense: 0 to 1.", ge=0, le=1
    )
    subspaces: bool = param(True, "Search subspaces", "Otherwise every cluster is defined by all the columns.")
    replace_missing: bool = param(
        False,
        "Fill missing values",
        "Filled values all fall in one interval. Otherwise a row joins only clusters whose columns it has.",
        advanced=True,
    )

    def get_caption(self) -> str:
        return "" if self.bins == "auto" else tr("{count} intervals", count=self.bins)

    def run(self, ctx: Context, data: Table) -> ClusteringResult:
        encoder = self.fit_encoder(ctx, data)
        points = encoder.encode(data, ctx.tick)
        bins, min_density = None if self.bins == "auto" else self.bins, None if self.density == "auto" else self.density
        result = grid.find_grid_clusters(points, bins, min_density, self.subspaces, ctx.tick)
        settings_text = tr(
            "bins {bins}, density {density}, subspaces {subspaces}",
            bins=result.bin_count,
            density=self.density,
            subspaces=str(self.subspaces).lower(),
        )
        method = MethodDescription("Grid", settings_text)
        if not result.cells and bins is None and min_density is None:
            return build_single_cluster_result(ctx, data, encoder, points, method)
        hint = tr(
            "Lower {bins_setting} or {density_setting}.",
            bins_setting=format_setting("bins", mark_translatable("Intervals")),
            density_setting=format_setting("density", mark_translatable("Density threshold")),
        )
        if not result.cells:
            message = tr("No cells are dense enough to form a cluster.")
            raise FlowtoolError(f"{message} {hint} {tr('K-Means gives every row a segment.')}")
        predictor = GridPredictor(result.edges, result.columns, result.cells)
        labels = grid.assign_grid_clusters(points, predictor.edges, predictor.columns, predictor.cells, ctx.tick)
        fit, metrics = build_fit_with_noise(ctx, points, labels, hint, hint), {"bins": float(result.bin_count)}
        return ClusteringResult.from_fit(data, encoder, fit, method, predictor=predictor, metrics=metrics)

    def postprocess(self, ctx: Context, outputs: Mapping[str, Any]) -> Mapping[str, Any]:
        """Describe each cluster's subspace and bounds, after the user's cluster names have been applied."""
        final_outputs = super().postprocess(ctx, outputs)
        model, predictor = final_outputs["model"], final_outputs["model"].predictor
        if not isinstance(predictor, GridPredictor):
            return final_outputs
        names_by_subspace: dict[tuple[int, ...], list[str]] = {}
        for name, columns in zip(model.names, predictor.columns, strict=True):
            names_by_subspace.setdefault(columns, []).append(name)
        for columns, names in list(names_by_subspace.items())[:_MAX_SUBSPACE_NOTES]:
            columns_text = format_name_list([model.columns[j] for j in columns], 12)
            ctx.note(
                tr("The columns {columns} define {clusters}.", columns=columns_text, clusters=format_name_list(names))
            )
        details = tuple(
            f"{escape_control_characters(name)}: {_format_cluster_bounds(model, predictor, index)}"
            for index, name in enumerate(model.names)
        )
        return replace_model_fields(final_outputs, method=model.method._replace(details=details))


def _format_cluster_bounds(model: ClusteringModel, predictor: GridPredictor, cluster_index: int) -> str:
    """Format the bounding box of a cluster's cells, with symbols that need no translation."""
    conditions = []
    for j, bin_indices in zip(
        predictor.columns[cluster_index], np.transpose(predictor.cells[cluster_index]), strict=True
    ):
        column, edges = model.encoder.columns[j], predictor.edges[j]
        if len(edges):
            bounds = edges[[bin_indices.min(), bin_indices.max() + 1], None]
            column_encoder = model.encoder.select_columns([j])
            low, high = (format_report_value(column_encoder.decode_row(bound)[0]) for bound in bounds)
            conditions.append(f"{low} ≤ {escape_control_characters(column.name)} ≤ {high}")
        else:
            conditions.append(
                f"{escape_control_characters(column.name)} = {quote_value(column.labels[bin_indices[0]])}"
            )
    return ", ".join(conditions)
