"""Every user-facing text has a Vietnamese translation."""

from string import Formatter

import pytest

from flowtool import FlowtoolError, language, node
from flowtool.data import normalize_nfc
from flowtool.utils.formatting import format_count
from tests import catalog
from tests.tables import make_table
from tests.untranslated import find_untranslated_texts


@pytest.fixture
def vietnamese():
    language.use("vi_VN")
    yield
    language.use(None)


def parse_placeholders(template):
    return {(name, spec, conversion) for _, name, spec, conversion in Formatter().parse(template) if name is not None}


def test_no_text_bypasses_translation():
    assert list(find_untranslated_texts()) == []


def test_catalog_matches_source_and_is_compiled():
    def get_keys(messages):
        return {(message.context, message.id) for message in messages}

    messages, hint = catalog.read_catalog("vi"), "Run: python dev.py translate"
    assert get_keys(messages) == get_keys(catalog.extract_template()), hint
    assert catalog.get_catalog_path("vi").with_suffix(".mo").read_bytes() == catalog.compile_catalog(messages), hint


def test_translations_keep_placeholders_and_are_nfc():
    for message in filter(lambda message: message.id, catalog.read_catalog("vi")):
        english, translation = (
            (message.id[1], *message.string) if message.pluralizable else (message.id, message.string)
        )
        assert translation.strip() and not message.fuzzy, english
        assert translation == normalize_nfc(translation), english
        if "{" in english + translation and english.count("{") == english.count("}"):
            assert parse_placeholders(translation) == parse_placeholders(english), english


def test_english_has_plural_forms():
    assert [format_count(count, "row") for count in (0, 1, 1200)] == ["0 rows", "1 row", "1,200 rows"]


def test_vietnamese_has_one_plural_form(vietnamese):
    assert [format_count(count, "row") for count in (1, 1200)] == ["1 dòng", "1.200 dòng"]


def test_empty_text_is_not_the_catalog_header(vietnamese):
    assert language.tr("") == ""


def test_user_text_in_message_is_not_formatted(vietnamese):
    with pytest.raises(FlowtoolError, match=r'[Kk]hông có cột "\{row\}"'):
        node("kmeans", columns=["{row}"])(data=make_table(x=[1, 2, 3]))
