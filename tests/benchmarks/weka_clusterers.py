"""Canopy, Cobweb, the density wrapper, the queue linkages and EM's cross-validation against Weka, on equal options."""

import tempfile
from functools import partial
from pathlib import Path

from flowtool import io, node
from flowtool.engine import Context
from flowtool.exchange import WEKA_CLUSTERERS
from tests.benchmarks.timing import measure_runners, print_header, print_row
from tests.benchmarks.weka import HAS_WEKA, run_java

CASES = [
    ("canopy", "", 100_000),
    ("kmeans", "-init 2 -N 5", 20_000),
    ("cobweb", "", 1500),
    ("density-wrapper", "-W weka.clusterers.SimpleKMeans -- -N 5", 20_000),
    ("hierarchical", "-N 5 -L WARD", 700),
    ("hierarchical", "-N 5 -L CENTROID", 700),
    ("hierarchical", "-N 5 -L MEAN", 700),
    ("hierarchical", "-N 5 -L ADJCOMPLETE", 150),
    ("em", "-N -1", 300),
]
# The second of two rounds is reported, so that the JVM is warm.
FIT_AND_ASSIGN = """
for (int i = 0; i < args.length; i += 3) {
    var data = new weka.core.Instances(new java.io.BufferedReader(new java.io.FileReader(args[i])));
    long start = 0;
    for (int round = 0; round < 2; round++) {
        start = System.nanoTime();
        var options = weka.core.Utils.splitOptions(args[i + 2]);
        var model = weka.clusterers.AbstractClusterer.forName("weka.clusterers." + args[i + 1], options);
        model.buildClusterer(data);
        for (var row : data) model.clusterInstance(row);
    }
    System.out.println((System.nanoTime() - start) / 1e9);
}
"""


def generate_table(row_count):
    table = node("generate-data", kind="customers", rows=row_count)().data
    return node("remove-columns", columns=["id"])(table).data


def main():
    tables, weka_seconds = [generate_table(row_count) for *_, row_count in CASES], [float("nan")] * len(CASES)
    if HAS_WEKA:
        with tempfile.TemporaryDirectory() as directory:
            arguments = []
            for index, ((node_type, options, _), table) in enumerate(zip(CASES, tables, strict=True)):
                io.save(table, path := Path(directory, f"{index}.arff"))
                arguments += [path, WEKA_CLUSTERERS[node_type], options]
            weka_seconds = list(map(float, run_java(FIT_AND_ASSIGN, *arguments).split()))
    print_header("Fit and assign", "Rows", "flowtool, s", "Weka, s", "Ratio")
    for (node_type, options, row_count), table, theirs in zip(CASES, tables, weka_seconds, strict=True):
        clusterer = node(node_type, weka_options=options)
        ours = measure_runners(1, ours=partial(clusterer.execute, Context(), {"data": table}))[0]["ours"]
        print_row(f"{WEKA_CLUSTERERS[node_type]} {options}", f"{row_count:,}", ours, theirs, theirs / ours)
