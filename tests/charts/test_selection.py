import json

import numpy as np
import pytest
from matplotlib.path import Path

import flowtool
from flowtool import Flow, node
from flowtool.charts import (
    LabelPredicate,
    RowNumberPredicate,
    attach_signatures,
    evaluate_selection,
    format_sample_note,
)
from flowtool.errors import FlowtoolWarning
from tests.tables import make_table

BOX_SELECTION = {"x": "age", "y": "income", "outline": [[29.5, 0], [40.5, 0], [40.5, 1e12], [29.5, 1e12]]}


@pytest.fixture(scope="module")
def clustered_table(customers):
    return node("kmeans", k=3, method="classic")(data=customers).data


def select_row_ids(table, *predicates, viewer="scatter-plot", **params):
    return node(viewer, selection=predicates, **params)(data=table).selected.row_ids.tolist()


def test_self_intersecting_lasso_matches_matplotlib():
    rng = np.random.default_rng(1)
    points, outline = rng.random((3000, 2)), rng.random((25, 2))
    result = select_row_ids(
        make_table(x=points[:, 0], y=points[:, 1]), {"x": "x", "y": "y", "outline": outline.tolist()}
    )
    assert result == np.flatnonzero(Path(outline).contains_points(points)).tolist()


@pytest.mark.parametrize("viewer", ["scatter-plot", "scatter-matrix", "table-viewer"])
def test_predicates_are_unioned_across_viewers_and_blocks(customers, viewer):
    frame = customers.to_pandas()
    expected = (frame["age"].between(30, 40) & frame["income"].notna()) | (frame["region"] == frame["region"][0])
    expected |= (frame["children"] == 3) | frame.index.isin([4, 5, 6, 599])
    labels = {"column": "region", "labels": [frame["region"][0]]}
    value_range = {"column": "children", "low": 3, "high": 4}
    result = select_row_ids(
        customers.split_into_blocks(3),
        BOX_SELECTION,
        labels,
        value_range,
        {"runs": [[600, 600], [5, 7]]},
        viewer=viewer,
    )
    assert result == frame.index[expected].tolist()
    assert select_row_ids(customers, viewer=viewer) == []


def test_selection_is_independent_of_displayed_axes(customers):
    assert (
        select_row_ids(customers, BOX_SELECTION)
        == select_row_ids(customers, BOX_SELECTION, x="region")
        == select_row_ids(customers, BOX_SELECTION, projection=True)
    )


def test_jittered_lasso_survives_settings_filtering_and_label_order(customers):
    chart = node("scatter-plot", x="region", y="age")(data=customers).chart
    lasso = chart.make_predicate_from_lasso([(0.9, 0), (2.1, 0), (2.1, 200), (0.9, 200)])
    expected_rows = chart.points.rows[(chart.points.x > 0.9) & (chart.points.x < 2.1)].tolist()
    assert select_row_ids(customers, lasso, jitter=0) == expected_rows
    assert select_row_ids(customers.take(np.arange(300, 600)), lasso) == [row for row in expected_rows if row >= 300]
    frame = customers.to_pandas()
    frame["region"] = frame["region"].cat.reorder_categories(frame["region"].cat.categories[::-1])
    assert select_row_ids(flowtool.Table.from_pandas(frame), lasso) == expected_rows


def test_segment_selection_survives_rename(customers, clustered_table):
    named = node("kmeans", k=3, method="classic", names=["A", "B", "C"])(data=customers).data
    predicate = LabelPredicate.from_codes(clustered_table.schema["cluster"], [1])
    assert select_row_ids(named, predicate) == np.flatnonzero(clustered_table.cells("cluster") == 1).tolist()


@pytest.mark.parametrize(
    ("predicate", "warning"),
    [
        (BOX_SELECTION | {"x": "height"}, 'no longer applies. There is no column "height"'),
        ({"column": "region", "labels": ["MOON"]}, '"MOON", which column "region" does not have'),
        ({"outline": [[8, 8], [9, 8], [9, 9]], "kept": [0.9, 0.1]}, "projection has changed"),
    ],
)
def test_stale_predicate_warns_and_selects_nothing(customers, predicate, warning):
    with pytest.warns(FlowtoolWarning, match=warning):
        assert select_row_ids(customers, predicate) == []


def test_row_numbers_are_stored_as_ranges(customers):
    predicate = RowNumberPredicate.from_row_ids(np.array([0, 1, 2, 7, 9, 10]))
    assert predicate.runs == ((1, 3), (8, 8), (10, 11))
    assert np.flatnonzero(evaluate_selection(customers, [predicate])[0]).tolist() == [0, 1, 2, 7, 9, 10]


def test_bar_selection_size_equals_bar_count(customers):
    days = np.datetime64("2023-01-01", "ms") + np.arange(600) * np.timedelta64(1, "D")
    for table in customers, make_table(day=days, tenths=np.arange(600) % 17 / 10):
        for histogram in node("distributions")(data=table).chart.histograms:
            counts = [int(evaluate_selection(table, [predicate])[0].sum()) for predicate in histogram.predicates]
            assert counts == histogram.counts.sum(axis=1).tolist()[: len(counts)]
            assert counts or histogram.column.name == "id"


def test_selection_is_saved_in_flow_and_runs_headless(example_path):
    before = Flow.load(example_path).with_params("scatter", {"selection": [BOX_SELECTION, {"runs": [[1, 2]]}]})
    before.save(example_path)
    assert '"outline"' in json.dumps(json.loads(example_path.read_text(encoding="utf-8")))
    ages = Flow.load(example_path).run()["scatter"].selected.to_pandas()["age"]
    assert len(ages) > 50
    assert ages[2:].dropna().between(30, 40).all()


@pytest.mark.parametrize("projection", [False, True])
def test_out_of_core_table_plots_sample_and_selects_from_all_rows(tmp_path, projection):
    points = np.random.default_rng(0).normal(size=(30_000, 2)).round(4) * [1, 0]
    flowtool.save(make_table(x=points[:, 0], y=points[:, 1]), tmp_path / "large.csv")
    with flowtool.store.configure(memory="200kB"):
        table = flowtool.load(tmp_path / "large.csv")
        chart = node("scatter-plot", projection=projection)(data=table).chart
        assert len(chart.table) < len(table)
        assert "random sample" in format_sample_note(chart.table)
        # Midpoint of the sample's 20th and 21st largest values.
        edge, value = (np.sort(values)[-21:-19].mean() for values in (chart.points.x, chart.table.cells("x")))
        lasso = chart.make_predicate_from_lasso([(edge, -1), (99, -1), (99, 1), (edge, 1)])
        result = node("scatter-plot", projection=projection, selection=[lasso])(data=table)
        assert len(result.chart.highlight.row_ids) == 20
        assert len(result.selected) == pytest.approx((points[:, 0] > value).sum(), abs=1)


def test_row_number_selection_is_dropped_when_rows_change(customers, clustered_table, tmp_path):
    def save_and_load(table):
        flowtool.save(table, tmp_path / "rows.csv")
        return flowtool.load(tmp_path / "rows.csv")

    predicate = RowNumberPredicate.from_table_rows(clustered_table, np.arange(100, 300)).model_dump(mode="json")
    scaled = node("standardize")(data=customers).data
    for equivalent_table in (
        save_and_load(customers),
        scaled,
        node("kmeans", k=2, method="classic", distances=True)(data=scaled).data,
    ):
        assert select_row_ids(equivalent_table, predicate) == list(range(100, 300))
    assert select_row_ids(customers.take(np.arange(200)), predicate) == list(range(100, 200))
    for rows in np.arange(1, 600), np.delete(np.arange(600), 298), np.arange(600)[::-1], np.arange(50):
        with pytest.warns(FlowtoolWarning, match="selected by number have changed"):
            assert select_row_ids(save_and_load(customers.take(rows)), predicate) == []


def test_row_number_selection_on_sample_spans_all_blocks(tmp_path):
    flowtool.save(make_table(x=np.arange(30_000) / 4), tmp_path / "large.csv")
    with flowtool.store.configure(memory="200kB"):
        table = flowtool.load(tmp_path / "large.csv")
        displayed_table = node("table-viewer")(data=table).rows.table
        ids = displayed_table.row_ids[::10]
        assert len(displayed_table) < len(table)
        assert select_row_ids(table, RowNumberPredicate.from_table_rows(displayed_table, ids)) == ids.tolist()


def test_out_of_core_silhouette_plot_uses_sample(tmp_path):
    groups = np.arange(30_000) % 2
    flowtool.save(make_table(x=groups + np.arange(30_000) / 1e6, cluster=groups * 1.0), tmp_path / "large.csv")
    with flowtool.store.configure(memory="200kB"):
        chart = node("silhouette-plot", sample_size=200)(data=flowtool.load(tmp_path / "large.csv")).chart
    assert chart.mean > 0.9 and "of the 30,000 rows" in chart.interpretation


def test_single_changed_value_invalidates_row_selection(customers):
    predicate, frame = RowNumberPredicate.from_table_rows(customers, np.arange(600)), customers.to_pandas()
    assert select_row_ids(flowtool.Table.from_pandas(frame), predicate) == list(range(600))
    assert 6 not in dict(predicate.row_digests)
    frame.loc[5, "age"] += 1
    with pytest.warns(FlowtoolWarning, match="selected by number have changed"):
        assert select_row_ids(flowtool.Table.from_pandas(frame), predicate) == []


def test_segment_selection_survives_cluster_renumbering():
    def fit_clusters(*start_rows):
        rows = make_table(x=[0, 1, 2, 50, 51, 52, 100, 101, 102])
        return node("kmeans", k=len(start_rows), method="classic", start="rows", start_rows=start_rows)(data=rows).data

    before, after = fit_clusters(0, 3, 6), fit_clusters(3, 6, 0)
    (predicate,) = attach_signatures([LabelPredicate.from_codes(before.schema["cluster"], [2])], before)
    stored, profile = predicate.model_dump(mode="json"), node("segment-profile", segments=[2], anchors=[predicate])
    assert (
        select_row_ids(before, stored) == select_row_ids(after, stored) == profile(data=after).selected.row_ids.tolist()
    )
    assert select_row_ids(after, stored) == [6, 7, 8] and profile(data=after).chart.selected == (1,)
    assert select_row_ids(before.take(np.arange(7)), stored) == [6]
    for viewer in profile, node("table-viewer", selection=[predicate]):
        with pytest.warns(FlowtoolWarning, match='none matches the selected "cluster2"'):
            assert not len(viewer(data=fit_clusters(0)).selected)
