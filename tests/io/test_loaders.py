"""Irregular real-world files, and the loader parameters that override inference."""

import datetime
import decimal

import pandas as pd
import pytest
import xlsxwriter

import flowtool
from flowtool import FlowtoolError, FlowtoolWarning
from flowtool.engine import Context
from tests.tables import to_rows


@pytest.fixture
def load_csv(tmp_path):
    def load(text, **params):
        (tmp_path / "t.csv").write_text(text, "utf-8")
        return flowtool.node("csv-loader", path=tmp_path / "t.csv", **params).execute(Context(), {})

    return load


@pytest.mark.parametrize(
    ("text", "expected_rows"),
    [
        ("a;b\n1.234.567,5;120.000\n3;1.500\n", [[1234567.5, 120000], [3, 1500]]),
        ("a\n1,5\n2\n", [[1.5], [2]]),
        ("a|b\n1 234,5|−2\n", [[1234.5, -2]]),
        ("sep=;\na,b;c\nx,y;1\n", [["x,y", 1]]),
        ("Report, second quarter\na,b,c\n1,2,3\n,,\n4,5,6\n", [[1, 2, 3], [4, 5, 6]]),
        ("a,b\nngày 5 tháng 3 năm 2024,1\n", [["2024-03-05T00:00:00", 1]]),
        ("a,b\n0000-01-01,1\n", [["0000-01-01", 1]]),
        ("a,,b,\n1,,2,\n", [[1, 2]]),
        ('a,b\n"Big" shop, "x, y" \n5" disk,TRUE\n', [['"Big" shop', "x, y"], ['5" disk', "TRUE"]]),
        ("a,b\nHue\u0302\u0301,1\nHuế,2\n", [["Huế", 1], ["Huế", 2]]),
        ("a,b\nx,1\ny,2\nTổng cộng,3\n", [["x", 1], ["y", 2]]),
        ("a,b\nx,1\ny,2\nTổng cộng (2 khách),3\n\n,Người lập biểu\n,Lan\n", [["x", 1], ["y", 2]]),
        ("5.1,setosa\n4.9,setosa\n", [[5.1, "setosa"], [4.9, "setosa"]]),
        ("region,2021,2022\nN,1,2\n", [["N", 1, 2]]),
        (",a\nx,p\ny,q\nz,r\n", [["x", "p"], ["y", "q"], ["z", "r"]]),
        (",,a\nx,1,2\ny,3,4\nz,5,6\n", [["x", 1, 2], ["y", 3, 4], ["z", 5, 6]]),
    ],
)
def test_irregular_csv_loads_without_warnings(load_csv, text, expected_rows):
    result = load_csv(text)
    assert (to_rows(result.data), result.warnings) == (expected_rows, ())


def test_unverifiable_total_row_is_kept_with_warning(load_csv):
    assert "Kept line 4" in load_csv("a,b\nx,1\ny,2\nTổng,4\n").warnings[-1]
    result = load_csv("a,b\nx,1\ny,2\nTotal,9\n")
    assert to_rows(result.data) == [["x", 1], ["y", 2], ["Total", 9]]
    assert result.corrections[0].overrides[0].params == {"totals": "skip"}
    assert to_rows(load_csv("a,b\nx,1\ny,2\nTotal,9\nz,\n").data) == [*to_rows(result.data), ["z", None]]


def test_inferred_title_and_header_rows_are_reported(load_csv):
    result = load_csv("name,,\nA,1,2\nB,4,5\nC,7,8\n")
    assert result.notes[0] == 'Skipped 1 title row above the table, starting with "name".'
    assert "Row 2 was read as the header" in result.warnings[0]
    assert result.corrections[1].overrides[0].params == {"header_row": 0}


@pytest.mark.parametrize(
    "text",
    ["14/3/2021 9:30 CH", "03-14-2021 21:30", "Mar 14, 2021 9:30 pm", "14-Mar-21 21:30", "21:30 14/3/2021"],
)
def test_date_formats_are_inferred(load_csv, text):
    assert to_rows(load_csv(f"a;b\n{text};1\nNA;2\n").data) == [["2021-03-14T21:30:00", 1], [None, 2]]


def test_ambiguous_number_warns_unless_decimal_is_set(load_csv, tmp_path):
    result = load_csv("tier;price\nx;120.000\n")
    assert to_rows(result.data) == [["x", 120000]]
    assert all(word in result.warnings[0] for word in ('"price"', "120000", "could be 120."))
    assert result.inferred == {"separator": ";", "header_row": 1, "decimal": "comma"}
    with pytest.warns(FlowtoolWarning, match="both decimal separators"):
        flowtool.load(tmp_path / "t.csv")
    assert to_rows(flowtool.load(tmp_path / "t.csv", decimal="point")) == [["x", 120]]


def test_ambiguous_dates_stay_text_unless_day_order_is_set(load_csv):
    text = "day,n\n01/02/2024,1\n"
    assert "day or the month first" in load_csv(text).warnings[0]
    assert to_rows(load_csv(text, day_order="day-first").data) == [["2024-02-01T00:00:00", 1]]
    with pytest.raises(FlowtoolError, match="day order"):
        load_csv(text, types={"day": "date"})


def test_note_reports_first_non_numeric_cell(load_csv):
    text = "spend,n\n1,1\n\n$2,2\nmany,3\n"
    assert '"spend" stays text: "many" in line 5' in load_csv(text).notes[0]
    result = load_csv(text, types={"spend": "numeric", "n": "nominal"}, roles={"n": "class"})
    assert to_rows(result.data) == [[1, "1"], [2, "2"], [None, "3"]]
    assert result.data.schema["n"].role == "class"
    assert '"many" in line 5' in result.warnings[0]


def test_header_row_and_separator_can_be_set(load_csv):
    assert load_csv("a b\nc d\n1 2\n", separator="space", header_row=2).data.schema.names == ["c", "d"]
    assert len(load_csv("a,b\nc,d\n", header_row=0).data) == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('a,b\n1,2\n"x,3\n4,5\n', "line 3: a quote is not closed"),
        ('a,b\n"x,1\n"y",2\n', "line 2: a quote is not closed"),
        ("", "empty"),
    ],
)
def test_malformed_csv_is_rejected(load_csv, text, message):
    with pytest.raises(FlowtoolError, match=message):
        load_csv(text)


def test_worksheet_is_selected_by_name(tmp_path):
    path = tmp_path / "t.xlsx"
    with xlsxwriter.Workbook(path) as workbook:
        workbook.add_worksheet("Empty")
        workbook.add_worksheet("First").write_column("C3", ["n", 1.125, "2,5", "N/A"])
        workbook.add_worksheet("Khách").write_column("A1", ["ok", True])
    result = flowtool.node("excel-loader", path=path)()
    assert to_rows(result.data) == [[1.125], [2.5], [None]]
    assert (result.inferred["header_row"], result.available_values["sheet"]) == (3, ("Empty", "First", "Khách"))
    assert to_rows(flowtool.load(path, sheet="Khách")) == [["TRUE"]]
    with pytest.raises(FlowtoolError, match=r'no sheet "Last".*"First"'):
        flowtool.load(path, sheet="Last")


def test_cover_worksheet_is_skipped(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as workbook:
        workbook.add_worksheet().write_column("A1", ["Export", "Second quarter"])
        sheet = workbook.add_worksheet()
        sheet.write_column("A1", ["a", "(5)"])
        sheet.write_column("B1", ["b", "2-"])
    assert to_rows(flowtool.load(tmp_path / "t.xlsx", types={"a": "numeric", "b": "numeric"})) == [[-5, -2]]


def test_parquet_loads_index_periods_and_durations(tmp_path):
    columns = {"quarter": pd.PeriodIndex(["2024Q2", None], freq="Q"), "wait": pd.to_timedelta(["36h", None])}
    pd.DataFrame(columns, index=["An", "Chi"]).to_parquet(tmp_path / "t.parquet")
    table = flowtool.load(tmp_path / "t.parquet")
    assert list(table.schema.names) == ["quarter", "wait", "index_0"]
    assert to_rows(table) == [["2024-04-01T00:00:00", 1.5, "An"], [None, None, "Chi"]]


def test_parquet_converts_pandas_dtypes(tmp_path):
    columns = {
        "card": [2**60 + 1, 5],
        "tier": pd.Categorical(["b", None], ["a", "b"]),
        "ok": [True, False],
        "day": [datetime.date(2024, 1, 2), None],
        "at": pd.to_datetime(["2024-01-02 07:00+07:00", None]),
        "price": [decimal.Decimal("0.1"), None],
    }
    pd.DataFrame(columns, index=[7, 3]).to_parquet(tmp_path / "t.parquet")
    assert to_rows(flowtool.load(tmp_path / "t.parquet")) == [
        [str(2**60 + 1), "b", "true", "2024-01-02T00:00:00", "2024-01-02T07:00:00+07:00", 0.1],
        ["5", None, "false", None, None, None],
    ]


@pytest.mark.parametrize(("distinct_count", "expected_type"), [(20_000, "string"), (3000, "nominal")])
def test_parquet_strings_load_after_dictionary_fallback(distinct_count, expected_type, tmp_path):
    texts = [None, *(f"{row % distinct_count * 7919**3:x}" for row in range(20_000))]
    pd.DataFrame({"text": texts}).to_parquet(tmp_path / "t.parquet", dictionary_pagesize_limit=100, compression=None)
    loaded = flowtool.load(tmp_path / "t.parquet")
    assert loaded.schema[0].type == expected_type
    assert [text for (text,) in to_rows(loaded)] == texts
