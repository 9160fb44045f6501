"""Expected errors and warnings, whose text is shown to the user."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from flowtool.language import tr

_HINTS = {  # not translated
    "DataFrame": " Use flowtool.Table.from_pandas.",
    "Result": " Use one of its outputs, such as .data.",
}


class Fix(NamedTuple):
    """A suggested fix that the window offers as a button."""

    label: str
    params: Mapping[str, object] = {}
    """Node parameters to apply."""
    focus: str = ""
    """The parameter whose editor gets the focus, if there are no `params`."""


class FlowtoolError(Exception):
    """An expected failure. Its text is the whole message for the user."""

    def __init__(self, *args: object, fixes: Sequence[Fix] = ()) -> None:
        super().__init__(*args)
        self.fixes = tuple(fixes)


class FlowtoolWarning(UserWarning):
    """A node's warning, as Python code receives it."""


class LineError(FlowtoolError):
    """Invalid content at a line of a text file."""

    def __init__(self, line: int, reason: str, fixes: Sequence[Fix] = ()) -> None:
        super().__init__(line, reason, fixes=fixes)
        self.line = line
        self.reason = reason

    def __str__(self) -> str:
        return tr("line {line}: {problem}", line=self.line, problem=self.reason)


def require_type(value: object, expected_type: type, requirement: str) -> None:
    """Validate an argument of the public API. `requirement` opens the message, as in "save takes a table"."""
    if not isinstance(value, expected_type):
        actual_type = type(value).__name__
        raise FlowtoolError(f"{requirement}, not a {actual_type}.{_HINTS.get(actual_type, '')}")  # not translated
