"""The canvas widget, which handles mouse, keyboard and drop events."""

from pathlib import Path

from PySide6.QtCore import QEvent, QPoint, QPointF, Qt, QTimer, Signal
from PySide6.QtGui import (
    QContextMenuEvent,
    QDragEnterEvent,
    QDragLeaveEvent,
    QDragMoveEvent,
    QDropEvent,
    QFocusEvent,
    QKeyEvent,
    QMouseEvent,
    QResizeEvent,
)
from PySide6.QtWidgets import QGraphicsView

from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.ui.canvas.node_insertion import NodeInserter
from flowtool.ui.canvas.node_item import NODE_RECT, NodeItem
from flowtool.ui.canvas.scene import FlowScene
from flowtool.ui.canvas.selection_commands import SelectionEditCommands
from flowtool.ui.canvas.subflow_commands import SubflowCommands
from flowtool.ui.canvas.zoomable_view import ZoomableView
from flowtool.ui.document.document import Document
from flowtool.ui.panels.palette import NODE_MIME_TYPE
from flowtool.ui.panels.welcome import WelcomeView
from flowtool.ui.widgets import notify_screen_reader
lazy from flowtool.engine import Link, Node, get_node_types, graph_edits, node
lazy from flowtool.ui.canvas.keyboard_navigation import ARROW_DIRECTIONS, select_adjacent_item
lazy from flowtool.ui.canvas.link_drag import LinkDrag, find_port_at

_SHIFT = Qt.KeyboardModifier.ShiftModifier
_CONTROL = Qt.KeyboardModifier.ControlModifier
_KEYBOARD_MOVE_STEP = 10
_WIRE_HIT_TOLERANCE = 14


class FlowCanvas(ZoomableView):
    file_dropped = Signal(object, object)
    node_activated = Signal()
    context_menu_requested = Signal(object)
    """Emitted with the position in widget coordinates."""

    def __init__(self, document: Document, scene: FlowScene) -> None:
        super().__init__(scene)
        self.document, self.flow_scene = document, scene
        self.node_inserter, self.selection_editor = NodeInserter(self), SelectionEditCommands(self)
        self.subflow_commands = SubflowCommands(self)
        self._link_drag: LinkDrag | None = None
        self._last_pan_position: QPoint | None = None
        self._has_panned = self._space_pressed = False
        self.setAccessibleName(tr("Flow canvas"))
        self.setDragMode(QGraphicsView.DragMode.RubberBandDrag)
        self.setAcceptDrops(True)
        self.setMouseTracking(True)
        self.welcome_view = WelcomeView(self.viewport())  # drops propagate only from the viewport's children
        self.welcome_view.setVisible(document.is_empty)
        document.changed.connect(self._on_flow_changed)
        scene.selectionChanged.connect(self._update_accessible_description)
        self.viewport_changed.connect(self.selection_editor.inline_editor.commit)

    def add_node(self, node: Node, center: QPointF | None = None) -> str:
        return self.node_inserter.add_node(node, center)

    def _on_flow_changed(self) -> None:
        self._clear_link_drag()
        self.node_inserter.close_popup()
        self.selection_editor.inline_editor.cancel()
        self.toast.hide()
        self.auto_fit = False
        self.welcome_view.setVisible(self.document.is_empty)

    def _update_accessible_description(self) -> None:
        """Expose the selected item as the accessible description, since screen readers cannot see graphics items."""
        node_id, notes = self._scene.selected_node_id, self._scene.selected_note_indices
        text = self._scene.node_items[node_id].format_description(". ") if node_id else ""
        self.setAccessibleDescription(text or (self._scene.note_items[notes[0]].text if notes else ""))
        notify_screen_reader(self, self.accessibleDescription())

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self.welcome_view.setGeometry(self.viewport().rect())

    def scrollContentsBy(self, dx: int, dy: int) -> None:
        super().scrollContentsBy(dx, dy)
        self.welcome_view.move(0, 0)

    def _get_scene_position(self, event: QMouseEvent | QDropEvent) -> QPointF:
        return self.mapToScene(event.position().toPoint())

    def _find_link_at(self, point: QPointF) -> Link | None:
        links = (
            []
            if self._scene.find_node_at(point)
            else self._scene.find_links_near(point, _WIRE_HIT_TOLERANCE / min(1, self.zoom_factor))
        )
        return links[-1] if links else None

    def mousePressEvent(self, event: QMouseEvent) -> None:
        point, scene = self._get_scene_position(event), self._scene
        extend = bool(event.modifiers() & (_SHIFT | _CONTROL))
        self._clear_link_drag()
        self.auto_fit = False  # a click may resize the panels, which must not move the nodes
        if event.button() != Qt.MouseButton.LeftButton or self._space_pressed:
            self._last_pan_position, self._has_panned = event.position().toPoint(), False
        elif port_ref := find_port_at(scene, point):
            self._link_drag = LinkDrag(scene, self.document.flow, port_ref)
            self._link_drag.drag_to(point)
        elif link := self._find_link_at(point):
            if not extend:
                scene.set_selection()
            scene.set_selection(scene.selected_node_ids, scene.selected_note_indices, {link} ^ {*scene.selected_links})
        else:
            if extend:
                event.setModifiers(_CONTROL)
            elif scene.selected_links:
                scene.set_selection(scene.selected_node_ids, scene.selected_note_indices)
            super().mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        position = event.position().toPoint()
        if self._last_pan_position is not None:
            self.pan_by(position - self._last_pan_position)
            self._has_panned = self._has_panned or position != self._last_pan_position
            self._last_pan_position = position
            self.viewport().setCursor(Qt.CursorShape.ClosedHandCursor)
        elif self._link_drag:
            self._link_drag.drag_to(self.mapToScene(position))
        else:
            on_port = not event.buttons() and find_port_at(self._scene, self.mapToScene(position))
            self.viewport().setCursor(Qt.CursorShape.CrossCursor if on_port else Qt.CursorShape.ArrowCursor)
            super().mouseMoveEvent(event)
            if event.buttons() and self._scene.mouseGrabberItem():
                self._scene.update_wires(self._scene.selected_node_ids)
                self._scene.highlight_links([link] if (link := self._find_link_for_node_insertion()) else [])

    def _find_link_for_node_insertion(self) -> Link | None:
        """Return the link that the dragged node would be inserted into. Only an unlinked node can be inserted."""
        item = self._scene.mouseGrabberItem()
        if (
            not isinstance(item, NodeItem)
            or len(self._scene.selectedItems()) > 1
            or self._scene.has_links(item.node_id)
        ):
            return None
        return (
            self.node_inserter.find_insertion_link(item.node, item.get_scene_rect().center())
            if isinstance(item.node, Node)
            else None
        )

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._last_pan_position is not None:
            self._last_pan_position = None
            self.viewport().unsetCursor()
            if event.button() == Qt.MouseButton.RightButton and not self._has_panned:
                self._request_context_menu(event.position().toPoint())
        elif self._link_drag:
            self._finish_link_drag(self._link_drag, self._get_scene_position(event))
        else:
            if event.modifiers() & _SHIFT:
                event.setModifiers(_CONTROL)  # both add to the selection
            flow, link, node_id = (
                self._scene.to_flow(),
                self._find_link_for_node_insertion(),
                self._scene.selected_node_id,
            )
            super().mouseReleaseEvent(event)
            if link and node_id and flow != self.document.flow:
                self.document.apply_edit(tr("Insert into a Wire"), graph_edits.insert_into_link(flow, node_id, link))
            else:
                self.document.apply_edit(tr("Move"), flow)

    def _finish_link_drag(self, link_drag: LinkDrag, point: QPointF) -> None:
        loose_port = link_drag.get_anchor_port_if_dropped_on_canvas(point)
        self._clear_link_drag()
        if loose_port:
            self.node_inserter.open_quick_add(point, loose_port)
            return
        try:
            flow = link_drag.compute_flow_after_drop(point)
            self.document.apply_edit(
                tr("Unwire") if len(flow.links) < len(self.document.flow.links) else tr("Wire"), flow
            )
        except FlowtoolError as error:
            self.show_toast(str(error))

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        point = self._get_scene_position(event)
        item = self._scene.find_movable_item_at(point)
        if event.button() != Qt.MouseButton.LeftButton or find_port_at(self._scene, point) or event.modifiers():
            self.mousePressEvent(event)
        elif item is None:
            self.node_inserter.open_quick_add(point)
        else:
            QTimer.singleShot(0, self, self._edit_selected_node_or_note)

    def _edit_selected_node_or_note(self) -> None:
        if not self.subflow_commands.open_selected():
            self.node_activated.emit() if self._scene.selected_node_id else self.selection_editor.rename()

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        # A right click opens the menu on release, since dragging with the right button pans.
        if event.reason() != QContextMenuEvent.Reason.Mouse:
            self.context_menu_requested.emit(self.get_selection_center())

    def get_selection_center(self) -> QPoint:
        items = [item for item in self._scene.movable_items if item.isSelected()]
        return self.mapFromScene(self._scene.compute_bounds(items).center()) if items else self.rect().center()

    def _request_context_menu(self, position: QPoint) -> None:
        point, scene = self.mapToScene(position), self._scene
        item, link = scene.find_movable_item_at(point), self._find_link_at(point)
        if link or not (item and item.isSelected()):
            scene.set_selection(links=[link] if link else [])
            if item and not link:
                item.setSelected(True)
        self.context_menu_requested.emit(position)

    def _clear_link_drag(self) -> None:
        if self._link_drag:
            self._link_drag.clear()
            self._link_drag = None

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, text, control_pressed = event.key(), event.text(), event.modifiers() & _CONTROL
        if key == Qt.Key.Key_Space:
            self._space_pressed = True
        elif key == Qt.Key.Key_Escape:
            self._clear_link_drag() if self._link_drag else self._scene.set_selection()
        elif key in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._edit_selected_node_or_note()
        elif key in ARROW_DIRECTIONS and control_pressed:
            self.selection_editor.move_selection(
                *(_KEYBOARD_MOVE_STEP * component for component in ARROW_DIRECTIONS[key])
            )
        elif key in ARROW_DIRECTIONS:
            if item := select_adjacent_item(
                self._scene, ARROW_DIRECTIONS[key], extend=bool(event.modifiers() & _SHIFT)
            ):
                self.scroll_into_view(item.get_scene_rect())
        elif text.isalpha() and not control_pressed and not event.modifiers() & Qt.KeyboardModifier.AltModifier:
            self.node_inserter.open_quick_add(initial_text=text)
        else:
            event.ignore()

    def keyReleaseEvent(self, event: QKeyEvent) -> None:
        self._space_pressed = self._space_pressed and event.isAutoRepeat()

    def focusOutEvent(self, event: QFocusEvent) -> None:
        self._space_pressed = False
        super().focusOutEvent(event)

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.DevicePixelRatioChange:
            self._scene.redraw()
        return super().event(event)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        self.dragMoveEvent(event)

    def dragMoveEvent(self, event: QDragMoveEvent) -> None:
        mime_data = event.mimeData()
        node_class = get_node_types().get(mime_data.data(NODE_MIME_TYPE).toStdString())
        event.setDropAction(Qt.DropAction.CopyAction)  # a move would let the file manager delete the file
        event.setAccepted(bool(node_class) or any(url.isLocalFile() for url in mime_data.urls()))
        self._scene.highlight_links(
            [link]
            if node_class
            and (link := self.node_inserter.find_insertion_link(node_class, self._get_scene_position(event)))
            else []
        )

    def dragLeaveEvent(self, event: QDragLeaveEvent) -> None:
        self._scene.highlight_links([])
        event.accept()

    def dropEvent(self, event: QDropEvent) -> None:
        mime_data, point = event.mimeData(), self._get_scene_position(event)
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()
        if mime_data.hasFormat(NODE_MIME_TYPE):
            self.add_node(node(mime_data.data(NODE_MIME_TYPE).toStdString()), point)
        for index, url in enumerate(url for url in mime_data.urls() if url.isLocalFile()):
            self.file_dropped.emit(Path(url.toLocalFile()), point + QPointF(0, index * (NODE_RECT.height() + 30)))
