"""Joining on label codes, as for a long table, gives what joining on the text gives."""

import numpy as np
import pytest

from flowtool.data import Column, ColumnType, Table, arrow
from flowtool.prep import join
from flowtool.utils.parallel import ignore_progress
from tests.tables import to_rows


def make_key_table(column_type, labels, codes, value_name):
    codes = np.array(codes, np.int32)
    is_nominal = column_type == ColumnType.NOMINAL
    return Table.from_columns(
        [Column("key", column_type, labels if is_nominal else ()), Column(value_name, ColumnType.NUMERIC)],
        [codes if is_nominal else arrow.take_or_null(arrow.from_strings(labels), codes), np.arange(len(codes)) * 1.0],
    )


@pytest.mark.parametrize("how", ["left", "inner", "right", "outer"])
@pytest.mark.parametrize("short_type", [ColumnType.NOMINAL, ColumnType.STRING])
@pytest.mark.parametrize("spelling", ["Huế", "huế ", "Hue\u0302\u0301"])
def test_encoded_keys_match_text_keys(monkeypatch, how, short_type, spelling):
    long = make_key_table(ColumnType.NOMINAL, ("Vinh", "unused", "Huế", "Ely"), [2, 0, -1, 3, 0, 2], "a")
    short = make_key_table(short_type, ("Oslo", spelling, "Vinh"), [2, -1, 1, 0], "b")
    for left, right in (long, short), (short, long):
        outcomes = []
        for min_rows in 2**40, 0:
            monkeypatch.setattr(join, "_MIN_ENCODED_ROWS", min_rows)
            table, *counts = join.join_tables(left, right, [(left.schema[0], right.schema[0])], how, ignore_progress)
            outcomes.append((table.schema, to_rows(table), counts))
        assert outcomes[0] == outcomes[1]
