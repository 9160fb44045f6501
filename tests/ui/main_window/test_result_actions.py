import flowtool
from flowtool.ui.main_window import result_actions


def test_export_runs_only_its_own_saver_and_reuses_it(example_controller, monkeypatch, tmp_path):
    controller, path = example_controller, tmp_path / "segments.csv"
    monkeypatch.setattr(result_actions, "choose_file", lambda *_, **__: path)
    old_states = controller.get_node_states()
    assert "NOT_RUN" in old_states.values()
    for _ in range(2):
        path.write_text("old")
        controller.action_manager.actions["export_the_rows"].trigger()
        controller.wait_until_idle()
        assert flowtool.load(path).schema.has_column("cluster")
        *other_states, export_state = controller.get_node_states().values()
        assert (other_states, export_state) == ([*old_states.values()], "DONE")


def test_export_does_not_replace_the_input_file(example_controller, example_path, monkeypatch):
    path = example_path.parent / "data" / "customers.arff"
    monkeypatch.setattr(result_actions, "choose_file", lambda *_, **__: path)
    example_controller.action_manager.actions["export_the_rows"].trigger()
    assert "this flow reads that file" in example_controller.canvas.toast.text()
    assert not example_controller.document.is_modified
