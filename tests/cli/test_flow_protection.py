"""No output overwrites a flow file."""

import json

import pytest

from flowtool import Flow, FlowtoolError, exchange, node
from tests.exchange import kf_builders
from tests.flows import build_flow
from tests.links import create_link

EXPECTED_ERROR = "it is a flow file"


@pytest.fixture
def flow_path(tmp_path):
    """Path of a flow whose saver writes to that same path."""
    path = tmp_path / "segments.json"
    (tmp_path / "train.csv").write_text("x,flow_name\n1,2\n2,1\n8,9\n9,8\n")
    load, save = node("csv-loader", path=tmp_path / "train.csv"), node("save-model", path=path)
    links = "load kmeans", "kmeans.model save.model", "load plot"
    build_flow(*links, load=load, kmeans=node("kmeans", k=2), save=save, plot="scatter-plot").save(path)
    return path


def assert_overwrite_rejected(run_cli, protected_path, *arguments):
    content = protected_path.read_bytes()
    exit_code, _, stderr = run_cli(*arguments)
    assert (exit_code, EXPECTED_ERROR in stderr, protected_path.read_bytes()) == (1, True, content)


@pytest.mark.parametrize("options", [[], ["--overwrite"]])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_saver_does_not_overwrite_running_flow(run_cli, flow_path, options, encoding):
    flow_path.write_text(flow_path.read_text(), encoding=encoding)
    assert_overwrite_rejected(run_cli, flow_path, "run", flow_path, *options)


@pytest.mark.parametrize("link_method", ["symlink_to", "hardlink_to"])
def test_flow_is_protected_through_file_links(run_cli, flow_path, link_method):
    link = flow_path.with_name("link.json")
    create_link(link, flow_path, link_method)
    assert_overwrite_rejected(run_cli, flow_path, "run", link, "--overwrite")
    assert_overwrite_rejected(run_cli, flow_path, "run", flow_path, "--set", f"save.path={link}")


def test_other_flow_with_syntax_error_is_protected(run_cli, flow_path):
    other_path = flow_path.with_name("other.json")
    other_path.write_text(flow_path.read_text()[:-10])
    assert_overwrite_rejected(run_cli, other_path, "run", flow_path, "--set", f"save.path={other_path}")
    assert_overwrite_rejected(
        run_cli, other_path, "cluster", flow_path.with_name("train.csv"), "-k", 2, "--model", other_path
    )


def test_chart_does_not_overwrite_flow(run_cli, flow_path, tmp_path):
    Flow.load(flow_path).without(["save"]).save(flow_path)
    create_link(tmp_path / "plot.png", flow_path)
    assert_overwrite_rejected(run_cli, flow_path, "run", flow_path, "--charts", tmp_path)


@pytest.mark.parametrize("link_method", ["symlink_to", "hardlink_to"])
def test_weka_flow_is_protected(run_cli, flow_path, tmp_path, link_method):
    path = kf_builders.write_kf(
        tmp_path, kf_builders.make_loader(tmp_path / "train.csv", {"dataSet": ["out"]}), kf_builders.make_saver("out")
    )
    create_link(tmp_path / "out.arff", path, link_method)
    assert_overwrite_rejected(run_cli, path, "run", path, "--overwrite")


def test_python_api_and_exported_script_do_not_overwrite_flow(flow_path):
    content, flow = flow_path.read_bytes(), Flow.load(flow_path)
    for variant in flow, flow.with_params("kmeans", {"k": 3}):
        with pytest.raises(FlowtoolError, match=EXPECTED_ERROR):
            variant.run(overwrite=True)
    assert flow_path.read_bytes() == content
    [warning] = exchange.write_script(flow, flow_path.with_suffix(".py"))
    assert EXPECTED_ERROR in warning


def test_model_file_can_be_overwritten(flow_path):
    path = flow_path.with_name("model.json")
    path.write_text(json.dumps({"format": "flowtool-model", "means": {"flow_name": 5}}))
    Flow.load(flow_path).with_params("save", {"path": path}).run()
    assert node("model-loader", path=path)().model.sizes == [2, 2]
