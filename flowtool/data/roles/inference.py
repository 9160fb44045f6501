"""Apply the role rules to a newly loaded table."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from flowtool.data.base_table import BaseTable
from flowtool.data.block import ColumnValues
from flowtool.data.clustering_output_columns import find_clustering_output_columns
from flowtool.data.column import Column, ColumnType, Role
from flowtool.data.roles import names
from flowtool.data.roles.column_sample import SAMPLE_ROWS, ColumnSample, get_leading_cells
from flowtool.data.roles.distinct_text import MIN_RELIABLE_ROWS, is_nearly_unique_text
from flowtool.data.roles.names import is_id_name
from flowtool.data.roles.rules import ID_RULES, IdKind, get_id_candidate_mask, is_category_code
from flowtool.data.schema import Schema


def infer_roles[T: BaseTable](table: T) -> T:
    """Assign the role `id` to the columns that identify or contact someone, and to text that is nearly all distinct.

    Saved clustering results get the role `ignored`, so that they do not influence the next clustering.
    """
    kinds = classify_id_columns(table, table.schema)
    other_columns = [column for column in table.schema if column.name not in kinds]
    if not other_columns:  # a table of one sequence, or of a few, has nothing else to cluster
        kinds = {
            name: kind for name, kind in kinds.items() if kind != IdKind.ROW_COUNTER or names.is_counter_name(name)
        }
    unique_names = {column.name for column in other_columns if is_nearly_unique_text(table, column)}
    if len(table) >= MIN_RELIABLE_ROWS or len(unique_names) < len(other_columns):
        kinds |= dict.fromkeys(unique_names, IdKind.DISTINCT_TEXT)
    roles = dict.fromkeys(kinds, Role.ID) | dict.fromkeys(_iter_clustering_output_names(table.schema), Role.IGNORED)
    return assign_roles(table, roles)


def assign_roles[T: BaseTable](table: T, roles: Mapping[str, Role]) -> T:
    """Return a newly loaded `table` with the `roles` of the columns that it has."""
    if not roles:
        return table
    columns = (replace(column, role=roles[column.name]) if column.name in roles else column for column in table.schema)
    return replace(table, schema=Schema(columns))


def classify_id_columns(table: BaseTable, columns: Sequence[Column]) -> dict[str, IdKind]:
    """Return the kind of each of `columns` that a rule matches. `DISTINCT_TEXT` is not tested: it needs every row."""
    kinds = {}
    samples = list(_sample_columns(table, [column for column in columns if column.type != ColumnType.DATE]))
    for sample, is_candidate in zip(samples, get_id_candidate_mask(samples), strict=True):
        if _is_named_id(table, sample.column):
            kinds[sample.column.name] = IdKind.NAMED_ID
        elif is_candidate and (kind := next((kind for kind, rule in ID_RULES.items() if rule(sample)), None)):
            kinds[sample.column.name] = kind
    return kinds


def find_category_code_columns(table: BaseTable) -> list[str]:
    """Return the names of the numeric features whose numbers stand for categories."""
    candidates = [
        column
        for column in table.schema
        if column.type == ColumnType.NUMERIC
        and column.role == Role.FEATURE
        and names.CATEGORY.search(names.normalize_to_ascii_words(column.name))
    ]
    return [
        sample.column.name
        for sample in _sample_columns(table, candidates)
        if is_category_code(sample) and _has_only_integers(table, sample.column.name)
    ]


def list_id_columns(columns: Iterable[Column]) -> list[Column]:
    """Return the id columns, first those named as one: a postcode or a given name does not identify a row."""
    return sorted((column for column in columns if column.role == Role.ID), key=lambda c: not is_id_name(c.name))


def _sample_columns(table: BaseTable, columns: Sequence[Column]) -> Iterator[ColumnSample]:
    if not columns:
        return
    cells = get_leading_cells(table)
    first_name = table.schema[0].name
    has_index = _starts_with_unnamed_index(table.schema, cells[first_name][:SAMPLE_ROWS])
    for column in columns:
        is_first = column.name == first_name
        yield ColumnSample(column, cells[column.name][:SAMPLE_ROWS], is_first, is_first and has_index)


def _starts_with_unnamed_index(schema: Schema, first_values: ColumnValues) -> bool:
    if names.R_INDEX.fullmatch(schema[0].name) and schema[0].type == ColumnType.NUMERIC:
        is_coordinate = schema.has_column("Y") or len(schema) < 3
        return not is_coordinate and np.array_equal(first_values, np.arange(len(first_values)) + 1)
    # The loader names a column without a header by its position, and so every column of a file without a header.
    generated_names = "column 1", "column 2"  # not translated
    return [column.name == name for column, name in zip(schema, generated_names, strict=False)] == [True, False]


def _is_named_id(table: BaseTable, column: Column) -> bool:
    return is_id_name(column.name) and (column.type != ColumnType.NUMERIC or _has_only_integers(table, column.name))


def _has_only_integers(table: BaseTable, name: str) -> bool:
    return all(table.map(lambda block: np.array_equal(block.cells[name], np.floor(block.cells[name]), equal_nan=True)))


def _iter_clustering_output_names(schema: Schema) -> Iterator[str]:
    """Yield the name of each cluster column, and of the result columns that follow it."""
    for name in schema.names:
        if "cluster" in name and re.fullmatch(r"cluster|previous_cluster(?:_\d+)?", name):
            yield from chain([name], *find_clustering_output_columns(schema, name))


def get_role_after_cast(column: Column, new_type: ColumnType) -> Role:
    """Return the role of `column` after conversion to `new_type`.

    A column that was an id only because its strings were distinct becomes a feature as numbers or dates.
    """
    becomes_measurement = new_type != column.type and new_type in (ColumnType.NUMERIC, ColumnType.DATE)
    return (
        Role.FEATURE if becomes_measurement and column.role == Role.ID and not is_id_name(column.name) else column.role
    )
