"""The public flow: a graph that can be loaded, saved and run."""

from collections.abc import Mapping
from dataclasses import replace
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, Self

from flowtool.engine.graph import FlowGraph
from flowtool.engine.result import Result
from flowtool.utils.files import StrPath, make_absolute
from flowtool.utils.json_validation import prefix_errors, read_json
lazy from flowtool.engine.container import reload_linked_flows
lazy from flowtool.engine.flow_file import MAX_FILE_BYTES, WEKA_EXTENSIONS, deserialize_flow, write_flow
lazy from flowtool.engine.linked_flows import track_nested_read
lazy from flowtool.engine.runner import run_all_nodes

READER_ENTRY_POINT_GROUP = "flowtool.flow_readers"
"""Each entry is named by a file extension, and is a function from a path to a flow and its import warnings."""


class Flow(FlowGraph):
    """An immutable graph of nodes and links."""

    @classmethod
    def from_document(cls, document: Any, directory: Path) -> Self:
        """Build a flow from a JSON `document`. Call it inside `prefix_errors`, which formats validation errors."""
        with track_nested_read(None):
            return deserialize_flow(cls, document, directory)

    @staticmethod
    def load(path: StrPath, *, encoding: str | None = None) -> Flow:
        """Load a flow file, or Weka's .kf or .kfml. `encoding` applies to a Weka flow that is not in UTF-8."""
        flow, import_warnings = open_flow(make_absolute(path), encoding)
        Result(warnings=tuple(import_warnings)).issue_warnings(stacklevel=2)
        return flow

    def save(self, path: StrPath) -> None:
        write_flow(self, make_absolute(path))

    def run(self, *, overwrite: bool = False, variables: Mapping[str, object] | None = None) -> dict[str, Result]:
        """Run every node, including savers, and return the results by node id, as in `prepare/fill` inside a sub-flow.

        If a node fails, the other branches finish and then the failure is raised. Savers replace files
        outside the flow's directory only with `overwrite`. `variables` override the flow's own.
        """
        return run_all_nodes(reload_linked_flows(self).with_overridden_variables(variables or {}), overwrite)


def open_flow(path: Path, encoding: str | None = None) -> tuple[Flow, list[str]]:
    """Read a flow file, or import a format that has a registered reader. Return the flow and the import warnings."""
    extension = path.suffix.lower().removeprefix(".")
    if extension != "json" and (readers := entry_points(group=READER_ENTRY_POINT_GROUP, name=extension)):
        read_flow = readers[extension].load()
        is_weka_flow = path.suffix.lower() in WEKA_EXTENSIONS  # a plug-in's reader takes only the path
        with track_nested_read(path):
            flow, warnings = read_flow(path, encoding) if is_weka_flow else read_flow(path)
        return flow, warnings
    document = read_json(path, MAX_FILE_BYTES)
    with prefix_errors(path.name), track_nested_read(path):
        return replace(deserialize_flow(Flow, document, path.parent), path=path), []
