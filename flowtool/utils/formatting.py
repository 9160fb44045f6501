"""Formatting of values, lists and tables for messages."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import Literal
from unicodedata import category

from flowtool.language import localize_number, tr, tr_plural

_UNPRINTABLE = "Cc", "Cs", "Zl", "Zp"  # not translated


def escape_control_characters(text: str) -> str:
    """Escape line breaks and terminal control characters in `text`."""
    if text.isprintable():
        return text
    return "".join(repr(char)[1:-1] if category(char) in _UNPRINTABLE else char for char in text)


def quote_value(text: str, max_length: int = 60) -> str:
    """Quote a user's value for a message, truncated to `max_length` characters."""
    escaped = escape_control_characters(text[:max_length])
    return f'"{escaped}…"' if len(text) > max_length else f'"{escaped}"'


def format_name_list(names: Sequence[str], max_count: int = 8) -> str:
    joined_names = ", ".join(quote_value(name) for name in names[:max_count])
    return (
        tr("{names} and {count:,} more", names=joined_names, count=len(names) - max_count)
        if len(names) > max_count
        else joined_names
    )


def format_count(count: int, noun: Literal["row", "column", "label", "cluster", "segment"]) -> str:
    """Format `count` with one of the frequent nouns, as in "1,200 rows"."""
    match noun:
        case "row":
            return tr_plural("{count:,} row", "{count:,} rows", count)
        case "column":
            return tr_plural("{count:,} column", "{count:,} columns", count)
        case "cluster":
            return tr_plural("{count:,} cluster", "{count:,} clusters", count)
        case "label":
            return tr_plural("{count:,} label", "{count:,} labels", count)
        case "segment":
            return tr_plural("{count:,} segment", "{count:,} segments", count)


def format_did_you_mean(name: str, choices: Iterable[str]) -> str:
    """Return a sentence, with a leading space, that names the choice closest to `name`, or an empty string."""
    choices_by_key = {choice.casefold(): choice for choice in choices}
    matches = get_close_matches(name.casefold(), choices_by_key, n=1)
    return " " + tr("Did you mean {name}?", name=quote_value(choices_by_key[matches[0]])) if matches else ""


def format_decimal(value: float, max_decimals: int) -> str:
    """Format `value` with at most `max_decimals` decimals and no trailing zeros."""
    text = f"{value:#.{max_decimals}f}".rstrip("0").rstrip(".")
    return "0" if text == "-0" else text


def format_compact_number(value: float) -> str:
    """Format `value` with four decimals like Weka, or with four significant digits if it is tiny or huge."""
    return format_decimal(value, 4) if value == 0 or 1e-3 <= abs(value) < 1e15 else f"{value:.4g}"


def format_display_number(value: float) -> str:
    """Like `format_compact_number`, with the language's decimal separator."""
    return localize_number(format_compact_number(value))


def format_text_table(
    rows: Sequence[Sequence[str]], header_row_count: int = 1, left_aligned: Sequence[int] = (0,)
) -> list[str]:
    """Return the lines of an aligned table. `left_aligned` holds column indices."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [
        "  ".join(
            cell.ljust(widths[j]) if j in left_aligned else cell.rjust(widths[j]) for j, cell in enumerate(row)
        ).rstrip()
        for row in rows
    ]
    return [*lines[:header_row_count], "=" * max(map(len, lines)), *lines[header_row_count:]]
