"""The migration of version 1 flows. tests/stored checks that their results are unchanged."""

import json

import pytest

from flowtool import Flow, FlowtoolError, node
from flowtool.engine import Placeholder, get_node_types
from flowtool.engine.graph_edits import paste_subflow
from tests.tables import make_table


@pytest.fixture
def load_nodes(tmp_path):
    """A function that writes a flow file with the given node entries, and loads it."""

    def load_flow(*entries, version=1):
        document = {"format": "flowtool-flow", "version": version, "nodes": list(entries)}
        (tmp_path / "flow.json").write_text(json.dumps(document))
        return Flow.load(tmp_path / "flow.json")

    return load_flow


@pytest.mark.parametrize("scale_params", [{}, {"scale": "auto"}], ids=["default", "explicit"])
@pytest.mark.parametrize(
    ("node_type", "params", "expected_keep_scaled"),
    [
        ("kmeans", {}, True),
        ("kmeans", {"method": "classic"}, False),
        ("choose-k", {"method": "best"}, True),
        ("choose-k", {"method": "classic"}, False),
        ("kmeans-steps", {}, False),
        ("kmedoids", {}, True),
        ("fuzzy-cmeans", {}, True),
        ("incremental-kmeans", {}, True),
        ("constrained-kmeans", {}, True),
        ("dbscan", {}, True),
        ("hdbscan", {}, True),
        ("grid", {}, True),
        ("em", {}, False),
        ("em", {"covariance": "full"}, True),
        ("hierarchical", {"link": "ward"}, False),
        ("farthest-first", {}, False),
    ],
)
def test_automatic_scale_becomes_range(load_nodes, node_type, params, scale_params, expected_keep_scaled):
    flow = load_nodes({"id": "a", "type": node_type, "params": params | scale_params})
    expected_params = params | {"scale": "range", "keep_scaled": expected_keep_scaled}
    assert flow["a"] == get_node_types()[node_type].create(expected_params)
    assert flow.migrated_node_ids == {"a"}


@pytest.mark.parametrize(
    ("node_type", "params", "version"),
    [
        ("kmeans", {"scale": "range"}, 1),
        ("dbscan", {"scale": "standard"}, 1),
        ("kmeans", {"weka_options": "-N 4"}, 1),
        ("normalize", {"scale": 2}, 1),
        ("kmeans", {"scale": "auto"}, 2),
    ],
)
def test_other_nodes_are_unchanged(load_nodes, node_type, params, version):
    flow = load_nodes({"id": "a", "type": node_type, "params": params}, version=version)
    assert flow["a"] == get_node_types()[node_type].create(params)
    assert not flow.migrated_node_ids


@pytest.mark.parametrize("node_type", ["evaluate", "compare", "silhouette-plot"])
def test_evaluator_falls_back_to_range_scale(load_nodes, node_type):
    flow = load_nodes({"id": "a", "type": node_type})
    assert flow["a"] == get_node_types()[node_type].create({"fallback_scale": "range"})


@pytest.mark.parametrize(("version", "expected"), [(1, True), (2, False)])
def test_version_1_savers_keep_saving_training_rows_and_ids(load_nodes, version, expected):
    assert load_nodes({"id": "a", "type": "save-chart"}, version=version)["a"].ids is expected
    assert load_nodes({"id": "a", "type": "save-model"}, version=version)["a"].include_rows is expected


def test_evaluator_without_a_model_scales_only_unscaled_columns_to_their_range(load_nodes):
    table = make_table(x=[0, 2, 8, 10], y=[0, 1, 0, 1], cluster=["a", "a", "b", "b"])
    scaled = node("normalize", columns=["y"], scale=4)(data=table).data
    scores = load_nodes({"id": "a", "type": "evaluate"})["a"](data=scaled).scores
    assert scores.sse == pytest.approx(4 * 0.1**2 + 4 * 2**2)


def test_placeholders_are_migrated_by_type_and_saved_in_version_2(load_nodes, tmp_path):
    flow = load_nodes(
        {"id": "known", "type": "kmeans", "reason": "Disabled."},
        {"id": "unknown", "type": "other", "params": {"scale": "auto"}},
    )
    assert isinstance(flow["known"], Placeholder)
    flow.save(tmp_path / "saved.json")
    saved = json.loads((tmp_path / "saved.json").read_bytes())
    assert saved["version"] == 2
    assert [entry["params"] for entry in saved["nodes"]] == [{"scale": "range", "keep_scaled": True}, {"scale": "auto"}]
    assert not Flow.load(tmp_path / "saved.json").migrated_node_ids


@pytest.mark.parametrize(
    ("entry", "location"),
    [
        (5, r"nodes\[0\]"),
        ({"id": "a", "type": ["kmeans"]}, r"nodes\[0\]\.type"),
        ({"id": "a", "type": "kmeans", "params": []}, r"nodes\[0\]\.params"),
    ],
)
def test_invalid_entry_is_reported_with_its_location(load_nodes, entry, location):
    with pytest.raises(FlowtoolError, match=location):
        load_nodes(entry)


def test_migrated_node_ids_follow_paste_and_delete(load_nodes):
    flow = load_nodes({"id": "a", "type": "kmeans"})
    pasted, _ = paste_subflow(flow, flow, (0, 100))
    assert pasted.migrated_node_ids == {"a", "a-2"}
    assert pasted.without(["a"]).migrated_node_ids == {"a-2"}
