"""Contract tests for every registered node."""

import json
import subprocess
import sys

import pytest
import qtawesome

from flowtool import FlowtoolError, Table, node
from flowtool.charts import Chart, ScatterChart
from flowtool.cli.reference import describe_nodes
from flowtool.engine import Columns, Context, get_node_types, get_plugin_errors
from flowtool.model import ClusteringModel, Model
from flowtool.model.supervised.model import SupervisedModel
from tests.tables import to_approx_rows, to_rows

PARAMETRIZE_NODES = pytest.mark.parametrize("node_class", get_node_types().values(), ids=get_node_types())


def run_with_defaults(node_class, table, directory, customers, params=None):
    """Execute the node with default parameters, paths in `directory`, and `table` on every table input."""
    paths = {name: directory / f"out{file.extensions[0]}" for name, file in node_class.get_file_parameters().items()}
    if node_class.info.type in ("select-attributes", "pick-class-value"):
        params = {"class_column": "pep", **(params or {})}
    if node_class.info.category == "Learners":
        params = {"class_column": "pep" if node_class.supports_classification else "income", **(params or {})}
    if node_class.info.type == "rfm":
        params = {"amount": "income", **(params or {})}
        table = node("formula", name="date", expression='date("2024-01-01") + age')(table).data
    needs_tree = node_class.info.type == "dendrogram"
    clusterer = node("hierarchical") if needs_tree else node("kmeans", method="classic")
    values_by_type = {
        Table: table,
        Chart: ScatterChart.from_table(customers),
        **dict.fromkeys([Model, ClusteringModel], clusterer(data=customers).model),
    }
    if node_class.info.type in ("cross-validate", "evaluate-predictions", "learning-curve"):
        values_by_type[SupervisedModel] = node("naive-bayes", class_column="pep")(data=customers).model
    inputs = {
        name: [values_by_type[port.value_type]] if port.many else values_by_type[port.value_type]
        for name, port in node_class.inputs.items()
        if port.value_type in values_by_type and name != "pairs"
    }
    return node_class.create(paths | (params or {})).execute(Context(), inputs)


def test_all_plugins_load():
    assert get_plugin_errors() == []


@PARAMETRIZE_NODES
def test_node_declaration_is_valid(node_class, qapp):
    default = node_class.create({})
    assert node_class.get_description().endswith(".")
    assert not qtawesome.icon(f"mdi6.{node_class.info.icon}").isNull()
    assert node_class.create(json.loads(json.dumps(default.model_dump()))) == default
    assert isinstance(default.get_caption(), str)
    assert node_class.info.title in describe_nodes(node_class.info.type)
    with pytest.raises(FlowtoolError, match="no parameter"):
        node_class.create({"nonsense": 1})


@pytest.mark.parametrize(
    "name",
    [name for name, node_class in get_node_types().items() if "data" in {*node_class.inputs} & {*node_class.outputs}],
)
def test_output_is_independent_of_block_count(name, tmp_path, customers):
    node_class, params = get_node_types()[name], {"k_max": 4} if name == "choose-k" else {}
    single_block, three_blocks = (
        run_with_defaults(node_class, customers.split_into_blocks(count), tmp_path, customers, params).data
        for count in (1, 3)
    )
    assert single_block.schema == three_blocks.schema
    rows, expected_rows = to_rows(three_blocks), to_rows(single_block)
    assert rows == expected_rows or rows == to_approx_rows(expected_rows)  # approx is slow


# Unused with the inputs of `run_with_defaults`: a model supplies its own columns, there are no pairs, and compare needs
# more than one table.
UNUSED_PARAMETERS = {
    "incremental-kmeans.columns",
    "constrained-kmeans.id_column",
    "for-each.column",  # it has no body
    "compare.columns",
    "compare.class_column",
}
COLUMN_PARAMETERS = [
    (name, parameter)
    for name, node_class in get_node_types().items()
    for parameter in node_class.parameters.values()
    if isinstance(parameter.names, Columns) and parameter.is_applicable(node_class.create({}))
    if f"{name}.{parameter.name}" not in UNUSED_PARAMETERS
]


@pytest.mark.parametrize(("name", "parameter"), COLUMN_PARAMETERS, ids=[f"{n}.{p.name}" for n, p in COLUMN_PARAMETERS])
def test_missing_column_is_named_in_message(name, parameter, tmp_path, customers):
    params = {parameter.name: ["vanished"] if parameter.many else "vanished"}
    clustered = node("kmeans", method="classic")(data=customers).data
    try:
        messages = run_with_defaults(get_node_types()[name], clustered, tmp_path, customers, params).warnings
    except FlowtoolError as error:
        messages = [str(error)]
    assert "vanished" in " ".join(messages)


def test_importing_nodes_loads_no_heavy_library():
    script = "import sys, nodes; print(*{'numba', 'pyarrow', 'pandas', 'matplotlib', 'sklearn'} & sys.modules.keys())"
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert process.stdout.split() == []
