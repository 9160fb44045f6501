from PySide6.QtCore import QMimeData, QPoint, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QApplication

from flowtool.engine import Link, get_node_types
from flowtool.ui.canvas import node_item
from flowtool.ui.canvas.node_item import NODE_RECT, PortRef
from flowtool.ui.style import icons

LEFT_BUTTON = Qt.MouseButton.LeftButton


def get_node_center(controller, node_id):
    return controller.canvas.mapFromScene(controller.scene.node_items[node_id].pos() + NODE_RECT.center())


def get_port_position(controller, node_id, name, is_output):
    return controller.canvas.mapFromScene(
        controller.scene.node_items[node_id].get_port_position(PortRef(node_id, name, is_output))
    )


def drag_mouse(qtbot, controller, start, end, button=LEFT_BUTTON):
    viewport = controller.canvas.viewport()
    qtbot.mousePress(viewport, button, pos=start)
    qtbot.mouseMove(viewport, (start + end) / 2)
    qtbot.mouseMove(viewport, end)
    qtbot.mouseRelease(viewport, button, pos=end)


def test_dropped_file_adds_loader_node(controller, example_path, qtbot):
    assert controller.canvas.welcome_view.isVisible()
    mime = QMimeData()
    mime.setUrls([QUrl.fromLocalFile(example_path.parent / "data" / "customers.arff")])
    event_args = Qt.DropAction.CopyAction, mime, LEFT_BUTTON, Qt.KeyboardModifier.NoModifier
    QApplication.sendEvent(controller.canvas.viewport(), QDragEnterEvent(QPointF(90, 90), *event_args))
    QApplication.sendEvent(controller.canvas.viewport(), QDropEvent(QPointF(90, 90), *event_args))
    qtbot.waitUntil(lambda: controller.get_node_states() == {"arff-loader": "DONE"})
    assert not controller.canvas.welcome_view.isVisible()
    assert controller.results_panel.views.table_page.view.table_model.rowCount() == 600


def test_palette_search_adds_node_linked_to_selection(example_controller, qtbot):
    example_controller.scene.set_selection(["load"])
    qtbot.keyClicks(example_controller.palette.search_edit, "simplekm\r")
    assert Link("load", "data", "kmeans-2", "data") in example_controller.document.flow.links


def test_rejected_link_shows_reason(example_controller, qtbot):
    before = example_controller.document.flow
    drag_mouse(
        qtbot,
        example_controller,
        get_port_position(example_controller, "kmeans", "model", True),
        get_node_center(example_controller, "scatter"),
    )
    assert "carries a model" in example_controller.canvas.toast.text()
    drag_mouse(
        qtbot,
        example_controller,
        get_port_position(example_controller, "kmeans", "data", True),
        get_node_center(example_controller, "fill"),
    )
    assert "cycle" in example_controller.canvas.toast.text()
    assert example_controller.document.flow == before


def test_every_edit_supports_undo_and_redo(example_controller, qtbot):
    document = example_controller.document
    flows = [document.flow]
    for edit in [
        lambda: drag_mouse(
            qtbot,
            example_controller,
            get_port_position(example_controller, "load", "data", True),
            get_node_center(example_controller, "kmeans"),
        ),
        lambda: drag_mouse(
            qtbot, example_controller, get_port_position(example_controller, "table", "data", False), QPoint(20, 20)
        ),
        lambda: drag_mouse(
            qtbot,
            example_controller,
            get_node_center(example_controller, "fill"),
            get_node_center(example_controller, "fill") + QPoint(0, 70),
        ),
        lambda: document.set_param("kmeans", "method", "classic"),
        lambda: (
            drag_mouse(qtbot, example_controller, QPoint(5, 5), get_node_center(example_controller, "fill")),
            example_controller.canvas.selection_editor.delete(),
        ),
    ]:
        edit()
        assert document.flow != flows[-1]
        flows.append(document.flow)
    assert not {"load", "fill"} & document.flow.nodes.keys()
    for step, expected_flows in [(document.undo_stack.undo, flows[-2::-1]), (document.undo_stack.redo, flows[1:])]:
        for flow in expected_flows:
            step()
            assert document.flow == flow
            assert example_controller.scene.wire_items.keys() == set(flow.links)
            positions = {node_id: item.pos().toTuple() for node_id, item in example_controller.scene.node_items.items()}
            assert positions == {node_id: flow_node.position for node_id, flow_node in flow.nodes.items()}


def test_zoom_pan_and_fit_update_viewport(example_controller, qtbot):
    initial_center = get_node_center(example_controller, "load")
    example_controller.canvas.zoom_by(2, initial_center)
    assert (get_node_center(example_controller, "load") - initial_center).manhattanLength() <= 3
    drag_mouse(qtbot, example_controller, QPoint(10, 10), QPoint(110, 10), Qt.MouseButton.MiddleButton)
    assert (get_node_center(example_controller, "load") - initial_center - QPoint(100, 0)).manhattanLength() <= 3
    example_controller.canvas.zoom_to_fit()
    assert all(
        example_controller.canvas.rect().contains(get_node_center(example_controller, node_id))
        for node_id in example_controller.scene.node_items
    )


def test_icon_font_contains_every_node_icon(qapp):
    assert {node_class.info.icon for node_class in get_node_types().values()} <= icons._load_font()[1].keys()


def test_long_weka_title_wraps_without_truncation(qapp):
    assert (
        "".join(lines := node_item._fit_title_font_and_lines("TrainTestSplitMakerAgain", 115)[1])
        == "TrainTestSplitMakerAgain"
    )
    assert len(lines) == 2


def test_horizontal_link_is_hit_when_zoomed_out(example_controller):
    example_controller.canvas.zoom_by(0.4)
    link = example_controller.document.flow.get_incoming_links("fill")[0]
    assert example_controller.scene.find_links_near(example_controller.scene.wire_items[link].label.pos(), 14) == [link]
