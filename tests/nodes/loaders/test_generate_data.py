import numpy as np
import pandas as pd
import pytest

from flowtool import FlowtoolError, node
from tests.tables import assert_tables_equal, to_rows


@pytest.mark.parametrize("dataset", ["blobs", "rings", "customers"])
def test_seed_determines_rows_and_group_column_is_optional(dataset):
    table = node("generate-data", kind=dataset, rows=50)().data
    unlabeled = node("generate-data", kind=dataset, rows=50, with_group=False)().data
    assert (len(table), table.schema["group"].role) == (50, "class")
    assert_tables_equal(unlabeled, node("remove-columns", columns=["group"])(data=table).data)
    assert to_rows(table) != to_rows(node("generate-data", kind=dataset, rows=50, seed=2)().data)


@pytest.mark.parametrize(("groups", "dimensions"), [(1, 2), (5, 2), (4, 9)])
def test_kmeans_recovers_generated_blobs(groups, dimensions):
    table = node("generate-data", groups=groups, dimensions=dimensions)().data
    frame = node("kmeans", k=groups)(data=table).data.to_pandas()
    assert pd.crosstab(frame["group"], frame["cluster"]).max(axis=1).sum() >= 595


def test_ring_radius_matches_group():
    table = node("generate-data", kind="rings")().data
    np.testing.assert_array_equal(np.hypot(table.cells("x"), table.cells("y")).round(), table.cells("group") + 1)


def test_size_above_limit_raises_error():
    with pytest.raises(FlowtoolError, match="limit"):
        node("generate-data", rows=10_000_000, dimensions=1000)()
