import numpy as np
import pytest

from flowtool import Flow, FlowtoolWarning, charts, node
from flowtool.examples import EXAMPLES_DIRECTORY
from tests.benchmarks.tables import make_blobs, make_numeric_table
from tests.tables import make_table


def test_textbook_example_gives_expected_frames():
    steps = Flow.load(EXAMPLES_DIRECTORY / "kmeans-by-hand.json").run()["steps"].chart
    frames = [steps.describe_step(step) for step in range(steps.step_count)]
    assert frames[0].table[1:] == [["cluster0", "A", "1", "1"], ["cluster1", "B", "2", "1"]]
    assert frames[1].table[3] == ["C", "3.61", "2.83", "cluster1"]
    groups = [[row[2] for row in frame.table[1:]] for frame in frames if frame.stage == "assignment"]
    assert groups == [["{A}", "{B, C, D}"], ["{A, B}", "{C, D}"], ["{A, B}", "{C, D}"]]
    assert frames[-1].table[1:] == [["cluster0", "1.5", "1"], ["cluster1", "4.5", "3.5"]]
    assert all(frame.title in steps.text() for frame in frames)


def test_recorded_iterations_match_classic_kmeans(customers):
    result, classic = node("kmeans-steps", k=4)(data=customers), node("kmeans", k=4, method="classic")(data=customers)
    iterations = result.chart.history.iterations
    assert len(iterations) == classic.model.iterations
    np.testing.assert_array_equal(iterations[-1].new_centroids, classic.model.centroid_matrix)
    np.testing.assert_array_equal(iterations[-1].labels, classic.data.cells("cluster"))
    assert all((iteration.distances.argmin(axis=1) == iteration.labels[:20]).all() for iteration in iterations)


def test_dropped_centroid_is_explained_and_rendered():
    with pytest.warns(FlowtoolWarning, match="lost all their rows"):
        steps = node("kmeans-steps", start="rows", start_rows=[0, 1, 3])(data=make_table(x=[1, 1, 2, 9])).chart
    assert "1 empty cluster is dropped" in steps.describe_step(3).explanation
    pictures = {charts.render_chart_to_pixels(steps.with_step(step), 600, 220).pixels.tobytes() for step in range(6)}
    assert len(pictures) == 6


def test_record_size_is_bounded_for_large_table():
    steps = node("kmeans-steps")(data=make_numeric_table(make_blobs(20_000, 30, 3, separation=9))).chart
    assert steps.history.values.size < 30_000
    assert len(steps.text().splitlines()) < 20 * steps.step_count
    assert "19,980 more rows" in steps.text()


@pytest.mark.parametrize(
    ("params", "expected"),
    [
        ({"scale": "none"}, "√((4 − 1)² + (3 − (-1))² + 1) = 5.10"),
        ({"scale": "range"}, "√(((4 − 1)/4)² + ((3 − (-1))/5)² + 1) = 1.48"),
        ({"scale": "none", "distance": "manhattan"}, "|4 − 1| + |3 − (-1)| + 1 = 8.00"),
    ],
)
def test_distance_is_written_out_and_rows_count_from_one(params, expected):
    table = make_table(x=[1, 2, 4, 5], y=[-1, 1, 3, 4], kind=["a", "a", "b", "b"])
    chart = node("kmeans-steps", k=2, start="rows", start_rows=[0, 1], **params)(data=table).chart
    assert f"d(row 3, cluster0) = {expected}" in chart.text()
    assert [row[1] for row in chart.describe_step(0).table[1:]] == ["row 1", "row 2"]
