"""A matplotlib artist that draws few points as vector markers and many points as a raster image."""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.colors import to_rgba
from matplotlib.markers import MarkerStyle
from matplotlib.path import Path
from matplotlib.transforms import Affine2D, Bbox

from flowtool.charts.coordinates import Viewport
from flowtool.charts.points.marker_style import (
    MAX_VECTOR_POINTS,
    POINT_OPACITY,
    StyleKeys,
    build_color_and_marker_palette,
    compute_point_size,
)
from flowtool.charts.rendering.figure import Box, ChartFigure
from flowtool.utils.typing import FloatArray
lazy from flowtool.charts.points.rasterizer import rasterize_points


class PointsArtist(Artist):
    def __init__(
        self, figure: ChartFigure, box: Box, viewport: Viewport, x: FloatArray, y: FloatArray, keys: StyleKeys
    ) -> None:
        super().__init__()
        self._chart_figure = figure
        self._box = box
        self._viewport = viewport
        self._points = (x, y, keys)
        self.set_zorder(1.5)

    def draw(self, renderer: Any) -> None:
        left, top, width, height = self._box
        bounds = Bbox(self._chart_figure.pixel_transform.transform([(left, top + height), (left + width, top)]))
        graphics_context = renderer.new_gc()
        graphics_context.set_clip_rectangle(bounds)
        graphics_context.set_linewidth(0)
        if len(self._points[0]) > MAX_VECTOR_POINTS:
            magnification = renderer.get_image_magnification()
            size = max(1, round(bounds.width * magnification)), max(1, round(bounds.height * magnification))
            image = rasterize_points(*self._points, self._viewport, *size, size[0] / width, self._chart_figure.style)
            renderer.draw_image(
                graphics_context,
                bounds.x0,
                bounds.y0,
                _to_straight_rgba(image[::-1], self._chart_figure.style.background),
            )
        else:
            self._draw_markers(renderer, graphics_context, bounds)
        graphics_context.restore()

    def _draw_markers(self, renderer: Any, graphics_context: Any, bounds: Bbox) -> None:
        (x, y, keys), (left, right, bottom, top) = self._points, self._viewport
        is_visible = (left <= x) & (x <= right) & (bottom <= y) & (y <= top)
        positions = np.column_stack(
            [(x[is_visible] - left) / (right - left), (y[is_visible] - bottom) / (top - bottom)]
        )
        positions = bounds.min + positions * bounds.size
        size = compute_point_size(len(positions), self._box.width * self._box.height) * bounds.width / self._box.width
        # Three of the random bits split the points into batches, so that no color is drawn over all the others.
        batch_keys = keys[is_visible] & 0xF000FFFF
        for batch_key in np.unique(batch_keys).tolist():
            color, shape = build_color_and_marker_palette(self._chart_figure.style)[batch_key & 0xFFFF]
            marker = MarkerStyle(shape)
            graphics_context.set_foreground(to_rgba(color, POINT_OPACITY))
            outline, scale = marker.get_path(), marker.get_transform() + Affine2D().scale(size)
            renderer.draw_markers(
                graphics_context,
                outline,
                scale,
                Path(positions[batch_keys == batch_key]),
                Affine2D(),
                to_rgba(color, POINT_OPACITY),
            )


def _to_straight_rgba(argb_image: np.ndarray, background: str) -> np.ndarray:
    """Convert `argb_image` from premultiplied 0xAARRGGBB to RGBA with straight alpha.

    Transparent pixels get the `background` color, because viewers interpolate it into the edges.
    """
    is_covered = argb_image >> 24 > 0
    result = np.empty((*argb_image.shape, 4), np.uint8)
    result[:] = [*bytes.fromhex(background[1:]), 0]
    covered_pixels = argb_image[is_covered, None] >> np.array([16, 8, 0, 24], np.uint32) & 0xFF
    covered_pixels[:, :3] = np.minimum(covered_pixels[:, :3] * 255 // covered_pixels[:, 3:], 255)
    result[is_covered] = covered_pixels
    return result
