"""Plug-ins, installed as wheels and used in a subprocess, so that their registrations do not leak."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from babel.messages import pofile
from hatchling.builders.wheel import WheelBuilder

import flowtool
from tests.catalog import compile_catalog

ROOT = Path(__file__).parents[2]

WINDOW_SCRIPT = """
import json, sys, time
from pathlib import Path
from PySide6.QtCore import QSettings
from PySide6.QtWidgets import QApplication
from flowtool.ui.main_window.controller import MainController
from flowtool.ui.main_window.window import MainWindow

app = QApplication([])
QSettings.setDefaultFormat(QSettings.Format.IniFormat)
QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, sys.argv[1])
controller = MainController(MainWindow())
controller.main_window.show()
controller.file_actions.open_path(Path(sys.argv[2]))

def wait_until_idle():
    while controller.run_controller.is_running or not controller.document.flow.nodes:
        app.processEvents()
        time.sleep(0.005)

exec(sys.argv[3])
print(json.dumps(state))
controller.document.undo_stack.setClean()
controller.main_window.close()
"""

ADD_NODE_STEPS = """
controller.palette.search_edit.setText("largest")
controller.palette.search_edit.returnPressed.emit()
wait_until_idle()
state = {
    "group": controller.palette.items["top-rows"].parent().text(0),
    "editors": [*controller.inspector.form.editors],
    "ages": controller.run_controller.get_status("top-rows").result.data.cells("age").tolist(),
    "notices": [notice.text for notice in controller.tabs.notification_bar.visible_notifications.values()],
}
"""

SHOW_MODEL_STEPS = """
wait_until_idle()
controller.scene.set_selection(["fit"])
app.processEvents()
pane = controller.results_panel.pane
state = {
    "tabs": [pane.tab_bar.tabText(index) for index in range(pane.tab_bar.count())],
    "view": pane.views.currentWidget().widget().text(),
    "summary": pane.summary_label.text(),
}
"""

LABEL = "<yes>"


def install_plugin(source, site):
    (wheel,) = WheelBuilder(str(source)).build(directory=str(source / "dist"), versions=["standard"])
    options = ["--python", sys.executable, "--no-deps", "--no-index", "--no-cache", "--target", site]
    subprocess.run([sys.executable, "-m", "uv", "pip", "install", *options, wheel], check=True, capture_output=True)


def run_python(site, *arguments, language="en", status=0):
    variables = {
        "PYTHONPATH": os.pathsep.join([str(site), str(ROOT)]),
        "FLOWTOOL_LANGUAGE": language,
        "PYTHONUTF8": "1",
    }
    process = subprocess.run(
        [sys.executable, *arguments], env=os.environ | variables, capture_output=True, encoding="utf-8", timeout=600
    )
    assert process.returncode == status, process.stderr
    return process.stderr if status else process.stdout


def write_flow(path, links, **nodes):
    document = {
        "format": "flowtool-flow",
        "version": 1,
        "nodes": [{"id": key, "type": node_type, "params": params} for key, (node_type, params) in nodes.items()],
        "links": [dict(zip(("from", "to"), link.split(), strict=True)) for link in links],
    }
    path.write_text(json.dumps(document))
    return path


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A directory in which the majority-class plug-in is installed."""
    directory = tmp_path_factory.mktemp("plugin")
    source = shutil.copytree(ROOT / "tests" / "plugin", directory / "source")
    for path in source.rglob("*.po"):
        with path.open("rb") as file:
            path.with_suffix(".mo").write_bytes(compile_catalog(pofile.read_po(file)))
    install_plugin(source, directory / "site")
    return directory / "site"


@pytest.fixture
def training_flow(tmp_path):
    (tmp_path / "train.csv").write_text(f"x,class\n1.5,no\n2.5,{LABEL}\n9.5,{LABEL}\n1.5,no\n3.5,{LABEL}\n")
    (tmp_path / "new.csv").write_text("x\n1.5\n8.5\n")
    return write_flow(
        tmp_path / "train.json",
        ["load.data clip.data", "clip.data fit.data", *(f"fit.model {key}.model" for key in ("text", "save", "html"))],
        load=("csv-loader", {"path": "train.csv", "types": {"class": "nominal"}}),
        clip=("clip-values", {"column": "x"}),
        fit=("majority-class", {}),
        text=("text-viewer", {}),
        save=("save-model", {"path": "model.json"}),
        html=("save-report", {"path": "report.html"}),
    )


def test_documented_plugin_loads_and_broken_plugin_is_reported(tmp_path, example_path, customers):
    source, site = tmp_path / "source", tmp_path / "site"
    source.mkdir()
    page = (ROOT / "docs" / "command-line-and-python.md").read_text(encoding="utf-8")
    files = dict(re.findall(r"`([\w.]+)`\n\n```\w+\n(.*?)```", page, re.DOTALL))
    for name, text in files.items():
        (source / name).write_text(text, encoding="utf-8")
    assert len([*filter(None, files["flowtool_top.py"].splitlines())]) <= 20
    install_plugin(source, site)
    (site / "broken-1.0.dist-info").mkdir()
    (site / "broken-1.0.dist-info" / "METADATA").write_text("Metadata-Version: 2.1\nName: broken\nVersion: 1.0\n")
    (site / "broken-1.0.dist-info" / "entry_points.txt").write_text("[flowtool.nodes]\nbroken = broken:NODES\n")
    (site / "broken.py").write_text("raise SystemExit('needs a license')")

    data_path = example_path.parent / "data" / "customers.arff"
    state = json.loads(run_python(site, "-c", WINDOW_SCRIPT, tmp_path, data_path, ADD_NODE_STEPS))
    assert (state["group"], state["editors"]) == ("Row Filters", ["by", "count"])
    assert state["ages"] == sorted(customers.cells("age"), reverse=True)[:10]
    assert state["notices"] == ["""The plug-in "broken" did not load: SystemExit('needs a license')"""]


def test_plugin_model_is_reported_in_vietnamese(site, training_flow, tmp_path):
    assert f"Luôn dự đoán {LABEL}." in run_python(site, "-m", "flowtool", "run", training_flow, language="vi")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<h2>Lớp đa số</h2>" in page and "<p><b>&lt;yes&gt;</b></p>" in page


def test_plugin_model_is_saved_without_qt_and_applied_with_its_step(site, training_flow, tmp_path):
    script = "import sys, flowtool; flowtool.Flow.load(sys.argv[1]).run(); print('PySide6' in sys.modules)"
    assert run_python(site, "-c", script, training_flow) == "False\n"

    run_python(site, "-m", "flowtool", "apply", tmp_path / "model.json", tmp_path / "new.csv", "-o", tmp_path / "a.csv")
    assert flowtool.load(tmp_path / "a.csv").to_pandas().to_dict("list") == {"x": [1.5, 8.5], "prediction": [LABEL] * 2}

    scoring_flow = write_flow(
        tmp_path / "score.json",
        ["model.model apply.model", "load.data apply.data", "apply.data save.data"]
        + [f"{source} evaluate.{source.split('.')[1]}" for source in ("model.model", "load.data")],
        model=("model-loader", {"path": "model.json"}),
        load=("csv-loader", {"path": "new.csv"}),
        apply=("apply-model", {"values": "prepared"}),
        save=("save-data", {"path": "b.csv"}),
        evaluate=("evaluate", {}),
    )
    errors = run_python(site, "-m", "flowtool", "run", scoring_flow, status=1)
    assert "needs a ClusteringModel, but received a MajorityModel." in errors
    assert flowtool.load(tmp_path / "b.csv").to_pandas().to_dict("list") == {"x": [1.5, 2.5], "prediction": [LABEL] * 2}


def test_exported_script_prints_plugin_model(site, training_flow, tmp_path):
    document = json.loads(training_flow.read_bytes())
    training_flow.write_text(json.dumps(document | {"nodes": document["nodes"][:3], "links": document["links"][:2]}))
    run_python(site, "-m", "flowtool", "convert", training_flow, tmp_path / "job.py")
    assert run_python(site, tmp_path / "job.py") == f"Always predicts {LABEL}.\n"


def test_plugin_view_is_shown_in_window(site, training_flow, tmp_path):
    state = json.loads(run_python(site, "-c", WINDOW_SCRIPT, tmp_path, training_flow, SHOW_MODEL_STEPS))
    assert state == {"tabs": ["Majority class", "Report", "Log"], "view": LABEL, "summary": LABEL}
