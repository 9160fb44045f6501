"""Cached in-memory previews of partitioned tables: all rows if they fit in memory, otherwise a sample."""

from weakref import WeakKeyDictionary

from flowtool.data import Table
from flowtool.language import format_number, tr
from flowtool.store import PartitionedSequence
from flowtool.utils.parallel import ProgressCallback, ignore_progress

_preview_cache: WeakKeyDictionary[Table, Table] = WeakKeyDictionary()
_source_row_counts: WeakKeyDictionary[Table, int] = WeakKeyDictionary()


def get_cached_preview(table: Table) -> Table | None:
    """Return the preview of `table`, or None if it has not been loaded. An in-memory table is its own preview."""
    return _preview_cache.get(table) if isinstance(table.blocks, PartitionedSequence) else table


def load_preview(table: Table, progress_callback: ProgressCallback = ignore_progress) -> Table:
    """Return the preview of `table`. All views share it, because loading it takes a full scan of the table."""
    preview = get_cached_preview(table)
    if preview is None:
        preview = _preview_cache.setdefault(table, table.preview(progress_callback=progress_callback))
        if len(preview) < len(table):
            _source_row_counts[preview] = len(table)
    return preview


def format_sample_note(preview: Table, shown_count: int | None = None) -> str:
    """Return a note with the sample size, or "" if all rows are shown. `shown_count` is for a subset of `preview`."""
    count, total = len(preview) if shown_count is None else shown_count, _source_row_counts.get(preview, len(preview))
    if count == total:
        return ""
    return tr(
        "Showing a random sample of {count} of the {total} rows.",
        count=format_number(count),
        total=format_number(total),
    )
