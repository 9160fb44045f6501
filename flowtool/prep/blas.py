"""A single-thread limit for BLAS, whose threads would otherwise compete with those of the thread pool."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from threadpoolctl import threadpool_limits

_lock = threading.Lock()
_limit_stack = ExitStack()
_reference_count = 0


@contextmanager
def limit_blas_to_one_thread() -> Iterator[None]:
    """Limit BLAS to one thread within the context.

    The limit is process-wide and contexts can overlap, so the first to enter sets it and the last removes it.
    """
    global _reference_count
    with _lock:
        if not _reference_count:
            _limit_stack.enter_context(threadpool_limits(1, "blas"))
        _reference_count += 1
    try:
        yield
    finally:
        with _lock:
            _reference_count -= 1
            if not _reference_count:
                _limit_stack.close()
