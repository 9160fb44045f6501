"""Notifications about crash recovery, missing files, plug-in errors, and imported or migrated flows."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QObject

from flowtool import engine
from flowtool.language import tr, tr_plural
from flowtool.ui.document.autosave import AutosaveManager
from flowtool.ui.document.node_status import NodeState
from flowtool.ui.main_window.file_actions import FileActions
from flowtool.ui.main_window.flow_page import FlowPage
from flowtool.ui.main_window.tabs import FlowTabs
from flowtool.ui.widgets import show_error_dialog
from flowtool.utils.formatting import format_name_list
lazy from flowtool.ui.document import scale_upgrade
lazy from flowtool.ui.inspector import quick_fixes


class NotificationController(QObject):
    def __init__(self, tabs: FlowTabs, file_actions: FileActions, autosave_manager: AutosaveManager) -> None:
        super().__init__(tabs)
        self._tabs = tabs
        self._file_actions = file_actions
        self._autosave_manager = autosave_manager
        self._notification_bar = tabs.notification_bar
        self._import_warnings: dict[int, Sequence[str]] = {}
        self._missing_files: list[tuple[str, str]] = []
        self._missing_files_key: object = None
        self._declined_upgrade_ids: set[int] = set()
        """The ids of the documents whose offer of the balanced distance was dismissed."""
        tabs.changed.connect(self._notify_import_and_missing_files)
        tabs.changed.connect(self._update_balanced_distance_offer)
        file_actions.weka_flow_imported.connect(self._on_weka_flow_imported)
        autosave_manager.write_failed.connect(
            lambda message: self._notification_bar.show_notification("autosave", message, {})
        )
        self.show_startup_notifications()

    def show_startup_notifications(self) -> None:
        """Show the notifications about recoverable autosaves and plug-in errors."""
        if self._autosave_manager.orphaned_files:
            text = tr(
                "flowtool exited with unsaved changes to {titles}.",
                titles=format_name_list(self._autosave_manager.get_orphan_titles(), 3),
            )
            actions = {tr("Recover"): self._recover_autosaves, tr("Discard"): self._discard_autosaves}
            self._notification_bar.show_notification("recovery", text, actions, "backup-restore")
        if errors := engine.get_plugin_errors():
            self._notify_with_details_button("plug-ins", errors[0], errors)

    def _notify_with_details_button(self, key: str, text: str, messages: Sequence[str]) -> None:
        excerpts = [message[:400] for message in messages[:6]]
        full_text = "" if excerpts == messages else "\n\n".join(messages)
        show_details = partial(show_error_dialog, self._tabs, "\n\n".join(excerpts), full_text)
        self._notification_bar.show_notification(
            key, text, {tr("Details…"): show_details} if [text] != messages or len(text) > 200 else {}
        )

    def _recover_autosaves(self) -> None:
        self._notification_bar.remove_notification("recovery")
        if errors := self._autosave_manager.recover_orphans(self._file_actions.restore_autosave):
            show_error_dialog(self._tabs, "\n".join(errors))

    def _discard_autosaves(self) -> None:
        self._notification_bar.remove_notification("recovery")
        self._autosave_manager.discard_orphans()

    def _on_weka_flow_imported(self, page: FlowPage, warnings: Sequence[str]) -> None:
        self._import_warnings[page.document.document_id] = [*warnings]
        for warning in warnings:
            page.results_panel.write_log(warning)
        self._notify_import_and_missing_files()

    def _notify_import_and_missing_files(self) -> None:
        """Update the import and missing-file notifications for the current flow."""
        document, scene = self._tabs.current_page.document, self._tabs.current_page.scene
        warnings = self._import_warnings.get(document.document_id) if not document.path else None
        if warnings:
            summary = tr_plural(
                "The Weka flow was imported with {count:,} warning.",
                "The Weka flow was imported with {count:,} warnings.",
                len(warnings),
            )
            self._notify_with_details_button("import", warnings[0] if len(warnings) == 1 else summary, warnings)
        else:
            self._notification_bar.remove_notification("import")
        # Access the file system only if some node has failed, and only when the failed nodes change.
        failed_nodes = [item.node for item in scene.node_items.values() if item.status.state is NodeState.FAILED]
        if (document.document_id, failed_nodes) != self._missing_files_key:
            self._missing_files_key = document.document_id, failed_nodes
            self._missing_files = quick_fixes.find_missing_files(document.flow) if failed_nodes else []
        if missing := [entry for entry in self._missing_files if entry[0] in document.flow.nodes]:
            text = tr(
                "{file} is no longer where this flow expects it.",
                file=quick_fixes.get_file_parameter_basename(document.flow, *missing[0]),
            )
            self._notification_bar.show_notification(
                "missing-file", text, {tr("Locate the file…"): self._locate_missing_file}, "file-question-outline"
            )
        else:
            self._notification_bar.remove_notification("missing-file")

    def _update_balanced_distance_offer(self) -> None:
        """Offer the balanced distance while the current flow has migrated clusterers that could use it."""
        document = self._tabs.current_page.document
        node_ids = scale_upgrade.find_legacy_range_scaled_nodes(document.flow)
        if not node_ids or document.document_id in self._declined_upgrade_ids:
            self._notification_bar.remove_notification("scale-upgrade")
            return
        text = tr(
            "This flow is from an earlier flowtool, and keeps its clusters. The new default, the balanced distance, "
            "usually gives more useful ones. It would change: {nodes}.",
            nodes=format_name_list([document.flow.get_title(node_id) for node_id in node_ids], 3),
        )
        actions = {tr("Use the balanced distance"): self._accept_balanced_distance_offer}
        self._notification_bar.show_notification(
            "scale-upgrade", text, actions, "scale-balance", self._decline_balanced_distance_offer
        )

    def _accept_balanced_distance_offer(self) -> None:
        document = self._tabs.current_page.document
        document.apply_edit(tr("Use the Balanced Distance"), scale_upgrade.switch_to_balanced_distance(document.flow))

    def _decline_balanced_distance_offer(self) -> None:
        self._declined_upgrade_ids.add(self._tabs.current_page.document.document_id)
        self._update_balanced_distance_offer()

    def _locate_missing_file(self) -> None:
        document = self._tabs.current_page.document
        for node_id, name in quick_fixes.find_missing_files(document.flow)[:1]:
            quick_fixes.prompt_to_relink_missing_file(self._tabs, document, node_id, name)
