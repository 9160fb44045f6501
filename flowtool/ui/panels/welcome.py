"""The welcome view of an empty flow: instructions, and cards for recent flows and examples."""

from itertools import combinations
from pathlib import Path

from PySide6.QtCore import QPointF, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QFontMetrics, QKeyEvent, QPainter, QPaintEvent, QPen, QResizeEvent, QShowEvent
from PySide6.QtWidgets import (
    QAbstractButton,
    QFrame,
    QGridLayout,
    QHBoxLayout,
    QLabel,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

from flowtool.engine import Info, get_node_types
from flowtool.examples import Example, load_examples
from flowtool.language import tr
from flowtool.ui.canvas.wire_routing import create_wire_path
from flowtool.ui.preferences import settings
from flowtool.ui.style.icons import get_icon, paint_icon_on_rounded_square
from flowtool.ui.style.theme import get_category_color, get_theme
from flowtool.ui.widgets import create_label, create_scaled_font, format_tooltip, with_object_name

_THUMBNAIL_HEIGHT = 116
_MAX_TILE_SIZE = 22
_PADDING = 12
_SUMMARY_LINES = 4
_MAX_CONTENT_WIDTH = 1160
_MIN_CARD_WIDTH = 212
_MAX_CARDS_PER_ROW = 5


class _FileCard(QAbstractButton):
    """A button, drawn as a card, that opens `path`."""

    activated = Signal(object)

    def __init__(self, path: Path, title: str) -> None:
        super().__init__()
        self.path, self.title = path, title
        self.setAccessibleName(title)
        self.setAttribute(Qt.WidgetAttribute.WA_Hover)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.clicked.connect(lambda: self.activated.emit(self.path))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        self.click() if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) else super().keyPressEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        theme, highlighted = get_theme(), self.underMouse() or self.hasFocus()
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(QPen(QColor(theme.accent if highlighted else theme.border), 1))
            painter.setBrush(QColor(theme.raised))
            painter.drawRoundedRect(QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5), 9, 9)
            self.draw_content(painter)

    def draw_content(self, painter: QPainter) -> None:
        raise NotImplementedError

    def draw_text(self, painter: QPainter, left: int, top: int, text: str, heading: bool) -> None:
        font, width = create_scaled_font(1 if heading else 0.9, heading), self.width() - left - _PADDING
        painter.setFont(font)
        painter.setPen(QColor(get_theme().text if heading else get_theme().muted))
        elided = QFontMetrics(font).elidedText(text, Qt.TextElideMode.ElideMiddle, width)
        painter.drawText(QRectF(left, top, width, self.height()), elided)


class RecentFileCard(_FileCard):
    def __init__(self, path: Path) -> None:
        super().__init__(path, path.name)
        self.setToolTip(format_tooltip(str(path)))

    def sizeHint(self) -> QSize:
        return QSize(200, 2 * self.fontMetrics().lineSpacing() + 16)

    def draw_content(self, painter: QPainter) -> None:
        get_icon("sitemap-outline", get_theme().accent).paint(painter, _PADDING, self.height() // 2 - 11, 22, 22)
        self.draw_text(painter, 44, 8, self.title, heading=True)
        self.draw_text(painter, 44, 8 + self.fontMetrics().lineSpacing(), str(self.path.parent), heading=False)


class ExampleCard(_FileCard):
    """A card with an example's title, summary and a thumbnail of its flow."""

    def __init__(self, example: Example) -> None:
        super().__init__(example.path, example.title)
        self._example = example
        self.setAccessibleDescription(example.summary)

    def sizeHint(self) -> QSize:
        return QSize(200, _THUMBNAIL_HEIGHT + (1 + _SUMMARY_LINES) * self.fontMetrics().lineSpacing() + 18)

    def draw_content(self, painter: QPainter) -> None:
        frame = QRectF(6, 6, self.width() - 12, _THUMBNAIL_HEIGHT - 6)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(get_theme().window))
        painter.drawRoundedRect(frame, 6, 6)
        self._draw_thumbnail(painter, frame.adjusted(22, 17, -22, -17))
        self.draw_text(painter, _PADDING, _THUMBNAIL_HEIGHT + 8, self.title, heading=True)
        top = _THUMBNAIL_HEIGHT + 11 + self.fontMetrics().lineSpacing()
        painter.setFont(create_scaled_font(0.9))
        painter.setPen(QColor(get_theme().muted))
        rect = QRectF(_PADDING, top, self.width() - 2 * _PADDING, _SUMMARY_LINES * painter.fontMetrics().lineSpacing())
        painter.drawText(rect, Qt.TextFlag.TextWordWrap, self._example.summary)

    def _draw_thumbnail(self, painter: QPainter, rect: QRectF) -> None:
        nodes = self._example.nodes
        xs, ys = zip(*(position for _, position in nodes.values()), strict=True)
        center = QPointF(max(xs) + min(xs), max(ys) + min(ys)) / 2
        x_scale = min(0.24, rect.width() / (max(xs) - min(xs) + 1))
        y_scale = min(0.4, rect.height() / (max(ys) - min(ys) + 1))
        positions = {
            node_id: rect.center() + QPointF((x - center.x()) * x_scale, (y - center.y()) * y_scale)
            for node_id, (_, (x, y)) in nodes.items()
        }
        distances = (max(abs(a.x() - b.x()), abs(a.y() - b.y())) for a, b in combinations(positions.values(), 2))
        tile_size = max(10, min(_MAX_TILE_SIZE, int(min(distances, default=2 * _MAX_TILE_SIZE)) - 2))
        port_offset = QPointF(tile_size / 2, 0)
        painter.setPen(QPen(QColor(get_theme().wire), 1.3))
        painter.setBrush(Qt.BrushStyle.NoBrush)
        for source, target in self._example.links:
            painter.drawPath(create_wire_path(positions[source] + port_offset, positions[target] - port_offset))
        for node_id, (node_type, _) in nodes.items():
            info = get_node_types()[node_type].info if node_type in get_node_types() else Info(node_type, node_type, "")
            tile_center = positions[node_id].toPoint()
            tile_rect = QRectF(tile_center.x() - tile_size // 2, tile_center.y() - tile_size // 2, tile_size, tile_size)
            paint_icon_on_rounded_square(painter, tile_rect, info.icon, get_category_color(info.category))


class WelcomeView(QScrollArea):
    open_requested = Signal()
    example_requested = Signal(object)
    recent_file_requested = Signal(object)

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent, widgetResizable=True)
        self.setObjectName("welcome")
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.example_cards: list[ExampleCard] = []
        self.recent_cards: list[RecentFileCard] = []
        self._grids: list[tuple[QGridLayout, list[QWidget]]] = []
        self._column_count = 0

    def showEvent(self, event: QShowEvent) -> None:
        """Rebuild the content each time it is shown, so that the recent flows are up to date."""
        super().showEvent(event)
        if event.spontaneous():
            return
        self.example_cards = [ExampleCard(example) for example in load_examples()]
        self.recent_cards = [RecentFileCard(path) for path in settings.get_recent_files()[:_MAX_CARDS_PER_ROW]]
        self._grids, self._column_count = [], 0
        content = QWidget(maximumWidth=_MAX_CONTENT_WIDTH)
        layout = QVBoxLayout(content)
        layout.setContentsMargins(28, 16, 28, 20)
        layout.setSpacing(8)
        layout.addStretch(2)
        layout.addWidget(self._create_drop_zone())
        self._add_section(layout, tr("Recent flows"), self.recent_cards)
        self._add_section(layout, tr("Learn from an example"), self.example_cards)
        layout.addStretch(3)
        page = with_object_name(QWidget(), "welcomePage")
        page_layout = QHBoxLayout(page)
        page_layout.setContentsMargins(0, 0, 0, 0)
        page_layout.addWidget(content)
        self._layout_cards()
        self.setWidget(page)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._layout_cards()

    def _create_drop_zone(self) -> QFrame:
        icon_label, text_layout = QLabel(), QVBoxLayout()
        icon_label.setPixmap(
            get_icon("tray-arrow-down", get_theme().accent).pixmap(QSize(44, 44), self.devicePixelRatioF())
        )
        text_layout.setSpacing(2)
        text_layout.addWidget(create_label(tr("Start with your data"), "title", 1.6))
        instructions = tr(
            "Drop a data file or a Weka flow here, or drag a node in from the left. Then type to add the next."
        )
        text_layout.addWidget(create_label(instructions, "muted"))
        self.open_button = with_object_name(QPushButton(tr("Open a file…")), "primary")
        self.open_button.clicked.connect(self.open_requested)
        frame = with_object_name(QFrame(), "dropZone")
        row = QHBoxLayout(frame)
        row.setContentsMargins(24, 22, 24, 22)
        row.setSpacing(18)
        row.addWidget(icon_label)
        row.addLayout(text_layout, 1)
        row.addWidget(self.open_button)
        return frame

    def _add_section(self, layout: QVBoxLayout, title: str, cards: list[ExampleCard] | list[RecentFileCard]) -> None:
        if cards:
            grid = QGridLayout()
            grid.setSpacing(12)
            layout.addSpacing(14)
            layout.addWidget(create_label(title, "title", 1.1))
            layout.addLayout(grid)
            # Pad with empty widgets: a grid adds no spacing for empty columns, which widens a short row's cards.
            self._grids.append((grid, [*cards, *(QWidget() for _ in range(len(cards), _MAX_CARDS_PER_ROW))]))
            for card in cards:
                card.activated.connect(
                    self.example_requested if cards is self.example_cards else self.recent_file_requested
                )

    def _layout_cards(self) -> None:
        column_count = max(1, (min(self.width(), _MAX_CONTENT_WIDTH) - 56) // _MIN_CARD_WIDTH)
        if column_count != self._column_count:
            self._column_count = column_count
            for grid, cards in self._grids:
                for column in range(max(column_count, grid.columnCount())):
                    grid.setColumnStretch(column, column < column_count)
                for index, card in enumerate(cards):
                    grid.removeWidget(card)
                    grid.addWidget(card, *divmod(index, column_count))
