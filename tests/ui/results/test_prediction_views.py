"""The result tabs of Cross-Validate and Performance Curves."""

import pytest
from PySide6.QtCore import QRectF

import flowtool
from flowtool import node
from flowtool.engine import graph_edits
from tests.flows import build_flow
from tests.ui.results.test_views import Key, ResultsDriver


@pytest.fixture
def driver(qtbot, qapp, tmp_path, customers):
    flowtool.save(customers, path := tmp_path / "rows.parquet")
    flow = build_flow(
        "load bayes", load=node("parquet-loader", path=path), bayes=node("naive-bayes", class_column="pep")
    )
    after = "bayes"
    for added in node("one-r"), node("cross-validate", folds=3), node("performance-curves"):
        flow = graph_edits.link_to_upstream_node(flow.with_node(added.info.type, added), added.info.type, after)
        after = added.info.type
    results_driver = ResultsDriver(qtbot, qapp, tmp_path)
    results_driver.document.open(flow)
    results_driver.wait_until_idle()
    yield results_driver
    results_driver.wait_until_idle()
    results_driver.panel.deleteLater()


def get_region_center(canvas, index):
    return QRectF(*canvas.hit_regions[index].box).center()


def test_confusion_cell_filters_the_table_and_a_row_is_explained(driver):
    driver.show_node("cross-validate", "Confusion")
    canvas, scores = driver.views.chart_view.canvas, driver.session.get_status("cross-validate").result.scores
    assert [model.name for model in scores.models] == ["Naive Bayes", "OneR"]
    driver.drag(canvas, [get_region_center(canvas, 1)])
    driver.show_node("cross-validate", "Table")
    assert len(driver.get_displayed_rows()) == scores.models[0].confusion[0][1]

    page = driver.views.table_page
    page.view.setCurrentIndex(page.view.table_model.index(0, 0))
    driver.wait_until_idle()
    predicted_label = scores.class_column.labels[1]
    assert page.explanation_pane.text_edit.toPlainText().startswith(f"Naive Bayes\n{predicted_label}: ")

    driver.show_node("cross-validate", "Confusion")
    driver.panel.pane.send_to_output_button.click()
    assert len(driver.get_selected_row_ids("table-viewer")) == scores.models[0].confusion[0][1]
    driver.show_node("cross-validate", "Importance")
    assert len(driver.views.importance_view.canvas.chart.importances) == 2


@pytest.mark.parametrize("node_id", ["cross-validate", "performance-curves"])
def test_threshold_and_costs_change_the_curves(driver, node_id):
    driver.show_node(node_id, "Curves")
    view = driver.views.curves_view
    canvas, cost_edit = view.chart_view.canvas, view.cost_edits["false_negative_cost"]
    cost_edit.setText("4")
    driver.press_keys(cost_edit, Key.Key_Return)
    assert canvas.chart.threshold == 0.2
    driver.drag(canvas, [get_region_center(canvas, 20), get_region_center(canvas, 35)])
    assert canvas.chart.threshold == 0.35
    assert driver.document.flow["performance-curves"].threshold == (0.35 if node_id == "performance-curves" else None)
