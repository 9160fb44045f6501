"""Segment profiling against pandas and scikit-learn code that computes the same statistics."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier

from flowtool import Table, node
from flowtool.datasets import generate_bank_customers
from flowtool.model.profile import Profile, why
from tests.benchmarks.timing import measure_runners, print_header, print_row


def compute_baseline_profile(frame, tree_per_segment=False):
    """Compute means, standard deviations and proportions on all rows, and fit decision trees on a sample.

    Distinguishing features and representative rows are omitted. One tree has 16 leaves, so with many segments
    only `tree_per_segment` gives each a rule, as the profile does.
    """
    frame = frame.drop(columns="id", errors="ignore")
    groups, numeric_columns = frame.groupby("cluster"), frame.select_dtypes("number").columns
    proportions = [
        groups[name].value_counts(normalize=True) for name in frame.columns.drop([*numeric_columns, "cluster"])
    ]
    sample = frame.sample(min(len(frame), 20_000, 2_000_000 // frame.shape[1]), random_state=0)
    features, clusters = pd.get_dummies(sample.drop(columns="cluster")).to_numpy(np.float32), sample["cluster"]
    for target in [clusters == name for name in clusters.unique()] if tree_per_segment else [clusters]:
        DecisionTreeClassifier(max_depth=4).fit(features, target)
    return groups[numeric_columns].mean(), groups[numeric_columns].std(), proportions


def cluster_table(table, k, *filters):
    for name in filters:
        table = node(name)(data=table).data
    return node("kmeans", k=k, method="classic")(data=table).data


def main():
    bank, rng = generate_bank_customers(1_000_000, missing_fraction=0.02), np.random.default_rng(0)
    wide = rng.normal(size=(20_000, 200)) + rng.normal(size=(8, 200))[rng.integers(8, size=20_000)]
    cases = {
        "600 bank rows, K = 5": cluster_table(generate_bank_customers(600), 5),
        "1M bank rows, K = 5": (large := cluster_table(bank, 5)),
        "The same after filling, standardizing and PCA": cluster_table(
            bank, 5, "replace-missing", "standardize", "pca"
        ),
        "100k bank rows, K = 40": cluster_table(generate_bank_customers(100_000), 40),
        "20k × 200, K = 8": cluster_table(Table.from_pandas(pd.DataFrame(wide).add_prefix("x")), 8),
    }
    print_header("Profile", "Seconds", "pandas and one tree", "Ratio", "A tree each", "Ratio", "Why one row, seconds")
    for name, table in cases.items():
        frame = table.to_pandas()
        seconds, results = measure_runners(
            2,
            ours=lambda table=table: Profile.of(table),
            peer=lambda frame=frame: compute_baseline_profile(frame),
            each=lambda frame=frame: compute_baseline_profile(frame, tree_per_segment=True),
            why=lambda table=table: why(table, 500),
        )
        np.testing.assert_allclose(results["ours"].means, results["peer"][0], rtol=1e-9, atol=1e-12)
        flowtool_seconds, single_tree_seconds, per_segment_seconds, explanation_seconds = seconds.values()
        print_row(
            name,
            flowtool_seconds,
            single_tree_seconds,
            single_tree_seconds / flowtool_seconds,
            per_segment_seconds,
            per_segment_seconds / flowtool_seconds,
            explanation_seconds,
        )

    print_header("Report", "Seconds", "kB")
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "report.html")
        seconds, _ = measure_runners(1, ours=lambda: node("save-report", path=path)(data=large))
        print_row("1M bank rows, K = 5", seconds["ours"], path.stat().st_size // 1000)
