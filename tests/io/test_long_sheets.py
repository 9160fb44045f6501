"""The fast path for long worksheets gives what calamine alone gives."""

import zipfile
from datetime import date, datetime, time, timedelta
from pathlib import Path

import pytest
import xlsxwriter
from python_calamine import CalamineWorkbook

import flowtool
from flowtool.io.api import read_path
from flowtool.io.excel import encoded_sheet
from flowtool.io.excel.encoded_sheet import try_read_encoded_sheet
from flowtool.utils.parallel import ignore_progress
from tests.tables import to_rows

CELLS = [1.5, -2, 1e-20, "a & <b>", " ", "Hà\nNội", "_x000D_", "'=1", True, None, "=1/0", "=1+1", "12", "NA"]
TIMES = {
    "yyyy-mm-dd": date(2024, 3, 1),
    "yyyy-mm-dd hh:mm": datetime(2024, 3, 1, 9, 30),
    "hh:mm": time(9, 30),
    "[h]:mm": timedelta(hours=36),
    "0.00%": 0.25,
}


def write_workbook(path, **options):
    header = ["mixed", "time", "amount", "label"]
    with xlsxwriter.Workbook(path, options) as workbook:
        sheet = workbook.add_worksheet("data")
        formats = [(value, workbook.add_format({"num_format": text})) for text, value in TIMES.items()]
        sheet.write_row(2, 1, header)
        for row in range(3, 1200):
            if row == 700:
                sheet.write_row(row, 1, header)
            elif row != 90:
                sheet.write(row, 1, CELLS[row % len(CELLS)], formats[-1][1])
                sheet.write(row, 2, *formats[row % len(formats)])
                sheet.write_row(row, 3, [row / 8, f"label {row % 1100}"])
        sheet.write_row(1200, 1, ["Total", None, sum(row / 8 for row in range(3, 1200) if row not in (90, 700))])
    return path


@pytest.fixture
def load_both_ways(monkeypatch):
    def load(path):
        outcomes = []
        for min_bytes in 2**40, 0:
            monkeypatch.setattr(encoded_sheet, "MIN_XML_BYTES", min_bytes)
            try:
                result = read_path(path, "excel", {})
                outcomes.append((result.table.schema, to_rows(result.table), result.notes, result.warnings))
            except flowtool.FlowtoolError as error:
                outcomes.append(str(error))
        return outcomes

    monkeypatch.setattr(encoded_sheet, "_BLOCK_BYTES", 20_000)
    return load


@pytest.mark.parametrize("options", [{}, {"constant_memory": True, "date_1904": True}])
def test_every_kind_of_cell_matches_calamine(tmp_path, load_both_ways, options):
    path = write_workbook(tmp_path / "t.xlsx", **options)
    expected, actual = load_both_ways(path)
    assert actual == expected
    sheet = try_read_encoded_sheet(path, "data", False, ignore_progress, ignore_progress)
    expected_sheet = CalamineWorkbook.from_path(path).get_sheet_by_name("data", load_merged_cells=False)
    assert (sheet.start, sheet.height, sheet.width) == (expected_sheet.start, expected_sheet.height, 4)
    assert repr(list(sheet.iter_rows())) == repr(list(expected_sheet.iter_rows(empty_as_none=True)))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b'<c r="D9">', b"<c>"),
        (b'<c r="D9">', b'<c r="D8">'),
        (b'<c r="D9">', b'<!-- <c r="A1"> --><c r="D9">'),
        (b"<v>1.125</v>", b"<v>x</v>"),
        (b"</sheetData>", b""),
    ],
)
def test_unusual_markup_falls_back_to_calamine(tmp_path, load_both_ways, old, new):
    path = tmp_path / "edited.xlsx"
    with zipfile.ZipFile(write_workbook(tmp_path / "t.xlsx")) as source, zipfile.ZipFile(path, "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(old, new))
    expected, actual = load_both_ways(path)
    assert actual == expected
    assert try_read_encoded_sheet(path, "data", False, ignore_progress, ignore_progress) is None


def test_stored_workbooks_match_calamine(load_both_ways):
    paths = sorted(Path(__file__).parent.glob("*cases/**/*.xlsx"))
    assert paths
    for path in paths:
        expected, actual = load_both_ways(path)
        assert actual == expected, path.name


def test_sparse_sheet_is_refused_before_it_is_allocated(tmp_path, load_both_ways):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write("A1", "a")
        sheet.write("XFD1048576", 1)
    expected, actual = load_both_ways(tmp_path / "t.xlsx")
    assert actual == expected
    assert "memory" in actual
