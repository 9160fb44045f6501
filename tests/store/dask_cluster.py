"""A real Dask scheduler and worker processes on loopback, started through the `dask` command."""

import json
import subprocess
import sys
import time
from pathlib import Path

import distributed

from flowtool.store import dask_backend

_ROOT = Path(__file__).parents[2]


class DaskCluster:
    def __init__(self, directory, worker_count=2):
        self._directory, self._worker_count, self.workers = directory, worker_count, []

    def _start_process(self, *arguments):
        command = [sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1", "--no-dashboard"]
        command += ["--dashboard-address", "127.0.0.1:0"]
        with (self._directory / "log.txt").open("ab") as log:
            return subprocess.Popen(command, stdout=log, stderr=log, cwd=_ROOT)

    def __enter__(self):
        scheduler_file = self._directory / "scheduler.json"
        self._scheduler = self._start_process("scheduler", "--port", "0", "--scheduler-file", str(scheduler_file))
        try:
            _wait_until(lambda: scheduler_file.exists() and scheduler_file.read_text().endswith("}"))
            self.address = json.loads(scheduler_file.read_text())["address"]
            self.client = distributed.Client(self.address, set_as_default=False)
            self.start_missing_workers()
        except BaseException:
            self._stop()
            raise
        return self

    def start_missing_workers(self):
        """Start workers until the cluster has `worker_count` of them."""
        options = "--nthreads", "1", "--no-nanny", "--memory-limit", "0", "--local-directory", str(self._directory)
        self.workers += [
            self._start_process("worker", self.address, *options) for _ in range(self._worker_count - len(self.workers))
        ]
        _wait_until(lambda: len(self.client.nthreads()) == self._worker_count)

    def kill_worker(self):
        worker = self.workers.pop(0)
        worker.kill()
        worker.wait()

    def kill_scheduler(self):
        self._scheduler.kill()
        self._scheduler.wait()

    def __exit__(self, *_):
        dask_backend.close_connections()
        self.client.close()
        self._stop()

    def _stop(self):
        for process in [*self.workers, self._scheduler]:
            process.kill()
            process.wait()


def _wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "the cluster did not start"
        time.sleep(0.05)
