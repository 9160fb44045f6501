"""Synthetic baskets."""

import numpy as np

from flowtool import Table, node
from flowtool.data import Column, ColumnType
from flowtool.engine import Context


def make_planted_baskets():
    """Return a matrix [basket, item] of independent items, except that 30 goes with 31, and 40 with 41."""
    generator = np.random.default_rng(0)
    matrix = generator.random((2000, 50)) < 0.5 / np.arange(1, 51)
    for first_item, fraction in (30, 0.05), (40, 0.02):
        matrix[generator.random(len(matrix)) < fraction, first_item : first_item + 2] = True
    return matrix[matrix.any(axis=1)]


def make_flag_table(matrix):
    columns = [Column(f"item{index}", ColumnType.NUMERIC) for index in range(matrix.shape[1])]
    return Table.from_columns(columns, list(matrix.T.astype(float)))


def find_rules(table, **params):
    return node("association-rules", **params).execute(Context(), {"data": table})
