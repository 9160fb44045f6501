"""User settings that persist between sessions, stored with QSettings."""

import os
from pathlib import Path

from PySide6.QtCore import QLocale, QSettings

from flowtool import language
from flowtool.language import mark_translatable, tr

SYSTEM_DEFAULT = "system"
_THEME_LABELS = {
    SYSTEM_DEFAULT: mark_translatable("System"),
    "light": mark_translatable("Light"),
    "dark": mark_translatable("Dark"),
}
_MAX_RECENT_FILES = 10


def get_preference_choices(name: str) -> dict[str, str]:
    """Map the values of the `theme` or `language` preference to labels. Languages have their native names."""
    themes = {value: tr(text) for value, text in _THEME_LABELS.items()}
    return themes if name == "theme" else {SYSTEM_DEFAULT: themes[SYSTEM_DEFAULT], **language.LANGUAGES}


def get_saved_preference(name: str) -> str:
    """Return the stored value of the `theme` or `language` preference, or SYSTEM_DEFAULT if it is invalid.

    FLOWTOOL_LANGUAGE overrides the stored language.
    """
    if name == "language" and (code := language.find_supported_language(os.environ.get(language.LANGUAGE_VARIABLE))):
        return code
    value = str(QSettings().value(name, SYSTEM_DEFAULT))
    return value if value in get_preference_choices(name) else SYSTEM_DEFAULT


def save_preference(name: str, value: str) -> str:
    """Store a preference. Return "", or an error message if it cannot be written and so lasts only until exit."""
    if name == "language":  # a choice in the window takes effect even if the variable is set
        os.environ.pop(language.LANGUAGE_VARIABLE, None)
    settings = QSettings()
    settings.setValue(name, value)
    settings.sync()
    if settings.status() == QSettings.Status.AccessError:
        return tr("Cannot write {path}, so preferences last only until flowtool closes.", path=settings.fileName())
    return ""


def get_language_code() -> str:
    return (
        QLocale.system().uiLanguages()[0]
        if get_saved_preference("language") == SYSTEM_DEFAULT
        else get_saved_preference("language")
    )


def get_settings_directory() -> Path:
    return Path(QSettings().fileName()).with_suffix("")


def get_string_list(name: str) -> list[str]:
    """Return the setting `name` as a list. An INI file returns a one-item list as a plain string."""
    stored = QSettings().value(name) or []
    return [str(item) for item in stored] if isinstance(stored, list) else [str(stored)]


def get_recent_files() -> list[Path]:
    return [*map(Path, get_string_list("recent"))]


def update_recent_files(path: Path, *, keep: bool = True) -> None:
    """Move `path` to the front of the recent files, or remove it if `keep` is false."""
    paths = [path] * keep + [other for other in get_recent_files() if other != path]
    QSettings().setValue("recent", [*map(str, paths[:_MAX_RECENT_FILES])])


def clear_recent_files() -> None:
    QSettings().remove("recent")
