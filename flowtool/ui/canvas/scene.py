"""The graphics scene that mirrors the document's flow. It holds no flow state of its own."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace

from PySide6.QtCore import QObject, QPointF, QRectF
from PySide6.QtWidgets import QGraphicsScene

from flowtool.engine import Flow, Link, get_output_presentation
from flowtool.engine.flow_schema import MAX_COORDINATE
from flowtool.engine.graph import Position
from flowtool.language import tr
from flowtool.ui.canvas.node_item import NODE_RECT, NodeItem, PortRef
from flowtool.ui.canvas.note_item import NoteItem
from flowtool.ui.canvas.wire_routing import find_lane
from flowtool.ui.document.document import Document
from flowtool.ui.document.run_controller import RunController
lazy from flowtool.ui.canvas.wire_item import WireItem

MovableItem = NodeItem | NoteItem
LOW_DETAIL_ZOOM = 0.58
"""The zoom below which wires are drawn thin and without labels."""
_MAX_ROUTED_NODE_COUNT = 200
"""In a larger flow wires go straight, since routing takes time in proportion to wires × nodes."""


def get_link_ports(link: Link) -> tuple[PortRef, PortRef]:
    return PortRef(link.source, link.output, True), PortRef(link.target, link.input, False)


class FlowScene(QGraphicsScene):
    def __init__(self, document: Document, run_controller: RunController, parent: QObject) -> None:
        super().__init__(-MAX_COORDINATE, -MAX_COORDINATE, 2 * MAX_COORDINATE, 2 * MAX_COORDINATE, parent)
        # Qt's BSP index crashes on items whose bounds change. Python must keep a reference to every item.
        self.setItemIndexMethod(QGraphicsScene.ItemIndexMethod.NoIndex)
        self.node_items: dict[str, NodeItem] = {}
        self.wire_items: dict[Link, WireItem] = {}
        self.note_items: list[NoteItem] = []
        self._links_by_node: dict[str, list[Link]] = {}
        self._lanes: dict[Link, QRectF] = {}
        self._routed_positions: dict[str, Position] = {}
        self.zoom = 1.0
        self._document, self._run_controller = document, run_controller
        document.flow_replaced.connect(self._sync_with_flow)
        run_controller.changed.connect(self._update_statuses_and_wire_labels)
        run_controller.progress_changed.connect(self._update_node_state)
        self._sync_with_flow()

    @property
    def movable_items(self) -> list[MovableItem]:
        return [*self.node_items.values(), *self.note_items]

    @property
    def selected_node_ids(self) -> list[str]:
        return [node_id for node_id, item in self.node_items.items() if item.isSelected()]

    @property
    def selected_node_id(self) -> str | None:
        """The id of the selected node, or None unless exactly one is selected."""
        selected = self.selected_node_ids
        return selected[0] if len(selected) == 1 else None

    @property
    def selected_links(self) -> list[Link]:
        return [link for link, wire in self.wire_items.items() if wire.highlighted]

    @property
    def selected_note_indices(self) -> list[int]:
        return [index for index, item in enumerate(self.note_items) if item.isSelected()]

    def set_selection(
        self, node_ids: Iterable[str] = (), note_indices: Iterable[int] = (), links: Collection[Link] = ()
    ) -> None:
        self.blockSignals(True)
        self.clearSelection()
        for item in [
            *(self.node_items[node_id] for node_id in node_ids if node_id in self.node_items),
            *(self.note_items[index] for index in note_indices if index < len(self.note_items)),
        ]:
            item.setSelected(True)
        self.highlight_links(links)
        self.blockSignals(False)
        self.selectionChanged.emit()

    def select_all(self) -> None:
        self.set_selection(self.node_items, range(len(self.note_items)))

    def highlight_links(self, links: Collection[Link]) -> None:
        for link, wire in self.wire_items.items():
            wire.set_highlighted(link in links)

    def to_flow(self) -> Flow:
        """Return the document's flow with the items' current positions and note widths."""
        positions = {
            node_id: (round(item.x()), round(item.y()))
            for node_id, item in self.node_items.items()
            if self._has_moved(item)
        }
        return replace(
            self._document.flow.with_positions(positions), notes=tuple(item.to_note() for item in self.note_items)
        )

    def _has_moved(self, item: NodeItem) -> bool:
        return item.pos().toTuple() != self._document.flow.nodes[item.node_id].position

    def find_node_at(self, point: QPointF) -> NodeItem | None:
        return next((item for item in self.items(point) if isinstance(item, NodeItem)), None)

    def find_movable_item_at(self, point: QPointF) -> MovableItem | None:
        return next((item for item in self.items(point) if isinstance(item, NodeItem | NoteItem)), None)

    def find_links_near(self, point: QPointF, tolerance: float) -> list[Link]:
        return [link for link, wire in self.wire_items.items() if wire.is_near(point, tolerance)]

    def compute_bounds(self, items: Iterable[MovableItem] | None = None) -> QRectF:
        bounds = QRectF()
        for item in self.movable_items if items is None else items:
            bounds |= item.get_scene_rect()
        return bounds

    def find_free_position(self, preferred: QPointF, size: QRectF = NODE_RECT) -> Position:
        """Return `preferred`, or the first position below it where a rectangle of `size` overlaps no item."""
        candidate = size.translated(preferred - size.topLeft())
        for item_rect in sorted((item.get_scene_rect() for item in self.movable_items), key=QRectF.top):
            if candidate.adjusted(-10, -24, 10, 24).intersects(item_rect):
                candidate.moveTop(item_rect.bottom() + 32)
        return round(candidate.x()), round(candidate.y())

    def has_links(self, node_id: str) -> bool:
        return bool(self._links_by_node.get(node_id))

    def redraw(self) -> None:
        """Repaint all items, as after a theme change."""
        for item in [*self.movable_items, *self.wire_items.values()]:
            item.redraw()

    def invalidate_pixmaps(self) -> None:
        """Render the cached pixmaps again at the current zoom. Zooming only scales them."""
        for item in [*self.movable_items, *(wire.label for wire in self.wire_items.values())]:
            item.redraw()

    def set_zoom(self, zoom: float) -> None:
        old_zoom, self.zoom = self.zoom, zoom
        if (zoom < LOW_DETAIL_ZOOM) != (old_zoom < LOW_DETAIL_ZOOM):
            for wire in self.wire_items.values():
                wire.set_low_detail(zoom < LOW_DETAIL_ZOOM)

    def update_wires(self, node_ids: Iterable[str]) -> None:
        self._route_wires({link for node_id in node_ids for link in self._links_by_node.get(node_id, ())})

    def _route_wires(self, links: Collection[Link]) -> None:
        self._lanes = {
            link: lane for link, lane in self._lanes.items() if link in self.wire_items and link not in links
        }
        node_rects: list[QRectF] = []
        for link in sorted(links):
            source_port, target_port = get_link_ports(link)
            start = self.node_items[link.source].get_port_position(source_port)
            end = self.node_items[link.target].get_port_position(target_port)
            if abs(end.x() - start.x()) > NODE_RECT.width() and len(self.node_items) <= _MAX_ROUTED_NODE_COUNT:
                node_rects = node_rects or [item.get_scene_rect() for item in self.node_items.values()]
                # Wires from one output may share a lane, since they carry the same value.
                other_lanes = [lane for other, lane in self._lanes.items() if other[:2] != link[:2]]
                if (lane := find_lane(start, end, node_rects, other_lanes)) is not None:
                    self._lanes[link] = lane
            self.wire_items[link].set_endpoints(start, end, self._lanes.get(link))

    def _sync_with_flow(self) -> None:
        flow = self._document.flow
        old_selection = (self.selected_node_ids, self.selected_links, self.selected_note_indices)
        self.blockSignals(True)
        moved_ids, any_removed = self._sync_nodes(flow)
        self.update_wires(moved_ids | self._sync_links(flow))
        # A node that is moved, added or removed can be in the way of any wire. A dragged item has already moved.
        positions = {node_id: entry.position for node_id, entry in flow.nodes.items()}
        if positions != self._routed_positions and len(positions) <= _MAX_ROUTED_NODE_COUNT:
            self._route_wires(self.wire_items.keys())
        self._routed_positions = positions
        while len(self.note_items) > len(flow.notes):
            self.removeItem(self.note_items.pop())
        while len(self.note_items) < len(flow.notes):
            self.note_items.append(NoteItem())
            self.addItem(self.note_items[-1])
        for item, note in zip(self.note_items, flow.notes, strict=True):
            item.set_note(note)
        self.blockSignals(False)
        self._update_statuses_and_wire_labels()
        if any_removed or old_selection != (self.selected_node_ids, self.selected_links, self.selected_note_indices):
            self.selectionChanged.emit()

    def _sync_nodes(self, flow: Flow) -> tuple[set[str], bool]:
        """Update the node items. Return the ids of the new or moved nodes, and whether any item was removed."""
        removed_ids = [
            node_id
            for node_id, item in self.node_items.items()
            if node_id not in flow.nodes or not item.has_same_type_and_ports(flow[node_id])
        ]
        # An item is replaced when a parameter changes its ports, and must stay selected for the inspector.
        reselected_ids = {
            node_id
            for node_id in removed_ids
            if node_id in flow.nodes
            and self.node_items[node_id].isSelected()
            and self.node_items[node_id].node.info == flow[node_id].info
        }
        for node_id in removed_ids:
            self.removeItem(self.node_items.pop(node_id))
        moved_ids = set()
        for node_id, (node, position) in flow.nodes.items():
            if is_new := node_id not in self.node_items:
                self.node_items[node_id] = NodeItem(node_id, node)
                self.addItem(self.node_items[node_id])
                self.node_items[node_id].setSelected(node_id in reselected_ids)
            if is_new or self._has_moved(self.node_items[node_id]):
                self.node_items[node_id].setPos(*position)
                moved_ids.add(node_id)
        return moved_ids, len(removed_ids) > len(reselected_ids)

    def _sync_links(self, flow: Flow) -> set[str]:
        """Update the wire items. Return the ids of the target nodes of new links."""
        for link in self.wire_items.keys() - set(flow.links):
            self.removeItem(self.wire_items[link].label)
            self.removeItem(self.wire_items.pop(link))
        self._links_by_node, target_ids = defaultdict(list), set()
        for link in flow.links:
            self._links_by_node[link.source].append(link)
            self._links_by_node[link.target].append(link)
            if link not in self.wire_items:
                wire = self.wire_items[link] = WireItem()
                wire.set_low_detail(self.zoom < LOW_DETAIL_ZOOM)
                self.addItem(wire)
                self.addItem(wire.label)
                target_ids.add(link.target)
        return target_ids

    def _update_node_state(self, node_id: str) -> None:
        flow = self._document.flow
        if node_id in self.node_items and node_id in flow.nodes:
            status = self._run_controller.get_status(node_id)
            self.node_items[node_id].set_state(flow[node_id], flow.get_title(node_id), node_id in flow.bypassed, status)

    def _update_statuses_and_wire_labels(self) -> None:
        for node_id in self.node_items:
            self._update_node_state(node_id)
        for link, wire in self.wire_items.items():
            status = self.node_items[link.source].status
            output = status.result.outputs.get(link.output) if status.result and status.is_result_up_to_date else None
            wire.set_text(
                "" if output is None else getattr(output, "shape_text", tr(get_output_presentation(type(output)).name))
            )
