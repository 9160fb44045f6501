"""Read a delimited text file into memory."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from flowtool.io.csv.data_rows import DataRowReader, format_short_row_warnings
from flowtool.io.csv.layout import CsvLayout
from flowtool.io.structure.raw_row import RawRow
from flowtool.io.structure.skipped_rows import SkippedRows, find_skipped_rows
from flowtool.io.structure.total_scan import NumberedBatch
from flowtool.io.text.chunk_reader import iter_file_chunks, strip_gzip_suffix
from flowtool.language import tr
from flowtool.parsing.options import FileOptions, LoadResult, ParseOptions
from flowtool.parsing.table_builder import build_table_from_blocks, normalize_and_fill_names
from flowtool.parsing.untyped_block import BatchReader, UntypedBlock
from flowtool.utils.parallel import ProgressCallback


def read_csv(
    path: Path, parse_options: ParseOptions, progress_callback: ProgressCallback, options: FileOptions
) -> LoadResult:
    """Read `path` as a single block."""
    layout = CsvLayout.detect(path, progress_callback, options)
    reader, parse_options = (
        DataRowReader(layout, layout.header.first_data_row),
        with_fallback_decimal(parse_options, layout),
    )

    def iter_batches(*_: object) -> Generator[BatchReader]:
        with closing(iter_file_chunks(path, layout.encoding, progress_callback)) as stream:
            yield from reader.iter_batches(stream)

    def parse_rows() -> list[UntypedBlock]:
        names = normalize_and_fill_names(layout.header.names)
        return [UntypedBlock.from_batches(names, iter_batches(), parse_options, progress_callback)]

    untyped_blocks = parse_rows()
    skipped = find_skipped_lines(
        layout, reader.last_rows, reader.repeated_header_lines, options, format_line_location, progress_callback
    )
    if skipped.numbers:
        untyped_blocks.clear()
        reader.skipped_lines = sorted(skipped.numbers)
        untyped_blocks = parse_rows()
    result = build_table_from_blocks(
        layout.header.names,
        untyped_blocks,
        [None],
        iter_batches,
        parse_options,
        name=strip_gzip_suffix(path).stem,
        format_location=lambda row: format_line_location(reader.get_line_number(row)),
        progress_callback=progress_callback,
    )
    result.corrections[:0] = skipped.corrections
    result.warnings += format_short_row_warnings(reader.short_row_count, format_line_location(reader.first_short_line))
    return add_detected_layout_to_result(result, layout)


def format_line_location(line: int) -> str:
    return tr("line {line}", line=line)


def find_skipped_lines(
    layout: CsvLayout,
    last_rows: Sequence[RawRow],
    repeated_header_lines: Sequence[int],
    options: FileOptions,
    format_location: Callable[[int], str],
    progress_callback: ProgressCallback,
) -> SkippedRows:
    """Find the lines of a file that are not data. If there may be totals, the file is streamed to verify them."""

    def iter_batches(skipped_lines: set[int]) -> Generator[NumberedBatch]:
        reader = DataRowReader(layout, layout.header.first_data_row, sorted(skipped_lines), checks_memory=False)
        with closing(iter_file_chunks(layout.path, layout.encoding, progress_callback, check_memory=False)) as stream:
            for batch in reader.iter_batches(stream):
                if len(batch.line_numbers):
                    yield np.asarray(batch.line_numbers, np.int64), batch

    return find_skipped_rows(
        layout.header,
        last_rows,
        sorted(repeated_header_lines),
        options,
        iter_batches,
        format_location,
        progress_callback,
    )


def with_fallback_decimal(parse_options: ParseOptions, layout: CsvLayout) -> ParseOptions:
    """Make the comma the fallback decimal separator for a semicolon-separated file, and otherwise the point."""
    return replace(parse_options, fallback_decimal="comma" if layout.separator == ";" else "point")


def add_detected_layout_to_result(result: LoadResult, layout: CsvLayout) -> LoadResult:
    result.inferred_options["separator"] = layout.separator
    layout.header.add_header_info_to_result(result)
    return result
