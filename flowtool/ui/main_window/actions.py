"""The main window's actions and menu bar."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QObject, Qt
from PySide6.QtGui import QAction, QActionGroup, QKeySequence
from PySide6.QtWidgets import QMenu

from flowtool.examples import load_examples
from flowtool.language import mark_translatable, tr
from flowtool.ui.canvas.subflow_commands import SubflowCommands
from flowtool.ui.main_window import result_actions
from flowtool.ui.main_window.context_menus import ContextMenus
from flowtool.ui.main_window.toolbar import create_toolbar
from flowtool.ui.panels.help import show_about_dialog
from flowtool.ui.preferences import settings
from flowtool.ui.style.icons import get_icon
from flowtool.ui.widgets import escape_menu_text
lazy from flowtool.ui.main_window.controller import MainController
lazy from flowtool.ui.panels.variables import show_variables_panel

StandardKey = QKeySequence.StandardKey


class ActionManager(QObject):
    """Builds the menus and the toolbar. `actions` is keyed by English text in snake_case, as in `select_all`."""

    def __init__(self, controller: MainController, live: bool = True) -> None:
        super().__init__(controller)
        self._controller = controller
        self._icon_names: dict[QAction, str] = {}
        self.actions: dict[str, QAction] = {}
        self.context_menus = ContextMenus(self, controller, self.actions)
        self.canvas_actions: list[QAction] = []
        """The actions whose shortcuts apply only on the canvas, since tables and text fields use the same keys."""
        self._menus: list[QMenu] = []
        for title, populate in (
            (tr("&File"), self._populate_file_menu),
            (tr("&Edit"), self._populate_edit_menu),
            (tr("&Run"), self._populate_run_menu),
            (tr("&View"), self._populate_view_menu),
            (tr("&Help"), self._populate_help_menu),
        ):
            menu = QMenu(title, controller.main_window)
            self._menus.append(menu)
            controller.main_window.menuBar().addMenu(menu)
            populate(menu)
        self.actions["live"].setChecked(live)
        self.toolbar = create_toolbar(controller.main_window, self.actions)
        self.update_icons()

    def dispose(self) -> None:
        self._controller.main_window.menuBar().clear()
        self._controller.main_window.removeToolBar(self.toolbar)
        for action in self.actions.values():
            action.setShortcuts([])  # otherwise they are ambiguous until the action is deleted
        for qobject in *self._menus, self.toolbar, self:
            qobject.deleteLater()

    def _add_action(
        self, menu: QMenu, text: str, callback: Callable[[], object], *keys: StandardKey | str, icon_name: str = ""
    ) -> QAction:
        action = QAction(tr(text), self)
        action.triggered.connect(lambda: callback())
        bindings = [
            binding
            for key in keys
            for binding in (QKeySequence.keyBindings(key) if isinstance(key, StandardKey) else [QKeySequence(key)])
        ]
        # Qt ignores a shortcut that is listed twice.
        action.setShortcuts(list({binding.toString(): binding for binding in bindings}.values()))
        shortcut = action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
        plain_text = _strip_menu_markup(tr(text))
        action.setIconText(plain_text)
        action.setToolTip(f"{plain_text} ({shortcut})" if shortcut else plain_text)
        action.setShortcutVisibleInContextMenu(True)
        menu.addAction(action)
        self.actions[_strip_menu_markup(text).lower().replace(" ", "_")] = action
        if icon_name:
            self._icon_names[action] = icon_name
        return action

    def _populate_file_menu(self, menu: QMenu) -> None:
        controller = self._controller
        file_actions = self._controller.file_actions
        add_action = partial(self._add_action, menu)
        add_action(mark_translatable("&New"), file_actions.create_flow, StandardKey.New, icon_name="file-outline")
        add_action(
            mark_translatable("&Open…"),
            file_actions.show_open_dialog,
            StandardKey.Open,
            icon_name="folder-open-outline",
        )
        self.recent_menu = menu.addMenu(tr("Open &Recent"))
        self.recent_menu.aboutToShow.connect(self._populate_recent_menu)
        examples_menu = menu.addMenu(tr("&Examples"))
        for example in load_examples():
            examples_menu.addAction(escape_menu_text(example.title), partial(file_actions.open_example, example.path))
        menu.addSeparator()
        add_action(mark_translatable("&Save"), file_actions.save, StandardKey.Save, icon_name="content-save-outline")
        add_action(mark_translatable("Save &As…"), file_actions.save_as, "Ctrl+Shift+S")
        add_action(
            mark_translatable("Export the Ro&ws…"),
            lambda: result_actions.export_rows(controller.page),
            "Ctrl+E",
            icon_name="table-arrow-right",
        )
        add_action(mark_translatable("Export as an &Image…"), file_actions.export_image, icon_name="image-outline")
        add_action(
            mark_translatable("Export as a &Python Script…"), file_actions.export_script, icon_name="language-python"
        )
        menu.addSeparator()
        action = add_action(
            mark_translatable("Pre&ferences…"), controller.show_preferences, "Ctrl+,", icon_name="cog-outline"
        )
        action.setMenuRole(QAction.MenuRole.PreferencesRole)
        menu.addSeparator()
        add_action(mark_translatable("&Close"), file_actions.close_page, "Ctrl+W", StandardKey.Close)
        add_action(mark_translatable("&Quit"), controller.main_window.close, "Ctrl+Q").setMenuRole(
            QAction.MenuRole.QuitRole
        )

    def _populate_recent_menu(self) -> None:
        self.recent_menu.clear()
        for path in settings.get_recent_files():
            text = f"{escape_menu_text(path.name)}\t{escape_menu_text(path.parent.name)}"
            self.recent_menu.addAction(text, partial(self._controller.file_actions.open_path, path))
        self.recent_menu.addSeparator()
        self.recent_menu.addAction(tr("Clear the List"), settings.clear_recent_files).setEnabled(
            len(self.recent_menu.actions()) > 2
        )

    def _populate_edit_menu(self, menu: QMenu) -> None:
        controller, add_action = self._controller, partial(self._add_action, menu)

        def add_canvas_action(
            text: str, callback: Callable[[], object], *keys: StandardKey | str, icon_name: str = ""
        ) -> QAction:
            self.canvas_actions.append(add_action(text, callback, *keys, icon_name=icon_name))
            self.canvas_actions[-1].setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
            return self.canvas_actions[-1]

        add_action(
            mark_translatable("&Undo"),
            lambda: controller.document.undo_stack.undo(),
            StandardKey.Undo,
            icon_name="undo",
        )
        add_action(
            mark_translatable("&Redo"),
            lambda: controller.document.undo_stack.redo(),
            StandardKey.Redo,
            "Ctrl+Y",
            "Ctrl+Shift+Z",
            icon_name="redo",
        )
        menu.addSeparator()
        add_canvas_action(
            mark_translatable("Cu&t"),
            lambda: controller.canvas.selection_editor.cut(),
            StandardKey.Cut,
            icon_name="content-cut",
        )
        add_canvas_action(
            mark_translatable("&Copy"),
            lambda: controller.canvas.selection_editor.copy(),
            StandardKey.Copy,
            icon_name="content-copy",
        )
        add_canvas_action(
            mark_translatable("&Paste"),
            lambda: controller.canvas.selection_editor.paste(self.context_menus.get_menu_or_mouse_position()),
            StandardKey.Paste,
            icon_name="content-paste",
        )
        add_canvas_action(
            mark_translatable("Dup&licate"),
            lambda: controller.canvas.selection_editor.duplicate(),
            "Ctrl+D",
            icon_name="content-duplicate",
        )
        add_canvas_action(
            mark_translatable("&Delete"),
            lambda: controller.canvas.selection_editor.delete(),
            "del",
            "backspace",
            icon_name="delete-outline",
        )
        add_canvas_action(
            mark_translatable("Select &All"), lambda: controller.scene.select_all(), StandardKey.SelectAll
        )
        menu.addSeparator()
        add_action(
            mark_translatable("Add a &Node…"),
            lambda: controller.canvas.node_inserter.open_quick_add(self.context_menus.position),
            "Ctrl+K",
            icon_name="plus",
        )
        add_action(
            mark_translatable("Add a N&ote"),
            lambda: controller.canvas.selection_editor.add_note(self.context_menus.get_menu_or_mouse_position()),
            "Ctrl+M",
            icon_name="note-outline",
        )
        add_action(
            mark_translatable("&Find in the Palette"),
            partial(controller.focus_panel, mark_translatable("Nodes")),
            StandardKey.Find,
            "Ctrl+1",
            icon_name="magnify",
        )
        menu.addSeparator()
        add_action(mark_translatable("Edit &Settings"), controller.edit_selected_node, icon_name="tune-variant")
        add_canvas_action(
            mark_translatable("Rena&me"),
            lambda: controller.canvas.selection_editor.rename(),
            "F2",
            icon_name="pencil-outline",
        )
        add_action(
            mark_translatable("&Bypass"), lambda: controller.canvas.selection_editor.toggle_bypass(), "Ctrl+B"
        ).setCheckable(True)
        add_action(
            mark_translatable("&Wire From…"),
            self.context_menus.show_input_source_menu,
            "Ctrl+L",
            icon_name="vector-line",
        )
        add_action(
            mark_translatable("Tid&y the Layout"),
            lambda: controller.canvas.selection_editor.apply_auto_layout(),
            "Ctrl+T",
            icon_name="auto-fix",
        )

        menu.addSeparator()
        self._populate_subflow_menu(menu.addMenu(tr("Sub-flow")))
        add_action(
            mark_translatable("&Variables…"), lambda: show_variables_panel(controller.canvas), icon_name="variable"
        )

    def _populate_subflow_menu(self, menu: QMenu) -> None:
        def get_commands() -> SubflowCommands:
            return self._controller.canvas.subflow_commands

        add_action = partial(self._add_action, menu)
        add_action(mark_translatable("Coll&apse into a Sub-flow"), lambda: get_commands().collapse(), "Ctrl+G")
        add_action(mark_translatable("&Repeat for Each…"), lambda: get_commands().collapse("for-each"))
        add_action(mark_translatable("&Open the Sub-flow"), lambda: get_commands().open_selected(), "Alt+Down")
        add_action(mark_translatable("L&eave the Sub-flow"), lambda: get_commands().leave(), "Alt+Up")
        add_action(mark_translatable("E&xpand"), lambda: get_commands().expand(), "Ctrl+Shift+G")
        add_action(mark_translatable("Save as a Lin&ked Flow…"), lambda: get_commands().save_as_linked_flow())

    def _populate_run_menu(self, menu: QMenu) -> None:
        self._add_action(
            menu, mark_translatable("&Run"), self._controller.run_flow, "Ctrl+R", "F5", icon_name="play"
        ).setIconVisibleInMenu(False)
        self._add_action(
            menu, mark_translatable("&Stop"), self._controller.stop_run, "Ctrl+.", "Shift+F5", icon_name="stop"
        )
        self._add_action(
            menu,
            mark_translatable("Score &New Rows…"),
            lambda: result_actions.score_new_rows(self._controller.page),
            "Ctrl+Shift+O",
            icon_name="account-arrow-right-outline",
        )
        live_action = self._add_action(menu, mark_translatable("&Live"), lambda: None)
        live_action.setCheckable(True)
        live_action.toggled.connect(self._controller.tabs.set_live)

    def _populate_view_menu(self, menu: QMenu) -> None:
        controller, add_action = self._controller, partial(self._add_action, menu)
        add_action(
            mark_translatable("&Fit"),
            lambda: controller.canvas.toggle_fit(),
            "Ctrl+0",
            icon_name="fit-to-screen-outline",
        )
        add_action(
            mark_translatable("Zoom &In"),
            lambda: controller.canvas.zoom_by(1.25),
            StandardKey.ZoomIn,
            "Ctrl+=",
            icon_name="magnify-plus-outline",
        )
        add_action(
            mark_translatable("Zoom &Out"),
            lambda: controller.canvas.zoom_by(0.8),
            StandardKey.ZoomOut,
            icon_name="magnify-minus-outline",
        )
        menu.addSeparator()
        add_go_to_action = partial(self._add_action, menu.addMenu(tr("&Go To")))
        add_go_to_action(mark_translatable("The &Canvas"), partial(controller.focus_panel, None), "Ctrl+2")
        add_go_to_action(
            mark_translatable("The &Settings"), partial(controller.focus_panel, mark_translatable("Settings")), "Ctrl+3"
        )
        add_go_to_action(
            mark_translatable("The &Results"), partial(controller.focus_panel, mark_translatable("Results")), "Ctrl+4"
        )
        add_go_to_action(
            mark_translatable("The &Next Flow"),
            partial(controller.tabs.cycle_pages, 1),
            StandardKey.NextChild,
            "Ctrl+PgDown",
        )
        add_go_to_action(
            mark_translatable("The &Previous Flow"),
            partial(controller.tabs.cycle_pages, -1),
            StandardKey.PreviousChild,
            "Ctrl+PgUp",
        )
        menu.addSeparator()
        menu.addActions([dock.toggleViewAction() for dock in controller.dock_manager.docks.values()])
        add_action(mark_translatable("&Restore the Panels"), controller.dock_manager.reset_layout)
        menu.addSeparator()
        for name, title in ("theme", tr("&Theme")), ("language", tr("&Language")):
            submenu = menu.addMenu(title)
            submenu.aboutToShow.connect(partial(self._populate_preference_menu, submenu, name))

    def _populate_preference_menu(self, menu: QMenu, name: str) -> None:
        menu.clear()
        group = menu.findChild(QActionGroup) or QActionGroup(menu)
        for value, text in settings.get_preference_choices(name).items():
            action = group.addAction(menu.addAction(text, partial(self._controller.set_preference, name, value)))
            action.setCheckable(True)
            action.setChecked(value == settings.get_saved_preference(name))

    def _populate_help_menu(self, menu: QMenu) -> None:
        controller = self._controller
        self._add_action(
            menu,
            mark_translatable("&Help"),
            controller.show_context_help,
            "F1",
            StandardKey.HelpContents,
            icon_name="help-circle-outline",
        )
        self._add_action(
            menu,
            mark_translatable("&Keys and Gestures"),
            partial(controller.show_help, None),
            icon_name="keyboard-outline",
        )
        self._add_action(
            menu, mark_translatable("&About flowtool"), partial(show_about_dialog, controller.main_window)
        ).setMenuRole(QAction.MenuRole.AboutRole)

    def update_icons(self) -> None:
        for action, icon_name in self._icon_names.items():
            action.setIcon(get_icon(icon_name, "#FFFFFF" if action is self.actions["run"] else ""))


def _strip_menu_markup(text: str) -> str:
    return text.replace("&", "").rstrip("…")
