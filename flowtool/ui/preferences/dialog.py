"""The Preferences dialog. Each change applies immediately."""

from contextlib import suppress
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QDialog, QGridLayout, QLineEdit, QPushButton, QWidget

from flowtool import store
from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.ui.preferences import settings
from flowtool.ui.widgets import MessageBanner, ValueComboBox, create_label


def _get_saved_preference_text(name: str) -> str:
    return ",".join(settings.get_string_list(name))


def apply_saved_memory_and_scheduler() -> None:
    """Configure the store with the saved memory budget and Dask scheduler."""
    with suppress(FlowtoolError):  # an invalid saved memory budget stays automatic
        store.configure(memory=_get_saved_preference_text("memory") or "auto")
    store.configure(scheduler=_get_saved_preference_text("scheduler"))


class PreferencesDialog(QDialog):
    preference_changed = Signal(object, object)
    """Emitted with the preference's name and its new value."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle(tr("Preferences"))
        self.combo_boxes = {"theme": ValueComboBox(), "language": ValueComboBox()}
        self.line_edits = {
            "memory": QLineEdit(_get_saved_preference_text("memory"), placeholderText=tr("Automatic")),
            "scheduler": QLineEdit(_get_saved_preference_text("scheduler"), placeholderText=tr("None")),
        }
        self.error_banner = MessageBanner()
        close_button = QPushButton(tr("Close"), autoDefault=False)
        close_button.clicked.connect(self.accept)
        self._grid = QGridLayout(self)
        self._grid.setContentsMargins(20, 18, 20, 16)
        self._grid.setHorizontalSpacing(14)
        self._grid.setColumnMinimumWidth(1, 320)
        self._grid.setSizeConstraint(QGridLayout.SizeConstraint.SetFixedSize)
        self._add_row(tr("Theme"), self.combo_boxes["theme"])
        self._add_row(tr("Language"), self.combo_boxes["language"])
        help_text = tr(
            "For example, 500MB or 4GB. Larger data is processed in partitions. Automatic is a quarter of the RAM."
        )
        self._add_row(tr("Memory budget"), self.line_edits["memory"], help_text)
        help_text = tr('The address of a Dask scheduler that you trust, or "local" for one on this computer.')
        self._add_row(tr("Dask scheduler"), self.line_edits["scheduler"], help_text)
        self._grid.addWidget(self.error_banner, self._grid.rowCount(), 0, 1, 2)
        self._grid.addWidget(close_button, self._grid.rowCount(), 1, Qt.AlignmentFlag.AlignRight)
        for name, combo_box in self.combo_boxes.items():
            combo_box.activated.connect(
                lambda _, name=name: self.preference_changed.emit(name, self.combo_boxes[name].current_value)
            )
        for name, line_edit in self.line_edits.items():
            line_edit.editingFinished.connect(partial(self._on_editing_finished, name))

    def refresh_and_show(self) -> None:
        for name, combo_box in self.combo_boxes.items():
            combo_box.set_options([*settings.get_preference_choices(name).items()], settings.get_saved_preference(name))
        self.show()
        self.activateWindow()

    def _add_row(self, text: str, control: QWidget, help_text: str = "") -> None:
        label, row = create_label(text), self._grid.rowCount()
        label.setWordWrap(False)
        control.setAccessibleName(text)
        self._grid.addWidget(label, row, 0)
        self._grid.addWidget(control, row, 1)
        if help_text:
            self._grid.addWidget(create_label(help_text, "muted", 0.9), row + 1, 1)
        self._grid.setRowMinimumHeight(self._grid.rowCount(), 4)

    def _on_editing_finished(self, name: str) -> None:
        text = self.line_edits[name].text().strip()
        try:
            if name == "memory" and text not in ("", "auto"):
                store.parse_memory_budget(text)
        except FlowtoolError as error:
            self.error_banner.show_message(str(error), "error")
            return
        self.error_banner.show_message("")
        if text != _get_saved_preference_text(name):
            self.preference_changed.emit(name, text)
