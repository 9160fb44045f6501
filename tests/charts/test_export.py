import html
import re

import numpy as np
import pytest
from hypothesis import given, settings
from matplotlib.image import imread

from flowtool import FlowtoolError, charts, node
from flowtool.charts import ScatterMatrix, get_group_color, get_label_color
from tests.tables import make_table, table_strategy

SPECIAL_NAMES = "<b>x</b>", "a_$_b_$", '"); import os'


def make_special_name_table():
    first, second, third = SPECIAL_NAMES
    return make_table(**{first: [1, 2, 8, 9], second: [1, 3, 7, 9], third: ["$x^$", "$x^$", "<i>", "<i>"]})


def extract_svg_texts(chart, path):
    """Save `chart` as SVG and return its texts, which matplotlib writes as comments beside the glyph paths."""
    node("save-chart", path=path, ids=True)(chart=chart)
    return [html.unescape(text) for text in re.findall("<!-- (.*?) -->", path.read_text(encoding="utf-8"))]


@pytest.mark.parametrize("viewer", ["scatter-plot", "scatter-matrix", "distributions"])
def test_special_characters_render_literally(viewer, tmp_path):
    texts = extract_svg_texts(
        node(viewer, color=SPECIAL_NAMES[2])(data=make_special_name_table()).chart, tmp_path / "chart.svg"
    )
    assert {*SPECIAL_NAMES} <= {*texts}
    assert any(text.startswith("$x^$") for text in texts)


@pytest.mark.parametrize(
    "viewer", ["scatter-plot", "scatter-matrix", "distributions", "silhouette-plot", "kmeans-steps"]
)
def test_charts_show_segment_names(viewer, tmp_path):
    settings = {"k": 2, "names": ["$Rich$", "Poor"]}
    if viewer == "kmeans-steps":
        chart = node(viewer, **settings)(data=make_special_name_table()).chart
    else:
        chart = node(viewer)(data=node("kmeans", **settings)(data=make_special_name_table()).data).chart
    texts = " ".join(extract_svg_texts(chart, tmp_path / "chart.svg")) + chart.text()
    assert "$Rich$" in texts
    assert "cluster0" not in texts


def test_save_chart_uses_extension_format_and_requested_size(tmp_path):
    rows = np.random.default_rng(0).normal(size=(2, 11_000))
    chart = node("scatter-plot")(data=make_table(x=rows[0], y=rows[1])).chart
    for name, signature in ("a.png", b"\x89PNG"), ("b.SVG", b"<?xml"), ("new/c.pdf", b"%PDF"):
        node("save-chart", path=tmp_path / name, width=400, height=300)(chart=chart)
        assert (tmp_path / name).read_bytes().startswith(signature)
    assert imread(tmp_path / "a.png").shape[:2] == (600, 800)
    assert chart._repr_png_().startswith(b"\x89PNG")
    with pytest.raises(FlowtoolError, match=r"\.png"):
        node("save-chart", path=tmp_path / "d.bmp")(chart=chart)


@pytest.mark.filterwarnings("ignore:Glyph")  # rendering sets this filter, but pytest resets it
@settings(max_examples=15)
@given(table_strategy())
def test_scatter_matrix_renders_any_table_or_raises_error(table):
    if all(column.type == "string" for column in table.schema):
        with pytest.raises(FlowtoolError, match="nothing to plot"):
            ScatterMatrix.from_table(table)
    else:
        chart = ScatterMatrix.from_table(table)
        assert len(charts.render_chart_to_pixels(chart, 500, 400).plot_boxes) == len(chart.columns) * (
            len(chart.columns) - 1
        )


def get_point_colors(chart):
    """Render `chart` and return the RGB color at each row's point."""
    pixels, _, regions = charts.render_chart_to_pixels(chart, 500, 300)
    plane = next(region.plot_area for region in regions if region.plot_area)
    positions = (plane.to_pixels(x, y) for x, y in zip(chart.points.x, chart.points.y, strict=True))
    return np.array([pixels[int(y), int(x), :3] for x, y in positions], int)


def test_low_membership_points_are_lighter():
    table = make_table(x=[0, 0.1, 4.5, 9.9, 10], y=[0, 1, 4.5, 9, 10])
    chart = node("scatter-plot", centres=False)(data=node("fuzzy-cmeans", k=2)(data=table).data).chart
    lightness = get_point_colors(chart).sum(axis=1)
    assert lightness[2] > max(lightness[0], lightness[4]) + 50


def test_noise_and_unselected_points_are_gray():
    assert get_label_color(("a", "noise"), 1) == get_group_color(-1) != get_label_color(("a", "noise"), 0)
    table = make_table(x=[0, 1, 2], y=[0, 1, 2], cluster=["a", "noise", "a"])
    chart = node("scatter-plot", centres=False, selection=[{"runs": [[1, 2]]}])(data=table).chart
    assert (np.ptp(get_point_colors(chart), axis=1) < 25).tolist() == [False, True, True]


def test_saved_chart_omits_buttons(tmp_path):
    chart = node("choose-k", k=3, k_max=3)(data=make_table(x=[0, 1, 5, 6, 9, 10])).chart
    charts.save_chart(chart, tmp_path / "k.svg")
    svg = (tmp_path / "k.svg").read_text(encoding="utf-8")
    assert "your choice" in svg and "Back to automatic" not in svg
