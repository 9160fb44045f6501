"""The time of flows with independent branches, run one node at a time and with the branches overlapping."""

import time
from unittest.mock import patch

from flowtool import node
from flowtool.engine import FlowRunner
from tests.flows import build_flow

BRANCHES = {
    "hierarchical, 5,000 rows": (5000, [node("hierarchical", link="average")] * 4),
    "SVM, 10,000 rows": (10_000, [node("svm", class_column="group")] * 4),
    "K-Means, 100,000 rows": (100_000, [node("kmeans", k=k) for k in (4, 5, 6, 7)]),
}


def measure_seconds(flow):
    start_time = time.perf_counter()
    assert not [result.error for _, _, result in FlowRunner(flow) if result.error]
    return time.perf_counter() - start_time


def main():
    for name, (row_count, branch_nodes) in BRANCHES.items():
        # Each branch has its own data, since nodes with the same cache key do not overlap.
        nodes = {f"load{index}": node("generate-data", rows=row_count, seed=index) for index in range(4)}
        nodes |= {f"step{index}": branch_node for index, branch_node in enumerate(branch_nodes)}
        flow = build_flow(*(f"load{index} step{index}" for index in range(4)), **nodes)
        with patch("flowtool.engine.runner.get_thread_count", return_value=1):
            serial_seconds = min(measure_seconds(flow) for _ in range(3))
        parallel_seconds = min(measure_seconds(flow) for _ in range(3))
        print(f"Four branches of {name}: {serial_seconds:.2f} s one at a time, {parallel_seconds:.2f} s overlapping")


if __name__ == "__main__":
    main()
