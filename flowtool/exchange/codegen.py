"""Python source generation. User text enters a script only here, as a literal, a comment or an identifier."""

import builtins
import keyword
import re
import textwrap
import unicodedata
from collections.abc import Iterable, Mapping
from typing import NamedTuple

MAX_LINE_LENGTH = 100
_INDENT = "    "


class BracketedCode(NamedTuple):
    """Items between brackets, formatted on one line if they fit and otherwise one per line."""

    opening: str
    items: list[str | BracketedCode]
    closing: str


Code = str | BracketedCode


def format_string_literal(text: str) -> str:
    literal = repr(str(text))
    return f'"{literal[1:-1]}"' if '"' not in text else literal


def make_literal(value: object) -> Code:
    """Return the code for a parameter `value` that consists of JSON types."""
    if isinstance(value, str):
        return format_string_literal(value)
    if isinstance(value, Mapping):
        return BracketedCode(
            "{", [add_prefix(f"{format_string_literal(key)}: ", make_literal(item)) for key, item in value.items()], "}"
        )
    if isinstance(value, list):
        return BracketedCode("[", [make_literal(item) for item in value], "]")
    return repr(value)


def add_prefix(prefix: str, code: Code) -> Code:
    return prefix + code if isinstance(code, str) else code._replace(opening=prefix + code.opening)


def is_identifier(text: str) -> bool:
    """Return whether `text` can be written as a name. Python normalizes non-ASCII names, so they are excluded."""
    return text.isascii() and text.isidentifier() and not keyword.iskeyword(text)


def make_call(function: str, *arguments: Code, keywords: Mapping[str, Code] | None = None) -> BracketedCode:
    keyword_arguments = (
        add_prefix(f"{name}=", value)
        if is_identifier(name)
        else BracketedCode("**{", [add_prefix(f"{format_string_literal(name)}: ", value)], "}")
        for name, value in (keywords or {}).items()
    )
    return BracketedCode(f"{function}(", [*arguments, *keyword_arguments], ")")


def format_inline(code: Code) -> str:
    return code if isinstance(code, str) else code.opening + ", ".join(map(format_inline, code.items)) + code.closing


def format_lines(code: Code, depth: int = 0) -> list[str]:
    indent, trailing_comma = _INDENT * depth, "," * bool(depth)
    single_line = indent + format_inline(code) + trailing_comma
    if isinstance(code, str) or len(single_line) <= MAX_LINE_LENGTH or not code.items:
        return [single_line]
    item_lines = [line for item in code.items for line in format_lines(item, depth + 1)]
    return [indent + code.opening, *item_lines, indent + code.closing + trailing_comma]


def indent_lines(lines: Iterable[str]) -> list[str]:
    return [line and _INDENT + line for line in lines]


def format_chained_calls(first: BracketedCode, second: BracketedCode) -> list[str]:
    """Format `first(...)second(...)`. `first` is split over lines only if it does not fit on one by itself."""
    *leading_lines, last_line = format_lines(first)
    return [*leading_lines, *format_lines(add_prefix(last_line, second))]


def format_comment(text: str) -> list[str]:
    escaped_lines = ("".join(c if c.isprintable() else repr(c)[1:-1] for c in line) for line in text.splitlines())
    return [
        f"# {wrapped_line}".rstrip()
        for line in escaped_lines
        for wrapped_line in textwrap.wrap(line, MAX_LINE_LENGTH - 2) or [""]
    ]


def format_docstring(text: str) -> str:
    escaped = "".join("\\" + c if c in '\\"' else c if c.isprintable() else repr(c)[1:-1] for c in text)
    return f'"""{escaped}"""'


def is_identifier_same_as_text(name: str, text: str) -> bool:
    """Return whether the variable `name` equals `text`, ignoring case, spaces and punctuation."""
    return name.replace("_", "") == re.sub(r"[\W_]", "", text).lower()


class NameAllocator:
    """An allocator of unique variable names."""

    def __init__(self, reserved: Iterable[str]) -> None:
        self._used_names = {*keyword.kwlist, *keyword.softkwlist, *dir(builtins), *reserved}

    def allocate(self, *preferred_names: str) -> str:
        """Return the first of `preferred_names` that gives an unused identifier, or else add a numeric suffix."""
        candidates = [name for name in map(_to_identifier, preferred_names) if name] or ["step"]
        name, suffix = next((name for name in candidates if name not in self._used_names), candidates[0]), 1
        while name in self._used_names:
            suffix += 1
            name = f"{candidates[0]}_{suffix}"
        self._used_names.add(name)
        return name


def _to_identifier(text: str) -> str:
    ascii_text = (
        unicodedata.normalize("NFKD", text.replace("đ", "d").replace("Đ", "D")).encode("ascii", "ignore").decode()
    )
    words = re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", ascii_text[:200]).lower())
    name = "_".join(words)[:40].rstrip("_")
    return "" if name[:1].isdigit() else name
