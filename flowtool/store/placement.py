"""Choice of the storage backend and the block size for a table that is about to be read."""

import importlib.util
from typing import NamedTuple

from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.store.disk_backend import DISK_BACKEND
from flowtool.store.partitions import StorageBackend
from flowtool.store.settings import can_keep_in_memory, get_memory_budget, get_scheduler_address
from flowtool.utils import parallel
lazy from flowtool.store import dask_backend

_MAX_BLOCK_BYTES = 32_000_000
_MIN_WORKER_BLOCK_BYTES = 4_000_000
_MAX_SMALL_BLOCK_COUNT = 16
_BLOCK_COPIES_PER_THREAD = 16  # held in memory while a thread parses or writes a block


class Placement(NamedTuple):
    store: StorageBackend | None
    """None means this process's memory."""
    block_bytes: int


def choose_placement(
    nbytes: float, column_count: int, progress_callback: parallel.ProgressCallback, splittable: bool = True
) -> Placement:
    """Dask workers read their own blocks, so a file that is not `splittable` stays on this computer."""
    block_bytes = min(
        _MAX_BLOCK_BYTES, get_memory_budget() // (_BLOCK_COPIES_PER_THREAD * max(2, parallel.get_thread_count()))
    )
    # Each column costs a fixed time in each block, so a wide table needs longer blocks.
    block_bytes = max(block_bytes, min(8 * column_count**2, _MAX_BLOCK_BYTES, get_memory_budget() // 8))
    # Even with a tiny budget, the blocks' metadata must not outweigh their data.
    block_bytes = max(block_bytes, min(int(nbytes) // _MAX_SMALL_BLOCK_COUNT + 1, 1_000_000))
    if get_scheduler_address() and splittable:
        if importlib.util.find_spec("distributed") is None:
            raise FlowtoolError(tr('A scheduler needs Dask. Install it with: pip install "dask[distributed]"'))
        backend = dask_backend.connect_to_cluster(get_scheduler_address(), progress_callback)
        return Placement(
            backend, min(block_bytes, max(_MIN_WORKER_BLOCK_BYTES, int(nbytes) // (2 * backend.thread_count) + 1))
        )
    return Placement(None, _MAX_BLOCK_BYTES) if can_keep_in_memory(nbytes) else Placement(DISK_BACKEND, block_bytes)
