from flowtool.ui.canvas.scene import get_link_ports
from tests.engine.test_dynamic_ports import build_relay_flow


def test_parameter_change_updates_ports_and_wires_undoably(controller):
    flow, scene = build_relay_flow(), controller.scene
    controller.document.apply_edit("Add", flow)
    controller.wait_until_idle()
    scene.set_selection(["relay"])

    def assert_canvas_shows(port_names, links):
        controller.wait_until_idle()
        assert [ref.port for ref in scene.node_items["relay"].ports] == port_names * 2
        assert scene.wire_items.keys() == set(links)
        assert all(ref in scene.node_items[ref.node_id].ports for link in links for ref in get_link_ports(link))
        assert scene.selected_node_id == controller.inspector.form.node_id == "relay"

    controller.document.set_param("relay", "channels", ["a"])
    assert_canvas_shows(["a"], flow.links[:2])
    controller.document.undo_stack.undo()
    assert_canvas_shows(["a", "b"], flow.links)
    assert set(controller.get_node_states().values()) == {"DONE"}
