"""The disk backend: items in temporary files, memory-mapped only while a function runs on them.

The files are unnamed, so no other user can open them and the system removes them however the process ends.
They hold only array buffers. The pickle that assembles an item from its buffers stays in memory.
"""

import io
import mmap
import os
import pickle
import tempfile
import threading
import weakref
from bisect import bisect
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.store.partitions import Partition, PartitionedSequence, get_row_and_byte_counts
from flowtool.utils import parallel
from flowtool.utils.typing import ByteArray

_ALIGNMENT = 64
_MAX_FILE_COUNT = 2
_MMAP_RESETS_POSITION = os.name == "nt"
"""On Windows, `mmap.mmap` seeks its descriptor to 0, which would misdirect a concurrent write or truncation."""


@contextmanager
def _wrap_write_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FlowtoolError(
            tr(
                "Cannot write the rows to the temporary directory {directory}: {reason}. Free some space there, "
                "or name another directory in the environment variable TMPDIR.",
                directory=tempfile.gettempdir(),
                reason=error.strerror or error,
            )
        ) from None


class _SpillFile:
    """Shared by all tables, so that their number does not affect the number of open descriptors.

    The range of an extent that is no longer referenced is reused, or truncated if it is at the end.
    """

    def __init__(self) -> None:
        with _wrap_write_errors():
            self._file = tempfile.TemporaryFile(buffering=0, prefix="flowtool-")  # noqa: SIM115
        self._lock, self._end, self._process_id = threading.Lock(), 0, os.getpid()
        self._free_ranges: list[tuple[int, int]] = []  # (start, stop): sorted, and never adjacent
        self._released_ranges: deque[tuple[int, int]] = deque()
        weakref.finalize(self, self._file.close)

    @property
    def busy(self) -> bool:
        return self._lock.locked()

    def append(self, buffers: Sequence[ByteArray]) -> list[_BufferLocation]:
        offsets = np.cumsum([0, *(len(buffer) + -len(buffer) % _ALIGNMENT for buffer in buffers)]).tolist()
        with self._lock, _wrap_write_errors():
            extent = self._allocate_extent(offsets[-2] + len(buffers[-1]))
            for buffer, offset in zip(buffers, offsets, strict=False):
                self._file.seek(extent.offset + offset)
                while len(buffer):
                    buffer = buffer[self._file.write(buffer.data) :]
        return [
            _BufferLocation(extent, offset, offset + len(buffer))
            for buffer, offset in zip(buffers, offsets, strict=False)
        ]

    def map_extent(self, extent: _SpillFileExtent) -> ByteArray:
        with self._lock if _MMAP_RESETS_POSITION else nullcontext():
            # With trackfd, each mapping would hold a duplicate of the descriptor.
            mapping = _MemoryMap(self._file.fileno(), extent.length, offset=extent.offset, trackfd=False)
        mapping.extent = extent
        return np.frombuffer(mapping, np.uint8)

    def _allocate_extent(self, length: int) -> _SpillFileExtent:
        """First fit. The caller holds the lock."""
        self._merge_released_ranges()
        size = length + -length % mmap.ALLOCATIONGRANULARITY
        for index, (start, stop) in enumerate(self._free_ranges):
            if stop - start >= size:
                self._free_ranges[index : index + 1] = [(start + size, stop)] if start + size < stop else []
                break
        else:
            start, self._end = self._end, self._end + size
        extent = _SpillFileExtent(self, start, length)
        weakref.finalize(extent, self._release_range, start, start + size).atexit = False
        return extent

    def _release_range(self, start: int, stop: int) -> None:
        self._released_ranges.append((start, stop))
        # The garbage collector may call this on the thread that holds the lock, or in a forked process.
        if os.getpid() == self._process_id and self._lock.acquire(blocking=False):
            try:
                self._merge_released_ranges()
            finally:
                self._lock.release()

    def _merge_released_ranges(self) -> None:
        """The caller holds the lock."""
        ranges = self._free_ranges
        while self._released_ranges:
            start, stop = self._released_ranges.popleft()
            index = bisect(ranges, (start, stop))
            if index < len(ranges) and ranges[index][0] == stop:
                stop = ranges.pop(index)[1]
            if index and ranges[index - 1][1] == start:
                index -= 1
                start = ranges.pop(index)[0]
            if stop < self._end:
                ranges.insert(index, (start, stop))
            else:
                self._end = start
                with suppress(OSError):  # Windows cannot truncate a file while any part of it is mapped
                    self._file.truncate(start)


@dataclass(frozen=True, eq=False)
class _SpillFileExtent:
    file: _SpillFile
    offset: int
    length: int


class _MemoryMap(mmap.mmap):
    extent: _SpillFileExtent
    """Keeps the range from being reused while an array lies in it."""


_open_files = weakref.WeakValueDictionary[tuple[int, int], _SpillFile]()
"""By process id and index. A file closes with its last extent."""


def _get_or_create_spill_file(index: int) -> _SpillFile:
    key = os.getpid(), index
    return _open_files.get(key) or _open_files.setdefault(key, _SpillFile())


class _BufferLocation(NamedTuple):
    extent: _SpillFileExtent
    start: int
    stop: int


@dataclass
class _SpilledItemHandle:
    metadata: bytes
    buffers: list[_BufferLocation | ByteArray]


class _BufferPickler(pickle.Pickler):
    def reducer_override(self, item: Any) -> Any:
        # numpy would copy datetime and non-contiguous arrays into the pickle itself.
        if type(item) is np.ndarray and item.dtype.kind == "M":
            return np.ndarray.view, (item.view(np.int64), item.dtype)
        if type(item) is np.ndarray and not item.flags.forc:
            return item.copy().__reduce_ex__(5)
        return NotImplemented


def _serialize_item(item: object) -> tuple[bytes, list[ByteArray]]:
    metadata, buffers = io.BytesIO(), []

    def collect_buffer(buffer: pickle.PickleBuffer) -> bool:
        if content := buffer.raw():
            buffers.append(np.frombuffer(content, np.uint8))
        return not content

    _BufferPickler(metadata, 5, buffer_callback=collect_buffer).dump(item)
    return metadata.getvalue(), buffers


class _MappingScope:
    """The memory mappings of one call. Each closes when the last array that views it is freed."""

    def __init__(self) -> None:
        self._mappings: dict[_SpillFileExtent, ByteArray] = {}

    def load_if_partition(self, argument: Any) -> Any:
        if not isinstance(argument, Partition):
            return argument
        handle: _SpilledItemHandle = argument.handle
        return pickle.loads(handle.metadata, buffers=map(self._read_buffer, handle.buffers))

    def _read_buffer(self, location: _BufferLocation | ByteArray) -> Any:
        if not isinstance(location, _BufferLocation):
            return location
        if location.extent not in self._mappings:
            self._mappings[location.extent] = location.extent.file.map_extent(location.extent)
        return self._mappings[location.extent][location.start : location.stop]

    def serialize_to_handle(self, item: object) -> _SpilledItemHandle:
        """Serialize `item`, with a location in place of each buffer that is already in a file."""
        bases = {extent: content.ctypes.data for extent, content in self._mappings.items()}

        def locate_buffer(buffer: ByteArray) -> _BufferLocation | ByteArray:
            address = buffer.ctypes.data
            for extent, base in bases.items():
                if base <= address < base + extent.length:
                    return _BufferLocation(extent, address - base, address - base + len(buffer))
            return buffer

        metadata, buffers = _serialize_item(item)
        return _SpilledItemHandle(metadata, list(map(locate_buffer, buffers)))

    def copy_memory_mapped_arrays[Output](self, result: Output) -> Output:
        """Copy the mapped arrays in `result`, since a view would keep its whole mapping open."""
        handle = self.serialize_to_handle(result)
        if not any(isinstance(location, _BufferLocation) for location in handle.buffers):
            return result
        copies: list[Any] = [
            self._read_buffer(buffer).copy() if isinstance(buffer, _BufferLocation) else buffer
            for buffer in handle.buffers
        ]
        return pickle.loads(handle.metadata, buffers=copies)  # type: ignore[no-any-return]


class _DiskBackend:
    def run[Output](
        self,
        function: Callable[..., Output],
        calls: Sequence[Sequence[Any]],
        progress_callback: parallel.ProgressCallback,
        *,
        large_results: bool,
        mutates: bool,
    ) -> Iterator[Output]:
        def run_call(call: Sequence[Any]) -> Output:
            mappings = _MappingScope()
            items = [mappings.load_if_partition(argument) for argument in call]
            result = function(*items)
            if mutates:
                vars(call[0].handle).update(vars(mappings.serialize_to_handle(items[0])))
            return mappings.copy_memory_mapped_arrays(result)

        return parallel.imap_parallel(run_call, calls, progress_callback)

    def persist(
        self, function: Callable[..., Any], calls: Iterable[Sequence[Any]], progress_callback: parallel.ProgressCallback
    ) -> Iterator[Partition]:
        # A file takes one writer at a time, so there is a second to turn to.
        files = [_get_or_create_spill_file(index) for index in range(min(parallel.get_thread_count(), _MAX_FILE_COUNT))]

        def run_call(call: Sequence[Any]) -> Partition:
            mappings = _MappingScope()
            item = function(*map(mappings.load_if_partition, call))
            handle = mappings.serialize_to_handle(item)
            if new_buffers := {
                index: buffer for index, buffer in enumerate(handle.buffers) if not isinstance(buffer, _BufferLocation)
            }:
                file = min(files, key=lambda file: file.busy)
                for index, location in zip(new_buffers, file.append(list(new_buffers.values())), strict=True):
                    handle.buffers[index] = location
            return Partition(handle, *get_row_and_byte_counts(item))

        return parallel.imap_parallel(run_call, calls, progress_callback)


DISK_BACKEND = _DiskBackend()


def spill_to_disk[Output](
    function: Callable[[Any], Output], items: Iterable[Any], progress_callback: parallel.ProgressCallback
) -> Sequence[Output]:
    """Like `derived`, for a stream of `items` that must not accumulate in memory."""
    return PartitionedSequence(DISK_BACKEND, tuple(DISK_BACKEND.persist(function, zip(items), progress_callback)))
