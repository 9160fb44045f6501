"""After any sequence of edits, the scene matches the flow and Undo restores the initial flow."""

import random
from contextlib import suppress
from functools import partial

from PySide6.QtCore import QEvent, QPointF

from flowtool import Flow, FlowtoolError, node
from flowtool.engine import Link, flow_file
from flowtool.engine.container import iter_containers
from flowtool.engine.subflow_edits import collapse_nodes
from flowtool.ui.canvas.scene import get_link_ports
from nodes.flows.for_each import ForEach
from tests.flows import build_flow

MAX_STEPS = 10_000
"""Upper bound. The test stops at sufficient coverage, which depends on run timing and so on system load."""
MIN_EDITS = 150
MAX_NODES = 10
NODE_TYPES = [
    *("data-grid", "csv-loader", "normalize", "replace-missing", "split", "append", "join", "kmeans", "apply-model"),
    *("table-viewer", "text-viewer", "save-report"),
]
"""Fast node types that cover every port configuration."""
GRID_ROWS = [["x", "y"], *([row % 7, row * row % 11] for row in range(20))]
FEATURE_CHECKS = {
    "nested body": lambda document: len(document.subflow_path) > 1,
    "variable in a body": lambda document: document.subflow_path and document.flow.templates,
    "linked flow": lambda document: any(node.path for _, node in iter_containers(document.flow)),
    "for-each": lambda document: any(isinstance(node, ForEach) for _, node in iter_containers(document.flow)),
}


class RandomEditor:
    def __init__(self, controller, directory, seed):
        self.controller, self.directory, self.rng = controller, directory, random.Random(seed)
        self.editing, self.document = controller.canvas.selection_editor, controller.document

    def sample_items(self, items, max_count=1):
        return self.rng.sample(sorted(items), min(len(items), self.rng.randint(1, max_count)))

    def generate_point(self):
        return QPointF(self.rng.randint(0, 900), self.rng.randint(0, 500))

    def select(self, max_count=3):
        scene = self.controller.scene
        if scene.selected_node_ids and self.rng.random() < 0.6:  # users often keep the current selection
            return
        notes = self.sample_items(range(len(scene.note_items))) if self.rng.random() < 0.3 else ()
        links = self.sample_items(scene.wire_items) if self.rng.random() < 0.2 else ()
        scene.set_selection(self.sample_items(scene.node_items, max_count), notes, links)

    def add_node(self):
        valid_node_ids = [name for name, item in self.controller.scene.node_items.items() if not item.status.message]
        if self.controller.scene.selected_node_id not in valid_node_ids:
            self.controller.scene.set_selection(self.sample_items(valid_node_ids))
        name = self.rng.choice(NODE_TYPES)
        if not any(flow_node.node.info.type == "data-grid" for flow_node in self.document.flow.nodes.values()):
            name = "data-grid"
        params = {"data-grid": {"rows": GRID_ROWS}, "kmeans": {"method": "classic"}}.get(name, {})
        link_midpoints = [wire.label.pos() for wire in self.controller.scene.wire_items.values()][:1]
        self.controller.canvas.add_node(
            node(name, **params), self.rng.choice([None, None, self.generate_point(), *link_midpoints])
        )

    def add_link(self):
        flow = self.document.flow
        outputs = [(name, port) for name in flow.nodes for port in flow[name].outputs]
        inputs = [(name, port) for name in flow.nodes for port in flow[name].inputs]
        for source, target in zip(self.sample_items(outputs), self.sample_items(inputs), strict=False):
            with suppress(FlowtoolError):
                self.document.apply_edit("Wire", flow.with_link(Link(*source, *target)))

    def delete(self):
        self.select(2)
        self.editing.delete()

    def paste(self):
        self.select()
        self.rng.choice([self.editing.copy, self.editing.cut])()
        self.editing.paste(self.rng.choice([None, self.generate_point()]))

    def duplicate(self):
        self.select()
        self.editing.duplicate()

    def change_parameter(self):
        self.select(1)
        form = self.controller.inspector.form
        if form and form.advanced_button:
            form.advanced_button.setChecked(True)
        for name in self.sample_items(form.editors) if form else ():
            parameter = form.editors[name].parameter
            values = parameter.choices or {bool: [True, False], int: [0, 2, 3], float: [0.5, 2]}.get(parameter.type)
            if values and not parameter.many:
                form.editors[name].edited.emit(self.rng.choice(values))

    def rename_or_add_note(self):
        self.select(1)
        self.editing.rename() if self.rng.random() < 0.7 else self.editing.add_note(self.generate_point())
        self.editing.inline_editor.setPlainText(self.rng.choice(["", "<b>x</b>", "{x} &y", "Khách hàng"]))
        self.editing.inline_editor.commit()

    def arrange(self):
        self.select()
        self.rng.choice(
            [self.editing.toggle_bypass, self.editing.apply_auto_layout, lambda: self.editing.move_selection(10, -30)]
        )()

    def collapse(self):
        self.select()
        self.controller.canvas.subflow_commands.collapse(self.rng.choice(["subflow", "subflow", "for-each"]))
        if isinstance(self.controller.canvas.subflow_commands.get_selected_container(), ForEach):
            params = self.rng.choice([{"column": "x"}, {"over": "values", "values": [2, 3], "variable": "k"}])
            self.document.set_params(self.controller.scene.selected_node_id, params)

    def open_expand_or_link(self):
        commands = self.controller.canvas.subflow_commands
        self.controller.scene.set_selection(self.sample_items(dict(iter_containers(self.document.flow))))
        node, node_id = commands.get_selected_container(), self.controller.scene.selected_node_id
        if node and node.get_body():
            file = self.directory / f"{self.rng.randint(0, 10**9)}.json"
            link = partial(commands.save_body, (*self.document.subflow_path, node_id), file)
            self.rng.choice([commands.open_selected, commands.open_selected, commands.expand, link])()

    def leave_subflow(self):
        self.controller.canvas.subflow_commands.leave()

    def use_variable(self):
        root_flow = self.document.root_flow.with_variables({"k": self.rng.randint(2, 4)})
        self.document.apply_root_edit("Change the Variables", root_flow)
        flow = self.document.flow
        settings = [
            (name, key) for name in flow.nodes for key in ("k", "seed", "translation") if hasattr(flow[name], key)
        ]
        for node_id, name in self.sample_items(settings):
            self.document.set_param(node_id, name, "${k}")

    def undo(self):
        self.controller.action_manager.actions["undo"].trigger()

    def redo(self):
        self.controller.action_manager.actions["redo"].trigger()

    def run(self):
        self.controller.run_flow()
        self.controller.run_controller.set_live(self.rng.random() < 0.7)
        if self.rng.random() < 0.8:
            self.controller.wait_until_idle()

    def stop(self):
        self.controller.run_controller.set_live(False)
        self.controller.stop_run()

    def run_random_action(self):
        adding_actions = [self.add_node] * 4 + [self.paste, self.duplicate]
        other_actions = [self.add_link, self.change_parameter, self.undo] * 2 + [
            self.redo,
            self.rename_or_add_note,
            self.arrange,
            self.collapse,
            *[self.open_expand_or_link] * 2,
            *[self.leave_subflow] * 2,
            *[self.use_variable] * 2,
        ]
        is_full = len(self.controller.scene.movable_items) > MAX_NODES
        self.rng.choice(
            [*other_actions, self.delete, self.run, self.stop, *([self.delete] * 6 if is_full else adding_actions)]
        )()


def assert_scene_matches_flow(controller):
    flow, scene = controller.document.flow, controller.scene
    displayed = {
        name: (item.node, item.pos().toTuple(), item.title, item.bypassed) for name, item in scene.node_items.items()
    }
    assert displayed == {
        name: (*flow_node, flow.get_title(name), name in flow.bypassed) for name, flow_node in flow.nodes.items()
    }
    assert tuple(item.to_note() for item in scene.note_items) == flow.notes
    assert sorted(scene.wire_items) == sorted(flow.links)
    for link, wire in scene.wire_items.items():
        endpoints = [wire.path().pointAtPercent(0), wire.path().currentPosition()]
        assert endpoints == [scene.node_items[end.node_id].get_port_position(end) for end in get_link_ports(link)]
    assert len(scene.items()) == len(flow.nodes) + 2 * len(flow.links) + len(flow.notes)
    assert (controller.inspector.form and controller.inspector.form.node_id) == scene.selected_node_id


def test_random_edits_keep_scene_consistent_and_undoable(controller, qapp, tmp_path):
    nodes = {
        "grid": node("data-grid", rows=GRID_ROWS),
        "scale": "normalize",
        "kmeans": node("kmeans", method="classic"),
    }
    flow = (
        build_flow("grid scale", "scale kmeans", **nodes).with_variables({"k": 2}).with_params("kmeans", {"k": "${k}"})
    )
    controller.document.open(initial_flow := collapse_nodes(flow, ["kmeans"])[0])
    for name in "Settings", "Results":
        # hidden docks still update, and painting them would dominate the run time
        controller.dock_manager.docks[name].close()
    editor, results, history = RandomEditor(controller, tmp_path, seed=1), set(), controller.document.undo_stack
    covered_features = dict.fromkeys(FEATURE_CHECKS, False)
    for step_index in range(MAX_STEPS):
        if step_index % 60 == 59:  # random edits soon leave little that can run
            restored_flow = initial_flow.with_params("grid", {"rows": [*GRID_ROWS, [step_index, 0]]})
            controller.document.show_subflow(())
            controller.document.apply_root_edit("Restore", restored_flow)
            controller.run_controller.set_live(True)
            controller.wait_until_idle()
        editor.run_random_action()
        if step_index % 5 == 0:
            qapp.processEvents()
            qapp.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        assert_scene_matches_flow(controller)
        statuses = [item.status for item in controller.scene.node_items.values()]
        assert not [status.message for status in statuses if "unexpected" in status.message]
        results |= {status.result for status in statuses}
        if step_index % 20 == 0:
            flow = controller.document.root_flow
            assert Flow.from_document(flow_file.serialize_flow(flow, None), tmp_path) == flow
        covered_features |= {name: True for name, check in FEATURE_CHECKS.items() if check(controller.document)}
        if is_covered := len(results) > 20 and history.index() > MIN_EDITS and all(covered_features.values()):
            break
    assert is_covered, covered_features
    editor.stop()
    while history.canUndo():
        history.undo()
    assert_scene_matches_flow(controller)
    assert controller.document.flow == initial_flow != Flow()
