"""Each filter on a million synthetic customer rows, against the equivalent pandas code."""

import numpy as np
import pandas as pd

from flowtool import Table, node
from flowtool.datasets import generate_bank_customers
from tests.benchmarks.timing import measure_runners, print_header, print_row

ROW_COUNT = 1_000_000
NUMERIC_COLUMNS = ["age", "income", "children"]


def transform_numeric_columns(frame, transform):
    return frame.assign(**{name: transform(frame[name]) for name in NUMERIC_COLUMNS})


def impute_missing(frame):
    modes = {name: frame[name].mode()[0] for name in frame.select_dtypes("category")}
    return frame.fillna(frame[NUMERIC_COLUMNS].mean().to_dict() | modes)


def encode_one_hot(frame):
    binary_columns = [name for name in frame.select_dtypes("category") if name != "region"]
    return pd.get_dummies(
        pd.get_dummies(frame, columns=["region"], dtype=float), columns=binary_columns, drop_first=True, dtype=float
    )


def compute_pca(frame):
    values = encode_one_hot(impute_missing(frame)).drop(columns="id")
    values = ((values - values.mean()) / values.std()).to_numpy()
    eigenvalues, eigenvectors = np.linalg.eigh(values.T @ values)
    return (
        values @ eigenvectors[:, ::-1][:, : np.searchsorted(eigenvalues[::-1].cumsum() / eigenvalues.sum(), 0.95) + 1]
    )


def drop_useless_columns(frame):
    counts = frame.nunique()
    return frame.loc[:, (counts > 1) & ((counts <= 0.99 * len(frame)) | counts.index.isin(NUMERIC_COLUMNS))]


def split_train_test(frame):
    train = frame.sample(frac=0.66, random_state=1)
    return train, frame.drop(train.index)


def remove_outliers(frame):
    values = frame[NUMERIC_COLUMNS]
    low, high = (quartile for _, quartile in values.quantile([0.25, 0.75]).iterrows())
    return frame[~((values < low - 1.5 * (high - low)) | (values > high + 1.5 * (high - low))).any(axis=1)]


def main():
    table = generate_bank_customers(ROW_COUNT, missing_fraction=0.01)
    frame = table.to_pandas()
    rng = np.random.default_rng(0)
    by_id = frame[["id"]].sample(frac=0.9, random_state=1).assign(spend=rng.random(ROW_COUNT * 9 // 10))
    by_age = pd.DataFrame({"age": np.arange(18.0, 81), "rate": rng.random(63)})
    shuffled = table.take(rng.permutation(ROW_COUNT))
    shuffled_frame = shuffled.to_pandas()
    key_columns = ["age", "region", "income"]
    cases = [
        ("remove-columns", {"columns": ["id"]}, lambda: frame.drop(columns="id")),
        ("normalize", {}, lambda: transform_numeric_columns(frame, lambda x: (x - (low := x.min())) / (x.max() - low))),
        ("standardize", {}, lambda: transform_numeric_columns(frame, lambda x: (x - x.mean()) / x.std())),
        ("replace-missing", {}, lambda: impute_missing(frame)),
        ("numeric-to-nominal", {"columns": ["age"]}, lambda: frame.astype({"age": "category"})),
        (
            "numeric-to-nominal",
            {},
            lambda: transform_numeric_columns(frame, lambda x: x.astype("category").cat.rename_categories(str)),
        ),
        ("discretize", {}, lambda: transform_numeric_columns(frame, lambda x: pd.cut(x, 10))),
        (
            "discretize",
            {"equal_frequency": True},
            lambda: transform_numeric_columns(frame, lambda x: pd.qcut(x, 10, duplicates="drop")),
        ),
        ("nominal-to-binary", {}, lambda: encode_one_hot(frame)),
        ("remove-useless", {}, lambda: drop_useless_columns(frame)),
        ("pca", {}, lambda: compute_pca(frame)),
        ("sample", {}, lambda: frame.sample(frac=0.1, random_state=1)),
        ("sample", {"stratify": "sex"}, lambda: frame.groupby("sex").sample(frac=0.1, random_state=1)),
        ("split", {}, lambda: split_train_test(frame)),
        ("remove-duplicates", {}, frame.drop_duplicates),
        ("remove-duplicates", {"columns": key_columns}, lambda: frame.drop_duplicates(key_columns)),
        ("remove-outliers", {"method": "iqr", "factor": 1.5}, lambda: remove_outliers(frame)),
        ("sort", {"by": "income"}, lambda: frame.sort_values("income")),
        ("sort", {"by": "region", "then_by": "age"}, lambda: frame.sort_values(["region", "age"])),
        ("sort", {"by": "id"}, lambda: frame.sort_values("id")),
        (
            "sort",
            {"by": "id", "descending": True},
            lambda: shuffled_frame.sort_values("id", ascending=False),
            {"data": shuffled},
        ),
        ("append", {}, lambda: pd.concat([frame, frame], ignore_index=True), {"data": [table, table]}),
    ]
    for right in by_id, by_age:
        inputs = {"left": table, "right": Table.from_pandas(right)}
        cases.append(("join", {"left_on": [right.columns[0]]}, lambda right=right: frame.merge(right, "left"), inputs))
    print_header("Filter", "Settings", "flowtool, ms", "pandas, ms", "Times as fast")
    for node_type, params, baseline, *inputs in cases:
        filter_node, node_inputs = node(node_type, **params), inputs[0] if inputs else {"data": table}
        seconds, _ = measure_runners(
            4, ours=lambda filter_node=filter_node, node_inputs=node_inputs: filter_node(**node_inputs), peer=baseline
        )
        settings = ", ".join(f"{name}={value}" for name, value in params.items())
        print_row(
            node_type, settings, seconds["ours"] * 1000, seconds["peer"] * 1000, seconds["peer"] / seconds["ours"]
        )
