from flowtool import cluster
from flowtool.data import Table
from flowtool.engine import Context, Info, param
from flowtool.language import tr
from flowtool.utils.formatting import format_compact_number, format_count, format_name_list
from nodes.clusterers._base.fixed_k import FixedKClusterer, warn_if_fewer_clusters
lazy from flowtool.model import ClusteringResult, MethodDescription
lazy from nodes.clusterers._base.row_labels import get_row_id_texts

_MAX_LISTED_MEDOIDS = 50


class KMedoids(FixedKClusterer):
    """Like K-Means, but each centroid is a real row, the most typical of its cluster. Outliers pull it less."""

    info = Info("kmedoids", "K-Medoids", "Clusterers", "account-star-outline", ("PAM", "FasterPAM", "CLARA", "medoid"))

    sample_size: int = param(
        10_000,
        "Maximum sample size",
        "A larger table is sampled. Twice the rows take four times as long.",
        ge=100,
        le=50_000,
        advanced=True,
    )

    def run(self, ctx: Context, data: Table) -> ClusteringResult:
        encoder = self.fit_encoder(ctx, data).with_rounded_fill_values()
        points = encoder.encode(data, ctx.tick)
        result = cluster.fit_kmedoids(points, self.k, self.seed, self.sample_size, ctx.tick)
        warn_if_fewer_clusters(ctx, len(result.medoid_rows), self.k)
        if result.sample_size:
            sample_size_text = format_count(result.sample_size, "row")
            ctx.note(
                tr("The medoids were searched on a sample of {rows}, then improved on all.", rows=sample_size_text)
            )
        medoid_rows = result.medoid_rows.tolist()
        medoid_ids = get_row_id_texts(data, medoid_rows)
        if None in medoid_ids:
            row_numbers_text = ", ".join(str(row + 1) for row in medoid_rows[:_MAX_LISTED_MEDOIDS])
            row_numbers_text += ", …" if len(medoid_rows) > _MAX_LISTED_MEDOIDS else ""
            ctx.note(tr("The medoids, in the order of the clusters, are rows {numbers}.", numbers=row_numbers_text))
        else:
            ids_text = format_name_list([str(name) for name in medoid_ids], _MAX_LISTED_MEDOIDS)
            ctx.note(tr("The medoids, in the order of the clusters, are {names}.", names=ids_text))
        details = [tr("Sum of distances to the medoids: {value}", value=format_compact_number(result.loss))]
        # These lines go into the model file and the report, which must not contain row ids.
        details += [
            tr("Medoid of cluster {number}: row {row}", number=index, row=row + 1)
            for index, row in enumerate(medoid_rows)
        ]
        return ClusteringResult.from_fit(
            data,
            encoder,
            cluster.build_fit_from_labels(points, result.labels, points.take(medoid_rows), progress_callback=ctx.tick),
            MethodDescription("K-Medoids", self.format_settings(), details=tuple(details)),
            metrics={"loss": result.loss, "medoid_rows": tuple(medoid_rows)},
            centroid_rows=medoid_rows,
        )
