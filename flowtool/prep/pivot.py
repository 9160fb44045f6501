"""Spread the categories of one column into columns, with one row for each group."""

from dataclasses import dataclass, replace
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from flowtool.data import (
    Block,
    Column,
    ColumnType,
    ColumnValues,
    Role,
    Table,
    factorize_rows,
    get_missing_mask,
    normalize_nfc,
    take_values,
    to_string_array,
)
from flowtool.data.redaction import mask_labels, select_rare_labels
from flowtool.language import tr
from flowtool.prep.group_reduction import reduce_groups
from flowtool.prep.grouping import AggregateSpec, aggregate_block, aggregate_groups
from flowtool.prep.key_matching import KeyMatching, MatchedGroups
from flowtool.prep.rfm import AggregatedRows
from flowtool.prep.size_limits import validate_result_size
from flowtool.prep.unique_names import make_unique_names
from flowtool.utils.formatting import format_count, quote_value
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import IndexArray
lazy from flowtool.data import arrow

type PivotFunction = Literal["sum", "count", "mean", "median", "min", "max", "distinct"]


@dataclass(frozen=True)
class PivotOperation:
    """The resolved settings of a Pivot node, and the categories that it fitted."""

    key_names: Annotated[tuple[str, ...], Field(alias="by", min_length=1)]
    column: Annotated[str, Field(alias="column")]
    value: Annotated[str | None, Field(alias="value")]
    """None counts rows."""
    function: Annotated[PivotFunction, Field(alias="function")]
    key_matching: Annotated[KeyMatching, Field(alias="key_matching")]
    categories: Annotated[tuple[str, ...], Field(alias="categories")] = ()
    output_names: Annotated[tuple[str, ...], Field(alias="outputs")] = ()
    """One for each category, and possibly a last one for all others."""
    rare_categories: Annotated[tuple[str, ...], Field(alias="rare_categories")] = ()
    is_column_id: Annotated[bool, Field(alias="column_is_id")] = False
    kind: Annotated[Literal["pivot"], Field(alias="kind")] = "pivot"

    @property
    def id_names(self) -> tuple[str, ...]:
        """The inputs whose values are only compared with each other."""
        is_value_id = self.function in ("count", "distinct")
        return *self.key_names, *([self.value] if self.value and is_value_id else [])

    @property
    def input_names(self) -> tuple[str, ...]:
        return tuple(filter(None, (*self.key_names, self.column, self.value)))

    def fit_categories(self, table: Table, max_count: int, progress_callback: ProgressCallback) -> PivotOperation:
        """Return this operation with the `max_count` most frequent categories in `table`."""
        column = table.schema[self.column]
        (count_name,) = make_unique_names(["count"], [column.name])
        counts, _ = aggregate_groups(
            table, [column], [AggregateSpec(count_name, "count", None)], progress_callback, self.key_matching
        )
        values = counts.cells(column.name)
        order = np.argsort(-counts.cells(count_name), kind="stable")
        order = order[~get_missing_mask(values)[order]][:max_count]
        labels = to_string_array(column, take_values(values, order))
        categories = tuple(arrow.take_rows(labels, arrow.sort_indices_alphabetically(labels, False)).to_pylist())
        if column.type == ColumnType.NUMERIC:
            categories = tuple(sorted(categories, key=float))
        suffixes = *categories, *["other"] * (len(order) < len(counts))  # not translated
        names = make_unique_names((f"{column.name}_{suffix}" for suffix in suffixes), self.key_names)
        has_labels = column.type in (ColumnType.NOMINAL, ColumnType.STRING)
        rare_categories = select_rare_labels(labels.to_pylist(), counts.cells(count_name)[order].tolist())
        return replace(
            self,
            categories=categories,
            output_names=tuple(names),
            rare_categories=rare_categories if has_labels else (),
            is_column_id=column.role == Role.ID,
        )

    def mask_output_names(self, show_ids: bool) -> dict[str, str]:
        """Return the name that a report shows for each category's column: see `data.redaction`."""
        private_labels = self.rare_categories
        if self.is_column_id:
            private_labels = () if show_ids else self.categories
        entries = zip(self.output_names, self.categories, mask_labels(self.categories, private_labels), strict=False)
        return {name: name if masked == label else f"{self.column}_{masked}" for name, label, masked in entries}

    def aggregate(self, table: Table, progress_callback: ProgressCallback) -> tuple[PivotOperation, AggregatedRows]:
        """Return this operation, and one row for each key that is not missing."""
        keys, column = [table.schema[name] for name in self.key_names], table.schema[self.column]
        value = table.schema[self.value] if self.value else None
        output_count, function = len(self.output_names), self.function if value else "count"
        size_hint = tr("Choose fewer categories.")

        def reduce_block(block: Block, groups: MatchedGroups, inner_callback: ProgressCallback) -> list[ColumnValues]:
            group_count = len(groups.first_rows)
            validate_result_size(group_count, output_count, size_hint)
            indices = np.minimum(self._find_category_indices(column, block.cells[column.name]), output_count)
            inner_callback()
            cells = aggregate_block(
                function, value, block, indices * group_count + groups.codes, (output_count + 1) * group_count
            )
            return list(cells.reshape(output_count + 1, group_count)[:output_count])

        key_values, results, merged_row_counts = reduce_groups(
            table,
            keys,
            [c.name for c in (column, value) if c],
            reduce_block,
            progress_callback,
            self.key_matching,
            drop_missing_keys=True,
        )

        def count_omitted_rows(block: Block) -> tuple[int, int]:
            is_keyless = np.logical_and.reduce([get_missing_mask(block.cells[key.name]) for key in keys])
            if output_count > len(self.categories):
                return int(is_keyless.sum()), 0
            is_unseen = self._find_category_indices(column, block.cells[column.name]) >= output_count
            return int(is_keyless.sum()), int(is_unseen.sum())

        keyless_count, unseen_count = np.sum(table.map(count_omitted_rows, progress_callback), axis=0).tolist()
        notes = [tr("Left out: {rows} without a key.", rows=format_count(keyless_count, "row"))] * bool(keyless_count)
        warning = tr(
            "Left out: {rows} whose {column} is missing or was not in the training rows.",
            rows=format_count(unseen_count, "row"),
            column=quote_value(column.name),
        )
        columns = [replace(key, role=Role.ID) for key in keys]
        columns += [Column(name, ColumnType.NUMERIC) for name in self.output_names]
        result = Table.from_columns(columns, [*key_values, *results], name=table.name)
        return self, AggregatedRows(result, notes, [warning] * bool(unseen_count), merged_row_counts)

    def _find_category_indices(self, column: Column, values: ColumnValues) -> IndexArray:
        """Return each value's index in `categories`, or their count for any other value."""
        codes, first_rows = factorize_rows([values])
        index_by_label = {label: index for index, label in enumerate(self.categories)}
        index_by_key = {self._fold_label(label): index for label, index in reversed(index_by_label.items())}
        labels = to_string_array(column, take_values(values, first_rows)).to_pylist()
        other_index = len(self.categories)
        indices = [
            index_by_label.get(label, index_by_key.get(label and self._fold_label(label), other_index))
            for label in labels
        ]
        return np.array(indices, np.intp)[codes]

    def _fold_label(self, label: str) -> str:
        return label if self.key_matching == "exact" else " ".join(normalize_nfc(label).lower().split())
