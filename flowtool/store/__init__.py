"""Partitions on disk or on Dask workers, and the memory budget."""

lazy from flowtool.store.disk_backend import DISK_BACKEND, spill_to_disk
lazy from flowtool.store.order_statistics import CumulativeDistribution, OrderStatistics
lazy from flowtool.store.partitions import (
    PartitionedSequence,
    StorageBackend,
    concatenate_partitions,
    derived,
    each,
    get_progress_callback_if_in_memory,
    get_row_counts,
    get_row_offsets,
    group_row_indices_by_partition,
    imap_partitions,
    select_partitions,
    split_indices,
)
lazy from flowtool.store.placement import Placement
lazy from flowtool.store.settings import TooLarge, configure, parse_memory_budget

__all__ = [
    "DISK_BACKEND",
    "CumulativeDistribution",
    "OrderStatistics",
    "PartitionedSequence",
    "Placement",
    "StorageBackend",
    "TooLarge",
    "concatenate_partitions",
    "configure",
    "derived",
    "each",
    "get_progress_callback_if_in_memory",
    "get_row_counts",
    "get_row_offsets",
    "group_row_indices_by_partition",
    "imap_partitions",
    "parse_memory_budget",
    "select_partitions",
    "spill_to_disk",
    "split_indices",
]
