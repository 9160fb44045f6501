"""Helpers shared by the clusterer tests."""

import numpy as np
import pandas as pd

from flowtool import node
from flowtool.engine import Context
from tests.tables import make_table


def run_ignoring_warnings(node_type, table, **params):
    """Execute a node on `table`, leaving warnings in the result instead of emitting them."""
    return node(node_type, **params).execute(Context(), {"data": table})


def get_labels(table):
    """Return the cluster labels of `table`, with -1 for noise."""
    codes, labels = table.cells("cluster"), table.schema["cluster"].labels
    return np.where(codes == len(labels) - 1, -1, codes) if labels[-1] == "noise" else codes


def make_mixed_table(rows, labels=4, weights=None):
    rng = np.random.default_rng(rows)
    x, y = rng.normal(size=(2, rows)) + rng.integers(3, size=rows) * 6
    x[rng.random(rows) < 0.05] = np.nan
    categories = [None if rng.random() < 0.05 else f"kind{n}" for n in rng.integers(labels, size=rows)]
    return make_table(weights, x=x, kind=pd.Categorical(categories), y=y, yes=rng.choice(["no", "yes"], rows))


def compute_pairwise_distances(model, table):
    """Compute the model's distance between all pairs of rows with NumPy."""
    points = model.encoder.encode(table)
    space, values = points.space, points.space.scale_values(np.concatenate(points.blocks))
    left, right = values[:, None], values[None]
    present = np.fmax(left, right)
    if_missing = np.where(
        np.isnan(present), space.high - space.low, np.maximum(present - space.low, space.high - present)
    )
    mismatches = (left != right) * (space.mismatch_costs if space.manhattan else np.sqrt(space.mismatch_costs))
    differences = np.where(
        space.category_counts > 0, mismatches, np.where(np.isnan(left - right), if_missing, abs(left - right))
    )
    return differences.sum(axis=2) if space.manhattan else np.sqrt((differences**2).sum(axis=2))
