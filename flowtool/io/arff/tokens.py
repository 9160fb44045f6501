"""The tokens of a chunk of ARFF, and the lookup of nominal labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from flowtool.data import arrow
from flowtool.errors import LineError
from flowtool.io.arff import tokenizer_kernels
from flowtool.io.text.chunk_reader import TextChunk
from flowtool.language import tr
from flowtool.parsing.strict_cast import ValueParseError, normalize_nfc_array
from flowtool.utils.formatting import quote_value
from flowtool.utils.typing import ByteArray, IndexArray


@dataclass(frozen=True)
class TokenArray:
    """Token `i` is `buffer[offsets[i]:offsets[i + 1]]`, and has the type `token_types[i]`."""

    buffer: ByteArray
    offsets: IndexArray
    token_types: ByteArray
    first_line: int

    @classmethod
    def from_chunk(cls, chunk: TextChunk) -> TokenArray:
        content = chunk.content
        size = len(content)
        buffer = np.empty(size, np.uint8)
        offsets = np.empty(size + 1, np.int64)
        token_types = np.empty(size, np.uint8)
        token_count = tokenizer_kernels.tokenize_bytes(np.frombuffer(content, np.uint8), buffer, offsets, token_types)
        return cls(buffer, offsets[: token_count + 1], token_types[:token_count], chunk.first_line)

    @property
    def strings(self) -> arrow.StringArray:
        return arrow.from_string_buffers(self.offsets, self.buffer)

    @property
    def max_row_count(self) -> int:
        """The number of lines that have a token."""
        is_line_end = self.token_types == tokenizer_kernels.END_OF_LINE
        return int(np.count_nonzero(is_line_end[1:] > is_line_end[:-1]))

    def __getitem__(self, index: int) -> str:
        return self.buffer[self.offsets[index] : self.offsets[index + 1]].tobytes().decode()

    def slice_from(self, index: int) -> TokenArray:
        return TokenArray(self.buffer, self.offsets[index:], self.token_types[index:], self.get_line_number(index))

    def get_line_number(self, index: int) -> int:
        return self.first_line + int(np.count_nonzero(self.token_types[:index] == tokenizer_kernels.END_OF_LINE))

    def make_error(self, index: int, message: str) -> LineError:
        if self.token_types[index] == tokenizer_kernels.UNCLOSED_QUOTE:
            message = tr(
                "the quote before {text} is never closed. Close it; a value with an apostrophe goes in double "
                'quotes, as in "O\'Neil".',
                text=quote_value(self[index], 30),
            )
        return LineError(self.get_line_number(index), message)


class LabelIndex:
    """A hash table from the labels of a nominal column to their codes."""

    def __init__(self, labels: Sequence[str]) -> None:
        offsets, buffer = arrow.get_string_buffers(arrow.from_strings(labels))
        self._offsets, self._buffer = offsets.copy(), buffer.copy()
        self._slots = np.full(4 << len(labels).bit_length(), -1, np.int32)
        self._lookup(self._buffer, self._offsets, np.empty(0, np.int32))

    def _lookup(
        self, buffer: ByteArray, offsets: IndexArray, token_indices: tokenizer_kernels.Int32Array
    ) -> tokenizer_kernels.Int32Array:
        return tokenizer_kernels.lookup_label_codes(
            buffer, offsets, token_indices, self._buffer, self._offsets, self._slots
        )

    def encode_strings(self, strings: arrow.StringArray) -> tokenizer_kernels.Int32Array:
        offsets, buffer = arrow.get_string_buffers(strings)
        token_indices = np.arange(len(strings), dtype=np.int32)
        token_indices[offsets[1:] == offsets[:-1]] = tokenizer_kernels.MISSING_VALUE
        return self.encode_tokens(TokenArray(buffer.copy(), offsets.copy(), np.empty(0, np.uint8), 0), token_indices)

    def encode_tokens(
        self, tokens: TokenArray, token_indices: tokenizer_kernels.Int32Array
    ) -> tokenizer_kernels.Int32Array:
        """Return the label code of each token. Raise ValueParseError for a token that is not a label."""
        if not len(token_indices):
            return np.empty(0, np.int32)
        codes = self._lookup(tokens.buffer, tokens.offsets, token_indices)
        if codes.min() < -1:
            # Labels are in NFC, so retry unknown tokens after normalizing them.
            unknown = np.flatnonzero(codes < -1)
            offsets, buffer = arrow.get_string_buffers(
                normalize_nfc_array(arrow.take_or_null(tokens.strings, token_indices[unknown]))
            )
            codes[unknown] = self._lookup(buffer.copy(), offsets.copy(), np.arange(len(unknown), dtype=np.int32))
            if codes.min() < -1:
                raise ValueParseError(int(codes.argmin()))
        return codes
