import json

import pytest

import flowtool


@pytest.fixture
def data_path(example_path):
    return example_path.parent / "data" / "customers.arff"


@pytest.mark.parametrize(
    "options",
    [
        ["--weight", "income=4", "--weight", "age=0.5"],
        ["--set", "column_weights=income=4, age=0.5"],
        ["--set", 'column_weights={"income": 4, "age": 0.5}'],
        ["--set", "column_weights=income=9,age=0.5", "--weight", "income=4"],
    ],
)
def test_cluster_applies_weights(run_cli, data_path, customers, options):
    expected = flowtool.node("kmeans", k=3, column_weights={"income": 4, "age": 0.5})(data=customers).model
    exit_code, stdout, _ = run_cli("cluster", data_path, "-k", 3, "--json", *options)
    assert (exit_code, json.loads(stdout)["sse"]) == (0, expected.sse)


def test_run_sets_weights(run_cli, example_path):
    expected = flowtool.Flow.load(example_path).with_params("kmeans", {"column_weights": {"income": 4}}).run()
    exit_code, stdout, _ = run_cli("run", example_path, "--set", "kmeans.column_weights=income=4")
    assert exit_code == 0
    assert expected["kmeans"].model.format_report() in stdout


@pytest.mark.parametrize(
    ("options", "expected_exit_code", "message"),
    [
        (["--weight", "income"], 2, "COL=FACTOR"),
        (["--weight", "income=much"], 1, '--weight cannot be "much"'),
        (["--weight", "income=nan"], 1, '--weight cannot be "nan"'),
        (["--weight", "income=-1"], 1, "must be from 0"),
        (["--weight", "incom=2"], 1, 'Did you mean "income"?'),
        (["--set", "column_weights=income"], 1, "NAME=VALUE"),
    ],
)
def test_invalid_weight_is_reported(run_cli, data_path, options, expected_exit_code, message):
    exit_code, _, stderr = run_cli("cluster", data_path, "-k", 2, *options)
    assert exit_code == expected_exit_code
    assert message in stderr


def test_ignore_keeps_a_selected_date(run_cli, tmp_path):
    (tmp_path / "data.csv").write_text("a,b,day\n1,5,2024-01-01\n2,3,2024-02-01\n4,4,2024-06-01\n")
    _, stdout, _ = run_cli(
        "cluster", tmp_path / "data.csv", "-k", 2, "--set", "columns=a,b,day", "--ignore", "b", "--json"
    )
    assert json.loads(stdout)["columns"] == ["a", "day"]
