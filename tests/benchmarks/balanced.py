"""Default K-Means on mixed rows against the scikit-learn script that gives comparable segments."""

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.preprocessing import PowerTransformer, scale

import flowtool
from flowtool.datasets import generate_bank_customers
from tests.benchmarks.timing import measure_runners, print_header, print_row

ROW_COUNT = 1_000_000
TARGET_RATIO = 20


def cluster_with_script(frame, k):
    numbers = PowerTransformer().fit_transform(scale(frame.select_dtypes("number").to_numpy()))
    indicators = pd.get_dummies(frame.select_dtypes("category")).to_numpy(float)
    return KMeans(k, n_init=10, random_state=0).fit_predict(np.hstack([numbers, indicators]))


def benchmark_cluster_count(table, k):
    kmeans = flowtool.node("kmeans", k=k)
    frame = table.to_pandas()[list(kmeans(data=table).model.columns)]
    seconds, _ = measure_runners(
        3, warm_up=False, ours=lambda: kmeans(data=table), script=lambda: cluster_with_script(frame, k)
    )
    print_row(k, seconds["ours"], seconds["script"], seconds["script"] / seconds["ours"], TARGET_RATIO)


def main():
    table = generate_bank_customers(ROW_COUNT)
    print_header(f"K, on {ROW_COUNT:,} mixed rows", "flowtool, s", "scikit-learn script, s", "Ratio", "Target")
    for k in 3, 5, 8:
        benchmark_cluster_count(table, k)
