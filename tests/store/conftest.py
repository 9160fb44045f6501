import pytest

import flowtool
from flowtool import store
from flowtool.datasets import generate_bank_customers
from tests.store.dask_cluster import DaskCluster

ROW_COUNT = 6000


@pytest.fixture(autouse=True)
def _restore_settings():
    with store.configure():
        yield


@pytest.fixture(scope="session")
def bank_csv_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("large") / "bank.csv"
    flowtool.save(generate_bank_customers(ROW_COUNT, missing_fraction=0.02), path)
    return path


@pytest.fixture(scope="session")
def dask_cluster(tmp_path_factory):
    with DaskCluster(tmp_path_factory.mktemp("dask")) as cluster:
        yield cluster
