def test_each_correction_is_listed_once_and_its_override_can_be_undone(controller, tmp_path):
    (tmp_path / "t.csv").write_text("tier,age,spend\n,years,EUR\na,20,1.5\nb,30,2\na,40,4\nTotal,90,7.5\n")
    controller.file_actions.open_path(tmp_path / "t.csv")
    controller.wait_until_idle()
    inspector = controller.inspector
    view, node_id = inspector.corrections_view, inspector.form.node_id

    def get_row_count_and_button_texts():
        controller.wait_until_idle()
        return len(controller.run_controller.get_status(node_id).result.data), [b.text() for b in view.buttons]

    assert get_row_count_and_button_texts() == (3, ["Use one header row", "Read as data"])
    assert inspector.banner.text() == ""
    view.buttons[1].click()
    row_count, button_texts = get_row_count_and_button_texts()
    assert (row_count, "Read as data" in button_texts) == (4, False)
    controller.document.undo_stack.undo()
    assert get_row_count_and_button_texts() == (3, ["Use one header row", "Read as data"])
    inspector.show_node(None)
    assert view.isHidden()
