"""Protection against data loss, and quick fixes for errors."""

import shutil
import subprocess
import sys

from flowtool import Flow, node
from flowtool.ui.preferences import settings
from flowtool.ui.widgets import StandardButton
from tests.flows import build_flow

STALLED_SAVE_SCRIPT = """
import os, sys, time
from flowtool import Flow

def stall(descriptor):
    os.ftruncate(descriptor, 100)  # as if only this much had been written
    print("writing", flush=True)
    time.sleep(60)

os.fsync = stall
Flow.load(sys.argv[1]).with_params("kmeans", {"k": 9}).save(sys.argv[1])
"""


def list_autosaves():
    return sorted((settings.get_settings_directory() / "drafts").glob("*-*.json"))


def get_quick_fix_buttons(controller):
    controller.wait_until_idle()
    return {button.text(): button for button in controller.inspector.fix_buttons}


def test_kill_during_save_keeps_original_file(example_path):
    original_content = example_path.read_bytes()
    with subprocess.Popen([sys.executable, "-c", STALLED_SAVE_SCRIPT, example_path], stdout=subprocess.PIPE) as process:
        assert process.stdout.readline().strip() == b"writing"
        process.kill()
    assert example_path.read_bytes() == original_content


def test_only_orphaned_autosaves_are_offered_in_one_window(open_window, qtbot):
    first = open_window()
    first.canvas.add_node(node("kmeans", k=7))
    qtbot.waitUntil(lambda: len(list_autosaves()) == 1)
    assert not open_window().tabs.notification_bar.visible_notifications
    (autosave_path,) = list_autosaves()
    shutil.copy(autosave_path, autosave_path.with_name("dead-1.json"))
    first.document.undo_stack.undo()
    qtbot.waitUntil(lambda: not autosave_path.exists())

    second = open_window()
    assert "Untitled" in second.tabs.notification_bar.visible_notifications["recovery"].text
    assert not open_window().tabs.notification_bar.visible_notifications
    assert second.main_window.close()
    last = open_window()
    last.tabs.notification_bar.visible_notifications["recovery"].buttons["Recover"].click()
    assert (last.document.flow["kmeans"].k, last.document.is_modified) == (7, True)
    assert [autosave_path.name.startswith("dead") for autosave_path in list_autosaves()] == [False]


def test_corrupt_autosave_is_reported_and_can_be_discarded(open_window, dialogs):
    (settings.get_settings_directory() / "drafts").mkdir(parents=True)
    (settings.get_settings_directory() / "drafts" / "dead-1.json").write_text("{")
    for answer, remaining_count in ("Recover", 1), ("Discard", 0):
        controller = open_window()
        controller.tabs.notification_bar.visible_notifications["recovery"].buttons[answer].click()
        assert (len(list_autosaves()), "not valid JSON" in dialogs.messages[0]) == (remaining_count, True)
        assert controller.main_window.close()


def test_save_prompts_before_overwriting_external_changes(example_controller, example_path, dialogs):
    Flow.load(example_path).with_params("kmeans", {"k": 8}).save(example_path)
    dialogs.answers += [StandardButton.No, StandardButton.Yes]
    for k in 8, 5:
        example_controller.file_actions.save()
        assert Flow.load(example_path)["kmeans"].k == k


def test_missing_input_file_prompts_to_locate(example_controller, example_path, dialogs, qtbot, tmp_path):
    new_path = (example_path.parent / "data" / "customers.arff").rename(tmp_path / "moved.arff")
    qtbot.waitUntil(lambda: "missing-file" in example_controller.tabs.notification_bar.visible_notifications)
    example_controller.scene.set_selection(["load"])
    assert [*get_quick_fix_buttons(example_controller)] == ["Locate the file…"]
    dialogs.files.append(new_path)
    example_controller.tabs.notification_bar.visible_notifications["missing-file"].buttons["Locate the file…"].click()
    example_controller.wait_until_idle()
    assert (
        example_controller.get_node_states()["kmeans"],
        example_controller.tabs.notification_bar.visible_notifications,
    ) == (
        "DONE",
        {},
    )


def test_modified_input_file_marks_flow_out_of_date(example_controller, example_path, qtbot):
    example_controller.action_manager.actions["live"].setChecked(False)
    data_path = example_path.parent / "data" / "customers.arff"
    data_path.write_bytes(data_path.read_bytes().rstrip().rpartition(b"\n")[0])
    qtbot.waitUntil(
        lambda: (
            example_controller.get_node_states()["load"]
            == example_controller.get_node_states()["table"]
            == "OUT_OF_DATE"
        )
    )
    assert "customers.arff changed" in example_controller.canvas.toast.text()
    example_controller.action_manager.actions["live"].setChecked(True)
    example_controller.wait_until_idle()
    assert len(example_controller.run_controller.get_status("kmeans").result.data) == 599


def test_directory_watch_ignores_non_data_files(controller, tmp_path):
    (directory := tmp_path / "months").mkdir()
    (directory / "january.csv").write_text("x\n1\n")
    controller.document.open(build_flow(load=node("csv-loader", path=directory)))
    controller.wait_until_idle()
    change_events = []
    controller.run_controller.input_file_changed.connect(change_events.append)
    for name, expected in ("report.html", 0), ("february.csv", 1):
        (directory / name).write_text("x\n2\n")
        controller.run_controller.check_input_files()
        assert len(change_events) == expected


def test_quick_fix_corrects_encoding(controller, tmp_path):
    (tmp_path / "t.csv").write_bytes("city,size\nOrléans,1\nNîmes,2\n".encode("cp1252"))
    controller.file_actions.open_path(tmp_path / "t.csv")
    next(button for text, button in get_quick_fix_buttons(controller).items() if "1252" in text).click()
    assert (get_quick_fix_buttons(controller), controller.get_node_states()) == ({}, {"csv-loader": "DONE"})


def test_quick_fix_suggests_similar_column_or_picker(example_controller):
    example_controller.document.set_param("kmeans", "columns", ["age", "incme"])
    buttons = get_quick_fix_buttons(example_controller)
    assert [*buttons] == ['Use "income"', "Remove the missing columns", "Choose another column"]
    buttons['Use "income"'].click()
    assert (get_quick_fix_buttons(example_controller), example_controller.document.flow["kmeans"].columns) == (
        {},
        ("age", "income"),
    )


def test_quick_fix_lowers_excessive_k(controller):
    controller.canvas.add_node(node("data-grid", rows=[["x"], [1], [2], [9]]))
    controller.canvas.add_node(node("kmeans", k=5))
    next(iter(get_quick_fix_buttons(controller).values())).click()
    controller.wait_until_idle()
    assert (controller.document.flow["kmeans"].k, controller.get_node_states()["kmeans"]) == (3, "DONE")


def test_saver_does_not_overwrite_flow_after_save_as_or_in_other_tab(example_controller, example_path, dialogs):
    copy_path = example_path.with_name("copy.json")
    links = "data kmeans", "kmeans.model save.model"
    flow = build_flow(*links, data="generate-data", kmeans="kmeans", save=node("save-model", path=copy_path))
    page = example_controller.tabs.add_page()
    page.document.open(flow, unsaved=True)
    page.document.overwritable_paths |= {copy_path, example_path}
    page.document.save(copy_path)
    for path in copy_path, example_path:
        content = path.read_bytes()
        page.document.set_param("save", "path", str(path))
        example_controller.run_flow()
        example_controller.wait_until_idle()
        assert "it is a flow file" in page.run_controller.get_status("save").message
        assert path.read_bytes() == content
