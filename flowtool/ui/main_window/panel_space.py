"""Give the space of the panels that have nothing to show to the canvas."""

from PySide6.QtCore import QElapsedTimer, QObject, Qt, QTimer
from PySide6.QtGui import QCursor
from PySide6.QtWidgets import QApplication

from flowtool.ui.main_window.docks import RESULTS_DOCK, SETTINGS_DOCK, DockManager
from flowtool.ui.main_window.tabs import FlowTabs

_POLL_INTERVAL_MS = 30


class PanelSpaceController(QObject):
    """Hides the Settings dock and collapses the Results dock while they are empty.

    Nothing moves during a drag. A panel shrinks, or covers the cursor, only after the double-click interval.
    """

    def __init__(self, tabs: FlowTabs, dock_manager: DockManager) -> None:
        super().__init__(tabs)
        self._tabs, self._dock_manager = tabs, dock_manager
        self._idle_time = QElapsedTimer()
        self._poll_timer = QTimer(self, interval=_POLL_INTERVAL_MS)
        self._poll_timer.timeout.connect(self.update_docks)

    def stop(self) -> None:
        self._poll_timer.stop()

    def update_docks(self) -> None:
        page, docks = self._tabs.current_page, self._dock_manager
        if page.document.is_empty:
            docks.set_results_collapsed_height(None)
        docks.set_auto_hidden(RESULTS_DOCK, page.document.is_empty)
        if page.document.is_empty:
            docks.set_auto_hidden(SETTINGS_DOCK, True)
            self.stop()
            return
        panel, is_collapsed = page.results_panel, docks.results_collapsed_height is not None
        # While the node runs, the dock keeps its state, so that it does not open and close again.
        should_collapse = not panel.has_content and (is_collapsed or not panel.pane.is_result_pending)
        collapsed_height = panel.pane.measure_message_height() if should_collapse else None
        should_hide = not page.inspector.has_content
        if (should_hide, collapsed_height) == (docks.is_auto_hidden(SETTINGS_DOCK), docks.results_collapsed_height):
            self.stop()
            return
        is_dragging = QApplication.mouseButtons() != Qt.MouseButton.NoButton
        if is_dragging or not self._poll_timer.isActive():
            self._idle_time.start()
            self._poll_timer.start()
        has_waited = self._idle_time.hasExpired(QApplication.doubleClickInterval())
        if is_dragging or (not has_waited and self._would_panel_cover_cursor()):
            return
        old_size = page.canvas.size()
        if has_waited or not should_hide:
            docks.set_auto_hidden(SETTINGS_DOCK, should_hide)
        if has_waited or is_collapsed or not should_collapse:
            docks.set_results_collapsed_height(collapsed_height)
        if page.canvas.size() != old_size and not page.canvas.auto_fit and (node_id := page.scene.selected_node_id):
            page.canvas.scroll_into_view(page.scene.node_items[node_id].get_scene_rect())

    def _would_panel_cover_cursor(self) -> bool:
        canvas, size = self._tabs.current_page.canvas, self._dock_manager.measure_released_space()
        remaining_rect = canvas.rect().adjusted(0, 0, -size.width(), -size.height())
        return canvas.underMouse() and not remaining_rect.contains(canvas.mapFromGlobal(QCursor.pos()))
