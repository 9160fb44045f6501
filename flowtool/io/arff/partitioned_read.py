"""Read one or more ARFF files in partitions, each parsed where its block is stored."""

from collections.abc import Collection
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path

from flowtool import store
from flowtool.errors import LineError
from flowtool.io.arff import tokenizer_kernels
from flowtool.io.arff.header import ArffHeader, read_header
from flowtool.io.arff.read import concatenate_parsed_chunks, estimate_max_rows, parse_rows
from flowtool.io.arff.roles import apply_saved_or_inferred_roles
from flowtool.io.discovery import require_same_columns
from flowtool.io.limits import TableSizeGuard
from flowtool.io.schema_unification import TypedBlock, merge_typed_blocks
from flowtool.io.text.chunk_reader import TextChunk, iter_file_chunks
from flowtool.io.text.partitions import (
    PARTITION_FIRST_LINE,
    ByteSizeEstimate,
    TextPartition,
    partition_text_file,
    shift_error_line,
)
from flowtool.language import tr
from flowtool.parsing.options import LoadResult
from flowtool.store import Placement
from flowtool.utils.files import wrap_read_errors
from flowtool.utils.parallel import ProgressCallback


@dataclass(frozen=True)
class _ParsedPartition(TypedBlock):
    line_count: int = 0
    error: LineError | None = None
    """Deferred until the line counts of the earlier partitions are known."""


def _parse_partition(partition: TextPartition, header: ArffHeader) -> _ParsedPartition:
    columns, line_count, parsed_chunks = list(header.columns.values()), 0, []
    size_guard = TableSizeGuard(partition.file.path.name, len(columns))
    try:
        for chunk in partition.iter_chunks():
            size_guard.add_rows(estimate_max_rows(chunk, len(columns)), chunk.fraction_read)
            parsed_chunks.append(parse_rows(header, chunk))
            line_count += chunk.line_count
    except LineError as error:
        return _ParsedPartition(0, {}, error=error.with_traceback(None))
    block = TypedBlock.from_columns(
        columns,
        *concatenate_parsed_chunks(
            parsed_chunks or [parse_rows(header, TextChunk.from_bytes(b"\n", PARTITION_FIRST_LINE, 1))]
        ),
    )
    zone_names = dict.fromkeys(header.zoned_names, "")
    return _ParsedPartition(block.row_count, block.column_values, block.weights, zone_names, line_count=line_count)


def _read_file_header(
    path: Path, encoding: str, progress_callback: ProgressCallback, text_columns: Collection[str]
) -> tuple[ArffHeader, int, bytes]:
    """Return the header, the number of the first data line, and the content of the first chunk."""
    with closing(iter_file_chunks(path, encoding, progress_callback, check_memory=False)) as stream:
        first_chunks = list(islice(stream, 1))
        header, remaining_tokens, _ = read_header(chain(first_chunks, stream), text_columns)
    if remaining_tokens.token_types[0] != tokenizer_kernels.END_OF_LINE:
        raise LineError(remaining_tokens.first_line, tr("the first row must go on the line after @data."))
    return header, remaining_tokens.first_line + 1, first_chunks[0].content


def read_arff_partitioned(
    paths: list[Path],
    estimates: list[ByteSizeEstimate],
    name: str,
    placement: Placement,
    progress_callback: ProgressCallback,
    encoding: str,
    text_columns: Collection[str],
) -> LoadResult:
    headers: list[ArffHeader] = []
    first_lines, partitions_by_file, file_start = [], [], b""
    for path, estimate in zip(paths, estimates, strict=True):
        with wrap_read_errors(path):
            header, line, content = _read_file_header(path, encoding, progress_callback, text_columns)
            partitions_by_file.append(partition_text_file(path, encoding, estimate, line, placement, progress_callback))
        headers.append(header)
        first_lines.append(line)
        file_start = file_start or content
    require_same_columns(paths, [list(header.columns) for header in headers])
    partition_headers = [
        header for header, partitions in zip(headers, partitions_by_file, strict=True) for _ in range(len(partitions))
    ]
    typed_blocks = store.derived(
        _parse_partition,
        store.concatenate_partitions(partitions_by_file),
        partition_headers,
        progress_callback=progress_callback,
        text=tr("Reading the rows"),
        into=placement.store,
    )
    outcomes = iter(
        store.each(lambda block: (block.line_count, block.error), typed_blocks, progress_callback=progress_callback)
    )
    for path, line, partitions in zip(paths, first_lines, partitions_by_file, strict=True):
        for line_count, error in islice(outcomes, len(partitions)):
            if error:
                with wrap_read_errors(path):
                    raise shift_error_line(error, line)
            line += line_count
    declared_types = {column.name: column.type for column in headers[0].columns.values()}
    result = merge_typed_blocks(typed_blocks, declared_types, headers[0].relation or name, progress_callback)
    return replace(result, table=apply_saved_or_inferred_roles(result.table, file_start))
