"""Read an ARFF file into an in-memory table."""

from collections.abc import Callable, Collection, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from flowtool.data import Column, ColumnType, ColumnValues, Table, arrow
from flowtool.data.block import concatenate_values
from flowtool.data.time_zone import fit_and_unpack
from flowtool.errors import LineError
from flowtool.io.arff import tokenizer_kernels
from flowtool.io.arff.header import ArffHeader, read_header
from flowtool.io.arff.roles import apply_saved_or_inferred_roles
from flowtool.io.arff.tokens import TokenArray
from flowtool.io.limits import TableSizeGuard
from flowtool.io.text.chunk_reader import TextChunk, iter_file_chunks, strip_gzip_suffix
from flowtool.io.text.fast_tokenizer import strip_padding, try_split_simple_rows
from flowtool.io.text.number_kernels import parse_numeric_columns
from flowtool.io.text.string_kernels import read_string_column
from flowtool.language import tr, tr_plural
from flowtool.parsing.number_matrix import ALLOWS_POINT
from flowtool.parsing.strict_cast import ValueParseError, normalize_nfc_array, parse_numbers_strictly
from flowtool.utils import parallel
from flowtool.utils.files import wrap_read_errors
from flowtool.utils.formatting import format_count, format_name_list, quote_value


def read_arff(
    path: Path,
    encoding: str = "utf-8",
    progress_callback: parallel.ProgressCallback = parallel.ignore_progress,
    text_columns: Collection[str] = (),
) -> Table:
    with wrap_read_errors(path), closing(iter_file_chunks(path, encoding, progress_callback)) as stream:
        first_chunks = list(islice(stream, 1))
        header, first_tokens, fraction_read = read_header(chain(first_chunks, stream), text_columns)
        parsed_chunks = parallel.map_parallel(
            partial(parse_rows, header),
            _iter_chunks_with_memory_check(path, len(header.columns), first_tokens, fraction_read, stream),
        )
    columns, (column_values, weights) = list(header.columns.values()), concatenate_parsed_chunks(parsed_chunks)
    for index, column in enumerate(columns):
        if column.name in header.zoned_names:
            time_zone, column_values[index] = fit_and_unpack(column_values[index])
            columns[index] = replace(column, time_zone=time_zone)
    table = Table.from_columns(columns, column_values, weights, header.relation or strip_gzip_suffix(path).stem)
    return apply_saved_or_inferred_roles(table, first_chunks[0].content)


def concatenate_parsed_chunks(
    parsed_chunks: list[list[ColumnValues]],
) -> tuple[list[ColumnValues], NDArray[np.float64] | None]:
    """Concatenate the results of `parse_rows` into column values and weights, clearing `parsed_chunks`."""
    *column_chunks, weight_chunks = map(list, zip(*parsed_chunks, strict=True))
    parsed_chunks.clear()
    column_values = parallel.map_parallel(_concatenate_column, column_chunks)
    is_weighted = any((chunk != 1).any() for chunk in weight_chunks)
    return column_values, concatenate_values(weight_chunks) if is_weighted else None


def _iter_chunks_with_memory_check(
    path: Path, column_count: int, first_tokens: TokenArray, fraction_read: float, remaining_chunks: Iterator[TextChunk]
) -> Iterator[TextChunk | TokenArray]:
    """Yield the data chunks, checking that the table will fit in memory. A sparse row can be just three bytes."""
    size_guard = TableSizeGuard(path.name, column_count)
    size_guard.add_rows(first_tokens.max_row_count, fraction_read)
    yield first_tokens
    for chunk in remaining_chunks:
        size_guard.add_rows(estimate_max_rows(chunk, column_count), chunk.fraction_read)
        yield chunk


def estimate_max_rows(chunk: TextChunk, column_count: int) -> int:
    if (dense_rows := len(strip_padding(chunk.buffer)) // (2 * column_count)) >= chunk.line_count:
        return chunk.line_count
    return min(chunk.line_count, dense_rows + chunk.count_byte("{"))


def _concatenate_column(column_chunks: list[ColumnValues]) -> ColumnValues:
    is_nominal = isinstance(column_chunks[-1], np.ndarray) and column_chunks[-1].dtype.kind == "i"
    values = np.concatenate(column_chunks, dtype=np.int32) if is_nominal else concatenate_values(column_chunks)
    column_chunks.clear()  # so that only one column at a time is in memory twice
    return values


def _try_parse_rows_fast_path(header: ArffHeader, chunk: TextChunk) -> list[ColumnValues] | None:
    """The fast path of `parse_rows`. Return None if the chunk needs the full grammar or has an error."""
    buffer, quote = chunk.buffer, "'" if chunk.count_byte("'") else '"'
    cells = try_split_simple_rows(buffer, chunk.line_count, len(header.columns), ",", quote, is_arff=True)
    if cells is None:
        return None

    numbers = parse_numeric_columns(cells)

    def convert_column(index: int, column: Column) -> ColumnValues:
        if column.type == ColumnType.NUMERIC and numbers.flags[index] & ALLOWS_POINT:
            return numbers.values[numbers.value_indices[index]]
        strings = read_string_column(buffer, cells.get_column_spans(index))
        match column.type:
            case ColumnType.NUMERIC:
                return strings.expand_to_rows(parse_numbers_strictly(strings.dictionary), np.nan)
            case ColumnType.NOMINAL:
                codes = header.label_indexes[column.name].encode_strings(strings.dictionary)
                return strings.expand_to_rows(codes.astype(np.int8) if len(column.labels) < 128 else codes, -1)
            case ColumnType.DATE:
                return strings.expand_to_rows(header.date_formats[column.name].parse(strings.dictionary), "NaT")
            case ColumnType.STRING:
                return strings.map_dictionary(normalize_nfc_array).decode()

    try:
        column_values = [convert_column(index, column) for index, column in enumerate(header.columns.values())]
    except ValueParseError:
        return None
    return [*column_values, np.broadcast_to(1.0, chunk.line_count)]


def parse_rows(header: ArffHeader, chunk: TextChunk | TokenArray) -> list[ColumnValues]:
    """Return the values of each column, followed by the row weights."""
    if isinstance(chunk, TextChunk) and (fast_result := _try_parse_rows_fast_path(header, chunk)):
        return fast_result
    tokens = chunk if isinstance(chunk, TokenArray) else TokenArray.from_chunk(chunk)
    columns = list(header.columns.values())
    token_matrix = np.empty((len(columns) + 2, tokens.max_row_count), np.int32)
    row_count, status, error_token, value_count = tokenizer_kernels.fill_row_token_indices(
        tokens.buffer, tokens.offsets, tokens.token_types, token_matrix
    )
    *column_tokens, weight_tokens, row_ends = token_matrix[:, :row_count]

    # Convert every column, so that the earliest error in the file is the one reported.
    errors = (
        []
        if status == tokenizer_kernels.OK
        else [_make_row_syntax_error(tokens, columns, status, error_token, value_count)]
    )

    def try_convert(
        convert: Callable[[], ColumnValues], token_indices: tokenizer_kernels.Int32Array, column: Column | None
    ) -> ColumnValues:
        try:
            return convert()
        except ValueParseError as parse_error:
            value = quote_value(tokens[token_indices[parse_error.index]])
            errors.append(tokens.make_error(row_ends[parse_error.index], _format_value_error(header, column, value)))
            return None

    column_values = [
        try_convert(
            partial(_convert_tokens_to_column_values, header, column, tokens, token_indices), token_indices, column
        )
        for column, token_indices in zip(columns, column_tokens, strict=True)
    ]
    column_values.append(try_convert(partial(_parse_weights, tokens, weight_tokens), weight_tokens, None))
    if errors:
        raise min(errors, key=lambda error: error.line)
    return column_values


def _convert_tokens_to_column_values(
    header: ArffHeader, column: Column, tokens: TokenArray, token_indices: tokenizer_kernels.Int32Array
) -> ColumnValues:
    if column.type == ColumnType.NOMINAL:
        return header.label_indexes[column.name].encode_tokens(tokens, token_indices)
    strings = arrow.take_or_null(tokens.strings, token_indices)
    is_omitted = token_indices == tokenizer_kernels.OMITTED_VALUE
    if column.type == ColumnType.STRING:
        return normalize_nfc_array(
            pc.if_else(arrow.from_numpy(is_omitted), arrow.make_string_scalar(""), strings)
            if is_omitted.any()
            else strings
        )
    values = (
        parse_numbers_strictly(strings)
        if column.type == ColumnType.NUMERIC
        else header.date_formats[column.name].parse(strings)
    )
    return np.where(is_omitted, np.zeros((), values.dtype), values)


def _parse_weights(tokens: TokenArray, token_indices: tokenizer_kernels.Int32Array) -> NDArray[np.float64]:
    if not (token_indices >= 0).any():
        return np.broadcast_to(1.0, len(token_indices))
    weights = np.where(
        token_indices < 0, 1.0, parse_numbers_strictly(arrow.take_or_null(tokens.strings, token_indices))
    )
    is_valid = np.isfinite(weights) & (weights >= 0)
    if not is_valid.all():
        raise ValueParseError(int(is_valid.argmin()))
    return weights


def _format_value_error(header: ArffHeader, column: Column | None, value: str) -> str:
    if column is None:
        return tr("the row's weight {value} is not a number of 0 or more.", value=value)
    location = tr("{value} in column {column}", value=value, column=quote_value(column.name))
    if column.type == ColumnType.NUMERIC:
        return tr("{location} is not a number. Write ? for a missing value.", location=location)
    if column.type == ColumnType.DATE:
        return tr(
            "{location} is not a date in the format {pattern}.",
            location=location,
            pattern=quote_value(header.date_formats[column.name].pattern),
        )
    return tr(
        "{location} is not one of its labels ({labels}). Correct it, or add it to the @attribute line.",
        location=location,
        labels=format_name_list(column.labels),
    )


def _make_row_syntax_error(
    tokens: TokenArray, columns: list[Column], status: int, error_token: int, value_count: int
) -> LineError:
    declared = tr("the header declares {columns}", columns=format_count(len(columns), "column"))
    if status == tokenizer_kernels.TOO_FEW_VALUES:
        return tokens.make_error(
            error_token,
            tr(
                "the row has {values} but {declared}, so {name} has none. Separate values with commas, and "
                "write ? for a missing one.",
                values=tr_plural("{count:,} value", "{count:,} values", value_count),
                declared=declared,
                name=quote_value(columns[value_count].name),
            ),
        )
    if status == tokenizer_kernels.TOO_MANY_VALUES:
        surplus_count = int(np.argmax(tokens.token_types[error_token:] > tokenizer_kernels.MISSING))
        return tokens.make_error(
            error_token + surplus_count
            if tokens.token_types[error_token + surplus_count] == tokenizer_kernels.UNCLOSED_QUOTE
            else error_token,
            tr(
                "the row has {count} values but {declared}: {text} is left over after column {name}. Write decimals "
                "with a point, and put values with spaces or commas in quotes.",
                count=value_count + surplus_count,
                declared=declared,
                text=quote_value(tokens[error_token]),
                name=quote_value(columns[-1].name),
            ),
        )
    if status == tokenizer_kernels.INVALID_SPARSE_INDEX:
        return tokens.make_error(
            error_token,
            tr(
                "{text} in a sparse row must be a column number from 0 to {count}, used once.",
                text=quote_value(tokens[error_token]),
                count=len(columns) - 1,
            ),
        )
    token_text = (
        tr("end of line")
        if tokens.token_types[error_token] == tokenizer_kernels.END_OF_LINE
        else quote_value(tokens[error_token])
    )
    return tokens.make_error(
        error_token,
        tr("unexpected {text}. Braces enclose a sparse row, {{0 31, 2 80}}, or a weight, {{2}}.", text=token_text),
    )
