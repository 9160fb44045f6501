"""Adding, copying, renaming and arranging nodes on the canvas, by mouse and keyboard."""

import pytest
from PySide6.QtCore import QMimeData, QPoint, QPointF, Qt
from PySide6.QtGui import QContextMenuEvent, QDragEnterEvent, QDropEvent, QImage
from PySide6.QtWidgets import QAbstractButton, QApplication, QComboBox, QLineEdit, QSpinBox, QWidget

from flowtool import Flow, node
from flowtool.engine import Link
from flowtool.ui.panels.palette import NODE_MIME_TYPE
from tests.ui.canvas.test_view import LEFT_BUTTON, drag_mouse, get_node_center, get_port_position


@pytest.fixture
def paused_controller(controller, example_path, qtbot):
    """The controller with the example flow open, Live off, and keyboard focus on the canvas."""
    controller.action_manager.actions["live"].setChecked(False)
    controller.document.open(Flow.load(example_path))
    controller.canvas.zoom_to_fit()
    qtbot.waitUntil(
        lambda: controller.main_window.activateWindow() or controller.canvas.setFocus() or controller.canvas.hasFocus()
    )
    return controller


def press_keys(qtbot, *keys):
    for key in keys:
        qtbot.keySequence(QApplication.activePopupWidget() or QApplication.focusWidget(), key)


def type_and_confirm(qtbot, text):
    for char in text:
        qtbot.keyClicks(QApplication.focusWidget(), char)
    press_keys(qtbot, "Return")


def get_input_sources(controller, node_id):
    return {f"{link.source}.{link.output}" for link in controller.document.flow.get_incoming_links(node_id)}


def get_link_midpoint(controller, source, target):
    return controller.canvas.mapFromScene(controller.scene.wire_items[Link(source, "data", target, "data")].label.pos())


def test_dropped_link_suggests_compatible_nodes_and_connects(paused_controller, qtbot):
    drag_mouse(
        qtbot,
        paused_controller,
        get_port_position(paused_controller, "kmeans", "model", True),
        QPoint(paused_controller.canvas.width() - 8, 8),
    )
    suggested_types = {match.node_class.info.type for match in paused_controller.canvas.node_inserter.popup.matches}
    assert {"save-model", "apply-model"} <= suggested_types
    assert not suggested_types & {"normalize", "arff-loader"}
    type_and_confirm(qtbot, "save reprot")
    assert get_input_sources(paused_controller, "save-report") == {"kmeans.model", "kmeans.data"}
    paused_controller.document.undo_stack.undo()
    assert not paused_controller.document.is_modified


def test_link_dragged_from_input_suggests_source_nodes(paused_controller, qtbot):
    paused_controller.scene.set_selection(["kmeans"])
    type_and_confirm(qtbot, "apply")
    drag_mouse(
        qtbot,
        paused_controller,
        get_port_position(paused_controller, "apply-model", "data", False),
        QPoint(8, paused_controller.canvas.height() - 8),
    )
    type_and_confirm(qtbot, "csv")
    assert get_input_sources(paused_controller, "apply-model") == {"kmeans.model", "csv-loader.data"}


def test_double_click_opens_search_and_escape_cancels(paused_controller, qtbot):
    position = get_node_center(paused_controller, "kmeans") + QPoint(0, 95)
    qtbot.mouseDClick(paused_controller.canvas.viewport(), LEFT_BUTTON, pos=position)
    press_keys(qtbot, "Down", "Esc")
    assert paused_controller.canvas.hasFocus()
    assert not paused_controller.document.is_modified
    qtbot.mouseDClick(paused_controller.canvas.viewport(), LEFT_BUTTON, pos=position)
    type_and_confirm(qtbot, "FarthestFrist")
    assert get_input_sources(paused_controller, "farthest-first") == {"fill.data"}


@pytest.mark.parametrize("method", ["from the palette", "from the canvas", "by a double click"])
def test_node_is_inserted_into_link(paused_controller, qtbot, method):
    if method == "from the palette":
        mime = QMimeData()
        mime.setData(NODE_MIME_TYPE, b"normalize")
        event_args = (
            QPointF(get_link_midpoint(paused_controller, "fill", "kmeans")),
            Qt.DropAction.CopyAction,
            mime,
            LEFT_BUTTON,
        )
        for event_class in QDragEnterEvent, QDropEvent:
            QApplication.sendEvent(
                paused_controller.canvas.viewport(), event_class(*event_args, Qt.KeyboardModifier.NoModifier)
            )
    elif method == "from the canvas":
        paused_controller.canvas.add_node(node("normalize"), QPointF(580, 260))
        drag_mouse(
            qtbot,
            paused_controller,
            get_node_center(paused_controller, "normalize"),
            get_link_midpoint(paused_controller, "fill", "kmeans"),
        )
    else:
        qtbot.mouseDClick(
            paused_controller.canvas.viewport(), LEFT_BUTTON, pos=get_link_midpoint(paused_controller, "fill", "kmeans")
        )
        type_and_confirm(qtbot, "norm")
    assert (get_input_sources(paused_controller, "normalize"), get_input_sources(paused_controller, "kmeans")) == (
        {"fill.data"},
        {"normalize.data"},
    )
    assert (
        not paused_controller.scene.node_items["normalize"]
        .get_scene_rect()
        .intersects(paused_controller.scene.node_items["kmeans"].get_scene_rect())
    )


def test_link_can_be_selected_and_deleted(paused_controller, qtbot):
    qtbot.mouseClick(
        paused_controller.canvas.viewport(), LEFT_BUTTON, pos=get_link_midpoint(paused_controller, "load", "fill")
    )
    press_keys(qtbot, "Del")
    assert (get_input_sources(paused_controller, "fill"), len(paused_controller.scene.node_items)) == (set(), 7)


def test_nodes_can_be_pasted_between_flows_and_duplicated(paused_controller, qtbot):
    source_document = paused_controller.document
    paused_controller.scene.set_selection(["load", "fill"], [0])
    press_keys(qtbot, "Ctrl+C", "Ctrl+N", "Ctrl+V")
    flow = paused_controller.document.flow
    assert paused_controller.document is not source_document
    assert (flow["load"], flow.links, len(flow.notes)) == (
        source_document.flow["load"],
        source_document.flow.links[:1],
        1,
    )
    paused_controller.scene.set_selection(["fill"])
    press_keys(qtbot, "Ctrl+D")
    assert (get_input_sources(paused_controller, "fill-2"), paused_controller.scene.selected_node_ids) == (
        {"load.data"},
        ["fill-2"],
    )
    assert (
        not paused_controller.scene.node_items["fill"]
        .get_scene_rect()
        .intersects(paused_controller.scene.node_items["fill-2"].get_scene_rect())
    )
    for text, expected_message in (
        ("hello", "contains no nodes"),
        ('{"format": "flowtool-flow", "version": 1}', "nodes: it is missing"),
    ):
        QApplication.clipboard().setText(text)
        press_keys(qtbot, "Ctrl+V")
        assert expected_message in paused_controller.canvas.toast.text()


def test_keyboard_selects_renames_bypasses_moves_and_links_nodes(paused_controller, qtbot):
    press_keys(qtbot, "Right", "Right", "F2")
    type_and_confirm(qtbot, "<b>Gaps")
    press_keys(qtbot, "Ctrl+B", "Ctrl+Up", "Ctrl+Up")
    flow = paused_controller.document.flow
    assert (flow.get_title("fill"), flow.bypassed, flow.nodes["fill"].position) == ("<b>Gaps", {"fill"}, (250, 100))
    assert "&lt;b&gt;Gaps" in paused_controller.scene.node_items["fill"].toolTip()
    press_keys(qtbot, "Right")
    assert paused_controller.canvas.accessibleDescription().startswith("K-Means. K = 5")
    press_keys(qtbot, "Ctrl+L", "Down", "Return")
    assert get_input_sources(paused_controller, "kmeans") == {"load.data"}
    qtbot.waitUntil(lambda: paused_controller.main_window.activateWindow() or paused_controller.canvas.hasFocus())
    press_keys(qtbot, "Return")
    type_and_confirm(qtbot, "4")
    press_keys(qtbot, "Esc")
    assert (paused_controller.document.flow["kmeans"].k, paused_controller.canvas.hasFocus()) == (4, True)


def test_notes_can_be_added_moved_resized_and_deleted(paused_controller, qtbot):
    note_count = len(paused_controller.scene.note_items)
    press_keys(qtbot, "Ctrl+M", "Esc")
    assert not paused_controller.document.is_modified
    press_keys(qtbot, "Ctrl+M")
    type_and_confirm(qtbot, "Mine")
    item, to_viewport = paused_controller.scene.note_items[note_count], paused_controller.canvas.mapFromScene
    before = item.note
    edge = to_viewport(QPointF(item.get_scene_rect().right() - 4, item.get_scene_rect().center().y()))
    drag_mouse(qtbot, paused_controller, edge, edge - QPoint(40, 0))
    drag_mouse(
        qtbot,
        paused_controller,
        to_viewport(item.get_scene_rect().center()),
        to_viewport(item.get_scene_rect().center()) + QPoint(30, 0),
    )
    text, position, width = paused_controller.document.flow.notes[note_count]
    assert (text, position[0] > before.position[0], width < before.width) == ("Mine", True, True)
    press_keys(qtbot, "Return", "Ctrl+A", "Backspace", "Return")
    assert (len(paused_controller.document.flow.notes), len(paused_controller.scene.node_items)) == (note_count, 7)


def test_auto_layout_leaves_no_overlaps(paused_controller, qtbot):
    paused_controller.document.apply_edit(
        "Heap",
        paused_controller.document.flow.with_positions(dict.fromkeys(paused_controller.scene.node_items, (0, 0))),
    )
    press_keys(qtbot, "Ctrl+T")
    boxes = [item.get_scene_rect() for item in paused_controller.scene.movable_items]
    assert all(sum(map(box.intersects, boxes)) == 1 for box in boxes)


def test_context_menu_depends_on_target(paused_controller, qtbot):
    def get_menu_labels():
        menu = QApplication.activePopupWidget()
        menu.close()
        return {action.text().replace("&", "") for action in menu.actions()}

    qtbot.mouseClick(
        paused_controller.canvas.viewport(), Qt.MouseButton.RightButton, pos=get_node_center(paused_controller, "fill")
    )
    assert {"Bypass", "Rename", "Duplicate"} <= get_menu_labels()
    paused_controller.scene.set_selection(["kmeans"])
    QApplication.sendEvent(
        paused_controller.canvas, QContextMenuEvent(QContextMenuEvent.Reason.Keyboard, QPoint(), QPoint())
    )
    assert get_menu_labels() & {"Bypass", "Rename"} == {"Rename"}
    qtbot.mouseClick(paused_controller.canvas.viewport(), Qt.MouseButton.RightButton, pos=QPoint(3, 3))
    assert {"Paste", "Add a Note"} <= get_menu_labels()


def test_flow_exports_as_image(paused_controller, dialogs, tmp_path):
    paused_controller.scene.set_selection(["kmeans"])
    dialogs.files += [tmp_path / f"flow.{extension}" for extension in ("png", "svg", "pdf", "doc")]
    for _ in range(4):
        paused_controller.action_manager.actions["export_as_an_image"].trigger()
    assert QImage(str(tmp_path / "flow.png")).width() > 2 * paused_controller.scene.compute_bounds().width()
    assert "Replace Missing" in (tmp_path / "flow.svg").read_text(encoding="utf-8")
    assert (tmp_path / "flow.pdf").read_bytes().startswith(b"%PDF")
    assert ("must end in .png" in dialogs.messages[0], paused_controller.scene.selected_node_ids) == (True, ["kmeans"])


@pytest.mark.parametrize("node_type", ["kmeans", "csv-loader", "formula", "data-grid", "scatter-plot"])
def test_every_control_has_accessible_name(paused_controller, node_type):
    paused_controller.canvas.add_node(node(node_type))
    for container in (
        paused_controller.inspector,
        paused_controller.tabs,
        paused_controller.palette,
        paused_controller.action_manager.toolbar,
    ):
        for widget in container.findChildren(QWidget):
            is_app_widget = not widget.objectName().startswith("qt_") and not isinstance(
                widget.parent(), QComboBox | QLineEdit
            )
            if (
                is_app_widget
                and widget.isVisible()
                and isinstance(widget, QAbstractButton | QLineEdit | QSpinBox | QComboBox)
            ):
                assert widget.accessibleName() or (isinstance(widget, QAbstractButton) and widget.text()), widget


@pytest.mark.parametrize("node_type", ["formula", "filter-rows", "group-by", "data-grid"])
def test_undo_shortcut_reverts_flow_from_every_editor_type(example_controller, qtbot, node_type):
    example_controller.scene.set_selection(["load"])
    example_controller.canvas.add_node(node(node_type))
    example_controller.wait_until_idle()
    editors = example_controller.inspector.form.editors
    if node_type == "filter-rows":
        editors["conditions"].add_button.click()
    input_widget = {
        "formula": lambda: editors["expression"].text_edit,
        "filter-rows": lambda: editors["conditions"].cards[0].value_combo,
        "group-by": lambda: editors["aggregates"].cards[0].name_edit,
        "data-grid": lambda: editors["rows"].grid_view,
    }[node_type]()
    qtbot.waitUntil(
        lambda: example_controller.main_window.activateWindow() or input_widget.setFocus() or input_widget.hasFocus()
    )
    before = example_controller.document.flow
    type_and_confirm(qtbot, "12")
    qtbot.waitUntil(lambda: example_controller.document.flow != before)
    press_keys(qtbot, "Ctrl+Z")
    assert example_controller.document.flow == before


def test_weka_visualizer_name_adds_scatter_plot(paused_controller, qtbot):
    drag_mouse(
        qtbot,
        paused_controller,
        get_port_position(paused_controller, "kmeans", "data", True),
        QPoint(paused_controller.canvas.width() - 8, 8),
    )
    type_and_confirm(qtbot, "DataVisualizer")
    assert paused_controller.scene.selected_node_id == "scatter-plot"
