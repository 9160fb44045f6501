from flowtool import node
from flowtool.charts.selection.predicates import RowNumberPredicate
from flowtool.ui.results.selection_model import OutputRef


def test_linear_regressions_selection_parameter_is_not_a_row_selection(example_controller, qtbot):
    example_controller.scene.set_selection(["load"])
    example_controller.canvas.add_node(node("linear-regression", class_column="income"))
    example_controller.wait_until_idle()
    selection_model, source = example_controller.results_panel.selection_model, OutputRef("linear-regression", "data")
    assert selection_model.get_stored_predicates(source) == ()
    selection_model.select(source, (RowNumberPredicate(runs=((1, 2),)),))
    qtbot.waitUntil(lambda: not selection_model.is_empty)
    assert example_controller.document.flow["linear-regression"].selection == "none"
