import numpy as np
import pandas as pd
import pytest

from flowtool import FlowtoolError, node
from flowtool.charts import get_cached_pca_projection
from tests.tables import make_table


def test_projection_matches_pca_of_encoded_mixed_columns(customers):
    filled = node("replace-missing")(data=customers).data
    columns = ["age", "income", "region", "car"]
    clustered = node("kmeans", method="classic", columns=columns)(data=filled).data
    frame = filled.to_pandas()[columns]
    numbers = frame[["age", "income"]]
    parts = (numbers - numbers.min()) / (numbers.max() - numbers.min()), pd.get_dummies(frame[columns[2:]]) * 0.5**0.5
    rows = np.hstack(parts)
    left_vectors, singular_values, _ = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)
    projection = get_cached_pca_projection(clustered.split_into_blocks(3))
    np.testing.assert_allclose(
        projection.explained_variance_ratio, singular_values[:2] ** 2 / (singular_values**2).sum()
    )
    np.testing.assert_allclose(
        np.abs([projection.x, projection.y]), np.abs(left_vectors[:, :2] * singular_values[:2]).T, atol=1e-9
    )


def test_wide_mixed_table_projection_separates_groups():
    rng = np.random.default_rng(0)
    group = np.arange(400) % 2
    columns = {f"c{i}": rng.normal(group * (i % 2), 1) for i in range(300)}
    projection = get_cached_pca_projection(
        make_table(**columns, label=pd.Categorical(rng.integers(0, 150, 400).astype(str)))
    )
    assert abs(np.corrcoef(projection.x, group)[0, 1]) > 0.9
    assert 0 < projection.explained_variance_ratio[1] < projection.explained_variance_ratio[0] < 0.5


def test_axis_titles_report_explained_variance():
    chart = node("scatter-plot", projection=True)(data=make_table(a=[0, 1, 2.0], same=[5, 5, 5])).chart
    assert chart.format_axis_title_candidates(0)[0] == "Projection 1 explains 100% of the variance, mostly of a"
    assert chart.format_axis_title_candidates(1)[0] == "Projection 2 explains 0% of the variance"


def test_weights_equal_repeated_rows():
    rows = {"a": [0, 1, 5.0, 2], "b": list("xyxz")}
    weighted, repeated = make_table(**rows, weights=[1, 3, 1, 1]), make_table(**rows).take(np.array([0, 1, 1, 1, 2, 3]))
    np.testing.assert_allclose(
        get_cached_pca_projection(weighted).explained_variance_ratio,
        get_cached_pca_projection(repeated).explained_variance_ratio,
    )


@pytest.mark.parametrize("table", [make_table(x=np.empty(0)), make_table(x=[1, np.inf]), make_table(x=[np.nan] * 2)])
def test_empty_or_non_finite_table_raises_error(table):
    with pytest.raises(FlowtoolError):
        node("scatter-plot", projection=True)(data=table)
