import numpy as np
import pandas as pd
import pytest

from flowtool import FlowtoolError, charts, node
from flowtool.charts import ScatterChart, get_group_color
from flowtool.charts.points import rasterizer
from tests.tables import make_table


def test_defaults_plot_first_numeric_columns_with_centroids(customers):
    result = node("kmeans", values="prepared", k=3)(data=node("replace-missing")(data=customers).data)
    chart = ScatterChart.from_table(result.data)
    assert (chart.x.name, chart.y.name, chart.color.name) == ("age", "income", "cluster")
    np.testing.assert_allclose(list(chart.points.centroids.values()), result.model.centroids[["age", "income"]])
    assert chart.format_tooltip(0).startswith("Row 1\nid: C0001\ncluster: cluster")


def test_jitter_affects_only_nominal_axes_within_category(customers):
    marks = ScatterChart.from_table(customers, "region", "age", jitter=1).points
    np.testing.assert_array_equal(marks.y, customers.cells("age")[marks.rows])
    np.testing.assert_array_equal(marks.x.round(), customers.cells("region")[marks.rows])
    assert len(np.unique(marks.x)) == len(marks.rows) < len(customers)


@pytest.mark.parametrize("rows", [100, 20_000])
def test_points_render_at_expected_pixels(rows):
    side = np.arange(rows) % 2
    chart = ScatterChart.from_table(
        make_table(x=side * 1.0, y=side * 1.0, g=np.array(["a", "b"])[side]), color="g", show_centroids=False
    )
    pixels, [(left, top, width, height)], _ = charts.render_chart_to_pixels(chart, 500, 300)
    for group, fraction in enumerate([0.05 / 1.1, 1.05 / 1.1]):
        x, y = int(left + fraction * width), int(top + (1 - fraction) * height)
        nearby_pixels = pixels[y - 1 : y + 2, x - 1 : x + 2, :3].reshape(-1, 3).astype(int)
        assert np.abs(nearby_pixels - list(bytes.fromhex(get_group_color(group)[1:]))).max(axis=1).min() < 6


def test_date_axis_renders_at_double_pixel_ratio():
    table = make_table(day=pd.date_range("2024", periods=3), n=[1, 2, 3])
    assert charts.render_chart_to_pixels(ScatterChart.from_table(table), 300, 200, 2).pixels.shape == (400, 600, 4)


def test_dollar_signs_are_not_parsed_as_mathtext(tmp_path):
    table = make_table(**{"spend_$_per_$": [1, 2, 3], "$a_$": ["$x^$", "_b", "_b"]})
    charts.save_chart(ScatterChart.from_table(table, color="$a_$"), tmp_path / "c.svg")
    assert "_b (2)" in (tmp_path / "c.svg").read_text()


@pytest.mark.parametrize("settings", [{"color": "#2"}, {"y": "#not 1"}])
def test_invalid_column_position_raises_error(customers, settings):
    with pytest.raises(FlowtoolError):
        node("scatter-plot", **settings)(data=customers)


def test_point_layer_is_independent_of_its_bands(customers, monkeypatch):
    def render_pixels():
        chart = ScatterChart.from_table(customers, color="region")
        return charts.render_scatter_layer(chart, charts.Box(0, 0, 200, 90), 1, charts.LIGHT_STYLE).pixels

    expected = render_pixels()
    monkeypatch.setattr(rasterizer, "_PIXELS_PER_BAND", 400)
    np.testing.assert_array_equal(render_pixels(), expected)
    assert expected.any()
