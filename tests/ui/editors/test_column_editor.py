from PySide6.QtCore import Qt
from PySide6.QtWidgets import QMenu

from flowtool.engine import node


def test_loader_form_shows_inferred_options_and_sets_role(controller, qtbot, tmp_path):
    (tmp_path / "t.csv").write_text("Title\nage;tier\n1,5;a\n2;a\n")
    controller.file_actions.open_path(tmp_path / "t.csv")
    controller.wait_until_idle()
    form = controller.inspector.form
    displayed_texts = [form.editors[name].combo_box.currentText() for name in ("separator", "header_row", "decimal")]
    assert displayed_texts == ["Auto: Semicolon", "Auto: Row 2", "Auto: 1.234,5"]
    assert controller.tabs.tab_bar.tabText(0) == "Untitled (t) •"
    tree = form.editors["roles"].tree
    # the name column takes the remaining width
    assert tree.columnWidth(2) < tree.fontMetrics().horizontalAdvance("feature") + 12
    qtbot.mouseClick(tree.viewport(), Qt.MouseButton.LeftButton, pos=tree.visualRect(tree.model().index(1, 2)).center())
    menu = form.findChild(QMenu)
    next(action for action in menu.actions() if action.text() == "Class").trigger()
    menu.close()
    controller.wait_until_idle()
    assert controller.run_controller.get_status(form.node_id).result.data.schema["tier"].role == "class"


def test_renaming_label_to_existing_name_merges_labels(controller, customers):
    controller.canvas.add_node(node("edit-columns"))
    form = controller.inspector.form
    editor = form.editors["merge"]
    editor.set_columns({"types": {}, "roles": {}, "rename": {}, "merge": {}}, customers.schema)
    sex_item = editor.tree.topLevelItem(customers.schema.names.index("sex"))
    sex_item.setExpanded(True)
    sex_item.child(0).setText(0, "MALE")
    sex_item.setText(0, "gender")
    edit_node = controller.document.flow[form.node_id]
    assert (edit_node.merge, edit_node.rename) == ({"sex": {"FEMALE": "MALE"}}, {"sex": "gender"})


def test_role_menu_applies_to_all_selected_columns(controller, qtbot, tmp_path):
    (tmp_path / "t.csv").write_text("a,b,c,d\n1,2,3,4\n1,5,6,7\n")
    controller.file_actions.open_path(tmp_path / "t.csv")
    controller.wait_until_idle()
    form = controller.inspector.form
    tree, no_key, shift = form.editors["roles"].tree, Qt.KeyboardModifier.NoModifier, Qt.KeyboardModifier.ShiftModifier
    for row, section, modifier in (0, 0, no_key), (2, 0, shift), (1, 2, no_key):
        position = tree.visualRect(tree.model().index(row, section)).center()
        qtbot.mouseClick(tree.viewport(), Qt.MouseButton.LeftButton, modifier, position)
    menu = form.findChild(QMenu)
    next(action for action in menu.actions() if action.text() == "Ignored").trigger()
    menu.close()
    assert controller.document.flow[form.node_id].roles == dict.fromkeys("abc", "ignored")
