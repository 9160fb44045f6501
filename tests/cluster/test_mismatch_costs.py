"""Each algorithm's distances under random `Space.mismatch_costs`, compared with plain NumPy."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform
from scipy.stats import norm
from sklearn.metrics import silhouette_samples

from flowtool import cluster
from flowtool.cluster import Points, Space
from flowtool.cluster.density.dbscan import NeighborIndex
from flowtool.cluster.hierarchy.linkage import build_dendrogram
from flowtool.cluster.kmeans import annealing, global_search
from flowtool.cluster.kmedoids.distance_float32 import Float32Points
from flowtool.cluster.selection.null_reference import generate_null_references
from flowtool.utils.parallel import ignore_progress
from tests.cluster import reference

ROW_COUNT = 300


@pytest.fixture(params=range(24))
def seed(request):
    return request.param


def make_points(seed, missing_fraction=0.0, numeric_count=None):
    """Return shuffled numeric and nominal columns. Odd seeds are Manhattan, and one mismatch cost is always 0."""
    rng = np.random.default_rng(seed)
    numeric_count = [0, 1, 4][seed % 3] if numeric_count is None else numeric_count
    category_counts = rng.permutation([0] * numeric_count + [2, *rng.choice([2, 3, 5, 12], rng.integers(3, 7))])
    values = np.column_stack(
        [rng.integers(count, size=ROW_COUNT) if count else rng.random(ROW_COUNT) for count in category_counts]
    ).astype(float)
    values[rng.random(values.shape) < missing_fraction] = np.nan
    mismatch_costs = np.exp(rng.normal(size=len(category_counts)) * rng.choice([0.3, 3]))
    mismatch_costs[rng.choice(np.flatnonzero(category_counts))] = 0
    space = Space.create_unscaled(len(category_counts), manhattan=bool(seed % 2))
    return Points(space._replace(category_counts=category_counts, mismatch_costs=mismatch_costs), [values])


def compute_reference_costs(points, centroids=None):
    return reference.compute_costs(points.space, points.blocks[0], points.blocks[0] if centroids is None else centroids)


def compute_reference_distances(points, centroids=None):
    return cluster.convert_costs_to_distances(compute_reference_costs(points, centroids), points.space)


@pytest.mark.parametrize("missing_fraction", [0, 0.05])
def test_centroid_distances_and_memberships(seed, missing_fraction):
    points = make_points(seed, missing_fraction)
    centroids = points.take(np.arange(7))
    costs = compute_reference_costs(points, centroids)
    labels = cluster.assign_clusters(points, centroids)
    assert_array_equal(labels, costs.argmin(axis=1))
    distances = cluster.compute_own_and_runner_up_distances(points, centroids, labels)
    assert_array_equal(distances[:2], np.sort(compute_reference_distances(points, centroids))[:, :2].T)
    is_positive = costs.min(axis=1) > 0
    inverse_costs = 1 / costs[is_positive]
    assert_allclose(
        cluster.compute_memberships(points, centroids, 2)[is_positive],
        inverse_costs / inverse_costs.sum(axis=1, keepdims=True),
    )


def test_global_search_sse(seed):
    points = make_points(seed)
    fit = cluster.fit_kmeans_by_global_search(points, 4, seed, 100, search_budget=0.02)
    costs = compute_reference_costs(points, fit.centroids)
    assert_array_equal(fit.labels, costs.argmin(axis=1))
    assert fit.sse == pytest.approx(costs.min(axis=1).sum())
    sample = global_search._build_search_sample(replace(points, weights=np.ones(ROW_COUNT)), 4, np.zeros(1, bool))
    results = global_search._create_initial_solution(sample, fit.centroids).nearest_results
    annealing_sse = annealing._fill_row_costs_and_sum(sample, fit.centroids, results, np.empty(ROW_COUNT))
    assert annealing_sse == pytest.approx(fit.sse, rel=1e-4)


@pytest.mark.parametrize("missing_fraction", [0, 0.05])
def test_medoid_distances(seed, missing_fraction):
    points = make_points(seed, missing_fraction)
    expected = compute_reference_distances(points)
    distances = Float32Points.from_points(points, ignore_progress).compute_distances(
        np.arange(ROW_COUNT), ignore_progress
    )
    assert_allclose(distances[:, :ROW_COUNT], expected, rtol=1e-5, atol=1e-6)


def test_medoid_loss(seed):
    points = make_points(seed)
    fit = cluster.fit_kmedoids(points, 3, seed, ROW_COUNT)
    assert fit.loss == pytest.approx(compute_reference_distances(points)[fit.medoid_rows].min(axis=0).sum())


@pytest.mark.parametrize("missing_fraction", [0, 0.05])
def test_kd_tree_neighbor_costs(seed, missing_fraction):
    points = make_points(seed, missing_fraction)
    values, costs = points.blocks[0], compute_reference_costs(points)
    costs[np.isclose(values[:, None], values, 0, 0, equal_nan=True).all(axis=2)] = 0
    index = NeighborIndex(points)
    for neighbor_count in 2, 9, 60:
        assert_array_equal(index.compute_core_costs(points, neighbor_count), np.sort(costs)[:, neighbor_count - 1])


@pytest.mark.parametrize("linkage", ["single", "average", "complete", "ward"])
def test_merge_heights(seed, linkage):
    points = make_points(seed, numeric_count=2)
    if linkage == "ward":
        points = replace(points, space=points.space._replace(manhattan=False))
    expected = hierarchy.linkage(squareform(compute_reference_distances(points)), linkage)[:, 2]
    assert_allclose(build_dendrogram(points, linkage)[2], expected)


@pytest.mark.parametrize("missing_fraction", [0, 0.05])
def test_silhouette(seed, missing_fraction):
    points, labels = make_points(seed, missing_fraction), np.arange(ROW_COUNT, dtype=np.int32) % 3
    distances = compute_reference_distances(points)
    np.fill_diagonal(distances, 0)
    scores = cluster.compute_silhouette(points, labels)
    assert_allclose(scores.values, silhouette_samples(distances, labels, metric="precomputed")[scores.rows], atol=1e-12)


def test_dispersion(seed):
    points, labels = make_points(seed), np.arange(ROW_COUNT, dtype=np.int32) % 3
    space, values = points.space, points.blocks[0]
    centroids = np.array([reference.compute_centroid(space, values[labels == c], np.ones(100)) for c in range(3)])
    own_centroids = np.arange(ROW_COUNT), labels
    radii = np.bincount(labels, compute_reference_distances(points, centroids)[own_centroids]) / 100
    separations = compute_reference_distances(Points(space, [centroids]))
    ratios = (radii + radii[:, None]) / np.where(separations > 0, separations, np.inf)
    scores = cluster.compute_dispersion_scores(points, labels)
    assert scores.sse == pytest.approx(compute_reference_costs(points, centroids)[own_centroids].sum())
    assert scores.davies_bouldin == pytest.approx(ratios.max(axis=1).mean())


def test_null_reference_has_the_same_mismatch_costs():
    points = make_points(2)
    null_reference = next(generate_null_references(points, np.arange(points.column_count), 100, 0, ignore_progress))
    assert_array_equal(null_reference.space.mismatch_costs, points.space.mismatch_costs)


def test_em_log_probabilities_are_weighted_by_mismatch_costs_up_to_one(seed):
    points = make_points(seed, numeric_count=2)
    fit = cluster.fit_mixture(points, 3, cluster.EmSettings(max_iterations=5, kmeans_run_count=1))
    priors, means, variances, probabilities = fit.mixture
    space, values = points.space, points.blocks[0]
    is_nominal = space.category_counts > 0
    category_indices = (values + space.category_counts.cumsum() - space.category_counts)[:, is_nominal].astype(int)
    densities = priors[:, None] * norm.pdf(values[:, ~is_nominal], means[:, None], variances[:, None] ** 0.5).prod(2)
    densities *= (probabilities[:, category_indices] ** space.mismatch_costs[is_nominal].clip(max=1)).prod(axis=2)
    assert_allclose(cluster.predict_probabilities(points, fit.mixture), (densities / densities.sum(0)).T, atol=1e-9)
    assert fit.log_likelihood == pytest.approx(np.log(densities.sum(axis=0)).mean())


def test_em_omits_a_column_of_mismatch_cost_zero(seed):
    points, settings = make_points(seed, numeric_count=2), cluster.EmSettings(max_iterations=5, kmeans_run_count=1)
    space, is_kept = points.space, points.space.mismatch_costs > 0
    reduced_space = Space(*(array[is_kept] for array in space[:-1]), space.manhattan)
    expected = cluster.fit_mixture(Points(reduced_space, [points.blocks[0].compress(is_kept, axis=1)]), 3, settings)
    fit = cluster.fit_mixture(points, 3, settings)
    assert_array_equal(fit.labels, expected.labels)
    assert fit.bic == pytest.approx(expected.bic)


def test_rows_that_differ_only_at_cost_zero_share_a_cluster():
    values = np.column_stack([np.arange(60) % 2, np.arange(60) % 5]).astype(float)
    space = Space.create_unscaled(2)._replace(category_counts=np.array([2, 5]), mismatch_costs=np.array([0.5, 0]))
    points = Points(space, [values])
    for fit in cluster.fit_kmeans_by_global_search(points, 4, 1, 100), cluster.fit_kmedoids(points, 4, 1, 100):
        assert len(set(fit.labels)) == len(set(zip(fit.labels, values[:, 0], strict=True))) == 2
