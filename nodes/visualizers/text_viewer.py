from collections.abc import Sequence

from flowtool.charts import Chart
from flowtool.data import Table
from flowtool.engine import Context, Info, Node
lazy from flowtool.model import Model
lazy from flowtool.report import TextOutput, as_text, format_table_summary


class TextViewer(Node):
    """Show a report for each model, a summary of each table, and any scores that are wired to it."""

    info = Info("text-viewer", "Text Viewer", "Visualizers", "text-box-outline", ("TextViewer", "report"))

    def run(
        self,
        ctx: Context,
        data: Sequence[Table] = (),
        model: Sequence[Model] = (),
        scores: Sequence[TextOutput] = (),
        chart: Sequence[Chart] = (),
    ) -> TextOutput:
        def format_redacted(show_ids: bool) -> str:
            outputs = [*(item.redact() for item in model), *(item.redact(show_ids) for item in scores)]
            outputs += [item.redact(show_ids) for item in chart]
            return _join_texts(outputs, [format_table_summary(table, redact=True, show_ids=show_ids) for table in data])

        content = _join_texts([*model, *scores, *chart], list(map(format_table_summary, data)))
        return TextOutput(content, format_redacted=format_redacted)


def _join_texts(outputs: Sequence[object], summaries: Sequence[str]) -> str:
    return "\n\n\n".join(filter(None, [*map(as_text, outputs), *summaries]))
