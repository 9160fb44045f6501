"""Hashes of rows as they were loaded, unaffected by filters, clusterers and the file format."""

import hashlib
import json

import numpy as np
from numpy.typing import NDArray

from flowtool import data
from flowtool.data import Column, ColumnType, ColumnValues, Role, Table, format_cell
from flowtool.data.hashing import hash_rows
from flowtool.model import ClusterColumn

_MAX_HASHED_COLUMNS = 30


def compute_row_digests(table: Table, rows: NDArray[np.intp]) -> dict[int, str]:
    """Return a short digest of each of `rows`, keyed by row number from 1. Intended for a few rows."""
    columns = _get_source_values_to_hash(table, rows)
    return {
        row_id + 1: hashlib.sha256(json.dumps([format_cell(*pair, row) for pair in columns]).encode()).hexdigest()[:6]
        for row, row_id in enumerate(table.row_ids[rows].tolist())
    }


def compute_combined_digest(table: Table, rows: NDArray[np.intp]) -> str:
    """Return one digest of any number of `rows`. It depends on their order."""
    hashes = hash_rows(
        [table.row_ids[rows], *(_hash_values(*pair) for pair in _get_source_values_to_hash(table, rows))]
    )
    return hashlib.sha256(hashes.astype("<u8").data).hexdigest()[:12]


def _get_source_values_to_hash(table: Table, rows: NDArray[np.intp]) -> list[tuple[Column, ColumnValues]]:
    """Return the columns to hash, each with its values in `rows` as they were loaded."""
    source = table.take(rows).get_untransformed_rows()
    columns = [c for c in source.schema if c.role != Role.IGNORED and not isinstance(c, ClusterColumn)]
    return [(column, source.cells(column.name)) for column in columns[:_MAX_HASHED_COLUMNS]]


def _hash_values(column: Column, values: ColumnValues) -> NDArray[np.uint64]:
    """Hash each value. Labels are hashed by text, since another file may reorder them or store them as strings."""
    if column.type == ColumnType.NOMINAL:
        return np.asarray(hash_rows([data.arrow.from_strings([*column.labels, ""])])[values])
    return hash_rows([values])
