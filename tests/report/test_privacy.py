"""Marker values in id, name, contact and unused columns, and rare labels, reach no model file and no report."""

import re

import numpy as np
import pytest

import flowtool
from flowtool import FlowtoolError, node
from flowtool.charts import Chart
from flowtool.charts.indicator_mask import IndicatorMask
from flowtool.charts.trees.chart import TreeChart
from flowtool.cli.data_commands import cluster_file
from flowtool.engine import get_node_types
from flowtool.report import as_text
from flowtool.utils.setting_names import set_setting_formatter
from tests.flows import build_flow
from tests.report.reading import EXTENSIONS, read_report_text, stub_chart_images
from tests.tables import make_table

ROW_COUNT = 40
ID_MARKER = re.compile(r"secret|73,?91\d\b|\b86,?42\d\b", re.IGNORECASE)
RARE_MARKER = re.compile("rarelabel")
CLUSTERERS = sorted(
    name for name, node_class in get_node_types().items() if node_class.__module__.startswith("nodes.clusterers")
)
CLUSTERERS.remove("apply-model")
ROW_HOLDING_CLUSTERERS = "dbscan", "hdbscan", "hierarchical"
pytestmark = pytest.mark.filterwarnings("ignore::flowtool.FlowtoolWarning")


@pytest.fixture(scope="module")
def data_path(tmp_path_factory):
    """The first four rows form a cluster of their own, and have rare labels."""
    rows, rng = np.arange(ROW_COUNT), np.random.default_rng(0)
    groups = np.where(rows < 4, 2, rows % 2)
    table = make_table(
        customer_id=[f"Secret{row}" for row in rows],
        last_name=[f"Secret{'abc'[group]}" for group in groups],
        email=[f"secret{row % 6}@example.com" for row in rows],
        zip=73_910 + groups * 4 + rows % 2,
        remark=[f"secret remark {group}" for group in groups],
        reading=86_420 + groups * 4,
        x=(groups**2 * 10 + rng.normal(size=ROW_COUNT)).round(2),
        y=(groups * 10 + rng.normal(size=ROW_COUNT)).round(2),
        town=np.array(["north", "south", "rarelabel"])[groups],
        outcome=np.array(["yes", "no", "rarelabel2"])[groups],
    )
    flowtool.save(table, path := tmp_path_factory.mktemp("privacy") / "customers.csv")
    return path


@pytest.fixture(scope="module")
def loader(data_path):
    return node("csv-loader", path=data_path, roles={"remark": "ignored", "reading": "ignored", "outcome": "class"})


@pytest.fixture(scope="module")
def table(loader):
    return loader().data


@pytest.fixture(autouse=True)
def skip_chart_images(monkeypatch):
    stub_chart_images(monkeypatch)


def assert_no_markers(text):
    assert ID_MARKER.findall(text) + RARE_MARKER.findall(text) == []


def save_model_text(model, directory, **params):
    node("save-model", path=directory / "model.json", **params)(model=model)
    return (directory / "model.json").read_text("utf-8")


def save_report_text(directory, ids=False, extension=".html", **inputs):
    node("save-report", path=(path := directory / f"report{extension}"), ids=ids, include_rows=True)(**inputs)
    return read_report_text(path)


def save_chart_texts(chart, directory):
    node("save-chart", path=directory / "chart.svg")(chart=chart)
    return str(re.findall(r"<!--(.*?)-->|>([^<>]+)</text>", (directory / "chart.svg").read_text("utf-8")))


@pytest.mark.parametrize("node_type", CLUSTERERS)
def test_outputs_of_every_clusterer(table, node_type, tmp_path):
    result = node(node_type, **{"k": 3} if "k" in get_node_types()[node_type].parameters else {})(data=table)
    holds_rows = node_type in ROW_HOLDING_CLUSTERERS
    if holds_rows:
        with pytest.raises(FlowtoolError, match=r"needs its training rows.*include_rows"):
            result.model.save(tmp_path / "model.json")
        assert not list(tmp_path.iterdir())
    assert not ID_MARKER.search(save_model_text(result.model, tmp_path, include_rows=holds_rows))
    charts = [output for output in result.outputs.values() if isinstance(output, Chart)]
    scores = node("evaluate")(data=result.data).scores
    text = node("text-viewer")(data=result.data, model=result.model, scores=scores).text
    assert not re.search(r"Secret|73,?91\d\b|@", text.content)
    assert_no_markers(save_report_text(tmp_path, data=result.data, chart=charts, scores=[scores, text]))
    assert_no_markers(save_report_text(tmp_path, model=flowtool.load_model(tmp_path / "model.json")))


@pytest.mark.parametrize(
    ("node_type", "params"),
    [
        ("discretize", {}),
        ("edit-columns", {"merge": {"last_name": {"Secreta": "Secretb"}}, "types": {"zip": "nominal"}}),
        ("filter-rows", {"conditions": [{"column": "email", "operator": "!=", "value": "secret5@example.com"}]}),
        ("filter-rows", {"expression": 'zip != 73911 and town != "rarelabel"'}),
        ("formula", {"name": "is_test", "expression": "len(email) + zip % 2"}),
        ("nominal-to-binary", {}),
        ("normalize", {"columns": ["x", "zip", "reading"]}),
        ("numeric-to-nominal", {"columns": ["zip", "reading"]}),
        ("pca", {}),
        ("remove-columns", {"columns": ["email"]}),
        ("remove-duplicates", {}),
        ("remove-outliers", {}),
        ("remove-useless", {}),
        ("replace-missing", {"columns": ["x", "zip", "last_name", "remark"]}),
        ("sample", {}),
        ("sort", {"by": "zip"}),
        ("standardize", {}),
    ],
)
def test_model_and_report_after_every_filter(loader, node_type, params, tmp_path):
    links = "load filter", "filter kmeans", "kmeans.data report.data"
    nodes = {"filter": node(node_type, **params), "kmeans": node("kmeans", k=3)}
    flow = build_flow(*links, load=loader, **nodes, report=node("save-report", path=tmp_path / "report.html"))
    assert not ID_MARKER.search(save_model_text(flow.run()["kmeans"].model, tmp_path))
    assert_no_markers((tmp_path / "report.html").read_text("utf-8"))


@pytest.mark.parametrize(
    ("node_type", "params"),
    [
        ("distributions", {"color": "town"}),
        ("kmeans-steps", {"x": "town"}),
        ("scatter-matrix", {"columns": ["x", "town"], "color": "last_name"}),
        ("scatter-plot", {"x": "town", "color": "last_name"}),
        ("segment-profile", {"class_label": "rarelabel2"}),
    ],
)
def test_saved_chart(table, node_type, params, tmp_path):
    data = table if node_type == "kmeans-steps" else node("kmeans", k=3)(data=table).data
    chart = node(node_type, **params)(data=data).chart
    texts = save_chart_texts(chart, tmp_path)
    assert "north" in texts
    assert_no_markers(f"{texts}{as_text(chart.redact(show_ids=False))}")


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_every_kind_of_result_in_every_format(table, extension, tmp_path):
    clustered = node("kmeans", k=3)(data=node("nominal-to-binary")(data=table).data)
    tree = node("decision-tree")(data=table)
    scores = [node("evaluate")(data=clustered.data).scores, node("evaluate-predictions")(data=tree.data).scores]
    rules = node("association-rules", min_support=0.05, pruning="none", columns=["town", "outcome"])(data=table).chart
    assert RARE_MARKER.search(rules.text())
    inputs = {"data": [clustered.data, clustered.model.apply(table), tree.data], "model": [clustered.model, tree.model]}
    text = save_report_text(tmp_path, extension=extension, chart=rules, scores=scores, **inputs)
    assert "town=north" in text and "(hidden" in text
    assert_no_markers(text)


@pytest.mark.parametrize("node_type", ["kmeans", "logistic-regression"])
def test_indicator_names_of_a_loaded_model(table, node_type, tmp_path):
    model = node(node_type)(data=node("nominal-to-binary")(data=table).data).model
    assert "town=rarelabel" in model.format_report()
    save_model_text(model, tmp_path)
    for extension in EXTENSIONS:
        text = save_report_text(tmp_path, extension=extension, model=flowtool.load_model(tmp_path / "model.json"))
        assert "town=(hidden" in text
        assert_no_markers(text)


def test_pivot_names_in_a_report(tmp_path):
    sales = make_table(
        customer=[f"c{row % 20}" for row in range(60)], item=["rarelabel"] * 3 + ["tea", "jam", "tea"] * 19
    )
    fit = node("kmeans", k=2)(data=node("pivot", column="item")(data=sales).data)
    save_model_text(fit.model, tmp_path)
    for outputs in ({"data": fit.data}, {"model": flowtool.load_model(tmp_path / "model.json")}):
        text = save_report_text(tmp_path, extension=".xlsx", **outputs)
        assert "item_(hidden 2)" in text and "item_tea" in text
        assert_no_markers(text)


@pytest.mark.parametrize(
    ("node_type", "params"),
    [("scatter-plot", {"x": "town=rarelabel"}), ("select-attributes", {}), ("distributions", {})],
)
def test_indicator_names_in_an_image(table, node_type, params, tmp_path):
    chart = node(node_type, **params)(data=node("nominal-to-binary")(data=table).data).chart
    texts = save_chart_texts(chart, tmp_path)
    assert "town=(hidden" in texts and "rarel" not in texts


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("town=New and town=New York", "town=(hidden 1) and town=New York"),
        ("town=Little Sno… > 0", "town=… > 0"),
        ("town=Lit…oring", "town=…"),
        ("tow…Snoring, income…", "tow…, income…"),
    ],
)
def test_elided_indicator_names(text, expected):
    names = {"town=New": "town=(hidden 1)", "town=New York": "town=New York", "town=Little Snoring": "town=(hidden 3)"}
    assert IndicatorMask(names).mask_text(text) == expected


@pytest.mark.parametrize(
    ("node_type", "params"),
    [("scatter-plot", {"x": "reading", "y": "x"}), ("scatter-matrix", {"columns": ["x", "reading"]})],
)
def test_numeric_id_as_an_axis_has_no_ticks(table, node_type, params, tmp_path):
    chart = node(node_type, **params)(data=node("edit-columns", roles={"reading": "id"})(data=table).data).chart
    texts = save_chart_texts(chart, tmp_path)
    assert "reading" in texts and "86,4" not in texts


def test_tree_image(table, tmp_path):
    result = node("decision-tree")(data=table)
    texts = save_chart_texts(TreeChart.from_model(result.model), tmp_path)
    assert "(hidden" in texts and "rarel" not in texts


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_ids_setting_names_typical_members_but_keeps_rare_labels_hidden(table, extension, tmp_path):
    text = save_report_text(tmp_path, True, extension, data=node("kmeans", k=3)(data=table).data)
    assert re.search(r"Typical: Secret\d+ \(row", text)
    assert not RARE_MARKER.search(text)


def test_model_that_clusters_an_id_needs_include_rows(table, tmp_path):
    model = node("kmeans", k=2, columns=["x", "email"])(data=table).model
    with pytest.raises(FlowtoolError, match='uses the id "email"'):
        model.save(tmp_path / "model.json")
    assert_no_markers(model.redact().format_report())


def test_model_that_clusters_a_copy_of_an_id_needs_include_rows(table, tmp_path):
    copied = node("formula", name="copy", expression="lower(customer_id)")(data=table).data
    with pytest.raises(FlowtoolError, match='uses the id "copy"'):
        node("kmeans", k=2)(data=copied).model.save(tmp_path / "model.json")


def test_outputs_of_a_learner(table, tmp_path):
    model = node("decision-tree")(data=table).model
    assert not ID_MARKER.search(save_model_text(model, tmp_path))
    scores = node("evaluate-predictions")(model=model, data=table).scores
    assert RARE_MARKER.search(scores.content)
    assert_no_markers(save_report_text(tmp_path, model=model, scores=scores, chart=scores.charts))


def test_model_without_the_labels_of_an_id_input_scores_without_warnings(table, tmp_path):
    result = node("kmeans", k=3)(data=node("formula", expression="len(email)")(data=table).data)
    save_model_text(result.model, tmp_path)
    prediction = flowtool.load_model(tmp_path / "model.json").predict(table)
    assert prediction.warnings == []
    assert prediction.table.cells("cluster").tolist() == result.data.cells("cluster").tolist()


@pytest.mark.parametrize("as_json", [False, True])
def test_cluster_command_with_ignored_columns(data_path, as_json, tmp_path, capsys):
    paths = {"save-model": tmp_path / "model.json", "save-report": tmp_path / "report.html"}
    try:
        cluster_file(data_path, {"k": 3}, {}, ["remark", "reading"], "outcome", paths, as_json, {})
    finally:
        set_setting_formatter(None)
    assert not ID_MARKER.search(paths["save-model"].read_text("utf-8"))
    assert_no_markers(capsys.readouterr().out + paths["save-report"].read_text("utf-8"))
    assert str(data_path.parent.name) not in "".join(path.read_text("utf-8") for path in paths.values())
