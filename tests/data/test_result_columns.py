import pytest

from flowtool.data import Column, ColumnType, Role, Schema, find_clustering_output_columns


def make_schema(names, role=Role.FEATURE):
    return Schema(Column(name, ColumnType.NUMERIC, role=role) for name in ["cluster", *names.split()])


@pytest.mark.parametrize(
    ("names", "labels", "expected"),
    [
        (
            "membership_a membership_b distance_2 margin stability age",
            None,
            (["membership_a", "membership_b"], ["distance_2", "margin"], ["stability"]),
        ),
        ("membership_years distance margin", None, ([], [], [])),
        ("probability_a probability_rain", ["a"], (["probability_a"], [], [])),
        ("distance age", None, ([], [], [])),
    ],
)
def test_result_columns_are_recognized_by_name_and_position(names, labels, expected):
    assert find_clustering_output_columns(make_schema(names), "cluster", labels) == expected


def test_single_distance_column_is_recognized_by_its_role():
    assert find_clustering_output_columns(make_schema("distance age", Role.IGNORED), "cluster").distances == [
        "distance"
    ]
