"""Numbers are parsed exactly on both the fast path and the general path."""

import random

import numpy as np
import pytest
import xlsxwriter

import flowtool
from flowtool.engine import Context
from flowtool.io.text.fast_tokenizer import pad_buffer, try_split_simple_rows
from flowtool.io.text.number_kernels import parse_numeric_columns
from tests.tables import make_table, to_rows
lazy from flowtool.io import read_path


def read_csv_cells(path, cells, **options):
    path.write_text("\n".join(f"{cell};1" for cell in cells), "utf-8")
    return read_path(path, "csv", {"header_row": 1} | options)


def test_fast_path_matches_python_float_exactly():
    rng = random.Random(1)
    cells = [repr(rng.gauss(0, 1) * 10 ** rng.randint(-7, 14)) for _ in range(5000)]
    cells += [f"{rng.uniform(-9, 9):.{rng.randint(0, 20)}{rng.choice('feE')}}" for _ in range(5000)]
    cells += [f"{2**49 + n}.{(2 * n + 1) * 625 % 10_000:04}" for n in range(50)]  # halfway between two floats
    text = pad_buffer(",".join(cells).encode() + b"\n")
    matrix = parse_numeric_columns(try_split_simple_rows(text, 1, len(cells), ",", '"', is_arff=False))
    parsed_columns = {index: matrix.get_column(index) for index in np.flatnonzero(matrix.flags)}
    assert len(parsed_columns) > 0.85 * len(cells)
    assert [numbers.values[0] for numbers in parsed_columns.values()] == [
        float(cells[index]) for index in parsed_columns
    ]


@pytest.mark.parametrize("row_index", [0, 20])
@pytest.mark.parametrize(
    ("cell", "expected"),
    [("+nan", None), ("nan(1)", "nan(1)"), ("1e", "1e"), ("-nan", None), ("#DIV/0!", None), ("+25", 25)],
)
def test_irregular_cell_parses_equally_at_any_row(tmp_path, cell, expected, row_index):
    loaded = read_csv_cells(tmp_path / "t.csv", ["x", *range(row_index), cell, *range(20)])
    assert to_rows(loaded.table)[row_index][0] == expected


def test_decimal_option_applies_to_fast_path(tmp_path):
    assert to_rows(read_csv_cells(tmp_path / "t.csv", ["x", "1.5"], decimal="comma").table) == [["1.5", 1]]


@pytest.mark.parametrize("phone", ["+84912345678", "+84 912 345 678"])
def test_phone_number_keeps_plus_sign(tmp_path, phone):
    loaded = read_csv_cells(tmp_path / "t.csv", ["x", "912345678", phone])
    assert to_rows(loaded.table) == [["912345678", 1], [phone, 1]]
    assert "line 3 looks like a telephone number" in loaded.notes[0]
    assert to_rows(flowtool.load(tmp_path / "t.csv", types={"x": "numeric"}))[1][0] == 84912345678


def test_excel_serial_dates_are_reported_and_convertible(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_column("A1", ["Ngày mở", 45365, 45365.75])
        sheet.write_column("B1", ["income", 45365, 50000])
    loaded = read_path(tmp_path / "t.xlsx", "excel", {})
    assert [warning.split(" holds")[0] for warning in loaded.warnings] == ['Column "Ngày mở"']
    loaded = read_path(tmp_path / "t.xlsx", "excel", {"types": {"Ngày mở": "date"}})
    assert to_rows(loaded.table) == [["2024-03-14T00:00:00", 45365], ["2024-03-14T18:00:00", 50000]]
    assert "giving 2024-03-14" in loaded.notes[0]


def test_edit_columns_does_not_treat_numbers_as_serial_dates():
    result = flowtool.node("edit-columns", types={"x": "date"}).execute(Context(), {"data": make_table(x=[19_800.0])})
    assert np.isnat(result.data.cells("x")).all()
