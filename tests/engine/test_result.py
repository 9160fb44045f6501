from flowtool import node


def test_result_has_short_repr_and_escaped_html_repr(customers):
    result = node("remove-columns", columns=["id"])(data=customers)
    assert repr(result) == "<Result data: 600 × 11>"
    assert result.data._repr_html_() in result._repr_html_()
    assert "&lt;b&gt;" in type(result)(warnings=("<b>",))._repr_html_()
