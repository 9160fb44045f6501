import itertools
import random

import pytest

from flowtool import Flow, node
from flowtool.engine import Link, compute_layout, get_node_types, graph_edits
from flowtool.engine.layout import NODE_SPACING
from flowtool.engine.node_search import search_nodes
from tests.flows import build_flow


@pytest.mark.parametrize(
    ("after", "added_type", "expected_sources"),
    [
        ("k", "save-data", {"k.data"}),
        ("k", "save-model", {"k.model"}),
        ("k", "save-report", {"k.data"}),
        ("k", "text-viewer", {"k.model"}),
        ("k", "apply-model", {"k.model"}),
        ("k", "evaluate", {"k.data"}),
        ("k", "join", {"k.data"}),
        ("plot", "save-data", {"k.data"}),
        ("plot", "save-model", {"k.model"}),
        ("plot", "save-chart", {"plot.chart"}),
        ("plot", "save-report", {"plot.chart", "k.data"}),
        ("new", "apply-model", {"new.data", "k.model"}),
        ("load", "save-chart", set()),
    ],
)
def test_added_node_is_auto_linked(after, added_type, expected_sources):
    flow = build_flow(
        "load k", "k plot", load="arff-loader", k="kmeans", plot="scatter-plot", new="csv-loader", it=added_type
    )
    assert {
        f"{link.source}.{link.output}"
        for link in graph_edits.link_to_upstream_node(flow, "it", after).get_incoming_links("it")
    } == expected_sources


def test_insert_preserves_link_order_and_shifts_nodes():
    flow = build_flow("a all", "b all", a="arff-loader", all="append", b="csv-loader", it="normalize")
    flow = graph_edits.insert_into_link(flow.with_positions({"it": (100, 0)}), "it", flow.links[0])
    assert [link.source for link in flow.get_incoming_links("all")] == ["it", "b"]
    assert [flow.nodes[name].position[0] for name in ("a", "it", "all")] == [0, NODE_SPACING[0], 2 * NODE_SPACING[0]]
    assert graph_edits.find_insertion_ports(flow, node("scatter-plot"), flow.links[0]) is None


def test_paste_preserves_links_titles_and_bypasses(example_path):
    flow = Flow.load(example_path).with_title("fill", "Gaps").with_bypass("fill")
    pasted_flow, ids = graph_edits.paste_subflow(
        flow, graph_edits.extract_subflow(flow, ["fill", "kmeans"], [0]), (0, 500)
    )
    assert ids == {"fill": "fill-2", "kmeans": "kmeans-2"}
    assert pasted_flow.links[len(flow.links) :] == (Link("fill-2", "data", "kmeans-2", "data"),)
    assert (pasted_flow.get_title("fill-2"), pasted_flow.bypassed, pasted_flow.notes[-1].text) == (
        "Gaps",
        {"fill", "fill-2"},
        flow.notes[0].text,
    )


@pytest.mark.parametrize("seed", range(5))
def test_auto_layout_is_left_to_right_without_overlaps(seed):
    rng, names = random.Random(seed), [f"n{number}" for number in range(40)]
    links = [f"{rng.choice(names[:index])} {names[index]}" for index in range(3, 40) for _ in range(rng.randint(0, 2))]
    flow = build_flow(*links, **dict.fromkeys(names, "append"))
    positions = compute_layout(flow)
    assert all(positions[link.source][0] < positions[link.target][0] for link in flow.links)
    assert all(
        a[0] != b[0] or abs(a[1] - b[1]) >= NODE_SPACING[1] - 1
        for a, b in itertools.combinations(positions.values(), 2)
    )


def test_auto_layout_aligns_chain_and_centers_branches(example_path):
    positions = compute_layout(Flow.load(example_path))
    leaf_y = [positions[name][1] for name in ("table", "scatter", "save", "report")]
    assert positions["load"][1] == positions["fill"][1] == positions["kmeans"][1] == sum(leaf_y) / 4
    assert leaf_y == sorted(leaf_y)


@pytest.mark.parametrize(
    ("query", "expected_type"),
    [
        ("kmeans", "kmeans"),
        ("k means", "kmeans"),
        ("kmaens", "kmeans"),
        ("SimpleKMeans", "kmeans"),
        ("weka.clusterers.SimpleKMeans -N 5", "kmeans"),
        ("ReplaceMissingValues", "replace-missing"),
        ("missing", "replace-missing"),
        ("normalise", "normalize"),
        ("standardise", "standardize"),
        ("heirarchical", "hierarchical"),
        ("em", "em"),
        ("scater", "scatter-plot"),
        ("csv", "csv-loader"),
        ("CSVSaver", "save-data"),
        ("sa mo", "save-model"),
    ],
)
def test_node_search_matches_typos_and_aliases(query, expected_type):
    assert search_nodes(query, get_node_types().values())[0].node_class.info.type == expected_type


def test_node_search_returns_nothing_for_unmatched_query():
    assert search_nodes("qzxwv", get_node_types().values()) == []


def test_node_search_ranks_title_above_alias():
    assert search_nodes("report", get_node_types().values())[0].node_class.info.type == "save-report"


def test_added_learner_joins_its_siblings_comparison():
    flow = build_flow(
        "load tree",
        "tree.model scores.model",
        load="csv-loader",
        tree=node("decision-tree", class_column="churn"),
        scores="cross-validate",
        added="naive-bayes",
    )
    linked = graph_edits.link_to_upstream_node(flow, "added", "tree")
    assert linked["added"].class_column == "churn"
    assert linked.links[2:] == (Link("load", "data", "added", "data"), Link("added", "model", "scores", "model"))


def test_added_learner_inherits_the_class_column_of_an_upstream_filter():
    flow = build_flow(
        "load select",
        "select.data scale",
        load="csv-loader",
        select=node("select-attributes", class_column="churn"),
        scale="normalize",
        added="naive-bayes",
    )
    assert graph_edits.link_to_upstream_node(flow, "added", "scale")["added"].class_column == "churn"
