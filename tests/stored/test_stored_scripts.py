"""Scripts exported by a released flowtool must keep running. Never edit the files in `scripts`."""

import runpy
from pathlib import Path

import pytest

from flowtool import FlowtoolWarning

SCRIPT_PATH = Path(__file__).with_name("scripts") / "selections_0_1_0.py"


def run_script(path, capsys):
    """Run the script, check its segment names, selections and output, and return its SSE and silhouette."""
    variables = runpy.run_path(str(path))
    model = variables["segments"].model
    assert model.names == ("Khách lớn", "cluster1", "Occasional")
    selections = [variables[name].selected for name in ("by_segment", "by_row", "by_lasso", "profile")]
    assert [len(table) for table in selections] == [22, 4, 22, 22]
    printed = capsys.readouterr().out
    assert model.format_report() in printed and str(variables["scores"]) in printed
    return model.sse, variables["scores"].silhouette


def test_script_without_scale_uses_the_balanced_distance(capsys):
    with pytest.warns(FlowtoolWarning, match="The projection has changed since the lasso was drawn"):
        sse, _ = run_script(SCRIPT_PATH, capsys)
    assert sse == pytest.approx(11.75221843934672)


def test_script_with_range_scale_added_gives_released_results(capsys, tmp_path):
    source = SCRIPT_PATH.read_text("utf-8").replace('"kmeans",', '"kmeans", scale="range", keep_scaled=True,')
    (tmp_path / "script.py").write_text(source, "utf-8")
    assert run_script(tmp_path / "script.py", capsys) == pytest.approx((1.1410420631990983, 0.7704556921137384))
