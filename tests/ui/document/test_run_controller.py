import threading
from pathlib import Path

import pytest
from PySide6.QtCore import Qt

import flowtool
from flowtool import Table
from flowtool.engine import Context, Info, Node
from flowtool.ui.background_worker import wait_for_workers
from flowtool.ui.inspector import inspector
from flowtool.ui.widgets import StandardButton


class EndlessNode(Node):
    """Runs until it is stopped."""

    info = Info("endless", "Endless", "Filters")

    def run(self, ctx: Context, data: Table) -> Table:
        while True:
            ctx.tick(0.5, "Busy")
            threading.Event().wait(0.005)


def test_opening_flow_runs_all_nodes_except_savers(example_controller, example_path, dialogs):
    output_path = example_path.parent / "out" / "customer-segments.xlsx"
    assert example_controller.get_node_states() == dict.fromkeys(example_controller.scene.node_items, "DONE") | {
        "save": "NOT_RUN"
    }
    example_controller.results_panel.show_tab("Table")
    assert example_controller.results_panel.views.table_page.view.table_model.columns[0][0].name == "cluster"
    assert "600 × 12" in {wire.text for wire in example_controller.scene.wire_items.values()}
    assert not output_path.exists()
    for _ in range(2):
        example_controller.run_flow()
        example_controller.wait_until_idle()
    assert (example_controller.get_node_states()["save"], dialogs.messages) == ("DONE", [])
    assert "cluster4" in flowtool.load(output_path).schema["cluster"].labels


def test_saver_output_opens_from_inspector(example_controller, example_path, monkeypatch):
    opened_paths = []
    monkeypatch.setattr(inspector.QDesktopServices, "openUrl", lambda url: opened_paths.append(Path(url.toLocalFile())))
    example_controller.scene.set_selection(["save"])
    assert not example_controller.inspector.fix_buttons
    example_controller.run_flow()
    example_controller.wait_until_idle()
    for button in example_controller.inspector.fix_buttons:
        button.click()
    assert opened_paths == [example_path.parent / "out" / "customer-segments.xlsx", example_path.parent / "out"]


def test_first_overwrite_requires_confirmation(example_controller, example_path, dialogs):
    output_path = example_path.parent / "mine.csv"
    output_path.write_text("mine")
    example_controller.document.set_param("save", "path", "mine.csv")
    for answer, replaced in (StandardButton.Cancel, False), (StandardButton.No, False), (StandardButton.Yes, True):
        dialogs.answers.append(answer)
        example_controller.run_flow()
        example_controller.wait_until_idle()
        assert (output_path.read_text() != "mine") == replaced


def test_live_mode_reruns_only_downstream_nodes(example_controller):
    executed_node_ids = []
    example_controller.run_controller.node_finished.connect(lambda event: executed_node_ids.append(event[0]))
    example_controller.inspector.form.editors["k"].spin_box.setValue(2)
    example_controller.wait_until_idle()
    assert set(executed_node_ids) == {"kmeans", "table", "scatter", "report"}
    assert "2 clusters" in example_controller.results_panel.summary_label.text()


def test_edit_without_live_mode_marks_results_out_of_date(example_controller):
    example_controller.action_manager.actions["live"].trigger()
    example_controller.document.set_param("kmeans", "k", 2)
    assert [example_controller.get_node_states()[node_id] for node_id in ("fill", "kmeans", "table")] == [
        "DONE",
        "OUT_OF_DATE",
        "OUT_OF_DATE",
    ]
    assert "out of date" in example_controller.results_panel.banner.text()


def test_failure_is_isolated_to_its_node(example_controller):
    example_controller.document.set_param("scatter", "x", "<b>gone</b>")
    example_controller.scene.set_selection(["scatter"])
    example_controller.wait_until_idle()
    assert (example_controller.get_node_states()["scatter"], example_controller.get_node_states()["table"]) == (
        "FAILED",
        "DONE",
    )
    assert 'no column "<b>gone<' in example_controller.inspector.banner.text()
    assert "&lt;b&gt;" in example_controller.scene.node_items["scatter"].toolTip()


def test_stop_releases_worker(example_controller, qtbot):
    example_controller.canvas.add_node(EndlessNode())
    qtbot.waitUntil(lambda: example_controller.get_node_states()["endless"] == "RUNNING")
    qtbot.waitUntil(lambda: example_controller.results_panel.views.message_label.text() == "Busy")
    example_controller.action_manager.actions["stop"].trigger()
    assert example_controller.get_node_states()["endless"] == "NOT_RUN"
    example_controller.canvas.selection_editor.delete()
    example_controller.document.set_param("kmeans", "k", 2)
    example_controller.wait_until_idle()
    assert example_controller.get_node_states()["kmeans"] == "DONE"


@pytest.mark.parametrize("cancel_method", ["stop", "delete", "delete without live"])
def test_running_node_is_cancellable_after_unrelated_edits(example_controller, qtbot, cancel_method):
    example_controller.canvas.add_node(EndlessNode())
    qtbot.waitUntil(lambda: example_controller.get_node_states()["endless"] == "RUNNING")
    for column in "age", "income":
        example_controller.document.set_param("scatter", "y", column)
    example_controller.run_controller.set_live(cancel_method != "delete without live")
    if cancel_method == "stop":
        example_controller.stop_run()
    else:
        example_controller.canvas.selection_editor.delete()
    qtbot.waitUntil(wait_for_workers)
    example_controller.wait_until_idle()


def test_edit_interrupts_run_without_pending_savers(example_controller, qtbot):
    example_controller.document.delete_items(["save"], [])
    example_controller.canvas.add_node(EndlessNode())
    example_controller.run_flow()
    qtbot.waitUntil(lambda: example_controller.get_node_states()["endless"] == "RUNNING")
    example_controller.canvas.selection_editor.delete()
    qtbot.waitUntil(lambda: not example_controller.run_controller.is_running)


@pytest.mark.parametrize(("node_id", "name", "text"), [("kmeans", "k", "2"), ("scatter", "jitter", "0.1")])
def test_undo_shortcut_reverts_typing_then_flow(example_controller, qtbot, node_id, name, text):
    before = example_controller.document.flow
    example_controller.scene.set_selection([node_id])
    input_widget = example_controller.inspector.form.editors[name].controls[0]
    qtbot.waitUntil(lambda: input_widget.setFocus() or input_widget.hasFocus())
    input_widget.selectAll()
    qtbot.keyClicks(input_widget, text)
    qtbot.keyClick(input_widget, Qt.Key.Key_Return)
    edited = example_controller.document.flow
    qtbot.keyClicks(input_widget, "1")
    qtbot.keyClick(input_widget, Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier)
    assert (input_widget.text(), example_controller.document.flow) == (text, edited)
    qtbot.keyClick(input_widget, Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier)
    assert example_controller.document.flow == before != edited


def test_invalid_flow_file_does_not_replace_open_flow(example_controller, tmp_path, dialogs):
    before = example_controller.document.flow
    (tmp_path / "broken.json").write_text("{\n,")
    example_controller.file_actions.open_path(tmp_path / "broken.json")
    assert example_controller.document.flow is before
    assert "broken.json, line 2" in dialogs.messages[0]


def test_unsaved_changes_mark_window_and_prompt_on_close(example_controller, example_path, dialogs):
    example_controller.document.set_param("kmeans", "k", 7)
    assert example_controller.main_window.isWindowModified()
    dialogs.answers += [StandardButton.Cancel, StandardButton.Save]
    assert not example_controller.main_window.close()
    example_controller.file_actions.close_page()
    assert '"k": 7' in example_path.read_text()
    assert not example_controller.scene.node_items
    assert not example_controller.main_window.isWindowModified()
