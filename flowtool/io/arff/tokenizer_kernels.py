"""The kernels of the ARFF reader: bytes to tokens, tokens to rows, and tokens to label codes.

The header and the data share one token grammar. Commas and whitespace are separators, `%` starts a comment,
each brace is a token, and single or double quotes enclose a value with backslash escapes.
"""

import numpy as np
from numpy.typing import NDArray

from flowtool.jit.decorators import compile_kernel
from flowtool.jit.unaligned_access import load_uint64
from flowtool.utils.typing import ByteArray, IndexArray

Int32Array = NDArray[np.int32]

# Token types. Those up to MISSING are values.
WORD, QUOTED, MISSING, OPEN_BRACE, CLOSE_BRACE, UNCLOSED_QUOTE, END_OF_LINE = range(7)
_SPACE, _COMMENT = 7, 8

# Sentinel token indices: a "?", and a value that a sparse row omits.
MISSING_VALUE, OMITTED_VALUE = -1, -2

# Status codes of `fill_row_token_indices`.
OK, TOO_FEW_VALUES, TOO_MANY_VALUES, UNEXPECTED_TOKEN, INVALID_SPARSE_INDEX = range(5)

_LINE_FEED, _BACKSLASH, _QUESTION_MARK, _DIGIT_ZERO = b"\n\\?0"

_BYTE_CLASSES = np.full(256, WORD, np.uint8)
_BYTE_CLASSES[[*range(33), ord(",")]] = _SPACE
_BYTE_CLASSES[list(b"'\"%{}\n")] = QUOTED, QUOTED, _COMMENT, OPEN_BRACE, CLOSE_BRACE, END_OF_LINE
_ESCAPES = np.arange(256, dtype=np.uint8)
_ESCAPES[list(b"abfnrtv")] = list(b"\a\b\f\n\r\t\v")

_ONE = np.uint64(1)


@compile_kernel
def tokenize_bytes(content: ByteArray, buffer: ByteArray, offsets: IndexArray, token_types: ByteArray) -> int:
    """Split `content` into tokens, and return their count. Token i is `buffer[offsets[i]:offsets[i + 1]]`, unescaped.

    `content` must end in a line feed, which terminates every inner loop. Indices are unsigned to avoid numba's
    negative-index check.
    """
    offset = output_size = token_count = np.uint64(0)
    offsets[0] = 0
    while offset < np.uint64(len(content)):
        byte = content[offset]
        token_type = _BYTE_CLASSES[byte]
        offset += _ONE
        if token_type == WORD:
            if byte == _QUESTION_MARK and _BYTE_CLASSES[content[offset]] != WORD:
                token_type = MISSING
            buffer[output_size] = byte
            output_size += _ONE
            while _BYTE_CLASSES[content[offset]] == WORD:
                buffer[output_size] = content[offset]
                output_size += _ONE
                offset += _ONE
            offset += np.uint64(_BYTE_CLASSES[content[offset]] == _SPACE)
        elif token_type == _SPACE:
            continue
        elif token_type == _COMMENT:
            while content[offset] != _LINE_FEED:
                offset += _ONE
            continue
        elif token_type == QUOTED:
            while content[offset] != byte and content[offset] != _LINE_FEED:
                code = np.int64(content[offset])
                offset += _ONE
                if code == _BACKSLASH and content[offset] != _LINE_FEED:
                    code = np.int64(_ESCAPES[content[offset]])
                    offset += _ONE
                    if _DIGIT_ZERO <= code < _DIGIT_ZERO + 8:
                        code -= _DIGIT_ZERO
                        for _ in range(2):
                            if code < 32 and _DIGIT_ZERO <= content[offset] < _DIGIT_ZERO + 8:
                                code = code * 8 + np.int64(content[offset]) - _DIGIT_ZERO
                                offset += _ONE
                        if code > 127:  # an octal escape names a character, which is two bytes in UTF-8
                            buffer[output_size] = 0xC0 | code >> 6
                            output_size += _ONE
                            code = np.int64(0x80) | code & 0x3F
                buffer[output_size] = code
                output_size += _ONE
            if content[offset] == byte:
                offset += _ONE
            else:
                token_type = UNCLOSED_QUOTE
        elif token_type != END_OF_LINE:
            buffer[output_size] = byte
            output_size += _ONE
        token_types[token_count] = token_type
        token_count += _ONE
        offsets[token_count] = output_size
    return np.int64(token_count)  # type: ignore[return-value]


@compile_kernel
def fill_row_token_indices(
    buffer: ByteArray, offsets: IndexArray, token_types: ByteArray, token_indices: Int32Array
) -> tuple[int, int, int, int]:
    """Fill `token_indices[column, row]`. Two extra columns receive each row's weight token and end token.

    Return the number of valid rows, the status of the next row, its offending token, and its value count.
    """
    column_count = len(token_indices) - 2
    row = token = 0
    while token < len(token_types):
        if token_types[token] == END_OF_LINE:
            token += 1
            continue
        value_count = 0
        if token_types[token] == OPEN_BRACE:
            for column in range(column_count):
                token_indices[column, row] = OMITTED_VALUE
            token += 1
            while token_types[token] != CLOSE_BRACE:
                if token_types[token] > MISSING:
                    return row, UNEXPECTED_TOKEN, token, value_count
                index = 0 if offsets[token] < offsets[token + 1] else column_count
                for offset in range(offsets[token], offsets[token + 1]):
                    digit = np.int64(buffer[offset]) - _DIGIT_ZERO
                    index = min(index * 10 + int(digit), column_count) if 0 <= digit <= 9 else column_count
                if index == column_count or token_indices[index, row] != OMITTED_VALUE:
                    return row, INVALID_SPARSE_INDEX, token, value_count
                if token_types[token + 1] > MISSING:
                    return row, UNEXPECTED_TOKEN, token + 1, value_count
                token_indices[index, row] = MISSING_VALUE if token_types[token + 1] == MISSING else token + 1
                token += 2
            token += 1
        else:
            while value_count < column_count and token_types[token] <= MISSING:
                token_indices[value_count, row] = MISSING_VALUE if token_types[token] == MISSING else token
                value_count += 1
                token += 1
            if value_count < column_count:
                return (
                    row,
                    UNEXPECTED_TOKEN if token_types[token] in (CLOSE_BRACE, UNCLOSED_QUOTE) else TOO_FEW_VALUES,
                    token,
                    value_count,
                )
            if token_types[token] <= MISSING:
                return row, TOO_MANY_VALUES, token, value_count
        token_indices[column_count, row] = MISSING_VALUE
        if (
            token_types[token] == OPEN_BRACE
            and token_types[token + 1] <= MISSING
            and token_types[token + 2] == CLOSE_BRACE
        ):
            token_indices[column_count, row] = token + 1
            token += 3
        if token_types[token] != END_OF_LINE:
            return row, UNEXPECTED_TOKEN, token, value_count
        token_indices[column_count + 1, row] = token
        row += 1
    return row, OK, token, 0


@compile_kernel
def lookup_label_codes(
    buffer: ByteArray,
    offsets: IndexArray,
    token_indices: Int32Array,
    label_buffer: ByteArray,
    label_offsets: IndexArray,
    slots: Int32Array,
) -> Int32Array:
    """Return the label code of each of `token_indices`: -1 if it is missing, -2 if it is not a label.

    `slots` is an open-addressing hash table of label codes. A call with empty `slots` and no tokens builds it.
    """
    mask = np.uint64(len(slots) - 1)
    is_building = len(token_indices) == 0
    codes = np.empty(len(label_offsets) - 1 if is_building else len(token_indices), np.int32)
    for row in range(len(codes)):
        token = row if is_building else token_indices[row]
        if token < 0:
            codes[row] = -1 if token == MISSING_VALUE or len(label_offsets) == 1 else 0
            continue
        start, stop = np.uint64(offsets[token]), np.uint64(offsets[token + 1])
        hash_value = np.uint64(0xCBF29CE484222325)
        word_bytes = stop - start & ~np.uint64(7)
        for word_offset in range(np.int64(start), np.int64(start + word_bytes), 8):
            hash_value = (hash_value ^ load_uint64(buffer, word_offset)) * np.uint64(0x9E3779B97F4A7C15)
            hash_value ^= hash_value >> np.uint64(32)
        for offset in range(start + word_bytes, stop):
            hash_value = (hash_value ^ buffer[offset]) * np.uint64(0x100000001B3)  # FNV-1a
        slot = (hash_value ^ hash_value >> np.uint64(32)) & mask
        while slots[slot] >= 0:
            label = np.uint64(slots[slot])
            label_start = np.uint64(label_offsets[label])
            if np.uint64(label_offsets[label + _ONE]) - label_start == stop - start:
                matched = np.uint64(0)
                while matched < word_bytes and (
                    load_uint64(buffer, start + matched) == load_uint64(label_buffer, label_start + matched)
                ):
                    matched += np.uint64(8)
                while matched < stop - start and buffer[start + matched] == label_buffer[label_start + matched]:
                    matched += _ONE
                if matched == stop - start:
                    break
            slot = (slot + _ONE) & mask
        if is_building:
            slots[slot] = row
        codes[row] = slots[slot] if slots[slot] >= 0 else -2
    return codes
