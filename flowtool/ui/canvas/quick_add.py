"""The search popup that adds a node at a position on the canvas."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import QEvent, QObject, QPoint, QSize, Qt
from PySide6.QtGui import QColor, QKeyEvent
from PySide6.QtWidgets import (
    QApplication,
    QFrame,
    QHeaderView,
    QLineEdit,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from flowtool.engine import Node
from flowtool.engine.node_search import SearchResult, search_nodes
from flowtool.language import tr
from flowtool.ui.style.icons import get_node_icon
from flowtool.ui.style.theme import get_theme
from flowtool.ui.widgets import create_label, notify_screen_reader

_POPUP_SIZE = QSize(350, 300)
_NAVIGATION_KEYS = Qt.Key.Key_Up, Qt.Key.Key_Down, Qt.Key.Key_PageUp, Qt.Key.Key_PageDown


class QuickAddPopup(QFrame):
    """A node search popup. Its parent is the window, because the canvas may not be tall enough for it."""

    def __init__(
        self, canvas: QWidget, node_classes: Sequence[type[Node]], on_chosen: Callable[[Node], object]
    ) -> None:
        super().__init__(canvas.window())
        self.setObjectName("popover")
        self._canvas, self._node_classes, self._on_chosen = canvas, node_classes, on_chosen
        self.matches: list[SearchResult] = []
        self.search_edit = QLineEdit(placeholderText=tr("Search by flowtool or Weka name"))
        self.search_edit.setAccessibleName(tr("Search for a node to add"))
        self.match_list = QTreeWidget(columnCount=2)
        self.match_list.setHeaderHidden(True)
        self.match_list.setIndentation(0)
        self.match_list.setObjectName("matches")
        self.match_list.setAccessibleName(tr("Nodes"))
        self.match_list.setIconSize(QSize(20, 20))
        self.match_list.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.match_list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.match_list.header().setSectionResizeMode(0, QHeaderView.ResizeMode.ResizeToContents)
        self.description_label = create_label(style="muted", font_scale=0.9)
        self.description_label.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.description_label.setContentsMargins(4, 0, 4, 0)
        self.description_label.setFixedHeight(3 * self.description_label.fontMetrics().lineSpacing())
        layout = QVBoxLayout(self)
        layout.setContentsMargins(8, 8, 8, 4)
        for widget in self.search_edit, self.match_list, self.description_label:
            layout.addWidget(widget)
        self.setFocusProxy(self.search_edit)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self.search_edit.installEventFilter(self)
        self.search_edit.textChanged.connect(self._update_matches)
        self.search_edit.returnPressed.connect(self._accept_current_match)
        self.match_list.itemClicked.connect(self._accept_current_match)
        self.match_list.currentItemChanged.connect(self._update_description)

    def open_at(self, point: QPoint, initial_text: str = "") -> None:
        """Show the popup at `point`, in the canvas's widget coordinates."""
        window, top_left = self.window(), self._canvas.mapTo(self.window(), point)
        self.resize(_POPUP_SIZE)
        self.move(
            max(0, min(top_left.x(), window.width() - _POPUP_SIZE.width() - 8)),
            max(0, min(top_left.y(), window.height() - _POPUP_SIZE.height() - 8)),
        )
        self.search_edit.setText(initial_text) if initial_text else self._update_matches("")
        self.show()
        self.raise_()
        self.search_edit.setFocus()

    def dismiss(self) -> None:
        if not self.isHidden():
            self.search_edit.removeEventFilter(self)
            if self.search_edit.hasFocus():
                self._canvas.setFocus()
            self.hide()
            self.deleteLater()

    def _update_matches(self, text: str) -> None:
        self.match_list.clear()
        self.matches = search_nodes(text, self._node_classes)
        for node_class, alias in self.matches:
            item = QTreeWidgetItem(self.match_list, [tr(node_class.info.title), alias or tr(node_class.info.category)])
            item.setIcon(0, get_node_icon(node_class.info))
            item.setForeground(1, QColor(get_theme().muted))
            item.setTextAlignment(1, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        self.match_list.setCurrentIndex(self.match_list.model().index(0, 0))
        self._update_description()

    def _get_current_node_class(self) -> type[Node] | None:
        row = self.match_list.currentIndex().row()
        return self.matches[row].node_class if 0 <= row < len(self.matches) else None

    def _update_description(self) -> None:
        node_class = self._get_current_node_class()
        self.description_label.setText(
            tr(node_class.get_description()) if node_class else tr("No compatible node matches the search.")
        )
        if node_class:
            notify_screen_reader(self.search_edit, tr(node_class.info.title))

    def _accept_current_match(self) -> None:
        if not self.isHidden() and (node_class := self._get_current_node_class()):
            self.dismiss()
            self._on_chosen(node_class.create({}))

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.FocusOut and not QApplication.activePopupWidget():
            self.dismiss()
        elif event.type() == QEvent.Type.KeyPress and isinstance(event, QKeyEvent):
            if event.key() == Qt.Key.Key_Escape:
                self.dismiss()
                return True
            if event.key() in _NAVIGATION_KEYS:
                self.match_list.keyPressEvent(event)
                return True
        return False
