"""The variables of a query. Each is computed once for a row, so that expressions stay small and shallow."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import batched
from typing import Literal

from sqlglot import exp

from flowtool.errors import FlowtoolError
from flowtool.exchange.sql.dialects import Dialect
from flowtool.exchange.sql.expressions import Operand, Sql, cast_to_double, fill_template, make_call, make_chain, to_sql
from flowtool.language import tr
from flowtool.utils.parallel import ProgressCallback

type VariableType = Literal["number", "code", "text"]

SOURCE_ALIAS = "source"
_MAX_CHAIN_LENGTH = 100
"""SQLite allows a depth of 1,000 and, before 3.48, 127 arguments. MySQL's depth is limited by its stack."""


@dataclass(frozen=True)
class Variable:
    name: str
    type: VariableType
    build_expression: Callable[[], Sql]

    @cached_property
    def expression(self) -> Sql:
        # PostgreSQL would give a CASE of literals the type NUMERIC.
        return cast_to_double(self.build_expression()) if self.type == "number" else self.build_expression()


class QueryBuilder:
    def __init__(self, dialect: Dialect, table: exp.Table, progress_callback: ProgressCallback) -> None:
        self.dialect, self.table, self.progress_callback = dialect, table, progress_callback
        self.variables: dict[str, Variable] = {}

    def define_variable(self, hint: str, value: Operand, variable_type: VariableType = "number") -> Sql:
        """Return a reference to a variable that holds `value`. Its name includes `hint`."""
        node = to_sql(value)
        if isinstance(node, exp.Column) and not node.table:
            return node
        return self.define_deferred_variable(hint, lambda: node, variable_type)

    def define_deferred_variable(self, hint: str, build: Callable[[], Sql], variable_type: VariableType) -> Sql:
        """Like `define_variable`, but call `build` only when the statement is assembled."""
        self.progress_callback()
        name = f"_{re.sub('[^a-z0-9]+', '_', hint.lower())[:24].strip('_')}_{len(self.variables) + 1}"
        self.variables[name] = Variable(name, variable_type, build)
        return exp.column(name)

    def fill_dialect_template(self, template: str, **operands: Operand) -> Sql:
        """Fill one of the templates of `dialect`."""
        return fill_template(template, self.dialect.name, **operands)

    def make_text_literal(self, text: str) -> Sql:
        if "\0" in text:
            raise make_unsupported_error(tr("text with a NUL character"))
        if self.dialect.name == "tsql":
            return exp.National(this=text)
        # Client programs drop a carriage return, and MySQL's reading of a backslash depends on sql_mode.
        has_control_characters = bool(re.search(r"[\x01-\x1f]", text))
        if self.dialect.name == "mysql":
            is_hex = has_control_characters or "\\" in text
            literal = exp.HexString(this=text.encode().hex()) if is_hex else exp.Literal.string(text)
            return exp.Introducer(this="_utf8mb4", expression=literal) if is_hex or not text.isascii() else literal
        if has_control_characters and len(text) == 1:
            return make_call("CHAR" if self.dialect.name == "sqlite" else "CHR", ord(text))
        return exp.Literal.string(text)

    def sum_terms(self, terms: Sequence[Operand]) -> Sql:
        """Add `terms` from left to right, as the kernels do, because rounding can decide a tie."""
        total: list[Sql] = []
        for chunk in batched(terms or [0.0], _MAX_CHAIN_LENGTH, strict=False):
            total = [make_chain(exp.Add, [*(self.define_variable("sum", node) for node in total), *chunk])]
        return total[0].unnest()

    def find_extreme(self, function_name: str, values: Sequence[Sql]) -> Sql:
        """Apply the dialect's `least` or `greatest` to `values`. The result is undefined if one is NULL."""
        while len(values) > 1:
            chunks = batched(values, _MAX_CHAIN_LENGTH, strict=False)
            values = [make_call(function_name, *chunk) if len(chunk) > 1 else chunk[0] for chunk in chunks]
        return values[0]


def make_unsupported_error(subject: str) -> FlowtoolError:
    return FlowtoolError(
        tr("SQL cannot express {subject}. Score the rows with Apply Model and Save to Database.", subject=subject)
    )
