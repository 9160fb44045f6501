"""The record of the nodes that produced a table, from which cross-validation runs them again on other rows."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, replace
from types import NoneType
from typing import Any, Protocol

from flowtool.data import Table
from flowtool.engine.context import Context
from flowtool.engine.result import Result


class RecordedNode(Protocol):
    """The part of `Node` that a history needs."""

    @property
    def info(self) -> Any: ...

    def selects_population(self) -> bool: ...

    def execute(self, ctx: Context, inputs: Mapping[str, Any]) -> Result: ...


@dataclass(frozen=True)
class TableOperation:
    """One run of `node`, which derived the table at `output_port` from the one at `input_port`."""

    node: RecordedNode
    input_port: str
    output_port: str
    other_inputs: Mapping[str, Any]

    def execute(self, ctx: Context, table: Table) -> Result:
        return self.node.execute(ctx, {**self.other_inputs, self.input_port: table})


@dataclass(frozen=True, eq=False)
class TableHistory:
    """The `operations` that derive a table from `root`. They all keep the row ids."""

    root: Table
    operations: tuple[TableOperation, ...] = ()
    earlier_nodes: tuple[RecordedNode, ...] = ()
    """The operations that precede the node that created `root` from other tables, such as a Group By."""

    def __reduce__(self) -> tuple[Any, ...]:
        # A Dask task that refers to a table must not carry the rows of its root.
        return NoneType, ()

    @property
    def nodes(self) -> tuple[RecordedNode, ...]:
        return *self.earlier_nodes, *(operation.node for operation in self.operations)


def get_table_history(table: Table) -> TableHistory:
    """Return the history of `table`. A table that was loaded, or changed outside a node, is its own root."""
    return table.history if isinstance(table.history, TableHistory) else TableHistory(table)


def record_table_histories(node: RecordedNode, inputs: Mapping[str, Any], outputs: Mapping[str, Any]) -> dict[str, Any]:
    """Return `outputs` with the run of `node` on `inputs` appended to the history of each new table."""
    single_tables = {port: value for port, value in inputs.items() if isinstance(value, Table)}
    all_tables = [
        value
        for argument in inputs.values()
        for value in (argument if isinstance(argument, list) else [argument])
        if isinstance(value, Table)
    ]

    def record(output_port: str, output: Any) -> Any:
        if not isinstance(output, Table) or any(output is table for table in all_tables):
            return output
        if input_port := next((p for p, table in single_tables.items() if table.lineage_id == output.lineage_id), None):
            other_inputs = {port: value for port, value in inputs.items() if port != input_port}
            history = get_table_history(single_tables[input_port])
            operation = TableOperation(node, input_port, output_port, other_inputs)
            history = replace(history, operations=(*history.operations, operation))
        elif earlier_nodes := tuple(earlier for table in all_tables for earlier in get_table_history(table).nodes):
            history = TableHistory(output, earlier_nodes=earlier_nodes)
        else:
            return output
        recorded = copy.copy(output)
        object.__setattr__(recorded, "history", history)
        return recorded

    return {port: record(port, output) for port, output in outputs.items()}
