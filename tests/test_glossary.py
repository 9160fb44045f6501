"""The Vietnamese catalog uses one term for each concept."""

import re
import tomllib
from collections import Counter

from flowtool import language
from flowtool.engine import get_node_types
from tests import catalog

CONCEPTS = tomllib.loads((language.CATALOG_DIRECTORY / "vi" / "glossary.toml").read_text("utf-8"))["concepts"]


def compile_words(pattern):
    return re.compile(rf"(?<![\w@])(?:{pattern})(?!\w)", re.IGNORECASE)


def remove_markup(text):
    return re.sub(r"\{[^}]*\}|&(?=\w)", "", text)


def iter_violations(messages):
    """Yield (English, translation, problem) for each pair in `messages` that contradicts the glossary."""
    plain_messages = [(message, *map(remove_markup, message)) for message in messages]
    for concept in CONCEPTS:
        pattern = compile_words(concept["english"])
        for message, english, translation in plain_messages:
            if pattern.search(english):
                avoided = [word for word in concept.get("avoid", ()) if compile_words(word).search(translation)]
                if avoided or not (concept.get("optional") or concept["term"] in translation.lower()):
                    yield *message, f"use {concept['term']!r}"


def read_messages():
    return [
        (message.id[0], message.string[0]) if message.pluralizable else (message.id, message.string)
        for message in catalog.read_catalog("vi")
        if message.id
    ]


def test_catalog_follows_glossary():
    assert list(iter_violations(message for message in read_messages() if message[1])) == []


def test_synonym_and_absent_term_are_violations():
    messages = [("Tid&y", "Sắ&p xếp"), ("Few outliers", "Ít điểm lạ"), ("{outliers} rows", "{outliers} dòng")]
    assert {english for english, _, _ in iter_violations(messages)} == {"Tid&y", "Few outliers"}


def test_node_titles_are_distinct():
    titles = Counter(language.list_translations(node_class.info.title)[-1] for node_class in get_node_types().values())
    assert [title for title, count in titles.items() if count > 1] == []
