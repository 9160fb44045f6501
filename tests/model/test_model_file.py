import json
import subprocess
import sys
from functools import reduce
from operator import getitem

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import flowtool
from flowtool import FlowtoolError, Table, load_model, node
from flowtool.examples import EXAMPLES_DIRECTORY
from tests.tables import make_table

ALL_STEPS = [
    ("remove-columns", {"columns": ["car"]}),
    ("replace-missing", {}),
    ("formula", {"name": "per year", "expression": "income / max(age)"}),
    ("edit-columns", {"rename": {"age": "years"}, "merge": {"region": {"RURAL": "TOWN"}}}),
    ("discretize", {"columns": ["years"], "bins": 4}),
    ("numeric-to-nominal", {"columns": ["children"]}),
    ("nominal-to-binary", {"columns": ["region"]}),
    ("kmeans", {"k": 2, "method": "classic"}),
    ("standardize", {}),
    ("pca", {}),
]


def apply_steps(table, chain):
    for node_type, params in chain:
        table = node(node_type, **params)(data=table).data
    return table


@pytest.fixture(scope="module")
def fit_result(customers):
    return node("kmeans", k=4, method="classic", names=["A", "B"])(data=apply_steps(customers, ALL_STEPS))


@pytest.fixture(scope="module")
def model_path(fit_result, tmp_path_factory):
    fit_result.model.save(path := tmp_path_factory.mktemp("model") / "model.json")
    return path


def test_all_steps_survive_round_trip(fit_result, model_path, customers, tmp_path):
    model = load_model(model_path)
    assert model.names == ("A", "B", "cluster2", "cluster3")
    assert model.format_report() == fit_result.model.format_report()
    np.testing.assert_array_equal(model.apply(customers).cells("cluster"), fit_result.data.cells("cluster"))
    model.save(tmp_path / "again.json")
    assert (tmp_path / "again.json").read_bytes() == model_path.read_bytes()


def test_cli_apply_reproduces_clusters_with_shuffled_columns(customers, tmp_path):
    chain = [("replace-missing", {}), ("standardize", {}), ("pca", {})]
    result = node("kmeans", k=5)(data=apply_steps(flowtool.load(EXAMPLES_DIRECTORY / "data" / "customers.arff"), chain))
    node("save-model", path=tmp_path / "model.json")(model=result.model)
    customers.to_pandas().sample(frac=1, axis=1, random_state=1)[::-1].to_csv(tmp_path / "new.csv", index=False)
    command = [sys.executable, "-m", "flowtool", "apply", "model.json", "new.csv", "-o", "scored.csv"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    scored = pd.read_csv(tmp_path / "scored.csv")
    assert list(scored) == [*pd.read_csv(tmp_path / "new.csv"), "cluster"]
    assert list(scored["cluster"])[::-1] == list(result.data.to_pandas()["cluster"])


def test_model_file_omits_identifiers(tmp_path):
    table = make_table(person=["Alpha", "Beta", "Gamma", "Delta"], x=[1, 2, 8, 9])
    table = node("edit-columns", types={"person": "nominal"})(data=node("replace-missing")(data=table).data).data
    node("kmeans", k=2, columns=["x"])(data=table).model.save(tmp_path / "model.json")
    assert "Alpha" not in (tmp_path / "model.json").read_text()
    assert len(load_model(tmp_path / "model.json").apply(make_table(x=[3]))) == 1


def test_constants_missing_centroids_and_special_names_round_trip(tmp_path):
    frame = pd.DataFrame(
        {'"); import os': [1, 1, 1, 1], "tuổi": [np.nan, np.nan, 5, 6], "c": ["1", "1", "Infinity", None]}
    )
    table = Table.from_pandas(frame.astype({"c": "category"}))
    result = node("kmeans", k=2, replace_missing=False, method="classic")(data=table)
    result.model.save(tmp_path / "model.json")
    json.loads((tmp_path / "model.json").read_bytes(), parse_constant=pytest.fail)
    model = load_model(tmp_path / "model.json")
    np.testing.assert_array_equal(model.centroid_matrix, result.model.centroid_matrix)
    assert model.encoder == result.model.encoder


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3}, "from a newer flowtool"),
        ({"format": "flowtool-flow"}, "not a model, but a flow"),
        ({"rule": {"kind": "os.system"}}, 'rule: "os.system" is unknown'),
        ({"steps": [{"step": "rescale"}]}, r"steps\[0\]: scalings: it is missing"),
        ({"steps": []}, 'no column "PC1"'),
        ({"segments": [{"name": "A", "rows": 1, "weight": 1, "centre": {}}]}, 'no valid value for column "PC1"'),
    ],
)
def test_invalid_model_file_raises_descriptive_error(model_path, tmp_path, change, message):
    (tmp_path / "bad.json").write_text(json.dumps(json.loads(model_path.read_bytes()) | change))
    with pytest.raises(FlowtoolError, match=f"bad.json: .*{message}"):
        load_model(tmp_path / "bad.json")


@pytest.fixture(scope="module", params=["classic", "best"])
def method_model_path(request, model_path, customers):
    if request.param == "classic":
        return model_path
    node("kmeans", k=4)(data=customers).model.save(path := model_path.with_name("balanced.json"))
    return path


@pytest.mark.parametrize(
    ("keys", "value", "message"),
    [
        (("columns", 0, "transform", "knots"), [2, 1], 'columns: it has no valid encoding for column "x"'),
        (("columns", 0, "transform", "knots"), list(range(99)), "knots"),
        (("columns", 1, "indicators", "labels"), ["a", "b", "z"], 'columns: it has no valid encoding for column "c"'),
        (("segments", 0, "coordinates"), [0, 1], "segments: it should have 4 coordinates"),
        (("segments", 0, "coordinates"), None, "segments: it should have 4 coordinates"),
    ],
)
def test_invalid_balanced_state_is_rejected(tmp_path, keys, value, message):
    table = make_table(x=[1, 2, 8, 9], c=pd.Categorical(list("abca")))
    node("kmeans", k=2)(data=table).model.save(path := tmp_path / "model.json")
    document = json.loads(path.read_bytes())
    reduce(getitem, keys[:-1], document)[keys[-1]] = value
    path.write_text(json.dumps(document))
    with pytest.raises(FlowtoolError, match=message):
        load_model(path)


@given(st.data())
def test_mutated_model_file_loads_or_raises_flowtool_error(method_model_path, customers, data):
    model_path = method_model_path
    parent = document = json.loads(model_path.read_bytes())
    while True:
        key = data.draw(st.sampled_from(list(parent) if isinstance(parent, dict) else range(len(parent))))
        if not (isinstance(parent[key], dict | list) and parent[key]) or data.draw(st.integers(0, 7)) == 7:
            break
        parent = parent[key]
    parent[key] = data.draw(st.sampled_from([None, 0, -1, 1e308, "", "age", "NaN", [], [1], {}, True]))
    (edited_path := model_path.with_name("edited.json")).write_text(json.dumps(document))
    try:
        model = load_model(edited_path)
        labels = model.predict(customers).table.cells("cluster")
        assert model.format_report()
        assert 0 <= labels.min() <= labels.max() < len(model.names)
    except FlowtoolError as error:
        assert str(error)


def test_html_repr_escapes_names():
    result = node("kmeans", k=1, names=["<i>all</i>"])(data=make_table(**{"<b>x</b>": [1, 2]}))
    assert "<th>&lt;b&gt;x&lt;/b&gt;</th>" in result.model._repr_html_()
    assert "<td>&lt;i&gt;all&lt;/i&gt;</td><td>2</td><td>1.5</td>" in result.model._repr_html_()


@pytest.mark.parametrize(
    ("old", "new"),
    [('"b"]', '"b", "a"]'), ('"b"]', '"b", "\\ud800"]'), ('"divisor": 1.0', '"divisor": 0'), ("0.25", "1e-320")],
)
def test_invalid_labels_and_near_zero_divisors_are_rejected(tmp_path, old, new):
    table = make_table(x=[1, 2, 8, 9], y=[0, 0, 0.25, 0.25], c=list("abab"))
    projected = node("pca", columns=["x"], center_only=True)(data=table).data
    node("kmeans", k=2)(data=projected).model.save(path := tmp_path / "model.json")
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(FlowtoolError, match=r"model\.json"):
        load_model(path)
