"""Formula, Filter Rows and Group By on a million rows, against the equivalent pandas code."""

import numpy as np
import pandas as pd

from flowtool import Table, node
from tests.benchmarks.timing import measure_runners, print_header, print_row


def generate_purchases(row_count):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "customer": rng.integers(row_count // 10, size=row_count),
            "date": np.datetime64("2023-01-01", "ms") + rng.integers(730, size=row_count).astype("timedelta64[D]"),
            "amount": rng.lognormal(4, 1, row_count).round(2),
            "items": rng.integers(1, 9, row_count),
            "shop": pd.Categorical.from_codes(rng.integers(20, size=row_count), [f"s{n}" for n in range(20)]),
        }
    )


def make_formula_node(text):
    return node("formula", expression=text)


def make_group_by_node(key, *aggregates):
    return node("group-by", by=[key], aggregates=[{"function": f, "column": c} for f, c in aggregates])


def build_cases():
    return {
        "formula: arithmetic": (
            make_formula_node("log(amount) * 2 + amount / items"),
            lambda f: f.assign(result=np.log(f.amount) * 2 + f.amount / f["items"]),
        ),
        "formula: days since": (
            make_formula_node("max(date) - date"),
            lambda f: f.assign(result=(f.date.max() - f.date) / pd.Timedelta(days=1)),
        ),
        "formula: month": (make_formula_node("month(date)"), lambda f: f.assign(result=f.date.dt.month)),
        "formula: labels": (
            make_formula_node('if(amount > 100, "big", "small")'),
            lambda f: f.assign(result=np.where(f.amount > 100, "big", "small")),
        ),
        "filter-rows: one condition": (node("filter-rows", expression="amount > 50"), lambda f: f[f.amount > 50]),
        "filter-rows: three conditions": (
            node("filter-rows", expression='amount > 50 and shop in ("s1", "s2", "s3") and date >= 2024-01-01'),
            lambda f: f[(f.amount > 50) & f.shop.isin(["s1", "s2", "s3"]) & (f.date >= "2024-01-01")],
        ),
        "group-by: RFM, 100,000 groups": (
            make_group_by_node("customer", ("max", "date"), ("count", None), ("sum", "amount")),
            lambda f: f.groupby("customer", sort=False).agg(r=("date", "max"), f=("date", "size"), m=("amount", "sum")),
        ),
        "group-by: mean, 20 groups": (
            make_group_by_node("shop", ("mean", "amount")),
            lambda f: f.groupby("shop", sort=False).amount.mean(),
        ),
        "group-by: median and distinct": (
            make_group_by_node("customer", ("median", "amount"), ("distinct", "shop")),
            lambda f: f.groupby("customer", sort=False).agg(m=("amount", "median"), d=("shop", "nunique")),
        ),
    }


def main():
    frame = generate_purchases(1_000_000)
    table = Table.from_pandas(frame)
    print_header("1M rows", "flowtool, ms", "pandas, ms", "Ratio")
    for name, (flowtool_node, baseline) in build_cases().items():
        seconds, results = measure_runners(
            9, ours=lambda run=flowtool_node: run(data=table).data, pandas=lambda run=baseline: run(frame)
        )
        last_columns = results["ours"].to_pandas().iloc[:, -1], pd.DataFrame(results["pandas"]).iloc[:, -1]
        if last_columns[0].dtype.kind == "f":
            np.testing.assert_allclose(*last_columns)
        else:
            assert last_columns[0].tolist() == last_columns[1].tolist()
        print_row(name, seconds["ours"] * 1000, seconds["pandas"] * 1000, seconds["pandas"] / seconds["ours"])
