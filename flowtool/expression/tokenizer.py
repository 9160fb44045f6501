"""The tokenizer of formulas, and the quoting of names and text for use in a formula."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from flowtool.data import Schema, normalize_nfc
from flowtool.data.column_ranges import is_column_range
from flowtool.errors import FlowtoolError
from flowtool.language import mark_translatable, tr
from flowtool.utils.formatting import escape_control_characters, quote_value

MAX_FORMULA_LENGTH = 20_000
NUMBER_FORMAT_HINT = mark_translatable("Write numbers with a decimal point and no separators, as in 1500.5.")

_IDENTIFIER_PATTERN = r"[^\W\d][\w.\u0300-\u036f]*"
_KEYWORDS = ("and", "or", "not", "in", "is", "true", "false")
_OPERATOR_ALIASES = {"==": "=", "<>": "!=", "≠": "!=", "≤": "<=", "≥": ">=", "**": "^", "×": "*", "÷": "/",
                     "−": "-", "–": "-", "&&": "and", "||": "or", "|": "or", "!": "not"}  # fmt: skip
# The non-ISO formats on the second line are tokenized only to be rejected later. Parsed as arithmetic, they would
# silently give a wrong result.
_DATE_PATTERN = (
    r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:[T ][0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]+)?)?)?"
    r"|(?:19|20)[0-9]{2}(?:-[0-9]{1,2}-|/[0-9]{1,2}/)[0-9]{1,2}|[0-9]{1,2}/[0-9]{1,2}/(?:19|20)[0-9]{2}"
)
_TOKEN_PATTERN = re.compile(
    rf"""(?P<space>\s+)
    | (?P<date>(?:{_DATE_PATTERN})(?![\w.]))
    | (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
    | (?P<word>{_IDENTIFIER_PATTERN})
    | (?P<text>"(?:[^"]|"")*+"|'(?:[^']|'')*+'|[“”][^“”"]*[“”"]|[‘’][^‘’']*[‘’'])
    | (?P<name>\[(?:[^\]]|\]\])*+\]|`[^`]*`)
    | (?P<sign>==|<>|!=|<=|>=|\*\*|&&|\|\||[-+*/^%&|!<>=(),;≠≤≥×÷−–])""",
    re.VERBOSE,
)
# Spreadsheet notation that would be misparsed: x * 10% + 5 as a remainder, min(x, 1,000) as three arguments.
_AMBIGUOUS_NUMBER_PATTERNS = {
    mark_translatable("% gives a remainder. Write a percentage as a fraction: 0.1 for 10%."): re.compile(
        r"[0-9.]+%(?=\s*(?:[-+*/),;<>=]|$))"
    ),
    NUMBER_FORMAT_HINT: re.compile(r"[1-9][0-9]{0,2},0[0-9]{2}(?![0-9])"),
}


class FormulaError(FlowtoolError):
    """An error in the formula `text` between the character offsets `start` and `end`."""

    def __init__(self, message: str, text: str, start: int, end: int) -> None:
        super().__init__(message, text, start, end)
        self.message = message
        self.text = text
        self.start = start
        self.end = end

    def __str__(self) -> str:
        before = escape_control_characters(self.text[max(0, self.start - 20) : self.start])
        after = escape_control_characters(self.text[self.start : self.start + 30])
        after += "…" * (len(self.text) > self.start + 30)
        excerpt = f"{'…' * (self.start > 20)}{before}▸{after}"
        return f"{self.message}\n" + tr(
            "At character {number}: {excerpt}", number=f"{self.start + 1:,}", excerpt=excerpt
        )


class Token(NamedTuple):
    kind: str
    """One of "date", "number", "word", "text", "name" and "end", or else the operator or keyword itself."""
    content: str
    start: int
    end: int


def tokenize_formula(text: str) -> list[Token]:
    if len(text) > MAX_FORMULA_LENGTH:
        message = tr("The formula is over {maximum} characters long. Split it.", maximum=f"{MAX_FORMULA_LENGTH:,}")
        raise FormulaError(message, text, 0, len(text))
    if surrogate := re.search("[\ud800-\udfff]", text):
        raise FormulaError(tr("This is not a valid character. Delete it."), text, *surrogate.span())
    tokens, offset = [], 0
    while offset < len(text):
        if not (match := _TOKEN_PATTERN.match(text, offset)):
            raise FormulaError(_describe_invalid_character(text[offset]), text, offset, offset + 1)
        for message, pattern in _AMBIGUOUS_NUMBER_PATTERNS.items() if match.lastgroup == "number" else ():
            if ambiguous_match := pattern.match(text, offset):
                raise FormulaError(tr(message), text, *ambiguous_match.span())
        kind = str(match.lastgroup)
        content = match[0]
        offset = match.end()
        if kind in ("text", "name"):
            content = content[1:-1].replace(content[-1] * 2, content[-1])
        elif kind == "sign" or (kind == "word" and content.lower() in _KEYWORDS):
            kind = _OPERATOR_ALIASES.get(content, content.lower())
        if kind != "space":
            tokens.append(Token(kind, normalize_nfc(content), *match.span()))
    return [*tokens, Token("end", "", len(text), len(text))]


def _describe_invalid_character(character: str) -> str:
    if character in "\"'“”‘’[`":
        return tr("This {sign} is never closed.", sign=character)
    return tr(
        "{sign} means nothing here. Put a column's name in [brackets], and text in quotes.", sign=quote_value(character)
    )


def quote_column_name(name: str) -> str:
    """Return `name` as a formula refers to it: in brackets, unless it is an identifier and not a keyword."""
    is_identifier = re.fullmatch(_IDENTIFIER_PATTERN, name) and name.lower() not in _KEYWORDS
    return name if is_identifier else f"[{name.replace(']', ']]')}]"


def resolve_column_positions(text: str, schema: Schema) -> str:
    """Replace references such as [#2] in the formula `text` by column names, which stay valid for other tables."""
    for token in reversed(tokenize_formula(text)):
        if token.kind == "name" and is_column_range(token.content):
            name = schema[token.content].name.replace("]", "]]")
            text = f"{text[: token.start]}[{name}]{text[token.end :]}"
    return text


def quote_string_literal(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def insert_literals(formula: str, reference_pattern: re.Pattern[str], values: Mapping[str, str]) -> str:
    """Replace each reference to one of `values`, whose name is group 1 of `reference_pattern`, with a literal.

    Within quotes or brackets, the value becomes part of that text or column name.
    """
    parts, offset = [], 0
    while offset < len(formula) <= MAX_FORMULA_LENGTH:
        match = reference_pattern.match(formula, offset) or _TOKEN_PATTERN.match(formula, offset)
        if not match:  # the parser reports the invalid character
            break
        part, offset = match[0], match.end()
        if match.re is reference_pattern and match[1] in values:
            part = _format_literal(values[match[1]])
            # Spaces keep the literal from merging with an adjacent token.
            part = " " * (formula[match.start() - 1 : match.start()] not in " (") + part
            part += " " * (formula[offset : offset + 1] not in " ),")
        elif match.lastgroup in ("text", "name") and not values.keys().isdisjoint(reference_pattern.findall(part)):
            content = part[1:-1].replace(part[-1] * 2, part[-1])
            content = reference_pattern.sub(lambda reference: values.get(reference[1], reference[0]), content)
            part = quote_string_literal(content) if match.lastgroup == "text" else f"[{content.replace(']', ']]')}]"
        parts.append(part)
    return "".join(parts) + formula[offset:]


def _format_literal(value: str) -> str:
    if re.fullmatch(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?|[0-9]{4}-[0-9]{2}-[0-9]{2}", value):
        return f"({value})" if value.startswith("-") else value
    return quote_string_literal(value)
