import numpy as np
import pytest
from skfuzzy import cluster as skfuzzy
from sklearn.metrics import adjusted_rand_score

from flowtool import cluster
from flowtool.cluster.distance import compute_costs_to_centroid
from tests.benchmarks.tables import make_blobs, make_numeric_table
from tests.nodes.clusterers.test_centroid_clusterers import make_mixed_blobs, run_clusterer
from tests.tables import make_table


def get_memberships(table):
    return table.to_pandas().filter(like="membership_").to_numpy()


@pytest.mark.parametrize("fuzziness", [1.3, 2, 3])
def test_matches_skfuzzy_from_same_initialization(fuzziness):
    values = make_blobs(600, 3, 4, separation=6)
    result = run_clusterer("fuzzy-cmeans", make_numeric_table(values), k=4, fuzziness=fuzziness, scale="none")
    initial_memberships = skfuzzy.cmeans_predict(values.T, result.model.initial_centroids, fuzziness, 0, 1, seed=0)[0]
    centroids, expected_memberships, _, _, objectives, *_ = skfuzzy.cmeans(
        values.T, 4, fuzziness, 1e-10, 2000, init=initial_memberships
    )
    np.testing.assert_allclose(result.model.centroid_matrix, centroids, atol=1e-6)
    np.testing.assert_allclose(get_memberships(result.data), expected_memberships.T, atol=1e-6)
    assert result.model.figures["objective"] == pytest.approx(objectives[-1])


@pytest.mark.parametrize("distance_params", [{}, {"distance": "manhattan"}, {"replace_missing": False}])
def test_memberships_use_configured_distance(distance_params):
    table, _ = make_mixed_blobs(weights=True)
    result = run_clusterer("fuzzy-cmeans", table, fuzziness=1.5, **distance_params)
    points = result.model.encoder.encode(table)
    inverse_distances = (
        np.array([compute_costs_to_centroid(points, centroid) for centroid in result.model.centroid_matrix]).T.clip(
            1e-100
        )
        ** -2
    )
    expected_memberships = inverse_distances / inverse_distances.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(get_memberships(result.data), expected_memberships, atol=1e-10)
    if not distance_params:
        centroid_weights = expected_memberships**1.5 * table.weights[:, None]
        np.testing.assert_allclose(
            result.model.centroid_matrix[:, 1],
            points.blocks[0][:, 1] @ centroid_weights / centroid_weights.sum(axis=0),
            atol=1e-6,
        )


def test_row_on_centroid_has_full_membership():
    points = cluster.Points(cluster.Space.create_unscaled(1), [np.array([[0.0], [1.0], [2.0]])])
    for fuzziness in 1.01, 2, 10:
        actual = cluster.compute_memberships(points, np.array([[0.0], [2.0]]), fuzziness)
        np.testing.assert_allclose(actual, [[1, 0], [0.5, 0.5], [0, 1]], atol=1e-12)


def test_default_fuzziness_is_2_for_separated_clusters():
    assert (
        run_clusterer("fuzzy-cmeans", make_numeric_table(make_blobs(300, 2, 3, separation=8))).model.figures[
            "fuzziness"
        ]
        == 2
    )


def test_high_dimensional_data_lowers_fuzziness_or_warns():
    rng = np.random.default_rng(0)
    group = np.arange(300) % 3
    table = make_numeric_table(rng.normal(size=(3, 80))[group] * 0.6 + rng.normal(size=(300, 80)))
    result = run_clusterer("fuzzy-cmeans", table)
    assert adjusted_rand_score(group, result.data.cells("cluster")) > 0.95
    assert any("fuzziness is 1." in note for note in result.notes)
    assert not result.warnings
    assert "blur" in run_clusterer("fuzzy-cmeans", table, fuzziness=2).warnings[0]


def test_centroids_do_not_collapse_on_mixed_data(customers):
    result = run_clusterer("fuzzy-cmeans", customers, k=5)
    assert not result.warnings
    assert result.model.sizes == sorted(result.model.sizes, reverse=True)
    assert get_memberships(result.data).max(axis=1).mean() > 0.45
    assert result.model.sse < 1.1 * run_clusterer("kmeans", customers, k=5).model.sse


def test_converges_with_large_offset():
    assert not run_clusterer("fuzzy-cmeans", make_table(x=1e12 + make_blobs(200, 1, 3, separation=9)[:, 0])).warnings
