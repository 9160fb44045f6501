"""Distribute a report over the sheets of a workbook."""

import math
import re
from typing import Any, BinaryIO

from flowtool.io.excel.write import WorkbookWriter
from flowtool.language import tr, tr_context
from flowtool.report.document import Paragraph, Preformatted, Report, ReportBlock, Section, SegmentCards
from flowtool.report.workbook.native_charts import NativeChartFactory
from flowtool.report.workbook.sheet_writer import HEADER_STYLE, SheetWriter
from flowtool.utils.parallel import ProgressCallback

_MAX_SHEET_NAME_LENGTH = 31
"""In UTF-16 code units."""


def write_workbook(report: Report, file: BinaryIO, progress_callback: ProgressCallback) -> None:
    writer, taken_names = WorkbookWriter(), {"history"}  # Excel reserves this name
    workbook = writer.workbook
    workbook.set_properties({"title": report.title})
    summary_name = make_sheet_name(tr("Summary"), taken_names)
    charts = NativeChartFactory(workbook, make_sheet_name(tr("Chart data"), taken_names))
    summary_blocks, sections = _distribute_blocks(report)
    summary = SheetWriter(workbook, summary_name, charts)
    summary.write_blocks(report.title, [*summary_blocks, Paragraph(tr("Contents"), "caption")], "title")
    for section in sections:
        progress_callback()
        name = make_sheet_name(section.title, taken_names)
        section_sheet = SheetWriter(workbook, name, charts)
        section_sheet.write_blocks(section.title, section.blocks)
        section_sheet.set_page_layout()
        summary.write_sheet_link(section.title, name)
    header_format = workbook.add_format(HEADER_STYLE)
    for rows in report.row_sheets:
        if rows.header:
            name = make_sheet_name(tr_context("sheet", "Rows"), taken_names)
            sheet = writer.add_table_sheet(rows.table, name, rows.header, header_format)
            sheet.autofilter(0, 0, len(rows.table), len(rows.header) - 1)
            summary.write_sheet_link(name, name)
    summary.set_page_layout()
    if charts.columns:
        _write_chart_data(workbook.add_worksheet(charts.sheet_name), charts, header_format)
    writer.save(file, progress_callback)


def _distribute_blocks(report: Report) -> tuple[list[ReportBlock], list[Section]]:
    """Return the blocks of the summary sheet, and a section for each other sheet."""
    findings = [report.headline, report.summary]
    sections, details = [], list[ReportBlock]()
    for section in report.sections:
        blocks: list[ReportBlock] = []
        for block in section.blocks:
            if isinstance(block, Preformatted) and block.collapsed_title:
                details += [Paragraph(section.title, "caption"), block]
                continue
            blocks.append(block)
            if isinstance(block, Paragraph) and block.style == "finding":
                findings.append(f"{section.title}: {block.text}")
        sections.append(Section(section.title, blocks))
    summary_blocks: list[ReportBlock] = [Paragraph(report.byline, "note"), *(Paragraph(f, "finding") for f in findings)]
    if report.summary and any(isinstance(block, SegmentCards) for block in sections[0].blocks):
        summary_blocks += sections.pop(0).blocks
    return summary_blocks, [section for section in (*sections, Section(tr("Statistics"), details)) if section.blocks]


def make_sheet_name(title: str, taken_names: set[str]) -> str:
    """Return a name like `title` that Excel accepts, and add its lowercase form to `taken_names`."""
    base_name, number = " ".join(re.sub(r"[\[\]:*?/\\!\x00-\x1f\ufffe\uffff]", " ", title).split()), 1
    while True:
        suffix = f" {number}" if number > 1 else ""
        encoded = base_name.encode("utf-16-le", "replace")[: 2 * (_MAX_SHEET_NAME_LENGTH - len(suffix))]
        name = (encoded.decode("utf-16-le", "ignore").strip("' ") or "_") + suffix
        if name.lower() not in taken_names:
            taken_names.add(name.lower())
            return name
        number += 1


def _write_chart_data(sheet: Any, charts: NativeChartFactory, header_format: Any) -> None:
    sheet.set_column(0, len(charts.columns) - 1, 22)
    sheet.freeze_panes(1, 0)
    for column, values in enumerate(charts.columns):
        for row, value in enumerate(values):
            if isinstance(value, str):
                sheet.write_string(row, column, value, None if row else header_format)
            elif math.isfinite(value):
                sheet.write_number(row, column, value)
