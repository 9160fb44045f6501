"""Preload the slow libraries and compiled kernels in the background, before their first use."""

import gc
import pkgutil
from importlib import import_module

from flowtool import charts, engine, ui
from flowtool.examples import EXAMPLES_DIRECTORY
lazy from flowtool.io import load


def _import_lazy_window_modules() -> None:
    """Import the output types, editors and views, which would otherwise block the GUI thread on first use."""
    for node_class in engine.get_node_types().values():
        _ = node_class.outputs
    for module in pkgutil.walk_packages(ui.__path__, f"{ui.__name__}."):
        import_module(module.name)


def warm_up_libraries() -> None:
    """Load, cluster and plot an example table, which imports and compiles the code that those steps need."""
    _import_lazy_window_modules()
    table = load(EXAMPLES_DIRECTORY / "data" / "customers.arff")
    clustered_table = engine.node("kmeans", k=2)(data=table).data
    engine.node("silhouette-plot")(data=clustered_table)
    charts.render_chart_to_pixels(charts.ScatterChart.from_table(clustered_table), 400, 300)
    charts.render_scatter_layer(
        charts.ScatterChart.from_table(clustered_table), charts.Box(0, 0, 40, 30), 1, charts.LIGHT_STYLE
    )
    # The libraries' objects (about a million) are never freed, and a full collection over them blocks the GUI.
    gc.freeze()
