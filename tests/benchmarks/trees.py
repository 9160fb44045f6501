"""Fitting the tree learners on a mixed table, against scikit-learn, LightGBM and Weka."""

from lightgbm import LGBMClassifier
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

import flowtool
from flowtool.engine import Context
from flowtool.utils.parallel import get_thread_count
from tests.benchmarks.learners import generate_mixed_table
from tests.benchmarks.timing import measure_runners, print_header, print_row
from tests.benchmarks.weka import HAS_WEKA, run_weka_classifier


def main(node_types=("decision-tree", "random-forest", "gradient-boosting")):
    thread_count = get_thread_count()
    peers = {
        "decision-tree": {"scikit-learn": DecisionTreeClassifier(criterion="entropy", min_samples_leaf=2)},
        "random-forest": {"scikit-learn": RandomForestClassifier(n_jobs=thread_count)},
        "gradient-boosting": {
            "LightGBM": LGBMClassifier(n_jobs=thread_count, verbose=-1),
            "scikit-learn": HistGradientBoostingClassifier(early_stopping=False),
        },
    }
    weka_peers = {
        "decision-tree": ("trees.J48", ""),
        "random-forest": ("trees.RandomForest", f"-num-slots {thread_count}"),
    }
    print_header("Learner", "Program", "Fit", "Relative time", "Test accuracy")
    tables = generate_mixed_table(), generate_mixed_table(20_000, seed=2)
    for node_type in node_types:
        model, figures = measure_with_estimators(node_type, peers[node_type], *tables)
        if HAS_WEKA and node_type in weka_peers:
            seconds, accuracy, text = run_weka_classifier(*weka_peers[node_type], tables)
            assert node_type != "decision-tree" or text == model.format_report()
            figures["Weka"] = seconds, accuracy
        for name, (seconds, accuracy) in figures.items():
            print_row(
                node_type, name, f"{seconds:.3f} s", f"{seconds / figures['flowtool'][0]:.1f}×", f"{accuracy:.2%}"
            )


def measure_with_estimators(node_type, estimators, table, test_table):
    """Return flowtool's model, and each program's seconds and accuracy."""
    node, targets, test_targets = flowtool.node(node_type), table.cells("class"), test_table.cells("class")
    frames = [rows.to_pandas().drop(columns="class") for rows in (table, test_table)]
    if node_type != "gradient-boosting":
        # These estimators take no categories. Codes are faster for them than indicator columns.
        frames = [frame.apply(lambda c: c.cat.codes if c.dtype == "category" else c) for frame in frames]
    node.fit_model(Context(), test_table)  # loads the kernels
    seconds, models = measure_runners(
        1 if node_type == "random-forest" else 3,
        warm_up=False,
        flowtool=lambda: node.fit_model(Context(), table),
        **{name: lambda peer=peer: peer.fit(frames[0], targets) for name, peer in estimators.items()},
    )
    predictions = {"flowtool": models["flowtool"].compute_predictions(test_table).argmax(axis=1)}
    predictions |= {name: peer.predict(frames[1]) for name, peer in estimators.items()}
    return models["flowtool"], {name: (seconds[name], (predictions[name] == test_targets).mean()) for name in seconds}
