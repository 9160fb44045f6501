"""Row-wise concatenation of tables."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from flowtool import data
from flowtool.data import Block, Column, ColumnType, ColumnValues, Schema, Table, TransformStep, normalize_nfc
from flowtool.data.block import concatenate_blocks
from flowtool.data.time_zone import TimeZone, pack_column_values, unpack_column_values
from flowtool.errors import FlowtoolError
from flowtool.language import mark_translatable, tr
from flowtool.prep.formula import FormulaStep
from flowtool.prep.lineage import attach_lineage, undo_steps
from flowtool.prep.numeric_to_nominal import remap_codes
from flowtool.store.settings import get_physical_memory
from flowtool.utils import parallel
from flowtool.utils.formatting import quote_value

_TEXT_TYPES = {ColumnType.NOMINAL, ColumnType.STRING}
_MIN_BLOCK_ROWS = 1000  # for shorter blocks, the per-block overhead exceeds the cost of copying


def unify_column_types(columns: Sequence[Column]) -> Column:
    """Return the first of `columns` with the union of their labels, or as a string column if their types differ."""
    if any(column.type != columns[0].type for column in columns):
        return replace(columns[0], type=ColumnType.STRING, labels=())
    known_labels = set(map(normalize_nfc, columns[0].labels))
    other_label_lists = [column.labels for column in columns if column.labels != columns[0].labels]
    labels_by_key = {normalize_nfc(label): label for labels in other_label_lists for label in labels}
    return replace(
        columns[0],
        labels=(*columns[0].labels, *(labels_by_key[key] for key in labels_by_key if key not in known_labels)),
    )


def convert_values(column: Column, values: ColumnValues, target: Column) -> ColumnValues:
    """Convert the `values` of `column` to the type and label codes of `target`, a result of `unify_column_types`."""
    if column.type == target.type == ColumnType.DATE and target.time_zone not in (None, column.time_zone):
        return unpack_column_values(pack_column_values(values, column.time_zone), target.time_zone)
    if column.type == target.type:
        has_same_codes = column.labels == target.labels[: len(column.labels)]
        return values if has_same_codes else remap_codes(values, column.labels, target.labels, unseen_code=-1)
    if data.get_missing_mask(values).all():
        return data.make_missing_values(target.type, len(values))
    return data.to_string_array(column, values)


def concatenate_tables(tables: Sequence[Table], progress_callback: parallel.ProgressCallback) -> Table:
    """Return the rows of `tables` with the union of their columns, and with the final steps that all of them share.

    Earlier steps differ from table to table, so no model can replay them. They count as data cleaning.
    """
    appended = _concatenate_values(tables, progress_callback)
    steps = list[TransformStep]()
    for candidates in zip(*(reversed(t.steps if t.source is not None else ()) for t in tables), strict=False):
        if (step := _merge_equal_steps(candidates)) is None:
            break
        steps.insert(0, step)
    if not steps:
        return appended
    try:
        source = _concatenate_values([undo_steps(table, len(steps)) for table in tables], progress_callback)
        return attach_lineage(appended, source, steps, progress_callback)
    except FlowtoolError:  # the steps gave one type to columns whose raw types differ
        return appended


def _merge_equal_steps(steps: Sequence[TransformStep]) -> TransformStep | None:
    """Return a step that does what each of `steps` did, or None. A formula gets the labels of all of them."""
    if len(formulas := [step for step in steps if isinstance(step, FormulaStep)]) == len(steps):
        labels = tuple(dict.fromkeys(label for formula in formulas for label in formula.labels))
        steps = [replace(formula, labels=labels) for formula in formulas]
    return steps[0] if all(step == steps[0] for step in steps) else None


def _concatenate_values(tables: Sequence[Table], progress_callback: parallel.ProgressCallback) -> Table:
    """Return a new source table with the rows of `tables`. Large arrays are shared, not copied."""
    names = dict.fromkeys(normalize_nfc(name) for table in tables for name in table.schema.names)
    schema = Schema(_unify_column_across_tables(tables, name) for name in names)
    if sum(block.nbytes for table in tables for block in table.blocks) > get_physical_memory() / 2:
        message = mark_translatable(
            "The result would have {rows:,} rows, too many for this computer's memory. Append fewer tables."
        )
        raise FlowtoolError(tr(message, rows=sum(map(len, tables))))
    blocks, start = [], 0
    for table in tables:
        for block in table.blocks:
            progress_callback()
            values_by_name = {
                column.name: _convert_or_fill_column_values(table.schema, block, column) for column in schema
            }
            blocks.append(Block(values_by_name, np.arange(start, start + len(block), dtype=np.int64), block.weights))
            start += len(block)
    if start < _MIN_BLOCK_ROWS * len(blocks):
        blocks = [concatenate_blocks(blocks)]
    group_keys = tables[0].group_keys if all(table.group_keys == tables[0].group_keys for table in tables) else ()
    schema = Schema(column.to_base_column() for column in schema)
    return Table(schema, tuple(blocks), tables[0].name, group_keys=group_keys)


def _unify_column_across_tables(tables: Sequence[Table], name: str) -> Column:
    columns_by_table = {
        index: table.schema[name] for index, table in enumerate(tables) if table.schema.has_column(name)
    }
    if len({column.type for column in columns_by_table.values()}) > 1:
        # Ignore the type of an all-missing column, since it was only a guess.
        nonempty = {
            index: c
            for index, c in columns_by_table.items()
            if not data.get_missing_mask(tables[index].cells(name)).all()
        }
        columns_by_table = nonempty or columns_by_table
        (first_index, first), *others = columns_by_table.items()
        for index, column in others if nonempty else ():
            if column.type != first.type and {column.type, first.type} != _TEXT_TYPES:
                raise FlowtoolError(
                    tr(
                        "Column {name} is {first_type} in table {first_number} but {type} in table {number}. "
                        "Give it one type with Edit Columns, or rename one of them.",
                        name=quote_value(name),
                        first_type=tr(first.type),
                        first_number=first_index + 1,
                        type=tr(column.type),
                        number=index + 1,
                    )
                )
    unified = unify_column_types(list(columns_by_table.values()))
    if unified.type != ColumnType.DATE or len(zones := {c.time_zone for c in columns_by_table.values()}) == 1:
        return unified
    packed = [pack_column_values(tables[index].cells(name), c.time_zone) for index, c in columns_by_table.items()]
    zone_names = {zone.name for zone in zones if zone}
    time_zone = TimeZone.fit(lambda function: map(function, packed), zone_names.pop() if len(zone_names) == 1 else "")
    return replace(unified, time_zone=time_zone)


def _convert_or_fill_column_values(schema: Schema, block: Block, target: Column) -> ColumnValues:
    if not schema.has_column(target.name):
        return data.make_missing_values(target.type, len(block))
    column = schema[target.name]
    return convert_values(column, block.cells[column.name], target)
