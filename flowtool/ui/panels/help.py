"""The F1 help window, which shows a node's reference or the keyboard shortcuts."""

import platform
from html import escape
from importlib.metadata import version

from PySide6.QtCore import Qt, QUrl, qVersion
from PySide6.QtGui import QKeySequence, QShortcut, QTextDocument
from PySide6.QtWidgets import QMessageBox, QTextBrowser, QVBoxLayout, QWidget

from flowtool.language import mark_translatable, tr
from flowtool.ui.style.icons import get_node_icon
from flowtool.ui.style.theme import get_theme
from flowtool.ui.widgets import with_object_name
lazy from flowtool.engine import Node, build_node_help
lazy from flowtool.engine.node_help import ParameterHelp

_SHORTCUTS = {
    mark_translatable("On the canvas"): [
        (mark_translatable("Type a name"), mark_translatable("Add a node after the selected one")),
        (mark_translatable("Double-click"), mark_translatable("Add a node there, or into that wire")),
        (mark_translatable("Drop a wire"), mark_translatable("Add a node with a compatible port")),
        (
            mark_translatable("Arrow keys"),
            mark_translatable("Go from node to node. With Shift, select several; with Ctrl, move them"),
        ),
        (
            mark_translatable("Enter"),
            mark_translatable("Go to the node's settings, or choose its file. Escape comes back"),
        ),
        ("Ctrl+L", mark_translatable("Wire or unwire the node's inputs")),
        ("F2", mark_translatable("Rename the node, or edit the note")),
        ("Ctrl+B", mark_translatable("Bypass a filter")),
        ("Ctrl+G", mark_translatable("Collapse the selection into a sub-flow")),
        ("Ctrl+D", mark_translatable("Duplicate")),
        ("Ctrl+M", mark_translatable("Add a note")),
        ("Ctrl+T", mark_translatable("Tidy the layout")),
        ("Ctrl+0", mark_translatable("Fit the flow into view")),
    ],
    mark_translatable("Anywhere"): [
        ("F1", mark_translatable("Help on the selected node")),
        ("Ctrl+R", mark_translatable("Run the flow, including savers")),
        ("Ctrl+E", mark_translatable("Export the rows")),
        ("Ctrl+Shift+O", mark_translatable("Score new rows")),
        ("Ctrl+1", mark_translatable("Go to the palette. With 2, 3 or 4: the canvas, the settings, the results")),
        ("Ctrl+Tab", mark_translatable("Go to the next flow")),
    ],
}


class HelpView(QWidget):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent, Qt.WindowType.Tool)
        self.browser = with_object_name(QTextBrowser(openLinks=False), "help")
        self.browser.document().setDocumentMargin(18)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.browser)
        self.resize(540, min(600, parent.height() - 100))
        self.move(parent.geometry().center() - self.rect().center())
        QShortcut(
            QKeySequence(QKeySequence.StandardKey.Cancel),
            self,
            self.close,
            context=Qt.ShortcutContext.WidgetWithChildrenShortcut,
        )
        self.node_class: type[Node] | None = None

    def show_help(self, node_class: type[Node] | None) -> None:
        self.node_class, theme = node_class, get_theme()
        self.setWindowTitle(tr("Help"))
        self.browser.setAccessibleName(tr("Help"))
        style_sheet = f".muted {{ color: {theme.muted} }} h3 {{ margin-top: 16px }}"  # not translated
        self.browser.document().setDefaultStyleSheet(style_sheet)
        if node_class:
            pixmap = get_node_icon(node_class.info).pixmap(128)
            self.browser.document().addResource(
                QTextDocument.ResourceType.ImageResource, QUrl(node_class.info.icon), pixmap
            )
        self.browser.setHtml(_render_node_page(node_class) if node_class else _render_shortcuts_page())


def show_about_dialog(parent: QWidget) -> None:
    versions = (
        f"flowtool {version('flowtool')}\n\nPython {platform.python_version()} · Qt {qVersion()}"  # not translated
    )
    QMessageBox.about(parent, "flowtool", versions)


def _format_html_table(rows: list[tuple[str, str]]) -> str:
    """Format `rows`, whose cells are already HTML, as a two-column table."""
    cell_attributes = f'valign="top" style="border-top: 1px solid {get_theme().border}"'  # not translated
    row_template = (
        f'<tr><td width="150" {cell_attributes}>{{}}</td><td {cell_attributes}>{{}}</td></tr>'  # not translated
    )
    table_tag = (
        '<table width="100%" cellpadding="5" style="border-collapse: collapse; margin-top: 8px">'  # not translated
    )
    return "".join([table_tag, *(row_template.format(*cells) for cells in rows), "</table>"])


def _format_muted_text(text: str) -> str:
    return f'<span class="muted">{escape(text)}</span>'  # not translated


def _format_parameter_row(setting: ParameterHelp) -> tuple[str, str]:
    default_text = _format_muted_text(f"{setting.name} = {setting.default[:120]}")
    return f"<b>{escape(setting.label)}</b>", "<br>".join(filter(None, [escape(setting.explanation), default_text]))


def _render_node_page(node_class: type[Node]) -> str:
    node_help = build_node_help(node_class)
    facts = {
        tr("Inputs"): node_help.inputs,
        tr("Outputs"): node_help.outputs,
        tr("Aliases"): ", ".join(node_help.aliases),
    }
    icon_name = escape(node_class.info.icon)
    parts = [
        f'<table><tr><td width="52"><img src="{icon_name}" width="42" height="42"></td>'  # not translated
        f'<td><span style="font-size: x-large; font-weight: 600">{escape(node_help.title)}</span><br>'
        f"{_format_muted_text(f'{node_help.category} · {node_help.type}')}</td></tr></table>",
        f"<p>{escape(node_help.description)}</p>",
        _format_html_table([(f"<b>{escape(name)}</b>", escape(text)) for name, text in facts.items() if text]),
    ]
    for heading, advanced in (tr("Settings"), False), (tr("Advanced"), True):
        if rows := [_format_parameter_row(setting) for setting in node_help.parameters if setting.advanced == advanced]:
            parts += [f"<h3>{escape(heading)}</h3>", _format_html_table(rows)]
    return "".join(parts)


def _render_shortcuts_page() -> str:
    def format_keys(keys: str) -> str:
        return QKeySequence(keys).toString(QKeySequence.SequenceFormat.NativeText) if "+" in keys else tr(keys)

    parts = [f"<h2>{escape(tr('Keys and gestures'))}</h2>"]
    for heading, rows in _SHORTCUTS.items():
        cells = [(f"<b>{escape(format_keys(keys))}</b>", escape(tr(text))) for keys, text in rows]
        parts += [f"<h3>{escape(tr(heading))}</h3>", _format_html_table(cells)]
    return "".join(parts)
