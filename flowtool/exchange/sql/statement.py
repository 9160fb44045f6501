"""Assemble the SELECT, in which each stage computes the variables that depend only on earlier stages.

The table's columns are unknown, so they pass through `source.*`, and no variable may become a column of the result.
"""

from collections.abc import Sequence

from sqlglot import exp

from flowtool.errors import FlowtoolError
from flowtool.exchange.sql.builder import SOURCE_ALIAS, QueryBuilder, Variable
from flowtool.exchange.sql.expressions import Sql, make_call
from flowtool.language import tr

MAX_TERM_COUNT = 20_000
"""The limit of centroid coordinates, and of tree nodes times classes. It keeps a statement to a few megabytes."""
_MAX_VARIABLE_COUNT = 1500
"""A select list has at most 1,664 entries in PostgreSQL, and 2,000 in SQLite."""
_COPY_COUNT = 100
_JSON_COLUMN_TYPES = {"number": "DOUBLE", "code": "INT", "text": "TEXT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin"}


def make_too_large_error() -> FlowtoolError:
    return FlowtoolError(
        tr("This model is too large for one SQL statement. Score the rows with Apply Model and Save to Database.")
    )


def _list_references(expression: Sql) -> set[str]:
    nodes = expression.walk(prune=lambda node: isinstance(node, exp.Subquery))  # a subquery has its own stages
    return {node.name for node in nodes if isinstance(node, exp.Column) and not node.table}


def _group_into_stages(builder: QueryBuilder, result: Sql) -> list[list[Variable]]:
    """Return the variables that `result` depends on, each in the earliest possible stage."""
    references: dict[str, set[str]] = {}
    pending = _list_references(result)
    while pending:
        builder.progress_callback()
        name = min(pending)  # a deferred variable can define others, so the order decides their names
        references[name] = _list_references(builder.variables[name].expression)
        pending = (pending | references[name]) - references.keys()
        if len(references) > _MAX_VARIABLE_COUNT:
            raise make_too_large_error()
    stages: list[list[Variable]] = []
    while references:
        names = [
            name for name in builder.variables if name in references and references.keys().isdisjoint(references[name])
        ]
        stages.append([builder.variables[name] for name in names])
        for name in names:
            del references[name]
    if len(stages) > builder.dialect.max_stage_count:
        raise make_too_large_error()
    return stages


def _make_alias(expression: Sql, name: str) -> Sql:
    return exp.Alias(this=expression, alias=exp.to_identifier(name))


def _make_table_alias(name: str) -> exp.TableAlias:
    return exp.TableAlias(this=exp.to_identifier(name))


def _make_select(expressions: Sequence[Sql], table: Sql | None = None) -> exp.Select:
    return exp.Select(expressions=list(expressions), from_=table and exp.From(this=table))


def _select_stage(stage: Sequence[Variable], previous: Sql | None = None) -> exp.Select:
    return _make_select([*[exp.Star()] * bool(previous), *(_make_alias(v.expression, v.name) for v in stage)], previous)


def _select_without_jit_cost(result: Sql, table: Sql | None) -> exp.Select:
    """Select `result` as the first of many copies, so that PostgreSQL's planner divides its cost by their number.

    The true cost would start JIT optimization from about 100,000 rows, which takes longer than scoring them.
    """
    copies = _make_select([_make_alias(result, "_result"), make_call("GENERATE_SERIES", 1, _COPY_COUNT)], table)
    subquery = exp.Subquery(this=copies, alias=_make_table_alias("_copies"))
    return _make_select([exp.column("_result")], subquery).limit(1, copy=False)


def _make_lateral_join(dialect_name: str, stage: Sequence[Variable], name: str) -> exp.Join:
    if dialect_name == "mysql":
        # MariaDB has no LATERAL, and JSON_TABLE is the only table that may refer to the current row.
        columns = ", ".join(f"{v.name} {_JSON_COLUMN_TYPES[v.type]} PATH '$[{i}]'" for i, v in enumerate(stage))
        array = make_call("JSON_ARRAY", *(variable.expression for variable in stage))
        table = make_call("JSON_TABLE", array, exp.Var(this=f"'$' COLUMNS ({columns})"))
        return exp.Join(this=exp.Table(this=table, alias=_make_table_alias(name)), kind="CROSS")
    subquery = exp.Subquery(this=_select_stage(stage))
    return exp.Join(this=exp.Lateral(this=subquery, alias=_make_table_alias(name), cross_apply=True))


def build_select(builder: QueryBuilder, result: Sql, result_name: str, columns: Sequence[Sql] | None) -> exp.Select:
    """Return the SELECT of `columns`, or of all the table's columns if it is None, and of `result`."""
    stages, dialect_name = _group_into_stages(builder, result), builder.dialect.name
    names = [f"_stage_{number}" for number in range(1, len(stages) + 1)]
    source, star, joins, ctes = builder.table.copy(), exp.Star(), [], []
    source.set("alias", _make_table_alias(SOURCE_ALIAS))
    if dialect_name in ("sqlite", "postgres"):
        # A correlated subquery. With lateral joins, PostgreSQL 15 counts each reference against its column limit.
        previous = None
        for stage, name in zip(stages, names, strict=True):
            # OFFSET prevents inlining, with which the expressions would grow exponentially.
            select = _select_stage(stage, previous).limit(1, copy=False).offset(0, copy=False)
            ctes.append(exp.CTE(this=select, alias=_make_table_alias(name)))
            previous = exp.table_(name)
        if ctes:
            is_postgres = dialect_name == "postgres"
            select = _select_without_jit_cost(result, previous) if is_postgres else _make_select([result], previous)
            select.set("with_", exp.With(expressions=ctes))
            result, ctes = exp.Subquery(this=select), []
    elif dialect_name in ("duckdb", "bigquery"):
        for stage, name in zip(stages, names, strict=True):
            ctes.append(exp.CTE(this=_select_stage(stage, source), alias=_make_table_alias(name)))
            source = exp.table_(name, alias=SOURCE_ALIAS)
        star.set("except_", [exp.column(variable.name) for stage in stages for variable in stage])
    else:
        joins = [_make_lateral_join(dialect_name, stage, name) for stage, name in zip(stages, names, strict=True)]
    if columns is None:
        columns = [exp.Column(this=star, table=exp.to_identifier(SOURCE_ALIAS))]
    select = _make_select([*columns, exp.Alias(this=result, alias=exp.to_identifier(result_name, quoted=True))], source)
    select.set("joins", joins)
    select.set("with_", exp.With(expressions=ctes) if ctes else None)
    return select
