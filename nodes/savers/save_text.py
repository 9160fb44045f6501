from collections.abc import Sequence
from pathlib import Path

from flowtool.charts import Chart
from flowtool.data import Table
from flowtool.engine import Context, File, FilePath, Info, Node, param
from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.utils.files import wrap_read_errors, write_atomically
lazy from flowtool.model import Model
lazy from flowtool.report import TextOutput, as_text, format_table_summary

_SEPARATOR = "\n\n\n"


class SaveText(Node):
    """Write scores, and the text of models and rules, to a text file when you press Run."""

    info = Info("save-text", "Save Text", "Savers", "note-text-outline", ("TextSaver", "export"))

    path: FilePath = param("", "File", names=File("Text files", (".txt",), written=True))
    append: bool = param(False, "Append", "Add to the end of the file instead of replacing it.")

    def run(
        self,
        ctx: Context,
        text: Sequence[TextOutput] = (),
        model: Sequence[Model] = (),
        chart: Sequence[Chart] = (),
        data: Sequence[Table] = (),
    ) -> None:
        texts = [*map(as_text, [*model, *chart, *text]), *map(format_table_summary, data)]
        content = _SEPARATOR.join(filter(None, texts))
        if not content:
            raise FlowtoolError(tr("The inputs have no text to save. Use Save Chart for a picture."))
        path, existing = Path(self.path), b""
        if self.append and path.is_file():
            with wrap_read_errors(path):
                existing = path.read_bytes()
        with write_atomically(path) as file:
            file.write(existing + b"\n\n" * bool(existing) + f"{content}\n".encode(errors="replace"))
        ctx.note(tr("Wrote the text to {path}.", path=self.path))
