"""Translation of Weka's loaders and savers, including paths that were written on another computer."""

import os
import re
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any, get_args

from flowtool import parsing
from flowtool.data import Column, ColumnType, Table
from flowtool.data.column_ranges import resolve_column_ranges
from flowtool.engine import Node, node
from flowtool.engine.parameter_types import MAX_GRID_CELLS
from flowtool.errors import FlowtoolError
from flowtool.exchange.weka.document import StepSettings
from flowtool.exchange.weka.options import WekaOptions, get_simple_class_name
from flowtool.language import tr
from flowtool.parsing.options import CsvSeparator, ParseOptions
from flowtool.utils.files import make_absolute
from flowtool.utils.formatting import quote_value

WarningCallback = Callable[[str], None]

_COLUMN_TYPE_BY_FLAG = {"-N": "nominal", "-S": "string", "-D": "date", "-R": "numeric"}
_QUOTE_STYLES = {'"': "double", "'": "single", "\"'": "both"}
_MAX_SUFFIX_DEPTH = 3


def _expand_directory_variables(text: str, directory: Path) -> str:
    """Expand Weka's directory variables. Others are left as is, so an imported flow cannot read the environment."""
    variables = {"Internal.knowledgeflow.directory": directory, "user.dir": directory, "user.home": "~", "HOME": "~"}
    return re.sub(r"\$\{([\w.]+)\}", lambda match: str(variables.get(match[1], match[0])), text.replace("\\", "/"))


def _resolve_local_path(text: str, directory: Path) -> Path | None:
    """Return the absolute path, or None if `text` is for another operating system or has an unknown variable."""
    is_absolute = PureWindowsPath(text).is_absolute() or PurePosixPath(text).is_absolute()
    is_unresolvable = "${" in text or "\0" in text or (is_absolute and not Path(text).is_absolute())
    return None if is_unresolvable else make_absolute(text, directory)


def locate_data_file(stored_path: str, directory: Path, warn: WarningCallback) -> str:
    """Return the path of the data file, searching near the flow if `stored_path` does not exist.

    If it is not found, warn and return the path where it is expected.
    """
    text = _expand_directory_variables(stored_path, directory)
    if not (parts := [part for part in text.replace("\0", "").split("/") if part not in ("", ".", "..")]):
        return ""
    local_path = _resolve_local_path(text, directory)
    if local_path and os.path.isfile(local_path):  # noqa: PTH113
        return str(local_path)
    name = PureWindowsPath(parts[-1]).name
    suffix_paths = (
        directory.joinpath(*parts[-depth:-1], name) for depth in range(1, min(_MAX_SUFFIX_DEPTH, len(parts) - 1) + 1)
    )
    candidates = [directory / name, *suffix_paths, directory / "data" / name, directory.parent / "data" / name]
    if existing_path := next(filter(os.path.isfile, candidates), None):
        warn(
            tr(
                "There is no file {stored_path}, so it reads {actual}.",
                stored_path=quote_value(stored_path, 200),
                actual=existing_path,
            )
        )
        return str(existing_path)
    warn(
        tr(
            "There is no file {stored_path}, nor one of that name beside the flow. Locate it.",
            stored_path=quote_value(stored_path, 200),
        )
    )
    return str(local_path or directory / name)


def make_loader_node(
    loader: StepSettings, path: str, try_load_table: Callable[[Node, bool], Table | None], encoding: str | None
) -> Node:
    """Return the node for `loader`. It gets `encoding` if the file can be loaded in it but not in UTF-8."""
    name = get_simple_class_name(loader.java_class)
    if name == "ArffLoader":
        WekaOptions(name, loader.options)
        return _select_encoding(node("arff-loader", path=path), encoding, try_load_table)
    if name != "CSVLoader":
        raise FlowtoolError(tr("flowtool has no equivalent of the loader {name}.", name=quote_value(name)))
    options = WekaOptions(name, loader.options, "-F -M -E -N -S -D -R -format -B", "-H")
    if options.get_string("-M", "?") not in ("?", ""):
        options.reject("-M", tr("It reads an empty field or ? as a missing value."))
    if (quotes := _QUOTE_STYLES.get("".join(sorted(options.get_string("-E", "\",'").split(","))))) is None:
        options.reject("-E", tr("It reads values in single or double quotes."))
    params: dict[str, Any] = {"separator": _get_separator(options), "header_row": int("-H" not in options)}
    params |= {"header_row_count": 1, "totals": "keep", "text_rows": "keep"}  # Weka reads every row as data
    csv_loader = node("csv-loader", path=path, decimal="point", quotes=quotes, **params)
    csv_loader = _select_encoding(csv_loader, encoding, try_load_table)
    ranges_by_flag = {flag: options.get_column_ranges(flag, "", invert_flag="") for flag in _COLUMN_TYPE_BY_FLAG}
    if (table := try_load_table(csv_loader, any(ranges_by_flag.values()))) is None:
        for flag in filter(ranges_by_flag.get, ranges_by_flag):
            options.reject(flag, tr("It needs the data for that: put the file beside the flow, and open it again."))
        return csv_loader
    # By default, Weka loads every non-numeric column as nominal.
    types = {c.name: "nominal" for c in table.schema if c.type in (ColumnType.STRING, ColumnType.DATE)}
    for flag, column_ranges in ranges_by_flag.items():
        types |= dict.fromkeys(
            resolve_column_ranges(table.schema, column_ranges, tuple(ColumnType)), _COLUMN_TYPE_BY_FLAG[flag]
        )
    if "-D" in options and (order_match := re.search("[dM]", options.get_string("-format", "yyyy-MM-dd"))):
        csv_loader = csv_loader.with_params({"day_order": "day-first" if order_match[0] == "d" else "month-first"})
    return csv_loader.with_params({"types": types})


def _select_encoding(loader: Node, encoding: str | None, try_load_table: Callable[[Node, bool], Table | None]) -> Node:
    if encoding is None or try_load_table(loader, False) is not None:
        return loader
    recoded_loader = loader.with_params({"encoding": encoding})
    return loader if try_load_table(recoded_loader, False) is None else recoded_loader


def list_cells_as_text(table: Table, column: Column) -> list[str | None]:
    _, cells = parsing.cast_values(column, table.cells(column.name), ParseOptions({column.name: ColumnType.STRING}))
    return list(cells.to_pylist())


def make_data_grid_node(arff_text: str, try_load_table: Callable[[Node, bool], Table | None]) -> Node:
    """Return a data-grid node with the rows of `arff_text`."""
    if not arff_text.strip():
        return node("data-grid")
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "grid.arff")
        path.write_text(arff_text, encoding="utf-8")
        table = try_load_table(node("arff-loader", path=path), False)
    if table is None or len(table) * len(table.schema) > MAX_GRID_CELLS:
        raise FlowtoolError(tr("Its table is not valid ARFF, or is too large for a Data Grid."))
    columns = [list_cells_as_text(table, column) for column in table.schema]
    rows = [[cell or "?" for cell in row] for row in zip(*columns, strict=True)]
    types = {column.name: column.type.value for column in table.schema}
    labels = {column.name: tuple(column.labels) for column in table.schema if column.labels}
    return node("data-grid", rows=[table.schema.names, *rows], types=types, labels=labels, decimal="point")


def make_database_node(settings: StepSettings, default_table: str, warn: WarningCallback) -> Node:
    """Return the node for a DatabaseLoader or DatabaseSaver, without a connection."""
    name = get_simple_class_name(settings.java_class)
    options = WekaOptions(name, settings.options, "-Q -T")
    warn(tr("A flow does not keep a database's URL, user or password. Choose a saved connection in the node."))
    if name == "DatabaseLoader":
        return node("sql-loader", query=options.get_string("-Q"))
    return node("save-sql", table=options.get_string("-T") or default_table)


def _get_separator(options: WekaOptions) -> str:
    return options.get_string("-F", ",").replace("\\t", "\t")


def make_saver_node(
    settings: StepSettings, relation: str, name_suffix: str, directory: Path, warn: WarningCallback
) -> Node:
    """Return a save-data node. `name_suffix` distinguishes its file from another file of the same step."""
    saver = settings.get_nested("saver")
    name = get_simple_class_name(saver.java_class)
    if name == "ArffSaver":
        options = WekaOptions(name, saver.options, "-decimal", "-compress")
        extension = ".arff.gz" if "-compress" in options else ".arff"
    elif name == "CSVSaver":
        options, extension = WekaOptions(name, saver.options, "-decimal -F -M"), ".csv"
        if _get_separator(options) not in get_args(CsvSeparator):
            options.reject("-F", tr("It separates with commas, semicolons, tabs or bars."))
        if options.get_string("-M", "?") not in ("?", ""):
            options.reject("-M", tr("It writes a missing value as an empty field."))
    else:
        raise FlowtoolError(tr("flowtool has no equivalent of the saver {name}.", name=quote_value(name)))
    name_parts = [
        saver.get_string("prefix").removesuffix(extension),
        relation * settings.get_bool("relationNameForFilename", True),
    ]
    stem = "_".join(filter(None, name_parts)) or relation or "data"
    path = resolve_output_path(saver.get_string("dir"), stem, name_suffix + extension, directory, warn)
    decimals = options.get_int("-decimal", 6)
    return node(
        "save-data", path=path, decimals=decimals if decimals <= 15 else None, separator=_get_separator(options)
    )


def resolve_output_path(stored_directory: str, stem: str, suffix: str, directory: Path, warn: WarningCallback) -> Path:
    """Return the path of an output file in `stored_directory`, or in the flow's `directory` if that is absent."""
    output_directory = _resolve_local_path(_expand_directory_variables(stored_directory, directory), directory)
    if output_directory is None or not (output_directory.is_relative_to(directory) or os.path.isdir(output_directory)):  # noqa: PTH112
        warn(
            tr(
                "There is no directory {stored_path}, so it saves beside the flow.",
                stored_path=quote_value(stored_directory, 200),
            )
        )
        output_directory = directory
    return output_directory / (re.sub(r'[\x00-\x1f/\\:*?"<>|]', "_", stem)[:200] + suffix)


def resolve_output_file(stored_path: str, extensions: Sequence[str], directory: Path, warn: WarningCallback) -> str:
    """Like `resolve_output_path`, for a whole path. A name without one of `extensions` gets the first."""
    stored_directory, _, name = stored_path.replace("\\", "/").rpartition("/")
    if not name:
        return ""
    extension = next((extension for extension in extensions if name.lower().endswith(extension)), "")
    stem = name[: len(name) - len(extension)]
    return str(resolve_output_path(stored_directory, stem, extension or extensions[0], directory, warn))
