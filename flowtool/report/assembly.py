"""Assemble a report from its inputs, and generate the profiles, charts and scores that they omit."""

from collections.abc import Sequence
from datetime import date

from flowtool.charts import Chart, DriftChart, ScatterChart
from flowtool.charts.segments import SegmentProfileChart
from flowtool.data import Table, truncate_text
from flowtool.engine import FlowGraph, get_output_presentation, register_output_type
from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.model import ClusteringModel, Model, get_scoring_record
from flowtool.model.clustering.label_columns import find_cluster_column, get_cluster_column_model
from flowtool.model.profile import Profile
from flowtool.report.contents import ReportContents
from flowtool.report.document import Paragraph, Preformatted, Report, ReportBlock, Section, Steps, map_texts
from flowtool.report.flow_diagram import FlowDiagram
from flowtool.report.node_settings_summary import summarize_flow_settings, summarize_model_settings
from flowtool.report.output_types import TextOutput
from flowtool.report.sections import association_rules, migration, predictions  # noqa: F401  registration
from flowtool.report.sections.clustering_scores import score_segments
from flowtool.report.sections.drift import add_drift
from flowtool.report.sections.segments import build_segment_sections, draw_scatter_plots, format_segmentation_summary
from flowtool.report.sections.tables import build_row_sheet, build_table_blocks
from flowtool.report.settings_redaction import SettingsRedactor
from flowtool.utils.formatting import escape_control_characters

_MAX_LISTED_CENTROID_VALUES = 5_000


def assemble_report(
    outputs: Sequence[object],
    contents: ReportContents,
    title: str,
    flow: FlowGraph | None,
    node_id: str,
    include_rows: bool,
) -> Report:
    """Describe `outputs` in the empty `contents`, which also receives the warnings."""
    for output in outputs:
        contents.progress_callback()
        _add_output(output, contents)
    tables = _collect_and_label_input_tables(contents)
    _add_missing_profiles(tables, contents)
    drifts = [output.drift for output in outputs if isinstance(output, DriftChart)]
    for record in (get_scoring_record(column) for table in contents.input_tables for column in table.schema):
        if record and record.drift not in drifts:
            drifts.append(record.drift)
            add_drift(DriftChart(record.drift).redact(contents.show_ids), contents)

    sections: list[Section] = []
    for number, chart in enumerate(contents.segments, 1):
        suffix = f" ({number}: {truncate_text(chart.table.name)})" if len(contents.segments) > 1 else ""
        sections += build_segment_sections(chart.profile, suffix, contents.show_ids)
    chart_blocks = _add_missing_scores_and_draw_charts(contents)
    sections += [
        Section(tr("Charts"), chart_blocks),
        Section(tr("Scores"), contents.score_blocks + contents.text_blocks),
        *contents.sections,
        Section(tr("The data"), build_table_blocks(tables, contents)),
        Section(tr("How it was made"), _build_method_blocks(tables, contents, flow, node_id)),
    ]
    segments = contents.segments[0] if len(contents.segments) == 1 else None
    report = Report(
        escape_control_characters(
            title.strip() or (flow.name if flow else "") or _make_default_title(tables, contents)
        ),
        f"{date.today().isoformat()} · {tr('Made with flowtool')}",
        segments.profile.headline if segments else "",
        format_segmentation_summary(segments) if segments else "",
        [section for section in sections if section.blocks],
        [build_row_sheet(table, contents) for table in tables if include_rows],
    )
    return map_texts(report, contents.indicator_mask.mask_text) if contents.indicator_mask else report


def _add_output(output: object, contents: ReportContents) -> None:
    if isinstance(output, Chart | TextOutput):
        output = output.redact(contents.show_ids)
    output_type = get_output_presentation(type(output))
    if output_type.add_to_report:
        output_type.add_to_report(output, contents)
    elif output_type.format_text:
        text = output_type.format_text(output.redact() if isinstance(output, Model) else output)
        contents.add_section(tr(output_type.name).capitalize(), text)


def _collect_and_label_input_tables(contents: ReportContents) -> list[Table]:
    """Return the distinct input tables. A single table without clusters is labeled by a single model."""
    tables = list(dict.fromkeys([*contents.input_tables, *(chart.table for chart in contents.segments)]))
    if len(tables) == len(contents.models) == 1 and not contents.segments and not find_cluster_column(tables[0]):
        prediction = contents.models[0].predict(tables[0], progress_callback=contents.progress_callback)
        contents.warnings += prediction.warnings
        return [prediction.table]
    return tables


def _add_missing_profiles(tables: Sequence[Table], contents: ReportContents) -> None:
    for table in tables:
        if find_cluster_column(table) and all(chart.table is not table for chart in contents.segments):
            contents.progress_callback(0.1, tr("Describing the segments"))
            try:
                profile = Profile.of(table, None, contents.progress_callback, redact=True, show_ids=contents.show_ids)
                contents.segments.append(SegmentProfileChart(table, profile))
            except FlowtoolError as error:
                contents.warnings.append(tr("The report has no segment cards. {reason}", reason=error))
    if contents.models and not contents.segments:
        contents.warnings.append(tr("A model alone gives no segment cards. Wire the clusterer's data here too."))
    attached_models = filter(None, (get_cluster_column_model(chart.profile.column) for chart in contents.segments))
    contents.models = list(dict.fromkeys([*attached_models, *contents.models]))


def _add_missing_scores_and_draw_charts(contents: ReportContents) -> list[ReportBlock]:
    needs_scores = not contents.score_blocks
    needs_scatter = not any(isinstance(chart, ScatterChart) for chart in contents.charts)
    blocks: list[ReportBlock] = []
    for segments in contents.segments:
        contents.progress_callback(0.4, tr("Scoring and drawing the segments"))
        try:
            blocks += draw_scatter_plots(segments, contents) if needs_scatter else []
            contents.score_blocks += score_segments(segments, contents.progress_callback) if needs_scores else []
        except FlowtoolError as error:
            contents.warnings.append(tr("The report lacks a chart or the scores. {reason}", reason=error))
    contents.progress_callback(0.7, tr("Drawing the charts"))
    return blocks + [block for chart in contents.charts for block in contents.build_chart_blocks(chart)]


def _build_method_blocks(
    tables: Sequence[Table], contents: ReportContents, flow: FlowGraph | None, node_id: str
) -> list[ReportBlock]:
    blocks: list[ReportBlock] = []
    steps = {}
    if flow and flow.nodes:
        flow = SettingsRedactor.from_tables(tables, contents.show_ids).redact_flow(flow)
        steps = summarize_flow_settings(flow, node_id)
        blocks.append(FlowDiagram.from_flow(flow, {step_id: number for number, step_id in enumerate(steps, 1)}))
        blocks += [Paragraph(note.text, "quote") for note in flow.notes if note.text.strip()]
    if summaries := list(steps.values()) or list(map(summarize_model_settings, contents.models)):
        blocks.append(Steps(summaries))
    return blocks + [
        Preformatted(model.redact().format_report(), tr("The model in full") if contents.segments else "")
        for model in contents.models
        if not contents.segments or model.centroid_matrix.size <= _MAX_LISTED_CENTROID_VALUES
    ]


def _make_default_title(tables: Sequence[Table], contents: ReportContents) -> str:
    if contents.segments:
        return tr("Segments of {name}", name=contents.segments[0].table.name)
    return tr("Report on {name}", name=tables[0].name) if tables else tr("Report")


register_output_type(Table, add_to_report=lambda table, contents: contents.input_tables.append(table))
register_output_type(ClusteringModel, add_to_report=lambda model, contents: contents.models.append(model))
register_output_type(Chart, add_to_report=lambda chart, contents: contents.charts.append(chart))
register_output_type(SegmentProfileChart, add_to_report=lambda chart, contents: contents.segments.append(chart))
register_output_type(
    TextOutput, add_to_report=lambda text, contents: contents.text_blocks.append(Preformatted(text.content))
)
