"""The main window's toolbar."""

from collections.abc import Mapping

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QCheckBox, QMainWindow, QToolBar

from flowtool.language import tr, tr_context


def create_toolbar(main_window: QMainWindow, actions: Mapping[str, QAction]) -> QToolBar:
    toolbar = main_window.addToolBar(tr("Toolbar"))
    toolbar.setObjectName("toolbar")
    toolbar.setMovable(False)
    toolbar.toggleViewAction().setVisible(False)
    toolbar.setIconSize(QSize(18, 18))
    toolbar.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
    for group in ("new", "open", "save"), ("undo", "redo"), ("run", "stop"):
        if toolbar.actions():
            toolbar.addSeparator()
        toolbar.addActions([actions[name] for name in group])
    live_checkbox = QCheckBox(actions["live"].iconText())
    live_checkbox.setChecked(actions["live"].isChecked())
    live_checkbox.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    live_checkbox.setToolTip(tr("Re-run what an edit changes, at once. Savers always wait for Run."))
    live_checkbox.toggled.connect(actions["live"].setChecked)
    actions["live"].toggled.connect(live_checkbox.setChecked)
    toolbar.addWidget(live_checkbox)
    toolbar.addSeparator()
    for name, short_text in ("add_a_node", tr("Node")), ("add_a_note", tr("Note")), ("tidy_the_layout", tr("Tidy")):
        actions[name].setIconText(short_text)
        toolbar.addAction(actions[name])
    toolbar.addAction(actions["fit"])
    toolbar.addSeparator()
    for name, short_text in ("export_the_rows", tr("Export")), ("score_new_rows", tr_context("verb", "Score")):
        actions[name].setIconText(short_text)
        toolbar.addAction(actions[name])
    toolbar.addSeparator()
    toolbar.addAction(actions["help"])
    for name in "undo", "redo", "help":  # so that the toolbar fits 1366 pixels in Vietnamese
        actions[name].setPriority(QAction.Priority.LowPriority)
    run_button = toolbar.widgetForAction(actions["run"])
    run_button.setObjectName("run")
    run_button.style().polish(run_button)
    toolbar.show()
    return toolbar
