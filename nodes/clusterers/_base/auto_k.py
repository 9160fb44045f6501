"""The base class of the K-Means nodes that can select K automatically."""

from typing import Any, Literal
from weakref import WeakKeyDictionary

lazy import numpy as np

from flowtool import cluster
from flowtool.data import Table
from flowtool.engine import Context, param
from flowtool.errors import FlowtoolError
from flowtool.language import mark_translatable, tr
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.setting_names import format_setting
from nodes.clusterers._base.auto_parameters import AutoParameterMixin, make_auto_param
from nodes.clusterers._base.clusterer import MAX_CLUSTER_COUNT
from nodes.clusterers._base.kmeans import EncodedTable, KMeansBase
lazy from flowtool.cluster.points import Points
lazy from flowtool.evaluation import KRecommendation

MAX_SWEEP_K = 200

# Keyed by table and settings, so that selecting another K does not repeat the sweep. Entries are small.
_recommendation_cache: WeakKeyDictionary[Table, dict[str, KRecommendation]] = WeakKeyDictionary()


def make_k_param(default: int | str, help: str = "") -> Any:
    return make_auto_param("Clusters", help, default, ge=1, le=MAX_CLUSTER_COUNT)


def make_k_range_params(**only_if: object) -> tuple[Any, Any]:
    return (
        param(2, "Try K from", ge=1, le=MAX_SWEEP_K, only_if=only_if),
        param(10, "Try K up to", ge=2, le=MAX_SWEEP_K, only_if=only_if),
    )


def validate_k_range(k_min: int, k_max: int) -> range:
    """Return the range from `k_min` to `k_max` inclusive. Raise if it is empty."""
    if k_min > k_max:
        raise FlowtoolError(
            tr(
                "The range of K runs from {k_min} down to {k_max}. Raise {setting}.",
                setting=format_setting("k_max", mark_translatable("Try K up to")),
                k_min=k_min,
                k_max=k_max,
            )
        )
    return range(k_min, k_max + 1)


class _KAndMethodParameters(AutoParameterMixin):
    """A separate base class, so that these parameters are listed before the inherited ones."""

    k: int | Literal["auto"] = make_k_param(3, "Auto takes the K that Choose K recommends.")
    k_min: int = make_k_range_params(k="auto")[0]
    k_max: int = make_k_range_params(k="auto")[1]
    method: Literal["best", "classic"] = param(
        "best",
        "Method",
        "Best searches for the tightest clusters. Classic makes one run and gives Weka's result.",
        options={"best": "Best", "classic": "Classic (as in Weka)"},
    )


class AutoKMeansBase(KMeansBase, _KAndMethodParameters):
    supports_out_of_core = True

    @property
    def uses_global_search(self) -> bool:
        return self.method == "best"

    def get_caption(self) -> str:
        return f"K = {tr(str(self.k))}" + ("" if self.uses_global_search else ", " + tr("classic"))

    def evaluate_k_range(self, ctx: Context, encoded: EncodedTable) -> KRecommendation:
        """Score each K from `k_min` to `k_max`, or return the cached result for this table and these settings."""
        k_range = validate_k_range(self.k_min, self.k_max)
        if not self.uses_global_search and self.start == "rows":
            raise FlowtoolError(
                tr(
                    "Given starting rows suit one K only. Change {setting} to try a range of K.",
                    setting=format_setting("start", mark_translatable("Initial centroids")),
                )
            )
        all_points, seeding_points = encoded.points, encoded.seeding_points
        if encoded.table.is_out_of_core and len(all_points) <= cluster.get_sweep_sample_size(self.k_max):
            all_points, seeding_points = (
                points.select_rows(np.arange(len(points))) for points in (all_points, seeding_points)
            )

        def fit_trial(
            points: Points, k: int, search_budget: float, progress_callback: ProgressCallback
        ) -> cluster.ClusterFit:
            return self.fit(
                points, seeding_points if points is all_points else points, k, progress_callback, search_budget
            )[0]

        cache = _recommendation_cache.setdefault(encoded.table, {})
        cache_key = repr(self.get_params_without_postprocessing() | {"k": None})
        if cache_key not in cache:
            k_sweep = cluster.run_k_sweep(
                all_points,
                encoded.encoder.source_indices,
                k_range,
                fit_trial,
                self.seed,
                ctx.tick,
                # The other scales select by score, so that version 1 flows keep their clusters.
                select_by_elbow=self.scale == "auto" and self.automatic_scale == "balanced",
            )
            cache[cache_key] = KRecommendation(
                k_sweep, len(encoded.table), self.k_max, encoded.encoder.manhattan, self.uses_global_search
            )
        return cache[cache_key]

    def resolve_k(self, ctx: Context, encoded: EncodedTable) -> int:
        if self.k != "auto":
            return self.k
        recommendation = self.evaluate_k_range(ctx, encoded)
        (ctx.note if recommendation.has_clear_structure else ctx.warn)(str(recommendation))
        ctx.note(recommendation.approximation_note)
        return recommendation.k
