from PySide6.QtCore import QPoint, Qt

import flowtool
from flowtool.engine import get_node_types, graph_edits, node
from flowtool.errors import Fix
from tests.flows import build_flow

FAST_PARAMS = {
    "choose-k": {"k_max": 3},
    "stability": {"runs": 2},
    "kmeans-steps": {"max_iterations": 2},
}


def test_every_node_renders_parameter_form_and_results(controller, customers, tmp_path):
    flowtool.save(customers.slice_rows(range(60)), path := tmp_path / "rows.arff")
    kmeans = node("kmeans", k=2, method="classic")
    controller.document.open(flow := build_flow("load kmeans", load=node("arff-loader", path=path), kmeans=kmeans))
    controller.wait_until_idle()
    panel, skipped_tabs = controller.results_panel, set()
    for name, node_class in get_node_types().items():
        new_flow = flow.with_node("added", node(name, **FAST_PARAMS.get(name, {})), (500, 0))
        controller.document.apply_edit("Add", graph_edits.link_to_upstream_node(new_flow, "added", "kmeans"))
        controller.scene.set_selection(["added"])
        form = controller.inspector.form
        if form.advanced_button:
            form.advanced_button.setChecked(True)
        controller.wait_until_idle()
        assert form.editors.keys() == {n for n, p in node_class.parameters.items() if not p.hidden}, name
        assert not (form.grab().isNull() or controller.canvas.grab().isNull())
        for index in range(panel.tab_bar.count()):
            if panel.tab_bar.tabText(index) not in skipped_tabs:
                panel.tab_bar.setCurrentIndex(index)
                assert not panel.grab().isNull()
        if "Scatter" in map(panel.tab_bar.tabText, range(panel.tab_bar.count())):
            skipped_tabs = {"Scatter", "Distributions", "Log"}  # every table has these, and the charts are slow
        controller.document.undo_stack.undo()


def test_column_picker_updates_columns_parameter(example_controller, qtbot):
    picker = example_controller.inspector.form.editors["columns"]
    qtbot.mouseClick(picker.list_widget.viewport(), Qt.MouseButton.LeftButton, pos=QPoint(120, 8))
    assert example_controller.document.flow["kmeans"].columns[:2] == ("sex", "region")
    picker.invert_button.click()
    assert example_controller.document.flow["kmeans"].columns == ("age",)
    picker.automatic_checkbox.click()
    assert example_controller.document.flow["kmeans"].columns is None


def test_column_picker_leaves_the_chosen_class_unchecked(example_controller):
    example_controller.scene.set_selection(["kmeans"])
    example_controller.canvas.add_node(node("zero-r", class_column="car"))
    example_controller.wait_until_idle()
    picker = example_controller.inspector.form.editors["columns"]
    assert picker.list_widget.findItems("car  (class)", Qt.MatchFlag.MatchExactly)
    picker.automatic_checkbox.click()
    columns = example_controller.document.flow["zero-r"].columns
    assert ("age" in columns, "car" in columns) == (True, False)


def test_typed_numbers_are_parsed_exactly_or_rejected(example_controller, qtbot):
    example_controller.canvas.add_node(node("normalize"))
    line_edit = example_controller.inspector.form.editors["scale"].line_edit
    for text, expected in ("1e-4", 1e-4), ("2,5", 2.5), ("wide", 2.5):
        line_edit.selectAll()
        qtbot.keyClicks(line_edit, text + "\r")
        assert example_controller.document.flow["normalize"].scale == expected
    assert '"wide"' in example_controller.inspector.banner.text()


def test_table_view_sorts_by_column(example_controller, qtbot):
    example_controller.results_panel.show_tab("Table")
    table = example_controller.results_panel.views.table_page.view
    table.horizontalHeader().setSortIndicator(2, Qt.SortOrder.DescendingOrder)
    max_age = table.table_model.columns[2].concatenate().max()
    qtbot.waitUntil(lambda: float(table.table_model.get_cell_text(0, 2)) == max_age)


def test_scatter_view_describes_rows_pans_and_stores_axes(example_controller, qtbot):
    example_controller.scene.set_selection(["scatter"])
    view, plot = (
        example_controller.results_panel.views.scatter_view,
        example_controller.results_panel.views.scatter_view.canvas,
    )
    qtbot.waitUntil(lambda: plot.rendered_chart is plot.chart)
    points = plot.chart.points
    max_income_index = points.y.argmax()
    assert f"id: C{max_income_index + 1:04}" in plot.get_tooltip_at(
        plot.map_to_pixels(points.x[max_income_index], points.y[max_income_index])
    )
    qtbot.mousePress(plot, Qt.MouseButton.LeftButton, pos=QPoint(200, 60))
    qtbot.mouseMove(plot, QPoint(150, 60))
    qtbot.mouseRelease(plot, Qt.MouseButton.LeftButton)
    assert plot.chart.viewport.left > points.viewport.left
    qtbot.keyClicks(view.combo_boxes["x"], "r")
    assert example_controller.document.flow["scatter"].x == "region"


def test_tab_bar_keeps_width_beside_long_summary(example_controller):
    tab_bar = example_controller.results_panel.tab_bar
    example_controller.results_panel.summary_label.setText("1,000,000 rows " * 20)
    example_controller.results_panel.layout().activate()
    assert tab_bar.width() == tab_bar.sizeHint().width()


def test_tab_key_follows_the_layout_through_widgets_that_are_created_on_first_use(example_controller):
    def list_next_controls(widget, count):
        widget.setFocus()
        window = example_controller.main_window
        return [window.focusNextChild() and window.focusWidget() for _ in range(count)]

    example_controller.document.set_param("kmeans", "k", "auto")  # disables the spin box
    form, results = example_controller.inspector.form, example_controller.results_panel
    assert list_next_controls(form.help_button, 1) == [form.editors["k"].checkbox]
    assert "seed" not in form.editors
    form.advanced_button.click()
    assert list_next_controls(form.advanced_button, 1) == [form.editors["seed"].spin_box]
    assert list_next_controls(form.editors["distances"].controls[0], 1) == [form.weka_options_edit]
    results.show_tab("Summary")
    assert list_next_controls(results.tab_bar, 2) == [results.views.text_view, results.pin_button]


def test_tab_key_visits_entry_cards_in_order_before_their_add_button(example_controller, qtbot):
    document, window = example_controller.document, example_controller.main_window
    flow = document.flow.with_node("filter", node("filter-rows"), (0, 300))
    document.apply_edit("Add", graph_edits.link_to_upstream_node(flow, "filter", "kmeans"))
    example_controller.scene.set_selection(["filter"])
    example_controller.wait_until_idle()
    document.set_param("filter", "conditions", [{"column": "age", "operator": ">", "value": "30"}] * 2)
    form = example_controller.inspector.form
    editor = form.editors["conditions"]
    qtbot.waitUntil(editor.cards[-1].isVisible)
    expected = [
        control
        for card in editor.cards
        for control in (card.remove_button, card.column_combo, card.operator_combo, card.value_combo)
    ]
    editor.add_button.setFocus()
    visited = [window.focusPreviousChild() and window.focusWidget() for _ in expected]
    assert visited == expected[::-1]


def test_fix_scrolls_to_its_editor_in_the_collapsed_advanced_section(example_controller, qapp):
    form = example_controller.inspector.form
    qapp.processEvents()
    form.apply_fix(Fix("Change the seed", {}, focus="seed"))
    qapp.processEvents()
    editor = form.editors["seed"]
    assert editor.visibleRegion().boundingRect() == editor.rect()
