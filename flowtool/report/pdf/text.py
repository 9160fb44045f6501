"""The fonts and text styles of a PDF report."""

import html
from functools import cache
from pathlib import Path

import matplotlib
from reportlab.lib.enums import TA_CENTER, TA_LEFT, TA_RIGHT
from reportlab.lib.styles import ParagraphStyle
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFont
from reportlab.platypus import Paragraph

from flowtool.charts import LIGHT_STYLE
from flowtool.data import normalize_nfc

# matplotlib ships these on every platform, and they are embedded, so the text depends on no installed font.
REGULAR, BOLD, ITALIC, MONOSPACE = "DejaVuSans", "DejaVuSans-Bold", "DejaVuSans-Oblique", "DejaVuSansMono"
ACCENT_COLOR, SURFACE_COLOR, BORDER_COLOR = "#2468DB", "#F5F6F9", "#DFE3EA"
_ALIGNMENTS = {"left": TA_LEFT, "center": TA_CENTER, "right": TA_RIGHT}


@cache
def register_fonts() -> None:
    for name in REGULAR, BOLD, ITALIC, MONOSPACE:
        pdfmetrics.registerFont(TTFont(name, Path(matplotlib.get_data_path(), "fonts", "ttf", f"{name}.ttf")))


def has_glyph(character: str, font_name: str = REGULAR) -> bool:
    return ord(character) in pdfmetrics.getFont(font_name).face.charToGlyph


def measure_text(text: str, size: float, font_name: str = REGULAR) -> float:
    return float(pdfmetrics.stringWidth(text, font_name, size))


def format_span(text: str, style: str = "", color: str = "") -> str:
    """Escape `text` as ReportLab markup in the `style` of a `Cell`."""
    font_name = {"strong": BOLD, "italic": ITALIC}.get(style, REGULAR)
    color = color or (LIGHT_STYLE.muted_text if style in ("muted", "italic") else LIGHT_STYLE.text)
    escaped = html.escape(normalize_nfc(text), quote=False).replace("\n", "<br/>")
    return f'<font name="{font_name}" color="{color}">{escaped}</font>'  # not translated


def make_paragraph(markup: str, size: float = 8.5, alignment: str = "left", **properties: object) -> Paragraph:
    """Return a paragraph of `markup`, in which all of the user's text must come from `format_span`."""
    style = ParagraphStyle(
        "", fontName=REGULAR, fontSize=size, leading=1.35 * size, alignment=_ALIGNMENTS[alignment], **properties
    )
    return Paragraph(markup, style)
