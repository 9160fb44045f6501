"""Split a text file into partitions that other threads or machines can read independently."""

import codecs
import gzip
import io
import re
import shutil
import tempfile
import zlib
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from flowtool import store
from flowtool.errors import FlowtoolError, LineError
from flowtool.io.deferred_file import LazilyOpenedFile
from flowtool.io.limits import BYTES_PER_CELL
from flowtool.io.text.chunk_reader import MAX_LINE_BYTES, TextChunk, is_gzipped, iter_file_chunks, iter_stream_chunks
from flowtool.language import tr
from flowtool.store import Placement
from flowtool.store.settings import format_byte_count
from flowtool.utils.parallel import ProgressCallback, ignore_progress

PARTITION_FIRST_LINE = 2
"""Each partition numbers its lines from here, since line 1 is special. The true offset is added later."""

_SAMPLE_BYTES = 1 << 18
_DISK_SPACE_FACTOR = 3
_LONE_CARRIAGE_RETURN = re.compile(rb"\r[^\n]")


@dataclass(frozen=True)
class ByteSizeEstimate:
    """The size of a text file and of its table, extrapolated from the start of the file."""

    text_bytes: float
    table_bytes: float
    is_splittable: bool
    """Whether reading can start at any line feed."""
    column_count: int = 1

    @classmethod
    def from_file(cls, path: Path, encoding: str) -> ByteSizeEstimate:
        size, sample = path.stat().st_size, b""
        # Errors in the file or the encoding are reported later, by the reader.
        with path.open("rb") as file, suppress(EOFError, zlib.error, gzip.BadGzipFile, LookupError, ValueError):
            if is_gzipped(path):
                compressed = file.read(_SAMPLE_BYTES // 4)
                decompressor = zlib.decompressobj(zlib.MAX_WBITS | 16)
                sample = decompressor.decompress(compressed, _SAMPLE_BYTES * 4)
                size = (
                    size
                    * len(sample)
                    // max(1, len(compressed) - len(decompressor.unconsumed_tail + decompressor.unused_data))
                )
            else:
                sample = file.read(_SAMPLE_BYTES)
            sample_bytes = np.frombuffer(sample, np.uint8)  # numpy counts many times faster
            line_count, *separator_counts = (int(np.count_nonzero(sample_bytes == byte)) for byte in b"\n,;\t| ")
            cell_count = line_count * 2 + max(separator_counts)
            if not cell_count and b"\r" not in sample:  # a single cell cannot be split into blocks
                return cls(size, 0, False)
            is_splittable = (
                not is_gzipped(path) and not _LONE_CARRIAGE_RETURN.search(sample) and _is_ascii_compatible(encoding)
            )
            return cls(
                size,
                size * max(1, cell_count * BYTES_PER_CELL / max(1, len(sample))),
                is_splittable,
                cell_count // (line_count + 1),
            )
        return cls(size, size, False)


def _is_ascii_compatible(encoding: str) -> bool:
    return codecs.lookup(encoding).name.startswith(("utf-8", "cp", "iso8859", "ascii", "mac"))


@dataclass(frozen=True)
class TextPartition:
    """The lines that begin in `byte_range` of a file, or else a UTF-8 copy of some lines in `content`."""

    file: LazilyOpenedFile
    encoding: str = "utf-8"
    byte_range: range = range(0)
    content: NDArray[np.uint8] | None = None

    def iter_chunks(self) -> Generator[TextChunk]:
        content = self._read_bytes() if self.content is None else self.content.tobytes()
        return iter_stream_chunks(
            io.BytesIO(content),
            self.file.path.name,
            len(content),
            self.encoding,
            ignore_progress,
            line=PARTITION_FIRST_LINE,
        )

    def _read_bytes(self) -> bytes:
        with self.file.open() as file:
            start, stop = (
                _find_next_line_start(file, offset) for offset in (self.byte_range.start, self.byte_range.stop)
            )
            file.seek(start)
            return file.read(stop - start)


def _find_next_line_start(file: BinaryIO, offset: int) -> int:
    """Return the offset of the first line that begins at or after `offset`, skipping a byte-order mark."""
    file.seek(max(0, offset - 1))
    if offset == 0:
        return len(codecs.BOM_UTF8) * (file.read(3) == codecs.BOM_UTF8)
    if len(file.readline(MAX_LINE_BYTES)) == MAX_LINE_BYTES:
        raise LineError(
            PARTITION_FIRST_LINE,
            tr("a line from here on is over {maximum:,} bytes long.", maximum=MAX_LINE_BYTES),
        )
    return file.tell()


def partition_text_file(
    path: Path,
    encoding: str,
    estimate: ByteSizeEstimate,
    first_line: int,
    placement: Placement,
    progress_callback: ProgressCallback,
) -> Sequence[TextPartition]:
    """Split the file from `first_line` onward into at least one partition."""
    partition_bytes = max(1, int(placement.block_bytes * estimate.text_bytes / max(1, estimate.table_bytes)))
    deferred_file = LazilyOpenedFile.from_path(path)
    if not estimate.is_splittable:
        partitions = (
            TextPartition(deferred_file, content=np.frombuffer(content, np.uint8))
            for content in _iter_partition_contents(path, encoding, first_line, partition_bytes, progress_callback)
        )
        return (
            list(partitions)
            if placement.store is None
            else store.spill_to_disk(lambda partition: partition, partitions, progress_callback)
        )
    with path.open("rb") as file:
        line_number = 1
        while line_number < first_line and file.readline(MAX_LINE_BYTES):
            line_number += 1
        first_offset, size = file.tell(), deferred_file.size
    byte_ranges = [
        range(start, min(start + partition_bytes, size)) for start in range(first_offset, size, partition_bytes)
    ]
    return [TextPartition(deferred_file, encoding, byte_range) for byte_range in byte_ranges or [range(size, size)]]


def _iter_partition_contents(
    path: Path, encoding: str, first_line: int, partition_bytes: int, progress_callback: ProgressCallback
) -> Iterator[bytes]:
    """Yield whole lines from `first_line` onward, in groups of about `partition_bytes`."""
    pending = bytearray()
    with closing(iter_file_chunks(path, encoding, progress_callback, check_memory=False)) as stream:
        for chunk in stream:
            skip_count = max(0, first_line - chunk.first_line)
            pending += b"".join(chunk.raw.split(b"\n", skip_count)[skip_count:]) if skip_count else chunk.raw
            while len(pending) > partition_bytes:
                yield bytes(pending[: (end := pending.index(b"\n", partition_bytes) + 1)])
                del pending[:end]
    yield bytes(pending)


def require_disk_space(file_name: str, table_bytes: float) -> None:
    """Raise FlowtoolError unless the temporary directory has space for the table and those derived from it."""
    directory = tempfile.gettempdir()
    if (required_bytes := _DISK_SPACE_FACTOR * table_bytes) > (free_bytes := shutil.disk_usage(directory).free):
        raise FlowtoolError(
            tr(
                "Cannot load {name}: it would take about {size} in the temporary directory {directory}, which has "
                "{free} free. Free some space there, or name another directory in the environment variable TMPDIR.",
                name=file_name,
                size=format_byte_count(required_bytes),
                directory=directory,
                free=format_byte_count(free_bytes),
            )
        )


def shift_error_line(error: LineError, first_line: int) -> LineError:
    """Renumber `error` from a partition's lines to the file's, given the partition's `first_line`."""
    return LineError(error.line - PARTITION_FIRST_LINE + first_line, error.reason, error.fixes)
