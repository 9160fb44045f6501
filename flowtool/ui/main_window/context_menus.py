"""The popup menus of the canvas."""

from collections.abc import Mapping

from PySide6.QtCore import QObject, QPoint, QPointF, Qt
from PySide6.QtGui import QAction, QCursor
from PySide6.QtWidgets import QMenu

lazy from flowtool.ui.canvas.wire_menu import populate_input_source_menu
lazy from flowtool.ui.main_window.controller import MainController

SUBFLOW_ACTIONS = (
    "open_the_sub-flow",
    "collapse_into_a_sub-flow",
    "repeat_for_each",
    "expand",
    "save_as_a_linked_flow",
    "leave_the_sub-flow",
)
_NODE_MENU = (
    "edit_settings",
    "rename",
    "bypass",
    "wire_from",
    "help",
    "",
    "export_the_rows",
    "score_new_rows",
    "",
    *SUBFLOW_ACTIONS,
    "",
    "cut",
    "copy",
    "duplicate",
    "delete",
)
_NOTE_MENU = "rename", "", "cut", "copy", "duplicate", "delete"
_WIRE_MENU = "add_a_node", "delete"
_BACKGROUND_MENU = (
    "add_a_node",
    "add_a_note",
    "paste",
    "",
    "select_all",
    "tidy_the_layout",
    "fit",
    "",
    "export_as_an_image",
    "variables",
    "leave_the_sub-flow",
)


class ContextMenus(QObject):
    def __init__(self, parent: QObject, controller: MainController, actions: Mapping[str, QAction]) -> None:
        super().__init__(parent)
        self._controller = controller
        self._actions = actions
        self.position: QPointF | None = None
        """The scene position of the open context menu."""

    def get_menu_or_mouse_position(self) -> QPointF | None:
        """Return the scene position of the open context menu, else of the mouse if it is over the canvas."""
        canvas = self._controller.canvas
        mouse_position = canvas.mapToScene(canvas.mapFromGlobal(QCursor.pos())) if canvas.underMouse() else None
        return self.position or mouse_position

    def _create_popup_menu(self) -> QMenu:
        menu = QMenu(self._controller.canvas)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        return menu

    def show_context_menu(self, position: QPoint) -> None:
        scene, canvas, menu = self._controller.scene, self._controller.canvas, self._create_popup_menu()
        menus = (
            (scene.selected_node_ids, _NODE_MENU),
            (scene.selected_note_indices, _NOTE_MENU),
            (scene.selected_links, _WIRE_MENU),
        )
        for name in next((names for selected, names in menus if selected), _BACKGROUND_MENU):
            if not name:
                menu.addSeparator()
            elif self._actions[name].isEnabled():
                menu.addAction(self._actions[name])
        self.position = canvas.mapToScene(position)
        menu.destroyed.connect(self._clear_position)
        menu.popup(canvas.mapToGlobal(position))

    def _clear_position(self) -> None:
        self.position = None

    def show_input_source_menu(self) -> None:
        if node_id := self._controller.scene.selected_node_id:
            menu, canvas = self._create_popup_menu(), self._controller.canvas
            populate_input_source_menu(menu, self._controller.document, node_id)
            menu.popup(canvas.mapToGlobal(canvas.get_selection_center()))
