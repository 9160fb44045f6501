"""Which of the main window's actions are enabled."""

from collections.abc import Mapping

from PySide6.QtGui import QAction

from flowtool.data import Table
from flowtool.language import tr
from flowtool.ui.main_window import result_actions
from flowtool.ui.main_window.context_menus import SUBFLOW_ACTIONS
from flowtool.ui.widgets import escape_menu_text
lazy from flowtool.model import Model
lazy from flowtool.ui.main_window.flow_page import FlowPage


def update_action_states(actions: Mapping[str, QAction], page: FlowPage) -> None:
    """Update the actions' enabled state, check state and text for the current flow and selection."""
    scene, flow, undo_stack = page.scene, page.document.flow, page.document.undo_stack
    nodes = scene.selected_node_ids
    notes = scene.selected_note_indices
    bypassable = page.canvas.selection_editor.get_bypassable_nodes()
    node_id = scene.selected_node_id if scene.selected_node_id in flow.nodes else None
    is_saving = bool(page.run_controller.get_pending_output_names())
    for names, enabled in (
        (["stop"], page.run_controller.is_running),
        (["cut", "copy", "duplicate"], nodes or notes),
        (["delete"], nodes or notes or scene.selected_links),
        (["rename"], len(nodes) + len(notes) == 1),
        (["edit_settings"], node_id),
        (["wire_from"], node_id and flow[node_id].inputs),
        (["bypass"], bypassable),
        # An export replaces the current run, which must not cancel a saver.
        (["export_the_rows"], result_actions.find_selected_output(page, Table) and not is_saving),
        (["score_new_rows"], node_id and result_actions.find_selected_output(page, Model)),
        (["tidy_the_layout", "export_as_a_python_script"], flow.nodes),
        (["export_as_an_image", "fit"], flow.nodes or flow.notes),
        (["undo"], undo_stack.canUndo()),
        (["redo"], undo_stack.canRedo()),
    ):
        for name in names:
            actions[name].setEnabled(bool(enabled))
    enabled_names = page.canvas.subflow_commands.get_enabled_action_names()
    for name in SUBFLOW_ACTIONS:
        actions[name].setEnabled(name in enabled_names)
    actions["bypass"].setChecked(bool(bypassable) and flow.bypassed.issuperset(bypassable))
    actions["undo"].setText(tr("&Undo {edit}", edit=escape_menu_text(undo_stack.undoText())).strip())
    actions["redo"].setText(tr("&Redo {edit}", edit=escape_menu_text(undo_stack.redoText())).strip())
