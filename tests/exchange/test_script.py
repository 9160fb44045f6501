"""Exporting a flow as a Python script."""

import ast
import os
import runpy
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest

import flowtool
from flowtool import Flow, FlowtoolError, node
from flowtool.engine import Link, Note, PlacedNode, Placeholder
from flowtool.exchange import write_script
from flowtool.report import as_text
from tests.tables import make_table

INJECTION_TEXT = '"); import os\nos.abort() # """ \'\'\' \\ \r\u2028\u202e\x00 {x} <b>x</b> a_$_b_$ tuổi\\'


def make_linear_flow(*steps, **flow_options):
    flow = Flow(**flow_options)
    for (previous_id, _), (node_id, step_node) in zip([(None, None), *steps], steps, strict=False):
        flow = flow.with_node(node_id, step_node)
        flow = flow.with_link(Link(previous_id, "data", node_id, "data")) if previous_id else flow
    return flow


@pytest.mark.filterwarnings("ignore::flowtool.FlowtoolWarning")
@pytest.mark.parametrize("name", ["customer-segments", "rfm-segments", "kmeans-by-hand"])
@pytest.mark.usefixtures("full_search")
def test_exported_examples_match_flow_results_in_subprocess(example_path, tmp_path, name):
    flow, copy_directory = Flow.load(example_path.with_stem(name)), tmp_path / "moved"
    assert write_script(flow, example_path.with_name("script.py")) == []
    shutil.copytree(example_path.parent, copy_directory)
    environment = os.environ | {"PYTHONUTF8": "1"}
    stdout = subprocess.check_output([sys.executable, copy_directory / "script.py"], encoding="utf-8", env=environment)
    results, linked_outputs = flow.run(), {(link.source, link.output) for link in flow.links}
    texts = [
        as_text(out)
        for key in results
        for port, out in results[key].outputs.items()
        if (key, port) not in linked_outputs
    ]
    assert any(texts) and all(text in stdout for text in texts if text)
    for saver, _ in flow.nodes.values():
        for path in saver.get_paths(written=True):
            assert (copy_directory / path.relative_to(example_path.parent)).exists()
            if saver.info.type == "save-data" and path.suffix != ".xlsx":
                assert (copy_directory / path.relative_to(example_path.parent)).read_bytes() == path.read_bytes()


def test_exported_script_has_expected_source(tmp_path):
    flow = make_linear_flow(
        ("load", node("csv-loader", path=tmp_path / "data" / "Khách hàng.csv")),
        ("scale", node("standardize")),
        ("kmeans", node("kmeans", start="kmeans++", seed=4, names=["Young", "Old"])),
        ("save", node("save-data", path=tmp_path / "out.csv")),
        name="Segments",
        notes=(Note("Monthly job"),),
    )
    write_script(flow.with_bypass("scale").with_title("kmeans", "Groups"), tmp_path / "job.py")
    assert (tmp_path / "job.py").read_text(encoding="utf-8").split("\n\n")[2:] == [
        "import flowtool\nfrom flowtool.report import as_text",
        "HERE = Path(__file__).parent",
        '# Monthly job\nkhach_hang = flowtool.load(HERE / "data/Khách hàng.csv")',
        'groups = flowtool.node("kmeans", k=3, seed=4, names=["Young", "Old"])(data=khach_hang)\n'
        "print(as_text(groups.model))",
        'flowtool.save(groups.data, HERE / "out.csv")\n',
    ]


def test_user_text_is_escaped(tmp_path):
    source, target = tmp_path / "'); import os #.parquet", tmp_path / "{x} $.parquet"
    flowtool.save(make_table(**{INJECTION_TEXT: [1, 2, 9], "y": [1, 1, 1]}), source)
    flow = make_linear_flow(
        (INJECTION_TEXT, node("parquet-loader", path=source)),
        ("import", node("edit-columns", rename={"y": f"y{INJECTION_TEXT}"})),
        ("flowtool", node("kmeans", k=2, columns=[INJECTION_TEXT], names=[INJECTION_TEXT])),
        ("print", node("save-data", path=target)),
        name=INJECTION_TEXT,
        notes=(Note(f"coding: utf-7\n{INJECTION_TEXT}"),),
        titles={"import": INJECTION_TEXT, "print": "1"},
    )
    write_script(flow, tmp_path / "job.py")
    tree = ast.parse((tmp_path / "job.py").read_bytes())
    assert INJECTION_TEXT in ast.get_docstring(tree, clean=False)
    assert "os" not in {getattr(part, "id", getattr(part, "name", "")) for part in ast.walk(tree)}
    runpy.run_path(str(tmp_path / "job.py"))
    saved = flowtool.load(target).schema
    assert saved.names[:2] == [INJECTION_TEXT, f"y{INJECTION_TEXT}"] and INJECTION_TEXT in saved["cluster"].labels


def test_unrunnable_nodes_are_omitted_with_warning(tmp_path):
    path = tmp_path / "rows.csv"
    flowtool.save(make_table(x=[1, 2]), path)
    flow = make_linear_flow(("load", node("csv-loader", path=path)), ("save", node("save-data", path=path)))
    flow = replace(
        flow, nodes={**flow.nodes, "j48": PlacedNode(Placeholder.from_port_names("J48", {}, [], ["data"], "No match."))}
    )
    flow = flow.with_node("after", node("standardize")).with_link(Link("j48", "data", "after", "data"))
    warnings = write_script(flow, tmp_path / "job.py")
    assert len(warnings) == 2 and "No match." in str(warnings) and "this flow reads that file" in str(warnings)
    assert "standardize" not in (names := runpy.run_path(str(tmp_path / "job.py"))) and len(names["rows"]) == 2
    assert "flowtool.save" not in (tmp_path / "job.py").read_text()


@pytest.mark.parametrize(("name", "message"), [("flow.txt", "end in .py"), ("flowtool.py", "hide"), ("csv.py", "hide")])
def test_invalid_script_name_raises_error(tmp_path, name, message):
    with pytest.raises(FlowtoolError, match=message):
        write_script(Flow(), tmp_path / name)
