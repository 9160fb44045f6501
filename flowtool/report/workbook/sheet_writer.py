"""Write a report's blocks down one worksheet."""

import math
import re
import textwrap
from collections.abc import Sequence
from dataclasses import replace
from io import BytesIO
from typing import Any

import numpy as np
from markupsafe import Markup

from flowtool.charts import LIGHT_STYLE
from flowtool.charts.segments import get_heatmap_color
from flowtool.charts.style import blend_colors
from flowtool.data import format_percent
from flowtool.data.value_formatting import MILLISECONDS_PER_DAY
from flowtool.language import localize_number, tr
from flowtool.parsing.dates import EXCEL_EPOCH
from flowtool.report.document import (
    Cell,
    Figure,
    Metrics,
    NativeChart,
    Paragraph,
    Preformatted,
    RawHtml,
    ReportBlock,
    ReportTable,
    SegmentCards,
    Steps,
)
from flowtool.report.workbook.native_charts import NativeChartFactory, compute_chart_height

HEADER_STYLE = {"bold": True, "font_color": "#FFFFFF", "bg_color": "#2F3B52", "valign": "vcenter"}
_TEXT_STYLES: dict[str, dict[str, Any]] = {
    "title": {"bold": True, "font_size": 20},
    "heading": {"bold": True, "font_size": 15},
    "finding": {"font_size": 12},
    "caption": {"bold": True, "font_size": 12},
    "note": {"font_color": LIGHT_STYLE.muted_text, "font_size": 10},
    "quote": {"italic": True},
    "strong": {"bold": True},
    "muted": {"font_color": LIGHT_STYLE.muted_text},
    "italic": {"italic": True, "font_color": LIGHT_STYLE.muted_text},
}
_MIN_COLUMN_WIDTH, _MAX_COLUMN_WIDTH, _MAX_HEADER_WIDTH, _MIN_SHEET_WIDTH = 11, 48, 20, 124
"""In characters."""
_ROW_PIXELS, _CHARACTER_PIXELS = 21, 7
_MAX_SINGLE_PAGE_ROWS = 120
_MAX_ROW_POINTS = 409
_FONT_SIZE = 11


class SheetWriter:
    def __init__(self, workbook: Any, name: str, chart_factory: NativeChartFactory) -> None:
        self._workbook, self._chart_factory = workbook, chart_factory
        self._formats: dict[str, Any] = {}
        self._row, self._widths = 0, [_MIN_SHEET_WIDTH]
        self.sheet = workbook.add_worksheet(name)
        self.sheet.hide_gridlines(2)

    def set_page_layout(self) -> None:
        """Print the finished sheet one page wide, and on one page if it stays legible, so that no chart is cut."""
        if self._row * _ROW_PIXELS < 0.8 * sum(self._widths) * _CHARACTER_PIXELS:
            self.sheet.set_landscape()
        self.sheet.set_paper(9)  # A4
        self.sheet.fit_to_pages(1, int(self._row <= _MAX_SINGLE_PAGE_ROWS))
        self.sheet.set_footer("&R&P / &N")  # not translated

    def _get_format(self, **properties: Any) -> Any:
        if (key := repr(properties)) not in self._formats:
            self._formats[key] = self._workbook.add_format({"font_color": LIGHT_STYLE.text, **properties})
        return self._formats[key]

    def write_blocks(self, title: str, blocks: Sequence[ReportBlock], title_style: str = "heading") -> None:
        blocks = [converted for block in blocks for converted in _convert_to_tables(block)]
        self._set_column_widths([block for block in blocks if isinstance(block, ReportTable)])
        self.write_text(title, title_style)
        for block in blocks:
            match block:
                case Paragraph():
                    self._row += block.style == "caption"
                    self.write_text(block.text, block.style)
                case ReportTable():
                    self._write_table(block)
                case Preformatted():
                    self._write_preformatted(block)
                case NativeChart():
                    chart = self._chart_factory.create_chart(block)
                    self.sheet.insert_chart(self._reserve_rows(compute_chart_height(block)), 0, chart)
                case Figure():
                    self._row += 1
                    self.write_text(block.title, "caption")
                    self.write_text(block.caption, "note")
                    image = block.images[0]
                    options = {"image_data": BytesIO(image.png), "description": block.title}
                    self.sheet.insert_image(self._reserve_rows(image.height), 0, "chart.png", options)

    def _set_column_widths(self, tables: Sequence[ReportTable]) -> None:
        widths: dict[int, int] = {}
        for table in tables:
            for index, header in enumerate(table.header):
                lengths = (len(row[index].text) + 4 * (row[index].value is not None) for row in table.rows)
                length = max([min(len(header.text), _MAX_HEADER_WIDTH), *lengths]) + 3
                widths[index] = min(max(widths.get(index, _MIN_COLUMN_WIDTH), length), _MAX_COLUMN_WIDTH)
        self._widths = list(widths.values())
        if (remainder := _MIN_SHEET_WIDTH - sum(self._widths)) > 0:
            self._widths.append(remainder)
        for index, width in enumerate(self._widths):
            self.sheet.set_column(index, index, width)

    def _reserve_rows(self, pixels: int) -> int:
        start = self._row + 1
        self._row = start + math.ceil(pixels / _ROW_PIXELS)
        # LibreOffice refits rows of the default height, which would distort an image.
        for row in range(start, self._row):
            self.sheet.set_row_pixels(row, _ROW_PIXELS)
        return start

    def _fit_row(self, line_count: int, font_size: float = _FONT_SIZE) -> None:
        """Set the height of the current row, which Excel does not fit to merged cells."""
        self.sheet.set_row(self._row, min(line_count * font_size * 1.36 + 5, _MAX_ROW_POINTS))

    def write_text(self, text: str, style: str) -> None:
        if not text:
            return
        properties = _TEXT_STYLES.get(style, {})
        cell_format = self._get_format(text_wrap=True, valign="vcenter", **properties)
        column_count = int(np.searchsorted(np.cumsum(self._widths), _MIN_SHEET_WIDTH)) + 1
        if column_count > 1:
            self.sheet.merge_range(self._row, 0, self._row, column_count - 1, "", cell_format)
        self.sheet.write_string(self._row, 0, text, cell_format)
        font_size = properties.get("font_size", _FONT_SIZE)
        self._fit_row(_count_lines(text, sum(self._widths[:column_count]) * _FONT_SIZE / font_size), font_size)
        self._row += 1

    def write_sheet_link(self, title: str, sheet_name: str) -> None:
        url = "internal:'{}'!A1".format(sheet_name.replace("'", "''"))  # not translated
        self.sheet.write_url(self._row, 0, url, string=title)
        self._row += 1

    def _write_preformatted(self, block: Preformatted) -> None:
        cell_format = self._get_format(font_name="Courier New", font_size=9)  # not translated
        for line in block.split_lines():
            self._row += 1
            self.sheet.write_string(self._row, 0, line, cell_format)
        self._row += 2

    def _write_table(self, table: ReportTable) -> None:
        numeric_columns, self._row = table.numeric_columns, self._row + 1
        for is_header, row in ((True, table.header), *((False, row) for row in table.rows)):
            for index, cell in enumerate(row):
                alignment = "right" if index in numeric_columns else "left"
                properties: dict[str, Any] = {"align": alignment, "valign": "vcenter", "text_wrap": True}
                properties["indent"] = int(alignment == "left")
                if is_header:
                    properties |= HEADER_STYLE | ({"bottom": 5, "bottom_color": cell.color} if cell.color else {})
                else:
                    properties |= {"bottom": 1, "bottom_color": LIGHT_STYLE.grid} | _TEXT_STYLES.get(cell.style, {})
                    if cell.z_score is not None:
                        properties["bg_color"] = get_heatmap_color(cell.z_score)
                    elif cell.color:
                        properties["bg_color"] = blend_colors(cell.color, LIGHT_STYLE.background, 0.22)
                self._write_cell(index, cell, properties)
            self._fit_row(max(map(_count_lines, (cell.text for cell in row), self._widths, strict=False)))
            self._row += 1
        self._row += 1

    def _write_cell(self, column: int, cell: Cell, properties: dict[str, Any]) -> None:
        if cell.value is not None and math.isfinite(cell.value):
            value, number_format = _convert_number(cell.value, cell.text)
            self.sheet.write_number(self._row, column, value, self._get_format(num_format=number_format, **properties))
        elif cell.text:
            self.sheet.write_string(self._row, column, cell.text, self._get_format(**properties))
        else:
            self.sheet.write_blank(self._row, column, None, self._get_format(**properties))


def _count_lines(text: str, width: float) -> int:
    return sum(len(textwrap.wrap(line, max(1, int(width) - 3))) or 1 for line in text.split("\n"))


def _convert_number(value: float, text: str) -> tuple[float, str]:
    """Return the value to store, and a number format that displays it like `text`."""
    text = localize_number(text)  # the conversion is its own inverse, and Excel's format codes are in English
    if re.fullmatch(r"\d{4}-\d\d-\d\d( \d\d:\d\d)?", text):
        days = (value - int(EXCEL_EPOCH.astype("datetime64[ms]").astype(np.int64))) / MILLISECONDS_PER_DAY
        return days, "yyyy-mm-dd hh:mm" if " " in text else "yyyy-mm-dd"  # not translated
    if ":" in text:
        return value, "[h]:mm:ss"  # not translated
    if re.search(r"\de[-+]\d", text):
        return value, "0.00E+00"
    if text.endswith(("M", "B", "T")):
        return value, "#,##0"
    decimal_count = len(match[1]) if (match := re.search(r"\.(\d+)", text)) else int(text.startswith(("<", ">")))
    return value, ("#,##0" if "," in text else "0") + f".{'0' * decimal_count}".rstrip(".") + "%" * ("%" in text)


def _convert_to_tables(block: ReportBlock) -> list[ReportBlock]:
    """Return `block` as the tables and paragraphs that a sheet shows."""
    match block:
        case ReportTable() if block.detail_title:
            return [_expand_details(block)]
        case Metrics():
            rows = [(metric.name, metric.value, Cell(metric.hint, style="muted")) for metric in block.items]
            return [ReportTable.from_rows([tr("Score"), tr("Value"), tr("Interpretation")], rows)]
        case Steps():
            step_rows = [
                (
                    Cell(f"{number}. {step.title}", style="strong"),
                    step.description,
                    "\n".join(f"{label}: {value}" for label, value in step.settings),
                )
                for number, step in enumerate(block.items, 1)
            ]
            return [ReportTable.from_rows([tr("Step"), tr("Description"), tr("Settings")], step_rows)]
        case SegmentCards():
            return [_convert_cards(block)]
        case RawHtml():
            return [Paragraph(Markup(block.markup).striptags())]
    return [block]


def _expand_details(table: ReportTable) -> ReportTable:
    indices = {index for row in table.rows for index, cell in enumerate(row) if cell.detail}

    def expand_row(row: Sequence[Cell], default: Cell) -> tuple[Cell, ...]:
        pairs = ((cell, replace(cell.detail or default, style="muted")) for cell in row)
        return tuple(cell for index, pair in enumerate(pairs) for cell in pair[: 1 + (index in indices)])

    rows = tuple(expand_row(row, Cell("")) for row in table.rows)
    return ReportTable(expand_row(table.header, Cell(table.detail_title)), rows)


def _convert_cards(block: SegmentCards) -> ReportTable:
    """Return a row for each card. The heat map has the cards' other figures."""
    cards = block.cards
    columns: list[tuple[str, Sequence[Cell | str | int]]] = [
        (tr("Segment"), [Cell(card.name, style="strong", color=card.color) for card in cards]),
        (tr("Suggested name"), [card.suggested_name for card in cards]),
        (tr("Rows"), [card.row_count for card in cards]),
        (tr("Share"), [Cell(format_percent(card.proportion), card.proportion) for card in cards]),
        *(
            (lines[0].title, [line.value for line in lines])
            for lines in zip(*(card.measures for card in cards), strict=True)
        ),
        (tr("Description"), [card.description for card in cards]),
        (tr("A typical member"), [_format_member(card.member_caption, card.member_values) for card in cards]),
    ]
    header, values = zip(*(column for column in columns if any(cell != "" for cell in column[1])), strict=True)
    return ReportTable.from_rows(header, list(zip(*values, strict=True)))


def _format_member(caption: str, values: Sequence[str]) -> str:
    return ("" if caption == tr("A typical member") else f"{caption}: ") + ", ".join(values)
