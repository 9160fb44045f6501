"""Read reports back."""

import html
import io
import re
import zipfile

import pypdf
from PIL import Image
from python_calamine import CalamineWorkbook

from flowtool.report import chart_images
from flowtool.report.document import ChartImage

EXTENSIONS = ".html", ".xlsx", ".pdf"


def stub_chart_images(monkeypatch):
    """Skip the drawing of charts, since text in an image cannot be searched."""
    Image.new("RGB", (8, 8)).save(buffer := io.BytesIO(), "png")
    monkeypatch.setattr(chart_images, "render_chart_images", lambda *_: [ChartImage(buffer.getvalue(), 800, 80)])


def read_xml_members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist() if name.endswith(".xml")}


def read_sheets(path):
    with CalamineWorkbook.from_path(path) as workbook:
        return {
            name: workbook.get_sheet_by_name(name, load_merged_cells=False).to_python() for name in workbook.sheet_names
        }


def read_report_text(path):
    """Return all text of a report, which for a workbook includes the charts' caches and the sheets' names."""
    if path.suffix == ".pdf":
        return re.sub(r"\s+", " ", " ".join(page.extract_text() for page in pypdf.PdfReader(path).pages))
    return html.unescape(
        " ".join(read_xml_members(path).values()) if path.suffix == ".xlsx" else path.read_text("utf-8")
    )
