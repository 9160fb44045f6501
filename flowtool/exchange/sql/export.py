"""The public functions of the SQL export."""

from datetime import date

from sqlglot import exp

from flowtool import prep
from flowtool.data import CLUSTER_COLUMN
from flowtool.errors import FlowtoolError
from flowtool.exchange.sql.builder import SOURCE_ALIAS, QueryBuilder, make_unsupported_error
from flowtool.exchange.sql.clustering import translate_clustering
from flowtool.exchange.sql.dialects import DIALECTS
from flowtool.exchange.sql.expressions import Sql
from flowtool.exchange.sql.inputs import make_id_error
from flowtool.exchange.sql.statement import build_select
from flowtool.exchange.sql.steps import translate_pipeline
from flowtool.exchange.sql.supervised import translate_supervised
from flowtool.io import sql
from flowtool.language import mark_translatable, tr
from flowtool.model import ClusteringModel, Model, SupervisedModel
from flowtool.model.reference_dates import parse_as_of_date
from flowtool.model.supervised.model import PREDICTION_COLUMN
from flowtool.utils.files import StrPath, make_absolute, write_atomically
from flowtool.utils.formatting import format_name_list, quote_value
from flowtool.utils.parallel import ProgressCallback, ignore_progress
from flowtool.utils.setting_names import format_setting


def format_sql(
    model: Model,
    *,
    dialect: str,
    table: str,
    column: str = "",
    as_of: date | str | None = None,
    connection: str = "",
    progress_callback: ProgressCallback = ignore_progress,
) -> str:
    """Return a SELECT of the columns of `table` and of the result of `model.apply` for each of its rows.

    `column` names the result instead of `cluster` or `prediction`. `as_of` fixes the reference dates of formulas.
    With `connection`, the columns of `table` are read from that database, so that an earlier result is renamed.
    """
    if dialect not in DIALECTS:
        message = tr(
            "{setting} cannot be {value}. Choose one of {names}.",
            setting=format_setting("dialect", mark_translatable("Dialect")),
            value=quote_value(dialect),
            names=format_name_list([*DIALECTS], len(DIALECTS)),
        )
        raise FlowtoolError(message)
    if not isinstance(model, (ClusteringModel, SupervisedModel)):
        raise make_unsupported_error(tr("the model {name}", name=type(model).__name__))
    if id_column := next(filter(model.holds_ids, model.feature_columns), None):
        raise make_id_error(id_column.name)
    builder = QueryBuilder(DIALECTS[dialect], _parse_table_name(table, dialect), progress_callback)
    features = translate_pipeline(builder, model, parse_as_of_date(as_of) if isinstance(as_of, str) else as_of)
    if isinstance(model, ClusteringModel):
        result, column = translate_clustering(builder, model, features), column or CLUSTER_COLUMN
    else:
        result, column = translate_supervised(builder, model, features), column or PREDICTION_COLUMN
    names = sql.list_columns(connection, table, progress_callback) if connection else [c.name for c in model.inputs]
    select = build_select(builder, result, column, _list_source_columns(names, column))
    if model.group_keys or model.aggregations:
        select.add_comments(
            [tr("The table must hold rows that are aggregated like the training rows, not transactions.")]
        )
    return select.sql(dialect, pretty=True, max_text_width=120)


def write_sql(
    model: Model,
    path: StrPath,
    *,
    dialect: str,
    table: str,
    column: str = "",
    as_of: date | str | None = None,
    connection: str = "",
    progress_callback: ProgressCallback = ignore_progress,
) -> None:
    """Write the result of `format_sql` to `path`, in UTF-8."""
    text = format_sql(
        model,
        dialect=dialect,
        table=table,
        column=column,
        as_of=as_of,
        connection=connection,
        progress_callback=progress_callback,
    )
    with write_atomically(make_absolute(path)) as file:
        file.write(f"{text}\n".encode())


def _parse_table_name(name: str, dialect: str) -> exp.Table:
    """Return the table `name`, which except in SQLite may start with its schema and catalog."""
    parts = [name] if dialect == "sqlite" else name.split(".", 2)
    if not all(part.strip() for part in parts):
        raise FlowtoolError(
            tr("Set {setting} to the table to score.", setting=format_setting("table", mark_translatable("Table")))
        )
    identifiers = [exp.to_identifier(part, quoted=True) for part in reversed(parts)]
    return exp.Table(**dict(zip(("this", "db", "catalog"), identifiers, strict=False)))


def _list_source_columns(names: list[str], result_name: str) -> list[Sql] | None:
    """Return None for all columns, unless `names` has `result_name`, which is then renamed as in `apply`."""
    if result_name.casefold() not in map(str.casefold, names):
        return None
    (backup_name,) = prep.make_unique_names([f"previous_{result_name}"], names)
    columns = [exp.column(exp.to_identifier(name, quoted=True), SOURCE_ALIAS) for name in names]
    return [c.as_(backup_name, quoted=True) if c.name.casefold() == result_name.casefold() else c for c in columns]
