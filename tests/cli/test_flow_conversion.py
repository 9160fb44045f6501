import json

import pytest

from flowtool import Flow, FlowtoolError, node
from flowtool.errors import FlowtoolWarning
from tests.exchange.kf_builders import copy_with_unsupported_classifier


def test_weka_flow_converts_and_supported_branches_run(run_cli, shared_directory, tmp_path):
    source = copy_with_unsupported_classifier(shared_directory / "weka" / "kf", tmp_path / "flow.kf")
    flow_path = tmp_path / "flow.json"
    exit_code, _, stderr = run_cli("convert", source, flow_path)
    assert exit_code == 0
    assert "J48" in stderr
    assert json.loads(flow_path.read_bytes())["format"] == "flowtool-flow"
    exit_code, stdout, _ = run_cli("run", source)
    assert "Final cluster centroids" in stdout
    assert (exit_code, stdout) == (1, run_cli("run", flow_path)[1])


def test_flow_converts_to_script_but_not_to_data_file(run_cli, example_path):
    assert run_cli("convert", example_path, example_path.with_name("flow.py"))[0] == 0
    assert "import flowtool" in example_path.with_name("flow.py").read_text(encoding="utf-8")
    assert "must end in .json" in run_cli("convert", example_path, example_path.with_name("flow.csv"))[2]


def test_weka_options_set_node_parameters():
    kmeans = node("kmeans", weka_options="-N 5 -S 7")
    assert (kmeans.k, kmeans.seed, kmeans.method) == (5, 7, "classic")
    with pytest.raises(FlowtoolError, match="-C"):
        kmeans.with_params({"weka_options": "-N 2 -C"})


def test_flow_load_imports_weka_flow(shared_directory, tmp_path):
    with pytest.warns(FlowtoolWarning) as caught_warnings:
        flow = Flow.load(copy_with_unsupported_classifier(shared_directory / "weka" / "kf", tmp_path / "flow.kf"))
    assert any("J48" in str(warning.message) for warning in caught_warnings)
    assert "kmeans" in {flow_node.node.info.type for flow_node in flow.nodes.values()}
    with pytest.raises(FlowtoolError, match=r"must end in \.json"):
        flow.save(tmp_path / "mine.kf")
