"""Fit the nodes upstream of a learner on training rows, and apply them to test rows."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from flowtool import prep
from flowtool.data import Table, TransformStep
from flowtool.engine import Context
from flowtool.engine.table_history import RecordedNode, TableHistory, TableOperation
from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.model import Model
from flowtool.utils.formatting import format_name_list
from flowtool.utils.parallel import ProgressCallback

_ROW_INDEPENDENT_FILTERS = {
    "edit-columns",
    "formula",
    "remove-columns",
    "numeric-to-nominal",
    "nominal-to-binary",
    "pick-class-value",
}


class FittedOperation(NamedTuple):
    """What a node learned from the training rows. Applying it keeps every row, in order."""

    steps: tuple[TransformStep, ...]
    model: Model | None = None
    """The model whose predictions the node appended before `steps`, as a clusterer does."""
    has_distances: bool = False
    fixed_operation: TableOperation | None = None
    """A node that applies a model from another input. It learns nothing, and so runs on the test rows too."""

    def apply(self, table: Table, progress_callback: ProgressCallback) -> Table:
        if operation := self.fixed_operation:
            output: Table = operation.execute(Context(progress_callback), table).outputs[operation.output_port]
            return output
        if self.model is not None:
            table = self.model.add_predictions(table, table, self.has_distances, progress_callback)
        for step in self.steps:
            table = table.apply(step, progress_callback)
        return table


def fit_operation(
    operation: TableOperation, table: Table, progress_callback: ProgressCallback
) -> tuple[Table, FittedOperation]:
    """Run `operation` on `table`. Return its output, and the means to transform other rows in the same way."""
    outputs = operation.execute(Context(progress_callback), table).outputs
    output: Table = outputs[operation.output_port]
    model = next((value for value in outputs.values() if isinstance(value, Model)), None)
    if model is None and any(isinstance(value, Model) for value in operation.other_inputs.values()):
        return output, FittedOperation((), fixed_operation=operation)
    has_distances = bool(getattr(operation.node, "distances", False))
    return output, FittedOperation(output.steps[len(table.steps) :], model, has_distances)


def fit_operations(
    operations: Sequence[TableOperation], table: Table, progress_callback: ProgressCallback
) -> tuple[Table, tuple[FittedOperation, ...]]:
    fitted_operations = []
    for operation in operations:
        table, fitted = fit_operation(operation, table, progress_callback)
        fitted_operations.append(fitted)
    return table, tuple(fitted_operations)


def apply_operations(operations: Sequence[FittedOperation], table: Table, progress_callback: ProgressCallback) -> Table:
    for operation in operations:
        table = operation.apply(table, progress_callback)
    return table


def load_population(history: TableHistory, progress_callback: ProgressCallback) -> Table:
    """Return the rows of `history.root` that its population filters select, in their order and in one block."""
    operations = list(history.operations)
    while operations and not operations[-1].node.selects_population():
        operations.pop()
    table = history.root
    for operation in operations:
        output, fitted = fit_operation(operation, table, progress_callback)
        keeps_output = operation.node.selects_population() or len(output) == len(table)
        table = output if keeps_output else fitted.apply(table, progress_callback)
    if operations:
        table = replace(table, source=history.root).get_untransformed_rows()
    return _undo_replayable_steps(replace(table, blocks=(table.whole(),)))


def _undo_replayable_steps(table: Table) -> Table:
    """Return the raw rows if the steps of `table` reproduce it, as after a Join, so that explanations use raw units."""
    if table.steps:
        raw = table.get_untransformed_rows()
        with suppress(FlowtoolError):  # a step reads a column that no step added, such as `cluster`
            if prep.replay_steps(raw.slice_rows(range(0)), table.steps).schema == table.schema:
                return replace(raw, blocks=(raw.whole(),), lineage_id=table.lineage_id)
    return table


def check_earlier_nodes(ctx: Context, history: TableHistory) -> None:
    """Reject or warn about nodes that learn from rows before a Join, Append or Group By, and so are not refitted."""
    nodes = list(filter(_learns_from_rows, history.earlier_nodes))
    leaking_nodes = list(filter(_uses_class_or_repeats_rows, nodes))
    if titles := list(dict.fromkeys(tr(node.info.title) for node in leaking_nodes or nodes)):
        message = tr(
            "These nodes have seen the test rows, so the scores may be too high: {nodes}. Move them after the "
            "node that combines or groups the rows.",
            nodes=format_name_list(titles),
        )
        if leaking_nodes:
            raise FlowtoolError(message)
        ctx.warn(message)


def warn_about_fitted_nodes(ctx: Context, history: TableHistory) -> None:
    """Warn about the nodes of `history` that learn from rows, in an evaluation that does not refit them."""
    if titles := list(dict.fromkeys(tr(node.info.title) for node in history.nodes if _learns_from_rows(node))):
        message = tr(
            "These nodes have seen the test rows, so the scores may be too high: {nodes}.",
            nodes=format_name_list(titles),
        )
        ctx.warn(message)


def _learns_from_rows(node: RecordedNode) -> bool:
    return not node.selects_population() and node.info.type not in _ROW_INDEPENDENT_FILTERS


def _uses_class_or_repeats_rows(node: RecordedNode) -> bool:
    parameter = getattr(node, "parameters", {}).get("class_column")
    is_supervised_filter = "model" not in getattr(node, "outputs", ()) and parameter and parameter.is_applicable(node)
    return bool(is_supervised_filter) or node.info.type in ("sample", "resample")
