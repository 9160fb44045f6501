"""Attribute selection and MDL discretization."""

import numpy as np
import pytest

import flowtool
from flowtool import FlowtoolError, Table, charts, node
from flowtool.data import Column, ColumnType, Role
from flowtool.engine import Context
from tests.learn.weka_cases import SYNTHETIC_DIRECTORY, parametrize_cases

METHODS = "info-gain", "gain-ratio", "correlation", "cfs"


@pytest.fixture(scope="module")
def plots():
    return flowtool.load(SYNTHETIC_DIRECTORY / "field-plots.arff", roles={"crop": "class"})


def make_numeric_table(weights=None, **values):
    columns = [Column(name, ColumnType.NUMERIC, role=Role.CLASS if name == "y" else Role.FEATURE) for name in values]
    return Table.from_columns(columns, [np.array(column, float) for column in values.values()], weights)


@parametrize_cases("select-attributes")
def test_matches_weka(case):
    chart = node("select-attributes", method=case.method, weka_options=case.weka_options)(data=case.load_table()).chart
    if case.method == "cfs":
        assert chart.selected == case.expected["selected"]
    else:
        assert chart.scores == pytest.approx(case.expected["scores"], abs=1e-9)
        assert list(chart.scores.values()) == sorted(chart.scores.values(), reverse=True)
        assert chart.selected == list(chart.scores)


def test_mdl_cuts_match_weka(plots):
    assert node("discretize", method="mdl")(data=plots).data.steps[-1].cuts == {
        "moisture": (0.45, 2.1500000000000004, 3.3499999999999996),
        "moisture_copy": (0.55, 2.05, 3.55),
        "depth": (-1.5,),
        "noise": (),
        "constant": (),
        "acidity": (0.28,),
    }


def test_mdl_skips_rows_without_class_and_leaves_numeric_class_unchanged():
    table = make_numeric_table(x=range(60), y=[0] * 20 + [1] * 20 + [np.nan] * 20)
    result = node("discretize", method="mdl", columns=["x", "y"])(data=table).data
    assert result.steps[-1].cuts == {"x": (19.5,)}


def test_output_keeps_best_columns_and_unscored_ones(plots):
    result = node("select-attributes", count=2, columns=["noise", "depth", "moisture", "moisture_copy"])(data=plots)
    assert result.chart.selected == ["moisture_copy", "moisture"]
    assert set(plots.schema.names) - set(result.data.schema.names) == {"noise", "depth"}
    assert flowtool.prep.replay_steps(plots, result.data.steps).schema == result.data.schema
    assert "moisture_copy" in result.chart.text()


def test_ranker_options_limit_count_and_score(plots):
    assert len(node("select-attributes", weka_options="-N 3")(data=plots).chart.selected) == 3
    assert node("select-attributes", weka_options="-T 0.7")(data=plots).chart.selected == ["moisture_copy"]


def test_negative_correlation_ranks_by_magnitude_unless_following_weka():
    table = make_numeric_table(weak=[1, 3, 2, 2], strong=[4, 3, 2, 1], y=[1, 2, 3, 4])
    assert node("select-attributes", method="correlation", count=1)(data=table).chart.selected == ["strong"]
    assert node("select-attributes", method="correlation", weka_options="-N 1")(data=table).chart.selected == ["weak"]


@pytest.mark.parametrize("method", ["info-gain", "gain-ratio", "cfs"])
def test_row_weights_equal_repeated_rows(method):
    generator = np.random.default_rng(0)
    y, repeats = generator.integers(2, size=80), generator.integers(1, 4, 80)
    x = y + generator.normal(size=80).round(1)
    selector = node("select-attributes", method=method)
    weighted = selector(data=make_numeric_table(repeats.astype(float), x=x, y=y)).chart.scores
    assert weighted["x"] > 0
    assert weighted == pytest.approx(
        selector(data=make_numeric_table(x=x.repeat(repeats), y=y.repeat(repeats))).chart.scores
    )


@pytest.mark.parametrize("method", METHODS)
def test_finds_informative_columns_among_noise(method):
    generator = np.random.default_rng(1)
    y, values = generator.integers(2, size=300), generator.normal(size=(200, 300))
    values[[7, 150]] += 2 * y
    table = make_numeric_table(**{f"x{index}": column for index, column in enumerate(values)}, y=y)
    assert set(list(node("select-attributes", method=method)(data=table).chart.scores)[:2]) == {"x7", "x150"}


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"x": [1, 2]}, "Choose the class column"),
        ({"x": [1, 2], "y": [1, 1]}, "at least two different values"),
        ({"x": range(50), "y": range(50)}, "has 50 different values"),
        ({"y": [0, 1]}, "no numeric or categorical column"),
    ],
)
def test_unusable_table_gets_clear_error(values, message):
    with pytest.raises(FlowtoolError, match=message):
        node("select-attributes").execute(Context(), {"data": make_numeric_table(**values)})


def test_clicking_a_bar_sets_count(plots):
    rendering = charts.render_chart_to_pixels(
        node("select-attributes")(data=plots).chart, 600, 300, 1, charts.LIGHT_STYLE
    )
    assert [region.params["count"] for region in rendering.hit_regions] == list(range(1, 10))
