"""Write a report in the format of its file's extension."""

from collections.abc import Sequence

from flowtool.engine import FlowGraph
from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.utils.files import StrPath, make_absolute, write_atomically
from flowtool.utils.parallel import ProgressCallback, ignore_progress
lazy from flowtool.charts.indicator_mask import IndicatorMask
lazy from flowtool.report.assembly import assemble_report
lazy from flowtool.report.contents import ReportContents
lazy from flowtool.report.html.page import write_html
lazy from flowtool.report.pdf.pages import write_pdf
lazy from flowtool.report.workbook.sheets import write_workbook

REPORT_EXTENSIONS = ".html", ".xlsx", ".pdf", ".htm"


def _get_report_extension(path: StrPath) -> str:
    """Return the extension of the format that `path` names. Raise FlowtoolError if there is none."""
    path = make_absolute(path)
    if (extension := path.suffix.lower()) not in REPORT_EXTENSIONS:
        raise FlowtoolError(tr("Cannot save {name}: a report's name must end in .html, .xlsx or .pdf.", name=path.name))
    return ".html" if extension == ".htm" else extension


def write_report(
    path: StrPath,
    outputs: Sequence[object],
    *,
    title: str = "",
    flow: FlowGraph | None = None,
    node_id: str = "",
    show_ids: bool = False,
    include_rows: bool = False,
    progress_callback: ProgressCallback = ignore_progress,
) -> list[str]:
    """Write the report of `outputs` to `path`, and return warnings about any content that was omitted.

    With `node_id`, only the settings of its upstream nodes are listed. Rare labels are always hidden, and so are ids
    and the values of unused columns without `show_ids`.
    """
    extension = _get_report_extension(path)
    contents = ReportContents(extension, show_ids, IndicatorMask.from_outputs(outputs, show_ids), progress_callback)
    if include_rows and extension != ".xlsx":
        contents.warnings.append(tr("Only a workbook can include the rows. Save the report as .xlsx."))
    report = assemble_report(outputs, contents, title, flow, node_id, include_rows and extension == ".xlsx")
    progress_callback(0.9, tr("Writing"))
    with write_atomically(make_absolute(path)) as file:
        if extension == ".xlsx":
            write_workbook(report, file, progress_callback)
        elif extension == ".pdf":
            contents.warnings += write_pdf(report, file, progress_callback)
        else:
            write_html(report, file)
    return contents.warnings
