"""Output columns that follow `cluster`: memberships or probabilities, `distance` and `margin`."""

from dataclasses import dataclass, replace

import numpy as np

from flowtool import cluster, prep, store
from flowtool.data import CLUSTER_COLUMN, Block, Column, ColumnType, Role, Schema, Table
from flowtool.model.clustering.fitted import FittedClustering
from flowtool.model.preprocessing import repartition_to_match
from flowtool.utils.parallel import ProgressCallback
from flowtool.utils.typing import FloatArray


@dataclass(frozen=True)
class MembershipColumn(Column):
    """A column that holds each row's membership in one cluster, or its probability of belonging to it."""


def add_membership_and_distance_columns(
    table: Table, model: FittedClustering, prepared: Table, with_distances: bool, progress_callback: ProgressCallback
) -> Table:
    """Append the membership columns of a soft clustering and, if `with_distances`, `distance` and `margin`.

    `table` must already have its cluster column. `prepared` holds the same rows, preprocessed for the encoder.
    """
    if not (with_distances or model.predictor.membership_prefix):
        return table
    predictor, centroids = model.predictor, model.centroid_matrix
    encode_block = model.encoder.make_block_encoder(prepared, progress_callback)
    block_progress = store.get_progress_callback_if_in_memory(prepared.blocks, progress_callback)
    membership_names = [f"{predictor.membership_prefix}_{name}" for name in model.names if predictor.membership_prefix]
    column_classes = [MembershipColumn] * len(membership_names) + [Column] * 2 * with_distances
    names = prep.make_unique_names(membership_names + ["distance", "margin"] * with_distances, table.schema.names)

    def extend_block(block: Block, prepared_block: Block) -> Block:
        points, new_values = encode_block(prepared_block), list[FloatArray]()
        if predictor.membership_prefix:
            new_values += list(np.ascontiguousarray(predictor.predict_memberships(points, centroids, block_progress).T))
        if with_distances:
            nearest_two = cluster.compute_own_and_runner_up_distances(
                points, centroids, block.cells[CLUSTER_COLUMN], block_progress
            )
            new_values += [nearest_two.assigned, nearest_two.nearest_other - nearest_two.assigned]
        return block.with_cells({**block.cells, **dict(zip(names, new_values, strict=True))})

    columns = [
        column_class(name, ColumnType.NUMERIC, role=Role.IGNORED)
        for column_class, name in zip(column_classes, names, strict=True)
    ]
    schema = Schema([*table.schema, *columns], table.schema.original_columns)
    return replace(
        table.changed(extend_block, repartition_to_match(table, prepared), progress_callback=progress_callback),
        schema=schema,
    )
