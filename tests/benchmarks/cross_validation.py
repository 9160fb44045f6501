"""Ten-fold cross-validation of a mixed table, against scikit-learn with its preprocessing refitted in each fold."""

from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB

import flowtool
from tests.benchmarks.learners import generate_mixed_table, make_peer
from tests.benchmarks.timing import measure_runners, print_header, print_row


def main():
    print_header("100,000 × 14, standardized", "flowtool", "scikit-learn")
    table = flowtool.node("standardize")(data=generate_mixed_table()).data
    for node_type, estimator in ("naive-bayes", GaussianNB()), ("logistic-regression", LogisticRegression()):
        compare_with_peer(node_type, estimator, table)


def compare_with_peer(node_type, estimator, table):
    model, features = flowtool.node(node_type)(data=table).model, table.to_pandas()
    classes, folds = features.pop("class"), StratifiedKFold(10, shuffle=True, random_state=1)
    seconds, _ = measure_runners(
        2,
        flowtool=lambda: flowtool.node("cross-validate")(model=[model]),
        peer=lambda: cross_val_predict(make_peer(estimator), features, classes, cv=folds, method="predict_proba"),
    )
    print_row(node_type, *(f"{value:.2f} s" for value in seconds.values()))
