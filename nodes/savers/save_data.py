from pathlib import Path

from flowtool import prep
from flowtool.data import Table
from flowtool.engine import Context, File, FilePath, Info, Node, param
from flowtool.language import tr
from flowtool.parsing.options import CsvSeparator
from flowtool.utils.formatting import format_count
lazy from flowtool.io import WRITABLE_EXTENSIONS, detect_format, save


class SaveData(Node):
    """Write the table to a CSV, Excel, ARFF or Parquet file when you press Run."""

    info = Info("save-data", "Save Data", "Savers", "content-save-outline", ("ArffSaver", "CSVSaver", "export"))

    path: FilePath = param(
        "",
        "File",
        "The extension decides the format.",
        names=File("Data files", WRITABLE_EXTENSIONS, written=True),
    )

    decimals: int | None = param(None, "Maximum decimals", "Empty keeps every digit.", ge=0, le=15, advanced=True)
    separator: CsvSeparator = param(
        ",",
        "Separator",
        "For a CSV file.",
        options={",": "Comma", ";": "Semicolon", "\t": "Tab", "|": "Bar"},
        advanced=True,
    )

    def run(self, ctx: Context, data: Table) -> None:
        output_table = data if self.decimals is None else prep.round_numeric_columns(data, self.decimals, ctx.tick)
        save(output_table, self.path, separator=self.separator, progress_callback=ctx.tick)
        ctx.note(tr("Wrote {rows} to {path}.", rows=format_count(len(data), "row"), path=self.path))
        if data.is_weighted and detect_format(Path(self.path)) in ("csv", "excel"):
            ctx.warn(tr("CSV and Excel cannot hold the row weights. Save as ARFF or Parquet to keep them."))
