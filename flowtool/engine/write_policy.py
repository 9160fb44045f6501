"""The policy on which files a flow's savers may write."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from flowtool.engine.base import DatabaseChange, Node
from flowtool.engine.flow_file import is_flow_file
from flowtool.engine.graph import FlowGraph
from flowtool.errors import Fix, FlowtoolError
from flowtool.language import mark_translatable, tr
from flowtool.utils.file_patterns import would_pattern_include_file
from flowtool.utils.files import is_same_file
from flowtool.utils.formatting import quote_value

MAX_SAVERS = 200
OUTPUT_AMONG_INPUTS_MESSAGE = mark_translatable(
    "Will not write {file} among the files that are being read: the next run would read it as data. "
    "Choose another directory."
)
OUTPUT_IS_FLOW_MESSAGE = mark_translatable("Will not write {file}: it is a flow file. Choose another name.")


@dataclass(frozen=True)
class WritePolicy:
    """Savers may create files anywhere, but overwrite only inside `directory` or among `files`."""

    directory: Path | None = None
    files: Collection[Path] = ()
    overwrite_anywhere: bool = False
    hint: str = ""
    declined_changes: Collection[DatabaseChange] = ()
    """A SQLite table follows the rule for its file. A server's can be changed unless the user has declined."""

    def check(self, flow: FlowGraph, node_id: str) -> None:
        fixes = [Fix(tr("Choose another name…"), focus="path")]
        for path in flow[node_id].get_paths(written=True):
            if conflict := find_write_conflict(flow, node_id, path):
                raise FlowtoolError(conflict, fixes=fixes)
            if os.path.lexists(path) and not self._can_overwrite(path):
                raise FlowtoolError(
                    f"{tr('Will not replace the existing file {path}.', path=path)} {self.hint}".strip(),
                    fixes=fixes,
                )

        change = node.get_database_change() if isinstance(node := flow[node_id], Node) else None
        if change and (change in self.declined_changes or (change.path and not self._can_overwrite(change.path))):
            raise FlowtoolError(f"{tr('Will not change {table}.', table=change.description)} {self.hint}".strip())

    def _can_overwrite(self, path: Path) -> bool:
        # A symbolic link in the directory may point outside it.
        is_inside = self.directory is not None and Path(os.path.realpath(path)).is_relative_to(
            os.path.realpath(self.directory)
        )
        return (
            self.overwrite_anywhere or is_inside or any(is_same_file(path, allowed_path) for allowed_path in self.files)
        )


def check_repeated_write(node: Node, enclosing_flows: Sequence[FlowGraph], written_paths: Sequence[Path]) -> None:
    """Raise FlowtoolError if a saver in a body conflicts with `enclosing_flows` or with an earlier iteration."""
    for path in node.get_paths(written=True):
        if conflict := next(
            filter(None, (describe_conflict_with_node_files(f, "", path) for f in enclosing_flows)), ""
        ):
            raise FlowtoolError(conflict)
        if any(is_same_file(path, written_path) for written_path in written_paths):
            raise FlowtoolError(describe_repeated_write(path))


def describe_repeated_write(path: Path) -> str:
    return tr(
        "Will not write {file} twice in one run. Put the variable in its name, as in {example}.",
        file=path.name,
        example=f"{path.stem}-${{value}}{path.suffix}",
    )


def describe_repeated_replacement(table_name: str) -> str:
    return tr(
        "Will not replace the table {table} twice in one run. Put the variable in its name, or append the rows.",
        table=quote_value(table_name),
    )


def find_write_conflict(flow: FlowGraph, node_id: str, path: Path) -> str:
    """Return why a result must not be written to `path`, even with overwriting allowed, or an empty string."""
    # The content decides, because `flow.path` is None for Weka's flows and is not updated by saving.
    return (
        tr(OUTPUT_IS_FLOW_MESSAGE, file=path.name)
        if is_flow_file(path)
        else describe_conflict_with_node_files(flow, node_id, path)
    )


def describe_conflict_with_node_files(flow: FlowGraph, node_id: str, path: Path) -> str:
    """Describe how `path` conflicts with the files that the flow's nodes read and write, or return ""."""
    if len(flow.saver_ids) > MAX_SAVERS:  # each is compared with every other
        return tr("A flow can have at most {maximum} savers. Split it.", maximum=MAX_SAVERS)
    for other_id, (other, _) in flow.nodes.items():
        if not isinstance(other, Node):
            continue
        if any(is_same_file(path, input_path) for input_path in other.expand_input_paths()):
            return tr("Will not write {file}: this flow reads that file. Choose another name.", file=path.name)
        if _would_node_read_path(other, path):
            return tr(OUTPUT_AMONG_INPUTS_MESSAGE, file=path.name)
        if other_id != node_id and any(
            is_same_file(path, output_path) for output_path in other.get_paths(written=True)
        ):
            return tr(
                "Will not write {file}: another node of this flow writes that file too. Choose another name.",
                file=path.name,
            )
    return ""


def _would_node_read_path(node: Node, path: Path) -> bool:
    return any(
        would_pattern_include_file(input_path, path, file.extensions)
        for input_path, file in node.get_paths_with_file_specs(written=False)
    )
