"""Maintenance of the gettext catalogs: `python dev.py translate` updates each .po file and compiles it."""

import ast
import io
import json
import re
from itertools import takewhile
from pathlib import Path
from typing import get_args

from babel.messages import Catalog, mofile, pofile
from babel.messages.extract import extract_from_dir

from flowtool import language
from flowtool.cli import app
from flowtool.engine import Columns, File, get_node_types, parameter_types

ROOT = Path(__file__).parents[1]
KEYWORDS = {
    "tr": None,
    "mark_translatable": None,
    "tr_plural": (1, 2),
    "tr_context": ((1, "c"), 2),
    "mark_translatable_in_context": ((1, "c"), 2),
}


def get_callee_name(node):
    return getattr(node.func, "id", None) or getattr(node.func, "attr", "") if isinstance(node, ast.Call) else ""


def is_string(node):
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def _extract_calls(file, keywords, comment_tags, options):
    """A Babel extraction method. Babel's own works on tokens, and misses calls nested in f-strings or arguments."""
    for node in ast.walk(ast.parse(file.read())):
        if (name := get_callee_name(node)) in keywords and node.args and is_string(node.args[0]):
            yield node.lineno, name, [argument.value for argument in takewhile(is_string, node.args)], []


def iter_declared_texts():
    """Yield the texts of command and node declarations, which are translated when they are displayed."""
    group = app.build_translated_command_group()
    for command in app.list_commands(group):
        yield from (item.help for item in (command, *command.params) if item.help)
    for node_class in get_node_types().values():
        info = node_class.info
        texts = [info.title, info.category, node_class.get_description(), *node_class.inputs, *node_class.outputs]
        for parameter in node_class.parameters.values():
            texts += [parameter.label, parameter.help, *parameter.options.values()]
            texts += [choice.capitalize() for choice in parameter.choices if choice not in parameter.options]
            texts += [parameter.names.kind] if isinstance(parameter.names, File) else []
            texts += [parameter.names.automatic] if isinstance(parameter.names, Columns) else []
        yield from (text for text in texts if re.search("[A-Za-z]{2}", text))
    keywords = *get_args(parameter_types.AggregateFunction), *get_args(parameter_types.Operator)
    yield from (keyword for keyword in keywords if keyword[0].isalpha())


def _iter_example_texts():
    for path in sorted((ROOT / "workflows").glob("*.json")):
        flow = json.loads(path.read_bytes())
        yield flow["name"]
        yield from (node["title"] for node in flow["nodes"] if node.get("title"))
        yield from (note["text"] for note in flow.get("notes", []))


def extract_template():
    template, methods = Catalog(), [("**.py", _extract_calls), ("**.html", "jinja2.ext:babel_extract")]
    for package in "flowtool", "nodes":
        # Babel would skip nodes/clusterers/_base for its underscore.
        messages = extract_from_dir(ROOT / package, methods, keywords=KEYWORDS, directory_filter=lambda _: True)
        for _, _, message, _, context in messages:
            template.add(message, context=context)
    for text in *iter_declared_texts(), *_iter_example_texts():
        template.add(text)
    return template


def get_catalog_path(code):
    return language.CATALOG_DIRECTORY / code / "LC_MESSAGES" / f"{language.DOMAIN}.po"


def read_catalog(code):
    with get_catalog_path(code).open("rb") as file:
        return pofile.read_po(file, abort_invalid=True)


def compile_catalog(catalog):
    mofile.write_mo(content := io.BytesIO(), catalog)
    return content.getvalue()


def write_catalog(code, catalog):
    for message in catalog:
        message.flags -= {"python-format", "python-brace-format"}  # Babel guesses them, and mistakes "10% of"
    with get_catalog_path(code).open("wb") as file:
        pofile.write_po(file, catalog, width=0, no_location=True, sort_output=True, ignore_obsolete=True)
    get_catalog_path(code).with_suffix(".mo").write_bytes(compile_catalog(read_catalog(code)))


if __name__ == "__main__":
    for code in language.LANGUAGES.keys() - {"en"}:
        catalog = read_catalog(code)
        catalog.update(extract_template(), no_fuzzy_matching=True, update_creation_date=False)
        write_catalog(code, catalog)
        for message in catalog:
            if message.id and not all(message.string if message.pluralizable else [message.string]):
                print(f"No {code} translation: {message.id!r}")
