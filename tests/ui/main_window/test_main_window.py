"""Tabs, the welcome view, help, preferences, and import and export."""

import shutil

from PySide6.QtCore import QEvent, QSettings, QStandardPaths, Qt
from PySide6.QtWidgets import QMessageBox

import flowtool
from flowtool.engine import Note, build_node_help, get_node_types
from flowtool.store import settings
from flowtool.ui.background_worker import wait_for_workers
from flowtool.ui.main_window import file_actions
from flowtool.ui.preferences.settings import get_recent_files, update_recent_files
from flowtool.ui.widgets import StandardButton, ValueComboBox


def test_tabs_have_independent_flow_history_and_results(example_controller, example_path, dialogs):
    first_page = example_controller.page
    example_controller.document.set_param("kmeans", "k", 2)
    example_controller.file_actions.open_path(example_path.with_name("kmeans-by-hand.json"))
    example_controller.wait_until_idle()
    assert [example_controller.tabs.tab_bar.tabText(index) for index in range(2)] == [
        f"{example_path.name} •",
        "kmeans-by-hand.json",
    ]
    assert not (
        example_controller.action_manager.actions["undo"].isEnabled()
        or example_controller.main_window.isWindowModified()
    )
    example_controller.file_actions.open_path(example_path)
    example_controller.wait_until_idle()
    assert (example_controller.page, len(example_controller.tabs.pages)) == (first_page, 2)
    assert example_controller.results_panel.isVisible()
    assert "2 clusters" in example_controller.results_panel.summary_label.text()
    example_controller.tabs.tab_bar.moveTab(0, 1)
    dialogs.answers += [StandardButton.Cancel, StandardButton.Discard]
    for remaining_count in 2, 1:
        example_controller.action_manager.actions["close"].trigger()
        assert len(example_controller.tabs.pages) == remaining_count
    assert example_controller.document.title == "kmeans-by-hand.json"


def test_restart_restores_layout_and_recent_flows(open_window, example_path, qtbot):
    first = open_window()
    first.file_actions.open_path(example_path)
    first.dock_manager.docks["Settings"].close()
    first.main_window.resizeDocks([first.dock_manager.docks["Nodes"]], [260], Qt.Orientation.Horizontal)
    first.file_actions.create_flow()
    assert first.main_window.close()
    second = open_window()
    assert not second.dock_manager.docks["Results"].isVisible()
    (card,) = second.canvas.welcome_view.recent_cards
    card.click()
    qtbot.waitUntil(lambda: second.document.path == example_path)
    assert [dock.isVisible() for dock in second.dock_manager.docks.values()] == [True, False, True]
    assert second.dock_manager.docks["Nodes"].width() == 260


def test_large_flow_loads_in_background_and_opens_once(controller, tmp_path, qtbot, qapp):
    flowtool.Flow(notes=(Note("word " * 2000),) * 5).save(path := tmp_path / "large.json")
    controller.file_actions.open_path(path)
    controller.file_actions.open_path(path)
    assert controller.document.is_empty
    qtbot.waitUntil(lambda: controller.document.path == path)
    assert wait_for_workers(60)
    qapp.processEvents()
    assert (len(controller.tabs.pages), controller.document.is_modified, get_recent_files()) == (1, False, [path])


def test_missing_recent_flow_is_reported_and_removed(controller, tmp_path, dialogs):
    update_recent_files(tmp_path / "gone.json")
    controller.file_actions.open_path(tmp_path / "gone.json")
    assert ("There is no file" in dialogs.messages[0], get_recent_files()) == (True, [])


def test_example_opens_as_copy_with_notes(controller, qtbot, tmp_path, monkeypatch):
    monkeypatch.setattr(QStandardPaths, "writableLocation", lambda _: str(tmp_path))
    cards = controller.canvas.welcome_view.example_cards
    assert all(card.accessibleDescription() for card in cards)
    cards[0].click()
    qtbot.waitUntil(lambda: bool(controller.scene.note_items))
    assert controller.document.path.is_relative_to(tmp_path)


def test_help_action_shows_selected_node_documentation(example_controller):
    example_controller.action_manager.actions["help"].trigger()
    text, node_help = example_controller.help_view.browser.toPlainText(), build_node_help(get_node_types()["kmeans"])
    assert all(
        part in text for part in [node_help.description, "SimpleKMeans", *(s.explanation for s in node_help.parameters)]
    )
    example_controller.scene.set_selection()
    example_controller.action_manager.actions["help"].trigger()
    assert "Keys and gestures" in example_controller.help_view.browser.toPlainText()


def test_language_change_keeps_flows_and_translates_qt_buttons(example_controller):
    example_controller.document.set_param("kmeans", "k", 2)
    document, origin = example_controller.document, example_controller.canvas.mapFromScene(0, 0)
    example_controller.set_preference("language", "vi")
    example_controller.wait_until_idle()
    assert example_controller.canvas.mapFromScene(0, 0) == origin
    assert (example_controller.document, example_controller.scene.selected_node_ids) == (document, ["kmeans"])
    assert [action.text() for action in example_controller.main_window.menuBar().actions()][:2] == ["&Tệp", "&Sửa"]
    assert example_controller.palette.items["save-data"].text(0) == "Lưu dữ liệu"
    assert example_controller.scene.node_items["save"].title == "Lưu dữ liệu"
    assert example_controller.scene.node_items["save"].status.text == "Nhấn Chạy để lưu."
    message_box = QMessageBox(
        QMessageBox.Icon.Question, "", "", StandardButton.Yes | StandardButton.Cancel, example_controller.main_window
    )
    assert {button.text() for button in message_box.buttons()} == {"Có", "Hủy"}
    example_controller.action_manager.actions["undo"].trigger()
    assert document.flow["kmeans"].k == 5


def test_memory_budget_is_validated_and_not_stored_in_flow(controller, qtbot):
    controller.show_preferences()
    line_edit = controller.preferences_dialog.line_edits["memory"]
    qtbot.keyClicks(line_edit, "lots\r")
    assert "not a valid memory budget" in controller.preferences_dialog.error_banner.text()
    line_edit.selectAll()
    qtbot.keyClicks(line_edit, "2GB\r")
    qtbot.waitUntil(lambda: settings.get_memory_budget() == 2 * 10**9)
    assert (QSettings().value("memory"), controller.document.is_modified) == ("2GB", False)


def test_opening_model_file_adds_loader_linked_to_selection(example_controller, tmp_path):
    example_controller.run_controller.get_status("kmeans").result.model.save(tmp_path / "model.json")
    example_controller.file_actions.create_flow()
    example_controller.canvas.add_node(flowtool.node("apply-model"))
    example_controller.file_actions.open_path(tmp_path / "model.json")
    example_controller.wait_until_idle()
    assert example_controller.get_node_states()["model-loader"] == "DONE"
    assert [link.source for link in example_controller.document.flow.get_incoming_links("apply-model")] == [
        "model-loader"
    ]


def test_weka_flow_opens_unsaved_and_saves_as_json(controller, shared_directory, tmp_path, qtbot, dialogs):
    kf_path = tmp_path / "weather.kf"
    shutil.copy(shared_directory / "weka" / "kf" / "weather-with-classifier.kf", kf_path)
    original_content = kf_path.read_bytes()
    controller.file_actions.open_path(kf_path)
    qtbot.waitUntil(lambda: bool(controller.scene.node_items))
    controller.wait_until_idle()
    assert (controller.document.path, controller.main_window.isWindowModified()) == (None, True)
    assert controller.tabs.notification_bar.visible_notifications.keys() == {"import", "missing-file"}
    dialogs.files += [kf_path, kf_path.with_suffix(".json")]
    assert [controller.file_actions.save(), controller.file_actions.save()] == [False, True]
    assert (kf_path.read_bytes(), flowtool.Flow.load(kf_path.with_suffix(".json")).links) == (
        original_content,
        controller.document.flow.links,
    )


def test_weka_options_apply_and_flow_exports_as_script(example_controller, qtbot, dialogs, tmp_path):
    options_edit = example_controller.inspector.form.weka_options_edit
    qtbot.keyClicks(options_edit, "-N 4 -S 7\r")
    kmeans = example_controller.document.flow["kmeans"]
    assert (kmeans.k, kmeans.seed, kmeans.method) == (4, 7, "classic")
    qtbot.keyClicks(options_edit, "-N 3 -init 4\r")
    assert ("-init" in example_controller.inspector.banner.text(), example_controller.document.flow["kmeans"]) == (
        True,
        kmeans,
    )
    dialogs.files.append(tmp_path / "job.py")
    example_controller.action_manager.actions["export_as_a_python_script"].trigger()
    assert "k=4" in (tmp_path / "job.py").read_text(encoding="utf-8")


def test_parameter_forms_fit_panel_with_longer_translations(controller, qapp, mock_translations):
    mock_translations(lambda text: text + " oo" * (len(text) // 10))
    controller.action_manager.actions["live"].setChecked(False)
    controller.document.open(flowtool.Flow(notes=(Note("keeps the panels open"),)))
    controller.dock_manager.docks["Results"].close()
    controller.main_window.setUpdatesEnabled(False)  # only the layout matters
    for name in get_node_types():
        controller.canvas.add_node(flowtool.node(name))
        if controller.inspector.form.advanced_button:
            controller.inspector.form.advanced_button.setChecked(True)
        qapp.processEvents()
        assert (
            controller.inspector.form.minimumSizeHint().width() <= controller.inspector.scroll_area.viewport().width()
        ), name
        controller.document.undo_stack.undo()
        qapp.sendPostedEvents(None, QEvent.Type.DeferredDelete)


def test_combo_boxes_are_not_clipped_in_vietnamese(controller, qapp):
    controller.action_manager.actions["live"].setChecked(False)
    controller.set_preference("language", "vi")
    for name in "evaluate", "kmeans-steps", "constrained-kmeans":
        controller.canvas.add_node(flowtool.node(name))
        controller.inspector.form.advanced_button.setChecked(True)
        qapp.processEvents()
        combo_boxes = [*filter(ValueComboBox.isVisible, controller.inspector.form.findChildren(ValueComboBox))]
        assert combo_boxes
        for combo_box in combo_boxes:
            for text in map(combo_box.itemText, range(combo_box.count())):
                assert combo_box.fontMetrics().horizontalAdvance(text) <= combo_box.width() - 32, (name, text)


def test_auto_float_editor_accepts_number_or_blank(controller, qtbot):
    controller.canvas.add_node(flowtool.node("dbscan"))
    name, editor = next(iter(controller.inspector.form.editors.items()))
    for text, expected in ("0,25", 0.25), (" ", "auto"):
        editor.line_edit.selectAll()
        qtbot.keyClicks(editor.line_edit, f"{text}\r")
        assert getattr(controller.document.flow["dbscan"], name) == expected
    controller.document.set_param("dbscan", name, 0.5)
    editor.checkbox.click()
    assert (getattr(controller.document.flow["dbscan"], name), editor.line_edit.text()) == ("auto", "")


def test_undo_action_follows_an_edit_that_runs_nothing(example_controller):
    document, undo_action = example_controller.document, example_controller.action_manager.actions["undo"]
    document.undo_stack.resetClean()  # as after the import of a Weka flow
    document.apply_edit("Move", document.flow.with_positions({"kmeans": (5, 5)}))
    assert (undo_action.isEnabled(), undo_action.text()) == (True, "&Undo Move")


def test_large_flow_opens_in_the_background_and_shows_its_segments(controller, example_path, qtbot, monkeypatch):
    monkeypatch.setattr(file_actions, "_MAX_SYNC_LOAD_BYTES", 0)
    controller.file_actions.open_path(example_path)
    assert controller.document.is_empty
    qtbot.waitUntil(lambda: controller.results_panel.pane.current_tab_name == "Segments")
    assert controller.scene.selected_node_id == "kmeans" and controller.canvas.updatesEnabled()
