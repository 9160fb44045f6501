import numpy as np
import pytest
from sklearn import metrics

import flowtool
from flowtool import FlowtoolError, FlowtoolWarning, charts, node
from tests.tables import make_table


@pytest.fixture(scope="module")
def two_clusterings(customers):
    return [node("kmeans", k=k, method="classic")(data=customers).data for k in (3, 5)]


def compare_clusterings(tables, **params):
    return node("compare", **params)(data=tables).chart


def test_metrics_match_evaluate_node_and_sklearn(two_clusterings):
    chart = compare_clusterings(two_clusterings)
    for clustering, table in zip(chart.clusterings, two_clusterings, strict=True):
        scores = node("evaluate")(data=table).scores
        assert (clustering.silhouette, clustering.sse, clustering.sizes) == (
            scores.silhouette,
            scores.sse,
            scores.sizes,
        )
    (pair,), labels = chart.pairs, [table.cells("cluster") for table in two_clusterings]
    assert pair.adjusted_rand == pytest.approx(metrics.adjusted_rand_score(*labels))
    assert pair.nmi == pytest.approx(metrics.normalized_mutual_info_score(*labels))
    order = [int(name[-1]) for name in pair.column_labels]
    assert (pair.counts == metrics.cluster.contingency_matrix(*labels)[:, order]).all()
    assert pair.agreeing == np.trace(pair.counts) / len(two_clusterings[0])
    assert [clustering.title for clustering in chart.clusterings] == ["K-Means, K 3", "K-Means, K 5"]


def test_different_distances_give_way_to_a_neutral_one(customers, two_clusterings):
    unscaled = node("kmeans", k=3, method="classic", scale="none")(data=customers).data
    forward, backward = (compare_clusterings([two_clusterings[0], unscaled][::step]) for step in (1, -1))
    expected = node("evaluate", scale="balanced")(data=unscaled).scores.silhouette
    assert forward.clusterings[1].silhouette == backward.clusterings[0].silhouette == pytest.approx(expected)
    assert forward.clusterings[0].silhouette == backward.clusterings[1].silhouette
    assert "fitted with different distances" in forward.text()


@pytest.mark.parametrize("step", [1, -1])
def test_tables_with_different_values_are_scored_on_their_own(customers, step):
    changed = flowtool.Table.from_pandas(customers.to_pandas().assign(income=customers.cells("income")[::-1]))
    tables = [node("kmeans", method="classic", columns=["age", "income"])(data=t).data for t in (customers, changed)]
    chart = compare_clusterings(tables[::step])
    expected = [node("evaluate")(data=table).scores.silhouette for table in tables[::step]]
    assert [clustering.silhouette for clustering in chart.clusterings] == pytest.approx(expected)
    assert 'different values in "income"' in chart.text()


def test_rows_are_aligned_by_id(two_clusterings, tmp_path):
    subset = two_clusterings[0].take(np.random.default_rng(0).permutation(len(two_clusterings[0]))[:400])
    flowtool.save(subset, tmp_path / "part.csv")
    for other in subset, flowtool.load(tmp_path / "part.csv"):
        with pytest.warns(FlowtoolWarning, match="Only the 400 rows"):
            assert compare_clusterings([two_clusterings[0], other]).pairs[0].agreeing == 1


def test_mismatched_rows_warn_or_raise_error():
    first = make_table(x=[1, 2, 8, 9], cluster=list("aabb"))
    with pytest.raises(FlowtoolError, match="different rows"):
        compare_clusterings([first, make_table(x=[8, 1, 9], cluster=list("bab"))])
    with pytest.warns(FlowtoolWarning, match="matched by their order"):
        compare_clusterings([first, make_table(x=[8, 1, 9, 2], cluster=list("baba"))])
    assert compare_clusterings([first, make_table(cluster=[7, 7, 3, 3])]).pairs[0].interpretation == "the same groups"
    with pytest.raises(FlowtoolError, match="only one clustering"):
        compare_clusterings([first])


def test_noise_classes_and_special_names_are_reported():
    table = make_table(
        x=[1, 2, 50, 98, 99, 100],
        dense=["<b>x</b>", "<b>x</b>", "noise", "a_$_b_$", "a_$_b_$", "a_$_b_$"],
        plain=[0, 1, 1, 1, 2, 2],
        **{"a_$_b_$": ["u", "u", None, "v", "v", "v"]},
    )
    chart = compare_clusterings([table], cluster_columns=["dense", "plain"], class_column="a_$_b_$")
    assert (chart.clusterings[0].noise_weight, chart.clusterings[0].sizes) == (1, (2, 3))
    assert chart.pairs[0].row_labels[-1] == "noise" and chart.pairs[0].counts.sum() == 6
    assert chart.against_classes[0].adjusted_rand == 1 > chart.against_classes[1].adjusted_rand
    assert "But A leaves out 17%" in chart.text() and 'A is closest to the classes in "a_$_b_$"' in chart.text()
    assert any(
        "<b>x</b>" in region.tooltip
        for region in charts.render_chart_to_pixels(chart, 700, chart.get_min_height(700)).hit_regions
    )


def test_contingency_table_merges_excess_clusters():
    numbers = np.arange(400)
    chart = compare_clusterings([make_table(x=numbers, a=numbers // 4, b=numbers // 200)], cluster_columns=["a", "b"])
    assert chart.pairs[0].row_labels[-1] == "85 others" and chart.pairs[0].counts.sum() == 400
    assert chart.pairs[0].agreeing == 8 / 400
