"""Dates keep their local time for formulas, and their instant and offset for sorting and saving."""

import pandas as pd
import pytest

import flowtool
from flowtool import prep
from flowtool.data import format_cell, time_zone, to_string_array
from flowtool.data.sorting import sort_row_indices
from flowtool.parsing import build_table_from_strings
from flowtool.prep.append import concatenate_tables
from flowtool.store import configure
from tests.tables import make_table

FIXED = ["2024-01-01T00:30:00+07:00", None, "2024-02-01T07:00:00+07:00"]
END_OF_DST = [f"2024-11-03T{time}:00" for time in ("00:30:00-04", "01:30:00-04", "01:00:00-05", "01:30:00-05")]
MIXED = ["2024-01-01T00:00:00+07:00", "2024-01-01T00:00:00-05:00", "2024-01-01T00:00:00.001+05:30", None]


def make_date_table(**columns):
    return build_table_from_strings(list(columns), list(columns.values())).table


def get_texts(table, name="when"):
    return to_string_array(table.schema[name], table.cells(name)).to_pylist()


@pytest.mark.parametrize("memory", ["1GB", "1kB"])
@pytest.mark.parametrize("extension", ["csv", "xlsx", "arff", "parquet"])
def test_every_saver_keeps_instant_and_offset(tmp_path, extension, memory):
    columns = {"fixed": FIXED * 8, "dst": END_OF_DST * 6, "mixed": MIXED * 6}
    flowtool.save(make_date_table(**columns), path := tmp_path / f"t.{extension}")
    with configure(memory=memory):
        table = flowtool.load(path)
    assert {name: get_texts(table, name) for name in table.schema.names} == columns


def test_display_shows_local_time_and_sorting_uses_instants():
    table = make_date_table(when=END_OF_DST[::-1])
    column, values = table.schema[0], table.cells("when")
    assert [format_cell(column, values, row)[11:] for row in range(4)] == ["01:30", "01:00", "01:30", "00:30"]
    assert sort_row_indices(column, values).tolist() == [3, 2, 1, 0]


def test_differences_and_comparisons_use_instants():
    table = make_date_table(a=["2024-01-01T06:00:00+07:00"], b=["2024-01-01T05:00:00Z"])
    results = [prep.apply_formula(table, "r", text).cells("r")[0] for text in ("b - a", "if(a < b, 1, 0)", "hour(a)")]
    assert results == [0.25, 1, 6]


@pytest.mark.parametrize(
    ("expression", "texts", "expected"),
    [
        ("when", MIXED, MIXED),
        ("if(1 < 2, when, when)", END_OF_DST, END_OF_DST),
        ("when + 1", FIXED, ["2024-01-02T00:30:00+07:00", None, "2024-02-02T07:00:00+07:00"]),
        ("ifmissing(when, date(2024, 5, 1))", FIXED, [FIXED[0], "2024-05-01T00:00:00+07:00", FIXED[2]]),
    ],
)
def test_formula_result_keeps_offsets(expression, texts, expected):
    assert get_texts(prep.apply_formula(make_date_table(when=texts), "r", expression), "r") == expected


def test_shifted_date_does_not_take_the_offset_of_another_row():
    table = make_date_table(when=["2024-01-01T00:00:00+07:00", "2024-01-02T00:00:00-05:00"])
    assert prep.apply_formula(table, "r", "(when + 3 - 1) - when").cells("r").tolist() == [2, 2]


@pytest.mark.parametrize("block_count", [1, 3])
@pytest.mark.parametrize("texts", [FIXED, END_OF_DST, MIXED])
def test_text_that_is_edited_into_dates_keeps_offsets(texts, block_count):
    edit = flowtool.node("edit-columns", types={"text": "date"}, rename={"text": "when"})
    edited = edit(make_table(text=texts).split_into_blocks(block_count)).data
    assert get_texts(edited) == texts
    assert get_texts(prep.replay_steps(make_table(text=MIXED[::-1]), edited.steps)) == MIXED[::-1]


def test_join_matches_instants():
    left = make_date_table(when=["2024-01-01T07:00:00+07:00"])
    right = make_date_table(when=["2024-01-01T07:00:00Z", "2024-01-01T00:00:00Z"], n=["1", "2"])
    assert flowtool.node("join")(left, right).data.cells("n").tolist() == [2]


def test_append_keeps_each_offset():
    tables = [make_date_table(when=texts) for texts in (FIXED, END_OF_DST, MIXED)]
    assert get_texts(concatenate_tables(tables, lambda *_: None)) == FIXED + END_OF_DST + MIXED


def test_named_zone_survives_pandas_and_parquet(tmp_path):
    series = pd.Series(pd.to_datetime(END_OF_DST, utc=True).as_unit("ms").tz_convert("America/New_York"), name="when")
    flowtool.save(make_table(when=series), tmp_path / "t.parquet")
    table = flowtool.load(tmp_path / "t.parquet")
    assert get_texts(table) == END_OF_DST
    pd.testing.assert_series_equal(table.to_pandas()["when"], series)
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "t.parquet"), series.to_frame())


def test_too_many_transitions_keep_the_instants_and_warn(monkeypatch):
    monkeypatch.setattr(time_zone, "MAX_TRANSITIONS", 2)
    result = build_table_from_strings(["when"], [END_OF_DST])
    assert list(map(pd.Timestamp, get_texts(result.table))) == list(map(pd.Timestamp, END_OF_DST))
    assert [correction.is_warning for correction in result.corrections] == [True]
