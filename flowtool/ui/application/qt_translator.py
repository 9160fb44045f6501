"""Translations of Qt's built-in buttons, menus and file dialog, for languages that Qt does not ship."""

from PySide6.QtCore import QCoreApplication, QTranslator

from flowtool import language
from flowtool.language import mark_translatable_in_context, tr_context
from flowtool.ui.preferences.settings import get_language_code

# Their own gettext context separates these from our labels with the same text, such as "Size" or "Remove".
_QT_SOURCE_TEXTS = {
    mark_translatable_in_context("Qt", "OK"),
    mark_translatable_in_context("Qt", "Cancel"),
    mark_translatable_in_context("Qt", "Save"),
    mark_translatable_in_context("Qt", "Open"),
    mark_translatable_in_context("Qt", "Close"),
    mark_translatable_in_context("Qt", "Discard"),
    mark_translatable_in_context("Qt", "Yes"),
    mark_translatable_in_context("Qt", "No"),
    mark_translatable_in_context("Qt", "Don't Save"),
    mark_translatable_in_context("Qt", "Close without Saving"),
    mark_translatable_in_context("Qt", "Show Details..."),
    mark_translatable_in_context("Qt", "Hide Details..."),
    mark_translatable_in_context("Qt", "Undo"),
    mark_translatable_in_context("Qt", "Redo"),
    mark_translatable_in_context("Qt", "Cut"),
    mark_translatable_in_context("Qt", "Copy"),
    mark_translatable_in_context("Qt", "Paste"),
    mark_translatable_in_context("Qt", "Delete"),
    mark_translatable_in_context("Qt", "Select All"),
    mark_translatable_in_context("Qt", "Copy Link Location"),
    mark_translatable_in_context("Qt", "Step up"),
    mark_translatable_in_context("Qt", "Step down"),
    mark_translatable_in_context("Qt", "Close Tab"),
    mark_translatable_in_context("Qt", "Float"),
    mark_translatable_in_context("Qt", "Look in:"),
    mark_translatable_in_context("Qt", "File name:"),
    mark_translatable_in_context("Qt", "Files of type:"),
    mark_translatable_in_context("Qt", "Back"),
    mark_translatable_in_context("Qt", "Forward"),
    mark_translatable_in_context("Qt", "Parent Directory"),
    mark_translatable_in_context("Qt", "Create New Folder"),
    mark_translatable_in_context("Qt", "New Folder"),
    mark_translatable_in_context("Qt", "List View"),
    mark_translatable_in_context("Qt", "Detail View"),
    mark_translatable_in_context("Qt", "Name"),
    mark_translatable_in_context("Qt", "Size"),
    mark_translatable_in_context("Qt", "Type"),
    mark_translatable_in_context("Qt", "Date Modified"),
    mark_translatable_in_context("Qt", "Computer"),
    mark_translatable_in_context("Qt", "Folder"),
    mark_translatable_in_context("Qt", "Rename"),
    mark_translatable_in_context("Qt", "Remove"),
    mark_translatable_in_context("Qt", "Show hidden files"),
    mark_translatable_in_context("Qt", "%1 already exists.\nDo you want to replace it?"),
    mark_translatable_in_context("Qt", "%1\nFile not found.\nPlease verify the correct file name was given."),
}


class _QtTranslator(QTranslator):
    def isEmpty(self) -> bool:
        return False

    def translate(self, context: str, source: str, disambiguation: str | None = None, n: int = -1) -> str:
        text = source.replace("&", "")
        translation = tr_context("Qt", text) if text in _QT_SOURCE_TEXTS else text
        return source if translation == text else translation


def apply_saved_language() -> None:
    app = QCoreApplication.instance()
    assert app
    language.use(get_language_code())
    translator = app.findChild(_QtTranslator) or _QtTranslator(app)
    app.removeTranslator(translator)
    if language.get_language() != "en":
        app.installTranslator(translator)
