"""Compare every consumer of the encoder with plain numpy on the encoded matrix."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from flowtool import FlowtoolError, charts, node
from flowtool.model.profile import why
from tests.tables import make_table

ROW_COUNT = 160
UNITS_NOTE = "Distances are in scaled units"
COLUMNS = ["spend", "joined", "region", "online", "city", "age"]
COLUMN_WEIGHTS = {"spend": 3, "region": 0.4, "joined": 2, "age": 0}
METRIC_PARAMS = {
    "balanced": {},
    "weighted": {"column_weights": COLUMN_WEIGHTS},
    "manhattan": {"column_weights": COLUMN_WEIGHTS, "distance": "manhattan"},
    "range": {"column_weights": COLUMN_WEIGHTS, "scale": "range"},
}


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    return make_table(
        region=pd.Categorical(rng.choice(["north", "south", "east", "west", None], ROW_COUNT)),
        spend=np.where(rng.random(ROW_COUNT) < 0.1, np.nan, rng.lognormal(5, 1.5, ROW_COUNT).round()),
        city=pd.Categorical([f"city {index}" for index in rng.integers(0, 45, ROW_COUNT)]),
        joined=pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, ROW_COUNT), "D"),
        online=rng.integers(0, 2, ROW_COUNT),
        age=rng.integers(18, 80, ROW_COUNT),
    )


@pytest.fixture(scope="module", params=METRIC_PARAMS)
def clustering(request, table):
    return node("kmeans", k=3, columns=COLUMNS, **METRIC_PARAMS[request.param])(data=table)


def embed_rows(encoder, rows):
    """Return `rows` as vectors whose plain distance is the encoder's, and each component's column name."""
    space, parts, names = encoder.space, [], []
    for j, values in enumerate(space.scale_values(rows).T):
        part = values[:, None]
        if space.category_counts[j]:
            part = (part == np.arange(space.category_counts[j])) * np.sqrt(space.mismatch_costs[j] / 2)
        parts.append(part)
        names += [encoder.columns[encoder.source_indices[j]].name] * part.shape[1]
    return np.hstack(parts), np.array(names)


def embed_table(encoder, table):
    return embed_rows(encoder, encoder.encode(table).blocks[0])[0]


def compute_silhouette(vectors, labels, manhattan=False):
    distances = cdist(vectors, vectors, "cityblock" if manhattan else "euclidean")
    is_member = labels[:, None] == np.unique(labels)
    sums, sizes = distances @ is_member, is_member.sum(axis=0)
    own = sums[is_member] / (sizes[labels] - 1)
    nearest = np.where(is_member, np.inf, sums / sizes).min(axis=1)
    return np.mean((nearest - own) / np.maximum(own, nearest))


def test_scores_match_numpy(table, clustering):
    model, labels = clustering.model, clustering.data.cells("cluster")
    vectors, centroids = embed_table(model.encoder, table), embed_rows(model.encoder, model.centroid_matrix)[0]
    error = (np.abs(vectors - centroids[labels]) ** (1 if model.encoder.manhattan else 2)).sum()
    silhouette = compute_silhouette(vectors, labels, model.encoder.manhattan)
    scores = node("evaluate")(data=clustering.data).scores
    compared = node("compare")(data=[clustering.data] * 2).chart.clusterings[1]
    for result in scores, compared:
        assert (result.sse, result.silhouette) == pytest.approx((error, silhouette))
    assert UNITS_NOTE in str(scores) and UNITS_NOTE in str(node("text-viewer")(model=[model]).text)


def test_factors_sum_coordinates_by_column(table, clustering):
    model, power = clustering.model, 1 if clustering.model.encoder.manhattan else 2
    vectors, (centroids, names) = embed_table(model.encoder, table), embed_rows(model.encoder, model.centroid_matrix)
    for row in range(0, ROW_COUNT, 13):
        explanation = why(clustering.data, row)
        own, other = (
            np.abs(vectors[row] - centroids[model.names.index(name)]) ** power
            for name in (explanation.segment, explanation.runner_up)
        )
        assert (explanation.distance**power, explanation.runner_up_distance**power) == pytest.approx(
            (own.sum(), other.sum())
        )
        assert {factor.column: factor.contribution for factor in explanation.factors} == pytest.approx(
            {name: (other - own)[names == name].sum() for name in COLUMNS}
        )
        values = {factor.column: factor.value for factor in explanation.factors}
        assert values["joined"] == str(table.cells("joined")[row])[:10]
        assert values["age"] == f"{table.cells('age')[row]:g}"
        assert UNITS_NOTE in str(explanation)


def test_unscaled_distances_have_no_units_note(table):
    clustered = node("kmeans", columns=["age"], scale="none")(data=table).data
    assert UNITS_NOTE not in str(why(clustered, 0)) + str(node("evaluate")(data=clustered).scores)


def test_ignored_principal_component_keeps_factors_finite(table):
    projected = node("pca", columns=["spend", "age", "online"])(data=table).data
    component = next(name for name in projected.schema.names if name not in table.schema.names)
    explanation = why(node("kmeans", column_weights={component: 0})(data=projected).data, 0)
    assert sum(factor.contribution for factor in explanation.factors) == pytest.approx(
        explanation.runner_up_distance**2 - explanation.distance**2
    )


def test_table_without_model_uses_balanced_distance(table):
    result = node("kmeans", k=3)(data=table)
    detached = node("append")(data=[result.data]).data
    scores = node("evaluate")(data=detached).scores
    assert "distance, balanced." in str(scores) and scores.sse == pytest.approx(result.model.sse)
    assert why(detached, 5).distance == pytest.approx(why(result.data, 5).distance)
    np.testing.assert_allclose(
        charts.get_cached_pca_projection(table).x, charts.get_cached_pca_projection(result.data).x, atol=1e-9
    )


def test_scale_can_be_overridden_with_balanced(table):
    clustered = node("kmeans", k=3, scale="range")(data=table).data
    vectors = embed_table(node("kmeans", k=2)(data=table).model.encoder, table)
    expected = compute_silhouette(vectors, clustered.cells("cluster"))
    assert node("evaluate", scale="balanced")(data=clustered).scores.silhouette == pytest.approx(expected)


def test_column_subset_keeps_fitted_encoding(table, clustering):
    encoder, subset = clustering.model.encoder, ["spend", "joined", "region"]
    vectors, names = embed_rows(encoder, encoder.encode(table).blocks[0])
    expected = compute_silhouette(
        vectors[:, np.isin(names, subset)], clustering.data.cells("cluster"), encoder.manhattan
    )
    assert node("evaluate", columns=subset)(data=clustering.data).scores.silhouette == pytest.approx(expected)


def test_comparison_reports_different_column_weights(table):
    tables = [node("kmeans", column_weights=weights)(data=table).data for weights in ({}, {"spend": 4})]
    assert "fitted with different distances" in node("compare")(data=tables).chart.text()


@pytest.mark.parametrize("params", [METRIC_PARAMS[name] for name in ("balanced", "weighted", "range")])
def test_projection_matches_pca_of_encoded_matrix(table, params):
    result = node("kmeans", k=3, columns=COLUMNS, **params)(data=table)
    vectors = embed_table(result.model.encoder, table)
    left_vectors, singular_values, _ = np.linalg.svd(vectors - vectors.mean(axis=0), full_matrices=False)
    projection = charts.get_cached_pca_projection(result.data)
    assert projection.explained_variance_ratio == pytest.approx(singular_values[:2] ** 2 / (singular_values**2).sum())
    np.testing.assert_allclose(np.abs(projection[:2]), np.abs(left_vectors[:, :2] * singular_values[:2]).T, atol=1e-6)


def test_stability_encodes_rows_with_each_refitted_encoder():
    rng, group = np.random.default_rng(0), np.arange(300) % 3
    table = make_table(
        city=pd.Categorical([f"city {index}" for index in rng.integers(0, 60, 300)]),
        spend=np.exp(group * 4 + rng.normal(0, 0.2, 300)),
        joined=pd.Timestamp("2020-01-01") + pd.to_timedelta(group * 400 + rng.integers(0, 30, 300), "D"),
        unused=rng.random(300),
    )
    params = {"columns": ["city", "spend", "joined"], "column_weights": {"city": 0.1, "unused": 2}}
    model = node("kmeans", k=3, **params)(data=table).model
    without_unused = node("remove-columns", columns=["unused"])(data=table).data
    result = node("stability", runs=3, percent=20)(data=without_unused, model=model)
    assert [segment.overlap for segment in result.chart.segments] == [1, 1, 1]


def test_dendrogram_cut_has_member_means_in_data_units(table):
    params = {"columns": COLUMNS, "column_weights": COLUMN_WEIGHTS, "link": "ward"}
    source, expected = (node("hierarchical", k=k, **params)(data=table) for k in (2, 4))
    result = node("dendrogram", k=4)(data=source.data)
    np.testing.assert_allclose(result.model.centroid_values, expected.model.centroid_values)
    means = result.data.to_pandas().groupby("cluster")["spend"].mean()
    np.testing.assert_allclose(result.model.centroid_values[:, result.model.columns.index("spend")], means)
    assert UNITS_NOTE in result.chart.text() and UNITS_NOTE in source.chart.text()

    stored_rows = node("dendrogram")(model=source.model).data.to_pandas()
    frame = table.to_pandas()
    for name in "spend", "joined", "city", "online":
        is_present = frame[name].notna()
        assert stored_rows[name][is_present].tolist() == frame[name][is_present].tolist()


def test_kmeans_steps_show_dates_and_omit_ignored_columns(table):
    params = {"columns": ["age", "joined", "spend"], "column_weights": {"age": 0}, "start": "rows", "k": 2}
    chart = node("kmeans-steps", start_rows=[0, 1], x="joined", **params)(data=table).chart
    headings, first_row, _ = chart.describe_step(0).table
    assert set(headings[2:]) == {"joined", "spend"}
    assert first_row[headings.index("joined")] == str(table.cells("joined")[0])[:10]
    assert "on scaled columns" in chart.describe_step(1).explanation
    assert len(charts.render_chart_to_pixels(chart, 700, 300).plot_boxes) == 1
    with pytest.raises(FlowtoolError, match="is not clustered"):
        node("kmeans-steps", start_rows=[0, 1], x="age", **params)(data=table)
