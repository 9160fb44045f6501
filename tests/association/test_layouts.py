"""The layouts of transactions, basket files, and what is done with the rules."""

import numpy as np
import pytest

import flowtool
from flowtool import FlowtoolError, charts, node
from flowtool.engine import Context
from tests.association.baskets import find_rules, make_flag_table, make_planted_baskets

MATRIX = make_planted_baskets()
NAMES = [f"item{index}" for index in range(MATRIX.shape[1])]
BASKETS = [[NAMES[index] for index in np.flatnonzero(row)] for row in MATRIX]
WIDTH = max(map(len, BASKETS))
PADDED_LINES = [",".join(basket + [""] * (WIDTH - len(basket))) for basket in BASKETS]
FILES = {
    "ragged": [",".join(basket) for basket in BASKETS],
    "ragged with semicolons and spaces": ["; ".join(basket) for basket in BASKETS],
    "ragged with ids": ["tid,items", *(f"T{n}," + ",".join(basket) for n, basket in enumerate(BASKETS))],
    "padded": PADDED_LINES,
    "padded with header": [",".join(f"Product {n}" for n in range(WIDTH)), *PADDED_LINES],
    "lists in one cell": ["TID,Items", *(f'{n},"{", ".join(basket)}"' for n, basket in enumerate(BASKETS))],
    "purchases": [
        "InvoiceNo,StockCode,Description,Quantity,CustomerID",
        *(f"{n},{item[4:]},{item},2,{n % 70}" for n, basket in enumerate(BASKETS) for item in [*basket, basket[0]]),
    ],
    "purchases in Vietnamese": ["Mã hóa đơn,Tên hàng", *(f"HD{n},{i}" for n, b in enumerate(BASKETS) for i in b)],
    "yes and no": [",".join(NAMES), *(",".join(row) for row in np.where(MATRIX, "yes", "no"))],
    "quantities": [",".join(NAMES), *(",".join(row) for row in np.where(MATRIX, "3", "0"))],
}


def load_lines(directory, lines, **options):
    (path := directory / "baskets.csv").write_text("\n".join(lines), encoding="utf-8")
    return node("csv-loader", path=path, **options).execute(Context(), {}).data


def list_rules(table):
    return sorted(find_rules(table).data.to_pandas().values.tolist())


@pytest.mark.parametrize("name", FILES)
def test_each_layout_gives_the_same_rules_by_default(name, tmp_path):
    assert list_rules(load_lines(tmp_path, FILES[name])) == list_rules(make_flag_table(MATRIX))


@pytest.mark.parametrize("name", ["ragged", "purchases", "yes and no", "lists in one cell"])
def test_rule_selects_the_rows_of_its_transactions(name, tmp_path):
    table = load_lines(tmp_path, FILES[name])
    chart = find_rules(table).chart
    rule, regions = chart.rules[0], charts.render_chart_to_pixels(chart, 600, 300).hit_regions
    stored = node("table-viewer", selection=[regions[0].predicate.model_dump()])
    baskets = [basket for basket in BASKETS if set(chart.get_itemset(rule)) <= set(basket)]
    assert len(baskets) == rule.joint_count
    assert len(stored(data=table).selected) == (
        sum(len(b) + 1 for b in baskets) if name == "purchases" else len(baskets)
    )


def test_space_separated_numbers_are_baskets(tmp_path):
    table = load_lines(tmp_path, [" ".join(item[4:] for item in basket) + " " for basket in BASKETS])
    assert (len(table), table.schema.names[0], len(find_rules(table).data)) == (len(BASKETS), "item_1", 4)


@pytest.mark.parametrize(
    "lines",
    [
        ["first,second,third", "a,b,c", "b,a", "c", "a,c", "b", "c,a,b"],
        ["1.5,2.5,3", "2.5,1.5", "3", "1.5,3", "2.5", "3,1.5,2.5"],
        ["x,a,p", "y,b", "x", "y,a", "x", "y,b,p"],
    ],
)
def test_table_with_short_rows_is_not_a_basket_file(lines, tmp_path):
    assert "item_1" not in load_lines(tmp_path, lines).schema.names


def test_header_row_reads_a_basket_file_as_a_table(tmp_path):
    lines = ["a,b,c", "b,a", "c", "a,c", "b"]
    assert len(load_lines(tmp_path, lines)) == 5
    assert load_lines(tmp_path, lines, header_row=1).schema.names == ["a", "b", "c"]


def test_purchases_need_both_columns(customers):
    with pytest.raises(FlowtoolError, match="identifies the transaction"):
        find_rules(customers, layout="purchases")


def test_numbers_are_binned_and_ids_left_out(customers):
    result = find_rules(customers)
    assert any(name.startswith("income <= ") for name in result.chart.item_names)
    assert not result.chart.id_items


@pytest.mark.parametrize("role", ["feature", "id"])
def test_report_lists_escaped_rules_but_no_id_values(role, tmp_path):
    lines = [line.replace("item30", "<b>Lan</b>") for line in FILES["purchases"]]
    result = find_rules(load_lines(tmp_path, lines, roles={"Description": role}), item_column="Description")
    saver = node("save-report", path=tmp_path / "report.html")
    text = node("text-viewer")(chart=result.chart).text
    assert "<b>Lan</b>" in text.content
    saver.execute(Context(), {"chart": [result.chart], "data": [result.data], "scores": [text]})
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert ("&lt;b&gt;Lan" in page, "<b>Lan" in page) == (role == "feature", False)


def test_save_text_replaces_or_appends(tmp_path):
    chart, path = find_rules(make_flag_table(MATRIX)).chart, tmp_path / "rules.txt"
    for append, copy_count in (True, 1), (True, 2), (False, 1):
        flowtool.node("save-text", path=path, append=append)(chart=chart)
        assert path.read_text(encoding="utf-8").count(chart.text()) == copy_count
