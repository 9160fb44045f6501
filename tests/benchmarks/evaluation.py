"""`compare` and `stability` against the equivalent scikit-learn code."""

import numpy as np
from sklearn import metrics
from sklearn.cluster import KMeans

from flowtool import node
from tests.benchmarks.timing import measure_runners, print_header, print_row
from tests.tables import make_table

K, RUN_COUNT = 5, 20


def compare_with_sklearn(values, labelings):
    for labels in labelings:
        metrics.silhouette_score(values, labels, sample_size=min(len(values), 20_000), random_state=0)
        metrics.calinski_harabasz_score(values, labels)
        metrics.davies_bouldin_score(values, labels)
    metrics.normalized_mutual_info_score(*labelings)
    metrics.cluster.contingency_matrix(*labelings)
    return metrics.adjusted_rand_score(*labelings)


def compute_sklearn_stability(values, labels):
    rng, agreement_counts, overlaps = np.random.default_rng(0), np.zeros(len(values)), []
    for run in range(RUN_COUNT):
        sample_indices = rng.choice(len(values), min(5000, round(0.8 * len(values))), replace=False)
        refit_labels = KMeans(K, n_init=10, random_state=run).fit(values[sample_indices]).predict(values)
        contingency = metrics.cluster.contingency_matrix(labels, refit_labels)
        overlap = contingency / (contingency.sum(axis=0) + contingency.sum(axis=1, keepdims=True) - contingency)
        agreement_counts += refit_labels == overlap.argmax(axis=1)[labels]
        overlaps.append(overlap.max(axis=1))
    return float(np.mean(overlaps))


def benchmark_evaluators(row_count):
    rng = np.random.default_rng(0)
    values = rng.normal(0, 3, (K, 10))[rng.integers(K, size=row_count)] + rng.normal(size=(row_count, 10))
    table = make_table(**{f"x{j}": column for j, column in enumerate(values.T)})
    tables = [node("kmeans", k=k, scale="none")(data=table).data for k in (K, K + 2)]
    labelings = [item.cells("cluster") for item in tables]
    cases = {
        "compare: adjusted Rand": (
            lambda: node("compare")(data=tables).chart.pairs[0].adjusted_rand,
            lambda: compare_with_sklearn(values, labelings),
        ),
        "stability: mean overlap": (
            lambda: float(np.mean([item.overlap for item in node("stability")(data=tables[0]).chart.segments])),
            lambda: compute_sklearn_stability(values, labelings[0]),
        ),
    }
    for name, (run_flowtool, run_baseline) in cases.items():
        seconds, results = measure_runners(1, warm_up=row_count < 10_000, ours=run_flowtool, theirs=run_baseline)
        print_row(name, f"{row_count:,}", *seconds.values(), seconds["theirs"] / seconds["ours"], *results.values())


def main():
    print_header(
        "Task: metric",
        "Rows × 10",
        "flowtool, s",
        "scikit-learn, s",
        "Ratio",
        "flowtool's value",
        "scikit-learn's value",
    )
    for rows in 1000, 1_000_000:
        benchmark_evaluators(rows)
