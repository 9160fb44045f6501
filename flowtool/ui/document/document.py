"""An open flow with its file path and undo stack."""

import time
from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QUndoCommand, QUndoStack

from flowtool.engine import DatabaseChange, Flow, Link, Node
from flowtool.engine.container import ContainerNode, links_to_file, reload_linked_flows
from flowtool.engine.variables import starts_with_path_variable
from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.utils.files import get_file_change_token, make_absolute
lazy from flowtool.engine.linked_flows import describe_link_cycle
lazy from flowtool.engine.subflow_edits import get_nested_flow, replace_nested_flow

_MERGE_INTERVAL_SECONDS = 0.8
_DOCUMENT_IDS = count(1)


class _EditCommand(QUndoCommand):
    """An undo command that stores the immutable flow before and after an edit, so it cannot apply partially."""

    def __init__(self, document: Document, text: str, after: Flow, merge_key: object) -> None:
        super().__init__(text)
        self._document, self._before, self._after = document, document.root_flow, after
        self._subflow_path = document.subflow_path
        self._merge_key, self._timestamp = merge_key and (merge_key, self._subflow_path), time.monotonic()

    def redo(self) -> None:
        self._document.set_flow(self._after, self._subflow_path)

    def undo(self) -> None:
        self._document.set_flow(self._before, self._subflow_path)

    def id(self) -> int:
        return -1 if self._merge_key is None else 1

    def mergeWith(self, other: QUndoCommand) -> bool:
        """Merge edits with the same merge key in quick succession, such as spin box clicks, into one undo step."""
        if (
            not isinstance(other, _EditCommand)
            or other._merge_key != self._merge_key
            or other._timestamp > self._timestamp + _MERGE_INTERVAL_SECONDS
        ):
            return False
        self._after, self._timestamp = other._after, other._timestamp
        self.setObsolete(self._after == self._before)
        return True


class Document(QObject):
    flow_replaced = Signal()
    """Emitted before `changed`, for the scene only, so that it matches the flow before other slots run."""
    changed = Signal()
    opened = Signal()
    """Emitted just before another flow is shown: one that is loaded into this document, or a sub-flow."""
    edit_refused = Signal(object)
    """Emitted with the reason."""
    saved = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.root_flow = Flow()
        self.subflow_path: tuple[str, ...] = ()
        """The ids of the sub-flows that are open, outermost first."""
        self.flow = self.root_flow
        """The flow that is shown and edited: `root_flow`, or the body at `subflow_path`."""
        self.path: Path | None = None
        self.suggested_path: Path | None = None
        """The default path for saving a flow that has no file yet."""
        self.overwritable_paths: set[Path] = set()
        self.confirmed_database_changes: set[DatabaseChange] = set()
        """The files that the user has allowed the flow's savers to write."""
        self.undo_stack = QUndoStack(self)
        self.file_signature: tuple[int, ...] = ()
        """The signature of the flow's file when it was last opened or saved."""
        self.document_id = next(_DOCUMENT_IDS)

    @property
    def title(self) -> str:
        """The file name. An untitled flow is identified by the first file that it reads."""
        if self.path:
            return self.path.name
        if self.suggested_path:
            return self.suggested_path.stem
        input_path = next(
            (path for node, _ in self.root_flow.nodes.values() for path in node.get_paths(written=False)), None
        )
        return f"{tr('Untitled')} ({input_path.stem})" if input_path else tr("Untitled")

    @property
    def directory(self) -> Path | None:
        file = self.path or self.suggested_path
        return file.parent if file else None

    @property
    def is_empty(self) -> bool:
        return not (self.root_flow.nodes or self.root_flow.notes)

    @property
    def is_modified(self) -> bool:
        return not self.undo_stack.isClean()

    @property
    def is_modified_externally(self) -> bool:
        """Whether another program has written the file since it was opened or saved."""
        return self.path is not None and get_file_change_token(self.path) not in ((), self.file_signature)

    def set_flow(self, root_flow: Flow, subflow_path: tuple[str, ...] = ()) -> None:
        """Replace the whole flow, and show the innermost body along `subflow_path` that exists."""
        root_flow = reload_linked_flows(root_flow)
        if self.directory and root_flow.directory != self.directory:
            root_flow = replace(root_flow, directory=self.directory)
        while (flow := get_nested_flow(root_flow, subflow_path)) is None:
            subflow_path = subflow_path[:-1]
        if subflow_path != self.subflow_path:  # a node id means another node at each level
            self.flow = Flow()
            self.flow_replaced.emit()
            self.opened.emit()
        self.root_flow, self.subflow_path, self.flow = root_flow, subflow_path, flow
        self.flow_replaced.emit()
        self.changed.emit()

    def show_subflow(self, subflow_path: tuple[str, ...]) -> None:
        self.set_flow(self.root_flow, subflow_path)

    def reload_linked_flows(self) -> None:
        if (root_flow := reload_linked_flows(self.root_flow)) is not self.root_flow:
            self.set_flow(root_flow, self.subflow_path)

    def open(self, flow: Flow, *, unsaved: bool = False, suggested_path: Path | None = None) -> None:
        self.path = flow.path
        self.suggested_path = suggested_path
        self.overwritable_paths, self.confirmed_database_changes = set(), set()
        self.file_signature = get_file_change_token(flow.path) if flow.path else ()
        self.undo_stack.clear()
        if unsaved:
            self.undo_stack.resetClean()
        self.set_flow(Flow())
        self.opened.emit()
        self.set_flow(flow)

    def save(self, path: Path) -> None:
        self.root_flow.save(path)
        self.path = make_absolute(path)
        self.file_signature = get_file_change_token(self.path)
        self.undo_stack.setClean()
        self.saved.emit()

    def apply_edit(self, text: str, flow: Flow, merge_key: object = None) -> None:
        """Push an undo step named `text` that changes to `flow`. Successive edits with one `merge_key` are merged."""
        if flow == self.flow:
            return
        try:
            root_flow = replace_nested_flow(self.root_flow, self.subflow_path, flow)
        except FlowtoolError as error:
            self.edit_refused.emit(str(error))
        else:
            self.apply_root_edit(text, root_flow, merge_key)

    def apply_root_edit(self, text: str, root_flow: Flow, merge_key: object = None) -> None:
        if root_flow == self.root_flow:
            return
        # The file on disk does not have the link yet, so reading it finds no cycle.
        if self.path and links_to_file(root_flow, self.path) and not links_to_file(self.root_flow, self.path):
            self.edit_refused.emit(describe_link_cycle([self.path.name, self.path.name]))
        else:
            self.undo_stack.push(_EditCommand(self, text, root_flow, merge_key))

    def set_param(self, node_id: str, name: str, value: Any) -> None:
        node = self.flow[node_id]
        if not isinstance(node, Node):
            raise FlowtoolError(node.describe_missing_input(()))
        file_spec = node.get_file_parameters().get(name)
        if file_spec and file_spec.is_path(str(value)) and self.directory and not starts_with_path_variable(str(value)):
            value = str(make_absolute(value, self.directory))
        values = {name: value}
        if file_spec and isinstance(node, ContainerNode):
            # A file replaces the stored nodes, and unlinking stores those of the file.
            values["flow"] = None if value else node.get_body()
        flow, text = self.flow.with_params(node_id, values), tr(node.get_parameter(name).label)
        self.apply_edit(tr("Change {setting}", setting=text), flow, (node_id, name) if type(value) is int else None)

    def set_params(self, node_id: str, values: Mapping[str, Any]) -> None:
        self.apply_edit(tr("Change the Settings"), self.flow.with_params(node_id, values))

    def delete_items(
        self, node_ids: Collection[str], links: Collection[Link], note_indices: Collection[int] = ()
    ) -> None:
        remaining_notes = tuple(note for index, note in enumerate(self.flow.notes) if index not in note_indices)
        self.apply_edit(tr("Delete"), replace(self.flow.without(set(node_ids), links), notes=remaining_notes))
