"""Every node with its default settings on three shapes of table, through Python, `flowtool run` and the window.

Times are CPU seconds of all threads and child processes, so other load on the machine has little effect. A node is
stopped at the timeout, and skips a size at which linear growth would exceed it. To run a part, see
`python -m tests.benchmarks.all_nodes --help`.
"""

import argparse
import itertools
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil
from numba.core.event import install_recorder

from flowtool import FlowtoolError
from flowtool.engine import Cancelled, Context, WritePolicy, get_node_types
from tests.benchmarks.customer_files import SHAPES
from tests.benchmarks.node_flows import PREREQUISITES, NodeFlows, list_node_types
from tests.benchmarks.timing import print_header, print_row
lazy from tests.benchmarks.gui_timing import make_idle_predicate, measure_freeze, open_main_window

ROW_COUNTS = 600, 60_000, 600_000
MIN_EXTRAPOLATED_ROW_COUNT = 10_000
"""On fewer rows, fixed costs dominate and predict nothing."""
STOP_DELAY_SECONDS = 0.3


def get_cpu_seconds():
    """Return the CPU time of this process and of its children, whether they have ended or not."""
    seconds = time.process_time() + os.times().children_user + os.times().children_system
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            seconds += child.cpu_times().user + child.cpu_times().system
    return seconds


def make_timeout_predicate(timeout):
    """Return a predicate of whether `timeout` CPU seconds have passed. It polls rarely, as listing children is slow."""
    deadline, poll_time, is_expired = get_cpu_seconds() + timeout, time.monotonic(), False

    def has_timed_out():
        nonlocal poll_time, is_expired
        if time.monotonic() > poll_time + 0.2:
            poll_time, is_expired = time.monotonic(), get_cpu_seconds() > deadline
        return is_expired

    return has_timed_out


def execute_node(flows, node_type, timeout):
    """Return the seconds, and the longest interval between two checks for cancellation."""
    flow = flows.build_flow([node_type])
    inputs = flows.collect_inputs(flow, node_type)
    start_seconds, timestamps = get_cpu_seconds(), [time.process_time()]
    has_timed_out = make_timeout_predicate(timeout)

    def check_timeout(*_, **__):
        timestamps.append(time.process_time())
        if has_timed_out():
            raise Cancelled

    with suppress(Cancelled):
        flow[node_type].execute(Context(check_timeout), inputs)
    timestamps.append(time.process_time())
    return get_cpu_seconds() - start_seconds, max(later - earlier for earlier, later in itertools.pairwise(timestamps))


def join_abandoned_threads():
    """Wait for library calls that outlive a stopped node, since their CPU time would count for the next one."""
    for thread in threading.enumerate():
        if thread.name.endswith("(run_function)"):
            thread.join()


def measure_python(flows, node_types, timeout):
    """Return the seconds of each node that finished."""
    print_header("Python", "Seconds", "Longest interval without a check for Stop, ms")
    seconds_by_type = {}
    for node_type in node_types:
        if node_type in PREREQUISITES and PREREQUISITES[node_type] not in seconds_by_type:
            continue
        try:
            # At the smallest size, the first run imports libraries.
            if flows.row_count < MIN_EXTRAPOLATED_ROW_COUNT:
                execute_node(flows, node_type, timeout)
            while True:
                with install_recorder("numba:compile") as compilations:
                    seconds, interval = execute_node(flows, node_type, timeout)
                if not compilations.buffer:
                    break
        except FlowtoolError as error:
            print_row(node_type, "refused", error)
            continue
        join_abandoned_threads()
        print_row(node_type, seconds if seconds < timeout else f"over {timeout:g}", round(1000 * interval))
        if seconds < timeout:
            seconds_by_type[node_type] = seconds
    return seconds_by_type


def measure_cli(flows, node_types, timeout):
    """Run one process for each category. It also runs the upstream nodes, prints the text and saves the charts.

    A process is interrupted after `timeout` seconds for each of its nodes.
    """
    print_header("flowtool run", "Seconds", "Stop, ms", "Errors")
    for _, group in itertools.groupby(node_types, lambda name: get_node_types()[name].info.category):
        flows.build_flow(category_types := list(group)).save(path := flows.directory / "flow.json")
        command = [sys.executable, "-m", "flowtool", "run", path, "--charts", flows.directory / "charts", "--overwrite"]
        start_seconds, has_timed_out = get_cpu_seconds(), make_timeout_predicate(timeout * len(category_types))
        title = ", ".join(category_types)
        with tempfile.TemporaryFile("w+", encoding="utf-8") as errors:
            process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=errors)
            while process.poll() is None and not has_timed_out():
                time.sleep(0.05)
            seconds = get_cpu_seconds() - start_seconds
            if process.returncode is None:
                process.send_signal(signal.SIGTERM if sys.platform == "win32" else signal.SIGINT)
                process.wait()
                print_row(title, f"over {seconds:.0f}", round(1000 * (get_cpu_seconds() - start_seconds - seconds)))
                continue
            errors.seek(0)
            print_row(title, seconds, "", errors.readlines()[-1].strip() if process.returncode else "")


def measure_window(controller, flows, node_types, timeout):
    """Run each node and show each of its tabs. A node is stopped after `STOP_DELAY_SECONDS`, and run again."""
    run_controller, pane = controller.run_controller, controller.results_panel.pane

    def measure_action(action):
        return measure_freeze(action, make_idle_predicate(run_controller), time.process_time)

    def measure_run(seconds):
        """Run the flow and its savers until the window is idle, or for `seconds`."""
        # Child processes are not counted, since listing them would itself freeze the window.
        deadline, is_idle = time.process_time() + seconds, make_idle_predicate(run_controller)
        run_flow = partial(run_controller.run_flow, WritePolicy(flows.directory))
        return measure_freeze(run_flow, lambda: is_idle() or time.process_time() > deadline, time.process_time)

    print_header("Window", "Run, s", "Tabs, s", "Longest freeze, ms", "During", "Stop, ms")
    for node_type in node_types:
        flow = flows.build_flow([node_type])
        measure_action(partial(controller.document.open, flow.without([node_type])))
        measure_action(run_controller.run_flow)
        timings = {"edit": measure_action(partial(controller.document.apply_edit, "", flow))}
        timings["run"], stop_ms = measure_run(STOP_DELAY_SECONDS), ""
        if run_controller.is_running:
            stop_ms = round(1000 * measure_action(controller.stop_run)[0])
            timings["first run"], timings["run"] = timings["run"], measure_run(timeout)
        if run_controller.is_running:
            stop_ms = max(stop_ms, round(1000 * measure_action(controller.stop_run)[0]))
            freeze, action_name = max((timing[1], name) for name, timing in timings.items())
            print_row(node_type, f"over {timeout:g}", "", round(1000 * freeze), action_name, stop_ms)
            join_abandoned_threads()
            continue
        if not (status := run_controller.get_status(node_type)).result or status.result.error:
            print_row(node_type, "failed", status.text)
            continue
        tab_names = list(pane.views.create_tabs(status.result.outputs))
        timings |= {name: measure_action(partial(pane.show_node, node_type, name)) for name in tab_names}
        freeze, action_name = max((timing[1], name) for name, timing in timings.items())
        tab_seconds = sum((timings[name][0] for name in tab_names), 0.0)
        print_row(node_type, timings["run"][0], tab_seconds, round(1000 * freeze), action_name, stop_ms)
    controller.document.undo_stack.setClean()


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    interfaces = "python", "cli", "window"
    parser.add_argument("--interfaces", nargs="+", choices=interfaces, default=interfaces)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=SHAPES)
    parser.add_argument("--rows", nargs="+", type=int, default=ROW_COUNTS)
    parser.add_argument("--nodes", nargs="+", default=list_node_types())
    parser.add_argument("--timeout", type=float, default=10)
    return parser.parse_args()


def main():
    arguments = parse_arguments()
    # A background job ignores SIGINT, and its children would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for shape in arguments.shapes:
        node_types = arguments.nodes
        for row_count, next_row_count in itertools.pairwise([*arguments.rows, 0]):
            print(f"\n### {shape}, {row_count:,} rows")
            seconds = dict.fromkeys(node_types, 0)
            with tempfile.TemporaryDirectory() as directory:
                flows = NodeFlows(Path(directory), shape, row_count)
                if "python" in arguments.interfaces:
                    seconds = measure_python(flows, node_types, arguments.timeout)
                if "cli" in arguments.interfaces:
                    measure_cli(flows, list(seconds), arguments.timeout)
                if "window" in arguments.interfaces:
                    with open_main_window() as controller:
                        controller.tabs.set_live(False)
                        measure_window(controller, flows, list(seconds), arguments.timeout)
            growth = next_row_count / row_count if row_count >= MIN_EXTRAPOLATED_ROW_COUNT else 1
            node_types = [name for name in seconds if seconds[name] * growth < arguments.timeout]


if __name__ == "__main__":
    main()
