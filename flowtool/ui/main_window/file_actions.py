"""The Open, Save and Export actions, and the confirmations that prevent data loss."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QPointF, QStandardPaths, Signal
from PySide6.QtWidgets import QWidget

from flowtool import exchange
from flowtool.engine.flow_file import WEKA_EXTENSIONS
from flowtool.errors import FlowtoolError
from flowtool.examples import copy_examples
from flowtool.language import mark_translatable, tr
from flowtool.ui.background_worker import BackgroundWorker
from flowtool.ui.document.autosave import Autosave
from flowtool.ui.main_window.flow_page import FlowPage
from flowtool.ui.main_window.tabs import FlowTabs
from flowtool.ui.preferences import settings
from flowtool.ui.widgets import (
    StandardButton,
    choose_file,
    commit_pending_input,
    show_error_dialog,
    show_fix_dialog,
    show_question_dialog,
)
from flowtool.utils.files import get_file_change_token, make_absolute, wrap_read_errors
from flowtool.utils.formatting import format_name_list
lazy from flowtool.engine import DatabaseChange, Flow, Node, WritePolicy, get_node_types, open_flow
lazy from flowtool.engine.write_policy import describe_conflict_with_node_files, find_write_conflict
lazy from flowtool.ui.canvas.export import IMAGE_EXTENSIONS, export_image

_FLOW_EXTENSIONS = ".json", *WEKA_EXTENSIONS
_MAX_SYNC_LOAD_BYTES = 40_000
"""A larger flow file (about 150 nodes) is loaded off the GUI thread."""
_MODEL_FORMAT_PATTERN = re.compile(rb'"format"\s*:\s*"flowtool-model"')


def map_extensions_to_loaders() -> dict[str, tuple[type[Node], str]]:
    """Map each file extension to the loader class that reads it and the name of its file parameter."""
    return {
        extension: (node_class, name)
        for node_class in reversed([*get_node_types().values()])
        for name, file_spec in node_class.get_file_parameters().items()
        if not (file_spec.written or file_spec.is_linked_flow or node_class.inputs)
        for extension in file_spec.extensions
    }


def find_loader(path: Path) -> tuple[type[Node], str] | None:
    loaders = map_extensions_to_loaders()
    return next((loaders[extension] for extension in loaders if path.name.lower().endswith(extension)), None)


def _is_flow_file(path: Path) -> bool:
    """Return whether `path` is a flow file. Model files are JSON too, but declare their format at the start."""
    if path.suffix.lower() == ".json":
        with suppress(FlowtoolError), wrap_read_errors(path), path.open("rb") as file:
            return not _MODEL_FORMAT_PATTERN.search(file.read(4096))
    return path.suffix.lower() in _FLOW_EXTENSIONS


class FileActions(QObject):
    weka_flow_imported = Signal(object, object)
    """Emitted with the page of an imported Weka flow and the import warnings."""

    def __init__(self, window: QWidget, tabs: FlowTabs) -> None:
        super().__init__(window)
        self._window, self._tabs = window, tabs

    @contextmanager
    def _catch_and_show_error_dialog(self) -> Iterator[None]:
        try:
            yield
        except FlowtoolError as error:
            show_error_dialog(self._window, str(error))

    def create_flow(self) -> None:
        self._tabs.add_page()

    def show_open_dialog(self) -> None:
        if path := choose_file(
            self._window, tr("Open"), {tr("Flows and data"): sorted({*_FLOW_EXTENSIONS, *map_extensions_to_loaders()})}
        ):
            self.open_path(path)

    def open_path(self, path: Path, center: QPointF | None = None) -> None:
        """Open a flow file in a tab, or add a loader for a data or model file to the current flow at `center`."""
        path = make_absolute(path)
        loader = find_loader(path)
        with self._catch_and_show_error_dialog():
            if _is_flow_file(path):
                self._open_flow(path)
            elif loader:
                self._tabs.current_page.canvas.add_node(loader[0].create({loader[1]: path}), center)
            else:
                extensions = ", ".join(sorted(map_extensions_to_loaders().keys() - _FLOW_EXTENSIONS))
                message = mark_translatable(
                    "Cannot open {file}. flowtool opens flows (.json, .kf), models and data ({extensions})."
                )
                raise FlowtoolError(tr(message, file=path.name, extensions=extensions))

    def _open_flow(self, path: Path, encoding: str | None = None) -> None:
        settings.update_recent_files(path, keep=False)  # so that a missing file leaves the list
        if page := self._tabs.find_page(path):
            self._tabs.set_current_page(page)
            if page.document.is_modified_externally and not page.document.is_modified:
                page.document.open(Flow.load(path))
                page.select_result_node_fit_and_run()
        elif path.suffix.lower() in WEKA_EXTENSIONS or sum(get_file_change_token(path)[:1]) > _MAX_SYNC_LOAD_BYTES:
            # Importing a Weka flow also reads its data. One worker per file, so that no job replaces another.
            page = self._tabs.current_page if path.suffix.lower() in WEKA_EXTENSIONS else self._tabs.ensure_blank_page()
            page.canvas.show_toast(tr("Reading {file}…", file=path.name))
            BackgroundWorker(self).submit_catching_errors(
                partial(open_flow, path, encoding), partial(self._on_flow_loaded, path)
            )
            return
        else:
            self._open_flow_in_blank_tab(Flow.load(path))
        settings.update_recent_files(path)

    def _on_flow_loaded(self, path: Path, result: tuple[Flow, list[str]] | FlowtoolError) -> None:
        self._tabs.current_page.canvas.toast.hide()
        if isinstance(result, FlowtoolError) and result.fixes and path.suffix.lower() in WEKA_EXTENSIONS:
            if fix := show_fix_dialog(self._window, result):
                self._open_flow(path, str(fix.params["encoding"]))
        elif isinstance(result, FlowtoolError):
            show_error_dialog(self._window, str(result))
        elif self._window.isVisible():
            flow, warnings = result
            if path.suffix.lower() in WEKA_EXTENSIONS:
                self.weka_flow_imported.emit(
                    self._open_flow_in_blank_tab(flow, unsaved=True, suggested_path=path.with_suffix(".json")), warnings
                )
            elif not self._tabs.find_page(path):
                self._tabs.ensure_blank_page().open_large_flow(flow)
            settings.update_recent_files(path)

    def _open_flow_in_blank_tab(
        self, flow: Flow, unsaved: bool = False, suggested_path: Path | None = None
    ) -> FlowPage:
        page = self._tabs.ensure_blank_page()
        page.document.open(flow, unsaved=unsaved, suggested_path=suggested_path)
        page.select_result_node_fit_and_run()
        return page

    def restore_autosave(self, autosave: Autosave) -> None:
        """Open `autosave`, replacing the tab of its file unless that tab has unsaved changes."""
        page = self._tabs.find_page(autosave.path) if autosave.path else None
        if page and page.document.is_modified:
            self._open_flow_in_blank_tab(replace(autosave.flow, path=None), unsaved=True, suggested_path=autosave.path)
            return
        self._open_flow_in_blank_tab(
            autosave.flow, unsaved=True, suggested_path=autosave.suggested_path
        ).document.file_signature = autosave.file_signature
        if page:
            self._tabs.remove_page(page)

    def open_example(self, example_path: Path) -> None:
        """Open a copy of an example in the user's documents directory, where it is editable and savers can write."""
        documents = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.DocumentsLocation)
        directory = Path(documents, "flowtool examples")  # not translated
        with self._catch_and_show_error_dialog():
            copy_examples(directory)
            self.open_path(directory / example_path.name)

    def confirm_close(self, page: FlowPage) -> bool:
        """Ask about pending savers and unsaved changes in `page`. Return whether it may be closed."""
        commit_pending_input()
        if pending_files := page.run_controller.get_pending_output_names():
            self._tabs.set_current_page(page)
            question = tr(
                "The run has not finished saving {files}. Close anyway?", files=format_name_list(pending_files, 3)
            )
            if (
                show_question_dialog(self._window, question, StandardButton.Yes | StandardButton.No)
                != StandardButton.Yes
            ):
                return False
        if not page.document.is_modified:
            return True
        self._tabs.set_current_page(page)
        question = tr("Save the changes to {title}?", title=page.document.title)
        answer = show_question_dialog(
            self._window, question, StandardButton.Save | StandardButton.Discard | StandardButton.Cancel
        )
        return self.save() if answer == StandardButton.Save else answer == StandardButton.Discard

    def close_page(self, page: FlowPage | None = None) -> None:
        page = page or self._tabs.current_page
        if self.confirm_close(page):
            self._tabs.remove_page(page)

    def save(self) -> bool:
        document = self._tabs.current_page.document
        if not document.path:
            return self.save_as()
        if document.is_modified_externally:
            question = tr("{file} has been changed elsewhere since it was opened. Replace it?", file=document.title)
            if (
                show_question_dialog(self._window, question, StandardButton.Yes | StandardButton.No)
                != StandardButton.Yes
            ):
                return False
        return self._save_to_path(document.path)

    def save_as(self) -> bool:
        path = self._choose_save_path(tr("Save the flow"), {tr("Flows"): [".json"]}, ".json")
        if path and path.suffix.lower() != ".json":
            show_error_dialog(self._window, tr("Cannot save {file}: a flow's name must end in .json.", file=path.name))
        elif path and self._tabs.find_page(path) not in (None, self._tabs.current_page):
            show_error_dialog(self._window, tr("{file} is open in another tab. Close it there first.", file=path.name))
        elif path and describe_conflict_with_node_files(self._tabs.current_page.run_controller.flat_flow, "", path):
            show_error_dialog(
                self._window, tr("A node of this flow reads or writes {file}. Choose another name.", file=path.name)
            )
        elif path:
            return self._save_to_path(path)
        return False

    def _choose_save_path(self, title: str, file_types: dict[str, list[str]], extension: str) -> Path | None:
        commit_pending_input()
        document = self._tabs.current_page.document
        initial_path = (document.path or document.suggested_path or Path("flow")).with_suffix(extension)
        return choose_file(self._window, title, file_types, str(initial_path), save=True)

    def _save_to_path(self, path: Path) -> bool:
        commit_pending_input()
        try:
            self._tabs.current_page.document.save(path)
        except FlowtoolError as error:
            show_error_dialog(
                self._window, f"{error}\n\n{tr('The flow is still open. Use Save As to put it somewhere else.')}"
            )
            return False
        settings.update_recent_files(make_absolute(path))
        return True

    def export_image(self) -> None:
        file_types = {tr("{format} files", format=extension[1:].upper()): [extension] for extension in IMAGE_EXTENSIONS}
        if path := self._choose_save_path(tr("Export as an image"), file_types, ".png"):
            with self._catch_and_show_error_dialog():
                export_image(self._tabs.current_page.scene, path)
                self._tabs.current_page.canvas.show_toast(tr("Saved {file}.", file=path.name))

    def export_script(self) -> None:
        if path := self._choose_save_path(tr("Export as a Python script"), {tr("Python scripts"): [".py"]}, ".py"):
            with self._catch_and_show_error_dialog():
                warnings = exchange.write_script(self._tabs.current_page.document.root_flow, path)
                self._tabs.current_page.canvas.show_toast(tr("Saved {file}.", file=path.name))
                if warnings:
                    show_error_dialog(self._window, "\n".join(warnings[:8]), "\n".join(warnings[8:]))

    def confirm_overwrites(self) -> WritePolicy | None:
        """Ask before savers first overwrite existing files. Return the run's write policy, or None if canceled."""
        commit_pending_input()
        document = self._tabs.current_page.document
        flows = self._tabs.current_page.run_controller.list_flows_to_run()
        output_paths = {
            path
            for flow in flows
            for node_id, (node, _) in flow.nodes.items()
            for path in node.get_paths(written=True)
            if not flow.describe_missing_input(node_id) and not find_write_conflict(flow, node_id, path)
        }
        changes = {
            change
            for flow in flows
            for node_id, (node, _) in flow.nodes.items()
            if isinstance(node, Node) and not flow.describe_missing_input(node_id)
            if (change := node.get_database_change()) and change not in document.confirmed_database_changes
        }
        existing = sorted(path for path in output_paths - document.overwritable_paths if path.exists())
        declined_changes = set[DatabaseChange]()
        if targets := "\n".join([*map(str, existing), *sorted(change.description for change in changes)]):
            question = (
                tr("Running will change:\n{files}\n\nContinue?", files=targets)
                if changes
                else tr("Running will replace:\n{files}\n\nReplace?", files=targets)
            )
            answer = show_question_dialog(
                self._window, question, StandardButton.Yes | StandardButton.No | StandardButton.Cancel
            )
            if answer == StandardButton.No:
                output_paths, declined_changes = output_paths - set(existing), changes
            elif answer != StandardButton.Yes:
                return None
        document.overwritable_paths |= output_paths
        document.confirmed_database_changes |= changes - declined_changes
        files = document.overwritable_paths | {c.path for c in document.confirmed_database_changes if c.path}
        hint = tr("Choose another name, or run again and answer Yes.")
        return WritePolicy(files=frozenset(files), hint=hint, declined_changes=declined_changes)
