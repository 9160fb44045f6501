"""The bar over the top of the canvas that names the open sub-flow and the flows around it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QEvent, QObject
from PySide6.QtWidgets import QFrame, QHBoxLayout, QPushButton, QToolButton, QWidget

from flowtool.data import truncate_text
from flowtool.engine.container import ContainerNode
from flowtool.language import tr
from flowtool.ui.canvas.view import FlowCanvas
from flowtool.ui.document.run_controller import RunController
from flowtool.ui.widgets import ValueComboBox, create_label, create_scaled_font, escape_menu_text
lazy from flowtool.engine.subflow_edits import get_nested_flow

_MAX_TITLE_LENGTH = 24


class Breadcrumb(QFrame):
    def __init__(self, canvas: FlowCanvas, run_controller: RunController) -> None:
        super().__init__(canvas)
        self._canvas, self._document, self._run_controller = canvas, canvas.document, run_controller
        self._content: object = None
        self._shown_path = self._document.subflow_path
        self.setAutoFillBackground(True)
        self.setAccessibleName(tr("Open sub-flow"))
        self._layout = QHBoxLayout(self)
        self._layout.setContentsMargins(4, 2, 4, 2)
        self._layout.setSpacing(4)
        canvas.installEventFilter(self)
        for signal in self._document.changed, self._document.saved, run_controller.changed:
            signal.connect(self._refresh)
        self._refresh()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self.resize(self._canvas.width(), self.height())
        return False

    def _refresh(self) -> None:
        path, levels = self._document.subflow_path, []
        for depth, node_id in enumerate(path):
            parent = get_nested_flow(self._document.root_flow, path[:depth])
            node = parent[node_id] if parent else None
            assert parent and isinstance(node, ContainerNode)
            iterations = self._run_controller.get_iteration_labels(path[: depth + 1])
            levels.append((parent.get_title(node_id), node.path, node.flow is not None, *iterations))
        if (content := (self._document.title if path else "", levels)) != self._content:
            self._content = content
            self._rebuild(levels)
        if path != self._shown_path:
            self._shown_path = path
            self._canvas.zoom_to_fit()

    def _rebuild(self, levels: list[tuple[str, str, bool, list[str], str | None]]) -> None:
        while item := self._layout.takeAt(0):
            if widget := item.widget():
                widget.hide()
                widget.deleteLater()
        commands, path = self._canvas.subflow_commands, self._document.subflow_path
        self._add_button(QToolButton(autoRaise=True), self._document.title, partial(commands.leave, 0))
        for depth, (title, file, is_edited, labels, current_label) in enumerate(levels, 1):
            self._add_widget(create_label("›", "muted"))
            if depth < len(levels):
                self._add_button(QToolButton(autoRaise=True), title, partial(commands.leave, depth))
            else:
                title_label = create_label(truncate_text(title, _MAX_TITLE_LENGTH))
                title_label.setFont(create_scaled_font(1, bold=True))
                self._add_widget(title_label)
            if labels:
                self._add_iteration_chooser(path[:depth], labels, current_label)
            if file and is_edited:
                save_text = tr("Save to {file}", file=Path(file).name)
                self._add_button(QPushButton(), save_text, partial(commands.save_body, path[:depth], Path(file)))
                self._add_button(QPushButton(), tr("Revert"), partial(commands.link_to_file, path[:depth], Path(file)))
            elif file:
                self._add_widget(create_label(truncate_text(Path(file).name, _MAX_TITLE_LENGTH), "muted"))
        self._layout.addStretch()
        height = QPushButton().sizeHint().height() + 8 if levels else 0
        self.setGeometry(0, 0, self._canvas.width(), height)
        self.setVisible(bool(levels))

    def _add_widget(self, widget: QWidget) -> None:
        widget.setProperty("wordWrap", False)
        self._layout.addWidget(widget)

    def _add_button(self, button: QToolButton | QPushButton, text: str, callback: Callable[[], object]) -> None:
        button.setText(escape_menu_text(truncate_text(text, 2 * _MAX_TITLE_LENGTH)))
        button.clicked.connect(lambda: (self._canvas.setFocus(), callback()))
        self._layout.addWidget(button)

    def _add_iteration_chooser(self, path: tuple[str, ...], labels: list[str], current_label: str | None) -> None:
        combo_box = ValueComboBox()
        combo_box.setAccessibleName(tr("The value whose results are shown"))
        combo_box.setToolTip(combo_box.accessibleName())
        combo_box.setMaximumWidth(180)
        combo_box.set_options([(label, truncate_text(label)) for label in labels], current_label)
        combo_box.activated.connect(lambda index: self._run_controller.show_iteration(path, labels[index]))
        self._layout.addWidget(combo_box)
