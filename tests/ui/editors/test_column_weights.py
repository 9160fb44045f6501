import numpy as np
import pandas as pd
import pytest
from PySide6.QtCore import QPoint, Qt

from flowtool import Table, node
from flowtool.ui.document.node_status import NodeState, NodeStatus
from flowtool.ui.editors.column_weights import ColumnWeightsEditor
from tests.flows import build_flow


@pytest.fixture
def open_clusterer(controller, tmp_path):
    """A function that clusters a data frame in the window, and returns the editor of the clusterer's weights."""

    def open_flow(frame, **params):
        frame.to_csv(tmp_path / "data.csv", index=False)
        loader = node("csv-loader", path=tmp_path / "data.csv")
        controller.document.open(build_flow("load kmeans", load=loader, kmeans=node("kmeans", k=2, **params)))
        controller.scene.set_selection(["kmeans"])
        controller.wait_until_idle()
        return controller.inspector.form.editors["column_weights"]

    return open_flow


def make_frame(*names, row_count=30):
    return pd.DataFrame(np.random.default_rng(0).normal(size=(row_count, len(names))).round(3), columns=names)


def get_weights(controller):
    return controller.document.flow["kmeans"].column_weights


def list_names(editor):
    return [row.name for row in editor.list_model.rows]


def test_arrow_keys_set_weight_and_influences_follow(controller, open_clusterer, qtbot):
    editor = open_clusterer(make_frame("a", "b"), scale="standard")
    assert [(row.text, row.influence) for row in editor.list_model.rows] == [("Standardized", pytest.approx(0.5))] * 2
    for key in Qt.Key.Key_Down, Qt.Key.Key_Right, Qt.Key.Key_Right, Qt.Key.Key_Right:
        qtbot.keyClick(editor.list_view, key)
    controller.wait_until_idle()
    assert get_weights(controller) == {"b": 3}
    assert [row.influence for row in editor.list_model.rows] == pytest.approx([0.25, 0.75])
    assert (editor.slider.accessibleName(), editor.weight_label.text()) == ('Weight of "b"', "×3")
    accessible_text = editor.list_view.currentIndex().data(Qt.ItemDataRole.AccessibleTextRole)
    assert accessible_text == "b. Standardized. Weight: 3. Share of the distance: 75% of the total variance"


def test_drag_is_one_undo_step(controller, open_clusterer, qtbot):
    editor = open_clusterer(make_frame("a", "b"))
    slider, undo_stack = editor.slider, controller.document.undo_stack
    center = slider.rect().center()
    qtbot.mousePress(slider, Qt.MouseButton.LeftButton, pos=center)
    for x in range(center.x(), slider.width(), 5):
        qtbot.mouseMove(slider, QPoint(x, center.y()))
    controller.inspector.form.refresh()
    assert (editor.weight_label.text(), undo_stack.count()) == ("×10", 0)
    qtbot.mouseRelease(slider, Qt.MouseButton.LeftButton, pos=QPoint(slider.width(), center.y()))
    assert (get_weights(controller), undo_stack.count()) == ({"a": 10}, 1)
    undo_stack.undo()
    assert (get_weights(controller), editor.weight_label.text()) == ({}, "×1")


def test_weights_are_reset_singly_and_together(controller, open_clusterer):
    editor = open_clusterer(make_frame("a", "b", "c"), columns=["a", "b"], column_weights={"a": 2, "b": 4, "c": 2.25})
    assert list_names(editor) == ["c", "a", "b"]
    editor.list_view.setCurrentIndex(editor.list_model.index(0))
    assert (editor.detail_label.text(), editor.weight_label.text()) == ('"c": Not clustered', "×2.25")
    editor.reset_button.click()
    assert (get_weights(controller), list_names(editor)) == ({"a": 2, "b": 4}, ["a", "b"])
    editor.reset_all_button.click()
    assert (get_weights(controller), editor.reset_all_button.isEnabled()) == ({}, False)


def test_columns_stay_listed_when_a_weight_fails_the_node(controller, open_clusterer, qtbot):
    editor = open_clusterer(make_frame("a", "b"), columns=["a"])
    qtbot.keyClick(editor.slider, Qt.Key.Key_Home)
    controller.wait_until_idle()
    assert controller.get_node_states()["kmeans"] == "FAILED"
    qtbot.keyClick(editor.slider, Qt.Key.Key_Right)
    assert get_weights(controller) == {"a": 0.1}


def test_search_finds_one_of_5000_columns(qtbot):
    table = Table.from_pandas(make_frame(*(f"x{index}" for index in range(4999)), "Thu nhập", row_count=8))
    kmeans, edited_values = node("kmeans", k=2, method="classic"), []
    editor = ColumnWeightsEditor(kmeans.parameters["column_weights"])
    qtbot.addWidget(editor)
    editor.edited.connect(edited_values.append)
    editor.read_columns_from_result_model(NodeStatus(NodeState.DONE, result=kmeans(data=table)))
    editor.set_value({}, table.schema)
    assert editor.list_model.rowCount() == 5000
    editor.search_edit.setText("NHAP")
    assert list_names(editor) == ["Thu nhập"]
    qtbot.keyClick(editor.slider, Qt.Key.Key_End)
    assert edited_values == [{"Thu nhập": 10}]
    editor.search_edit.setText("absent")
    assert (list_names(editor), editor.slider.isVisibleTo(editor)) == ([], False)
    editor.search_edit.clear()
    assert editor.list_view.currentIndex().data() == "Thu nhập"


def test_column_name_is_not_rendered_as_html(open_clusterer):
    editor = open_clusterer(make_frame("<b>a</b>", "b"))
    assert "&lt;b&gt;a&lt;/b&gt;" in editor.list_view.currentIndex().data(Qt.ItemDataRole.ToolTipRole)
    assert editor.detail_label.textFormat() == Qt.TextFormat.PlainText


def test_date_is_clustered_only_when_checked(controller, open_clusterer):
    editor = open_clusterer(make_frame("a").assign(joined=pd.date_range("2024-01-01", periods=30)))
    date_item = controller.inspector.form.editors["columns"].list_widget.item(1)
    assert (date_item.text(), date_item.checkState(), list_names(editor)) == ("joined", Qt.CheckState.Unchecked, ["a"])
    date_item.setCheckState(Qt.CheckState.Checked)
    controller.wait_until_idle()
    assert list_names(editor) == ["a", "joined"]
    assert editor.list_model.rows[1].text.startswith("Elapsed time")


def test_pasted_weka_options_reset_weights_and_scale(controller, open_clusterer, qtbot):
    open_clusterer(make_frame("a", "b"), scale="range", keep_scaled=True, column_weights={"a": 2})
    options_edit = controller.inspector.form.weka_options_edit
    options_edit.setText("-N 3")
    qtbot.keyClick(options_edit, Qt.Key.Key_Return)
    kmeans = controller.document.flow["kmeans"]
    assert (kmeans.method, kmeans.keep_scaled, kmeans.column_weights) == ("classic", False, {})
