"""For each node type, a flow that runs it on a file from `customer_files`."""

import csv
import itertools
from functools import cache

import flowtool
from flowtool import node
from flowtool.engine import Context, get_node_types
from flowtool.engine.subflow_edits import collapse_nodes
from tests.benchmarks.customer_files import write_customer_file
from tests.benchmarks.workloads import NODE_PARAMS
from tests.flows import build_flow

GRID_CELL_COUNT = 25_000
PREREQUISITES = {"tree-viewer": "decision-tree"}
"""Upstream nodes have no timeout, so each key is skipped unless its value has finished."""
BOUNDARY_NODE_TYPES = "subflow-input", "subflow-output"
"""These run only inside `subflow` and `for-each`."""

PARAMS = NODE_PARAMS | {
    "pivot": {"by": ["branch"], "column": "region", "value": "income"},
    "rfm": {"customer": "branch", "date": "joined", "amount": "income"},
    "linear-regression": {"class_column": "income"},
    "select-attributes": {"class_column": "response"},
    "pick-class-value": {"class_column": "response"},
    "migration": {"id_column": "id"},
}
UPSTREAM_NODES = {
    "scaled": node("standardize"),
    "clusters": node("kmeans", k=5),
    "other_clusters": node("kmeans", k=4, method="classic"),
    "hierarchy": node("hierarchical", k=5, columns=["age", "income"]),  # on all columns it takes quadratic time
    "bayes": node("naive-bayes", class_column="response"),
    "tree": node("decision-tree", class_column="response"),
    "plot": node("scatter-plot"),
}
"""Each of these reads the loader's table."""

LINKS = {
    "apply-filters": ["load.data data", "scaled.data train"],
    "append": ["load.data data", "scaled.data data"],
    "join": ["load.data left", "load.data right"],
    "density-wrapper": ["clusters.data data"],
    "apply-model": ["load.data data", "clusters.model model"],
    "choose-k": ["load.data data"],
    "kmeans-steps": ["load.data data"],
    "compare": ["clusters.data data", "other_clusters.data data"],
    "migration": ["clusters.data before", "other_clusters.data after"],
    "cross-validate": ["bayes.model model"],
    "learning-curve": ["bayes.model model"],
    "evaluate-predictions": ["bayes.data data"],
    "performance-curves": ["scores.scores scores"],
    "dendrogram": ["hierarchy.data data"],
    "tree-viewer": ["tree.data data"],
    "decision-boundary": ["load.data data", "bayes.model model"],
    "save-model": ["clusters.model model"],
    "save-chart": ["plot.chart chart"],
    "save-text": ["clusters.model model"],
}
"""The source and the input port of each link into a node, where its category's default does not apply."""


def list_node_types():
    return [name for name in get_node_types() if name not in BOUNDARY_NODE_TYPES]


class NodeFlows:
    """Builds the flows for one file. Each node's id is its type, and inputs are computed when first needed."""

    def __init__(self, directory, shape, row_count):
        self.directory, self.row_count = directory, row_count
        write_customer_file(csv_path := directory / "in.csv", shape, row_count)
        upstream_links = [*(f"load {node_id}" for node_id in UPSTREAM_NODES), "bayes scores"]
        loader = node("csv-loader", path=csv_path)
        self.upstream = build_flow(*upstream_links, load=loader, **UPSTREAM_NODES, scores="evaluate-predictions")
        self.get_outputs, self._output_numbers = cache(self._compute_outputs), itertools.count()

    def _compute_outputs(self, node_id):
        return self.upstream[node_id].execute(Context(), self.collect_inputs(self.upstream, node_id)).outputs

    def collect_inputs(self, flow, node_id):
        inputs = {}
        for link in flow.links:
            if link.target == node_id:
                value = self.get_outputs(link.source)[link.output]
                is_list = flow[node_id].get_input_ports()[link.input].many
                inputs[link.input] = [*inputs.get(link.input, ()), value] if is_list else value
        return inputs

    def _prepare_input_file(self, extension):
        if not (path := self.directory / f"in{extension}").exists():
            if extension == ".json":
                self.get_outputs("clusters")["model"].save(path)
            elif extension == ".sqlite":
                saver = node("save-sql", connection=str(path), table="customers")
                saver.execute(Context(), {"data": self.get_outputs("load")["data"]})
            else:
                flowtool.save(self.get_outputs("load")["data"], path)
        return path

    def _create_node(self, node_type):
        node_class, params = get_node_types()[node_type], dict(PARAMS.get(node_type, {}))
        for name, file in node_class.get_file_parameters().items():
            extension = file.extensions[0]
            output_path = self.directory / f"out{next(self._output_numbers)}{extension}"
            params[name] = str(output_path if file.written else self._prepare_input_file(extension))
        if node_class.info.category == "Learners":
            params.setdefault("class_column", "response")
        if node_type in ("sql-loader", "save-sql"):
            params["table"] = "customers"
        if node_type == "generate-data":
            params["rows"] = self.row_count
        if node_type == "data-grid":
            with (self.directory / "in.csv").open(encoding="utf-8", newline="") as file:
                header = next(rows := csv.reader(file))
                params["rows"] = [header, *itertools.islice(rows, GRID_CELL_COUNT // len(header) - 1)]
        return node_class.create(params)

    def build_flow(self, node_types):
        """Return a flow of `node_types` and the upstream nodes that they need."""
        nodes, links = {}, []
        for node_type in node_types:
            category = get_node_types()[node_type].info.category
            if category == "Sub-flows":
                nodes[f"{node_type}-body"] = node("kmeans", method="classic")
                links.append(f"load {node_type}-body")
                continue
            nodes[node_type] = self._create_node(node_type)
            source = "clusters" if category in ("Evaluators", "Visualizers", "Savers") else "load"
            for link in LINKS.get(node_type, [] if category == "Loaders" else [f"{source}.data data"]):
                links.append(link.replace(" ", f" {node_type}."))
        for link in reversed(self.upstream.links):
            if any(text.startswith((f"{link.target}.", f"{link.target} ")) for text in links):
                links.append(f"{link.source} {link.target}")
        source_ids = dict.fromkeys(link.split()[0].split(".")[0] for link in reversed(links))
        flow = build_flow(*links, **{node_id: self.upstream[node_id] for node_id in source_ids}, **nodes)
        for node_type in node_types:
            if f"{node_type}-body" in nodes:
                flow = collapse_nodes(flow, [f"{node_type}-body"], node_type=node_type)[0]
        return flow.with_params("for-each", {"column": "region"}) if "for-each" in node_types else flow
