"""The report's section for the moves of customers between segments."""

from flowtool.charts.migration import MigrationChart
from flowtool.data import format_percent, truncate_text
from flowtool.engine import register_output_type
from flowtool.language import format_number, tr
from flowtool.report.contents import ReportContents
from flowtool.report.document import Cell, CellLike, NativeChart, Paragraph, ReportTable, Series


def _add_migration(chart: MigrationChart, contents: ReportContents) -> None:
    migration = chart.migration
    before_names, after_names = (
        list(map(truncate_text, names)) for names in (migration.before_names, migration.after_names)
    )
    before_sizes, after_sizes = migration.counts.sum(axis=1).tolist(), migration.counts.sum(axis=0).tolist()
    rows: list[list[CellLike]] = []
    for name, counts, fractions in zip(
        before_names, migration.counts.tolist(), migration.fractions.tolist(), strict=True
    ):
        cells = (
            Cell(format_number(count), count, detail=Cell(f"({format_percent(fraction)})", fraction) if count else None)
            for count, fraction in zip(counts, fractions, strict=True)
        )
        rows.append([name, *cells, sum(counts)])
    rows.append([Cell(tr("Total"), style="strong"), *after_sizes, sum(after_sizes)])
    header = [tr("Before → after"), *after_names, tr("Total")]
    # The last size is that of the new or the lost customers.
    series = [
        Series(tr("Before"), before_names[:-1], before_sizes[:-1]),
        Series(tr("After"), after_names[:-1], after_sizes[:-1]),
    ]
    contents.add_section(
        tr(chart.title),
        Paragraph(migration.format_summary(), "finding"),
        ReportTable.from_rows(header, rows, detail_title=tr("Share"), summary_column_count=1),
        Paragraph(chart.describe_percentages(), "note"),
        NativeChart("column", tr("Sizes"), series),
        contents.build_chart_blocks(chart)[0],  # its statistics would repeat the table
    )


register_output_type(MigrationChart, add_to_report=_add_migration)
