lazy import numpy as np

from flowtool import cluster
from flowtool.data import Role, Table
from flowtool.engine import Columns, Context, Info, param
from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.utils.formatting import format_count, quote_value
from nodes.clusterers._base.clusterer import make_columns_param
from nodes.clusterers._base.fixed_k import (
    FixedKClusterer,
    check_memory_limits,
    make_cluster_count_param,
    warn_if_fewer_clusters,
    warn_not_converged,
)
from nodes.clusterers._constraints.pair_reader import PairConstraints, PairKind, RowReferenceMode, read_pair_constraints
lazy from flowtool.model import ClusteringResult, MethodDescription
lazy from nodes.clusterers._constraints.conflict_messages import describe_conflict, validate_size_limits

_MAX_COST_MATRIX_SIZE = 25_000_000


class ConstrainedKMeans(FixedKClusterer):
    """K-Means with limits on cluster size, and with pairs of rows that must or cannot share a cluster."""

    info = Info(
        "constrained-kmeans",
        "Constrained K-Means",
        "Clusterers",
        "link-lock",
        ("balanced", "equal size", "must-link", "cannot-link", "COP-KMeans"),
    )

    k: int = make_cluster_count_param(200)
    min_size: int | None = param(
        None, "Minimum size", "The number of rows in each cluster. Leave it empty for no limit.", ge=0
    )
    max_size: int | None = param(
        None, "Maximum size", "The number of rows in each cluster. Leave it empty for no limit.", ge=1
    )
    pair_kind: PairKind = param(
        "column",
        "The pairs are",
        'Connect a table to "pairs": two columns that each name a row, and a third that says must or cannot.',
        options={"column": "As their table says", "must": "All must-link", "cannot": "All cannot-link"},
    )
    rows_by: RowReferenceMode = param(
        "auto",
        "The pairs name rows by",
        "Automatic takes the ids if the pairs hold any. Row numbers count from 1.",
        options={"auto": "Automatic", "id": "Id", "number": "Row number"},
        advanced=True,
    )
    id_column: str | None = param(
        None,
        "Id column",
        names=Columns(automatic="The table's id", roles=(Role.ID,), port="data"),
        only_if={"rows_by": ("auto", "id")},
        advanced=True,
    )
    columns: tuple[str, ...] | None = make_columns_param(port="data")
    max_iterations: int = param(500, "Maximum iterations", ge=1, advanced=True)

    def run(self, ctx: Context, data: Table, pairs: Table | None = None) -> ClusteringResult:
        encoder = self.fit_encoder(ctx, data).with_rounded_fill_values()
        constraints = self._read_constraints(ctx, pairs, data) if pairs is not None and len(pairs) else None
        points = encoder.encode(data, ctx.tick)
        if constraints or self.min_size or self.max_size:
            validate_size_limits(len(data), self.k, self.min_size or 1, self.max_size or len(data))
            check_memory_limits(len(data), self.k, encoder, _MAX_COST_MATRIX_SIZE)
            fit = self._fit_constrained(ctx, data, points, constraints)
            displaced_count = int(
                np.count_nonzero(fit.labels != cluster.assign_clusters(points, fit.centroids, ctx.tick))
            )
            ctx.note(
                tr("The constraints keep {rows} from the nearest centroid.", rows=format_count(displaced_count, "row"))
            )
        else:
            fit, displaced_count = (
                cluster.fit_kmeans_by_global_search(points, self.k, self.seed, self.max_iterations, ctx.tick),
                0,
            )
            ctx.note(tr("There are no limits on size and no pairs, so this is plain K-Means."))
            warn_if_fewer_clusters(ctx, len(fit.centroids), self.k)
        if not fit.converged:
            warn_not_converged(ctx, self.max_iterations)
        if points.weights is not None and (self.min_size or self.max_size):
            ctx.note(tr("The limits on size count rows, whatever their weights."))
        must_link_count, cannot_link_count = (
            (len(constraints.must_link), len(constraints.cannot_link)) if constraints else (0, 0)
        )
        details = (
            tr(
                "Rows in each cluster: {minimum} to {maximum}",
                minimum=self.min_size or 1,
                maximum=self.max_size or len(data),
            ),
            tr("Pairs: {must} must-link, {cannot} cannot-link", must=must_link_count, cannot=cannot_link_count),
            tr("Rows that the constraints keep from their nearest centroid: {count}", count=displaced_count),
        )
        method = MethodDescription("Constrained K-Means", self.format_settings(), details=details)
        return ClusteringResult.from_fit(data, encoder, fit, method, metrics={"moved": displaced_count})

    def _read_constraints(self, ctx: Context, pairs: Table, data: Table) -> PairConstraints:
        constraints = read_pair_constraints(pairs, data, self.pair_kind, self.rows_by, self.id_column, ctx.tick)
        if constraints.id_column is None:
            ctx.note(tr("The pairs name rows by their numbers, counted from 1."))
        else:
            ctx.note(tr("The pairs name rows by column {column}.", column=quote_value(constraints.id_column)))
        return constraints

    def _fit_constrained(
        self, ctx: Context, data: Table, points: cluster.Points, constraints: PairConstraints | None
    ) -> cluster.ClusterFit:
        size_limits = cluster.SizeLimits(self.min_size or 1, min(self.max_size or len(data), len(data)))
        try:
            links = (
                cluster.LinkConstraints.from_pairs(
                    len(data), constraints.must_link, constraints.cannot_link, self.k, size_limits
                )
                if constraints
                else None
            )
            return cluster.fit_constrained_kmeans(
                points, self.k, size_limits, links, self.seed, self.max_iterations, ctx.tick
            )
        except cluster.InfeasibleConstraintsError as conflict:
            assert constraints is not None
            raise FlowtoolError(describe_conflict(conflict, data, constraints, self.k, size_limits)) from None
