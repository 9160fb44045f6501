"""Size and nesting limits: input within a limit succeeds, and input above it raises FlowtoolError."""

import pytest

from flowtool import Flow, FlowtoolError, node
from flowtool.engine import FlowRunner, Link, PlacedNode, WritePolicy
from flowtool.engine.write_policy import MAX_SAVERS
from flowtool.expression.parser import MAX_NESTING_DEPTH, MAX_TREE_HEIGHT
from tests.tables import make_table


@pytest.mark.parametrize(
    ("make_expression", "limit"),
    [(lambda n: "abs(" * n + "x" + ")" * n, MAX_NESTING_DEPTH), (lambda n: "x" + " * x" * n, MAX_TREE_HEIGHT)],
)
def test_formula_depth_limit_is_enforced(make_expression, limit):
    assert node("formula", expression=make_expression(limit))(make_table(x=[1])).data.cells("result").tolist() == [1]
    with pytest.raises(FlowtoolError, match=f"(?i)over {limit} "):
        node("formula", expression=make_expression(limit + 1))(make_table(x=[1]))


def test_long_argument_list_is_evaluated_in_row_chunks():
    total = node("formula", expression=f"sum({', '.join(['x'] * 2000)})")(make_table(x=range(16_000))).data
    assert total.cells("result").tolist() == list(range(0, 32_000_000, 2000))


def test_concat_size_limit_is_enforced():
    table = make_table(long=["x" * 10_000] * 200)
    with pytest.raises(FlowtoolError, match="over 1 GB"):
        node("formula", expression=f"concat({', '.join(['long'] * 501)})")(table)


def test_append_size_limit_is_enforced(monkeypatch):
    monkeypatch.setattr("flowtool.prep.append.get_physical_memory", lambda: 10**7)
    table = make_table(x=[1])
    with pytest.raises(FlowtoolError, match="524,288 rows, too many"):
        for _ in range(30):
            table = node("append")([table, table]).data
    assert len(table) == 2**18
    assert len(table.blocks) < 1000


def test_chain_longer_than_recursion_limit_runs():
    nodes = {str(index): PlacedNode(node("sort" if index else "generate-data")) for index in range(1200)}
    links = tuple(Link(str(index), "data", str(index + 1), "data") for index in range(1199))
    assert len(Flow(nodes=nodes, links=links).run()["1199"].data) == 600


def test_exceeding_saver_limit_writes_no_files(tmp_path):
    savers = {str(n): PlacedNode(node("save-data", path=tmp_path / f"{n}.csv")) for n in range(MAX_SAVERS + 1)}
    links = tuple(Link("make", "data", name, "data") for name in savers)
    *_, (_, _, last) = FlowRunner(
        Flow(nodes={"make": PlacedNode(node("generate-data")), **savers}, links=links), WritePolicy()
    )
    assert f"at most {MAX_SAVERS} savers" in last.error
    assert not list(tmp_path.iterdir())
