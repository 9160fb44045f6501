"""RFM and Pivot, and Group By on blocks."""

import numpy as np
import pandas as pd
import pytest

import flowtool
from flowtool import FlowtoolError, FlowtoolWarning, node
from tests.tables import make_table, to_rows

SALES = make_table(
    invoice=["i1", "i1", "i2", "i3", "r1", "i4", "r2", "i5", None, "i6"],
    customer=["a", "a", "a", "b", "a", None, "c", "b", "b", "d"],
    date=pd.to_datetime(
        [
            *["2024-01-01 10:00"] * 2,
            "2024-01-20 23:59",
            "2024-01-05 08:00",
            *["2024-01-31 00:01"] * 3,
            "2024-01-30 09:00",
            "2024-01-30 09:00",
            None,
        ]
    ),
    category=["tea", "rice", "Tea ", "tea", "tea", "rice", "oil", None, "rice", "rice"],
    amount=[10, 5, 20, 7, -8, 100, -3, None, 1, 9],
)


def list_measures(table):
    return [row[:4] for row in to_rows(table)]


def test_rfm_counts_invoices_and_subtracts_refunds():
    result = node("rfm")(SALES)
    assert list_measures(result.data) == [["a", 11, 2, 27], ["b", 1, 3, 8]]
    assert [column.name for column in result.data.schema.pick(None)] == ["recency", "frequency", "monetary"]
    notes = " ".join(result.notes)
    for text in "1 row without a customer", "1 row without a date", "not purchases: 2 rows", "period: 2.":
        assert text in notes


def test_rfm_window_ends_on_the_as_of_date():
    assert list_measures(node("rfm", as_of="2024-01-20")(SALES).data) == [["a", 0, 2, 35], ["b", 15, 1, 7]]
    assert list_measures(node("rfm", as_of="2024-01-20", window_days=15)(SALES).data) == [["a", 0, 1, 20]]
    with pytest.raises(FlowtoolError, match="No customer has a purchase as of 2023-01-01"):
        node("rfm", as_of="2023-01-01")(SALES)


@pytest.mark.parametrize(
    "header",
    [
        "InvoiceNo,StockCode,Quantity,InvoiceDate,UnitPrice,CustomerID",
        "Số HĐ,Mã hàng,Số lượng,Ngày bán,Đơn giá,Mã KH",
        "order_id,total,qty,created_at,price,email",
    ],
)
def test_rfm_recognizes_columns_and_uses_local_dates(header, tmp_path):
    path = tmp_path / "sales.csv"
    rows = "1,7,2,2024-03-01T01:00+07:00,1.5,17\n1,7,1,2024-03-01T01:00+07:00,4,17\n2,9,3,2024-03-03T23:00+07:00,2,18"
    path.write_text(f"{header}\n{rows}\n", encoding="utf-8")
    assert list_measures(node("rfm")(flowtool.load(path)).data) == [[17, 2, 1, 7], [18, 0, 1, 6]]


def test_rfm_sums_a_chosen_price_with_a_warning():
    table = make_table(customer=["a"], date=pd.to_datetime(["2024-01-01"]), quantity=[3], price=[2])
    with pytest.warns(FlowtoolWarning, match="unit price"):
        assert list_measures(node("rfm", amount="price")(table).data) == [["a", 0, 1, 2]]
    assert list_measures(node("rfm", amount="price", quantity="quantity")(table).data) == [["a", 0, 1, 6]]


def test_rfm_scores_are_quintiles_and_equal_for_equal_values():
    dates = pd.date_range("2024-01-01", periods=10)
    table = make_table(
        customer=[*range(10), 9], date=[*dates, dates[-1]], amount=[0.3, *np.linspace(1, 2, 8), 0.1, 0.2]
    )
    frame = node("rfm")(table).data.to_pandas()
    assert frame.recency_score.tolist() == [1, 1, 2, 2, 3, 3, 4, 4, 5, 5]
    assert frame.frequency_score.tolist() == [1] * 9 + [5]
    assert frame.monetary_score.tolist() == [1, 2, 2, 3, 3, 4, 4, 5, 5, 1]


def test_rfm_skips_a_rare_date_in_the_future():
    dates = pd.to_datetime(["2024-01-01"] * 199 + ["2204-01-01"])
    assert list_measures(node("rfm")(make_table(customer=["a"] * 200, date=dates, amount=[1] * 200)).data) == [
        ["a", 0, 199, 199]
    ]


def test_pivot_limits_its_categories():
    table = node("pivot", by="customer", column="category", value="amount", max_categories=2)(SALES).data
    assert table.schema.names == ["customer", "category_rice", "category_tea", "category_other"]
    assert to_rows(table) == [["a", 5, 22, 0], ["b", 1, 7, 0], ["c", 0, 0, -3], ["d", 9, 0, 0]]
    assert to_rows(node("pivot")(SALES).data)[0] == ["a", 0, 1, 3, 0]
    assert to_rows(node("pivot", value="amount", function="max")(SALES).data)[0] == ["a", None, 5, 20, None]
