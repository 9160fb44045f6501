"""Cross-validation fits the nodes upstream of a learner on the training rows of each fold."""

import pickle
from typing import ClassVar

import numpy as np
import pytest

from flowtool import FlowtoolError, FlowtoolWarning, Table, node
from flowtool.engine import Context, Info, Node
from flowtool.engine.table_history import get_table_history
from flowtool.evaluation.supervised import cross_validation, explain_prediction
from tests.evaluation.conftest import make_table


def cross_validate(models, data=None, **params):
    return node("cross-validate", **{"folds": 4, **params})(model=models, **({} if data is None else {"data": data}))


def fit_model(table, learner="naive-bayes", **params):
    return node(learner, **params).execute(Context(), {"data": table}).model


class RowRecorder(Node):
    """A plug-in's row filter. It removes every fifth row, and records the ids of the rows that it receives."""

    info = Info("row-recorder", "Row Recorder", "Row Filters")
    calls: ClassVar[list] = []

    def run(self, ctx: Context, data: Table) -> Table:
        self.calls.append(set(data.row_ids.tolist()))
        return data.keep(data.row_ids % 5 > 0)


def test_selecting_10_of_2000_random_columns_gives_chance_level():
    rng = np.random.default_rng(0)
    table = make_table(np.arange(100) % 2, **{f"x{index}": rng.normal(size=100) for index in range(2000)})
    selected = node("select-attributes", method="correlation", count=10)(data=table).data
    model = fit_model(selected)
    assert 0.35 < cross_validate([model], selected).scores.models[0].accuracy < 0.65
    # A copy without history shows the leak that refitting prevents.
    leaked = Table.from_columns(selected.schema, [selected.cells(name) for name in selected.schema.names])
    assert cross_validate([fit_model(leaked)]).scores.models[0].accuracy > 0.78


@pytest.mark.parametrize(
    ("filter_type", "params"),
    [
        ("standardize", {}),
        ("pca", {}),
        ("discretize", {"method": "mdl"}),
        ("remove-outliers", {}),
        ("sample", {"percent": 100, "replace": True}),
    ],
)
def test_raw_prepared_and_unwired_data_give_the_predictions_of_a_manual_loop(churn, filter_type, params):
    prepare = node(filter_type, **params)
    prepared = prepare(data=churn).data
    model = fit_model(prepared)
    results = [cross_validate([model], data, shuffle=False) for data in (churn, prepared, None)]
    expected = []
    for test_rows in np.split(np.arange(200), 4):
        fold_model = fit_model(prepare(data=churn.take(np.setdiff1d(np.arange(200), test_rows))).data)
        expected += fold_model.predict(churn.take(test_rows)).table.cells("probability_yes").tolist()
    for result in results:
        assert result.data.cells("probability_yes").tolist() == expected
        assert result.data.cells("signal").tolist() == churn.cells("signal").tolist()


def test_plugin_row_filter_runs_on_training_rows_only(churn):
    model = fit_model(RowRecorder()(data=churn).data)
    RowRecorder.calls.clear()
    result = cross_validate([model])
    assert len(result.data) == 200
    for number in 1, 2, 3, 4:
        assert set(result.data.row_ids[result.data.cells("fold") != number].tolist()) in RowRecorder.calls


def test_population_filter_decides_the_evaluated_rows(churn):
    without_outliers = node("remove-outliers")(data=churn).data
    subset = node("filter-rows", expression="signal > 45")(data=without_outliers).data
    model = fit_model(node("normalize")(data=subset).data)
    expected_ids = np.flatnonzero(churn.cells("signal") > 45).tolist()
    assert cross_validate([model]).data.row_ids.tolist() == expected_ids
    assert cross_validate([model], subset).data.row_ids.tolist() == expected_ids
    assert len(cross_validate([model], churn).data) == len(cross_validate([model, fit_model(churn)]).data) == 200


def test_split_keeps_its_test_rows_out_of_the_folds(churn):
    train = node("split")(data=node("standardize")(data=churn).data).train
    assert cross_validate([fit_model(train)]).data.row_ids.tolist() == train.row_ids.tolist()


def test_cluster_feature_is_refitted_and_predicted_for_test_rows(churn):
    clusterer = node("kmeans", k=4, method="classic", columns=["signal"])
    model = fit_model(clusterer(data=node("normalize")(data=churn).data).data, columns=["cluster"])
    result = cross_validate([model], churn)
    scores = result.scores.models[0]
    assert scores.mean_auc > 0.8
    assert len(np.unique(scores.predictions[:, 0])) > 4  # one value per cluster and fold
    assert scores.get_importances()[0].name == "signal"


def test_class_that_a_clusterer_creates_is_the_same_in_every_fold(churn):
    clustered = node("kmeans", k=3, method="classic", columns=["signal"])(data=churn).data
    model = fit_model(clustered, "decision-tree", class_column="cluster", columns=["signal"])
    assert cross_validate([model]).scores.models[0].accuracy > 0.95


def test_scaled_numeric_class_is_scored_in_original_units(prices):
    scaled = node("standardize", columns=["area", "age", "y"])(data=prices).data
    raw, prepared = cross_validate([fit_model(table, "linear-regression") for table in (prices, scaled)]).scores.models
    assert (raw.name, prepared.name) == ("Linear Regression", "Linear Regression (Standardize)")
    assert prepared.rmse == pytest.approx(raw.rmse)
    assert 15 < raw.rmse < 25


def test_filter_before_append_is_reported(churn):
    appended = node("append")(data=[node("standardize")(data=churn).data]).data
    with pytest.warns(FlowtoolWarning, match="seen the test rows.*Standardize"):
        cross_validate([fit_model(appended)])


def test_explanation_after_a_join_is_in_original_units(churn):
    left = make_table(churn.cells("y"), key=range(200))
    right = node("remove-columns", columns=["y"])(
        data=make_table(churn.cells("y"), key=range(200), signal=churn.cells("signal"))
    )
    scaled = node("standardize", columns=["signal"])(data=right.data).data
    model = fit_model(node("join", left_on=["key"])(left=left, right=scaled).data, columns=["signal"])
    with pytest.warns(FlowtoolWarning, match="Standardize"):
        table = cross_validate([model]).data
    (contribution,) = explain_prediction(table, 5).contributions
    assert float(contribution.value_text) == pytest.approx(churn.cells("signal")[5], abs=1e-3)


@pytest.mark.parametrize("leaking", [node("sample", replace=True), node("discretize", method="mdl")])
def test_resampling_or_supervised_filter_before_append_is_rejected(churn, leaking):
    appended = node("append")(data=[leaking(data=churn).data]).data
    with pytest.raises(FlowtoolError, match=f"seen the test rows.*{leaking.info.title}"):
        cross_validate([fit_model(appended)])


def test_loaded_model_is_refitted_only_without_steps(churn, tmp_path):
    def reload(model):
        model.save(tmp_path / "model.json")
        return node("model-loader", path=tmp_path / "model.json")().model

    model = fit_model(churn)
    assert cross_validate([reload(model)], churn).scores.models[0].mae == cross_validate([model]).scores.models[0].mae
    with pytest.raises(FlowtoolError, match="Wire the table"):
        cross_validate([reload(model)])
    with pytest.raises(FlowtoolError, match="cannot be fitted again"):
        cross_validate([reload(fit_model(node("normalize")(data=churn).data))], churn)


def test_discarded_fold_model_is_fitted_again_for_an_explanation(churn, monkeypatch):
    monkeypatch.setattr(cross_validation, "_MAX_RETAINED_TRAINING_ROWS", 0)
    table = cross_validate([fit_model(churn)]).data
    row = int(table.cells("fold").argmax())
    explanation = explain_prediction(table, row)
    assert explanation.prediction == pytest.approx(table.cells(f"probability_{explanation.label}")[row])


def test_history_is_reset_outside_nodes_and_never_pickled(churn):
    scaled = node("standardize")(data=churn).data
    assert get_table_history(scaled).root is churn
    assert get_table_history(scaled.take(np.arange(50))).operations == ()
    assert pickle.loads(pickle.dumps(scaled.history)) is None
    assert pickle.loads(pickle.dumps(fit_model(scaled))).training_table is None


def test_errors_name_the_cause(churn):
    with pytest.raises(FlowtoolError, match="201, but the table has only 200 rows"):
        cross_validate([fit_model(churn)], folds=201)
    with pytest.raises(FlowtoolError, match='different columns: "y", "signal"'):
        cross_validate([fit_model(churn), fit_model(churn, "zero-r", class_column="signal")])
    with pytest.raises(FlowtoolError, match=r"Naive Bayes, fold 1: .*no column"):
        cross_validate([fit_model(churn, columns=["signal"])], make_table([0, 1] * 4, other=range(8)))
