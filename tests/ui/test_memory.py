import gc
import threading
from collections import Counter

from matplotlib.backends.backend_agg import RendererAgg
from PySide6.QtCore import QEvent, QObject

from flowtool import Table, node
from flowtool.charts import Chart
from flowtool.engine import Result, ResultCache
from flowtool.ui.background_worker import wait_for_workers
from flowtool.ui.main_window import tabs
from tests.flows import build_flow

NODE_TABS = ("k", "Segments"), ("plot", "Scatter"), ("k", "Table")


def test_edits_and_closed_tabs_do_not_leak_objects(open_window, qapp, monkeypatch):
    def wait_until_idle():
        for _ in range(3):
            qapp.processEvents()
            while not wait_for_workers(0.002):  # a run waits for the GUI event loop between nodes
                qapp.processEvents()
        controller.wait_until_idle()
        qapp.sendPostedEvents(None, QEvent.Type.DeferredDelete)

    def edit_and_count_objects(first_seed):
        """Return counts of live objects after some edits. Large buffers must be freed without the rare GC runs."""
        controller.tabs.remove_page(controller.tabs.add_page())
        for seed, (node_id, tab) in enumerate(NODE_TABS, first_seed):
            controller.scene.set_selection([node_id])
            controller.results_panel.pane.show_node(node_id, tab)
            controller.document.set_param("k", "seed", seed)
            wait_until_idle()
            wait_until_idle()
        uncollected = gc.get_objects()
        assert not [obj for obj in uncollected if type(obj) is RendererAgg and vars(obj)]
        del uncollected
        gc.collect()
        type_counts = Counter(type(obj) for obj in gc.get_objects())
        live_counts = {
            cls.__name__: count for cls, count in type_counts.items() if issubclass(cls, Table | Chart | Result)
        }
        children = controller.main_window.findChildren(QObject)
        return (
            live_counts,
            len(qapp.allWidgets()),
            # Qt's own animations start and end with time, and delete themselves.
            Counter(child.metaObject().className() for child in children if not child.inherits("QAbstractAnimation")),
            threading.active_count(),
        )

    monkeypatch.setattr(tabs, "ResultCache", lambda: ResultCache(3_500_000))
    controller = open_window()
    generator, kmeans = node("generate-data", rows=60, dimensions=2), node("kmeans", method="classic")
    controller.document.open(build_flow("rows k", "k plot", rows=generator, k=kmeans, plot="scatter-plot"))
    wait_until_idle()
    gc.freeze()
    gc.disable()
    try:
        _, second, third = (edit_and_count_objects(seed) for seed in (0, 10, 20))
    finally:
        gc.enable()
        gc.unfreeze()
    assert second == third and second[0]["Result"]
