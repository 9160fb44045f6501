import itertools

import pytest

import flowtool
from flowtool.datasets import generate_bank_customers


def run_clustering_scenario(desktop, data_path, flow_path):
    """Build and save a flow from an empty canvas, then reopen it in a new process. Return the cluster labels."""
    desktop.launch()
    x, y = 630, 230  # the canvas center after the panels replace the welcome view
    node_types = ["arff-loader", "replace-missing", "kmeans", "scatter-plot"]
    for index, name in enumerate(node_types):
        desktop.click("search")
        desktop.press_keys("ctrl+a")
        desktop.type_text(name)
        desktop.drag(f"palette {name}", (x - 330 + 220 * index, y - 40 + 80 * (index % 2)))
        desktop.wait_until(lambda ui_state, name=name: ui_state["states"].get(name) == "NEEDS_INPUT")
    for link_count, (source, target) in enumerate(itertools.pairwise(node_types), 1):
        desktop.drag(f"{source}.data out", f"{target}.data in")
        desktop.wait_until(lambda ui_state, link_count=link_count: ui_state["links"] == link_count)

    desktop.click("arff-loader")
    desktop.click("setting path")
    desktop.answer_file_dialog(data_path)
    desktop.click("kmeans")
    desktop.click("setting k")
    desktop.press_keys("ctrl+a", "5", "Return")
    done_states = dict.fromkeys(node_types, "DONE")
    desktop.click("tab Table")
    initial_state = desktop.wait_until(
        lambda ui_state: (
            ui_state["states"] == done_states and "5 clusters" in ui_state["summary"] and ui_state["first_column"]
        )
    )
    desktop.click("scatter-plot")
    desktop.wait_until(lambda ui_state: ui_state["plotted_group_count"] == 5 and ui_state["modified"])

    desktop.press_keys("ctrl+s")
    desktop.answer_file_dialog(flow_path)
    desktop.wait_until(lambda ui_state: not ui_state["modified"])
    desktop.quit()

    desktop.launch(flow_path)
    desktop.click("tab Table")
    reopened_state = desktop.wait_until(lambda ui_state: ui_state["states"] == done_states and ui_state["first_column"])
    assert (reopened_state["first_column"], reopened_state["summary"]) == (
        initial_state["first_column"],
        initial_state["summary"],
    )
    desktop.quit()
    return initial_state["first_column"]


@pytest.mark.usefixtures("full_search")
def test_flow_built_with_mouse_matches_python_api(desktop, example_path, tmp_path):
    labels = run_clustering_scenario(desktop, example_path.parent / "data" / "customers.arff", tmp_path / "mine.json")
    assert labels == flowtool.Flow.load(example_path).run()["kmeans"].data.to_pandas()["cluster"].tolist()


def test_reference_scenario_takes_at_most_24_gestures(desktop, example_path, tmp_path):
    data_path, new_data_path = example_path.parent / "data" / "customers.arff", tmp_path / "new.csv"
    flowtool.save(generate_bank_customers(40, seed=7), new_data_path)

    def add_node(query, node_id, state):
        desktop.wait_until(lambda ui_state: ui_state["focus"] == "FlowCanvas")
        desktop.type_text(f"{query}\n")
        return desktop.wait_until(
            lambda ui_state: ui_state["states"].get(node_id) == state and ui_state["selected"] == [node_id]
        )

    def save_rows(node_id, name):
        desktop.click("action export_the_rows")
        desktop.answer_file_dialog(tmp_path / name)
        desktop.wait_until(lambda ui_state: ui_state["states"].get(node_id) == "DONE")

    desktop.launch(warm_up=True)
    desktop.gesture_count = 0
    desktop.press_keys("ctrl+o")
    desktop.answer_file_dialog(data_path)
    desktop.wait_until(lambda ui_state: ui_state["states"] == {"arff-loader": "DONE"})
    add_node("elbow", "choose-k", "DONE")
    desktop.click("region 3")  # K = 5, as the chart begins at 2
    desktop.wait_until(
        lambda ui_state: "5 clusters" in ui_state["summary"] and ui_state["states"]["choose-k"] == "DONE"
    )
    desktop.click("tab Segments")
    desktop.wait_until(lambda ui_state: ui_state["tab"] == "Segments")
    desktop.click("tab Table")
    initial_state = desktop.wait_until(lambda ui_state: len(ui_state["first_column"] or ()) == 600)
    desktop.click("tab Scatter")
    desktop.wait_until(lambda ui_state: ui_state["plotted_group_count"] == 5)
    save_rows("save-data", "segments.csv")
    desktop.click("action score_new_rows")
    desktop.answer_file_dialog(new_data_path)
    desktop.wait_until(lambda ui_state: ui_state["states"].get("apply-model") == "DONE")
    save_rows("save-data-2", "scored.csv")
    desktop.wait_until(lambda ui_state: set(ui_state["states"].values()) == {"DONE"})
    desktop.press_keys("ctrl+s")
    desktop.answer_file_dialog(tmp_path / "job.json")
    saved_state = desktop.wait_until(lambda ui_state: not ui_state["modified"])
    desktop.quit()
    desktop.launch()
    desktop.click("recent job.json")
    reopened_state = desktop.wait_until(
        lambda ui_state: ui_state["states"].get("apply-model") == "DONE" and "5 clusters" in ui_state["summary"]
    )

    print(desktop.gesture_count, "gestures")
    assert desktop.gesture_count <= 24
    assert (saved_state["dialogs"], reopened_state["dialogs"]) == (["QFileDialog"], [])
    assert (reopened_state["states"].keys(), reopened_state["links"]) == (saved_state["states"].keys(), 5)
    assert flowtool.Flow.load(tmp_path / "job.json")["choose-k"].k == 5
    expected = flowtool.node("kmeans", k=5)(data=flowtool.load(data_path))
    assert "id" not in expected.model.columns
    for name, table in (
        ("segments.csv", expected.data),
        ("scored.csv", expected.model.apply(flowtool.load(new_data_path))),
    ):
        assert [*flowtool.load(tmp_path / name).to_pandas().cluster] == [*table.to_pandas().cluster]
    assert initial_state["first_column"] == [*expected.data.to_pandas().cluster]


def test_flow_is_recovered_after_process_is_killed(desktop, example_path, tmp_path):
    original_content = example_path.read_bytes()
    desktop.launch(example_path)
    desktop.wait_until(lambda ui_state: ui_state["selected"] == ["kmeans"] and ui_state["focus"] == "FlowCanvas")
    desktop.press_keys("ctrl+d")  # X11 also binds this shortcut to Delete
    desktop.wait_until(lambda ui_state: ui_state["selected"] == ["kmeans-2"])
    desktop.press_keys("Delete")
    desktop.wait_until(lambda ui_state: "kmeans-2" not in ui_state["states"])
    desktop.click("kmeans")
    desktop.press_keys("Return")
    desktop.type_text("7\n")
    desktop.wait_until(
        lambda ui_state: any(
            '"k": 7' in autosave_path.read_text() for autosave_path in tmp_path.glob("**/drafts/*.json")
        )
    )
    desktop.kill()

    desktop.launch()
    assert example_path.name in desktop.wait_until(lambda ui_state: ui_state["notifications"])["notifications"][0]
    desktop.click("notification Recover")
    desktop.wait_until(
        lambda ui_state: ui_state["modified"] and ui_state["selected"] == ["kmeans"] and not ui_state["notifications"]
    )
    assert example_path.read_bytes() == original_content
    desktop.press_keys("ctrl+s")
    desktop.wait_until(lambda ui_state: not ui_state["modified"])
    desktop.quit()
    assert flowtool.Flow.load(example_path)["kmeans"].k == 7
    assert not [*tmp_path.glob("**/drafts/*")]
