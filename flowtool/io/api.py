"""Load and save data files in the format that their extension indicates."""

import gzip
import logging
import warnings
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import Any

from flowtool import parsing
from flowtool.corrections import append_override_advice, resolve_overrides
from flowtool.data import Role, SourceFile, Table, normalize_nfc
from flowtool.data.roles import assign_roles
from flowtool.errors import FlowtoolError, FlowtoolWarning, require_type
from flowtool.io.discovery import detect_format, list_data_files
from flowtool.io.formats import FORMATS, WRITABLE_EXTENSIONS
from flowtool.language import tr
from flowtool.parsing.options import CsvSeparator, FileOptions, LoadResult, ParseDefaults, ParseOptions
from flowtool.utils.files import StrPath, get_file_change_token, make_absolute, wrap_read_errors, write_atomically
from flowtool.utils.formatting import format_did_you_mean, format_name_list
from flowtool.utils.parallel import ProgressCallback, ignore_progress
lazy from flowtool.io.loader_options import validate_options
lazy from flowtool.io.readers import ReadRequest, read_files
lazy from flowtool.io.role_corrections import convert_category_codes, report_inferred_ids


def load(path: StrPath, *, progress_callback: ProgressCallback = ignore_progress, **options: Any) -> Table:
    """Read a data file, or a directory or glob pattern of files with the same columns.

    The extension determines the format, and `options` are the parameters of its loader node.
    Warnings are issued as `FlowtoolWarning`, and notes are logged to the logger `flowtool`.
    """
    path = Path(path).expanduser()
    result = read_path(path, detect_format(path), options, progress_callback)
    for note in append_override_advice(result.notes, result.corrections):
        logging.getLogger("flowtool").warning("%s: %s", path.name, note)
    for warning in append_override_advice(result.warnings, result.corrections):
        warnings.warn(f"{path.name}: {warning}", FlowtoolWarning, stacklevel=2)
    return result.table


def read_path(
    path: Path,
    format: str,
    options: Mapping[str, Any],
    progress_callback: ProgressCallback = ignore_progress,
    defaults: ParseDefaults | None = None,
) -> LoadResult:
    """Read `path` as `format`. Return the table with its notes, warnings and inferred options."""
    file_format = FORMATS[format]
    # Without options there is nothing to validate, and pydantic is not imported.
    options = validate_options(file_format.get_options_class(), options) if options else {}
    parse_options = replace(_make_parse_options(options), defaults=defaults or ParseDefaults())
    file_options = FileOptions(
        **{field.name: options[field.name] for field in fields(FileOptions) if field.name in options}
    )
    signature = get_file_change_token(path)
    with wrap_read_errors(path):
        files = list_data_files(path, format)
    result = read_files(
        file_format.get_reader(), ReadRequest(path, files, file_options, parse_options, progress_callback)
    )
    if format in ("csv", "excel"):
        convert_category_codes(result, parse_options, progress_callback)
    _apply_type_and_role_overrides(result, parse_options, progress_callback)
    result.table = replace(
        result.table, source_file=SourceFile(make_absolute(path), signature, format, options, result.inferred_options)
    )
    return _report_corrections(result, options)


def build_table_from_text_cells(
    names: Sequence[str],
    columns: Sequence[Sequence[str]],
    options: Mapping[str, Any],
    name: str,
    progress_callback: ProgressCallback = ignore_progress,
) -> LoadResult:
    """Build a table from typed or pasted cells. `options` are validated values of `ColumnOptions`."""
    # Typed cells can be edited, so they are taken as they are.
    parse_options = replace(_make_parse_options(options), merge_labels=False, two_digit_years="future")
    result = parsing.build_table_from_strings(
        names, columns, parse_options, name=name, progress_callback=progress_callback
    )
    return apply_column_options(result, options, progress_callback)


def apply_column_options(
    result: LoadResult, options: Mapping[str, Any], progress_callback: ProgressCallback
) -> LoadResult:
    """Apply the types and roles in `options` to a table that does not come from a file, and report the corrections."""
    _apply_type_and_role_overrides(result, _make_parse_options(options), progress_callback)
    return _report_corrections(result, options)


def _report_corrections(result: LoadResult, options: Mapping[str, Any]) -> LoadResult:
    """Resolve the overrides of `result.corrections` against `options`, and add each message as a note or a warning."""
    result.corrections = resolve_overrides(result.corrections, options)
    for correction in result.corrections:
        (result.warnings if correction.is_warning else result.notes).append(correction.message)
    return result


def _make_parse_options(options: Mapping[str, Any]) -> ParseOptions:
    types = {normalize_nfc(name): column_type for name, column_type in options.get("types", {}).items()}
    roles = {normalize_nfc(name): role for name, role in options.get("roles", {}).items()}
    conventions = {
        name: options[name]
        for name in ("decimal", "day_order", "two_digit_years", "merge_labels", "percentages")
        if name in options
    }
    return ParseOptions(types, roles=roles, **conventions)


def _apply_type_and_role_overrides(
    result: LoadResult, parse_options: ParseOptions, progress_callback: ProgressCallback
) -> LoadResult:
    roles = dict(parse_options.roles)
    if types := dict(parse_options.types):
        parsing.apply_type_overrides(result, parse_options, progress_callback)
    schema = result.table.schema
    if unknown_names := [name for name in types | roles if not schema.has_column(name)]:
        hint = format_did_you_mean(unknown_names[0], schema.names)
        result.warnings.append(
            tr(
                "A type or role is set for {unknown}, which the data does not have.{hint}",
                unknown=format_name_list(unknown_names),
                hint=hint,
            )
        )
    result.table = assign_roles(result.table, {name: Role(role) for name, role in roles.items()})
    report_inferred_ids(result, parse_options)
    return result


def require_writable_extension(path: Path) -> None:
    if not path.name.lower().endswith(WRITABLE_EXTENSIONS):
        raise FlowtoolError(
            tr(
                "Cannot save {file}: the name must end in {extensions} or {last}.",
                file=path.name,
                extensions=", ".join(WRITABLE_EXTENSIONS[:-1]),
                last=WRITABLE_EXTENSIONS[-1],
            )
        )


def save(
    table: Table, path: StrPath, *, separator: CsvSeparator = ",", progress_callback: ProgressCallback = ignore_progress
) -> None:
    """Write `table` in the format of the extension of `path`. On failure, an existing file is left intact.

    `separator` applies to a CSV file.
    """
    require_type(table, Table, "save takes a table")  # not translated
    path = Path(path).expanduser()
    require_writable_extension(path)
    if not table.schema:
        raise FlowtoolError(tr("Cannot save {file}: the table has no columns.", file=path.name))
    write = FORMATS[detect_format(path)].get_writer()
    if detect_format(path) == "csv":
        write = partial(write, separator=separator)  # type: ignore[call-arg]
    is_compressed = path.suffix.lower() == ".gz"
    with (
        write_atomically(path) as raw_file,
        gzip.GzipFile(path.stem, "wb", 3, raw_file, 0) if is_compressed else nullcontext(raw_file) as file,
    ):
        write(table, file, progress_callback)
