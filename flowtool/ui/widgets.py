"""Small widgets and dialogs. They show user text as plain text, where Qt would auto-detect HTML."""

import html
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path

from PySide6.QtCore import QSettings, Qt
from PySide6.QtGui import QAccessible, QAccessibleAnnouncementEvent, QFont, QResizeEvent, QWheelEvent
from PySide6.QtWidgets import QApplication, QCheckBox, QComboBox, QFileDialog, QLabel, QMessageBox, QSizePolicy, QWidget

from flowtool.errors import Fix, FlowtoolError
from flowtool.language import tr
from flowtool.utils.formatting import escape_control_characters

_CHECK_INDICATOR_WIDTH = 24
StandardButton = QMessageBox.StandardButton


def create_scaled_font(factor: float, bold: bool = False) -> QFont:
    font = QApplication.font()
    font.setPointSizeF(font.pointSizeF() * factor)
    font.setWeight(QFont.Weight.DemiBold if bold else QFont.Weight.Normal)
    return font


def create_label(text: str = "", style: str = "", font_scale: float = 1) -> QLabel:
    """Create a word-wrapped plain-text label. `style` is its object name in the style sheet."""
    label = QLabel(text, wordWrap=True, textFormat=Qt.TextFormat.PlainText)
    label.setObjectName(style)
    if font_scale != 1:
        label.setFont(create_scaled_font(font_scale))
    return label


def with_object_name[Widget: QWidget](widget: Widget, name: str) -> Widget:
    """Set the object name by which the style sheet selects `widget`, and return `widget`."""
    widget.setObjectName(name)
    return widget


def format_tooltip(text: str) -> str:
    white_space = "pre" if max(map(len, text.split("\n"))) < 70 else "pre-wrap"
    return f'<p style="white-space:{white_space}">{html.escape(text)}</p>' if text else ""


def escape_menu_text(text: str) -> str:
    """Truncate `text` for a menu or a button, and escape "&", which would mark a mnemonic."""
    return escape_control_characters(text[:80]).replace("&", "&&")


def notify_screen_reader(source: QWidget, message: str) -> None:
    if message and QAccessible.isActive():
        QAccessible.updateAccessibility(QAccessibleAnnouncementEvent(source, message))


def commit_pending_input() -> None:
    """Make the focused editor commit its text. Shortcuts and toolbar clicks do not move the focus."""
    if focus_widget := QApplication.focusWidget():
        focus_widget.clearFocus()
        if focus_widget.isVisible():
            focus_widget.setFocus()


class MessageBanner(QLabel):
    """A message with an edge colored by severity. It is hidden while its text is empty."""

    def __init__(self) -> None:
        super().__init__(wordWrap=True, textFormat=Qt.TextFormat.PlainText)
        self.setObjectName("banner")
        self.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.setMinimumWidth(1)
        self.hide()

    def show_message(self, text: str, severity: str = "") -> None:
        # Zero-width spaces let long paths wrap.
        self.setText(text.replace("/", "/\u200b").replace("\\", "\\\u200b"))
        self.setVisible(bool(text))
        if self.property("severity") != severity:
            self.setProperty("severity", severity)
            self.style().polish(self)


class WrappingCheckBox(QCheckBox):
    """A check box whose text wraps."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._words = text.split()
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    def resizeEvent(self, event: QResizeEvent) -> None:
        lines, available_width = self._words[:1], self.width() - _CHECK_INDICATOR_WIDTH
        for word in self._words[1:]:
            extended = f"{lines[-1]} {word}"
            lines[-1:] = (
                [extended] if self.fontMetrics().horizontalAdvance(extended) <= available_width else [lines[-1], word]
            )
        self.setText("\n".join(lines))


class ValueComboBox(QComboBox):
    """A combo box of (value, text) options that ignores the mouse wheel."""

    def __init__(self) -> None:
        super().__init__()
        self._options: Sequence[tuple[object, str]] = ()
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(8)
        self.setMinimumWidth(70)
        self.setMaxVisibleItems(16)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)

    @property
    def current_value(self) -> object:
        return self._options[self.currentIndex()][0]

    def set_options(self, options: Sequence[tuple[object, str]], current: object) -> None:
        """Set the (value, text) `options` and select `current`, which is appended if it is not among them."""
        if all(value != current for value, _ in options):
            options = [*options, (current, str(current))]
        if options != self._options:
            self._options = options
            self.clear()
            self.addItems([text for _, text in options])
        self.setCurrentIndex([value for value, _ in options].index(current))

    def showPopup(self) -> None:
        self.view().setMinimumWidth(min(self.view().sizeHintForColumn(0) + 24, 480))
        super().showPopup()

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()


def _show_message_box(
    parent: QWidget, icon: QMessageBox.Icon, text: str, buttons: StandardButton, details: str = ""
) -> StandardButton:
    message_box = QMessageBox(icon, "flowtool", text, buttons, parent)
    message_box.setTextFormat(Qt.TextFormat.PlainText)
    message_box.setDetailedText(details)
    if buttons & StandardButton.No:  # so that an accidental Enter overwrites nothing
        message_box.setDefaultButton(StandardButton.No)
    answer = StandardButton(message_box.exec())
    message_box.deleteLater()
    return answer


def show_error_dialog(parent: QWidget, message: str, details: str = "") -> None:
    _show_message_box(parent, QMessageBox.Icon.Warning, message, StandardButton.Ok, details)


def show_fix_dialog(parent: QWidget, error: FlowtoolError) -> Fix | None:
    """Show `error` with a button for each of its fixes, and return the chosen one."""
    message_box = QMessageBox(QMessageBox.Icon.Question, "flowtool", str(error), StandardButton.Cancel, parent)
    message_box.setTextFormat(Qt.TextFormat.PlainText)
    buttons = [message_box.addButton(fix.label, QMessageBox.ButtonRole.AcceptRole) for fix in error.fixes]
    message_box.exec()
    clicked_button = message_box.clickedButton()
    message_box.deleteLater()
    return next((fix for fix, button in zip(error.fixes, buttons, strict=True) if button is clicked_button), None)


def show_question_dialog(parent: QWidget, question: str, buttons: StandardButton) -> StandardButton:
    return _show_message_box(parent, QMessageBox.Icon.Question, question, buttons)


def choose_file(
    parent: QWidget,
    title: str,
    file_types: Mapping[str, Sequence[str]],
    initial_path: str = "",
    save: bool = False,
    confirm_overwrite: bool = True,
) -> Path | None:
    """Show a file dialog and return the chosen path, or None.

    `file_types` maps filter names to extensions. When saving, the selected filter's first one is the default.
    """
    filters = {
        f"{name} ({' '.join(f'*{extension}' for extension in extensions)})": extensions[0]
        for name, extensions in file_types.items()
    }
    dialog = QFileDialog(parent, title, str(QSettings().value("folder", "")))
    dialog.setNameFilters([*filters] if save else [*filters, f"{tr('All files')} (*)"])
    dialog.setFileMode(QFileDialog.FileMode.AnyFile if save else QFileDialog.FileMode.ExistingFile)
    if Path(initial_path).is_absolute():
        dialog.setDirectory(str(Path(initial_path).parent))
    if save:
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setOption(QFileDialog.Option.DontConfirmOverwrite, not confirm_overwrite)
        dialog.setDefaultSuffix(next(iter(filters.values())))
        dialog.filterSelected.connect(lambda name_filter: dialog.setDefaultSuffix(filters.get(name_filter, "")))
        dialog.selectFile(Path(initial_path).name)
    path = Path(dialog.selectedFiles()[0]) if dialog.exec() else None
    dialog.deleteLater()
    if path:
        QSettings().setValue("folder", str(path.parent))
    return path


def move_in_tab_order(container: QWidget, previous_widget: QWidget) -> QWidget:
    """Move the new `container` from the end of the tab order to after `previous_widget`. Return its last control."""
    widget: QWidget | None = container
    controls = [previous_widget]
    while widget and container.isAncestorOf(widget):
        if widget.focusPolicy() & Qt.FocusPolicy.TabFocus:
            controls.append(widget)
        widget = widget.nextInFocusChain()
    for first, second in pairwise(controls):
        QWidget.setTabOrder(first, second)
    return controls[-1]
