"""A table with its cluster column, whether that came from a clusterer or from a file."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from itertools import chain

import numpy as np

from flowtool import prep
from flowtool.data import NOISE_LABEL, Block, Column, ColumnType, Role, Table, find_clustering_output_columns
from flowtool.errors import FlowtoolError
from flowtool.language import format_number, tr
from flowtool.model.clustering.label_columns import factorize_column, get_cluster_column_model, require_cluster_column
from flowtool.model.clustering.model import ClusteringModel
from flowtool.model.clustering.output_columns import MembershipColumn
from flowtool.utils.formatting import quote_value
from flowtool.utils.typing import FloatArray, LabelArray

MAX_SEGMENT_COUNT = 10_000


@dataclass(frozen=True, eq=False)
class SegmentedTable:
    table: Table
    column: Column
    """The cluster column, always nominal. A segment's index is the code of its label."""
    model: ClusteringModel | None

    @classmethod
    def from_table(cls, table: Table, column_name: str | None = None) -> SegmentedTable:
        column = require_cluster_column(table, column_name)
        if column.type != ColumnType.NOMINAL:
            table = _convert_to_nominal(table, column)
            column = table.schema[column.name]
        if len(column.labels) > MAX_SEGMENT_COUNT + 1:
            message = tr(
                "Column {name} holds more than {maximum} segments. Choose the column that holds the segments.",
                name=quote_value(column.name),
                maximum=format_number(MAX_SEGMENT_COUNT),
            )
            raise FlowtoolError(message)
        # Merged or reordered labels no longer correspond to the model's centroids.
        model = get_cluster_column_model(column)
        return cls(table, column, model if model and model.labels == column.labels else None)

    @cached_property
    def noise_index(self) -> int | None:
        return self.column.labels.index(NOISE_LABEL) if NOISE_LABEL in self.column.labels else None

    @cached_property
    def sizes(self) -> FloatArray:
        """An array of shape (2, segments): the row counts, then the total weights."""
        count_block = partial(_compute_block_segment_sizes, self.column.name, len(self.column.labels))
        return reduce(np.add, self.table.map(count_block))

    @cached_property
    def original_table(self) -> Table:
        """The table with its values restored to original units."""
        return prep.restore_original_values(self.table)

    @cached_property
    def data_columns(self) -> list[Column]:
        """The columns of `original_table`, without the clusterer's output columns."""
        schema = self.original_table.schema
        result_columns = find_clustering_output_columns(schema, self.column.name, set(self.column.labels))
        output_names = {self.column.name, *result_columns.memberships, *result_columns.distances}
        return [
            column for column in schema if column.name not in output_names and not isinstance(column, MembershipColumn)
        ]

    @property
    def features(self) -> list[Column]:
        """The columns that are assumed to have been clustered if there is no model."""
        feature_types = ColumnType.NUMERIC, ColumnType.NOMINAL
        return [column for column in self.data_columns if column.role == Role.FEATURE and column.type in feature_types]


def _compute_block_segment_sizes(name: str, segment_count: int, block: Block) -> FloatArray:
    bin_indices = np.add(block.cells[name], 1, dtype=np.intp)
    row_counts = np.bincount(bin_indices, minlength=segment_count + 1)
    weights = row_counts if block.weights is None else np.bincount(bin_indices, block.weights, segment_count + 1)
    return np.array([row_counts[1:], weights[1:]], np.float64)


def _convert_to_nominal(table: Table, column: Column) -> Table:
    """Convert an integer or string `column` to nominal, by factorizing each block and merging the labels."""
    name = column.name
    detached_column = column.to_base_column()

    def factorize_block(block: Block) -> tuple[LabelArray, Sequence[str]]:
        return factorize_column(Table.from_columns([detached_column], [block.cells[name]]), detached_column)

    block_labels = table.map(lambda block: factorize_block(block)[1][: MAX_SEGMENT_COUNT + 2])
    labels = list(dict.fromkeys(chain(*block_labels)))
    if column.type == ColumnType.NUMERIC:
        labels.sort(key=float)

    def relabel_block(block: Block) -> Block:
        return block.with_cells(
            {**block.cells, name: prep.remap_codes(*factorize_block(block), labels, unseen_code=-1)}
        )

    return table.changed(relabel_block).with_column_metadata(
        Column(name, ColumnType.NOMINAL, tuple(labels), column.role)
    )
