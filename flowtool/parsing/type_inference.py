"""Infer the type of a text column from the evidence of all its blocks."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from flowtool import store
from flowtool.corrections import Correction
from flowtool.data import Column, ColumnType, arrow
from flowtool.data.roles import MAX_LABELS
from flowtool.data.unique_values import MAX_OUT_OF_CORE_LABELS, make_too_many_labels_error, merge_unique_values
from flowtool.errors import Fix
from flowtool.language import tr
from flowtool.parsing.column_evidence import InferredType, TextColumnBlock
from flowtool.parsing.date_inference import infer_date_type_from_text, infer_requested_date_type
from flowtool.parsing.label_variants import find_label_variants
from flowtool.parsing.numeric_inference import infer_numeric_type_from_text, infer_requested_numeric_type
from flowtool.parsing.text_column import TextColumn
from flowtool.utils.formatting import format_name_list, quote_value
from flowtool.utils.parallel import ProgressCallback

_find_digit = re.compile(r"\d").search


@dataclass
class ColumnTypeInferrer(TextColumn):
    labels: arrow.StringArray | None = None
    """The column's unique strings, if `collect_small_label_sets` has found them."""

    def infer_type(self) -> InferredType:
        requested_type = self.options.types.get(self.name)
        if requested_type == ColumnType.NUMERIC:
            return infer_requested_numeric_type(self)
        if requested_type == ColumnType.DATE:
            return infer_requested_date_type(self)
        result = None
        if not requested_type and (self.labels is None or any(map(_find_digit, self.labels.to_pylist()))):
            sample = self.sample_values()
            result = infer_date_type_from_text(self, sample) or infer_numeric_type_from_text(self, sample)
        if isinstance(result, InferredType):
            return result
        inferred = self.choose_string_or_nominal_type(requested_type)
        return replace(inferred, corrections=(result, *inferred.corrections)) if result else inferred

    def choose_string_or_nominal_type(self, requested_type: str | None) -> InferredType:
        """Return `requested_type` if it is set; otherwise string if most rows are distinct, and nominal if not."""
        string_type = InferredType(Column(self.name, ColumnType.STRING))
        is_out_of_core = isinstance(self.blocks, store.PartitionedSequence)
        is_single_block = not is_out_of_core and len(self.blocks) == 1
        if requested_type == ColumnType.STRING or (
            not requested_type and is_single_block and self.get_text_block(self.blocks[0]).strings.is_free_text
        ):
            return string_type
        max_labels = np.inf if requested_type else max(MAX_LABELS, sum(store.get_row_counts(self.blocks)) / 2)
        if (labels := self.labels) is None:
            labels = merge_unique_values(
                self.map_blocks(TextColumnBlock.get_unique_strings, large_results=True),
                min(max_labels, MAX_OUT_OF_CORE_LABELS) if is_out_of_core else max_labels,
            )
        if labels is not None:
            return self._make_nominal_type(labels)
        if requested_type:
            raise make_too_many_labels_error(self.name)
        return string_type

    def _make_nominal_type(self, labels: arrow.StringArray) -> InferredType:
        """Merge each group of label variants into its most frequent spelling."""
        spellings = arrow.to_labels(labels)
        is_merged = self.options.merge_labels and not self.options.is_id_column(self.name)
        if not (groups := find_label_variants(spellings) if is_merged else []):
            return InferredType(Column(self.name, ColumnType.NOMINAL, spellings), labels=labels)
        row_counts = np.sum(list(self.map_blocks(lambda text_block: text_block.count_label_rows(labels))), axis=0)
        merged = list(spellings)
        for group in groups:
            most_frequent = spellings[group[int(row_counts[group].argmax())]]
            for index in group:
                merged[index] = most_frequent
        codes = {label: code for code, label in enumerate(dict.fromkeys(merged))}
        message = tr(
            "Column {name}: labels that differ only in case, spacing, a final dot or Unicode form were merged, "
            "such as {variants} into {label}.",
            name=quote_value(self.name),
            variants=format_name_list([spellings[index] for index in groups[0] if spellings[index] != merged[index]]),
            label=quote_value(merged[groups[0][0]]),
        )
        return InferredType(
            Column(self.name, ColumnType.NOMINAL, tuple(codes)),
            labels=labels,
            label_codes=np.array([codes[label] for label in merged], np.int32),
            corrections=(Correction(message, False, (Fix(tr("Keep them apart"), {"merge_labels": False}),)),),
        )


def collect_small_label_sets(
    blocks: Sequence[Any],
    column_getters: Sequence[Callable[[Any], TextColumnBlock]],
    progress_callback: ProgressCallback,
) -> list[Any]:
    """Return each column's unique strings, or None for a column with more than `MAX_LABELS`.

    All columns share one pass, since reading an out-of-core block loads all of its columns.
    """

    def collect_block_labels(block: Any) -> list[Any]:
        text_blocks = (get_column(block) for get_column in column_getters)
        return [
            text_block.get_unique_strings() if len(text_block.strings.dictionary) <= MAX_LABELS else None
            for text_block in text_blocks
        ]

    def merge_labels(first: Any, second: Any) -> Any:
        if first is None or second is None:
            return None
        return first if first.equals(second) else merge_unique_values([first, second], MAX_LABELS)

    if not column_getters:
        return []
    return reduce(
        lambda merged, block_labels: list(map(merge_labels, merged, block_labels, strict=True)),
        store.imap_partitions(collect_block_labels, blocks, progress_callback=progress_callback),
    )
