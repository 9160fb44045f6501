from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import chain
from operator import attrgetter
from typing import Any, cast

lazy import numpy as np

from flowtool import cluster, store
from flowtool.engine import Context, Info, param
from flowtool.errors import FlowtoolError
from flowtool.language import tr, use_invariant_numbers
from flowtool.utils import parallel
from flowtool.utils.formatting import format_count
from flowtool.utils.typing import LabelArray
from nodes.clusterers._base.clusterer import DISTANCE_PARAMETERS, replace_model_fields
from nodes.clusterers._base.fixed_k import FixedKClusterer, make_cluster_count_param, warn_if_fewer_clusters
lazy from flowtool.cluster.points import Points
lazy from flowtool.data import Block, ColumnType, Table, compute_numeric_column_stats
lazy from flowtool.model import (
    ClusteringModel,
    ClusteringResult,
    EstimatorSpec,
    FeatureEncoder,
    MethodDescription,
    build_model_input,
    copy_reference_dates,
)
lazy from flowtool.model.clustering.centroid_values import PreUpdateCentroids, compute_centroid_means_and_modes
lazy from flowtool.model.clustering.predictors import NearestCentroidPredictor

_VALUES_PER_BATCH = 1_000_000
_TITLE = "Incremental K-Means"


class IncrementalKMeans(FixedKClusterer):
    """K-Means that learns in one pass and little memory. Connect a model to it to update that model with new rows."""

    info = Info(
        "incremental-kmeans", _TITLE, "Clusterers", "update", ("online", "stream", "mini-batch", "update model")
    )

    k: int = make_cluster_count_param(help="A model that is updated keeps its own clusters, columns and scale.")
    half_life: int | None = param(
        None,
        "Half-life",
        "This many newer rows halve a row's weight. Leave it empty to forget nothing.",
        ge=1,
    )

    def get_caption(self) -> str:
        return tr("K = {k} for a new model", k=self.k)

    def run(self, ctx: Context, data: Table, model: ClusteringModel | None = None) -> ClusteringResult:
        if model is not None:
            return self._update_model(ctx, data, model)
        encoder = self.fit_encoder(ctx, data).with_rounded_fill_values()
        fit = self._fit_one_pass_and_label_rows(ctx, data, encoder, self.k)
        warn_if_fewer_clusters(ctx, len(fit.centroids), self.k)
        return ClusteringResult.from_fit(
            data,
            encoder,
            fit,
            MethodDescription(_TITLE, self.format_settings(), details=self._format_half_life_note()),
            half_life=self.half_life,
        )

    def postprocess(self, ctx: Context, outputs: Mapping[str, Any]) -> Mapping[str, Any]:
        """Store an updated model's own K and distance settings for refitting, since the update ignores the node's."""
        final_outputs, previous_spec = super().postprocess(ctx, outputs), outputs["model"].estimator_spec
        if previous_spec is None:
            return final_outputs
        inherited_params = {
            name: previous_spec.params.get(name, self.parameters[name].default) for name in DISTANCE_PARAMETERS
        }
        estimator_spec = EstimatorSpec(
            self.info.type,
            self.get_params_without_postprocessing() | inherited_params | {"k": len(final_outputs["model"].names)},
        )
        return replace_model_fields(final_outputs, estimator_spec=estimator_spec)

    def _update_model(self, ctx: Context, data: Table, model: ClusteringModel) -> ClusteringResult:
        if type(model.predictor) is not NearestCentroidPredictor:
            raise FlowtoolError(
                tr(
                    "A model of {method} cannot be updated: it does not just give a row its nearest centroid. Connect "
                    "a K-Means model, or none to start anew.",
                    method=tr(model.method.name),
                )
            )
        rows = build_model_input(model, data, progress_callback=ctx.tick)
        prepared = rows.prepared
        ctx.warnings += rows.all_warnings
        previous_state = cluster.PriorClusters(
            model.centroid_matrix, model.overall_centroid, np.array(model.weights), model.sse
        )
        fit = self._fit_one_pass_and_label_rows(ctx, prepared, model.encoder, previous_state)
        counts = sum(store.each(partial(np.bincount, minlength=len(model.names)), fit.labels), np.array(model.counts))
        ctx.note(
            tr(
                "Added {rows} to a model of {previous}. It keeps its {clusters}, columns, scale and segment names.",
                rows=format_count(len(data), "row"),
                previous=format_count(sum(model.counts), "row"),
                clusters=format_count(len(model.names), "cluster"),
            )
        )
        with use_invariant_numbers():  # the model file stores the details
            details = (
                tr("Last updated with {rows}.", rows=format_count(len(data), "row")),
                *self._format_half_life_note(),
            )
        decay = 0.5 ** (len(data) / self.half_life) if self.half_life else 1.0
        prior = PreUpdateCentroids(
            np.vstack([model.centroid_values, model.overall_values]),
            np.array([*model.weights, sum(model.weights)]) * decay,
        )
        values = compute_centroid_means_and_modes(
            prepared,
            model.encoder,
            fit.labels,
            np.vstack([fit.centroids, fit.overall_centroid]),
            half_life=self.half_life,
            prior=prior,
            progress_callback=ctx.tick,
        )
        model = replace(
            model,
            method=MethodDescription(_TITLE, model.method.settings, details=details),
            centroid_matrix=fit.centroids,
            overall_centroid=fit.overall_centroid,
            initial_centroids=fit.initial_centroids,
            centroid_values=values[:-1],
            overall_values=values[-1],
            start_rows=(),
            weights=tuple(fit.sizes.tolist()),
            counts=tuple(counts.tolist()),
            sse=fit.sse,
            iterations=fit.iteration_count,
            figures={},
            ranges=_extend_ranges(model.ranges, prepared.get_untransformed_rows()),
            steps=copy_reference_dates(prepared.steps, model.steps),
            histograms={
                name: histogram.add_rows(rows.sample[name], name) if name in rows.sample else histogram
                for name, histogram in model.histograms.items()
            },
        )
        return ClusteringResult(model.add_cluster_column(prepared, fit.labels), model)

    def _fit_one_pass_and_label_rows(
        self, ctx: Context, data: Table, encoder: FeatureEncoder, k_or_state: int | cluster.PriorClusters
    ) -> cluster.ClusterFit:
        """Fit in one pass, then label the rows. The labels are one array per block, stored where the blocks are."""
        row_count = len(data)
        half_life = self.half_life
        block_progress = store.get_progress_callback_if_in_memory(data.blocks, ctx.tick)
        iter_batches = partial(
            _iter_encoded_batches, encoder.make_block_encoder(data, ctx.tick), len(encoder.source_indices)
        )
        blocks = store.imap_partitions(lambda block: block, data.blocks, progress_callback=ctx.tick)
        batch_stream = chain.from_iterable(map(iter_batches, blocks))
        fit = cluster.fit_incremental_kmeans(
            batch_stream, row_count, encoder.space, k_or_state, self.seed, half_life, ctx.tick
        )

        def label_block(block: Block, first_row: int) -> cluster.BatchAssignment:
            return cluster.assign_batches(
                iter_batches(block), row_count - first_row, fit.centroids, half_life, block_progress
            )

        block_results = store.derived(
            label_block,
            data.blocks,
            store.get_row_offsets(data.blocks),
            progress_callback=ctx.tick,
            text=tr("Labeling the rows"),
        )
        block_sizes, block_sses = zip(
            *store.each(attrgetter("sizes", "sse"), block_results, progress_callback=ctx.tick), strict=True
        )
        labels = cast(LabelArray, store.derived(attrgetter("labels"), block_results, progress_callback=ctx.tick))
        return replace(fit, labels=labels, sizes=sum(block_sizes, fit.sizes), sse=sum(block_sses, fit.sse))

    @use_invariant_numbers()
    def _format_half_life_note(self) -> tuple[str, ...]:
        if not self.half_life:
            return ()
        half_life_text = format_count(self.half_life, "row")
        return (
            tr("Sizes and SSE are decayed: a row's weight halves with every {rows} after it.", rows=half_life_text),
        )


def _extend_ranges(ranges: Mapping[str, tuple[float, float]], raw_table: Table) -> dict[str, tuple[float, float]]:
    """Extend `ranges` to cover `raw_table`, so that similar values no longer cause out-of-range warnings."""
    new_stats = compute_numeric_column_stats(
        raw_table, [name for name in ranges if raw_table.schema.has_column(name, ColumnType.NUMERIC)]
    )
    return {
        **ranges,
        **{
            name: (min(ranges[name][0], stats.minimum), max(ranges[name][1], stats.maximum))
            for name, stats in new_stats.items()
        },
    }


def _iter_encoded_batches(encode_block: Callable[[Block], Points], column_count: int, block: Block) -> Iterator[Points]:
    return (
        encode_block(block.take(chunk))
        for chunk in parallel.split_range(len(block), max(1000, _VALUES_PER_BATCH // column_count))
    )
