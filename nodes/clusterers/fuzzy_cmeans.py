from dataclasses import replace

from flowtool import cluster
from flowtool.data import Table
from flowtool.engine import Context, Info, param
from flowtool.language import mark_translatable, tr
from flowtool.model.parameter_limits import MAX_FUZZINESS, MIN_FUZZINESS
from flowtool.utils.formatting import format_compact_number
from flowtool.utils.setting_names import format_setting
from nodes.clusterers._base.fixed_k import (
    FixedKClusterer,
    check_memory_limits,
    warn_if_fewer_clusters,
    warn_not_converged,
)
lazy from flowtool.model import ClusteringResult, MethodDescription
lazy from flowtool.model.clustering.predictors.soft_assignment import FuzzyMembershipPredictor

_DEFAULT_FUZZINESS = 2.0


class FuzzyCMeans(FixedKClusterer):
    """Like K-Means, but each row belongs to every cluster in part, which shows the rows that lie in between."""

    info = Info("fuzzy-cmeans", "Fuzzy C-Means", "Clusterers", "blur", ("FCM", "soft", "fuzzy k-means", "membership"))

    fuzziness: float | None = param(
        None,
        "Fuzziness",
        "Near 1 a row belongs to one cluster only. Leave it empty for 2, or less where 2 would blur the clusters.",
        ge=MIN_FUZZINESS,
        le=MAX_FUZZINESS,
    )
    max_iterations: int = param(2000, "Maximum iterations", ge=1, advanced=True)
    tolerance: float = param(
        1e-8, "Tolerance", "Stop when no centroid moves by this fraction of a cluster's radius.", ge=0, advanced=True
    )

    def run(self, ctx: Context, data: Table) -> ClusteringResult:
        encoder = self.fit_encoder(ctx, data).with_rounded_fill_values()
        check_memory_limits(len(data), min(self.k, len(data)), encoder)
        points = encoder.encode(data, ctx.tick)
        initial_centroids = cluster.initialize_with_kmeans(points, self.k, self.seed, ctx.tick)
        warn_if_fewer_clusters(ctx, len(initial_centroids), self.k)
        fuzziness = self.fuzziness or cluster.choose_fuzziness(points, initial_centroids, self.seed, ctx.tick)
        result = cluster.fit_fuzzy_cmeans(
            points, initial_centroids, fuzziness, self.max_iterations, self.tolerance, ctx.tick
        )
        self._report_fuzziness_and_convergence(
            ctx, fuzziness, result, cluster.have_centroids_collapsed(points, initial_centroids, result, ctx.tick)
        )
        size_order, labels = cluster.sort_clusters_by_size(points, result.centroids, ctx.tick)
        if len(size_order) < len(initial_centroids):
            ctx.warn(
                tr(
                    "Only {clusters} of the {k} centroids are nearest to any row.",
                    clusters=len(size_order),
                    k=len(initial_centroids),
                )
            )
        fit = cluster.build_fit_from_labels(
            points, labels, result.centroids[size_order], result.iteration_count, ctx.tick
        )
        details = (
            tr("Fuzziness: {value}", value=format_compact_number(fuzziness)),
            tr("Objective: {value}", value=format_compact_number(result.objective)),
            tr("Mean membership in a row's own cluster: {value}", value=format_compact_number(result.certainty)),
        )
        return ClusteringResult.from_fit(
            data,
            encoder,
            replace(fit, initial_centroids=initial_centroids[size_order]),
            MethodDescription("Fuzzy C-Means", self.format_settings(), details=details),
            predictor=FuzzyMembershipPredictor(fuzziness),
            metrics={"fuzziness": fuzziness, "objective": result.objective, "certainty": result.certainty},
        )

    def _report_fuzziness_and_convergence(
        self, ctx: Context, fuzziness: float, result: cluster.FuzzyFit, is_degenerate: bool
    ) -> None:
        fuzziness_text = format_compact_number(fuzziness)
        if is_degenerate and self.fuzziness:
            ctx.warn(
                tr(
                    "At fuzziness {value} the clusters blur into each other, so the memberships say little. Lower "
                    "{setting}, or leave it empty.",
                    setting=format_setting("fuzziness", mark_translatable("Fuzziness")),
                    value=fuzziness_text,
                )
            )
        elif is_degenerate:
            ctx.warn(
                tr("Even at fuzziness {value} the clusters blur into each other. Try a lower K.", value=fuzziness_text)
            )
        elif not self.fuzziness and fuzziness < _DEFAULT_FUZZINESS:
            ctx.note(tr("The fuzziness is {value}, as the usual 2 would blur these clusters.", value=fuzziness_text))
        if not result.converged:
            warn_not_converged(ctx, self.max_iterations)
