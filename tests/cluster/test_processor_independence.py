"""numpy's default sort orders ties differently for each SIMD level, and no result may depend on that."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy._core._multiarray_umath import __cpu_dispatch__, __cpu_features__

from tests.benchmarks.tables import make_numeric_table
from tests.nodes.clusterers.helpers import get_labels, run_ignoring_warnings

ROOT = Path(__file__).parents[2]


def compute_results():
    """Cluster rows on an integer grid, where most distances are tied."""
    rng = np.random.default_rng(0)
    values = rng.integers(0, 25, (600, 2)).astype(float)
    table, weighted = make_numeric_table(values), make_numeric_table(values // 4, rng.random(600) + 0.1)
    cases = {
        "hdbscan": run_ignoring_warnings("hdbscan", table, min_cluster_size=5, scale="none"),
        "kmeans": run_ignoring_warnings("kmeans", weighted, k=7),
        "kmedoids": run_ignoring_warnings("kmedoids", table, k=5, sample_size=100, distance="manhattan", scale="none"),
    }
    return {name: get_labels(result.data).tolist() for name, result in cases.items()}


@pytest.mark.usefixtures("full_search")
def test_results_are_equal_without_simd_sorting():
    features = [name for name in __cpu_dispatch__ if __cpu_features__[name]]
    if not features:
        pytest.skip("numpy uses only its baseline instructions on this processor")
    script = f"import json, {__name__} as module; print(json.dumps(module.compute_results()))"
    environment = os.environ | {"NPY_DISABLE_CPU_FEATURES": " ".join(features)}
    output = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, env=environment)
    assert json.loads(output) == compute_results()


def test_unstable_sorts_have_tie_justification_comment():
    unstable_sort = re.compile(r"\b(argsort|argpartition|sort_values|sort_index|nlargest|nsmallest)\(")
    justification = re.compile(r'"stable"|# .*\bties?\b')
    unjustified = [
        f"{path.relative_to(ROOT)}: {line.strip()}"
        for package in ("flowtool", "nodes")
        for path in (ROOT / package).rglob("*.py")
        for line in path.read_text(encoding="utf-8").splitlines()
        if unstable_sort.search(line) and not justification.search(line)
    ]
    assert unjustified == []
