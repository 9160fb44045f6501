import subprocess

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from flowtool import FlowtoolError, charts, node
from flowtool.charts import tsne
from tests.tables import make_table

TSNE_PARAMS = {"projection": True, "projection_method": "tsne"}


@pytest.fixture(scope="module")
def clustered():
    """Return three clusters in `spend` and `plan`, with an ignored column that forms other groups."""
    rng, group = np.random.default_rng(0), np.arange(120) % 3
    table = make_table(
        spend=np.exp(group * 3 + rng.normal(0, 0.2, 120)),
        plan=pd.Categorical(np.array(["a", "b", "c"])[group]),
        **{f"ignored{j}": np.arange(120) // 60 * 1e6 + rng.random(120) for j in range(4)},
    )
    return node("kmeans", k=3, column_weights={f"ignored{j}": 0 for j in range(4)})(data=table).data


def test_neighbors_follow_clusterer_distance_and_are_reproducible(clustered):
    chart = node("scatter-plot", **TSNE_PARAMS)(data=clustered).chart
    coordinates, labels = np.column_stack([chart.points.x, chart.points.y]), clustered.cells("cluster")
    neighbors = cdist(coordinates, coordinates).argsort(axis=1)[:, :30]
    assert (labels[neighbors] == labels[:, None]).all()
    assert "distances between groups mean little" in chart.format_axis_title_candidates(0)[0]
    assert not chart.points.centroids and len(charts.render_chart_to_pixels(chart, 700, 300).plot_boxes) == 1
    tsne._response_cache.clear()
    np.testing.assert_array_equal(charts.compute_tsne_embedding(clustered).x, chart.points.x)


def test_lasso_selects_same_rows_without_embedding(clustered):
    chart = node("scatter-plot", **TSNE_PARAMS)(data=clustered).chart
    is_member = clustered.cells("cluster") == 1
    x, y = chart.points.x[is_member], chart.points.y[is_member]
    left, right, bottom, top = x.min() - 0.01, x.max() + 0.01, y.min() - 0.01, y.max() + 0.01
    lasso = chart.make_predicate_from_lasso([(left, bottom), (right, bottom), (right, top), (left, top)])
    empty_lasso = chart.make_predicate_from_lasso([(1e6, 0), (2e6, 0), (2e6, 1)])
    selection = [predicate.model_dump(mode="json", by_alias=True) for predicate in (lasso, empty_lasso)]
    for params in TSNE_PARAMS, {}:
        selected = node("scatter-plot", selection=selection, **params)(data=clustered).selected
        assert selected.row_ids.tolist() == np.flatnonzero(is_member).tolist()


def test_sample_is_bounded_and_has_every_cluster(monkeypatch):
    monkeypatch.setattr(tsne, "_MAX_SAMPLE_ROWS", 60)
    labels = np.repeat(["large", "single", "small", "noise"], [4990, 1, 4, 5])
    table = make_table(x=np.random.default_rng(0).random(5000), cluster=pd.Categorical(labels))
    result = node("scatter-plot", **TSNE_PARAMS)(data=table)
    assert sorted(result.chart.points.group_sizes.values()) == [1, 4, 5, 50]
    assert "sample of 60 of the 5,000 rows" in result.notes[0]


def test_cancellation_kills_worker(monkeypatch):
    workers, start_process = [], subprocess.Popen
    monkeypatch.setattr(
        subprocess, "Popen", lambda *args, **kwargs: workers.append(start_process(*args, **kwargs)) or workers[-1]
    )

    def cancel_after_start(fraction=None, text=""):
        if workers:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        charts.compute_tsne_embedding(make_table(x=np.arange(500.0)), cancel_after_start)
    assert workers[0].returncode not in (None, 0)


def test_identical_rows_have_finite_coordinates():
    embedding = charts.compute_tsne_embedding(make_table(x=[1.0] * 4))
    assert np.isfinite([embedding.x, embedding.y]).all()


def test_too_few_rows_raise_error():
    with pytest.raises(FlowtoolError, match="at least 4 rows, but the table has 3"):
        node("scatter-plot", **TSNE_PARAMS)(data=make_table(x=[1, 2, 3]))
