import json
from dataclasses import replace

import numpy as np
import pytest

import flowtool
from flowtool import FlowtoolError, cluster, node
from flowtool.cluster import hierarchy
from flowtool.utils.parallel import ignore_progress
from nodes.clusterers import cobweb
from tests.nodes.clusterers.helpers import get_labels, make_mixed_table, run_ignoring_warnings
from tests.tables import make_table

NODE_TYPES = "canopy", "cobweb", "density-wrapper"


def make_three_blobs():
    rng = np.random.default_rng(0)
    groups = rng.integers(3, size=300)
    x, y, z = rng.normal(size=(3, 300)) + 14 * (groups == np.arange(3)[:, None])
    return make_table(x=x * 1000, y=y, z=z), groups


@pytest.mark.parametrize("is_normalized", [False, True])
@pytest.mark.parametrize("node_type", NODE_TYPES)
def test_defaults_recover_separate_groups(node_type, is_normalized):
    table, groups = make_three_blobs()
    labels = get_labels(node(node_type)(node("normalize")(table).data if is_normalized else table).data)
    assert len(set(zip(labels, groups, strict=True))) == len(set(labels))  # no cluster mixes two groups
    assert 3 <= len(set(labels)) <= (6 if node_type == "canopy" else 3)


@pytest.mark.parametrize(
    ("node_type", "params"),
    [
        *((node_type, {}) for node_type in NODE_TYPES),
        ("cobweb", {"method": "classic"}),
        ("hierarchical", {"link": "mean"}),
    ],
)
def test_saved_model_reproduces_labels_from_raw_rows(tmp_path, node_type, params):
    table = make_mixed_table(90, weights=np.arange(90) % 3)
    result = run_ignoring_warnings(node_type, node("standardize")(table).data, **params)
    if params:
        with pytest.raises(FlowtoolError, match="include_rows"):
            result.model.save(tmp_path / "model.json")
    result.model.save(tmp_path / "model.json", include_rows=bool(params))
    predicted = flowtool.load_model(tmp_path / "model.json").predict(table).table
    assert get_labels(predicted).tolist() == get_labels(result.data).tolist()


@pytest.mark.parametrize(
    "change", [{"parents": [-1, 2, 1, 0]}, {"statistics": [[1]]}, {"acuity": 0}, {"column_weights": []}]
)
def test_inconsistent_tree_in_model_file_is_rejected(tmp_path, change):
    node("cobweb")(make_three_blobs()[0]).model.save(path := tmp_path / "model.json")
    document = json.loads(path.read_bytes())
    path.write_text(json.dumps(document | {"rule": document["rule"] | change}))
    with pytest.raises(FlowtoolError, match="inconsistent"):
        flowtool.load_model(path)


def test_cobweb_report_counts_all_rows_when_the_tree_is_grown_from_a_sample(monkeypatch):
    monkeypatch.setattr(cobweb, "_MAX_SEGMENT_ROWS", 100)
    result = node("cobweb", k=5)(make_three_blobs()[0])
    assert "grown from 100 rows" in result.notes[0]
    assert "node [300]" in result.model.method.details
    assert all(f"leaf {i} [{count}]" in result.model.format_report() for i, count in enumerate(result.model.counts))
    assert len(result.model.counts) == 5


def test_cobweb_column_weight_selects_the_first_split():
    rng = np.random.default_rng(1)
    sides = rng.integers(2, size=(2, 200))
    x, y = rng.normal(size=(2, 200)) + 20 * sides
    for name, side in zip("xy", sides, strict=True):
        labels = get_labels(node("cobweb", k=2, column_weights={name: 9})(make_table(x=x, y=y)).data)
        assert len(set(zip(labels, side, strict=True))) == 2


def test_cobweb_treats_an_unseen_label_as_missing():
    table = make_mixed_table(90)
    model = run_ignoring_warnings("cobweb", table).model
    points = model.encoder.encode(table)
    labels = []
    for code in np.nan, points.space.category_counts[1]:
        values = points.blocks[0].copy()
        values[:, 1] = code
        labels.append(model.predictor.predict(replace(points, blocks=[values]), None, lambda *_: None).tolist())
    assert labels[0] == labels[1]


@pytest.mark.parametrize(("limit", "message"), [("_MAX_TREE_VALUES", "can hold"), ("MAX_CLUSTER_COUNT", "limit is 20")])
def test_classic_cobweb_refuses_a_tree_over_its_limits(monkeypatch, limit, message):
    monkeypatch.setattr(cobweb, limit, 20)
    with pytest.raises(FlowtoolError, match=message):
        node("cobweb", method="classic")(make_mixed_table(90))


def test_canopy_radius_without_a_dense_canopy_is_an_error():
    with pytest.raises(FlowtoolError, match="No canopy of radius"):
        node("canopy", canopy_radius=1e-9)(make_three_blobs()[0])


def test_queue_linkage_refuses_too_many_rows():
    points = cluster.Points(cluster.Space.create_unscaled(1), [np.zeros((5001, 1))])
    with pytest.raises(FlowtoolError, match="5,000 rows"):
        hierarchy.build_dendrogram(points, "centroid")


@pytest.mark.parametrize("node_type", ["kmeans", "canopy", "cobweb"])
def test_automatic_scale_is_labeled_by_the_method(node_type):
    assert node(node_type).get_option_labels("scale")["auto"] == "Balanced"
    assert node(node_type, method="classic").get_option_labels("scale")["auto"] == "As in Weka"


@pytest.mark.parametrize("params", [{"k": 6}, {"method": "classic"}])
def test_cobweb_sorts_rows_of_many_labels_as_with_the_full_statistics(monkeypatch, params):
    rng = np.random.default_rng(0)

    def make_labels_table(row_count):
        codes = (rng.random((2, row_count)) ** 3 * [[80], [9]]).astype(int).tolist()
        shops, towns = ([None if code == 5 else f"label {code}" for code in column] for column in codes)
        return make_table(x=np.where(rng.random(row_count) < 0.1, np.nan, codes[1]), shop=shops, town=towns)

    model = run_ignoring_warnings("cobweb", make_labels_table(120), columns=["x", "shop", "town"], **params).model
    points, labels = model.encoder.encode(make_labels_table(400)), []
    for threshold in 0, np.inf:
        monkeypatch.setattr("flowtool.cluster.cobweb.tree._MIN_STATISTICS_PER_COLUMN_TO_COMPACT", threshold)
        labels.append(model.predictor.predict(points, model.centroid_matrix, ignore_progress))
    assert np.array_equal(*labels) and len(set(labels[0])) > 3
