"""Runs the tasks of a dependency graph, several at a time where that is allowed."""

import contextvars
import heapq
import math
import queue
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

_POLL_INTERVAL_SECONDS = 0.1  # on Windows, Ctrl-C does not interrupt an untimed wait
_ABORT_TIMEOUT_SECONDS = 0.25


class Task[Output](NamedTuple):
    function: Callable[[], Output]
    cost: float = math.inf
    """The fraction of the memory for concurrent tasks that it needs. Above 1, it runs alone and in its turn."""
    key: str = ""
    """Tasks with the same key do not overlap."""
    is_immediate: bool = False
    """Whether it is too short to be worth a thread."""


class Scheduler[Output]:
    """Yields each task's name and output as it finishes. With one thread, that is the order of `dependencies`.

    A task that has nothing to overlap with runs on the caller's thread.
    """

    def __init__(
        self, dependencies: Mapping[str, Collection[str]], create_task: Callable[[str], Task[Output]], thread_count: int
    ) -> None:
        """`dependencies` is in topological order. `create_task` is called once those of a task have been yielded."""
        self.aborted = threading.Event()
        """Set when the caller stops iterating. Running tasks should then raise."""
        self._names, self._create_task, self._thread_count = list(dependencies), create_task, thread_count
        self._pending_counts = [len(dependencies[name]) for name in self._names]
        self._dependents: dict[str, list[int]] = defaultdict(list)
        for index, name in enumerate(self._names):
            for dependency in dependencies[name]:
                self._dependents[dependency].append(index)
        self._ready = [index for index, count in enumerate(self._pending_counts) if not count]
        self._running: dict[str, tuple[Task[Output], threading.Thread]] = {}
        self._finished: queue.SimpleQueue[tuple[str, Output | BaseException]] = queue.SimpleQueue()

    def __iter__(self) -> Iterator[tuple[str, Output]]:
        try:
            while self._ready or self._running:
                if finished := self._advance():
                    yield finished
                    for index in self._dependents[finished[0]]:
                        self._pending_counts[index] -= 1
                        if not self._pending_counts[index]:
                            heapq.heappush(self._ready, index)
        finally:
            self.aborted.set()
            for _, thread in self._running.values():
                thread.join(_ABORT_TIMEOUT_SECONDS)

    def _advance(self) -> tuple[str, Output] | None:
        """Start or run the first ready task, or else wait for a running one. Return a task that has finished."""
        if self._ready and len(self._running) < self._thread_count and self._finished.empty():
            task = self._create_task(name := self._names[self._ready[0]])
            is_alone = not self._running and (len(self._ready) == 1 or self._thread_count == 1 or task.cost > 1)
            if is_alone or task.is_immediate:
                heapq.heappop(self._ready)
                return name, task.function()
            others = [other for other, _ in self._running.values()]
            if task.cost + sum(other.cost for other in others) <= 1 and all(task.key != o.key for o in others):
                heapq.heappop(self._ready)
                self._start_thread(name, task)
                return None
        name, outcome = self._wait_for_task()
        if isinstance(outcome, BaseException):
            while self._running:  # each has its own cancellation, and a later run may need its result
                self._wait_for_task()
            raise outcome
        return name, outcome

    def _start_thread(self, name: str, task: Task[Output]) -> None:
        def run_task() -> None:
            try:
                self._finished.put((name, task.function()))
            except BaseException as error:
                self._finished.put((name, error))

        thread = threading.Thread(
            target=run_task, name="flowtool-branch", daemon=True, context=contextvars.copy_context()
        )
        self._running[name] = task, thread
        thread.start()

    def _wait_for_task(self) -> tuple[str, Output | BaseException]:
        while True:
            with suppress(queue.Empty):
                name, outcome = self._finished.get(timeout=_POLL_INTERVAL_SECONDS)
                self._running.pop(name)[1].join()
                return name, outcome
