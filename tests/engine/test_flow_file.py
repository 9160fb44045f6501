import json
from dataclasses import replace

import pytest

from flowtool import Flow, FlowtoolError
from flowtool.engine import FlowRunner, Link, Note, PlacedNode, Placeholder
from flowtool.examples import copy_examples, list_example_paths
from tests import example_data


def edit_json_file(path, change):
    document = json.loads(path.read_bytes())
    change(document)
    path.write_text(json.dumps(document))
    return path


@pytest.mark.parametrize("name", [path.name for path in list_example_paths()])
def test_examples_run_and_round_trip_unchanged(name, tmp_path):
    copy_examples(tmp_path)
    flow = Flow.load(tmp_path / name)
    assert {node_id for node_id in flow.run() if "/" not in node_id} == flow.nodes.keys()
    flow.save(tmp_path / "again.json")
    assert (tmp_path / "again.json").read_bytes() == (tmp_path / name).read_bytes()


def test_example_data_matches_generator():
    assert example_data.CUSTOMERS_PATH.read_bytes() == example_data.generate_customers_arff()
    assert example_data.SUBSCRIBERS_PATH.read_bytes() == example_data.generate_subscribers_csv()
    assert example_data.BASKETS_PATH.read_bytes() == example_data.generate_baskets_csv()


def test_relative_paths_are_rebased_on_save(example_path, tmp_path):
    flow = Flow.load(example_path)
    flow.save(tmp_path / "deep" / "flow.json")
    assert '"../examples/data/customers.arff"' in (tmp_path / "deep" / "flow.json").read_text()
    assert Flow.load(tmp_path / "deep" / "flow.json") == flow


def test_minimal_flow_file_loads_with_defaults(example_path):
    nodes = [
        {"id": "load", "type": "arff-loader", "params": {"path": "data\\customers.arff"}},
        {"id": "k", "type": "kmeans"},
    ]
    document = {
        "format": "flowtool-flow",
        "version": 1,
        "nodes": nodes,
        "links": [{"from": "load.data", "to": "k.data"}],
    }
    example_path.write_text(json.dumps(document), encoding="utf-8-sig")
    flow = Flow.load(example_path)
    assert len(flow.run()["k"].model.sizes) == 3
    assert flow.nodes["k"].position != flow.nodes["load"].position


def test_unknown_node_is_preserved_and_other_branches_run(example_path):
    def add_unknown_node(document):
        document["nodes"].append({"id": "x", "type": "future", "params": {"a": [1, {"b": None}]}, "position": [1, 2]})
        document["links"] += [{"from": "load.data", "to": "x.rows"}, {"from": "x.out", "to": "report.data"}]

    before = json.loads(edit_json_file(example_path, add_unknown_node).read_bytes())
    flow = Flow.load(example_path)
    flow.save(example_path)
    assert json.loads(example_path.read_bytes()) == before
    errors = {node_id: result.error for node_id, _, result in FlowRunner(flow) if result.error}
    assert errors.keys() == {"x", "report"}
    assert '"future" is not installed' in errors["x"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.update(version=3, surprise=1), "version is 3, from a newer flowtool"),
        (lambda d: d.pop("format"), "not a flow"),
        (lambda d: d["nodes"][1].pop("type"), r"nodes\[1\].type: it is missing"),
        (lambda d: d["nodes"][1].update(parms={}), r"nodes\[1\].parms"),
        (lambda d: d["nodes"][1].update(id="load"), 'node "load": two nodes'),
        (lambda d: d["nodes"][2]["params"].update(k="many"), r'node "kmeans": "Clusters" \(k\) cannot be "many"'),
        (lambda d: d["links"][0].update(to="fill"), r'links\[0\]: "fill"'),
        (lambda d: d["links"][0].update(to="gone.data"), 'to "gone.data": There is no node'),
        (lambda d: d["links"][0].update(to="kmeans.data"), "takes only one"),
        (lambda d: d["links"][0].update({"from": "kmeans.data"}), "cycle"),
        (lambda d: d["nodes"][2].update(bypassed=True), "K-Means cannot be bypassed"),
        (lambda d: d.update(notes=[{"text": 1}]), r"notes\[0\].text"),
    ],
)
def test_invalid_flow_error_names_location(example_path, change, message):
    with pytest.raises(FlowtoolError, match=f"customer-segments.json: .*{message}"):
        Flow.load(edit_json_file(example_path, change))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{\n"a": 1\n"b"}', "line 3: not valid JSON"),
        (b'{\n"\xe9"}', "line 2: .*UTF-8"),
        (b"[" * 200_000, "too deeply"),
    ],
    ids=["syntax", "encoding", "depth"],
)
def test_invalid_json_raises_error(example_path, content, message):
    example_path.write_bytes(content)
    with pytest.raises(FlowtoolError, match=message):
        Flow.load(example_path)


def test_titles_notes_bypasses_and_placeholders_round_trip(example_path):
    flow = Flow.load(example_path).with_title("kmeans", " Khách  <b>").with_bypass("fill")
    placeholder = PlacedNode(
        Placeholder.from_port_names("kmeans", {"options": "-init 2"}, ["data"], [], "No canopy start.")
    )
    flow = replace(flow, notes=(Note("a\nb", (1, 2)),), nodes={**flow.nodes, "x": placeholder})
    flow = flow.with_link(Link("load", "data", "x", "data"))
    flow.save(example_path)
    reloaded = Flow.load(example_path)
    assert reloaded == flow
    assert (reloaded.get_title("kmeans"), reloaded.get_title("load"), reloaded.describe_missing_input("x")) == (
        "Khách <b>",
        "ARFF Loader",
        placeholder.node.reason,
    )
    pruned = reloaded.without(["kmeans", "fill"])
    assert not (pruned.titles or pruned.bypassed)
