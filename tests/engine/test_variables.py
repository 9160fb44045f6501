import json
from datetime import date

import pytest

from flowtool import Flow, FlowtoolError, node
from flowtool.engine.variables import CellValue
from tests.flows import build_flow

ROWS = [["region", "x"], ["TOWN", 1], ["RURAL", 2], ['a" or "1" = "1', 3], ["${other}", 4]]


def build_grid_flow(node_type, variables, **params):
    flow = build_flow("grid step", grid=node("data-grid", rows=ROWS, types={"region": "nominal"}), step=node_type)
    return flow.with_variables(variables).with_params("step", params)


@pytest.mark.parametrize(
    "params",
    [
        {"expression": "region = ${region}"},
        {"expression": 'region = "${region}"'},
        {"expression": "region = '${region}'"},
        {"conditions": [{"column": "region", "value": "${region}"}]},
    ],
)
def test_value_is_a_literal_in_a_condition(params):
    flow = build_grid_flow("filter-rows", {"region": "TOWN", "other": "TOWN"}, **params)
    for region, x in ROWS[1:]:
        assert flow.run(variables={"region": region})["step"].data.cells("x").tolist() == [x]


@pytest.mark.parametrize(
    ("expression", "value", "expected"), [("${v}^2", -3, 9), ("1-${v}", 0.5, 0.5), ("[${v}] * 2", "x", 2)]
)
def test_value_is_a_number_or_a_column_name_in_a_formula(expression, value, expected):
    assert (
        build_grid_flow("formula", {"v": value}, expression=expression).run()["step"].data.cells("result")[0]
        == expected
    )


def test_templates_survive_saving_and_follow_the_variables(tmp_path):
    flow = build_flow(kmeans="kmeans", save="save-data").with_variables({"k": 3, "columns": "a, b"})
    flow = flow.with_params("kmeans", {"k": "${k}", "columns": "${columns}"}).with_params("kmeans", {"seed": 2})
    flow.with_params("save", {"path": tmp_path / "out" / "${k}-${run_date}.csv"}).save(path := tmp_path / "flow.json")
    document = json.loads(path.read_bytes())
    assert document["variables"] == {"k": "3", "columns": "a, b"}
    assert document["nodes"][1]["params"]["path"] == "out/${k}-${run_date}.csv"
    flow = Flow.load(path).with_variables({"k": 5})
    assert (flow["kmeans"].k, flow["kmeans"].columns) == (5, ("a", "b"))
    assert flow["save"].path == str(tmp_path / "out" / f"5-{date.today()}.csv")
    assert flow.with_params("kmeans", {"k": 2}).with_variables({"k": 7})["kmeans"].k == 2


@pytest.mark.parametrize(
    ("template", "value", "expected"),
    [
        ("${v}.csv", "../x", ".._x.csv"),
        ("out/${v}/a.csv", "..", "out/_/a.csv"),
        ("${v}.csv", "NUL", "_NUL.csv"),
        ("${v}/a.csv", "out/2027", "out/2027/a.csv"),
        ("${v}/a.csv", "", "a.csv"),
        ("${v}/a.csv", CellValue("../x"), ".._x/a.csv"),
    ],
)
def test_value_stays_within_one_path_component(template, value, expected, tmp_path):
    entry = {"id": "save", "type": "save-data", "params": {"path": template}}
    flow = Flow.from_document({"format": "flowtool-flow", "version": 2, "nodes": [entry]}, tmp_path)
    assert flow.with_variables({"v": value})["save"].path == str(tmp_path / expected)


def test_query_receives_values_unsubstituted(tmp_path):
    query = "select * from t where region = ${region}"
    flow = build_flow(load=node("sql-loader", connection=tmp_path / "a.sqlite", query=query))
    flow = flow.with_variables({"region": "' or 1 --", "unused": "1"})
    assert (flow["load"].query, flow["load"].variables) == (query, {"region": "' or 1 --"})
    flow.save(tmp_path / "flow.json")
    assert json.loads((tmp_path / "flow.json").read_bytes())["nodes"][0]["params"]["variables"] == {}


def test_undefined_reference_stays_text():
    flow = build_grid_flow("formula", {}, name="${a}", expression='"${price} ${"')
    assert flow.run()["step"].data.to_pandas()["${a}"][0] == "${price} ${"


def test_invalid_variables_are_named():
    flow = build_grid_flow("kmeans", {"count": 2}, k="${count}")
    with pytest.raises(FlowtoolError, match=r'K-Means: "Clusters" \(k\) cannot be "many"'):
        flow.with_variables({"count": "many"})
    with pytest.raises(FlowtoolError, match=r'no variable "cont"\. Did you mean "count"'):
        flow.with_params("step", {"k": "${cont}"})
    with pytest.raises(FlowtoolError, match='no variable "k"'):
        flow.run(variables={"k": 3})
    with pytest.raises(FlowtoolError, match="only letters, digits and _"):
        flow.with_variables({"a b": 1})


def test_substituted_length_is_limited():
    with pytest.raises(FlowtoolError, match="expand to over 20,000 characters"):
        build_grid_flow("formula", {"v": "x" * 2000}, name="${v}" * 11)
