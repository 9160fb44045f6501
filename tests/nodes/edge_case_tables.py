"""Edge-case tables for node tests, built lazily and cached."""

from functools import cache

import numpy as np

from flowtool import Table
from flowtool.data import Column, ColumnType
from tests.tables import make_table

_ROW_COUNT = 24
_X = np.tile([1, 2, 3, 11, 12, 13, 21, 22, 23, 2, 12, 22], 2) + np.linspace(0, 0.5, _ROW_COUNT)
_Y = _X[::-1] % 7
_LABELS = list("aabbbccca") * 2 + list("abcabc")
_SPECIAL_NAMES = (
    "<b>x</b>",
    "a_$_b_$",
    '"); import os',
    "{x}",
    "=1+1",
    "",
    " ",
    "two\nlines",
    "_hidden",
    "Hà Nội",
    "w" * 300,
)


def _make_high_cardinality_table():
    labels = Column("c", ColumnType.NOMINAL, tuple(f"L{number}" for number in range(100_000)))
    numbers = [Column(name, ColumnType.NUMERIC) for name in "xy"]
    return Table.from_columns([labels, *numbers], [np.arange(_ROW_COUNT, dtype=np.int32) // 2 * 9000, _X, _Y])


def _make_wide_table():
    values = np.random.default_rng(0).normal(size=(600, _ROW_COUNT)) + np.arange(_ROW_COUNT) % 3 * 2
    columns = [Column(f"x{number}", ColumnType.NUMERIC) for number in range(540)]
    columns += [Column(f"c{number}", ColumnType.NOMINAL, ("no", "yes")) for number in range(60)]
    return Table.from_columns(columns, [*values[:540], *(values[540:] > 2).astype(np.int32)])


def _make_special_name_table():
    labels = [_SPECIAL_NAMES[row % len(_SPECIAL_NAMES)] for row in range(_ROW_COUNT)]
    names = *_SPECIAL_NAMES, "cluster", "PC1", "result"  # these collide with output column names
    return make_table(**{name: labels if index % 3 == 1 else np.roll(_X, index) for index, name in enumerate(names)})


EDGE_CASES = {
    "no rows": lambda: make_table(x=_X, y=_Y, c=_LABELS).take(np.arange(0)),
    "one row": lambda: make_table(x=[1], y=[2], c=["a"]),
    "one column": lambda: make_table(x=_X),
    "all missing": lambda: make_table(x=_X * np.nan, y=_Y * np.nan, c=[None] * _ROW_COUNT),
    "constants": lambda: make_table(x=_X * 0 + 0.1, y=_Y * 0, c=["a"] * _ROW_COUNT),
    "infinities": lambda: make_table(x=[np.inf, -np.inf, *_X[2:]], y=_Y, c=_LABELS),
    "weights": lambda: make_table(x=_X, y=_Y, c=_LABELS, weights=[0, 0.5, 2, 1] * 6),
    "many labels": _make_high_cardinality_table,
    "wide": _make_wide_table,
    "odd names": _make_special_name_table,
}


@cache
def get_edge_case_table(name):
    return EDGE_CASES[name]()


def make_baseline_table():
    """Return a clusterable table with the same columns as the edge cases that cannot be clustered."""
    return make_table(x=_X, y=_Y, c=_LABELS)
