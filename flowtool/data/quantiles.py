"""Exact quantiles of an in-memory or out-of-core column."""

import math

import numpy as np

from flowtool import store
from flowtool.data.table import Table
from flowtool.store.order_statistics import CumulativeDistribution, OrderStatistics
from flowtool.utils.parallel import ProgressCallback, ignore_progress

QuantileIndex = CumulativeDistribution | OrderStatistics


def build_quantile_index(
    table: Table, name: str, progress_callback: ProgressCallback = ignore_progress
) -> QuantileIndex:
    """Index the finite values of the column `name` for queries by cumulative weight or by value."""
    if not table.is_out_of_core:
        return CumulativeDistribution(table.cells(name), table.weights)
    return OrderStatistics(
        store.derived(
            lambda block: [CumulativeDistribution(block.cells[name], block.weights)],
            table.blocks,
            progress_callback=progress_callback,
        ),
        1,
        progress_callback,
    )


def compute_quantile(
    table: Table, name: str, probability: float, progress_callback: ProgressCallback = ignore_progress
) -> float:
    """Return a quantile of the column `name`, which must have positive total weight and only finite values.

    Without weights the result equals `numpy.quantile`, which interpolates linearly between two rows.
    """
    if not (table.is_out_of_core or table.is_weighted):
        return float(np.quantile(table.cells(name), probability))
    quantile_index = build_quantile_index(table, name, progress_callback)
    total_weight = quantile_index.rank_value(math.inf).weight
    if table.is_weighted:
        # Average the limits from below and above, which differ if the quantile falls exactly between two rows.
        return (
            sum(
                quantile_index.find_value_at_weight(probability * total_weight + side * 1e-12 * total_weight)
                for side in (-1, 1)
            )
            / 2
        )
    lower_rank, fraction = divmod((total_weight - 1) * probability, 1)
    return float(
        np.quantile(
            [quantile_index.find_value_at_weight(lower_rank + 1), quantile_index.find_value_at_weight(lower_rank + 2)],
            fraction,
        )
    )
