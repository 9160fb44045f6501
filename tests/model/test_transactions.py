"""A model that was trained after RFM or Pivot scores raw transactions."""

import pandas as pd
import pytest

import flowtool
from flowtool import FlowtoolError, Table, node
from flowtool.engine import Context
from tests.benchmarks.transactions import generate_transactions
from tests.tables import to_rows

SALES = generate_transactions(2000).to_pandas()
KMEANS = node("kmeans", k=3, method="classic")


def run_node(node_type, table, **params):
    return node(node_type, **params).execute(Context(), {"data": table}).data


def save_and_load(model, directory):
    model.save(directory / "model.json")
    assert "kh0" not in (directory / "model.json").read_text(encoding="utf-8").lower()
    return flowtool.load_model(directory / "model.json")


def clean_sales(table):
    table = run_node("edit-columns", table, types={"customer": "nominal"})
    table = run_node("formula", table, name="customer", expression="lower(customer)")
    table = run_node("remove-duplicates", table)
    table = run_node("formula", table, name="amount", expression="quantity * price")
    table = run_node("filter-rows", table, expression='country != "Thailand" or amount > 5')
    return run_node("remove-columns", table, columns=["quantity", "price"])


def build_features(table):
    table = clean_sales(table)
    rfm = run_node("formula", run_node("rfm", table), name="basket", expression="monetary / frequency")
    pivot = run_node("pivot", table, column="country", value="amount", max_categories=2)
    return node("join")(left=rfm, right=run_node("formula", pivot, name="recency", expression="country_other + 1")).data


def test_model_repeats_the_filters_and_the_join(tmp_path):
    training = Table.from_pandas(pd.concat([SALES, SALES[:50]]))
    fit = KMEANS(run_node("standardize", build_features(training)))
    model = save_and_load(fit.model, tmp_path)
    assert model.score(training).table.cells("cluster").tolist() == fit.data.cells("cluster").tolist()
    later = Table.from_pandas(SALES.assign(customer=SALES.customer + "x", date=SALES.date + pd.Timedelta(days=40)))
    expected = model.score(build_features(later)).table.to_pandas()
    names = ["customer", "recency", "frequency", "monetary", "cluster"]
    for table in later, clean_sales(later):
        actual = model.score(table).table.to_pandas()
        assert actual[names].to_numpy().tolist() == expected[names].to_numpy().tolist()


def test_model_repeats_outlier_removal_but_not_the_choice_of_period_or_customers(tmp_path):
    table = Table.from_pandas(SALES)
    inliers = run_node("remove-outliers", table, method="iqr", columns=["price"])
    conditions = [
        {"column": "date", "operator": ">=", "value": "2025-01-01"},
        {"column": "customer", "value": "KH0000001"},
    ]
    training = run_node("filter-rows", inliers, action="remove", match="any", conditions=conditions)
    model = save_and_load(KMEANS(run_node("rfm", training)).model, tmp_path)
    assert len(inliers) < len(table)
    assert [row[:4] for row in to_rows(model.score(table).table)] == [r[:4] for r in to_rows(run_node("rfm", inliers))]


def test_as_of_date_comes_from_the_rows_unless_fixed():
    table, early = Table.from_pandas(SALES), Table.from_pandas(SALES[SALES.date < "2025-07-01"])
    model = KMEANS(run_node("rfm", early)).model
    assert model.score(table).table.cells("recency").min() == 0
    assert model.apply(table, as_of="2026-01-10").cells("recency").min() >= 10
    fixed = KMEANS(run_node("rfm", table, as_of="2025-06-30"))
    result = fixed.model.score(table)
    assert to_rows(result.table) == to_rows(fixed.data)
    assert "fixed in training" in result.warnings[0]


def test_one_customer_keeps_the_training_date_and_scores():
    fit = KMEANS(run_node("rfm", Table.from_pandas(SALES)))
    one_customer = Table.from_pandas(SALES[SALES.customer == SALES.customer[0]])
    assert to_rows(fit.model.score(one_customer).table) == to_rows(fit.data)[:1]


def test_model_takes_aggregated_rows_and_names_both_forms():
    customers = run_node("rfm", Table.from_pandas(SALES))
    fit = KMEANS(customers)
    assert to_rows(fit.model.apply(Table.from_pandas(customers.to_pandas()))) == to_rows(fit.data)
    with pytest.raises(FlowtoolError, match=r'no column "price".*transactions with.*aggregated rows with "recency"'):
        fit.model.apply(Table.from_pandas(SALES.drop(columns="price")))


def test_pivot_keeps_its_categories():
    fit = KMEANS(run_node("pivot", Table.from_pandas(SALES), column="country"))
    result = fit.model.score(Table.from_pandas(pd.DataFrame({"Customer": [1, 1], "country": ["VIETNAM", "Peru"]})))
    assert result.table.schema.names == fit.data.schema.names
    assert result.table.to_pandas().filter(like="country").sum().nlargest(2).tolist() == [1, 0]
    assert any("1 row whose" in warning for warning in result.warnings)
