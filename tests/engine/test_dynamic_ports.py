"""Nodes whose ports depend on their parameters."""

import runpy

import pytest

from flowtool import Flow, FlowtoolError, Table, node
from flowtool.engine import Context, Info, Link, Node, Port, get_node_types, param
from flowtool.exchange import write_script
from tests.flows import build_flow
from tests.tables import make_table


class Relay(Node):
    """Pass each input on to the output of the same name."""

    info = Info("relay", "Relay", "Filters")

    channels: tuple[str, ...] = param(("a",), "Channels")

    def get_input_ports(self):
        return {name: Port(name, Table, required=True) for name in self.channels}

    def get_output_ports(self):
        return {name: Port(name, Table) for name in self.channels}

    def run(self, ctx: Context, /, **inputs: Table) -> dict[str, Table]:
        return inputs


def build_relay_flow(second_port="b"):
    flow = build_flow(
        "small relay.a",
        "relay.a first",
        small=node("generate-data", rows=10),
        large=node("generate-data", rows=20),
        relay=Relay(channels=("a", second_port)),
        first="standardize",
        second="standardize",
    )
    flow = flow.with_link(Link("large", "data", "relay", second_port))
    return flow.with_link(Link("relay", second_port, "second", "data"))


@pytest.fixture(autouse=True)
def registered_relay(monkeypatch):
    monkeypatch.setitem(get_node_types(), "relay", Relay)


def test_class_has_default_ports_and_instance_has_its_own():
    relay, table = node("relay", channels=["x", "y"]), make_table(v=[1])
    assert ([*Relay.inputs], [*Relay.outputs]) == (["a"], ["a"])
    assert relay(table, make_table(v=[2])).x is table
    with pytest.raises(FlowtoolError, match=r'no input "a". It has: x, y'):
        relay(a=table)


@pytest.mark.parametrize("port", ["b", "notes", "class", 'two "words"', "self"])
def test_ports_work_in_flow_file_runner_and_script(tmp_path, port):
    flow = build_relay_flow(port)
    flow.save(tmp_path / "flow.json")
    loaded = Flow.load(tmp_path / "flow.json")
    assert (loaded.nodes, loaded.links) == (flow.nodes, flow.links)
    results = loaded.run()
    assert (len(results["first"].data), len(results["second"].data)) == (10, 20)
    assert write_script(flow, tmp_path / "job.py") == []
    variables = runpy.run_path(str(tmp_path / "job.py"))
    assert (len(variables["first"]), len(variables["second"])) == (10, 20)


def test_parameter_change_drops_only_links_to_removed_ports():
    flow = build_relay_flow()
    assert flow.with_params("relay", {"channels": ["b", "a", "c"]}).links == flow.links
    assert flow.with_params("relay", {"channels": ["a"]}).links == flow.links[:2]
    assert not flow.with_bypass("relay").with_params("relay", {"channels": []}).bypassed


def test_port_name_with_period_is_rejected():
    with pytest.raises(FlowtoolError, match="cannot contain a period"):
        node("relay", channels=["a.b"])
