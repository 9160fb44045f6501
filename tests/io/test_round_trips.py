"""Saved tables load unchanged, and corrupt files raise only FlowtoolError."""

import random
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import flowtool
from flowtool import FlowtoolError, Table
from flowtool.data import Column, ColumnType, Role, Schema, arrow
from flowtool.datasets import generate_bank_customers
from tests.tables import assert_tables_equal, make_table, table_strategy, to_rows

SEEDED_SETTINGS = settings(max_examples=30, deadline=None, derandomize=True, database=None)

EDGE_CASE_STRINGS = [
    "Hà Nội",
    "=1+1",
    "'=x",
    "+84 x",
    "@home",
    "-",
    "a,b",
    "a;b",
    "a|b",
    'say "hi"',
    "two\nlines",
    "<r>x</r>",
    "NA",
]
string_strategy = st.sampled_from(EDGE_CASE_STRINGS) | st.text("abc đ,;\t'\"", min_size=1, max_size=5).map(
    lambda text: f"x{text}y"
)
number_strategy = st.floats() | st.integers(-(10**17), 10**17) | st.sampled_from([1.125, 120.001, 40, -999.999])


@pytest.fixture(scope="module")
def output_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("round-trips")


def save_and_load(table, path):
    flowtool.save(table, path)
    return flowtool.load(path)


@pytest.mark.parametrize("extension", [".arff", ".arff.gz", ".parquet"])
@SEEDED_SETTINGS
@given(table=table_strategy(), roles=st.lists(st.sampled_from(Role), min_size=4, max_size=4))
def test_arff_and_parquet_round_trip_losslessly(output_directory, extension, table, roles):
    table = replace(table, schema=Schema(replace(c, role=r) for c, r in zip(table.schema, roles, strict=False)))
    reloaded = save_and_load(table, output_directory / f"t{extension}")
    assert_tables_equal(reloaded, table)
    assert reloaded.schema == table.schema


@st.composite
def simple_table_strategy(draw):
    row_count = draw(st.integers(1, 6))
    columns, arrays = [], []
    for name in draw(st.lists(string_strategy, min_size=1, max_size=4, unique=True)):
        column_type = draw(st.sampled_from([ColumnType.NUMERIC, ColumnType.STRING, ColumnType.DATE]))
        strategy = {"numeric": number_strategy, "string": string_strategy, "date": st.dates()}[column_type]
        values = draw(st.lists(strategy, min_size=row_count, max_size=row_count))
        dtype = np.float64 if column_type == "numeric" else "datetime64[ms]"
        arrays.append(arrow.from_strings(values) if column_type == "string" else np.array(values, dtype))
        columns.append(Column(name, column_type))
    return Table.from_columns(columns, arrays)


@pytest.mark.parametrize("extension", [".csv", ".csv.gz", ".xlsx"])
@SEEDED_SETTINGS
@given(table=simple_table_strategy())
def test_numbers_dates_and_text_round_trip(output_directory, extension, table):
    reloaded = save_and_load(table, output_directory / f"t{extension}")
    assert reloaded.schema.names == table.schema.names
    assert to_rows(reloaded) == to_rows(table)


@pytest.mark.parametrize("extension", [".csv", ".xlsx"])
def test_apostrophe_before_formula_round_trips(output_directory, extension):
    table = make_table(**{"'=a": ["'=x", "=x", "''+1", "=x"]})
    assert_tables_equal(save_and_load(table, output_directory / f"t{extension}"), table)


@pytest.mark.parametrize("extension", [".csv", ".xlsx"])
def test_all_missing_row_round_trips(output_directory, extension):
    table = make_table(x=[1.125, np.nan, 40], c=["a", None, "b"])
    assert_tables_equal(save_and_load(table, output_directory / f"t{extension}"), table)


@pytest.mark.filterwarnings("ignore::flowtool.FlowtoolWarning")
@pytest.mark.parametrize("extension", [".arff", ".csv", ".csv.gz", ".xlsx", ".parquet"])
def test_mutated_file_loads_or_raises_flowtool_error(output_directory, extension):
    path, rng = output_directory / f"m{extension}", random.Random(1)
    flowtool.save(generate_bank_customers(8, missing_fraction=0.2), path)
    original = path.read_bytes()
    for _ in range(150):
        content = bytearray(original)
        for _ in range(rng.randint(1, 4)):
            offset = rng.randrange(len(content))
            replacement = rng.choice([b"", b'"', b",", b";", b"\n", b"{", b"'", b"\0", b"1.", rng.randbytes(1)])
            content[offset : offset + rng.choice([0, len(replacement), len(replacement), 40])] = replacement
        path.write_bytes(content)
        with suppress(FlowtoolError):
            table = flowtool.load(path)
            assert len(to_rows(table)) == len(table)


def test_workbook_keeps_every_date_column(output_directory):
    dates = np.array(["2024-03-01"], "datetime64[ms]")
    table = Table.from_columns([Column(name, ColumnType.DATE) for name in "ab"], [dates, dates])
    assert to_rows(save_and_load(table, output_directory / "dates.xlsx")) == to_rows(table)
