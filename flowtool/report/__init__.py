"""Results as text, and reports in HTML, PDF and Excel."""

lazy from flowtool.report.document import Cell, NativeChart, Paragraph, ReportTable, Series
lazy from flowtool.report.evaluation import ScoresOutput
lazy from flowtool.report.output_types import TableOutput, TextOutput, as_text
lazy from flowtool.report.text import format_table_summary
lazy from flowtool.report.writer import REPORT_EXTENSIONS, write_report

__all__ = [
    "REPORT_EXTENSIONS",
    "Cell",
    "NativeChart",
    "Paragraph",
    "ReportTable",
    "ScoresOutput",
    "Series",
    "TableOutput",
    "TextOutput",
    "as_text",
    "format_table_summary",
    "write_report",
]
