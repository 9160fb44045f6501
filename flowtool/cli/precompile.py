"""Fill the kernel cache ahead of use, by running every method on generated rows.

The window starts this module as a script. It then runs at the lowest priority, and exits when its stdin closes.
"""

import ctypes
import os
import sys
import tempfile
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import suppress
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np

from flowtool import io
from flowtool.cli.progress import ProgressLine
from flowtool.data import Column, ColumnType, Table, arrow
from flowtool.engine import Context, get_node_types, node
from flowtool.errors import FlowtoolError
from flowtool.language import tr
from flowtool.utils.parallel import get_thread_count
from flowtool.utils.subprocesses import exit_when_stdin_closes
lazy from flowtool import charts
lazy from flowtool.cluster.kmeans.search_compilation import compile_search_kernels
lazy from flowtool.data.string_encoding import encode_strings
lazy from flowtool.io.parquet.page_kernels import count_codes_in_order

_IDLE_PRIORITY_CLASS = 0x40
_SMALL_ROW_COUNT = 300
_TRANSACTION_ROW_COUNT = 240_000
_FILE_VARIANTS = [*((name, _SMALL_ROW_COUNT) for name in ("arff", "xlsx", "parquet")), ("csv", 90_000), ("xlsx", 5000)]
"""Extensions and row counts. Long files have kernels of their own."""
_PAIRS = [["first", "second", "kind"], ["1", "2", "cannot"], ["2", "3", "cannot"], ["1", "3", "cannot"]]
_CATEGORIES = "Clusterers", "Learners", "Associators", "Evaluators", "Filters", "Row Filters", "Visualizers"

_VARIANTS: tuple[tuple[str, Mapping[str, Any], int], ...] = (
    ("kmeans", {"distance": "manhattan"}, _SMALL_ROW_COUNT),
    ("hierarchical", {"link": "average"}, _SMALL_ROW_COUNT),
    ("hierarchical", {"link": "ward"}, _SMALL_ROW_COUNT),
    ("hierarchical", {"link": "centroid"}, _SMALL_ROW_COUNT),
    ("hierarchical", {"scale": "range"}, 25_000),
    ("constrained-kmeans", {"min_size": 90}, _SMALL_ROW_COUNT),
    ("gradient-boosting", {"class_column": "pep"}, _SMALL_ROW_COUNT),
    ("discretize", {"method": "mdl"}, _SMALL_ROW_COUNT),
    ("kmeans", {"method": "classic"}, 100_000),
    ("kmeans", {}, 1_100_000),
)
"""The node types, parameters and row counts that reach the kernels which a node's defaults do not."""


def _generate_table(row_count: int = _SMALL_ROW_COUNT) -> Table:
    table: Table = node("generate-data", kind="customers", rows=row_count, missing=0.05)().data
    return table


def _run_node(node_type: str, params: Mapping[str, Any], row_count: int) -> None:
    instance, inputs = node(node_type, **params), {"data": _generate_table(row_count)}
    if instance.info.category in ("Evaluators", "Visualizers"):
        inputs["data"] = node("kmeans").execute(Context(), inputs).data
    if "pairs" in instance.inputs:
        inputs["pairs"] = node("data-grid", rows=_PAIRS).execute(Context(), {}).data
    # Some nodes need other inputs or settings. Their kernels compile on first use.
    if "data" in instance.inputs and not instance.inputs["data"].many and not instance.describe_missing_input(inputs):
        with suppress(FlowtoolError):
            instance.execute(Context(), inputs)


def _save_and_load_table() -> None:
    with tempfile.TemporaryDirectory() as directory:
        for extension, row_count in _FILE_VARIANTS:
            table = node("formula", name="day", expression="today()")(_generate_table(row_count)).data
            io.save(table, path := Path(directory, f"customers.{extension}"))
            io.load(path)


def _process_transactions() -> None:
    """Long tables with ids and timestamps have kernels of their own."""
    invoices = np.arange(_TRANSACTION_ROW_COUNT, dtype=np.int32) // 3
    columns = [
        Column("id", ColumnType.NOMINAL, tuple(f"A{number}" for number in range(invoices[-1] + 1))),
        Column("product", ColumnType.NOMINAL, tuple(f"B{number}" for number in range(200))),
        Column("country", ColumnType.NOMINAL, ("north", "south")),
        Column("time", ColumnType.DATE),
        Column("amount", ColumnType.NUMERIC),
    ]
    products = np.arange(len(invoices), dtype=np.int32) % 200
    times = invoices.astype("M8[s]").astype("M8[ms]")
    source = Table.from_columns(columns, [invoices, products, products % 2, times, products / 8])
    with tempfile.TemporaryDirectory() as directory:
        for extension in "csv", "parquet":
            io.save(source, path := Path(directory, f"transactions.{extension}"))
            table = io.read_path(path, extension, {}).table
    table.take(np.arange(len(table))).keep(products > 0)
    # Only unsorted ids and plain Parquet pages reach these kernels.
    encode_strings(arrow.from_strings(["b", "a", "c"]))
    count_codes_in_order(products.copy())


def _cross_validate() -> None:
    model = node("zero-r", class_column="pep").execute(Context(), {"data": _generate_table()}).model
    node("cross-validate").execute(Context(), {"model": [model]})


def _cluster_wide_table() -> None:
    node("kmeans", method="classic").execute(
        Context(), {"data": node("generate-data", rows=5000, dimensions=64)().data}
    )


def _render_points() -> None:
    chart = charts.ScatterChart.from_table(_generate_table())
    charts.render_scatter_layer(chart, charts.Box(0, 0, 40, 30), 1, charts.LIGHT_STYLE)


def list_workloads() -> list[Callable[[], None]]:
    """Return functions that call the kernels, starting with those that a new user needs first."""
    # Plug-ins are left out, since running one could have side effects.
    built_in_types = [
        (name, node_class.info.category)
        for name, node_class in get_node_types().items()
        if node_class.__module__.startswith("nodes.")
    ]
    default_runs: list[tuple[str, Mapping[str, Any], int]] = [
        (name, {}, _SMALL_ROW_COUNT)
        for category in _CATEGORIES
        for name, node_category in built_in_types
        if node_category == category
    ]
    first_run, *other_runs = (partial(_run_node, *arguments) for arguments in (*default_runs, *_VARIANTS))
    # The search comes first, since a run that starts at the same time reaches its kernels last.
    first_workloads = compile_search_kernels, first_run, _save_and_load_table, _render_points
    return [*first_workloads, *other_runs, _process_transactions, _cross_validate, _cluster_wide_table]


def compile_kernels() -> None:
    """Run the workloads in one process for each core, since numba compiles one kernel at a time."""
    progress_line, workloads = ProgressLine("flowtool"), list_workloads()
    with ProcessPoolExecutor(get_thread_count(), get_context("spawn")) as pool:
        try:
            for count, future in enumerate(as_completed(map(pool.submit, workloads)), 1):
                future.result()
                progress_line(count / len(workloads), tr("Compiling"))
        except BaseException:
            pool.kill_workers()
            raise
        finally:
            progress_line.finish()


def _run_in_background() -> None:
    if sys.platform == "win32":
        ctypes.windll.kernel32.SetPriorityClass(ctypes.c_void_p(-1), _IDLE_PRIORITY_CLASS)  # -1 is this process
    else:
        os.nice(19)
    exit_when_stdin_closes()
    for workload in list_workloads():
        workload()


if __name__ == "__main__":
    _run_in_background()
