"""The paths that take, filter and sort long arrays, against numpy."""

import numpy as np
import pytest

from flowtool.data import Block, Column, ColumnType, arrow, block, gather, sort_row_indices, take_values
from flowtool.utils import sorting
from flowtool.utils.allocation import make_index_range

ROW_COUNT = 1000


@pytest.fixture(autouse=True)
def lower_thresholds(monkeypatch):
    monkeypatch.setenv("FLOWTOOL_THREADS", "3")
    monkeypatch.setattr(block, "MIN_GATHER_ROWS", 1)
    monkeypatch.setattr(gather, "_CHUNK_ROWS", 70)
    monkeypatch.setattr(sorting, "_CHUNK_ROWS", 70)
    monkeypatch.setattr(sorting, "_MIN_PARALLEL_SORT_ROWS", 100)


@pytest.mark.parametrize("fraction", [0.01, 0.5, 0.99])
def test_selected_rows_match_numpy(fraction):
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(ROW_COUNT, 2))[:, 0]
    cells = {"number": numbers, "code": np.arange(ROW_COUNT, dtype=np.int32), "date": numbers.astype("M8[ms]")}
    texts = arrow.from_strings(list(map(str, range(ROW_COUNT))))
    source = Block({"text": texts, **cells}, np.arange(ROW_COUNT), original_values={"old": -numbers})
    mask, order = rng.random(ROW_COUNT) < fraction, rng.permutation(ROW_COUNT)
    for selected, rows in (source.filter(mask), np.flatnonzero(mask)), (source.take(order), order):
        for name, values in cells.items():
            np.testing.assert_array_equal(selected.cells[name], values[rows], strict=True)
        assert selected.cells["text"].to_pylist() == list(map(str, rows))
        assert selected.original_values["old"].tolist() == (-numbers[rows]).tolist()
        assert (selected.row_ids.tolist(), selected.weights) == (rows.tolist(), None)


def test_indices_out_of_bounds_behave_as_in_numpy():
    values = np.arange(5.0)
    assert take_values(values, np.array([-1, 4])).tolist() == [4, 4]
    assert take_values(values, np.array([-2, 0])).tolist() == [3, 0]
    for source, index in (values, 5), (values, -6), (values[:0], -1):
        with pytest.raises(IndexError):
            take_values(source, np.array([index]))


@pytest.mark.parametrize("step", [1, 0.37, 2e-16])
def test_parallel_sort_is_stable(step):
    values = 1 + np.random.default_rng(0).integers(-50, 50, ROW_COUNT) * float(step)
    order = sort_row_indices(Column("x", ColumnType.NUMERIC), values)
    np.testing.assert_array_equal(order, np.argsort(values, kind="stable"))


def test_index_range_matches_numpy():
    for length in 0, 1, 200_001:
        np.testing.assert_array_equal(make_index_range(length, 7), np.arange(7, 7 + length), strict=True)
