"""Applying a saved model to a million raw rows."""

import subprocess
import sys
import tempfile
from pathlib import Path

import flowtool
from flowtool import node
from flowtool.datasets import generate_bank_customers
from tests.benchmarks.timing import measure_runners, print_header, print_row

FILTER_CHAINS = {"K-Means alone": [], "Fill, standardize, PCA": ["replace-missing", "standardize", "pca"]}


def main():
    print_header("Model", "Python", "With distance and margin", "flowtool apply, CSV to CSV")
    new_table = generate_bank_customers(1_000_000, seed=2)
    with tempfile.TemporaryDirectory() as directory:
        flowtool.save(new_table, Path(directory, "new.csv"))
        command = [sys.executable, "-m", "flowtool", "apply", "model.json", "new.csv", "-o", "out.csv"]
        for name, chain in FILTER_CHAINS.items():
            table = generate_bank_customers(20_000, seed=1)
            for node_type in chain:
                table = node(node_type)(data=table).data
            node("kmeans", k=5)(data=table).model.save(Path(directory, "model.json"))
            model = flowtool.load_model(Path(directory, "model.json"))
            times, _ = measure_runners(
                python=lambda model=model: model.predict(new_table),
                distances=lambda model=model: model.predict(new_table, distances=True),
                command=lambda: subprocess.run(command, cwd=directory, check=True, capture_output=True),
            )
            print_row(name, *(f"{seconds:.2f} s" for seconds in times.values()))
