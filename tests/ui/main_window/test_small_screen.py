"""The window at 1366 × 768: the canvas, the banners and the form keep their space."""

import itertools

from PySide6.QtCore import QPointF
from PySide6.QtGui import QPainterPathStroker

from flowtool.engine import Flow, Link, node
from flowtool.ui.canvas.node_item import MIN_LEGIBLE_ZOOM


def make_chain(node_count):
    flow = Flow()
    for index in range(node_count):
        flow = flow.with_node(f"n{index}", node("normalize"), (250 * index, 0))
    for source, target in itertools.pairwise(flow.nodes):
        flow = flow.with_link(Link(source, "data", target, "data"))
    return flow


def test_empty_panels_give_their_space_to_the_canvas(example_controller, qtbot):
    canvas, scene = example_controller.canvas, example_controller.scene
    size = canvas.size()
    scene.set_selection()
    qtbot.waitUntil(lambda: canvas.height() > size.height() + 200 and canvas.width() > size.width() + 200)
    scene.set_selection(["kmeans"])
    qtbot.waitUntil(lambda: canvas.size() == size)


def test_notifications_share_one_row(controller):
    bar = controller.tabs.notification_bar
    for key in "ab":
        bar.show_notification(key, key, {})
    first, second = bar.visible_notifications.values()
    assert (first.isVisible(), second.isVisible(), second.next_button.text()) == (False, True, "1/2 ›")
    second.next_button.click()
    assert (first.isVisible(), second.isVisible()) == (True, False)
    first.close_button.click()
    assert (second.isVisible(), second.next_button.isVisible(), [*bar.visible_notifications]) == (True, False, ["b"])


def test_fit_keeps_titles_legible_and_shows_everything_when_repeated(controller):
    controller.document.open(make_chain(14))
    canvas, fit_action = controller.canvas, controller.action_manager.actions["fit"]
    fit_action.trigger()
    assert canvas.zoom_factor == MIN_LEGIBLE_ZOOM
    assert canvas.get_visible_rect().contains(controller.scene.node_items["n0"].get_scene_rect())
    fit_action.trigger()
    assert canvas.get_visible_rect().contains(controller.scene.compute_bounds())


def test_tidy_leaves_no_wire_behind_a_node(controller):
    flow = make_chain(10).with_node("all", node("append"))
    for source in "n0", "n2", "n7", "n9":
        flow = flow.with_link(Link(source, "data", "all", "data"))
    controller.document.open(flow)
    controller.canvas.selection_editor.apply_auto_layout()
    scene = controller.scene
    for link, wire in scene.wire_items.items():
        outline = QPainterPathStroker().createStroke(wire.path())
        crossed_ids = {name for name, item in scene.node_items.items() if outline.intersects(item.get_scene_rect())}
        assert crossed_ids <= {link.source, link.target}
        assert not scene.find_node_at(QPointF(wire.label.pos()))


def test_long_message_leaves_advanced_and_weka_options_in_reach(example_controller, qtbot):
    inspector = example_controller.inspector
    form, links = inspector.form, inspector.section_links
    form.message_changed.emit("A long warning. " * 200, "warning")
    qtbot.waitUntil(lambda: links.weka_options_link.isVisible() and links.advanced_link.isVisible())
    assert inspector.scroll_area.height() > 0.7 * inspector.height()
    links.weka_options_link.click()
    assert not form.weka_options_edit.visibleRegion().isEmpty()


def test_placeholder_is_not_counted_as_needing_input(controller, tmp_path):
    path = tmp_path / "flow.json"
    make_chain(1).save(path)
    path.write_text(path.read_text().replace('"normalize"', '"not-installed"'))
    controller.file_actions.open_path(path)
    controller.wait_until_idle()
    assert controller.status_bar.status_label.text() == "Not supported: 1"
