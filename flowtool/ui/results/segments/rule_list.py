"""Each segment's decision rules, with their precision and coverage."""

from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QPainter, QPaintEvent, QResizeEvent

from flowtool.charts.segments import get_segment_color
from flowtool.language import tr
from flowtool.model import profile
from flowtool.ui.results.segments.painting import ALIGN_RIGHT, PositionalTooltipWidget, TextStyle, fill_rounded_rect
from flowtool.ui.style.theme import get_theme
from flowtool.utils.elision import DistinctElider
lazy from flowtool.data import format_percent, truncate_text

_PADDING = 4


class _RuleRow(NamedTuple):
    segment: profile.SegmentSummary
    rule: profile.DecisionRule
    is_first: bool
    top: float
    height: float


class RuleList(PositionalTooltipWidget):
    def __init__(self) -> None:
        super().__init__()
        self._segments: tuple[profile.SegmentSummary, ...] = ()
        self._name_elider = DistinctElider(())
        self._rows: list[_RuleRow] = []
        self._body_font = TextStyle()
        self._bold_font = TextStyle(bold=True)
        self._small_font = TextStyle(0.92)
        self._name_width = self._metric_width = self._max_rule_width = 0.0

    def set_profile(self, segment_profile: profile.Profile) -> None:
        self._segments, self._name_elider = segment_profile.displayed_segments, segment_profile.name_elider
        self._max_rule_width = max(
            480,
            self._body_font.measure_width(*(str(r) for s in segment_profile.displayed_segments for r in s.rules)) + 20,
        )
        self.setAccessibleName(tr("Rules"))
        self.setAccessibleDescription(
            "\n".join(r.format_sentence(s.name) for s in segment_profile.displayed_segments for r in s.rules)
        )
        self._update_layout()
        self.update()

    def resizeEvent(self, event: QResizeEvent) -> None:
        if event.size().width() != event.oldSize().width():
            self._update_layout()

    @property
    def _rule_width(self) -> float:
        return max(40, min(self._max_rule_width, self.width() - self._name_width - 2 * self._metric_width))

    def _update_layout(self) -> None:
        name_width = self._bold_font.measure_width(*(truncate_text(segment.name) for segment in self._segments))
        self._name_width = min(
            self.width() / 4, max(name_width + 16, self._small_font.measure_width(tr("Segment"))) + 14
        )
        self._metric_width = self._small_font.measure_width(tr("Precision"), tr("Coverage"), "100%") + 16
        self._rows, top = [], self._small_font.line_height + 2 * _PADDING
        for segment in self._segments:
            for index, rule in enumerate(segment.rules):
                height = self._body_font.measure_height(str(rule), self._rule_width) + 2 * _PADDING
                self._rows.append(_RuleRow(segment, rule, not index, top, height))
                top += height
        self.setFixedHeight(round(top) if self._rows else 0)

    def paintEvent(self, event: QPaintEvent) -> None:
        theme, metrics_left = get_theme(), self._name_width + self._rule_width
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)

            def draw_metrics(font: TextStyle, top: float, color: str, *texts: str) -> None:
                for index, text in enumerate(texts):
                    rect = QRectF(metrics_left + index * self._metric_width, top, self._metric_width, font.line_height)
                    font.draw_line(painter, rect, text, color, ALIGN_RIGHT)

            self._small_font.draw_line(
                painter, QRectF(0, _PADDING, self._name_width, self._small_font.line_height), tr("Segment"), theme.muted
            )
            self._small_font.draw_line(
                painter,
                QRectF(self._name_width, _PADDING, self._rule_width, self._small_font.line_height),
                tr("If"),
                theme.muted,
            )
            draw_metrics(self._small_font, _PADDING, theme.muted, tr("Precision"), tr("Coverage"))
            for segment, rule, is_first, top, height in self._rows:
                if top + height < event.rect().top() or top > event.rect().bottom():
                    continue
                rect = QRectF(16, top + _PADDING, self._name_width - 24, self._body_font.line_height)
                if is_first:
                    fill_rounded_rect(
                        painter, QRectF(0, round(top), metrics_left + 2 * self._metric_width, 1), theme.chart.grid, 0
                    )
                    fill_rounded_rect(painter, QRectF(0, rect.center().y() - 5, 10, 10), get_segment_color(segment), 5)
                    self._bold_font.draw_line(painter, rect, segment.name, theme.text, elider=self._name_elider)
                else:
                    self._small_font.draw_line(painter, rect, tr("or"), theme.muted, ALIGN_RIGHT)
                self._body_font.draw_wrapped(
                    painter, QRectF(self._name_width, rect.top(), self._rule_width, height), str(rule), theme.text
                )
                draw_metrics(
                    self._body_font, rect.top(), theme.text, *map(format_percent, (rule.precision, rule.coverage))
                )

    def get_tooltip_at(self, point: QPointF) -> str:
        row = next((row for row in self._rows if 0 <= point.y() - row.top < row.height), None)
        return f"{row.rule.format_sentence(row.segment.name)}\n{row.rule.score_text}" if row else ""
