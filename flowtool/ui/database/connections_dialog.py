"""A dialog that adds, edits, tests and removes the server connections of this computer."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QDialog, QFormLayout, QHBoxLayout, QLineEdit, QPushButton, QSpinBox, QWidget

from flowtool.errors import FlowtoolError
from flowtool.io import sql
from flowtool.language import mark_translatable, tr
from flowtool.ui.background_worker import BackgroundWorker
from flowtool.ui.widgets import MessageBanner, ValueComboBox, create_label

_DIALECTS = [("postgres", "PostgreSQL"), ("mysql", "MySQL / MariaDB")]  # not translated
_TEXT_FIELDS = {
    "name": mark_translatable("Name"),
    "host": mark_translatable("Host"),
    "database": mark_translatable("Database"),
    "user": mark_translatable("User"),
    "password": mark_translatable("Password"),
}


class ConnectionsDialog(QDialog):
    connection_saved = Signal(object)
    """Emitted with the connection's name."""

    def __init__(self, parent: QWidget, initial_name: str) -> None:
        super().__init__(parent)
        self.setWindowTitle(tr("Server Connections"))
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setMinimumWidth(460)
        self._worker = BackgroundWorker(self)
        self.saved_box, self.dialect_box, self.banner = ValueComboBox(), ValueComboBox(), MessageBanner()
        self.line_edits = {name: QLineEdit() for name in _TEXT_FIELDS}
        self.line_edits["password"].setEchoMode(QLineEdit.EchoMode.Password)
        self.port_box = QSpinBox(maximum=65535)
        self.port_box.setSpecialValueText(tr("Automatic"))
        form = QFormLayout(self)
        form.setContentsMargins(20, 18, 20, 16)
        form.addRow(tr("Connection"), self.saved_box)
        for name, label in _TEXT_FIELDS.items():
            form.addRow(tr(label), self.line_edits[name])
        form.insertRow(2, tr("Kind"), self.dialect_box)
        form.insertRow(4, tr("Port"), self.port_box)
        help_text = tr("A flow holds only the name. The password is kept in the system keyring.")
        form.addRow("", create_label(help_text, "muted", 0.9))
        form.addRow(self.banner)
        self.buttons, button_row = dict[str, QPushButton](), QHBoxLayout()
        for name, text, action in (
            ("remove", tr("Remove"), self._remove_connection),
            ("test", tr("Test"), self._test_connection),
            ("cancel", tr("Cancel"), self.reject),
            ("save", tr("Save"), self._save_connection),
        ):
            self.buttons[name] = QPushButton(text, autoDefault=False, default=name == "save")
            self.buttons[name].clicked.connect(partial(self._call_or_show_error, action))
            button_row.addWidget(self.buttons[name])
        button_row.insertStretch(2)
        form.addRow(button_row)
        self.saved_box.activated.connect(lambda: self._show_connection(str(self.saved_box.current_value)))
        self._call_or_show_error(partial(self._show_connection, initial_name))

    def _call_or_show_error(self, action: Callable[[], object], *_: object) -> None:
        try:
            action()
        except FlowtoolError as error:
            self.banner.show_message(str(error), "error")

    def _show_connection(self, name: str) -> None:
        self.dialect_box.set_options(_DIALECTS, "postgres")
        connections = sql.load_connections()
        values = connections[name].model_dump() | {"name": name} if name in connections else {}
        options = [("", tr("New connection")), *((key, key) for key in connections)]
        self.saved_box.set_options(options, values.get("name", ""))
        self.dialect_box.set_options(_DIALECTS, values.get("dialect", "postgres"))
        self.port_box.setValue(int(values.get("port") or 0))
        for key, line_edit in self.line_edits.items():
            line_edit.setText(values.get(key, ""))
        self.line_edits["password"].setPlaceholderText(tr("Unchanged") if values else "")
        self.buttons["remove"].setEnabled(bool(values))
        self.banner.show_message("")

    def _read_fields(self) -> tuple[str, sql.Connection, str | None]:
        values = {key: line_edit.text().strip() for key, line_edit in self.line_edits.items() if key != "password"}
        for key in (key for key, value in values.items() if not value):
            raise FlowtoolError(tr("{setting} is empty.", setting=tr(_TEXT_FIELDS[key])))
        name, choices = (
            values.pop("name"),
            {"dialect": self.dialect_box.current_value, "port": self.port_box.value() or None},
        )
        return name, sql.Connection.model_validate(values | choices), self.line_edits["password"].text() or None

    def _test_connection(self) -> None:
        def show_result(result: int | FlowtoolError) -> None:
            if isinstance(result, FlowtoolError):
                self.banner.show_message(str(result), "error")
            else:
                self.banner.show_message(tr("Connected. Tables: {count}.", count=result))

        self._worker.submit_catching_errors(partial(sql.check_connection, *self._read_fields()), show_result)
        self.banner.show_message(tr("Connecting…"))

    def _save_connection(self) -> None:
        name, connection, password = self._read_fields()
        if name != self.saved_box.current_value and name in sql.load_connections():
            raise FlowtoolError(tr("Another connection has this name."))
        sql.save_connection(name, connection, password)
        self.connection_saved.emit(name)
        self.accept()

    def _remove_connection(self) -> None:
        sql.remove_connection(str(self.saved_box.current_value))
        self._show_connection("")
