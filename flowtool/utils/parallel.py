"""The shared thread pool, and the progress callback through which work is reported and cancelled."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from typing import Protocol

lazy import numpy as np
lazy from numpy.typing import NDArray

_THREAD_PREFIX = "flowtool-pool"
_MIN_PARALLEL_ROW_COUNT = 20_000
_MIN_PARALLEL_SCAN_ROW_COUNT = 80_000
_MIN_CHUNKED_VALUE_COUNT, _VALUES_PER_CHUNK = 2_000_000, 100_000
_thread_state = threading.local()


class ProgressCallback(Protocol):
    """Reports progress, and raises if the work is cancelled. Without arguments it only checks for cancellation."""

    def __call__(self, fraction: float | None = None, text: str = "") -> None: ...


def ignore_progress(fraction: float | None = None, text: str = "") -> None:
    pass


def make_cancellation_only_callback(progress_callback: ProgressCallback) -> ProgressCallback:
    """Return a callback for a subtask, which checks for cancellation but reports no progress."""
    return lambda *_, **__: progress_callback()


@contextmanager
def disable_pool_for_current_thread() -> Iterator[None]:
    """Run this thread's work serially, for a caller that already uses every core."""
    _thread_state.is_serial = True
    try:
        yield
    finally:
        _thread_state.is_serial = False


@contextmanager
def set_cancellation_callback(progress_callback: ProgressCallback) -> Iterator[None]:
    """Let `progress_callback` cancel this thread's parallel and partition operations that are passed no callback."""
    previous_callback = get_cancellation_callback()
    _thread_state.cancellation_callback = progress_callback
    try:
        yield
    finally:
        _thread_state.cancellation_callback = previous_callback


def get_cancellation_callback() -> ProgressCallback:
    return getattr(_thread_state, "cancellation_callback", ignore_progress)


def resolve_progress_callback(progress_callback: ProgressCallback) -> ProgressCallback:
    """Return `progress_callback`, or this thread's cancellation callback in place of `ignore_progress`."""
    return get_cancellation_callback() if progress_callback is ignore_progress else progress_callback


def get_thread_count() -> int:
    if getattr(_thread_state, "is_serial", False):
        return 1
    requested = os.environ.get("FLOWTOOL_THREADS", "")
    if requested.isdecimal():
        return max(1, int(requested))
    get_affinity = getattr(os, "sched_getaffinity", None)
    return len(get_affinity(0)) if get_affinity else os.cpu_count() or 1


@cache
def _get_pool(thread_count: int, process_id: int) -> ThreadPoolExecutor:
    # Keyed by process, because a forked child inherits the pool without its threads.
    return ThreadPoolExecutor(thread_count, _THREAD_PREFIX)


def _is_pool_thread() -> bool:
    return threading.current_thread().name.startswith(_THREAD_PREFIX)


def imap_parallel[Item, Output](
    function: Callable[[Item], Output], items: Iterable[Item], progress_callback: ProgressCallback = ignore_progress
) -> Iterator[Output]:
    """Yield `function(item)` in the order of `items`. The number of pending calls is bounded, to limit memory."""
    thread_count, progress_callback = get_thread_count(), resolve_progress_callback(progress_callback)
    is_single_item = isinstance(items, Sequence) and len(items) < 2
    if thread_count == 1 or is_single_item or _is_pool_thread():
        for item in items:
            progress_callback()
            yield function(item)
        return
    pool = _get_pool(thread_count, os.getpid())
    pending: deque[Future[Output]] = deque()
    try:
        for item in items:
            progress_callback()
            pending.append(pool.submit(function, item))
            if len(pending) > 3 * thread_count:
                yield _wait_for_oldest(pending, progress_callback)
        while pending:
            yield _wait_for_oldest(pending, progress_callback)
    finally:
        for future in pending:
            future.cancel()


def _wait_for_oldest[Output](pending: deque[Future[Output]], progress_callback: ProgressCallback) -> Output:
    while not pending[0].done() and not wait([pending[0]], timeout=0.04).done:
        progress_callback()
    return pending.popleft().result()


def map_parallel[Item, Output](
    function: Callable[[Item], Output], items: Iterable[Item], progress_callback: ProgressCallback = ignore_progress
) -> list[Output]:
    return list(imap_parallel(function, items, progress_callback))


def map_short_tasks[Item, Output](
    function: Callable[[Item], Output],
    items: Sequence[Item],
    progress_callback: ProgressCallback = ignore_progress,
    *,
    uses_calling_thread: bool = False,
) -> list[Output]:
    """Like `map_parallel`, but each thread loops over a shared queue, so that few threads need waking.

    `uses_calling_thread` saves two more wake-ups, but cancellation then waits for the current call of `function`.
    """
    thread_count, progress_callback = min(get_thread_count(), len(items)), resolve_progress_callback(progress_callback)
    if thread_count < 2 or _is_pool_thread():
        return map_parallel(function, items, progress_callback)
    queue, results = deque(enumerate(items)), dict[int, Output]()

    def process_queue(check_cancellation: ProgressCallback) -> None:
        try:
            while queue:
                check_cancellation()
                try:
                    index, item = queue.popleft()
                except IndexError:  # another thread took the last item
                    return
                results[index] = function(item)
        finally:
            queue.clear()

    progress_callback()
    pool = _get_pool(get_thread_count(), os.getpid())
    pending = deque(pool.submit(process_queue, ignore_progress) for _ in range(thread_count - uses_calling_thread))
    try:
        if uses_calling_thread:
            process_queue(progress_callback)
            # A task that has not started would find the queue empty, after waiting behind another job's tasks.
            pending = deque(future for future in pending if not future.cancel())
        while pending:
            _wait_for_oldest(pending, progress_callback)
    finally:
        queue.clear()
    return [results[index] for index in range(len(items))]


def map_columns[Item, Output](
    function: Callable[[Item], Output],
    columns: Sequence[Item],
    row_count: int,
    progress_callback: ProgressCallback = ignore_progress,
) -> list[Output]:
    """Map `function` over `columns`, serially if `row_count` is too small to repay the pool's overhead."""
    if row_count >= _MIN_PARALLEL_ROW_COUNT:
        return map_parallel(function, columns, progress_callback)
    results, progress_callback = [], resolve_progress_callback(progress_callback)
    for column in columns:
        progress_callback()
        results.append(function(column))
    return results


def scan_columns[Item, Output](
    function: Callable[[Item], Output], columns: Sequence[Item], row_count: int, progress_callback: ProgressCallback
) -> list[Output]:
    """Like `map_columns`, for a few numpy passes per column. Threads then gain only on longer columns."""
    if row_count < _MIN_PARALLEL_SCAN_ROW_COUNT:
        return map_columns(function, columns, 0, progress_callback)
    return map_short_tasks(function, columns, progress_callback, uses_calling_thread=True)


def split_range(count: int, size: int) -> list[slice]:
    """Return consecutive slices of at most `size` items that cover `count` items."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def take_rows_in_chunks[Scalar: np.generic](
    matrix: NDArray[Scalar], rows: Sequence[int] | NDArray[np.integer]
) -> NDArray[Scalar]:
    """Return `matrix[rows]`. A large copy runs on the pool, and can be cancelled."""
    if len(rows) * matrix.shape[1] < _MIN_CHUNKED_VALUE_COUNT:
        return matrix.take(rows, axis=0)
    result = np.empty((len(rows), matrix.shape[1]), matrix.dtype)

    def fill_chunk(chunk: slice) -> None:
        result[chunk] = matrix.take(rows[chunk], axis=0)

    map_parallel(fill_chunk, split_range(len(rows), max(1, _VALUES_PER_CHUNK // matrix.shape[1])))
    return result


def run_in_thread_with_cancellation[Output](
    function: Callable[[], Output], progress_callback: ProgressCallback
) -> Output:
    """Wait for an uninterruptible `function` while checking for cancellation. If cancelled, it runs on unobserved."""
    future: Future[Output] = Future()

    def run_function() -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run_function, daemon=True).start()
    while not future.done():
        wait([future], 0.04)
        progress_callback()
    return future.result()
