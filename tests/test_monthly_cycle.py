"""The example of docs/monthly-cycle.md, on SQLite and PostgreSQL."""

import zipfile

import pytest

from flowtool import Flow, Table, node
from flowtool.examples import copy_examples
from tests.example_data import SHOP_PATH, generate_shop_sales
from tests.tables import to_rows


def test_example_database_matches_generator():
    assert to_rows(node("sql-loader", connection=SHOP_PATH, table="sales")().data) == to_rows(
        Table.from_pandas(generate_shop_sales())
    )


@pytest.mark.parametrize("database", ["sqlite", "postgres"], indirect=True)
def test_next_month_is_scored_and_written_back(database, tmp_path):
    sales = generate_shop_sales()
    node("save-sql", connection=database.connection, table="sales")(Table.from_pandas(sales))
    copy_examples(tmp_path)
    results = Flow.load(tmp_path / "monthly-cycle.json").run(variables={"database": database.connection})

    window = sales[sales.sold_at >= "2024-02-02"].assign(amount=lambda rows: rows.quantity * rows.unit_price)
    frequency = window[window.amount > 0].groupby("customer_id").invoice_no.nunique()
    monetary = window.groupby("customer_id").amount.sum()[frequency.index]
    query = "SELECT customer_id, frequency, monetary, cluster FROM customer_segments ORDER BY customer_id"
    ids, frequencies, amounts, segments = zip(*database.fetch_rows(query), strict=True)
    assert (list(ids), list(frequencies)) == (frequency.index.tolist(), frequency.tolist())
    assert list(amounts) == pytest.approx(monetary.tolist())
    assert set(segments) == {"Regulars", "Big spenders", "Newcomers", "Lapsed"}

    assert to_rows(results["previous"].data) == to_rows(results["kmeans"].data)
    moves, previous_ids = results["migration"].data.to_pandas(), set(results["previous"].data.to_pandas().customer_id)
    assert moves[moves.before == "(new)"]["count"].sum() == len(set(ids) - previous_ids) > 0
    assert moves[moves.after == "(lost)"]["count"].sum() == len(previous_ids - set(ids)) > 0
    with zipfile.ZipFile(tmp_path / "out" / "monthly-report.xlsx") as workbook:
        text = " ".join(workbook.read(name).decode() for name in workbook.namelist() if name.endswith(".xml"))
    assert all(word in text for word in ("Big spenders", "(lost)", "PSI"))
    assert ids[0] not in text
