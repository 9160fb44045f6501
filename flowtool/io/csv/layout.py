"""Detect the separator and the header from the start of a file."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from flowtool.errors import LineError
from flowtool.io.csv.separator import detect_separator, parse_separator
from flowtool.io.csv.split import CELL_COUNT, LINE_NUMBER, MAX_LINE_NUMBER, FastTokenizerRows, ScannedRows, split_rows
from flowtool.io.structure.header import DetectedHeader, detect_header, get_header_sample_row_count
from flowtool.io.structure.raw_row import RawRow
from flowtool.io.text.chunk_reader import TextChunk, iter_file_chunks, make_encoding_error
from flowtool.io.web_page import reject_web_page
from flowtool.language import tr
from flowtool.parsing.options import FileOptions, QuoteStyle
from flowtool.utils.parallel import ProgressCallback


@dataclass(frozen=True)
class CsvLayout:
    """The encoding, separator and header of a delimited file."""

    path: Path
    encoding: str
    separator: str
    quotes: QuoteStyle
    header: DetectedHeader

    @classmethod
    def detect(
        cls,
        path: Path,
        progress_callback: ProgressCallback,
        options: FileOptions,
        check_memory: bool = True,
    ) -> CsvLayout:
        encoding, separator = options.encoding, options.separator
        with closing(iter_file_chunks(path, encoding, progress_callback, check_memory)) as stream:
            first_chunk = next(stream, TextChunk.from_bytes(b"\n", 1, 1))
            if b"\0" in first_chunk.raw[:200].partition(b"\n")[0]:
                raise make_encoding_error(1, encoding)
            reject_web_page(path, first_chunk.raw)
            separator = detect_separator(first_chunk.content) if separator == "auto" else parse_separator(separator)
            return cls(
                path,
                encoding,
                separator,
                options.quotes,
                _detect_header_from_chunks(
                    split_rows(chain([first_chunk], stream), separator, options.quotes), options
                ),
            )

    def find_first_data_line(self, progress_callback: ProgressCallback) -> int:
        """Return the line number of the first data row. A quoted header can span several lines."""
        with closing(iter_file_chunks(self.path, self.encoding, progress_callback, check_memory=False)) as stream:
            for scanned in split_rows(stream, self.separator, self.quotes):
                assert isinstance(scanned, ScannedRows)
                if len(row_info := scanned.select_lines(self.header.first_data_row, MAX_LINE_NUMBER).row_info):
                    return int(row_info[0, LINE_NUMBER])
        return MAX_LINE_NUMBER


def _detect_header_from_chunks(
    scanned_chunks: Iterator[ScannedRows | FastTokenizerRows], options: FileOptions
) -> DetectedHeader:
    header_row = options.header_row
    sample_rows: list[RawRow] = []
    for scanned in scanned_chunks:
        assert isinstance(scanned, ScannedRows)
        scanned = scanned.select_lines(header_row or 0, MAX_LINE_NUMBER)
        sample_size = get_header_sample_row_count(
            int(scanned.row_info[: get_header_sample_row_count(1), CELL_COUNT].max(initial=1))
        )
        sample_rows += map(scanned.get_row, range(min(len(scanned.row_info), sample_size - len(sample_rows))))
        if len(sample_rows) >= sample_size:
            break
    if not sample_rows and not header_row:
        raise LineError(1, tr("the file is empty."))
    return detect_header(sample_rows, options)
