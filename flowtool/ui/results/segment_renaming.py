"""Rename segments by editing the `names` parameter of the clusterer that produced them."""

from collections import deque
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

from PySide6.QtCore import QObject
from PySide6.QtWidgets import QApplication

from flowtool import model
from flowtool.data import CLUSTER_COLUMN, Column, Table
from flowtool.engine import SegmentName
from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.ui.background_worker import BackgroundWorker
from flowtool.ui.document.document import Document
from flowtool.ui.document.run_controller import RunController
from flowtool.ui.widgets import show_error_dialog


class _RenameRequest(NamedTuple):
    clusterer_id: str
    table: Table
    names: Mapping[int, str]


def rename_segments(
    document: Document, run_controller: RunController, node_id: str, table: Table, names: Mapping[int, str]
) -> None:
    """Apply `names`, by cluster index, to `table`, which `node_id` displays, as one asynchronous undo step."""
    if clusterer := _find_upstream_clusterer_output(document, run_controller, node_id, table.schema[CLUSTER_COLUMN]):
        (document.findChild(_RenameQueue) or _RenameQueue(document)).enqueue(_RenameRequest(*clusterer, names))
    else:
        _show_error(
            tr(
                "These segments were not made by a clusterer in this flow, so their names are labels of the column. "
                "Change them with Edit Columns."
            )
        )


def _find_upstream_clusterer_output(
    document: Document, run_controller: RunController, node_id: str, column: Column
) -> tuple[str, Table] | None:
    """Return the id and table of the nearest node, at or upstream of `node_id`, that names these segments."""
    flow = document.flow
    queue = [node_id] if node_id in flow.nodes else []
    for candidate in queue:
        result = run_controller.get_status(candidate).result
        data = result.outputs.get("data") if result and "names" in getattr(flow[candidate], "parameters", ()) else None
        if (
            isinstance(data, Table)
            and data.schema.has_column(CLUSTER_COLUMN)
            and _has_same_segments(data.schema[CLUSTER_COLUMN], column)
        ):
            return candidate, data
        queue += [link.source for link in flow.get_incoming_links(candidate) if link.source not in queue]
    return None


def _has_same_segments(produced: Column, displayed: Column) -> bool:
    if isinstance(produced, model.ClusterColumn) and isinstance(displayed, model.ClusterColumn):
        return produced.model.centroid_matrix is displayed.model.centroid_matrix and len(produced.labels) == len(
            displayed.labels
        )
    return produced.labels == displayed.labels


def _show_error(message: str) -> None:
    windows = (widget for widget in QApplication.topLevelWidgets() if widget.isVisible())
    if window := QApplication.activeWindow() or next(windows, None):
        show_error_dialog(window, message)


class _RenameQueue(QObject):
    """Applies renames one at a time, since each depends on the names set before it."""

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._document, self._worker = document, BackgroundWorker(self)
        self._requests: deque[_RenameRequest] = deque()
        document.opened.connect(self._requests.clear)

    def enqueue(self, request: _RenameRequest) -> None:
        self._requests.append(request)
        if len(self._requests) == 1:
            self._start_request(request)

    def _get_names(self, node_id: str) -> list[SegmentName] | None:
        flow = self._document.flow
        return getattr(flow[node_id], "names", None) if node_id in flow.nodes else None

    def _start_request(self, request: _RenameRequest) -> None:
        old_names = self._get_names(request.clusterer_id)
        compute_names = partial(model.update_cluster_name_entries, old_names or (), request.table, request.names)
        self._worker.submit_catching_errors(
            compute_names, partial(self._apply_rename_and_start_next, request, old_names)
        )

    def _apply_rename_and_start_next(
        self, request: _RenameRequest, old_names: list[SegmentName] | None, names: list[SegmentName] | FlowtoolError
    ) -> None:
        if not self._requests or self._requests[0] is not request:
            return
        # Skip the edit if the names have changed meanwhile, as on Undo, or the node was deleted.
        if isinstance(names, list) and old_names is not None and self._get_names(request.clusterer_id) == old_names:
            title = tr("Rename the segment") if len(request.names) == 1 else tr("Rename the segments")
            self._document.apply_edit(title, self._document.flow.with_params(request.clusterer_id, {"names": names}))
        self._requests.popleft()
        if self._requests:
            self._start_request(self._requests[0])
        if isinstance(names, FlowtoolError):
            _show_error(str(names))
