"""K-Means against Weka, and `flowtool cluster` against a pandas and scikit-learn script, on synthetic data."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import flowtool
import nodes
from flowtool.datasets import generate_bank_customers
from tests.benchmarks.timing import measure_runners, print_header, print_row
from tests.benchmarks.weka import HAS_WEKA, run_java

SKLEARN_SCRIPT = """
import sys
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.preprocessing import minmax_scale

source, header_lines, names, target, whole = sys.argv[1:]
frame = pd.read_csv(source, skiprows=int(header_lines), names=names.split(","))
encoded = minmax_scale(pd.get_dummies(frame.drop(columns="id"), dtype=float))
frame["cluster"] = KMeans(5, init="random", n_init=1, random_state=10).fit_predict(encoded)
(frame if whole == "yes" else frame[["cluster"]]).to_csv(target, index=False)
"""

# Uses a new parent process, because a child's peak RSS starts at its parent's size.
PEAK_MEMORY_SCRIPT = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // (2**20 if sys.platform == "darwin" else 2**10))
"""

WEKA_KMEANS_SOURCE = """
var data = new weka.core.Instances(new java.io.BufferedReader(new java.io.FileReader(args[0])));
data.deleteStringAttributes();
for (int repetition = 0; repetition < 2; repetition++) {
    var model = new weka.clusterers.SimpleKMeans();
    model.setNumClusters(5);
    model.setNumExecutionSlots(Integer.parseInt(args[1]));
    long started = System.nanoTime();
    model.buildClusterer(data);
    System.out.println((System.nanoTime() - started) / 1e9 + " " + model.getSquaredError());
}
"""


def run_python(*arguments):
    return subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True, text=True).stdout


def compare_with_weka(table, path):
    kmeans = flowtool.node("kmeans", k=5, method="classic")
    seconds, results = measure_runners(5, ours=lambda: kmeans(data=table).model)
    print_header(
        "K-Means, 1M bank-like rows", "Weka, s", "flowtool, s", "×", "Iterations", "Relative difference in SSE"
    )
    for thread_count, name in (1, "Weka's defaults"), (2, "Weka on two threads"):
        weka_seconds, sse = min(
            tuple(map(float, line.split()))
            for line in run_java(WEKA_KMEANS_SOURCE, path, str(thread_count)).splitlines()
        )
        model = results["ours"]
        print_row(
            name,
            weka_seconds,
            seconds["ours"],
            weka_seconds / seconds["ours"],
            model.iterations,
            abs(model.sse / sse - 1),
        )


def build_script_arguments(table, path):
    header_lines = re.split("(?i)@data", path.read_text())[0].count("\n") + 1
    return ["-c", SKLEARN_SCRIPT, path, header_lines, ",".join(table.schema.names), path.with_suffix(".csv")]


def benchmark_end_to_end(table, path):
    script = build_script_arguments(table, path)
    flowtool_arguments = ["-m", "flowtool", "cluster", path, "-k", 5, "--weka", "-o", path.with_suffix(".csv")]
    commands = {"whole": [*script, "yes"], "labels": [*script, "no"], "ours": flowtool_arguments}
    seconds, _ = measure_runners(**{name: partial(run_python, *command) for name, command in commands.items()})
    peak_megabytes = [
        run_python("-c", PEAK_MEMORY_SCRIPT, sys.executable, *commands[name]).strip() for name in ("labels", "ours")
    ]
    ratios = (seconds[name] / seconds["ours"] for name in ("whole", "labels"))
    print_row(f"{len(table):,}", *seconds.values(), *ratios, *peak_megabytes)


def benchmark_first_run(path):
    """Time `flowtool cluster` on a copy of the source without its compiled kernels."""
    directory = path.with_name("installation")
    for package in flowtool, nodes:
        source = Path(package.__file__).parent
        shutil.copytree(source, directory / source.name, ignore=shutil.ignore_patterns("*.nbc"))
    environment = os.environ | {"PYTHONPATH": str(directory), "NUMBA_CACHE_DIR": str(directory / "cache")}
    command = [sys.executable, "-P", "-m", "flowtool", "cluster", path, "-k", "5", "-o", path.with_suffix(".csv")]

    def run_with_empty_cache():
        shutil.rmtree(directory / "cache", ignore_errors=True)
        subprocess.run(command, env=environment, check=True, capture_output=True)

    script = partial(run_python, *build_script_arguments(flowtool.load(path), path), "yes")
    seconds, _ = measure_runners(2, warm_up=False, script=script, ours=run_with_empty_cache)
    print_header("First run", "Script, s", "flowtool, s", "Multiple of the script", "Target")
    print_row("600 rows", *seconds.values(), seconds["ours"] / seconds["script"], "at most 6")


def main():
    with tempfile.TemporaryDirectory() as directory:
        files = {Path(directory, f"{rows}.arff"): generate_bank_customers(rows, seed=2) for rows in (600, 1_000_000)}
        print_header(
            "Rows",
            "Script, s",
            "Script, labels only, s",
            "flowtool, s",
            "×",
            "×, labels only",
            "Script, MB",
            "flowtool, MB",
        )
        for path, table in files.items():
            flowtool.save(table, path)
            benchmark_end_to_end(table, path)
        benchmark_first_run(next(iter(files)))
        if HAS_WEKA:
            compare_with_weka(table, path)
