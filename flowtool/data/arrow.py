"""Conversion between numpy and Arrow arrays, and operations on Arrow string arrays.

`pyarrow.array` and `Array.to_numpy` import pandas, which takes longer than loading a million rows. These
functions do not.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any, overload

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from flowtool.data.time_zone import format_offset, pack_timestamps

type StringArray = Any
"""An Arrow array of large_string."""

LOW_BYTE_MASKS = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)
"""`LOW_BYTE_MASKS[n]` selects the `n` low bytes of a uint64."""

_MIN_JOINED_STRINGS = 256
"""From this many strings on, it is faster to encode or decode them as one text."""
_MIN_LAZY_STRINGS = 10_001


class LazyStrings(Sequence[str]):
    """An Arrow string array without nulls that behaves as a tuple, and creates its Python strings on first use.

    Its length, its slices and `from_strings` do not create them, and most work on an id column needs no more.
    """

    def __init__(self, array: StringArray) -> None:
        self.array = array

    @cached_property
    def _strings(self) -> tuple[str, ...]:
        return tuple(to_strings(self.array))

    def __len__(self) -> int:
        return len(self.array)

    @overload
    def __getitem__(self, key: int) -> str: ...
    @overload
    def __getitem__(self, key: slice) -> tuple[str, ...]: ...
    def __getitem__(self, key: int | slice) -> str | tuple[str, ...]:
        if isinstance(key, slice) and key.step is None:
            return tuple(to_strings(self.array[key]))
        return self._strings[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._strings)

    def __contains__(self, value: object) -> bool:
        return value in self._strings

    def index(self, value: Any, *bounds: int) -> int:
        return self._strings.index(value, *bounds)

    def __add__(self, other: tuple[str, ...] | LazyStrings) -> tuple[str, ...]:
        return self._strings + other

    def __radd__(self, other: tuple[str, ...]) -> tuple[str, ...]:
        return other + self._strings

    def __eq__(self, other: object) -> bool:
        if isinstance(other, LazyStrings):
            return self is other or bool(self.array.equals(other.array))
        return isinstance(other, tuple) and len(other) == len(self) and other == self._strings

    def __hash__(self) -> int:
        return hash(self._strings)

    def __repr__(self) -> str:
        return repr(self._strings)

    def __reduce__(self) -> tuple[Any, ...]:
        return LazyStrings, (self.array,)


def from_numpy(values: NDArray[Any], is_valid: NDArray[np.bool_] | None = None) -> Any:
    if values.dtype == np.bool_:
        return pa.Array.from_buffers(pa.bool_(), len(values), [_pack_bitmap(is_valid), _pack_bitmap(values)])
    buffers = [_pack_bitmap(is_valid), pa.py_buffer(np.ascontiguousarray(values).view(np.uint8))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def _pack_bitmap(mask: NDArray[np.bool_] | None) -> Any:
    return None if mask is None or mask.size == 0 else pa.py_buffer(np.packbits(mask, bitorder="little"))


def to_numpy(array: Any, fill_value: float = 0) -> NDArray[Any]:
    """Convert numbers or booleans to a read-only numpy array, with `fill_value` for nulls."""
    if array.type == pa.bool_():
        return to_numpy(array.cast(pa.uint8()), fill_value).view(np.bool_)
    dtype_kind = "f" if pa.types.is_floating(array.type) else "i" if pa.types.is_signed_integer(array.type) else "u"
    dtype = np.dtype(f"{dtype_kind}{array.type.byte_width}")
    if len(array) == 0:
        return np.empty(0, dtype)
    if array.null_count:
        array = pc.coalesce(array, from_numpy(np.array([fill_value], dtype))[0])
    return np.frombuffer(array.buffers()[1], dtype, len(array), array.offset * dtype.itemsize)


def to_read_only(values: NDArray[Any]) -> NDArray[Any]:
    """Return a contiguous read-only view, so that a kernel needs one signature whatever the source of `values`."""
    view = np.ascontiguousarray(values).view()
    view.flags.writeable = False
    return view


def from_string_buffers(
    offsets: NDArray[np.int64], buffer: Any, is_valid: NDArray[np.bool_] | None = None
) -> StringArray:
    """Wrap `offsets` and the concatenated UTF-8 bytes in `buffer` as a string array, without copying."""
    buffers = [_pack_bitmap(is_valid), pa.py_buffer(offsets), pa.py_buffer(buffer)]
    return pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, buffers)


def get_string_buffers(array: StringArray) -> tuple[NDArray[np.int64], NDArray[np.uint8]]:
    """Return the offsets and the UTF-8 bytes of `array`. The inverse of `from_string_buffers`."""
    _, offsets, buffer = array.buffers()
    return np.frombuffer(offsets, np.int64, len(array) + 1, array.offset * 8), np.frombuffer(buffer, np.uint8)


def from_strings(values: Sequence[str]) -> StringArray:
    if isinstance(values, LazyStrings):
        return values.array
    if len(values) >= _MIN_JOINED_STRINGS:
        content = "\0".join(values).encode()
        separators = np.flatnonzero(np.frombuffer(content, np.uint8) == 0)
        if len(separators) == len(values) - 1:  # no value contains NUL
            offsets = np.concatenate([[0], separators, [len(content)]], dtype=np.int64)
            offsets[1:] -= np.arange(len(values))
            return from_string_buffers(offsets, content.replace(b"\0", b""))
    encoded = [value.encode() for value in values]
    return from_string_buffers(np.cumsum([0, *map(len, encoded)], dtype=np.int64), b"".join(encoded))


def make_string_scalar(value: str) -> Any:
    """Wrap `value` as a scalar for Arrow's compute functions."""
    return from_strings([value])[0]


def take_or_null(array: Any, indices: NDArray[Any]) -> Any:
    """Return the values at `indices`, with null where the index is negative."""
    return array.take(from_numpy(indices, indices >= 0))


def take_rows(array: Any, indices: NDArray[Any]) -> Any:
    """Return the values at `indices`, none of which may be negative."""
    is_random_access = len(indices) > max(100_000, len(array) // 2) and (np.diff(indices[:100]) < 0).any()
    if not is_random_access or array.type != pa.large_string() or array.nbytes >= 2**31:
        return array.take(from_numpy(indices))
    # A string view inlines a short string in its 16 bytes, so fetching it costs one cache miss instead of two.
    views = array.cast(pa.string_view())
    _, view_buffer, *data_buffers = views.buffers()
    taken_views = np.frombuffer(view_buffer, np.complex128, len(views), views.offset * 16).take(indices)
    validity = _pack_bitmap(to_numpy(array.is_valid()).take(indices)) if array.null_count else None
    return pa.Array.from_buffers(
        views.type, len(taken_views), [validity, pa.py_buffer(taken_views), *data_buffers]
    ).cast(array.type)


def transform_strings_matching_regex(
    array: StringArray, pattern: str, transform: Callable[[StringArray], StringArray]
) -> StringArray:
    """Apply `transform` to the strings that match the regular expression `pattern`, and keep the others."""
    matches = to_numpy(pc.match_substring_regex(array, pattern))
    if not matches.any():
        return array
    mask = from_numpy(matches)
    return pc.replace_with_mask(array, mask, transform(array.filter(mask)))


def contains_any_byte(array: StringArray, candidates: bytes) -> bool:
    """Whether the text of `array` has one of `candidates`. It is many times faster than a regular expression."""
    if not len(array):
        return False
    offsets, buffer = get_string_buffers(array)
    return any(map(buffer[offsets[0] : offsets[-1]].tobytes().__contains__, candidates))


def to_strings(array: StringArray) -> list[str]:
    """Convert `array`, which must have no nulls, to a list. The inverse of `from_strings`."""
    if len(array) >= _MIN_JOINED_STRINGS:
        offsets, buffer = get_string_buffers(pc.binary_replace_slice(array, 0, 0, "\0"))
        if len(strings := str(buffer[1 : offsets[-1]].data, "utf-8").split("\0")) == len(array):
            return strings
    return list(array.to_pylist())


def to_labels(array: StringArray) -> Sequence[str]:
    """Convert `array`, which must have no nulls, to a value for `Column.labels`."""
    return LazyStrings(array) if len(array) >= _MIN_LAZY_STRINGS else tuple(to_strings(array))


def map_strings(array: StringArray, function: Callable[[str], str]) -> StringArray:
    """Apply the Python `function` to each string. `array` must have no nulls."""
    return from_strings([function(value) for value in array.to_pylist()])


def format_numbers(values: NDArray[np.float64]) -> StringArray:
    """Format `values` as strings. Integers have no exponent, and NaN becomes null."""
    is_integer = (np.abs(values) < 2**63) & (values == np.floor(values))
    integer_strings = from_numpy(np.where(is_integer, values, 0).astype(np.int64), is_integer).cast(pa.large_string())
    return pc.coalesce(integer_strings, from_numpy(values, ~(is_integer | np.isnan(values))).cast(pa.large_string()))


def format_dates(values: NDArray[np.datetime64]) -> StringArray:
    """Format `values` in ISO order, omitting zero milliseconds and a time of midnight. NaT becomes null."""
    timestamps = from_numpy(values.view(np.int64), ~np.isnat(values)).view(pa.timestamp("ms"))
    return pc.replace_substring_regex(timestamps.cast(pa.large_string()), r"( 00:00:00)?\.000$", "")


def format_dates_with_offsets(
    local_times: NDArray[np.datetime64], offset_minutes: NDArray[np.int64], unit: str = ""
) -> StringArray:
    """Format like 2024-03-01T09:30:00+07:00, to the `unit` "s" or "ms". By default zero milliseconds are omitted."""
    counts = local_times.astype(f"M8[{unit or 'ms'}]").view(np.int64)
    strings = from_numpy(counts, ~np.isnat(local_times)).view(pa.timestamp(unit or "ms")).cast(pa.large_string())
    strings = pc.replace_substring(strings if unit else pc.replace_substring(strings, ".000", ""), " ", "T")
    offsets = from_numpy(offset_minutes).dictionary_encode()
    suffixes = from_strings(list(map(format_offset, offsets.dictionary.to_pylist()))).take(offsets.indices)
    return pc.binary_join_element_wise(strings, suffixes, make_string_scalar(""))


def pack_zoned_timestamps(timestamps: Any) -> NDArray[np.datetime64]:
    """Convert Arrow timestamps that have a zone to the packed timestamps of `flowtool.data.time_zone`."""
    timestamps = timestamps.cast(pa.timestamp("ms", timestamps.type.tz), safe=False)
    instants, local_times = (
        to_numpy(array.view(pa.int64()), np.iinfo(np.int64).min)
        for array in (timestamps, pc.local_timestamp(timestamps))
    )
    # Offsets before standard time include seconds, which ISO 8601 cannot express.
    minutes = (local_times - instants) // 60_000
    return pack_timestamps(instants.view("M8[ms]") + minutes.astype("m8[m]"), minutes)


def format_prefixed_padded_ids(prefix: str, numbers: NDArray[np.int64], min_digits: int) -> StringArray:
    """Return `prefix` followed by each of `numbers`, zero-padded to `min_digits`."""
    return pc.binary_replace_slice(
        pc.ascii_lpad(from_numpy(numbers).cast(pa.large_string()), min_digits, "0"), 0, 0, prefix
    )


def strip_insignificant_zeros(array: StringArray) -> StringArray:
    """Remove insignificant zeros from numeric strings: 007 and 7.0 become 7."""
    number_pattern = r"^(-?)0*(\d+)(?:\.0*|(\.\d*[1-9])0*)?$"
    return transform_strings_matching_regex(
        array, r"^-?0\d|\.\d*0$", lambda matches: pc.replace_substring_regex(matches, number_pattern, r"\1\2\3")
    )


def concatenate_arrays(arrays: Sequence[Any]) -> Any:
    return pa.concat_arrays(arrays)


def compare_equal(first: Any, second: Any) -> NDArray[np.bool_]:
    """Compare elementwise. The result is False where either value is null."""
    return to_numpy(pc.equal(first, second))


def count_distinct(array: Any) -> int:
    return int(pc.count_distinct(array).as_py())


def rank_alphabetically(array: StringArray) -> NDArray[np.float64]:
    """Return each string's dense rank in case-insensitive alphabetical order, or NaN for null."""
    ranks = to_numpy(pc.rank(_make_collation_keys(array), tiebreaker="dense"))
    return np.where(to_numpy(array.is_valid()), ranks, np.nan)


def sort_indices_alphabetically(array: StringArray, descending: bool) -> NDArray[np.intp]:
    """Return the indices that stably sort `array`, ignoring case. Nulls come last."""
    array, direction = _make_collation_keys(array), "descending" if descending else "ascending"
    # Integers sort several times faster than strings, so Arrow sorts only the rows whose 8-byte keys tie.
    keys = ~_compute_uint64_sort_keys(array) if descending else _compute_uint64_sort_keys(array)
    if array.null_count:
        keys[to_numpy(array.is_null())] = np.iinfo(np.uint64).max
    descent_count = np.count_nonzero(keys[1:] < keys[:-1])
    is_nearly_sorted = min(descent_count, len(keys) - descent_count) < len(keys) / 1000
    # the stable sort exploits sorted runs
    order = keys.argsort(kind="stable" if is_nearly_sorted else None)
    sorted_keys, is_tied = keys.take(order), np.zeros(len(keys) + 1, bool)
    np.equal(sorted_keys[1:], sorted_keys[:-1], out=is_tied[1:-1])
    tie_indices = np.flatnonzero(is_tied[1:] | is_tied[:-1])
    tied_rows = np.sort(order[tie_indices])
    order[tie_indices] = tied_rows[
        to_numpy(pc.array_sort_indices(take_rows(array, tied_rows), direction)).view(np.intp)
    ]
    return order


def _compute_uint64_sort_keys(array: StringArray) -> NDArray[np.uint64]:
    """Return the 8 bytes that follow the common prefix of all strings, as order-preserving integers."""
    extremes = pc.min_max(array.view(pa.large_binary())).as_py()
    smallest, largest = extremes["min"] or b"", extremes["max"] or b""
    prefix_length = next(
        (index for index, (a, b) in enumerate(zip(smallest, largest, strict=False)) if a != b), len(smallest)
    )
    offsets, buffer = get_string_buffers(array)
    starts = np.minimum(offsets[:-1] + prefix_length, offsets[1:])
    return read_uint64_words(buffer, starts, np.minimum(offsets[1:] - starts, 8)).byteswap(inplace=True)


def read_uint64_words(
    buffer: NDArray[np.uint8], starts: NDArray[np.int64], lengths: NDArray[np.int64]
) -> NDArray[np.uint64]:
    """Read `lengths` bytes (at most 8) at each of `starts`, as zero-extended little-endian integers."""
    padded = np.append(buffer, np.zeros(8, np.uint8))
    words: NDArray[np.uint64] = np.ndarray(len(padded) - 7, "<u8", padded, strides=(1,))[starts]
    words &= LOW_BYTE_MASKS.take(lengths)
    return words


def _make_collation_keys(array: StringArray) -> StringArray:
    if get_string_buffers(array)[1].max(initial=0) < 128:
        return pc.ascii_lower(array)
    return transform_strings_matching_regex(pc.utf8_lower(array), r"[^\x00-\x7f]", _make_accent_collation_keys)


def _make_accent_collation_keys(array: StringArray) -> StringArray:
    """Return sort keys in which accents only break ties, and đ sorts after d."""
    unaccented = pc.replace_substring_regex(pc.utf8_normalize(array, "NFD"), r"\p{Mn}", "")
    return pc.binary_join_element_wise(pc.replace_substring(unaccented, "đ", "d~"), array, make_string_scalar("\x01"))
