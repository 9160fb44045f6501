import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication

from flowtool import Flow
from flowtool.engine import node
from flowtool.examples import EXAMPLES_DIRECTORY, list_example_paths
from flowtool.ui.editors.grid_model import format_clipboard_text, parse_clipboard_text
from tests.flows import build_flow
from tests.tables import to_rows


def open_node_editors(controller, node_type):
    controller.document.open(
        build_flow(
            "load it", load=node("arff-loader", path=EXAMPLES_DIRECTORY / "data" / "customers.arff"), it=node_type
        )
    )
    controller.wait_until_idle()
    controller.scene.set_selection(["it"])
    return controller.inspector.form.editors


def get_output_table(controller, node_id="it"):
    controller.wait_until_idle()
    return controller.run_controller.get_status(node_id).result.data


def select_option(combo_box, text):
    combo_box.setCurrentIndex(combo_box.findText(text))
    combo_box.activated.emit(combo_box.currentIndex())


def trigger_menu_path(menu, *texts):
    for text in texts:
        menu.aboutToShow.emit()
        action = next(action for action in menu.actions() if action.text().startswith(text))
        menu = action.menu()
    action.trigger()


def test_formula_editor_inserts_from_menus_and_highlights_errors(controller, qtbot):
    editor = open_node_editors(controller, "formula")["expression"]
    trigger_menu_path(editor.menus["Function"], "Numbers", "sqrt")
    trigger_menu_path(editor.menus["Column"], "age")
    assert controller.document.flow["it"].expression == "sqrt(age)"
    assert get_output_table(controller).schema.has_column("result")
    qtbot.keyClicks(editor.text_edit, " + incme")
    qtbot.keyClick(editor.text_edit, Qt.Key.Key_Return)
    (highlight,) = editor.text_edit.extraSelections()
    assert highlight.cursor.selectedText() == "incme"
    assert 'Did you mean "income"' in editor.validation_banner.text()
    controller.document.undo_stack.undo()
    assert editor.text_edit.toPlainText() == "sqrt(age)"


def test_condition_editor_filters_rows(controller, customers):
    conditions, frame = open_node_editors(controller, "filter-rows")["conditions"], customers.to_pandas()
    conditions.add_button.click()
    conditions.add_button.click()
    card = conditions.cards[1]
    select_option(card.column_combo, "region")
    select_option(card.label_combo, "TOWN")
    select_option(card.operator_combo, "is one of")
    trigger_menu_path(card.labels_menu, "RURAL")
    region_mask = frame.region.isin(["TOWN", "RURAL"])
    assert len(get_output_table(controller)) == (region_mask & (frame.age >= frame.age.mean())).sum()
    conditions.cards[0].remove_button.click()
    assert len(get_output_table(controller)) == region_mask.sum()


def test_aggregate_editor_adds_aggregates(controller, customers):
    editor = open_node_editors(controller, "group-by")["aggregates"]
    editor.add_button.click()
    select_option(editor.cards[1].function_combo, "Maximum")
    select_option(editor.cards[1].column_combo, "income")
    assert to_rows(get_output_table(controller)) == [[600, customers.to_pandas().income.max()]]


def test_grid_editor_supports_paste_typing_and_undo(controller, qtbot):
    controller.canvas.add_node(node("data-grid"))
    editor = controller.inspector.form.editors["rows"]
    QApplication.clipboard().setText("x\tcity\r\n1\tHuế\r\n2\tHuế\r\n")
    editor.paste_button.click()
    editor.grid_view.setCurrentIndex(editor.grid_model.index(3, 0))
    qtbot.keyClicks(editor.grid_view, "7")
    qtbot.keyClick(editor.grid_view.indexWidget(editor.grid_view.currentIndex()), Qt.Key.Key_Tab)
    assert to_rows(get_output_table(controller, "data-grid")) == [[1, "Huế"], [2, "Huế"], [7, None]]
    controller.document.undo_stack.undo()
    QApplication.clipboard().setText("1\n" * 60_000)
    editor.grid_view.paste()
    assert "50,000 cells" in editor.error_banner.text()
    assert editor.grid_model.rows == (("x", "city"), ("1", "Huế"), ("2", "Huế"))


@pytest.mark.parametrize(
    ("text", "expected_rows"),
    [
        ('a,b\n1,"x, y"', [["a", "b"], ["1", "x, y"]]),
        ("a;b\n1,5;2", [["a", "b"], ["1,5", "2"]]),
        ("price\n1,5\n\n2,5", [["price"], ["1,5"], [""], ["2,5"]]),
        ("1,5\r\n2,5\r\n", [["1,5"], ["2,5"]]),
        ("Huế, Việt Nam", [["Huế, Việt Nam"]]),
        (format_clipboard_text([["a\nb", '"'], ["", "\t"]]), [["a\nb", '"'], ["", "\t"]]),
    ],
)
def test_clipboard_text_is_parsed_into_rows(text, expected_rows):
    assert parse_clipboard_text(text) == expected_rows


def test_welcome_view_lists_examples_by_flow_name(controller):
    card_names = [card.accessibleName() for card in controller.canvas.welcome_view.example_cards]
    assert card_names == [Flow.load(path).name for path in list_example_paths()]
