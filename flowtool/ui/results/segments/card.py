"""The card that summarizes one segment."""

from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, QTimer, Signal
from PySide6.QtGui import QColor, QFocusEvent, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QPen, QResizeEvent
from PySide6.QtWidgets import QLineEdit, QWidget

from flowtool.charts.segments import get_segment_color
from flowtool.charts.style import blend_colors
from flowtool.language import format_number, tr
from flowtool.model import profile
from flowtool.ui.results.segments.painting import ALIGN_RIGHT, PositionalTooltipWidget, TextStyle, fill_rounded_rect
from flowtool.ui.results.segments.suggestion_button import SuggestionButton
from flowtool.ui.style.icons import get_icon
from flowtool.ui.style.theme import get_theme
from flowtool.ui.widgets import format_tooltip
from flowtool.utils.elision import DistinctElider
from flowtool.utils.formatting import format_count
lazy from flowtool.data import format_percent

_PADDING = 10
_BAR_WIDTH = 34
_RENAME_TIMEOUT_MS = 4000
"""The time after which an entered name reverts if the flow has not applied it."""


class _NameEdit(QLineEdit):
    def focusInEvent(self, event: QFocusEvent) -> None:
        super().focusInEvent(event)
        if event.reason() == Qt.FocusReason.MouseFocusReason:
            QTimer.singleShot(0, self, self.selectAll)  # after the click has placed the cursor


class SegmentCard(PositionalTooltipWidget):
    clicked = Signal(object)
    """Emitted with (segment number, extend), where `extend` toggles it in the current selection."""
    rename_requested = Signal(object)
    """Emitted with (segment number, new name)."""

    def __init__(self, parent: QWidget, segment: profile.SegmentSummary) -> None:
        super().__init__(parent)
        self.segment, self.is_selected, self.selected_row_count = segment, False, 0
        self._sentence_height, self._feature_count, self._expanded = 0.0, 0, False
        self._suggestion_height = 0
        self._title_elider = self._name_elider = DistinctElider(())
        self._title_font = TextStyle(1.08, bold=True)
        self._body_font = TextStyle()
        self._bold_font = TextStyle(0.92, bold=True)
        self._small_font, self._italic_font = TextStyle(0.92), TextStyle(0.92, italic=True)
        self.name_edit = _NameEdit(self, maxLength=200)
        self.name_edit.setFont(self._title_font.font)
        self.name_edit.setAccessibleName(tr("Segment name"))
        self.name_edit.editingFinished.connect(self._commit_name)
        self.suggestion_button = SuggestionButton(self)
        self.suggestion_button.clicked.connect(
            lambda: self.rename_requested.emit((self.segment.index, self.suggestion_button.name))
        )
        self._revert_timer = QTimer(self, singleShot=True, interval=_RENAME_TIMEOUT_MS)
        self._revert_timer.timeout.connect(self.revert_name_unless_editing)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setCursor(Qt.CursorShape.PointingHandCursor)

    def set_segment(self, segment: profile.SegmentSummary, segment_profile: profile.Profile, editable: bool) -> None:
        self.segment, editable = segment, editable and not segment.is_noise
        self._title_elider, self._name_elider = segment_profile.title_elider, segment_profile.name_elider
        self.suggestion_button.set_name(segment.suggested_name_if_unnamed, self._name_elider)
        self.suggestion_button.setEnabled(editable)
        self.name_edit.setReadOnly(not editable)
        self.name_edit.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents, not editable)
        self.name_edit.setFocusPolicy(Qt.FocusPolicy.StrongFocus if editable else Qt.FocusPolicy.NoFocus)
        self.name_edit.setToolTip(format_tooltip(f"{segment.name}\n{tr('Click to give the segment a name.')}"))
        self.setAccessibleName(f"{segment.name}, {segment.size_text}")
        self.setAccessibleDescription("\n".join([segment.sentence, *(measure.summary for measure in segment.measures)]))
        self.revert_name_unless_editing()
        self._layout_children()
        self.update()

    def revert_name_unless_editing(self) -> None:
        if not self.name_edit.isModified():
            self.name_edit.setText(self.segment.name)
            self.name_edit.setCursorPosition(0)

    def _commit_name(self) -> None:
        if self.name_edit.isModified():
            self.name_edit.setModified(False)
            self.name_edit.clearFocus()
            self._revert_timer.start()
            if (name := self.name_edit.text().strip()) != self.segment.name:
                self.rename_requested.emit((self.segment.index, name))

    def measure_sentence_height(self, width: float) -> float:
        return self._body_font.measure_height(self.segment.sentence, width - 2 * _PADDING)

    def apply_row_layout_and_get_height(
        self, sentence_height: float, feature_count: int, expanded: bool, has_suggestion: bool
    ) -> int:
        """Set the layout values that all cards in a row share, so that they align. Return the card's height."""
        self._sentence_height = sentence_height
        self._feature_count = feature_count
        self._expanded = expanded
        self._suggestion_height = self.suggestion_button.height() + 3 if has_suggestion else 0
        self._layout_children()
        self.update()
        return round(
            self._get_feature_rect(feature_count).top()
            + self._small_font.line_height * (3 if expanded else 1)
            + 4
            + self._spacing * 2
        )

    @property
    def _spacing(self) -> int:
        return 4 if self._expanded else 1

    @property
    def _header_rect(self) -> QRectF:
        return QRectF(_PADDING, 2 + self._spacing, self.width() - 2 * _PADDING, self._title_font.line_height + 6)

    def _get_measure_rect(self, index: int) -> QRectF:
        top = self._header_rect.bottom() + self._suggestion_height + self._sentence_height + 7 + 2 * self._spacing
        height = self._small_font.line_height + 4
        return QRectF(_PADDING, top + index * (height + 2), self.width() - 2 * _PADDING, height)

    def _get_feature_rect(self, index: int) -> QRectF:
        top = self._get_measure_rect(len(self.segment.measures)).top()
        height = self._small_font.line_height + self._spacing
        return QRectF(_PADDING, top + index * height, self.width() - 2 * _PADDING, height)

    @property
    def _size_text(self) -> str:
        if self.selected_row_count:
            return tr(
                "{count} of {rows} selected",
                count=format_number(self.selected_row_count),
                rows=format_number(self.segment.rows),
            )
        full_text = self.segment.size_text
        overflows = (
            self._title_font.measure_width(self.segment.name) + self._small_font.measure_width(full_text) + 44
            > self._header_rect.width()
        )
        return format_percent(self.segment.proportion) if overflows else full_text

    def set_selected_row_count(self, count: int) -> None:
        self.selected_row_count = count
        self._layout_children()
        self.update()

    def _layout_children(self) -> None:
        self.name_edit.setGeometry(
            self._header_rect.adjusted(-4, 0, -self._small_font.measure_width(self._size_text) - 6, 0).toRect()
        )
        button, header = self.suggestion_button, self._header_rect
        width = min(button.preferred_width, header.width() + 8)
        button.setGeometry(
            QRectF(header.left() - 4, header.bottom() + 6 + self._spacing / 2, width, button.height()).toRect()
        )

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._layout_children()

    def paintEvent(self, event: QPaintEvent) -> None:
        segment, theme, color, header = self.segment, get_theme(), get_segment_color(self.segment), self._header_rect
        background = blend_colors(
            color, theme.surface, 0.2 if self.is_selected else 0.11 if self.underMouse() else 0.06
        )
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            border = (
                theme.text
                if self.hasFocus()
                else color
                if self.is_selected
                else blend_colors(color, theme.surface, 0.4)
            )
            painter.setPen(QPen(QColor(border), 2 if self.is_selected else 1))
            painter.setBrush(QColor(background))
            inset = 1 if self.is_selected else 0.5
            painter.drawRoundedRect(QRectF(self.rect()).adjusted(inset, inset, -inset, -inset), 7, 7)
            self._small_font.draw_line(
                painter, header, self._size_text, theme.accent if self.selected_row_count else theme.muted, ALIGN_RIGHT
            )
            self._paint_name(painter)
            track = QRectF(header.left(), header.bottom() + 1, header.width(), 3)
            fill_rounded_rect(painter, track, blend_colors(color, background, 0.2), 1.5)
            fill_rounded_rect(
                painter, QRectF(track.left(), track.top(), max(4, track.width() * segment.proportion), 3), color, 1.5
            )
            rect = QRectF(
                header.left(),
                track.bottom() + 1 + self._spacing + self._suggestion_height,
                header.width(),
                self._sentence_height,
            )
            self._body_font.draw_wrapped(painter, rect, segment.sentence, theme.text)
            self._paint_measures(painter, blend_colors(color, background, 0.16))
            self._paint_distinguishing_features(painter, color, background)
            if member := segment.representative:
                rect = self._get_feature_rect(self._feature_count).translated(0, self._spacing)
                self._paint_representative_row_caption(painter, rect, member.caption)
                for line in self._wrap_representative_row_values(member, rect.width()) if self._expanded else ():
                    rect.translate(0, self._small_font.line_height)
                    self._small_font.draw_line(painter, rect, line, theme.muted)

    def _paint_representative_row_caption(self, painter: QPainter, rect: QRectF, caption: str) -> None:
        """Paint the typical member's caption, and the row count if a long name has displaced it from the header."""
        font, color, count_text = self._small_font, get_theme().muted, format_count(self.segment.rows, "row")
        font.draw_line(painter, rect, caption, color)
        has_room = font.measure_width(caption) + font.measure_width(count_text) + 8 <= rect.width()
        if has_room and self._size_text != self.segment.size_text:
            font.draw_line(painter, rect, count_text, color, ALIGN_RIGHT)

    def _paint_name(self, painter: QPainter) -> None:
        """Paint the name elided. The line edit would clip it, so its own text is visible only while it has focus."""
        rect = QRectF(self.name_edit.geometry()).adjusted(4, 0, 0, 0)
        name = self.name_edit.text()
        font = self._title_font if self._title_font.measure_width(name) <= rect.width() else self._bold_font
        font.draw_line(painter, rect, name, get_theme().text, elider=self._name_elider)
        left = self.name_edit.x() + self._title_font.measure_width(self.name_edit.text()) + 9
        if (
            not (self.name_edit.isReadOnly() or self.name_edit.hasFocus())
            and left + 13 < self.name_edit.geometry().right()
        ):
            rect = QRectF(left, self._header_rect.center().y() - 6, 13, 13)
            get_icon("pencil-outline", get_theme().muted).paint(painter, rect.toRect())

    def _wrap_representative_row_values(self, member: profile.RepresentativeRow, width: float) -> list[str]:
        """Wrap the values of `member` into at most two lines of `width`, without splitting a value."""
        lines: list[str] = []
        measure_width = self._small_font.measure_width
        for title, value in member.values:
            title_width = max(width / 2, width - measure_width(f" = {value}"))
            pair = f"{self._title_elider.elide_to_width(title, title_width, measure_width)} = {value}"
            if lines and measure_width(f"{lines[-1]}, {pair}") <= width:
                lines[-1] += f", {pair}"
            else:
                lines.append(pair)
        return lines[:2]

    def _paint_measures(self, painter: QPainter, background: str) -> None:
        theme, measures = get_theme(), self.segment.measures
        comparison_width = self._small_font.measure_width(*(measure.segment_vs_overall_text for measure in measures))
        for index, measure in enumerate(measures):
            rect = self._get_measure_rect(index)
            fill_rounded_rect(painter, rect.adjusted(-4, 0, 4, 0), background, 4)
            comparison_rect = rect.adjusted(rect.width() - comparison_width, 0, 0, 0)
            self._small_font.draw_line(painter, comparison_rect, measure.segment_vs_overall_text, theme.text)
            rect.setRight(comparison_rect.left() - 6)
            self._bold_font.draw_line(painter, rect, measure.value_text, theme.text, ALIGN_RIGHT)
            rect.setRight(rect.right() - self._bold_font.measure_width(measure.value_text) - 4)
            self._small_font.draw_line(painter, rect, measure.title, theme.text, elider=self._title_elider)

    def _paint_distinguishing_features(self, painter: QPainter, color: str, background: str) -> None:
        theme, features = get_theme(), self.segment.card_features[: self._feature_count]
        overall_width = self._small_font.measure_width(*(feature.segment_vs_overall_text for feature in features)) + 5
        value_width = self._bold_font.measure_width(*(feature.texts[0] for feature in features)) + 6
        free_width = (
            self._header_rect.width()
            - overall_width
            - value_width
            - self._small_font.measure_width(*(feature.title for feature in features))
            - 6
        )
        bar_width = min(max(free_width, _BAR_WIDTH * 0.7), 2 * _BAR_WIDTH)  # a long title is elided
        for index, feature in enumerate(features):
            rect = self._get_feature_rect(index)
            font, text_color = (
                (self._small_font, theme.text) if feature.is_clustered else (self._italic_font, theme.muted)
            )
            font.draw_line(
                painter,
                rect.adjusted(0, 0, -overall_width - value_width - bar_width - 4, 0),
                feature.title,
                text_color,
                elider=self._title_elider,
            )
            self._bold_font.draw_line(
                painter, rect.adjusted(0, 0, -overall_width, 0), feature.texts[0], theme.text, ALIGN_RIGHT
            )
            self._small_font.draw_line(
                painter,
                rect.adjusted(rect.width() - overall_width + 5, 0, 0, 0),
                feature.segment_vs_overall_text,
                theme.muted,
            )
            left, y = rect.right() - overall_width - value_width - bar_width, rect.center().y()
            fill_rounded_rect(painter, QRectF(left, y - 2.5, bar_width, 5), blend_colors(color, background, 0.2))
            fill_rounded_rect(painter, QRectF(left, y - 2.5, max(2, bar_width * feature.bar_positions[0]), 5), color)
            fill_rounded_rect(
                painter, QRectF(left + (bar_width - 1.5) * feature.bar_positions[1], y - 4.5, 1.5, 9), theme.text, 0
            )

    def get_tooltip_at(self, point: QPointF) -> str:
        segment = self.segment
        if point.y() >= self._get_feature_rect(self._feature_count).top() and segment.representative:
            return "\n".join([segment.representative.caption, *segment.representative.value_texts])
        if point.y() >= self._get_feature_rect(0).top() and segment.features:
            return "\n".join(feature.description for feature in segment.features)
        if point.y() >= self._get_measure_rect(0).top() and segment.measures:
            return "\n".join(measure.summary for measure in segment.measures)
        return f"{segment.name}: {segment.size_text}\n{tr('Click to select its rows. Ctrl adds to the selection.')}"

    def event(self, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.Enter, QEvent.Type.Leave):
            self.update()
        return super().event(event)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self._emit_clicked(event.modifiers())

    def _emit_clicked(self, modifiers: Qt.KeyboardModifier) -> None:
        extend = modifiers & (Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.ShiftModifier)
        self.clicked.emit((self.segment.index, bool(extend)))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape and self.name_edit.hasFocus():
            self.name_edit.setModified(False)
            self.revert_name_unless_editing()
            self.setFocus()
        elif event.key() == Qt.Key.Key_Space and self.hasFocus():
            self._emit_clicked(event.modifiers())
        else:
            super().keyPressEvent(event)
