import pytest

from flowtool import node
from flowtool.io import sql
from flowtool.ui.database.connections_dialog import ConnectionsDialog
from flowtool.ui.database.preview_dialog import QueryPreviewDialog
from flowtool.ui.widgets import StandardButton

pytestmark = pytest.mark.parametrize("database", ["sqlite"], indirect=True)


def test_rows_are_fetched_by_refresh_and_run_but_not_by_later_edits(controller, database, dialogs, qtbot, tmp_path):
    def count_rows():
        controller.wait_until_idle()
        return len(controller.run_controller.get_status("sql-loader").result.data)

    database.execute("CREATE TABLE a (x REAL)", "CREATE TABLE b (x REAL)", "INSERT INTO b VALUES (1)")
    controller.file_actions.open_path(tmp_path / "shop.db")
    controller.wait_until_idle()
    editors = controller.inspector.form.editors
    assert editors["table"].combo_box.count() == 3
    editors["table"].edited.emit("b")
    assert count_rows() == 1
    database.execute("INSERT INTO b VALUES (2)")
    editors["query"].refresh_button.click()
    assert count_rows() == 2

    editors["query"].preview_button.click()
    dialog = controller.main_window.findChild(QueryPreviewDialog)
    dialog.query_edit.setPlainText("SELECT 1 AS x")
    dialog.preview_button.click()
    qtbot.waitUntil(lambda: dialog.status_label.text() == "1 row")
    dialog.reject()

    database.execute("INSERT INTO b VALUES (3)")
    controller.canvas.add_node(node("save-sql", connection=database.connection, table="a", mode="replace"))
    controller.run_controller.check_input_files()
    assert count_rows() == 2
    for answer, expected_count in (StandardButton.No, 0), (StandardButton.Yes, 3):
        dialogs.answers.append(answer)
        controller.run_flow()
        assert count_rows() == 3
        assert database.fetch_rows("SELECT count(*) FROM a") == [(expected_count,)]


def test_dialog_saves_and_removes_a_connection(qtbot, database):
    dialog, names = ConnectionsDialog(None, ""), []
    dialog.connection_saved.connect(names.append)
    dialog.buttons["save"].click()
    assert dialog.banner.text() == "Name is empty."
    for name in "name", "host", "database", "user":
        dialog.line_edits[name].setText(name)
    dialog.buttons["save"].click()
    assert (names, sql.get_connection("name").host) == (["name"], "host")
    dialog = ConnectionsDialog(None, "name")
    dialog.buttons["remove"].click()
    dialog.reject()
    assert sql.load_connections() == {}
