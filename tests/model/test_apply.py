import numpy as np
import pandas as pd
import pytest

import flowtool
from flowtool import FlowtoolError, FlowtoolWarning, Table, node
from tests.tables import make_table


@pytest.fixture
def load_csv(tmp_path):
    def write_and_load(text, name="new.csv"):
        (tmp_path / name).write_text(text)
        return node("csv-loader", path=tmp_path / name).execute(flowtool.engine.Context(), {}).data

    return write_and_load


def round_trip_model(model, tmp_path):
    model.save(tmp_path / "model.json")
    return node("model-loader", path=tmp_path / "model.json")().model


def get_cluster_names(table):
    return list(table.to_pandas()["cluster"])


def test_numeric_looking_values_match_training_labels(load_csv, tmp_path):
    trained = node("kmeans", k=4)(data=load_csv("children\n" + "1\n2.0\n1\n3+\n007\n" * 3, "old.csv"))
    new = load_csv("children\n2.0\n1\n")
    assert new.schema["children"].type == "numeric"
    scored = node("apply-model")(model=round_trip_model(trained.model, tmp_path), data=new).data
    assert get_cluster_names(scored) == get_cluster_names(trained.data)[1::-1]
    assert list(scored.to_pandas()["children"]) == ["2.0", "1"]
    from_numbers = trained.model.apply(Table.from_pandas(pd.DataFrame({"children": [1]})))
    assert get_cluster_names(from_numbers) == get_cluster_names(trained.data)[:1]


def test_ambiguous_numbers_use_training_format(load_csv, tmp_path):
    trained = node("kmeans", k=2)(data=load_csv('x,y\n"1,5",1\n"2,5",1\n"1.400,5",1\n"1.600,0",1\n', "old.csv"))
    new = load_csv("x,y\n1.500,1\n")
    assert new.cells("x").tolist() == [1.5]
    scored = round_trip_model(trained.model, tmp_path).apply(new)
    assert scored.cells("x").tolist() == [1500]
    assert get_cluster_names(scored) == get_cluster_names(trained.data)[3:]


@pytest.mark.parametrize(("training", "month"), [("{m}/25/2024", 2), ("25/{m}/2024", 11)])
def test_ambiguous_dates_use_training_format(load_csv, tmp_path, training, month):
    old = load_csv("joined\n" + "".join(training.format(m=m) + "\n" for m in (2, 2, 11, 11)), "old.csv")
    trained = node("kmeans", k=2)(data=node("formula", name="month", expression="month(joined)")(data=old).data)
    scored = round_trip_model(trained.model, tmp_path).apply(load_csv("joined\n02/11/2024\n"))
    assert scored.to_pandas()["joined"].dt.month.tolist() == [month]
    assert get_cluster_names(scored) == [get_cluster_names(trained.data)[0 if month == 2 else 2]]


def test_only_required_missing_columns_raise_error(customers):
    prepared = node("formula", name="twice", expression="2 * children")(data=customers).data
    model = node("kmeans", columns=["age", "income"], method="classic")(data=prepared).model
    frame = customers.to_pandas()
    assert len(model.apply(Table.from_pandas(frame[["income", "age"]]))) == 600
    with pytest.raises(FlowtoolError, match=r'no column "income", which the model needs\. Did you mean "incomes"'):
        model.apply(Table.from_pandas(frame.rename(columns={"income": "incomes"})))


def test_data_drift_warnings_report_row_counts():
    old = make_table(x=[0, 10, 20, 30], c=list("abab"), n=[1, 2, 1, 3], e=[1, 2, 3, 4])
    model = node("kmeans", k=2)(data=node("numeric-to-nominal", columns=["n"])(data=old).data).model
    new = make_table(x=[40, 900, -70], c=list("zaz"), n=[1, 4, 2], e=[np.nan] * 3)
    assert model.predict(new).warnings == [
        'Column "x" is far outside the training range of 0 to 30 in 2 rows, as far as 900.',
        'Column "c" has labels that the model has never seen in 2 rows: "z".',
        'Column "e" is empty in every new row.',
        'Column "n" has values that the model has never seen in 1 row. They count as missing.',
    ]
    with pytest.warns(FlowtoolWarning):
        assert len(model.apply(new)) == 3


def test_new_preprocessing_is_kept_and_training_steps_are_not_repeated(customers):
    def apply_preprocessing(table):
        return node("normalize")(data=node("formula", name="income", expression="log(income)")(data=table).data).data

    trained = node("kmeans", k=4, method="classic")(data=apply_preprocessing(customers))
    frame = customers.to_pandas()[:200]
    mismatched = Table.from_pandas(frame.assign(income=frame["income"] / 1024).rename(columns={"age": "tuổi"}))
    corrected = node("edit-columns", rename={"tuổi": "age"})(data=mismatched).data
    corrected = node("formula", name="income", expression="income * 1024")(data=corrected).data
    for rows in corrected, apply_preprocessing(corrected), apply_preprocessing(Table.from_pandas(frame)):
        assert get_cluster_names(trained.model.apply(rows)) == get_cluster_names(trained.data)[:200]


def test_distance_and_margin_match_nearest_centroids(customers):
    result = node("kmeans", k=3, columns=["age"], scale="none", distances=True)(
        data=customers.keep(customers.cells("age") > 0)
    )
    frame = result.data.to_pandas()
    distances = np.sort(np.abs(frame[["age"]].to_numpy() - result.model.centroids["age"].to_numpy()), axis=1)
    np.testing.assert_allclose(frame["distance"], distances[:, 0])
    np.testing.assert_allclose(frame["margin"], distances[:, 1] - distances[:, 0])
    assert result.model.apply(result.data, distances=True).schema.names[-3:] == ["cluster", "distance_2", "margin_2"]


def test_labels_reformatted_by_spreadsheet_are_matched():
    trained = node("kmeans", k=4)(data=make_table(c=["TRUE", "FALSE", "01", "2.50"]))
    scored = trained.model.apply(make_table(c=["True", "false", "1.0", "2.5"]))
    assert get_cluster_names(scored) == get_cluster_names(trained.data)
    assert list(scored.to_pandas()["c"]) == ["True", "false", "1.0", "2.5"]
    ambiguous_model = node("kmeans", k=2)(data=make_table(c=["01", "001"])).model
    assert "never seen" in ambiguous_model.predict(make_table(c=["1"])).warnings[0]


def test_header_matching_ignores_case_spaces_and_underscores(load_csv):
    trained = node("kmeans", k=2)(data=load_csv("size_band,due amount\n" + "007,1\nN1,9\n" * 3, "old.csv"))
    with pytest.warns(FlowtoolWarning, match='spelling: "Size Band", "DUE_AMOUNT"'):
        scored = trained.model.apply(load_csv("Size Band,DUE_AMOUNT\n007,1\n"))
    assert scored.to_pandas().iloc[0].tolist() == ["007", 1, get_cluster_names(trained.data)[0]]
    with pytest.raises(FlowtoolError, match='no column "size_band",'):
        trained.model.apply(load_csv("Size Band,SizeBand,due amount\n007,N1,1\n"))
