"""The notification that offers the balanced distance to a migrated flow."""

import json

import pytest
from PySide6.QtWidgets import QApplication

from flowtool.ui.preferences import settings

BUTTON_TEXT = "Use the balanced distance"
WEKA_NODES = {
    "classic": ("kmeans", {"method": "classic"}),
    "steps": ("kmeans-steps", {}),
    "em": ("em", {}),
    "single": ("hierarchical", {}),
    "farthest": ("farthest-first", {}),
}


def build_version_1_document(**nodes):
    entries = [{"id": node_id, "type": node_type, "params": params} for node_id, (node_type, params) in nodes.items()]
    return {"format": "flowtool-flow", "version": 1, "nodes": entries}


def get_offer(controller):
    return controller.tabs.notification_bar.visible_notifications.get("scale-upgrade")


@pytest.fixture
def open_version_1_flow(controller, tmp_path):
    def open_flow(**nodes):
        (tmp_path / "old.json").write_text(json.dumps(build_version_1_document(**nodes)))
        controller.file_actions.open_path(tmp_path / "old.json")

    return open_flow


def test_offer_changes_only_migrated_non_weka_nodes_in_one_undo_step(controller, open_version_1_flow):
    open_version_1_flow(
        best=("kmeans", {}),
        ward=("hierarchical", {"link": "ward"}),
        chosen=("dbscan", {"scale": "range"}),
        **WEKA_NODES,
    )
    document = controller.document
    migrated_flow = document.flow
    assert not document.is_modified
    assert '"K-Means", "Hierarchical".' in get_offer(controller).text
    get_offer(controller).buttons[BUTTON_TEXT].click()
    balanced_params = {"scale": "auto", "keep_scaled": False}
    assert document.flow == migrated_flow.with_params("best", balanced_params).with_params("ward", balanced_params)
    assert (get_offer(controller), document.undo_stack.count()) == (None, 1)
    document.undo_stack.undo()
    assert document.flow == migrated_flow
    assert get_offer(controller)


def test_flow_with_only_weka_nodes_gets_no_offer(controller, open_version_1_flow):
    open_version_1_flow(**WEKA_NODES)
    assert get_offer(controller) is None


def test_offer_belongs_to_its_tab_and_stays_dismissed(controller, open_version_1_flow):
    open_version_1_flow(best=("kmeans", {}))
    old_page = controller.tabs.current_page
    controller.file_actions.create_flow()
    new_page = controller.tabs.current_page
    assert get_offer(controller) is None
    controller.tabs.set_current_page(old_page)
    get_offer(controller).close_button.click()
    for page in new_page, old_page:
        controller.tabs.set_current_page(page)
        assert get_offer(controller) is None
    assert controller.document.flow["best"].scale == "range"


def test_pasted_version_1_fragment_is_migrated(controller):
    QApplication.clipboard().setText(json.dumps(build_version_1_document(best=("kmeans", {}))))
    controller.canvas.selection_editor.paste()
    pasted = controller.document.flow["best"]
    assert (pasted.scale, pasted.keep_scaled) == ("range", True)
    assert get_offer(controller)


def test_version_1_autosave_is_migrated(open_window):
    directory = settings.get_settings_directory() / "drafts"
    directory.mkdir(parents=True)
    autosave = {"path": None, "proposed": None, "stamp": [], "flow": build_version_1_document(best=("kmeans", {}))}
    (directory / "dead-1.json").write_text(json.dumps(autosave))
    controller = open_window()
    controller.tabs.notification_bar.visible_notifications["recovery"].buttons["Recover"].click()
    recovered = controller.document.flow["best"]
    assert (recovered.scale, recovered.keep_scaled) == ("range", True)
    assert get_offer(controller)
