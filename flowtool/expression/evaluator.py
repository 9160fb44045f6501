"""Evaluation of a syntax tree on a block of rows. On an empty block, it serves as the name and type checker."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise

import numpy as np

from flowtool.data import Block, Column, ColumnType, Schema, arrow, normalize_nfc
from flowtool.data.column_ranges import is_column_range
from flowtool.expression import aggregates, dates, operators, values
from flowtool.expression.functions import FUNCTION_ALIASES, FUNCTIONS_BY_NAME
from flowtool.expression.parser import SyntaxNode
from flowtool.expression.tokenizer import FormulaError, quote_column_name, quote_string_literal
from flowtool.expression.values import OperandError, Value, ValueType
from flowtool.language import tr
from flowtool.utils.formatting import format_did_you_mean, format_name_list, quote_value

_MAX_SUGGESTION_CANDIDATES = 2000
_VARIADIC_FUNCTIONS = "min", "max", "sum", "mean", "ifmissing"
_SELECTING_FUNCTIONS = "if", "ifmissing", "min", "max"
_TRAILING_INTEGER = re.compile(r"(?<![\w.])[0-9]+$")
_COMMA_IN_NUMBER = re.compile(r"[0-9]+,[0-9]+")
_BINARY_IF_SUFFIXES = " 1,0)", " 0,1)"  # in if(a > b, 1,0), "1,0" is clearly two arguments


def resolve_function_name(node: SyntaxNode) -> str:
    return FUNCTION_ALIASES.get(node.content.lower(), node.content.lower())


def _reject_ambiguous_decimal_point(literal: str) -> None:
    """Reject a literal such as 30.000, which means thirty thousand in Vietnamese and is rarely meant as thirty."""
    if re.fullmatch(r"[-+]?[1-9][0-9]{0,2}\.[0-9]00", literal):
        interpretations = {"small": f"{float(literal):g}", "large": literal.replace(".", "")}
        raise OperandError(
            tr(
                "{value} can be read in two ways. Write {small} or {large}.",
                value=quote_value(literal),
                **interpretations,
            )
        )


class Evaluator:
    """A tree-walking evaluator for one formula.

    `get_aggregate` returns the value of a whole-column call such as mean(x). With `strict`, an unknown label or
    an ambiguous number is an error.
    """

    def __init__(self, text: str, schema: Schema, get_aggregate: Callable[[SyntaxNode], float], strict: bool) -> None:
        self._text = text
        self._schema = schema
        self._register_and_get_aggregate = get_aggregate
        self._strict = strict
        self._label_cache: dict[str, arrow.StringArray] = {}
        self.used_columns: dict[str, Column] = {}

    @contextmanager
    def attach_position_to_errors(self, node: SyntaxNode) -> Iterator[None]:
        """Convert an `OperandError` in the context to a `FormulaError` at the position of `node`."""
        try:
            yield
        except OperandError as error:
            hints = (self._get_quoted_column_hint(child) for child in (node, *node.children))
            raise FormulaError(next(filter(None, hints), str(error)), self._text, node.start, node.end) from None

    def _get_quoted_column_hint(self, node: SyntaxNode) -> str:
        """Return a hint if `node` is a string literal that equals a column name, otherwise an empty string."""
        if node.kind == "text" and self._schema.has_column(node.content):
            return tr("Quotes make text. For the column, write {name}.", name=quote_column_name(node.content))
        return ""

    def evaluate(self, node: SyntaxNode, block: Block) -> Value:
        with self.attach_position_to_errors(node):
            match node.kind:
                case "number":
                    if self._strict:
                        _reject_ambiguous_decimal_point(node.content)
                    return values.make_number_with_inf_as_missing(float(node.content))
                case "text":
                    return values.make_text_constant(node.content)
                case "date":
                    return dates.parse_date_literal(node.content)
                case "name":
                    return self._read_column(self.resolve_column(node), block)
                case "call":
                    return self._evaluate_call(node, block)
                case _:
                    return self._evaluate_comparison(node, block)

    def resolve_column(self, node: SyntaxNode) -> Column:
        name = normalize_nfc(node.content)
        if self._schema.has_column(name) or is_column_range(name):
            return self._schema[name]
        matches = [column for column in self._schema if normalize_nfc(column.name).casefold() == name.casefold()]
        if len(matches) != 1:
            raise OperandError(
                tr("There is no column {name}.", name=quote_value(name)) + " " + self._suggest_column(name)
            )
        return matches[0]

    def _suggest_column(self, name: str) -> str:
        names = self._schema.names
        if any(name in column.labels for column in self._schema):
            return tr("A category needs quotes: {label}.", label=quote_string_literal(name))
        if name.lower() in ("missing", "null", "na", "nan", "none"):
            return tr("To find missing values, write missing(column).")
        if (index_match := re.fullmatch(r"(?i)(?:a|att)([0-9]{1,6})", name)) and 0 < int(index_match[1]) <= len(names):
            intended_name = quote_column_name(names[int(index_match[1]) - 1])
            return tr("Columns go by name: number {number} is {name}.", number=index_match[1], name=intended_name)
        if longer_names := [other for other in names if name in other and other in self._text]:
            return tr("Did you mean {name}?", name=quote_column_name(longer_names[0]))
        return format_did_you_mean(name[:200], names).strip() or tr(
            "The columns are {names}.", names=format_name_list(names, 12)
        )

    def _read_column(self, column: Column, block: Block) -> Value:
        self.used_columns[column.name] = column
        array = block.cells[column.name]
        if column.type == ColumnType.NUMERIC:
            return values.make_number(array)
        if column.type == ColumnType.DATE:
            return values.make_date(array)._replace(time_zone=column.time_zone)
        if column.type == ColumnType.STRING:
            return values.make_text(array)
        if column.name not in self._label_cache:
            self._label_cache[column.name] = arrow.from_strings([normalize_nfc(label) for label in column.labels])
        value = Value(ValueType.TEXT, array, self._label_cache[column.name])
        return values.make_text(value.to_strings()) if len(column.labels) > len(block) else value

    def _evaluate_call(self, node: SyntaxNode, block: Block) -> Value:
        name = resolve_function_name(node)
        arg_count = len(node.children)
        if name not in FUNCTIONS_BY_NAME:
            hint = format_did_you_mean(name[:200], filter(str.isalnum, [*FUNCTIONS_BY_NAME, *FUNCTION_ALIASES]))
            hint = hint or " " + tr("A name with ( goes in [brackets].")
            raise OperandError(tr("There is no function {name}.", name=quote_value(node.content)) + hint)
        if aggregates.is_aggregate(name, arg_count):
            return Value(
                self.evaluate_aggregate_input(node, block.take(slice(0))).type,
                np.array(self._register_and_get_aggregate(node)),
            )
        function = FUNCTIONS_BY_NAME[name]
        if function.compute is None or not function.min_args <= arg_count <= function.max_args:
            raise OperandError(tr("Write it as {usage}.", usage=function.usage))
        if not (name == "if" and arg_count == 3 and self._text.endswith(_BINARY_IF_SUFFIXES, 0, node.end)):
            self._reject_ambiguous_commas(node.children, name in _VARIADIC_FUNCTIONS and arg_count > 2)
        args = []
        for index, child in enumerate(node.children):
            value = self.evaluate(child, block)
            expected_type = function.arg_types[min(index, len(function.arg_types) - 1)]
            with self.attach_position_to_errors(child):
                if child.kind == "text" and (
                    expected_type == ValueType.DATE or (name == "-" and not self._get_quoted_column_hint(child))
                ):
                    value = dates.parse_date_literal(child.content)
                args.append(values.coerce_value(value, expected_type) if expected_type else value)
        result = function.compute(*args)
        if name in _SELECTING_FUNCTIONS and result.type == ValueType.DATE:
            return result._replace(time_zone=dates.find_shared_time_zone(args), shift_milliseconds=None)
        return result

    def _reject_ambiguous_commas(self, args: Sequence[SyntaxNode], is_variadic: bool) -> None:
        """Reject 1,500 or 0,5 in an argument list where it may be one number.

        It is accepted as two arguments only if no separator in the list has a space, and it is not a pair of
        number literals in a variadic call.
        """
        if not self._strict:
            return
        separators = [self._text[left.end : right.start] for left, right in pairwise(args)]
        has_spaces = any(separator.startswith(", ") for separator in separators)
        for left, right in pairwise(args):
            is_ambiguous = has_spaces or (is_variadic and left.kind == right.kind == "number")
            integer_match = is_ambiguous and _TRAILING_INTEGER.search(self._text, left.start, left.end)
            if integer_match and (match := _COMMA_IN_NUMBER.match(self._text, integer_match.start())):
                message = tr(
                    "{text} can be one number or two values. Write a number as in 1500.5, or put a space after the "
                    "comma.",
                    text=quote_value(match[0]),
                )
                raise FormulaError(message, self._text, *match.span())

    def evaluate_aggregate_input(self, node: SyntaxNode, block: Block) -> Value:
        return aggregates.prepare_aggregate_input(
            resolve_function_name(node), [self.evaluate(child, block) for child in node.children]
        )

    def _evaluate_comparison(self, node: SyntaxNode, block: Block) -> Value:
        operands = [(child, self.evaluate(child, block)) for child in node.children]
        if all(child.kind == "text" for child in node.children) and any(
            map(self._get_quoted_column_hint, node.children)
        ):
            raise OperandError
        if node.kind == "compare":
            if len(operands) > 2 and any(child.content == "&" and child.kind == "call" for child in node.children):
                raise OperandError(tr(operators.AMPERSAND_HINT))
            pairs = zip(node.content.split(), pairwise(operands), strict=True)
            return operators.evaluate_and(
                *(
                    operators.compare_values(operator, *self._coerce_comparison_literal(*pair))
                    for operator, pair in pairs
                )
            )
        self._reject_ambiguous_commas(node.children[1:], is_variadic=False)
        coerced_pairs = [self._coerce_comparison_literal(operands[0], operand) for operand in operands[1:]]
        if all(value is operands[0][1] for value, _ in coerced_pairs):
            return operators.evaluate_in(operands[0][1], [choice for _, choice in coerced_pairs])
        return operators.evaluate_or(*(operators.compare_values("=", *pair) for pair in coerced_pairs))

    def _coerce_comparison_literal(
        self, first: tuple[SyntaxNode, Value], second: tuple[SyntaxNode, Value]
    ) -> tuple[Value, Value]:
        """Return the two operands of a comparison, with a literal interpreted according to the other operand's type."""
        if first[0].kind in ("text", "number", "date") and second[0].kind not in ("text", "number", "date"):
            return self._coerce_comparison_literal(second, first)[::-1]
        (node, value), (literal, other) = first, second
        with self.attach_position_to_errors(literal):
            if value.type == ValueType.DATE and literal.kind in ("text", "date"):
                other = dates.parse_date_literal(literal.content)
                # A date literal without a time matches the whole day.
                if ":" not in literal.content:
                    value, other = (Value(ValueType.DATE, dates.to_epoch_days(side)) for side in (value, other))
            elif value.type == ValueType.TEXT and node.kind == "name" and literal.kind in ("text", "number", "date"):
                other = values.make_text_constant(literal.content)
                self._require_existing_label(self.resolve_column(node), literal)
        return value, other

    def _require_existing_label(self, column: Column, literal: SyntaxNode) -> None:
        if not self._strict or column.type != ColumnType.NOMINAL or literal.content in column.labels:
            return
        if literal.content not in map(normalize_nfc, column.labels):
            hint = format_did_you_mean(literal.content[:200], column.labels[:_MAX_SUGGESTION_CANDIDATES])
            labels_hint = (
                " " + tr("Its categories are {labels}.", labels=format_name_list(column.labels))
                if column.labels
                else ""
            )
            names = {"column": quote_value(column.name), "label": quote_value(literal.content)}
            raise OperandError(tr("Column {column} has no category {label}.", **names) + (hint or labels_hint))
