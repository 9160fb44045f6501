"""Read the files of each format into the storage that suits their size: memory, disk or Dask workers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from flowtool import store
from flowtool.data import infer_roles
from flowtool.io.arff.long_integer_ids import read_with_long_ids_as_strings
from flowtool.io.arff.partitioned_read import read_arff_partitioned
from flowtool.io.csv.partitioned_read import read_csv_partitioned
from flowtool.io.discovery import require_same_columns
from flowtool.io.schema_unification import TypedBlock, merge_typed_blocks
from flowtool.io.text.chunk_reader import strip_gzip_suffix
from flowtool.io.text.partitions import ByteSizeEstimate, require_disk_space
from flowtool.language import tr, tr_plural
from flowtool.parsing.options import FileOptions, LoadResult, ParseOptions
from flowtool.store import Placement
from flowtool.store.placement import choose_placement
from flowtool.store.settings import format_byte_count, get_memory_budget, get_scheduler_address
from flowtool.utils.files import require_unchanged, wrap_read_errors
from flowtool.utils.parallel import ProgressCallback
lazy from flowtool.io.arff.read import read_arff
lazy from flowtool.io.csv.baskets import read_baskets
lazy from flowtool.io.csv.read import read_csv
lazy from flowtool.io.excel.read import read_excel
lazy from flowtool.io.parquet.implicit_columns import parse_partition_values
lazy from flowtool.io.parquet.read import ParquetFile, read_parquet


@dataclass(frozen=True)
class ReadRequest:
    path: Path
    """The file, directory or pattern that the user named."""
    files: list[Path]
    file_options: FileOptions
    parse_options: ParseOptions
    progress_callback: ProgressCallback

    @property
    def table_name(self) -> str:
        is_single_file = self.files == [self.path]
        return strip_gzip_suffix(self.path).stem if is_single_file else self.files[0].absolute().parent.name


def read_files(read: Callable[[ReadRequest], tuple[LoadResult, Placement]], request: ReadRequest) -> LoadResult:
    """Call a format's `read` function, and add notes on the files and on where the rows are stored."""
    with require_unchanged(request.files):
        result, placement = read(request)
    if placement.store is None and len(result.table.blocks) > 1:
        result.table = replace(result.table, blocks=(result.table.whole(),))
    result.table = result.table.materialize_if_small()
    result.notes[:0] = _build_file_and_storage_notes(result, request.files, request.path, placement)
    return result


def read_arff_files(request: ReadRequest) -> tuple[LoadResult, Placement]:
    files, encoding, progress_callback = request.files, request.file_options.encoding, request.progress_callback
    estimates, placement = _estimate_text_sizes_and_placement(request)

    def read(text_columns: list[str]) -> LoadResult:
        if placement.store is None and len(files) == 1:
            return LoadResult(read_arff(files[0], encoding, progress_callback, text_columns))
        return read_arff_partitioned(
            files, estimates, request.table_name, placement, progress_callback, encoding, text_columns
        )

    return read_with_long_ids_as_strings(read, request.parse_options), placement


def read_csv_files(request: ReadRequest) -> tuple[LoadResult, Placement]:
    files, options = request.files, request.file_options
    estimates, placement = _estimate_text_sizes_and_placement(request)
    if placement.store is None and len(files) == 1:
        with wrap_read_errors(files[0]):
            if baskets := read_baskets(files[0], request.progress_callback, options):
                return baskets, placement
            return read_csv(files[0], request.parse_options, request.progress_callback, options), placement
    result = read_csv_partitioned(
        files, estimates, request.table_name, request.parse_options, placement, request.progress_callback, options
    )
    return result, placement


def read_excel_files(request: ReadRequest) -> tuple[LoadResult, Placement]:
    def read(file: Path) -> LoadResult:
        return read_excel(file, request.parse_options, request.progress_callback, request.file_options)

    sheets = _read_each_file_wrapping_errors(request.files, read)
    result = _concatenate_results(sheets, request)
    return result, Placement(None, 0)


def read_parquet_files(request: ReadRequest) -> tuple[LoadResult, Placement]:
    files = [
        ParquetFile.from_path(file, request.parse_options, partition_values)
        for file, partition_values in zip(
            request.files, parse_partition_values(request.files, request.path), strict=True
        )
    ]
    table_bytes = sum(file.estimate_table_bytes() for file in files)
    placement = _choose_placement_and_check_disk(request, table_bytes, len(files[0].column_names), is_splittable=True)
    return read_parquet(files, request.table_name, placement, request.progress_callback), placement


def _estimate_text_sizes_and_placement(request: ReadRequest) -> tuple[list[ByteSizeEstimate], Placement]:
    estimates = _read_each_file_wrapping_errors(
        request.files, lambda file: ByteSizeEstimate.from_file(file, request.file_options.encoding)
    )
    is_splittable = all(estimate.is_splittable for estimate in estimates)
    table_bytes = sum(estimate.table_bytes for estimate in estimates)
    placement = _choose_placement_and_check_disk(request, table_bytes, estimates[0].column_count, is_splittable)
    return [replace(estimate, is_splittable=is_splittable) for estimate in estimates], placement


def _read_each_file_wrapping_errors[Output](paths: list[Path], read: Callable[[Path], Output]) -> list[Output]:
    results = []
    for path in paths:
        with wrap_read_errors(path):
            results.append(read(path))
    return results


def _choose_placement_and_check_disk(
    request: ReadRequest, table_bytes: float, column_count: int, is_splittable: bool
) -> Placement:
    placement = choose_placement(table_bytes, column_count, request.progress_callback, is_splittable)
    if placement.store is store.DISK_BACKEND:
        require_disk_space(request.path.name, table_bytes)
    return placement


def _concatenate_results(results: list[LoadResult], request: ReadRequest) -> LoadResult:
    paths = request.files
    if len(results) == 1:
        return results[0]
    tables = [file_result.table for file_result in results]
    require_same_columns(paths, [list(table.schema.names) for table in tables])
    typed_blocks = [
        TypedBlock.from_columns(table.schema, [table.cells(column.name) for column in table.schema], None)
        for table in tables
    ]
    result = merge_typed_blocks(typed_blocks, {}, request.table_name, request.progress_callback, request.parse_options)
    for path, file_result in zip(paths, results, strict=True):
        result.notes += [f"{path.name}: {note}" for note in file_result.notes]
        result.warnings += [f"{path.name}: {warning}" for warning in file_result.warnings]
        result.corrections += [
            correction._replace(message=f"{path.name}: {correction.message}") for correction in file_result.corrections
        ]
    return replace(
        result,
        table=infer_roles(result.table),
        inferred_options=results[0].inferred_options,
        available_values=results[0].available_values,
    )


def _build_file_and_storage_notes(
    result: LoadResult, paths: list[Path], requested_path: Path, placement: Placement
) -> list[str]:
    notes, block_count_text = [], tr_plural("{count:,} block", "{count:,} blocks", len(result.table.blocks))
    if len(paths) == 1 and paths != [requested_path]:
        notes.append(tr("Read {file}.", file=paths[0].name))
    elif len(paths) > 1:
        file_count_text = tr_plural("{count:,} file", "{count:,} files", len(paths))
        notes.append(
            tr("Read {files}, from {first} to {last}.", files=file_count_text, first=paths[0].name, last=paths[-1].name)
        )
    if placement.store not in (None, store.DISK_BACKEND):
        notes.append(tr("The rows are on the Dask workers, in {blocks}.", blocks=block_count_text))
    elif get_scheduler_address():
        notes.append(
            tr(
                "Workers cannot read parts of a workbook, a gzipped file or UTF-16, so the file was read on this "
                "computer."
            )
        )
    if result.table.is_out_of_core and placement.store is store.DISK_BACKEND:
        size = format_byte_count(get_memory_budget())
        notes.append(
            tr(
                "To stay within {size} of memory, the rows are on disk, in {blocks}.",
                size=size,
                blocks=block_count_text,
            )
        )
    return notes
