"""The parameters and fitting code that all K-Means nodes share."""

from functools import partial
from typing import ClassVar, Literal, NamedTuple

lazy import numpy as np

from flowtool import cluster
from flowtool.data import Table
from flowtool.engine import Context, param
from flowtool.errors import Fix, FlowtoolError
from flowtool.language import mark_translatable, tr, tr_plural
from flowtool.utils.formatting import format_count
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.setting_names import format_setting
from flowtool.utils.typing import FloatArray
from nodes.clusterers._base.canopies import build_canopy_settings, make_canopy_params
from nodes.clusterers._base.clusterer import Clusterer
lazy from flowtool.cluster.points import Points
lazy from flowtool.model import ClusteringResult, FeatureEncoder, MethodDescription
lazy from flowtool.model.encoder import ScalingMethod

_make_canopy_params = partial(make_canopy_params, method="classic", start="canopy")


class EncodedTable(NamedTuple):
    table: Table
    encoder: "FeatureEncoder"
    points: "Points"
    seeding_points: "Points"
    """The same rows as `points`, encoded for selecting the initial centroids."""


class KMeansBase(Clusterer):
    supports_out_of_core: ClassVar[bool] = False
    """Whether the node can work on points that are not all in memory."""

    seed: int = param(10, "Random seed", "The same seed gives the same clusters.", advanced=True)
    max_iterations: int = param(500, "Maximum iterations", ge=1, advanced=True)
    start: Literal["random", "kmeans++", "farthest-first", "canopy", "rows"] = param(
        "random",
        "Initial centroids",
        options={
            "random": "Random rows",
            "kmeans++": "k-means++",
            "farthest-first": "Farthest first",
            "canopy": "Canopy",
            "rows": "Given rows",
        },
        only_if={"method": "classic"},
        advanced=True,
    )
    start_rows: tuple[int, ...] = param(
        (),
        "Starting rows",
        "An index for each cluster, such as 0, 4, 9. Index 0 is the table's row 1.",
        only_if={"method": "classic", "start": "rows"},
        advanced=True,
    )
    canopy_radius: float | None = _make_canopy_params()[0]
    canopy_candidates: int = _make_canopy_params()[1]
    canopy_pruning_interval: int = _make_canopy_params()[2]
    canopy_min_density: float = _make_canopy_params()[3]

    @property
    def uses_global_search(self) -> bool:
        """Whether `method` is "best" instead of "classic"."""
        return False

    @property
    def automatic_scale(self) -> ScalingMethod:
        return "balanced" if self.uses_global_search else "range"

    def encode_table(self, ctx: Context, data: Table) -> EncodedTable:
        encoder = self.fit_encoder(ctx, data)
        if self.uses_global_search and (self.start != "random" or self.start_rows):
            ctx.note(tr("The chosen start is not used: it belongs to the classic method."))
        elif self.start_rows and self.start != "rows":
            ctx.note(tr('The starting rows are not used: the start is "{start}", not "rows".', start=self.start))
        if self.uses_global_search:
            encoder = encoder.with_rounded_fill_values()
        seeding_points = points = self._encode_points(ctx, encoder, data)
        if not self.uses_global_search and self.start in ("farthest-first", "canopy"):
            # In Weka these initializations have their own distance and always impute missing values.
            column_weights = {c.name: weight for c, weight in zip(encoder.columns, encoder.column_weights, strict=True)}
            seeding_encoder = FeatureEncoder.fit(
                data, encoder.columns, column_weights=column_weights, progress_callback=ctx.tick
            )
            seeding_points = self._encode_points(ctx, seeding_encoder, data)
        return EncodedTable(data, encoder, points, seeding_points)

    def _encode_points(self, ctx: Context, encoder: FeatureEncoder, data: Table) -> Points:
        if not self.supports_out_of_core or (self.uses_global_search and not data.is_out_of_core):
            return encoder.encode(data, ctx.tick)
        points = encoder.encode_for_kmeans(data, ctx.tick)
        # A table this small is summed in row order in one block, to match Weka bit for bit.
        is_small = data.is_out_of_core and len(points) <= cluster.MAX_ROWS_FOR_ORDERED_SUMS
        return points.select_rows(np.arange(len(points))) if is_small else points

    def fit(
        self,
        points: Points,
        seeding_points: Points,
        k: int,
        progress_callback: ProgressCallback,
        search_budget: float = 1,
        on_iteration: cluster.IterationCallback | None = None,
    ) -> tuple[cluster.ClusterFit, list[int]]:
        """Return the fit, and the rows used as initial centroids if the initialization selects rows."""
        if self.uses_global_search:
            return cluster.fit_kmeans_by_global_search(
                points, k, self.seed, self.max_iterations, progress_callback, search_budget=search_budget
            ), []
        if self.start == "canopy":
            centroids = self._find_canopy_centroids(seeding_points, k, progress_callback)
            return cluster.fit_weka_kmeans(
                points, centroids, self.max_iterations, None, progress_callback, on_iteration
            ), []
        if self.start == "rows":
            start_rows, swapped = self._validate_start_rows(k, len(points)), None
        else:
            start_rows, swapped = cluster.choose_weka_initial_rows(
                seeding_points, k, self.start, self.seed, progress_callback
            )
        return cluster.fit_weka_kmeans(
            points, seeding_points.take(start_rows), self.max_iterations, swapped, progress_callback, on_iteration
        ), start_rows

    def fit_clustering(
        self, ctx: Context, encoded: EncodedTable, k: int, on_iteration: cluster.IterationCallback | None = None
    ) -> ClusteringResult:
        fit, start_rows = self.fit(encoded.points, encoded.seeding_points, k, ctx.tick, on_iteration=on_iteration)
        self._report_fit_warnings(ctx, k, fit)
        method, initialization = (
            ("best", tr("found by the search")) if self.uses_global_search else ("classic", self.start)
        )
        settings_text = tr(
            "K {k}, method {method}, distance {distance}, scale {scale}, seed {seed}",
            **self.get_translated_fit_params() | {"k": k, "method": tr(method)},
        )
        return ClusteringResult.from_fit(
            encoded.table,
            encoded.encoder,
            fit,
            MethodDescription("K-Means", settings_text, initialization),
            tuple(start_rows),
        )

    def _find_canopy_centroids(self, points: Points, k: int, progress_callback: ProgressCallback) -> FloatArray:
        points = Points(points.space, points.blocks, points.weights)  # loads stored rows, or raises TooLarge
        if (radius := self.canopy_radius) is None:
            radius = cluster.compute_weka_canopy_radius(points, progress_callback)
        return cluster.find_canopies(points, build_canopy_settings(self, radius), k, False, progress_callback).centroids

    def _validate_start_rows(self, k: int, row_count: int) -> list[int]:
        if len(self.start_rows) != k:
            start_row_count = len(self.start_rows)
            raise FlowtoolError(
                tr(
                    "K is {k}, so give {rows}, not {actual}.",
                    k=k,
                    rows=tr_plural("{count:,} starting row", "{count:,} starting rows", k),
                    actual=start_row_count,
                ),
                fixes=[Fix(tr("Set K to {k}", k=start_row_count), {"k": start_row_count})] if start_row_count else [],
            )
        for row in self.start_rows:
            if not 0 <= row < row_count:
                raise FlowtoolError(
                    tr(
                        "There is no starting row {row}: the rows count from 0 to {row_count}.",
                        row=row,
                        row_count=row_count - 1,
                    )
                )
        return list(self.start_rows)

    def _report_fit_warnings(self, ctx: Context, k: int, fit: cluster.ClusterFit) -> None:
        cluster_count = len(fit.centroids)
        if cluster_count < k:
            if not self.uses_global_search and cluster_count < len(fit.initial_centroids):
                template = mark_translatable(
                    "Found {clusters} instead of {k}: the others lost all their rows, and the classic method drops "
                    "them as Weka does. Try the best method."
                )
            elif self.replace_missing:
                template = mark_translatable("Found {clusters} instead of {k}: the table has only {rows}. Lower K.")
            else:
                template = mark_translatable(
                    "Found {clusters} instead of {k}: the table has only {rows} that unfilled missing values let it "
                    "tell apart. Lower K."
                )
            ctx.warn(
                tr(
                    template,
                    clusters=format_count(cluster_count, "cluster"),
                    k=k,
                    rows=tr_plural("{count:,} distinct row", "{count:,} distinct rows", cluster_count),
                )
            )
        if not fit.converged:
            ctx.warn(
                tr(
                    "K-Means did not converge by iteration {max_iterations}. Raise {setting}.",
                    setting=format_setting("max_iterations", mark_translatable("Maximum iterations")),
                    max_iterations=self.max_iterations,
                )
            )
