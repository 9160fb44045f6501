from collections.abc import Sequence

from flowtool.charts import Chart
from flowtool.data import Table
from flowtool.language import tr
lazy from flowtool.engine import Context, File, FilePath, FlowContext, Info, Node, param
lazy from flowtool.model import Model
lazy from flowtool.report import REPORT_EXTENSIONS, TextOutput, write_report


class SaveReport(Node):
    """Write the segments, charts, scores and settings to a web page, an Excel workbook or a PDF when you press Run."""

    info = Info(
        "save-report",
        "Save Report",
        "Savers",
        "file-document-outline",
        ("html", "print", "pdf", "excel", "workbook", "hand in"),
    )

    path: FilePath = param(
        "",
        "File",
        "The extension decides the format.",
        names=File("Reports", REPORT_EXTENSIONS, written=True),
    )
    title: str = param("", "Title", "Empty takes the name of the flow or of the data.")
    ids: bool = param(
        False,
        "Show ids",
        "Shows the ids that name rows, such as each segment's typical member, and the values of unused columns.",
    )
    include_rows: bool = param(False, "Include rows", "Adds each table's rows to a workbook, on a sheet of their own.")

    def run(
        self,
        ctx: Context,
        data: Sequence[Table] = (),
        model: Sequence[Model] = (),
        chart: Sequence[Chart] = (),
        scores: Sequence[TextOutput] = (),
    ) -> None:
        flow, node_id = (ctx.flow, ctx.node_id) if isinstance(ctx, FlowContext) else (None, "")
        warnings = write_report(
            self.path,
            [*data, *scores, *model, *chart],
            title=self.title,
            flow=flow,
            node_id=node_id,
            show_ids=self.ids,
            include_rows=self.include_rows,
            progress_callback=ctx.tick,
        )
        for warning in warnings:
            ctx.warn(warning)
        ctx.note(tr("Wrote the report to {path}.", path=self.path))
