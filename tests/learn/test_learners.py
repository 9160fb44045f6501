"""Behavior that all learners share: defaults, raw rows, blocks, model files and cancellation."""

import json
import random
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import flowtool
from flowtool import FlowtoolError, node
from flowtool.engine import Cancelled, Context
from tests.learn.weka_cases import SYNTHETIC_DIRECTORY
from tests.mutation import mutate_json
from tests.tables import make_table

CLASSIFIERS = "zero-r", "one-r", "naive-bayes", "knn", "logistic-regression", "svm", "neural-network"
REGRESSORS = "zero-r", "knn", "linear-regression", "svm", "neural-network"
PARAMETRIZE_TASKS = pytest.mark.parametrize(
    ("learner", "class_name"), [*((name, "status") for name in CLASSIFIERS), *((name, "spend") for name in REGRESSORS)]
)


def create_learner(learner, **params):
    return node(learner, **({"max_epochs": 60} if learner == "neural-network" else {}), **params)


def run_learner(table, learner="logistic-regression", **params):
    return create_learner(learner, **params).execute(Context(), {"data": table})


@cache
def load_subscribers():
    return flowtool.load(SYNTHETIC_DIRECTORY / "subscribers-weighted.arff")


@cache
def fit_subscribers(learner, class_name):
    return run_learner(node("standardize")(data=load_subscribers()).data, learner, class_column=class_name)


def get_outputs(table):
    names = [name for name in table.schema.names if name.startswith(("prediction", "probability_"))]
    return np.column_stack([table.cells(name) for name in names])


def make_churn_table(row_count=120, **columns):
    rng = np.random.default_rng(0)
    x = rng.normal(size=row_count)
    return make_table(x=x, **{"churn": (x + rng.normal(size=row_count) > 0.5).astype(int), **columns})


@PARAMETRIZE_TASKS
def test_saved_model_scores_raw_rows_like_the_learner(learner, class_name, tmp_path):
    result, raw = fit_subscribers(learner, class_name), load_subscribers()
    result.model.save(tmp_path / "model.json", include_rows=True)
    loaded = flowtool.load_model(tmp_path / "model.json")
    unlabeled = node("remove-columns", columns=[class_name])(data=raw).data.split_into_blocks(3)
    assert np.array_equal(get_outputs(loaded.apply(unlabeled)), get_outputs(result.data))
    assert loaded.format_report() == result.model.format_report()
    assert len(loaded.apply(raw.take(np.arange(0)))) == 0


@PARAMETRIZE_TASKS
def test_prediction_is_independent_of_other_rows(learner, class_name):
    model, raw = fit_subscribers(learner, class_name).model, load_subscribers()
    frame = raw.to_pandas()
    frame.loc[0, "fee"] = 1e6
    after_outlier = model.predict(flowtool.Table.from_pandas(frame)).table
    np.testing.assert_allclose(get_outputs(after_outlier)[1:], get_outputs(model.apply(raw))[1:], rtol=1e-9)


@pytest.mark.parametrize("learner", CLASSIFIERS[1:])
def test_classifier_beats_baseline_with_valid_probabilities(learner):
    result = fit_subscribers(learner, "status")
    outputs, actual = get_outputs(result.data), load_subscribers().cells("status")
    assert outputs[:, 1:].sum(axis=1) == pytest.approx(1)
    assert (outputs[:, 0] == actual).mean() > (actual == 0).mean() + 0.1


@pytest.mark.parametrize("learner", REGRESSORS[1:])
def test_regression_is_in_original_units_after_scaling(learner):
    result, actual = fit_subscribers(learner, "spend"), load_subscribers().cells("spend")
    assert np.nanmean((result.data.cells("prediction") - actual) ** 2) < 0.6 * np.nanvar(actual)


@PARAMETRIZE_TASKS
def test_edited_model_file_is_rejected_or_predicts(learner, class_name, tmp_path):
    path, rng = tmp_path / "model.json", random.Random(0)
    fit_subscribers(learner, class_name).model.save(path, include_rows=True)
    document, error_count = json.loads(path.read_text(encoding="utf-8")), 0
    for _ in range(12):
        entries = {key: document[key] for key in ("predictor", "target")}
        edited = mutate_json(rng, entries, lambda key, value: rng.choice([None, -1, 10**6, 0, [], [[1]], "x", {}]))
        path.write_text(json.dumps(document | edited), encoding="utf-8")
        try:
            model = flowtool.load_model(path)
        except FlowtoolError:
            error_count += 1
        else:
            assert model.format_report()
            assert len(model.predict(load_subscribers()).table) == len(load_subscribers())
    assert error_count


@pytest.mark.parametrize("learner", ["knn", "svm"])
def test_training_rows_are_saved_only_on_request(learner, tmp_path):
    with pytest.raises(FlowtoolError, match="include_rows"):
        fit_subscribers(learner, "status").model.save(tmp_path / "model.json")


def test_linear_svm_holds_no_training_rows():
    assert not run_learner(load_subscribers(), "svm", class_column="status", kernel="linear").model.holds_training_rows


@pytest.mark.parametrize("learner", CLASSIFIERS[1:])
def test_fold_with_one_class_predicts_it(learner):
    table = make_table(x=np.arange(30.0), y=["a"] * 29 + ["b"])
    model = create_learner(learner, class_column="y").fit_model(Context(), table.take(np.arange(29)))
    assert model.compute_predictions(table.take(np.arange(29))).argmax(axis=1).tolist() == [0] * 29


@pytest.mark.parametrize("learner", CLASSIFIERS[1:])
def test_fit_can_be_cancelled(learner):
    def cancel(fraction=None, text=""):
        raise Cancelled

    with pytest.raises(Cancelled):
        create_learner(learner, class_column="status").execute(Context(cancel), {"data": load_subscribers()})


def test_model_scores_out_of_core_table(tmp_path):
    model = run_learner(make_churn_table(), class_column="churn").model
    table = make_table(x=np.tile([-1.0, 1.5], 100_000))
    flowtool.save(table, tmp_path / "new.parquet")
    with flowtool.configure(memory="1MB"):
        scored = model.predict(flowtool.load(tmp_path / "new.parquet")).table
        assert scored.is_out_of_core
        assert sum(scored.map(lambda block: int(block.cells["prediction"].sum()))) == 100_000


@pytest.mark.parametrize("learner", ["logistic-regression", "knn"])
def test_zero_one_target_gives_classes(learner):
    data = run_learner(make_churn_table(), learner, class_column="churn").data
    assert data.schema.names[-3:] == ["prediction", "probability_0", "probability_1"]


def test_zero_one_target_stays_numeric_with_weka_options():
    assert run_learner(make_churn_table(), "knn", class_column="churn", weka_options="").model.class_count == 0


def test_missing_class_offers_likely_columns():
    with pytest.raises(FlowtoolError, match='Likely columns: "churn"') as raised:
        run_learner(make_churn_table(region=list("abc") * 40))
    assert raised.value.fixes[0].params == {"class_column": "churn"}


@pytest.mark.parametrize(
    ("learner", "values", "message"),
    [
        ("naive-bayes", ["yes"] * 120, "at least two classes"),
        ("naive-bayes", np.arange(120) / 7, "holds numbers"),
        ("linear-regression", ["yes", "no"] * 60, "holds categories"),
        ("linear-regression", [np.nan] * 120, "has a value in the class column"),
    ],
)
def test_unusable_class_is_explained(learner, values, message):
    with pytest.raises(FlowtoolError, match=message):
        run_learner(make_churn_table(churn=values), learner, class_column="churn")


def test_class_with_two_rows_is_named():
    result = run_learner(make_churn_table(churn=["a", "b"] * 59 + ["rare"] * 2), class_column="churn")
    assert ['"rare"' in warning for warning in result.warnings] == [True]


def test_leaking_column_is_named():
    churn = make_churn_table().cells("churn")
    assert not run_learner(make_churn_table(), class_column="churn").warnings
    result = run_learner(make_churn_table(reason=np.where(churn, "price", None)), class_column="churn")
    assert ['perfectly: "reason".' in warning for warning in result.warnings] == [True]


@pytest.mark.parametrize("row_count", [30, 300])
def test_leaking_column_is_named_in_a_small_table_and_with_many_labels(row_count):
    codes = np.arange(row_count) % min(12, row_count // 7)
    table = make_churn_table(row_count, churn=codes % 2, status=[f"s{code:02}" for code in codes], refund=codes % 2 * 9)
    (warning,) = run_learner(table, class_column="churn").warnings
    assert 'perfectly: "status", "refund".' in warning


def test_regression_suggests_numeric_class_columns():
    table = make_table(rooms=[1, 2, 2, 3], price=[5.0, 7, 8, 9], result=["a", "b", "a", "b"])
    with pytest.raises(FlowtoolError, match='Likely columns: "price", "rooms"'):
        run_learner(table, "linear-regression")


def test_ids_dates_and_results_are_not_features():
    table = make_churn_table(
        customer_id=np.arange(120),
        street=[f"s{row % 80}" for row in range(120)],
        joined=np.datetime64("2020-01-01") + np.arange(120),
        prediction=[0, 1] * 60,
    )
    table = node("formula", name="twice", expression="churn * 2")(data=table).data
    result = run_learner(table, class_column="churn")
    assert result.model.columns == ["x"]
    assert "previous_prediction" in result.data.schema.names
    assert run_learner(table, class_column="churn", columns=["joined"]).model.columns == ["joined"]


def test_labels_are_matched_by_text():
    model = run_learner(make_table(plan=list("aab") * 10, y=list("ppq") * 10), class_column="y").model
    predictions = model.predict(make_table(plan=["b", "new", "a", "b"])).table.to_pandas()["prediction"]
    assert predictions.tolist() == ["q", "p", "p", "q"]


def test_fractional_weights_do_not_change_the_model():
    table = make_churn_table()
    weighted = replace(table, blocks=(replace(table.whole(), weights=np.full(120, 1 / 120)),))
    first, second = (get_outputs(run_learner(rows, class_column="churn").data) for rows in (table, weighted))
    np.testing.assert_allclose(first, second)


@pytest.mark.parametrize(
    ("learner", "options", "flag"),
    [
        ("naive-bayes", "-Z", "-Z"),
        ("knn", "-K 3 -X -E", "-E"),
        ("knn", '-A "LinearNNSearch -A weka.core.ManhattanDistance"', "Manhattan"),
        ("logistic-regression", "-M 5", "-M 5"),
        ("linear-regression", "-S 3", "-S 3"),
        ("svm", '-K "weka.classifiers.functions.supportVector.Puk"', "-K"),
        ("svm", "-S 2", "-S 2"),
        ("neural-network", "-D", "-D"),
    ],
)
def test_unsupported_weka_option_is_named(learner, options, flag):
    with pytest.raises(FlowtoolError, match=f"does not support the option .*{flag}"):
        node(learner, weka_options=options)


def test_svm_accepts_options_of_smo_and_libsvm():
    kernel = "weka.classifiers.functions.supportVector.RBFKernel -C 250007 -G 0.5"
    smo = node("svm", weka_options=f'weka.classifiers.functions.SMO -C 2.0 -L 0.001 -N 0 -V -1 -W 1 -K "{kernel}"')
    libsvm = node("svm", weka_options="-S 0 -K 2 -D 3 -G 0.5 -R 0.0 -N 0.5 -M 40.0 -C 2.0 -E 0.001 -P 0.1 -Z")
    assert {(svm.kernel, svm.gamma, svm.cost, svm.scale) for svm in (smo, libsvm)} == {("rbf", 0.5, 2, "range")}
