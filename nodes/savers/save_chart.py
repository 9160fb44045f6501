from pathlib import Path
from typing import Literal

from flowtool import charts
from flowtool.charts import CHART_EXTENSIONS, DARK_STYLE, EXPORT_SIZE, LIGHT_STYLE, Chart
from flowtool.engine import Context, File, FilePath, Info, Node, param
from flowtool.language import tr
lazy from flowtool.charts.indicator_mask import IndicatorMask


class SaveChart(Node):
    """Write a chart to a PNG, SVG or PDF file when you press Run."""

    info = Info("save-chart", "Save Chart", "Savers", "file-image-outline", ("ImageSaver", "picture", "export"))

    path: FilePath = param(
        "", "File", "The extension decides the format.", names=File("Charts", CHART_EXTENSIONS, written=True)
    )
    width: int = param(EXPORT_SIZE[0], "Width", "At 96 to the inch. A PNG has twice as many pixels.", ge=300, le=4000)
    height: int = param(EXPORT_SIZE[1], "Height", "A minimum: a chart that needs more height gets it.", ge=200, le=4000)
    theme: Literal["light", "dark"] = param("light", "Colors", advanced=True)
    ids: bool = param(False, "Show ids and rare labels", "Saves the chart as the window shows it.")

    def run(self, ctx: Context, chart: Chart) -> None:
        charts.save_chart(
            chart if self.ids else IndicatorMask.from_outputs([chart]).mask_chart(chart.redact(show_ids=False)),
            Path(self.path),
            (self.width, self.height),
            DARK_STYLE if self.theme == "dark" else LIGHT_STYLE,
            ctx.tick,
        )
        ctx.note(tr("Wrote the chart to {path}.", path=self.path))
