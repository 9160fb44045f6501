"""The compiled shuffle makes the same draws as `JavaRandom`."""

import numpy as np
import pytest

from flowtool.cluster import shuffle
from flowtool.cluster.kmeans.java_random import JavaRandom
from flowtool.utils.parallel import ignore_progress


def shuffle_in_python(row_count, draw_count, rng):
    order = np.arange(row_count)
    for last in range(row_count - 1, row_count - 1 - draw_count, -1):
        index = rng.draw_int(last + 1)
        order[[last, index]] = order[[index, last]]
    return order


@pytest.fixture(autouse=True)
def use_small_chunks(monkeypatch):
    monkeypatch.setattr(shuffle, "_CHUNK_DRAW_COUNT", 7)


@pytest.mark.parametrize("row_count", [0, 1, 2, 64, 100])
def test_permutation_matches_python(row_count):
    expected = shuffle_in_python(row_count, row_count - 1, JavaRandom(-3))
    assert shuffle.make_permutation(row_count, -3, ignore_progress).tolist() == expected.tolist()


@pytest.mark.parametrize("invert", [False, True])
@pytest.mark.parametrize("sample_size", [0, 20, 50, 60])
def test_sample_without_replacement_matches_python(sample_size, invert):
    rng, expected_rng, draw_count = JavaRandom(1), JavaRandom(1), min(sample_size, 50)
    others, drawn = np.split(shuffle_in_python(50, draw_count, expected_rng), [50 - draw_count])
    indices = shuffle.draw_indices(50, sample_size, rng, False, invert, ignore_progress)
    assert indices.tolist() == (others if invert else drawn).tolist()
    assert rng.state == expected_rng.state


@pytest.mark.parametrize("row_count", [1, 64, 100, 2**30 + 1])  # the last rejects half of the draws
def test_sample_with_replacement_matches_python(row_count):
    rng, expected_rng = JavaRandom(1), JavaRandom(1)
    indices = shuffle.draw_indices(row_count, 30, rng, True, False, ignore_progress)
    assert indices.tolist() == [expected_rng.draw_int(row_count) for _ in range(30)]
    assert rng.state == expected_rng.state
