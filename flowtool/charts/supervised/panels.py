"""Drawing of the parts that the charts of supervised models share."""

from collections.abc import Sequence

from matplotlib.axes import Axes

from flowtool.charts.rendering.figure import Box, ChartFigure, elide_text, measure_max_text_width, set_numeric_ticks
from flowtool.charts.style import get_group_color


def add_titled_axes(
    figure: ChartFigure, box: Box, title: str, x_title: str, y_title: str, tick_width: float = 34
) -> Axes:
    """Add axes that fill `box` together with their title and axis titles."""
    left = 16 + tick_width
    axes = figure.add_axes(box.left + left, box.top + 22, box.width - left - 14, box.height - 60)
    plot, muted = figure.plot_boxes[-1], figure.style.muted_text
    figure.draw_text(plot.left, box.top + 9, elide_text(title, plot.width, 1.1), weight="bold", size=8.5)
    x_text, y_text = elide_text(x_title, box.width, 0.92), elide_text(y_title, box.height, 0.92)
    figure.draw_text(plot.left + plot.width / 2, plot.top + plot.height + 27, x_text, ha="center", size=8, color=muted)
    figure.draw_text(box.left + 7, plot.top + plot.height / 2, y_text, ha="center", rotation=90, size=8, color=muted)
    axes.tick_params(labelsize=8, pad=3)
    set_numeric_ticks(axes.xaxis, min(6, max(3, int(plot.width / (1.3 * tick_width)))))
    set_numeric_ticks(axes.yaxis, min(6, int(plot.height / 24)))
    return axes


def draw_swatch(figure: ChartFigure, x: float, y: float, color: str) -> None:
    figure.queue_box_fill(Box(x, y - 5, 10, 10), color)


def draw_model_legend(figure: ChartFigure, names: Sequence[str], top: float) -> float:
    """Draw the models' colors and `names` in wrapped lines. Return the y of the bottom edge."""
    x = 12.0
    for index, name in enumerate(names):
        text = elide_text(name, 260)
        width = measure_max_text_width([text]) + 34
        if x > 12 and x + width > figure.width - 70:
            x, top = 12, top + 18
        draw_swatch(figure, x, top + 9, get_group_color(index))
        figure.draw_text(x + 15, top + 9, text)
        x += width
    return top + 20
