"""Selection of the user's language, translation of messages through gettext catalogs, and number formats."""

import gettext
import locale
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from numbers import Real
from pathlib import Path
from typing import NamedTuple

LANGUAGES = {"en": "English", "vi": "Tiếng Việt"}  # not translated
CATALOG_DIRECTORY = Path(__file__).with_name("translations")
DOMAIN = "flowtool"
LANGUAGE_VARIABLE = "FLOWTOOL_LANGUAGE"

_DECIMAL_COMMA_LANGUAGES = {"vi"}
_SWAPPED_SEPARATORS = str.maketrans(",.", ".,")
_are_numbers_invariant = ContextVar("are_numbers_invariant", default=False)

_catalog_directories = {DOMAIN: CATALOG_DIRECTORY}
_language_code = "en"
_translations = gettext.NullTranslations()


def find_supported_language(code: str | None) -> str | None:
    """Return the key in LANGUAGES for a code such as `vi` or `vi_VN`, or None."""
    requested = (code or "").replace("-", "_").partition("_")[0].lower()
    return requested if requested in LANGUAGES else None


def use(code: str | None) -> None:
    """Select a language by a code such as `vi` or `vi_VN`. None or an unsupported code selects English."""
    global _language_code, _translations
    language_code = find_supported_language(code) or "en"
    translations = gettext.NullTranslations()
    for domain, directory in _catalog_directories.items():
        translations.add_fallback(gettext.translation(domain, directory, [language_code], fallback=True))
    _language_code, _translations = language_code, translations


def register_translations(domain: str, directory: str | os.PathLike[str]) -> None:
    """Add a plug-in's catalogs, `directory/CODE/LC_MESSAGES/domain.mo`. Earlier catalogs take precedence."""
    _catalog_directories.setdefault(domain, Path(directory))
    use(_language_code)


def get_preferred_language() -> str:
    """Return FLOWTOOL_LANGUAGE, or else the system locale, without using Qt."""
    # Windows names the locale Vietnamese_Vietnam.
    system_locale = locale.setlocale(locale.LC_CTYPE).replace("Vietnamese", "vi")  # not translated
    return os.environ.get(LANGUAGE_VARIABLE) or system_locale


def get_language() -> str:
    return _language_code


@contextmanager
def use_invariant_numbers() -> Iterator[None]:
    """Format numbers as in English, for Weka's layouts and for text that is stored. It also works as a decorator."""
    with _are_numbers_invariant.set(True):
        yield


def uses_decimal_comma() -> bool:
    return _language_code in _DECIMAL_COMMA_LANGUAGES and not _are_numbers_invariant.get()


def localize_number(text: str) -> str:
    """Convert the separators of a number that Python has formatted: 1,234.5 is 1.234,5 in Vietnamese."""
    return text.translate(_SWAPPED_SEPARATORS) if uses_decimal_comma() else text


def format_number(value: float, format_spec: str = ",") -> str:
    """Like the built-in `format`, with the language's separators. It is for display only."""
    return localize_number(format(value, format_spec))


class _LocalizedNumber(NamedTuple):
    value: Real

    def __format__(self, format_spec: str) -> str:
        return localize_number(format(self.value, format_spec))


def _fill_placeholders(text: str, values: Mapping[str, object]) -> str:
    if uses_decimal_comma():
        values = {name: _LocalizedNumber(value) if isinstance(value, Real) else value for name, value in values.items()}
    return text.format_map(values)


def tr(template: str, /, **values: object) -> str:
    """Translate `template` and fill in its `{named}` placeholders. `template` must be a literal, for extraction."""
    text = template and _translations.gettext(template)  # the empty key holds the catalog's header
    return _fill_placeholders(text, values) if values else text


def tr_plural(singular: str, plural: str, count: int, /, **values: object) -> str:
    """Like `tr`, in the plural form for `count`, which also fills `{count}`."""
    return _fill_placeholders(_translations.ngettext(singular, plural, int(count)), {"count": count, **values})


def tr_context(context: str, template: str, /, **values: object) -> str:
    """Like `tr`, for a `template` whose translation depends on where it is used."""
    text = _translations.pgettext(context, template)
    return _fill_placeholders(text, values) if values else text


@cache
def list_translations(text: str) -> tuple[str, ...]:
    """Return `text` in each language of the built-in catalogs."""
    return tuple(
        gettext.translation(DOMAIN, CATALOG_DIRECTORY, [code], fallback=True).gettext(text) for code in LANGUAGES
    )


def mark_translatable(template: str) -> str:
    """Mark a literal for extraction. It is passed to `tr` later, when it is displayed."""
    return template


def mark_translatable_in_context(context: str, template: str) -> str:
    """Like `mark_translatable`, for a `template` that is later passed to `tr_context` with `context`."""
    return template
