"""The Edit menu's operations on the canvas selection."""

import json
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtWidgets import QApplication

from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.ui.canvas.cached_item import get_canvas_font
from flowtool.ui.canvas.inline_editor import InlineEditor
from flowtool.ui.canvas.node_item import NODE_RECT
from flowtool.ui.canvas.note_item import NOTE_FONT_SIZE
from flowtool.utils.json_validation import prefix_errors
lazy from flowtool.engine import Flow, Note, compute_layout, flow_file, flow_schema, graph_edits
lazy from flowtool.ui.canvas.view import FlowCanvas

_MAX_TITLE_LENGTH = 100


class SelectionEditCommands:
    def __init__(self, canvas: FlowCanvas) -> None:
        self._canvas, self._scene, self._document = canvas, canvas.flow_scene, canvas.document
        self.inline_editor = InlineEditor(canvas)

    def _extract_selected_subflow(self) -> Flow:
        return graph_edits.extract_subflow(
            self._document.flow, self._scene.selected_node_ids, self._scene.selected_note_indices
        )

    def copy(self) -> None:
        """Copy the selection as flow file JSON, which can be pasted into another window or any text field."""
        subflow = self._extract_selected_subflow()
        if subflow.nodes or subflow.notes:
            QApplication.clipboard().setText(flow_file.encode_json(flow_file.serialize_flow(subflow, None)).decode())

    def cut(self) -> None:
        self.copy()
        self.delete()

    def paste(self, point: QPointF | None = None) -> None:
        text = QApplication.clipboard().text()
        try:
            if len(text) > flow_file.MAX_FILE_BYTES or flow_schema.FLOW_FORMAT.name not in text:
                raise ValueError
            with prefix_errors(tr("The clipboard")):
                subflow = Flow.from_document(json.loads(text), self._document.directory or Path.cwd())
        except ValueError, RecursionError:
            self._canvas.show_toast(tr("The clipboard contains no nodes. Select some and copy them first."))
        except FlowtoolError as error:
            self._canvas.show_toast(str(error))
        else:
            self._insert_subflow(tr("Paste"), subflow, point)

    def duplicate(self) -> None:
        """Duplicate the selection with its incoming links, so that different parameters can be compared."""
        self._insert_subflow(tr("Duplicate"), self._extract_selected_subflow(), copy_input_links=True)

    def _insert_subflow(
        self, undo_text: str, subflow: Flow, point: QPointF | None = None, copy_input_links: bool = False
    ) -> None:
        old_flow, bounds = self._document.flow, QRectF()
        if (
            max(len(old_flow.nodes) + len(subflow.nodes), len(old_flow.notes) + len(subflow.notes))
            > flow_schema.MAX_NODES
        ):
            self._canvas.show_toast(tr("A flow can have at most {maximum:,} nodes.", maximum=flow_schema.MAX_NODES))
            return
        for position in [*(entry.position for entry in subflow.nodes.values()), *(n.position for n in subflow.notes)]:
            bounds |= NODE_RECT.translated(*position)
        if bounds.isEmpty():
            return
        if point is None:
            visible_rect = self._canvas.get_visible_rect()
            point = bounds.topLeft() if visible_rect.intersects(bounds) else visible_rect.topLeft() + QPointF(40, 40)
        x, y = self._scene.find_free_position(point, bounds)
        flow, new_ids = graph_edits.paste_subflow(old_flow, subflow, (x - bounds.x(), y - bounds.y()))
        if copy_input_links:
            input_links = [link for link in old_flow.links if link.target in new_ids and link.source not in new_ids]
            flow = replace(
                flow, links=(*flow.links, *(link._replace(target=new_ids[link.target]) for link in input_links))
            )
        self._document.apply_edit(undo_text, flow)
        self._scene.set_selection(new_ids.values(), range(len(old_flow.notes), len(flow.notes)))
        bounds.moveTo(x, y)
        self._canvas.scroll_into_view(bounds)

    def delete(self) -> None:
        scene = self._scene
        node_ids, links, notes = scene.selected_node_ids, scene.selected_links, scene.selected_note_indices
        scene.set_selection()
        self._document.delete_items(node_ids, links, notes)

    def get_bypassable_nodes(self) -> list[str]:
        flow = self._document.flow
        return [
            node_id for node_id in self._scene.selected_node_ids if node_id in flow.bypassed or flow.can_bypass(node_id)
        ]

    def toggle_bypass(self) -> None:
        flow, node_ids = self._document.flow, self.get_bypassable_nodes()
        should_bypass = not flow.bypassed.issuperset(node_ids)
        bypassed = flow.bypassed.union(node_ids) if should_bypass else flow.bypassed.difference(node_ids)
        self._document.apply_edit(tr("Bypass"), replace(flow, bypassed=bypassed))

    def rename(self) -> None:
        """Open the inline editor on the selected node's title or the selected note's text."""
        if node_id := self._scene.selected_node_id:
            rect = self._scene.node_items[node_id].get_scene_rect().adjusted(4, 0, -4, 0)
            self._open_inline_editor(
                rect, self._document.flow.get_title(node_id), True, partial(self._set_node_title, node_id)
            )
        elif len(notes := self._scene.selected_note_indices) == 1:
            item = self._scene.note_items[notes[0]]
            self._open_inline_editor(
                item.get_scene_rect(), item.text, False, partial(self._set_note_text, notes[0], item.note)
            )

    def add_note(self, point: QPointF | None = None) -> None:
        note = Note(
            "", self._scene.find_free_position(point or self._canvas.get_visible_rect().topLeft() + QPointF(30, 24))
        )
        rect = QRectF(*note.position, note.width, 60)
        self._open_inline_editor(rect, "", False, partial(self._set_note_text, len(self._document.flow.notes), note))

    def _open_inline_editor(self, rect: QRectF, text: str, is_title: bool, on_commit: partial[None]) -> None:
        self._canvas.scroll_into_view(rect)
        font = get_canvas_font(max(12, round(NOTE_FONT_SIZE * self._canvas.zoom_factor)), bold=is_title)
        self.inline_editor.setAccessibleName(tr("Name of the node") if is_title else tr("Text of the note"))
        view_rect = self._canvas.mapFromScene(rect).boundingRect()
        self.inline_editor.start_editing(
            view_rect, text, font, is_title, lambda new_text: new_text == text or on_commit(new_text)
        )

    def _set_node_title(self, node_id: str, title: str) -> None:
        self._document.apply_edit(tr("Rename"), self._document.flow.with_title(node_id, title[:_MAX_TITLE_LENGTH]))

    def _set_note_text(self, index: int, note: Note, text: str) -> None:
        """Set the text of the note at `index`. Empty `text` deletes the note."""
        flow, text = self._document.flow, text.strip()[: flow_schema.MAX_NOTE_CHARACTERS]
        notes = (*flow.notes[:index], *([note._replace(text=text)] if text else []), *flow.notes[index + 1 :])
        self._document.apply_edit(tr("Write a Note"), replace(flow, notes=notes))
        self._scene.set_selection(note_indices=[index] if text else [])

    def move_selection(self, dx: int, dy: int) -> None:
        for item in self._scene.selectedItems():
            item.moveBy(dx, dy)
        node_ids = self._scene.selected_node_ids
        self._scene.update_wires(node_ids)
        self._document.apply_edit(
            tr("Move"), self._scene.to_flow(), ("move", node_ids, self._scene.selected_note_indices)
        )

    def apply_auto_layout(self) -> None:
        """Lay out the selected nodes, or all nodes if fewer than two are selected. Move overlapped notes below."""
        flow, selected = self._document.flow, self._scene.selected_node_ids
        subflow = graph_edits.extract_subflow(flow, selected) if len(selected) > 1 else flow
        if not subflow.nodes:
            return
        left, top = (min(entry.position[axis] for entry in subflow.nodes.values()) for axis in (0, 1))
        flow = flow.with_positions(
            {node_id: (left + x, top + y) for node_id, (x, y) in compute_layout(subflow).items()}
        )
        node_rects = [NODE_RECT.translated(*entry.position) for entry in flow.nodes.values()]
        notes = []
        next_top = (
            max(rect.bottom() for rect in [*node_rects, *(item.get_scene_rect() for item in self._scene.note_items)])
            + 32
        )
        for item in self._scene.note_items:
            overlaps = any(map(item.get_scene_rect().intersects, node_rects))
            notes.append(item.note._replace(position=(item.x(), round(next_top))) if overlaps else item.note)
            next_top += (item.get_scene_rect().height() + 10) * overlaps
        self._document.apply_edit(tr("Tidy the Layout"), replace(flow, notes=tuple(notes)))
        self._canvas.zoom_to_fit()
