"""The list of what a loader corrected, in which each entry has a button for each of its overrides."""

from collections.abc import Sequence

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QToolButton, QVBoxLayout, QWidget

from flowtool.corrections import Correction
from flowtool.engine import Result
from flowtool.errors import Fix
from flowtool.language import tr, tr_plural
from flowtool.ui.inspector.fitted_scroll_area import FittedScrollArea
from flowtool.ui.widgets import MessageBanner, create_label, escape_menu_text, format_tooltip, with_object_name


def list_entries(result: Result) -> list[Correction]:
    """Return each warning and then each note of `result`, with the overrides of those that are corrections."""
    corrections = {correction.message: correction for correction in result.corrections}
    return [
        corrections.get(message, Correction(message, is_warning))
        for messages, is_warning in ((result.warnings, True), (result.notes, False))
        for message in messages
    ]


class CorrectionsView(FittedScrollArea):
    """It is hidden while it has no entries."""

    override_requested = Signal(object)
    """Emitted with the `Fix` whose button was clicked."""

    _MAX_ENTRY_COUNT = 50

    def __init__(self) -> None:
        super().__init__()
        self.entries: Sequence[Correction] = ()
        self.buttons: list[QToolButton] = []
        self.setObjectName("corrections")
        self.setAccessibleName(tr("Corrections"))

    def show_entries(self, entries: Sequence[Correction]) -> None:
        if list(entries) == list(self.entries):
            return
        self.entries, self.buttons = entries, []
        # Delete later: a button of the old list may still be handling the click that caused this call.
        if old_content := self.takeWidget():
            old_content.setParent(self)
            old_content.deleteLater()
        content = QWidget(self)
        layout = QVBoxLayout(content)
        layout.setContentsMargins(0, 4, 0, 0)
        layout.setSpacing(2)
        layout.addWidget(
            create_label(tr_plural("{count:,} correction", "{count:,} corrections", len(entries)), "title")
        )
        for entry in entries[: self._MAX_ENTRY_COUNT]:
            layout.addWidget(banner := MessageBanner())
            banner.show_message(entry.message, "warning" if entry.is_warning else "")
            for override in entry.overrides:
                layout.addWidget(self._create_button(override, entry.message), 0, Qt.AlignmentFlag.AlignRight)
        if (hidden_count := len(entries) - self._MAX_ENTRY_COUNT) > 0:
            layout.addWidget(create_label(tr("{count} more are in the Log.", count=hidden_count), "muted"))
        layout.addStretch()
        self.setWidget(content)
        self.setVisible(bool(entries))
        self.updateGeometry()

    def _create_button(self, override: Fix, message: str) -> QToolButton:
        button = with_object_name(QToolButton(), "link")
        button.setText(escape_menu_text(override.label))
        button.setToolTip(format_tooltip(message))
        button.setAccessibleDescription(message)
        button.clicked.connect(lambda: self.override_requested.emit(override))
        self.buttons.append(button)
        return button
