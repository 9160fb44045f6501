"""Conversion of Weka option strings to node parameters."""

import json

import pytest

import flowtool
from flowtool import FlowtoolError, node
from flowtool.exchange import translate_weka_option_string
from tests.tables import make_table

FULL_COMMAND = (
    "weka.clusterers.SimpleKMeans -init 0 -max-candidates 100 -periodic-pruning 10000 -min-density 2.0 -t1 -1.25 "
    '-t2 -1.0 -N 5 -A "weka.core.EuclideanDistance -R first-last" -I 500 -num-slots 1 -S 10'
)


@pytest.mark.parametrize(
    "text", ["-N 5 -S 10", " -N  5\n", FULL_COMMAND, f"Scheme: {FULL_COMMAND}", "SimpleKMeans-N 5"]
)
def test_options_reproduce_weka_clusters(shared_directory, text):
    expected = json.loads((shared_directory / "weka/cases/kmeans-bank-k5.json").read_text())["expected"]
    result = node("kmeans", **translate_weka_option_string(text, "kmeans"))(
        data=flowtool.load(shared_directory / "weka/data/bank-data.arff")
    )
    assert result.data.cells("cluster").tolist() == expected["assignments"]


@pytest.mark.parametrize(
    ("node_type", "text", "expected"),
    [
        ("kmeans", "", {"k": 2, "seed": 10, "method": "classic", "start": "random", "replace_missing": True}),
        ("kmeans", "-init 1 -M -I 7 -S -3", {"start": "kmeans++", "replace_missing": False, "max_iterations": 7}),
        ("kmeans", '-A "weka.core.ManhattanDistance -D"', {"distance": "manhattan", "scale": "none"}),
        ("farthest-first", "-N 4", {"k": 4, "seed": 1}),
        ("em", "-N 3 -M 0.01 -K 2 -max -1", {"k": 3, "seed": 100, "min_deviation": 0.01, "kmeans_runs": 2}),
        ("hierarchical", "-N 3 -L AVERAGE -P", {"k": 3, "link": "average", "replace_missing": False}),
    ],
)
def test_options_map_to_node_parameters(node_type, text, expected):
    assert (
        node(node_type, **translate_weka_option_string(text, node_type)).model_dump(include=set(expected)) == expected
    )


def test_column_ranges_index_input_columns():
    table, text = (
        make_table(a=[1, 2], b=[3, 5], c=[0, 9], d=["x", "y"]),
        '-A "weka.core.EuclideanDistance -R 2,last -V"',
    )
    assert translate_weka_option_string(text, "kmeans", table.schema)["columns"] == ["a", "c"]
    assert node("kmeans", **translate_weka_option_string(text, "kmeans"))(data=table).model.columns == ["a", "c"]


@pytest.mark.parametrize(
    ("node_type", "text", "message"),
    [
        ("kmeans", "-N 3 -C", '"-C" of SimpleKMeans'),
        ("kmeans", "-init 4", '"-init 4"'),
        ("kmeans", "-N five", "needs a whole number"),
        ("kmeans", "-N", "needs a value"),
        ("kmeans", '-A "weka.core', "do not close"),
        ("kmeans", '-A "weka.core.EuclideanDistance -R 0-x"', "needs columns"),
        ("kmeans", "weka.clusterers.EM -N 3", "takes the options of SimpleKMeans"),
        ("density-wrapper", "-W weka.clusterers.XMeans", 'not "XMeans"'),
        ("density-wrapper", "-W weka.clusterers.EM -- -Z", '"-Z" of EM'),
        ("hierarchical", "-L NEIGHBOR_JOINING", '"-L NEIGHBOR_JOINING"'),
        ("dbscan", "", "Only these nodes"),
    ],
)
def test_unsupported_option_raises_error(node_type, text, message):
    with pytest.raises(FlowtoolError, match=message):
        translate_weka_option_string(text, node_type)
