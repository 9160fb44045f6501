import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def shoppers():
    """A DataFrame with one row for each of 300 customers, whose last purchase was in 2024."""
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "customer_id": [f"C{index:04}" for index in range(300)],
            "last_purchase": pd.Timestamp("2024-12-31") - pd.to_timedelta(np.r_[0, rng.integers(0, 365, 299)], "D"),
            "frequency": rng.poisson(12, 300) + 1.0,
            "income": rng.lognormal(10.5, 0.6, 300).round(),
            "region": rng.choice(["north", "south", "east"], 300),
        }
    )
