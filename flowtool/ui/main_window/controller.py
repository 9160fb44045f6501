"""The controller that creates and connects the parts of the main window."""

import logging

from PySide6.QtCore import QObject, QSettings, Qt
from PySide6.QtWidgets import QApplication

from flowtool import engine, language
from flowtool.engine import Node
from flowtool.language import mark_translatable, tr
from flowtool.ui.application.qt_translator import apply_saved_language
from flowtool.ui.background_worker import BackgroundWorker
from flowtool.ui.canvas.scene import FlowScene
from flowtool.ui.canvas.view import FlowCanvas
from flowtool.ui.document.autosave import AutosaveManager
from flowtool.ui.document.document import Document
from flowtool.ui.document.run_controller import RunController
from flowtool.ui.inspector.inspector import Inspector
from flowtool.ui.main_window.action_states import update_action_states
from flowtool.ui.main_window.actions import ActionManager
from flowtool.ui.main_window.docks import DockManager
from flowtool.ui.main_window.file_actions import FileActions
from flowtool.ui.main_window.flow_page import FlowPage
from flowtool.ui.main_window.notification_sources import NotificationController
from flowtool.ui.main_window.panel_space import PanelSpaceController
from flowtool.ui.main_window.status_bar import StatusBar
from flowtool.ui.main_window.tabs import FlowTabs
from flowtool.ui.main_window.undo_shortcuts import UndoShortcutFilter
from flowtool.ui.main_window.window import MainWindow
from flowtool.ui.panels.help import HelpView
from flowtool.ui.panels.palette import NodePalette
from flowtool.ui.preferences import settings
from flowtool.ui.preferences.dialog import PreferencesDialog, apply_saved_memory_and_scheduler
from flowtool.ui.results.panel import ResultsPanel
from flowtool.ui.style.theme import apply_saved_theme
from flowtool.ui.widgets import commit_pending_input
lazy from flowtool.ui.application.background_compilation import get_installation_key, start_background_compilation
lazy from flowtool.ui.application.warm_up import warm_up_libraries
lazy from flowtool.ui.editors.simple import FilePathEditor

_QUEUED = Qt.ConnectionType.QueuedConnection
_FILE_WRITE_TIMEOUT_SECONDS = 30


class MainController(QObject):
    """Owns the main window's components. Properties such as `document` and `canvas` refer to the current tab."""

    def __init__(self, main_window: MainWindow) -> None:
        super().__init__(main_window)
        self.main_window = main_window
        self.tabs = FlowTabs()
        self.palette = NodePalette()
        self.status_bar = StatusBar()
        self.help_view: HelpView | None = None
        self.preferences_dialog: PreferencesDialog | None = None
        self.file_actions = FileActions(main_window, self.tabs)
        self.dock_manager = DockManager(main_window, self.palette, self.tabs.inspector_stack, self.tabs.results_stack)
        self._panel_space = PanelSpaceController(self.tabs, self.dock_manager)
        self.action_manager = ActionManager(self)
        self.autosave_manager = AutosaveManager(self, lambda: [page.document for page in self.tabs.pages])
        UndoShortcutFilter(self)
        QSettings(self)  # Qt keeps unwritable settings in memory only while a QSettings exists
        apply_saved_memory_and_scheduler()

        main_window.setCentralWidget(self.tabs)
        main_window.setStatusBar(self.status_bar)
        main_window.confirm_close = self._confirm_close_and_shut_down
        self.tabs.page_added.connect(self._connect_page)
        self.tabs.add_page()
        # The window is already shown, and the dock layout only accounts for visible widgets.
        for widget in self.tabs, self.status_bar, main_window.menuBar():
            widget.show()
        self.dock_manager.restore_layout()
        self.notification_controller = NotificationController(self.tabs, self.file_actions, self.autosave_manager)
        self._connect_signals()
        self._sync_window_with_current_tab()
        self.canvas.setFocus()

    @property
    def page(self) -> FlowPage:
        return self.tabs.current_page

    @property
    def document(self) -> Document:
        return self.page.document

    @property
    def run_controller(self) -> RunController:
        return self.page.run_controller

    @property
    def scene(self) -> FlowScene:
        return self.page.scene

    @property
    def canvas(self) -> FlowCanvas:
        return self.page.canvas

    @property
    def inspector(self) -> Inspector:
        return self.page.inspector

    @property
    def results_panel(self) -> ResultsPanel:
        return self.page.results_panel

    def _connect_signals(self) -> None:
        self.tabs.changed.connect(self._sync_window_with_current_tab)
        self.tabs.changed.connect(self.autosave_manager.schedule_autosave)
        self.tabs.close_requested.connect(self.file_actions.close_page)
        self.palette.node_type_activated.connect(lambda node_type: self.canvas.add_node(engine.node(node_type)))
        self.main_window.activated.connect(lambda: self.run_controller.check_input_files())
        QApplication.styleHints().colorSchemeChanged.connect(self.apply_theme)
        logging.getLogger("flowtool").addHandler(self.status_bar.log_handler)

    def _connect_page(self, page: FlowPage) -> None:
        canvas = page.canvas
        canvas.addActions(self.action_manager.canvas_actions)
        # Queued, so that a dialog about the file does not block the drag's source application.
        canvas.file_dropped.connect(self.file_actions.open_path, _QUEUED)
        canvas.node_activated.connect(self.edit_selected_node)
        canvas.context_menu_requested.connect(
            lambda position: self.action_manager.context_menus.show_context_menu(position)
        )
        canvas.welcome_view.open_requested.connect(self.file_actions.show_open_dialog, _QUEUED)
        canvas.welcome_view.example_requested.connect(self.file_actions.open_example, _QUEUED)
        canvas.welcome_view.recent_file_requested.connect(self.file_actions.open_path, _QUEUED)
        page.results_panel.content_changed.connect(page.changed)
        page.inspector.help_requested.connect(self.show_context_help)

    def _sync_window_with_current_tab(self) -> None:
        self.main_window.setWindowTitle(f"{self.document.title.replace('[*]', '[*][*]')}[*] – flowtool")
        self.main_window.setWindowModified(self.document.is_modified)
        self._panel_space.update_docks()
        self.status_bar.show_run_status(self.document, self.run_controller)
        update_action_states(self.action_manager.actions, self.page)
        if (
            self.help_view
            and self.help_view.node_class
            and self.canvas.hasFocus()
            and self._get_selected_node_class() not in (None, self.help_view.node_class)
        ):
            self.help_view.show_help(self._get_selected_node_class())

    def start_warm_up(self) -> None:
        BackgroundWorker(self).submit(warm_up_libraries, lambda _: self.status_bar.clear_log_message())
        BackgroundWorker(self).submit(get_installation_key, lambda key: start_background_compilation(self, key))

    def run_flow(self) -> None:
        if write_policy := self.file_actions.confirm_overwrites():
            self.run_controller.run_flow(write_policy)

    def stop_run(self) -> None:
        self.run_controller.stop()
        self.results_panel.write_log(tr("Stopped."))

    def focus_panel(self, name: str | None) -> None:
        """Focus the dock with the English title `name`, or the canvas if `name` is None."""
        if name is None:
            self.main_window.activateWindow()
            self.canvas.setFocus()
        else:
            focus_widgets = {
                mark_translatable("Nodes"): self.palette.search_edit,
                mark_translatable("Settings"): self.inspector.get_first_control(),
                mark_translatable("Results"): self.results_panel.tab_bar,
            }
            self.dock_manager.focus_dock(name, focus_widgets[name])

    def edit_selected_node(self) -> None:
        """Open the selected node's file dialog, or else focus its first editor. A double click does this."""
        self.dock_manager.show_dock(mark_translatable("Results"))
        if isinstance(control := self.inspector.get_first_control(), FilePathEditor):
            control.browse()
        else:
            self.focus_panel(mark_translatable("Settings"))

    def _get_selected_node_class(self) -> type[Node] | None:
        entry = self.document.flow.nodes.get(self.scene.selected_node_id or "")
        return type(entry.node) if entry and isinstance(entry.node, Node) else None

    def show_context_help(self) -> None:
        in_palette = self.palette.isAncestorOf(QApplication.focusWidget() or self.main_window)
        self.show_help((self.palette.current_node_class if in_palette else None) or self._get_selected_node_class())

    def show_help(self, node_class: type[Node] | None) -> None:
        self.help_view = self.help_view or HelpView(self.main_window)
        self.help_view.show_help(node_class)
        self.help_view.show()
        self.help_view.activateWindow()

    def show_preferences(self) -> None:
        if not self.preferences_dialog:
            self.preferences_dialog = PreferencesDialog(self.main_window)
            self.preferences_dialog.preference_changed.connect(self.set_preference, _QUEUED)
        self.preferences_dialog.refresh_and_show()

    def set_preference(self, name: str, value: str) -> None:
        if error_message := settings.save_preference(name, value):
            self.tabs.notification_bar.show_notification("preferences", error_message, {})
        if name == "theme":
            self.apply_theme()
        elif name == "language":
            self.apply_language()
        else:
            apply_saved_memory_and_scheduler()
            self.tabs.reset_results()

    def apply_theme(self) -> None:
        apply_saved_theme()
        self.action_manager.update_icons()
        for page in self.tabs.pages:
            page.scene.redraw()
            page.canvas.viewport().update()
        if self.help_view:
            self.help_view.show_help(self.help_view.node_class)

    def apply_language(self) -> None:
        old_language = language.get_language()
        apply_saved_language()
        if language.get_language() == old_language:
            return
        commit_pending_input()
        old_manager = self.action_manager
        old_manager.dispose()
        self.action_manager = ActionManager(self, live=old_manager.actions["live"].isChecked())
        self.dock_manager.update_titles()
        self.palette.populate()
        self.tabs.rebuild_pages()
        self.notification_controller.show_startup_notifications()
        if self.help_view:
            self.help_view.show_help(self.help_view.node_class)
        if dialog := self.preferences_dialog:
            self.preferences_dialog = None
            if dialog.isVisible():
                self.show_preferences()
            dialog.hide()
            dialog.deleteLater()

    def _confirm_close_and_shut_down(self) -> bool:
        if not all(self.file_actions.confirm_close(page) for page in self.tabs.pages):
            return False
        self.autosave_manager.close()
        self._shutdown()
        return True

    def close_without_confirmation(self) -> None:
        """Close the window, keeping unsaved flows as autosaves that the next start offers to recover."""
        commit_pending_input()
        if message := self.autosave_manager.close_keeping_autosaves():
            logging.getLogger("flowtool").warning(message)
        self._shutdown()

    def _shutdown(self) -> None:
        logging.getLogger("flowtool").removeHandler(self.status_bar.log_handler)
        self.tabs.blockSignals(True)
        self._panel_space.stop()
        self.dock_manager.save_layout()
        self.main_window.hide()
        for page in self.tabs.pages:
            page.run_controller.close()
            # Qt clears these during deletion, which would emit signals to deleted widgets.
            page.scene.blockSignals(True)
            page.document.undo_stack.blockSignals(True)
        for worker in self.main_window.findChildren(BackgroundWorker):
            worker.shutdown(_FILE_WRITE_TIMEOUT_SECONDS if worker.writes_files else 0)
