"""The colors of segment cards and heatmaps, shared by the GUI, charts and reports."""

import math

from flowtool.charts.style import LIGHT_STYLE, ChartStyle, blend_colors, get_group_color
from flowtool.model import profile

_BELOW_MEAN_COLOR = "#3C86DB"
_ABOVE_MEAN_COLOR = "#EE7433"
_SATURATION_Z_SCORE = 1.5
"""The difference, in standard deviations, at which the color is strongest."""


def get_segment_color(segment: profile.SegmentSummary) -> str:
    return get_group_color(-1 if segment.is_noise else segment.index)


def get_heatmap_color(z_score: float, style: ChartStyle = LIGHT_STYLE) -> str:
    """Return orange for a positive `z_score` and blue for a negative one, pale enough to keep text legible."""
    base_color = blend_colors(style.grid, style.background, 0.45)
    if math.isnan(z_score):
        return base_color
    max_opacity = 0.8 if style == LIGHT_STYLE else 0.66
    return blend_colors(
        _ABOVE_MEAN_COLOR if z_score > 0 else _BELOW_MEAN_COLOR,
        base_color,
        max_opacity * min(1, abs(z_score) / _SATURATION_Z_SCORE),
    )
