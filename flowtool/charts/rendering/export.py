"""Rendering of a chart to pixels for the GUI, or to a file."""

import io
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from numpy.typing import NDArray

from flowtool.charts.chart import CHART_EXTENSIONS, EXPORT_SIZE, Chart
from flowtool.charts.rendering.figure import Box, ChartFigure, HitRegion
from flowtool.charts.style import LIGHT_STYLE, ChartStyle
from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.utils.files import write_atomically
from flowtool.utils.parallel import ProgressCallback, ignore_progress, run_in_thread_with_cancellation

_render_lock = threading.Lock()  # matplotlib's fonts and caches are not thread-safe

# A missing glyph is drawn as a box, so the warning adds nothing.
warnings.filterwarnings("ignore", r"Glyph \d+ .* missing from font")  # not translated


class RenderedChart(NamedTuple):
    pixels: NDArray[np.uint8]
    """RGBA, top row first, `pixel_ratio` times the requested size."""
    plot_boxes: list[Box]
    hit_regions: list[HitRegion]


def render_chart_to_pixels(
    chart: Chart,
    width: int,
    height: int,
    pixel_ratio: float = 1,
    style: ChartStyle = LIGHT_STYLE,
    progress_callback: ProgressCallback = ignore_progress,
    interactive: bool = True,
) -> RenderedChart:
    with _draw_temporary_figure(chart, width, height, pixel_ratio, style, interactive) as (figure, canvas):
        # Every artist calls `open_group` when it is drawn, which is the only hook for canceling matplotlib.
        canvas.get_renderer().open_group = lambda *_, **__: progress_callback()  # type: ignore[no-untyped-call]
        canvas.draw()  # type: ignore[no-untyped-call]
        pixels = np.array(canvas.buffer_rgba())  # type: ignore[no-untyped-call]
        return RenderedChart(pixels, figure.plot_boxes, figure.hit_regions)


def save_chart(
    chart: Chart,
    path: Path,
    size: tuple[int, int] = EXPORT_SIZE,
    style: ChartStyle = LIGHT_STYLE,
    progress_callback: ProgressCallback = ignore_progress,
) -> None:
    """Save `chart` in the format of the extension of `path`.

    A PNG has a pixel ratio of 2. The height in `size` is increased to the chart's minimum height.
    """
    if path.suffix.lower() not in CHART_EXTENSIONS:
        raise FlowtoolError(tr("Cannot save {name}: the name must end in .png, .svg or .pdf.", name=path.name))
    encode_chart = partial(_encode_chart, chart, path.suffix[1:].lower(), size, 2, style)
    content = run_in_thread_with_cancellation(encode_chart, progress_callback)
    with write_atomically(path) as file:
        file.write(content)


def render_png(chart: Chart) -> bytes:
    return _encode_chart(chart, "png", EXPORT_SIZE, 1, LIGHT_STYLE)


def _encode_chart(chart: Chart, format: str, size: tuple[int, int], pixel_ratio: int, style: ChartStyle) -> bytes:
    file, (width, height) = io.BytesIO(), size
    with _draw_temporary_figure(
        chart, width, max(height, chart.get_min_height(width)), pixel_ratio, style, interactive=False
    ) as (figure, _):
        figure.mpl_figure.savefig(file, format=format)
    return file.getvalue()


@contextmanager
def _draw_temporary_figure(
    chart: Chart, width: int, height: int, pixel_ratio: float, style: ChartStyle, interactive: bool
) -> Iterator[tuple[ChartFigure, FigureCanvasAgg]]:
    """Draw `chart` under the render lock, yield its figure and canvas, and release their memory on exit."""
    with _render_lock:
        figure = ChartFigure(width, height, pixel_ratio, style, interactive)
        canvas = FigureCanvasAgg(figure.mpl_figure)
        try:
            chart.draw(figure)
            figure.finish()
            yield figure, canvas
        finally:
            # Break the reference cycles, which would retain the pixels and the rows until a full garbage collection.
            for instance in figure, figure.mpl_figure, canvas, canvas.get_renderer():  # type: ignore[no-untyped-call]
                vars(instance).clear()
