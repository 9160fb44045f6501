from datetime import datetime

from flowtool.data import Table
from flowtool.engine import Context, FilePath, Inferred, Info, QueryText, param
from flowtool.io import sql
from flowtool.io.loader_options import RoleOverrides, TypeOverrides, make_roles_param, make_types_param
from flowtool.language import tr
from flowtool.utils.formatting import format_count
from nodes._database import DatabaseNode, make_connection_param
from nodes.loaders._base import report_messages_and_get_table


class SqlLoader(DatabaseNode):
    """Read a table, or the result of a query, from SQLite, PostgreSQL or MySQL."""

    info = Info(
        "sql-loader",
        "SQL Loader",
        "Loaders",
        "database-arrow-right-outline",
        ("DatabaseLoader", "database", "SQLite", "PostgreSQL", "MySQL", "MariaDB"),
    )

    connection: FilePath = make_connection_param(written=False)
    table: str = param("", "Table", names=Inferred(), only_if={"query": ""})
    query: QueryText = param("", "Query", "A SELECT statement. Leave it empty to read a whole table.")
    types: TypeOverrides = make_types_param()
    roles: RoleOverrides = make_roles_param()
    variables: dict[str, str] = param({}, "Variables", "The value of each ${name} in the query.", hidden=True)

    def make_request(self) -> sql.QueryRequest:
        options = {"types": self.types, "roles": self.roles}
        return sql.QueryRequest(self.connection, self.table, self.query, self.variables, options)

    def run(self, ctx: Context) -> Table:
        fetch_time = f"{datetime.now():%Y-%m-%d %H:%M:%S}"
        result = sql.read_query(self.make_request(), ctx.tick, ctx.available_values)
        ctx.note(tr("Fetched {rows} at {time}.", rows=format_count(len(result.table), "row"), time=fetch_time))
        return report_messages_and_get_table(ctx, result)

    def reads_database(self) -> bool:
        return True

    def get_caption(self) -> str:
        return self.format_caption(tr("query") if self.query.strip() else self.table)
