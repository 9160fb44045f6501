"""Headers, totals, footers, merged cells and cover sheets are told from data, and no record is ever dropped."""

import csv
import io
import random
from pathlib import Path

import pytest
import xlsxwriter

import flowtool
from flowtool.io import detect_format, read_path
from tests.store.test_reading import assert_block_read_matches
from tests.tables import to_rows

CASES_DIRECTORY = Path(__file__).parent / "export_cases"
RECORDS = [
    ["C001", "North", 25, 525.22],
    ["C002", "North", 26, 2729.07],
    ["C003", "North", 41, 2550.53],
    ["C004", "South", 23, 275.83],
    ["C005", "South", 65, 512.67],
    ["C006", "South", 38, 2592.16],
]
HEADER = "Customer,Region,Visits,Spend\n"
NORTH, SOUTH = ("".join(",".join(map(str, row)) + "\n" for row in rows) for rows in (RECORDS[:3], RECORDS[3:]))
BODY = NORTH + SOUTH


def load_table(path, **options):
    return read_path(path, detect_format(path), options)


def write_workbook(path, sheets, merged_ranges=()):
    with xlsxwriter.Workbook(path) as workbook:
        for name, rows in sheets.items():
            sheet = workbook.add_worksheet(name)
            for merged_range in merged_ranges if name == list(sheets)[-1] else ():
                sheet.merge_range(merged_range, "")
            for index, row in enumerate(rows):
                sheet.write_row(index, 0, row)
    return path


def to_cell(text):
    try:
        return float(text)
    except ValueError:
        return text or None


@pytest.fixture(params=["csv", "xlsx"])
def load_text(request, tmp_path):
    def load_as_format(text, **options):
        path = tmp_path / f"t.{request.param}"
        if request.param == "csv":
            path.write_text(text, "utf-8")
        else:
            write_workbook(path, {"Sheet": [list(map(to_cell, row)) for row in csv.reader(io.StringIO(text))]})
        return load_table(path, **options)

    return load_as_format


@pytest.mark.parametrize(
    ("case", "row_count", "numeric_names"),
    [
        ("two_header_rows", 120, ["Profile Age", "Profile Tenure", "Purchases Spend", "Purchases Visits"]),
        ("two_header_rows_repeated", 120, ["2024 Spend", "2024 Visits", "2025 Spend", "2025 Visits"]),
        ("units_row", 120, ["Age (years)", "Spend (EUR)"]),
        ("qualtrics_three_headers", 120, ["Duration (in seconds)", "Q1 How old are you?", "Q2 Yearly spend?"]),
        ("survey_response_row", 120, ["RespondentID"]),
        ("survey_subheader_refused", 120, ["RespondentID"]),
        ("repeated_question", 120, ["id", "Age", "Spend"]),
        ("total_row_on_top", 120, ["Visits", "Spend"]),
        ("subtotal_rows", 120, ["Visits", "Spend"]),
        ("crm_footer", 120, ["Employees", "Annual Revenue"]),
        ("unlabelled_total", 300, ["age", "income"]),
        ("customer_named_tong", 4, ["kids", "x"]),
        ("merged_region", 120, ["Age", "Spend"]),
        ("cover_sheet", 120, ["id", "age", "spend"]),
    ],
)
def test_export_case_loads_and_each_override_changes_it(case, row_count, numeric_names):
    (path,) = (CASES_DIRECTORY / case).glob("data.*")
    loaded = load_table(path)
    assert len(loaded.table) == row_count
    assert [column.name for column in loaded.table.schema if column.type == "numeric"] == numeric_names
    assert loaded.corrections or case == "customer_named_tong"
    for correction in loaded.corrections:
        overridden = load_table(path, **correction.overrides[0].params)
        assert correction.message not in overridden.notes + overridden.warnings
        assert (overridden.table.schema, to_rows(overridden.table)) != (loaded.table.schema, to_rows(loaded.table))
    if path.suffix == ".csv" and row_count > 4:
        assert_block_read_matches(path)


def test_merged_region_is_in_every_row():
    regions = [row[0] for row in to_rows(load_table(CASES_DIRECTORY / "merged_region" / "data.xlsx").table)]
    assert regions == [region for region in ("North", "South", "East", "West") for _ in range(30)]


@pytest.mark.parametrize("name", ["data.xls", "data.xlsx", "data.csv"])
def test_web_page_is_refused_with_advice(tmp_path, name):
    (tmp_path / name).write_bytes((CASES_DIRECTORY / "html_named_xls" / "data.xls").read_bytes())
    with pytest.raises(flowtool.FlowtoolError, match=r"is a web page.*Save As"):
        load_table(tmp_path / name)


@pytest.mark.parametrize(
    ("header", "expected_names"),
    [
        (HEADER + ",,lần,triệu đồng\n", ["Customer", "Region", "Visits (lần)", "Spend (triệu đồng)"]),
        (HEADER + ",,,[1000 EUR]\n", ["Customer", "Region", "Visits", "Spend [1000 EUR]"]),
        (HEADER + "Khách,Vùng,Lượt,Chi\n", ["Customer Khách", "Region Vùng", "Visits Lượt", "Spend Chi"]),
        (HEADER + ",,-,-\n", ["Customer", "Region", "Visits", "Spend"]),
        (HEADER + ",,[-],kg\n", ["Customer", "Region", "Visits", "Spend (kg)"]),
        (HEADER + "A,B,1,2\n", ["Customer", "Region", "Visits", "Spend"]),
        (HEADER + "(1),(2),(3),(4)\n", ["Customer", "Region", "Visits", "Spend"]),
        (HEADER + "---,---,---,---\n", ["Customer", "Region", "Visits", "Spend"]),
        (HEADER + "string,nominal,integer,numeric\n", ["Customer", "Region", "Visits", "Spend"]),
        ("Khách,Vùng,Mua,\n,,Lượt,Tiền\n", ["Khách", "Vùng", "Mua Lượt", "Mua Tiền"]),
        ("Báo cáo\n\nKhách,Vùng,Mua,\n,,Lượt,Tiền\nA,B,1,2\n", ["Khách", "Vùng", "Mua Lượt", "Mua Tiền"]),
        ("Id,Area,Sales,\n,,2024,2025\n", ["Id", "Area", "Sales 2024", "Sales 2025"]),
        (",,2024,2025\nId,Area,Sales,Sales\n", ["Id", "Area", "2024 Sales", "2025 Sales"]),
        ("Id,Area,Buy,Buy\n,,Visits,Spend\n,,,EUR\n", ["Id", "Area", "Buy Visits", "Buy Spend (EUR)"]),
        ("Date:,today\nId,Why?,Why?,Why?\n", ["Id", "Why?", "Why? (2)", "Why? (3)"]),
        ("a,a,a (2),b\n", ["a", "a (3)", "a (2)", "b"]),
    ],
)
def test_header_rows_are_combined(load_text, header, expected_names):
    table = load_text(header + BODY).table
    assert (list(table.schema.names), to_rows(table)) == (expected_names, RECORDS)


@pytest.mark.parametrize(
    "body",
    [
        BODY + "TỔNG CỘNG,,218,9185.48\n,,,Người lập biểu\n,,,Lan\n",
        BODY + ",,218,9185.48\n",
        BODY + "Cả nước,Cả nước,218,9185.48\n",
        BODY + 'Total,6,36.3,"$9,185"\n',
        BODY + "Total,,218,9185.48\nAverage,,36.33,1530.91\nMax,,65,2729.07\n",
        BODY + "\nTrung bình,,36.33,1530.91\n",
        "All,,218,9185.48\n" + BODY,
        "Total,,218,9185.48\n" + BODY + "Total,,218,9185.48\n",
        NORTH + "Cộng miền Bắc,,92,5804.82\n" + SOUTH + "Cộng miền Nam,,126,3380.66\n",
        NORTH + ",,92,5804.82\n" + SOUTH + ",,126,3380.66\n,,218,9185.48\n",
        ",North,92,5804.82\n" + NORTH + ",South,126,3380.66\n" + SOUTH + "Grand Total,,218,9185.48\n",
        "Total,,218,9185.48\n" + NORTH + "Subtotal,,92,5804.82\n" + SOUTH + "Subtotal,,126,3380.66\n",
        NORTH + HEADER + SOUTH,
        BODY + "Source: CRM\n",
        BODY + "\n(6 rows affected)\n",
        BODY + "\nGenerated on:,2025-03-14\nRecord count,6\n",
        BODY + '\n,,"Hà Nội, ngày 14 tháng 3 năm 2025"\nNgười lập,,Giám đốc\nLan,,Minh\n',
        BODY + "Figures may not add up because of rounding\n",
    ],
)
def test_totals_and_footers_are_skipped(load_text, body):
    loaded = load_text(HEADER + body)
    assert (to_rows(loaded.table), loaded.warnings) == (RECORDS, [])
    assert len(load_text(HEADER + body, totals="keep", text_rows="keep").table) > len(RECORDS)


@pytest.mark.parametrize(
    ("text", "expected_rows"),
    [
        (f"```csv\n{HEADER}{BODY}```\n", RECORDS),
        (f"Sure, here it is:\n\n```\n{HEADER}{BODY}```\n\nIt has 6 rows, as requested.\n", RECORDS),
        ("```\nage\n25\n26\n```", [[25], [26]]),
    ],
)
def test_code_fence_is_skipped(tmp_path, text, expected_rows):
    (tmp_path / "t.csv").write_text(text)
    assert to_rows(load_table(tmp_path / "t.csv").table) == expected_rows


@pytest.mark.parametrize(
    "record",
    [
        "Total Fitness,North,3,99.5",
        "Tổng công ty Sông Đà,South,218,50000",
        "Total,North,30,800",
        "Total,North,unknown,800",
        "Tong,,2,3",
        "C007,,,",
        "C007,West,unknown,unknown",
        ",West,n/a,-",
        ",,30,700",
        ",North,,",
        "C007,South,900,99000",
        "Max,West,30,700",
        "Average,North,36,1500",
    ],
)
def test_unusual_record_is_kept_at_either_end(load_text, record):
    for body in f"{record}\n{BODY}", f"{BODY}{record}\n":
        assert len(load_text(HEADER + body).table) == len(RECORDS) + 1


def test_repeated_large_value_is_not_a_total(load_text):
    assert len(load_text("a,b\n987654321.987,1\n0,0\n0.01,0\n0,0\n987654321.987,1\n").table) == 5


@pytest.mark.parametrize("total", ["Total,,999,99999", "Total,,,", "Tổng cộng,,0,0"])
def test_total_that_cannot_be_a_record_is_skipped_with_a_warning(load_text, total):
    loaded = load_text(f"{HEADER}{BODY}{total}\n")
    assert to_rows(loaded.table) == RECORDS
    assert "is not the sum" in loaded.warnings[0]


def test_last_customer_named_max_is_not_a_statistic(load_text):
    loaded = load_text(HEADER + BODY + "Max,West,2,100\nTotal,,220,9285.48\n")
    assert to_rows(loaded.table) == [*RECORDS, ["Max", "West", 2, 100]]


def test_grand_total_is_found_among_too_many_candidates(load_text, monkeypatch):
    monkeypatch.setattr("flowtool.io.structure.total_scan._MAX_CANDIDATE_COUNT", 3)
    assert len(load_text(HEADER + BODY.replace("C0", "Total C0") + ",,218,9185.48\n").table) == len(RECORDS)


def test_total_that_does_not_add_up_is_kept_until_overridden(load_text):
    text = HEADER + BODY + "Total,North,999,99999\n"
    (correction,) = [correction for correction in load_text(text).corrections if "total" in correction.message]
    assert correction.is_warning
    assert to_rows(load_text(text, **correction.overrides[0].params).table) == RECORDS


def test_nested_subtotals_and_repeated_headers_are_skipped_in_blocks_and_in_each_file(tmp_path):
    generator, lines, records = random.Random(0), ["name,amount"], []
    for region in range(3):
        region_start = len(records)
        for city in range(4):
            group = [[f"a\nb{len(records) + index}", generator.randrange(999)] for index in range(1 + city * 9)]
            records += group
            lines += [f'"{name}",{amount}' for name, amount in group]
            lines.append(f"City {city} Total,{sum(row[1] for row in group)}")
        lines += [f"Region {region} Total,{sum(row[1] for row in records[region_start:])}", lines[0]]
    lines += [f"Grand Total,{sum(row[1] for row in records)}", "", "Source: CRM"]
    for name in "a.csv", "b.csv":
        (tmp_path / name).write_text("\n".join(lines))
    assert assert_block_read_matches(tmp_path / "a.csv")[1] == records
    assert assert_block_read_matches(tmp_path)[1] == records * 2


def test_merged_number_counts_once_in_a_total(tmp_path):
    rows = [[], [None, "item", "fee"], [None, "a", 12.5], [None, "b"], [None, "c", 7.25], [None, "Total", 19.75]]
    path = write_workbook(tmp_path / "t.xlsx", {"Sheet": rows}, ["C3:C4"])
    assert to_rows(load_table(path).table) == [["a", 12.5], ["b", 12.5], ["c", 7.25]]


@pytest.mark.parametrize(
    ("name", "rows", "is_cover"),
    [
        ("Sheet1", [["Author", "Sales team"], ["Scope", "All branches"], ["Year", 2025]], True),
        ("Sheet1", [["Sheet", "Holds", "Owner"], ["Data", "Customers", "Sales"]], True),
        ("Hướng dẫn", [["Cột", "Nghĩa", "Độ dài"], ["a", "b", 1], ["c", "d", 2]], True),
        ("Sheet1", [["name", "age"], ["An", 25], ["Bình", 31]], False),
        ("Sheet1", [["a", "b", "c"], ["x", "y", "z"], ["p", "q", "r"]], False),
    ],
)
def test_cover_sheet_gives_way_to_a_table(tmp_path, name, rows, is_cover):
    path = write_workbook(tmp_path / "t.xlsx", {name: rows, "Data": [HEADER.strip().split(","), *RECORDS]})
    assert load_table(path).inferred_options["sheet"] == ("Data" if is_cover else name)


def generate_table_text(generator):
    """Return a table without totals or notes, of cells that invite coincidences, and its row count."""
    names = ["An", "Tong", "Cong", "Max", "Sum", "All", "Total Care", "Tổng công ty Sông Đà", "Nguyễn Văn Bình"]
    cell_generators = [
        lambda row: f"C{row:03}",
        lambda row: generator.choice(names),
        lambda row: generator.choice(["Low", "Average", "High", "unknown"]),
        lambda row: generator.randrange(3),
        lambda row: generator.randrange(-9, 10),
        lambda row: generator.randrange(1, 9) * 50_000,
        lambda row: round(generator.lognormvariate(3, 2), 2),
        lambda row: f"2024-03-{generator.randrange(1, 29):02}",
    ]
    columns, missing_fraction = generator.choices(cell_generators, k=generator.randint(2, 5)), generator.random() ** 2
    rows = [
        ["" if generator.random() < missing_fraction / 2 else str(column(row)) for column in columns]
        for row in range(generator.choice([3, 5, 8, 30, 90]))
    ]
    rows = [[f"name{chr(97 + index)}" for index in range(len(columns))], *filter(any, rows)]
    return "".join(",".join(row) + "\n" for row in rows), len(rows) - 1


def test_random_tables_keep_every_row(tmp_path):
    generator = random.Random(0)
    for _ in range(50):
        text, row_count = generate_table_text(generator)
        (tmp_path / "t.csv").write_text(text, "utf-8")
        assert len(load_table(tmp_path / "t.csv").table) == row_count, text


NORTH_SUMS, SOUTH_SUMS, ALL_SUMS = "92,5804.82\n", "126,3380.66\n", "218,9185.48\n"


@pytest.mark.parametrize(
    "body",
    [
        f"Region: North\n{NORTH}Region: South\n{SOUTH}",
        f"Miền Bắc\n{NORTH}Cộng,,{NORTH_SUMS}Miền Nam\n{SOUTH}Cộng,,{SOUTH_SUMS}",
        f"{NORTH}Page 1 of 2\n{HEADER}{SOUTH}Page 2 of 2\n",
        f"Số dư đầu kỳ,,,500\n{BODY}Cộng phát sinh,,{ALL_SUMS}Số dư cuối kỳ,,,9685.48\n",
        f"{NORTH}*,North,{NORTH_SUMS}{SOUTH}*,South,{SOUTH_SUMS}**,,{ALL_SUMS}",
        f"{NORTH},Result,{NORTH_SUMS}{SOUTH},Result,{SOUTH_SUMS}Overall Result,,{ALL_SUMS}",
        f"{NORTH}Subtotal,Sum,{NORTH_SUMS},Count,3,\n{SOUTH}Subtotal,Sum,{SOUTH_SUMS},Count,3,\n"
        f"Total,Sum,{ALL_SUMS},Count,6,\n",
    ],
    ids=["captions", "headings", "pages", "balances", "asterisks", "results", "counts"],
)
def test_rows_of_a_grouped_report_are_skipped(load_text, body):
    assert to_rows(load_text(HEADER + body).table) == RECORDS
    assert len(load_text(HEADER + body, totals="keep", text_rows="keep").table) == body.count("\n")


@pytest.mark.parametrize(
    "body",
    [f"C000\n{BODY}", f"{NORTH}Guest\n{SOUTH}", f"Opening balance,North,1,500\n{BODY}", f"{BODY}*,South,2,50\n"],
)
def test_records_that_resemble_headings_are_kept(load_text, body):
    assert len(load_text(HEADER + body).table) == 7


def test_long_sparse_table_is_scanned_only_for_plausible_grand_total(load_text, monkeypatch):
    monkeypatch.setattr("flowtool.io.structure.skipped_rows._MIN_LONG_TABLE_ROWS", 50)
    rows = [[f"C{row}", *(100 + row + column if row % 5 == column else "" for column in range(5))] for row in range(99)]
    text = "Customer,A,B,C,D,E\n" + "".join(",".join(map(str, row)) + "\n" for row in rows)
    totals = [str(sum(row[column] or 0 for row in rows)) for column in range(1, 6)]
    assert len(load_text(text + ",".join(["Company", *totals]) + "\n").table) == len(rows)
    monkeypatch.delattr("flowtool.io.structure.skipped_rows.scan_rows")
    assert len(load_text(text + "C99,900,900,,,\n").table) == len(rows) + 1
