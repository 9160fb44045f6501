"""Stop reaches work that is passed no progress callback."""

import numpy as np
import pytest

import flowtool
from flowtool import node
from flowtool.cluster.points import Points, Space
from flowtool.datasets import generate_bank_customers
from flowtool.engine import Cancelled, Context
from flowtool.utils.parallel import map_columns, set_cancellation_callback


def raise_cancelled(*_, **__):
    raise Cancelled


@pytest.fixture(scope="module")
def clusters():
    return node("kmeans", method="classic").execute(Context(), {"data": generate_bank_customers(50, seed=1)})


def test_saving_and_loading_a_model_can_be_cancelled(clusters, tmp_path):
    with set_cancellation_callback(raise_cancelled), pytest.raises(Cancelled):
        clusters.model.save(tmp_path / "model.json")
    assert not list(tmp_path.iterdir())
    clusters.model.save(tmp_path / "model.json")
    with set_cancellation_callback(raise_cancelled), pytest.raises(Cancelled):
        flowtool.load_model(tmp_path / "model.json")


def test_a_cancelled_save_chart_writes_no_file(clusters, tmp_path):
    chart = node("scatter-plot").execute(Context(), {"data": clusters.data}).outputs["chart"]
    with pytest.raises(Cancelled):
        node("save-chart", path=str(tmp_path / "chart.png"), ids=True).run(Context(raise_cancelled), chart)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("row_count", [10, 10**6])
def test_mapping_columns_can_be_cancelled(row_count):
    with set_cancellation_callback(raise_cancelled), pytest.raises(Cancelled):
        map_columns(str, [1, 2], row_count)


def test_taking_many_rows_can_be_cancelled():
    points, rows = Points(Space.create_unscaled(100), [np.arange(700.0).reshape(7, 100)]), np.arange(20_001) % 7
    assert np.array_equal(points.take(rows), points.blocks[0][rows])
    with set_cancellation_callback(raise_cancelled), pytest.raises(Cancelled):
        points.take(rows)
