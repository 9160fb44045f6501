"""Row hashing and importance sampling, on continuous columns and on indicators with many duplicate rows."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from flowtool.cluster import Points, Space, fit_kmeans_by_global_search
from flowtool.cluster.kmeans import sampling
from flowtool.cluster.kmeans.sampling import DistinctRows, hash_rows

ROW_COUNT, SAMPLE_SIZE = 40_000, 3000


@pytest.fixture(autouse=True)
def lower_sampling_threshold(monkeypatch):
    monkeypatch.setattr(sampling, "MAX_UNSAMPLED_ROWS", 5000)
    monkeypatch.setattr(sampling, "_IMPORTANCE_SAMPLE_ROWS", SAMPLE_SIZE)


def make_indicators(rng, column_count):
    """Return weighted one-hot coordinates of nominal columns with four labels of unequal frequency."""
    codes = rng.choice(4, (ROW_COUNT, column_count), p=[0.6, 0.25, 0.1, 0.05])
    return np.eye(4)[codes].reshape(ROW_COUNT, -1) * 0.7**0.5


GENERATORS = {
    "continuous": lambda rng: rng.random((ROW_COUNT, 4)),
    "few distinct": lambda rng: make_indicators(rng, 4),
    "many distinct": lambda rng: make_indicators(rng, 9),
    "zero-heavy": lambda rng: rng.random((ROW_COUNT, 3)) * (rng.random((ROW_COUNT, 1)) < 0.6),
}


def make_points(values, weights=None, block_count=1):
    return Points(Space.create_unscaled(values.shape[1]), np.array_split(values, block_count), weights)


def draw_sample(points, seed=1):
    return DistinctRows(points, seed).sample(len(points))


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("name", GENERATORS)
def test_sample_and_partition_are_independent_of_row_order_and_blocks(name, is_weighted):
    rng = np.random.default_rng(0)
    values, order = GENERATORS[name](rng), rng.permutation(ROW_COUNT)
    weights = rng.choice([0, 0.3, 1, 2.5], ROW_COUNT) if is_weighted else None
    points = make_points(values, weights)
    shuffled = make_points(values[order], weights[order] if is_weighted else None, block_count=23)
    assert_array_equal(draw_sample(shuffled).blocks, draw_sample(points).blocks)
    assert_array_equal(draw_sample(shuffled).weights, draw_sample(points).weights)
    fit, shuffled_fit = (fit_kmeans_by_global_search(p, 7, 1, 500, search_budget=0.2) for p in (points, shuffled))
    assert_array_equal(shuffled_fit.labels, fit.labels[order])


def test_weights_of_duplicates_in_short_table_are_independent_of_row_order():
    rng = np.random.default_rng(0)
    values, weights, order = make_indicators(rng, 2)[:4000], rng.random(4000), rng.permutation(4000)
    expected = draw_sample(make_points(values, weights)).weights
    assert_array_equal(draw_sample(make_points(values[order], weights[order])).weights, expected)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", GENERATORS)
def test_sample_is_bounded_and_preserves_weight_and_means(name, seed):
    values = GENERATORS[name](np.random.default_rng(0))
    sample = draw_sample(make_points(values), seed)
    assert len(sample) <= 1.2 * SAMPLE_SIZE
    assert sample.weights.sum() == pytest.approx(ROW_COUNT, rel=0.06)
    assert np.average(sample.blocks[0], 0, sample.weights) == pytest.approx(values.mean(axis=0), abs=0.03)


def test_few_distinct_rows_are_all_sampled_with_exact_counts():
    values = GENERATORS["few distinct"](np.random.default_rng(0))
    sample = draw_sample(make_points(values, block_count=5))
    expected_rows, expected_counts = np.unique(values, axis=0, return_counts=True)
    rows, indices = np.unique(sample.blocks[0], axis=0, return_index=True)
    assert_array_equal(rows, expected_rows)
    assert_array_equal(sample.weights[indices], expected_counts)


@pytest.mark.parametrize("seed", range(3))
def test_frequent_row_and_outlier_are_sampled_with_exact_weights(seed):
    values = np.random.default_rng(0).random((ROW_COUNT, 3))
    values[:400], values[-1] = 0.5, 1000
    sample = draw_sample(make_points(values), seed)
    assert sample.weights[sample.blocks[0][:, 0] == 0.5].tolist() == [400]
    assert sample.weights[sample.blocks[0][:, 0] == 1000].tolist() == [1]


@pytest.mark.parametrize("levels", [(0.0, 1.0), (-1.0, 1.0), (0.0, 0.7**0.5)])
def test_hashes_of_all_indicator_patterns_are_distinct_and_uniform(levels):
    values = np.array(levels)[np.arange(2**16)[:, None] >> np.arange(16) & 1]
    hashes = hash_rows(make_points(values), 1)
    assert len(np.unique(hashes)) == len(values)
    counts = np.bincount((hashes >> np.uint64(56)).astype(np.int64))
    assert counts.var() / counts.mean() == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize("upper_bound", [50, 2**14, 2**64])
def test_hash_sort_equals_stable_argsort(upper_bound):
    hashes = np.random.default_rng(0).integers(upper_bound, size=3000, dtype=np.uint64)
    order, sorted_hashes = sampling._argsort_and_sort_hashes(hashes)
    assert_array_equal(order, np.argsort(hashes, kind="stable"))
    assert_array_equal(sorted_hashes, np.sort(hashes))
