"""The three weighted median implementations (kernel, grouped and cross-block) agree."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from flowtool import node, store
from flowtool.cluster.kmeans.medians import compute_weighted_median
from flowtool.utils.parallel import ignore_progress
from tests.tables import make_table


@given(st.lists(st.tuples(st.integers(-3, 3), st.integers(0, 4)), max_size=8), st.sampled_from([1, 0.1, 1 / 3]))
def test_weighted_medians_equal_median_of_repeated_values(rows, weight_scale):
    values, repeat_counts = np.array([(1, 1), *rows]).T
    expected = np.median(values.repeat(repeat_counts))
    values = values.astype(float)
    weights = repeat_counts * float(weight_scale)
    runs = [[store.CumulativeDistribution(values[half::2], weights[half::2])] for half in (0, 1)]
    grouped = node("group-by", aggregates=[{"function": "median", "column": "x"}])(data=make_table(weights, x=values))
    assert grouped.data.to_pandas().iat[0, 0] == expected
    assert store.OrderStatistics(runs, 1, ignore_progress).compute_medians()[0] == expected
    assert compute_weighted_median(values.copy(), weights.copy()) == expected
