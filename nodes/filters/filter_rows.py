import math
import re
from collections.abc import Collection
from functools import reduce
from typing import Literal

lazy import numpy as np

from flowtool import expression as language
from flowtool import store
from flowtool.data import Block, ColumnType, Schema, Table
from flowtool.engine import Condition, ConditionText, Context, Info, Node, param
from flowtool.engine.parameter_types import STATISTIC_KEYWORDS
from flowtool.errors import FlowtoolError
from flowtool.language import mark_translatable, tr
from flowtool.utils.formatting import format_count, quote_value
lazy from flowtool.expression.tokenizer import MAX_FORMULA_LENGTH
lazy from flowtool.prep.row_filters import RowFilter, record_row_filter

_OPERATOR_TEMPLATES = {  # not translated
    "in": "{} in ({})",
    "not in": "{} not in ({})",
    "contains": "contains({}, {})",
    "starts with": "startswith({}, {})",
    "missing": "missing({})",
    "present": "not missing({})",
}


def _format_number_literal(value: str) -> str:
    if re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", value):
        raise FlowtoolError(
            tr(
                "{value} can be read in two ways. Write it without the comma, or with a point.",
                value=quote_value(value),
            )
        )
    try:
        number = float(value.replace(",", "."))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise FlowtoolError(tr("{value} is not a number. Write one such as 1500.5.", value=quote_value(value)))
    # Keep the text as typed, so that the formula parser can detect an ambiguous point, as in 30.000.
    return value.lstrip("+") if re.fullmatch(r"[-+]?[0-9]+\.[0-9]+", value) else repr(number)


def _convert_condition_to_formula(condition: Condition, schema: Schema) -> str:
    """Convert `condition` to an expression in the formula language."""
    column = schema[condition.column]
    name = language.quote_column_name(column.name)

    def format_literal(value: str) -> str:
        if column.type in (ColumnType.NUMERIC, ColumnType.DATE) and value in STATISTIC_KEYWORDS:
            return f"{STATISTIC_KEYWORDS[value]}({name})"
        return (
            _format_number_literal(value.strip())
            if column.type == ColumnType.NUMERIC
            else language.quote_string_literal(value)
        )

    values = () if condition.operator in ("missing", "present") else condition.values
    template = _OPERATOR_TEMPLATES.get(condition.operator, f"{{}} {condition.operator} {{}}")
    if len(text := template.format(name, ", ".join(map(format_literal, values)))) > MAX_FORMULA_LENGTH:
        raise FlowtoolError(tr("The list of values is too long. Put them in a table, and use Join."))
    return text


class FilterRows(Node):
    """Keep or remove the rows that meet your conditions."""

    info = Info(
        "filter-rows",
        "Filter Rows",
        "Row Filters",
        "filter-outline",
        ("SubsetByExpression", "RemoveWithValues", "select rows", "where"),
    )

    action: Literal["keep", "remove"] = param("keep", "Action", options={"keep": "Keep rows", "remove": "Remove rows"})
    match: Literal["all", "any"] = param("all", "That meet", options={"all": "All conditions", "any": "Any condition"})
    conditions: tuple[Condition, ...] = param((), "Conditions")
    expression: ConditionText = param("", "Condition as a formula", advanced=True)

    def describe_missing_input(self, linked_inputs: Collection[str]) -> str:
        if message := super().describe_missing_input(linked_inputs):
            return message
        if incomplete_columns := [condition.column for condition in self.conditions if not condition.is_complete]:
            return tr("Give the condition on {column} a value.", column=quote_value(incomplete_columns[0]))
        return "" if self.conditions or self.expression.strip() else tr("Add a condition.")

    def _compile_conditions(self, schema: Schema) -> list[language.CompiledFormula]:
        formulas = []
        for number, condition in enumerate(self.conditions, 1):
            try:
                formulas.append(
                    language.CompiledFormula(
                        _convert_condition_to_formula(condition, schema), schema, as_condition=True
                    )
                )
            except FlowtoolError as error:
                reason = error.message if isinstance(error, language.FormulaError) else error
                raise FlowtoolError(tr("Condition {number}: {problem}", number=number, problem=reason)) from None
        if self.expression.strip():
            formulas.append(language.CompiledFormula(self.expression, schema, as_condition=True))
        return formulas

    def run(self, ctx: Context, data: Table) -> Table:
        formulas = self._compile_conditions(data.schema)
        if not formulas:
            return data
        for formula in formulas:
            formula.fit(data, ctx.tick)
        combine = np.minimum if self.match == "all" else np.maximum
        keep_matches = self.action == "keep"
        block_progress = store.get_progress_callback_if_in_memory(data.blocks, ctx.tick)

        def evaluate_block(block: Block) -> language.Value:
            condition_values = (
                formula.evaluate_array(block, language.ValueType.CONDITION, block_progress) for formula in formulas
            )
            return language.Value(language.ValueType.CONDITION, reduce(combine, condition_values))

        block_results = store.derived(evaluate_block, data.blocks, progress_callback=ctx.tick)
        result = data.keep(
            store.derived(
                lambda block_result: block_result.is_true == keep_matches, block_results, progress_callback=ctx.tick
            ),
            ctx.tick,
        )
        if unknown_count := sum(
            store.each(lambda block_result: np.count_nonzero(block_result.is_missing), block_results)
        ):
            removed_template = mark_translatable(
                "Removed: {rows} in which a missing value makes the condition unknown."
            )
            kept_template = mark_translatable("Kept: {rows} in which a missing value makes the condition unknown.")
            ctx.note(
                tr(removed_template if keep_matches else kept_template, rows=format_count(int(unknown_count), "row"))
            )
        if len(data) and not len(result):
            ctx.warn(tr("No row is left. Loosen the conditions."))
        return record_row_filter(result, RowFilter(self.action, match=self.match), formulas)

    def selects_population(self) -> bool:
        return True

    def get_caption(self) -> str:
        texts = [f"{c.column} {tr(c.operator)} {', '.join(c.values)}".strip() for c in self.conditions]
        conditions_text = f" {(tr('and') if self.match == 'all' else tr('or'))} ".join(
            filter(None, [*texts, *self.expression.splitlines()])
        )
        return (
            tr("Remove {conditions}", conditions=conditions_text)
            if conditions_text and self.action == "remove"
            else conditions_text
        )
