"""Rasterization of points. Rows are first binned into pixels, so the image size bounds the compositing cost."""

from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray

from flowtool.charts.coordinates import Viewport
from flowtool.charts.points.marker_style import (
    MAX_VECTOR_POINTS,
    POINT_OPACITY,
    StyleKeys,
    build_color_and_marker_palette,
    compute_point_size,
)
from flowtool.charts.style import MARKERS, ChartStyle
from flowtool.data.arrow import to_read_only
from flowtool.jit.decorators import compile_kernel
from flowtool.utils import parallel
from flowtool.utils.allocation import allocate_array
from flowtool.utils.typing import FloatArray

_SUPERSAMPLING = 4
_BATCH_SIZE = 2048
_PIXELS_PER_BAND = 200_000
_EVEN_CHANNEL_MASK = 0x00FF00FF


def rasterize_points(
    x: FloatArray,
    y: FloatArray,
    keys: StyleKeys,
    viewport: Viewport,
    width: int,
    height: int,
    pixel_ratio: float,
    style: ChartStyle,
) -> NDArray[np.uint32]:
    """Return the points as premultiplied 0xAARRGGBB, top row first. `pixel_ratio` is image pixels per figure pixel."""
    key_grid = allocate_array((height, width), np.uint32)
    key_grid.fill(0)
    left, right, bottom, top = map(float, viewport)
    x, y, keys = to_read_only(x), to_read_only(y), to_read_only(keys)
    _store_max_style_key_per_pixel(x, y, keys, left, width / (right - left), top, height / (top - bottom), key_grid)
    # Size by occupied pixels rather than by rows, so that a million rows at a few positions remain visible.
    size = compute_point_size(int(np.count_nonzero(key_grid)), width * height / pixel_ratio**2) * pixel_ratio
    sprites = _build_marker_coverage_masks(round(size * 4) / 4, POINT_OPACITY if len(x) <= MAX_VECTOR_POINTS else 1)
    image = allocate_array((height, width), np.uint32)

    def blend_band(rows: slice) -> None:
        _blend_sprites(key_grid, *_pack_palette(style), sprites, rows.start, image[rows])

    bands = parallel.split_range(height, max(1, _PIXELS_PER_BAND // max(1, width)))
    parallel.map_short_tasks(blend_band, bands, uses_calling_thread=True)
    return image


@cache
def _pack_palette(style: ChartStyle) -> tuple[StyleKeys, NDArray[np.uint8]]:
    """Return the ARGB color and the marker index of each palette entry."""
    palette = build_color_and_marker_palette(style)
    colors = np.array([int(f"FF{color[1:]}", 16) for color, _ in palette], np.uint32)
    return colors, np.array([MARKERS.index(marker) for _, marker in palette], np.uint8)


@lru_cache(64)
def _build_marker_coverage_masks(size: float, opacity: float) -> NDArray[np.uint32]:
    """Return each marker's coverage of each pixel, from 0 to 256. The smallest size is one opaque pixel."""
    if size < 1.7:
        return np.full((len(MARKERS), 1, 1), 256, np.uint32)
    side_length = 2 * int(size / 2 + 0.45) + 1
    offsets = ((np.arange(side_length * _SUPERSAMPLING) + 0.5) / _SUPERSAMPLING - side_length / 2) / (size / 2)
    u, v = np.abs(offsets)[None, :], offsets[:, None]
    shapes = u**2 + v**2 < 1, np.maximum(u, abs(v)) < 0.9, (2 * u < 1 + v) & (v < 1), u + abs(v) < 1.2
    inside = np.array([*shapes, shapes[2][::-1]]).reshape(
        len(MARKERS), side_length, _SUPERSAMPLING, side_length, _SUPERSAMPLING
    )
    return np.asarray(inside.mean(axis=(2, 4)) * opacity * 256, np.uint32)


@compile_kernel
def _store_max_style_key_per_pixel(
    x: FloatArray,
    y: FloatArray,
    keys: StyleKeys,
    left: float,
    x_scale: float,
    top: float,
    y_scale: float,
    key_grid: StyleKeys,
) -> None:
    """Store the greatest key of each pixel's points in `key_grid`. Points with a NaN coordinate are skipped."""
    height, width = key_grid.shape
    pixels = key_grid.reshape(-1)
    pixel_indices = np.empty(_BATCH_SIZE, np.uint32)
    visible_keys = np.empty(_BATCH_SIZE, np.uint32)
    for start in range(0, len(x) if len(pixels) else 0, _BATCH_SIZE):
        batch = slice(start, start + _BATCH_SIZE)
        batch_x, batch_y, batch_keys = x[batch], y[batch], keys[batch]
        # An invisible row stores key 0, which changes no pixel, so this loop has no branch and is vectorized.
        for i in range(len(batch_x)):
            pixel_x, pixel_y, key = (batch_x[i] - left) * x_scale, (top - batch_y[i]) * y_scale, batch_keys[i]
            is_visible = (pixel_x >= 0) & (pixel_x < width) & (pixel_y >= 0) & (pixel_y < height)
            pixel_indices[i] = np.int32(np.floor(pixel_y) * width + np.floor(pixel_x) if is_visible else 0.0)
            visible_keys[i] = key * is_visible
        for i in range(len(batch_x)):
            pixels[pixel_indices[i]] = max(pixels[pixel_indices[i]], visible_keys[i])


@compile_kernel
def _blend_sprites(
    key_grid: StyleKeys,
    colors: StyleKeys,
    markers: NDArray[np.uint8],
    sprites: NDArray[np.uint32],
    band_top: int,
    band: StyleKeys,
) -> None:
    """Fill `band`, the image's rows from `band_top`, with the alpha-blended sprite of each key that reaches it.

    Each multiplication blends two color channels. The values in `sprites` range from 0 to 256.
    """
    (band_height, width), side_length = band.shape, sprites.shape[1]
    radius = side_length // 2
    band[:] = 0
    occupied_columns = np.empty(width, np.uint32)
    key_bits = 0
    for top_bit in range(2):
        if key_bits >> 31 < top_bit:  # no point is selected
            break
        for y in range(max(0, band_top - radius), min(len(key_grid), band_top + band_height + radius)):
            # Gather the occupied pixels without a branch, which would be unpredictable.
            row_keys, occupied_count = key_grid[y], 0
            for x in range(width):
                occupied_columns[np.uint32(occupied_count)] = x
                occupied_count += (row_keys[x] != 0) & (row_keys[x] >> 31 == top_bit)
                key_bits |= row_keys[x]
            sprite_top = y - radius - band_top
            for x in occupied_columns[:occupied_count]:
                color, marker = colors[row_keys[x] & 0xFFFF], markers[row_keys[x] & 0xFFFF]
                even_channels, odd_channels = color & _EVEN_CHANNEL_MASK, color >> 8 & _EVEN_CHANNEL_MASK
                sprite_left = x - radius
                for i in range(max(0, -sprite_top), min(side_length, band_height - sprite_top)):
                    for j in range(max(0, -sprite_left), min(side_length, width - sprite_left)):
                        index = np.uint32(sprite_top + i), np.uint32(sprite_left + j)
                        alpha, backdrop = sprites[marker, np.uint32(i), np.uint32(j)], band[index]
                        even_blend = even_channels * alpha + (backdrop & _EVEN_CHANNEL_MASK) * (256 - alpha)
                        odd_blend = odd_channels * alpha + (backdrop >> 8 & _EVEN_CHANNEL_MASK) * (256 - alpha)
                        band[index] = even_blend >> 8 & _EVEN_CHANNEL_MASK | odd_blend & _EVEN_CHANNEL_MASK << 8
