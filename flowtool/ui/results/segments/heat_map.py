"""A heat map of columns by segments, with each column's influence. Extra segments wrap into bands below."""

import math
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QPainter, QPaintEvent, QResizeEvent

from flowtool.charts.segments import get_heatmap_color, get_segment_color
from flowtool.charts.style import blend_colors
from flowtool.language import tr
from flowtool.model import profile
from flowtool.ui.results.segments.painting import (
    ALIGN_CENTER,
    ALIGN_RIGHT,
    PositionalTooltipWidget,
    TextStyle,
    fill_rounded_rect,
)
from flowtool.ui.style.theme import get_theme

_MAX_CELL_WIDTH = 130
_MAX_INFLUENCE_WIDTH = 260
_CELL_SPACING = 2
_BAND_SPACING = 10


class _ColumnWidths(NamedTuple):
    """The pixel widths of the heat map's parts, from left to right."""

    titles: float
    cell: float
    overall: float
    influence: float


class HeatMap(PositionalTooltipWidget):
    def __init__(self) -> None:
        super().__init__()
        self.profile: profile.Profile | None = None
        self._body_font = TextStyle()
        self._italic_font = TextStyle(italic=True)
        self._small_font = TextStyle(0.92)
        self._row_height = round(self._body_font.line_height + 6)
        self._header_height = round(self._body_font.line_height + 12)
        self._preferred_widths = self._widths = _ColumnWidths(1, 1, 1, 1)
        self._segments_per_band = self._band_height = 1
        self._header_lines: list[list[str]] = []

    def set_profile(self, segment_profile: profile.Profile) -> None:
        self.profile, rows = segment_profile, segment_profile.heatmap_rows
        self._preferred_widths = _ColumnWidths(
            self._body_font.measure_width(*(row.title for row in rows)) + 14,
            max(
                self._body_font.measure_width(*(max(row.texts, key=len) for row in rows)),
                self._small_font.measure_width("cluster00"),
            )
            + 6,
            self._body_font.measure_width(tr("All"), *(row.overall_text for row in rows)) + 14,
            self._small_font.measure_width(tr("Influence"), tr("not clustered")) + 30,
        )
        self.setAccessibleName(tr("How the segments differ"))
        self._update_layout()
        self.update()

    def resizeEvent(self, event: QResizeEvent) -> None:
        if event.size().width() != event.oldSize().width():
            self._update_layout()

    def _update_layout(self) -> None:
        if not self.profile:
            return
        titles, cell, overall, influence = self._preferred_widths
        titles, segment_count = min(titles, self.width() * 0.32), len(self.profile.displayed_segments)
        available = max(cell, self.width() - titles - overall - influence)
        band_count = math.ceil(segment_count / (available // cell))
        self._segments_per_band = math.ceil(segment_count / band_count)
        cell = max(cell, min(_MAX_CELL_WIDTH, available / self._segments_per_band))
        self._widths = _ColumnWidths(
            titles, cell, overall, min(_MAX_INFLUENCE_WIDTH, influence + available - cell * self._segments_per_band)
        )
        self._header_lines = [
            self.profile.name_elider.wrap_to_width(
                segment.name, cell - _CELL_SPACING - 1, self._small_font.measure_width
            )
            for segment in self.profile.displayed_segments
        ]
        extra_height = self._small_font.line_height * (max(map(len, self._header_lines)) - 1)
        self._header_height = round(self._body_font.line_height + 12 + extra_height)
        self._band_height = self._header_height + self._row_height * len(self.profile.heatmap_rows) + _BAND_SPACING
        self.setFixedHeight(band_count * self._band_height - _BAND_SPACING)

    def _get_cell_rect(self, index: int, top: float, height: float) -> QRectF:
        widths, index = self._widths, index % self._segments_per_band
        left, right = (round(widths.titles + edge * widths.cell) for edge in (index, index + 1))
        return QRectF(left, top, right - left - _CELL_SPACING, height)

    def _get_overall_and_influence_rects(self, top: float, height: float) -> tuple[QRectF, QRectF]:
        """Return the rectangles of the overall value and of the influence in the row at `top`."""
        titles, cell, overall, influence = self._widths
        end = titles + cell * self._segments_per_band
        return QRectF(end, top, overall - 4, height), QRectF(end + overall + 12, top, influence - 12, height)

    def paintEvent(self, event: QPaintEvent) -> None:
        if not (segment_profile := self.profile):
            return
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for band, start in enumerate(range(0, len(segment_profile.displayed_segments), self._segments_per_band)):
                indices = range(start, min(start + self._segments_per_band, len(segment_profile.displayed_segments)))
                top = band * self._band_height
                for row_index, row in enumerate(segment_profile.heatmap_rows):
                    row_top = top + self._header_height + row_index * self._row_height
                    if event.rect().top() - self._row_height <= row_top <= event.rect().bottom() + 1:
                        self._paint_row(painter, segment_profile, row, indices, row_top)
                self._paint_header(painter, segment_profile, indices, self._get_sticky_header_top(band))

    def _get_sticky_header_top(self, band: int) -> int:
        """Return the y coordinate of the header of `band`, which sticks to the viewport's top while scrolling."""
        top, scroll_top = band * self._band_height, self.visibleRegion().boundingRect().top()
        return max(
            top, min(scroll_top, top + self._band_height - _BAND_SPACING - self._header_height - self._row_height)
        )

    def _paint_header(self, painter: QPainter, segment_profile: profile.Profile, indices: range, top: float) -> None:
        theme, height = get_theme(), self._header_height - 8
        painter.fillRect(QRectF(0, top, self.width(), self._header_height - 1), theme.surface)
        line_height = self._small_font.line_height
        last_line_top = top + height - line_height - 2
        for index in indices:
            segment = segment_profile.displayed_segments[index]
            fill_rounded_rect(painter, self._get_cell_rect(index, top + height + 1, 4), get_segment_color(segment))
            for line_index, line in enumerate(reversed(self._header_lines[index])):
                rect = self._get_cell_rect(index, last_line_top - line_index * line_height, line_height)
                self._small_font.draw_line(painter, rect, line, theme.text, ALIGN_CENTER)
        overall, influence = self._get_overall_and_influence_rects(last_line_top, line_height)
        self._small_font.draw_line(painter, overall, tr("All"), theme.muted, ALIGN_RIGHT)
        self._small_font.draw_line(painter, influence, tr("Influence"), theme.muted)

    def _paint_row(
        self, painter: QPainter, segment_profile: profile.Profile, row: profile.HeatmapRow, indices: range, top: float
    ) -> None:
        theme, height, title_width = get_theme(), self._row_height - _CELL_SPACING, self._widths.titles - 8
        if row.is_first:
            fill_rounded_rect(painter, QRectF(0, top - 1, title_width, 1), theme.chart.grid, 0)
        font, text_color = (self._body_font, theme.text) if row.is_clustered else (self._italic_font, theme.muted)
        font.draw_line(
            painter, QRectF(0, top, title_width, height), row.title, text_color, elider=segment_profile.title_elider
        )
        for index in indices:
            rect = self._get_cell_rect(index, top, height)
            fill_rounded_rect(painter, rect, get_heatmap_color(row.z_scores[index], theme.chart), 3)
            self._body_font.draw_line(painter, rect, row.texts[index], theme.text, ALIGN_CENTER)
        overall, influence = self._get_overall_and_influence_rects(top, height)
        self._body_font.draw_line(painter, overall, row.overall_text, theme.muted, ALIGN_RIGHT)
        if row.importance:
            max_bar_width = influence.width() - self._small_font.measure_width("100%") - 6
            bar_width = max(2, max_bar_width * row.importance / max(segment_profile.drivers.values()))
            fill_rounded_rect(
                painter,
                QRectF(influence.left(), top + height / 2 - 4, bar_width, 8),
                blend_colors(theme.muted, theme.surface, 0.6),
            )
            influence.adjust(bar_width + 5, 0, 0, 0)
        self._small_font.draw_line(painter, influence, row.importance_text, theme.muted)

    def get_tooltip_at(self, point: QPointF) -> str:
        if not (segment_profile := self.profile):
            return ""
        band, y_offset = divmod(int(point.y()), self._band_height)
        row_index = (y_offset - self._header_height) // self._row_height
        column = int((point.x() - self._widths.titles) // self._widths.cell)
        is_on_row = point.y() >= self._get_sticky_header_top(band) + self._header_height and 0 <= row_index < len(
            segment_profile.heatmap_rows
        )
        row = segment_profile.heatmap_rows[row_index] if is_on_row else None
        index = band * self._segments_per_band + column
        if column < 0:
            return row.title if row else ""
        if column >= self._segments_per_band or index >= len(segment_profile.displayed_segments):
            return segment_profile.importance_note
        segment = segment_profile.displayed_segments[index]
        if row is None:
            return f"{segment.name}\n{segment.sentence}"
        comparison = tr("{value} in this segment, {overall} overall", value=row.texts[index], overall=row.overall_text)
        return f"{segment.name}\n{row.title} · {comparison}"
