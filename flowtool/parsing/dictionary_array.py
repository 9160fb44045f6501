"""Dictionary-encoded strings, so that each distinct string is parsed only once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from flowtool.data import arrow, take_values
from flowtool.data.block import MIN_GATHER_ROWS
from flowtool.data.roles import MAX_LABELS, is_nearly_unique_by_sampling
from flowtool.parsing.numbers import null_strings_outside_mask
from flowtool.parsing.strict_cast import normalize_nfc_array
from flowtool.utils import parallel
from flowtool.utils.allocation import allocate_array
lazy from flowtool.data.gather import gather_into
lazy from flowtool.data.string_encoding import encode_strings

_PROBE_ROWS = 512
_CHUNK_SIZE = 50_000
_MIN_KERNEL_STRINGS = 60_000
"""Fewer strings do not repay loading the kernel."""
ESCAPED_FORMULA_PATTERN = r"^'+[=+\-@]"


def trim_and_nullify_missing(strings: arrow.StringArray) -> arrow.StringArray:
    """Strip surrounding whitespace, and replace empty strings and "?" with null."""
    strings = pc.utf8_trim_whitespace(strings)
    return null_strings_outside_mask(strings, ~arrow.to_numpy(pc.is_in(strings, arrow.from_strings(["", "?"]))))


def normalize_strings(strings: arrow.StringArray) -> arrow.StringArray:
    """Normalize to NFC, replace no-break spaces, and remove the apostrophe that escapes a formula such as =1+1."""
    buffer = arrow.get_string_buffers(strings)[1]
    if len(indices := np.flatnonzero(buffer[1:] == 0xA0)) and (buffer[indices] == 0xC2).any():
        strings = pc.replace_substring(strings, "\u00a0", " ")
    if (buffer == ord("'")).any():
        strings = arrow.transform_strings_matching_regex(
            strings, ESCAPED_FORMULA_PATTERN, lambda matches: pc.utf8_slice_codeunits(matches, 1)
        )
    return normalize_nfc_array(strings)


@dataclass(frozen=True)
class DictionaryArray:
    """A string column as a dictionary with a code per row, or unencoded if `codes` is None."""

    dictionary: arrow.StringArray
    """The strings in order of first appearance. If `codes` is None, there is one per row."""
    codes: NDArray[Any] | None = None
    """Each row's index in `dictionary`, or -1 for a missing value."""
    is_distinct: bool = False
    """Whether `dictionary` is known to have no duplicates and no nulls."""

    @classmethod
    def from_strings(cls, strings: arrow.StringArray) -> DictionaryArray:
        """Dictionary-encode `strings`, unless the first rows are nearly all distinct."""
        if len(strings) > _PROBE_ROWS and arrow.count_distinct(strings[:_PROBE_ROWS]) > 0.95 * _PROBE_ROWS:
            return cls(strings)
        return cls(strings).encode()

    @classmethod
    def concatenate(cls, arrays: Sequence[DictionaryArray]) -> DictionaryArray:
        if len(arrays) == 1 and arrays[0].codes is not None:
            return arrays[0].encode()
        if any(array.codes is None for array in arrays) and not _has_mostly_repeats(arrays):
            combined = cls(arrow.concatenate_arrays([array.decode() for array in arrays]))
            return combined if is_nearly_unique_by_sampling(combined.dictionary) else combined.encode()
        return cls.merge(arrays)

    @classmethod
    def merge(cls, arrays: Sequence[DictionaryArray]) -> DictionaryArray:
        """Concatenate `arrays` with the union of their dictionaries, which keeps unused entries."""
        merged = cls(arrow.concatenate_arrays([array.dictionary for array in arrays])).encode()
        assert merged.codes is not None
        codes = allocate_array(sum(array.row_count for array in arrays), np.int32)
        first_entry = first_row = 0
        for array in arrays:
            code_map = merged.codes[first_entry : (first_entry := first_entry + len(array.dictionary))]
            output = codes[first_row : (first_row := first_row + array.row_count)]
            if array.codes is None or len(codes) < MIN_GATHER_ROWS:
                output[:] = array.expand_to_rows(code_map, -1)
            else:
                gather_into(np.append(code_map, np.int32(-1)), array.codes, output)
        return cls(merged.dictionary, codes, is_distinct=True)

    @property
    def row_count(self) -> int:
        return len(self.dictionary if self.codes is None else self.codes)

    def encode(self) -> DictionaryArray:
        """Return an equivalent array whose dictionary has no duplicates."""
        if self.is_distinct:
            return self
        if len(self.dictionary) >= _MIN_KERNEL_STRINGS:
            dictionary, codes = encode_strings(self.dictionary)
        else:
            encoded = self.dictionary.dictionary_encode()
            dictionary, codes = encoded.dictionary, arrow.to_numpy(encoded.indices, -1)
        if self.codes is not None and len(dictionary) == len(self.dictionary):
            return DictionaryArray(self.dictionary, self.codes, is_distinct=True)
        narrow_codes = codes.astype(np.int8) if len(dictionary) < 128 else codes
        return DictionaryArray(dictionary, self.expand_to_rows(narrow_codes, -1), is_distinct=True)

    def map_dictionary(self, function: Callable[[arrow.StringArray], arrow.StringArray]) -> DictionaryArray:
        """Apply `function` to the dictionary. It returns its argument if no string changes."""
        dictionary = function(self.dictionary)
        return self if dictionary is self.dictionary else DictionaryArray(dictionary, self.codes)

    def decode(self) -> arrow.StringArray:
        return self.dictionary if self.codes is None else arrow.take_or_null(self.dictionary, self.codes)

    def expand_to_rows(self, values: NDArray[Any], fill_value: Any) -> NDArray[Any]:
        """Map `values`, one per dictionary entry, to one per row. Missing rows get `fill_value`."""
        if self.codes is None:
            return values
        return np.asarray(take_values(np.append(values, np.array(fill_value, values.dtype)), self.codes))

    def map_chunks(
        self, function: Callable[[arrow.StringArray], Any], progress_callback: parallel.ProgressCallback
    ) -> list[Any]:
        chunks = parallel.split_range(len(self.dictionary), _CHUNK_SIZE) or [slice(0, 0)]
        return parallel.map_parallel(lambda chunk: function(self.dictionary[chunk]), chunks, progress_callback)

    def get_string(self, row: int) -> str:
        return str(self.dictionary[row if self.codes is None else int(self.codes[row])].as_py())

    @property
    def is_free_text(self) -> bool:
        """Whether most rows have a distinct string, so that the column is string rather than nominal."""
        return self.codes is None or len(self.dictionary) > max(MAX_LABELS, len(self.codes) / 2)


def _has_mostly_repeats(arrays: Sequence[DictionaryArray]) -> bool:
    """Whether the encoded ones among `arrays` already show that most of all rows repeat an earlier string."""
    repeat_count = sum(np.count_nonzero(a.codes >= 0) - len(a.dictionary) for a in arrays if a.codes is not None)
    return bool(repeat_count > sum(len(array.dictionary) for array in arrays))
