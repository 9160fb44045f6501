"""Position new nodes and link them automatically."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QPointF, QTimer

from flowtool.engine.layout import NODE_SPACING
from flowtool.language import tr
from flowtool.ui.canvas.node_item import NODE_RECT, PortRef
lazy from flowtool.engine import Flow, Link, Node, get_node_types, graph_edits
lazy from flowtool.ui.canvas.quick_add import QuickAddPopup
lazy from flowtool.ui.canvas.view import FlowCanvas

_NEIGHBOR_OFFSET = QPointF(NODE_SPACING[0] + 12, 0)
_WIRE_DROP_TOLERANCE = 44


class NodeInserter:
    def __init__(self, canvas: FlowCanvas) -> None:
        self._canvas, self._scene, self._document = canvas, canvas.flow_scene, canvas.document
        self.popup: QuickAddPopup | None = None

    def add_node(self, node: Node, center: QPointF | None = None) -> str:
        """Add `node` at `center`, inserting it into a wire there, and return its id.

        Without `center`, link it to the selected node or insert it into the selected wire.
        """
        if center is not None:
            if link := self.find_insertion_link(node, center):
                return self._insert_into_link(node, link, center)
            target = self._scene.selected_node_id
            is_downstream = target and self._scene.node_items[target].x() > center.x()
            return self._add_at_free_position(
                node, center - NODE_RECT.center(), self._make_source_to_target_linker(target if is_downstream else None)
            )
        links, selected_id = self._scene.selected_links, self._scene.selected_node_id
        if len(links) == 1 and graph_edits.find_insertion_ports(self._document.flow, node, links[0]):
            return self._insert_into_link(node, links[0], self._scene.wire_items[links[0]].label.pos())
        # The position depends on the links, so link the node in a trial flow first.
        add_links = (
            partial(graph_edits.link_to_upstream_node, after=selected_id)
            if selected_id and node.inputs
            else self._make_source_to_target_linker(selected_id)
        )
        node_id = self._document.flow.make_unique_id(node.info.type)
        trial_flow = add_links(self._document.flow.with_node(node_id, node), node_id)
        if source_positions := [
            self._scene.node_items[link.source].pos() for link in trial_flow.get_incoming_links(node_id)
        ]:
            position = max(source_positions, key=QPointF.x) + _NEIGHBOR_OFFSET
        elif selected_id and len(trial_flow.links) > len(self._document.flow.links):
            position = self._scene.node_items[selected_id].pos() - _NEIGHBOR_OFFSET
        else:
            position = self._canvas.mapToScene(40, min(self._canvas.height() // 3, 90))
        return self._add_at_free_position(node, position, add_links)

    def find_insertion_link(self, node_class: Node | type[Node], center: QPointF) -> Link | None:
        """Return a link near `center` into which a node of `node_class` can be inserted, or None."""
        nearby = self._scene.find_links_near(center, _WIRE_DROP_TOLERANCE)
        compatible = [
            link for link in nearby if graph_edits.find_insertion_ports(self._document.flow, node_class, link)
        ]
        closest = set(self._scene.find_links_near(center, _WIRE_DROP_TOLERANCE / 3)) if len(compatible) > 1 else ()
        return max(compatible, key=closest.__contains__, default=None)

    def open_quick_add(
        self, point: QPointF | None = None, loose_port: PortRef | None = None, initial_text: str = ""
    ) -> None:
        """Open the search popup with the node types compatible with `loose_port` or the wire at `point`, else all."""
        flow, node_classes = self._document.flow, [*get_node_types().values()]
        links = self._scene.selected_links if point is None else self._scene.find_links_near(point, 14)
        add_node: Callable[[Node], object] = (
            self.add_node if point is None else partial(self._add_and_link_to_nearby_node, point)
        )
        if loose_port and point is not None:
            node_classes = [
                node_class for node_class in node_classes if self._find_compatible_port(node_class, loose_port)
            ]
            add_node = partial(self._add_linked_to_dragged_port, loose_port, point)
        elif len(links) == 1:
            node_classes = [
                node_class
                for node_class in node_classes
                if graph_edits.find_insertion_ports(flow, node_class, links[0])
            ]
            add_node = partial(
                self._insert_into_link, link=links[0], center=point or self._scene.wire_items[links[0]].label.pos()
            )
        if point is None:
            selected_id = self._scene.selected_node_id
            point = (
                self._scene.node_items[selected_id].get_scene_rect().topRight() + QPointF(24, 0)
                if selected_id
                else None
            )
        self.close_popup()
        self.popup = QuickAddPopup(self._canvas, node_classes, partial(self._on_node_chosen, add_node))
        self.popup.destroyed.connect(partial(self._on_popup_destroyed, self.popup))
        default_position = self._canvas.rect().center() / 2
        self.popup.open_at(default_position if point is None else self._canvas.mapFromScene(point), initial_text)

    def _on_node_chosen(self, add_node: Callable[[Node], object], node: Node) -> None:
        add_node(node)
        if node.is_saver():  # a saver needs a file name first
            QTimer.singleShot(0, self._canvas, self._canvas.node_activated.emit)

    def close_popup(self) -> None:
        if self.popup:
            self.popup.dismiss()

    def _on_popup_destroyed(self, popup: QuickAddPopup) -> None:
        if self.popup is popup:
            self.popup = None

    def _make_source_to_target_linker(self, target: str | None) -> Callable[[Flow, str], Flow]:
        """Return a function that links a new node without inputs to `target`, if `target` needs its output."""

        def add_links(flow: Flow, node_id: str) -> Flow:
            link = (
                graph_edits.find_link_to_required_input(flow, node_id, target)
                if target and not flow[node_id].inputs
                else None
            )
            return flow.with_link(link) if link else flow

        return add_links

    def _add_and_link_to_nearby_node(self, point: QPointF, node: Node) -> None:
        """Add `node` after the nearest node left of `point`, or else before a node with a missing input."""
        flow = self._document.flow
        left_ids = [
            node_id for node_id, item in self._scene.node_items.items() if item.get_scene_rect().right() < point.x()
        ]
        left_ids.sort(
            key=lambda node_id: (self._scene.node_items[node_id].get_scene_rect().center() - point).manhattanLength()
        )
        if left_ids and node.inputs:
            self._add_at_free_position(
                node,
                point - QPointF(0, NODE_RECT.height() / 2),
                partial(graph_edits.link_to_upstream_node, after=left_ids[0]),
            )
        else:
            incomplete_ids = (
                node_id
                for node_id in flow.nodes
                if flow.describe_missing_input(node_id) and flow[node_id].inputs and node_id not in left_ids
            )
            self._add_at_free_position(
                node, point - NODE_RECT.center(), self._make_source_to_target_linker(next(incomplete_ids, None))
            )

    def _find_compatible_port(self, node_class: Node | type[Node], loose_port: PortRef) -> str | None:
        """Return the name of the first port of `node_class` that can link to `loose_port`, or None."""
        dragged_port = self._scene.node_items[loose_port.node_id].ports[loose_port]
        if loose_port.is_output:
            return next((name for name, port in node_class.inputs.items() if dragged_port.can_link_to(port)), None)
        return next((name for name, port in node_class.outputs.items() if port.can_link_to(dragged_port)), None)

    def _add_linked_to_dragged_port(self, loose_port: PortRef, point: QPointF, node: Node) -> None:
        port = self._find_compatible_port(node, loose_port) or ""

        def add_links(flow: Flow, node_id: str) -> Flow:
            if not loose_port.is_output:
                return flow.with_link(Link(node_id, port, loose_port.node_id, loose_port.port))
            linked_flow = flow.with_link(Link(loose_port.node_id, loose_port.port, node_id, port))
            return graph_edits.link_required_inputs(linked_flow, node_id, [loose_port.node_id])

        self._add_at_free_position(
            node, point - QPointF(0 if loose_port.is_output else NODE_RECT.width(), NODE_RECT.height() / 2), add_links
        )

    def _insert_into_link(self, node: Node, link: Link, center: QPointF) -> str:
        top_left = center - NODE_RECT.center()
        return self._add_link_and_select_node(
            node, (round(top_left.x()), round(top_left.y())), partial(graph_edits.insert_into_link, link=link)
        )

    def _add_at_free_position(self, node: Node, position: QPointF, add_links: Callable[[Flow, str], Flow]) -> str:
        return self._add_link_and_select_node(node, self._scene.find_free_position(position), add_links)

    def _add_link_and_select_node(
        self, node: Node, position: tuple[float, float], add_links: Callable[[Flow, str], Flow]
    ) -> str:
        old_flow, selected_id = self._document.flow, self._scene.selected_node_id
        node_id = old_flow.make_unique_id(node.info.type)
        flow = add_links(old_flow.with_node(node_id, node, position), node_id)
        self._document.apply_edit(tr("Add {title}", title=tr(node.info.title)), flow)
        # If the new node supplies the selected node's missing input, keep that node selected to show its results.
        completes = (
            selected_id
            and old_flow.describe_missing_input(selected_id)
            and not flow.describe_missing_input(selected_id)
            and not flow.describe_missing_input(node_id)
        )
        self._scene.set_selection([selected_id if selected_id and completes else node_id])
        self._canvas.setFocus()
        self._canvas.scroll_into_view(self._scene.node_items[node_id].get_scene_rect())
        return node_id
