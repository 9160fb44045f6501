"""The list model and item delegate that show each clustered column's encoding, influence and weight."""

from collections.abc import Sequence

from PySide6.QtCore import QAbstractListModel, QModelIndex, QObject, QPersistentModelIndex, QRect, QSize, Qt
from PySide6.QtGui import QColor, QFontMetrics, QPainter
from PySide6.QtWidgets import QStyle, QStyledItemDelegate, QStyleOptionViewItem

from flowtool.data import format_percent
from flowtool.language import tr
from flowtool.ui.style.theme import get_theme
from flowtool.ui.widgets import create_scaled_font, format_tooltip
from flowtool.utils.formatting import escape_control_characters
lazy from flowtool.model import ColumnDescription

type _Index = QModelIndex | QPersistentModelIndex

_PADDING = 4
_BAR_HEIGHT = 3
_DETAIL_FONT_SCALE = 0.9


def format_weight(weight: float) -> str:
    return f"×{weight:g}"


class ColumnInfluenceModel(QAbstractListModel):
    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.rows: Sequence[ColumnDescription] = ()
        self.max_influence = 0.0
        self.is_result_up_to_date = True
        """False while the influences are those of an earlier run."""

    def set_rows(self, rows: Sequence[ColumnDescription], is_result_up_to_date: bool) -> None:
        """Replace the rows. If the names are unchanged, views keep their current row and scroll position."""
        has_same_names = [row.name for row in rows] == [row.name for row in self.rows]
        if not has_same_names:
            self.beginResetModel()
        self.rows, self.is_result_up_to_date = rows, is_result_up_to_date
        self.max_influence = max((row.influence or 0 for row in rows), default=0)
        if not has_same_names:
            self.endResetModel()
        elif rows:
            self.dataChanged.emit(self.index(0), self.index(len(rows) - 1))

    def rowCount(self, parent: _Index = QModelIndex()) -> int:  # noqa: B008
        return 0 if parent.isValid() else len(self.rows)

    def data(self, index: _Index, role: int = Qt.ItemDataRole.DisplayRole) -> str | None:
        row = self.rows[index.row()]
        if role == Qt.ItemDataRole.DisplayRole:
            return escape_control_characters(row.name)
        if role not in (Qt.ItemDataRole.ToolTipRole, Qt.ItemDataRole.AccessibleTextRole):
            return None
        lines = [escape_control_characters(row.name), row.text, tr("Weight: {weight}", weight=f"{row.weight:g}")]
        if row.influence is not None:
            lines.append(
                tr("Share of the distance: {percent} of the total variance", percent=format_percent(row.influence))
            )
        return format_tooltip("\n".join(lines)) if role == Qt.ItemDataRole.ToolTipRole else ". ".join(lines)


class ColumnInfluenceDelegate(QStyledItemDelegate):
    """Paints the name, weight and influence on one line, the encoding on a second, and the influence as a bar."""

    def __init__(self, model: ColumnInfluenceModel) -> None:
        super().__init__(model)
        self._model = model

    def sizeHint(self, option: QStyleOptionViewItem, index: _Index) -> QSize:
        detail_height = QFontMetrics(create_scaled_font(_DETAIL_FONT_SCALE)).height()
        return QSize(1, option.fontMetrics.height() + detail_height + _BAR_HEIGHT + 2 * _PADDING)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: _Index) -> None:
        model, theme = self._model, get_theme()
        row, rect = model.rows[index.row()], option.rect.adjusted(_PADDING, _PADDING - 1, -_PADDING, -_PADDING)
        painter.save()
        if option.state & QStyle.StateFlag.State_Selected:
            painter.fillRect(option.rect, QColor(theme.selection))
        if option.state & QStyle.StateFlag.State_HasFocus:
            painter.setPen(QColor(theme.accent))
            painter.drawRect(option.rect.adjusted(0, 0, -1, -1))
        painter.setFont(option.font)
        name_rect = QRect(rect)
        for text, color in (
            (
                "" if row.influence is None else format_percent(row.influence),
                theme.text if model.is_result_up_to_date else theme.wire,
            ),
            ("" if row.weight == 1 else format_weight(row.weight), theme.accent),
        ):
            if text:
                painter.setPen(QColor(color))
                painter.drawText(name_rect, Qt.AlignmentFlag.AlignRight, text)
                name_rect.adjust(0, 0, -option.fontMetrics.horizontalAdvance(text) - 2 * _PADDING, 0)
        _draw_elided_text(painter, name_rect, index.data(), theme.text, Qt.TextElideMode.ElideMiddle)
        painter.setFont(create_scaled_font(_DETAIL_FONT_SCALE))
        detail_rect = rect.adjusted(0, option.fontMetrics.height(), 0, 0)
        _draw_elided_text(painter, detail_rect, row.text, theme.muted, Qt.TextElideMode.ElideRight)
        if row.influence:
            bar_width = max(1, round(rect.width() * row.influence / model.max_influence))
            bar_color = QColor(theme.accent if model.is_result_up_to_date else theme.wire)
            painter.fillRect(rect.left(), rect.bottom() + 1 - _BAR_HEIGHT, bar_width, _BAR_HEIGHT, bar_color)
        painter.restore()


def _draw_elided_text(painter: QPainter, rect: QRect, text: str, color: str, mode: Qt.TextElideMode) -> None:
    painter.setPen(QColor(color))
    painter.drawText(rect, Qt.TextFlag.TextSingleLine, painter.fontMetrics().elidedText(text, mode, rect.width()))
