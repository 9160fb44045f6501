"""The export cases about the types and values of columns, each read in memory and in blocks."""

import csv
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import flowtool
from flowtool import prep
from flowtool.data import format_cell
from flowtool.io import detect_format, read_path
from flowtool.model.clustering.report import format_clustering_report
from flowtool.store import configure
from nodes.clusterers.kmeans import KMeans
from tests.tables import to_rows

CASES = Path(__file__).parent / "export_cases"


@pytest.fixture(params=["1GB", "1kB"], ids=["memory", "blocks"])
def read_case(request):
    def read(name, **options):
        path = next((CASES / name).glob("data.*"), CASES / name)
        with configure(memory=request.param):
            return read_path(path, detect_format(path), options)

    return read


def get_values(table, name):
    return [row[table.schema.names.index(name)] for row in to_rows(table)]


def read_csv_column(path, name):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return [row[name] for row in csv.DictReader(file)]


@pytest.mark.parametrize("name", ["long_ids/data.csv", "ids_like_numbers/data.csv", "ids_like_numbers/data2.csv"])
def test_ids_are_saved_as_they_were_read(read_case, name, tmp_path):
    flowtool.save(read_case(name).table, tmp_path / "t.csv")
    assert read_csv_column(tmp_path / "t.csv", "customer_id") == read_csv_column(CASES / name, "customer_id")


@pytest.mark.parametrize(
    ("case", "name", "expected"),
    [
        ("dollar_amounts", "spend", [525.22, 2729.07]),
        ("dollar_rounded", "spend", [530, 2730]),
        ("percent_column", "margin", [0.13, 0.68]),
        ("amount_with_suffix", "worth", [500_000, 2_700_000]),
        ("excel_duration", "Talk time", [31_500 / 86_400, 163_740 / 86_400]),
        ("excel_time", "Avg call", [525 / 86_400, 2729 / 86_400]),
        ("label_case", "gender", ["MALE", "MALE"]),
    ],
)
def test_column_is_read_and_gives_planted_clusters(read_case, case, name, expected):
    result = read_case(case)
    assert get_values(result.table, name)[:2] == expected
    assert result.table.schema[name].role == "feature"
    assert [c.is_warning for c in result.corrections if f'"{name}"' in c.message] == [False]
    clustered = KMeans(k=4)(result.table.materialize_if_small()).data
    assert sorted(Counter(get_values(clustered, "cluster")).values()) == [30] * 4


@pytest.mark.parametrize(("case", "expected"), [("excel_duration", "45:29:00"), ("excel_time", "0:45:29")])
def test_durations_are_displayed_as_times(read_case, case, expected):
    table = read_case(case).table
    assert format_cell(table.schema[2], table.cells(table.schema[2].name), 1) == expected
    report = format_clustering_report(KMeans(k=1)(table).model)
    assert re.search(rf"{table.schema[2].name} +\d+:\d\d:\d\d", report)


@pytest.mark.parametrize(
    ("case", "name", "count"),
    [("one_stray_word", "spend", 1), ("dash_cells", "spend", 17), ("mostly_dashes", "income", 179)],
)
def test_stray_cells_are_missing_and_counted(read_case, case, name, count):
    result = read_case(case)
    assert (result.table.schema[name].type, get_values(result.table, name).count(None)) == ("numeric", count)
    (correction,) = result.corrections[:1]
    assert result.warnings == [correction.message]
    assert f": {count} value" in correction.message
    overridden = read_case(case, **correction.overrides[0].params)
    assert None not in get_values(overridden.table, name)


def test_each_file_of_a_directory_has_its_own_decimal_separator(read_case):
    result = read_case("mixed_directory")
    assert get_values(result.table, "amt") == [1.25, 3.5, 1250, 2500]
    assert "line 2 of 2.csv was read as 1250" in result.warnings[0]


@pytest.mark.parametrize(
    ("case", "name", "expected"),
    [
        ("compact_iso_date", "joined", ["2024-03-14T00:00:00"]),
        ("form_timestamp_gmt", "Timestamp", ["2025-03-02T14:01:11+07:00"]),
        ("unix_time", "created_at", ["2024-09-23T02:50:43+00:00"]),
        ("two_digit_birth_year", "DOB", ["1938-03-21T00:00:00", "1944-03-22T00:00:00", "1947-03-23T00:00:00"]),
    ],
)
def test_column_is_a_date(read_case, case, name, expected):
    assert get_values(read_case(case).table, name)[: len(expected)] == expected


def test_formulas_without_results_are_counted(read_case):
    result = read_case("formulas_without_results")
    count = get_values(result.table, "spend").count(None)
    assert any(f"{count} formulas have no saved result" in warning for warning in result.warnings)


def test_local_time_and_offset_are_kept(read_case, tmp_path):
    table = read_case("zone_offset").table
    assert get_values(prep.apply_formula(table, "m", "month(when)"), "m") == [1, 2, 3, 4, 5]
    flowtool.save(table, tmp_path / "t.csv")
    assert read_csv_column(tmp_path / "t.csv", "when") == read_csv_column(CASES / "zone_offset/data.csv", "when")


def test_ambiguous_dates_are_not_labels_and_offer_both_orders(read_case):
    result = read_case("ambiguous_dates")
    assert result.table.schema["joined"].type == "string"
    (correction,) = (c for c in result.corrections if "day or the month" in c.message and c.is_warning)
    first_dates = [
        get_values(read_case("ambiguous_dates", **o.params).table, "joined")[0] for o in correction.overrides
    ]
    assert first_dates == ["2024-08-11T00:00:00", "2024-11-08T00:00:00"]


def test_parquet_int96_covers_all_years(read_case):
    dates = read_case("parquet_int96").table.cells("valid_to")
    assert np.datetime_as_string(dates, "D").tolist() == ["9999-12-31", "0001-01-01", "2024-01-01"]


def test_parquet_uuid_is_a_text_id(read_case):
    table = read_case("parquet_uuid").table
    assert (table.schema["key"].role, get_values(table, "key")[1]) == ("id", "00000000-0000-0000-0000-000000001ef4")


def test_parquet_range_index_is_a_column(read_case):
    assert get_values(read_case("parquet_range_index").table, "customer_id") == [1, 2, 3]


def test_parquet_partition_keys_are_columns(read_case):
    assert to_rows(read_case("parquet_partitions").table) == [[1, "north"], [2, "north"], [3, "south"]]
