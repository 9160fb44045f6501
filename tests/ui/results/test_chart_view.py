from flowtool.ui.results.chart_view import ChartView


def test_tall_chart_does_not_scroll_when_it_gains_focus(qtbot):
    qtbot.addWidget(view := ChartView())
    view.resize(400, 200)
    view.show()
    view.canvas.setMinimumHeight(1000)
    qtbot.waitUntil(lambda: view.verticalScrollBar().maximum() > 0)
    focused_widgets = set()
    for _ in range(2):
        view.focusNextChild()
        focused_widgets.add(view.focusWidget())
        assert view.verticalScrollBar().value() == 0
    assert view.canvas in focused_widgets
