"""The segment cards and the flow diagram of a PDF report."""

from itertools import batched

from reportlab.graphics.shapes import Circle, Drawing, Group, Path, Rect, String
from reportlab.lib.colors import HexColor
from reportlab.platypus import Flowable, Spacer, Table

from flowtool.charts import LIGHT_STYLE
from flowtool.charts.style import blend_colors
from flowtool.data import format_percent
from flowtool.language import tr
from flowtool.report.document import CardLine, SegmentCard, SegmentCards
from flowtool.report.flow_diagram import NODE_HEIGHT, NODE_WIDTH, FlowDiagram
from flowtool.report.pdf.text import (
    ACCENT_COLOR,
    BOLD,
    BORDER_COLOR,
    REGULAR,
    format_span,
    make_paragraph,
    measure_text,
)

_CARD_GAP, _CARD_PADDING, _BAR_WIDTH = 8, 7, 30
_LINE_SIZE = 7
_LINK_COLOR = "#98A1B1"
NO_PADDING = [(f"{side}PADDING", (0, 0), (-1, -1), 0) for side in ("LEFT", "RIGHT", "TOP", "BOTTOM")]


def _make_rectangle(x: float, y: float, width: float, height: float, color: str) -> Rect:
    return Rect(x, y, width, height, fillColor=HexColor(color), strokeColor=None)


def build_cards(block: SegmentCards, width: float) -> list[Flowable]:
    sizes, left = Drawing(width, 28), 0.0
    sizes.add(_make_rectangle(0, 18, width - 1.5, 8, BORDER_COLOR))
    for card in block.cards:
        bar_width = width * card.proportion
        sizes.add(_make_rectangle(left, 18, bar_width, 8, LIGHT_STYLE.background))
        sizes.add(_make_rectangle(left, 18, max(0.5, bar_width - 1.5), 8, card.color))
        for label in f"{format_percent(card.proportion)} {card.short_name}", format_percent(card.proportion):
            if measure_text(label, 7.5) < bar_width - 3:
                sizes.add(String(left, 8, label, fontName=REGULAR, fontSize=7.5))
                break
        left += bar_width
    flowables, card_width = [sizes], (width - _CARD_GAP) / 2
    for cards in batched(block.cards, 2, strict=False):
        cells: list[object] = ["", "", ""]
        style: list[tuple[object, ...]] = [*NO_PADDING, ("VALIGN", (0, 0), (-1, -1), "TOP")]
        for column, card in zip((0, 2), cards, strict=False):
            cells[column], cell = _build_card(card, card_width - 2 * _CARD_PADDING), ((column, 0), (column, 0))
            style += [(f"{side}PADDING", *cell, _CARD_PADDING) for side in ("LEFT", "RIGHT", "TOP", "BOTTOM")]
            style += [("BACKGROUND", *cell, blend_colors(card.color, LIGHT_STYLE.background, 0.07))]
            style += [("LINEABOVE", *cell, 2.5, card.color, "butt")]
        flowables += [Table([cells], [card_width, _CARD_GAP, card_width], style=style), Spacer(0, _CARD_GAP)]
    return flowables


def _build_card(card: SegmentCard, width: float) -> list[Flowable]:
    flowables = [
        make_paragraph(format_span(card.name, "strong"), 10),
        make_paragraph(format_span(card.size_text, "muted"), 7.5),
    ]
    if card.suggested_name:
        suggestion = tr("Suggested name: {name}", name=card.suggested_name)
        flowables.append(make_paragraph(format_span(suggestion, color=ACCENT_COLOR), 7.5))
    flowables.append(make_paragraph(format_span(card.description), spaceBefore=2, spaceAfter=4))
    if lines := [*card.measures, *card.features]:
        rows = [
            [
                make_paragraph(format_span(line.title, "" if line.is_clustered else "italic"), _LINE_SIZE),
                "" if index < len(card.measures) else _build_bar(line, card.color),
                make_paragraph(format_span(line.value.text, "strong"), _LINE_SIZE, "right"),
                make_paragraph(format_span(line.comparison, "muted"), _LINE_SIZE, leftIndent=4),
            ]
            for index, line in enumerate(lines)
        ]
        value_width = min(width / 4, 5 + max(measure_text(line.value.text, _LINE_SIZE, BOLD) for line in lines))
        comparison_width = min(width / 3, 5 + max(measure_text(line.comparison, _LINE_SIZE) for line in lines))
        style = [*NO_PADDING, ("VALIGN", (0, 0), (-1, -1), "MIDDLE"), ("BOTTOMPADDING", (0, 0), (-1, -1), 2)]
        if card.measures:
            color = blend_colors(card.color, LIGHT_STYLE.background, 0.2)
            style += [("BACKGROUND", (0, 0), (-1, len(card.measures) - 1), color)]
        widths = [width - _BAR_WIDTH - value_width - comparison_width, _BAR_WIDTH, value_width, comparison_width]
        flowables.append(Table(rows, widths, style=style))
    if card.member_values:
        text = f"{card.member_caption}: {', '.join(card.member_values)}"
        flowables.append(make_paragraph(format_span(text, "muted"), _LINE_SIZE, spaceBefore=3))
    return flowables


def _build_bar(line: CardLine, color: str) -> Drawing:
    bar, (value, overall) = Drawing(_BAR_WIDTH, 7), line.bar_positions
    bar.add(_make_rectangle(0, 1.5, _BAR_WIDTH, 4, blend_colors(color, LIGHT_STYLE.background, 0.25)))
    bar.add(_make_rectangle(0, 1.5, max(1, _BAR_WIDTH * value), 4, color))
    bar.add(_make_rectangle(_BAR_WIDTH * overall, 0, 0.8, 7, LIGHT_STYLE.text))
    return bar


def build_flow_diagram(diagram: FlowDiagram, max_width: float, max_height: float) -> Drawing:
    group, link_color, white = Group(), HexColor(_LINK_COLOR), HexColor(LIGHT_STYLE.background)
    for curve in diagram.link_curves:
        path = Path(strokeColor=link_color, strokeWidth=2, fillColor=None)
        points = [-value if index % 2 else value for index, value in enumerate(curve)]  # y points up in a PDF
        path.moveTo(*points[:2])
        path.curveTo(*points[2:])
        group.add(path)
    for box in diagram.boxes:
        x, y = box.x, -box.y
        outline = Rect(x, y - NODE_HEIGHT, NODE_WIDTH, NODE_HEIGHT, 9, 9, fillColor=white)
        outline.strokeColor = HexColor(ACCENT_COLOR) if box.is_clusterer else link_color
        outline.strokeDashArray = [4, 3] if box.bypassed else None
        group.add(outline)
        group.add(String(x + 12, y - (24 if box.caption else 32), box.title, fontName=BOLD, fontSize=12.5))
        muted = HexColor(LIGHT_STYLE.muted_text)
        group.add(String(x + 12, y - 41, box.caption, fontName=REGULAR, fontSize=11, fillColor=muted))
        if box.step_number:
            group.add(Circle(x + 2, y - 2, 10, fillColor=HexColor(ACCENT_COLOR), strokeColor=None))
            number = str(box.step_number)
            group.add(String(x + 2, y - 6, number, fontName=BOLD, fontSize=11, fillColor=white, textAnchor="middle"))
    scale = min(0.7, max_width / diagram.width, max_height / diagram.height)
    group.transform = (scale, 0, 0, scale, 0, scale * diagram.height)
    return Drawing(scale * diagram.width, scale * diagram.height, group, hAlign="CENTER")
