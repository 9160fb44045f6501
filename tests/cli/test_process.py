"""Ctrl-C and closed pipes, in real processes."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import flowtool
from tests.flows import build_flow

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="signals and process groups are POSIX")

# Sends SIGINT at the first audit event with the given name and subject.
INTERRUPT_SCRIPT = """
import os, signal, sys, time
event, subject, swallowed = sys.argv[1:4]
del sys.argv[1:4]

def hook(name, facts):
    global event
    if name == event and subject in str(facts[0]):
        event = ""
        try:
            os.kill(os.getpid(), signal.SIGINT)
        except KeyboardInterrupt:
            if not swallowed:
                raise
        for _ in range(3000):  # as if the work went on
            time.sleep(0.01)

signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(hook)
import flowtool.__main__
"""

CLUSTER_COMMAND = "cluster in.csv -k 3 -o out.csv"
INTERRUPT_POINTS = {
    "starting": (CLUSTER_COMMAND, "import", "typer", ""),
    "in a library that swallows it": (CLUSTER_COMMAND, "import", "numpy", "yes"),
    "loading": (CLUSTER_COMMAND, "open", "in.csv", ""),
    "fitting": (CLUSTER_COMMAND, "exec", "assignment_float32.py", ""),
    "saving": ("convert in.csv out.csv", "os.chmod", ".tmp", ""),
    "saving from blocks on disk": ("apply model.json in.csv -o out.csv --memory 20kB", "os.rename", ".tmp", ""),
    "with a child process": ("run flow.json", "os.chmod", ".tmp", ""),
}


@pytest.fixture
def working_directory(tmp_path, customers):
    flowtool.save(customers, tmp_path / "in.csv")
    flowtool.node("kmeans", method="classic")(customers).model.save(tmp_path / "model.json")
    (tmp_path / "out.csv").write_text("old")
    load, save = (
        flowtool.node("csv-loader", path=tmp_path / "in.csv"),
        flowtool.node("save-data", path=tmp_path / "out.csv"),
    )
    fit = flowtool.node("svm", class_column="pep", cost=1000)  # the cost moves the fit to a worker process
    build_flow("load fit", "fit save", load=load, fit=fit, save=save).save(tmp_path / "flow.json")
    return tmp_path


def start_python(directory, *arguments, **streams):
    environment = os.environ | {"TMPDIR": str(directory), "PYTHONPATH": str(Path(flowtool.__file__).parents[1])}
    return subprocess.Popen(
        [sys.executable, *arguments], cwd=directory, env=environment, start_new_session=True, **streams
    )


@posix_only
@pytest.mark.parametrize("interrupt_point", INTERRUPT_POINTS)
def test_sigint_exits_without_traceback_or_file_changes(interrupt_point, working_directory):
    initial_files, (command, *hook_arguments) = set(working_directory.iterdir()), INTERRUPT_POINTS[interrupt_point]
    with start_python(
        working_directory, "-c", INTERRUPT_SCRIPT, *hook_arguments, *command.split(), stderr=subprocess.PIPE
    ) as process:
        assert b"Traceback" not in process.communicate()[1]
    assert process.returncode == -signal.SIGINT
    assert set(working_directory.iterdir()) == initial_files
    assert (working_directory / "out.csv").read_text() == "old"
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, 0)


def test_savers_run_when_output_pipe_is_closed(example_path):
    read_fd, write_fd = os.pipe()
    os.close(read_fd)
    exit_code = start_python(
        example_path.parent, "-m", "flowtool", "run", example_path, stdout=write_fd, stderr=write_fd
    ).wait()
    os.close(write_fd)
    assert exit_code == 0
    assert len(flowtool.load(flowtool.Flow.load(example_path)["save"].path)) == 600


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_output_to_full_disk_reports_one_line_error(tmp_path):
    with open("/dev/full", "wb") as full_device:  # noqa: PTH123
        process = start_python(tmp_path, "-m", "flowtool", "examples", stdout=full_device, stderr=subprocess.PIPE)
    assert process.communicate()[1].splitlines() == [b"Error: [Errno 28] No space left on device"]
    assert process.returncode == 1
