"""Parsing of Weka's option strings, such as `-N 5 -A "weka.core.EuclideanDistance -R first-last"`."""

import math
import re
from collections.abc import Collection, Sequence
from typing import NoReturn

from flowtool.data import ColumnType, Schema
from flowtool.data.column_ranges import ALL_COLUMNS, is_column_range, resolve_column_ranges
from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.utils.formatting import quote_value

_MAX_OPTIONS_LENGTH = 100_000
_TOKEN_PATTERN = re.compile(r'"((?:[^"\\]|\\.)*+)"|(\S+)', re.DOTALL)
_ESCAPES = {"t": "\t", "n": "\n", "r": "\r", '"': '"', "'": "'", "\\": "\\", "%": "%"}
_IGNORED_FLAGS = "-output-debug-info", "-do-not-check-capabilities"


def tokenize_options(text: str) -> list[str]:
    if len(text) > _MAX_OPTIONS_LENGTH:
        raise FlowtoolError(tr("The options are over {maximum} characters long.", maximum=f"{_MAX_OPTIONS_LENGTH:,}"))
    tokens = []
    for match in _TOKEN_PATTERN.finditer(text):
        if match[2] and match[2].startswith('"'):
            raise FlowtoolError(
                tr("The options open a quote at {location} and do not close it.", location=quote_value(match[2]))
            )
        tokens.append(match[2] or re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[0]), match[1]))
    return tokens


def join_options(tokens: Sequence[str]) -> str:
    """Return the option string that `tokenize_options` splits into `tokens`."""
    return " ".join(
        token if re.fullmatch(r'[^\s"]+', token) else '"' + re.sub(r'(["\\])', r"\\\1", token) + '"' for token in tokens
    )


def split_inner_options(tokens: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the options before a bare `--`, and those of the wrapped algorithm after it."""
    separator = tokens.index("--") if "--" in tokens else len(tokens)
    return list(tokens[:separator]), list(tokens[separator + 1 :])


def get_simple_class_name(java_class: str) -> str:
    return java_class.rpartition(".")[2]


class WekaOptions:
    """The parsed options of the Weka class `class_name`.

    A value can start with a minus sign, so the flags must be declared, separated by spaces, in `value_flags`
    and `boolean_flags`. Any other flag is rejected.
    """

    def __init__(self, class_name: str, tokens: Sequence[str], value_flags: str = "", boolean_flags: str = "") -> None:
        self._class_name, self._values = class_name, dict[str, str]()
        remaining = iter(tokens)
        for token in remaining:
            if token in value_flags.split():
                if (value := next(remaining, None)) is None:
                    raise FlowtoolError(
                        tr("The option {flag} of {class_name} needs a value.", flag=token, class_name=class_name)
                    )
                self._values[token] = value
            elif token in (*boolean_flags.split(), *_IGNORED_FLAGS):
                self._values[token] = ""
            elif token:
                self.reject(token)

    def __contains__(self, flag: str) -> bool:
        return flag in self._values

    def get_string(self, flag: str, default: str = "") -> str:
        return self._values.get(flag, default)

    def get_class_with_options(self, flag: str, default_class: str) -> list[str]:
        """Return the Java class in the value of `flag`, followed by its own options."""
        return tokenize_options(self.get_string(flag)) or [default_class]

    def get_float(self, flag: str, default: float) -> float:
        try:
            value = float(self._values.get(flag, default))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            self._raise_invalid_value(flag, tr("a number"))
        return value

    def get_int(self, flag: str, default: int) -> int:
        if not re.fullmatch(r"[+-]?[0-9]{1,19}", text := self.get_string(flag, str(default))):
            self._raise_invalid_value(flag, tr("a whole number"))
        return int(text)

    def require_default_value(self, flag: str, default: float) -> None:
        """Reject `flag` unless it has Weka's `default` value, the only one that flowtool supports."""
        if self.get_float(flag, default) != default:
            self.reject(flag, tr("It supports only {value}.", value=f"{flag} {default:g}"))

    def reject(self, flag: str, hint: str = "") -> NoReturn:
        option = quote_value(f"{flag} {self.get_string(flag)}".strip())
        message = tr(
            "flowtool does not support the option {option} of {class_name}.", option=option, class_name=self._class_name
        )
        raise FlowtoolError(f"{message} {hint}".strip())

    def _raise_invalid_value(self, flag: str, expected: str) -> NoReturn:
        message_args = {
            "flag": flag,
            "class_name": self._class_name,
            "expected": expected,
            "value": quote_value(self.get_string(flag)),
        }
        raise FlowtoolError(tr("The option {flag} of {class_name} needs {expected}, not {value}.", **message_args))

    def get_column_ranges(self, flag: str = "-R", default: str = "first-last", invert_flag: str = "-V") -> list[str]:
        """Return the column range of `flag` in flowtool's `#1-3` syntax, inverted if `invert_flag` is set."""
        ranges = "".join(self.get_string(flag, default).lower().split()).strip(",")
        if ranges and (not is_column_range(f"#{ranges}")):
            self._raise_invalid_value(flag, tr("columns such as 1-3,last"))
        if invert_flag in self:
            return [ALL_COLUMNS, f"#not {ranges}"] if ranges else [ALL_COLUMNS]  # not translated
        return [f"#{ranges}"] if ranges else []


def parse_option_string(text: str, class_name: str, value_flags: str = "", boolean_flags: str = "") -> WekaOptions:
    """Parse the options of `class_name` in `text`, which may begin with the name of that class."""
    tokens = tokenize_options(text)
    has_class_name = bool(tokens) and get_simple_class_name(tokens[0]) == class_name
    return WekaOptions(class_name, tokens[has_class_name:], value_flags, boolean_flags)


def resolve_columns_param(
    column_ranges: Sequence[str], types: Collection[ColumnType], schema: Schema | None
) -> list[str] | None:
    """Return the `columns` parameter for `column_ranges`.

    Without a `schema`, return the ranges. Otherwise return the column names, or None if they are the features
    that the node uses by default.
    """
    if schema is None:
        return list(column_ranges)
    names = resolve_column_ranges(schema, column_ranges, types)
    return None if names == [column.name for column in schema.pick(None, types)] else names
