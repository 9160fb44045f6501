import json
import re

import numpy as np
import pytest

import flowtool


@pytest.fixture
def data_path(tmp_path):
    rng = np.random.default_rng(0)
    ages = rng.integers(20, 70, 80)
    lines = [
        f"C{9000 + row};user{row}@example.org;{age};{2 * age + rng.integers(5)};{int(age + rng.normal(0, 5) > 45)}"
        for row, age in enumerate(ages)
    ]
    (path := tmp_path / "rows.csv").write_text("\n".join(["customer_id;email;age;spend;left", *lines]))
    return path


def test_train_saves_the_best_model_and_a_report_without_ids(run_cli, data_path, tmp_path):
    model_path, report_path = tmp_path / "model.json", tmp_path / "report.html"
    options = "--learner", "zero-r", "--learner", "naive-bayes", "--folds", 3, "--separator", ";"
    code, stdout, _ = run_cli(
        "train", data_path, "--class", "left", *options, "--model", model_path, "--report", report_path
    )
    assert code == 0
    assert stdout.startswith("Naive Bayes is best: AUC 0.9")
    assert "=== Confusion Matrix ===" in stdout
    assert flowtool.load_model(model_path).estimator_spec.type == "naive-bayes"
    page = re.sub(r"base64,[^\"]+", "", report_path.read_text(encoding="utf-8"))
    assert all(text in page for text in ("Predicting left", "Baseline (ZeroR)", 'alt="Curves"', 'alt="Importance"'))
    assert "C90" not in page
    assert "@example" not in page


@pytest.mark.parametrize(
    ("class_name", "first_learner", "metric"),
    [("left", "logistic-regression", "auc"), ("spend", "linear-regression", "correlation")],
)
def test_train_chooses_learners_for_the_class(run_cli, data_path, class_name, first_learner, metric):
    options = "--folds", 2, "--set", "trees=5", "--set", "rounds=5", "--json"
    summary = json.loads(run_cli("train", data_path, "--class", class_name, *options)[1])
    scores = {model["learner"]: model[metric] for model in summary["models"]}
    assert next(iter(scores)) == first_learner
    assert scores[summary["best"]] == max(scores.values()) > 0.9
    assert "random-forest" in scores


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--class", "lefts"], 'Did you mean "left"'),
        (["--class", "left", "--learner", "naive-bays"], 'Did you mean "naive-bayes"'),
        (["--class", "left", "--set", "nonsense=1"], 'no parameter "nonsense"'),
        (["--class", "left", "--learner", "zero-r", "--folds", 81], "--folds is 81"),
    ],
)
def test_train_error_names_the_cause(run_cli, data_path, options, message):
    code, _, stderr = run_cli("train", data_path, *options)
    assert code == 1
    assert message in stderr
