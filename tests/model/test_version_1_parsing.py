"""Models and flows of version 1 keep their results, although files are now read differently."""

import json

import pytest

import flowtool
from flowtool import Flow, node
from flowtool.io import read_path
from tests.tables import to_rows

pytestmark = pytest.mark.filterwarnings("ignore::flowtool.FlowtoolWarning")
PERCENTAGES = [f"{number}%" for number in range(0, 96, 4)]
TO_NUMBERS = ("edit-columns", {"types": {"x": "numeric"}, "percentages": "number"})


def write_csv(path, cells):
    path.write_text("x,y\n" + "".join(f"{cell},1\n" for cell in cells))
    return path


def get_clusters(table):
    return [row[table.schema.names.index("cluster")] for row in to_rows(table)]


@pytest.mark.parametrize(
    ("training_cells", "new_cells", "options", "step"),
    [
        (range(0, 96, 4), PERCENTAGES, {}, None),
        (PERCENTAGES, PERCENTAGES, {"types": {"x": "nominal"}}, TO_NUMBERS),
        (["Male", "male", "Male", "Female"] * 6, ["Male", "male", "Male", "Female"] * 6, {"merge_labels": False}, None),
        (
            [f"2024-01-01T{hour:02}:00:00" for hour in range(24)],
            [f"2024-01-0{1 + (hour + 7) // 24}T{(hour + 7) % 24:02}:00:00+07:00" for hour in range(24)],
            {},
            ("formula", {"name": "y", "expression": "hour(x)"}),
        ),
    ],
    ids=["percentages", "cast percentages", "label variants", "time zone"],
)
def test_model_scores_rows_as_version_1_read_them(training_cells, new_cells, options, step, tmp_path):
    table = flowtool.load(write_csv(tmp_path / "old.csv", training_cells), **options)
    table = node(step[0], **step[1])(data=table).data if step else table
    result = node("kmeans", k=3, method="classic", scale="range")(data=table)
    result.model.save(path := tmp_path / "model.json")
    document = json.loads(path.read_text("utf-8").replace('"number"', '"auto"'))
    path.write_text(json.dumps(document | {"version": 1, "habits": {}, "histograms": {}}))
    new_rows = flowtool.load(write_csv(tmp_path / "new.csv", new_cells))
    assert get_clusters(flowtool.load_model(path).apply(new_rows)) == get_clusters(result.data)


@pytest.mark.parametrize(
    ("cells", "params", "expected"),
    [
        (["7%", "12%"], {"types": {"x": "numeric"}}, [7, 12]),
        (["Male", "male"], {"merge": {"x": {"male": "M"}}}, ["Male", "M"]),
        (["Male", "male"], {"rename": {"y": "z"}}, ["Male", "Male"]),
    ],
)
def test_flow_keeps_the_parsing_that_its_nodes_depend_on(cells, params, expected, tmp_path):
    nodes = [
        {"id": "load", "type": "csv-loader", "params": {"path": "data.csv"}},
        {"id": "edit", "type": "edit-columns", "params": params},
    ]
    (tmp_path / "flow.json").write_text(
        json.dumps({"format": "flowtool-flow", "version": 1, "nodes": nodes, "links": []})
    )
    flow = Flow.load(tmp_path / "flow.json")
    options = {name: getattr(flow["load"], name) for name in ("percentages", "merge_labels")}
    table = read_path(write_csv(tmp_path / "data.csv", cells), "csv", options).table
    assert [row[0] for row in to_rows(flow["edit"](data=table).data)] == expected
