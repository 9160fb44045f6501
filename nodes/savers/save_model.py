from pathlib import Path

from flowtool import exchange
from flowtool.engine import Context, File, FilePath, Info, Node, param
from flowtool.exchange.sql.dialects import DIALECTS, DialectName
from flowtool.language import tr
lazy from flowtool.model import Model


class SaveModel(Node):
    """Write the model, with its preprocessing steps and segment names, as JSON or a SQL query when you press Run."""

    info = Info("save-model", "Save Model", "Savers", "content-save-cog-outline", ("SerializedModelSaver",))

    path: FilePath = param("", "File", names=File("Model files", (".json", ".sql"), written=True))
    include_rows: bool = param(
        False,
        "Include training rows",
        "Required for a model that predicts from its training rows. Anyone with the file can read their values.",
    )
    dialect: DialectName = param(
        "sqlite",
        "Dialect",
        "For a .sql file: the database that runs the query.",
        options={name: dialect.title for name, dialect in DIALECTS.items()},
    )
    table: str = param("", "Table", "For a .sql file: the table whose rows the query scores.")
    column: str = param("", "Result column", "For a .sql file: a name instead of cluster or prediction.", advanced=True)

    def run(self, ctx: Context, model: Model) -> None:
        if Path(self.path).suffix.lower() == ".sql":
            exchange.write_sql(
                model, self.path, dialect=self.dialect, table=self.table, column=self.column, progress_callback=ctx.tick
            )
        else:
            model.save(self.path, include_rows=self.include_rows)
        ctx.note(tr("Wrote the model to {path}.", path=self.path))
