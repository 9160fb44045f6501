import json
import sys
import threading

import numpy as np
import pandas as pd
import pytest

import flowtool
from flowtool import FlowtoolError, node
from flowtool.engine import Context
from flowtool.learn.cancellation import run_with_cancellation_flag
from flowtool.learn.training_set import Features, TrainingSet
from flowtool.learn.trees import binning, c45
from flowtool.learn.trees.adaboost import fit_adaboost
from flowtool.learn.trees.c45 import fit_id3_tree
from flowtool.learn.trees.gradient_boosting import BoostingOptions, fit_gradient_boosting
from flowtool.learn.trees.prediction import sum_tree_predictions
from flowtool.learn.trees.random_forest import ForestOptions, fit_random_forest
from flowtool.model.supervised.encoding import encode_features
from flowtool.utils.parallel import ignore_progress

LEARNERS = {
    "j48": node("decision-tree"),
    "reduced-error": node("decision-tree", reduced_error_pruning=True),
    "forest": node("random-forest", trees=15),
    "boosting": node("gradient-boosting", rounds=25, learning_rate=0.3),
    "adaboost": node("adaboost", rounds=3, method="j48"),
}
CASES = [(name, "label") for name in LEARNERS] + [(name, "number") for name in ("j48", "forest", "boosting")]


def generate_table(target, row_count=900, seed=0, weights=None):
    """The target depends on a threshold, on a set of labels, and not on the column with missing values."""
    rng = np.random.default_rng(seed)
    x, noise, codes = rng.normal(size=row_count), rng.normal(size=row_count), rng.integers(6, size=row_count)
    level = (x > 0.3).astype(int) + np.isin(codes, [1, 4])
    noise[rng.random(row_count) < 0.2] = np.nan
    columns = {"x": x, "noise": noise, "shop": pd.Categorical.from_codes(codes, list("abcdef"))}
    columns["y"] = pd.Categorical.from_codes(level, ["low", "mid", "high"]) if target == "label" else 1e9 + level
    return flowtool.Table.from_pandas(pd.DataFrame(columns), weights=weights)


def fit_learner(name, table):
    learner = LEARNERS[name]
    return type(learner).create(learner.model_dump() | {"class_column": "y"}).fit_model(Context(), table)


def compute_error_rate(model, table):
    predictions = model.compute_predictions(table)
    predicted = predictions.argmax(axis=1) if model.class_count else predictions[:, 0]
    return (abs(predicted - table.cells("y")) > 0.4).mean()


@pytest.mark.parametrize(("name", "target"), CASES)
def test_model_generalizes_and_survives_saving(name, target, tmp_path):
    model, test_table = fit_learner(name, generate_table(target)), generate_table(target, seed=1)
    assert compute_error_rate(model, test_table) < 0.03
    model.save(tmp_path / "model.json")
    loaded = flowtool.load_model(tmp_path / "model.json")
    np.testing.assert_array_equal(loaded.compute_predictions(test_table), model.compute_predictions(test_table))
    assert loaded.format_report() == model.format_report()


@pytest.mark.parametrize(("name", "target"), CASES)
def test_rows_of_weight_zero_are_ignored(name, target):
    frame = generate_table(target).to_pandas()
    decoys = frame.assign(y=frame["y"].iloc[0]).astype(frame.dtypes)
    table = flowtool.Table.from_pandas(pd.concat([frame, decoys, decoys]), weights=[1.0] * 900 + [0.0] * 1800)
    assert compute_error_rate(fit_learner(name, table), generate_table(target, seed=1)) < 0.03


@pytest.mark.parametrize("name", ["forest", "boosting"])
def test_thread_count_has_no_effect(name, monkeypatch):
    table, predictions = generate_table("label", 300), []
    for thread_count in "1", "3":
        monkeypatch.setenv("FLOWTOOL_THREADS", thread_count)
        predictions.append(fit_learner(name, table).compute_predictions(table))
    np.testing.assert_array_equal(*predictions)


def test_regression_tree_is_pruned_to_the_true_structure():
    frame = generate_table("number").to_pandas()
    frame["y"] += np.random.default_rng(2).normal(0, 0.2, len(frame))
    assert 4 <= fit_learner("j48", flowtool.Table.from_pandas(frame)).predictor.trees[0].leaf_count <= 7


@pytest.mark.parametrize("name", ["j48", "forest"])
def test_kernel_agrees_with_the_branch_conditions(name):
    model = fit_learner(name, generate_table("number" if name == "forest" else "label"))
    tree, values = model.predictor.trees[0], encode_features(generate_table("label"), model.feature_columns).values
    values = np.where(np.random.default_rng(0).random(values.shape) < 0.2, np.nan, values)
    fractions = np.ones((tree.node_count, values.shape[1]))
    for child in range(1, tree.node_count):
        condition, parent = tree.get_condition(child), tree.parents[child]
        is_spread = np.isnan(values[condition.feature]) & (tree.missing_branches[parent] < 0)
        share = np.where(is_spread, tree.weights[child] / tree.weights[parent], 1)
        fractions[child] = fractions[parent] * share * condition.evaluate(values[condition.feature])
    is_leaf = tree.child_counts == 0
    expected = fractions[is_leaf].T @ tree.values[is_leaf]
    np.testing.assert_allclose(sum_tree_predictions([tree], values, ignore_progress), expected, rtol=1e-12)


def test_forest_separates_missing_values_and_hundreds_of_labels():
    rng = np.random.default_rng(0)
    codes, is_missing = rng.integers(260, size=4000), rng.random(4000) < 0.3
    values = np.array([codes, np.where(is_missing, np.nan, 1.0)])
    targets = 1.0 * (is_missing | (codes % 2 == 0))
    training_set = TrainingSet(Features(values, np.array([260, 0])), targets, 2, np.ones(4000))
    trees = fit_random_forest(training_set, ForestOptions(tree_count=3), ignore_progress)
    assert (sum_tree_predictions(trees, values, ignore_progress).argmax(axis=1) == targets).mean() > 0.99


def test_tree_can_be_deeper_than_the_recursion_limit():
    # With alternating classes, each split separates one heavy row from the rest, until fewer than 50 are left.
    values = np.arange(sys.getrecursionlimit() + 200.0)[None]
    targets = values[0] % 2
    training_set = TrainingSet(Features(values, np.array([0])), targets, 2, np.full(len(targets), 30.0))
    tree = fit_id3_tree(training_set, ignore_progress)
    assert max(depth for _, depth in tree.iter_depth_first()) > sys.getrecursionlimit()
    assert (sum_tree_predictions([tree], values, ignore_progress)[:, 1] != targets).sum() < 50


def test_cancellation_sets_the_flag_of_a_running_kernel():
    flags, release = [], threading.Event()

    def cancel(*arguments):
        if flags:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        run_with_cancellation_flag(lambda flag: flags.append(flag) or release.wait(10), cancel)
    release.set()
    assert flags[0].tolist() == [1]


@pytest.fixture(scope="module")
def saved_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("trees") / "model.json"
    fit_learner("j48", generate_table("label")).save(path)
    return path.read_text()


@pytest.mark.parametrize(
    ("key", "edit"),
    [
        ("features", lambda items: [9, *items[1:]]),
        ("features", lambda items: [-1, *items[1:]]),
        ("child_counts", lambda items: [items[0] + 1, *items[1:]]),
        ("split_kinds", lambda items: [0, *items[:-1]]),
        ("split_kinds", lambda items: []),
        ("missing_branches", lambda items: [7, *items[1:]]),
        ("thresholds", lambda items: [None, *items[1:]]),
        ("weights", lambda items: [0] * len(items)),
        ("values", lambda items: items[1:]),
        ("values", lambda items: [2 * item for item in items]),
        ("values", lambda items: "not compressed"),
        ("label_codes", lambda items: [1]),
    ],
)
def test_malformed_tree_is_refused(saved_model, key, edit, tmp_path):
    document = json.loads(saved_model)
    tree = document["predictor"]["trees"][0]
    tree[key] = edit(tree[key])
    (tmp_path / "model.json").write_text(json.dumps(document))
    with pytest.raises(FlowtoolError, match="predictor"):
        flowtool.load_model(tmp_path / "model.json")


def test_large_trees_are_compressed(tmp_path):
    frame = generate_table("label").to_pandas()
    frame["y"] = frame["y"].sample(frac=1, random_state=0).array
    table = flowtool.Table.from_pandas(frame)
    model = fit_learner("forest", table)
    model.save(path := tmp_path / "model.json")
    assert path.stat().st_size < 10 * sum(tree.node_count for tree in model.predictor.trees)
    np.testing.assert_array_equal(
        flowtool.load_model(path).compute_predictions(table), model.compute_predictions(table)
    )


def test_j48_subtrees_grown_in_parallel_give_the_same_tree(monkeypatch):
    rng = np.random.default_rng(0)
    frame = generate_table("label").to_pandas()
    frame["y"] = frame["y"].where(rng.random(len(frame)) < 0.6, "low")
    table, learner = flowtool.Table.from_pandas(frame), node("decision-tree", class_column="y", mdl_correction=False)
    expected = learner.fit_model(Context(), table)
    monkeypatch.setattr(c45, "_MIN_PARALLEL_ROW_COUNT", 0)
    assert expected.predictor.trees[0].node_count > 20
    assert learner.fit_model(Context(), table).format_report() == expected.format_report()


def test_boosting_on_sparse_bins_equals_boosting_on_dense_bins(monkeypatch):
    rng = np.random.default_rng(0)
    values = np.where(rng.random((20, 900)) < 0.85, np.tile([np.nan, 0], 10)[:, None], rng.normal(size=(20, 900)))
    targets = np.nansum(values[:6], axis=0) + rng.normal(0, 0.3, 900)
    training_set = TrainingSet(Features(values, np.zeros(20, int)), targets, 0, np.ones(900))

    def fit_and_predict():
        trees = fit_gradient_boosting(training_set, BoostingOptions(round_count=5), ignore_progress)[1]
        return sum_tree_predictions(trees, values, ignore_progress)

    def count_sparse_entries():
        return len(binning.BinnedFeatures.from_features(training_set.features, ignore_progress).sparse_bins.entries)

    assert count_sparse_entries() == 0
    expected = fit_and_predict()
    monkeypatch.setattr(binning, "_MIN_SPARSE_ROW_COUNT", 0)
    assert count_sparse_entries() > 0
    np.testing.assert_allclose(fit_and_predict(), expected, atol=1e-9)


def test_stump_sums_the_weights_of_missing_values_in_row_order():
    rng = np.random.default_rng(0)
    values, targets, weights = np.append([0, 1], np.full(998, np.nan)), np.arange(1000) % 2, rng.random(1000)
    training_set = TrainingSet(Features(values[None], np.zeros(1, int)), targets.astype(float), 2, weights)
    (stump,), _ = fit_adaboost(training_set, 1, None, ignore_progress)
    expected = np.bincount(targets[2:], weights[2:])
    assert stump.values[3].tolist() == (expected / expected.sum()).tolist()
