import pytest

from flowtool import FlowtoolError, FlowtoolWarning, node
from flowtool.charts.rendering.figure import ChartFigure
from flowtool.charts.style import LIGHT_STYLE
from tests.tables import make_table, to_rows

BEFORE = make_table(customer_id=[1, 2, 3, 4], cluster=["gold", "gold", "gold", "rest"])
AFTER = make_table(customer_id=["05", "04", "02", "01"], cluster=["rest", "rest", "rest", "gold"], spend=[5, 4, 2, 1])


def test_moves_are_counted_by_id():
    result = node("migration")(before=BEFORE, after=AFTER)
    assert {(row[0], row[1]): (row[2], round(row[3])) for row in to_rows(result.data)} == {
        ("gold", "gold"): (1, 33),
        ("gold", "rest"): (1, 33),
        ("gold", "(lost)"): (1, 33),
        ("rest", "rest"): (1, 100),
        ("(new)", "rest"): (1, 100),
    }
    assert "segment: 2. Moved: 1. New: 1. Lost: 1." in result.chart.text()


def test_band_selects_its_rows():
    figure = ChartFigure(900, 400, 1, LIGHT_STYLE, interactive=True)
    node("migration")(before=BEFORE, after=AFTER).chart.draw(figure)
    band = next(region for region in figure.hit_regions if region.tooltip.startswith("gold → (lost)"))
    x, y = band.box.left + band.box.width - 1, band.box.top + band.box.height / 2
    assert band.contains(x, y + band.vertical_offsets[-1])
    assert not band.contains(x, y)
    selected = node("migration", selection=[band.predicate])(before=BEFORE, after=AFTER).selected
    assert to_rows(selected) == [["3", "gold", "(lost)", "gold → (lost)", None]]


def test_different_fits_get_a_warning_and_renamed_segments_match(customers):
    fit = node("kmeans", k=2, method="classic")(customers)
    renamed = node("kmeans", k=2, method="classic", names=["a", "b"])(customers)
    result = node("migration")(before=fit.data, after=renamed.model.apply(customers))
    assert [row[:2] for row in to_rows(result.data)] == [["a", "a"], ["b", "b"]]
    with pytest.warns(FlowtoolWarning, match="different fits"):
        node("migration")(before=fit.data, after=node("kmeans", k=2, method="classic", seed=3)(customers).data)


def test_repeated_id_is_refused():
    with pytest.raises(FlowtoolError, match="one row for each customer"):
        node("migration")(before=make_table(customer_id=[1, 1], cluster=["a", "b"]), after=AFTER)
