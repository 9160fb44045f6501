"""The searchable list of node types to drag onto the canvas."""

from PySide6.QtCore import QEvent, QMimeData, QObject, QPoint, QSettings, QSize, Qt, Signal
from PySide6.QtGui import QDrag, QKeyEvent
from PySide6.QtWidgets import QLineEdit, QTreeWidget, QTreeWidgetItem, QVBoxLayout, QWidget

from flowtool.engine import Node, get_node_types
from flowtool.engine.node_search import search_nodes
from flowtool.language import mark_translatable, tr
from flowtool.ui.preferences import settings
from flowtool.ui.style.icons import get_icon, get_node_icon
from flowtool.ui.style.theme import get_category_color
from flowtool.ui.widgets import create_label, create_scaled_font, format_tooltip

NODE_MIME_TYPE = "application/x-flowtool-node"
_DEFAULT_COLLAPSED = (
    mark_translatable("Filters"),
    mark_translatable("Row Filters"),
    mark_translatable("Clusterers"),
    mark_translatable("Learners"),
    mark_translatable("Associators"),
    mark_translatable("Evaluators"),
    mark_translatable("Visualizers"),
    mark_translatable("Sub-flows"),
    mark_translatable("Savers"),
)
"""Collapsed by default, so that all categories fit on a small screen."""
_KEY_ROLE = Qt.ItemDataRole.UserRole


class _PaletteTree(QTreeWidget):
    return_pressed = Signal(object)

    def startDrag(self, actions: Qt.DropAction) -> None:
        item, mime_data, drag = self.currentItem(), QMimeData(), QDrag(self)
        assert item
        mime_data.setData(NODE_MIME_TYPE, item.data(0, _KEY_ROLE).encode())
        drag.setMimeData(mime_data)
        drag.setPixmap(item.icon(0).pixmap(36))
        drag.setHotSpot(QPoint(18, 18))
        drag.exec(Qt.DropAction.CopyAction)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and self.currentItem():
            self.return_pressed.emit(self.currentItem())
        else:
            super().keyPressEvent(event)


class NodePalette(QWidget):
    node_type_activated = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.search_edit = QLineEdit(clearButtonEnabled=True)
        self.tree = _PaletteTree()
        self.tree.setObjectName("palette")
        self.tree.setHeaderHidden(True)
        self.tree.setIndentation(0)
        self.tree.setIconSize(QSize(20, 20))
        self.tree.setDragEnabled(True)
        self.tree.setExpandsOnDoubleClick(False)
        self._no_matches_label = create_label(style="muted")
        layout = QVBoxLayout(self)
        layout.setContentsMargins(8, 2, 2, 0)
        for widget in self.search_edit, self._no_matches_label, self.tree:
            layout.addWidget(widget)

        self.items: dict[str, QTreeWidgetItem] = {}
        self._category_items: dict[str, QTreeWidgetItem] = {}
        self._collapsed_categories = set(
            settings.get_string_list("folded") if QSettings().contains("folded") else _DEFAULT_COLLAPSED
        )
        self.populate()
        self.search_edit.installEventFilter(self)
        self.search_edit.textChanged.connect(self._apply_filter)
        self.search_edit.returnPressed.connect(self._activate_current_item)
        self.tree.itemClicked.connect(self._toggle_category)
        self.tree.itemDoubleClicked.connect(self._request_adding_node_type)
        self.tree.return_pressed.connect(self._toggle_category)
        self.tree.return_pressed.connect(self._request_adding_node_type)
        self.tree.itemExpanded.connect(self._on_category_toggled)
        self.tree.itemCollapsed.connect(self._on_category_toggled)

    @property
    def current_node_class(self) -> type[Node] | None:
        item = self.tree.currentItem()
        return get_node_types()[item.data(0, _KEY_ROLE)] if item and item.parent() and not item.isHidden() else None

    def populate(self) -> None:
        self.search_edit.setPlaceholderText(tr("Search nodes"))
        self.search_edit.setAccessibleName(tr("Search nodes"))
        self.tree.setAccessibleName(tr("Nodes"))
        self._no_matches_label.setText(tr("No node matches the search."))
        self.items, self._category_items = {}, {}
        self.tree.clear()
        for node_class in get_node_types().values():
            self._add_node_item(node_class)
        self._apply_filter(self.search_edit.text())

    def _add_node_item(self, node_class: type[Node]) -> None:
        info = node_class.info
        if info.category not in self._category_items:
            category_item = self._category_items[info.category] = QTreeWidgetItem(self.tree, [tr(info.category)])
            category_item.setData(0, _KEY_ROLE, info.category)
            category_item.setFlags(Qt.ItemFlag.ItemIsEnabled)
            category_item.setFont(0, create_scaled_font(1, bold=True))
        item = self.items[info.type] = QTreeWidgetItem(self._category_items[info.category], [tr(info.title)])
        item.setData(0, _KEY_ROLE, info.type)
        item.setIcon(0, get_node_icon(info))
        for row in item, self._category_items[info.category]:
            row.setSizeHint(0, QSize(0, max(22, self.fontMetrics().height() + 4)))
        item.setToolTip(0, format_tooltip(f"{tr(info.title)}\n{tr(node_class.get_description())}"))

    def _apply_filter(self, text: str) -> None:
        matches = [match.node_class.info for match in search_nodes(text, get_node_types().values())]
        for node_type, item in self.items.items():
            item.setHidden(all(info.type != node_type for info in matches))
        for category, category_item in self._category_items.items():
            category_item.setHidden(all(info.category != category for info in matches))
            category_item.setExpanded(bool(text) or category not in self._collapsed_categories)
            self._on_category_toggled(category_item)
        self._no_matches_label.setVisible(not matches)
        if text and matches:
            self.tree.setCurrentItem(self.items[matches[0].type])
        else:
            self.tree.selectionModel().clear()

    def _toggle_category(self, item: QTreeWidgetItem) -> None:
        if item.childCount():
            item.setExpanded(not item.isExpanded())

    def _on_category_toggled(self, item: QTreeWidgetItem) -> None:
        color = get_category_color(item.data(0, _KEY_ROLE))  # that of its nodes, which may be hidden
        item.setIcon(0, get_icon("chevron-down" if item.isExpanded() else "chevron-right", color))
        if not self.search_edit.text() and (item.data(0, _KEY_ROLE) in self._collapsed_categories) == item.isExpanded():
            self._collapsed_categories ^= {item.data(0, _KEY_ROLE)}
            QSettings().setValue("folded", sorted(self._collapsed_categories))

    def _request_adding_node_type(self, item: QTreeWidgetItem) -> None:
        if item.parent():
            self.node_type_activated.emit(item.data(0, _KEY_ROLE))

    def _activate_current_item(self) -> None:
        if node_class := self.current_node_class:
            self.search_edit.setText("")
            self.node_type_activated.emit(node_class.info.type)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Forward Up and Down to the tree while the search field keeps the focus."""
        is_key_press = event.type() == QEvent.Type.KeyPress
        if is_key_press and isinstance(event, QKeyEvent) and event.key() in (Qt.Key.Key_Up, Qt.Key.Key_Down):
            self.tree.keyPressEvent(event)
            if not self.current_node_class:  # skip the category header
                self.tree.keyPressEvent(event)
            return True
        return False
