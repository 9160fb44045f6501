import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings

from flowtool import charts, node
from tests.tables import make_table, table_strategy


def make_chart(table, **params):
    return node("distributions", **params)(data=table).chart


def get_bar_counts(histogram):
    return dict(zip(histogram.bar_labels, histogram.counts.sum(axis=1).tolist(), strict=True))


def test_counts_match_pandas(customers):
    frame = customers.to_pandas()
    histograms = {histogram.column.name: histogram for histogram in make_chart(customers, color="sex").histograms}
    assert {name: histogram.missing_count for name, histogram in histograms.items()} == frame.isna().sum().to_dict()
    np.testing.assert_array_equal(histograms["region"].counts[:, 1:], pd.crosstab(frame["region"], frame["sex"]))
    assert get_bar_counts(histograms["children"]) == {
        f"{n:g}": count for n, count in frame["children"].value_counts().items()
    }
    assert get_bar_counts(histograms["age"])["30 to under 35"] == frame["age"].between(30, 34).sum()
    assert get_bar_counts(histograms["id"])["595 others"] == 595


def test_decimals_and_dates_fall_in_correct_bins():
    days = pd.to_datetime(["2023-01-31", "2023-02-01", "2023-02-28", "2023-12-01"])
    tenths, months = make_chart(make_table(x=[0, 0.3, 0.7, 1.5], day=days)).histograms
    assert (get_bar_counts(tenths)["0.3 to under 0.4"], get_bar_counts(months)["2023-02"]) == (1, 2)


@given(table_strategy())
def test_every_finite_value_is_counted_once(table):
    for histogram in make_chart(table).histograms:
        infinite = np.isinf(table.cells(histogram.column.name)).sum() if histogram.column.type == "numeric" else 0
        assert histogram.counts.sum() + histogram.missing_count + infinite == len(table)


@pytest.mark.filterwarnings("ignore:Glyph")  # rendering sets this filter, but pytest resets it
@settings(max_examples=15)
@given(table_strategy())
def test_any_table_renders_with_tooltip_per_bar(table):
    chart = make_chart(table)
    picture = charts.render_chart_to_pixels(chart, 500, chart.get_min_height(500))
    assert len(picture.hit_regions) == sum(len(histogram.bar_labels) + 1 for histogram in chart.histograms)


def test_wide_table_is_paginated():
    table = make_table(**{f"c{i}": [1, 2] for i in range(80)})
    last_page = make_chart(table, page=99)
    assert [histogram.column.name for histogram in last_page.histograms] == [f"c{i}" for i in range(72, 80)]
    assert [
        region.params for region in charts.render_chart_to_pixels(last_page, 900, 600).hit_regions if region.params
    ] == [{"page": 2}]


def test_grouped_bars_report_fractions_means_and_selection(customers):
    frame, chart = customers.to_pandas(), make_chart(customers, columns=["age", "car"], color="sex")
    assert [float(mean) for mean in chart.histograms[0].means[1:]] == [
        round(mean, 2) for mean in frame.groupby("sex", observed=True)["age"].mean()
    ]
    sex, car = frame["sex"].cat.categories[0], frame["car"].cat.categories[0]
    region = next(
        region
        for region in charts.render_chart_to_pixels(chart, 700, 300).hit_regions
        if region.tooltip.startswith(f"{sex}\n{car}\n")
    )
    fraction = (frame["car"][frame["sex"] == sex].dropna() == car).mean()
    assert f"{fraction:.0%} of the group" in region.tooltip
    assert region.predicate.labels == (sex,)


def test_constant_column_has_zero_standard_deviation():
    assert node("distributions")(data=make_table(x=[0.1] * 24)).chart.histograms[0].summary == "mean 0.1, SD 0"
