import pickle

import numpy as np
import pandas as pd
import pytest

from flowtool import FlowtoolError, Table
from flowtool.data import compute_standard_deviation, number_stats, sum_label_weights
from tests.tables import assert_tables_equal, make_table, to_rows


def test_pandas_dtypes_map_to_column_types():
    table = make_table(
        n=pd.array([1, None, 1], "Int64"),
        text=["b", "a", "b"],
        category=pd.Categorical(["x", None, "x"], ["y", "x"]),
        flag=[True, False, True],
        day=pd.to_datetime(["2024-01-02", None, "2024-01-02"]),
        card=[2**60 + 1] * 3,
    )
    assert [(c.type, c.labels) for c in table.schema] == [
        ("numeric", ()),
        ("nominal", ("b", "a")),
        ("nominal", ("y", "x")),
        ("nominal", ("True", "False")),
        ("date", ()),
        ("nominal", (str(2**60 + 1),)),
    ]
    assert to_rows(table)[1][:5] == [None, "a", None, "False", None]


def test_table_is_immutable():
    frame = pd.DataFrame({"x": [1.0, 2.0], "c": ["a", "a"]})
    table = Table.from_pandas(frame)
    frame.loc[0, "x"] = 9
    exported = table.to_pandas()
    exported.loc[1, "x"] = 9
    assert to_rows(table) == [[1, "a"], [2, "a"]]
    with pytest.raises(ValueError, match="read-only"):
        table.cells("x")[0] = 9


@pytest.mark.parametrize(
    "name",
    ["id", "CustomerID", "customer_no", "STT", "mã KH", "MaKH", "userid", "Account Number", "Số điện thoại", "SĐT"],
)
def test_id_like_names_get_id_role(name):
    assert make_table(**{name: [1, 1, 2]}).schema[0].role == "id"
    assert make_table(**{name: [1.5, 1, 2]}).schema[0].role == "feature"


@pytest.mark.parametrize("name", ["paid", "valid", "no_of_children", "children_no", "number", "mã vùng", "humid"])
def test_other_names_get_feature_role(name):
    assert make_table(**{name: [1, 2, 3]}).schema[0].role == "feature"


@pytest.mark.parametrize("name", ["Applicant No", "loan_number", "Loan #"])
def test_number_suffixed_column_is_id_only_if_unique(name):
    assert make_table(**{name: range(5001, 5031)}).schema[0].role == "id"
    assert make_table(**{name: [0, 1, 2] * 10}).schema[0].role == "feature"


def test_unique_large_counts_are_features():
    counts = np.random.default_rng(0).permutation(np.arange(30) ** 3)
    assert make_table(followers_num=counts).schema[0].role == "feature"
    assert make_table(loan_number=counts + 100_000).schema[0].role == "id"
    assert make_table(loan_number=np.sort(counts)).schema[0].role == "id"


def test_from_pandas_rejects_non_dataframe():
    with pytest.raises(FlowtoolError, match="takes a DataFrame, not a ndarray"):
        Table.from_pandas(np.zeros((2, 2)))


def test_unique_text_is_id_unless_only_column_of_tiny_table():
    assert make_table(name=list("abcd"), x=[1, 2, 3, 4]).schema[0].role == "id"
    assert make_table(name=list("abcd")).schema[0].role == "feature"
    assert make_table(name=[f"n{row}" for row in range(30)]).schema[0].role == "id"
    assert make_table(product=[f"n{row % 28}" for row in range(30)]).schema[0].role == "feature"


@pytest.mark.parametrize(
    ("names", "features"),
    [
        ("x cluster y", "x y"),
        ("distance margin cluster membership_a membership_b distance_2 margin_2 stability y", "distance margin y"),
        ("previous_cluster probability_a probability_b x cluster distance margin", "x"),
        ("cluster membership_years distance", "membership_years distance"),
        ("cluster distance x", "distance x"),
    ],
)
def test_saved_result_columns_are_not_features(names, features):
    table = make_table(**dict.fromkeys(names.split(), (0, 1, 1)))
    assert [column.name for column in table.schema.pick(None)] == features.split()


def test_statistics_merge_across_blocks(customers):
    split, frame = customers.split_into_blocks(3), customers.to_pandas()
    assert_tables_equal(split, customers)
    stats = number_stats(split, "income")
    assert (stats.minimum, stats.maximum, stats.missing_count) == (
        frame.income.min(),
        frame.income.max(),
        frame.income.isna().sum(),
    )
    assert stats.mean == pytest.approx(frame.income.mean())
    assert compute_standard_deviation(split, "income", stats) == pytest.approx(frame.income.std())
    np.testing.assert_array_equal(
        sum_label_weights(split, split.schema["region"]), frame.region.value_counts(sort=False)
    )


def test_unknown_column_error_suggests_name(customers):
    with pytest.raises(FlowtoolError, match='Did you mean "income"'):
        customers.schema["Incom"]


def test_table_survives_pickle_round_trip(customers):
    assert_tables_equal(pickle.loads(pickle.dumps(customers)), customers)


def test_take_preserves_strings_in_random_order():
    words = np.array([None, "", "Huế", "a text that is longer than a view holds"], object)
    texts = make_table(text=[f"t{i}" for i in range(2000)] + list(words) * 100).whole()
    block = texts.take(slice(1990, None))
    rows = np.random.default_rng(0).integers(len(block), size=110_000)
    assert (
        block.take(rows).cells["text"].to_pylist() == np.array(block.cells["text"].to_pylist(), object)[rows].tolist()
    )


def test_html_repr_escapes_text_and_limits_rows():
    html = make_table(**{"<b>x</b>": np.arange(50), "c": ["<i>"] * 50})._repr_html_()
    assert "<th>&lt;b&gt;x&lt;/b&gt;</th>" in html
    assert html.count("<td>&lt;i&gt;</td>") == 10
