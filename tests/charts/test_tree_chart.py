import json

import numpy as np
import pytest

from flowtool import FlowtoolError, node
from flowtool.charts import render_chart_to_pixels, save_chart
from flowtool.charts.trees.layout import CARD_WIDTH, expand_to_depth
from tests.learn.trees.test_tree_learners import generate_table


@pytest.fixture(scope="module")
def table():
    return generate_table("label", 300)


@pytest.fixture(scope="module")
def result(table):
    scaled = node("normalize")(data=table).data
    return node("decision-tree", class_column="y")(data=scaled)


def test_thresholds_are_shown_in_original_units(table, result):
    unscaled = node("decision-tree", class_column="y")(data=table)
    chart, expected_chart = (node("tree-viewer")(data=fit.data).chart for fit in (result, unscaled))
    assert not np.allclose(chart.tree.thresholds, expected_chart.tree.thresholds)
    for index in range(chart.tree.node_count):
        assert chart.labeler.format_tooltip(index) == expected_chart.labeler.format_tooltip(index)


@pytest.mark.parametrize("is_labeled", [True, False])
def test_stored_selection_gives_the_rows_of_a_node(table, result, is_labeled):
    inputs = {"data": result.data} if is_labeled else {"data": table, "model": result.model}
    chart = node("tree-viewer")(**inputs).chart
    for index in 0, 1, chart.tree.node_count - 1:
        selection = json.loads(json.dumps(node("tree-viewer", selection=[chart.create_predicate(index)]).model_dump()))
        outputs = node("tree-viewer", **selection | {"depth": 1})(**inputs)
        assert len(outputs.selected) == chart.tree.weights[index]
        assert outputs.chart.selected_nodes == (index,)
        assert outputs.chart.layout.find_index(index) is not None


def test_cards_never_overlap():
    forest = node("random-forest", class_column="x", trees=2)(data=generate_table("number", 300)).model
    chart = node("tree-viewer", tree_number=2)(model=forest).chart
    assert chart.tree is forest.predictor.trees[1]
    assert len(chart.layout.nodes) < 30
    layout = chart.with_expanded_nodes(expand_to_depth(chart.tree, 1000)).layout
    assert len(layout.nodes) == chart.tree.node_count > 200
    assert np.diff(layout.xs)[np.diff(layout.ys) == 0].min() > CARD_WIDTH
    assert render_chart_to_pixels(chart.with_expanded_nodes(chart.tree.child_counts > 0), 400, 300).pixels.std() > 0
    with pytest.raises(FlowtoolError, match="no tree 3"):
        node("tree-viewer", tree_number=3)(model=forest)


def test_export_holds_the_text_of_the_nodes(result, tmp_path):
    chart = node("tree-viewer", depth=1)(model=result.model).chart
    save_chart(chart, tmp_path / "tree.svg", chart.export_size)
    assert "300 rows" in (tmp_path / "tree.svg").read_text(encoding="utf-8")


def test_model_without_trees_is_refused(table):
    with pytest.raises(FlowtoolError, match="no tree to show"):
        node("tree-viewer")(data=node("zero-r", class_column="y")(data=table).data)
