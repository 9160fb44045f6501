"""Run single nodes for a data command, after validating its output paths."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain, combinations
from pathlib import Path
from typing import Any

from flowtool.cli.progress import ProgressLine
from flowtool.data import Table
from flowtool.engine import Context, Node, Result
from flowtool.engine.flow_file import is_flow_file
from flowtool.engine.write_policy import OUTPUT_AMONG_INPUTS_MESSAGE, OUTPUT_IS_FLOW_MESSAGE
from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.parsing.options import LoadResult
from flowtool.utils.file_patterns import expand_path, would_pattern_include_file
from flowtool.utils.files import is_same_file
lazy from flowtool.io import (
    READABLE_EXTENSIONS,
    WRITABLE_EXTENSIONS,
    detect_format,
    read_path,
    require_writable_extension,
)


class NodeRunnerWithProgress:
    def __init__(self, progress: ProgressLine) -> None:
        self.progress = progress

    def print_messages_and_get_table(self, loaded: LoadResult) -> Table:
        self.progress.finish(
            Result(notes=tuple(loaded.notes), warnings=tuple(loaded.warnings), corrections=tuple(loaded.corrections))
        )
        return loaded.table

    def load(self, path: Path, options: Mapping[str, Any]) -> Table:
        return self.print_messages_and_get_table(read_path(path, detect_format(path), options, self.progress))

    def run(self, node: Node, /, **inputs: object) -> Result:
        port_values = {
            name: [value] if node.inputs[name].many and not isinstance(value, list) else value
            for name, value in inputs.items()
        }
        result = node.execute(Context(self.progress), port_values)
        self.progress.finish(result)
        return result


@contextmanager
def validate_outputs_and_open_runner(
    input_paths: Sequence[Path], output_paths: Mapping[str, Path]
) -> Iterator[NodeRunnerWithProgress]:
    """Validate `output_paths`, a path for each saver type, before any work, and yield the runner."""
    if "save-data" in output_paths:
        require_writable_extension(output_paths["save-data"])
    extensions = tuple(chain.from_iterable(READABLE_EXTENSIONS.values()))
    sources = [file for path in input_paths for file in expand_path(path, extensions) or [path]]
    for output_path in output_paths.values():
        if any(is_same_file(output_path, source) for source in sources):
            raise FlowtoolError(
                tr("Will not write over {file}, the file being read. Choose another name.", file=output_path.name)
            )
        if is_flow_file(output_path):
            raise FlowtoolError(tr(OUTPUT_IS_FLOW_MESSAGE, file=output_path.name))
        if any(would_pattern_include_file(path, output_path, WRITABLE_EXTENSIONS) for path in input_paths):
            raise FlowtoolError(tr(OUTPUT_AMONG_INPUTS_MESSAGE, file=output_path.name))
    for first, second in combinations(output_paths.values(), 2):
        if is_same_file(first, second):
            raise FlowtoolError(tr("Two results would be written to {file}. Choose another name.", file=first.name))
    progress = ProgressLine(input_paths[0].name)
    try:
        yield NodeRunnerWithProgress(progress)
    finally:
        progress.finish()
