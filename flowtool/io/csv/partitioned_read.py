"""Read one or more delimited files in partitions, each parsed where its block is stored."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from flowtool import store
from flowtool.corrections import Correction
from flowtool.errors import LineError
from flowtool.io.csv.data_rows import DataRowReader, format_short_row_warnings
from flowtool.io.csv.layout import CsvLayout
from flowtool.io.csv.read import (
    add_detected_layout_to_result,
    find_skipped_lines,
    format_line_location,
    with_fallback_decimal,
)
from flowtool.io.csv.split import UnclosedQuoteError
from flowtool.io.discovery import require_same_columns
from flowtool.io.structure.raw_row import SAMPLE_ROW_COUNT, RawRow
from flowtool.io.text.chunk_reader import TextChunk
from flowtool.io.text.partitions import (
    PARTITION_FIRST_LINE,
    ByteSizeEstimate,
    TextPartition,
    partition_text_file,
    shift_error_line,
)
from flowtool.language import tr
from flowtool.parsing.file_decimals import FileBlocks
from flowtool.parsing.options import FileOptions, LoadResult, ParseOptions
from flowtool.parsing.table_builder import build_table_from_blocks, normalize_and_fill_names, normalize_column_names
from flowtool.parsing.untyped_block import BatchReader, UntypedBlock
from flowtool.store import Placement
from flowtool.utils.files import wrap_read_errors
from flowtool.utils.parallel import ProgressCallback


class _PartitionStatus(NamedTuple):
    line_count: int
    """Excludes the lines of an incomplete last row."""
    short_row_count: int
    first_short_line: int
    error: LineError | None


@dataclass
class _PartitionReader:
    """Reads one partition. Errors are deferred, since the partition may turn out to begin inside a quoted cell."""

    row_reader: DataRowReader
    partial_row: bytes = b""
    """The incomplete row at the end of the previous partition."""
    line_count: int = 0
    error: LineError | None = None

    def iter_batches(self, partition: TextPartition) -> Iterator[BatchReader]:
        try:
            yield from self.row_reader.iter_batches(self._iter_chunks(partition))
        except UnclosedQuoteError as error:
            self.error, self.line_count = error.with_traceback(None), self.line_count - error.partial_row.count(b"\n")

    def _iter_chunks(self, partition: TextPartition) -> Iterator[TextChunk]:
        self.line_count = line_offset = self.partial_row.count(b"\n")
        if self.partial_row:
            yield TextChunk.from_bytes(self.partial_row, PARTITION_FIRST_LINE, line_offset)
        try:
            for chunk in partition.iter_chunks():
                self.line_count += chunk.line_count
                yield replace(chunk, first_line=chunk.first_line + line_offset)
        except LineError as error:
            raise shift_error_line(error, PARTITION_FIRST_LINE + line_offset) from None
        if not self.line_count:
            yield TextChunk.from_bytes(b"\n", PARTITION_FIRST_LINE, 1)


def _parse_partition(
    parse_options: ParseOptions,
    partition: TextPartition,
    layout: CsvLayout,
    partial_row: bytes = b"",
    skipped_lines: Sequence[int] = (),
) -> UntypedBlock:
    reader = _PartitionReader(DataRowReader(layout, 0, skipped_lines), partial_row)
    try:
        return replace(
            UntypedBlock.from_batches(
                normalize_and_fill_names(layout.header.names), reader.iter_batches(partition), parse_options
            ),
            reader_state=reader,
        )
    except LineError as error:
        return UntypedBlock(0, [], [], replace(reader, error=error.with_traceback(None)))


def _reread_partition_batches(block: UntypedBlock, partition: TextPartition) -> Iterator[BatchReader]:
    return _PartitionReader(replace(block.reader_state.row_reader), block.reader_state.partial_row).iter_batches(
        partition
    )


def _get_partition_parse_status(block: UntypedBlock) -> _PartitionStatus:
    reader: _PartitionReader = block.reader_state
    return _PartitionStatus(
        reader.line_count, reader.row_reader.short_row_count, reader.row_reader.first_short_line, reader.error
    )


class _RowStructureState(NamedTuple):
    last_rows: list[RawRow]
    repeated_header_lines: list[int]
    partial_row: bytes


def _get_row_structure_state(block: UntypedBlock) -> _RowStructureState:
    reader: _PartitionReader = block.reader_state
    return _RowStructureState(reader.row_reader.last_rows, reader.row_reader.repeated_header_lines, reader.partial_row)


@dataclass
class _PartitionedLoader:
    """Parses the partitions of one or more files into a table. Each sequence has one entry per partition."""

    parse_options: ParseOptions
    placement: Placement
    progress_callback: ProgressCallback
    has_multiple_files: bool
    partitions: Sequence[TextPartition]
    layouts: list[CsvLayout]
    untyped_blocks: Sequence[UntypedBlock] = ()
    first_lines: list[int] = field(default_factory=list)

    def parse_partitions(self, first_data_lines: dict[Path, int]) -> None:
        """Parse all partitions in parallel, then reparse each one that begins inside a quoted cell."""
        parse_partition, progress_text = partial(_parse_partition, self.parse_options), tr("Reading the rows")
        self.untyped_blocks = store.derived(
            parse_partition,
            self.partitions,
            self.layouts,
            progress_callback=self.progress_callback,
            text=progress_text,
            into=self.placement.store,
        )
        line, partial_row = 0, b""
        for index, status in enumerate(
            store.each(_get_partition_parse_status, self.untyped_blocks, progress_callback=self.progress_callback)
        ):
            layout = self.layouts[index]
            self.first_lines.append(line := first_data_lines.pop(layout.path, line))
            if partial_row:
                self._reparse_partitions([index], [partial_row], [()])
                block = store.select_partitions(self.untyped_blocks, [index])
                (status,) = store.each(_get_partition_parse_status, block, progress_callback=self.progress_callback)
            is_last_in_file = index + 1 == len(self.layouts) or self.layouts[index + 1] is not layout
            partial_row = (
                status.error.partial_row
                if isinstance(status.error, UnclosedQuoteError) and not is_last_in_file
                else b""
            )
            if status.error and not partial_row:
                with wrap_read_errors(layout.path):
                    raise shift_error_line(status.error, line)
            line += status.line_count

    def _reparse_partitions(
        self, indices: Sequence[int], partial_rows: Sequence[bytes], skipped_lines: Sequence[Sequence[int]]
    ) -> None:
        """Replace the blocks at `indices`. The other arguments have one entry for each of them."""
        new_blocks = store.derived(
            partial(_parse_partition, self.parse_options),
            store.select_partitions(self.partitions, indices),
            [self.layouts[index] for index in indices],
            partial_rows,
            skipped_lines,
            progress_callback=self.progress_callback,
            into=self.placement.store,
        )
        count = len(self.untyped_blocks)
        new_positions = {index: position for position, index in enumerate(indices, count)}
        self.untyped_blocks = store.select_partitions(
            store.concatenate_partitions([self.untyped_blocks, new_blocks]),
            [new_positions.get(index, index) for index in range(count)],
        )

    def skip_non_data_rows(self, options: FileOptions) -> list[Correction]:
        """Find each file's totals, footer and repeated headers, and parse their partitions again without them."""
        states = store.each(_get_row_structure_state, self.untyped_blocks, progress_callback=self.progress_callback)
        corrections, skipped_lines = [], dict[int, list[int]]()
        for _, group in groupby(range(len(states)), lambda index: self.layouts[index].path):
            offsets = {index: self.first_lines[index] - PARTITION_FIRST_LINE for index in group}
            indices = list(offsets)
            last_rows = [RawRow(row.number + offsets[i], row.cells) for i in indices for row in states[i].last_rows]
            skipped = find_skipped_lines(
                layout := self.layouts[indices[0]],
                last_rows[-SAMPLE_ROW_COUNT:],
                [line + offsets[index] for index in indices for line in states[index].repeated_header_lines],
                options,
                partial(self._format_file_line, layout),
                self.progress_callback,
            )
            corrections += skipped.corrections
            for line in sorted(skipped.numbers):
                index = indices[bisect_right(indices, line, key=self.first_lines.__getitem__) - 1]
                skipped_lines.setdefault(index, []).append(line - offsets[index])
        if skipped_lines:
            partial_rows = [states[index].partial_row for index in skipped_lines]
            self._reparse_partitions(list(skipped_lines), partial_rows, list(skipped_lines.values()))
        return corrections

    def _format_file_line(self, layout: CsvLayout, line: int) -> str:
        if self.has_multiple_files:
            return tr("line {line} of {file}", line=line, file=layout.path.name)
        return format_line_location(line)

    def _format_line_location(self, index: int, line: int) -> str:
        return self._format_file_line(self.layouts[index], line + self.first_lines[index] - PARTITION_FIRST_LINE)

    def format_location(self, row: int) -> str:
        starts = store.get_row_offsets(self.untyped_blocks)
        index = bisect_right(starts, row) - 1
        local_row, block = row - starts[index], store.select_partitions(self.untyped_blocks, [index])
        (line,) = store.each(lambda untyped: untyped.reader_state.row_reader.get_line_number(local_row), block)
        return self._format_line_location(index, line)

    def _list_file_blocks(self) -> list[FileBlocks]:
        files, start = [], 0
        for _, group in groupby(self.layouts, lambda layout: layout.path):
            layouts = list(group)
            fallback_decimal = with_fallback_decimal(self.parse_options, layouts[0]).fallback_decimal
            files.append(FileBlocks(slice(start, start := start + len(layouts)), fallback_decimal))
        return files

    def build_table(self, name: str) -> LoadResult:
        names = self.layouts[0].header.names
        result = build_table_from_blocks(
            names,
            self.untyped_blocks,
            self.partitions,
            _reread_partition_batches,
            self.parse_options,
            name=name,
            format_location=self.format_location,
            progress_callback=self.progress_callback,
            files=self._list_file_blocks(),
        )
        statuses = store.each(
            _get_partition_parse_status, self.untyped_blocks, progress_callback=self.progress_callback
        )
        if with_short_rows := [(index, status) for index, status in enumerate(statuses) if status.short_row_count]:
            location = self._format_line_location(with_short_rows[0][0], with_short_rows[0][1].first_short_line)
            result.warnings += format_short_row_warnings(
                sum(status.short_row_count for _, status in with_short_rows), location
            )
        return result


def read_csv_partitioned(
    paths: list[Path],
    estimates: list[ByteSizeEstimate],
    name: str,
    parse_options: ParseOptions,
    placement: Placement,
    progress_callback: ProgressCallback,
    options: FileOptions,
) -> LoadResult:
    layouts, first_data_lines, partitions_by_file = [], {}, []
    for path, estimate in zip(paths, estimates, strict=True):
        with wrap_read_errors(path):
            layouts.append(layout := CsvLayout.detect(path, progress_callback, options, check_memory=False))
            first_data_lines[path] = layout.find_first_data_line(progress_callback)
            partitions_by_file.append(
                partition_text_file(
                    path, layout.encoding, estimate, first_data_lines[path], placement, progress_callback
                )
            )
    require_same_columns(paths, [normalize_column_names(layout.header.names) for layout in layouts])
    partition_layouts = [
        layout for layout, partitions in zip(layouts, partitions_by_file, strict=True) for _ in range(len(partitions))
    ]
    loader = _PartitionedLoader(
        with_fallback_decimal(parse_options, layouts[0]),
        placement,
        progress_callback,
        len(paths) > 1,
        store.concatenate_partitions(partitions_by_file),
        partition_layouts,
    )
    loader.parse_partitions(first_data_lines)
    corrections = loader.skip_non_data_rows(options)
    result = loader.build_table(name)
    result.corrections[:0] = corrections
    return add_detected_layout_to_result(result, layouts[0])
