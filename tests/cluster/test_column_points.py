"""K-Means on columns gives the same fit as on their matrix."""

import numpy as np
import pytest

import flowtool
from flowtool.cluster import ColumnPoints, Points, Space, column_points, run_lloyd, stack_columns
from flowtool.datasets import generate_bank_customers
from flowtool.utils.parallel import ignore_progress

TRANSFORMS = {
    "normal": lambda values: values,
    "ties": np.round,
    "offset": lambda values: 1e9 + values / 1000,
    "huge": lambda values: values * 1e30,
}


def assert_fits_are_equal(actual, expected):
    for field in "labels", "centroids", "overall_centroid", "sizes", "sse", "iteration_count":
        np.testing.assert_array_equal(getattr(actual, field), getattr(expected, field))


@pytest.mark.parametrize("weka_compatible", [True, False])
@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize(
    ("category_counts", "mismatch_cost", "k"),
    [
        ([2, 0, 4, 0, 3], 1, 5),
        ([3, 2, 5], 1, 9),
        ([3, 2, 5], 0.3, 4),
        ([0, 254, 16, 16, 1, 2], 2.5, 21),
        ([0, 2], 1, 1),
    ],
)
def test_fit_equals_the_matrix_fit(category_counts, mismatch_cost, k, transform, weka_compatible):
    rng, row_count = np.random.default_rng(k), 5003
    columns = [
        rng.integers(-1, count, row_count, np.int32)
        if count
        else np.where(rng.random(row_count) < 0.02, np.nan, TRANSFORMS[transform](rng.normal(size=row_count)))
        for count in category_counts
    ]
    fill_values = [count - 1.0 if count else np.nanmean(c) for count, c in zip(category_counts, columns, strict=True)]
    space = Space.create_unscaled(len(columns))._replace(
        category_counts=np.array(category_counts),
        scale=np.where(category_counts, 1.0, 3.0),
        mismatch_costs=np.full(len(columns), float(mismatch_cost)),
    )
    points = ColumnPoints.from_columns(space, columns, fill_values, ignore_progress)
    matrix = stack_columns(columns, fill_values, ignore_progress)
    centroids = points.take([*range(k - 1), 0])  # the duplicate leaves an empty cluster
    with np.errstate(over="ignore"):
        expected = run_lloyd(Points(space, [matrix]), centroids, 12, weka_compatible=weka_compatible)
        assert_fits_are_equal(run_lloyd(points, centroids, 12, weka_compatible=weka_compatible), expected)
    np.testing.assert_array_equal(points.blocks[0], matrix)


@pytest.mark.parametrize(
    ("params", "uses_columns"),
    [
        ({}, True),
        ({"start": "kmeans++"}, True),
        ({"start": "farthest-first"}, True),
        ({"replace_missing": False}, False),
        ({"distance": "manhattan"}, False),
        ({"column_weights": {"region": 2}}, False),
    ],
)
def test_node_result_is_independent_of_the_row_threshold(monkeypatch, params, uses_columns):
    table = generate_bank_customers(2500, missing_fraction=0.03)
    node = flowtool.node("kmeans", k=4, method="classic", **params)
    expected = node(data=table)
    monkeypatch.setattr(column_points, "MIN_ROW_COUNT", 2100)
    actual = node(data=table)
    assert isinstance(actual.model.encoder.encode_for_kmeans(table), ColumnPoints) == uses_columns
    np.testing.assert_array_equal(actual.data.cells("cluster"), expected.data.cells("cluster"))
    np.testing.assert_array_equal(actual.model.centroid_matrix, expected.model.centroid_matrix)
    assert actual.model.sse == expected.model.sse
