"""A parsed block of rows whose column types are undecided until all blocks have been read."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from flowtool.data import Column, ColumnType, ColumnValues
from flowtool.parsing.column_evidence import AmbiguousNumber, InferredType, TextColumnBlock
from flowtool.parsing.dictionary_array import DictionaryArray
from flowtool.parsing.number_matrix import NumberMatrix, NumberMatrixReader, concatenate_common_columns
from flowtool.parsing.numbers import DECIMAL_SEPARATORS, ParsedNumbers, has_non_canonical_number
from flowtool.parsing.options import ParseOptions
from flowtool.utils import parallel
from flowtool.utils.parallel import ProgressCallback, ignore_progress
from flowtool.utils.typing import Mask

BatchReader = Callable[[int, bool], DictionaryArray | ParsedNumbers]
"""Called with a column index and `as_text`, returns that column for a batch of rows.

The strings are trimmed, with null for missing. Unless `as_text` is true, it may instead return `ParsedNumbers`
that contain no identifiers.
"""


class _ColumnChunk(NamedTuple):
    numbers: ParsedNumbers | None
    strings: DictionaryArray | None
    """None for numbers, which need less memory. If the column turns out to be text, it is read again."""
    row_count: int


class _ParsedBatch(NamedTuple):
    matrix: NumberMatrix | None
    chunks: dict[int, _ColumnChunk]
    """By index, the columns that are not taken from `matrix`."""

    def get_chunk(self, column_index: int) -> _ColumnChunk:
        if column_index in self.chunks:
            return self.chunks[column_index]
        assert self.matrix
        return _ColumnChunk(self.matrix.get_column(column_index), None, self.matrix.values.shape[1])


class _ColumnParseSpec(NamedTuple):
    """How to parse one column."""

    column_index: int
    as_text: bool
    is_id: bool = False
    """An id is numeric only if it consists of plain integers, which are saved as they were read."""


class BlockTypeEvidence(NamedTuple):
    """What one block reveals about the type of one column."""

    decimal_candidates: tuple[str, ...]
    """The decimal separators under which every value is a number."""
    all_integers: bool = False
    has_identifier: bool = False
    all_missing: bool = False
    ambiguous_number: AmbiguousNumber | None = None
    has_text_block: bool = True
    has_any_string: bool = False
    """Whether any value is a non-null string, including tokens such as NA."""


@dataclass(frozen=True)
class UntypedBlock:
    """Each column of a block as parsed numbers, as strings, or as both."""

    row_count: int
    numbers: list[ParsedNumbers | None]
    text_blocks: list[TextColumnBlock | None]
    reader_state: Any = None
    """What the format's reader needs to reread the block and to locate a row."""

    @classmethod
    def from_batches(
        cls,
        names: Sequence[str],
        batches: Iterable[BatchReader],
        options: ParseOptions,
        progress_callback: ProgressCallback = ignore_progress,
    ) -> UntypedBlock:
        """Parse `batches`, of which there must be at least one."""
        requests = [
            _ColumnParseSpec(column_index, options.types.get(name, "numeric") != "numeric", options.is_id_column(name))
            for column_index, name in enumerate(names)
        ]
        is_plain = np.array([options.decimal == "auto" and not (r.as_text or r.is_id) for r in requests], bool)
        parse_batch = partial(_parse_batch, requests=requests, is_plain=is_plain, decimal=options.decimal)
        parsed = parallel.map_parallel(parse_batch, batches, progress_callback)
        row_count = sum(batch.get_chunk(0).row_count for batch in parsed) if names else 0
        matrices = [batch.matrix for batch in parsed if batch.matrix]
        has_matrices = len(matrices) == len(parsed)
        common = concatenate_common_columns(matrices, is_plain, progress_callback) if has_matrices else {}
        other_indices = [index for index in range(len(names)) if index not in common]
        chunks = [[batch.get_chunk(index) for batch in parsed] for index in other_indices]
        del parsed, matrices
        merged = parallel.map_columns(
            lambda column_chunks: _merge_chunks(column_chunks, progress_callback), chunks, row_count, progress_callback
        )
        block = cls(row_count, [common.get(index) for index in range(len(names))], [None] * len(names))
        for index, column in zip(other_indices, merged, strict=True):
            block.numbers[index], block.text_blocks[index] = column
        return block

    def __len__(self) -> int:
        return self.row_count

    @property
    def nbytes(self) -> int:
        return sum(text_block.nbytes if text_block else 8 * self.row_count for text_block in self.text_blocks)

    def with_columns_reread_as_text(
        self,
        column_indices: Iterable[int],
        read_batches: Callable[[], Iterable[BatchReader]],
        progress_callback: ProgressCallback,
    ) -> UntypedBlock:
        """Reread as strings those of `column_indices` that were kept only as numbers."""
        text_blocks = list(self.text_blocks)
        if unread := [index for index in column_indices if text_blocks[index] is None]:
            chunks = _read_text_chunks(read_batches(), unread, progress_callback)
            merged = parallel.map_columns(
                lambda column_chunks: _merge_chunks(column_chunks, progress_callback),
                chunks,
                self.row_count,
                progress_callback,
            )
            for index, (_, text_block) in zip(unread, merged, strict=True):
                text_blocks[index] = text_block
        return replace(self, text_blocks=text_blocks)

    def get_text_block(self, column_index: int) -> TextColumnBlock:
        text_block = self.text_blocks[column_index]
        assert text_block is not None
        return text_block

    def collect_column_type_evidence(self) -> list[BlockTypeEvidence]:
        return list(map(_collect_column_evidence, self.numbers, self.text_blocks, strict=True))

    def convert_column(self, column_index: int, inferred: InferredType) -> ColumnValues:
        numbers = self.numbers[column_index]
        if numbers and inferred.decimal_candidates and not inferred.mode:
            return numbers.values_by_decimal[inferred.convention]
        return self.get_text_block(column_index).convert_values(inferred)


def _parse_batch(batch: BatchReader, requests: list[_ColumnParseSpec], is_plain: Mask, decimal: str) -> _ParsedBatch:
    """`is_plain` marks the columns that no option keeps from being taken from the batch's number matrix."""
    matrix = batch.read_number_matrix() if isinstance(batch, NumberMatrixReader) and is_plain.any() else None
    indices = np.flatnonzero(~is_plain | (matrix.flags == 0)).tolist() if matrix else range(len(requests))
    return _ParsedBatch(matrix, {index: _parse_column_chunk(batch, requests[index], decimal) for index in indices})


def _read_text_chunks(
    batches: Iterable[BatchReader], column_indices: list[int], progress_callback: ProgressCallback
) -> list[list[_ColumnChunk]]:
    """Return the chunks, grouped by column."""
    requests = [_ColumnParseSpec(index, as_text=True) for index in column_indices]
    chunks_by_batch = parallel.map_parallel(
        lambda batch: [_parse_column_chunk(batch, request, "auto") for request in requests], batches, progress_callback
    )
    return list(map(list, zip(*chunks_by_batch, strict=True)))


def _parse_column_chunk(batch: BatchReader, request: _ColumnParseSpec, decimal: str) -> _ColumnChunk:
    column_index, as_text, is_id = request
    column = batch(column_index, as_text)
    if is_id and isinstance(column, ParsedNumbers) and not column.all_integers:
        column = batch(column_index, True)
    if isinstance(column, ParsedNumbers):
        if decimal == "auto":
            return _ColumnChunk(column, None, len(column.values))
        if decimal in column.values_by_decimal:
            return _ColumnChunk(
                replace(column, values_by_decimal={decimal: column.values_by_decimal[decimal]}),
                None,
                len(column.values),
            )
        column = batch(column_index, True)
        assert isinstance(column, DictionaryArray)
    row_count = column.row_count
    numbers = None if as_text else ParsedNumbers.try_parse(column.dictionary, decimal)
    if numbers and is_id and has_non_canonical_number(column.dictionary):
        numbers = None
    if numbers:
        numbers = numbers.map_values(lambda values: column.expand_to_rows(values, np.nan))
        if not (numbers.is_identifier_column or numbers.all_missing):
            return _ColumnChunk(numbers, None, row_count)
    return _ColumnChunk(
        numbers, DictionaryArray.from_strings(column.dictionary) if column.codes is None else column, row_count
    )


def _merge_chunks(
    chunks: list[_ColumnChunk], progress_callback: ProgressCallback
) -> tuple[ParsedNumbers | None, TextColumnBlock | None]:
    """Concatenate `chunks` and clear the list, so that only one column at a time is in memory twice."""
    numbers = [chunk.numbers for chunk in chunks if chunk.numbers]
    strings = [chunk.strings for chunk in chunks if chunk.strings]
    chunk_count = len(chunks)
    chunks.clear()
    text_block = (
        TextColumnBlock(DictionaryArray.concatenate(strings), is_raw=True, progress_callback=progress_callback)
        if len(strings) == chunk_count
        else None
    )
    return ParsedNumbers.concatenate(numbers) if len(numbers) == chunk_count else None, text_block


def _collect_column_evidence(numbers: ParsedNumbers | None, text_block: TextColumnBlock | None) -> BlockTypeEvidence:
    if numbers is None:
        return BlockTypeEvidence((), has_text_block=text_block is not None)
    ambiguous = None
    if numbers.is_ambiguous:
        point, comma = numbers.values_by_decimal["point"], numbers.values_by_decimal["comma"]
        row = int(np.argmax((point != comma) & ~np.isnan(point)))
        ambiguous = AmbiguousNumber(row, {"point": point[row], "comma": comma[row]})
    has_any_string = bool(text_block and len(text_block.strings.dictionary))
    return BlockTypeEvidence(
        tuple(numbers.values_by_decimal),
        numbers.all_integers,
        numbers.has_identifier,
        numbers.all_missing,
        ambiguous,
        bool(text_block),
        has_any_string,
    )


def infer_numeric_type(name: str, evidence: Sequence[BlockTypeEvidence], starts: Sequence[int]) -> InferredType | None:
    """Return a numeric type if every block holds numbers that are not identifiers, and otherwise None."""
    decimals = tuple(
        decimal for decimal in DECIMAL_SEPARATORS if all(decimal in block.decimal_candidates for block in evidence)
    )
    is_identifier_column = all(block.all_integers for block in evidence) and any(
        block.has_identifier for block in evidence
    )
    if (
        not decimals
        or is_identifier_column
        or (all(block.all_missing for block in evidence) and any(block.has_any_string for block in evidence))
    ):
        return None
    ambiguous_numbers = (
        AmbiguousNumber(start + b.ambiguous_number.row, b.ambiguous_number.values)
        for b, start in zip(evidence, starts, strict=True)
        if b.ambiguous_number
    )
    return InferredType(
        Column(name, ColumnType.NUMERIC),
        decimal_candidates=decimals,
        ambiguous_number=next(ambiguous_numbers, None) if len(decimals) > 1 else None,
    )
