"""The summaries of the input tables, and their rows."""

from collections.abc import Sequence

from flowtool import prep
from flowtool.data import ColumnType, Role, Table, truncate_text
from flowtool.data.clustering_output_columns import find_clustering_output_columns
from flowtool.data.redaction import is_private_column, mask_table
from flowtool.language import mark_translatable, tr
from flowtool.model.clustering.label_columns import find_cluster_column
from flowtool.model.pipeline import get_required_inputs
from flowtool.model.supervised.model import PROBABILITY_PREFIX, PredictionColumn
from flowtool.report.column_summaries import summarize_columns
from flowtool.report.contents import ReportContents
from flowtool.report.document import Cell, Paragraph, ReportBlock, ReportTable, RowSheet
from flowtool.utils.formatting import format_count, format_name_list
from flowtool.utils.setting_names import format_setting


def build_table_blocks(tables: Sequence[Table], contents: ReportContents) -> list[ReportBlock]:
    blocks: list[ReportBlock] = []
    for table in tables:
        unused_names = _find_unused_names(table, contents)
        columns = summarize_columns(table, unused_names, contents.show_ids, contents.progress_callback)
        rows = [
            (c.name, Cell(c.type, style="muted"), Cell(c.role, style="muted"), c.missing_count or None, c.values)
            for c in columns
        ]
        shape = f"{format_count(len(table), 'row')}, {format_count(len(table.schema), 'column')}"
        blocks += [
            Paragraph(f"{truncate_text(table.name, 80)}: {shape}", "caption"),
            ReportTable.from_rows([tr("Column"), tr("Type"), tr("Role"), tr("Missing"), tr("Values")], rows),
        ]
        if len(columns) < len(table.schema):
            blocks.append(Paragraph(tr("The first {count} columns are listed.", count=len(columns)), "note"))
    if tables and not contents.show_ids:
        note = tr(
            "The values of ids and unused columns are left out, and so are labels that fewer than five rows share."
        )
        blocks.append(Paragraph(note, "note"))
    return blocks


def build_row_sheet(table: Table, contents: ReportContents) -> RowSheet:
    """Return the rows of `table` without rare labels and, unless ids are shown, without its private columns."""
    if not contents.show_ids:
        unused_names, result_names = _find_unused_names(table, contents), _find_result_names(table)
        omitted_names = tuple(
            column.name
            for column in table.schema
            if column.name not in result_names
            and (is_private_column(column) or column.type == ColumnType.STRING or column.name in unused_names)
        )
        if omitted_names:
            message = tr(
                "The rows omit {columns}. Turn on {setting} to include them.",
                columns=format_name_list(omitted_names),
                setting=format_setting("ids", mark_translatable("Show ids")),
            )
            contents.warnings.append(message)
            if len(omitted_names) == len(table.schema):
                return RowSheet(table, ())
            table = table.apply(prep.DropColumnsStep(omitted_names))
    return RowSheet(mask_table(table, contents.show_ids), list(table.schema.names))


def _find_result_names(table: Table) -> set[str]:
    """Return the names of the columns that models have added to `table`."""
    names: set[str] = set()
    if cluster_column := find_cluster_column(table):
        names.update([cluster_column.name], *find_clustering_output_columns(table.schema, cluster_column.name))
    for column in table.schema:
        if isinstance(column, PredictionColumn):
            names.update([column.name], (PROBABILITY_PREFIX + label for label in column.labels))
    return names


def _find_unused_names(table: Table, contents: ReportContents) -> set[str]:
    """Return the features of `table` on which no clustering in the report depends, if there is a clustering."""
    used_names = {column.name for model in contents.models for column in get_required_inputs(model)}
    used_names.update(*(model.columns for model in contents.models))
    features = {column.name for column in table.schema if column.role == Role.FEATURE}
    return features - used_names if contents.models else set()
