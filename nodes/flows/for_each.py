from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Annotated, Any, Literal

from pydantic import AfterValidator

from flowtool import prep
from flowtool.data import ColumnType, Role, Table, truncate_text
from flowtool.engine.container import CATEGORY
from flowtool.engine.parameter_types import CoercedText
from flowtool.engine.subflow import NestedRunNode
from flowtool.engine.table_history import record_table_histories
from flowtool.engine.variables import CellValue, Variables, format_reference, is_variable_name
from flowtool.errors import Fix, FlowtoolError
from flowtool.language import tr
from flowtool.utils.formatting import quote_value
from flowtool.utils.json_validation import prefix_errors
from flowtool.utils.parallel import ProgressCallback
lazy from flowtool.data.redaction import select_rare_labels
lazy from flowtool.engine import Columns, Context, FlowContext, FlowGraph, Info, Port, Result, param
lazy from flowtool.engine.nested_run import BodyResult, Iteration, run_body
lazy from flowtool.report import TextOutput
lazy from nodes.flows._collection import Scores, build_summary_table, extract_scores, format_summary, stack_tables
lazy from nodes.flows._grouping import GroupFilter, find_groups

MAX_VALUES = 200
MAX_NESTED_ITERATIONS = 10_000
_ROW_COUNT_KEY = "", "rows"  # not translated: a column name
_MISSING_LABEL = "missing"  # not translated: it can become part of a file name


def _validate_variable_name(name: str) -> str:
    if not is_variable_name(name):
        raise ValueError(tr("a variable's name has only letters, digits and _"))
    return name


def _validate_values(values: tuple[str, ...]) -> tuple[str, ...]:
    if len(values) > MAX_VALUES:
        raise ValueError(tr("at most {maximum} values are allowed", maximum=MAX_VALUES))
    return tuple(dict.fromkeys(values))


class ForEach(NestedRunNode):
    """Run the nodes inside once for each value of a column or a setting, and collect their tables and scores."""

    info = Info("for-each", "For Each", CATEGORY, "repeat", ("loop", "per group", "by region", "parameter sweep"))

    over: Literal["column", "values"] = param(
        "column", "For each", options={"column": "Value of a column", "values": "Value of a setting"}
    )
    column: str | None = param(
        None,
        "Column",
        "Each run gets the rows that have one of its values.",
        names=Columns((ColumnType.NOMINAL, ColumnType.STRING, ColumnType.NUMERIC), "Choose a column", tuple(Role)),
        only_if={"over": "column"},
    )
    setting: str = param(
        "", "Setting", "A node's id and parameter inside, such as kmeans.k.", only_if={"over": "values"}
    )
    values: Annotated[tuple[CoercedText, ...], AfterValidator(_validate_values)] = param(
        (), "Values", "Separated by commas, such as 3, 4, 5.", only_if={"over": "values"}
    )
    variable: Annotated[str, AfterValidator(_validate_variable_name)] = param(
        "value", "Variable", "The variable that holds the current value inside.", advanced=True
    )

    def _get_table_ports(self) -> list[str]:
        """Return the outputs of the body that are collected."""
        outputs = super().get_body_outputs()
        is_table = {name: port.value_type in (Table, object) for name, port in outputs.items()}
        return [name for name in outputs if is_table[name] and name not in ("summary", "text")]

    def get_body_outputs(self) -> Mapping[str, Port]:
        port_types = {**dict.fromkeys(self._get_table_ports(), Table), "summary": Table, "text": TextOutput}
        return {name: Port(name, value_type) for name, value_type in port_types.items()}

    def describe_missing_input(self, linked_inputs: Collection[str]) -> str:
        return super().describe_missing_input(linked_inputs) or self._describe_missing_values()

    def _describe_missing_values(self) -> str:
        if self.over == "column":
            return "" if self.column else tr("Choose a column.")
        return "" if self.values else tr("List the values.")

    def get_caption(self) -> str:
        if self.over == "column":
            return self.column or super().get_caption()
        return f"{self.setting or self.variable} = {', '.join(self.values)}"

    def _make_variables(self, value: str) -> dict[str, str]:
        column_names = [self.column] if self.over == "column" and is_variable_name(self.column or "") else []
        return dict.fromkeys([self.variable, *filter(None, column_names)], value)

    def get_static_scopes(self) -> list[Variables]:
        return [self._make_variables(value) for value in self.values] if self.over == "values" else [{}]

    def get_static_repeat_count(self) -> int:
        return max(1, len(self.get_static_scopes()))

    def get_scope(self, outer_variables: Variables) -> dict[str, str]:
        """Give the loop variables their first value. A column's values are unknown, so its references stay text."""
        scope, loop_names = super().get_scope(outer_variables), self._make_variables("")
        first_scope = next(iter(self.get_static_scopes()), {})
        return {**{name: value for name, value in scope.items() if name not in loop_names}, **first_scope}

    def bind_body(self, outer_variables: Variables) -> FlowGraph:
        body = super().bind_body(outer_variables)
        if self.over == "column" or not self.setting.strip():
            return body
        node_id, _, name = self.setting.strip().rpartition(".")
        try:
            return body.with_params(node_id, {name: format_reference(self.variable)})
        except FlowtoolError as error:
            raise FlowtoolError(str(error), fixes=[Fix(tr("Change the setting"), focus="setting")]) from None

    def run(self, ctx: Context, /, **inputs: Any) -> dict[str, Any]:
        self.build_iteration_flow({})  # an invalid body or setting is no fault of one value
        iterations = self._split_inputs(inputs, ctx.tick)
        if isinstance(ctx, FlowContext) and ctx.runner.repeat_count * len(iterations) > MAX_NESTED_ITERATIONS:
            message = tr(
                "Nested For Each nodes can run at most {maximum:,} times in all.", maximum=MAX_NESTED_ITERATIONS
            )
            raise FlowtoolError(message)
        for label in iterations:
            ctx.tick()
            with prefix_errors(truncate_text(label)):
                ctx.iterations[label] = Iteration(self.build_iteration_flow(self._make_variables(label)), {})

        def run_iteration(label: str, iteration_inputs: Mapping[str, Any], tick: ProgressCallback) -> BodyResult:
            subset_key = (self.column, label) if self.over == "column" else None
            flow = ctx.iterations[label].flow
            return run_body(ctx, flow, iteration_inputs, label=label, subset_key=subset_key, progress_callback=tick)

        return self._collect(ctx, iterations, run_iteration, inputs)

    def map(self, function: Callable[..., Mapping[str, Any]], variables: Variables, /, *arguments: Any) -> Result:
        """Run `function(variables, *arguments)` in place of the body, as an exported script does.

        It returns the tables to collect by port name, and the outputs to score by `node_id.port`.
        """
        if message := self._describe_missing_values():
            raise FlowtoolError(f"{tr(self.info.title)}: {message}")

        def run_iteration(label: str, iteration_inputs: Mapping[str, Any], tick: ProgressCallback) -> BodyResult:
            with prefix_errors(truncate_text(label)):
                outputs = function({**variables, **self._make_variables(label)}, *iteration_inputs.values())
            tables = {port: output for port, output in outputs.items() if "." not in port}
            return BodyResult(tables, {key: output for key, output in outputs.items() if key not in tables})

        ctx, inputs = Context(), {str(index): argument for index, argument in enumerate(arguments)}
        return Result(self._collect(ctx, self._split_inputs(inputs, ctx.tick), run_iteration, inputs))

    def _split_inputs(
        self, inputs: Mapping[str, Any], tick: ProgressCallback
    ) -> dict[str, Callable[[], dict[str, Any]]]:
        """Return a function that makes the inputs of each iteration. Every table that has the column is split."""
        if self.over == "values":
            return dict.fromkeys(self.values, lambda: dict(inputs))
        tables = {port: value for port, value in inputs.items() if isinstance(value, Table)}
        if not (self.column and tables):
            raise FlowtoolError(tr("To run for each value of a column, the flow inside needs an Input for a table."))
        split_ports = [port for port, table in tables.items() if table.schema.has_column(self.column)] or [*tables]
        labels = dict.fromkeys(label for port in split_ports for label in find_groups(tables[port], self.column)[1])
        if not labels or len(labels) > MAX_VALUES:
            message = tr(
                "Column {column} has {count:,} values. For Each takes from 1 to {maximum}.",
                column=quote_value(self.column),
                count=len(labels),
                maximum=MAX_VALUES,
            )
            raise FlowtoolError(message, fixes=[Fix(tr("Choose another column"), focus="column")])

        def select_rows(label: str | None) -> dict[str, Any]:
            group_filter = GroupFilter.create({"column": self.column, "label": label})
            subsets = {port: group_filter.execute(Context(tick), {"data": tables[port]}).data for port in split_ports}
            return {**inputs, **subsets}

        (missing_label,) = prep.make_unique_names([_MISSING_LABEL], filter(None, labels))
        return {CellValue(missing_label if label is None else label): partial(select_rows, label) for label in labels}

    def _collect(
        self,
        ctx: Context,
        iterations: Mapping[str, Callable[[], dict[str, Any]]],
        run_iteration: Callable[[str, Mapping[str, Any], ProgressCallback], BodyResult],
        inputs: Mapping[str, Any],
    ) -> dict[str, Any]:
        tables_by_port: dict[str, dict[str, Table]] = {}
        scores_by_label: dict[str, Scores] = {}
        for index, (label, make_inputs) in enumerate(iterations.items()):
            progress = index / len(iterations), f"{truncate_text(label)} ({index + 1}/{len(iterations)})"
            ctx.tick(*progress)
            iteration_inputs = make_inputs()
            outputs, scored_outputs = run_iteration(label, iteration_inputs, partial(_report_progress, ctx, progress))
            subsets = [value for port, value in iteration_inputs.items() if value is not inputs[port]]
            scores_by_label[str(label)] = {_ROW_COUNT_KEY: len(subsets[0])} if subsets else {}
            scores_by_label[label] |= extract_scores(scored_outputs)
            for port, output in outputs.items():
                if isinstance(output, Table):
                    tables_by_port.setdefault(port, {})[str(label)] = output
        if missing_ports := [port for port in self._get_table_ports() if port not in tables_by_port]:
            raise FlowtoolError(tr("The output {name} is not a table.", name=quote_value(missing_ports[0])))
        is_column = self.over == "column"
        name = str(self.column) if is_column else self.setting.strip().rpartition(".")[2] or self.variable
        results: dict[str, Any] = {}
        for port, tables in tables_by_port.items():
            results[port] = stack_tables(tables, name, not is_column, inputs.values(), ctx.tick)
            results |= record_table_histories(self, {port: list(tables.values())}, {port: results[port]})
        summary = build_summary_table(name, scores_by_label)
        row_counts = [scores.get(_ROW_COUNT_KEY) or 0 for scores in scores_by_label.values()]
        rare_labels = select_rare_labels(scores_by_label, row_counts) if is_column else ()
        return {**results, "summary": summary, "text": format_summary(summary, rare_labels)}


def _report_progress(ctx: Context, progress: tuple[float, str], fraction: float | None = None, text: str = "") -> None:
    ctx.tick(*progress) if text else ctx.tick()
