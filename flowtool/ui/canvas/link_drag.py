"""Create or move a link by dragging between ports."""

from PySide6.QtCore import QPointF

from flowtool.engine import Flow, Link
from flowtool.errors import FlowtoolError
from flowtool.language import mark_translatable, tr
from flowtool.ui.canvas.node_item import PORT_HIT_RADIUS, PortRef
from flowtool.ui.canvas.scene import FlowScene, get_link_ports
from flowtool.ui.canvas.wire_item import WireItem


def find_port_at(scene: FlowScene, point: QPointF) -> PortRef | None:
    item = scene.find_node_at(point)
    nearby = [port for port in item.ports if item.measure_port_distance(port, point) <= PORT_HIT_RADIUS] if item else []
    return min(nearby, key=lambda port: item.measure_port_distance(port, point)) if item and nearby else None


class LinkDrag:
    """One drag, from the press on a port to the release. Dragging from a linked input detaches its link."""

    def __init__(self, scene: FlowScene, flow: Flow, pressed_port: PortRef) -> None:
        self._scene, self._flow, self._anchor_port = scene, flow, pressed_port
        incoming = [link for link in flow.links if get_link_ports(link)[1] == pressed_port]
        self._detached_link = (
            incoming[0] if incoming and not scene.node_items[pressed_port.node_id].ports[pressed_port].many else None
        )
        if self._detached_link:
            self._anchor_port = get_link_ports(self._detached_link)[0]
            scene.wire_items[self._detached_link].hide()
            scene.wire_items[self._detached_link].label.hide()
        excluded_ids = flow.find_reachable(self._anchor_port.node_id, upstream=self._anchor_port.is_output)
        self._compatible_ports = {
            port
            for node_id, item in scene.node_items.items()
            for port in item.ports
            if node_id not in excluded_ids
            and port.is_output != self._anchor_port.is_output
            and self._is_compatible(port)
        }
        for item in scene.node_items.values():
            item.highlight_ports(self._compatible_ports)
        self._preview_wire = WireItem()
        scene.addItem(self._preview_wire)

    def _make_link(self, port: PortRef) -> Link:
        source, target = (self._anchor_port, port) if self._anchor_port.is_output else (port, self._anchor_port)
        return Link(source.node_id, source.port, target.node_id, target.port)

    def _is_compatible(self, port: PortRef) -> bool:
        link = self._make_link(port)
        return self._flow[link.source].outputs[link.output].can_link_to(self._flow[link.target].inputs[link.input])

    def _find_best_port_of_node_at(self, point: QPointF) -> PortRef | None:
        """Return the nearest compatible port of the node at `point`, or else the best port to report an error for."""
        item = self._scene.find_node_at(point)
        if item is None or not item.ports:
            return None
        from_output = self._anchor_port.is_output
        return min(
            item.ports,
            key=lambda port: (
                port not in self._compatible_ports,
                port.is_output == from_output,
                item.measure_port_distance(port, point),
            ),
        )

    def drag_to(self, point: QPointF) -> None:
        port = self._find_best_port_of_node_at(point)
        free_end = (
            self._scene.node_items[port.node_id].get_port_position(port)
            if port and port in self._compatible_ports
            else point
        )
        anchor = self._scene.node_items[self._anchor_port.node_id].get_port_position(self._anchor_port)
        self._preview_wire.set_endpoints(*((anchor, free_end) if self._anchor_port.is_output else (free_end, anchor)))

    def get_anchor_port_if_dropped_on_canvas(self, point: QPointF) -> PortRef | None:
        """Return the anchor port if a new link is released over no node, or else None."""
        return None if self._detached_link or self._scene.find_node_at(point) else self._anchor_port

    def compute_flow_after_drop(self, point: QPointF) -> Flow:
        """Return the flow after a drop at `point`. Raise FlowtoolError if the link is invalid."""
        port = self._find_best_port_of_node_at(point)
        if port and self._make_link(port) == self._detached_link:
            return self._flow
        flow = self._flow.without(links=[self._detached_link] if self._detached_link else [])
        if port is None:
            return flow
        if find_port_at(self._scene, point) == self._anchor_port:
            return self._flow
        if port.is_output == self._anchor_port.is_output:
            message = (
                mark_translatable("{title} has no input.")
                if port.is_output
                else mark_translatable("{title} has no output.")
            )
            raise FlowtoolError(tr(message, title=flow.get_title(port.node_id)))
        return flow.with_link(self._make_link(port))

    def clear(self) -> None:
        self._scene.removeItem(self._preview_wire)
        for item in self._scene.node_items.values():
            item.highlight_ports(None)
        if self._detached_link and self._detached_link in self._scene.wire_items:
            self._scene.wire_items[self._detached_link].show()
            self._scene.wire_items[self._detached_link].redraw()
