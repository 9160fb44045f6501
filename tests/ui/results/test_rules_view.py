from flowtool import node
from flowtool.ui.results.pane import ResultsPane
from flowtool.ui.results.rules_view import RulesView


def test_clicking_a_rule_selects_its_transactions(example_controller, qtbot):
    example_controller.scene.set_selection(["load"])
    example_controller.canvas.add_node(node("association-rules"))
    example_controller.wait_until_idle()
    panel = example_controller.results_panel
    assert panel.tab_bar.tabText(0) == "Rules"
    rules_view = panel.findChild(RulesView)
    rules_view.view.selectRow(1)
    expected_count = int(rules_view.view.table_model.get_cell_text(1, 8))
    qtbot.waitUntil(lambda: panel.findChild(ResultsPane).selection_label.text() == f"{expected_count} selected")
    panel.show_tab("Transactions")
    qtbot.waitUntil(lambda: panel.views.table_page.view.table_model.rowCount() == expected_count)
