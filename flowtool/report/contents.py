"""The collector to which each input of a report adds itself."""

from dataclasses import dataclass, field

from markupsafe import Markup

from flowtool.charts import DARK_STYLE, LIGHT_STYLE, Chart
from flowtool.charts.indicator_mask import IndicatorMask
from flowtool.charts.segments import SegmentProfileChart
from flowtool.data import Table
from flowtool.language import tr
from flowtool.model import ClusteringModel
from flowtool.report import chart_images
from flowtool.report.chart_tables import build_chart_tables
from flowtool.report.document import Figure, Paragraph, Preformatted, RawHtml, ReportBlock, Section
from flowtool.utils.parallel import ProgressCallback


@dataclass
class ReportContents:
    """The contents of a report. Each output adds itself through the `add_to_report` of its registered type."""

    extension: str
    show_ids: bool
    indicator_mask: IndicatorMask
    progress_callback: ProgressCallback
    input_tables: list[Table] = field(default_factory=list)
    charts: list[Chart] = field(default_factory=list)
    """The charts of the section Charts."""
    segments: list[SegmentProfileChart] = field(default_factory=list)
    models: list[ClusteringModel] = field(default_factory=list)
    score_blocks: list[ReportBlock] = field(default_factory=list)
    text_blocks: list[ReportBlock] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def add_section(self, title: str, *blocks: ReportBlock | str) -> None:
        """Add a section, which is a sheet in a workbook. A string is preformatted text, unless it is a `Markup`."""
        self.sections.append(Section(title, list(map(_to_block, blocks))))

    def build_chart_blocks(self, chart: Chart, caption: str = "") -> list[ReportBlock]:
        """Return the image and statistics of `chart`. A workbook gets its tables and native charts, if it has any."""
        title, text = tr(chart.title), chart.text()
        blocks: list[ReportBlock]
        if self.extension == ".xlsx" and (tables := build_chart_tables(chart)):
            blocks = [Paragraph(title, "caption"), *tables]
        else:
            styles = [LIGHT_STYLE, DARK_STYLE] if self.extension == ".html" else [LIGHT_STYLE]
            images = chart_images.render_chart_images(chart, self.indicator_mask, styles, self.progress_callback)
            blocks = [Figure(title, caption.strip(), images)]
        return [*blocks, Preformatted(text, tr("Statistics"))] if text else blocks


def _to_block(value: ReportBlock | str) -> ReportBlock:
    if isinstance(value, str):
        return RawHtml(str(value)) if isinstance(value, Markup) else Preformatted(value)
    return value
