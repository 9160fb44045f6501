"""Translation of Weka's expressions to flowtool's formula language."""

import re

from flowtool.data import ColumnType, Role, Schema
from flowtool.data.column_ranges import is_column_range
from flowtool.errors import FlowtoolError
from flowtool.expression.parser import MAX_NESTING_DEPTH, parse_formula
from flowtool.expression.tokenizer import MAX_FORMULA_LENGTH, quote_column_name, quote_string_literal
from flowtool.language import tr
from flowtool.utils.formatting import quote_value

_NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_EXPRESSION_TOKEN = re.compile(rf"""'[^']*'|"[^"]*"|{_NUMBER}|\w+|[<>]=|\S""")
_OPERATORS = {"&": "and", "|": "or", "!": "not"}
_RULE_TOKEN = re.compile(r"\s*+(?:(&&|\|\|)\s*+(!?)(?:\(|\[(.*?)@EC@(.*?)@EC@(.*?)\](?=\s*+(?:&&|\|\||\)|$)))|\))")
_AFFIX_FUNCTIONS = {"startsWith": "left", "endsWith": "right"}


def resolve_column_reference(reference: str, schema: Schema | None) -> str:
    """Return the name for a column given by name, as `first` or `last`, or by number, with an optional slash.

    Without a `schema`, a position is returned as a column range.
    """
    position = "#" + reference.removeprefix("/").lower()
    if (schema and schema.has_column(reference)) or not is_column_range(position):
        return reference
    return schema[position].name if schema else position


def translate_expression(expression: str, schema: Schema | None) -> str:
    """Translate an expression of AddExpression or SubsetByExpression, whose columns are `a1` or `ATT1`, and `CLASS`."""
    class_name = next((column.name for column in schema or () if column.role == Role.CLASS), "last")
    tokens = []
    for token in _EXPRESSION_TOKEN.findall(expression):
        match = re.fullmatch(r"(?:a|A|ATT)([1-9][0-9]*)", token)
        if match or token == "CLASS":  # not translated
            name = resolve_column_reference(f"/{match[1]}" if match else class_name, schema)
            tokens.append(quote_column_name(name))
        else:
            tokens.append(_OPERATORS.get(token, token))
    # The spaces keep digits apart that would be read as a date or a grouped number.
    formula = re.sub(
        r"""("[^"]*"|'[^']*'|\[(?:[^\]]|\]\])*+\])|(?<=\() |(?<!and)(?<!or)(?<!not)(?<=\w) (?=\()| (?=[),])""",
        r"\1",
        " ".join(tokens),
    )
    parse_formula(formula)
    return formula


def translate_routing_rule(rule: str, schema: Schema | None) -> str:
    """Translate the condition of a FlowByExpression step, such as `&& (&& [age@EC@ < @EC@30] || ![…])`.

    Weka combines the clauses from left to right, without precedence.
    """
    error = FlowtoolError(tr("flowtool cannot read the condition {condition}.", condition=quote_value(rule, 200)))
    if len(rule) > MAX_FORMULA_LENGTH or rule.count("@EC@") > 2 * MAX_NESTING_DEPTH:
        raise error
    formula, offset, open_groups, rule = "", 0, list[tuple[str, str, str]](), rule.strip()
    while offset < len(rule):
        if not (match := _RULE_TOKEN.match(rule, offset)) or not (match[1] or open_groups):
            raise error
        offset, (operator, negation, left, comparison, right) = match.end(), match.groups()
        if operator and left is None:
            open_groups.append((formula, operator, negation))
            formula = ""
            continue
        if operator:
            term, negation = _translate_clause(left, comparison.strip(), right, bool(negation), schema), ""
        else:
            term, (formula, operator, negation) = formula or "true", open_groups.pop()
        term = f"not ({term})" if negation else term
        formula = f"({formula}) {'and' if operator == '&&' else 'or'} ({term})" if formula else term
    if open_groups:
        raise error
    parse_formula(formula or "true")
    return formula or "true"


def _translate_clause(left: str, comparison: str, right: str, is_negated: bool, schema: Schema | None) -> str:
    """Return a condition that, as in Weka, is false for a missing value even if it is negated."""
    name = resolve_column_reference(left, schema)
    column = quote_column_name(name)
    if comparison == "isMissing":
        return f"{'not ' * is_negated}missing({column})"
    if right.startswith("@@"):
        operand = quote_column_name(resolve_column_reference(right.removeprefix("@@"), schema))
    elif re.fullmatch(rf"-?{_NUMBER}", right) and not (schema and schema[name].type != ColumnType.NUMERIC):
        operand = repr(float(right))
    else:
        operand = quote_string_literal(right)
    # The formula functions with these names ignore case, unlike Weka's.
    if comparison in _AFFIX_FUNCTIONS:
        condition = f"{_AFFIX_FUNCTIONS[comparison]}({column}, len({operand})) = {operand}"  # not translated
    elif comparison == "contains" and schema and schema[name].labels and not right.startswith("@@"):
        labels = [quote_string_literal(label) for label in schema[name].labels if right in label]
        condition = f"{column} in ({', '.join(labels)})" if labels else "false"  # not translated
    elif comparison == "contains":
        condition = f"contains({column}, {operand})"  # not translated
    elif comparison in ("=", "!=", "<", "<=", ">", ">="):
        condition = f"{column} {comparison} {operand}"
    else:
        raise FlowtoolError(tr("flowtool has no equivalent of Weka's {name}.", name=quote_value(comparison)))
    columns = (column, operand) if right.startswith("@@") else (column,)
    guards = [f"not missing({value})" for value in columns]  # not translated
    return " and ".join([*guards, f"not ({condition})" if is_negated else condition])  # not translated
