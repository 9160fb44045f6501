from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from sklearn import metrics

from flowtool import cluster
from flowtool.cluster import Points, Space
from flowtool.cluster.metrics.silhouette import compute_mean_silhouettes


def make_labeled_points(rows=1300, columns=5, k=4, manhattan=False):
    rng = np.random.default_rng(rows)
    # the last cluster is a singleton
    labels = np.append(rng.integers(k - 1, size=rows - 1), k - 1).astype(np.int32)
    values = rng.normal(size=(rows, columns)) + labels[:, None]
    return Points(Space.create_unscaled(columns, manhattan), [values]), values, labels


def sort_by_row(silhouettes):
    return silhouettes.values[np.argsort(silhouettes.rows)]


@pytest.mark.parametrize("threads", ["1", "3"])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_silhouette_matches_sklearn(metric, threads, monkeypatch):
    monkeypatch.setenv("FLOWTOOL_THREADS", threads)
    points, values, labels = make_labeled_points(2000, manhattan=metric == "manhattan")
    result = cluster.compute_silhouette(points, labels)
    expected = metrics.silhouette_samples(values, labels, metric=metric)
    np.testing.assert_allclose(sort_by_row(result), expected, atol=1e-10)
    assert (result.mean, result.is_sampled) == (pytest.approx(expected.mean()), False)


@pytest.mark.parametrize("manhattan", [False, True])
def test_silhouette_handles_nominal_and_missing_values(manhattan):
    rng = np.random.default_rng(0)
    values = np.column_stack([rng.integers(3, size=90), rng.random((90, 2))])
    values[:, :2][rng.random((90, 2)) < 0.2] = np.nan
    labels = rng.integers(3, size=90).astype(np.int32)
    points = Points(
        Space.create_unscaled(3, manhattan)._replace(category_counts=np.array([3, 0, 0])), [values[:40], values[40:]]
    )
    distances = np.array([cluster.compute_distances_to_centroid(points, row) for row in values])
    np.fill_diagonal(distances, 0)
    expected = metrics.silhouette_samples(distances, labels, metric="precomputed")
    np.testing.assert_allclose(sort_by_row(cluster.compute_silhouette(points, labels)), expected, atol=1e-12)


@pytest.mark.parametrize("manhattan", [False, True])
def test_batched_silhouettes_match_individual_results(manhattan):
    rng = np.random.default_rng(0)
    values = np.column_stack([rng.integers(3, size=301), rng.random((301, 6))])
    values[:, :2][rng.random((301, 2)) < 0.2] = np.nan
    space = Space.create_unscaled(7, manhattan)._replace(category_counts=np.array([3, 0, 0, 0, 0, 0, 0]))
    points = Points(space, [values], np.append(1, rng.choice([0, 0.5, 1, 3], 300)))
    labelings = [np.append(k, rng.integers(k, size=300)).astype(np.int32) for k in (1, 2, 7)]
    *scores, single_cluster_score = compute_mean_silhouettes(points, [*labelings, np.zeros(301, np.int32)])
    assert scores == pytest.approx([cluster.compute_silhouette(points, labels).mean for labels in labelings], abs=1e-12)
    assert np.isnan(single_cluster_score)


def test_dispersion_indices_match_sklearn():
    points, values, labels = make_labeled_points()
    result = cluster.compute_dispersion_scores(points, labels)
    assert result.calinski_harabasz == pytest.approx(metrics.calinski_harabasz_score(values, labels))
    assert result.davies_bouldin == pytest.approx(metrics.davies_bouldin_score(values, labels))


@pytest.mark.parametrize("manhattan", [False, True])
def test_weights_equal_repeated_rows(manhattan):
    points, values, labels = make_labeled_points(80, manhattan=manhattan)
    repeat_counts = np.append(np.random.default_rng(1).integers(4, size=79), 2)
    weighted = Points(points.space, [values], repeat_counts.astype(float)), labels
    repeated = Points(points.space, [values.repeat(repeat_counts, axis=0)]), labels.repeat(repeat_counts)
    assert cluster.compute_silhouette(*weighted).mean == pytest.approx(cluster.compute_silhouette(*repeated).mean)
    assert cluster.compute_dispersion_scores(*weighted)[:3] == pytest.approx(
        cluster.compute_dispersion_scores(*repeated)[:3]
    )


def test_sampled_silhouette_is_reproducible_and_keeps_small_clusters():
    points, _, labels = make_labeled_points(6000)
    exact, first, second = (
        cluster.compute_silhouette(points, labels, sample_size, seed=3) for sample_size in (None, 1000, 1000)
    )
    assert first.is_sampled and len(first.rows) < 1010 and len(first.cluster_means) == 4
    assert first.mean == second.mean == pytest.approx(exact.mean, abs=0.03)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=20))
def test_agreement_scores_match_sklearn(pairs):
    first, second = np.array(pairs, np.int32).T
    expected = metrics.adjusted_rand_score(first, second), metrics.normalized_mutual_info_score(first, second)
    assert cluster.compute_adjusted_rand_and_nmi(first, second) == pytest.approx(expected, abs=1e-12)


@given(
    arrays(np.int64, array_shapes(min_dims=2, max_dims=2, max_side=4), elements=st.integers(0, 3), fill=st.nothing())
)
def test_class_matching_is_lexicographically_first_optimum(counts):
    def count_correct(mapping):
        assigned = [(row, label) for row, label in enumerate(mapping) if label is not None]
        allowed = len({label for _, label in assigned}) == len(assigned) and all(counts[pair] for pair in assigned)
        return sum(counts[pair] for pair in assigned) if allowed else -1

    expected = max(product([None, *range(counts.shape[1])], repeat=len(counts)), key=count_correct)
    assert cluster.match_clusters_to_classes(counts) == list(expected)


def test_class_matching_handles_many_ties():
    assert cluster.match_clusters_to_classes(np.ones((60, 40), np.int64)) == [None] * 20 + list(range(40))
