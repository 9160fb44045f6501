"""Charts as PNG images, whose size does not depend on the number of rows."""

import zlib
from collections.abc import Sequence
from io import BytesIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from flowtool import charts
from flowtool.charts import Chart, ChartStyle
from flowtool.charts.indicator_mask import IndicatorMask
from flowtool.charts.trees.chart import TreeChart
from flowtool.report.document import ChartImage
from flowtool.utils import parallel
from flowtool.utils.parallel import ProgressCallback

_WIDTH, _HEIGHT, _MARGIN = 860, 440, 12
_MAX_TREE_SIZE = 1400
_PIXEL_RATIO = 2


def render_chart_images(
    chart: Chart, mask: IndicatorMask, styles: Sequence[ChartStyle], progress_callback: ProgressCallback
) -> list[ChartImage]:
    width, height = _WIDTH, max(_HEIGHT, chart.get_min_height(_WIDTH))
    if isinstance(chart, TreeChart):
        width, height = (min(length, _MAX_TREE_SIZE) for length in chart.export_size)
    masked_chart = mask.mask_chart(chart)
    renderings = (
        charts.render_chart_to_pixels(
            masked_chart, width, height, _PIXEL_RATIO, style, progress_callback, interactive=False
        )
        for style in styles
    )
    return parallel.map_parallel(_encode_png, (rendering.pixels for rendering in renderings), progress_callback)


def _encode_png(pixels: NDArray[np.uint8]) -> ChartImage:
    """Encode `pixels`, cropping the blank rows below a short chart."""
    packed = pixels.view(np.uint32)[..., 0]
    last_row = np.flatnonzero((packed != packed[-1, 0]).any(axis=1)).max(initial=0)
    image, buffer = Image.fromarray(pixels[: last_row + _MARGIN * _PIXEL_RATIO]).convert("RGB"), BytesIO()
    image.save(buffer, "png", compress_type=zlib.Z_RLE, dpi=(96 * _PIXEL_RATIO,) * 2)
    return ChartImage(buffer.getvalue(), image.width // _PIXEL_RATIO, image.height // _PIXEL_RATIO)
