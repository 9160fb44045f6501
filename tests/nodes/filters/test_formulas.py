"""Formula, Filter Rows, Group By and Data Grid."""

import json
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest

from flowtool import Flow, FlowtoolError, FlowtoolWarning, Table, node
from flowtool.engine import get_node_type
from flowtool.examples import copy_examples
from tests.example_data import TRANSACTIONS_PATH, generate_transactions_csv
from tests.tables import make_table, to_approx_rows, to_rows


def test_formula_replays_with_training_aggregates(customers):
    prepared = customers
    for name, text in ("gap", "max(age) - age"), ("income", "log(income)"), ("kind", 'if(gap > 30, region, "old")'):
        prepared = node("formula", name=name, expression=text)(data=prepared).data
    assert prepared.schema.names == [*customers.schema.names, "gap", "kind"]
    expected_aggregates = {"max(age)": customers.cells("age").max()}
    assert json.loads(json.dumps(asdict(prepared.steps[0])))["aggregates"] == expected_aggregates
    fitted = node("kmeans", k=4, method="classic")(data=prepared)
    young = customers.cells("age") < 40
    for rows in customers, prepared:
        with pytest.warns(FlowtoolWarning, match="drifted"):
            scored = fitted.model.apply(rows.keep(young))
        assert (scored.cells("cluster") == fitted.data.cells("cluster")[young]).all()
    with pytest.raises(FlowtoolError, match='no column "age", which the model needs'):
        fitted.model.apply(Table.from_pandas(customers.to_pandas().drop(columns="age")))


def test_formula_handles_long_tables_and_high_cardinality_text():
    table = make_table(x=np.arange(300_000), c=np.resize(["a", "b", "c"], 300_000))
    nominal_result = node("formula", expression='if(x > 290000, "late", c)')(data=table).data
    assert nominal_result.schema["result"].labels == ("a", "b", "c", "late")
    assert np.count_nonzero(nominal_result.cells("result") == 3) == 9999
    string_result = node("formula", expression="c & x")(data=table).data
    assert (string_result.schema["result"].type, string_result.cells("result")[-1].as_py()) == ("string", "c299999")


def test_date_parts_match_pandas():
    days = pd.Series(pd.date_range("1968-01-01", "1973-01-01", freq="7h")).mask(lambda dates: dates.index % 9 == 0)
    text = "year(d) * 1e5 + month(d) * 1e3 + day(d) * 10 + weekday(d)"
    expected = days.dt.year * 1e5 + days.dt.month * 1e3 + days.dt.day * 10 + days.dt.day_of_week + 1
    np.testing.assert_array_equal(
        node("formula", expression=text)(data=make_table(d=days)).data.cells("result"), expected
    )


def test_text_id_becomes_feature_after_numeric_conversion():
    table = Table.from_pandas(pd.DataFrame({"spend": ["5", "7", "-"], "age": [1, 2, 3]}))
    after = node("formula", name="spend", expression="number(spend)")(data=table).data
    assert (table.schema["spend"].role, after.schema["spend"].role) == ("id", "feature")


def test_formula_reports_missing_results():
    assert "missing in 1 row" in node("formula", expression="1 / x")(data=make_table(x=[0, 1])).notes[0]


def test_expression_parameter_parses_from_command_line():
    assert get_node_type("formula").get_parameter("expression").parse("[a b] + 1") == "[a b] + 1"


PEOPLE = make_table(
    age=[20, 35.5, np.nan, 60],
    city=["Huế", 'a "b"', "Huế", None],
    seen=pd.to_datetime(["2024-01-01 09:00", "2024-01-02 23:00", "2024-01-03 00:00", None]),
    weights=[1, 2, 3, 4],
)


def make_conditions(*triples):
    return [dict(zip(("column", "operator", "value"), triple, strict=False)) for triple in triples]


@pytest.mark.parametrize(
    ("settings", "expected_rows"),
    [
        ({"expression": "age > 30"}, [1, 3]),
        ({"expression": "age > 30", "action": "remove"}, [0, 2]),
        ({"conditions": make_conditions(("age", "=", "35,5"))}, [1]),
        ({"conditions": make_conditions(("age", ">", -1), ("city", "=", "Huế"))}, [0]),
        ({"conditions": make_conditions(("age", ">", 50), ("city", "=", "Huế")), "match": "any"}, [0, 2, 3]),
        ({"conditions": make_conditions(("age", ">=", "median"))}, [3]),
        ({"conditions": make_conditions(("age", ">", 30)), "expression": "age < 50"}, [1]),
        ({"conditions": make_conditions(("city", "not in", ["Huế"]))}, [1]),
        ({"conditions": make_conditions(("city", "contains", '"B'))}, [1]),
        ({"conditions": make_conditions(("city", "missing"))}, [3]),
        ({"conditions": make_conditions(("seen", "<=", "2024-01-02"))}, [0, 1]),
    ],
)
def test_filter_rows_keeps_matching_rows(settings, expected_rows):
    result = node("filter-rows", **settings)(data=PEOPLE.split_into_blocks(3)).data
    assert result.row_ids.tolist() == expected_rows
    assert (to_rows(result), result.steps) == ([to_rows(PEOPLE)[row] for row in expected_rows], ())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"expression": "age"}, "a condition is needed"),
        ({"conditions": make_conditions(("age", ">", "old"))}, 'Condition 1: "old" is not a number'),
        ({"conditions": make_conditions(("age", ">", "1,500"))}, "two ways"),
        ({"conditions": make_conditions(("age", ">", "30.000"))}, "Write 30 or 30000"),
        ({"conditions": make_conditions(("age", ">", "+30.000"))}, "Write 30 or 30000"),
        ({"expression": "age > 1.500"}, "Write 1.5 or 1500"),
        ({"conditions": make_conditions(("age", "in", list(range(5000))))}, "list of values is too long"),
        ({"conditions": make_conditions(("city", "=", "Hue"))}, 'Did you mean "Huế"'),
        ({"conditions": make_conditions(("city", "="))}, "a value"),
    ],
)
def test_invalid_condition_raises_error(settings, message):
    with pytest.raises(FlowtoolError, match=message):
        node("filter-rows", **settings)(data=PEOPLE)


def test_filter_rows_reports_undecided_rows_and_empty_result():
    with pytest.warns(FlowtoolWarning, match="No row is left"):
        assert "1 row" in node("filter-rows", expression="age > 99")(data=PEOPLE).notes[0]


def make_purchases(rows, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "shop": rng.choice(["a", "b", "c"], rows),
            "who": rng.integers(rows // 8, size=rows) * 1.0,
            "paid": rng.integers(-3, 9, rows) / 2,
            "day": np.datetime64("2024-01-01", "ms") + rng.integers(9, size=rows) * np.timedelta64(1, "D"),
            "item": rng.choice(["x", "y", "z"], rows),
            "text": [f"t{number}" for number in rng.integers(10 * rows, size=rows)],
        }
    )
    return frame.mask(rng.random(frame.shape) < 0.15)


ALL_AGGREGATES = [
    *(
        (function, name)
        for function in ("count", "first", "last", "distinct", "mode")
        for name in ("paid", "day", "item", "text")
    ),
    *((function, name) for function in ("mean", "median", "min", "max") for name in ("paid", "day")),
    ("sum", "paid"),
]


def aggregate_purchases(table):
    aggregates = [{"function": function, "column": name} for function, name in ALL_AGGREGATES]
    return node("group-by", by=["who", "shop"], aggregates=aggregates)(data=table).data


def test_group_by_matches_pandas():
    frame = make_purchases(1600, seed=1)
    result = aggregate_purchases(Table.from_pandas(frame).split_into_blocks(3))
    groups, result_frame = frame.groupby(["who", "shop"], sort=False, dropna=False), result.to_pandas()

    def compute_mode(values):
        present = values.dropna().tolist()
        return max(present, key=present.count, default=None)

    for function, name in ALL_AGGREGATES:
        expected = groups[name].agg({"distinct": "nunique", "mode": compute_mode}.get(function, function))
        actual = result_frame[f"{function}_{name}"]
        if actual.dtype.kind == "M":
            actual, expected = ((pd.to_datetime(c) - pd.Timestamp(0)).dt.total_seconds() for c in (actual, expected))
        actual, expected = ([None if pd.isna(cell) else cell for cell in values] for values in (actual, expected))
        assert [actual] == to_approx_rows([expected], rel=1e-11), (function, name)
    assert [column.role for column in result.schema[:3]] == ["id", "id", "feature"]
    assert (result.schema["first_text"].type, result.steps, result.source) == ("string", (), None)


def test_group_by_weights_equal_repeated_rows():
    table = Table.from_pandas(make_purchases(300, seed=2), weights=(weights := np.resize([1, 3, 2, 1, 4], 300)))
    repeated = Table.from_pandas(table.to_pandas().loc[np.repeat(np.arange(300), weights)])
    assert to_rows(aggregate_purchases(table)) == to_approx_rows(to_rows(aggregate_purchases(repeated)))
    min_node = node("group-by", aggregates=[{"function": "min", "column": "x"}])
    assert to_rows(min_node(data=make_table(x=[1, 5], weights=[0, 2])).data) == [[5]]


def test_group_by_handles_empty_table_and_rejects_invalid_aggregates():
    assert len(aggregate_purchases(Table.from_pandas(make_purchases(16, seed=1)).keep(np.zeros(16, bool)))) == 0
    with pytest.raises(FlowtoolError, match="so it has no mean"):
        node("group-by", aggregates=[{"function": "mean", "column": "city"}])(data=PEOPLE)
    with pytest.raises(FlowtoolError, match='Two columns are named "city"'):
        node("group-by", by=["city"], aggregates=[{"name": "city"}])(data=PEOPLE)


def test_data_grid_infers_types_like_file_loader():
    rows = [["id", "paid", "city", "day"], ["007", 1.5, "Huế", "2024-01-31"], ["", " "], ["008", None, "Huế"]]
    table = node("data-grid", rows=rows)().data
    assert to_rows(table) == [["007", 1.5, "Huế", "2024-01-31T00:00:00"], ["008", None, "Huế", None]]
    configured_grid = node(
        "data-grid", rows=[["x", "n"], ["1,500", 1]], decimal="comma", types={"n": "nominal"}, roles={"n": "id"}
    )
    assert (to_rows(configured_grid().data), configured_grid().data.schema["n"].role) == ([[1.5, "1"]], "id")
    with pytest.raises(FlowtoolError, match="50,000 cells"):
        node("data-grid", rows=[["1"] * 10] * 5001)


def test_rfm_example_matches_pandas(tmp_path):
    copy_examples(tmp_path)
    assert TRANSACTIONS_PATH.read_bytes() == generate_transactions_csv()
    frame = pd.read_csv(TRANSACTIONS_PATH, parse_dates=["date"])
    customers = frame.groupby("customer_id", sort=False)
    result = Flow.load(tmp_path / "rfm-segments.json").run()["kmeans"]
    result_frame = result.data.to_pandas()
    assert result_frame.customer_id.tolist() == frame.customer_id.unique().tolist()
    np.testing.assert_array_equal(result_frame.recency, (frame.date.max() - customers.date.max()).dt.days)
    np.testing.assert_array_equal(result_frame.frequency, customers.size())
    np.testing.assert_allclose(result_frame.monetary, customers.amount.sum())
    assert result.model.columns == ["recency", "frequency", "monetary"]
    assert result.model.sizes == pytest.approx([110, 90, 70, 30], abs=5)  # ground-truth group sizes


def test_overwritten_cluster_column_is_detached_from_model(customers):
    clustered = node("kmeans", method="classic")(customers).data
    rewritten = node("formula", name="cluster", expression='if(age > 40, "old", "young")')(clustered).data
    with pytest.raises(FlowtoolError, match="model"):
        node("stability")(rewritten)


def test_group_by_reports_missing_keys():
    table = make_table(who=["a", None, None], x=[1, 2, 3])
    assert '"who" is missing in 2 rows' in node("group-by", by=["who"])(table).notes[0]
    assert node("group-by", by=["x"])(table).notes == ()
