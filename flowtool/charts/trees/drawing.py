"""The drawing of a tree diagram on any surface, so that the window and exported files look the same."""

from typing import NamedTuple, Protocol

import numpy as np

from flowtool.charts.style import ChartStyle, blend_colors
from flowtool.charts.trees.layout import CARD_HEIGHT, CARD_WIDTH, LEVEL_HEIGHT, TreeLayout
from flowtool.utils.typing import FloatArray, IndexArray
lazy from flowtool.charts.trees.chart import TreeChart

TOGGLE_RADIUS = 6.5
MARGIN = 12
_MIN_CARD_ZOOM = 0.3
"""Below this zoom, nodes are drawn as marks without text."""
_ELBOW_DROP = 12
_BRANCH_LABEL_RISE = 12
_MIN_MARK_SIZE = 3


class Surface(Protocol):
    """Positions and sizes are in pixels."""

    def draw_segments(self, segments: FloatArray, color: str, line_width: float) -> None:
        """Draw a line for each (x1, y1, x2, y2) in `segments`."""

    def fill_boxes(self, boxes: FloatArray, color: str) -> None:
        """Fill each (left, top, width, height) in `boxes`."""

    def draw_rounded_box(
        self, box: tuple[float, float, float, float], radius: float, fill: str, border: str, line_width: float
    ) -> None: ...

    def draw_text(
        self, x: float, y: float, text: str, max_width: float, scale: float, color: str, is_bold: bool = False
    ) -> None:
        """Draw plain `text`, centered and elided, at `scale` times the default font size."""


class TreeViewport(NamedTuple):
    """The mapping from a layout to pixels."""

    zoom: float
    left: float
    top: float
    min_vertical_zoom: float = 0
    """Keeps the levels of a very wide tree apart when it is zoomed out."""

    @classmethod
    def fit(cls, layout: TreeLayout, width: float, height: float, min_zoom: float = 0) -> TreeViewport:
        """Show all of `layout`, or if that takes a zoom below `min_zoom`, the part around the root."""
        vertical_zoom = min(1, max(1, height - 2 * MARGIN) / layout.height)
        zoom = max(min_zoom, min(vertical_zoom, max(1, width - 2 * MARGIN) / layout.width))
        spare_width = width - layout.width * zoom
        left = spare_width / 2
        if spare_width < 2 * MARGIN:
            left = min(MARGIN, max(spare_width - MARGIN, width / 2 - layout.xs[0] * zoom))
        return cls(zoom, left, MARGIN, min(vertical_zoom, _MIN_CARD_ZOOM))

    @property
    def vertical_zoom(self) -> float:
        return max(self.zoom, self.min_vertical_zoom)

    @property
    def shows_cards(self) -> bool:
        return self.zoom >= _MIN_CARD_ZOOM

    @property
    def card_size(self) -> tuple[float, float]:
        return max(_MIN_MARK_SIZE, CARD_WIDTH * self.zoom), max(_MIN_MARK_SIZE, CARD_HEIGHT * self.zoom)

    def to_pixels(self, layout: TreeLayout) -> tuple[FloatArray, FloatArray]:
        """Return the top center of each card."""
        return layout.xs * self.zoom + self.left, layout.ys * self.vertical_zoom + self.top

    def pan(self, dx: float, dy: float) -> TreeViewport:
        return self._replace(left=self.left + dx, top=self.top + dy)

    def zoom_at(self, zoom: float, x: float, y: float) -> TreeViewport:
        """Change the zoom, keeping the point at pixel (`x`, `y`) fixed."""
        zoomed = self._replace(zoom=zoom)
        left = x - (x - self.left) * zoom / self.zoom
        return zoomed._replace(left=left, top=y - (y - self.top) * zoomed.vertical_zoom / self.vertical_zoom)


def draw_tree(
    surface: Surface,
    chart: TreeChart,
    viewport: TreeViewport,
    size: tuple[float, float],
    style: ChartStyle,
    accent: str,
) -> None:
    """Draw the nodes and branches that lie within `size`. `accent` is the color of the selection."""
    layout, zoom, (card_width, card_height) = chart.layout, viewport.zoom, viewport.card_size
    xs, ys = viewport.to_pixels(layout)
    parent_xs, parent_ys = xs[layout.parent_indices], ys[layout.parent_indices] + card_height
    is_in_rows = (ys + LEVEL_HEIGHT * zoom > 0) & (parent_ys - card_height < size[1])
    has_branch = is_in_rows & (np.maximum(xs, parent_xs) > 0) & (np.minimum(xs, parent_xs) < size[0])
    has_branch[0] = False

    def draw_branches(indices: IndexArray, color: str, line_width: float) -> None:
        x1, y1, x2, y2 = parent_xs[indices], parent_ys[indices], xs[indices], ys[indices]
        segments = [(x1, y1, x2, y2)]
        if viewport.shows_cards:
            elbow = y1 + _ELBOW_DROP * zoom
            # Each label is in a gap of its branch.
            gap_top, gap_bottom = y2 - (_BRANCH_LABEL_RISE + 7) * zoom, y2 - (_BRANCH_LABEL_RISE - 8) * zoom
            x1, x2 = x1.clip(-9, size[0] + 9), x2.clip(-9, size[0] + 9)
            segments = [(x1, y1, x1, elbow), (x1, elbow, x2, elbow), (x2, elbow, x2, gap_top), (x2, gap_bottom, x2, y2)]
        surface.draw_segments(_drop_repeats(np.vstack([np.column_stack(s) for s in segments])), color, line_width)

    draw_branches(np.flatnonzero(has_branch), blend_colors(style.muted_text, style.background, 0.6), 1)
    selected_paths = [node for selected in chart.selected_nodes for node in chart.tree.get_path(selected)]
    draw_branches(np.flatnonzero(has_branch & np.isin(layout.nodes, selected_paths)), accent, 2)
    indices = np.flatnonzero(is_in_rows & (xs + card_width > 0) & (xs - card_width < size[0]))
    if viewport.shows_cards:
        for index in indices.tolist():
            _draw_card(surface, chart, int(layout.nodes[index]), xs[index], ys[index], zoom, style, accent)
        return
    boxes = np.column_stack(np.broadcast_arrays(xs - card_width / 2, ys, card_width, card_height))[indices]
    color_indices = chart.labeler.color_indices[layout.nodes[indices]]
    for color_index in np.unique(color_indices).tolist():
        surface.fill_boxes(_drop_repeats(boxes[color_indices == color_index]), chart.labeler.palette[color_index])
    surface.fill_boxes(boxes[np.isin(layout.nodes[indices], chart.selected_nodes)] + [-2, -2, 4, 4], accent)


def _drop_repeats(shapes: FloatArray) -> FloatArray:
    """Drop each shape that covers the same pixels as the one before it."""
    pixels = np.rint(shapes)
    return np.asarray(shapes[np.diff(pixels, axis=0, prepend=pixels[:1] + 1).any(axis=1)])


def _draw_card(
    surface: Surface, chart: TreeChart, node: int, x: float, y: float, zoom: float, style: ChartStyle, accent: str
) -> None:
    labeler, width, height = chart.labeler, CARD_WIDTH * zoom, CARD_HEIGHT * zoom
    is_split, left = bool(chart.tree.get_children(node)), x - width / 2
    fill, border = style.background, blend_colors(style.muted_text, style.background, 0.6)
    if not is_split and chart.tree.weights[node]:
        color = labeler.get_color(node)
        fill, border = blend_colors(color, style.background, 0.17), blend_colors(color, style.background, 0.8)
    if is_split and not chart.is_expanded[node]:
        surface.draw_rounded_box(
            (left + 4 * zoom, y + 4 * zoom, width - 8 * zoom, height), 6 * zoom, style.grid, border, 1
        )
    is_selected = node in chart.selected_nodes
    surface.draw_rounded_box((left, y, width, height), 6 * zoom, fill, *((accent, 2.5) if is_selected else (border, 1)))
    bar_left, bar_width = left + 7 * zoom, width - 14 * zoom
    for color, fraction in labeler.get_bar_segments(node):
        surface.fill_boxes(np.array([[bar_left, y + 5 * zoom, fraction * bar_width, 3.5 * zoom]]), color)
        bar_left += fraction * bar_width
    title, detail = labeler.format_card(node)
    surface.draw_text(x, y + 18 * zoom, title, width - 8 * zoom, zoom, style.text, is_bold=True)
    surface.draw_text(x, y + 32.5 * zoom, detail, width - 4 * zoom, 0.85 * zoom, style.muted_text)
    if node:
        label_y = y - _BRANCH_LABEL_RISE * zoom
        surface.draw_text(x, label_y, labeler.format_branch(node), width + 4 * zoom, 0.92 * zoom, style.text)
    if is_split:
        radius, y = TOGGLE_RADIUS * zoom, y + height + 2 * zoom
        surface.draw_rounded_box((x - radius, y - radius, 2 * radius, 2 * radius), radius, style.background, border, 1)
        strokes = np.array([[-1, 0, 1, 0], [0, -1, 0, 1]])[: 1 if chart.is_expanded[node] else 2]
        surface.draw_segments(strokes * radius / 2 + [x, y, x, y], style.muted_text, 1)
