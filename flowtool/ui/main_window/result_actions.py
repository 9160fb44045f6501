"""Commands that act on the selected node's results in one step. They add the nodes that do the work to the flow."""

from pathlib import Path

from PySide6.QtCore import QPointF

from flowtool import engine
from flowtool.data import Table
from flowtool.engine import File, Flow, Link, Node
from flowtool.engine.layout import NODE_SPACING
from flowtool.language import tr
from flowtool.ui.canvas.node_item import NODE_RECT
from flowtool.ui.main_window.file_actions import find_loader, map_extensions_to_loaders
from flowtool.ui.main_window.flow_page import FlowPage
from flowtool.ui.widgets import choose_file, commit_pending_input
lazy from flowtool.engine.flatten import ID_SEPARATOR, flatten_flow
lazy from flowtool.engine.subflow_edits import replace_nested_flow
lazy from flowtool.engine.write_policy import find_write_conflict
lazy from flowtool.model import Model


def find_selected_output(page: FlowPage, value_type: type) -> tuple[str, str] | None:
    """Return the selected node's id and its output of `value_type`, preferring the one whose tab is shown."""
    node_id, flow = page.scene.selected_node_id, page.document.flow
    if node_id is None or node_id not in flow.nodes:
        return None
    ports = [name for name, port in flow[node_id].outputs.items() if issubclass(port.value_type, value_type)]
    return (node_id, max(ports, key=page.results_panel.pane.current_port.__eq__)) if ports else None


def export_rows(page: FlowPage) -> None:
    """Ask for a file, add a Save Data node for the selected node's table, and run only that saver."""
    commit_pending_input()
    file_spec: File = engine.get_node_types()["save-data"].get_file_parameters()["path"]
    file_types = {tr("{format} files", format=extension[1:].upper()): [extension] for extension in file_spec.extensions}
    source, subflow_path = find_selected_output(page, Table), page.document.subflow_path
    if subflow_path and ID_SEPARATOR.join(subflow_path) not in page.run_controller.flat_flow.aliases:
        page.canvas.show_toast(tr("Leave this sub-flow, and export the rows of its output."))
        return
    if not source or not (path := choose_file(page.canvas, tr("Export the rows"), file_types, save=True)):
        return
    flow = page.document.flow
    # Exporting to the same file again reuses its saver.
    saver_ids = (link.target for link in flow.links if (link.source, link.output) == source)
    saver_id = next((node_id for node_id in saver_ids if flow[node_id].get_paths(written=True) == [path]), None)
    if saver_id is None:
        position = page.scene.find_free_position(_get_position_after(page, source[0]))
        flow, saver_id = _add_node(flow, engine.node("save-data", path=path), position)
        flow = flow.with_link(Link(*source, saver_id, "data"))
    root_flow = replace_nested_flow(page.document.root_flow, subflow_path, flow)
    flat_id = ID_SEPARATOR.join([*subflow_path, saver_id])
    if conflict := find_write_conflict(flatten_flow(root_flow), flat_id, path):
        page.canvas.show_toast(conflict)
        return
    page.document.apply_edit(tr("Export the rows"), flow)
    page.document.overwritable_paths |= {path}  # the file dialog has asked
    page.run_controller.run_saver(saver_id)
    page.canvas.scroll_into_view(page.scene.node_items[saver_id].get_scene_rect())


def score_new_rows(page: FlowPage) -> None:
    """Ask for a data file, and add its loader and an Apply Model node for the selected node's model."""
    commit_pending_input()
    extensions = [
        extension for extension, (loader, _) in map_extensions_to_loaders().items() if "data" in loader.outputs
    ]
    source = find_selected_output(page, Model)
    if not source or not (path := choose_file(page.canvas, tr("Score new rows"), {tr("Data files"): extensions})):
        return
    if not (loader := _create_data_loader(path)):
        message = tr(
            "Cannot load {file}: flowtool reads data from {extensions} files.",
            file=path.name,
            extensions=", ".join(sorted(extensions)),
        )
        page.canvas.show_toast(message)
        return
    # The two nodes go side by side, with the loader below the model's node.
    size = NODE_RECT.adjusted(0, 0, NODE_SPACING[0], 0)
    x, y = page.scene.find_free_position(page.scene.node_items[source[0]].pos(), size)
    flow, loader_id = _add_node(page.document.flow, loader, (x, y))
    flow, apply_id = _add_node(flow, engine.node("apply-model"), (x + NODE_SPACING[0], y))
    flow = flow.with_link(Link(*source, apply_id, "model")).with_link(Link(loader_id, "data", apply_id, "data"))
    page.document.apply_edit(tr("Score new rows"), flow)
    page.scene.set_selection([apply_id])
    page.canvas.scroll_into_view(page.scene.node_items[apply_id].get_scene_rect())
    if not page.run_controller.live:
        page.run_controller.run_flow()


def _create_data_loader(path: Path) -> Node | None:
    loader = find_loader(path)
    return loader[0].create({loader[1]: path}) if loader and "data" in loader[0].outputs else None


def _get_position_after(page: FlowPage, node_id: str) -> QPointF:
    return page.scene.node_items[node_id].pos() + QPointF(NODE_SPACING[0], 0)


def _add_node(flow: Flow, node: Node, position: tuple[float, float]) -> tuple[Flow, str]:
    node_id = flow.make_unique_id(node.info.type)
    return flow.with_node(node_id, node, position), node_id
