"""The three dock widgets and their saved layout."""

from PySide6.QtCore import QByteArray, QSettings, QSize, Qt
from PySide6.QtWidgets import QDockWidget, QWidget

from flowtool.language import mark_translatable, tr
from flowtool.ui.main_window.window import MainWindow
from flowtool.ui.widgets import with_object_name

_DockArea = Qt.DockWidgetArea
SETTINGS_DOCK, RESULTS_DOCK = mark_translatable("Settings"), mark_translatable("Results")
_UNLIMITED_HEIGHT = 2**24 - 1  # QWIDGETSIZE_MAX
_DEFAULT_AREAS = {
    mark_translatable("Nodes"): _DockArea.LeftDockWidgetArea,
    SETTINGS_DOCK: _DockArea.RightDockWidgetArea,
    RESULTS_DOCK: _DockArea.BottomDockWidgetArea,
}


class DockManager:
    def __init__(self, main_window: MainWindow, *contents: QWidget) -> None:
        self._main_window = main_window
        self.docks = {name: with_object_name(QDockWidget(main_window), name) for name in _DEFAULT_AREAS}
        self._was_visible_by_auto_hidden_dock: dict[str, bool] = {}
        self.results_collapsed_height: int | None = None
        """The height of the Results dock's content while the dock is collapsed."""
        self._expanded_results_height = 0
        for dock, content in zip(self.docks.values(), contents, strict=True):
            dock.setWidget(content)
        self.update_titles()

    def update_titles(self) -> None:
        for name, dock in self.docks.items():
            dock.setWindowTitle(tr(name))

    def reset_layout(self) -> None:
        """Restore the default positions and sizes of the docks."""
        main_window, hidden_names = self._main_window, [*self._was_visible_by_auto_hidden_dock]
        collapsed_height = self.results_collapsed_height
        self._restore_released_space()
        main_window.setCorner(Qt.Corner.BottomLeftCorner, _DockArea.LeftDockWidgetArea)
        main_window.setCorner(Qt.Corner.BottomRightCorner, _DockArea.RightDockWidgetArea)
        for name, dock in self.docks.items():
            dock.setFloating(False)
            main_window.addDockWidget(_DEFAULT_AREAS[name], dock)
            dock.show()
        left, right, bottom = self.docks.values()
        self._force_layout_update()
        main_window.resizeDocks([left, right], [200, 290], Qt.Orientation.Horizontal)
        main_window.resizeDocks([bottom], [main_window.height() * 46 // 100], Qt.Orientation.Vertical)
        self._force_layout_update()
        self.set_results_collapsed_height(collapsed_height)
        for name in hidden_names:
            self.set_auto_hidden(name, True)

    def restore_layout(self) -> None:
        self.reset_layout()
        if isinstance(state := QSettings().value("window/panels"), QByteArray):
            self._main_window.restoreState(state)
            self._force_layout_update()

    def save_layout(self) -> None:
        self._restore_released_space()
        QSettings().setValue("window/geometry", self._main_window.saveGeometry())
        QSettings().setValue("window/panels", self._main_window.saveState())

    def _restore_released_space(self) -> None:
        for name in self.docks:
            self.set_auto_hidden(name, False)
        self.set_results_collapsed_height(None)

    def measure_released_space(self) -> QSize:
        """Return the width and the height that the canvas has gained from empty docks."""
        settings, results = self.docks[SETTINGS_DOCK], self.docks[RESULTS_DOCK]
        return QSize(
            settings.width() if self.is_auto_hidden(SETTINGS_DOCK) else 0,
            0 if self.results_collapsed_height is None else self._expanded_results_height - results.height(),
        )

    def is_auto_hidden(self, name: str) -> bool:
        return name in self._was_visible_by_auto_hidden_dock

    def set_auto_hidden(self, name: str, hidden: bool) -> None:
        """Hide the dock `name`, or restore it. A dock that the user has closed stays closed."""
        if hidden == self.is_auto_hidden(name):
            return
        dock = self.docks[name]
        if hidden:
            self._was_visible_by_auto_hidden_dock[name] = not dock.isHidden()
            dock.hide()
        elif self._was_visible_by_auto_hidden_dock.pop(name):
            dock.show()
        self._force_layout_update()

    def set_results_collapsed_height(self, height: int | None) -> None:
        """Limit the content of the Results dock to `height`, if it is below the canvas. None restores its size."""
        if height == self.results_collapsed_height:
            return
        dock, main_window = self.docks[RESULTS_DOCK], self._main_window
        if self.results_collapsed_height is None:
            self._expanded_results_height = dock.height()
        self.results_collapsed_height = height
        is_below = not dock.isFloating() and main_window.dockWidgetArea(dock) == _DockArea.BottomDockWidgetArea
        content = dock.widget()
        assert content
        content.setMaximumHeight(height if height and is_below else _UNLIMITED_HEIGHT)
        if dock_layout := dock.layout():
            dock_layout.activate()
        if is_below:
            dock_height = self._expanded_results_height if height is None else dock.maximumHeight()
            main_window.resizeDocks([dock], [min(dock_height, self._expanded_results_height)], Qt.Orientation.Vertical)
        self._force_layout_update()

    def show_dock(self, name: str) -> None:
        self.docks[name].show()
        self.docks[name].raise_()

    def focus_dock(self, name: str, widget: QWidget) -> None:
        self.show_dock(name)
        self.docks[name].activateWindow()
        widget.setFocus(Qt.FocusReason.TabFocusReason)

    def _force_layout_update(self) -> None:
        layout = self._main_window.layout()
        assert layout
        layout.activate()
