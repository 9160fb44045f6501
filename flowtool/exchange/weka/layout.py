"""Conversion of Weka's step coordinates to positions for flowtool's larger nodes."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from itertools import pairwise
from typing import NamedTuple

from flowtool.engine.graph import Position
from flowtool.engine.layout import NODE_SPACING

NODE_SIZE = 172, 54
_MARGIN = 20
_MIN_COLUMN_SPACING = NODE_SIZE[0] + 44
_SCALE_RANGE = 1.4, 3.5
_GRID_CELL_WIDTH = 8


class RequestedPosition(NamedTuple):
    x: float
    y: float
    column_shift: int = 0
    """1 or -1 to put the node in a separate column to the right or left of `x`."""
    size: tuple[int, int] = NODE_SIZE


def compute_positions(
    requests: Mapping[Hashable, RequestedPosition], links: Iterable[tuple[str, str]]
) -> dict[Hashable, Position]:
    """Return a position for each request, preserving the left-to-right order.

    Gaps left by steps without a node are closed, and overlapping nodes are moved down.
    """
    link_widths = (requests[target].x - requests[source].x for source, target in links)
    min_link_width = min(
        (link_width for link_width in link_widths if link_width >= _MIN_COLUMN_SPACING / _SCALE_RANGE[1]),
        default=_MIN_COLUMN_SPACING,
    )
    scale = max(_SCALE_RANGE[0], _MIN_COLUMN_SPACING / min_link_width)
    columns = sorted({(request.x, request.column_shift) for request in requests.values()})
    x_by_column = dict.fromkeys(columns[:1], 0.0)
    for previous, current in pairwise(columns):
        spacing = min((current[0] - previous[0]) * scale, NODE_SPACING[0])
        x_by_column[current] = x_by_column[previous] + (_MIN_COLUMN_SPACING if current[1] or previous[1] else spacing)

    next_free_y, positions = defaultdict[int, float](lambda: float("-inf")), dict[Hashable, Position]()
    for key, request in sorted(requests.items(), key=lambda item: item[1].y):
        x = round(x_by_column[request.x, request.column_shift])
        cells = range(x // _GRID_CELL_WIDTH, (x + request.size[0] + _MARGIN) // _GRID_CELL_WIDTH + 1)
        y = round(max(request.y, *(next_free_y[cell] for cell in cells)))
        next_free_y.update(dict.fromkeys(cells, y + request.size[1] + _MARGIN))
        positions[key] = x, y
    return positions
