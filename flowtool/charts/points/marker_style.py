"""The marker style of each row, packed into one uint32 key.

The low 16 bits are the palette index, from 1. Where points share a pixel, the greatest key is drawn. The
top bit therefore marks a selected row, and the bits between are random, so that no cluster hides the others
by being last in the file.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from flowtool.charts.selection.predicates import Highlight
from flowtool.charts.style import (
    GROUP_STYLE_COUNT,
    ChartStyle,
    blend_colors,
    get_group_color,
    get_group_marker,
    get_label_style_index,
)
from flowtool.data import Column, Table
from flowtool.data.hashing import hash_rows
from flowtool.model import ClusterColumn, MembershipColumn

StyleKeys = NDArray[np.uint32]
POINT_OPACITY = 0.85
MAX_VECTOR_POINTS = 10_000
"""Up to this many points are translucent, and are exported as vector markers."""

_SHADE_OPACITIES = 1, 0.85, 0.7, 0.56, 0.44, 0.34
_SHADE_COUNT = len(_SHADE_OPACITIES) + 1  # the last shade is for unselected rows


def get_membership_columns(table: Table, color_column: Column | None) -> list[Column]:
    """Return the table's membership or probability columns if `color_column` is a cluster column."""
    return (
        [c for c in table.schema if isinstance(c, MembershipColumn)] if isinstance(color_column, ClusterColumn) else []
    )


def compute_row_marker_style_keys(table: Table, color_column: Column | None, highlight: Highlight | None) -> StyleKeys:
    groups = (
        [get_label_style_index(color_column.labels, code) for code in (*range(len(color_column.labels)), -1)]
        if color_column
        else [0]
    )
    key_by_code = np.array(
        [1 + _SHADE_COUNT * (0 if group < 0 else 1 + group % GROUP_STYLE_COUNT) for group in groups], np.uint32
    )
    keys = key_by_code[table.cells(color_column.name)] if color_column else key_by_code.repeat(len(table))
    if highlight:  # selected rows get the full color, whatever their membership
        is_selected = highlight.to_mask(table)
        keys += np.where(is_selected, np.uint32(1 << 31), np.uint32(_SHADE_COUNT - 1))
    elif len(membership_columns := get_membership_columns(table, color_column)) > 1:
        max_membership = np.zeros(len(table))
        for column in membership_columns:
            np.fmax(max_membership, table.cells(column.name), out=max_membership)
        # The shade is palest where the membership is split evenly between two or more segments.
        uncertainty = ((1 - max_membership) / max(0.5, 0.9 - 1 / len(membership_columns))).clip(0, 0.999)
        keys += (uncertainty * len(_SHADE_OPACITIES)).astype(np.uint32)
    return np.asarray(keys | (hash_rows([table.row_ids]) >> 49 << 16).astype(np.uint32))


@cache
def build_color_and_marker_palette(style: ChartStyle) -> list[tuple[str, str]]:
    """Return the color and marker for each palette index."""
    entries = [(style.background, "o")]
    for group in range(-1, GROUP_STYLE_COUNT):
        colors = [blend_colors(get_group_color(group), style.background, opacity) for opacity in _SHADE_OPACITIES]
        colors.append(blend_colors(style.muted_text, style.background, 0.28))
        entries += [(color, get_group_marker(group)) for color in colors]
    return entries


def compute_point_size(point_count: int, area: float) -> float:
    """Return the marker size in pixels for `point_count` visible points in `area` square pixels."""
    log_density = np.log10(max(1, point_count) * 180_000 / max(area, 1))
    return float(np.interp(log_density, [1.7, 3, 4, 4.6], [10, 6.4, 3.4, 1.3]))
