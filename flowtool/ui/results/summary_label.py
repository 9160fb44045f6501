"""The one-line summary of a node's outputs, beside the result tabs."""

from collections.abc import Mapping

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QLabel

from flowtool.engine import get_output_presentation
from flowtool.ui.style.theme import get_theme

SELECTED_PORT = "selected"
"""The name of the output port that carries a viewer's selected rows."""
_SEPARATOR = "  ·  "


class OutputSummaryLabel(QLabel):
    """A label that drops its leading parts when it is too narrow, since a truncated number would mislead."""

    def __init__(self) -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText)
        self.setMinimumWidth(1)

    def paintEvent(self, event: QPaintEvent) -> None:
        parts = self.text().split(_SEPARATOR)
        while parts and self.fontMetrics().horizontalAdvance(_SEPARATOR.join(parts)) > self.width() - 4:
            del parts[0]
        with QPainter(self) as painter:
            painter.setPen(QColor(get_theme().muted))
            painter.drawText(
                self.rect(), Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter, _SEPARATOR.join(parts)
            )


def summarize_outputs(outputs: Mapping[str, object]) -> str:
    return _SEPARATOR.join(
        filter(None, (_summarize_output(output) for port, output in outputs.items() if port != SELECTED_PORT))
    )


def _summarize_output(output: object) -> str:
    summarize = get_output_presentation(type(output)).summarize
    return summarize(output) if summarize else ""
