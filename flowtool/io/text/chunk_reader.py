"""Read a text file, optionally gzipped, as UTF-8 chunks of whole lines."""

import codecs
import gzip
import io
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from flowtool.errors import Fix, FlowtoolError, LineError
from flowtool.io.limits import check_memory_limit
from flowtool.io.text.fast_tokenizer import PADDING, pad_buffer, pad_in_place, strip_padding
from flowtool.io.text.line_scan import scan_lines
from flowtool.language import tr
from flowtool.parsing.options import format_loader_setting_name
from flowtool.utils.allocation import allocate_array
from flowtool.utils.formatting import quote_value
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import ByteArray

CHUNK_SIZE = 1 << 21
_MIN_CHUNK_LINES, _MAX_CHUNK_GROWTH = 2048, 8
"""Chunks of long lines or of a long file exceed `CHUNK_SIZE`, because each column has a fixed cost per chunk."""
MAX_LINE_BYTES = 1 << 26
_MIN_BYTES_TO_EXTRAPOLATE = 1 << 25
_LINE_SEARCH_BYTES = 1 << 14


@dataclass(frozen=True)
class TextChunk:
    buffer: ByteArray
    """UTF-8 lines, each ending in LF or CRLF, followed by the fast tokenizer's padding."""
    first_line: int
    line_count: int
    fraction_read: float
    """The fraction of the file that has been read, including this chunk."""

    @classmethod
    def from_bytes(cls, raw: bytes, first_line: int, line_count: int) -> TextChunk:
        return cls(pad_buffer(raw), first_line, line_count, 1.0)

    def count_byte(self, character: str) -> int:
        return int(np.count_nonzero(strip_padding(self.buffer) == ord(character)))

    @property
    def raw(self) -> bytes:
        """A copy of the lines."""
        return strip_padding(self.buffer).tobytes()

    @property
    def content(self) -> bytes:
        """`raw` without carriage returns."""
        return self.raw.replace(b"\r", b"")


def is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def strip_gzip_suffix(path: Path) -> Path:
    """Return the file name without .gz, so that its suffix identifies the format."""
    return Path(path.stem if is_gzipped(path) else path.name)


def make_encoding_error(line: int, encoding: str) -> LineError:
    alternatives = [name for name in ("utf-8", "cp1258", "cp1252", "utf-16") if name != codecs.lookup(encoding).name]
    return LineError(
        line,
        tr(
            "the text is not in the {encoding} encoding. Use {setting} to choose the file's encoding, such as cp1258 "
            "(Vietnamese Windows), cp1252 (Western Windows) or utf-16.",
            encoding=encoding,
            setting=format_loader_setting_name("encoding"),
        ),
        [Fix(tr("Read as {encoding}", encoding=name), {"encoding": name}) for name in alternatives],
    )


def iter_file_chunks(
    path: Path, encoding: str, progress_callback: ProgressCallback, check_memory: bool = True
) -> Generator[TextChunk]:
    """Yield the chunks of `path`. Set `check_memory` if the caller keeps everything that it reads in memory."""
    size = path.stat().st_size
    if check_memory:
        check_memory_limit(path.name, size, tr("its text"))
    with path.open("rb") as file:
        yield from iter_stream_chunks(
            file,
            path.name,
            size,
            encoding,
            progress_callback,
            is_compressed=is_gzipped(path),
            check_memory=check_memory,
        )


def iter_stream_chunks(
    stream: BinaryIO,
    file_name: str,
    size: int,
    encoding: str,
    progress_callback: ProgressCallback,
    *,
    line: int = 1,
    is_compressed: bool = False,
    check_memory: bool = True,
) -> Generator[TextChunk]:
    decoded_bytes, remainder = 0, b""
    # The first chunk holds the header and cannot use the fast path, so keep it short if more follow.
    chunk_size = CHUNK_SIZE // 8 + 1 if line == 1 and size > CHUNK_SIZE else CHUNK_SIZE
    with _open_as_utf8(gzip.GzipFile(fileobj=stream) if is_compressed else stream, encoding) as read:
        try:
            while True:
                read_size = min(max(chunk_size, len(remainder) // 2), MAX_LINE_BYTES + 1 - len(remainder))
                buffer, block_size = read(remainder, read_size)
                is_last, fraction_read = block_size < read_size, stream.tell() / size if size else 1.0
                decoded_bytes += block_size
                if check_memory and decoded_bytes > _MIN_BYTES_TO_EXTRAPOLATE:
                    check_memory_limit(file_name, decoded_bytes / fraction_read, tr("its text"))
                buffer, remainder = _split_complete_lines(buffer, len(remainder), block_size, is_last)
                if line == 1 and buffer[:3].tobytes() == codecs.BOM_UTF8:
                    buffer = buffer[3:]
                line_count, lone_cr_count, is_valid_utf8 = scan_lines(buffer)
                if lone_cr_count:
                    buffer = pad_buffer(strip_padding(buffer).tobytes().replace(b"\r\n", b"\n").replace(b"\r", b"\n"))
                    line_count = line_count + lone_cr_count
                if not is_valid_utf8:
                    _check_utf8(buffer.tobytes(), line, encoding)
                if len(remainder) > MAX_LINE_BYTES:
                    raise LineError(
                        line + line_count,
                        tr("the line is over {maximum:,} bytes long.", maximum=MAX_LINE_BYTES),
                    )
                if len(buffer) > PADDING:
                    yield TextChunk(buffer, line, line_count, fraction_read)
                if is_last:
                    return
                line += line_count
                growth = _MIN_CHUNK_LINES * block_size // (CHUNK_SIZE * max(1, line_count))
                is_long_file = decoded_bytes > 4 * CHUNK_SIZE
                chunk_size = CHUNK_SIZE * min(1 + max(growth, is_long_file), _MAX_CHUNK_GROWTH)
                progress_callback(fraction_read, tr("Read {line:,} lines", line=line))
        except UnicodeError:
            raise make_encoding_error(line, encoding) from None
        except EOFError, zlib.error, gzip.BadGzipFile:
            raise FlowtoolError(
                tr("Cannot read {name}: it is damaged, truncated or not gzipped.", name=file_name)
            ) from None


@contextmanager
def _open_as_utf8(file: Any, encoding: str) -> Iterator[Callable[[bytes, int], tuple[ByteArray, int]]]:
    """Yield a function that returns a buffer with a prefix and UTF-8 bytes from `file`, and the count of those bytes.

    The buffer has room for one more byte and the padding.
    Undecodable bytes become invalid UTF-8, so that the error can be reported once its line is known.
    """
    try:
        text = io.TextIOWrapper(file, encoding, errors="surrogateescape", newline="\n")
    except LookupError, ValueError:
        raise FlowtoolError(
            tr("There is no encoding {encoding}. Try utf-8, cp1258 or cp1252.", encoding=quote_value(encoding))
        ) from None

    def read_utf8(prefix: bytes, count: int) -> tuple[ByteArray, int]:
        buffer = allocate_array((len(prefix) + count + 1 + PADDING,), np.uint8)
        buffer.data[: len(prefix)] = prefix
        return buffer, file.readinto(buffer.data[len(prefix) : len(prefix) + count])

    def read_and_transcode(prefix: bytes, count: int) -> tuple[ByteArray, int]:
        block = text.read(count).encode(errors="surrogatepass")
        return pad_buffer(prefix, block, b"\n"), len(block)

    with text:
        yield read_utf8 if codecs.lookup(text.encoding).name == "utf-8" else read_and_transcode


def _check_utf8(content: bytes, first_line: int, encoding: str) -> None:
    try:
        content.decode()
    except UnicodeDecodeError as error:
        raise make_encoding_error(first_line + content.count(b"\n", 0, error.start), encoding) from None


def _split_complete_lines(buffer: ByteArray, start: int, block_size: int, is_last: bool) -> tuple[ByteArray, bytes]:
    """Return the padded complete lines and the incomplete remainder. The block just read begins at `start`."""
    stop = start + block_size
    end = stop if is_last else _find_last_line_end(buffer, start, stop)
    remainder = buffer[end:stop].tobytes()
    if end and buffer[end - 1] != ord("\n"):
        buffer[end], end = ord("\n"), end + 1
    return pad_in_place(buffer, end), remainder


def _find_last_line_end(buffer: ByteArray, start: int, stop: int) -> int:
    """Return the offset after the last line ending between `start` and `stop`, or 0 if there is none."""
    for offset in max(start, stop - _LINE_SEARCH_BYTES), start:
        tail = buffer[offset:stop].tobytes()
        # A trailing carriage return may be followed by a line feed in the next block.
        if length := max(tail.rfind(b"\n"), tail.rfind(b"\r", 0, -1)) + 1:
            return offset + length
    return 0
