import pytest

from flowtool import FlowtoolError, FlowtoolWarning, node, prep
from tests.tables import make_table, to_rows

TABLE = make_table(city=["HN", "Huế", "Hà Nội"], branch=[10, 2, 10], day=["13/01/2024", "02/01/2024", None])


def edit_columns(table=TABLE, **params):
    return node("edit-columns", **params)(data=table).data


def test_edits_replay_on_new_rows():
    table = edit_columns(
        rename={"city": "home"},
        merge={"city": {"HN": "Hà Nội"}},
        types={"branch": "nominal", "day": "date"},
        roles={"branch": "class", "city": "feature"},
    )
    assert [(c.name, c.labels, c.role) for c in table.schema[:2]] == [
        ("home", ("Hà Nội", "Huế"), "feature"),
        ("branch", ("2", "10"), "class"),
    ]
    assert to_rows(table)[0] == ["Hà Nội", "10", "2024-01-13T00:00:00"]
    new = make_table(city=["HN", "Vinh"], branch=[2, 7], day=["03/04/2024", None])
    assert to_rows(prep.replay_steps(new, table.steps)) == [
        ["Hà Nội", "2", "2024-04-03T00:00:00"],
        ["Vinh", None, None],
    ]


def test_unique_text_loses_id_role_when_cast_to_numeric():
    table = make_table(spend=["1", "2", "x"], id=["1", "2", "3"], n=[1, 2, 3])
    with pytest.warns(FlowtoolWarning, match='"x" in row 3'):
        table = edit_columns(table, types={"spend": "numeric", "id": "numeric"})
    assert [column.role for column in table.schema] == ["feature", "id", "feature"]


def test_renamed_column_remains_scaled():
    table = edit_columns(node("standardize")(data=TABLE).data, rename={"branch": "b"})
    assert table.steps[-1].scaled_output_columns == ("b",)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"rename": {"city": "day"}}, "Two columns"),
        ({"roles": {"citi": "id"}}, 'Did you mean "city"'),
        ({"merge": {"city": {"Vinh": "x"}}}, 'no category "Vinh"'),
    ],
)
def test_invalid_edit_raises_descriptive_error(params, message):
    with pytest.raises(FlowtoolError, match=message):
        edit_columns(**params)
