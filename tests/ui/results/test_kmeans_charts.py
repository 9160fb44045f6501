from PySide6.QtCore import QRectF, Qt

from flowtool.engine import node


def test_auto_checkbox_toggles_k(example_controller):
    example_controller.run_controller.set_live(False)
    editor = example_controller.inspector.form.editors["k"]
    for expected in "auto", 5:
        editor.checkbox.click()
        assert example_controller.document.flow["kmeans"].k == expected


def test_chart_click_selects_k_or_restores_auto(example_controller, qtbot):
    example_controller.canvas.add_node(node("choose-k", k_max=3, method="classic"))
    canvas = example_controller.results_panel.views.chart_view.canvas
    for region_index, expected in (0, 2), (-1, "auto"):
        example_controller.wait_until_idle()
        qtbot.waitUntil(lambda: canvas.rendered_chart is canvas.chart)
        center = QRectF(*canvas.rendering.hit_regions[region_index].box).center().toPoint()
        qtbot.mouseClick(canvas, Qt.MouseButton.LeftButton, pos=center)
        assert example_controller.document.flow["choose-k"].k == expected


def test_step_navigation_does_not_rerun_flow(controller, example_path):
    controller.file_actions.open_path(example_path.with_name("kmeans-by-hand.json"))
    controller.wait_until_idle()
    controller.scene.set_selection(["steps"])
    view = controller.results_panel.views.kmeans_steps_view
    for button in view.next_button, view.next_button, view.back_button:
        button.click()
    assert (view.canvas.chart.step, view.step_label.text(), controller.run_controller.is_running) == (
        1,
        "Step 2 of 10",
        False,
    )
