"""Association rules against Weka's Apriori and mlxtend's FP-growth, and attribute selection on a wide table.

Set SUPERMARKET_ARFF to Weka's sample file supermarket.arff for the comparison with Weka.
"""

import os

import numpy as np
import pandas as pd
from mlxtend.frequent_patterns import association_rules, fpgrowth

import flowtool
from flowtool import Table, node
from flowtool.data import Column, ColumnType, Role
from tests.benchmarks.timing import measure_runners, print_header, print_row
from tests.benchmarks.weka import HAS_WEKA, run_java

APRIORI_STATEMENTS = """
var data = new weka.core.Instances(new java.io.FileReader(args[0]));
var apriori = new weka.associations.Apriori();
double best = 1e9;
for (int round = 0; round < 3; round++) {
    long start = System.nanoTime();
    apriori.buildAssociations(data);
    best = Math.min(best, (System.nanoTime() - start) / 1e9);
}
System.out.println(best + "\\n" + apriori);
"""


def generate_baskets(basket_count=100_000, item_count=1000):
    """Return a boolean matrix [basket, item] with about ten items in a basket: skewed noise and 200 bundles."""
    generator = np.random.default_rng(0)
    matrix, popularity = np.zeros((basket_count, item_count), bool), 1 / np.arange(10, item_count + 10)
    items = generator.choice(item_count, 7 * basket_count, p=popularity / popularity.sum())
    matrix[generator.integers(basket_count, size=len(items)), items] = True
    for _ in range(200):
        bundle = generator.choice(item_count, generator.integers(2, 6), replace=False)
        baskets = generator.choice(basket_count, int(basket_count * generator.uniform(0.002, 0.012)), replace=False)
        matrix[np.ix_(baskets, bundle)] |= generator.random((len(baskets), len(bundle))) < 0.8
    return matrix[matrix.any(axis=1)]


def compare_with_weka(path):
    table, miner = flowtool.load(path), node("association-rules", weka_options="")
    times, results = measure_runners(flowtool=lambda: miner(data=table))
    seconds, _, text = run_java(APRIORI_STATEMENTS, path).partition("\n")
    assert results["flowtool"].chart.text() == text.strip()
    ratio = float(seconds) / times["flowtool"]
    print_row("supermarket.arff, Weka's defaults", times["flowtool"], "Weka's Apriori", float(seconds), ratio)


def compare_with_mlxtend(min_support=0.002, min_confidence=0.5):
    matrix = generate_baskets()
    frame, (baskets, items) = pd.DataFrame(matrix), np.nonzero(matrix)
    item_column = Column("item", ColumnType.NOMINAL, tuple(map(str, range(matrix.shape[1]))))
    table = Table.from_columns(
        [Column("invoice", ColumnType.NUMERIC), item_column], [baskets.astype(float), items.astype(np.int32)]
    )
    thresholds = {"min_support": min_support, "min_confidence": min_confidence}
    miner = node("association-rules", **thresholds, pruning="none", max_items=None, max_rules=100_000)
    times, results = measure_runners(same=lambda: miner(data=table), default=lambda: node("association-rules")(table))
    peer_times, peer_results = measure_runners(
        1, warm_up=False, rules=lambda: association_rules(fpgrowth(frame, min_support), min_threshold=min_confidence)
    )
    # mlxtend divides supports, so rounding can drop a rule whose confidence equals the minimum.
    confidences = results["same"].data.cells("confidence")
    assert (confidences > min_confidence).sum() <= len(peer_results["rules"]) <= len(confidences)
    label, seconds = f"100,000 baskets, {len(confidences):,} rules", peer_times["rules"]
    print_row(label, times["same"], "mlxtend's FP-growth", seconds, seconds / times["same"])
    print_row("100,000 baskets, the defaults", times["default"], "", "", "")


def measure_attribute_selection(row_count=2000, column_count=2000):
    generator = np.random.default_rng(0)
    values, classes = generator.normal(size=(column_count, row_count)), generator.integers(2, size=row_count)
    values[:20] += 0.5 * classes
    columns = [Column(f"x{index}", ColumnType.NUMERIC) for index in range(column_count)]
    class_column = Column("class", ColumnType.NOMINAL, ("a", "b"), Role.CLASS)
    table = Table.from_columns([*columns, class_column], [*values, classes.astype(np.int32)])
    for method in "info-gain", "correlation", "cfs":
        times, _ = measure_runners(2, run=lambda method=method: node("select-attributes", method=method)(data=table))
        print_row(f"Select Attributes, {method}, {table.shape_text}", times["run"], "", "", "")


def main():
    print_header("Work", "flowtool, s", "Peer", "Peer, s", "Ratio")
    if HAS_WEKA and "SUPERMARKET_ARFF" in os.environ:
        compare_with_weka(os.environ["SUPERMARKET_ARFF"])
    compare_with_mlxtend()
    measure_attribute_selection()
