"""Lay out a report's blocks on A4 pages."""

import threading
from collections.abc import Iterator
from io import BytesIO
from itertools import batched, groupby
from typing import Any, BinaryIO

from markupsafe import Markup
from reportlab import platypus
from reportlab.lib.pagesizes import A4

from flowtool import language
from flowtool.charts import LIGHT_STYLE
from flowtool.charts.segments import get_heatmap_color
from flowtool.data import normalize_nfc, truncate_text
from flowtool.language import tr
from flowtool.report import document
from flowtool.report.document import Cell, Report, ReportBlock, ReportTable
from flowtool.report.flow_diagram import FlowDiagram
from flowtool.report.pdf import text as pdf_text
from flowtool.report.pdf.graphics import NO_PADDING, build_cards, build_flow_diagram
from flowtool.report.pdf.text import format_span, has_glyph, make_paragraph, measure_text
from flowtool.utils.parallel import ProgressCallback

_MARGIN, _FRAME_PADDING = 38, 6
_WIDTH, _HEIGHT = (length - 2 * (_MARGIN + _FRAME_PADDING) for length in A4)
_TABLE_FONT_SIZE, _CELL_PADDING = 7.5, 4
_MAX_TABLE_COLUMNS = 6
_MAX_UNSPLIT_CELL_LENGTH = 300
_MIN_SECTION_HEIGHT = 130
_MIN_CODE_SIZE, _MAX_CODE_SIZE = 5.5, 7.5
_PARAGRAPH_STYLES = {
    "body": (8.5, ""),
    "finding": (10, ""),
    "caption": (9, "strong"),
    "note": (7.5, "muted"),
    "quote": (8.5, "italic"),
}
_build_lock = threading.Lock()  # ReportLab's fonts are shared, and their subsetting is not thread-safe


def write_pdf(report: Report, file: BinaryIO, progress_callback: ProgressCallback) -> list[str]:
    """Write `report` to `file`, and return warnings."""
    characters: set[str] = set()

    def normalize_text(text: str) -> str:
        characters.update(text := normalize_nfc(text.encode(errors="replace").decode()))
        return text

    report = document.map_texts(report, normalize_text)

    def draw_footer(canvas: Any, template: Any) -> None:
        canvas.setFont(pdf_text.REGULAR, 7)
        canvas.setFillColor(LIGHT_STYLE.muted_text)
        canvas.drawString(_MARGIN + _FRAME_PADDING, _MARGIN - 14, truncate_text(report.title, 80))
        canvas.drawRightString(_MARGIN + _FRAME_PADDING + _WIDTH, _MARGIN - 14, str(template.page))

    def finish_flowable(flowable: Any) -> None:
        progress_callback()
        if title := getattr(flowable, "outline_title", ""):
            template.canv.bookmarkHorizontalAbsolute(key := str(id(flowable)), template.frame._y + 40)
            template.canv.addOutlineEntry(title, key)

    with _build_lock:
        pdf_text.register_fonts()
        margins = {f"{side}Margin": _MARGIN for side in ("left", "right", "top", "bottom")}
        template = platypus.SimpleDocTemplate(
            file,
            pagesize=A4,
            title=report.title,
            author="",
            creator="flowtool",
            lang=language.get_language(),
            **margins,
        )
        template.afterFlowable = finish_flowable
        template.build(list(_generate_story(report, progress_callback)), draw_footer, draw_footer)
    if missing := sorted(character for character in characters if character.isalnum() and not has_glyph(character)):
        message = tr(
            "The PDF's font lacks some characters, such as {characters}. Save the report as .html or .xlsx.",
            characters=" ".join(missing[:5]),
        )
        return [message]
    return []


def _generate_story(report: Report, progress_callback: ProgressCallback) -> Iterator[platypus.Flowable]:
    yield make_paragraph(format_span(report.byline, "muted"), 8)
    yield make_paragraph(format_span(report.title, "strong"), 19, spaceBefore=2, spaceAfter=6)
    for text, style in (report.headline, "strong"), (report.summary, ""):
        if text:
            yield make_paragraph(format_span(text, style), 10, spaceAfter=4)
    for section in report.sections:
        flowables = []
        for block in section.blocks:
            progress_callback()
            flowables += _build_flowables(block)
        heading = make_paragraph(format_span(section.title, "strong"), 12.5, spaceBefore=16)
        heading.outline_title = section.title
        rule = platypus.HRFlowable("100%", 0.5, color=pdf_text.BORDER_COLOR, spaceBefore=3, spaceAfter=7)
        # A heading stays on the page of its first image, or of the start of its text.
        first_height = next(filter(None, (getattr(item, "figure_height", 0) for item in flowables[:2])), 0)
        yield from (
            platypus.CondPageBreak(max(_MIN_SECTION_HEIGHT, min(first_height + 110, _HEIGHT - 1))),
            heading,
            rule,
            *flowables,
        )


def _build_flowables(block: ReportBlock) -> list[platypus.Flowable]:
    match block:
        case document.Paragraph():
            size, style = _PARAGRAPH_STYLES[block.style]
            return [make_paragraph(format_span(block.text, style), size, spaceBefore=4, spaceAfter=4)]
        case document.RawHtml():
            return _build_flowables(document.Paragraph(Markup(block.markup).striptags()))
        case document.Preformatted() if not block.collapsed_title:
            return _build_preformatted(block.split_lines())
        case ReportTable():
            return list(map(_build_table, block.split_columns(_MAX_TABLE_COLUMNS)))
        case document.Figure():
            return [_build_figure(block)]
        case document.Metrics():
            return [_build_metrics(block)] if block.items else []
        case document.SegmentCards():
            return [*build_cards(block, _WIDTH), *_build_flowables(document.Paragraph(block.note, "note"))]
        case FlowDiagram():
            diagram = build_flow_diagram(block, _WIDTH, _HEIGHT - 100)
            diagram.__dict__["figure_height"] = diagram.height
            return [diagram, platypus.Spacer(0, 6)]
        case document.Steps():
            return list(_generate_steps(block))
    return []


def _build_figure(figure: document.Figure) -> platypus.Flowable:
    image = figure.images[0]
    scale = min(_WIDTH / image.width, (_HEIGHT - 100) / image.height)
    title = format_span(figure.title + "." * bool(figure.caption), "strong")
    caption = make_paragraph(f"{title} {format_span(figure.caption, 'muted')}", 8, spaceBefore=8, spaceAfter=2)
    picture = platypus.Image(BytesIO(image.png), scale * image.width, scale * image.height)
    group = platypus.KeepTogether([caption, picture])
    group.figure_height = picture.drawHeight
    return group


def _build_metrics(metrics: document.Metrics) -> platypus.Table:
    cells = [
        [
            make_paragraph(format_span(metric.name), 8),
            make_paragraph(format_span(metric.value.text, "strong"), 14),
            make_paragraph(format_span(metric.hint, "muted"), 7),
        ]
        for metric in metrics.items
    ]
    column_count = 3 if len(cells) > 4 else len(cells)
    rows = [[*row, *[""] * (column_count - len(row))] for row in batched(cells, column_count, strict=False)]
    whole = (0, 0), (-1, -1)
    style = [("BACKGROUND", *whole, pdf_text.SURFACE_COLOR), ("INNERGRID", *whole, 4, LIGHT_STYLE.background)]
    style += [("VALIGN", *whole, "TOP"), *((name, *whole, 8) for name, *_ in NO_PADDING)]
    return platypus.Table(rows, _WIDTH / column_count, style=style, spaceBefore=3, spaceAfter=3)


def _generate_steps(steps: document.Steps) -> Iterator[platypus.Flowable]:
    for number, step in enumerate(steps.items, 1):
        title = f"{format_span(f'{number}.', 'strong', pdf_text.ACCENT_COLOR)} {format_span(step.title, 'strong')}"
        markup = f"{title} {format_span(step.description, 'muted')}"
        yield make_paragraph(
            markup, spaceBefore=6, leftIndent=14, firstLineIndent=-14, keepWithNext=bool(step.settings)
        )
        if step.settings:
            settings = (f"{format_span(label + ':', 'muted')} {format_span(value)}" for label, value in step.settings)
            yield make_paragraph(" · ".join(settings), 7.5, leftIndent=14, spaceBefore=1)


def _build_preformatted(lines: list[str]) -> list[platypus.Flowable]:
    """Shrink the font until the lines fit, and wrap those that still do not."""
    character_width = measure_text("m", 1, pdf_text.MONOSPACE)
    size = min(_MAX_CODE_SIZE, max(_MIN_CODE_SIZE, _WIDTH / character_width / max([1, *map(len, lines)])))
    length = int(_WIDTH / character_width / size + 1e-6)
    wrapped = [line[start : start + length] for line in lines for start in range(0, len(line) or 1, length)]
    return [platypus.Spacer(0, 4), *(_CodeLine(line, size) for line in wrapped), platypus.Spacer(0, 8)]


class _CodeLine(platypus.Flowable):  # type: ignore[misc]
    """A line of fixed pitch. The monospace font lacks most Vietnamese letters, which come from the regular one."""

    def __init__(self, text: str, size: float) -> None:
        super().__init__()
        self._text, self._size, self.width, self.height = text, size, _WIDTH, 1.35 * size

    def draw(self) -> None:
        x, pitch = 0.0, measure_text("m", self._size, pdf_text.MONOSPACE)
        for is_monospace, group in groupby(self._text, lambda character: has_glyph(character, pdf_text.MONOSPACE)):
            self.canv.setFont(pdf_text.MONOSPACE if is_monospace else pdf_text.REGULAR, self._size)
            for run in ["".join(group)] if is_monospace else group:
                self.canv.drawCentredString(x + pitch * len(run) / 2, 0.3 * self._size, run)
                x += pitch * len(run)


def _build_table(table: ReportTable) -> platypus.Table:
    numeric_columns, whole = table.numeric_columns, ((0, 0), (-1, -1))
    shaded_columns = {index for row in table.rows for index, cell in enumerate(row) if cell.z_score is not None}
    style: list[tuple[Any, ...]] = [("VALIGN", *whole, "MIDDLE"), ("VALIGN", (0, 0), (-1, 0), "BOTTOM")]
    style += [(name, *whole, _CELL_PADDING if name[0] in "LR" else 2.5) for name, *_ in NO_PADDING]
    if shaded_columns:
        style.append(("INNERGRID", (0, 1), (-1, -1), 1.2, LIGHT_STYLE.background))
    else:
        style.append(("LINEBELOW", *whole, 0.4, pdf_text.BORDER_COLOR))
    rows: list[list[platypus.Flowable]] = []
    for row_index, row in enumerate((table.header, *table.rows)):
        rows.append([])
        for index, cell in enumerate(row):
            position = (index, row_index), (index, row_index)
            markup = format_span(cell.text, cell.style if row_index else "strong" if cell.color else "muted")
            if cell.color and row_index:
                markup = f"{format_span('●', color=cell.color)} {markup}"
            elif cell.color:
                style.append(("LINEBELOW", *position, 2.5, cell.color, "butt"))
            if cell.detail:
                markup += " " + format_span(cell.detail.text, "muted")
            if cell.z_score is not None:
                style.append(("BACKGROUND", *position, get_heatmap_color(cell.z_score)))
            alignment = "center" if index in shaded_columns else "right" if index in numeric_columns else "left"
            rows[-1].append(make_paragraph(markup, _TABLE_FONT_SIZE, alignment))
    widths = _compute_column_widths(table, shaded_columns)
    # Splitting inside rows can leave a header alone on a page, so it is only for a row that may exceed one.
    has_long_cell = any(len(cell.text) > _MAX_UNSPLIT_CELL_LENGTH for row in table.rows for cell in row)
    return platypus.Table(
        rows, widths, style=style, repeatRows=1, splitInRow=int(has_long_cell), spaceBefore=3, spaceAfter=5
    )


def _compute_column_widths(table: ReportTable, equal_columns: set[int]) -> list[float]:
    """Fill the page's width. If the columns are too wide for it, only the widest ones wrap."""

    def measure_cell(cell: Cell) -> float:
        text = f"{'● ' * bool(cell.color)}{cell.text} {cell.detail.text if cell.detail else ''}"
        font_name = pdf_text.BOLD if cell.color or cell.style == "strong" else pdf_text.REGULAR
        return measure_text(text, _TABLE_FONT_SIZE, font_name) + 2 * _CELL_PADDING

    widths = [max(map(measure_cell, column)) for column in zip(table.header, *table.rows, strict=True)]
    equal_width = max((widths[index] for index in equal_columns), default=0)
    widths = [equal_width if index in equal_columns else width for index, width in enumerate(widths)]
    if sum(widths) <= _WIDTH:
        return [width * _WIDTH / sum(widths) for width in widths]
    ordered = sorted(widths)
    max_width = max((_WIDTH - sum(ordered[:count])) / (len(ordered) - count) for count in range(len(ordered)))
    return [min(width, max_width) for width in widths]
