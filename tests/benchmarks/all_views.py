"""Time every result tab and every parameter form in the main window, and report the slowest first.

A view is timed from the click until it is painted. Node execution is excluded: `all_nodes` measures it.
"""

import time
from collections import defaultdict
from functools import partial

import pandas as pd
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QMenu

from flowtool import Table, node
from flowtool.engine import Context, Info, Node, get_node_types
from flowtool.ui.editors.entry_list import EntryListEditor
from tests.benchmarks import workloads
from tests.benchmarks.gui_timing import make_idle_predicate, measure_freeze, open_main_window
from tests.benchmarks.timing import print_header, print_row
from tests.flows import build_flow

FAST_PARAMS = {
    "kmeans": {"k": 5, "method": "classic", "max_iterations": 10},
    "kmeans-steps": {"max_iterations": 5},
    "choose-k": {"k_max": 5},
    "stability": {"runs": 5},
    "hierarchical": {"k": 5},
}
SAMPLED_NODE_TYPES, SAMPLE_CELLS = ("hierarchical", "dbscan", "choose-k"), 100_000
"""These nodes are slow and their views do not grow with the row count, so they receive a sample."""

_tables_by_name = {}


class PreloadedTable(Node):
    """A table that was made beforehand."""

    info = Info("given", "Given", "Loaders")
    name: str

    def run(self, ctx: Context) -> Table:
        return _tables_by_name[self.name]


def find_representative_node_classes():
    """Return one node class for each output type. The dendrogram viewer shows the same as `hierarchical`."""
    class_by_output_type, node_classes = {}, get_node_types()
    for node_class in node_classes["kmeans"], node_classes["hierarchical"], *node_classes.values():
        for port in node_class.outputs.values() if node_class.inputs else ():
            class_by_output_type.setdefault(port.value_type, node_class)
    return list(dict.fromkeys(class_by_output_type.values()))


def build_benchmark_flow(node_classes, table_name, params):
    nodes, links = {"rows": PreloadedTable(name=table_name), "few": PreloadedTable(name=f"{table_name}, sampled")}, []
    nodes["kmeans"] = node("kmeans", **FAST_PARAMS["kmeans"])
    for node_class in node_classes:
        type_name = node_class.info.type
        nodes.setdefault(type_name, node_class.create(params.get(type_name, {})))
        needs_raw_data = node_class.info.category == "Clusterers" or type_name == "kmeans-steps"
        source = "few" if type_name in SAMPLED_NODE_TYPES else "rows" if needs_raw_data else "kmeans"
        for port in node_class.inputs.values():
            if port.value_type is Table:
                links.append(f"{source} {type_name}.{port.name}")
    if "compare" in nodes:
        nodes["other"] = node("kmeans", **FAST_PARAMS["kmeans"] | {"k": 3})
        links += ["rows other", "other compare"]
    return build_flow(*dict.fromkeys(["rows kmeans", *links]), **nodes)


def iter_result_actions(controller, name):
    """Yield (label, action) pairs to time. An action with an empty label only prepares the next one."""
    node_classes = find_representative_node_classes()
    results = controller.results_panel
    pane = controller.results_panel.pane
    yield "", partial(controller.document.open, build_benchmark_flow(node_classes, name, FAST_PARAMS))
    yield "", controller.run_controller.run_flow
    for node_id in (node_class.info.type for node_class in node_classes):
        if not (status := controller.run_controller.get_status(node_id)).result:
            print(f"{node_id} on {name}: {status.text}")
            continue
        for tab_name, tab in pane.views.create_tabs(status.result.outputs).items():
            if node_id == "kmeans" or not isinstance(tab.content, Table):
                yield f"{node_id}: {tab_name}", partial(pane.show_node, node_id, tab_name)
    yield "", partial(pane.show_node, "kmeans", "Segments")
    for part in results.views.segments_view.heat_map, results.views.segments_view.rule_list:
        yield (
            f"kmeans: {part.accessibleName() or 'Heat map'}",
            partial(results.views.segments_view.scroll_to_section, part),
        )
    yield "kmeans: select a segment", partial(results.views.segments_view.segments_selected.emit, (1,))
    for tab_name in "Table", "Scatter", "Distributions":
        yield f"kmeans: {tab_name}, with a selection", partial(results.show_tab, tab_name)
    yield "", results.selection_model.clear
    yield "", partial(results.show_tab, "Table")
    yield "kmeans: why a row", partial(results.views.table_page.view.selectRow, 3)
    yield "kmeans: select all rows", results.views.table_page.view.selectAll
    yield (
        "kmeans: sort",
        partial(results.views.table_page.view.horizontalHeader().setSortIndicator, 1, Qt.SortOrder.DescendingOrder),
    )
    yield "kmeans: search", partial(pane.views.table_page.search_edit.setText, "12")
    yield "", pane.views.table_page.search_edit.clear
    yield (
        "",
        partial(results.views.table_page.view.horizontalHeader().setSortIndicator, -1, Qt.SortOrder.AscendingOrder),
    )
    yield "", results.selection_model.clear
    yield "", partial(pane.show_node, "kmeans-steps", "Steps")
    yield "kmeans-steps: next step", results.views.kmeans_steps_view.next_button.click


def iter_editor_actions(controller, name):
    node_classes = [node_class for node_class in get_node_types().values() if node_class.inputs]
    yield "", partial(controller.document.open, build_benchmark_flow([], name, FAST_PARAMS))
    yield "", controller.run_controller.run_flow
    yield (
        "",
        partial(controller.document.apply_edit, "", build_benchmark_flow(node_classes, name, workloads.NODE_PARAMS)),
    )
    for node_class in node_classes:
        title = f"Settings of {node_class.info.type}"
        yield title, partial(controller.scene.set_selection, [node_class.info.type])
        form = controller.inspector.form
        for editor in form.findChildren(EntryListEditor):
            yield title, editor.add_button.click
        combo_boxes = [combo_box for combo_box in form.findChildren(QComboBox) if combo_box.isVisible()]
        for combo_box in sorted(combo_boxes, key=QComboBox.count)[-1:]:
            yield title, combo_box.showPopup
            combo_box.hidePopup()
        for menu in form.findChildren(QMenu):
            yield title, menu.show
            menu.hide()


def measure_views(tables, clock=time.perf_counter):
    """Return (seconds until shown, longest freeze) by view and table name. `tables` yields (name, table) pairs."""
    times = defaultdict(dict)
    with open_main_window() as controller:
        controller.tabs.set_live(False)
        for name, table in tables:
            _tables_by_name.clear()
            sample_indices = range(min(len(table), max(200, SAMPLE_CELLS // len(table.schema))))
            _tables_by_name.update({name: table, f"{name}, sampled": table.slice_rows(sample_indices)})
            for iter_actions in iter_result_actions, iter_editor_actions:
                for view, action in iter_actions(controller, name):
                    measured = measure_freeze(action, make_idle_predicate(controller.run_controller), clock)
                    if view:
                        times[view][name] = tuple(map(max, measured, times[view].get(name, measured), strict=True))
            controller.document.open(build_flow())
            controller.tabs.reset_results()
    _tables_by_name.clear()
    return dict(times)


def print_report(times):
    names = list(dict.fromkeys(name for view_timings in times.values() for name in view_timings))
    print_header("Seconds until shown (longest freeze, ms)", *names)
    for view in sorted(times, key=lambda view: max(times[view].values()), reverse=True):
        view_timings = (times[view].get(name) for name in names)
        print_row(view, *(f"{timing[0]:.2f} ({1000 * timing[1]:.0f})" if timing else "" for timing in view_timings))
    freeze, view, name = max(
        (timing[1], view, name) for view, view_timings in times.items() for name, timing in view_timings.items()
    )
    print(f"\nThe longest freeze was {1000 * freeze:.0f} ms: {view}, on {name}.")


def generate_tables():
    for name, shape in workloads.SHAPES.items():
        yield name, workloads.generate_table(*shape)
    frame = workloads.generate_table(200_000, 0).to_pandas()
    frame.insert(1, "shop", pd.Categorical([f"Shop {number // 2}" for number in range(len(frame))]))
    yield "100,000 labels", Table.from_pandas(frame)
    yield "500 × 5,000", workloads.generate_table(500, 4987)


def main():
    print_report(measure_views(generate_tables()))
