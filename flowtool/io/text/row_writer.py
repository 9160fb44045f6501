"""Vectorized writing of rows as text lines. ARFF and CSV differ only in how they format values."""

import operator
from collections.abc import Callable, Sequence
from typing import BinaryIO

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from flowtool import store
from flowtool.data import Block, ColumnType, Table, arrow, reduce_blocks
from flowtool.language import tr
from flowtool.parsing.dictionary_array import DictionaryArray
from flowtool.parsing.to_text import infer_date_unit, is_large_enough_for_kernels
from flowtool.utils import parallel
lazy from flowtool.io.text.line_join import join_lines

ColumnFormatter = Callable[[Block], arrow.StringArray | DictionaryArray]

_CELLS_PER_CHUNK, _MAX_CELLS_PER_CHUNK = 400_000, 1_600_000
_MIN_CHUNK_ROWS = 16_384
"""Each column has a fixed cost per chunk."""


def write_rows(
    table: Table,
    file: BinaryIO,
    formatters: Sequence[ColumnFormatter],
    missing_token: str,
    line_end: str,
    progress_callback: parallel.ProgressCallback,
    separator: str = ",",
) -> None:
    def format_lines(block: Block) -> NDArray[np.uint8]:
        columns = [wrap_cells(formatter(block)) for formatter in formatters]
        if is_large_enough_for_kernels(len(block), len(block.cells)):
            return join_lines(columns, len(block), separator.encode(), line_end.encode(), missing_token.encode())
        *leading, last = (column.decode() for column in columns)
        options = pc.JoinOptions("replace", missing_token)
        last = pc.binary_join_element_wise(
            last, arrow.make_string_scalar(line_end), arrow.make_string_scalar(""), options=options
        )
        offsets, buffer = arrow.get_string_buffers(
            pc.binary_join_element_wise(*leading, last, arrow.make_string_scalar(separator), options=options)
        )
        return buffer[offsets[0] : offsets[-1]]

    rows_per_chunk = max(
        256, _CELLS_PER_CHUNK // len(formatters), min(_MIN_CHUNK_ROWS, _MAX_CELLS_PER_CHUNK // len(formatters))
    )

    def split_block(block: Block) -> list[Block]:
        return [block.take(row_slice) for row_slice in parallel.split_range(len(block), rows_per_chunk)]

    blocks = table.blocks if table.is_out_of_core else [chunk for block in table.blocks for chunk in split_block(block)]
    for buffers in store.imap_partitions(
        lambda block: list(map(format_lines, split_block(block))),
        blocks,
        progress_callback=progress_callback,
        text=tr("Writing"),
    ):
        file.writelines(buffer.data for buffer in buffers)


def wrap_cells(cells: arrow.StringArray | DictionaryArray) -> DictionaryArray:
    return cells if isinstance(cells, DictionaryArray) else DictionaryArray(cells)


def infer_date_units(table: Table) -> dict[str, str]:
    """Return the coarsest exact unit of each date column, by name."""
    names = [column.name for column in table.schema if column.type == ColumnType.DATE]
    schema = table.schema
    units = reduce_blocks(
        table, names, lambda name, block, start: {infer_date_unit(schema[name], block.cells[name])}, operator.or_
    )
    return {name: min(block_units, key=("ms", "s", "D").index) for name, block_units in zip(names, units, strict=True)}


def add_prefix_and_suffix(strings: arrow.StringArray, prefix: str, suffix: str) -> arrow.StringArray:
    return pc.binary_join_element_wise(
        arrow.make_string_scalar(prefix), strings, arrow.make_string_scalar(suffix), arrow.make_string_scalar("")
    )
