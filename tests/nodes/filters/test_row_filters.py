import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flowtool import FlowtoolError, FlowtoolWarning, Table, node
from flowtool.data import Column, ColumnType, arrow
from flowtool.engine import Context
from tests.tables import assert_tables_equal, make_table, table_strategy, to_rows


def execute_node(node_type, inputs, **params):
    """Execute a node, leaving warnings in the result instead of emitting them."""
    return node(node_type, **params).execute(Context(), inputs)


@pytest.mark.parametrize(
    ("node_type", "params"),
    [
        ("sample", {"percent": 50}),
        ("sample", {"rows": 900, "replace": True, "stratify": "region"}),
        ("split", {}),
        ("remove-duplicates", {"columns": ["age", "sex"]}),
        ("remove-outliers", {"method": "z-score", "factor": 2.5}),
        ("sort", {"by": "income"}),
    ],
)
def test_row_filters_preserve_ids_weights_steps_and_are_not_replayed(node_type, params, customers):
    raw = Table.from_pandas(customers.to_pandas(), weights=np.arange(600) + 1)
    scaled = node("normalize")(data=raw.split_into_blocks(3)).data
    result = node(node_type, **params)(data=scaled)
    assert result.notes
    for table in result.outputs.values():
        assert table.steps == scaled.steps
        assert_tables_equal(table, scaled.take(table.row_ids))
        assert_tables_equal(table.get_untransformed_rows(), raw.take(table.row_ids))
        assert len(node("kmeans", method="classic")(data=table).model.predict(raw).table) == 600


@pytest.mark.parametrize("stratify", [None, "c"])
def test_sample_is_uniform(stratify):
    table = make_table(c=list("aaabbbbccd"))
    samples = [node("sample", rows=3, seed=seed, stratify=stratify)(data=table).data.row_ids for seed in range(600)]
    assert all(len(set(rows)) == 3 for rows in samples)
    assert np.bincount(np.concatenate(samples)) / 600 == pytest.approx(0.3, abs=0.06)


def test_stratified_split_partitions_rows_proportionally(customers):
    result = node("split", percent=70, stratify="region")(data=customers)
    assert len(result.train) == 420
    assert sorted([*result.train.row_ids, *result.test.row_ids]) == list(range(600))
    total_counts, train_counts = (
        table.to_pandas()["region"].value_counts(dropna=False) for table in (customers, result.train)
    )
    assert (abs(train_counts - total_counts * 0.7) < 1).all()
    assert node("split", percent=1, shuffle=False)(data=customers).train.row_ids.tolist() == list(range(6))


def test_oversized_sample_warns_or_raises_error(customers):
    with pytest.warns(FlowtoolWarning, match="only 600 rows"):
        assert len(node("sample", rows=601)(data=customers).data) == 600
    with pytest.raises(FlowtoolError, match="limit"):
        node("sample", rows=10**12, replace=True)(data=customers)


@pytest.mark.parametrize("keep", ["first", "last"])
@pytest.mark.parametrize("columns", [None, ["age", "region"], ["income"]])
def test_remove_duplicates_matches_pandas(columns, keep, customers):
    table = node("append")(data=[customers, customers.take(np.arange(0, 600, 7))]).data
    result = node("remove-duplicates", columns=columns, keep=keep)(data=table).data
    assert result.row_ids.tolist() == table.to_pandas().drop_duplicates(columns, keep=keep).index.tolist()


@given(table_strategy(), st.booleans(), st.booleans())
def test_sort_matches_pandas(table, descending, then_descending):
    table = table.take(np.random.default_rng(0).integers(len(table) or 1, size=3 * len(table)))
    if names := [column.name for column in table.schema if column.type != "string"]:
        by = {"by": names[0], "then_by": names[-1], "descending": descending, "then_descending": then_descending}
        frame = table.to_pandas()[[names[0], names[-1]]].set_axis(["a", "b"], axis=1)
        expected = frame.sort_values(["a", "b"], ascending=[not descending, not then_descending], kind="stable")
        assert_tables_equal(node("sort", **by)(data=table).data, table.take(expected.index.to_numpy()))


@given(st.sampled_from(["", "KH-000000"]), st.lists(st.none() | st.text("aB\0", max_size=12)), st.booleans())
def test_string_sort_matches_python(prefix, suffixes, descending):
    present = [row for row, suffix in enumerate(suffixes) if suffix is not None]
    values = arrow.from_strings([prefix + (suffix or "") for suffix in suffixes])
    values = arrow.take_or_null(
        values, np.array([-1 if suffix is None else row for row, suffix in enumerate(suffixes)], int)
    )
    result = node("sort", descending=descending)(Table.from_columns([Column("s", ColumnType.STRING)], [values])).data
    expected = sorted(present, key=lambda row: suffixes[row].lower(), reverse=descending)
    assert result.row_ids.tolist() == expected + [row for row, suffix in enumerate(suffixes) if suffix is None]


def test_alphabetical_option_sorts_nominal_labels():
    table = make_table(city=["Vinh", None, "Đà Nẵng", "an Giang", "Ấp Bắc", "Dĩ An", "Huế"])
    result = node("sort", alphabetical=True)(data=table).data
    assert [row[0] for row in to_rows(result)] == ["an Giang", "Ấp Bắc", "Dĩ An", "Đà Nẵng", "Huế", "Vinh", None]


def test_append_matches_columns_by_name_and_labels_by_text():
    first = node("normalize")(data=make_table(x=[1, 3], c=["a", "b"], empty=np.nan, weights=[2, 3])).data
    second = make_table(c=["z", "a", None], empty=list("pqp"), day=pd.to_datetime(["2024-01-02"] * 3))
    result = execute_node("append", {"data": [first, second]})
    day = "2024-01-02T00:00:00"
    rows = [[0, "a", None, None], [1, "b", None, None], [None, "z", "p", day], [None, "a", "q", day]]
    assert to_rows(result.data) == [*rows, [None, None, "p", day]]
    assert (result.data.steps, result.data.source, result.data.row_ids.tolist()) == ((), None, [0, 1, 2, 3, 4])
    assert result.data.weights.tolist() == [2, 3, 1, 1, 1]
    assert '"x", "day"' in result.warnings[0]


def test_append_rejects_numeric_and_nominal_mismatch():
    with pytest.raises(FlowtoolError, match='"x" is numeric in table 1 but nominal in table 2'):
        node("append")(data=[make_table(x=[1]), make_table(x=["a"])])


JOIN_KEYS = st.lists(st.tuples(st.sampled_from([0, 1, 2.5, np.nan]), st.sampled_from(["a", "b", None])), max_size=7)


@pytest.mark.parametrize("how", ["inner", "left", "right", "outer"])
@settings(max_examples=25)
@given(JOIN_KEYS, JOIN_KEYS)
def test_join_matches_pandas_except_for_missing_keys(how, left_keys, right_keys):
    def make_frame(keys, side):
        key_frame = pd.DataFrame(keys, columns=["n", "c"]).astype({"n": float, "c": "str"})
        return key_frame.assign(v=np.arange(len(keys)), lone=key_frame.isna().any(axis=1) * side)

    left, right = make_frame(left_keys, 1), make_frame(right_keys, 2)
    expected = left.merge(right, how, ["n", "c", "lone"], suffixes=("", "_right")).drop(columns="lone")
    inputs = {side: Table.from_pandas(f.drop(columns="lone")) for side, f in {"left": left, "right": right}.items()}
    result = execute_node("join", inputs, how=how, left_on=["n", "c"], right_on=["c", "n"]).data
    assert result.schema.names == ["n", "c", "v", "v_right"]
    normalize_order = (lambda rows: sorted(rows, key=repr)) if how in ("outer", "inner") else list
    assert normalize_order(to_rows(result)) == normalize_order(to_rows(Table.from_pandas(expected)))


def test_join_compares_mixed_type_keys_as_text():
    left = make_table(id=[7, 12345678901234, 2.5, 8], weights=[2, 2, 2, 2])
    right = make_table(code=["2.50", "007", "12345678901234", "x"], v=[1, 2, 3, 4], weights=[1, 3, 1, 5])
    result = node("join", how="outer", left_on=["id"], right_on=["code"])(left=left, right=right)
    assert to_rows(result.data) == [["7", 2], ["12345678901234", 3], ["2.5", 1], ["8", None], ["x", 4]]
    assert result.data.weights.tolist() == [6, 2, 2, 2, 5]
    assert result.notes[1] == "Without a match, and kept: 1 left row."
    days = make_table(day=pd.to_datetime(["2024-01-02"]))
    assert to_rows(node("join")(left=days, right=make_table(day=["2024-01-02"], v=[1])).data)[0][1] == 1
    assert arrow.strip_insignificant_zeros(arrow.from_strings(["00", "100", "0a", "1.0.0"])).to_pylist() == [
        "0",
        "100",
        "0a",
        "1.0.0",
    ]


def test_join_defaults_to_shared_id_column(customers):
    result = node("join")(left=customers, right=make_table(id=["C0002"], age=[99])).data
    assert result.cells("age_right")[1] == 99


def test_oversized_join_raises_error():
    table = make_table(key=np.zeros(100_000))
    with pytest.raises(FlowtoolError, match="10,000,000,000 rows"):
        node("join")(left=table, right=table)


def test_missing_join_key_error_names_table(customers):
    with pytest.raises(FlowtoolError, match='right table has no column "age"'):
        node("join", left_on=["age"])(left=customers, right=make_table(x=[1]))


def test_sort_orders_floats_differing_in_last_bits():
    rng = np.random.default_rng(0)
    values = rng.choice([-1e300, -0.3, 0.3, 7], 5000) * (1 + rng.integers(50, size=5000) * 2.0**-52)
    np.testing.assert_array_equal(node("sort")(data=make_table(x=values)).data.row_ids, values.argsort(kind="stable"))
