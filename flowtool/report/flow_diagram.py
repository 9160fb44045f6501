"""Layout of a flow's nodes and links as a diagram."""

from collections.abc import Mapping
from itertools import combinations
from typing import NamedTuple

from flowtool.data import truncate_text
from flowtool.engine import FlowGraph, Link, compute_layout
from flowtool.engine.graph import Position
from flowtool.engine.layout import NODE_SPACING
from flowtool.language import tr

NODE_WIDTH, NODE_HEIGHT = 172, 54
_MARGIN = 12
_MAX_WIDTH = 1250
"""A wider diagram would be scaled down until its text was illegible, so it is laid out vertically instead."""
_VERTICAL_SPACING = 190, 76


class NodeBox(NamedTuple):
    x: float
    y: float
    title: str
    caption: str
    step_number: int | None
    """The node's number in the list of settings, or None if it is not listed there."""
    is_clusterer: bool
    bypassed: bool


class FlowDiagram(NamedTuple):
    width: float
    height: float
    boxes: list[NodeBox]
    link_curves: list[list[int]]
    """The x and y of each of the four control points of a Bézier curve."""

    @classmethod
    def from_flow(cls, flow: FlowGraph, step_numbers: Mapping[str, int]) -> FlowDiagram:
        positions, is_vertical = _layout_nodes(flow)
        curves = [_compute_link_curve(flow, link, positions, is_vertical) for link in flow.links]
        corners = [
            *positions.values(),
            *((x + NODE_WIDTH, y + NODE_HEIGHT) for x, y in positions.values()),
            *map(_compute_bezier_midpoint, curves),
        ]
        left, top = (min(values) - _MARGIN for values in zip(*corners, strict=True))
        right, bottom = (max(values) + _MARGIN for values in zip(*corners, strict=True))
        boxes = []
        for node_id, (x, y) in positions.items():
            node, bypassed, position = flow[node_id], node_id in flow.bypassed, (round(x - left), round(y - top))
            title = truncate_text(flow.get_title(node_id), 19)
            caption = truncate_text(tr("bypassed") if bypassed else node.get_caption(), 23)
            is_clusterer = node.info.category == "Clusterers"  # not translated
            boxes.append(NodeBox(*position, title, caption, step_numbers.get(node_id), is_clusterer, bypassed))
        link_curves = [[round(value) for x, y in curve for value in (x - left, y - top)] for curve in curves]
        return cls(round(right - left), round(bottom - top), boxes, link_curves)


def _layout_nodes(flow: FlowGraph) -> tuple[dict[str, Position], bool]:
    """Return the node positions and whether the layout is vertical. The user's layout is kept if it fits a page."""

    def can_fit_page(positions: Mapping[str, Position]) -> bool:
        x_values = [x for x, _ in positions.values()]
        pairs = combinations(positions.values(), 2)
        are_disjoint = all(abs(a[0] - b[0]) >= NODE_WIDTH or abs(a[1] - b[1]) >= NODE_HEIGHT for a, b in pairs)
        return max(x_values) - min(x_values) + NODE_WIDTH <= _MAX_WIDTH and are_disjoint

    if can_fit_page(user_layout := {node_id: entry.position for node_id, entry in flow.nodes.items()}):
        return user_layout, False
    grid_layout = {
        node_id: (x / NODE_SPACING[0], y / NODE_SPACING[1]) for node_id, (x, y) in compute_layout(flow).items()
    }
    if can_fit_page(
        compact_layout := {
            node_id: (x * (NODE_WIDTH + 42), y * (NODE_HEIGHT + 20)) for node_id, (x, y) in grid_layout.items()
        }
    ):
        return compact_layout, False
    return {
        node_id: (y * _VERTICAL_SPACING[0], x * _VERTICAL_SPACING[1]) for node_id, (x, y) in grid_layout.items()
    }, True


def _compute_link_curve(
    flow: FlowGraph, link: Link, positions: Mapping[str, Position], is_vertical: bool
) -> list[Position]:
    """Return the four control points of a Bézier curve, detouring around a node that covers its midpoint."""
    (x1, y1), (x2, y2) = positions[link.source], positions[link.target]
    outputs, inputs = [*flow[link.source].outputs], [*flow[link.target].inputs]
    source_offset = (outputs.index(link.output) + 0.5) / len(outputs)
    target_offset = (inputs.index(link.input) + 0.5) / len(inputs)
    if is_vertical:
        x1 += NODE_WIDTH * (0.25 + source_offset / 2)
        y1 += NODE_HEIGHT
        x2 += NODE_WIDTH * (0.25 + target_offset / 2)
        dx, dy, detours = 0.0, 20.0, [(side * NODE_WIDTH * 0.8, 0.0) for side in (0, -1, 1)]
    else:
        x1, y1, y2 = x1 + NODE_WIDTH, y1 + NODE_HEIGHT * source_offset, y2 + NODE_HEIGHT * target_offset
        dx, dy, detours = min(max(20, (x2 - x1) / 2), 60), 0.0, [(0.0, side * NODE_HEIGHT * 1.2) for side in (0, -1, 1)]
    curves = [[(x1, y1), (x1 + dx + x, y1 + dy + y), (x2 - dx + x, y2 - dy + y), (x2, y2)] for x, y in detours]

    def is_unobstructed(curve: list[Position]) -> bool:
        x, y = _compute_bezier_midpoint(curve)
        return not any(0 < x - left < NODE_WIDTH and 0 < y - top < NODE_HEIGHT for left, top in positions.values())

    return next(filter(is_unobstructed, curves), curves[0])


def _compute_bezier_midpoint(curve: list[Position]) -> Position:
    x, y = ((a + 3 * b + 3 * c + d) / 8 for a, b, c, d in zip(*curve, strict=True))
    return x, y
