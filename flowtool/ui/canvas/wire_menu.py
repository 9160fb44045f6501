"""A menu of the possible sources for each input of a node, for linking with the keyboard."""

from functools import partial

from PySide6.QtWidgets import QMenu

from flowtool.engine import Link
from flowtool.language import tr
from flowtool.ui.document.document import Document
from flowtool.ui.widgets import escape_menu_text

_MAX_MENU_ITEMS = 200


def populate_input_source_menu(menu: QMenu, document: Document, node_id: str) -> None:
    """Add a checkable action for each possible link into `node_id`. Triggering it adds or removes the link."""
    flow = document.flow
    downstream, inputs = flow.find_reachable(node_id, upstream=False), flow[node_id].inputs
    titles = [flow.get_title(other) for other in flow.nodes]
    menu.clear()
    for input_port in inputs.values():
        submenu = (
            menu.addMenu(escape_menu_text(tr("Into {port}", port=tr(input_port.name)))) if len(inputs) > 1 else menu
        )
        submenu.setObjectName("scrolling")
        links = [
            Link(source, output_port.name, node_id, input_port.name)
            for source in flow.topological_order
            for output_port in flow[source].outputs.values()
            if source not in downstream and output_port.can_link_to(input_port)
        ]
        for link in dict.fromkeys(
            [*links[-_MAX_MENU_ITEMS:], *(link for link in flow.get_incoming_links(node_id) if link in links)]
        ):
            title = flow.get_title(link.source)
            name = title if titles.count(title) == 1 else f"{title} ({link.source})"
            has_many_outputs = len(flow[link.source].outputs) > 1
            text = escape_menu_text(f"{name} › {tr(link.output)}" if has_many_outputs else name)
            action = submenu.addAction(text, partial(_toggle_link, document, link))
            action.setCheckable(True)
            action.setChecked(link in flow.get_incoming_links(node_id))
        if not links:
            submenu.addAction(tr("No node has a compatible output")).setEnabled(False)


def _toggle_link(document: Document, link: Link) -> None:
    flow = document.flow
    if link in flow.links:
        document.apply_edit(tr("Unwire"), flow.without(links=[link]))
    else:
        document.apply_edit(tr("Wire"), flow.with_link(link))
