import runpy
from datetime import date

import pytest

from flowtool import Flow, FlowtoolError, FlowtoolWarning, load, node
from flowtool.cli.flow_commands import run_flow
from flowtool.engine import FlowRunner, Link, ResultCache
from flowtool.engine.subflow_edits import collapse_nodes, get_nested_flow, replace_nested_flow
from flowtool.exchange import write_script
from flowtool.utils.setting_names import set_setting_formatter
from tests.engine.test_runner import collect_executed_ids
from tests.flows import build_flow


def build_loop(flow, node_ids, **params):
    return collapse_nodes(flow, node_ids, node_type="for-each")[0].with_params("for-each", params)


@pytest.fixture
def flow(example_path):
    nodes = {
        "load": Flow.load(example_path)["load"],
        "fill": "replace-missing",
        "kmeans": node("kmeans", k=2, method="classic"),
    }
    return build_flow("load fill", "fill kmeans", "kmeans evaluate", **nodes, evaluate="evaluate")


def test_each_group_matches_a_run_on_its_rows(flow):
    results = build_loop(flow, ["kmeans", "evaluate"], column="region").run()
    summary, stacked = results["for-each"].summary.to_pandas().set_index("region"), results["for-each"].data.to_pandas()
    assert summary["rows"].sum() == len(stacked) == 600
    stacked_labels = stacked["cluster"].tolist()
    for region in summary.index:
        rows = node("filter-rows", conditions=[{"column": "region", "value": region}])(results["fill"].data).data
        fit = flow["kmeans"](rows)
        assert summary.loc[region, "sse"] == fit.model.sse
        assert summary.loc[region, "silhouette"] == node("evaluate")(fit.data).scores.silhouette
        expected = [f"{region}: {label}" for label in fit.data.to_pandas()["cluster"]]
        assert [label for label in stacked_labels if label.startswith(region)] == expected


def test_each_value_of_a_setting(flow):
    result = build_loop(flow, ["kmeans", "evaluate"], over="values", setting="kmeans.k", values=[2, 4]).run()[
        "for-each"
    ]
    assert result.summary.to_pandas()["clusters"].tolist() == [2, 4]
    assert result.data.to_pandas().groupby("k")["cluster"].nunique().to_dict() == {"2": 2, "4": 4}
    assert str(result.text).splitlines()[0].split() == ["k", "2", "4"]


def test_cross_validation_inside_refits_on_the_group(flow):
    links = "load scale", "scale bayes", "scale scores", "bayes.model scores.model"
    nodes = {"load": flow["load"], "scale": "discretize", "bayes": node("naive-bayes", class_column="pep")}
    flow = build_flow(*links, **nodes, scores=node("cross-validate", folds=3))
    with pytest.warns(FlowtoolWarning, match="missing: Naive Bayes: These classes have only one or two rows"):
        results = build_loop(flow, ["bayes", "scores"], column="region").run()
    rows = node("filter-rows", conditions=[{"column": "region", "value": "TOWN"}])(results["scale"].data).data
    expected = flow["scores"](data=rows, model=[flow["bayes"](rows).model]).scores.models[0].accuracy
    assert results["for-each"].summary.to_pandas().set_index("region").loc["TOWN", "accuracy"] == expected


def test_moving_a_node_inside_reruns_nothing(flow):
    flow, cache = build_loop(flow, ["kmeans", "evaluate"], column="region"), ResultCache()
    collect_executed_ids(flow, cache=cache)
    body = get_nested_flow(flow, ["for-each"])
    for edited, expected in (
        (body.with_positions({"kmeans": (1, 1)}), set()),
        (body.with_params("kmeans", {"k": 3}), {"for-each"}),
    ):
        assert collect_executed_ids(replace_nested_flow(flow, ["for-each"], edited), cache=cache) == expected


def test_iterations_do_not_replace_each_others_table(tmp_path):
    grid = node("data-grid", rows=[["shop", "x"], ["a", 1], ["b", 2]])
    saver = node("save-sql", connection=tmp_path / "shops.db", table="sales", mode="replace")
    flow = build_flow("grid save", grid=grid, save=saver)
    with pytest.raises(FlowtoolError, match='replace the table "sales" twice in one run'):
        build_loop(flow, ["save"], column="shop").run(overwrite=True)
    build_loop(flow.with_params("save", {"table": "sales_${shop}"}), ["save"], column="shop").run(overwrite=True)
    rows = node("sql-loader", connection=tmp_path / "shops.db", query="SELECT x FROM sales_b")().data
    assert rows.cells("x").tolist() == [2]


def test_cell_values_stay_in_the_output_directory(tmp_path):
    grid = node("data-grid", rows=[["shop", "x"], ["../up", 1], ["/root", 2], ["", 3]])
    flow = build_flow("grid save", grid=grid, save=node("save-data", path=tmp_path / "out" / "${shop}.csv"))
    flow = build_loop(flow, ["save"], column="shop")
    assert not [result.error for _, _, result in FlowRunner(flow) if result.error] and not list(tmp_path.iterdir())
    flow.run()
    assert sorted(path.name for path in tmp_path.glob("**/*.csv")) == [".._up.csv", "_root.csv", "missing.csv"]
    body = get_nested_flow(flow, ["for-each"]).with_params("save", {"path": tmp_path / "same.csv"})
    with pytest.raises(FlowtoolError, match=r"same\.csv twice in one run"):
        replace_nested_flow(flow, ["for-each"], body).run(overwrite=True)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"column": "id"}, "has 600 values"),
        ({"column": "vanished"}, "vanished"),
        ({"over": "values", "setting": "kmeans.k", "values": [2, "x"]}, r'x: K-Means: "Clusters" \(k\) cannot be'),
        ({"over": "values", "setting": "kmean.k", "values": [2]}, 'Did you mean "kmeans"'),
    ],
)
def test_invalid_loop_names_the_cause(flow, params, message):
    with pytest.raises(FlowtoolError, match=message):
        build_loop(flow, ["kmeans", "evaluate"], **params).run()


def test_command_line_and_script_give_the_same_results(flow, tmp_path, capsys):
    flow = flow.with_variables({"k": 3}).with_params("kmeans", {"k": "${k}"})
    flow = flow.with_node("each", node("save-data", path=tmp_path / "out" / "${region}.csv"))
    flow = flow.with_node("all", node("save-data", path=tmp_path / "out" / "all-${run_date}.csv"))
    flow = flow.with_link(Link("kmeans", "data", "each", "data")).with_link(Link("kmeans", "data", "all", "data"))
    flow = collapse_nodes(flow, ["fill"])[0]
    flow["subflow"].flow.save(tmp_path / "prepare.json")
    flow = flow.with_params("subflow", {"path": tmp_path / "prepare.json", "flow": None})
    flow, inner_id = collapse_nodes(flow, ["kmeans", "evaluate"])
    build_loop(flow, [inner_id, "each"], column="region").save(path := tmp_path / "flow.json")

    def take_outputs():
        contents = {file.name: file.read_bytes() for file in (tmp_path / "out").iterdir()}
        for name in contents:
            (tmp_path / "out" / name).unlink()
        return contents, capsys.readouterr().out.strip()

    try:
        assert run_flow(path, [], None, None, False, {"k": "2"}) == 0
    finally:
        set_setting_formatter(None)
    assert load(tmp_path / "out" / f"all-{date.today()}.csv").to_pandas()["cluster"].nunique() == 8
    files, text = take_outputs()
    assert len(files) == 5 and "silhouette" in text
    assert write_script(Flow.load(path).with_variables({"k": 2}), tmp_path / "segments.py") == []
    runpy.run_path(str(tmp_path / "segments.py"))
    assert take_outputs() == (files, text)
