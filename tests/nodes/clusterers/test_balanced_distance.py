"""The default distance and the parameters that every clusterer shares."""

import runpy

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

import flowtool
from flowtool import FlowtoolError, Table, node
from flowtool.cluster.distance import compute_costs_to_centroid
from tests.nodes.clusterers.helpers import get_labels, make_mixed_table, run_ignoring_warnings
from tests.tables import make_table

CLUSTERER_TYPES = (
    "kmeans",
    "kmedoids",
    "fuzzy-cmeans",
    "constrained-kmeans",
    "incremental-kmeans",
    "em",
    "farthest-first",
    "hierarchical",
    "dbscan",
    "hdbscan",
    "grid",
)
SCALES = "auto", "range", "standard", "none"


def compute_costs_to_first_row(model, table):
    points = model.encoder.encode(table)
    return compute_costs_to_centroid(points, points.take([0])[0])


@pytest.mark.usefixtures("full_search")
def test_default_kmeans_meets_all_benchmark_targets(shared_directory, monkeypatch):
    # The score depends on the column types, and its targets were set with wholesale's two codes as numbers.
    load, types = flowtool.load, {"wholesale.csv": {"Channel": "numeric", "Region": "numeric"}}
    monkeypatch.setattr(flowtool, "load", lambda path: load(path, types=types.get(path.name, {})))
    directory = shared_directory / "segments"
    script = runpy.run_path(str(directory / "score.py"))
    scores = script["score_manifest"](directory / "manifest.json", {"flowtool": script["cluster_with_flowtool"]})
    summary = script["summarize_scores"](scores).loc["flowtool"]
    targets = {"recovery": 0.42, "explained": 0.42, "explained_numeric": 0.52, "smallest_segment": 0.05}
    assert {name: summary[name] for name, target in targets.items() if not summary[name] >= target} == {}


def test_random_flags_do_not_decide_the_clusters(shared_directory):
    table = flowtool.load(shared_directory / "export-cases" / "zero_one_flags" / "data.csv")
    planted_groups = (table.cells("age") > 45) * 2 + (table.cells("spend") > 1500)
    assert adjusted_rand_score(planted_groups, get_labels(node("kmeans", k=4)(data=table).data)) == 1


@pytest.mark.parametrize("k", [3, 4, 5])
@pytest.mark.parametrize("case", ["one_row_clusters", "lopsided_clusters"])
def test_outliers_and_skew_give_no_tiny_cluster(shared_directory, case, k):
    table = flowtool.load(shared_directory / "export-cases" / case / "data.csv")
    assert min(node("kmeans", k=k)(data=table).model.counts) >= 0.05 * len(table)


@pytest.mark.parametrize("replace_missing", [True, False])
@pytest.mark.parametrize("node_type", CLUSTERER_TYPES)
def test_saved_model_keeps_encoder_centroids_and_predictions(node_type, replace_missing, tmp_path):
    frame = make_mixed_table(300, labels=40).to_pandas()
    frame["joined"] = np.datetime64("2020-01-01") + (frame.y * 100).astype(int).to_numpy().astype("timedelta64[D]")
    table = Table.from_pandas(frame)
    params = {"columns": list(frame), "column_weights": {"y": 2, "yes": 0.5}, "replace_missing": replace_missing}
    model = run_ignoring_warnings(node_type, table, **params).model
    model.save(tmp_path / "model.json", include_rows=True)
    loaded = flowtool.load_model(tmp_path / "model.json")
    assert loaded.encoder == model.encoder
    assert loaded.describe_columns() == model.describe_columns()
    np.testing.assert_array_equal(loaded.centroid_matrix, model.centroid_matrix)
    pd.testing.assert_frame_equal(loaded.centroids, model.centroids)
    assert loaded.format_report() == model.format_report()
    pd.testing.assert_frame_equal(*(m.predict(table, distances=True).table.to_pandas() for m in (loaded, model)))


@pytest.mark.parametrize("node_type", sorted({*CLUSTERER_TYPES} - {"kmedoids", "farthest-first"}))
def test_centroids_are_means_and_modes_in_data_units(node_type):
    weights = np.random.default_rng(0).integers(1, 4, 400).astype(float)
    table = make_mixed_table(400, labels=40, weights=weights).split_into_blocks(3)
    result = run_ignoring_warnings(node_type, table, replace_missing=True)
    frame = result.data.to_pandas().assign(weight=weights)
    for name, centroid in result.model.centroids.iterrows():
        members = frame[frame.cluster == name]
        if len(present := members.dropna(subset="x")):
            assert centroid.x == pytest.approx(np.average(present.x, weights=present.weight))
        if members.kind.notna().any():
            assert centroid.kind == members.groupby("kind").weight.sum().idxmax()
    assert result.model.overall_values[2] == pytest.approx(np.average(frame.y, weights=weights))


@pytest.mark.parametrize("node_type", ["kmedoids", "farthest-first"])
def test_centroids_that_are_rows_show_those_rows(node_type):
    frame = make_mixed_table(300, labels=60).to_pandas().dropna()
    model = node(node_type, k=5)(data=Table.from_pandas(frame)).model
    rows = list(model.start_rows or model.figures["medoid_rows"])
    assert model.centroids.to_numpy().tolist() == frame.iloc[rows].to_numpy().tolist()


def test_updated_model_shows_the_means_of_old_and_new_rows():
    model = node("incremental-kmeans", k=2)(data=make_table(x=[1.0, 2, 6, 1000, 1100, 1500])).model
    updated = node("incremental-kmeans")(data=make_table(x=[7.0, 1400]), model=model).model
    assert sorted(updated.centroids.x) == pytest.approx([4, 1250])


@pytest.mark.parametrize("node_type", ["kmeans", "kmedoids", "farthest-first", "hierarchical"])
def test_rare_labels_count_as_distinct_rows(node_type):
    table = make_table(city=pd.Categorical([f"city{index}" for index in range(45)] * 2))
    result = run_ignoring_warnings(node_type, table, k=45)
    assert (result.model.counts, result.warnings) == ((2,) * 45, ())
    assert set(result.model.centroids.city) == set(table.schema["city"].labels)
    assert "45 clusters instead of 50" in run_ignoring_warnings(node_type, table, k=50).warnings[0]


@pytest.mark.parametrize("filter_type", ["normalize", "standardize", "pca"])
@pytest.mark.parametrize(
    "params", [{}, {"scale": "range", "keep_scaled": True}, {"scale": "standard", "keep_scaled": True}]
)
def test_scaled_columns_are_left_alone(filter_type, params):
    rng = np.random.default_rng(0)
    table = node(filter_type)(data=make_table(x=rng.lognormal(size=90), y=rng.normal(size=90))).data
    encoder = node("kmeans", **params)(data=table).model.encoder
    np.testing.assert_array_equal(encoder.space.scale_values(encoder.encode(table).blocks[0]), table.to_pandas())


def test_range_rescales_a_standardized_column_by_default():
    table = node("standardize")(data=make_table(x=[0.0, 1, 4])).data
    model = node("kmeans", scale="range")(data=table).model
    assert compute_costs_to_first_row(model, table) == pytest.approx([0, 1 / 16, 1])


def test_labels_do_not_outweigh_normalized_numbers():
    table = make_table(x=np.arange(100.0), flag=pd.Categorical(list("abba") * 25))
    model = node("kmeans")(data=node("normalize")(data=table).data).model
    assert [column.influence for column in model.describe_columns()] == pytest.approx([1 / 1.62, 0.62 / 1.62])


@pytest.mark.parametrize("scale", SCALES)
def test_selected_date_counts_as_elapsed_days(scale):
    days = np.array([0, 1, 5, 400, 402, 404])
    table = make_table(joined=np.datetime64("2020-01-01") + days.astype("timedelta64[D]"), days=days * 1.0)
    model, expected = (
        node("kmeans", k=2, scale=scale, columns=[name])(data=table).model for name in table.schema.names
    )
    assert model.sse == pytest.approx(expected.sse)
    assert sorted(model.centroids.joined) == [pd.Timestamp("2020-01-03"), pd.Timestamp("2021-02-06")]
    assert "2021-02-06" in model.format_report()


@pytest.mark.parametrize("columns", [None, ["#first-last"]])
def test_date_is_not_clustered_unless_named(columns):
    table = make_table(joined=pd.date_range("2020-01-01", periods=4), x=[1.0, 2, 3, 4])
    assert list(node("kmeans", columns=columns)(data=table).model.columns) == ["x"]


@pytest.mark.parametrize(("distance", "factor"), [("euclidean", 9), ("manhattan", 3)])
@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("node_type", ["kmeans", "em"])
@pytest.mark.parametrize("name", ["x", "kind", "yes"])
def test_column_weight_multiplies_the_squared_difference(name, node_type, scale, distance, factor):
    table, params = make_mixed_table(60), {"columns": [name], "scale": scale, "distance": distance, "k": 2}
    weighted, unweighted = (
        compute_costs_to_first_row(
            run_ignoring_warnings(node_type, table, **params, column_weights=weights).model, table
        )
        for weights in ({name: 9}, {})
    )
    assert unweighted.any()
    np.testing.assert_allclose(weighted, factor * unweighted, rtol=1e-9)


@pytest.mark.parametrize("distance", ["euclidean", "manhattan"])
def test_label_codes_and_indicators_give_the_same_distances(distance):
    table = make_mixed_table(80)
    models = (
        run_ignoring_warnings(node_type, table, distance=distance, columns=["kind", "yes"]).model
        for node_type in ("kmeans", "em")
    )
    np.testing.assert_allclose(*(compute_costs_to_first_row(model, table) for model in models), rtol=1e-9)


@pytest.mark.parametrize("scale", ["auto", "range"])
@pytest.mark.parametrize("node_type", CLUSTERER_TYPES)
def test_column_of_weight_zero_has_no_effect(node_type, scale):
    rng = np.random.default_rng(0)
    groups = rng.integers(3, size=300)
    frame = pd.DataFrame(rng.normal(size=(300, 2)) + groups[:, None] * 20, columns=["x", "y"])
    frame["kind"] = pd.Categorical(rng.choice(list("abc"), 300))
    frame["noise"] = rng.integers(2, size=300) * 50 + rng.random(300)
    params = {"scale": scale, "column_weights": {"kind": 0, "noise": 0}} | (
        {"k": 3} if node_type == "hierarchical" else {}
    )
    result = run_ignoring_warnings(node_type, Table.from_pandas(frame), **params)
    assert adjusted_rand_score(groups, get_labels(result.data)) > 0.95
    assert result.model.overall_values[3] == pytest.approx(frame.noise.mean())


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ({"agee": 2}, '"agee" the weight 2, but there is no such column.*"age"'),
        ({"age": -1.5}, '"age" the weight -1.5, but a weight must be from 0'),
        ({"age": 0, "spend": 0}, "every clustered column the weight 0: .*age.*spend"),
    ],
)
def test_invalid_column_weights_are_named(weights, message):
    with pytest.raises(FlowtoolError, match=message):
        node("kmeans", column_weights=weights)(data=make_table(age=[1.0, 2, 3], spend=[4.0, 6, 5]))


def test_grid_bounds_are_in_data_units():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(600, 2)) * 10 + np.where(np.arange(600) % 2, 1000, 1300)[:, None]
    model = node("grid")(data=make_table(x=values[:, 0], y=values[:, 1])).model
    for line, mean in zip(model.method.details, model.centroids.x, strict=True):
        low, _, high = line.split(": ")[1].split(", ")[0].split(" ≤ ")
        assert mean - 150 < float(low) < mean < float(high) < mean + 150


def test_infinite_value_is_reported_with_its_row():
    with pytest.raises(FlowtoolError, match='"x" has an infinite value in row 2'):
        node("kmeans")(data=make_table(x=[1, np.inf, 3]))
