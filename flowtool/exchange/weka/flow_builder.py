"""The builder of a flow from Weka's steps, and the streams that pass along their connections."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from flowtool import prep
from flowtool.data import Schema, Table
from flowtool.engine import Context, Flow, Link, Node, Note, PlacedNode, Placeholder, compute_layout
from flowtool.engine.variables import iter_references
from flowtool.errors import FlowtoolError
from flowtool.exchange.weka.document import WekaStep
from flowtool.exchange.weka.layout import RequestedPosition, compute_positions
from flowtool.exchange.weka.variables import VariableSubstitution, select_flow_variables
from flowtool.language import tr
from flowtool.utils.files import get_file_change_token
from flowtool.utils.formatting import escape_control_characters, quote_value

_CELL_BUDGET = 40_000_000
"""The total number of cells that may be processed to resolve column names. One file byte counts as a cell."""
_MIN_NODE_COST = 100_000
_GZIP_RATIO = 10

DATA_SET, TRAINING_SET, TEST_SET = TABLE_CONNECTIONS = "dataSet", "trainingSet", "testSet"
BATCH_CLUSTERER, TEXT_CONNECTION = "batchClusterer", "text"
BATCH_CLASSIFIER, INCREMENTAL_CLASSIFIER = "batchClassifier", "incrementalClassifier"


@dataclass(frozen=True, eq=False)
class Folds:
    """The cross-validation that Weka applies to a stream. flowtool passes all rows, and `evaluator` divides them."""

    source: DataStream
    evaluator: Node


@dataclass(frozen=True, eq=False)
class DataStream:
    """One output port of a node, with the metadata that Weka would have for it."""

    node_id: str
    port: str = "data"
    table: Table | None = None
    """The rows, if they were computed during the import."""
    relation: str = ""
    has_class: bool = False
    fitted_filters: tuple[str, ...] = ()
    """The names of the filters that have transformed the values with fitted parameters."""
    deferred_filters: tuple[WekaStep, ...] = ()
    """Filters that Weka applies to these test rows. flowtool defers them to the model, which replays them."""
    color_column: str | None = None
    is_blocked: bool = False
    """True if the stream is downstream of a placeholder."""
    test_stream: DataStream | None = None
    """For a clusterer's output: the test rows with their assigned clusters. For a classifier: its test rows."""
    training_stream: DataStream | None = None
    algorithm_name: str = ""
    folds: Folds | None = None
    has_row_filter: bool = False
    has_predictions: bool = False
    loop: tuple[str, tuple[str, ...]] | None = None
    """For the output of SetVariables: a variable and the value that each row gives it."""
    target_step: str = ""
    """The only step that receives the stream, if it is routed."""

    @property
    def schema(self) -> Schema | None:
        return None if self.table is None else self.table.schema

    @property
    def class_reference(self) -> str | None:
        """The `class_column` parameter of a node. Weka's default is the last column."""
        return None if self.has_class else self.schema[-1].name if self.schema else "#last"


StepOutputs = dict[str, list[DataStream]]
"""The output streams of a step, keyed by connection type."""


@dataclass(frozen=True)
class StepInputs:
    connections: list[tuple[str, DataStream]]
    """Pairs of connection type and stream."""

    def require_connection_types(self, *connection_types: str) -> None:
        """Raise FlowtoolError if any connection is not of one of `connection_types`."""
        for connection_type, _ in self.connections:
            if connection_type not in connection_types:
                raise FlowtoolError(
                    tr(
                        "flowtool does not support a connection of type {connection_type} here.",
                        connection_type=quote_value(connection_type),
                    )
                )

    def get_single_stream(self, connection_types: Collection[str]) -> DataStream | None:
        """Return the only stream of one of `connection_types`, or None. Raise FlowtoolError if there are several."""
        streams = [stream for connection_type, stream in self.connections if connection_type in connection_types]
        if len(streams) > 1:
            raise FlowtoolError(tr("Several tables or models reach this step, and flowtool can take only one here."))
        return streams[0] if streams else None

    def to_outputs(self) -> StepOutputs:
        outputs: StepOutputs = {}
        for connection_type, stream in self.connections:
            outputs.setdefault(connection_type, []).append(stream)
        return outputs


def to_input_links(stream: DataStream | None, port: str = "data") -> list[tuple[str, DataStream]]:
    return [(port, stream)] if stream else []


class FlowBuilder:
    def __init__(
        self, directory: Path, steps: Sequence[WekaStep], variables: Mapping[str, str], encoding: str | None
    ) -> None:
        self.substitution, self._variables = VariableSubstitution(variables), select_flow_variables(variables)
        self.path_templates: dict[str, str] = {}
        """By node id: the `path` of a loader with its references to variables."""
        self.encoding, self._steps = encoding, steps
        self.directory, self.warnings = directory, list[str]()
        self.nodes: dict[str, Node | Placeholder] = {}
        self.test_filter_copies: dict[tuple[str, str, str], DataStream] = {}
        """The copies of filters for test rows, keyed by source node id, source port and filter name."""
        self._links: dict[Link, None] = {}
        self._requested_positions: dict[Hashable, RequestedPosition | None] = {}
        self._notes: list[Note] = []
        self._used_ids = {step.name for step in steps}
        self._table_cache: dict[str, Table] = {}
        self._remaining_budget = _CELL_BUDGET

    def warn(self, step: WekaStep, message: str) -> None:
        self.warnings.append(f"{escape_control_characters(step.name[:100])}: {message}")

    def list_predecessors(self, step: WekaStep, connection_type: str) -> list[WekaStep]:
        return [other for other in self._steps if step.name in other.connections.get(connection_type, ())]

    def reserve_node_id(self, name: str) -> str:
        (node_id,) = prep.make_unique_names([name], self._used_ids)
        self._used_ids.add(node_id)
        return node_id

    def add_node(
        self,
        step: WekaStep,
        node: Node | Placeholder,
        input_links: Iterable[tuple[str, DataStream]],
        suffix: str = "",
        column_shift: int = 0,
    ) -> str:
        """Add `node` for `step`, and return its id.

        A step's first node gets its name and position. `suffix` is appended to the id of a further node, which is
        positioned below.
        """
        node_id = step.name
        if suffix or node_id in self.nodes:
            node_id = self.reserve_node_id(f"{step.name} ({suffix})" if suffix else step.name)
        self.nodes[node_id] = node
        self._links |= {Link(stream.node_id, stream.port, node_id, port): None for port, stream in input_links}
        self._requested_positions[node_id] = step.position and RequestedPosition(
            step.position[0], step.position[1] + 80 * suffix.startswith("test"), column_shift or step.column_shift
        )
        return node_id

    def add_placeholder(
        self, step: WekaStep, reason: str, input_links: Iterable[tuple[str, DataStream]], suffix: str = ""
    ) -> str:
        self.warn(step, reason)
        placeholder = Placeholder.from_port_names(
            f"Weka {step.display_class_name}", step.properties, (), (), reason
        )  # not translated
        return self.add_node(step, placeholder, input_links, suffix)

    def add_note(self, step: WekaStep, note: Note, height: int) -> None:
        self._requested_positions[len(self._notes)] = step.position and RequestedPosition(
            *step.position, size=(note.width, height)
        )
        self._notes.append(note)

    def add_link(self, source: DataStream, node_id: str, port: str) -> None:
        self._links[Link(source.node_id, source.port, node_id, port)] = None

    def has_input(self, node_id: str) -> bool:
        return any(link.target == node_id for link in self._links)

    def update_params(self, node_id: str, params: Mapping[str, Any]) -> None:
        if isinstance(node := self.nodes[node_id], Node):
            self.nodes[node_id] = node.with_params(params)

    def try_load_table(self, loader: Node, required: bool = False) -> Table | None:
        """Return the table of `loader`, or None if it fails or exceeds the budget. `required` caps its cost."""
        for path in loader.get_paths(written=False) if repr(loader) not in self._table_cache else ():
            size = (get_file_change_token(path) or [0])[0] * (_GZIP_RATIO if path.suffix == ".gz" else 1)
            cost = min(size, _CELL_BUDGET // 2) if required else size
            if size and path.is_file() and (outputs := self._execute_within_budget(loader, {}, cost)):
                self._table_cache[repr(loader)] = outputs["data"]
        return self._table_cache.get(repr(loader))

    def try_run_filter(self, node: Node, table: Table | None) -> Mapping[str, Table]:
        """Return the outputs of the filter `node` on `table`, or an empty mapping if it fails or exceeds the budget."""
        if table is None:
            return {}
        if node.info.type == "resample":  # it keeps the columns, and can multiply the rows
            return {"data": table}
        is_one_hot = node.info.type in ("pca", "nominal-to-binary")
        column_count = prep.count_one_hot_columns(list(table.schema)) if is_one_hot else len(table.schema)
        return self._execute_within_budget(
            node, {"data": table}, (len(table) + 10 * column_count * is_one_hot) * column_count
        )

    def try_create_table(self, node: Node) -> Table | None:
        """Return the table of `node`, which reads no file, or None if it fails or exceeds the budget."""
        return self._execute_within_budget(node, {}, 0).get("data")

    def try_combine_tables(self, node: Node, tables: list[Table]) -> Table | None:
        """Return the output of `node` for the list of `tables`, or None if it fails or exceeds the budget."""
        cell_count = sum(map(len, tables)) * sum(len(table.schema) for table in tables)
        return self._execute_within_budget(node, {"data": tables}, cell_count).get("data") if tables else None

    def _execute_within_budget(self, node: Node, inputs: Mapping[str, Any], cell_count: int) -> Mapping[str, Table]:
        if (cost := max(cell_count, _MIN_NODE_COST)) > self._remaining_budget:
            return {}
        self._remaining_budget -= cost
        try:
            return node.execute(Context(), inputs).outputs
        except FlowtoolError:  # the node reports the error when the flow runs
            return {}

    def build(self, name: str) -> Flow:
        input_ports, output_ports = defaultdict(list), defaultdict(list)
        for link in self._links:
            input_ports[link.target].append(link.input)
            output_ports[link.source].append(link.output)
        nodes = {
            key: Placeholder.from_port_names(
                node.info.type, node.params, input_ports[key], output_ports[key], node.reason
            )
            if isinstance(node, Placeholder)
            else node
            for key, node in self.nodes.items()
        }
        titles = {key: title for key in nodes if (title := " ".join(key.split()))}
        flow = Flow(name, {key: PlacedNode(node) for key, node in nodes.items()}, tuple(self._links), titles=titles)
        auto_layout: Mapping[Any, tuple[float, float]] = (
            {} if all(self._requested_positions.values()) else compute_layout(flow)
        )
        requests = {
            key: request or RequestedPosition(*auto_layout.get(key, (0, -1)))
            for key, request in self._requested_positions.items()
        }
        positions = compute_positions(requests, [(link.source, link.target) for link in flow.links])
        notes = tuple(note._replace(position=positions[index]) for index, note in enumerate(self._notes))
        return self._add_variables(replace(flow.with_positions({key: positions[key] for key in nodes}), notes=notes))

    def _add_variables(self, flow: Flow) -> Flow:
        """Define the variables in `flow`, and bind the paths and queries that refer to them."""
        flow = flow.with_variables(self._variables) if self._variables else flow
        for node_id, node in self.nodes.items() if self._variables else ():
            values = {name: getattr(node, name, "") for name in ("path", "query")}
            values["path"] = self.path_templates.get(node_id, values["path"])
            if templates := {k: v for k, v in values.items() if self._variables.keys() & set(iter_references(v))}:
                flow = flow.with_params(node_id, templates)
        return flow
