from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import flowtool
from flowtool import FlowtoolError, node, store
from flowtool.model.profile import Profile
from tests.model.profile.helpers import run_kmeans
from tests.tables import make_table
lazy from flowtool.datasets import GROUP_COLUMN, generate_bank_customers


def make_profile(segments, weights=None, **columns):
    """Build the profile of a table that has `segments` as its cluster column and no model."""
    return Profile.of(make_table(weights, **columns, cluster=pd.Categorical(segments)))


@pytest.mark.parametrize("values", ["original", "prepared"])
def test_means_and_proportions_match_raw_file(tmp_path, values):
    flowtool.save(generate_bank_customers(900, seed=4, missing_fraction=0.1), path := tmp_path / "raw.csv")
    result = run_kmeans(flowtool.load(path), 4, "replace-missing", "standardize", "pca", values=values)
    profile = Profile.of(result.data)
    groups = pd.read_csv(path).groupby(result.data.to_pandas()["cluster"].astype(str))
    assert list(profile.means) == ["age", "income", "children"]
    np.testing.assert_allclose(profile.means, groups[["age", "income", "children"]].mean(), rtol=1e-12)
    proportions = groups["region"].value_counts(normalize=True).unstack(fill_value=0)
    np.testing.assert_allclose(profile.shares["region"][proportions.columns], proportions, rtol=1e-12)
    assert [segment.rows for segment in profile.segments] == groups.size().tolist()
    assert set(profile.drivers) == set(pd.read_csv(path)) - {"id"}
    assert sum(profile.drivers.values()) == pytest.approx(1)


EXPECTED_PHRASES = {
    "young singles in the city": ["younger", "low income", "not married"],
    "families with a mortgage": ["with a mortgage", "SUBURBAN"],
    "well-off professionals": ["high income"],
    "retired savers in towns": ["older", "TOWN"],
    "modest rural households": ["RURAL", "current act mostly NO"],
}


@pytest.mark.parametrize(("seed", "filters"), [(2, ()), (3, ("standardize", "pca"))])
def test_descriptions_name_true_features(seed, filters):
    table = run_kmeans(generate_bank_customers(2000, seed, with_group=True), 5, *filters, method="best").data
    true_groups = table.to_pandas().groupby("cluster")[GROUP_COLUMN].agg(lambda groups: groups.mode()[0])
    assert set(true_groups) == set(EXPECTED_PHRASES)
    for segment in Profile.of(table).segments:
        assert all(phrase.lower() in segment.sentence.lower() for phrase in EXPECTED_PHRASES[true_groups[segment.name]])
        # The ground-truth column was not clustered, so it is flagged as such and left out of the sentence.
        assert [feature.is_clustered for feature in segment.features if feature.column.name == GROUP_COLUMN] == [False]
        assert true_groups[segment.name] not in segment.sentence
        assert "sex" not in [feature.column.name for feature in segment.features]


@pytest.mark.parametrize("seed", range(3))
def test_descriptions_name_only_informative_columns(seed):
    rng = np.random.default_rng(seed)
    group = rng.choice(4, 1500, p=[0.55, 0.25, 0.15, 0.05])
    columns = {f"n{j}": rng.normal(size=1500) for j in range(6)}
    columns |= {f"c{j}": rng.choice(list("abc"), 1500) for j in range(3)}
    columns["spend"] = rng.lognormal(3 + 3 * (group == 1), 1)
    columns["channel"] = np.where(group == 2, "web", rng.choice(["shop", "phone"], 1500))
    columns["rating"] = np.where(group == 3, np.nan, rng.normal(size=1500))
    sentences = [segment.sentence for segment in make_profile(group, **columns).segments]
    assert "high spend" in sentences[1].lower()
    assert "channel is web" in sentences[2].lower()
    assert "rating missing" in sentences[3].lower()
    assert not any(name in sentence for name in list(columns)[:9] for sentence in sentences)


def make_split_values(first, second, fraction=1.0):
    first_count = round(50 * fraction)
    return [first] * first_count + [second] * (100 - first_count)


@pytest.mark.parametrize(
    ("columns", "sentence"),
    [
        (
            {
                "mortgage": make_split_values("NO", "YES", 0.8),
                "income": make_split_values(9, 2),
                "age": make_split_values(60, 30),
            },
            "Older, high income, mostly without a mortgage",
        ),
        (
            {"car": make_split_values("yes", "no", 0.8), "sex": make_split_values("M", "F", 0.8)},
            "Mostly male and with a car",
        ),
        (
            {"has_loyalty_card": make_split_values(0, 1), "is_student": make_split_values(1, 0)},
            "Without a loyalty card, student",
        ),
        ({"foreign_worker": make_split_values("yes", "no", 0.8)}, "Foreign worker mostly yes"),
        (
            {"num_dependents": make_split_values(1, 3), "married": make_split_values("n", "y")},
            "Fewer dependents, not married",
        ),
        ({"checking_status": make_split_values("<0", ">=200", 0.4)}, "Checking status more often “<0”"),
        ({"thu_nhập": make_split_values(1, 9), "Tuổi": make_split_values(20, 50)}, "Younger, low thu nhập"),
        ({"có nhà": make_split_values("Không", "Có")}, "Có nhà is Không"),
        ({"extras": [*make_split_values("none", "tv", 0.8)[:99], "radio"]}, "Mostly without extras"),
        ({"joined": pd.to_datetime(make_split_values("2024-05-01", "2019-01-01"))}, "Later joined"),
        (
            {"cash": make_split_values(9, 2), "cash_count": make_split_values(5, 0), "debt": make_split_values(0, 7)},
            "High cash, low debt",
        ),
        ({"x": [1, 2] * 50, "constant": [0.1] * 100}, "Close to the average in every column"),
    ],
)
def test_description_matches_expected_sentence(columns, sentence):
    assert make_profile(make_split_values("a", "b"), **columns).segments[0].sentence == sentence


def test_label_that_restates_another_feature_is_listed_once():
    extras = dict.fromkeys(["Backup", "Streaming"], make_split_values("No internet service", "Yes"))
    profile = make_profile(make_split_values("a", "b"), InternetService=make_split_values("No", "DSL"), **extras)
    assert [[feature.title for feature in segment.features] for segment in profile.segments] == [
        ["InternetService: No"],
        ["InternetService: DSL", "Backup: Yes", "Streaming: Yes"],
    ]


def test_profile_handles_weights_noise_and_unassigned_rows():
    segments = ["a", "a", "b", "noise", None, "b"]
    profile = make_profile(
        segments, [3, 1, 2, 2, 5, 0], x=[1, 5, 10, 99, 7, 1000], day=pd.date_range("2020-01-01", periods=6)
    )
    assert profile.means["x"].to_dict() == {"a": 2, "b": 10, "noise": 99}
    assert profile.means["day"]["a"] == pd.Timestamp("2020-01-01 06:00")
    assert [(s.rows, s.proportion, s.is_noise) for s in profile.segments] == [(2, 0.5, 0), (2, 0.25, 0), (1, 0.25, 1)]
    assert [segment.representative and segment.representative.row for segment in profile.segments] == [0, 2, None]
    assert "Left out: 1 row without a segment." in profile.notes


def test_saved_file_gives_same_statistics(customers, tmp_path):
    table = run_kmeans(customers, 3, distances=True).data
    flowtool.save(table, tmp_path / "out.csv")
    original, reloaded = Profile.of(table), Profile.of(flowtool.load(tmp_path / "out.csv"))
    pd.testing.assert_frame_equal(reloaded.means.sort_index(), original.means)
    assert "distance" not in original.means
    assert original.uses_model_distance and not reloaded.uses_model_distance


def test_renamed_column_keeps_its_importance(customers):
    table = run_kmeans(customers, 3, "standardize").data
    renamed = node("edit-columns", rename={"income": "pay"})(data=table).data
    assert Profile.of(renamed).drivers["pay"] == Profile.of(table).drivers["income"]


def test_only_clusterer_output_columns_are_excluded():
    def list_profiled_columns(*names):
        table = make_table(x=range(4), cluster=[1, 1, 2, 2], **dict.fromkeys(names, range(4)))
        return list(Profile.of(table).means)

    assert list_profiled_columns("item_1", "item_2") == ["x", "item_1", "item_2"]
    assert list_profiled_columns("margin") == ["x", "margin"]
    assert list_profiled_columns("membership_1", "membership_2", "distance", "margin") == ["x"]


def test_cluster_column_can_be_integer():
    profile = Profile.of(make_table(x=[1, 2, 8, 9], group=[10, 10, 2, 2]).split_into_blocks(2), "group")
    assert profile.means["x"].to_dict() == {"2": 8.5, "10": 1.5}


def test_drivers_equal_between_cluster_variance_fractions():
    rng = np.random.default_rng(0)
    side = np.arange(400) % 2
    table = make_table(x=side * 6 + rng.normal(size=400), y=side * 3 + rng.normal(size=400), z=rng.random(400))
    result = run_kmeans(table, 2, scale="none")
    frame = result.data.to_pandas()
    between_ss = ((frame.groupby("cluster").transform("mean") - frame[["x", "y", "z"]].mean()) ** 2).sum()
    assert Profile.of(result.data).drivers == pytest.approx((between_ss / between_ss.sum()).to_dict())
    # A PCA rotation changes neither the clusters nor the column importances.
    rotated = run_kmeans(node("pca", variance=1, center_only=True)(data=table).data, 2, scale="none")
    assert Profile.of(rotated.data).drivers == pytest.approx((between_ss / between_ss.sum()).to_dict())


def test_high_income_representative_has_above_average_income(shared_directory):
    result = node("kmeans", k=4)(data=flowtool.load(shared_directory / "weka" / "data" / "bank-data.arff"))
    profile, incomes = Profile.of(result.data), result.data.cells("income")
    richest = profile.segments[int(profile.means["income"].argmax())]
    assert incomes[richest.representative.row] > incomes.mean()


@pytest.mark.parametrize("scale", ["auto", "standard"])
def test_representative_has_described_labels(shared_directory, scale):
    credit = flowtool.load(shared_directory / "weka" / "data" / "credit-g.arff", roles={"class": "class"})
    profile = Profile.of(node("kmeans", k=4, scale=scale, method="classic")(data=credit).data)
    for segment in profile.segments:
        common_features = [feature for feature in segment.features[:2] if feature.kind == "common"]
        assert {(feature.column.name, feature.label) for feature in common_features} <= set(
            segment.representative.values
        )
    assert [row.title for row in profile.heatmap_rows[:2]] == ["class: good", "class: bad"]


def test_segment_at_minimum_is_not_described_as_middle():
    def list_feature_kinds(others):
        return [
            feature.kind
            for feature in make_profile(["a"] * 100 + ["b"] * 200, x=[1] * 100 + others).segments[0].features
        ]

    assert list_feature_kinds([1] * 160 + [3] * 40) == []
    assert list_feature_kinds([0, 1, 1, 2] * 50) == ["middle"]


def test_outliers_elsewhere_do_not_make_segment_middle():
    profile = make_profile(["a"] * 100 + ["b"] * 203, x=[*range(100)] * 3 + [1500] * 3)
    assert profile.segments[0].features == ()
    profile = make_profile(["a"] * 240 + ["b"] * 60, x=[*np.linspace(-1, 1, 240), *[-9, 9] * 30])
    assert [feature.kind for feature in profile.segments[0].features] == ["middle"]


def test_representative_is_nearest_complete_row():
    table = make_table(x=[1, 2, 3.1, 10, 11, 12], y=[0, np.nan, 0, 0, 0, 0], id=list("abcdef"))
    segments = Profile.of(run_kmeans(table, 2, start="rows", start_rows=[0, 3]).data).segments
    assert [(segment.representative.id, segment.representative.row) for segment in segments] == [("a", 0), ("e", 4)]


def test_rules_recover_true_rule_with_rounded_thresholds():
    rng = np.random.default_rng(1)
    age, town = rng.integers(18, 80, 900), rng.choice(["Huế", "Vinh", "Hà Nội"], 900)
    profile = make_profile(np.where((age > 50) & (town == "Huế"), "in", "out"), age=age, town=town, z=rng.random(900))
    (rule,) = profile.segments[0].rules
    assert sorted(map(str, rule.conditions)) == ["age > 50", "town is Huế"]
    assert (rule.precision, rule.coverage, profile.rules.accuracy) == (1, 1, 1)
    assert profile.rules.uses_holdout and profile.rules.test_row_count == pytest.approx(300, abs=2)


def test_rule_accuracy_is_low_for_random_segments():
    rng = np.random.default_rng(2)
    columns = {f"x{j}": rng.random(300) for j in range(30)}
    assert make_profile(rng.choice(list("abc"), 300), **columns).rules.accuracy < 0.45


def test_small_table_rules_report_training_precision_and_coverage():
    rng = np.random.default_rng(3)
    x = np.where(rng.random(100) < 0.2, np.nan, rng.random(100) * 1000)
    groups = np.where(np.nan_to_num(x) + rng.normal(0, 150, 100) > 500, "high", "low")
    profile = make_profile(groups, x=x)
    assert not profile.rules.uses_holdout and "too few rows" in profile.rules.accuracy_text
    for segment in profile.segments:
        for rule in segment.rules:
            code = str(rule).replace("≤", "<=").replace("missing", "x != x")
            matches = pd.DataFrame({"x": x}).eval(code).to_numpy()
            assert rule.precision == pytest.approx((groups[matches] == segment.name).mean())
            assert rule.coverage == pytest.approx(matches[groups == segment.name].mean())
    assert "or missing" in str(profile.segments[1].rules[0])


def test_profile_is_independent_of_blocks_and_storage():
    table = run_kmeans(generate_bank_customers(30_000, missing_fraction=0.02), 4, "standardize").data
    expected, partitioned = Profile.of(table), table.split_into_blocks(3)
    assert expected.sample_size == pytest.approx(20_000, rel=0.01)
    with store.configure(memory="200kB"):
        on_disk = replace(
            partitioned, blocks=store.derived(lambda block: block, partitioned.blocks, into=store.DISK_BACKEND)
        )
        assert on_disk.too_large
        others = Profile.of(partitioned), Profile.of(on_disk)
    for other in others:
        pd.testing.assert_frame_equal(other.means, expected.means, rtol=1e-12)
        assert [(s.sentence, s.representative, s.rules) for s in other.segments] == [
            (s.sentence, s.representative, s.rules) for s in expected.segments
        ]


def test_large_profile_limits_segments_and_columns():
    rng = np.random.default_rng(0)
    group = np.arange(6000) % 300
    codes = pd.Categorical(np.where(group == 0, 0, np.arange(6000)))
    profile = make_profile(group, code=codes.rename_categories(str), **{f"x{j}": rng.random(6000) for j in range(60)})
    assert (len(profile.segments), len(profile.displayed_segments)) == (300, 48)
    assert len({row.column for row in profile.heatmap_rows}) == 40
    assert "The 48 largest of 300 segments are shown." in profile.notes


@pytest.mark.parametrize(
    "columns",
    [{}, {"x": [np.nan] * 4}, {"x": [1, np.inf, -np.inf, 2]}, {"x": [1e308, -1e308, 1e308, 0]}, {"c": [None] * 4}],
)
@pytest.mark.parametrize("segments", ["aabb", "aaaa", "abcd"])
def test_degenerate_columns_give_profile_without_nan(columns, segments):
    chart = node("segment-profile")(data=make_table(**columns, cluster=pd.Categorical(list(segments)))).chart
    assert len(chart.profile.segments) == len(set(segments))
    assert "nan" not in chart.text()


def test_table_without_segments_raises_error(customers):
    with pytest.raises(FlowtoolError, match='no column "cluster"'):
        Profile.of(customers)
    with pytest.raises(FlowtoolError, match="No row has a segment"):
        Profile.of(run_kmeans(customers, 2).data.take(np.arange(0)))


def test_node_outputs_selected_segments(customers):
    table = run_kmeans(customers, 3).data
    frame = table.to_pandas()
    selected = node("segment-profile", segments=[2, 0])(data=table).selected.to_pandas()
    pd.testing.assert_frame_equal(selected, frame[frame["cluster"] != "cluster1"].reset_index(drop=True))
    with pytest.warns(flowtool.FlowtoolWarning, match="no segment 7"):
        assert len(node("segment-profile", segments=[7])(data=table).selected) == 0
