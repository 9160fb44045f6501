"""Messages name the option of the command that prints them."""

import json
import re
import subprocess
import sys

import pytest

import flowtool
from flowtool.cli.app import build_translated_command_group
from flowtool.cli.loader_options import OPTIONS_BY_PARAMETER
from flowtool.cli.setting_formatters import ParameterAsOptionFormatter, ParameterAsSetOptionFormatter
from flowtool.io.formats import FORMATS
from flowtool.store.settings import require_table_fits_in_memory
from flowtool.utils.setting_names import set_setting_formatter

DATA_COMMANDS = ["cluster", "apply", "convert"]
VALID_CSV = "x,y\n1,2\n3,4\n8,9\n"
INVALID_CSV = "a,b\n1,2,3\n" + VALID_CSV


@pytest.fixture
def make_arguments(tmp_path):
    """A function that writes `content` to a CSV file, and returns the arguments that make `command` read it."""
    path, output_path, model_path = tmp_path / "in.csv", tmp_path / "out.csv", tmp_path / "model.json"

    def make(command, content):
        if command == "apply":
            path.write_text(VALID_CSV)
            flowtool.node("kmeans", k=2)(data=flowtool.load(path)).model.save(model_path)
        path.write_text(content)
        return {
            "cluster": [command, path, "-k", 2, "-o", output_path],
            "apply": [command, model_path, path, "-o", output_path],
            "convert": [command, path, output_path],
        }[command]

    return make


@pytest.mark.parametrize("command", DATA_COMMANDS)
def test_every_loader_parameter_is_an_option(command):
    parameters = {name for file_format in FORMATS.values() for name in file_format.get_options_class().model_fields}
    options = {
        option for parameter in build_translated_command_group().commands[command].params for option in parameter.opts
    }
    assert set(OPTIONS_BY_PARAMETER) == parameters
    assert set(OPTIONS_BY_PARAMETER.values()) <= options


@pytest.mark.parametrize("command", DATA_COMMANDS)
def test_error_names_the_option_that_fixes_it(run_cli, make_arguments, command):
    arguments = make_arguments(command, INVALID_CSV)
    status, _, stderr = run_cli(*arguments)
    assert status == 1
    assert re.findall(r"--[\w-]+", stderr) == ["--separator", "--header-row"]
    assert run_cli(*arguments, "--header-row", 3)[0] == 0


def test_python_names_the_parameter_after_a_command(run_cli, make_arguments, tmp_path):
    run_cli(*make_arguments("convert", INVALID_CSV))
    with pytest.raises(flowtool.FlowtoolError, match=re.escape('"Header row" (header_row)')):
        flowtool.load(tmp_path / "in.csv")


def test_run_names_the_node_that_failed(run_cli, tmp_path):
    (tmp_path / "valid.csv").write_text(VALID_CSV)
    (tmp_path / "invalid.csv").write_text(INVALID_CSV)
    nodes = [{"id": name, "type": "csv-loader", "params": {"path": f"{name}.csv"}} for name in ("valid", "invalid")]
    (tmp_path / "flow.json").write_text(
        json.dumps({"format": "flowtool-flow", "version": 1, "nodes": nodes, "links": []})
    )
    status, _, stderr = run_cli("run", tmp_path / "flow.json")
    assert status == 1
    assert "--set invalid.header_row=" in stderr
    assert run_cli("run", tmp_path / "flow.json", "--set", "invalid.header_row=3")[0] == 0


def test_error_on_a_dask_worker_names_the_option(make_arguments):
    pytest.importorskip("distributed")
    arguments = make_arguments("convert", "x,y\n" + "1,2\n" * 400_000 + "1,2,3\n")
    command = [sys.executable, "-m", "flowtool", *map(str, arguments), "--scheduler", "local"]
    stderr = subprocess.run(command, capture_output=True, encoding="utf-8", check=False).stderr
    assert re.findall(r"--[\w-]+", stderr) == ["--separator", "--header-row"]


def test_type_and_role_options(run_cli, make_arguments, tmp_path):
    arguments = [*make_arguments("convert", "a=b,y\n1,2\n")[:2], tmp_path / "out.parquet"]
    assert run_cli(*arguments, "--type", "a=b=nominal", "--role", "y=ignored")[0] == 0
    schema = flowtool.load(tmp_path / "out.parquet").schema
    assert (schema["a=b"].type, schema["y"].role) == ("nominal", "ignored")
    assert '--type cannot be "number"' in run_cli(*arguments, "--type", "y=number")[2]
    assert run_cli(*arguments, "--role", "y")[0] == 2


def test_cluster_sets_any_kmeans_parameter(run_cli, make_arguments):
    arguments = make_arguments("cluster", VALID_CSV)
    assert json.loads(run_cli(*arguments, "--json", "--set", "columns=y")[1])["columns"] == ["y"]
    assert run_cli(*arguments, "--set", "columns")[0] == 2


def test_parameter_without_an_option_or_a_node():
    assert ParameterAsOptionFormatter({})("decimals", "Decimals") == "the parameter decimals (in a flow only)"
    assert ParameterAsSetOptionFormatter({})("k", "Clusters") == "--set NODE.k="


@pytest.mark.parametrize("formatter", [ParameterAsOptionFormatter({}), ParameterAsSetOptionFormatter({})])
def test_memory_budget_error_names_the_option(formatter):
    set_setting_formatter(formatter)
    try:
        with flowtool.configure(memory="1MB"), pytest.raises(flowtool.FlowtoolError, match=r"budget with --memory\.$"):
            require_table_fits_in_memory(1_000_000, 8_000_000)
    finally:
        set_setting_formatter(None)
