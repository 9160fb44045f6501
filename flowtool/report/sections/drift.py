"""The report's section for the drift of scored rows."""

from flowtool.charts import DriftChart
from flowtool.engine import register_output_type
from flowtool.language import tr
from flowtool.report.contents import ReportContents
from flowtool.report.document import Paragraph


def add_drift(chart: DriftChart, contents: ReportContents) -> None:
    blocks = contents.build_chart_blocks(chart) if chart.shifts else []
    contents.add_section(tr(chart.title), Paragraph(chart.drift.format_summary(), "finding"), *blocks)


register_output_type(DriftChart, add_to_report=add_drift)
