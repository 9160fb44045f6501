"""Match the columns, types and labels of new rows to those of a model's training data."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import Any

from flowtool import parsing, prep
from flowtool.data import Block, Column, ColumnType, Schema, SourceFile, Table, normalize_nfc
from flowtool.data.row_lookup import lookup_rows_by_id
from flowtool.data.time_zone import TimeZone
from flowtool.model.pipeline import Pipeline, get_required_inputs
from flowtool.parsing.label_variants import find_label_variants, normalize_accents
from flowtool.parsing.options import LoadResult, ParseOptions
from flowtool.utils.files import get_file_change_token
from flowtool.utils.parallel import ProgressCallback, ignore_progress
lazy from flowtool.io import read_path

_NUMBER_PATTERN = re.compile(r"-?[0-9]{1,30}(\.[0-9]{1,30})?")
FLAG_VALUES: dict[str | Decimal, bool] = {
    **dict.fromkeys((Decimal(1), "true", "t", "yes", "y", "có", "đúng"), True),  # not translated
    **dict.fromkeys((Decimal(0), "false", "f", "no", "n", "không", "sai"), False),  # not translated
}


def match_column_name_variants(table: Table, required_columns: list[Column]) -> dict[str, str]:
    """Map the table's column names to required names that differ only in case, spaces and underscores.

    For example, "Due Date" maps to "due_date". Ambiguous matches are omitted.
    """
    missing_names = [column.name for column in required_columns if not table.schema.has_column(column.name)]
    matched_names = {
        table.schema[column.name].name for column in required_columns if table.schema.has_column(column.name)
    }
    candidates = defaultdict[str, list[str]](list)
    for name in table.schema.names if missing_names else ():
        candidates[_normalize_column_name(name)] += [name] * (name not in matched_names)
    key_counts = Counter(map(_normalize_column_name, missing_names))
    return {
        candidates[key][0]: name
        for name in missing_names
        if len(candidates[key := _normalize_column_name(name)]) == key_counts[key] == 1
    }


def _normalize_column_name(name: str) -> str:
    return re.sub(r"[\s_]", "", normalize_nfc(name).casefold())


def read_table_for_model(
    model: Pipeline,
    path: Path,
    format: str,
    options: dict[str, Any],
    progress_callback: ProgressCallback = ignore_progress,
) -> LoadResult:
    """Read a file with the model's parse defaults, and reread it if column types differ from the model's."""
    loaded = read_path(path, format, options, progress_callback, model.parse_defaults)
    if overrides := _find_option_overrides(loaded.table, get_required_inputs(model)):
        loaded = read_path(path, format, options | overrides, progress_callback, model.parse_defaults)
    return loaded


def coerce_to_training_types(
    table: Table, model: Pipeline, required_columns: list[Column], progress_callback: ProgressCallback
) -> tuple[Table, list[str]]:
    """Return the source `table` with the types of `required_columns` (itself if they match), and the warnings.

    If the table's file is unchanged, it is reread with those types and the model's parse defaults.
    """
    table, warnings = _parse_with_training_types(table, model, required_columns, progress_callback)
    if model.parse_defaults.times_in_utc:
        table = _convert_times_to_utc(table, required_columns, progress_callback)
    edits = {
        column.name: prep.ColumnEdit(
            type=ColumnType.NOMINAL, merge={normalize_nfc(label): f"{parse_flag(label):d}" for label in column.labels}
        )
        for column, training_type in _pair_with_training_types(table, required_columns)
        if training_type == ColumnType.NUMERIC and is_flag_column(column)
    }
    if edits:
        to_numbers = prep.EditColumnsStep(dict.fromkeys(edits, prep.ColumnEdit(type=ColumnType.NUMERIC)))
        table = strip_table_provenance(table.apply(prep.EditColumnsStep(edits)).apply(to_numbers))
    return table, warnings


def _parse_with_training_types(
    table: Table, model: Pipeline, required_columns: list[Column], progress_callback: ProgressCallback
) -> tuple[Table, list[str]]:
    type_overrides, origin = _find_type_mismatches(table, required_columns), table.source_file
    option_overrides = _find_option_overrides(table, required_columns)
    if (
        origin
        and (option_overrides or _has_convention_mismatch(origin, model))
        and get_file_change_token(origin.path) == origin.file_signature
    ):
        # Only the file's text distinguishes 007 from 7, and 1.500 from 1.5.
        options = {**origin.options, **option_overrides}
        loaded = read_path(origin.path, origin.format, options, progress_callback, model.parse_defaults)
        names = {name: name for name in loaded.table.schema.names if table.schema.has_column(name)}
        return replace_columns(table, loaded.table, names, progress_callback), loaded.warnings
    if not type_overrides:
        return table, []
    return parsing.cast_columns(
        replace(table, source_file=None), ParseOptions(type_overrides, defaults=model.parse_defaults), progress_callback
    )


def strip_table_provenance(table: Table) -> Table:
    """Return `table` without its steps, source and origin, as if it had been loaded with its current values."""
    return replace(table, steps=(), source=None, source_file=None)


def restore_training_labels(table: Table, required_columns: list[Column], progress_callback: ProgressCallback) -> Table:
    """Map reformatted labels (TRUE to True or t, 01 to 1, other spacing) back to the training labels."""
    edits = {}
    for training_column in (column for column in required_columns if column.type == ColumnType.NOMINAL):
        column = table.schema[training_column.name]
        # Steps look up one code for a label, so its composed and decomposed forms must share one.
        label_counts = Counter(map(normalize_nfc, column.labels))
        merge = {label: label for label, count in label_counts.items() if count > 1}
        if unseen_labels := label_counts.keys() - map(normalize_nfc, training_column.labels):
            get_key = parse_flag if is_flag_column(training_column) and is_flag_column(column) else normalize_label
            labels_by_key = defaultdict(list)
            for label in training_column.labels:
                labels_by_key[get_key(label)].append(label)
            merge |= {
                label: matches[0] for label in unseen_labels if len(matches := labels_by_key[get_key(label)]) == 1
            }
        if merge:
            edits[column.name] = prep.ColumnEdit(type=ColumnType.NOMINAL, merge=merge)
    return strip_table_provenance(table.apply(prep.EditColumnsStep(edits), progress_callback)) if edits else table


def normalize_label(label: str) -> str | Decimal:
    label = " ".join(label.split())
    return Decimal(label) if _NUMBER_PATTERN.fullmatch(label) else normalize_nfc(normalize_accents(label).casefold())


def parse_flag(label: str) -> bool | None:
    """Return the truth value that `label` spells, or None."""
    return FLAG_VALUES.get(normalize_label(label))


def is_flag_column(column: Column) -> bool:
    return bool(column.labels) and all(parse_flag(label) is not None for label in column.labels)


def _pair_with_training_types(table: Table, required_columns: list[Column]) -> list[tuple[Column, ColumnType]]:
    table_names = {model_name: name for name, model_name in match_column_name_variants(table, required_columns).items()}
    return [
        (table.schema[name], c.type)
        for c in required_columns
        if table.schema.has_column(name := table_names.get(c.name, c.name))
    ]


def _find_type_mismatches(table: Table, required_columns: list[Column]) -> dict[str, str]:
    """Return the training type of each required column that must be parsed again, keyed by its name in `table`."""
    return {
        column.name: training_type.value
        for column, training_type in _pair_with_training_types(table, required_columns)
        if column.type != training_type and not (training_type == ColumnType.NUMERIC and is_flag_column(column))
    }


def _has_convention_mismatch(origin: SourceFile, model: Pipeline) -> bool:
    """Return whether the reader inferred another decimal separator or meaning of 12% than the training data had."""
    return any(
        origin.options.get(name, "auto") == "auto"
        and (inferred := origin.inferred_options.get(name))
        and getattr(model.parse_defaults, name) not in ("auto", inferred)
        for name in ("decimal", "percentages")
    )


def _find_option_overrides(table: Table, required_columns: list[Column]) -> dict[str, Any]:
    """Return the loader options with which to read the file of `table` again, as the training data was read."""
    if (origin := table.source_file) is None:
        return {}
    overrides: dict[str, Any] = {}
    if types := _find_type_mismatches(table, required_columns):
        overrides["types"] = {**origin.options.get("types", {}), **types}
    if origin.inferred_options.get("merge_labels") and any(find_label_variants(c.labels) for c in required_columns):
        overrides["merge_labels"] = False
    return overrides


def _convert_times_to_utc(table: Table, required_columns: list[Column], progress_callback: ProgressCallback) -> Table:
    columns = (column for column, _ in _pair_with_training_types(table, required_columns))
    zones = {c.name: c.time_zone for c in columns if c.time_zone and any(c.time_zone.offsets)}
    if not zones:
        return table

    def convert_block(block: Block) -> Block:
        return block.with_cells(
            {**block.cells, **{name: zone.to_utc(block.cells[name]) for name, zone in zones.items()}}
        )

    schema = Schema(replace(c, time_zone=TimeZone()) if c.name in zones else c for c in table.schema)
    return replace(table.changed(convert_block, progress_callback=progress_callback), schema=schema, source_file=None)


def replace_columns(
    table: Table, source: Table, source_names: Mapping[str, str], progress_callback: ProgressCallback
) -> Table:
    """Return `table` with each key of `source_names` replaced by that column of `source`, matched by row id."""
    source_columns = {table.schema[name].name: source.schema[other] for name, other in source_names.items()}
    names = {name: column.name for name, column in source_columns.items()}

    def replace_values(block: Block, source_block: Block) -> Block:
        return block.with_cells({**block.cells, **{name: source_block.cells[other] for name, other in names.items()}})

    table = table.changed(
        replace_values, lookup_rows_by_id(source.blocks, table.blocks), progress_callback=progress_callback
    )
    for name, column in source_columns.items():
        if (column := replace(column, name=name)) != table.schema[name]:
            table = table.with_column_metadata(column)
    return replace(table, source_file=None)
