"""The memory budget and the Dask scheduler. They are settings of the computer, and are not saved in flows."""

import ctypes
import os
import re
import sys
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass

from flowtool.errors import FlowtoolError
from flowtool.language import format_number, mark_translatable, tr
from flowtool.utils.formatting import quote_value
from flowtool.utils.setting_names import format_setting

_SIZE_PATTERN = re.compile(r"(?i)\s*(\d{1,15}(?:\.\d+)?)\s*(?:([kmgt])(i?)b?|b)\s*")
_MIN_BUDGET_BYTES = 1000


class TooLarge(FlowtoolError):
    """An operation needs all rows at once, and the table exceeds the memory budget."""


@dataclass
class _StorageSettings:
    memory: int | None = None
    scheduler: str = ""


_settings = _StorageSettings()


def configure(*, memory: int | str | None = None, scheduler: str | None = None) -> AbstractContextManager[object]:
    """Set how files are loaded from now on, or in a `with` statement until its end. None leaves a setting as it is.

    `memory` is a size such as "500MB", a number of bytes, or "auto". `scheduler` is the address of a Dask
    scheduler, "local" for a cluster on this computer, or "" for none.
    """
    restore_stack = ExitStack()
    restore_stack.callback(vars(_settings).update, dict(vars(_settings)))
    if memory is not None:
        _settings.memory = None if memory in ("", "auto") else parse_memory_budget(memory)
    if scheduler is not None:
        _settings.scheduler = scheduler.strip()
    return restore_stack


def parse_memory_budget(size: int | str) -> int:
    match = _SIZE_PATTERN.fullmatch(size if isinstance(size, str) else f"{size}B")
    unit = (1024 if match[3] else 1000) ** " kmgt".index((match[2] or " ").lower()) if match else 0
    if not match or float(match[1]) * unit < _MIN_BUDGET_BYTES:
        raise FlowtoolError(
            tr("{size} is not a valid memory budget. Write a size such as 500MB or 4GB.", size=quote_value(str(size)))
        )
    return int(float(match[1]) * unit)


def format_byte_count(nbytes: float) -> str:
    if nbytes >= 1e9:
        return f"{format_number(nbytes / 1e9, ',.1f')} GB"
    return f"{format_number(nbytes / 1e6, ',.0f')} MB" if nbytes >= 2e6 else f"{format_number(nbytes / 1e3, ',.0f')} kB"


def format_memory_setting_name() -> str:
    """Return the text with which a message refers to the memory budget setting."""
    return format_setting("memory", mark_translatable("Memory budget"))


def get_physical_memory() -> int:
    if sys.platform == "win32":
        status = (ctypes.c_uint64 * 8)(64)  # MEMORYSTATUSEX: its own length, then the physical memory
        ctypes.windll.kernel32.GlobalMemoryStatusEx(status)
        return int(status[1])
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


def get_memory_budget() -> int:
    return _settings.memory or get_physical_memory() // 4


def get_scheduler_address() -> str:
    return _settings.scheduler


def can_keep_in_memory(nbytes: float) -> bool:
    """Return whether a table of `nbytes` fits in memory with the copies that filters and clusterers make."""
    return nbytes <= get_memory_budget() / 4


def can_fetch_whole(nbytes: float) -> bool:
    """Return whether a table of `nbytes` can be fetched for a node that cannot work in blocks."""
    return nbytes <= get_memory_budget() / 2


def require_table_fits_in_memory(row_count: int, nbytes: float) -> None:
    if not can_fetch_whole(nbytes):
        raise TooLarge(
            tr(
                "This node needs all rows at once, and {rows} rows ({size}) are too many for the memory budget of"
                " {budget}. Put a Sample node (sample) before it, or raise the budget with {setting}.",
                rows=format_number(row_count),
                size=format_byte_count(nbytes),
                budget=format_byte_count(get_memory_budget()),
                setting=format_memory_setting_name(),
            )
        )
