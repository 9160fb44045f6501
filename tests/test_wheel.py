"""The wheel, installed outside the checkout."""

import os
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest
from hatchling.builders.wheel import WheelBuilder

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def wheel_path(tmp_path_factory):
    (path,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path_factory.mktemp("dist")), versions=["standard"])
    return path


def test_wheel_contains_exactly_sources_and_examples(wheel_path):
    def list_files(directory):
        paths = (path.relative_to(ROOT) for path in (ROOT / directory).rglob("*") if path.is_file())
        return {path.as_posix() for path in paths if not {"__pycache__", "out"} & set(path.parts)}

    with ZipFile(wheel_path) as archive:
        archived_names = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert archived_names == list_files("flowtool") | list_files("nodes") | {
        f"flowtool/{name}" for name in list_files("workflows")
    }


def test_wheel_declares_gui_entry_point(wheel_path):
    with ZipFile(wheel_path) as archive:
        (name,) = (name for name in archive.namelist() if name.endswith("/entry_points.txt"))
        assert "[gui_scripts]\nflowtool-gui = flowtool.cli.process:main" in archive.read(name).decode()


def test_installed_wheel_finds_nodes_and_examples(wheel_path, tmp_path):
    def run_python(*arguments):
        env = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
        process = subprocess.run([sys.executable, *arguments], cwd=tmp_path, env=env, capture_output=True, check=True)
        return process.stdout.decode()

    run_python("-m", "uv", "pip", "install", "--no-deps", "--no-index", "--no-cache", "--target", "site", wheel_path)
    assert run_python("-c", "import flowtool.examples as e; print(e.EXAMPLES_DIRECTORY)").startswith(str(tmp_path))
    assert "kmeans" in run_python("-m", "flowtool", "nodes")
    run_python("-m", "flowtool", "examples", "examples")
    run_python("-m", "flowtool", "convert", "examples/customer-segments.json", "segments.py")
    assert "customers.arff" in (tmp_path / "segments.py").read_text(encoding="utf-8")
