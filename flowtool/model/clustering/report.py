"""The plain-text report of a clustering. It has Weka's layout, to match Weka tutorials."""

from collections.abc import Sequence

from flowtool.data import format_report_value
from flowtool.data.column_values import format_duration
from flowtool.language import tr
from flowtool.model.clustering.fitted import FittedClustering
from flowtool.utils.formatting import escape_control_characters, format_compact_number, format_count, format_text_table

_MAX_COLUMNS = 100


def format_clustering_report(model: FittedClustering) -> str:
    encoder = model.encoder
    error_label = (
        tr("Sum of within cluster distances") if encoder.manhattan else tr("Within cluster sum of squared errors")
    )
    imputation_note = (
        tr("Missing values were left as they are.")
        if encoder.fill_values is None
        else tr("Missing values were replaced with the column's mean or mode.")
    )
    start_lines = [
        tr("Cluster {number}: {values}", number=number, values=_format_value_list(encoder.decode_row(row)))
        for number, row in enumerate(model.initial_centroids)
    ]
    centroids = [
        [
            format_duration(value) if column.is_duration and isinstance(value, float) else value
            for column, value in zip(encoder.columns, encoder.format_values(row), strict=True)
        ]
        for row in (model.overall_values, *model.centroid_values)
    ]
    centroid_rows = [
        [tr("Attribute"), tr("Full Data"), *map(format_report_value, model.names)],
        ["", *(f"({format_compact_number(weight)})" for weight in (sum(model.weights), *model.weights))],
        *(list(map(format_report_value, line)) for line in zip(model.columns, *centroids, strict=True)),
    ]
    counts = (*model.counts, model.noise_count)[: len(model.labels)]
    method_name = escape_control_characters(tr(model.method.name))
    size_text = f"{format_count(sum(counts), 'row')}, {format_count(len(model.columns), 'column')}"
    start_heading = tr("Initial starting points ({method}):", method=escape_control_characters(tr(model.method.start)))
    return "\n".join(
        [
            method_name,
            "=" * len(method_name),
            "",
            tr("Relation: {name} ({size})", name=escape_control_characters(model.relation), size=size_text),
            tr("Settings: {settings}", settings=escape_control_characters(model.method.settings)),
            "",
            *([*map(escape_control_characters, model.method.details), ""] if model.method.details else []),
            tr("Number of iterations: {count}", count=model.iterations),
            f"{error_label}: {model.sse!r}",
            *filter(None, [encoder.format_scaled_distance_note()]),
            "",
            tr("Final cluster centroids:"),
            *format_text_table(centroid_rows, header_row_count=2),
            "",
            tr("Clustered instances:"),
            *format_cluster_sizes(model.labels, counts),
            "",
            *([start_heading, *start_lines, ""] if model.start_rows else []),
            imputation_note,
            tr(model.predictor.explanation),
        ]
    )


def format_cluster_sizes(names: Sequence[str], counts: Sequence[int]) -> list[str]:
    total = max(1, sum(counts))
    rows = [
        [format_report_value(name), f"{count}", f"{count / total:.0%}"]
        for name, count in zip(names, counts, strict=True)
    ]
    return format_text_table([[tr("Cluster"), tr("Rows"), tr("Share")], *rows])


def _format_value_list(values: Sequence[float | str | None]) -> str:
    return ",".join([*map(format_report_value, values[:_MAX_COLUMNS]), *"…" * (len(values) > _MAX_COLUMNS)])
