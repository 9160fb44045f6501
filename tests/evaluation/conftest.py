import numpy as np
import pytest

from flowtool import Table
from flowtool.data import Column, ColumnType, Role


def make_table(class_values, labels=("no", "yes"), weights=None, **numbers):
    """Return a table of the numeric columns `numbers` and the class `y`, which is numeric if `labels` is empty."""
    class_type, dtype = (ColumnType.NOMINAL, np.int32) if labels else (ColumnType.NUMERIC, float)
    columns = [*(Column(name, ColumnType.NUMERIC) for name in numbers), Column("y", class_type, labels, Role.CLASS)]
    values = [*(np.array(cells, float) for cells in numbers.values()), np.array(class_values, dtype)]
    return Table.from_columns(columns, values, weights)


@pytest.fixture(scope="session")
def churn():
    """200 rows whose class depends on `signal` only. The first three have an outlier in `noise`."""
    rng = np.random.default_rng(0)
    signal, noise = rng.normal(50, 10, 200), rng.normal(size=200)
    noise[:3] = 1000, 2000, 3000
    return make_table(signal + rng.normal(0, 6, 200) > 55, signal=signal, noise=noise)


@pytest.fixture(scope="session")
def prices():
    rng = np.random.default_rng(0)
    area, age = rng.uniform(30, 120, 120), rng.uniform(0, 50, 120)
    return make_table(30 * area - 5 * age + rng.normal(0, 20, 120), (), area=area, age=age)
