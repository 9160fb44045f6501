"""Run the real application and write its state and widget positions to a JSON file. It accepts no commands."""

import itertools
import json
import sys
from pathlib import Path

from PySide6.QtCore import QRectF, QTimer
from PySide6.QtWidgets import QApplication, QDialog, QLineEdit

from flowtool.cli.dispatch import main
from flowtool.ui.application import startup
from flowtool.ui.canvas.node_item import NODE_RECT
from flowtool.ui.main_window import controller as controller_module
from flowtool.ui.main_window.controller import MainController


def capture_state(controller):
    def to_global(widget, point=None):
        return widget.mapToGlobal(widget.rect().center() if point is None else point).toTuple()

    canvas, tree, results = controller.canvas, controller.palette.tree, controller.results_panel
    positions = {"canvas": to_global(canvas)}
    for name, item in controller.palette.items.items() if controller.palette.search_edit.text() else ():
        if not item.isHidden():
            positions[f"palette {name}"] = to_global(tree.viewport(), tree.visualItemRect(item).center())
    positions["search"] = to_global(controller.palette.search_edit)
    for name, action in controller.action_manager.actions.items():
        if action.isEnabled() and (button := controller.action_manager.toolbar.widgetForAction(action)):
            positions[f"action {name}"] = to_global(button)
    for node_id, item in controller.scene.node_items.items():
        positions[node_id] = to_global(canvas, canvas.mapFromScene(item.pos() + NODE_RECT.center()))
        for port_ref in item.ports:
            positions[f"{node_id}.{port_ref.port} {'out' if port_ref.is_output else 'in'}"] = to_global(
                canvas, canvas.mapFromScene(item.get_port_position(port_ref))
            )
    for name, editor in controller.inspector.form.editors.items() if controller.inspector.form else ():
        positions[f"setting {name}"] = to_global(getattr(editor, "browse_button", editor))
    for index in range(results.tab_bar.count()):
        positions[f"tab {results.tab_bar.tabText(index)}"] = to_global(
            results.tab_bar, results.tab_bar.tabRect(index).center()
        )
    for card in canvas.welcome_view.recent_cards if canvas.welcome_view.isVisible() else ():
        positions[f"recent {card.title}"] = to_global(card)
    for notification in controller.tabs.notification_bar.visible_notifications.values():
        positions |= {f"notification {name}": to_global(button) for name, button in notification.buttons.items()}
    if (
        (chart := results.views.chart_view.canvas).isVisible()
        and chart.rendering
        and chart.rendered_chart is chart.chart
    ):
        for index, region in enumerate(chart.rendering.hit_regions):
            positions[f"region {index}"] = to_global(chart, QRectF(*region.box).center().toPoint())
    rows, plot = results.views.table_page.view.table_model, results.views.scatter_view.canvas
    active_window = QApplication.activeModalWidget() or controller.main_window
    return {
        "positions": positions,
        "window": int(active_window.winId()),
        "dialog": active_window is not controller.main_window,
        "dialogs": sorted(controller.dialog_names),
        "focus": type(QApplication.focusWidget()).__name__,
        "tab": results.tab_bar.tabText(results.tab_bar.currentIndex()),
        "notifications": [
            notification.text for notification in controller.tabs.notification_bar.visible_notifications.values()
        ],
        "active": active_window.isActiveWindow(),
        "modified": controller.main_window.isWindowModified(),
        "selected": controller.scene.selected_node_ids,
        "states": {node_id: item.status.state.name for node_id, item in controller.scene.node_items.items()},
        "links": len(controller.scene.wire_items),
        "summary": results.summary_label.text(),
        "first_column": [rows.get_cell_text(row, 0) for row in range(rows.rowCount())[:1000]]
        if results.views.table_page.view.isVisible()
        else None,
        "plotted_group_count": len(plot.rendered_chart.points.group_sizes)
        if plot.isVisible() and plot.rendered_chart
        else None,
    }


class ProbedController(MainController):
    state_path = None

    def __init__(self, main_window):
        super().__init__(main_window)
        self.dialog_names, self._sequence_numbers = set(), itertools.count()
        timer = QTimer(self, interval=40)
        timer.timeout.connect(self._write_state)
        timer.start()

    def _write_state(self):
        visible_dialogs = [
            widget for widget in QApplication.topLevelWidgets() if isinstance(widget, QDialog) and widget.isVisible()
        ]
        self.dialog_names |= {type(widget).__name__ for widget in visible_dialogs}
        # Without a window manager, the file dialog's completer popup can grab the keyboard permanently.
        for line_edit in (
            line_edit for dialog in visible_dialogs for line_edit in dialog.findChildren(QLineEdit, "fileNameEdit")
        ):
            line_edit.setCompleter(None)
        temporary_path = self.state_path.with_suffix(".tmp")
        temporary_path.write_text(json.dumps(capture_state(self) | {"sequence_number": next(self._sequence_numbers)}))
        temporary_path.replace(self.state_path)


if __name__ == "__main__":
    ProbedController.state_path = Path(sys.argv.pop(1))
    if sys.argv.pop(1) != "True":
        ProbedController.start_warm_up = lambda _: None
    startup.MainController = ProbedController
    controller_module.start_background_compilation = lambda *_: None  # it would run every node beside each test
    main()
