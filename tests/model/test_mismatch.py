import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import flowtool
from flowtool import FlowtoolError, FlowtoolWarning, node
from tests.model.scoring import fit_kmeans, reload_model, run_filter, to_table


@pytest.fixture
def model(shoppers, tmp_path):
    return reload_model(fit_kmeans(run_filter("normalize", to_table(shoppers))).model, tmp_path)


MISMATCHES = {
    "thousands": (lambda income: income / 1000, "another unit"),
    "cents": (lambda income: income * 100, "another unit"),
    "normalized": (lambda income: (income - income.min()) / (income.max() - income.min()), "already normalized"),
    "standardized": (lambda income: (income - income.mean()) / income.std(), "already normalized"),
    "zeros": (lambda income: income * 0, "zero or negative"),
    "negated": (lambda income: -income, "zero or negative"),
    "empty": (lambda income: income.where(income.index < 10), "empty in 97%"),
}


@pytest.mark.parametrize("has_histograms", [True, False])
@pytest.mark.parametrize("name", MISMATCHES)
def test_mismatched_column_is_refused(shoppers, model, name, has_histograms):
    transform, cause = MISMATCHES[name]
    model = model if has_histograms else replace(model, histograms={})
    rows = to_table(shoppers.assign(income=transform(shoppers["income"])), 3)
    with pytest.raises(FlowtoolError, match=f'^Column "income" .*{cause}'):
        model.apply(rows)
    assert cause in model.predict(rows, allow_mismatch=True).warnings[0]


def test_other_unit_inside_a_long_tailed_range_is_refused():
    balances = np.random.default_rng(0).lognormal(6, 2.5, 2000)
    model = fit_kmeans(to_table(pd.DataFrame({"balance": balances}))).model
    with pytest.raises(FlowtoolError, match="another unit"):
        model.apply(to_table(pd.DataFrame({"balance": balances / 1000})))
    assert len(model.predict(to_table(pd.DataFrame({"balance": np.sort(balances)[:100]}))).table) == 100


def test_other_labels_are_refused(shoppers, model):
    with pytest.raises(FlowtoolError, match='"region" has the labels "E", "N", "S"'):
        model.apply(to_table(shoppers.assign(region=shoppers["region"].str[0].str.upper().astype("category"))))
    assert "never seen" in model.predict(to_table(shoppers.assign(region="west"))).warnings[0]


def test_label_with_its_tone_mark_on_the_other_vowel_is_the_training_label():
    frame = pd.DataFrame({"city": pd.Categorical(["Hòa Bình", "Huế"] * 10), "x": np.arange(20) % 5})
    model = fit_kmeans(to_table(frame)).model
    new_rows = frame.assign(city=frame["city"].cat.rename_categories({"Hòa Bình": "HOÀ BÌNH"}))
    assert model.predict(to_table(new_rows)).warnings == []


def test_subsets_and_single_rows_are_scored(shoppers, model):
    by_income = shoppers.sort_values("income")
    for frame in by_income[-15:], by_income[:15], shoppers[shoppers["region"] == "east"], shoppers[:0]:
        assert len(model.predict(to_table(frame)).table) == len(frame)
    assert model.predict(to_table(shoppers[:1].assign(income=np.nan))).warnings == []
    assert "another unit" in model.predict(to_table(shoppers[:1].assign(income=45))).warnings[0]


def test_purchases_are_refused_after_group_by(tmp_path):
    rng = np.random.default_rng(0)
    purchases = to_table(pd.DataFrame({"customer": rng.integers(0, 50, 400), "amount": rng.uniform(5, 50, 400)}))
    aggregates = [{"function": "mean", "column": "amount", "name": "amount"}]
    grouped = run_filter("group-by", purchases, by=["customer"], aggregates=aggregates)
    model = reload_model(fit_kmeans(grouped, columns=["amount"]).model, tmp_path)
    with pytest.raises(FlowtoolError, match=r'one row for each "customer", but the new rows have 8\.0'):
        model.apply(purchases)
    assert len(model.apply(to_table(grouped.to_pandas()))) == 50


def test_classifier_refuses_and_measures_drift(shoppers, tmp_path):
    rows = shoppers.assign(tier=np.where(shoppers["income"] > 40_000, "gold", "basic"))
    with pytest.warns(FlowtoolWarning, match="almost perfectly"):
        model = reload_model(node("decision-tree", class_column="tier")(data=to_table(rows)).model, tmp_path)
    assert model.score(to_table(shoppers)).drift.prediction.psi == 0
    assert model.score(to_table(shoppers.assign(income=shoppers["income"] * 2))).drift.prediction.is_major
    with pytest.raises(FlowtoolError, match="another unit"):
        model.apply(to_table(shoppers.assign(income=shoppers["income"] / 1000)))


@pytest.mark.parametrize("block_count", [1, 3])
def test_fall_in_frequency_warns(shoppers, model, block_count):
    rows = to_table(shoppers.assign(frequency=(shoppers["frequency"] * 0.3).round()), block_count)
    with pytest.warns(FlowtoolWarning, match=r'drifted .*"frequency" \(PSI .*fit the model again'):
        chart = node("apply-model")(model=model, data=rows).chart
    assert (chart.drift.columns[0].name, chart.drift.columns[0].is_major) == ("frequency", True)
    assert [shift.psi for shift in chart.drift.columns[1:]] == [0, 0]
    assert "major shift" in chart.text()


def test_psi_follows_its_definition():
    def make_rows(first_count, second_count):
        return to_table(pd.DataFrame({"plan": ["basic"] * first_count + ["plus"] * second_count}))

    drift = fit_kmeans(make_rows(2500, 2500), k=2).model.score(make_rows(4000, 1000)).drift
    expected = 0.3 * np.log(0.8 / 0.5) - 0.3 * np.log(0.2 / 0.5)
    assert [shift.psi for shift in drift.shifts] == pytest.approx([expected] * 2, rel=0.01)


def test_uniform_weights_give_the_same_histograms(shoppers):
    frame = shoppers.assign(income=shoppers["income"].where(shoppers.index >= 30))
    weighted = flowtool.Table.from_pandas(frame, weights=[2] * 300)
    histograms = fit_kmeans(to_table(frame)).model.histograms
    assert histograms == fit_kmeans(weighted).model.histograms
    assert histograms["income"].counts[-1] == 30


@pytest.mark.parametrize("row_count", [1, 30, 150])
def test_random_training_rows_do_not_warn(shoppers, model, row_count):
    for seed in range(10):
        assert model.predict(to_table(shoppers.sample(row_count, random_state=seed))).warnings == []


def test_histograms_omit_ids_and_rare_labels(shoppers, tmp_path):
    shoppers.loc[:3, "region"] = "island"
    shoppers["phone"] = np.arange(300) * 7919.0 + 900_000_000
    fit_kmeans(to_table(shoppers), columns=["region", "income", "phone"]).model.save(
        tmp_path / "model.json", include_rows=True
    )
    histograms = json.loads((tmp_path / "model.json").read_bytes())["histograms"]
    assert histograms.keys() == {"region", "income"}
    assert sorted(histograms["region"]["labels"]) == ["east", "north", "south"]


def test_model_without_histograms_compares_segment_sizes(shoppers, model):
    drift = replace(model, histograms={}).score(to_table(shoppers[shoppers["region"] == "east"])).drift
    assert (drift.columns, drift.prediction.is_major) == ((), True)


def test_inconsistent_histogram_is_rejected(model, tmp_path):
    document = json.loads((tmp_path / "model.json").read_bytes())
    document["histograms"]["income"]["counts"].pop()
    (tmp_path / "model.json").write_text(json.dumps(document))
    with pytest.raises(FlowtoolError, match=r"histograms.*inconsistent"):
        flowtool.load_model(tmp_path / "model.json")
