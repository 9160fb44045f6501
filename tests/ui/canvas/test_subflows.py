import pytest
from PySide6.QtWidgets import QComboBox, QPushButton

from flowtool import Flow, node
from flowtool.ui.panels.variables import show_variables_panel
from tests.flows import build_flow

ROWS = [["shop", "x"], *([shop, x] for shop in "ab" for x in range(6))]


@pytest.fixture
def page(controller):
    nodes = {"grid": node("data-grid", rows=ROWS), "scale": "normalize", "kmeans": node("kmeans", method="classic")}
    controller.document.open(build_flow("grid scale", "scale kmeans", **nodes))
    controller.wait_until_idle()
    return controller.page


def trigger_action(controller, action_name, *node_ids):
    controller.scene.set_selection(node_ids)
    controller.action_manager.actions[action_name].trigger()
    controller.wait_until_idle()


def get_states(page):
    return {node_id: page.run_controller.get_status(node_id).state.name for node_id in page.document.flow.nodes}


def test_failure_inside_shows_outside_and_undo_returns_to_it(controller, page):
    initial_flow = page.document.flow
    trigger_action(controller, "collapse_into_a_sub-flow", "scale")
    trigger_action(controller, "open_the_sub-flow", "subflow")
    assert get_states(page) == dict.fromkeys(["scale", "input", "output"], "DONE")
    assert page.run_controller.get_input_schema("scale").names == ["shop", "x"]
    page.document.set_params("scale", {"columns": ["vanished"]})
    trigger_action(controller, "leave_the_sub-flow")
    assert get_states(page) == {"grid": "DONE", "subflow": "FAILED", "kmeans": "WAITING"}
    assert page.run_controller.get_status("subflow").message.startswith('Normalize: There is no column "vanished"')
    page.document.undo_stack.undo()
    assert page.document.subflow_path == ("subflow",) and page.breadcrumb.isVisible()
    page.document.undo_stack.undo()
    assert page.document.flow == initial_flow and not page.breadcrumb.isVisible()


def test_linked_file_changes_only_on_request_and_is_watched(controller, page, tmp_path):
    trigger_action(controller, "collapse_into_a_sub-flow", "scale")
    page.canvas.subflow_commands.save_body(("subflow",), path := tmp_path / "prepare.json")
    trigger_action(controller, "open_the_sub-flow", "subflow")
    page.document.set_params("scale", {"scale": 2})
    assert Flow.load(path)["scale"].scale == 1
    next(b for b in page.breadcrumb.findChildren(QPushButton) if b.text() == "Save to prepare.json").click()
    assert Flow.load(path)["scale"].scale == 2 and page.document.root_flow["subflow"].flow is None
    Flow.load(path).with_params("scale", {"scale": 30}).save(path)
    page.run_controller.check_input_files()
    controller.wait_until_idle()
    assert page.run_controller.get_status("output").result.data.cells("x").max() == 30


def test_for_each_shows_the_chosen_value_and_asks_before_replacing(controller, page, tmp_path, dialogs):
    page.scene.set_selection(["kmeans"])
    page.canvas.add_node(node("save-data", path=tmp_path / "${shop}.csv"))
    trigger_action(controller, "repeat_for_each", "kmeans", "save-data")
    page.document.set_params("for-each", {"column": "shop"})
    trigger_action(controller, "open_the_sub-flow", "for-each")
    page.run_controller.changed.emit()
    page.breadcrumb.findChildren(QComboBox)[-1].activated.emit(1)
    assert set(page.run_controller.get_status("kmeans").result.data.to_pandas()["shop"]) == {"b"}
    assert not list(tmp_path.glob("*.csv"))
    (tmp_path / "b.csv").write_text("old")
    flows = page.run_controller.list_flows_to_run()
    assert [flow["save-data"].get_paths(written=True)[0].name for flow in flows[1:]] == ["a.csv", "b.csv"]
    page.document.overwritable_paths.add(tmp_path / "b.csv")
    trigger_action(controller, "run")
    assert [(tmp_path / f"{shop}.csv").read_text().count(f"{shop},") for shop in "ab"] == [6, 6]


def test_variables_panel_binds_and_protects_a_setting(controller, page):
    panel = show_variables_panel(page.canvas)
    page.scene.set_selection(["kmeans"])
    panel.add_button.click()
    panel.table.item(0, 0).setText("k")
    panel.setting_box.setCurrentIndex(panel.setting_box.findText("Clusters"))
    panel.setting_box.activated.emit(panel.setting_box.currentIndex())
    panel.table.item(0, 1).setText("4")
    assert page.document.flow["kmeans"].k == 4
    flow = page.document.flow
    for edit, message in (
        (panel.remove_button.click, "uses the variable"),
        (lambda: panel.table.item(0, 1).setText("x"), "cannot be"),
    ):
        edit()
        assert message in panel.banner.text() and page.document.flow == flow


def test_link_to_the_open_file_is_refused(page, tmp_path):
    page.canvas.add_node(node("subflow"))
    page.document.save(path := tmp_path / "flow.json")
    page.document.set_param("subflow", "path", str(path))
    assert page.document.flow["subflow"].path == ""
    assert "cannot contain itself" in page.canvas.toast.text()
