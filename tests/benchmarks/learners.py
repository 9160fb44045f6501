"""Fitting and scoring a mixed table with each learner, against scikit-learn and Weka."""

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import flowtool
from flowtool.engine import Context
from tests.benchmarks.timing import measure_runners, print_header, print_row
from tests.benchmarks.weka import HAS_WEKA, run_weka_classifier

WEKA_CLASS_NAMES = {"naive-bayes": "bayes.NaiveBayes", "logistic-regression": "functions.Logistic"}


def generate_mixed_table(row_count=100_000, seed=1):
    """Return 7 numeric and 7 nominal features, and a binary `class` that depends on them nonlinearly, with noise."""
    rng = np.random.default_rng(seed)
    columns = {
        "age": rng.integers(18, 80, row_count),
        "income": rng.lognormal(10, 0.6, row_count).round(),
        "tenure": rng.integers(0, 120, row_count),
        "visits": rng.poisson(4, row_count),
        "balance": rng.normal(2000, 900, row_count).round(2),
        "usage": rng.gamma(2, 15, row_count).round(1),
        "rating": rng.uniform(1, 5, row_count).round(2),
    }
    z = {name: (values - values.mean()) / values.std() for name, values in columns.items()}
    score = z["income"] - 0.8 * z["tenure"] + 0.6 * z["age"] * z["usage"] + (z["balance"] > 0.5) - 0.3 * z["visits"]
    label_counts = {"sex": 2, "married": 2, "plan": 3, "channel": 4, "education": 5, "job": 8, "region": 12}
    for name, label_count in label_counts.items():
        codes = rng.choice(label_count, row_count, p=(shares := 1 / np.arange(2, label_count + 2)) / shares.sum())
        score += 0.5 * np.sin(2.0 * codes + label_count) + 0.8 * (name == "plan") * (codes == 1) * z["rating"]
        columns[name] = pd.Categorical.from_codes(codes, [f"{name}{code}" for code in range(label_count)])
    is_positive = score + rng.logistic(0, 0.6, row_count) > np.quantile(score, 0.65)
    columns["class"] = pd.Categorical.from_codes(is_positive.astype(int), ["no", "yes"])
    table = flowtool.Table.from_pandas(pd.DataFrame(columns))
    return flowtool.node("edit-columns", roles={"class": "class"})(data=table).data


def make_peer(estimator):
    one_hot = OneHotEncoder(sparse_output=False), make_column_selector(dtype_include="category")
    return make_pipeline(make_column_transformer(one_hot, remainder=StandardScaler()), estimator)


def main():
    print_header("Learner", "Fit", "scikit-learn", "Its estimator alone", "Score 20,000 rows", "scikit-learn", "Weka")
    table, test_table = generate_mixed_table(), generate_mixed_table(20_000, seed=2)
    for node_type, estimator, class_name in [
        ("naive-bayes", GaussianNB(), "class"),
        ("logistic-regression", LogisticRegression(), "class"),
        ("linear-regression", LinearRegression(), "income"),
        ("knn", KNeighborsClassifier(30), "class"),
    ]:
        compare_with_peer(node_type, estimator, class_name, table, test_table)


def compare_with_peer(node_type, estimator, class_name, table, test_table):
    node, peer = flowtool.node(node_type, class_column=class_name), make_peer(estimator)
    frame, test_frame = (rows.to_pandas().drop(columns=["class", class_name]) for rows in (table, test_table))
    targets, matrix = table.cells(class_name), peer[0].fit_transform(frame)
    fit_seconds, results = measure_runners(
        flowtool=lambda: node.fit_model(Context(), table),
        peer=lambda: peer.fit(frame, targets),
        estimator=lambda: estimator.fit(matrix, targets),
    )
    score_seconds, _ = measure_runners(
        1, flowtool=lambda: results["flowtool"].predict(test_table), peer=lambda: peer.predict(test_frame)
    )
    all_seconds = [*fit_seconds.values(), *score_seconds.values()]
    if HAS_WEKA and node_type in WEKA_CLASS_NAMES:
        all_seconds.append(run_weka_classifier(WEKA_CLASS_NAMES[node_type], "", (table, test_table))[0])
    print_row(node_type, *(f"{seconds:.3f} s" for seconds in all_seconds))
