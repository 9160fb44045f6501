"""The optimized Lloyd kernels give the same results as the reference implementation."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flowtool.cluster import Points, Space, run_lloyd
from flowtool.cluster.kmeans import shard
from flowtool.cluster.kmeans.java_random import JavaRandom
from flowtool.cluster.kmeans.medians import compute_weighted_median
from tests.cluster import reference


@st.composite
def kmeans_problems(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    rows, k = draw(st.sampled_from([1, 7, 257, 900, 5000])), draw(st.integers(1, 11))
    column_types = draw(
        st.lists(st.sampled_from(["spread", "ties", "constant", "offset", "nominal"]), min_size=1, max_size=9)
    )
    # Powers of two from 1e-25 to 1e25, so that tied values add up exactly in any order.
    magnitude, mixed_magnitudes = 2.0 ** draw(st.sampled_from([0, 0, -83, -60, 60, 83])), draw(st.booleans())
    generators = {
        "spread": lambda: rng.normal(size=rows) + rng.integers(3, size=rows) * 2,
        "ties": lambda: rng.integers(4, size=rows),
        "constant": lambda: np.full(rows, 3),
        "offset": lambda: 1e9 + rng.integers(64, size=rows) / 16,
    }
    values = np.column_stack(
        [
            rng.integers(3, size=rows)
            if column_type == "nominal"
            else generators[column_type]() * (1 if mixed_magnitudes and j % 2 else magnitude)
            for j, column_type in enumerate(column_types)
        ]
    ).astype(float)
    nominal, low, high = np.array(column_types) == "nominal", values.min(axis=0), values.max(axis=0)
    unscaled = nominal | draw(st.booleans())
    offset, scale = np.where(unscaled, 0, low), np.where(unscaled, 1, np.where(high > low, high - low, np.inf))
    mismatch_costs = rng.choice(draw(st.sampled_from([[1.0], [0.0, 1, 3], [0, 1e-9, 0.1, 0.2, 0.3, 1e6]])), len(scale))
    space = Space(
        nominal * 3, offset, scale, (low - offset) / scale, (high - offset) / scale, mismatch_costs, draw(st.booleans())
    )
    if draw(st.integers(0, 4)) == 0:
        values[rng.random(values.shape) < draw(st.sampled_from([0.001, 0.2]))] = np.nan
    weights = rng.integers(1, 9, rows) / 4 if draw(st.booleans()) else None
    return space, values, weights, values[rng.integers(rows, size=k)]


@settings(max_examples=120)
@given(problem=kmeans_problems(), blocks=st.sampled_from([1, 3]))
def test_kernels_match_float64_reference_for_any_thread_count(monkeypatch, problem, blocks):
    space, values, weights, initial_centroids = problem
    # Force small shards with incremental centroid sums, as for a large table.
    monkeypatch.setattr(shard, "MAX_ROWS_FOR_ORDERED_SUMS", 300)
    monkeypatch.setattr("flowtool.cluster.kmeans.lloyd.MAX_ROWS_FOR_ORDERED_SUMS", 300)
    monkeypatch.setattr(shard, "_MIN_SHARD_WORK", 60_000)
    fits = []
    for threads in "125":
        monkeypatch.setenv("FLOWTOOL_THREADS", threads)
        fits.append(run_lloyd(Points(space, np.array_split(values, blocks), weights), initial_centroids, 12))
    centroids, labels, iterations = reference.fit_kmeans(
        space, values, np.ones(len(values)) if weights is None else weights, initial_centroids, 12
    )
    for fit in fits:
        np.testing.assert_array_equal(fit.labels, labels)
        np.testing.assert_array_equal(fit.centroids, fits[0].centroids)
        assert (fit.iteration_count, fit.sse) == (iterations, fits[0].sse)
    np.testing.assert_allclose(fits[0].centroids, centroids, rtol=1e-9)


def test_reassigned_rows_leave_no_rounding_error_in_centroid():
    rng = np.random.default_rng(0)
    position = np.concatenate([rng.normal(size=9000), rng.normal(5, size=9000)])
    values = np.column_stack([position, np.where(position > 3.5, rng.random(18_000) / 7, 0)])
    fit = run_lloyd(Points(Space.create_unscaled(2), [values]), np.array([[3.0, 0], [7.0, 0]]), 50)
    assert fit.centroids[0, 1] == 0


@given(st.lists(st.tuples(st.integers(-5, 5), st.integers(1, 4)), min_size=1, max_size=30))
def test_weighted_median_equals_median_of_repeated_values(pairs):
    values, weights = np.array(pairs, float).T.copy()
    expected = np.median(values.repeat(weights.astype(int)))
    assert compute_weighted_median(values, weights / 10) == expected


def test_java_random_matches_reference_sequence():
    def draw_integers(limits):
        rng = JavaRandom(10)
        return [rng.draw_int(limit) for limit in limits]

    assert draw_integers(range(600, 595, -1)) == [513, 30, 89, 384, 102]
    assert draw_integers([16] * 4) == [11, 7, 4, 6]
    assert draw_integers([1_100_000_000] * 4) == [956992380, 553627293, 886723290, 127135246]
    assert JavaRandom(10).draw_double() == pytest.approx(0.7304302967434272, abs=0)
