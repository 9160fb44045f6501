"""A least-recently-used cache of node results, within a memory budget."""

import threading
from collections import OrderedDict

from flowtool.engine.result import Result


class ResultCache:
    """Thread-safe, since all open flows share one."""

    def __init__(self, budget: int = 1_500_000_000) -> None:
        self._budget = budget
        self._results: OrderedDict[str, tuple[Result, int]] = OrderedDict()
        self._used_bytes = 0
        self._lock = threading.Lock()

    def get(self, cache_key: str) -> Result | None:
        with self._lock:
            if cache_key not in self._results:
                return None
            self._results.move_to_end(cache_key)
            return self._results[cache_key][0]

    def put(self, cache_key: str, result: Result) -> None:
        # The fixed overhead bounds the number of small results.
        size = result.nbytes + 1_000_000
        with self._lock:
            if cache_key not in self._results:
                self._results[cache_key] = result, size
                self._used_bytes += size
            while self._used_bytes > self._budget:
                self._used_bytes -= self._results.popitem(last=False)[1][1]
