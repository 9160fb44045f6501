"""The Sub-flow node, and the base class of the nodes that read and run a body."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, PlainSerializer

from flowtool.engine.base import Info, Node
from flowtool.engine.container import CATEGORY, ContainerNode
from flowtool.engine.context import Context
from flowtool.engine.flow import Flow, open_flow
from flowtool.engine.graph import FlowGraph
from flowtool.engine.result import Result
from flowtool.engine.variables import RUN_DATE, Variables
from flowtool.errors import FlowtoolError
from flowtool.parameters import File, param
from flowtool.utils.files import make_absolute
from flowtool.utils.parallel import ProgressCallback
lazy from flowtool.engine.flatten import FlatFlow, flatten_flow
lazy from flowtool.engine.flow_file import deserialize_body, serialize_flow
lazy from flowtool.engine.linked_flows import LinkedFlow, read_linked_flow
lazy from flowtool.engine.nested_run import run_body


def _parse_body(value: object) -> FlowGraph | None:
    return value if value is None or isinstance(value, FlowGraph) else deserialize_body(Flow, value, Path.cwd())


_Body = Annotated[Any, BeforeValidator(_parse_body), PlainSerializer(lambda body: body and serialize_flow(body, None))]


class NestedRunNode(ContainerNode):
    """The runner calls these methods on a node that `flatten_flow` did not expand."""

    flow: _Body = param(None, "Flow", "The nodes and links inside, as in a flow file.", hidden=True)

    def read_linked_flow(self) -> LinkedFlow:
        return read_linked_flow(make_absolute(self.path), lambda path: open_flow(path)[0])

    def get_static_scopes(self) -> list[Variables]:
        """Return the additional variables of each run of the body, as far as the parameters tell."""
        return [{}]

    def build_iteration_flow(self, variables: Variables) -> FlatFlow:
        if error := self.describe_error():
            raise FlowtoolError(error)
        return flatten_flow(self.bind_body({}).with_variables(variables))

    def iter_static_flows(self) -> Iterator[FlatFlow]:
        for variables in self.get_static_scopes():
            try:
                yield self.build_iteration_flow(variables)
            except FlowtoolError:  # `run` reports it
                continue

    @cached_property
    def _inner_input_paths(self) -> list[tuple[Path, File]]:
        entries: dict[tuple[Path, File], None] = {}
        for flow in self.iter_static_flows():
            nodes = (node for node, _ in flow.nodes.values() if isinstance(node, Node))
            entries |= dict.fromkeys(entry for node in nodes for entry in node.get_paths_with_file_specs(written=False))
            if not entries:  # the other iterations have the same nodes
                break
        return list(entries)

    def with_outer_variables(self, outer_variables: Variables) -> Self:
        if (node := super().with_outer_variables(outer_variables)) is not self:
            vars(node).pop("_inner_input_paths", None)  # a copy inherits cached properties
        return node

    def _iter_body_nodes(self) -> Iterator[Node]:
        nodes = body.nodes.values() if (body := self.get_body()) else ()
        return (node for node, _ in nodes if isinstance(node, Node))

    def get_paths_with_file_specs(self, *, written: bool) -> list[tuple[Path, File]]:
        return [] if written else [*super().get_paths_with_file_specs(written=False), *self._inner_input_paths]

    def has_side_effects(self) -> bool:
        return any(node.has_side_effects() for node in self._iter_body_nodes())

    def is_date_dependent(self) -> bool:
        uses_run_date = RUN_DATE in self.get_inner_variable_names()
        return uses_run_date or any(node.is_date_dependent() for node in self._iter_body_nodes())

    def reads_database(self) -> bool:
        # A path that depends on a column's values is unknown before the run, so its file cannot be watched.
        reads_unknown_file = any("${" in str(path) for path in self.get_paths(written=False))
        return reads_unknown_file or any(node.reads_database() for node in self._iter_body_nodes())

    def get_cache_identity(self) -> object:
        """Omit the positions and notes of the body."""
        identity: list[object] = [self.model_dump(exclude={"flow"}), self.describe_error()]
        if body := self.get_body():
            nodes = [n.get_cache_identity() if isinstance(n, Node) else n for n, _ in body.nodes.values()]
            identity += [[*body.nodes], nodes, body.links, sorted(body.bypassed), body.variables, body.templates]
        return identity

    def execute_postprocess(
        self, intermediate: Result, inputs: Mapping[str, Any], progress_callback: ProgressCallback
    ) -> Result:
        """Record no table history: the nodes of the body have recorded theirs."""
        return intermediate


class Subflow(NestedRunNode):
    """Run several nodes as one. They are stored in this flow, or linked from a flow file that other flows share."""

    info = Info("subflow", "Sub-flow", CATEGORY, "arrow-collapse-all", ("subflow", "Job", "group", "metanode", "link"))
    is_expandable = True

    def run(self, ctx: Context, /, **inputs: Any) -> dict[str, Any]:
        """Run the body for a caller in Python. In a flow, `flatten_flow` replaces the node with its body."""
        return run_body(ctx, self.build_iteration_flow({}), inputs).outputs
