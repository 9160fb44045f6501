from typing import Literal

from flowtool import cluster
from flowtool.data import ColumnType, Table
from flowtool.engine import Context, Info, param
from flowtool.errors import FlowtoolError
from flowtool.language import format_number, mark_translatable, tr
from flowtool.utils.formatting import format_compact_number, format_count, format_name_list
from flowtool.utils.setting_names import format_setting
from nodes.clusterers._base.auto_k import validate_k_range
from nodes.clusterers._base.auto_parameters import AutoParameterMixin, make_auto_param
from nodes.clusterers._base.clusterer import Clusterer
from nodes.clusterers._base.fixed_k import (
    check_memory_limits,
    make_seed_param,
    warn_if_empty_clusters,
    warn_if_fewer_clusters,
)
from nodes.clusterers._base.mixture import describe_mixture, make_min_deviation_param
lazy from flowtool.cluster.points import Points
lazy from flowtool.model import ClusteringResult, FeatureEncoder, MethodDescription
lazy from flowtool.model.clustering.predictors.soft_assignment import MixturePredictor

_MAX_COVARIANCE_ENTRIES = 2_000_000
_MAX_SWEEP_K = 100
_IF_CROSS_VALIDATED = {"k": "auto", "k_selection": "cross-validation"}
_MAX_SINGLE_BLOCK_ROWS = 10_000
_MIN_RANGE_IN_DEVIATIONS = 3


class ExpectationMaximization(Clusterer, AutoParameterMixin):
    """Fit a mixture of K Gaussian distributions, and give each row its probability of being in each."""

    info = Info("em", "EM", "Clusterers", "chart-bell-curve-cumulative", ("Gaussian mixture", "GMM", "model-based"))
    estimates_distributions = True

    k: int | Literal["auto"] = make_auto_param("Clusters", "Auto tries a range of K.", 3, ge=1, le=1000)
    k_min: int = param(1, "Try K from", ge=1, le=_MAX_SWEEP_K, only_if={"k": "auto"})
    k_max: int = param(10, "Try K up to", ge=1, le=_MAX_SWEEP_K, only_if={"k": "auto"})
    k_selection: Literal["bic", "cross-validation"] = param(
        "bic",
        "Choose K by",
        "Cross-validation raises K until the log-likelihood stops rising, as Weka does. It is slower.",
        options={"bic": "BIC", "cross-validation": "Cross-validation"},
        only_if={"k": "auto"},
    )
    folds: int = param(10, "Folds", ge=2, le=1000, only_if=_IF_CROSS_VALIDATED, advanced=True)
    min_cv_gain: float = param(
        1e-6,
        "Minimum gain",
        "How much one more cluster must raise the cross-validated log-likelihood.",
        ge=0,
        only_if=_IF_CROSS_VALIDATED,
        advanced=True,
    )
    covariance: Literal["diagonal", "full"] = param(
        "diagonal",
        "Numeric columns",
        "Weka takes them as independent. Correlated (full covariance) lets a cluster lie at a slant.",
        options={"diagonal": "Independent", "full": "Correlated"},
    )
    start: Literal["classic", "best"] = param(
        "classic",
        "Start",
        "With many clusters, random runs of K-Means tend to miss some that its best method finds.",
        options={"classic": "As in Weka", "best": "Best K-Means"},
        only_if={"covariance": "diagonal"},
        advanced=True,
    )
    seed: int = make_seed_param(100)
    max_iterations: int = param(100, "Maximum iterations", ge=1, advanced=True)
    min_gain: float = param(1e-6, "Tolerance", "Stop when the log-likelihood rises by less.", ge=0, advanced=True)
    min_deviation: float = make_min_deviation_param()
    kmeans_runs: int = param(10, "K-Means runs", "The best of them is the start.", ge=1, le=1000, advanced=True)

    def get_caption(self) -> str:
        return f"K = {tr(str(self.k))}"

    def run(self, ctx: Context, data: Table) -> ClusteringResult:
        # The last bits of an imputed mean can change the cluster numbering, so they must not depend on the blocks.
        encoder = self.fit_encoder(ctx, data.split_into_blocks(1) if len(data) <= _MAX_SINGLE_BLOCK_ROWS else data)
        max_k = min(self.k_max if self.k == "auto" else self.k, len(data))
        check_memory_limits(len(data), max_k, encoder)
        full_covariance = self._should_use_full_covariance(encoder, max_k)
        settings = cluster.EmSettings(
            full_covariance,
            self.seed,
            self.max_iterations,
            self.min_gain,
            self.min_deviation,
            self.kmeans_runs,
            self.start == "best",
        )
        points = encoder.encode(data, ctx.tick)
        self._warn_if_column_range_too_small(ctx, encoder)
        k, k_lines = self._select_k(ctx, points, settings) if self.k == "auto" else (self.k, [])
        result = cluster.fit_mixture(points, k, settings, ctx.tick)
        warn_if_fewer_clusters(ctx, len(result.centroids), k)
        warn_if_empty_clusters(ctx, result.labels, len(result.centroids))
        if not result.converged:
            ctx.note(
                tr(
                    "EM did not converge by iteration {maximum}. Raise {setting}.",
                    setting=format_setting("max_iterations", mark_translatable("Maximum iterations")),
                    maximum=self.max_iterations,
                )
            )
        details, metrics = describe_mixture(result)
        return ClusteringResult.from_fit(
            data,
            encoder,
            cluster.build_fit_from_labels(points, result.labels, result.centroids, result.iteration_count, ctx.tick),
            MethodDescription("EM", self._format_settings(k), details=(*details, *k_lines)),
            predictor=MixturePredictor(*result.mixture),
            metrics=metrics,
        )

    def _format_settings(self, k: int) -> str:
        format_args = self.get_translated_fit_params() | {"k": k}
        return tr("K {k}, covariance {covariance}, distance {distance}, scale {scale}, seed {seed}", **format_args)

    def _warn_if_column_range_too_small(self, ctx: Context, encoder: FeatureEncoder) -> None:
        min_range = _MIN_RANGE_IN_DEVIATIONS * self.min_deviation
        ranges = encoder.compute_ranges()
        if narrow_columns := [
            column.name
            for column, transform in zip(encoder.columns, encoder.transforms, strict=True)
            if column.name in ranges
            and not transform
            and 0 < ranges[column.name][1] - ranges[column.name][0] < min_range
        ]:
            ctx.warn(
                tr(
                    "The values of {columns} differ by little more than the minimum standard deviation, {minimum}, so "
                    "EM can hardly tell them apart. Standardize them, or lower {setting}.",
                    setting=format_setting("min_deviation", mark_translatable("Minimum standard deviation")),
                    columns=format_name_list(narrow_columns),
                    minimum=format_compact_number(self.min_deviation),
                )
            )

    def _should_use_full_covariance(self, encoder: FeatureEncoder, k: int) -> bool:
        """Return whether to fit full covariance matrices. Raise if they are requested but cannot be estimated."""
        numeric_count = sum(column.type != ColumnType.NOMINAL for column in encoder.columns)
        if self.covariance == "diagonal" or not numeric_count:
            return False
        if not self.replace_missing:
            raise FlowtoolError(
                tr(
                    "Full covariance does not support missing values. Turn on {setting}.",
                    setting=format_setting("replace_missing", mark_translatable("Fill missing values")),
                )
            )
        if k * numeric_count**2 > _MAX_COVARIANCE_ENTRIES:
            raise FlowtoolError(
                tr(
                    "Full covariance on {columns} would have {count} numbers to estimate. "
                    "Take the columns as independent, or reduce them with PCA first.",
                    columns=format_count(numeric_count, "column"),
                    count=format_number(k * numeric_count * (numeric_count + 1) // 2),
                )
            )
        return True

    def _select_k(self, ctx: Context, points: Points, settings: cluster.EmSettings) -> tuple[int, list[str]]:
        k_range = validate_k_range(self.k_min, self.k_max)[: max(1, len(points) - self.k_min + 1)]
        select = self._select_k_by_bic if self.k_selection == "bic" else self._select_k_by_cross_validation
        k, report_lines = select(ctx, points, k_range, settings)
        if k == self.k_max > self.k_min:
            ctx.warn(tr("The best K is the last one tried, so a higher one may be better still."))
        elif k == 1 < self.k_max:
            ctx.warn(tr("One group describes these rows best: EM sees no clusters in them."))
        return k, report_lines

    def _select_k_by_cross_validation(
        self, ctx: Context, points: Points, k_range: range, settings: cluster.EmSettings
    ) -> tuple[int, list[str]]:
        k, log_likelihoods = cluster.select_k_by_cross_validation(
            points, k_range, settings, self.folds, self.min_cv_gain, ctx.tick
        )
        ctx.note(tr("Cross-validation selected K = {k}.", k=k))
        return k, [
            tr("Cross-validated log-likelihood with K = {k}: {value}", k=trial_k, value=format_compact_number(value))
            for trial_k, value in log_likelihoods.items()
        ]

    def _select_k_by_bic(
        self, ctx: Context, points: Points, k_range: range, settings: cluster.EmSettings
    ) -> tuple[int, list[str]]:
        """Return the K with the lowest BIC, and a report line for each K tried."""
        bic_by_k, sample_size = cluster.compute_bic_by_k(points, k_range, settings, ctx.tick)
        k = min(bic_by_k, key=bic_by_k.__getitem__)
        ctx.note(
            tr(
                "K = {k} has the best BIC of {low} to {high}, measured on {rows}.",
                k=k,
                low=k_range[0],
                high=k_range[-1],
                rows=format_count(sample_size, "row"),
            )
        )
        return k, [
            tr("BIC with K = {k}: {value}", k=trial_k, value=format_compact_number(bic))
            for trial_k, bic in bic_by_k.items()
        ]
