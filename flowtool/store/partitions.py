"""Run functions on the partitions of a table: in memory, on disk or on Dask workers.

Each function takes sequences of equal length and calls `function` with one item of each, like `map`. If one is
a `PartitionedSequence`, the call runs where its items are: possibly in another process, and more than once.
`function` must therefore depend only on its arguments, and capture no progress callback.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

lazy import numpy as np
lazy from numpy.typing import NDArray

from flowtool.language import format_number, tr
from flowtool.store.settings import (
    TooLarge,
    can_fetch_whole,
    format_byte_count,
    format_memory_setting_name,
    get_memory_budget,
    require_table_fits_in_memory,
)
from flowtool.utils import parallel
from flowtool.utils.parallel import ProgressCallback, ignore_progress


class Partition(NamedTuple):
    """A reference to an item in a store. The item is freed with the last reference."""

    handle: Any
    row_count: int
    nbytes: int


def get_row_and_byte_counts(item: object) -> tuple[int, int]:
    """Return the row count and the size in bytes of `item`."""
    return len(item) if isinstance(item, Sized) else 0, getattr(item, "nbytes", 0)


class StorageBackend(Protocol):
    """Holds items and runs functions on them. Each call is an argument list, with a `Partition` for a held item."""

    def run[Output](
        self,
        function: Callable[..., Output],
        calls: Sequence[Sequence[Any]],
        progress_callback: ProgressCallback,
        *,
        large_results: bool,
        mutates: bool,
    ) -> Iterator[Output]: ...

    def persist(
        self, function: Callable[..., Any], calls: Iterable[Sequence[Any]], progress_callback: ProgressCallback
    ) -> Iterator[Partition]: ...


@dataclass(frozen=True, eq=False)
class PartitionedSequence[Item](Sequence[Item]):
    """Items held by a storage backend. Indexing or iterating fetches all of them, or raises `TooLarge`."""

    store: StorageBackend
    partitions: tuple[Partition, ...]

    def __len__(self) -> int:
        return len(self.partitions)

    def __getitem__(self, index: Any) -> Any:
        return self._items[index]

    def __iter__(self) -> Iterator[Item]:
        return iter(self._items)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle or deep copy holds the items themselves, because a store's handles are valid only here."""
        if "_items" in vars(self):
            return tuple, (self._items,)
        if self.too_large:
            raise TooLarge(
                tr(
                    "Cannot pickle or copy this table: it, or the table that it was derived from, has {rows} rows "
                    "({size}), too many for the memory budget of {budget}. Write it to a file with flowtool.save, or "
                    "raise the budget with {setting}.",
                    rows=format_number(sum(get_row_counts(self))),
                    size=format_byte_count(self.nbytes),
                    budget=format_byte_count(get_memory_budget()),
                    setting=format_memory_setting_name(),
                )
            )
        return tuple, (list(imap_partitions(lambda item: item, self)),)

    @cached_property
    def nbytes(self) -> int:
        return sum(partition.nbytes for partition in self.partitions)

    @property
    def too_large(self) -> bool:
        return "_items" not in vars(self) and not can_fetch_whole(self.nbytes)

    @cached_property
    def _items(self) -> list[Item]:
        require_table_fits_in_memory(sum(get_row_counts(self)), self.nbytes)
        return list(imap_partitions(lambda item: item, self))


def get_row_counts(items: Sequence[Any]) -> list[int]:
    return (
        [partition.row_count for partition in items.partitions]
        if isinstance(items, PartitionedSequence)
        else [len(item) for item in items]
    )


def get_row_offsets(items: Sequence[Any]) -> list[int]:
    """Return the global index of each item's first row."""
    return np.cumsum([0, *get_row_counts(items)])[:-1].tolist()  # type: ignore[no-any-return]


def select_partitions[Item](items: Sequence[Item], indices: Iterable[int]) -> Sequence[Item]:
    if isinstance(items, PartitionedSequence):
        return PartitionedSequence(items.store, tuple(items.partitions[index] for index in indices))
    return [items[index] for index in indices]


def concatenate_partitions[Item](sequences: Sequence[Sequence[Item]]) -> Sequence[Item]:
    """Concatenate `sequences`, which must share one storage backend."""
    if store := _find_backend(sequences):
        return PartitionedSequence(
            store,
            tuple(
                partition
                for sequence in sequences
                if isinstance(sequence, PartitionedSequence)
                for partition in sequence.partitions
            ),
        )
    return [item for sequence in sequences for item in sequence]


def split_indices(row_indices: NDArray[np.intp], lengths: Sequence[int]) -> list[NDArray[np.intp]]:
    """Split ascending `row_indices` into local indices of consecutive partitions with these `lengths`."""
    offsets = np.cumsum([0, *lengths[:-1]])
    return [
        indices - start
        for indices, start in zip(np.split(row_indices, row_indices.searchsorted(offsets[1:])), offsets, strict=True)
    ]


def group_row_indices_by_partition[Item](
    items: Sequence[Item], row_indices: NDArray[np.integer]
) -> tuple[Sequence[Item], list[NDArray[np.intp]], NDArray[np.intp]]:
    """Group the global `row_indices` by partition.

    Return the partitions that contain them (the first partition if `row_indices` is empty), the local indices
    for each, and the permutation that restores the order of `row_indices`.
    """
    sort_order = np.argsort(row_indices, kind="stable")
    local_indices = split_indices(row_indices[sort_order].astype(np.intp, copy=False), get_row_counts(items))
    used = [index for index, indices in enumerate(local_indices) if len(indices)] or [0]
    inverse_order = np.empty(len(row_indices), np.intp)
    inverse_order[sort_order] = np.arange(len(row_indices))
    return select_partitions(items, used), [local_indices[index] for index in used], inverse_order


def get_progress_callback_if_in_memory(items: Sequence[Any], progress_callback: ProgressCallback) -> ProgressCallback:
    """Return the progress callback that a function running on `items` may call: none outside this process."""
    return ignore_progress if isinstance(items, PartitionedSequence) else progress_callback


def _find_backend(sequences: Sequence[Iterable[Any]]) -> StorageBackend | None:
    return next((sequence.store for sequence in sequences if isinstance(sequence, PartitionedSequence)), None)


def _build_argument_tuples(sequences: Sequence[Iterable[Any]]) -> list[tuple[Any, ...]]:
    return list(
        zip(
            *(sequence.partitions if isinstance(sequence, PartitionedSequence) else sequence for sequence in sequences),
            strict=True,
        )
    )


def _report_progress[Output](
    results: Iterator[Output], count: int, progress_callback: ProgressCallback, text: str
) -> Iterator[Output]:
    for done_count, result in enumerate(results, 1):
        progress_callback(done_count / count, text)
        yield result


def imap_partitions[Output](
    function: Callable[..., Output],
    *sequences: Iterable[Any],
    progress_callback: ProgressCallback = ignore_progress,
    text: str = "",
    large_results: bool = True,
    mutates: bool = False,
) -> Iterator[Output]:
    """Yield the results in order. With `large_results`, only a few are pending at once.

    With `mutates`, `function` may modify its first argument. A backend tries to keep the change, but may later
    pass an earlier state.
    """
    store, calls = _find_backend(sequences), _build_argument_tuples(sequences)
    if store is None:
        results = parallel.imap_parallel(lambda call: function(*call), calls, progress_callback)
    else:
        results = store.run(
            function,
            calls,
            parallel.resolve_progress_callback(progress_callback),
            large_results=large_results,
            mutates=mutates,
        )
    return _report_progress(results, len(calls), progress_callback, text) if text else results


def each[Output](
    function: Callable[..., Output],
    *sequences: Iterable[Any],
    progress_callback: ProgressCallback = ignore_progress,
    text: str = "",
) -> list[Output]:
    """Return the result for each item, as a list. The results should be small compared with the items."""
    return list(
        imap_partitions(function, *sequences, progress_callback=progress_callback, text=text, large_results=False)
    )


def derived[Output](
    function: Callable[..., Output],
    *sequences: Iterable[Any],
    progress_callback: ProgressCallback = ignore_progress,
    text: str = "",
    into: StorageBackend | None = None,
) -> Sequence[Output]:
    """Map over the items, keeping the results in the same backend. Shared arrays are not stored twice."""
    store = _find_backend(sequences) or into
    if store is None:
        return tuple(imap_partitions(function, *sequences, progress_callback=progress_callback, text=text))
    calls = _build_argument_tuples(sequences)
    partitions = store.persist(function, calls, parallel.resolve_progress_callback(progress_callback))
    return PartitionedSequence(
        store, tuple(_report_progress(partitions, len(calls), progress_callback, text) if text else partitions)
    )
