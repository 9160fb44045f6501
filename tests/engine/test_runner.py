import gc
import os
import weakref
from datetime import date, timedelta
from types import SimpleNamespace

import pytest

from flowtool import Flow, FlowtoolError, Table, language, node
from flowtool.engine import Cancelled, Context, FlowRunner, Info, Link, Node, ResultCache, WritePolicy
from tests.flows import build_flow


class FailingNode(Node):
    info = Info("faulty", "Faulty", "Filters")

    def run(self, ctx: Context, data: Table) -> Table:
        raise ZeroDivisionError


def collect_executed_ids(flow, **options):
    """Run `flow` and return the IDs of the nodes that were executed rather than read from the cache."""
    ids = []
    list(FlowRunner(flow, on_node_start=lambda node_id: ids.append(node_id) or (lambda *_: None), **options))
    return set(ids)


def test_only_changed_nodes_rerun(example_path):
    flow, cache = Flow.load(example_path), ResultCache()
    assert collect_executed_ids(flow, cache=cache) == set(flow.nodes) - {"save"}
    assert collect_executed_ids(flow.with_positions({"load": (5, 5)}), cache=cache) == set()
    assert collect_executed_ids(flow.with_params("kmeans", {"k": 2}), cache=cache) == {
        "kmeans",
        "table",
        "scatter",
        "report",
    }
    assert collect_executed_ids(flow, cache=cache, write_policy=WritePolicy()) == {"save"}
    os.utime(flow["load"].path, (0, 0))
    assert "load" in collect_executed_ids(flow, cache=cache)


def test_file_modified_during_run_is_not_cached(tmp_path):
    path, backup_path = tmp_path / "a.csv", tmp_path / "backup"
    path.write_text("x\n1\n")
    flow, cache = build_flow("load sort", load=node("csv-loader", path=path), sort="sort"), ResultCache()

    def swap_file(node_id):
        path.rename(backup_path)
        path.write_text("x\n22\n")
        return lambda *_: None

    def run_flow(**options):
        (_, _, loaded), (_, _, ordered) = FlowRunner(flow, cache=cache, **options)
        return loaded.error or ordered.data.cells("x").tolist()

    assert run_flow(on_node_start=swap_file) == "a.csv changed during the run. Run again."
    assert run_flow() == [22]
    backup_path.replace(path)
    assert run_flow() == [1]


def test_inputs_can_be_positional(customers):
    assert len(node("join")(customers, customers).data) == len(customers)


def test_cache_respects_memory_budget(example_path):
    flow, cache = Flow.load(example_path), ResultCache(budget=1)
    assert collect_executed_ids(flow, cache=cache) == collect_executed_ids(flow, cache=cache)


def test_failure_affects_only_downstream_nodes(example_path):
    load = Flow.load(example_path)["load"]
    flow = build_flow(
        "load bad", "bad after", "load good", load=load, bad=FailingNode(), after="normalize", good="normalize"
    )
    results = {node_id: result for node_id, _, result in FlowRunner(flow)}
    assert "ZeroDivisionError" in results["bad"].traceback
    assert results["after"].skipped
    assert len(results["good"].data) == 600
    with pytest.raises(FlowtoolError, match=r"^bad: An unexpected error"):
        flow.run()


def test_cancelled_node_is_not_cached(example_path):
    def cancel(*_):
        raise Cancelled

    flow, cache = Flow.load(example_path), ResultCache()
    with pytest.raises(Cancelled):
        list(
            FlowRunner(
                flow, cache=cache, on_node_start=lambda node_id: cancel if node_id == "kmeans" else lambda *_: None
            )
        )
    assert collect_executed_ids(flow, cache=cache) == {"kmeans", "table", "scatter", "report"}


def test_result_is_released_after_last_consumer(example_path):
    flow = build_flow(
        "load a", "a b", "b c", load=Flow.load(example_path)["load"], a="normalize", b="standardize", c="normalize"
    )
    for node_id, _, result in FlowRunner(flow):
        if node_id == "a":
            result_ref = weakref.ref(result.data)
        if node_id == "c":
            gc.collect()
            assert result_ref() is None


@pytest.mark.parametrize(
    ("link", "message"),
    [
        (Link("kmeans", "model", "fill", "data"), "takes a table here, but this wire carries a model"),
        (Link("kmeans", "data", "fill", "data"), "cycle"),
        (Link("fill", "data", "fill", "data"), "cycle"),
        (Link("fill", "rows", "kmeans", "data"), 'no output "rows"'),
    ],
)
def test_invalid_link_raises_error(example_path, link, message):
    with pytest.raises(FlowtoolError, match=message):
        Flow.load(example_path).with_link(link)


def test_only_multi_input_ports_accept_several_links(example_path):
    flow = Flow.load(example_path)
    for source in "load", "fill":
        flow = flow.with_link(Link(source, "data", "report", "data")).with_link(Link(source, "data", "table", "data"))
    assert [len(flow.get_incoming_links(node_id)) for node_id in ("report", "table")] == [3, 1]


def test_savers_do_not_overwrite_inputs_or_external_files(example_path, tmp_path):
    flow, outside = Flow.load(example_path), tmp_path / "outside.csv"
    with pytest.raises(FlowtoolError, match="this flow reads that file"):
        flow.with_params("save", {"path": flow["load"].path}).run(overwrite=True)
    outside.write_text("precious")
    with pytest.raises(FlowtoolError, match="Will not replace"):
        flow.with_params("save", {"path": outside}).run()
    assert outside.read_text() == "precious"
    flow.with_params("save", {"path": outside}).run(overwrite=True)
    assert "cluster0" in outside.read_text()


@pytest.mark.parametrize("input_pattern", ["sales", "sales/*.csv"])
def test_saver_does_not_overwrite_directory_or_glob_inputs(tmp_path, input_pattern):
    (tmp_path / "sales").mkdir()
    (input_file := tmp_path / "sales" / "may.csv").write_text("x\n1\n")
    flow = build_flow(
        "load save", load=node("csv-loader", path=tmp_path / input_pattern), save=node("save-data", path=input_file)
    )
    with pytest.raises(FlowtoolError, match="this flow reads that file"):
        flow.run(overwrite=True)


@pytest.mark.parametrize("values", [{"k": 0}, {"seed": 1.5}, {"method": "x"}, {"columns": 3}, {"distance": None}])
def test_validation_error_is_translated_to_vietnamese(values):
    language.use("vi")
    try:
        with pytest.raises(FlowtoolError, match="giá trị phải") as exc_info:
            node("kmeans", **values)
    finally:
        language.use(None)
    assert " or " not in str(exc_info.value)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: node("kmean"), 'Did you mean "kmeans"'),
        (lambda: node("kmeans", k=0), r'"Clusters" \(k\) cannot be "0"'),
        (lambda: node("kmeans", sed=1), 'Did you mean "seed"'),
        (lambda: node("normalize", scale=float("nan")), "finite"),
        (lambda: node("model-loader", path="a\0b"), "no file can have such a name"),
        (lambda: node("csv-loader", path="\ud800"), "no file can have such a name"),
        (lambda: node("kmeans")(), "Wire a table"),
        (lambda: node("kmeans")(data=[1]), "takes a table, not a list"),
        (lambda: node("kmeans")(node("generate-data")()), r"not a Result\. Use one of its outputs"),
        (lambda: node("kmeans")(1, data=1), "too many inputs. It has: data"),
    ],
)
def test_python_api_misuse_raises_descriptive_error(call, message):
    with pytest.raises(FlowtoolError, match=message):
        call()


def test_bypassed_filter_forwards_input(example_path):
    flow, cache = Flow.load(example_path), ResultCache()
    collect_executed_ids(flow, cache=cache)
    bypassed = flow.with_bypass("fill")
    assert collect_executed_ids(bypassed, cache=cache) == {"kmeans", "table", "scatter", "report"}
    results = bypassed.run()
    assert results["fill"].data is results["load"].data
    assert bypassed.with_bypass("fill", False) == flow


def test_saver_cannot_add_data_file_to_input_directory(tmp_path):
    (tmp_path / "a.csv").write_text("x\n1\n")
    flow = build_flow("load save", load=node("csv-loader", path=str(tmp_path)), save="save-data")
    with pytest.raises(FlowtoolError, match="would read it as data"):
        flow.with_params("save", {"path": str(tmp_path / "b.csv")}).run()
    flow.with_params("save", {"path": str(tmp_path / "out" / "b.csv")}).run()


def test_non_data_files_in_input_directory_are_ignored(tmp_path):
    (tmp_path / "a.csv").write_text("x\n1\n2\n3\n4\n")
    load, save = node("csv-loader", path=tmp_path), node("save-model", path=tmp_path / "model.json")
    flow = build_flow(
        "load kmeans", "kmeans.model save.model", load=load, kmeans=node("kmeans", method="classic"), save=save
    )

    def write_note(node_id):
        (tmp_path / f"{node_id}.md").write_text("A note")
        return lambda *_: None

    for _ in range(2):
        results = FlowRunner(flow, WritePolicy(overwrite_anywhere=True), on_node_start=write_note)
        assert [result.error for _, _, result in results] == [""] * 3


@pytest.mark.parametrize("node_type", ["formula", "filter-rows"])
def test_today_function_invalidates_cache_on_next_day(node_type, tmp_path, monkeypatch):
    (tmp_path / "a.csv").write_text("seen\n2024-01-01\n")
    load, date_node = node("csv-loader", path=tmp_path / "a.csv"), node(node_type, expression="seen < TODAY ()")
    flow, cache = build_flow("load dated", load=load, dated=date_node), ResultCache()
    assert collect_executed_ids(flow, cache=cache) == {"load", "dated"}
    assert collect_executed_ids(flow, cache=cache) == set()
    monkeypatch.setattr("flowtool.engine.runner.date", SimpleNamespace(today=lambda: date.today() + timedelta(1)))
    assert collect_executed_ids(flow, cache=cache) == {"dated"}
