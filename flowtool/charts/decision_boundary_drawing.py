"""Drawing of a model's regions under the rows."""

import numpy as np
from matplotlib.colors import to_rgba_array

from flowtool.charts.decision_boundary import DecisionBoundaryChart
from flowtool.charts.rendering.figure import Box, ChartFigure
from flowtool.charts.style import NO_GROUP_COLOR, get_group_color
from flowtool.charts.supervised.panels import add_titled_axes, draw_model_legend
from flowtool.language import tr

_MAX_LEGEND_ENTRIES = 12
_REGION_OPACITY = 0.25


def draw_decision_boundary(chart: DecisionBoundaryChart, figure: ChartFigure) -> None:
    top = draw_model_legend(figure, chart.labels[:_MAX_LEGEND_ENTRIES], 4)
    box = Box(8, top, figure.width - 16, max(90, figure.height - top - 4))
    axes = add_titled_axes(figure, box, tr("Other columns are at their median or mode"), *chart.axis_names, 44)
    colors = to_rgba_array([*map(get_group_color, range(len(chart.labels))), NO_GROUP_COLOR])
    image = colors[chart.grid_codes] * np.array([1, 1, 1, _REGION_OPACITY])
    axes.imshow(image, extent=chart.extent, origin="lower", aspect="auto", interpolation="nearest")
    x, y = chart.points
    axes.scatter(x, y, s=18, c=colors[chart.point_codes], edgecolors=figure.style.background, linewidths=0.5)
