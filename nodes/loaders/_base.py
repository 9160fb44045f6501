"""The base class of the file loaders."""

from pathlib import Path
from typing import Any, ClassVar

from flowtool.data import Table
from flowtool.engine import Context, File, FilePath, Node, param
from flowtool.io.formats import READABLE_EXTENSIONS
from flowtool.parsing.options import LoadResult
lazy from flowtool.io import read_path


def make_file_param(file_description: str, format: str) -> Any:
    return param("", "File", names=File(file_description, READABLE_EXTENSIONS[format]))


def report_messages_and_get_table(ctx: Context, loaded: LoadResult) -> Table:
    """Copy the messages, corrections, inferred options and available values of `loaded` to `ctx`. Return its table."""
    ctx.notes += loaded.notes
    ctx.warnings += loaded.warnings
    ctx.corrections += loaded.corrections
    ctx.inferred |= loaded.inferred_options
    ctx.available_values |= loaded.available_values
    return loaded.table


class FileLoader(Node):
    """A subclass lists its format's options as its first base, which puts their fields after `path`."""

    format: ClassVar[str]

    path: FilePath

    def run(self, ctx: Context) -> Table:
        options = dict(self)
        return report_messages_and_get_table(ctx, read_path(Path(options.pop("path")), self.format, options, ctx.tick))
