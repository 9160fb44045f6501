"""Every node on every edge-case table gives a valid result or an error listed in EXPECTED_ERRORS."""

import csv
import re
from functools import cache

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import flowtool
from flowtool import FlowtoolError, Table, charts, node, prep, report
from flowtool.data import Column, ColumnType
from flowtool.engine import Context, get_node_types
from flowtool.expression import quote_column_name
from flowtool.model import ClusteringModel, Model
from tests.nodes.edge_case_tables import EDGE_CASES, get_edge_case_table, make_baseline_table
from tests.tables import make_table, to_rows

CLUSTERER_NODES = {
    name
    for name, node_class in get_node_types().items()
    if "model" in node_class.outputs and "data" in node_class.inputs
}
LEARNER_NODES = {name for name, node_class in get_node_types().items() if node_class.info.category == "Learners"}
CLUSTERER_NODES -= {"dendrogram", *LEARNER_NODES}
EVALUATOR_NODES = {"evaluate", "stability", "compare", "silhouette-plot"}
PREDICTION_EVALUATORS = {"cross-validate", "evaluate-predictions", "performance-curves"}
STATISTICS_FILTERS = {"replace-missing", "normalize", "standardize", "discretize", "pca", "association-rules"}

_IDENTICAL_ROW_ERRORS = [
    ({"remove-useless"}, "Every column is constant|at least 2 rows"),
    ({"pca", "select-attributes"}, "All selected columns are constant|at least two different values"),
    ({"pick-class-value"}, "has no categories"),
    ({"decision-boundary"}, "two different numeric columns|No row has a value"),
    ({"choose-k"}, "too few different rows"),
    (LEARNER_NODES, "at least two classes|is empty|No row"),
    ({"silhouette-plot", "stability"}, "one cluster"),
]
EXPECTED_ERRORS = {
    "no rows": [
        (CLUSTERER_NODES, "no rows"),
        ({*LEARNER_NODES, "rfm"}, "No row"),
        ({"association-rules"}, "no rows"),
        (EVALUATOR_NODES | {"segment-profile", "decision-boundary"}, "(?i)no row"),
        *_IDENTICAL_ROW_ERRORS[:2],
    ],
    "one row": [*_IDENTICAL_ROW_ERRORS, ({"hdbscan", "stability"}, r"at least \d rows")],
    "one column": [
        (LEARNER_NODES, "no column to predict from|holds numbers"),
        ({"remove-columns"}, "every column"),
        ({"decision-boundary"}, "two different numeric columns"),
        ({"pick-class-value"}, "has no categories"),
        ({"pivot"}, "Choose different columns"),
        ({"select-attributes"}, "needs a few classes"),
    ],
    "all missing": [
        *_IDENTICAL_ROW_ERRORS,
        (CLUSTERER_NODES, "empty|missing"),
        (["apply-model"], "is empty in"),
        (["rfm"], "No customer"),
    ],
    "constants": _IDENTICAL_ROW_ERRORS,
    "infinities": [(CLUSTERER_NODES | LEARNER_NODES | STATISTICS_FILTERS, 'Column "x" has an infinite value in row 1')],
    "many labels": [
        (LEARNER_NODES, "but the limit is"),
        ({"nominal-to-binary", "select-attributes"}, '"c" has 100,000 (categories|different values)'),
    ],
    "wide": [
        ({"grid"}, "600 columns.* the limit is"),
        ({"linear-regression"}, "but the limit is"),
        ({"association-rules"}, "too many frequent itemsets"),
    ],
}
"""For each edge case, the nodes that may reject it and the pattern that their message must match."""


@pytest.fixture(scope="module", autouse=True)
def _single_blas_thread():
    with threadpool_limits(1, "blas"):
        yield


def make_params(name, table, directory):
    """Return parameters that give node `name` work to do with few iterations."""
    first = table.schema[0].name
    files = {
        key: directory / f"out{file.extensions[0]}"
        for key, file in get_node_types()[name].get_file_parameters().items()
    }
    if name in LEARNER_NODES:
        class_type = "nominal" if get_node_types()[name].supports_classification else "numeric"
        class_column = (table.schema.pick(None, [class_type]) or table.schema)[-1]
        return {"class_column": class_column.name} | ({"max_epochs": 5} if name == "neural-network" else {})
    return files | {
        "remove-columns": {"columns": [first]},
        "edit-columns": {"types": {first: "nominal"}},
        "formula": {"expression": f"{quote_column_name(first)} & count({quote_column_name(first)})"},
        "filter-rows": {"conditions": [{"column": first, "operator": "present"}]},
        "group-by": {"by": [first], "aggregates": [{"function": "mode", "column": table.schema[-1].name}]},
        "select-attributes": {"class_column": (table.schema.pick(None, ["nominal"]) or table.schema)[-1].name},
        "pick-class-value": {
            "class_column": (table.schema.pick(None, ["nominal"]) or table.schema)[-1].name,
            "label": "last",
        },
        "pivot": {"by": [first], "column": table.schema[-1].name},
        "migration": {"id_column": "customer"},
        "rfm": {
            "customer": table.schema[-1].name,
            "date": "day",
            "amount": (table.schema.pick(None, ["numeric"]) or table.schema)[0].name,
        },
        "save-sql": {"table": "t"},
        "choose-k": {"k_max": 3},
        "stability": {"runs": 2},
        "scatter-matrix": {"columns": table.schema.names[:2]},
    }.get(name, {})


@cache
def cluster_edge_case(case, method):
    """Return the labeled table and its model, which is fitted on the baseline table if `case` is rejected."""
    table = get_edge_case_table(case)
    clusterer = node(method, k=3, columns=["y", "c"] if case == "infinities" else None)
    try:
        result = clusterer.execute(Context(), {"data": table})
        return result.data, result.model
    except FlowtoolError:
        model = clusterer(data=make_baseline_table()).model
        apply_model = node("apply-model", allow_mismatch=True)
        return apply_model.execute(Context(), {"model": model, "data": table}).data, model


def fit_edge_case_tree(table):
    """Return a tree of `table`, or of the baseline table if the learner rejects `table`."""
    try:
        return node("decision-tree", **make_params("decision-tree", table, None)).fit_model(Context(), table)
    except FlowtoolError:
        return fit_edge_case_tree(make_baseline_table())


def make_inputs(name, case):
    node_class, table = get_node_types()[name], get_edge_case_table(case)
    if name == "compare":
        return {"data": [cluster_edge_case(case, method)[0] for method in ("kmeans", "hierarchical")]}
    if name == "learning-curve":
        return {"model": fit_edge_case_tree(table.apply(prep.DropColumnsStep(tuple(table.schema.names[20:]))))}
    if name == "tree-viewer":
        return {"model": fit_edge_case_tree(table)}
    data, model = cluster_edge_case(case, "hierarchical" if name == "dendrogram" else "kmeans")
    if name == "migration":
        return dict.fromkeys(
            node_class.inputs,
            data.with_column(Column("customer", ColumnType.NUMERIC), [np.arange(len(data), dtype=float)]),
        )
    if name == "rfm":
        return {
            "data": table.with_column(
                Column("day", ColumnType.DATE), [np.arange(len(table)).astype("M8[D]").astype("M8[ms]")]
            )
        }
    reads_clusters = name not in CLUSTERER_NODES and node_class.info.category in ("Evaluators", "Visualizers", "Savers")
    values_by_type = {object: table, Table: data if reads_clusters else table, Model: model, ClusteringModel: model}
    ports = [port for port in node_class.inputs.values() if port.required] or [node_class.inputs["data"]]
    return {
        port.name: [values_by_type[port.value_type]] if port.many else values_by_type[port.value_type] for port in ports
    }


def check_table(table):
    for column in table.schema:
        values = table.cells(column.name)
        assert len(values) == len(table)
        if column.type == "nominal":
            assert ((values >= -1) & (values < len(column.labels))).all()


def check_clustering(table, result):
    codes, model = result.data.cells("cluster"), result.model
    assert np.array_equal(result.data.row_ids, table.row_ids)
    assert np.isfinite(model.sse)
    sizes = np.bincount(codes, table.weights, len(model.sizes))
    assert list(model.sizes) == pytest.approx(sizes[: len(model.sizes)])


# The chart saver and the loaders are tested below, and the evaluators of predictions in tests/evaluation.
@pytest.mark.parametrize(
    "name",
    [
        name
        for name, node_class in get_node_types().items()
        if {*node_class.inputs} - {"chart"} and name not in PREDICTION_EVALUATORS
    ],
)
@pytest.mark.parametrize("case", EDGE_CASES)
def test_node_gives_valid_result_or_expected_error(case, name, tmp_path):
    node_class, table = get_node_types()[name], get_edge_case_table(case)
    try:
        result = node_class.create(make_params(name, table, tmp_path)).execute(Context(), make_inputs(name, case))
    except FlowtoolError as error:
        patterns = [pattern for names, pattern in EXPECTED_ERRORS.get(case, []) if name in names]
        assert any(re.search(pattern, str(error)) for pattern in patterns), error
        return
    messages = [*result.notes, *result.warnings]
    for port in node_class.outputs.values():
        output = result.outputs[port.name]
        assert isinstance(output, port.value_type)
        messages.append(report.as_text(output) or "")
        if isinstance(output, Table):
            check_table(output)
        if isinstance(output, charts.Chart) and name != "hierarchical":  # the dendrogram node draws that one
            pixels = charts.render_chart_to_pixels(output, 500, 320).pixels
            assert pixels.min() < pixels.max()
    assert not re.search(r"\bnan\b", " ".join(messages))
    if name in CLUSTERER_NODES:
        check_clustering(table, result)
    if node_class.is_saver():
        assert [file.stat().st_size > 0 for file in tmp_path.iterdir()] == [True]


@pytest.mark.parametrize(
    ("loader", "extension"), [("arff", "arff"), ("csv", "csv"), ("excel", "xlsx"), ("parquet", "parquet")]
)
@pytest.mark.parametrize("case", EDGE_CASES)
def test_loaders_read_saved_table(case, loader, extension, tmp_path):
    table, path = get_edge_case_table(case), tmp_path / f"table.{extension}"
    flowtool.save(table, path)
    loaded = node(f"{loader}-loader", path=path).execute(Context(), {}).data
    assert len(loaded.schema) == len(table.schema)
    assert len(loaded) == len(table)
    for saved, read in zip(table.schema, loaded.schema, strict=True):
        if saved.type == read.type == "numeric":
            assert np.array_equal(loaded.cells(read.name), table.cells(saved.name), equal_nan=True)


@pytest.mark.parametrize("case", EDGE_CASES)
def test_saved_model_predicts_same_labels(case, tmp_path):
    model, path = cluster_edge_case(case, "kmeans")[1], tmp_path / "model.json"
    model.save(path)
    loaded = node("model-loader", path=path)().model
    before, after = (
        node("apply-model", allow_mismatch=True).execute(Context(), {"model": m, "data": get_edge_case_table(case)})
        for m in (model, loaded)
    )
    assert np.array_equal(after.data.cells("cluster"), before.data.cells("cluster"))


# The first test covers raster output. Vector formats use other matplotlib backends.
@pytest.mark.parametrize(("extension", "trailer"), [("svg", b"</svg>"), ("pdf", b"%%EOF")])
@pytest.mark.parametrize("case", EDGE_CASES)
def test_chart_saves_in_vector_formats(case, extension, trailer, tmp_path):
    chart = node("scatter-plot").execute(Context(), make_inputs("scatter-plot", case)).outputs["chart"]
    node("save-chart", path=tmp_path / f"chart.{extension}").execute(Context(), {"chart": chart})
    assert (tmp_path / f"chart.{extension}").read_bytes().rstrip().endswith(trailer)


# exceeds the data-grid size limit
@pytest.mark.parametrize("case", [case for case in EDGE_CASES if case != "wide"])
def test_data_grid_parses_like_csv_loader(case, tmp_path):
    flowtool.save(get_edge_case_table(case), path := tmp_path / "table.csv")
    with path.open(encoding="utf-8-sig", newline="") as file:
        pasted = node("data-grid", rows=list(csv.reader(file))).execute(Context(), {}).data
    loaded = node("csv-loader", path=path).execute(Context(), {}).data
    assert (list(pasted.schema), to_rows(pasted)) == (list(loaded.schema), to_rows(loaded))


def test_pca_refuses_more_columns_than_its_limit():
    table = make_table(**{f"x{number}": [0, number + 1] for number in range(3001)})
    with pytest.raises(FlowtoolError, match=r"3,001 columns.* the limit is"):
        node("pca")(data=table)
