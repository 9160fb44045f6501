"""The tab widget with one tab for each open flow."""

from pathlib import Path

from PySide6.QtCore import QSize, Qt, Signal
from PySide6.QtWidgets import QHBoxLayout, QStackedWidget, QTabBar, QToolButton, QVBoxLayout, QWidget

from flowtool.engine import ResultCache
from flowtool.language import tr
from flowtool.ui.document.document import Document
from flowtool.ui.document.run_controller import RunController
from flowtool.ui.main_window.flow_page import FlowPage
from flowtool.ui.main_window.notifications import NotificationBar
from flowtool.ui.style.icons import create_icon_button
from flowtool.ui.widgets import escape_menu_text, format_tooltip, with_object_name
from flowtool.utils.files import is_same_file


class FlowTabs(QWidget):
    """The central widget. Its inspector and results stacks are shown in docks, and follow the current tab."""

    page_added = Signal(object)
    changed = Signal()
    """Emitted when the current tab or the state of any page changes."""
    close_requested = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.pages: list[FlowPage] = []
        self._cache, self._live = ResultCache(), True
        self.tab_bar = QTabBar(drawBase=False, expanding=False, movable=True)
        self.tab_bar.setObjectName("flowTabs")
        self.tab_bar.setElideMode(Qt.TextElideMode.ElideMiddle)
        self.tab_bar.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.new_tab_button = create_icon_button("plus", "")
        self.new_tab_button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.notification_bar = NotificationBar()
        self.canvas_stack = QStackedWidget()
        self.inspector_stack = QStackedWidget()
        self.results_stack = QStackedWidget()
        tab_row = QHBoxLayout()
        tab_row.setSpacing(2)
        tab_row.addWidget(self.tab_bar, alignment=Qt.AlignmentFlag.AlignBottom)
        tab_row.addWidget(self.new_tab_button)
        tab_row.addStretch()
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 2, 0, 0)
        layout.setSpacing(0)
        layout.addLayout(tab_row)
        layout.addWidget(self.notification_bar)
        layout.addWidget(self.canvas_stack, 1)
        self.tab_bar.currentChanged.connect(self._show_current_page)
        self.tab_bar.tabMoved.connect(self._on_tab_moved)
        self.new_tab_button.clicked.connect(lambda: self.add_page())

    @property
    def current_page(self) -> FlowPage:
        return self.pages[self.tab_bar.currentIndex()]

    def _retranslate_button_tooltips(self) -> None:
        """Set the accessible names and tooltips in the current language."""
        self.tab_bar.setAccessibleName(tr("Open flows"))
        for button in self.new_tab_button, *self.tab_bar.findChildren(QToolButton, "tabCloseButton"):
            button.setAccessibleName(tr("New flow") if button is self.new_tab_button else tr("Close this flow"))
            button.setToolTip(button.accessibleName())

    def add_page(self) -> FlowPage:
        document = Document(self)
        run_controller = RunController(document, self._cache)
        run_controller.live = self._live
        self.pages.append(self._create_page(document, run_controller))
        index, close_button = (
            self.tab_bar.addTab(""),
            with_object_name(create_icon_button("close", ""), "tabCloseButton"),
        )
        close_button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        close_button.setIconSize(QSize(13, 13))
        close_button.clicked.connect(
            lambda: self.close_requested.emit(next(p for p in self.pages if p.document is document))
        )
        self.tab_bar.setTabButton(index, QTabBar.ButtonPosition.RightSide, close_button)
        self.tab_bar.setCurrentIndex(index)
        self._retranslate_button_tooltips()
        return self.current_page

    def ensure_blank_page(self) -> FlowPage:
        """Return the current page if it is empty and has never been edited, or else add a page."""
        document = self.current_page.document
        is_blank = document.is_empty and not (document.path or document.undo_stack.count() or document.is_modified)
        return self.current_page if is_blank else self.add_page()

    def find_page(self, path: Path) -> FlowPage | None:
        return next((p for p in self.pages if p.document.path and is_same_file(p.document.path, path)), None)

    def set_current_page(self, page: FlowPage) -> None:
        self.tab_bar.setCurrentIndex(self.pages.index(page))

    def cycle_pages(self, offset: int) -> None:
        self.tab_bar.setCurrentIndex((self.tab_bar.currentIndex() + offset) % len(self.pages))

    def remove_page(self, page: FlowPage) -> None:
        if len(self.pages) == 1:
            self.add_page()
        index = self.pages.index(page)
        del self.pages[index]
        self.tab_bar.removeTab(index)
        page.run_controller.close()
        page.document.undo_stack.blockSignals(True)
        page.dispose()
        page.document.deleteLater()
        self._show_current_page()

    def set_live(self, live: bool) -> None:
        self._live = live
        for page in self.pages:
            page.run_controller.set_live(live)

    def reset_results(self) -> None:
        self._cache = ResultCache()
        for page in self.pages:
            page.run_controller.reset_results(self._cache)

    def rebuild_pages(self) -> None:
        """Recreate all pages and results after a language change, since they contain translated text."""
        self.reset_results()
        for index, old_page in enumerate(self.pages):
            page = self.pages[index] = self._create_page(old_page.document, old_page.run_controller)
            page.canvas.copy_zoom_and_pan_from(old_page.canvas)
            page.scene.set_selection(old_page.scene.selected_node_ids)
            old_page.dispose()
        self._retranslate_button_tooltips()
        self._show_current_page()

    def _create_page(self, document: Document, run_controller: RunController) -> FlowPage:
        page = FlowPage(document, run_controller, self)
        for stack, widget in self._pair_stacks_with_page_widgets(page):
            stack.addWidget(widget)
        page.changed.connect(self._update_tab_titles)
        self.page_added.emit(page)
        return page

    def _pair_stacks_with_page_widgets(self, page: FlowPage) -> list[tuple[QStackedWidget, QWidget]]:
        return [
            (self.canvas_stack, page.canvas),
            (self.inspector_stack, page.inspector),
            (self.results_stack, page.results_panel),
        ]

    def _on_tab_moved(self, from_index: int, to_index: int) -> None:
        self.pages.insert(to_index, self.pages.pop(from_index))
        self._show_current_page()

    def _show_current_page(self) -> None:
        for stack, widget in self._pair_stacks_with_page_widgets(self.current_page):
            stack.setCurrentWidget(widget)
        self.current_page.canvas.setFocus()
        self._update_tab_titles()

    def _update_tab_titles(self) -> None:
        # With few tabs, the width reserved for scroll buttons would displace the new tab button.
        self.tab_bar.setUsesScrollButtons(len(self.pages) > 3)
        for index, document in enumerate(page.document for page in self.pages):
            text = escape_menu_text(document.title) + " •" * document.is_modified
            if text != self.tab_bar.tabText(index):
                self.tab_bar.setTabText(index, text)
            self.tab_bar.setTabToolTip(index, format_tooltip(str(document.path or "")))
        self.changed.emit()
