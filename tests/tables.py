"""Table builders, assertions and Hypothesis strategies for tests."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import strategies as st

from flowtool import Table
from flowtool.data import Column, ColumnType, arrow, normalize_nfc


def make_table(weights=None, **columns):
    return Table.from_pandas(pd.DataFrame(columns), weights=weights)


def to_rows(table):
    """Return the rows as lists of Python values, with None for missing values and ISO strings for dates."""
    frame = table.to_pandas().astype(object)
    return [
        [None if pd.isna(cell) else cell.isoformat() if isinstance(cell, pd.Timestamp) else cell for cell in row]
        for row in frame.itertuples(index=False)
    ]


def to_approx_rows(rows, **tolerance):
    return [
        [pytest.approx(value, **tolerance) if isinstance(value, int | float) else value for value in row]
        for row in rows
    ]


def assert_tables_equal(first, second):
    assert [(c.name, c.type, c.labels) for c in first.schema] == [(c.name, c.type, c.labels) for c in second.schema]
    assert to_rows(first) == to_rows(second)
    np.testing.assert_array_equal(first.weights, second.weights)


_EDGE_CASE_STRINGS = [
    "",
    "?",
    "a b",
    "{x}",
    "it's",
    '"',
    "\\",
    "%",
    ",",
    "\n",
    "\r",
    "Hà Nội",
    "=1+1",
    "@data",
    "\x00",
    "1",
]
text_strategy = (st.sampled_from(_EDGE_CASE_STRINGS) | st.text(max_size=6)).map(normalize_nfc)


@st.composite
def table_strategy(draw):
    row_count = draw(st.integers(0, 6))

    def draw_values(strategy):
        return draw(st.lists(strategy, min_size=row_count, max_size=row_count))

    columns, arrays = [], []
    for name in draw(st.lists(text_strategy, min_size=1, max_size=4, unique=True)):
        column_type, labels = draw(st.sampled_from(ColumnType)), ()
        if column_type == "numeric":
            arrays.append(np.array(draw_values(st.floats() | st.integers(-(10**15), 10**15)), np.float64))
        elif column_type == "nominal":
            labels = tuple(draw(st.lists(text_strategy, max_size=4, unique=True)))
            arrays.append(np.array(draw_values(st.integers(-1, len(labels) - 1)), np.int32))
        elif column_type == "date":
            arrays.append(np.array(draw_values(st.none() | st.datetimes() | st.dates()), "datetime64[ms]"))
        else:
            is_present = np.array(draw_values(st.booleans()), bool)
            arrays.append(
                arrow.take_or_null(
                    arrow.from_strings(draw_values(text_strategy)), np.where(is_present, np.arange(row_count), -1)
                )
            )
        columns.append(Column(name, column_type, labels))
    weights = np.array(draw_values(st.floats(0, 1e6)), np.float64) if draw(st.booleans()) else None
    return Table.from_columns(columns, arrays, weights, draw(text_strategy))
