"""The scores of a clustering."""

import math

from flowtool.charts.segments import SegmentProfileChart
from flowtool.data import format_at_reference_precision, format_percent, truncate_text
from flowtool.engine import register_output_type
from flowtool.evaluation import DistanceOptions, LabeledPoints, compute_scores, describe_silhouette
from flowtool.language import format_number, tr
from flowtool.model.profile import SegmentedTable
from flowtool.report.contents import ReportContents
from flowtool.report.document import Cell, Metric, Metrics, Paragraph, Preformatted, ReportBlock, ReportTable
from flowtool.report.evaluation import ScoresOutput
from flowtool.report.sections.segments import format_sample_note
from flowtool.utils.formatting import format_count
from flowtool.utils.parallel import ProgressCallback

_SILHOUETTE_SEED = 10
_MAX_TABLE_CLUSTERS, _MAX_TABLE_CLASSES = 12, 30


def score_segments(segments: SegmentProfileChart, progress_callback: ProgressCallback) -> list[ReportBlock]:
    segmented = SegmentedTable.from_table(segments.table, segments.profile.column.name)
    table = segmented.table.preview(progress_callback=progress_callback)
    distance_options = DistanceOptions(
        excluded_columns={*table.schema.names} - {column.name for column in segmented.data_columns}
    )
    labeled_points = LabeledPoints.from_table(table, None, segmented.column.name, distance_options, progress_callback)
    scores = compute_scores(labeled_points, None, None, _SILHOUETTE_SEED, progress_callback)
    return _build_score_blocks(
        ScoresOutput.from_scores(scores, labeled_points),
        f"{labeled_points.method_note} {format_sample_note(table, segments)}",
    )


def _build_score_blocks(scores: ScoresOutput, note: str = "") -> list[ReportBlock]:
    blocks: list[ReportBlock] = []
    if not math.isnan(scores.silhouette):
        verdict = f"{tr('Silhouette')} {_format_score(scores.silhouette)}: {describe_silhouette(scores.silhouette)}."
        blocks.append(Paragraph(f"{format_count(len(scores.cluster_names), 'segment')}. {verdict}", "finding"))
    metrics = (
        (tr("Silhouette"), scores.silhouette, tr("from -1 to 1; higher is better")),
        ("Calinski-Harabasz", scores.calinski_harabasz, tr("higher is better, on the same data")),
        ("Davies-Bouldin", scores.davies_bouldin, tr("from 0 up; lower is better")),
        (tr("Total error"), scores.sse, tr("lower is better, at the same K")),
        (tr("Adjusted Rand index"), scores.adjusted_rand, tr("0 is chance, 1 a perfect match")),
        (tr("Normalized mutual information"), scores.nmi, tr("from 0 to 1; higher is better")),
    )
    items = [
        Metric(name, Cell(_format_score(value), value), hint)
        for name, value, hint in metrics
        if value is not None and not math.isnan(value)
    ]
    blocks.append(Metrics(items))
    if scores.sample_size:
        note += " " + tr("The silhouette is estimated from a sample.")
    if note.strip():
        blocks.append(Paragraph(note.strip(), "note"))
    return [*blocks, *_build_class_blocks(scores), Preformatted(scores.content, tr("Statistics"))]


def _build_class_blocks(scores: ScoresOutput) -> list[ReportBlock]:
    if (contingency := scores.classes_to_clusters) is None:
        return []
    difference = contingency.describe_largest_class_difference(scores.cluster_names)
    blocks: list[ReportBlock] = [Paragraph(difference)] if difference else []
    if len(scores.cluster_names) <= _MAX_TABLE_CLUSTERS and len(contingency.classes) <= _MAX_TABLE_CLASSES:
        columns = [
            [
                Cell(format_number(count), count, detail=Cell(f"({format_percent(fraction)})", fraction))
                for count, fraction in zip(counts, fractions, strict=True)
            ]
            for counts, fractions in zip(contingency.counts, contingency.class_fractions, strict=True)
        ]
        rows = list(zip(map(truncate_text, contingency.classes), *columns, strict=True))
        header = [tr("Class"), *map(truncate_text, scores.cluster_names)]
        blocks.append(ReportTable.from_rows(header, rows, detail_title=tr("Share")))
    return blocks


def _format_score(value: float) -> str:
    return "∞" if value == math.inf else format_at_reference_precision(value, max(abs(value), 1))


def _add_scores(scores: ScoresOutput, contents: ReportContents) -> None:
    contents.score_blocks += _build_score_blocks(scores)


register_output_type(ScoresOutput, add_to_report=_add_scores)
