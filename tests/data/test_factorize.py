import numpy as np
import pandas as pd
import pytest
from hypothesis import given

from flowtool import Table
from flowtool.data import factorize_rows
from tests.tables import make_table, table_strategy, to_rows


def factorize_table(table):
    return factorize_rows([table.cells(name) for name in table.schema.names])


@given(table_strategy())
def test_equal_rows_share_group_number_in_first_seen_order(table):
    table = table.take(np.random.default_rng(0).integers(len(table) or 1, size=2 * len(table)))
    seen = {}
    expected = [seen.setdefault(tuple(row), len(seen)) for row in to_rows(table)]
    groups = factorize_table(table)
    assert groups.codes.tolist() == expected
    assert groups.first_rows.tolist() == [expected.index(number) for number in range(len(seen))]


def test_signed_zeros_and_nans_group_together():
    assert factorize_table(make_table(x=[0.0, np.nan, -0.0, -np.nan, 0.5])).codes.tolist() == [0, 1, 0, 1, 2]


def test_many_columns_do_not_overflow_the_key():
    table = make_table(x=[0, 1, 0], **{f"c{i}": [0, 0, 1] for i in range(70)})
    assert factorize_table(table).codes.tolist() == [0, 1, 2]


def test_keep_filters_each_block():
    filtered = make_table(x=np.arange(7), weights=np.arange(7)).split_into_blocks(3).keep(np.arange(7) % 3 == 0)
    assert (to_rows(filtered), filtered.row_ids.tolist(), filtered.weights.tolist()) == (
        [[0], [3], [6]],
        [0, 3, 6],
        [0, 3, 6],
    )
    assert len(filtered.blocks) == 3


@pytest.mark.parametrize("names", [["x"], ["short"], ["long"], ["whole"], ["day", "label"], ["x", "short", "day"]])
def test_high_cardinality_groups_match_pandas(names):
    numbers = pd.Series(np.random.default_rng(0).integers(60_000, size=100_000))
    present = numbers % 97 > 0
    frame = pd.DataFrame(
        {
            "x": (numbers // 2 * (numbers % 2 - 0.5)).where(present),
            "short": numbers.astype("str").replace("1", "").where(present),
            # The hash skips the part in which these differ.
            "long": "the same start " + numbers.astype("str") + " and then a very long end that all of them share",
            "whole": numbers,
            "day": pd.to_datetime(numbers.where(present), unit="s"),
            "label": pd.Categorical(numbers % 3),
        }
    )[names]
    expected = frame.groupby(names, sort=False, dropna=False).ngroup()
    groups = factorize_table(Table.from_pandas(frame))
    np.testing.assert_array_equal(groups.codes, expected)
    np.testing.assert_array_equal(groups.first_rows, expected.drop_duplicates().index)
