"""The tables on which every view is timed, and the settings of the nodes that need some."""

import numpy as np
import pandas as pd

from flowtool import Table
from flowtool.datasets import generate_bank_customers

SHAPES = {"600": (600, 0), "100,000": (100_000, 0), "1M": (10**6, 0), "5,000 × 500": (5000, 487)}
NODE_PARAMS = {
    "remove-columns": {"columns": ["age"]},
    "edit-columns": {"types": {"age": "nominal"}},
    "formula": {"name": "ratio", "expression": "income / age"},
    "filter-rows": {"conditions": [{"column": "age", "operator": ">", "value": "40"}]},
    "numeric-to-nominal": {"columns": ["age"]},
    "sort": {"by": "income"},
    "join": {"left_on": ["id"]},
    "group-by": {"by": ["branch"]},
}


def generate_table(row_count, extra_column_count):
    rng = np.random.default_rng(row_count)
    frame = generate_bank_customers(row_count, seed=row_count, missing_fraction=0.03).to_pandas()
    frame["branch"] = pd.Categorical.from_codes(rng.integers(0, 50, row_count), [f"B{n}" for n in range(50)])
    extra_columns = pd.DataFrame(rng.normal(size=(row_count, extra_column_count))).add_prefix("x")
    return Table.from_pandas(pd.concat([frame, extra_columns], axis=1))
