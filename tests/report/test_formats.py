"""Reports as workbooks and PDF files."""

import re
import tempfile
import unicodedata
from dataclasses import dataclass
from datetime import date
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pypdf
import pytest

import flowtool
from flowtool import FlowtoolWarning, language, node
from flowtool.engine import register_output_type
from flowtool.report import Cell, NativeChart, ReportTable, Series, write_report
from flowtool.report.workbook.sheets import make_sheet_name
from tests.report.reading import EXTENSIONS, read_report_text, read_sheets, read_xml_members, stub_chart_images
from tests.tables import make_table

SPECIAL_TEXTS = "=1+1", "{=SUM(A1)}", "Sale!A1", "<b>&amp;</b>", "mailto:a"


@dataclass(frozen=True)
class TabularResult:
    title: str
    names: tuple[str, ...]


def add_tabular_result(result, contents):
    table = ReportTable.from_rows(["Name", "Count", "Rate"], [[n, 1234, Cell("12.5%", 0.125)] for n in result.names])
    series = Series(result.title, result.names, [1.0] * len(result.names))
    contents.add_section(result.title, table, NativeChart("column", result.title, [series]), result.title)


register_output_type(TabularResult, add_to_report=add_tabular_result)


@pytest.fixture(autouse=True)
def skip_chart_images(monkeypatch):
    stub_chart_images(monkeypatch)


@pytest.fixture(scope="module")
def table():
    groups = np.arange(120) % 2
    return make_table(
        customer_id=[f"{row:05}" for row in range(120)],
        income=1e7 + 2e7 * groups + np.arange(120),
        joined=pd.to_datetime(np.where(groups, "2024-03-01", "2020-01-01")),
        town=np.where(groups, "Huế", "Đà Nẵng").tolist(),
        churn=np.where(np.arange(120) % 6 < 4, np.where(groups, "yes", "no"), "no").tolist(),
    )


@pytest.fixture(scope="module")
def clustering(table):
    roles = {"customer_id": "id", "churn": "class", "joined": "feature"}
    return node("kmeans", k=2, columns=["income", "joined", "town"])(
        data=node("edit-columns", roles=roles)(data=table).data
    )


@pytest.fixture(scope="module")
def outputs(table, clustering):
    labeled = node("edit-columns", roles={"customer_id": "id", "churn": "class"})(data=table).data
    tree = node("decision-tree")(data=labeled).model
    return [
        clustering.model.apply(table),
        node("migration")(before=clustering.data, after=clustering.data).chart,
        tree,
        node("cross-validate", folds=3)(model=tree).scores,
        node("association-rules", columns=["town", "churn"])(data=labeled).chart,
        node("select-attributes")(data=labeled).chart,
        node("choose-k", k_max=3)(data=labeled).chart,
    ]


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_every_kind_of_result_is_in_every_format(outputs, extension, tmp_path):
    path = tmp_path / f"report{extension}"
    assert write_report(path, outputs) == []
    text = read_report_text(path)
    titles = "Suggested name", "How the segments differ", "Coverage", "Davies-Bouldin", "Predicting churn", "Curves"
    titles += "Confusion", "Importance", "Number of Leaves", "Association Rules", "Refitting is not due", "Ranking"
    assert [title for title in (*titles, "Choose K", "Before → after", "town=Huế") if title not in text] == []


def test_workbook_has_numbers_and_native_charts_but_no_rows(clustering, tmp_path):
    node("save-report", path=tmp_path / "report.xlsx")(data=clustering.data)
    sheets, members = read_sheets(tmp_path / "report.xlsx"), read_xml_members(tmp_path / "report.xlsx")
    assert list(sheets)[:3] == ["Summary", "How the segments differ", "Rules"] and "Rows" not in sheets
    assert [row[2:4] for row in sheets["Summary"] if row[0] in ("cluster0", "cluster1")] == [[60, 0.5]] * 2
    profiles = {row[0]: row[1:3] for row in sheets["How the segments differ"]}
    assert sorted(profiles["income"]) == pytest.approx([10_000_059, 30_000_060])
    assert sorted(profiles["joined"]) == [date(2020, 1, 1), date(2024, 3, 1)]
    assert "<c:barChart>" in members["xl/charts/chart1.xml"] and "<c:v>0.5</c:v>" in members["xl/charts/chart1.xml"]


def test_rows_on_request_keep_leading_zeros(clustering, tmp_path):
    path = tmp_path / "report.xlsx"
    with pytest.warns(FlowtoolWarning, match='The rows omit "customer_id"'):
        node("save-report", path=path, include_rows=True)(data=clustering.data)
    assert read_sheets(path)["Rows"][0] == ["income", "joined", "town", "churn", "cluster"]
    node("save-report", path=path, include_rows=True, ids=True)(data=clustering.data)
    rows = read_sheets(path)["Rows"]
    assert len(rows) == 121 and rows[2][:4] == ["00001", 30_000_001, date(2024, 3, 1), "Huế"]
    with pytest.warns(FlowtoolWarning, match="Only a workbook"):
        node("save-report", path=tmp_path / "report.html", include_rows=True)(data=clustering.data)


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_special_text_stays_text(extension, tmp_path):
    results = [TabularResult(text, SPECIAL_TEXTS) for text in SPECIAL_TEXTS]
    write_report(path := tmp_path / f"report{extension}", results, title=SPECIAL_TEXTS[0])
    assert all(text in read_report_text(path) for text in SPECIAL_TEXTS)
    if extension == ".xlsx":
        assert ["=1+1", 1234, 0.125] in [row[:3] for row in read_sheets(path)["Sale A1"]]
        for content in read_xml_members(path).values():
            assert ElementTree.fromstring(content) is not None and not re.search("<f[ >]", content)
            assert all(formula.startswith("'Chart data'!") for formula in re.findall("<c:f>(.*?)<", content))


def test_sheet_names_are_valid_and_distinct():
    taken_names = {"history"}
    titles = "History", "'a/b:[c]?'", "*", "x" * 40, "X" * 50, "😀" * 20
    expected = ["History 2", "a b c", "_", "x" * 31, "X" * 29 + " 2", "😀" * 15]
    assert [make_sheet_name(title, taken_names) for title in titles] == expected


def test_pdf_embeds_vietnamese_and_repeats_the_header_of_a_long_table(tmp_path):
    name = "Nguyễn Thị Phượng"
    result = TabularResult(name, (unicodedata.normalize("NFD", name), "word " * 3000, *map(str, range(100))))
    language.use("vi")
    try:
        assert write_report(tmp_path / "report.pdf", [result]) == []
    finally:
        language.use("en")
    pages = pypdf.PdfReader(tmp_path / "report.pdf").pages
    assert len(pages) > 2 and all("Rate" in page.extract_text() for page in pages[:-1])
    assert pages[0].extract_text().count(name) == 2 and "Báo cáo" in pages[0].extract_text()
    assert b"/FontFile2" in (tmp_path / "report.pdf").read_bytes()


def test_pdf_warns_of_missing_glyphs(tmp_path):
    (warning,) = write_report(tmp_path / "report.pdf", [], title="顧客")
    assert "客 顧" in warning


def test_workbooks_need_no_temporary_directory(table, clustering, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    flowtool.save(table, tmp_path / "rows.xlsx")
    write_report(tmp_path / "report.xlsx", [clustering.data], include_rows=True, show_ids=True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["report.xlsx", "rows.xlsx"]
    assert len(flowtool.load(tmp_path / "rows.xlsx")) == 120
