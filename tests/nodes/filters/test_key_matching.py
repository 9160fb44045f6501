"""Keys that differ in case or spacing, and the default keys of a join."""

from dataclasses import replace

import pytest

from flowtool import FlowtoolError, Table, node
from flowtool.data import Column, ColumnType, arrow
from tests.tables import make_table, to_rows

KEY_CASES = {
    "e-mail": (["an@x.vn", "AN@X.vn", " an@x.vn", "bo@x.vn"], 2),
    "name": (["Lê Thị Đào", "LÊ  THỊ ĐÀO", "lê thị\N{NO-BREAK SPACE}đào ", "Lê Thị Dao"], 2),
    "tone position": (["Hòa Thủy", "Hoà Thuỷ", "HOÀ THỦY", "Hóa Thủy"], 2),
    "repeated letters": (["aaa", "AAA", "bbb", "BBB"], 4),
    "typed code": (["KH001", "KH001", "kh001", "KH002", "KH002 "], 2),
    "generated code": (["aB3xK", "Ab3Xk", "aB3xK", "qR7zT"], 3),
    "paired codes": (["a1", "A1", "b2", "B2"] * 3, 4),
}


def make_key_table(keys, column_type):
    if column_type == ColumnType.NOMINAL:
        return make_table(key=keys)
    return Table.from_columns([Column("key", column_type)], [arrow.from_strings(keys)])


@pytest.mark.parametrize("column_type", [ColumnType.NOMINAL, ColumnType.STRING])
@pytest.mark.parametrize(("keys", "expected_count"), KEY_CASES.values(), ids=KEY_CASES)
@pytest.mark.parametrize(("node_type", "params"), [("group-by", {"by": ["key"]}), ("remove-duplicates", {})])
def test_spellings_of_one_key_form_one_group(node_type, params, keys, expected_count, column_type):
    table = make_key_table(keys, column_type)
    result = node(node_type, **params)(data=table)
    assert (len(result.data), to_rows(result.data)[0][0]) == (expected_count, keys[0])
    assert any("case or spacing" in note for note in result.notes) == (expected_count < len(set(keys)))
    assert len(node(node_type, **params, key_matching="exact")(data=table).data) == len(set(keys))


def test_case_of_codes_is_ignored_on_request():
    table = make_table(key=KEY_CASES["generated code"][0])
    assert len(node("remove-duplicates", key_matching="ignore-case")(data=table).data) == 2


def test_join_matches_codes_that_one_table_writes_in_lower_case():
    left, right = make_table(key=["KH01", "KH02", None], a=[1, 2, 3]), make_table(key=["kh02", "kh01"], b=[5, 6])
    result = node("join")(left=left, right=right)
    assert to_rows(result.data) == [["KH01", 1, 6], ["KH02", 2, 5], [None, 3, None]]
    assert '"key" were ignored in 2 rows' in result.notes[-1]


def test_join_keeps_codes_apart_that_one_table_lists_separately():
    left = make_table(key=["ab1", "AB1", "CD2", "EF3", "GH4"], a=[5, 4, 3, 2, 1])
    assert to_rows(node("join", how="inner")(left=left, right=make_table(key=["AB1"], b=[9])).data) == [["AB1", 4, 9]]


@pytest.mark.parametrize(
    ("left_name", "left_columns", "right_columns", "expected_keys"),
    [
        ("data", ["id"], ["id", "customer_id"], '"id = customer_id"'),
        ("data", ["id", "Mã KH"], ["id"], '"Mã KH = id"'),
        ("stores", ["ID"], ["order_id", "store_id"], '"ID = store_id"'),
        ("data", ["STT", "id", "customer_id"], ["STT", "id", "customer_id"], '"customer_id"'),
        ("data", ["Customer ID"], ["customer_id"], '"Customer ID = customer_id"'),
        ("data", ["STT", "id"], ["STT", "id"], '"id"'),
    ],
)
def test_default_keys(left_name, left_columns, right_columns, expected_keys):
    left, right = (make_table(**dict.fromkeys(names, range(3))) for names in (left_columns, right_columns))
    assert (
        node("join")(left=replace(left, name=left_name), right=right).notes[0].startswith(f"Joined on {expected_keys}:")
    )


def test_join_asks_for_keys_if_id_is_ambiguous():
    left, right = make_table(id=[1, 2], a=[3, 4]), make_table(id=[1, 2], store_id=[2, 2])
    with pytest.raises(FlowtoolError, match='"id" may number different things') as error:
        node("join")(left=left, right=right)
    assert to_rows(node("join", how="inner", **error.value.fixes[0].params)(left=left, right=right).data) == [
        [2, 4, 1],
        [2, 4, 2],
    ]
