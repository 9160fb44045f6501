"""Row selection, table tools, and pinned or detached result panes."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from PySide6.QtCore import QPoint, QRectF, Qt
from PySide6.QtGui import QTextDocument
from PySide6.QtWidgets import QAbstractButton, QAbstractItemView, QComboBox, QLineEdit, QPlainTextEdit, QTabBar

import flowtool
from flowtool.charts import Box, Chart
from flowtool.engine import Flow, Link, ResultCache, node
from flowtool.ui.background_worker import wait_for_workers
from flowtool.ui.document.document import Document
from flowtool.ui.document.run_controller import RunController
from flowtool.ui.results.chart_canvas import ChartCanvas
from flowtool.ui.results.panel import ResultsPanel
from flowtool.ui.results.table_model import TableModel
from flowtool.ui.results.text_view import TextView
from flowtool.ui.widgets import format_tooltip
from tests.charts.test_export import SPECIAL_NAMES, make_special_name_table
from tests.tables import make_table

LEFT_BUTTON, Modifier, Key = Qt.MouseButton.LeftButton, Qt.KeyboardModifier, Qt.Key


class ResultsDriver:
    """Driver of a results panel whose flow clusters a table and passes it to three viewers."""

    def __init__(self, qtbot, qapp, directory):
        self.qtbot, self.app, self._data_path = qtbot, qapp, directory / "rows.parquet"
        self.document = Document(qapp)
        self.session = RunController(self.document, ResultCache())
        self.panel = ResultsPanel(self.document, self.session)
        self.views, self.plot = self.panel.views, self.panel.views.scatter_view.canvas
        self.panel.resize(900, 480)
        self.panel.show()

    def open_table(self, table, clusterer=None):
        flowtool.save(table, self._data_path)
        flow = Flow().with_node("load", node("parquet-loader", path=self._data_path), (0, 0))
        flow = flow.with_node("k", clusterer or node("kmeans", k=2, method="classic"), (200, 0))
        flow = flow.with_link(Link("load", "data", "k", "data"))
        for viewer in "scatter-plot", "scatter-matrix", "table-viewer":
            flow = flow.with_node(viewer, node(viewer), (400, 0)).with_link(Link("k", "data", viewer, "data"))
        self.document.open(flow)
        self.wait_until_idle()

    def add_node(self, new_node, upstream_id=None):
        flow = self.document.flow.with_node("added", new_node, (0, 200))
        self.document.apply_edit(
            "Add", flow.with_link(Link(upstream_id, "data", "added", "data")) if upstream_id else flow
        )
        return "added"

    def wait_until_idle(self):
        idle_count = 0
        while idle_count < 3:
            self.app.processEvents()
            is_busy = not wait_for_workers()
            wait_for_workers(0.002)  # a short timeout, since a run waits for the GUI event loop between nodes
            idle_count = 0 if is_busy or self.session.is_running else idle_count + 1

    def show_node(self, node_id, tab=None):
        self.panel.show_node(node_id)
        self.wait_until_idle()
        if tab:
            self.panel.show_tab(tab)
        self.wait_until_idle()

    def drag(self, widget, points, modifier=Modifier.NoModifier):
        self.qtbot.mousePress(widget, LEFT_BUTTON, modifier, points[0].toPoint())
        for point in points[1:]:
            self.qtbot.mouseMove(widget, point.toPoint())
        self.qtbot.mouseRelease(widget, LEFT_BUTTON, modifier, points[-1].toPoint())
        self.wait_until_idle()

    def select_age_range(self, low, high, modifier=Modifier.ShiftModifier):
        left, right = (self.plot.map_to_pixels(age, 0).x() for age in (low - 0.5, high + 0.5))
        self.drag(
            self.plot,
            get_corners(QRectF(left, self.plot.plot_rect.top() + 2, right - left, self.plot.plot_rect.height())),
            modifier,
        )

    def press_keys(self, widget, *keys, modifier=Modifier.NoModifier):
        for key in keys:
            self.qtbot.keyClick(widget, key, modifier)
            self.wait_until_idle()

    def get_selected_row_ids(self, node_id):
        self.wait_until_idle()
        return self.session.get_status(node_id).result.selected.row_ids.tolist()

    def get_displayed_rows(self):
        rows = self.panel.views.table_page.view.table_model
        return [rows.map_to_source_row(index) for index in range(rows.rowCount())]


def get_corners(rect):
    return [rect.topLeft(), rect.topRight(), rect.bottomRight(), rect.bottomLeft()]


@pytest.fixture
def driver(qtbot, qapp, tmp_path, customers):
    results_driver = ResultsDriver(qtbot, qapp, tmp_path)
    results_driver.open_table(customers)
    results_driver.frame = customers.to_pandas()
    results_driver.find_rows_by_age = lambda *ages: np.flatnonzero(
        results_driver.frame["age"].between(*ages) & results_driver.frame["income"].notna()
    ).tolist()
    yield results_driver
    results_driver.wait_until_idle()
    results_driver.panel.close()
    for qt_object in results_driver.panel, results_driver.document:
        qt_object.deleteLater()


def test_lasso_selection_is_output_persists_across_axes_and_is_undoable(driver):
    driver.show_node("scatter-plot")
    driver.select_age_range(30, 40)
    first_ids = driver.get_selected_row_ids("scatter-plot")
    assert first_ids == driver.find_rows_by_age(30, 40) == driver.plot.rendered_chart.highlight.row_ids.tolist()
    driver.select_age_range(60, 62, Modifier.ControlModifier)
    combined_ids = sorted(first_ids + driver.find_rows_by_age(60, 62))
    assert driver.get_selected_row_ids("scatter-plot") == combined_ids
    driver.press_keys(driver.panel.views.scatter_view.combo_boxes["x"], Key.Key_Home)
    assert driver.document.flow["scatter-plot"].projection
    assert (
        driver.get_selected_row_ids("scatter-plot")
        == combined_ids
        == driver.plot.rendered_chart.highlight.row_ids.tolist()
    )
    for expected_ids in combined_ids, first_ids:
        driver.document.undo_stack.undo()
        assert (
            driver.get_selected_row_ids("scatter-plot")
            == expected_ids
            == driver.plot.rendered_chart.highlight.row_ids.tolist()
        )
    driver.document.undo_stack.undo()
    assert (driver.get_selected_row_ids("scatter-plot"), driver.plot.rendered_chart.highlight) == ([], None)


def test_tsne_is_chosen_in_axis_list_and_its_lasso_is_output(driver, monkeypatch):
    monkeypatch.setattr("flowtool.charts.tsne._MAX_SAMPLE_ROWS", 50)
    driver.show_node("scatter-plot")
    x_combo_box = driver.panel.views.scatter_view.combo_boxes["x"]
    for key in Key.Key_Home, Key.Key_Down:
        driver.press_keys(x_combo_box, key)
    assert (driver.document.flow["scatter-plot"].projection_method, x_combo_box.currentText()) == ("tsne", "t-SNE 1")
    plotted_rows = driver.plot.rendered_chart.points.rows.tolist()
    driver.press_keys(driver.plot, Key.Key_Return)
    assert len(plotted_rows) == 50 and driver.get_selected_row_ids("scatter-plot") == plotted_rows
    driver.press_keys(x_combo_box, Key.Key_Home)
    assert len(driver.plot.rendered_chart.points.rows) == 600
    assert driver.get_selected_row_ids("scatter-plot") == plotted_rows


def test_selection_is_shared_across_views_and_can_be_output(driver):
    driver.show_node("k", "Scatter")
    driver.select_age_range(30, 40)
    assert driver.document.undo_stack.count() == 0
    driver.show_node("k", "Distributions")
    assert driver.views.distributions_view.canvas.rendered_chart.selected_counts[0].sum() == len(
        driver.find_rows_by_age(30, 40)
    )
    driver.show_node("load", "Table")
    assert driver.get_displayed_rows() == driver.find_rows_by_age(30, 40)
    driver.panel.pane.send_to_output_button.click()
    driver.wait_until_idle()
    (added_id,) = driver.document.flow.nodes.keys() - {"load", "k", "scatter-plot", "scatter-matrix", "table-viewer"}
    assert driver.get_selected_row_ids(added_id) == driver.find_rows_by_age(30, 40)
    driver.press_keys(driver.panel.views.table_page.view, Key.Key_Escape)
    assert len(driver.get_displayed_rows()) == 600


def test_selection_does_not_apply_to_other_data_source(driver):
    driver.show_node("k", "Scatter")
    driver.select_age_range(30, 40)
    driver.show_node(driver.add_node(node("generate-data")), "Scatter")
    assert driver.plot.rendered_chart.highlight is None


def test_matrix_lasso_and_legend_keyboard_select_rows(driver):
    driver.show_node("scatter-matrix")
    canvas = driver.panel.views.chart_view.canvas
    axes = next(region.plot_area for region in canvas.hit_regions if region.tooltip.startswith("age by income"))
    top, bottom = axes.to_pixels(0, 50.5)[1], axes.to_pixels(0, 40.5)[1]
    driver.drag(canvas, get_corners(QRectF(axes.box.left + 1, top, axes.box.width, bottom - top)))
    assert driver.get_selected_row_ids("scatter-matrix") == driver.find_rows_by_age(41, 50)
    driver.show_node("scatter-plot")
    driver.press_keys(driver.plot, Key.Key_PageDown, Key.Key_PageDown, Key.Key_Space)
    assert (
        driver.get_selected_row_ids("scatter-plot")
        == np.flatnonzero(driver.plot.chart.table.cells("cluster") == 1).tolist()
    )


def test_segment_selection_updates_pinned_and_detached_panes(driver):
    driver.show_node("scatter-plot")
    pinned, detached = driver.panel.pin_results(), driver.panel.pop_out_results()
    driver.show_node("k", "Segments")
    driver.panel.views.segments_view.segments_selected.emit((0,))
    selected_mask = driver.session.get_status("k").result.data.cells("cluster") == 0
    driver.document.set_param("k", "k", 4)
    driver.wait_until_idle()
    for pane in pinned, detached:
        chart = pane.views.scatter_view.canvas.rendered_chart
        new_label = np.bincount(chart.table.cells("cluster")[selected_mask]).argmax()
        assert (len(chart.points.group_sizes), len(chart.highlight.row_ids)) == (
            4,
            chart.points.group_sizes[new_label] + count_unplotted_rows(chart, new_label),
        )
    assert (pinned.isWindow(), detached.isWindow()) == (False, True)
    driver.document.delete_items(["scatter-plot"], [])
    assert pinned.views.message_label.text() == "This node has been deleted."
    driver.document.open(Flow())
    assert driver.panel.pinned_panes == []


@pytest.mark.parametrize(("column", "query"), [("sex", "sex == 'MALE'"), ("children", "children == 1")])
def test_card_selection_sets_profile_output_for_any_column(driver, column, query):
    profile_id = driver.add_node(node("segment-profile", cluster_column=column), upstream_id="load")
    driver.show_node(profile_id)
    driver.panel.views.segments_view.segments_selected.emit((1,))
    assert driver.get_selected_row_ids(profile_id) == driver.frame.query(query).index.tolist()


@pytest.mark.parametrize("viewer", ["k", "added"])
def test_card_selection_follows_rows_after_relabeling(driver, viewer):
    driver.open_table(
        make_table(x=[0, 1, 50, 51]), node("kmeans", k=2, method="classic", start="rows", start_rows=[0, 2])
    )
    driver.add_node(node("segment-profile"), upstream_id="k")
    driver.show_node(viewer, "Segments")
    driver.panel.views.segments_view.segments_selected.emit((1,))
    driver.wait_until_idle()
    driver.document.set_param("k", "start_rows", [2, 0])
    driver.wait_until_idle()
    assert [card.is_selected for card in driver.panel.views.segments_view.card_grid.cards] == [True, False]
    assert driver.get_selected_row_ids("added") == [2, 3] * (viewer == "added")


def test_noise_selection_persists_after_reclustering(driver):
    driver.open_table(make_table(x=[0, 1, 40, 47, 100]), node("dbscan", radius=0.02, min_points=2, scale="range"))
    driver.show_node(driver.add_node(node("segment-profile"), upstream_id="k"), "Segments")
    driver.panel.views.segments_view.segments_selected.emit((1,))
    assert driver.get_selected_row_ids("added") == [2, 3, 4]
    driver.document.set_param("k", "radius", 0.1)
    assert driver.get_selected_row_ids("added") == [4]
    driver.document.set_param("k", "min_points", 1)
    assert driver.get_selected_row_ids("added") == [] and driver.session.get_status("added").result.warnings


def test_over_budget_table_is_displayed_as_sample(driver, tmp_path):
    flowtool.save(make_table(x=np.arange(30_000), y=np.arange(30_000) % 7), tmp_path / "large.csv")
    with flowtool.store.configure(memory="200kB"):
        driver.show_node(driver.add_node(node("csv-loader", path=tmp_path / "large.csv")), "Table")
        sample_size = driver.panel.views.table_page.view.table_model.rowCount()
        assert driver.panel.banner.text() == f"Showing a random sample of {sample_size:,} of the 30,000 rows."
        driver.panel.show_tab("Scatter")
        driver.wait_until_idle()
        assert len(driver.plot.rendered_chart.points.rows) == sample_size


def count_unplotted_rows(chart, label):
    return int((np.delete(chart.table.cells("cluster"), chart.points.rows) == label).sum())


def test_table_view_searches_selects_and_explains_rows(driver):
    driver.show_node("table-viewer")
    page, frame = driver.views.table_page, driver.frame
    page.search_edit.setText("c001 FEM")
    page.view.setCurrentIndex(page.view.table_model.index(0, 2))
    driver.press_keys(page.view, Key.Key_S, Key.Key_S)
    matches = frame[frame["id"].str.contains("C001") & (frame["sex"] == "FEMALE")]
    assert driver.get_displayed_rows() == matches.sort_values("age", ascending=False, kind="stable").index.tolist()
    driver.press_keys(page.view, Key.Key_Down)
    row = driver.get_displayed_rows()[1]
    assert driver.get_selected_row_ids("table-viewer") == [row]
    assert page.explanation_pane.text_edit.toPlainText().startswith(f"Row {row + 1} is in")


def test_point_click_shows_row_explanation(driver):
    driver.show_node("scatter-plot")
    points = driver.plot.chart.points
    point_index = points.y.argmax()
    driver.drag(driver.plot, [driver.plot.map_to_pixels(points.x[point_index], points.y[point_index])])
    assert driver.panel.views.scatter_view.explanation_pane.text_edit.toPlainText().startswith(
        f"Row {points.rows[point_index] + 1} is in"
    )


def test_copy_escapes_formulas_and_search_ignores_accents(driver):
    driver.open_table(make_table(**{"=n": [-1.5, 2, 1234.56789], "t": ["=1+1", "a\tb, c", "Đà Nẵng"]}))
    driver.show_node("load", "Table")
    driver.press_keys(driver.panel.views.table_page.view, Key.Key_C, modifier=Modifier.ControlModifier)
    assert driver.app.clipboard().text() == "'=n\tt\n-1.5\t'=1+1\n2\t\"a\tb, c\"\n1234.56789\tĐà Nẵng\n"
    driver.views.table_page.search_edit.setText("da nang")
    driver.wait_until_idle()
    driver.panel.views.table_page.view.setCurrentIndex(driver.panel.views.table_page.view.table_model.index(0, 0))
    driver.press_keys(driver.panel.views.table_page.view, Key.Key_C, modifier=Modifier.ControlModifier)
    assert driver.app.clipboard().text() == "1234.56789"


def test_markup_in_column_names_renders_literally(driver):
    def render_markup(markup):
        document = QTextDocument()
        document.setHtml(markup)
        return document.toPlainText()

    driver.open_table(make_special_name_table())
    driver.show_node("load", "Table")
    rows, horizontal = driver.panel.views.table_page.view.table_model, Qt.Orientation.Horizontal
    for column, name in enumerate(SPECIAL_NAMES):
        assert rows.headerData(column, horizontal) == name
        assert render_markup(rows.headerData(column, horizontal, Qt.ItemDataRole.ToolTipRole)).startswith(name)
    driver.show_node("scatter-plot")
    picker = driver.panel.views.scatter_view.combo_boxes["x"]
    assert {*SPECIAL_NAMES} <= {picker.itemText(index) for index in range(picker.count())}
    tooltip_text = render_markup(format_tooltip(driver.plot.get_tooltip_at(driver.plot.map_to_pixels(1, 1))))
    assert all(f"{name}: " in tooltip_text for name in SPECIAL_NAMES)


def test_summary_label_shows_noise_count(driver):
    driver.open_table(make_table(x=[0, 0.1, 0.2, 5, 10]), node("dbscan", radius=0.05, min_points=2, scale="range"))
    driver.show_node("k")
    assert driver.panel.summary_label.text().endswith("1 cluster, 2 rows of noise")


def test_every_control_has_accessible_name(driver):
    widget_classes = QAbstractButton, QComboBox, QLineEdit, QPlainTextEdit, QTabBar, QAbstractItemView, ChartCanvas
    for tab in "Table", "Scatter", "Distributions", "Summary", "Log":
        driver.show_node("k", tab)
        focusable_widgets = [
            widget
            for widget_class in widget_classes
            for widget in driver.panel.findChildren(widget_class)
            if widget.isVisible() and widget.focusPolicy() & Qt.FocusPolicy.TabFocus
        ]
        assert [
            widget
            for widget in focusable_widgets
            if not (widget.accessibleName() or (isinstance(widget, QAbstractButton) and widget.text()))
        ] == []


@dataclass(frozen=True)
class StripChart(Chart):
    title = "Strips"

    def draw(self, figure):
        for k in range(3):
            figure.add_hit_region(Box(10, 10 + 30 * k, 180, 30), f"K = {k}", draggable=True, k=k)


def test_chart_drag_shows_guide_line_and_selects_on_release(qtbot):
    canvas, selections = ChartCanvas(), []
    qtbot.addWidget(canvas)
    canvas.params_requested.connect(selections.append)
    canvas.show()
    canvas.set_chart(StripChart())
    qtbot.waitUntil(lambda: bool(canvas.hit_regions))
    qtbot.mousePress(canvas, LEFT_BUTTON, pos=QPoint(50, 20))
    qtbot.mouseMove(canvas, QPoint(60, 80))
    assert (canvas.drag_guide_line.toTuple(), selections) == ((10, 80, 190, 80), [])
    qtbot.mouseRelease(canvas, LEFT_BUTTON, pos=QPoint(60, 300))
    assert (canvas.drag_guide_line, selections) == (None, [{"k": 2}])


def test_pinned_scatter_panes_fit_small_screen_with_usable_pickers(driver):
    driver.panel.resize(866, 320)
    driver.panel.show_node("scatter-plot")
    pinned = driver.panel.pin_results()
    driver.wait_until_idle()
    assert all(picker.width() >= 120 for picker in pinned.views.scatter_view.combo_boxes.values())
    driver.panel.pin_results()
    driver.wait_until_idle()
    assert driver.panel.width() == 866


def test_row_selection_is_invalidated_by_file_change(driver, customers):
    driver.show_node("table-viewer")
    driver.panel.views.table_page.view.selectRow(4)
    assert driver.get_selected_row_ids("table-viewer") == [4]
    driver.document.set_param("k", "k", 3)
    assert driver.get_selected_row_ids("table-viewer") == [4]
    driver.show_node("table-viewer")
    flowtool.save(customers.take(np.arange(1, len(customers))), driver.document.flow["load"].path)
    driver.session.refresh()
    assert driver.get_selected_row_ids("table-viewer") == []
    assert "have changed or been removed" in driver.session.get_status("table-viewer").result.warnings[0]


def test_long_text_loads_completely_and_stays_scrolled_to_top(qtbot):
    qtbot.addWidget(view := TextView("Report"))
    text = "".join(f"{line:>999}\n" for line in range(500))
    view.generate_text_in_background(lambda: text)
    qtbot.waitUntil(lambda: view.toPlainText() == text)
    assert view.verticalScrollBar().value() == 0


def test_text_view_wraps_sentences_but_not_tables(qtbot):
    qtbot.addWidget(view := TextView("Report"))
    sentence, cells = " ".join(["word"] * 30), "  ".join(["cell"] * 30)
    view.generate_text_in_background(lambda: f"{sentence}\n{cells}")
    qtbot.waitUntil(lambda: view.toPlainText() == f"{sentence[:99]}\n{sentence[100:]}\n{cells}")


def test_tab_title_translates_port_name(driver, mock_translations):
    mock_translations(lambda text: {"test": "kiểm tra", "Table": "Bảng"}.get(text, text))
    driver.show_node(driver.add_node(node("split"), upstream_id="load"))
    assert "Bảng (kiểm tra)" in map(driver.panel.tab_bar.tabText, range(driver.panel.tab_bar.count()))


def test_table_model_reads_cells_from_their_blocks(qapp):
    table = make_table(weights=[1, 2, 3, 4, 5], x=[10, 20, 30, 40, 50])
    model = TableModel(qapp)
    model.set_table(replace(table, blocks=[table.whole().take(rows) for rows in (slice(2), slice(0), slice(2, 5))]))
    model.set_row_order(np.array([4, 2, 1]))
    assert [[model.get_cell_text(row, column) for row in range(3)] for column in (0, 1)] == [
        ["50", "30", "20"],
        ["5", "3", "2"],
    ]
    model.set_row_order(None)
    assert model.rowCount() == 5


def test_text_view_replaces_a_long_text_and_deletes_its_document(qtbot, monkeypatch):
    monkeypatch.setattr("flowtool.ui.results.text_view._CHUNK_SIZE", 50)
    monkeypatch.setattr("flowtool.ui.results.text_view._MAX_CLEARED_CHARACTER_COUNT", 100)
    qtbot.addWidget(view := TextView("Report"))
    view.generate_text_in_background(lambda: "line\n" * 60)
    qtbot.waitUntil(lambda: view.toPlainText() == "line\n" * 60)
    with qtbot.waitSignal(view.document().destroyed):
        view.generate_text_in_background(lambda: "short")
    qtbot.waitUntil(lambda: view.toPlainText() == "short")
    assert view.document().defaultFont().family() == view.font().family()
    assert not view.document().isUndoRedoEnabled()
