"""Assignment from int16 products gives the same fit as from float32 ones."""

import numpy as np
import pytest

from flowtool.cluster import Points, Space, run_lloyd
from flowtool.cluster.kmeans import shard_coordinator
from flowtool.jit.simd_int16 import IS_INT16_SUPPORTED

pytestmark = pytest.mark.skipif(not IS_INT16_SUPPORTED, reason="needs AVX2")

TRANSFORMS = {
    "blobs": lambda values, rng: values,
    "ties": lambda values, rng: np.sign(values.round()),
    "duplicates": lambda values, rng: values[rng.integers(9, size=len(values))],
    "tiny": lambda values, rng: values * 10.0 ** rng.choice([-10, -13, -20, -40]),
    "huge": lambda values, rng: values * 10.0 ** rng.choice([16, 17, 19, 40]),
    "offset": lambda values, rng: 1e9 + values / 1000,
    "distant groups": lambda values, rng: values + 1e4 * rng.integers(2, size=(len(values), 1)),
    "outliers": lambda values, rng: values * np.where(rng.random(values.shape) < 0.001, 1e25, 1),
    "missing": lambda values, rng: np.where(rng.random(values.shape) < 0.002, np.nan, values),
}


@pytest.mark.parametrize("transform", TRANSFORMS)
@pytest.mark.parametrize(("column_count", "k"), [(1, 3), (17, 1), (33, 16), (48, 70), (130, 21)])
def test_fit_equals_the_float32_fit(monkeypatch, transform, column_count, k):
    rng = np.random.default_rng(k)
    centers = rng.normal(size=(5, column_count)) / 2
    values = TRANSFORMS[transform](centers[rng.integers(5, size=701)] + rng.normal(size=(701, column_count)), rng)
    space = Space.create_unscaled(column_count)._replace(scale=rng.choice([1.0, 3.0], column_count))
    fits = []
    for uses_int16 in False, True:
        monkeypatch.setattr(shard_coordinator, "is_int16_faster", lambda *_, result=uses_int16: result)
        with np.errstate(over="ignore"):
            fits.append(run_lloyd(Points(space, np.array_split(values, 2)), values[:k], 15))
    expected, actual = fits
    np.testing.assert_array_equal(actual.labels, expected.labels)
    np.testing.assert_array_equal(actual.centroids, expected.centroids)
    assert (actual.iteration_count, actual.sse) == (expected.iteration_count, expected.sse)
