import math

import numpy as np
import pandas as pd
import pytest

from flowtool import FlowtoolError, charts, node
from flowtool.model.profile import Profile
from tests.model.profile.test_report import ParsedHtml
from tests.tables import make_table


def make_halves_table(weights=None, **columns):
    """Build a table whose first half is segment "a" and whose second half is segment "b"."""
    row_count = len(next(iter(columns.values())))
    return make_table(weights, **columns, cluster=pd.Categorical(np.repeat(["a", "b"], row_count // 2)))


def list_chart_texts(chart, width):
    figure = charts.ChartFigure(width, chart.get_min_height(width), 1, charts.LIGHT_STYLE)
    chart.draw(figure)
    return [text.get_text() for text in figure.mpl_figure.texts]


@pytest.mark.parametrize("block_count", [1, 3])
def test_weighted_rates_means_and_shares_match_pandas(block_count):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"cluster": rng.choice(["a", "b", "c", None], 600), "weight": rng.integers(0, 4, 600)})
    frame["churn"] = np.where(rng.random(600) < 0.1, np.nan, rng.random(600) < 0.3)
    frame["revenue"] = np.where(rng.random(600) < 0.1, np.nan, rng.normal(50, 40, 600))
    table = make_table(frame["weight"].tolist(), **frame.drop(columns="weight")).split_into_blocks(block_count)
    rows = frame.loc[frame.index.repeat(frame["weight"])].dropna(subset="cluster")
    for name in "churn", "revenue":
        profile = Profile.of(table, class_column=name, total_column="revenue")
        means, sums = rows.groupby("cluster")[name].mean(), rows.groupby("cluster")["revenue"].sum()
        assert {s.name: s.outcome.value for s in profile.segments} == pytest.approx(means.to_dict())
        assert {s.name: s.outcome.lift for s in profile.segments} == pytest.approx(
            (means / rows[name].mean()).to_dict()
        )
        assert {s.name: s.total.share for s in profile.segments} == pytest.approx((sums / sums.sum()).to_dict())
    missing_count = rows["revenue"].isna().groupby(level=0).first().sum()
    assert f'The total of "revenue" leaves out {missing_count} rows without a value.' in profile.notes
    assert 'Negative values of "revenue" are subtracted, so the shares are of the net total.' in profile.notes


@pytest.mark.parametrize(
    ("values", "title", "rates"),
    [
        (["Yes", "Yes", "Yes", "No"], "y: Yes", [1, 0.5]),
        (["Không", "Có", "Có", "Có"], "y: Có", [0.5, 1]),
        ([1, 1, 1, 0], "y", [1, 0.5]),
        (["good", "good", "good", "bad"], "y: bad", [0, 0.5]),
        (["p", "p", "q", "r"], "y: p", [1, 0]),
        ([1, 3, 5, 7], "Mean y", [2, 6]),
    ],
)
def test_class_role_selects_the_label_that_matters(values, title, rates):
    table = node("edit-columns", roles={"y": "class"})(data=make_halves_table(x=range(4), y=values)).data
    assert [(s.outcome.title, s.outcome.value) for s in Profile.of(table).segments] == [(title, r) for r in rates]


def test_rare_class_rate_has_decimal_places():
    fraud = [1] * 2 + [0] * 998 + [1] * 14 + [0] * 986
    headline = Profile.of(make_halves_table(fraud=fraud), class_column="fraud").headline
    assert headline == '"fraud" runs from 0.20% in "a" (lift 0.2×) to 1.40% in "b" (lift 1.8×), against 0.80% overall.'


def test_negative_mean_has_no_lift():
    outcome = Profile.of(make_halves_table(y=[-4, -2, 5, 9]), class_column="y").segments[0].outcome
    assert math.isnan(outcome.lift) and (outcome.value_text, outcome.segment_vs_overall_text) == ("-3.00", "vs 2.00")


@pytest.mark.parametrize(
    ("amounts", "texts"),
    [
        ([70, 50, -5, -15], ["120%", "-20%"]),
        ([-10, -20, -30, -40], ["30%", "70%"]),
        ([60, 40, -50, -49], ["100", "-99"]),
        ([10, 10, -50, -50], ["20", "-100"]),
        ([0, 0, 0, 0], ["0", "0"]),
        ([5, np.inf, np.nan, np.nan], ["100%", "0%"]),
    ],
)
def test_share_handles_negative_and_missing_amounts(amounts, texts):
    profile = Profile.of(make_halves_table(profit=amounts), total_column="profit")
    assert [segment.total.value_text for segment in profile.segments] == texts


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"total_column": "y"}, "numeric"),
        ({"total_column": "z"}, 'no column "z"'),
        ({"class_column": "cluster"}, "result of the clustering"),
        ({"class_column": "y", "class_label": "maybe"}, 'no label "maybe"'),
        ({"class_column": "x", "class_label": "3"}, "has a mean"),
        ({"class_label": "no"}, "needs a class column"),
        ({"class_column": "empty"}, "is empty"),
    ],
)
def test_invalid_measure_raises_error(params, message):
    with pytest.raises(FlowtoolError, match=message):
        node("segment-profile", **params)(data=make_halves_table(x=range(4), y=["no", "yes"] * 2, empty=[np.nan] * 4))


def test_measures_are_in_original_units_in_chart_text_and_report(tmp_path):
    table = make_table(
        spend=[10] * 50 + [30] * 49 + [30.4], churn=["Yes"] * 4 + ["No"] * 46 + ["Yes"] * 24 + ["No"] * 26
    )
    table = node("standardize")(data=node("edit-columns", roles={"churn": "class"})(data=table).data).data
    clustered = node("kmeans", k=2, method="classic", start="rows", start_rows=[0, 99])(data=table).data
    chart = node("segment-profile", total_column="spend")(data=clustered).chart
    assert chart.profile.headline == (
        '"churn: Yes" runs from 8% in "cluster0" (lift 0.3×) to 48% in "cluster1" (lift 1.7×), against 28% overall. '
        '"cluster1" has 75% of the total of "spend", with 50% of the rows.'
    )
    node("save-report", path=tmp_path / "out.html")(chart=chart)
    page, expected_texts = ParsedHtml(tmp_path / "out.html"), {"48%", "lift 1.7×", "Share of spend", "75%", "1,500"}
    assert {chart.profile.headline, "Suggested name: High spend", *expected_texts} <= set(page.texts)
    assert {"“High spend”", *expected_texts} <= set(list_chart_texts(chart, 900))
    assert all(text in chart.text() for text in (chart.profile.headline, "name: High spend", *expected_texts))


def test_clustered_class_is_pointed_out():
    clustered = node("kmeans", k=2)(data=make_table(x=[1, 2, 8, 9], y=["no", "no", "yes", "yes"])).data
    assert "itself clustered" in Profile.of(clustered, class_column="y").headline


@pytest.mark.parametrize("block_count", [1, 4])
def test_flags_years_and_constants_are_formatted(block_count, tmp_path):
    table = make_halves_table(
        Year_Birth=[1950, 1960] * 20 + [1980, 1990] * 20,
        price=[1950, 2960] * 40,
        promo=[0] * 40 + [1] * 30 + [0] * 10,
        channel=[1] * 40 + [2] * 40,
        ratio=[0, 0.5, 1, 1] * 20,
        fee=[3] * 80,
        country=["VN"] * 80,
    ).split_into_blocks(block_count)
    profile = Profile.of(table)
    assert {row.title: row.texts for row in profile.heatmap_rows} == {
        "Year_Birth": ("1955", "1985"),
        "price": ("2,455", "2,455"),
        "promo": ("0%", "75%"),
        "channel: 2": ("0%", "100%"),
        "ratio": ("0.625", "0.625"),
    }
    first = profile.segments[0]
    assert ("promo", ("0%", "38%")) in [(feature.title, feature.texts) for feature in first.features]
    assert first.sentence.startswith("Older") and str(first.rules[0]) in ("Year_Birth ≤ 1970", "channel is 1")
    assert 'Left out as constant: "fee", "country".' in profile.notes
    assert not {"fee", "country"} & {*dict(first.representative.values), *profile.drivers}
    node("save-report", path=tmp_path / "out.html")(data=table)
    assert "1950 to 1990" in ParsedHtml(tmp_path / "out.html").texts


@pytest.mark.parametrize(
    ("name", "values", "rule"), [("year", (1990, 2010), "year ≤ 2000"), ("vip", (0, 1), "vip is 0")]
)
def test_rules_format_years_and_flags(name, values, rule):
    assert str(Profile.of(make_halves_table(**{name: np.repeat(values, 20)})).segments[0].rules[0]) == rule


def test_rule_for_a_minimum_of_zero_is_an_equality():
    rules = [str(s.rules[0]) for s in Profile.of(make_halves_table(kids=[0] * 20 + [1, 2] * 10)).segments]
    assert rules == ["kids is 0", "kids > 0"]


def test_long_column_names_stay_distinct():
    names = [f"total amount that the customer spent in {year} on all products of the main catalog" for year in (23, 24)]
    rng = np.random.default_rng(0)
    first, second = rng.random((2, 400))
    table = make_table(
        **{names[0]: first, names[1]: second}, cluster=np.where((first > 0.5) & (second > 0.5), "a", "b")
    )
    chart = node("segment-profile")(data=table).chart
    (segment,) = (segment for segment in chart.profile.segments if segment.name == "a")
    titles = {row.title for row in chart.profile.heatmap_rows}
    assert len(titles) == 2 and titles == {feature.title for feature in segment.features}
    for text in str(segment.rules[0]), segment.representative.details, segment.sentence:
        assert all(title in text for title in titles)
    heatmap_titles = [text for text in list_chart_texts(chart, 420) if text.startswith("to")][-2:]
    assert len(set(heatmap_titles)) == 2


def test_table_has_a_row_of_numbers_for_each_segment():
    table = make_halves_table(
        [1, 3, 2, 2], Rows=[1, 5, 10, 20], day=pd.date_range("2020-01-01", periods=4), y=list("pqqq")
    )
    frame = Profile.of(table, class_column="y", total_column="Rows").to_table().to_pandas().set_index("Segment")
    assert frame.loc["a", ["Rows", "Weight", "Rate of y: p", "Lift", "Total Rows", "Rows_2", "y: q"]].tolist() == [
        2,
        4,
        0.25,
        2,
        16,
        4,
        0.75,
    ]
    assert frame["Share of Rows"].to_dict() == pytest.approx({"a": 16 / 76, "b": 60 / 76, "All": 1})
    assert frame.loc["a", "day"] == pd.Timestamp("2020-01-01 18:00")
