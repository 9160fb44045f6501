"""Timing of competing implementations, and Markdown table output."""

import os
import time

PEAK_MEMORY_SCRIPT = """
import resource, subprocess, sys
print(subprocess.run(sys.argv[1:], check=True, capture_output=True, text=True).stdout)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3 / 1.024))
"""


def measure_runners(rounds=3, *, warm_up=True, **runners):
    """Return the minimum time and the last result of each of `runners`, by name.

    The runners are interleaved for `rounds` rounds, after one untimed round if `warm_up` is true.
    """
    seconds, results = dict.fromkeys(runners, float("inf")), {}
    for round_index in range(not warm_up, rounds + 1):
        for name, run in runners.items():
            results[name] = None
            if hasattr(os, "sync"):
                os.sync()  # or a runner's fsync would wait for the files that the previous one has not synced
            time.sleep(0.1)  # lets the previous runner's threads stop spinning
            start_time = time.perf_counter()
            results[name] = run()
            if round_index:
                seconds[name] = min(seconds[name], time.perf_counter() - start_time)
    return seconds, results


def print_row(*cells):
    print("|", " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def print_header(*cells):
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))
