"""Refit a model's clusterer on subsamples, with its parameters scaled to the subsample size."""

import math
from collections.abc import Iterable
from itertools import accumulate, islice
from typing import Any

import numpy as np

from flowtool import cluster, evaluation
from flowtool.data import CLUSTER_COLUMN, ColumnType
from flowtool.engine import Context, Node, get_node_type
from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.model import ClusteringModel
from flowtool.utils import parallel
from flowtool.utils.parallel import ProgressCallback
from nodes.clusterers._base.auto_k import AutoKMeansBase
from nodes.clusterers._base.kmeans import KMeansBase
from nodes.clusterers.kmeans import KMeans
lazy from flowtool.model.clustering.predictors import NearestCentroidPredictor

_MIN_NEIGHBOR_COUNT = 5
_SHORT_SEARCH_BUDGETS = 0.01, 0.03, 0.1, 0.3
_PILOT_COUNT, _PILOT_BUDGET_DIVISOR = 3, 3
_MAX_SEED_VARIATION = 0.06
"""The limit on 1 minus the mean Jaccard index of two searches on the same rows with different seeds.

About a quarter of this variation appears in the stability scores.
"""
_NOMINAL_FRACTION_FOR_FULL_SEARCH = 0.05  # fraction of the columns
_MIN_PARALLEL_VALUES, _MAX_PARALLEL_VALUES = 20_000, 3_000_000


class SubsampleRefitter:
    def __init__(self, model: ClusteringModel, row_count: int, subsample_size: int) -> None:
        """Prepare to refit `model` on subsamples of `subsample_size` out of `row_count` rows."""
        if model.estimator_spec is None:
            message = tr(
                "This model does not say how it was made, so it cannot be fitted again. Connect a clusterer here."
            )
            raise FlowtoolError(message)
        node_class = get_node_type(model.estimator_spec.type)
        params = dict(model.estimator_spec.params)
        sample_fraction = subsample_size / max(1, row_count)
        if issubclass(node_class, KMeansBase):
            # Choose K and K-Means Steps give the same clusters as K-Means, with extra work that is not needed here.
            params |= {} if issubclass(node_class, AutoKMeansBase) else {"method": "classic"}
            node_class = KMeans
            params |= {"start": "random", "start_rows": ()} if params.get("start") == "rows" else {}
        if not ({"data", "model"} <= node_class.outputs.keys() and "data" in node_class.inputs):
            raise FlowtoolError(tr("This model was not made by a clusterer, so it cannot be fitted again."))
        params |= {"k": len(model.centroid_matrix), "columns": model.columns, "values": "prepared"}
        # The original parameter may also name unclustered columns, which the subsamples need not have.
        params["column_weights"] = dict(zip(model.columns, model.encoder.column_weights, strict=True))
        params |= _scale_row_count_parameters(params, sample_fraction) | _scale_density_parameters(
            params, sample_fraction, len(model.columns)
        )
        self._node = node_class.create({name: value for name, value in params.items() if name in node_class.parameters})
        self._model, self._subsample_size = model, subsample_size
        extra_inputs_note = tr(
            "If pairs or an earlier model were connected to the clusterer, the runs go without them."
        )
        self.caveat = extra_inputs_note if len(node_class.inputs) > 1 else ""

    def __call__(
        self,
        subsamples: Iterable[evaluation.Subsample],
        pilot_subsamples: Iterable[evaluation.Subsample],
        progress_callback: ProgressCallback,
    ) -> Iterable[evaluation.RefitResult | FlowtoolError]:
        node, k = self._node, len(self._model.centroid_matrix)
        search_budget = (
            self._calibrate_search_budget(node, pilot_subsamples, progress_callback)
            if isinstance(node, KMeans) and node.uses_global_search
            else 1
        )

        def refit_subsample(subsample: evaluation.Subsample) -> evaluation.RefitResult | FlowtoolError:
            seeded_node = _with_seed(node, subsample.seed)
            try:
                if isinstance(seeded_node, KMeans):
                    _, encoder, points, seeding_points = seeded_node.encode_table(
                        Context(progress_callback), subsample.table
                    )
                    fit = seeded_node.fit(points, seeding_points, k, progress_callback, search_budget)[0]
                    return evaluation.RefitResult(
                        subsample.row_indices, fit.labels, encoder, NearestCentroidPredictor(), fit.centroids
                    )
                result = seeded_node.execute(Context(progress_callback), {"data": subsample.table})
            except FlowtoolError as error:  # for example, a density-based method found only noise
                return error
            model, labels = result.model, result.data.cells(CLUSTER_COLUMN)
            labels = np.where(labels < len(model.names), labels, -1)
            return evaluation.RefitResult(
                subsample.row_indices, labels, model.encoder, model.predictor, model.centroid_matrix
            )

        value_count = self._subsample_size * len(self._model.encoder.source_indices)
        if search_budget == _SHORT_SEARCH_BUDGETS[0] and value_count < _MIN_PARALLEL_VALUES:
            # these runs are mostly Python code, so threads only contend for the GIL
            with parallel.disable_pool_for_current_thread():
                return list(map(refit_subsample, subsamples))
        # Other algorithms may hold a pairwise distance matrix, which is too large to have once per thread.
        can_run_in_parallel = isinstance(node, KMeans) and value_count <= _MAX_PARALLEL_VALUES
        return (
            parallel.imap_parallel(refit_subsample, subsamples, progress_callback)
            if can_run_in_parallel
            else map(refit_subsample, subsamples)
        )

    def _calibrate_search_budget(
        self, node: KMeans, pilot_subsamples: Iterable[evaluation.Subsample], progress_callback: ProgressCallback
    ) -> float:
        """Return the smallest search budget at which runs differ because of their rows, not their search seeds.

        A short budget suffices if two even shorter searches find the same clusters on each of a few pilot
        subsamples. No search starts from the clustering under evaluation, so none is biased toward it.
        """
        k, max_iterations = len(self._model.centroid_matrix), node.max_iterations
        try:
            pilot_runs = [
                (node.encode_table(Context(progress_callback), pilot.table).points, pilot.seed)
                for pilot in islice(pilot_subsamples, _PILOT_COUNT)
            ]
        except FlowtoolError:  # the actual runs raise the same error and report it
            return 1

        def measure_seed_variation(points: cluster.Points, seed: int, search_budget: float) -> float:
            first, second = (
                cluster.fit_kmeans_by_global_search(
                    points, k, trial_seed, max_iterations, progress_callback, search_budget
                )
                for trial_seed in (seed, seed + 1)
            )
            return 1 - evaluation.compute_mean_best_match_jaccard(first.labels, second.labels)

        # On numeric data the end of the search changes little. Labels cause poor local optima and need the full budget.
        nominal_fraction = np.mean([column.type == ColumnType.NOMINAL for column in self._model.encoder.columns])
        max_budget = 1 if nominal_fraction >= _NOMINAL_FRACTION_FOR_FULL_SEARCH else _SHORT_SEARCH_BUDGETS[-1]
        for search_budget in (budget for budget in _SHORT_SEARCH_BUDGETS if budget < max_budget):
            cumulative_variations = accumulate(
                measure_seed_variation(*pilot, search_budget / _PILOT_BUDGET_DIVISOR) for pilot in pilot_runs
            )
            if all(total <= _PILOT_COUNT * _MAX_SEED_VARIATION for total in cumulative_variations):
                return search_budget
        return max_budget


def _with_seed(node: Node, seed: int) -> Node:
    return node.with_params({"seed": seed}) if "seed" in node.parameters else node


def _scale_row_count_parameters(params: dict[str, Any], sample_fraction: float) -> dict[str, Any]:
    """Return the parameters that count rows, scaled by `sample_fraction`."""
    rounding_by_name = {"min_size": math.floor, "max_size": math.ceil, "half_life": math.ceil}
    scaled_params = {
        name: round_function(params[name] * sample_fraction)
        for name, round_function in rounding_by_name.items()
        if isinstance(params.get(name), int)
    }
    if isinstance(min_cluster_size := params.get("min_cluster_size"), int):
        scaled_params["min_cluster_size"] = _scale_neighbor_count(min_cluster_size, sample_fraction)
    return scaled_params


def _scale_density_parameters(params: dict[str, Any], sample_fraction: float, column_count: int) -> dict[str, Any]:
    """Return `min_points` and `radius` for the same density threshold in a sparser subsample.

    `min_points` is reduced first, and `radius` is increased to make up the rest.
    """
    scaled_params: dict[str, Any] = {}
    if isinstance(min_points := params.get("min_points"), int):
        scaled_params["min_points"] = _scale_neighbor_count(min_points, sample_fraction)
        sample_fraction *= min_points / scaled_params["min_points"]
    if isinstance(radius := params.get("radius"), float):
        scaled_params["radius"] = radius / sample_fraction ** (1 / column_count)
    return scaled_params


def _scale_neighbor_count(count: int, sample_fraction: float) -> int:
    return max(min(count, _MIN_NEIGHBOR_COUNT), round(count * sample_fraction))
