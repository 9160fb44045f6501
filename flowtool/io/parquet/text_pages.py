"""The fast path for Parquet text with many distinct values, such as ids.

Arrow hashes every dictionary entry or, if the dictionary is incomplete, builds every row's string. This reader keeps
the dictionary and its codes, and one string for each run in the plain pages. It leaves anything unusual or damaged to
Arrow, which also reports the error.
"""

import zlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from flowtool.data import arrow
from flowtool.data.string_encoding import allocate_encoding
from flowtool.io.deferred_file import LazilyOpenedFile
from flowtool.io.parquet.page_header import parse_struct, parse_varint
from flowtool.io.parquet.page_kernels import append_plain_strings, count_codes_in_order, try_decode_integers
from flowtool.utils import parallel
from flowtool.utils.allocation import allocate_array
from flowtool.utils.typing import ByteArray, Mask

_CODECS = "UNCOMPRESSED", "SNAPPY", "ZSTD", "GZIP", "BROTLI"
# The numbers are those of parquet.thrift: page types, encodings, and then the fields of PageHeader.
_DATA_PAGE, _DICTIONARY_PAGE, _DATA_PAGE_V2 = 0, 2, 3
_PLAIN, _PLAIN_DICTIONARY, _RLE, _RLE_DICTIONARY = 0, 2, 3, 8
_TYPE, _UNCOMPRESSED_SIZE, _COMPRESSED_SIZE, _CHECKSUM = 1, 2, 3, 4
_DATA_HEADER, _DICTIONARY_HEADER, _DATA_HEADER_V2 = 5, 7, 8


class _Page(NamedTuple):
    is_dictionary: bool
    value_count: int
    """Includes the nulls."""
    encoding: int
    levels: ByteArray
    """The encoded flags that are 0 for a null. Empty for a column that cannot have nulls."""
    values: ByteArray


def combine_text_chunks(chunks: Sequence[Any], progress_callback: parallel.ProgressCallback) -> Any:
    """Return a chunked array from the results of `try_read_text_chunk`, and from string arrays that Arrow read."""
    # The dictionaries may have duplicates, so their size shows that a column is nominal only if it is small.
    if all(pa.types.is_dictionary(chunk.type) for chunk in chunks):
        entry_count = sum(len(chunk.dictionary) for chunk in chunks)
        if 2 * entry_count <= sum(len(chunk) - chunk.null_count for chunk in chunks):
            return pa.chunked_array(chunks)
    return pa.chunked_array(parallel.map_parallel(_decode_chunk, chunks, progress_callback))


def _decode_chunk(chunk: Any) -> arrow.StringArray:
    if not pa.types.is_dictionary(chunk.type):
        return chunk
    return chunk.dictionary if len(chunk.dictionary) == len(chunk) else chunk.dictionary_decode()


def try_read_text_chunk(
    file: LazilyOpenedFile, footer: Any, group_index: int, column_index: int, keeps_dictionary: bool = False
) -> Any | None:
    """Return an Arrow dictionary array, or None.

    With `keeps_dictionary`, its entries are those of the dictionary page. Otherwise they are in order of first
    appearance, and may have duplicates.
    """
    row_group, is_nullable = footer.row_group(group_index), footer.schema.column(column_index).max_definition_level > 0
    chunk = row_group.column(column_index)
    start = min(chunk.dictionary_page_offset or chunk.data_page_offset, chunk.data_page_offset)
    try:
        _require(row_group.num_rows > 0)  # Arrow may not have validated the codec of an empty row group
        _require(chunk.compression in _CODECS and 0 < start <= start + chunk.total_compressed_size <= file.size)
        _require(0 <= chunk.total_uncompressed_size <= row_group.total_byte_size)  # the size that was checked to fit
        content = allocate_array(chunk.total_compressed_size, np.uint8)
        with file.open() as source:
            source.seek(start)
            _require(source.readinto(content) == len(content))  # type: ignore[attr-defined]
        pages = _iter_pages(content, chunk.compression, chunk.total_uncompressed_size, is_nullable)
        return _decode_pages(pages, row_group.num_rows, chunk.total_uncompressed_size, is_nullable, keeps_dictionary)
    except OSError, ValueError, LookupError, TypeError, RecursionError:
        return None


def _require(condition: object) -> None:
    if not condition:
        raise ValueError("The column chunk is damaged or unsupported.")  # not translated


def _iter_pages(content: ByteArray, compression: str, max_bytes: int, is_nullable: bool) -> Iterator[_Page]:
    """Yield the decompressed pages in `content`, which have at most `max_bytes` in total."""
    codec, position = None if compression == "UNCOMPRESSED" else pa.Codec(compression), 0

    def decompress(stored: ByteArray, size: int, is_compressed: bool = True) -> ByteArray:
        if not size:
            return stored[:0]
        page = np.frombuffer(codec.decompress(stored, size), np.uint8) if codec and is_compressed else stored
        _require(len(page) == size)
        return page

    while position < len(content):
        header, start = parse_struct(content.data, position)
        size, position = header[_UNCOMPRESSED_SIZE], start + header[_COMPRESSED_SIZE]
        _require(0 <= size <= max_bytes and start <= position <= len(content))
        stored, max_bytes = content[start:position], max_bytes - size
        _require(_CHECKSUM not in header or zlib.crc32(stored.data) == header[_CHECKSUM] % 2**32)
        if header[_TYPE] == _DICTIONARY_PAGE:
            fields = header[_DICTIONARY_HEADER]
            yield _Page(True, fields[1], fields[2], stored[:0], decompress(stored, size))
        elif header[_TYPE] == _DATA_PAGE_V2:
            fields = header[_DATA_HEADER_V2]
            value_count, null_count, row_count, encoding, level_size, repetition_size = (fields[i] for i in range(1, 7))
            _require(0 <= null_count <= row_count == value_count and 0 <= level_size <= size and repetition_size == 0)
            values = decompress(stored[level_size:], size - level_size, is_compressed=fields.get(7, True))
            yield _Page(False, value_count, encoding, stored[:level_size], values)
        else:
            value_count, encoding, level_encoding, _ = (header[_DATA_HEADER][field_id] for field_id in range(1, 5))
            _require(header[_TYPE] == _DATA_PAGE and (level_encoding == _RLE or not is_nullable))
            page = decompress(stored, size)
            level_stop = 4 + int.from_bytes(page[:4].data, "little") if is_nullable else 0
            yield _Page(False, value_count, encoding, page[4:level_stop], page[level_stop:])


def _decode_pages(
    pages: Iterator[_Page], row_count: int, max_bytes: int, is_nullable: bool, keeps_dictionary: bool
) -> Any:
    entry_offsets, entry_bytes, codes = allocate_encoding(row_count, max_bytes)
    is_valid = allocate_array(row_count, np.bool_)
    row = code_count = entry_count = dictionary_size = dictionary_code_count = 0
    for page in pages:
        _require(0 <= page.value_count <= row_count - row)
        values, size = _pad(page.values), len(page.values)
        if page.is_dictionary:
            _require(not row and not entry_count and page.encoding in (_PLAIN, _PLAIN_DICTIONARY))
            unused_codes = codes[: page.value_count]
            entry_count = append_plain_strings(values, 0, size, 0, entry_offsets, entry_bytes, unused_codes)
            _require((dictionary_size := entry_count) == page.value_count)
            continue
        page_is_valid = is_valid[row : row + page.value_count]
        page_is_valid[:] = _decode_validity(page) if is_nullable else True
        page_codes = codes[code_count : code_count + np.count_nonzero(page_is_valid)]
        if page.encoding == _PLAIN:
            _require(entry_count + len(page_codes) <= row_count)
            entry_count = append_plain_strings(values, 0, size, entry_count, entry_offsets, entry_bytes, page_codes)
            _require(entry_count >= 0)
        elif len(page_codes):
            _require(page.encoding in (_PLAIN_DICTIONARY, _RLE_DICTIONARY) and code_count == dictionary_code_count)
            _require(values[0] < 32 and try_decode_integers(values, 1, size, int(values[0]), page_codes))
            dictionary_code_count += len(page_codes)
        row, code_count = row + page.value_count, code_count + len(page_codes)
    _require(row == row_count)
    if keeps_dictionary:
        _require(code_count == dictionary_code_count and codes[:code_count].max(initial=-1) < dictionary_size)
    else:
        _require(count_codes_in_order(codes[:dictionary_code_count]) == dictionary_size)
    if code_count < row_count:
        valid_codes, codes = codes[:code_count], np.zeros(row_count, np.int32)
        codes[is_valid] = valid_codes
    entries = arrow.from_string_buffers(entry_offsets[: entry_count + 1], entry_bytes[: entry_offsets[entry_count]])
    indices = arrow.from_numpy(codes, is_valid if code_count < row_count else None)
    return pa.DictionaryArray.from_arrays(indices, entries, safe=False)


def _decode_validity(page: _Page) -> Mask | bool:
    """Return which values of `page` are not null, or True if its levels are a single run of ones."""
    header, position = parse_varint(page.levels.data, 0)
    if header == 2 * page.value_count and page.levels[position] == 1:
        return True
    levels = np.empty(page.value_count, np.int32)
    _require(try_decode_integers(_pad(page.levels), 0, len(page.levels), 1, levels))
    return np.asarray(levels == 1)


def _pad(content: ByteArray) -> ByteArray:
    """Return `content` as the kernels take it: read-only, and with at least 8 bytes."""
    return arrow.to_read_only(content if len(content) >= 8 else np.append(content, np.zeros(8, np.uint8)))
