"""The cards, heat map, rules and scatter plots of a segmentation."""

from itertools import islice

import numpy as np

from flowtool import prep
from flowtool.charts import ScatterChart
from flowtool.charts.segments import SegmentProfileChart, get_segment_color
from flowtool.data import ColumnType, Table, format_percent, truncate_text
from flowtool.language import format_number, tr
from flowtool.model.profile import Profile, SegmentedTable, SegmentSummary
from flowtool.model.profile.heatmap import HeatmapRow
from flowtool.model.profile.measures import SegmentTotal
from flowtool.report.contents import ReportContents
from flowtool.report.document import (
    CardLine,
    Cell,
    NativeChart,
    Paragraph,
    ReportBlock,
    ReportTable,
    Section,
    SegmentCard,
    SegmentCards,
    Series,
)
from flowtool.utils.formatting import format_count

_MAX_CARD_LINES = 6
_MAX_INFLUENCE_BARS = 15
_MAX_SCATTER_POINTS = 3_000
_LOW_CARDINALITY = 5
_MIN_BETWEEN_VARIANCE = 0.25
"""The fraction of a column's variance that must lie between segments for a scatter plot to separate them."""


def build_segment_sections(profile: Profile, title_suffix: str, show_ids: bool) -> list[Section]:
    cards = [_build_card(profile, segment, show_ids) for segment in profile.displayed_segments]
    note = tr(
        "Each card compares a segment with all rows: the bar is the segment, and the tick is all rows. Columns in "
        "italics were not clustered."
    )
    headline = [Paragraph(profile.headline, "finding")] if title_suffix and profile.headline else []
    sections = [
        Section(tr("The segments"), [*headline, SegmentCards(cards, note), *_build_segment_charts(cards)]),
        Section(tr("How the segments differ"), _build_heatmap_blocks(profile, cards)),
        Section(tr("Rules"), _build_rule_blocks(profile, cards)),
    ]
    return [Section(section.title + title_suffix, section.blocks) for section in sections]


def _build_card(profile: Profile, segment: SegmentSummary, show_ids: bool) -> SegmentCard:
    measures = []
    for measure in segment.measures:
        value = measure.share if isinstance(measure, SegmentTotal) and not np.isnan(measure.share) else measure.value
        measures.append(CardLine(measure.title, Cell(measure.value_text, value), measure.segment_vs_overall_text))
    features = [
        CardLine(line.title, Cell(line.texts[0]), line.segment_vs_overall_text, line.bar_positions, line.is_clustered)
        for line in segment.card_features[:_MAX_CARD_LINES]
    ]
    member = segment.representative
    return SegmentCard(
        name=truncate_text(segment.name, 80),
        short_name=profile.name_elider.elide(segment.name),
        color=get_segment_color(segment),
        row_count=segment.rows,
        proportion=segment.proportion,
        size_text=segment.size_text,
        suggested_name=segment.suggested_name_if_unnamed,
        description=segment.sentence,
        measures=measures,
        features=features,
        member_caption=member.caption if member and show_ids else tr("A typical member"),
        member_values=member.value_texts[:_MAX_CARD_LINES] if member else (),
    )


def _build_segment_charts(cards: list[SegmentCard]) -> list[NativeChart]:
    names, colors = [card.short_name for card in cards], [card.color for card in cards]
    measures = [(tr("Share of rows"), [card.proportion for card in cards], True)]
    for lines in zip(*(card.measures for card in cards), strict=True):
        values = [np.nan if line.value.value is None else line.value.value for line in lines]
        measures.append((lines[0].title, values, any(line.value.text.endswith("%") for line in lines)))
    return [
        NativeChart("bar", title, [Series(title, names, values, point_colors=colors)], is_percentage)
        for title, values, is_percentage in measures
    ]


def _build_heatmap_blocks(profile: Profile, cards: list[SegmentCard]) -> list[ReportBlock]:
    if not profile.heatmap_rows:
        return []
    max_importance = max(profile.drivers.values(), default=1)

    def build_row(row: HeatmapRow) -> list[Cell]:
        values = zip(row.texts, row.values, row.z_scores, strict=True)
        bar_fraction = row.importance / max_importance if row.importance else None
        importance = row.importance if row.is_clustered else None
        return [
            Cell(row.title, style="" if row.is_clustered else "italic"),
            *(Cell(text, value, z_score=z_score) for text, value, z_score in values),
            Cell(row.overall_text, row.overall_value, "muted"),
            Cell(row.importance_text, importance, "muted", bar_fraction=bar_fraction),
        ]

    names = [Cell(card.short_name, color=card.color) for card in cards]
    header = [Cell(tr("Column")), *names, Cell(tr("All")), Cell(tr("Influence"))]
    blocks: list[ReportBlock] = [
        ReportTable.from_rows(header, list(map(build_row, profile.heatmap_rows)), summary_column_count=2),
        Paragraph(" ".join(profile.heatmap_notes), "note"),
    ]
    if drivers := [item for item in profile.drivers.items() if item[1]][:_MAX_INFLUENCE_BARS]:
        series = Series(tr("Influence"), [truncate_text(name) for name, _ in drivers], [value for _, value in drivers])
        blocks.append(NativeChart("bar", series.name, [series], is_percentage=True))
    return blocks


def _build_rule_blocks(profile: Profile, cards: list[SegmentCard]) -> list[ReportBlock]:
    rows = [
        [
            Cell(card.short_name, style="strong", color=card.color),
            Cell(str(rule)),
            *(Cell(format_percent(value), value) for value in (rule.precision, rule.coverage)),
        ]
        for segment, card in zip(profile.displayed_segments, cards, strict=True)
        for rule in segment.rules
    ]
    table = ReportTable.from_rows([tr("Segment"), tr("If"), tr("Precision"), tr("Coverage")], rows)
    return [table, Paragraph(" ".join(profile.rules.notes), "note")] if rows else []


def format_segmentation_summary(segments: SegmentProfileChart) -> str:
    table, profile = segments.table, segments.profile
    sizes = [segment.rows for segment in profile.segments if not segment.is_noise]
    sentences = [
        tr("{rows} in {segments}.", rows=format_count(sum(sizes), "row"), segments=format_count(len(sizes), "segment"))
    ]
    if unassigned_count := len(table) - sum(sizes):
        sentences += [tr("In no segment: {rows}.", rows=format_count(unassigned_count, "row"))]
    titles = {stats.column.name: stats.title for stats in profile.column_statistics}
    top_names = [name for name, importance in profile.drivers.items() if importance >= 0.05][:3]
    if top_columns := [titles.get(name) or truncate_text(name) for name in top_names]:
        sentences += [tr("The columns that set them apart most: {columns}.", columns=", ".join(top_columns))]
    return " ".join(sentences)


def format_sample_note(sample: Table, segments: SegmentProfileChart) -> str:
    if len(sample) == len(segments.table):
        return ""
    return tr(
        "A random sample of {sample} of the {rows}.",
        sample=format_number(len(sample)),
        rows=format_count(len(segments.table), "row"),
    )


def draw_scatter_plots(segments: SegmentProfileChart, contents: ReportContents) -> list[ReportBlock]:
    """Draw a projection of all columns, and the two numeric columns that best separate the segments, if any do."""
    cluster_column, column_stats = segments.profile.column.name, segments.profile.column_statistics
    table = SegmentedTable.from_table(segments.table, cluster_column).table
    rows = np.random.default_rng(0).choice(len(table), min(len(table), _MAX_SCATTER_POINTS), replace=False)
    table = table.take(np.sort(rows), contents.progress_callback)
    clustered = sorted(
        (stats for stats in column_stats if stats.is_clustered and stats.non_missing_weights.any()),
        key=lambda stats: -stats.explained_variance,
    )
    numeric = [
        stats
        for stats in clustered
        if stats.column.type != ColumnType.NOMINAL and stats.explained_variance >= _MIN_BETWEEN_VARIANCE
    ]
    # A low-cardinality column would stack the points in lines.
    restored = prep.restore_original_values(table)
    numeric = [
        *islice((stats for stats in numeric if len(np.unique(restored.cells(stats.column.name))) > _LOW_CARDINALITY), 2)
    ]
    plots = []
    if len(clustered) > 2:
        caption = tr("Each point is a row, projected onto the first two principal components.")
        plots.append((ScatterChart.from_table(table, color=cluster_column, projected=True), caption))
    if axis_columns := clustered if len(clustered) <= 2 else numeric * (len(numeric) > 1):
        x_name, y_name = [*(stats.column.name for stats in axis_columns), cluster_column][:2]
        caption = tr("Each point is a row, plotted by two of its columns.")
        plots.append((ScatterChart.from_table(restored, x_name, y_name, cluster_column), caption))
    note = format_sample_note(table, segments)
    return [
        block
        for chart, caption in plots
        for block in contents.build_chart_blocks(chart.redact(contents.show_ids), f"{caption} {note}")
    ]
