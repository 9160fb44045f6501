import threading

import pytest

from flowtool import node, store
from flowtool.engine import Cancelled, FlowRunner, WritePolicy
from tests.flows import build_flow


@pytest.fixture
def flow(monkeypatch):
    monkeypatch.setenv("FLOWTOOL_THREADS", "2")
    return build_flow("load a", "load b", load="generate-data", a="normalize", b="standardize")


def test_branches_overlap_and_are_reported_in_order(flow):
    b_has_started = threading.Event()

    def start_node(node_id):
        if node_id == "b":
            b_has_started.set()
        assert node_id != "a" or b_has_started.wait(10)
        return lambda *_: None

    assert [(node_id, result.error) for node_id, _, result in FlowRunner(flow, on_node_start=start_node)] == [
        (node_id, "") for node_id in flow.topological_order
    ]


def collect_thread_ids(flow):
    thread_ids = {}

    def start_node(node_id):
        thread_ids[node_id] = threading.get_ident()
        return lambda *_: None

    list(FlowRunner(flow, WritePolicy(), on_node_start=start_node))
    return thread_ids


def test_savers_and_large_tables_run_alone(flow, tmp_path):
    savers = {name: node("save-data", path=tmp_path / f"{name}.csv") for name in "ab"}
    saver_flow = build_flow("load a", "load b", load="generate-data", **savers)
    assert set(collect_thread_ids(saver_flow).values()) == {threading.get_ident()}
    with store.configure(memory="16MB"):
        large_flow = flow.with_params("load", {"rows": 100_000})
        assert set(collect_thread_ids(large_flow).values()) == {threading.get_ident()}


def test_cancellation_leaves_no_thread(flow):
    def cancel(*_):
        raise Cancelled

    with pytest.raises(Cancelled):
        list(FlowRunner(flow, on_node_start=lambda node_id: cancel() if node_id != "load" else lambda *_: None))
    assert not [thread for thread in threading.enumerate() if thread.name == "flowtool-branch"]
