"""The base class of charts, as the GUI and the command line use it."""

from abc import ABC, abstractmethod
from typing import ClassVar, Self

from flowtool.engine import register_output_type
from flowtool.language import mark_translatable
lazy from flowtool.charts.rendering.export import render_png
lazy from flowtool.charts.rendering.figure import ChartFigure
lazy from flowtool.charts.selection.predicates import Highlight

CHART_EXTENSIONS = ".png", ".svg", ".pdf"
EXPORT_SIZE = 900, 560


class Chart(ABC):
    """The description of a chart. It does not import matplotlib until it is drawn."""

    port_name: ClassVar[str] = "chart"
    title: ClassVar[str]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "text" in vars(cls):
            register_output_type(cls, format_text=cls.text)

    @abstractmethod
    def draw(self, figure: ChartFigure) -> None: ...

    def get_min_height(self, width: int) -> int:
        """Return the minimum height in pixels at `width`. The GUI scrolls a chart that exceeds its view."""
        return 0

    def with_cluster_names(self, names: tuple[str, ...]) -> Self:
        """Return a clusterer's own chart with the cluster `names` that the user has assigned."""
        return self

    def with_highlight(self, highlight: Highlight | None) -> Self:
        """Return the chart with the selected rows highlighted. A chart that supports this has its rows in `table`."""
        return self

    def redact(self, show_ids: bool) -> Self:
        """Return the chart for a file that others will read: without rare labels and, unless `show_ids`, ids."""
        return self

    def _repr_png_(self) -> bytes:
        """Render the chart for a Jupyter notebook."""
        return render_png(self)

    def text(self) -> str:
        """Return the chart's results as plain text, or an empty string if it has no text form."""
        return ""


register_output_type(Chart, name=mark_translatable("chart"))
