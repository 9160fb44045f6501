"""The rules for amounts, stray cells, durations, dates and label variants, in both directions."""

# ruff: noqa: RUF001

import numpy as np
import pandas as pd
import pytest
import xlsxwriter

import flowtool
from flowtool.data import format_cell
from flowtool.io import detect_format, read_path
from flowtool.parsing import ParseOptions, build_table_from_strings
from flowtool.store import configure
from nodes.filters.normalize import Normalize
from tests.tables import make_table, to_rows

QUANTITIES = [str(number) for number in range(101, 131)]


def parse_column(cells, name="x", **options):
    result = build_table_from_strings([name], [cells], ParseOptions(**options))
    return result.table.schema[0], [row[0] for row in to_rows(result.table)], result.corrections


def read_file(path, **options):
    return read_path(path, detect_format(path), options)


@pytest.mark.parametrize(
    "expected",
    [
        {"9.024.000 ₫": 9_024_000, "120.000₫": 120_000, "50.000đ": 50_000, "75.000 VNĐ": 75_000, "VND 5.000": 5000},
        {"120.000 đ": 120_000, "95.500 đồng": 95_500},
        {"120,000 VND": 120_000, "0": 0},
        {"500k": 5e5, "1,5tr": 1.5e6, "2tr5": 2.5e6, "3 triệu": 3e6, "1,2 tỷ đồng": 1.2e9, "1 tỷ 25": 1.25e9}
        | {"20 nghìn": 2e4, "7": 7},
        {"($1,200.50)": -1200.5, "-$5": -5, "$-6": -6, "$ (7.25)": -7.25, "$8-": -8, "$ -": 0, "US$ 9": 9, "$.50": 0.5},
        {"(1,200)": -1200, "300.5-": -300.5, "−4": -4},
        {"1 234,50\u00a0€": 1234.5, "€5,-": 5, "EUR 7": 7, "1\u202f000 €": 1000},
        {"Rs.500": 500, "Rs. 1,23,456.50": 123_456.5},
        {"R$ 1.234,56": 1234.56, "R$ 5": 5},
        {"$1.2M": 1.2e6, "$950K": 9.5e5, "$3bn": 3e9, "$2.7 million": 2.7e6},
        {"50.000d": 50_000, "1.200.000d": 1_200_000} | {f"{n}.000d": n * 1000 for n in range(1, 9)},
        {"12tr/tháng": 12e6, "9,5 triệu/tháng": 9.5e6},
        {"$-": 0, "$ -": 0, "$5.00": 5},
        {"RM12.50": 12.5, "RM8": 8},
        {"$5/month": 5, "$7.50/month": 7.5},
        {"7.3%": 0.073, "100 %": 1, "-2%": -0.02, "0": 0, "(5%)": -0.05},
        {"12,5%": 0.125, "3%": 0.03},
        {"１２３": 123, "４.５": 4.5, "－６": -6, "7": 7},
        {"￥１，２００": 1200, "５００円": 500},
        {f"{n} kg": n for n in range(60, 70)},
        {f"{n} tuổi": n for n in range(20, 30)},
        {f"1.{n}m": float(f"1.{n}") for n in range(61, 69)},
        {f"{n} m²": n for n in range(60, 70)},
        {f"{n}k": n * 1000 for n in range(60, 70)} | {"1.2m": 1.2e6},
    ],
    ids=lambda expected: ascii(next(iter(expected))),
)
def test_amounts_are_numbers(expected):
    _, values, corrections = parse_column(list(expected))
    assert values == list(expected.values())
    assert not any(correction.is_warning for correction in corrections)


@pytest.mark.parametrize(
    "cells",
    [
        ["0", "1", "2"] * 100 + ["3+"],
        ["2", "4"] * 50 + ["more"],
        [*"0123456789", "noise"] * 10,
        ["1", "-"] * 10,
        ["3M", "6M", "12M"],
        ["36 months", "60 months"],
        ["18-24", "25-34", "65+"],
        [f"{n}th" for n in range(4, 20)],
        [f"{n}{letter}" for n in range(1, 20) for letter in "AB"],
        [*QUANTITIES, "C536379"],
        ["00501", "00502", "10001", "-"],
        ["+84 912 345 678", "+84 912 345 679", "unknown"],
        ["$5", "€6", "£7"],
        ["10%", "50000", "5%"],
        [f"KR1{n}" for n in QUANTITIES],
        [*(f"{n} B" for n in QUANTITIES), "5 KB"],
        ["16:9", "4:3"],
        ["12 Main", "14 High"],
    ],
    ids=lambda cells: ascii(cells[-1]),
)
def test_categories_and_codes_stay_text(cells):
    assert parse_column(cells)[1] == cells


@pytest.mark.parametrize(
    ("cells", "strays"),
    [
        (["1", "2", "3"], ["unknown", "—", "Không rõ", "n.a.", "(blank)", r"\N", "####"]),
        (QUANTITIES, ["Liên hệ", "free"]),
        ([f"${n}.50" for n in QUANTITIES], ["$12O.50"]),
        (["5", "6"], ["-"] * 3000),
        (["2024-01-15", "2024-01-16"], ["-", "0000-00-00", "unknown"]),
        ([f"{day}/03/2024" for day in range(1, 31)], ["31/02/2024"]),
        (["1:30:00", "0:05:00"], ["-"]),
    ],
    ids=lambda cells: ascii(cells[0]),
)
def test_stray_cells_become_missing_with_a_warning(cells, strays):
    _, values, (correction, *_) = parse_column(strays + cells)
    assert values == [None] * len(strays) + parse_column(cells)[1]
    assert correction.is_warning
    assert f"{len(strays):,} value" in correction.message


def test_workbook_mixes_number_cells_with_typed_amounts(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as workbook:
        workbook.add_worksheet().write_column(0, 0, ["spend", 1234.5, "120.000 đ", 1.125, "95.500 đ"])
    assert to_rows(flowtool.load(tmp_path / "t.xlsx")) == [[1234.5], [120_000], [1.125], [95_500]]


def test_mixed_currencies_warn():
    corrections = parse_column([f"{symbol}{n}" for n in QUANTITIES for symbol in "$€"])[2]
    assert (corrections[0].is_warning, "different units" in corrections[0].message) == (True, True)


@pytest.mark.parametrize(
    "expected_seconds",
    [
        {"0:08:45": 525, "36:00:01": 129_601, "-0:30:00": -1800, "0:00:01.5": 1.5, "0": 0},
        {"08:30": 30_600, "2:30 PM": 52_200, "12:05 am": 300, "7:00 CH": 68_400, "8h30": 30_600},
        {"1 day, 2:00:00": 93_600, "0 days 00:01:00": 60, "-1 days +23:00:00": -3600},
        {"1h 30m": 5400, "45m": 2700, "PT2M5S": 125, "1 giờ 5 phút": 3900},
        {"5 min": 300, "2 hours": 7200, "3 days": 259_200},
    ],
    ids=lambda expected: ascii(next(iter(expected))),
)
def test_durations_are_days(expected_seconds):
    column, values, _ = parse_column(list(expected_seconds))
    assert (column.is_duration, values) == (True, [seconds / 86_400 for seconds in expected_seconds.values()])


@pytest.mark.parametrize("extension", ["csv", "xlsx", "parquet"])
def test_durations_survive_saving(tmp_path, extension):
    table = make_table(n=[1, 2, 3, 4], d=pd.to_timedelta(["0:10:00", "36:00:01.5", None, "-0:00:30"]))
    flowtool.save(table, path := tmp_path / f"t.{extension}")
    loaded = flowtool.load(path)
    texts = [format_cell(loaded.schema["d"], loaded.cells("d"), row) for row in range(4)]
    assert texts == ["0:10:00", "36:00:01.5", None, "-0:00:30"]
    assert not Normalize()(loaded).data.schema["d"].is_duration


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("20240314T0930", "2024-03-14T09:30:00"),
        ("20240314T093015Z", "2024-03-14T09:30:15+00:00"),
        ("09:30 14/03/2024", "2024-03-14T09:30:00"),
        ("14 thg 3, 2024", "2024-03-14T00:00:00"),
        ("14MAR2024:09:30:15", "2024-03-14T09:30:15"),
        ("14-MAR-24 09.30.15.000000 PM", "2024-03-14T21:30:15"),
        ("March 14, 2024 at 9:30\u202fPM", "2024-03-14T21:30:00"),
        ("2024年3月14日", "2024-03-14T00:00:00"),
        ("２０２４/０３/１４", "2024-03-14T00:00:00"),
        ("2024-03-14 09:30:00 -0330", "2024-03-14T09:30:00-03:30"),
        ("2024-03-14 09:30:00-00:30", "2024-03-14T09:30:00-00:30"),
        ("2024-03-14 09:30:00+07", "2024-03-14T09:30:00+07:00"),
        ("2024/03/14 9:30:00 AM GMT+5:30", "2024-03-14T09:30:00+05:30"),
        ("Thu Mar 14 09:30:00 ICT 2024", "2024-03-14T09:30:00+07:00"),
        ("Thu Mar 14 2024 09:30:00 GMT+0700 (Indochina Time)", "2024-03-14T09:30:00+07:00"),
    ],
)
def test_date_notations(text, expected):
    assert parse_column([text])[1] == [expected]


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("eventTime", "1710408600000", "2024-03-14T09:30:00+00:00"),
        ("ngày mua", "20240314", "2024-03-14T00:00:00"),
        ("order_date", "20241399", 20_241_399),
        ("revenue_to_date", "1710408600", 1_710_408_600),
        ("doanh thu ngày", "1710408600", 1_710_408_600),
        ("lifetime", "1710408600", 1_710_408_600),
    ],
)
def test_number_is_a_date_only_under_a_date_name(name, text, expected):
    assert parse_column([text], name)[1] == [expected]
    assert parse_column([text], name, types={name: "numeric"})[1] == [int(text)]


def test_century_follows_name_then_values_then_setting():
    year = np.datetime64("today", "Y").item().year + 5
    cell, old_cell = f"21/03/{year % 100:02}", f"21/03/{(year - 70) % 100:02}"
    years = [
        int(parse_column(cells, name, two_digit_years=setting)[1][0][:4])
        for name, cells, setting in [
            ("expiry", [cell], "auto"),
            ("Ngày sinh", [cell], "auto"),
            ("built", [cell, old_cell], "auto"),
            ("expiry", [cell], "past"),
            ("dob", [cell], "future"),
        ]
    ]
    assert years == [year, year - 100, year - 100, year - 100, year]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["Hà Nội", "HÀ  NỘI", "hà nội", "Hà Nội", "Hà\u200bNội", "Huế"], ("Hà Nội", "Huế")),
        (["Hòa Bình", "Hoà Bình", "TP.HCM", "TP. HCM", "ＴＰ.ＨＣＭ"], ("Hòa Bình", "TP.HCM")),
        (["M", "m", "F", "f"], ("M", "F")),
        (["Yes", "Yes", "Yes.", "No"], ("Yes", "No")),
        (["iPhone", "IPHONE", "Samsung"], ("iPhone", "Samsung")),
        (["aB3x", "Ab3X", "zz9Q"], None),
        (["a", "A", "b", "B"], None),
        (["AA", "Aa", "aa"], None),
        (["bàn", "bán", "size 1 2", "size 12"], None),
    ],
    ids=lambda cells: ascii(cells and cells[0]),
)
def test_label_variants_merge_but_codes_do_not(cells, expected):
    assert parse_column(cells)[0].labels == (expected or tuple(cells))


@pytest.mark.parametrize("extension", ["csv", "xlsx", "arff", "parquet"])
def test_label_variants_merge_across_files_unless_declared(tmp_path, extension):
    for name, labels in ("1", ["male", "Female"] * 20), ("2", ["Male", "Male", "Male", "female"] * 10):
        flowtool.save(make_table(sex=labels, n=[1.5] * 40), tmp_path / f"{name}.{extension}")
    spellings = ("male", "Female", "Male", "female")
    with configure(memory="1kB"):
        result = read_file(tmp_path)
    if extension in ("arff", "parquet"):
        assert result.table.schema["sex"].labels == spellings
        return
    assert result.table.schema["sex"].labels == ("Male", "Female")
    assert result.table.cells("sex").tolist() == [0, 1] * 20 + [0, 0, 0, 1] * 10
    assert read_file(tmp_path, **result.corrections[0].overrides[0].params).table.schema["sex"].labels == spellings


def test_parquet_partitions_are_typed_and_indexes_continue_across_blocks(tmp_path):
    frame = pd.DataFrame({"x": np.arange(60) / 2}, pd.RangeIndex(10, 130, 2, name="key"))
    for directory in "year=2024/city=H%C3%A0", "year=2025/city=__HIVE_DEFAULT_PARTITION__":
        (tmp_path / directory).mkdir(parents=True)
        frame.to_parquet(tmp_path / directory / "part.parquet", row_group_size=25)
    with configure(memory="1kB"):
        table = flowtool.load(tmp_path)
    assert to_rows(table) == [[10 + 2 * n, n / 2, *keys] for keys in ([2024, "Hà"], [2025, None]) for n in range(60)]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [(["$1,204.50 DR", "$7.25 CR", "$3.00"], [-1204.5, 7.25, 3]), (["'-12.5", "3.5", "'-1"], [-12.5, 3.5, -1])],
)
def test_debits_and_escaped_negative_numbers_are_negative(cells, expected):
    assert parse_column(cells)[1] == expected


@pytest.mark.parametrize(("step", "expected_type"), [(101, "date"), (1, "numeric"), (1013, "numeric")])
def test_compact_dates_in_several_months_need_no_date_name(step, expected_type, tmp_path):
    (path := tmp_path / "t.csv").write_text("BUDAT\n" + "".join(f"{20240101 + n % 10 * step}\n" for n in range(15)))
    assert read_path(path, "csv", {}).table.schema[0].type == expected_type
