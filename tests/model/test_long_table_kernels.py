"""The kernels for long tables give the same model as the general code."""

import numpy as np
import pandas as pd
import pytest

import flowtool
from flowtool.cluster import distance
from flowtool.datasets import generate_bank_customers
from flowtool.model.clustering import centroid_values
from flowtool.model.encoding import sampling as encoding_sampling
from flowtool.utils import sorting


@pytest.mark.parametrize("replace_missing", [True, False])
def test_default_kmeans_is_independent_of_the_size_thresholds(monkeypatch, replace_missing):
    frame = generate_bank_customers(5000, missing_fraction=0.03).to_pandas()
    frame["change"] = np.random.default_rng(0).choice([0.0, -0.0, -np.nan, 1.5, 4], len(frame))
    table = flowtool.Table.from_pandas(pd.concat([frame, frame[:300]]).drop(columns="id"))
    node = flowtool.node("kmeans", k=2, replace_missing=replace_missing)
    expected = node(data=table)
    monkeypatch.setattr(distance, "_MIN_VALUES_FOR_TILES", 0)
    monkeypatch.setattr(sorting, "_MIN_PARALLEL_SORT_ROWS", 0)
    for module in centroid_values, encoding_sampling:
        monkeypatch.setattr(module, "_MIN_ROWS_FOR_KERNELS", 0)
    actual = node(data=table)
    assert (actual.model.sse, actual.model.encoder.scalings) == (expected.model.sse, expected.model.encoder.scalings)
    np.testing.assert_array_equal(actual.data.cells("cluster"), expected.data.cells("cluster"))
    np.testing.assert_array_equal(actual.model.centroid_values, expected.model.centroid_values)
