from PySide6.QtCore import QPoint, Qt

from flowtool.engine import node
from tests.learn.weka_cases import SYNTHETIC_DIRECTORY


def add_nodes(controller, *nodes):
    loader = node("arff-loader", path=str(SYNTHETIC_DIRECTORY / "field-plots.arff"), roles={"crop": "class"})
    for new_node in loader, *nodes:
        controller.canvas.add_node(new_node)
    controller.wait_until_idle()
    view = controller.results_panel.pane.views.tree_view
    assert view.isVisible()
    return view, view.canvas


def test_learner_shows_a_tree_that_collapses_zooms_and_selects(controller, qtbot):
    view, canvas = add_nodes(controller, node("decision-tree"))
    qtbot.mouseClick(canvas, Qt.MouseButton.LeftButton, pos=canvas.get_card_rect(0).center().toPoint())
    qtbot.waitUntil(lambda: canvas.chart.selected_nodes == (0,))
    root_rect = canvas.get_card_rect(0)
    qtbot.mouseClick(
        canvas, Qt.MouseButton.LeftButton, pos=QPoint(round(root_rect.center().x()), round(root_rect.bottom()))
    )
    assert (len(canvas.chart.layout.nodes), canvas.get_card_rect(0)) == (1, root_rect)
    qtbot.keyClick(canvas, Qt.Key.Key_Plus)
    assert canvas.get_card_rect(0).width() > root_rect.width()
    view.expand_button.click()
    assert len(canvas.chart.layout.nodes) == canvas.chart.tree.node_count


def test_viewer_stores_its_tree_number_and_selection(controller, qtbot):
    view, canvas = add_nodes(controller, node("random-forest", trees=3), node("tree-viewer"))
    view.tree_spin_box.setValue(2)
    controller.wait_until_idle()
    for key in Qt.Key.Key_Down, Qt.Key.Key_Right, Qt.Key.Key_Space:
        qtbot.keyClick(canvas, key)
    qtbot.waitUntil(lambda: canvas.chart.selected_nodes == (2,))
    viewer = controller.document.flow["tree-viewer"]
    assert (viewer.tree_number, viewer.selection) == (2, (canvas.chart.create_predicate(2),))
