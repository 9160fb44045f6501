"""Translate a formula. Numbers, dates and conditions are doubles, and text is a `Category`."""

import math
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from itertools import pairwise

import numpy as np
from sqlglot import exp

from flowtool import prep
from flowtool.data import Block, Column, ColumnType, Role, Schema, normalize_nfc
from flowtool.data.column_values import make_missing_values
from flowtool.errors import FlowtoolError
from flowtool.exchange.sql import formula_functions, text_functions
from flowtool.exchange.sql.builder import QueryBuilder, make_unsupported_error
from flowtool.exchange.sql.categories import MISSING_CODE, OTHER_CODE, UNSEEN_LABEL, Category, index_labels
from flowtool.exchange.sql.expressions import (
    Sql,
    cast_to_double,
    fill_template,
    make_binary,
    make_call,
    make_case,
    make_chain,
    to_sql,
)
from flowtool.exchange.sql.inputs import ColumnSql, parse_number, read_labels
from flowtool.expression import CompiledFormula
from flowtool.expression.aggregates import is_aggregate, to_epoch_milliseconds
from flowtool.expression.dates import parse_date_literal
from flowtool.expression.evaluator import Evaluator, resolve_function_name
from flowtool.expression.parser import SyntaxNode, parse_formula
from flowtool.expression.values import Value, ValueType
from flowtool.language import tr
from flowtool.model.input_alignment import normalize_label
from flowtool.utils.formatting import quote_value

_COMPARISONS = {"=": exp.EQ, "!=": exp.NEQ, "<": exp.LT, "<=": exp.LTE, ">": exp.GT, ">=": exp.GTE}
_LITERAL_KINDS = ("text", "number", "date")
_STRING_FUNCTIONS = ("left", "right", "mid", "concat", "&")
_MAX_TEXT_LENGTH = 10**6
_LABEL_FUNCTIONS: dict[str, Callable[[str], str]] = {"lower": str.lower, "upper": str.upper, "trim": str.strip}


class FormulaTranslator:
    """`flowtool.expression` gives the type of each subexpression, and the value of each constant one."""

    def __init__(
        self,
        builder: QueryBuilder,
        step: prep.FormulaStep,
        schema: Schema,
        row: Mapping[str, ColumnSql],
        as_of: date | None,
    ) -> None:
        self._builder, self._step, self._row = builder, step, row
        self._reference_dates = CompiledFormula(step.expression, schema, step.aggregates).find_reference_dates()
        self._aggregates = dict(step.aggregates)
        if as_of:
            self._aggregates |= dict.fromkeys(self._reference_dates, to_epoch_milliseconds(as_of))
            self._reference_dates = {}
        self._evaluator = Evaluator(step.expression, schema, self._get_aggregate, strict=False)
        self._empty_block = Block({c.name: make_missing_values(c.type, 0) for c in schema}, np.empty(0, np.int64))

    def translate_formula(self) -> ColumnSql:
        root = parse_formula(self._step.expression)
        if self._evaluate(root).type != ValueType.TEXT:
            return self._builder.define_variable(self._step.name, self._translate_number(root))
        category, labels = self._translate_text(root), index_labels(self._step.labels)
        if self._step.type == ColumnType.STRING:
            return category
        return category.map_labels(lambda label: label if label in labels else None)

    def _get_key(self, node: SyntaxNode) -> str:
        return normalize_nfc(self._step.expression[node.start : node.end])

    def _get_aggregate(self, node: SyntaxNode) -> float:
        value = self._aggregates.get(self._get_key(node))
        return math.nan if value is None else value

    def _evaluate(self, node: SyntaxNode) -> Value:
        self._builder.progress_callback()
        with np.errstate(all="ignore"):
            return self._evaluator.evaluate(node, self._empty_block)

    def _has_reference_date(self, node: SyntaxNode) -> bool:
        if node.kind == "call" and is_aggregate(resolve_function_name(node), len(node.children)):
            return self._get_key(node) in self._reference_dates
        return any(map(self._has_reference_date, node.children))

    def _find_constant(self, node: SyntaxNode) -> Value | None:
        value = self._evaluate(node)
        return None if value.array.ndim or self._has_reference_date(node) else value

    def _make_error(self, node: SyntaxNode) -> FlowtoolError:
        part, column = quote_value(self._get_key(node)), quote_value(self._step.name)
        return make_unsupported_error(tr("{part} in the formula for {column}", part=part, column=column))

    def _read_column(self, node: SyntaxNode) -> ColumnSql:
        return self._row[self._evaluator.resolve_column(node).name]

    def _translate_operand(self, node: SyntaxNode) -> Sql:
        """Return `node` as a variable or a constant, which a template may repeat."""
        number = self._translate_number(node)
        return number if self._find_constant(node) else self._builder.define_variable(self._step.name, number)

    def _translate_number(self, node: SyntaxNode) -> Sql:
        if constant := self._find_constant(node):
            if constant.is_missing:
                return cast_to_double(None)
            if constant.type == ValueType.TEXT:  # only a date is accepted as quoted text
                constant = parse_date_literal(node.content)
            return cast_to_double(float(constant.is_true if constant.type == ValueType.CONDITION else constant.array))
        if node.kind == "name":
            value = self._read_column(node)
            assert not isinstance(value, Category)
            return value
        if node.kind == "compare":
            pairs = zip(node.content.split(), pairwise(node.children), strict=True)
            return self._combine_conditions([self._compare(operator, *pair) for operator, pair in pairs], 0)
        if node.kind == "in":
            first, *choices = node.children
            return self._combine_conditions([self._compare("=", first, choice) for choice in choices], 1)
        return self._translate_call(node, resolve_function_name(node), node.children)

    def _combine_conditions(self, conditions: Sequence[Sql], deciding_value: int) -> Sql:
        """Return the AND of `conditions` if `deciding_value` is 0, and their OR if it is 1."""
        if len(conditions) <= 1:
            return conditions[0] if conditions else cast_to_double(1.0 - deciding_value)
        variables = [self._builder.define_variable(self._step.name, condition) for condition in conditions]
        is_decided = exp.In(this=to_sql(deciding_value), expressions=variables)
        return make_case([(is_decided, deciding_value), (exp.Not(this=exp.Paren(this=is_decided)), 1 - deciding_value)])

    def _translate_call(self, node: SyntaxNode, name: str, args: Sequence[SyntaxNode]) -> Sql:
        builder, types = self._builder, [self._evaluate(arg).type for arg in args]
        if name == "today":
            today = builder.fill_dialect_template(builder.dialect.today)
            return cast_to_double(builder.fill_dialect_template(builder.dialect.to_milliseconds, x=today))
        if is_aggregate(name, len(args)):
            dates, training_date = self._translate_operand(args[0]), self._aggregates.get(self._get_key(node))
            return builder.define_deferred_variable(
                "latest_date", lambda: formula_functions.build_latest_date(builder, dates, training_date), "number"
            )
        if name in ("+", "-"):
            return self._translate_sum(name, args, types)
        if name == "if":
            return self._select_branch(args, [self._translate_number(arg) for arg in _list_if_results(args)], None)
        if types[:1] == [ValueType.TEXT] and not self._find_constant(args[0]):
            return self._translate_text_call(node, name, args)
        operands = [self._translate_operand(arg) for arg in args]
        named_operands = dict(zip("xy", operands, strict=False))
        if template := formula_functions.TEMPLATES.get((name, len(args))):
            return cast_to_double(fill_template(template, None, **named_operands))
        if name in formula_functions.CALENDAR_FUNCTIONS:
            return formula_functions.extract_calendar_part(builder, name, operands[0])
        match name:
            case "number":
                return operands[0]
            case "and" | "&" | "or":
                return self._combine_conditions(operands, int(name == "or"))
            case "missing":
                return cast_to_double(fill_template("CASE WHEN x IS NULL THEN 1 ELSE 0 END", x=operands[0]))
            case "ifmissing":
                return make_call("COALESCE", *operands)
            case "min" | "max":
                extreme = builder.find_extreme(
                    builder.dialect.least if name == "min" else builder.dialect.greatest, operands
                )
                return make_case([(make_binary(exp.Is, operand, None), None) for operand in operands], extreme)
            case "sum" | "mean":
                total = builder.sum_terms([make_call("COALESCE", operand, 0.0) for operand in operands])
                counts = [fill_template("CASE WHEN x IS NULL THEN 0 ELSE 1 END", x=operand) for operand in operands]
                return (
                    total if name == "sum" else fill_template("x / NULLIF(n, 0)", x=total, n=builder.sum_terms(counts))
                )
            case "round" if (
                places := self._find_constant(args[1]) if args[1:] else Value(ValueType.NUMBER, np.array(0.0))
            ):
                factor = float(10.0 ** np.clip(np.trunc(places.array), -300, 300))
                limits = {"high": min(2**50 / factor, 1e305), "low": 0.1 / factor}
                return fill_template(formula_functions.ROUND_TEMPLATE, None, x=operands[0], factor=factor, **limits)
            case "mod" if (divisor := self._find_constant(args[1])) and float(divisor.array).is_integer():
                # This is exact only for a whole divisor, and SQL's MOD takes no doubles in PostgreSQL.
                template = "CASE WHEN ABS(x) < 1e-100 THEN 0 ELSE x - y * FLOOR(x / NULLIF(y, 0)) END"
                return fill_template(template, None, **named_operands)
        raise self._make_error(node)

    def _translate_sum(self, operator: str, args: Sequence[SyntaxNode], types: Sequence[ValueType]) -> Sql:
        operands = [self._translate_number(arg) for arg in args]
        is_date = [value_type in (ValueType.DATE, ValueType.TEXT) for value_type in types]
        if is_date.count(True) == 1:  # the other operand is a number of days
            index = is_date.index(False)
            days = self._builder.define_variable(self._step.name, operands[index])
            operands[index] = fill_template("CASE WHEN ABS(x) < 1e7 THEN FLOOR(x * 864e5 + 0.5e0) END", x=days)
        result = make_binary(exp.Add if operator == "+" else exp.Sub, *operands)
        if all(is_date):
            return fill_template("x / 864e5", x=result)
        # A long sum is cut into variables, to limit the depth of the expression.
        is_cut = (max(arg.height for arg in args) + 1) % self._builder.dialect.max_case_depth == 0
        return self._builder.define_variable(self._step.name, result) if is_cut else result

    def _select_branch(self, args: Sequence[SyntaxNode], results: Sequence[Sql], missing_value: int | None) -> Sql:
        """Translate if() with the `results` of its branches. A missing condition gives `missing_value`."""
        branches: list[tuple[Sql, Sql | int | None]] = []
        for arg, result in zip(args[:-1:2], results, strict=False):
            condition = self._translate_operand(arg)
            branches += [
                (make_binary(exp.Is, condition, None), missing_value),
                (make_binary(exp.EQ, condition, 1), result),
            ]
        selected = make_case(branches, results[-1] if len(args) % 2 else missing_value)
        return self._builder.define_variable(self._step.name, selected, "code" if missing_value else "number")

    def _compare(self, operator: str, left: SyntaxNode, right: SyntaxNode) -> Sql:
        types = {self._evaluate(side).type for side in (left, right)}
        if (ValueType.TEXT in types and ValueType.DATE not in types) or any(
            side.kind == "name" and self._evaluate(side).type == ValueType.TEXT for side in (left, right)
        ):
            return self._compare_text(operator, *((right, left) if self._find_constant(left) else (left, right)))
        operands = [self._translate_operand(side) for side in (left, right)]
        if ValueType.DATE in types and any(
            side.kind in ("text", "date") and ":" not in side.content for side in (left, right)
        ):
            operands = [fill_template("FLOOR(x / 864e5)", x=operand) for operand in operands]
        return _to_condition(make_binary(_COMPARISONS[operator], *operands))

    def _compare_text(self, operator: str, left: SyntaxNode, right: SyntaxNode) -> Sql:
        if not (constant := self._find_constant(right)):
            return self._compare_strings(operator, self._translate_string(left), self._translate_string(right))
        if constant.is_missing:
            return cast_to_double(None)
        text = right.content if right.kind in _LITERAL_KINDS else constant.to_strings()[0].as_py()
        category = self._translate_text(left)
        labels, is_equality = set(category.labels.values()), operator == "="
        if text in labels or UNSEEN_LABEL not in labels:
            return category.look_up_numbers(lambda x: None if x is None else float((x == text) == is_equality))
        return self._compare_strings(operator, self._translate_string(left), self._builder.make_text_literal(text))

    def _compare_strings(self, operator: str, *texts: Sql) -> Sql:
        operands = [self._builder.fill_dialect_template(self._builder.dialect.to_comparable, x=text) for text in texts]
        return _to_condition(make_binary(_COMPARISONS[operator], *operands))

    def _translate_text_call(self, node: SyntaxNode, name: str, args: Sequence[SyntaxNode]) -> Sql:
        """Translate a function of text whose result is a number or a condition."""
        if name == "missing":
            return self._translate_unrefined_text(args[0]).look_up_numbers(lambda label: float(label is None))
        if name == "number":
            return cast_to_double(parse_number(self._builder, self._translate_string(args[0])))
        if name == "len":
            return cast_to_double(exp.Length(this=self._translate_string(args[0])))
        if name in text_functions.SEARCH_FUNCTIONS:
            part = self._evaluate(args[1]).to_strings()[0].as_py()
            return _to_condition(text_functions.search_text(self._builder, name, self._translate_string(args[0]), part))
        raise self._make_error(node)

    def _translate_string(self, node: SyntaxNode) -> Sql:
        """Return the characters of a text, for the functions that cannot work on label codes."""
        builder, name, args = self._builder, resolve_function_name(node), node.children
        if self._evaluate(node).type != ValueType.TEXT:
            raise self._make_error(node)
        if node.kind != "call" or name not in _STRING_FUNCTIONS:
            is_id = node.kind == "name" and self._evaluator.resolve_column(node).role == Role.ID
            category = self._translate_unrefined_text(node)
            text = text_functions.get_label_text(builder, category, self._get_key(node), match_labels=not is_id)
            if text is None:
                raise self._make_error(node)
        elif name in ("concat", "&"):
            text = make_chain(exp.DPipe, map(self._translate_string, args))
        else:
            counts = [int(np.clip(self._evaluate(arg).array, 0, _MAX_TEXT_LENGTH)) for arg in args[1:]]
            text = text_functions.slice_text(builder, name, self._translate_string(args[0]), counts)
        return builder.define_variable(
            self._step.name, builder.fill_dialect_template(builder.dialect.to_text, x=text), "text"
        )

    def _translate_unrefined_text(self, node: SyntaxNode) -> Category:
        value = self._read_column(node) if node.kind == "name" else self._translate_text(node)
        assert isinstance(value, Category)
        return value

    def _read_text_column(self, node: SyntaxNode, function_names: Sequence[str]) -> Category:
        """Return the column with a code for each unseen text that this formula can turn into a known one."""
        category, column = self._translate_unrefined_text(node), self._evaluator.resolve_column(node)
        if UNSEEN_LABEL not in category.labels.values():
            return category
        if category.refine:
            literals = [] if column.role == Role.ID else _list_text_literals(parse_formula(self._step.expression))
            refined: Category = category.refine([*dict.fromkeys([*self._step.labels, *literals])], function_names)
            return refined
        has_variants = len(set(map(normalize_label, column.labels))) < len(column.labels)
        if column.type == ColumnType.STRING or (function_names and has_variants):
            raise self._make_error(node)
        return category

    def _translate_text(self, node: SyntaxNode, function_names: Sequence[str] = ()) -> Category:
        """`function_names` are those of `_LABEL_FUNCTIONS` that enclose `node`."""
        if constant := self._find_constant(node):
            label = None if constant.is_missing else constant.to_strings()[0].as_py()
            return Category(to_sql(OTHER_CODE), {OTHER_CODE: label})
        if node.kind == "name":
            return self._read_text_column(node, function_names)
        name, args = resolve_function_name(node), node.children
        if name in _STRING_FUNCTIONS:
            column = Column(self._step.name, ColumnType.NOMINAL, self._step.labels)
            return read_labels(self._builder, column, self._translate_string(node), UNSEEN_LABEL, match_variants=False)
        if (function := _LABEL_FUNCTIONS.get(name)) and not _has_string_function(args[0]):
            return self._translate_text(args[0], [*function_names, name]).map_labels(
                lambda x: x if x in (None, UNSEEN_LABEL) else function(x or "")
            )
        if name not in ("if", "ifmissing"):
            raise self._make_error(node)
        categories = [
            self._translate_text(arg, function_names) for arg in (_list_if_results(args) if name == "if" else args)
        ]
        codes: dict[str | None, int] = {None: MISSING_CODE, UNSEEN_LABEL: OTHER_CODE}
        for category in categories:
            for label in category.labels.values():
                codes.setdefault(label, len(codes))
        results = [category.look_up_values(codes.__getitem__) for category in categories]
        if name == "if":
            code = self._select_branch(args, results, MISSING_CODE)
        else:
            first_code = make_call("COALESCE", *(make_call("NULLIF", r, MISSING_CODE) for r in results), MISSING_CODE)
            code = self._builder.define_variable(self._step.name, first_code, "code")
        has_unseen = any(UNSEEN_LABEL in category.labels.values() for category in categories)
        labels = {index: label for label, index in codes.items()}
        return Category(code, labels | {OTHER_CODE: UNSEEN_LABEL if has_unseen else None})


def _has_string_function(node: SyntaxNode) -> bool:
    """Whether `node` has a text whose possible values are unknown, so that they cannot be mapped in advance."""
    is_string_call = node.kind == "call" and resolve_function_name(node) in _STRING_FUNCTIONS
    return is_string_call or any(map(_has_string_function, node.children))


def _list_text_literals(node: SyntaxNode) -> list[str]:
    return [node.content] if node.kind == "text" else [x for child in node.children for x in _list_text_literals(child)]


def _list_if_results(args: Sequence[SyntaxNode]) -> list[SyntaxNode]:
    return [*args[1::2], *[args[-1]] * (len(args) % 2)]


def _to_condition(predicate: Sql) -> Sql:
    return cast_to_double(fill_template("CASE WHEN x THEN 1 WHEN NOT (x) THEN 0 END", x=predicate))
