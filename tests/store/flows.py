"""Helpers that run a node sequence on each storage backend and compare the results."""

import numpy as np
import pandas as pd
import pytest

import flowtool
from flowtool.engine import Context
lazy from flowtool.io import detect_format, read_path

SMALL_BUDGET = "500kB"

PREPROCESSING_FLOW = [
    ("filter-rows", {"expression": "age > 21 and income < percentile(income, 0.99)"}),
    ("formula", {"name": "rich", "expression": "(income - median(income)) / sd(income)"}),
    ("replace-missing", {}),
    ("discretize", {"columns": ["age"], "bins": 4, "equal_frequency": True}),
    ("standardize", {}),
    ("kmeans", {"k": 6, "distances": True}),
]


def run_nodes(path, nodes, progress_callback=None, **store_options):
    """Load `path` and run `nodes` in order. Return the last result, and the nodes' notes and warnings."""
    with flowtool.configure(**store_options):
        table, messages = read_path(path, detect_format(path), {}).table, []
        assert table.is_out_of_core == bool(store_options)
        for node_type, params in nodes:
            result = flowtool.node(node_type, **params).execute(
                Context(progress_callback) if progress_callback else Context(), {"data": table}
            )
            table, messages = result.data, [*messages, *result.notes, *result.warnings]
    return result, messages


def assert_results_equal(actual, expected):
    (result, messages), (expected_result, expected_messages) = actual, expected
    assert messages == expected_messages
    assert result.data.schema == expected_result.data.schema
    np.testing.assert_array_equal(result.data.row_ids, expected_result.data.row_ids)
    frames = result.data.to_pandas(), expected_result.data.to_pandas()
    # pandas compares cell by cell when given a tolerance, so pass only the columns that are not identical.
    unequal_columns = [name for name in frames[0] if not frames[0][name].equals(frames[1][name])]
    pd.testing.assert_frame_equal(frames[0][unequal_columns], frames[1][unequal_columns], rtol=1e-9, atol=1e-12)
    if model := expected_result.outputs.get("model"):
        assert result.model.sse == pytest.approx(model.sse, rel=1e-9)
        assert (result.model.counts, result.model.iterations) == (model.counts, model.iterations)
        np.testing.assert_allclose(result.model.centroid_matrix, model.centroid_matrix, rtol=1e-9, atol=1e-12)
        np.testing.assert_allclose(result.model.overall_centroid, model.overall_centroid, rtol=1e-9, atol=1e-12)
        np.testing.assert_allclose(result.model.centroid_values, model.centroid_values, rtol=1e-9, atol=1e-12)
        assert result.model.ranges == model.ranges
