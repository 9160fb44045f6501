"""The operations of the Sub-flow menu."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from flowtool.engine.container import BoundaryNode, ContainerNode
from flowtool.engine.subflow import Subflow
from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.ui.widgets import choose_file, commit_pending_input
from flowtool.utils.files import is_same_file
lazy from flowtool.engine import Flow, subflow_edits
lazy from flowtool.engine.flatten import flatten_flow
lazy from flowtool.engine.write_policy import describe_conflict_with_node_files
lazy from flowtool.ui.canvas.view import FlowCanvas


class SubflowCommands:
    def __init__(self, canvas: FlowCanvas) -> None:
        self._canvas, self._scene, self._document = canvas, canvas.flow_scene, canvas.document

    @contextmanager
    def _show_errors(self) -> Iterator[None]:
        commit_pending_input()
        try:
            yield
        except FlowtoolError as error:
            self._canvas.show_toast(str(error))

    def get_selected_container(self) -> ContainerNode | None:
        entry = self._document.flow.nodes.get(self._scene.selected_node_id or "")
        return entry.node if entry and isinstance(entry.node, ContainerNode) else None

    def get_enabled_action_names(self) -> set[str]:
        flow, container = self._document.flow, self.get_selected_container()
        has_body = bool(container and container.get_body())
        can_collapse = any(
            node_id in flow.nodes and not isinstance(flow[node_id], BoundaryNode)
            for node_id in self._scene.selected_node_ids
        )
        enabled = {
            "collapse_into_a_sub-flow": can_collapse,
            "repeat_for_each": can_collapse,
            "open_the_sub-flow": container,
            "leave_the_sub-flow": self._document.subflow_path,
            "expand": has_body and isinstance(container, Subflow),
            "save_as_a_linked_flow": has_body,
        }
        return {name for name, is_enabled in enabled.items() if is_enabled}

    def collapse(self, node_type: str = "subflow") -> None:
        with self._show_errors():
            flow, node_id = subflow_edits.collapse_nodes(
                self._document.flow, self._scene.selected_node_ids, self._scene.selected_note_indices, node_type
            )
            self._document.apply_edit(tr("Collapse into a Sub-flow"), flow)
            self._scene.set_selection([node_id])

    def expand(self) -> None:
        if self.get_selected_container():
            with self._show_errors():
                flow, node_ids = subflow_edits.expand_subflow(self._document.flow, str(self._scene.selected_node_id))
                self._document.apply_edit(tr("Expand"), flow)
                self._scene.set_selection(node_ids)

    def open_selected(self) -> bool:
        """Show the body of the selected node, creating one if it has none. Return whether there is one to show."""
        node, node_id = self.get_selected_container(), str(self._scene.selected_node_id)
        if node and not (node.path or node.flow):
            self._document.set_params(node_id, {"flow": subflow_edits.create_pass_through_body()})
        if not subflow_edits.get_nested_flow(self._document.flow, [node_id] if node else [""]):
            return False
        commit_pending_input()
        self._document.show_subflow((*self._document.subflow_path, node_id))
        return True

    def leave(self, depth: int = -1) -> None:
        """Show the enclosing flow at `depth`, and select the node that was open in it."""
        if path := self._document.subflow_path:
            commit_pending_input()
            self._document.show_subflow(path[:depth])
            self._scene.set_selection([path[depth]])

    def save_as_linked_flow(self) -> None:
        if node_id := self.get_selected_container() and self._scene.selected_node_id:
            initial_path = Path(self._document.directory or "", f"{node_id}.json")
            if path := choose_file(
                self._canvas, tr("Save the flow"), {tr("Flows"): [".json"]}, str(initial_path), True
            ):
                self.save_body((*self._document.subflow_path, node_id), path)

    def save_body(self, subflow_path: tuple[str, ...], file: Path) -> None:
        """Write the body at `subflow_path` to `file`, and link its node to that file."""
        with self._show_errors():
            root_flow = self._document.root_flow
            if file.suffix.lower() != ".json":
                raise FlowtoolError(tr("Cannot save {file}: a flow's name must end in .json.", file=file.name))
            parent = subflow_edits.get_nested_flow(root_flow, subflow_path[:-1])
            node = parent[subflow_path[-1]] if parent else None
            assert parent and isinstance(node, ContainerNode)
            body = node.get_body()
            assert isinstance(body, Flow)
            is_own_file = node.path and is_same_file(file, Path(node.path))
            if (self._document.path and is_same_file(file, self._document.path)) or (
                not is_own_file and describe_conflict_with_node_files(flatten_flow(root_flow), "", file)
            ):
                raise FlowtoolError(
                    tr("A node of this flow reads or writes {file}. Choose another name.", file=file.name)
                )
            replace(body, name=body.name or parent.titles.get(subflow_path[-1], "")).save(file)
            self.link_to_file(subflow_path, file)
            self._canvas.show_toast(tr("Saved {file}.", file=file.name))

    def link_to_file(self, subflow_path: tuple[str, ...], file: Path) -> None:
        """Discard the body that is stored at `subflow_path`, and use the one in `file`."""
        with self._show_errors():
            root_flow, (*parent_path, node_id) = self._document.root_flow, subflow_path
            parent = subflow_edits.get_nested_flow(root_flow, parent_path)
            assert parent
            parent = parent.with_params(node_id, {"path": file, "flow": None})
            root_flow = subflow_edits.replace_nested_flow(root_flow, parent_path, parent)
            self._document.apply_root_edit(tr("Link to a File"), root_flow)
