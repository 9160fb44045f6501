"""Drawing of the scores for each K. A click in any of the plots selects that K."""

from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from flowtool.charts.clustering.k_scores import KScoresChart
from flowtool.charts.rendering.figure import Box, ChartFigure, measure_max_text_width, set_numeric_ticks
from flowtool.charts.style import SERIES_COLOR, get_group_color
from flowtool.language import localize_number, mark_translatable, tr

_SELECTED_COLOR = get_group_color(1)
_BEST_MARKER: dict[str, Any] = {"ms": 9, "mfc": "none", "mec": get_group_color(2), "mew": 1.8}
_MIN_LEGEND_LEFT = 480
"""In pixels. Farther left, the legend would overlap the footer."""
_SUBTITLES = (
    *[mark_translatable("higher is better")] * 2,
    mark_translatable("lower is better"),
    mark_translatable("fraction of the rows"),
)


def draw_k_scores(chart: KScoresChart, figure: ChartFigure) -> None:
    sentences = str(chart.recommendation), chart.disagreement_note, chart.recommendation.approximation_note
    top = figure.draw_paragraph(" ".join(filter(None, sentences))) + 4
    plots_per_row = 5 if figure.width >= 700 and figure.height < 420 else 3
    width, height = (figure.width - 10) / plots_per_row, (figure.height - top - 22) / -(-5 // plots_per_row)
    k_values = np.array([trial.k for trial in chart.trials])
    subtitles = tr("no elbow") if chart.elbow is None else tr("elbow at K = {k}", k=chart.elbow), *map(tr, _SUBTITLES)
    for index, (heading, subtitle) in enumerate(zip(chart.headings, subtitles, strict=True)):
        left, plot_top = index % plots_per_row * width + 50, top + index // plots_per_row * height
        figure.draw_text(left, plot_top + 8, heading, weight="bold", size=8.5)
        figure.draw_text(left, plot_top + 22, subtitle, size=8, color=figure.style.muted_text)
        axes = figure.add_axes(left, plot_top + 32, width - 52, height - 56)
        box = figure.plot_boxes[-1]
        axes.set_xlim(k_values[0] - 0.5, k_values[-1] + 0.5)
        axes.xaxis.set_major_locator(ticker.MaxNLocator(max(2, int(box.width / 20)), integer=True, min_n_ticks=1))
        axes.tick_params(labelsize=8, pad=3)
        axes.grid(False, axis="x")
        output_k = chart.selected_k or chart.recommended
        axes.axvspan(output_k - 0.5, output_k + 0.5, color=_SELECTED_COLOR, alpha=0.3, lw=0)
        if index < 4:
            _plot_score_by_k(
                chart, axes, k_values, np.array([trial[1 + index] for trial in chart.trials]), index, figure
            )
        else:
            _plot_cluster_sizes_by_k(chart, axes)
        _add_k_selection_regions(chart, figure, box)
    _draw_output_k_footer(chart, figure)


def _plot_score_by_k(
    chart: KScoresChart, axes: Axes, k_values: np.ndarray, values: np.ndarray, score_index: int, figure: ChartFigure
) -> None:
    values = np.where(np.isfinite(values), values, np.nan)
    axes.plot(k_values, values, "o-", color=SERIES_COLOR, lw=1.5, ms=4 if len(k_values) < 16 else 2)
    axes.margins(y=0.12)
    set_numeric_ticks(axes.yaxis, int(figure.plot_boxes[-1].height / 30))
    if np.nanmax(values, initial=0) >= 1e4:
        axes.yaxis.set_major_formatter(lambda value, _: localize_number(ticker.EngFormatter(sep="")(value)))
    if score_index == 0 and chart.elbow is not None:
        best_index = int(chart.elbow - k_values[0])
    elif score_index and not np.isnan(values).all():
        best_index = int(np.nanargmin(values) if score_index == 3 else np.nanargmax(values))
    else:
        return
    axes.plot(k_values[best_index], values[best_index], "o", **_BEST_MARKER)


def _plot_cluster_sizes_by_k(chart: KScoresChart, axes: Axes) -> None:
    bars, colors = [], []
    for trial in chart.trials:
        edges, left, right = np.cumsum([0, *trial.sizes]) / sum(trial.sizes), trial.k - 0.36, trial.k + 0.36
        for group in range(len(trial.sizes)):
            low, high = edges[group : group + 2]
            bars.append([(left, low), (right, low), (right, high), (left, high)])
            colors.append(get_group_color(group))
    axes.add_collection(PolyCollection(bars, facecolors=colors, lw=0, zorder=2))
    axes.set_ylim(0, 1.04)
    axes.set_yticks([0, 0.5, 1], ["0", "50%", "100%"])


def _add_k_selection_regions(chart: KScoresChart, figure: ChartFigure, box: Box) -> None:
    width = box.width / len(chart.trials)
    for index, trial in enumerate(chart.trials):
        score_lines = (
            f"{name}: {value}" for name, value in zip(chart.headings, chart.format_scores(trial), strict=True)
        )
        tooltip = "\n".join([f"K = {trial.k}", *score_lines])
        figure.add_hit_region(Box(box.left + index * width, box.top, width, box.height + 18), tooltip, k=trial.k)


def _draw_output_k_footer(chart: KScoresChart, figure: ChartFigure) -> None:
    y = figure.height - 12
    if chart.selected_k is not None:
        text = tr("The output uses your choice, K = {k}.", k=chart.selected_k)
        figure.draw_button(
            24 + measure_max_text_width([text]), y, tr("Back to automatic (K = {k})", k=chart.recommended), k="auto"
        )
    elif figure.interactive:
        text = tr("The output uses K = {k}. Click another K to use it instead.", k=chart.recommended)
    else:
        text = tr("The output uses K = {k}.", k=chart.recommended)
    figure.draw_text(12, y, text, color=figure.style.muted_text)
    legend = tr("best by that score alone")
    if (left := figure.width - 12 - measure_max_text_width([legend])) > _MIN_LEGEND_LEFT:
        figure.draw_line([left - 10], [y], marker="o", ls="", **_BEST_MARKER)
        figure.draw_text(left, y, legend, color=figure.style.muted_text)
