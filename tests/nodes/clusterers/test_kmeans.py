import numpy as np
import pandas as pd
import pytest

from flowtool import FlowtoolError, FlowtoolWarning, Table, load, node, save
from tests.tables import make_table

PARAMETRIZE_METHODS = pytest.mark.parametrize("method", ["best", "classic"])


def get_cluster_labels(table):
    return table.cells("cluster").tolist()


def test_best_method_beats_classic_and_sorts_clusters_by_size(customers):
    best = node("kmeans", k=5, scale="range")(data=customers)
    assert best.model.sse <= min(
        node("kmeans", k=5, method="classic", seed=s)(data=customers).model.sse for s in range(9)
    )
    assert best.model.sizes == sorted(best.model.sizes, reverse=True)
    assert best.data.to_pandas()["cluster"].value_counts(sort=False).tolist() == best.model.sizes


def test_textbook_example_gives_expected_centroids():
    table = make_table(name=list("ABCD"), weight=[1, 2, 4, 5], ph=[1, 1, 3, 4])
    result = node("kmeans", k=2, method="classic", scale="none", start="rows", start_rows=[0, 1])(data=table)
    assert result.model.centroids.to_numpy().tolist() == [[1.5, 1], [4.5, 3.5]]
    assert result.data.to_pandas()["cluster"].tolist() == ["cluster0", "cluster0", "cluster1", "cluster1"]
    assert (result.model.iterations, result.model.sse) == (3, 1.5)


def test_id_text_and_date_columns_are_kept_but_not_clustered():
    notes = [f"note {row % 1500}" for row in range(2000)]
    table = make_table(id=range(2000), note=notes, day=pd.date_range("2024", periods=2000), x=np.arange(2000) % 7)
    result = node("kmeans")(data=table)
    assert result.model.columns == ["x"]
    assert result.data.schema.names == ["id", "note", "day", "x", "cluster"]
    assert result.notes == ('Kept but not clustered: "id" (id); "note" (free text); "day" (date).',)
    assert node("kmeans", columns=["x", "id"])(data=table).model.columns == ["id", "x"]


@PARAMETRIZE_METHODS
@pytest.mark.parametrize(
    ("table", "message"),
    [
        (make_table(x=np.empty(0)), "no rows"),
        (make_table(id=[1, 2, 3]), "no column to cluster"),
        (make_table(x=[1, np.inf, 3]), '"x" has an infinite value in row 2'),
        (make_table(x=[np.nan] * 3), "is missing"),
        (make_table(x=[1, 2], weights=[0, 0]), "weight 0"),
    ],
)
def test_invalid_table_raises_descriptive_error(method, table, message):
    with pytest.raises(FlowtoolError, match=message):
        node("kmeans", method=method)(data=table)


@PARAMETRIZE_METHODS
@pytest.mark.parametrize("copies", [2, 3000])
@pytest.mark.parametrize("replace_missing", [True, False])
def test_k_above_distinct_row_count_warns(method, copies, replace_missing):
    table = make_table(x=[0.1, 0.2, 0.7] * copies, y=[0.3, np.nan, 0.3] * copies)
    with pytest.warns(FlowtoolWarning, match="3 clusters instead of 5: the table has only 3 distinct rows"):
        result = node("kmeans", k=5, method=method, replace_missing=replace_missing)(data=table)
    assert result.model.sizes == [copies] * 3


@pytest.mark.parametrize("distance", ["euclidean", "manhattan"])
def test_weights_equal_repeated_rows(distance):
    rng = np.random.default_rng(0)
    x, copies = rng.normal(size=60) + np.arange(60) % 3 * 9, rng.integers(1, 5, 60)
    kmeans = node("kmeans", distance=distance)
    weighted = kmeans(data=make_table(x=x, weights=copies)).model
    repeated = kmeans(data=make_table(x=x.repeat(copies))).model
    assert weighted.sizes == repeated.sizes
    assert weighted.sse == pytest.approx(repeated.sse)


@PARAMETRIZE_METHODS
def test_result_is_independent_of_block_count(method, customers):
    kmeans = node("kmeans", k=4, method=method)
    assert get_cluster_labels(kmeans(data=customers.split_into_blocks(3)).data) == get_cluster_labels(
        kmeans(data=customers).data
    )


def test_model_preprocesses_rows_exactly_once(customers):
    prepared = customers
    for step in node("replace-missing"), node("numeric-to-nominal", columns=["children"]), node("standardize"):
        prepared = step(data=prepared).data
    result = node("kmeans", k=5)(data=node("remove-columns", columns=["car"])(data=prepared).data)
    frame = customers.to_pandas().drop(columns="car").iloc[:, ::-1]
    reordered = Table.from_pandas(frame.astype({"region": "str", "sex": "str"}))
    for table in customers, reordered, prepared, result.data, node("normalize")(data=customers).data:
        assert get_cluster_labels(result.model.apply(table)) == get_cluster_labels(result.data)
    with pytest.raises(FlowtoolError, match='no column "income"'):
        result.model.apply(Table.from_pandas(frame.drop(columns="income")))


def test_apply_reproduces_training_labels_for_tied_rows():
    rng = np.random.default_rng(1)
    table = make_table(**{name: rng.choice(list("xyz"), 300) for name in "abcd"})
    result = node("kmeans", k=6)(data=table)
    assert get_cluster_labels(result.model.apply(table)) == get_cluster_labels(result.data)
    assert result.model.sizes == sorted(result.model.sizes, reverse=True)


def test_best_method_keeps_upstream_scaling_and_classic_rescales(customers):
    scaled = node("normalize", scale=100)(data=customers).data

    def compute_sse(table, **params):
        return node("kmeans", k=1, **params)(data=table).model.sse

    assert compute_sse(scaled, scale="range", keep_scaled=True) == pytest.approx(compute_sse(scaled, scale="none"))
    assert compute_sse(scaled, method="classic") == pytest.approx(compute_sse(customers, method="classic"))


def test_previous_cluster_column_is_kept_but_not_clustered(customers):
    second = node("kmeans", k=2)(data=node("kmeans")(data=customers).data)
    assert second.data.schema.names[-2:] == ["previous_cluster", "cluster"]
    assert "cluster" not in second.model.columns


def test_report_follows_weka_format():
    table = make_table(x=[1, 2, 4, 5], kind=list("aabb"))
    report = node("kmeans", k=2, method="classic", start="rows", start_rows=[0, 3])(data=table).model.format_report()
    tokens = [line.split() for line in report.splitlines()]
    assert "Number of iterations: 2\nWithin cluster sum of squared errors: 0.0625" in report
    assert ["x", "3", "1.5", "4.5"] in tokens
    assert ["kind", "a", "a", "b"] in tokens
    assert ["cluster1", "2", "50%"] in tokens


def test_dataframe_input_error_suggests_from_pandas(example_path, tmp_path):
    result = node("kmeans", method="classic")(data=load(example_path.parent / "data" / "customers.arff"))
    for function in result.model.apply, lambda rows: save(rows, tmp_path / "rows.csv"):
        with pytest.raises(FlowtoolError, match="from_pandas"):
            function(result.data.to_pandas())


def test_feature_named_cluster_raises_error():
    with pytest.raises(FlowtoolError, match="rename it"):
        node("kmeans", columns=["cluster", "x"])(data=make_table(cluster=[1, 2, 3, 4], x=[1, 2, 3, 4]))


def test_empty_columns_are_reported_and_all_empty_raises_error():
    empty = {"x": [np.nan] * 4, "c": [None] * 4}
    (note,) = node("kmeans", k=2)(data=make_table(**empty, zero=[0] * 4, y=[1, 2, 8, 9])).notes
    assert note.endswith(': "x".')
    with pytest.raises(FlowtoolError, match="Every value"):
        node("kmeans")(data=make_table(**empty))


def test_random_labels_do_not_outweigh_a_number_with_an_outlier():
    rng = np.random.default_rng(0)
    rich = np.arange(400) % 2
    labels = {name: rng.choice(list("xy"), 400) for name in "abc"}
    table = make_table(income=np.append(rich[1:] * 30 + rng.normal(size=399), 150), **labels)
    result = node("kmeans", k=2)(data=table)
    assert not result.notes
    assert sorted(result.model.sizes) == [199, 201]


def test_silhouette_plot_of_empty_table_raises_error(customers):
    empty_table = node("kmeans", method="classic")(data=customers).data.keep(np.zeros(len(customers), bool))
    with pytest.raises(FlowtoolError, match="no rows"):
        node("silhouette-plot")(data=empty_table)


def test_class_like_feature_is_reported_unless_selected():
    table = make_table(x=[1, 2, 8, 9], Class=list("aabb"))
    assert "give it the role class" in " ".join(node("kmeans", k=2)(data=table).notes)
    assert not node("kmeans", k=2, columns=["x", "Class"])(data=table).notes
