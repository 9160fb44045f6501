"""The paths of wires: a curve between two ports, or a detour along a horizontal lane past the nodes in between."""

from collections.abc import Iterable, Sequence

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QPainterPath, QPainterPathStroker

_NODE_MARGINS = -8, -10, 8, 20
"""The clearance around a node, for its ports, its badge and its status text."""
_LANE_SPACING = 6
_U_TURN_OFFSET = QPointF(28, 0)


def create_wire_path(start: QPointF, end: QPointF, lane: QRectF | None = None) -> QPainterPath:
    path = QPainterPath(start)
    if lane is not None and end.x() < start.x():  # two U-turns, with the lane in between
        path.cubicTo(start + _U_TURN_OFFSET, lane.topRight() + _U_TURN_OFFSET, lane.topRight())
        path.lineTo(lane.topLeft())
        path.cubicTo(lane.topLeft() - _U_TURN_OFFSET, end - _U_TURN_OFFSET, end)
        return path
    if lane is not None:
        _add_curve(path, lane.topLeft())
        path.lineTo(lane.topRight())
    _add_curve(path, end)
    return path


def _add_curve(path: QPainterPath, end: QPointF) -> None:
    start = path.currentPosition()
    dx = end.x() - start.x()
    control_offset = QPointF(max(dx / 2, min(140, 36 - dx / 2), min(30, abs(dx))), 0)
    path.cubicTo(start + control_offset, end - control_offset, end)


def find_lane(
    start: QPointF, end: QPointF, node_rects: Iterable[QRectF], other_lanes: Sequence[QRectF]
) -> QRectF | None:
    """Return the free horizontal segment with the shortest detour, or None if the direct curve crosses no node.

    A lane is a rectangle without height. It keeps clear of `other_lanes`, so that two wires do not merge.
    """
    if end.x() < start.x():  # a backward wire passes its own nodes too
        rects = [rect for rect in node_rects if end.x() < rect.right() and rect.left() < start.x()]
    else:
        rects = [rect for rect in node_rects if start.x() < rect.left() and rect.right() < end.x()]
    outline = QPainterPathStroker().createStroke(create_wire_path(start, end)) if rects else QPainterPath()
    if not any(outline.intersects(rect.adjusted(-4, -4, 4, 4)) for rect in rects):
        return None
    obstacles = [rect.adjusted(*_NODE_MARGINS) for rect in rects]
    left, right = min(map(QRectF.left, obstacles)), max(map(QRectF.right, obstacles))
    if end.x() < start.x():
        left, right = end.x(), start.x()
    intervals = [(rect.top(), rect.bottom()) for rect in obstacles] + [
        (lane.top() - _LANE_SPACING, lane.top() + _LANE_SPACING)
        for lane in other_lanes
        if lane.left() < right and left < lane.right()
    ]
    candidates = sorted(
        (start.y(), end.y(), *(y for interval in intervals for y in interval)),
        key=lambda y: abs(y - start.y()) + abs(y - end.y()),
    )
    y = next(y for y in candidates if not any(top < y < bottom for top, bottom in intervals))
    return QRectF(left, y, right - left, 0)
