"""Behavior shared by the hierarchical, density and grid clusterers."""

import json
import warnings
from dataclasses import fields, replace

import numpy as np
import pytest

import flowtool
from flowtool import FlowtoolError, FlowtoolWarning, cluster, node
from flowtool.engine import Cancelled, Context
from tests.benchmarks.tables import make_blobs, make_numeric_table
from tests.nodes.clusterers.helpers import get_labels, make_mixed_table, run_ignoring_warnings
from tests.tables import make_table

PARAMETRIZE_CLUSTERERS = pytest.mark.parametrize("node_type", ["hierarchical", "dbscan", "hdbscan", "grid"])


@PARAMETRIZE_CLUSTERERS
@pytest.mark.parametrize("fill", [True, False])
def test_saved_model_reproduces_training_labels(node_type, fill, tmp_path):
    table = node("standardize")(data=make_mixed_table(400, weights=np.arange(400) % 3)).data
    result = run_ignoring_warnings(
        node_type, table, replace_missing=fill, **{"k": 9, "scale": "range"} if node_type == "hierarchical" else {}
    )
    result.model.save(tmp_path / "model.json", include_rows=True)
    predicted = flowtool.load_model(tmp_path / "model.json").apply(table.get_untransformed_rows())
    assert get_labels(predicted).tolist() == get_labels(result.data).tolist()
    assert len(set(get_labels(predicted))) > 2


@PARAMETRIZE_CLUSTERERS
def test_new_rows_get_nearest_cluster_or_noise(node_type):
    values = np.random.default_rng(0).normal(size=(400, 2)) + np.repeat([[0], [20]], 200, axis=0)
    result = run_ignoring_warnings(node_type, make_numeric_table(values))
    with warnings.catch_warnings(action="ignore", category=FlowtoolWarning):
        labels = get_labels(result.model.apply(make_table(x0=[0.1, 20.1, 20, 1e99], x1=[0.1, 19.9, 3, 0]))).tolist()
    first, second = (int(np.median(part)) for part in np.split(get_labels(result.data), 2))
    assert labels[:3] == [first, second, second if node_type == "hierarchical" else -1]
    assert node_type == "hierarchical" or labels[3] == -1


@PARAMETRIZE_CLUSTERERS
def test_predictor_with_corrupt_array_fails_validation(node_type):
    model = run_ignoring_warnings(node_type, make_numeric_table(make_blobs(300, 2, 3, separation=15))).model
    predictor, space, k = model.predictor, model.encoder.space, len(model.names)
    assert predictor.is_valid_for(space, k)
    for name in (field.name for field in fields(predictor)):
        if isinstance(value := getattr(predictor, name), np.ndarray | tuple):
            assert not replace(predictor, **{name: value[:-1]}).is_valid_for(space, k), name
        if isinstance(value, np.ndarray) and value.dtype == np.int32:
            assert not replace(predictor, **{name: value + 1000}).is_valid_for(space, k), name


def test_corrupt_tree_in_model_file_is_rejected(tmp_path):
    path = tmp_path / "model.json"
    node("hierarchical")(data=make_table(x=[1, 2, 9])).model.save(path, include_rows=True)
    text = json.dumps(json.loads(path.read_text()))
    assert '"order": [0, 1, 2]' in text
    path.write_text(text.replace('"order": [0, 1, 2]', '"order": [0, 1, 99]'))
    with pytest.raises(FlowtoolError):
        flowtool.load_model(path)


@PARAMETRIZE_CLUSTERERS
def test_defaults_cluster_bank_data(node_type, shared_directory):
    result = run_ignoring_warnings(node_type, flowtool.load(shared_directory / "weka" / "data" / "bank-data.arff"))
    assert sum(result.model.counts) + result.model.noise_count == 600
    assert result.model.noise_count < 300 or "K-Means" in result.warnings[0]


@pytest.mark.parametrize("node_type", ["dbscan", "hdbscan", "grid"])
def test_defaults_give_one_cluster_without_dense_regions(node_type, shared_directory, tmp_path):
    table = flowtool.load(shared_directory / "weka" / "data" / "labor.arff")
    result = run_ignoring_warnings(node_type, table)
    assert len(result.model.names) == 1
    assert result.warnings[0].startswith("No separate dense regions stand out")
    result.model.save(tmp_path / "model.json", include_rows=True)
    assert (
        get_labels(flowtool.load_model(tmp_path / "model.json").apply(table)).tolist()
        == get_labels(result.data).tolist()
    )


def test_dendrogram_labels_rows_with_removed_id_column():
    table = node("remove-columns", columns=["id"])(data=make_table(id=list("ABC"), x=[1, 2, 9])).data
    assert run_ignoring_warnings("hierarchical", table).chart.row_names == ("A", "B", "C")


@PARAMETRIZE_CLUSTERERS
def test_progress_callback_can_cancel(node_type):
    def cancel_on_message(fraction=None, text=""):
        if text:
            raise Cancelled

    with pytest.raises(Cancelled):
        node(node_type).execute(Context(cancel_on_message), {"data": make_numeric_table(make_blobs(2000, 4, 3))})


def test_centroids_of_many_clusters_match_kmeans(monkeypatch):
    table = make_mixed_table(600, weights=np.arange(600) % 4)
    result = run_ignoring_warnings("dbscan", table, radius=0.04, min_points=3)
    monkeypatch.setattr("flowtool.cluster.kmeans.centroids._MIN_CLUSTERS_TO_VECTORIZE", 600)  # one K-Means run for each
    expected = cluster.build_fit_from_labels(result.model.encoder.encode(table), get_labels(result.data))
    assert len(expected.centroids) > 30
    np.testing.assert_allclose(result.model.centroid_matrix, expected.centroids, rtol=1e-12)
