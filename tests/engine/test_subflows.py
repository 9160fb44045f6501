import json
import os

import pytest

from flowtool import Flow, FlowtoolError, node
from flowtool.engine import FlowRunner, ResultCache, compute_cache_keys
from flowtool.engine.linked_flows import MAX_DEPTH
from flowtool.engine.subflow_edits import collapse_nodes, expand_subflow, get_nested_flow, replace_nested_flow
from flowtool.engine.table_history import get_table_history
from tests.engine.test_runner import collect_executed_ids
from tests.flows import build_flow
from tests.tables import to_rows


@pytest.fixture
def flow():
    nodes = {"load": node("generate-data"), "fill": "replace-missing", "scale": "normalize"}
    return build_flow("load fill", "fill scale", "scale kmeans", **nodes, kmeans=node("kmeans", method="classic"))


def write_links(path, *linked_names):
    entries = [{"id": f"n{i}", "type": "subflow", "params": {"path": name}} for i, name in enumerate(linked_names)]
    path.write_text(json.dumps({"format": "flowtool-flow", "version": 2, "nodes": entries}))
    return path


def test_collapse_keeps_results_cache_keys_and_history(flow, tmp_path):
    collapsed, subflow_id = collapse_nodes(flow, ["fill", "scale"])
    assert list(collapsed.nodes) == ["load", "kmeans", subflow_id]
    assert compute_cache_keys(collapsed)["kmeans"] == compute_cache_keys(flow)["kmeans"]
    collapsed.save(tmp_path / "flow.json")
    results = Flow.load(tmp_path / "flow.json").run()
    assert results[subflow_id].data is results["subflow/scale"].data
    assert [n.info.type for n in get_table_history(results[subflow_id].data).nodes] == ["replace-missing", "normalize"]
    assert to_rows(results["kmeans"].model.apply(results["load"].data)) == to_rows(
        flow.run()["kmeans"].model.apply(results["load"].data)
    )


def test_expand_restores_the_links_in_order():
    nodes = {"a": "generate-data", "b": "generate-data", "sort": "sort", "sort2": "sort", "all": "append"}
    flow = build_flow("a all", "b sort", "sort all", "a sort2", "sort2 all", **nodes)
    for node_ids in ["sort", "sort2"], ["all", "sort"], ["a", "sort2"]:
        expanded, _ = expand_subflow(*collapse_nodes(flow, node_ids))
        assert expanded.get_incoming_links("all") == flow.get_incoming_links("all")
        assert set(expanded.links) == set(flow.links)


def test_collapse_refuses_a_selection_with_a_gap(flow):
    with pytest.raises(FlowtoolError, match="leaves the selection and returns"):
        collapse_nodes(flow, ["fill", "kmeans"])


def test_edit_inside_reruns_only_later_nodes_and_renames_ports(flow):
    flow, cache = collapse_nodes(flow, ["fill", "scale"])[0], ResultCache()
    collect_executed_ids(flow, cache=cache)
    body = get_nested_flow(flow, ["subflow"]).with_params("scale", {"scale": 2}).with_params("output", {"name": "rows"})
    flow = replace_nested_flow(flow, ["subflow"], body)
    assert flow.get_incoming_links("kmeans")[0].output == "rows"
    assert collect_executed_ids(flow, cache=cache) == {"subflow/scale", "kmeans"}


def test_failure_inside_names_the_node(flow):
    flow = collapse_nodes(flow.with_params("scale", {"columns": ["vanished"]}), ["fill", "scale"])[0]
    results = {node_id: result for node_id, _, result in FlowRunner(flow)}
    assert "vanished" in results["subflow/scale"].error
    assert results["kmeans"].error == "Waiting for Sub-flow › Normalize, which has no result."


def test_variables_reach_the_body_and_the_node_overrides_them(flow):
    flow = flow.with_variables({"k": 2}).with_params("kmeans", {"k": "${k}"})
    flow = collapse_nodes(flow, ["kmeans"])[0].with_variables({"k": 3, "other": 4})
    assert len(flow.run()["subflow/kmeans"].model.sizes) == 3
    flow = flow.with_params("subflow", {"variables": {"k": "${other}"}})
    assert len(flow.run()["subflow/kmeans"].model.sizes) == 4
    assert expand_subflow(flow, "subflow")[0]["kmeans"].k == 4


def test_linked_file_is_read_again_and_never_loses_links(flow, tmp_path):
    flow, path = collapse_nodes(flow, ["fill", "scale"])[0], tmp_path / "parts" / "prepare.json"
    (body := flow["subflow"].flow).save(path)
    flow.with_params("subflow", {"path": path, "flow": None}).save(tmp_path / "flow.json")
    flow = Flow.load(tmp_path / "flow.json")
    assert flow.run()["subflow"].data.cells("x").max() == 1
    body.with_params("scale", {"scale": 5}).save(path)
    assert flow.run()["subflow"].data.cells("x").max() == 5
    assert node("subflow", path=path)(data=flow.run()["load"].data).data.cells("x").max() == 5
    for edit, message in (lambda: body.without(["output"]).save(path), "no longer fits"), (path.unlink, "not exist"):
        edit()
        assert Flow.load(tmp_path / "flow.json").links == flow.links
        with pytest.raises(FlowtoolError, match=message):
            flow.run()


def test_savers_inside_follow_the_write_policy(tmp_path):
    (outside := tmp_path / "precious.csv").write_text("precious")
    build_flow("load save", load="generate-data", save=node("save-data", path=outside)).save(tmp_path / "other.json")
    build_flow(job=node("subflow", path=tmp_path / "other.json")).save(tmp_path / "mine" / "flow.json")
    flow = Flow.load(tmp_path / "mine" / "flow.json")
    assert [node_id for node_id, _, _ in FlowRunner(flow)] == ["job/load"]
    with pytest.raises(FlowtoolError, match="job/save: Will not replace"):
        flow.run()
    with pytest.raises(FlowtoolError, match="this flow reads that file"):
        flow.with_node("load", node("csv-loader", path=outside)).run(overwrite=True)
    assert outside.read_text() == "precious"


def test_cycle_of_links_is_refused(tmp_path):
    write_links(tmp_path / "b.json", "a.json")
    flow = Flow.load(write_links(tmp_path / "a.json", "b.json"))
    with pytest.raises(FlowtoolError, match=r"cycle \(a.json → b.json → a.json\)"):
        flow.run()
    with pytest.raises(FlowtoolError, match="cannot contain itself"):
        flow.save(tmp_path / "b.json")


@pytest.mark.parametrize(
    ("depth", "width", "message"), [(MAX_DEPTH, 1, ""), (MAX_DEPTH + 1, 1, "levels deep"), (7, 50, "10,000 nodes")]
)
def test_depth_and_expansion_are_limited(depth, width, message, tmp_path):
    for level in range(depth + 1):
        write_links(tmp_path / f"{level}.json", *[f"{level + 1}.json"] * width * (level < depth))
    errors = [result.error for _, _, result in FlowRunner(Flow.load(tmp_path / "0.json"))]
    assert message in errors[0] if message else not errors


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_link_to_a_pipe_does_not_block(tmp_path):
    os.mkfifo(tmp_path / "pipe.json")
    assert "does not exist" in Flow.load(write_links(tmp_path / "a.json", "pipe.json"))["n0"].describe_error()
