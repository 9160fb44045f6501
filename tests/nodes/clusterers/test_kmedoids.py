from itertools import combinations

import numpy as np
import pytest

from flowtool import cluster, node
from tests.benchmarks.tables import make_blobs, make_numeric_table
from tests.nodes.clusterers.test_centroid_clusterers import run_clusterer
from tests.tables import make_table


def compute_pairwise_distances(model, table):
    points = model.encoder.encode(table)
    return np.array([cluster.compute_distances_to_centroid(points, row) for row in points.blocks[0]])


@pytest.mark.parametrize("seed", range(12))
def test_matches_brute_force(seed):
    rng = np.random.default_rng(seed)
    rows, k = 11, 1 + seed % 4
    x, color = rng.normal(size=rows), rng.choice(np.array(["a", "b", "c", None], object), rows)
    x[seed % rows] = np.nan
    weights = rng.integers(1, 5, rows) if seed % 2 else np.ones(rows)
    table = make_table(x=x, y=rng.random(rows), colour=color, weights=weights)
    distance_params = {"distance": "manhattan" if seed % 3 else "euclidean", "replace_missing": seed < 7}
    model = run_clusterer("kmedoids", table, k=k, **distance_params).model
    distances = compute_pairwise_distances(model, table)
    min_loss = min(distances[list(medoids)].min(axis=0) @ weights for medoids in combinations(range(rows), k))
    assert model.figures["loss"] == pytest.approx(min_loss)
    assert distances[list(model.figures["medoid_rows"])].min(axis=0) @ weights == pytest.approx(min_loss)


@pytest.mark.parametrize(("columns", "magnitude"), [(3, 1), (30, 1), (2, 1e30), (2, 1e-30)])
def test_no_swap_reduces_loss(columns, magnitude):
    table = make_numeric_table(make_blobs(300, columns, 6) * magnitude)
    model = run_clusterer("kmedoids", table, k=6, scale="none").model
    distances, medoids = compute_pairwise_distances(model, table), list(model.figures["medoid_rows"])
    for removed_index in range(6):
        others = distances[np.delete(medoids, removed_index)].min(axis=0)
        assert np.minimum(distances, others).sum(axis=1).min() >= model.figures["loss"] * (1 - 1e-6)


def test_sampled_loss_is_close_to_full_search():
    table = make_numeric_table(make_blobs(3000, 4, 5, separation=8))
    sampled, full = run_clusterer("kmedoids", table, k=5, sample_size=200), run_clusterer("kmedoids", table, k=5)
    assert sampled.model.figures["loss"] < full.model.figures["loss"] * 1.003
    assert "sample of" in sampled.notes[0]
    rows = list(sampled.model.figures["medoid_rows"])
    np.testing.assert_array_equal(sampled.model.centroid_values, table.to_pandas().to_numpy()[rows])


def test_model_file_and_report_omit_identifiers(tmp_path):
    result = run_clusterer(
        "kmedoids", make_table(id=[f"customer-{n}" for n in range(8)], x=[1, 2, 3, 20, 21, 22, 23, 24]), k=2
    )
    result.model.save(tmp_path / "model.json")
    node("save-report", path=str(tmp_path / "report.html"))(data=result.data)
    assert "customer-1" in result.notes[-1]
    assert not any("customer-" in (tmp_path / name).read_text("utf-8") for name in ("model.json", "report.html"))


def test_notes_name_medoids_after_id_column_is_removed():
    table = make_table(id=list("ABCDEFGH"), x=[1, 2, 3, 20, 21, 22, 23, 24])
    for data in table, node("remove-columns", columns=["id"])(data=table).data:
        result = run_clusterer("kmedoids", data, k=2)
        assert result.notes[-1].endswith('are "F", "B".')
        assert result.model.method.details[1:] == ("Medoid of cluster 0: row 6", "Medoid of cluster 1: row 2")
    assert run_clusterer("kmedoids", make_table(x=table.cells("x")), k=2).notes[-1].endswith("rows 6, 2.")
