"""Build a typed table from named columns of text. Each column's type is inferred from all of its blocks."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from flowtool import store
from flowtool.data import Block, ColumnValues, Schema, Table, arrow, infer_roles
from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.parsing.column_evidence import InferredType
from flowtool.parsing.dictionary_array import DictionaryArray, normalize_strings, trim_and_nullify_missing
from flowtool.parsing.file_decimals import FileBlocks, apply_decimals, resolve_file_decimals
from flowtool.parsing.numeric_dates import convert_numeric_dates
from flowtool.parsing.numeric_inference import resolve_decimal_separators
from flowtool.parsing.options import LoadResult, ParseOptions
from flowtool.parsing.type_inference import ColumnTypeInferrer, collect_small_label_sets
from flowtool.parsing.untyped_block import BatchReader, BlockTypeEvidence, UntypedBlock, infer_numeric_type
from flowtool.utils import parallel
from flowtool.utils.allocation import make_index_range
from flowtool.utils.formatting import quote_value

_DEFAULT_OPTIONS = ParseOptions()
_FEW_LABELS = 500


def format_row_location(row: int) -> str:
    return tr("row {row}", row=row + 1)


def build_table_from_strings(
    names: Sequence[str],
    columns: Sequence[Sequence[str | None]],
    options: ParseOptions = _DEFAULT_OPTIONS,
    *,
    name: str = "data",
    format_location: Callable[[int], str] = format_row_location,
    progress_callback: parallel.ProgressCallback = parallel.ignore_progress,
) -> LoadResult:
    """Infer the types of `columns`, which have equal lengths. A column with no name and no value is dropped."""
    arrays = [trim_and_nullify_missing(arrow.from_strings([cell or "" for cell in column])) for column in columns]
    return build_table_from_batches(
        names,
        lambda: [lambda index, _: DictionaryArray(arrays[index])],
        options,
        name=name,
        format_location=format_location,
        progress_callback=progress_callback,
    )


def clean_column_names(names: Sequence[str]) -> list[str]:
    return list(normalize_strings(arrow.from_strings([name.strip() for name in names])).to_pylist())


def normalize_column_names(names: Sequence[str]) -> list[str]:
    cleaned = clean_column_names(names)
    for name, count in Counter(filter(None, cleaned)).most_common(1):
        if count > 1:
            raise FlowtoolError(
                tr("{count} columns are named {name}. Give each its own name.", count=count, name=quote_value(name))
            )
    return cleaned


def build_table_from_batches(
    names: Sequence[str],
    read_batches: Callable[[], Iterable[BatchReader]],
    options: ParseOptions,
    *,
    name: str,
    format_location: Callable[[int], str],
    progress_callback: parallel.ProgressCallback,
) -> LoadResult:
    """Build a single-block table. `read_batches` must yield at least one batch, and may be called twice."""
    untyped_blocks = [
        UntypedBlock.from_batches(normalize_and_fill_names(names), read_batches(), options, progress_callback)
    ]
    return build_table_from_blocks(
        names,
        untyped_blocks,
        [None],
        lambda *_: read_batches(),
        options,
        name=name,
        format_location=format_location,
        progress_callback=progress_callback,
    )


def normalize_and_fill_names(names: Sequence[str]) -> list[str]:
    return _fill_empty_names(normalize_column_names(names))


def build_table_from_blocks(
    names: Sequence[str],
    untyped_blocks: Sequence[UntypedBlock],
    partitions: Sequence[Any],
    read_batches: Callable[[UntypedBlock, Any], Iterable[BatchReader]],
    options: ParseOptions,
    *,
    name: str,
    format_location: Callable[[int], str],
    progress_callback: parallel.ProgressCallback,
    files: Sequence[FileBlocks] = (),
) -> LoadResult:
    """Infer each column's type over `untyped_blocks`, and convert them.

    `read_batches` rereads a block's partition when values parsed as numbers turn out to be in a text column.
    """
    header_names, names = normalize_column_names(names), normalize_and_fill_names(names)
    starts = store.get_row_offsets(untyped_blocks)
    inner_progress = store.get_progress_callback_if_in_memory(untyped_blocks, progress_callback)
    evidence = _collect_evidence_by_column(untyped_blocks, progress_callback)
    block_decimals, corrections = (
        resolve_file_decimals(names, evidence, starts, files, options, format_location) if len(files) > 1 else ([], [])
    )
    if block_decimals:
        untyped_blocks = store.derived(
            apply_decimals, untyped_blocks, block_decimals, progress_callback=progress_callback
        )
        evidence = _collect_evidence_by_column(untyped_blocks, progress_callback)
    numeric_types = [infer_numeric_type(name, blocks, starts) for name, blocks in zip(names, evidence, strict=True)]
    # Only the strings show whether a column with both identifiers and decimals holds ids or measurements.
    mixed_indices = [
        index
        for index, name in enumerate(names)
        if numeric_types[index] and name not in options.types and any(block.has_identifier for block in evidence[index])
    ]
    text_indices = [*mixed_indices, *(index for index, inferred in enumerate(numeric_types) if not inferred)]
    if reread_indices := [
        index for index in text_indices if not all(block.has_text_block for block in evidence[index])
    ]:

        def reload_strings(untyped_block: UntypedBlock, partition: Any) -> UntypedBlock:
            return untyped_block.with_columns_reread_as_text(
                reread_indices, partial(read_batches, untyped_block, partition), inner_progress
            )

        untyped_blocks = store.derived(reload_strings, untyped_blocks, partitions, progress_callback=progress_callback)

    for index in mixed_indices:
        if ColumnTypeInferrer(
            names[index],
            untyped_blocks,
            partial(UntypedBlock.get_text_block, column_index=index),
            options,
            format_location,
            progress_callback,
        ).is_mostly_identifiers():
            numeric_types[index] = None

    text_getters = {
        index: partial(UntypedBlock.get_text_block, column_index=index)
        for index, inferred in enumerate(numeric_types)
        if not inferred
    }
    labels = dict(
        zip(
            text_getters,
            collect_small_label_sets(untyped_blocks, list(text_getters.values()), progress_callback),
            strict=True,
        )
    )

    def infer_text_type(index: int) -> InferredType:
        return ColumnTypeInferrer(
            names[index],
            untyped_blocks,
            text_getters[index],
            options,
            format_location,
            progress_callback,
            labels[index],
        ).infer_type()

    row_count = sum(store.get_row_counts(untyped_blocks))
    # Inference from a few labels in memory is all Python, so threads would only contend for the GIL.
    is_in_memory = not isinstance(untyped_blocks, store.PartitionedSequence)
    serial = [i for i, found in labels.items() if is_in_memory and found is not None and len(found) <= _FEW_LABELS]
    text_types: dict[int, InferredType] = {}
    for indices, work_row_count in (serial, 0), (sorted(labels.keys() - set(serial)), row_count):
        results = parallel.map_columns(infer_text_type, indices, work_row_count, progress_callback)
        text_types.update(zip(indices, results, strict=True))
    inferred_types = {
        index: numeric_type or text_types[index]
        for index, numeric_type in enumerate(numeric_types)
        if not numeric_type or header_names[index] or not all(block.all_missing for block in evidence[index])
    }
    decimal = resolve_decimal_separators(list(inferred_types.values()), options, format_location)
    inferred_options: dict[str, Any] = {"decimal": decimal}
    inferred_options["day_order"] = next(
        (column.day_order for column in inferred_types.values() if column.day_order), ""
    )
    inferred_options["percentages"] = max((column.percentages for column in inferred_types.values()), default="")
    if any(column.label_codes is not None for column in inferred_types.values()):
        inferred_options["merge_labels"] = True

    def convert_block(untyped_block: UntypedBlock, start: int) -> Block:
        def convert_column(index: int) -> ColumnValues:
            return untyped_block.convert_column(index, inferred_types[index])

        # A numeric column is already converted, so it is not worth a task on the pool.
        text_values = iter(parallel.map_columns(convert_column, list(text_getters), len(untyped_block), inner_progress))
        column_values = [next(text_values) if i in text_types else convert_column(i) for i in inferred_types]
        row_ids = make_index_range(len(untyped_block) if inferred_types else 0, start)
        return Block(dict(zip((names[index] for index in inferred_types), column_values, strict=True)), row_ids)

    blocks = store.derived(
        convert_block,
        untyped_blocks,
        starts,
        progress_callback=progress_callback,
        text=tr("Inferring column types"),
    )
    table = Table(Schema(column_type.column for column_type in inferred_types.values()), blocks, name)
    table, date_corrections = convert_numeric_dates(table, options, progress_callback)
    corrections += [correction for column in inferred_types.values() for correction in column.corrections]
    return LoadResult(
        infer_roles(table),
        [],
        [column.warning for column in inferred_types.values() if column.warning],
        {option: value for option, value in inferred_options.items() if value},
        corrections=corrections + date_corrections,
    )


def _collect_evidence_by_column(
    untyped_blocks: Sequence[UntypedBlock], progress_callback: parallel.ProgressCallback
) -> list[tuple[BlockTypeEvidence, ...]]:
    by_block = store.each(
        UntypedBlock.collect_column_type_evidence, untyped_blocks, progress_callback=progress_callback
    )
    return list(zip(*by_block, strict=True))


def _fill_empty_names(names: Sequence[str]) -> list[str]:
    used_names = set(names)

    def generate_name(position: int) -> str:
        name = f"column {position}"  # not translated
        while name in used_names:
            name += "_"
        return name

    return [name or generate_name(position) for position, name in enumerate(names, 1)]
