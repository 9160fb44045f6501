"""Drawing of a group of bars for each column's importance."""

from flowtool.charts.rendering.figure import Box, ChartFigure, elide_text, measure_max_text_width, set_numeric_ticks
from flowtool.charts.style import get_group_color
from flowtool.charts.supervised.importance import MAX_DRAWN_COLUMNS, ImportanceChart
from flowtool.charts.supervised.panels import draw_model_legend
from flowtool.data import truncate_text


def draw_importances(chart: ImportanceChart, figure: ChartFigure) -> None:
    top = figure.draw_paragraph(chart.description)
    if not (names := chart.column_names[:MAX_DRAWN_COLUMNS]):
        return
    top = draw_model_legend(figure, chart.model_names, top + 2) + 20
    names_width = min(figure.width * 0.35, measure_max_text_width(truncate_text(name, 50) for name in names) + 24)
    row_height = min((figure.height - top - 6) / len(names), chart.row_height + 10)
    axes = figure.add_axes(names_width, top, min(figure.width - names_width - 30, 760), row_height * len(names))
    bar_height = 0.76 / len(chart.importances)
    for model_index, by_name in enumerate(chart.importances):
        offset = (model_index + 0.5) * bar_height - 0.38
        if bars := [(row + offset, by_name[name]) for row, name in enumerate(names) if name in by_name]:
            axes.barh(
                [y for y, _ in bars],
                [importance.value for _, importance in bars],
                bar_height,
                xerr=[importance.deviation for _, importance in bars],
                color=get_group_color(model_index),
                error_kw={"ecolor": figure.style.muted_text, "lw": 0.8},
            )
    axes.set(ylim=(len(names) - 0.5, -0.5), yticks=[])
    axes.axvline(0, color=figure.style.muted_text, lw=0.8)
    axes.tick_params(labelsize=8, pad=3, labeltop=True, labelbottom=False)
    set_numeric_ticks(axes.xaxis, int(figure.plot_boxes[-1].width / 90))
    for row, name in enumerate(names):
        figure.draw_text(
            names_width - 8, top + (row + 0.5) * row_height, elide_text(name, names_width - 16), ha="right"
        )
        title, *values = chart.format_row(name)
        lines = (f"{model}: {value}" for model, value in zip(chart.model_names, values, strict=True) if value)
        figure.add_hit_region(Box(0, top + row * row_height, figure.width, row_height), "\n".join([title, *lines]))
