"""Constructors of sqlglot expressions. Unlike sqlglot's operators, they share their operands instead of copying."""

import math
from collections.abc import Iterable
from functools import cache

import sqlglot
from sqlglot import exp

type Sql = exp.Expr
type Operand = Sql | float | None
"""An int becomes an integer literal, a float a floating-point literal, and None or NaN becomes NULL."""

MAX_MAGNITUDE = 1e305
"""The limit of intermediate values. PostgreSQL and MySQL raise an error on overflow."""
MIN_MAGNITUDE = 1e-100
"""Smaller factors count as 0, because PostgreSQL also raises an error on underflow."""


def to_sql(value: Operand) -> Sql:
    if isinstance(value, exp.Expr):
        return value
    if value is None or math.isnan(value):
        return exp.Null()
    if isinstance(value, int):
        text = str(abs(value))
    else:
        # Without an exponent, MySQL and DuckDB read a literal as DECIMAL.
        text = repr(abs(math.nextafter(value, 0) if math.isinf(value) else float(value)))
        text = text if "e" in text else text.removesuffix(".0") + "e0"
    literal = exp.Literal(this=text, is_string=False)
    return exp.Neg(this=literal) if value < 0 else literal


def parenthesize(value: Operand) -> Sql:
    node = to_sql(value)
    return exp.Paren(this=node) if isinstance(node, (exp.Binary, exp.Predicate, exp.Not, exp.Neg)) else node


@cache
def _parse_template(template: str, dialect: str | None) -> Sql:
    tree = sqlglot.parse_one(template, dialect)
    for division in tree.find_all(exp.Div):
        division.set("typed", True)  # the operands are floating-point already, so no cast is generated
    return tree


def fill_template(template: str, dialect: str | None = None, /, **operands: Operand) -> Sql:
    """Return the SQL `template` with each column that is named in `operands` replaced by that operand."""
    tree = exp.Paren(this=_parse_template(template, dialect).copy())
    for column in [column for column in tree.find_all(exp.Column) if column.name in operands]:
        is_operator = isinstance(column.parent, (exp.Binary, exp.Predicate, exp.Unary))
        column.replace((parenthesize if is_operator else to_sql)(operands[column.name]))
    return to_sql(tree.this)


def make_binary(operator: type[exp.Binary], left: Operand, right: Operand) -> Sql:
    return operator(this=parenthesize(left), expression=parenthesize(right))


def make_chain(operator: type[exp.Binary], operands: Iterable[Operand]) -> Sql:
    """Apply `operator` to `operands` from left to right."""
    result, *others = map(parenthesize, operands)
    for operand in others:
        result = operator(this=result, expression=operand)
    return result


def make_call(name: str, *args: Operand) -> Sql:
    """Return a function call that sqlglot does not rewrite for the dialect."""
    return exp.Anonymous(this=name, expressions=[to_sql(arg) for arg in args])


def make_case(branches: Iterable[tuple[Operand, Operand]], default: Operand = None, subject: Sql | None = None) -> Sql:
    """Return a CASE of (condition, result) `branches`, or of (value, result) `branches` if `subject` is given."""
    ifs = [exp.If(this=to_sql(condition), true=to_sql(result)) for condition, result in branches]
    if not ifs:
        return to_sql(default)
    return exp.Case(this=subject, ifs=ifs, default=None if default is None else to_sql(default))


def cast_to_double(value: Operand) -> Sql:
    node = to_sql(value)
    if isinstance(node, exp.Cast) and node.to.this == exp.DataType.Type.DOUBLE:
        return node
    return exp.Cast(this=node, to=exp.DataType(this=exp.DataType.Type.DOUBLE))


def clamp_magnitude(variable: Sql, factor: float, limit: float = MAX_MAGNITUDE) -> Sql:
    """Return `variable`, limited so that its product with `factor` is 0 or between `MIN_MAGNITUDE` and `limit`."""
    factor = abs(float(factor)) or 1.0
    return fill_template(
        "CASE WHEN ABS(x) > high THEN SIGN(x) * high WHEN ABS(x) < low THEN 0 ELSE x END",
        x=variable,
        high=min(limit / factor, MAX_MAGNITUDE),
        low=max(MIN_MAGNITUDE / factor, 1e-300),
    )
