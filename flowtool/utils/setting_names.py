"""How a message refers to a node parameter, which each interface presents under a different name."""

from contextvars import ContextVar
from typing import Protocol

from flowtool.language import tr


class SettingFormatter(Protocol):
    def __call__(self, name: str, label: str) -> str: ...

    def format_assignment(self, name: str, value: object) -> str: ...


class _DefaultFormatter:
    """Names a parameter for both the window and Python."""

    def __call__(self, name: str, label: str) -> str:
        return f'"{tr(label)}" ({name})'

    def format_assignment(self, name: str, value: object) -> str:
        return f"{name}={value!r}"


_formatter: SettingFormatter = _DefaultFormatter()
# Nodes that run at the same time each set their own formatter. A thread that has set none uses the latest.
_thread_formatter = ContextVar[SettingFormatter | None]("setting_formatter", default=None)


def set_setting_formatter(formatter: SettingFormatter | None) -> None:
    """Replace the process-wide formatter, as a command does to name its options. None restores the default.

    `formatter` must be picklable, since it is sent to Dask workers.
    """
    global _formatter
    _formatter = formatter or _DefaultFormatter()
    _thread_formatter.set(formatter)


def get_setting_formatter() -> SettingFormatter:
    return _thread_formatter.get() or _formatter


def format_setting(name: str, label: str) -> str:
    """Return the text for the parameter `name`, whose untranslated label in the window is `label`."""
    return get_setting_formatter()(name, label)


def format_setting_assignment(name: str, value: object) -> str:
    """Return the keyword argument or command-line option that sets the parameter `name` to `value`."""
    return get_setting_formatter().format_assignment(name, value)
