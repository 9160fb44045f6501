from dataclasses import replace
from typing import Literal, NamedTuple

lazy import numpy as np

from flowtool import cluster, prep
from flowtool.charts import Dendrogram
from flowtool.engine import Context, Info
from flowtool.errors import FlowtoolError
from flowtool.language import tr
from nodes.clusterers._base.auto_parameters import AutoParameterMixin, make_auto_param
from nodes.clusterers._base.clusterer import MAX_CLUSTER_COUNT
lazy from flowtool.cluster.points import Points
lazy from flowtool.data import CLUSTER_COLUMN, Schema, Table, find_clustering_output_columns
lazy from flowtool.model import (
    ClusterColumn,
    ClusteringModel,
    add_membership_and_distance_columns,
    format_default_cluster_name,
    get_scoring_record,
    prepare_model_input,
)
lazy from flowtool.model.clustering.centroid_values import compute_centroid_means_and_modes
lazy from flowtool.model.clustering.predictors.neighbors import HierarchyPredictor
lazy from nodes.clusterers._base.tree_cut import (
    clamp_k_to_distinct_rows,
    describe_tree_method,
    fit_tree_cut,
    get_leaf_names,
)


class DendrogramOutputs(NamedTuple):
    chart: "Dendrogram"
    data: Table
    model: "ClusteringModel"


class DendrogramViewer(AutoParameterMixin):
    """Show the tree of a hierarchical clustering. Drag the cut to change the clusters in its outputs."""

    info = Info("dendrogram", "Dendrogram", "Visualizers", "file-tree", ("tree", "hierarchy", "cut"))

    k: int | Literal["auto"] = make_auto_param(
        "Clusters", "Auto keeps the cut of the model. Or drag the cut in the chart.", ge=1, le=MAX_CLUSTER_COUNT
    )

    def get_caption(self) -> str:
        return "" if self.k == "auto" else f"K = {self.k}"

    def run(self, ctx: Context, data: Table | None = None, model: ClusteringModel | None = None) -> DendrogramOutputs:
        column = data.schema[CLUSTER_COLUMN] if data is not None and data.schema.has_column(CLUSTER_COLUMN) else None
        source_model = model or (column.model if isinstance(column, ClusterColumn) else None)
        if source_model is None or not isinstance(tree := source_model.predictor, HierarchyPredictor):
            raise FlowtoolError(
                tr("A dendrogram needs a tree. Wire the data or the model of a Hierarchical node here.")
            )
        k = len(source_model.names) if self.k == "auto" else clamp_k_to_distinct_rows(ctx, tree, self.k)
        fit = fit_tree_cut(tree, Points(source_model.encoder.space, [tree.rows], tree.weights), k, ctx.tick)
        is_labeled_by_model = isinstance(column, ClusterColumn) and column.model is source_model
        training_table = _decode_tree_rows_to_table(source_model, tree)
        row_names = get_leaf_names(training_table) if data is None else ()
        if data is not None:
            prepared, _, drift_warnings = prepare_model_input(source_model, data, ctx.tick)
            ctx.warnings += [] if is_labeled_by_model else drift_warnings  # these warnings apply only to new rows
            points = source_model.encoder.encode(prepared, ctx.tick)
            active_rows = cluster.find_nonzero_weight_rows(points)
            if np.array_equal(points.take(active_rows), tree.rows, equal_nan=True):
                # Unlike the stored rows, these have their missing values and their columns of weight 0.
                training_table, row_names = prepared.take(active_rows), get_leaf_names(data)
        centroids = np.vstack([fit.centroids, fit.overall_centroid])
        centroid_values = (
            source_model.centroid_values
            if k == len(source_model.names)
            else compute_centroid_means_and_modes(training_table, source_model.encoder, fit.labels, centroids)[:-1]
        )
        model = replace(
            source_model,
            method=describe_tree_method(tree, k, source_model.encoder.manhattan),
            names=_carry_over_names_to_new_cut(tree, source_model.names, k),
            centroid_matrix=fit.centroids,
            centroid_values=centroid_values,
            weights=tuple(fit.sizes.tolist()),
            counts=tuple(np.bincount(fit.labels, minlength=k).tolist()),
            sse=fit.sse,
            estimator_spec=source_model.estimator_spec
            and source_model.estimator_spec._replace(params={**source_model.estimator_spec.params, "k": k}),
        )
        fitted_k = None if self.k == "auto" else len(source_model.names)
        chart = Dendrogram(tree, model.names, row_names, fitted_k, model.encoder.format_scaled_distance_note())
        if data is None:
            return DendrogramOutputs(chart, model.add_cluster_column(training_table, fit.labels), model)
        stale_names = (
            [CLUSTER_COLUMN, *find_clustering_output_columns(data.schema, CLUSTER_COLUMN).distances]
            if is_labeled_by_model
            else []
        )
        unlabeled_table = replace(
            data, schema=Schema((c for c in data.schema if c.name not in stale_names), data.schema.original_columns)
        )
        labeled_table = model.add_cluster_column(unlabeled_table, tree.predict(points, model.centroid_matrix, ctx.tick))
        if is_labeled_by_model and (record := get_scoring_record(column)):
            new_cut_record = record._replace(drift=replace(record.drift, prediction=None))
            labeled_table = labeled_table.with_column_metadata(
                replace(model.make_cluster_column(), scoring=new_cut_record)
            )
        return DendrogramOutputs(
            chart,
            add_membership_and_distance_columns(labeled_table, model, prepared, len(stale_names) > 1, ctx.tick),
            model,
        )


def _carry_over_names_to_new_cut(tree: HierarchyPredictor, names: tuple[str, ...], k: int) -> tuple[str, ...]:
    """Return the names for a cut into `k` clusters. An unchanged cluster keeps its user-defined name."""
    old_labels, new_labels = tree.cut_tree(len(names)), tree.cut_tree(k)
    old_indices = old_labels[np.unique(new_labels, return_index=True)[1]]
    is_unchanged = np.bincount(old_labels)[old_indices] == np.bincount(new_labels)
    custom_names = {
        index: names[old_indices[index]]
        for index in np.flatnonzero(is_unchanged).tolist()
        if names[old_indices[index]] != format_default_cluster_name(old_indices[index])
    }
    default_names = iter(
        prep.make_unique_names(
            [format_default_cluster_name(index) for index in range(k) if index not in custom_names],
            list(custom_names.values()),
        )
    )
    return tuple(custom_names.get(index) or next(default_names) for index in range(k))


def _decode_tree_rows_to_table(model: ClusteringModel, tree: HierarchyPredictor) -> Table:
    # The stored rows are already preprocessed. Without `steps`, downstream nodes would scale them twice.
    return replace(model.encoder.decode_table(tree.rows, tree.weights, model.relation), steps=model.steps)
