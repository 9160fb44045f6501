import json
import os
import subprocess
import sys
from importlib.metadata import version

import pytest

import flowtool
from flowtool.ui.application import launcher


@pytest.fixture
def data_path(example_path):
    return example_path.parent / "data" / "customers.arff"


def test_cluster_reproduces_weka_result_on_bank_data(run_cli, shared_directory):
    exit_code, stdout, _ = run_cli(
        "cluster", shared_directory / "weka/data/bank-data.arff", "-k", 5, "--weka", "--json"
    )
    statistics = json.loads(stdout)
    assert (exit_code, statistics["iterations"], statistics["sizes"]) == (0, 6, [89, 108, 117, 110, 176])
    assert statistics["sse"] == pytest.approx(1452.3918, abs=1e-4)
    assert len(statistics["centroids"][0]) == len(statistics["columns"]) == 11


def test_cluster_keeps_ignored_columns_and_avoids_heavy_imports(data_path, tmp_path):
    output_path = tmp_path / "out.arff"
    arguments = ["cluster", data_path, "-k", "4", "--ignore", "sex", "-o", output_path, "--json"]
    process = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "flowtool", *arguments], capture_output=True, check=True
    )
    assert "sex" not in json.loads(process.stdout)["columns"]
    assert flowtool.load(output_path).schema.names == [*flowtool.load(data_path).schema.names, "cluster"]
    imported = {line.split()[-1] for line in process.stderr.decode().splitlines() if line}
    assert not imported & {"pandas", "matplotlib", "PySide6"}


def test_run_prints_results_and_writes_files(run_cli, example_path, tmp_path):
    exit_code, stdout, stderr = run_cli(
        "run", example_path, "--set", "kmeans.k=2", "--set", "kmeans.columns=age,income", "--charts", tmp_path
    )
    assert exit_code == 0
    assert stdout.count("Within cluster sum of squared errors") == 1
    assert "cluster1" in stdout
    assert "cluster2" not in stdout
    assert "Wrote 600 rows" in stderr
    assert (tmp_path / "scatter.png").read_bytes().startswith(b"\x89PNG")


def test_run_finishes_other_branches_after_node_failure(run_cli, example_path):
    exit_code, stdout, stderr = run_cli("run", example_path, "--set", "scatter.x=agee")
    assert exit_code == 1
    assert 'scatter: Error: There is no column "agee". Did you mean "age"?' in stderr
    assert "Final cluster centroids" in stdout


def test_invalid_arguments_report_error_and_exit_code(run_cli, example_path, data_path):
    for arguments, expected_exit_code, message in [
        (["cluster", "gone.arff", "-k", 2], 1, "There is no file"),
        (["cluster", data_path, "-k", 2, "--ignore", "nope"], 1, 'no column "nope"'),
        (["cluster", data_path, "-k", 2, "-o", data_path], 1, "Will not write over"),
        (["cluster", data_path, "-k", 2, "-o", "out.exe"], 1, "must end in"),
        (["cluster", data_path], 2, "-k"),
        (["run", example_path, "--set", "kmeans.k=x"], 1, "--set kmeans.k= cannot be"),
        (["run", example_path, "--set", "k"], 2, "NODE.PARAM=VALUE"),
        (["clutser"], 2, "No such command"),
    ]:
        exit_code, stdout, stderr = run_cli(*arguments)
        assert (exit_code, stdout) == (expected_exit_code, "")
        assert message in stderr


def test_nodes_lists_types_and_examples_keeps_existing_files(run_cli, tmp_path):
    assert "kmeans" in run_cli("nodes")[1]
    assert "One of: best, classic." in run_cli("nodes", "kmeans")[1]
    (tmp_path / "customer-segments.json").write_text("mine")
    assert run_cli("examples", tmp_path)[0] == 0
    assert (tmp_path / "customer-segments.json").read_text() == "mine"
    assert (tmp_path / "data" / "customers.arff").exists()


def test_gui_launch_reports_missing_libraries_and_display(run_cli, monkeypatch):
    monkeypatch.setattr(launcher, "find_missing_qt_system_packages", lambda x11: ["libegl1"])
    assert "apt-get install libegl1" in run_cli()[2]
    monkeypatch.setitem(os.environ, "QT_QPA_PLATFORM", "")
    monkeypatch.setattr(launcher, "has_display", lambda: False)
    assert "no display" in run_cli("flow.json")[2]


def test_cluster_selects_k_automatically(run_cli, shared_directory):
    exit_code, stdout, stderr = run_cli(
        "cluster",
        shared_directory / "quality/s-set1.arff",
        "--ignore",
        "CLASS",
        "-k",
        "auto",
        "--k-min",
        14,
        "--k-max",
        16,
        "--json",
    )
    assert (exit_code, len(json.loads(stdout)["sizes"])) == (0, 15)
    assert "K = 15 is recommended" in stderr
    assert run_cli("cluster", "any.arff", "-k", "some")[0] == 2


def test_model_can_be_overwritten_in_input_directory(run_cli, tmp_path):
    (tmp_path / "a.csv").write_text("x\n1\n2\n3\n4\n")
    for _ in range(2):
        assert run_cli("cluster", tmp_path, "-k", 2, "--weka", "--model", tmp_path / "model.json")[0] == 0


def test_convert_prints_loader_warnings(run_cli, tmp_path):
    source, output_path = tmp_path / "t.csv", tmp_path / "t.parquet"
    source.write_bytes("tên;giá\nx;120.000\n".encode("cp1258"))
    exit_code, _, stderr = run_cli("convert", source, output_path, "--encoding", "cp1258")
    assert (exit_code, flowtool.load(output_path).cells("giá").tolist()) == (0, [120000])
    assert 'Warning: Column "giá" is valid with both decimal separators' in stderr
    assert "Will not write over" in run_cli("convert", source, source)[2]


def test_cluster_ignores_saved_cluster_column(run_cli, data_path, tmp_path):
    _, first, _ = run_cli("cluster", data_path, "-k", 3, "--json", "-o", tmp_path / "segments.csv")
    _, second, stderr = run_cli("cluster", tmp_path / "segments.csv", "-k", 3, "--json")
    assert json.loads(second)["columns"] == json.loads(first)["columns"]
    assert '"cluster" (ignored)' in stderr


def test_convert_rejects_output_in_input_directory(run_cli, tmp_path):
    (tmp_path / "a.csv").write_text("x\n1\n")
    assert "would read it as data" in run_cli("convert", tmp_path, tmp_path / "b.csv")[2]
    assert not (tmp_path / "b.csv").exists()


def test_cluster_accepts_scale_and_class_options(run_cli, data_path, tmp_path):
    report_path = tmp_path / "report.html"
    _, stdout, _ = run_cli(
        "cluster", data_path, "-k", 3, "--scale", "standard", "--class", "pep", "--json", "--report", report_path
    )
    statistics = json.loads(stdout)
    assert "pep" not in statistics["columns"]
    expected = flowtool.node("kmeans", scale="standard", columns=statistics["columns"])(flowtool.load(data_path))
    assert statistics["sse"] == expected.model.sse
    assert "Adjusted Rand" in report_path.read_text(encoding="utf-8")


def test_cluster_accepts_decimal_option(run_cli, tmp_path):
    (tmp_path / "t.csv").write_text("x;y\n1.500;1\n2.500;1\n")
    for decimal_separator, centroid in ("comma", 2000), ("point", 2):
        _, stdout, _ = run_cli(
            "cluster", tmp_path / "t.csv", "-k", 1, "--weka", "--decimal", decimal_separator, "--json"
        )
        assert json.loads(stdout)["centroids"] == [[centroid, 1]]


def test_version_option_prints_package_version(run_cli):
    assert run_cli("--version")[:2] == (0, f"flowtool {version('flowtool')}\n")
