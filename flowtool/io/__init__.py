"""Readers and writers of data files."""

lazy from flowtool.io.api import build_table_from_text_cells, load, read_path, require_writable_extension, save
lazy from flowtool.io.discovery import detect_format
lazy from flowtool.io.formats import READABLE_EXTENSIONS, WRITABLE_EXTENSIONS

__all__ = [
    "READABLE_EXTENSIONS",
    "WRITABLE_EXTENSIONS",
    "build_table_from_text_cells",
    "detect_format",
    "load",
    "read_path",
    "require_writable_extension",
    "save",
]
