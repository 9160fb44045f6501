"""The Dask backend: items held by the workers of a cluster.

Each item is the result of a task, so the scheduler recomputes it from the file if its worker is lost.
"""

import atexit
import io
import logging
import operator
import signal
import sys
import time
import traceback
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import islice
from multiprocessing import resource_tracker
from types import LazyImportType
from typing import Any
from uuid import uuid4

import cloudpickle  # type: ignore[import-untyped]
import dask.config
import distributed
import platformdirs

from flowtool import language
from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.store import dask_tasks
from flowtool.store.partitions import Partition, PartitionedSequence
from flowtool.store.settings import format_memory_setting_name
from flowtool.utils import parallel
from flowtool.utils.formatting import quote_value
from flowtool.utils.parallel import ProgressCallback, run_in_thread_with_cancellation
from flowtool.utils.setting_names import get_setting_formatter

CONNECT_TIMEOUT_SECONDS = 3
WORKER_TIMEOUT_SECONDS = 10
"""How long to wait for a scheduler that has no workers."""

_MAX_PENDING_LARGE_RESULTS = 4
_MAX_LOCAL_WORKERS = 4
_connections: dict[str, DaskBackend] = {}


def _is_unrelated_to_reconnection(record: logging.LogRecord) -> bool:
    """Return False for Dask's log of a failed reconnection, which the backend reports as one FlowtoolError."""
    frames = traceback.walk_tb(record.exc_info[2] if record.exc_info else None)
    return "_reconnect" not in (record.funcName, *(frame.f_code.co_name for frame, _ in frames))


logging.getLogger("distributed.client").addFilter(_is_unrelated_to_reconnection)


def connect_to_cluster(address: str, progress_callback: ProgressCallback) -> DaskBackend:
    """Return the backend for `address`. The connection stays open for later runs."""
    if address not in _connections or not _connections[address].is_connected:
        progress_callback(None, tr("Connecting to the cluster"))
        _connections[address] = run_in_thread_with_cancellation(lambda: DaskBackend(address), progress_callback)
    _connections[address].check_worker_count_and_versions(progress_callback)
    return _connections[address]


@atexit.register
def close_connections() -> None:
    """Close every connection, and stop the local cluster."""
    while _connections:
        _connections.popitem()[1].close()


class _TaskPickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, item: Any) -> Any:
        if isinstance(item, LazyImportType):  # a global of a pickled function that has not been used yet
            return operator.getitem, ([item.resolve()], 0)
        if isinstance(item, PartitionedSequence):
            # A closure that refers to a table is serialized without the table's rows.
            return PartitionedSequence, (
                dask_tasks.DetachedTablePlaceholderBackend(),
                tuple(part._replace(handle=None) for part in item.partitions),
            )
        return super().reducer_override(item)


def _serialize_value(value: object) -> bytes:
    _TaskPickler(content := io.BytesIO()).dump(value)
    return content.getvalue()


def _pickle_with_message_settings(function: Callable[..., Any]) -> bytes:
    return _serialize_value(
        partial(dask_tasks.call_with_client_message_format, language.get_language(), get_setting_formatter(), function)
    )


class DaskBackend:
    def __init__(self, address: str) -> None:
        self._address, self.thread_count = address, 1
        with ExitStack() as exit_stack:
            target = exit_stack.enter_context(_start_local_cluster()) if address == "local" else address
            try:
                self._client: Any = distributed.Client(target, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
            except OSError, ValueError, TypeError, RuntimeError:
                raise FlowtoolError(
                    tr(
                        'No Dask scheduler answers at {address}. Start one with "dask scheduler" and give the '
                        "address that it prints, such as tcp://10.0.0.5:8786.",
                        address=quote_value(address),
                    )
                ) from None
            exit_stack.callback(self._client.close)
            self.close = exit_stack.pop_all().close

    @property
    def is_connected(self) -> bool:
        return bool(self._client.status == "running")

    @contextmanager
    def _wrap_connection_errors(self) -> Iterator[None]:
        try:
            yield
        except distributed.KilledWorker:
            raise FlowtoolError(
                tr(
                    "Several workers crashed on the same block. Give them more memory, or lower the memory budget "
                    "with {setting}.",
                    setting=format_memory_setting_name(),
                )
            ) from None
        except OSError, CancelledError, distributed.client.ClosedClientError:
            raise self._create_connection_lost_error() from None

    def _create_connection_lost_error(self) -> FlowtoolError:
        return FlowtoolError(
            tr("The connection to the scheduler at {address} was lost. Load the data again.", address=self._address)
        )

    def _wait_for_workers(self, progress_callback: ProgressCallback) -> None:
        deadline = time.monotonic() + WORKER_TIMEOUT_SECONDS
        while not (
            threads_by_worker := run_in_thread_with_cancellation(self._client.nthreads, progress_callback)
            if self.is_connected
            else {}
        ):
            if not self.is_connected:
                raise self._create_connection_lost_error()
            if time.monotonic() > deadline:
                raise FlowtoolError(
                    tr(
                        'The scheduler at {address} has no workers. Start some with "dask worker {address}".',
                        address=self._address,
                    )
                )
            progress_callback(None, tr("Waiting for a worker"))
            time.sleep(0.1)
        self.thread_count = sum(threads_by_worker.values())

    def check_worker_count_and_versions(self, progress_callback: ProgressCallback) -> None:
        """Raise FlowtoolError unless there are workers, and all run this version of flowtool."""
        with self._wrap_connection_errors():
            self._wait_for_workers(progress_callback)
            versions = run_in_thread_with_cancellation(
                lambda: self._client.run(dask_tasks.make_worker_version_getter(), on_error="ignore"), progress_callback
            )
        client_version = dask_tasks.make_worker_version_getter()()
        if mismatched_workers := [worker for worker, version in versions.items() if version != client_version]:
            raise FlowtoolError(
                tr(
                    "The worker at {worker} does not have flowtool {version}. Install it there, and start it again.",
                    worker=mismatched_workers[0],
                    version=client_version,
                )
            )

    def _submit(self, function: bytes, calls: Sequence[Sequence[Any]]) -> list[Any]:
        # Plain arguments are pickled, or Dask would search them for tasks and keys.
        values = {id(argument): argument for call in calls for argument in call if not isinstance(argument, Partition)}
        pickled_by_id = {key: dask_tasks.PickledValue(_serialize_value(value)) for key, value in values.items()}
        argument_lists = [
            [argument.handle if isinstance(argument, Partition) else pickled_by_id[id(argument)] for argument in call]
            for call in calls
        ]
        name = f"flowtool-{uuid4().hex}"
        keys = [(name, index) for index in range(len(calls))]
        arguments = zip(*argument_lists, strict=True)
        return (
            list(self._client.map(dask_tasks.run_task, [function] * len(calls), *arguments, key=keys)) if calls else []
        )

    def _iter_results(self, futures: Sequence[Any], progress_callback: ProgressCallback) -> Iterator[Any]:
        """Yield the results in order. Finished futures are fetched together, to save round trips."""
        pending, last_check = deque(futures), time.monotonic()
        while pending:
            progress_callback()
            time.sleep(0.002)
            ready = []
            while pending and pending[0].done():
                ready.append(pending.popleft())
            if ready:
                yield from map(dask_tasks.unwrap_result, self._gather_results(ready, progress_callback))
            elif time.monotonic() > last_check + 1:
                self._wait_for_workers(progress_callback)
                last_check = time.monotonic()

    def _gather_results(self, ready: list[Any], progress_callback: ProgressCallback) -> list[Any]:
        # If their worker has just died, this waits until they are recomputed.
        next_check = time.monotonic() + 1

        def check_progress(fraction: float | None = None, text: str = "") -> None:
            nonlocal next_check
            progress_callback()
            if time.monotonic() > next_check:
                self._wait_for_workers(progress_callback)
                next_check = time.monotonic() + 1

        return list(run_in_thread_with_cancellation(lambda: self._client.gather(ready), check_progress))

    def run[Output](
        self,
        function: Callable[..., Output],
        calls: Sequence[Sequence[Any]],
        progress_callback: ProgressCallback,
        *,
        large_results: bool,
        mutates: bool,
    ) -> Iterator[Output]:
        pickled_function, remaining_calls = _pickle_with_message_settings(function), iter(calls)
        batch_size = min(self.thread_count, _MAX_PENDING_LARGE_RESULTS) if large_results else len(calls)
        with self._wrap_connection_errors():
            # Dask cancels the tasks of futures that go out of scope, as after Stop.
            futures = self._submit(pickled_function, list(islice(remaining_calls, batch_size)))
            while futures:
                next_futures = self._submit(pickled_function, list(islice(remaining_calls, batch_size)))
                yield from self._iter_results(futures, progress_callback)
                futures = next_futures

    def persist(
        self, function: Callable[..., Any], calls: Iterable[Sequence[Any]], progress_callback: ProgressCallback
    ) -> Iterator[Partition]:
        with self._wrap_connection_errors():
            items = self._submit(_pickle_with_message_settings(function), list(calls))
            sizes = self._iter_results(
                self._client.map(dask_tasks.get_result_row_and_byte_counts, items, pure=False), progress_callback
            )
            for item, size in zip(items, sizes, strict=True):
                yield Partition(item, *size)


def _start_local_cluster() -> Any:
    # A worker removes its own subdirectory on exit, and those of killed workers on startup.
    directory = platformdirs.user_cache_path("flowtool", appauthor=False) / "workers"
    directory.mkdir(0o700, parents=True, exist_ok=True)
    if sys.platform != "win32":
        # The workers inherit this thread's mask, so Ctrl-C in the terminal reaches only us, and we close them.
        resource_tracker.ensure_running()  # starting it would lift the mask
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    with dask.config.set({"temporary-directory": str(directory)}):  # the scheduler takes no argument for it
        return distributed.LocalCluster(  # type: ignore[no-untyped-call]
            host="127.0.0.1",
            n_workers=min(parallel.get_thread_count(), _MAX_LOCAL_WORKERS),
            threads_per_worker=-(-parallel.get_thread_count() // _MAX_LOCAL_WORKERS),
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            silence_logs=logging.CRITICAL,
        )
