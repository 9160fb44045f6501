import csv
import io

import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import QApplication, QScrollArea

from flowtool import Flow, node
from flowtool.charts.segments import SegmentProfileChart
from flowtool.engine import Link
from flowtool.ui.results import segment_renaming
from flowtool.ui.results.segments import card
from flowtool.ui.results.segments_view import SegmentProfileView
from tests.model.profile.conftest import special_name_table  # noqa: F401
from tests.model.profile.helpers import SPECIAL_NAMES
from tests.tables import make_table


@pytest.fixture
def segments_view(controller, qtbot):
    """The segments view of a Segment Profile node downstream of K-Means."""
    flow = Flow().with_node("rows", node("generate-data", rows=200)).with_node("k", node("kmeans", method="classic"))
    flow = flow.with_node("cards", node("segment-profile")).with_link(Link("rows", "data", "k", "data"))
    controller.document.open(flow.with_link(Link("k", "data", "cards", "data")))
    controller.wait_until_idle()
    controller.results_panel.show_node("cards")
    qtbot.waitUntil(lambda: controller.results_panel.views.segments_view.chart is not None)
    return controller.results_panel.views.segments_view


def get_segment_names(view):
    return [card.segment.name for card in view.card_grid.cards]


def enter_segment_name(qtbot, segment_card, name):
    segment_card.name_edit.selectAll()
    qtbot.keyClicks(segment_card.name_edit, name)
    qtbot.keyClick(segment_card.name_edit, Qt.Key.Key_Return)


def test_segment_rename_updates_clusterer_and_is_undoable(controller, segments_view, qtbot):
    enter_segment_name(qtbot, segments_view.card_grid.cards[1], SPECIAL_NAMES[0])
    enter_segment_name(qtbot, segments_view.card_grid.cards[2], "Savers")
    qtbot.waitUntil(lambda: get_segment_names(segments_view) == ["cluster0", SPECIAL_NAMES[0], "Savers"])
    assert [entry.name for entry in controller.document.flow["k"].names] == [SPECIAL_NAMES[0], "Savers"]
    enter_segment_name(qtbot, segments_view.card_grid.cards[0], "Savers")
    assert (
        "Two segments are named" in segments_view.banner.text()
        and segments_view.card_grid.cards[0].name_edit.text() == "cluster0"
    )
    controller.document.undo_stack.undo()
    qtbot.waitUntil(lambda: get_segment_names(segments_view) == ["cluster0", SPECIAL_NAMES[0], "cluster2"])
    controller.wait_until_idle()


def test_suggested_names_are_accepted_singly_and_together_and_undone(controller, segments_view, qtbot):
    cards, undo_stack = segments_view.card_grid.cards, controller.document.undo_stack
    first, second, third = (card.suggestion_button.name for card in cards)
    qtbot.mouseClick(cards[1].suggestion_button, Qt.MouseButton.LeftButton)
    qtbot.waitUntil(lambda: get_segment_names(segments_view) == ["cluster0", second, "cluster2"])
    assert cards[1].suggestion_button.isHidden() and not controller.document.flow["cards"].segments
    enter_segment_name(qtbot, cards[1], "Savers")
    qtbot.waitUntil(lambda: get_segment_names(segments_view)[1] == "Savers")
    qtbot.mouseClick(segments_view.measure_bar.accept_button, Qt.MouseButton.LeftButton)
    qtbot.waitUntil(lambda: get_segment_names(segments_view) == [first, "Savers", third])
    assert segments_view.measure_bar.accept_button.isHidden()
    undo_stack.undo()
    qtbot.waitUntil(lambda: get_segment_names(segments_view) == ["cluster0", "Savers", "cluster2"])
    controller.wait_until_idle()


def choose_option(combo, text):
    combo.setCurrentIndex(combo.findText(text))
    combo.activated.emit(combo.currentIndex())


def test_total_chosen_in_view_is_a_node_parameter(controller, segments_view, qtbot):
    name = segments_view.measure_bar.total_combo.itemText(1)
    choose_option(segments_view.measure_bar.total_combo, name)
    qtbot.waitUntil(lambda: segments_view.card_grid.cards[0].segment.total is not None)
    assert controller.document.flow["cards"].total_column == name
    controller.document.undo_stack.undo()
    qtbot.waitUntil(lambda: segments_view.measure_bar.total_combo.current_value is None)
    controller.wait_until_idle()


def test_measures_of_plain_table_are_painted_and_copied(qtbot, monkeypatch):
    qtbot.addWidget(view := SegmentProfileView())
    view.resize(900, 600)
    view.show()
    table = make_table(
        churn=["yes", "no", "no", "no"], spend=[1000.5, 2000, 500, 500], cluster=["=1+1", "=1+1", "b\tc", "b\tc"]
    )
    view.set_content(table)
    qtbot.waitUntil(lambda: view.chart is not None)
    choose_option(view.measure_bar.class_combo, "churn")
    choose_option(view.measure_bar.total_combo, "spend")
    qtbot.waitUntil(lambda: len(view.card_grid.cards[0].segment.measures) == 2)
    painted_texts, original_draw_text = [], QPainter.drawText
    monkeypatch.setattr(QPainter, "drawText", lambda *args: (painted_texts.append(args[-1]), original_draw_text(*args)))
    view.card_grid.cards[0].grab()
    assert {"churn: yes", "50%", "lift 2.0×", "Share of spend", "75%", "3,000"} <= set(painted_texts)
    view.copy_profile_as_tsv()
    first, second, overall = csv.DictReader(io.StringIO(QApplication.clipboard().text()), delimiter="\t")
    assert [row["Segment"] for row in (first, second, overall)] == ["'=1+1", "b\tc", "All"]
    assert [float(first[title]) for title in ("Rows", "Rate of churn: yes", "Lift", "Total spend")] == [
        2,
        0.5,
        2,
        3000.5,
    ]
    view.set_content(make_table(x=[1, 2], cluster=["p", "q"]))
    qtbot.waitUntil(lambda: get_segment_names(view) == ["p", "q"])
    assert view.headline_label.isHidden()
    choose_option(view.measure_bar.total_combo, "x")
    qtbot.waitUntil(lambda: view.headline_label.text().startswith('"q" has 67%'))


@pytest.mark.parametrize("width", [330, 500, 900])
def test_long_column_names_are_painted_distinctly(qtbot, monkeypatch, width):
    names = [f"customer_purchases_in_the_{month}_of_the_previous_fiscal_year" for month in ("june", "july", "may")]
    qtbot.addWidget(view := SegmentProfileView())
    view.resize(width, 900)
    view.show()
    view.set_content(
        SegmentProfileChart.from_table(make_table(**dict.fromkeys(names, range(40)), cluster=["p"] * 20 + ["q"] * 20))
    )
    painted_texts, original_draw_text = [], QPainter.drawText
    monkeypatch.setattr(QPainter, "drawText", lambda *args: (painted_texts.append(args[-1]), original_draw_text(*args)))
    for widget in view.card_grid.cards[0], view.heat_map:
        painted_texts.clear()
        widget.grab()
        titles = {text for text in painted_texts if "…" in text and " " not in text}
        assert [sum(month in title for title in titles) for month in ("june", "july", "may")] == [1, 1, 1]


def test_renaming_loaded_segments_suggests_edit_columns(controller, segments_view, monkeypatch):
    messages = []
    monkeypatch.setattr(segment_renaming, "show_error_dialog", lambda parent, message: messages.append(message))
    segment_renaming.rename_segments(
        controller.document, controller.run_controller, "cards", make_table(cluster=["a", "a", "b"]), {0: "x"}
    )
    assert "Edit Columns" in messages[0] and not controller.document.flow["k"].names


def test_card_clicks_select_segments(controller, segments_view, qtbot):
    def click_card(index, modifier=Qt.KeyboardModifier.NoModifier):
        flow = controller.document.flow
        qtbot.mouseClick(segments_view.card_grid.cards[index], Qt.MouseButton.LeftButton, modifier, QPoint(40, 60))
        qtbot.waitUntil(lambda: controller.document.flow is not flow)
        controller.wait_until_idle()
        return controller.document.flow["cards"].segments

    assert click_card(2) == (2,)
    assert click_card(0, Qt.KeyboardModifier.ControlModifier) == (0, 2)
    selected = controller.run_controller.get_status("cards").result.selected
    assert len(selected) == sum(segments_view.card_grid.cards[index].segment.rows for index in (0, 2))
    assert click_card(1) == (1,)
    assert click_card(1) == ()


def test_table_is_profiled_in_background_and_names_render_literally(special_name_table, qtbot, monkeypatch):  # noqa: F811
    qtbot.addWidget(view := SegmentProfileView())
    view.resize(1000, 800)
    view.show()
    view.set_content(special_name_table)
    qtbot.waitUntil(lambda: view.chart is not None)
    view.set_selected_rows(special_name_table.row_ids[:5])
    qtbot.waitUntil(lambda: sorted(card.selected_row_count for card in view.card_grid.cards) == [2, 3])
    painted_texts, original_draw_text = [], QPainter.drawText
    monkeypatch.setattr(QPainter, "drawText", lambda *args: (painted_texts.append(args[-1]), original_draw_text(*args)))
    view.grab()
    assert set(SPECIAL_NAMES) <= set(painted_texts)
    assert [card.name_edit.text() for card in view.card_grid.cards] == list(SPECIAL_NAMES[1:])
    assert any(name in view.heat_map.get_tooltip_at(QPointF(5, 40)) for name in SPECIAL_NAMES)
    view.set_content(make_table(x=[1]))
    qtbot.waitUntil(lambda: "no column" in view.message_label.text())


def test_cards_draw_bars_beside_long_labels(qtbot, monkeypatch):
    long_labels = ["a label far too long for any card " + suffix for suffix in "ab"]
    qtbot.addWidget(view := SegmentProfileView())
    view.resize(600, 400)
    view.show()
    view.set_content(
        SegmentProfileChart.from_table(
            make_table(**{"the district of the town": long_labels * 10, "cluster": ["p", "q"] * 10})
        )
    )
    heights = []
    monkeypatch.setattr(card, "fill_rounded_rect", lambda painter, box, *_: heights.append(box.height()))
    view.card_grid.cards[0].grab()
    assert heights.count(5) == 2  # the track and the bar


def test_heatmap_header_stays_visible_when_scrolled(qtbot):
    qtbot.addWidget(view := SegmentProfileView())
    view.resize(800, 200)
    view.show()
    view.set_content(node("kmeans", method="classic")(data=node("generate-data", rows=60, dimensions=12)().data).data)
    qtbot.waitUntil(lambda: view.heat_map.isVisible() and view.rule_list.y() > view.heat_map.y() > 0)
    position = QPointF(150, 110)
    assert "in this segment" in view.heat_map.get_tooltip_at(position)
    view.findChild(QScrollArea).verticalScrollBar().setValue(view.heat_map.y() + 100)
    first_segment = view.chart.profile.displayed_segments[0]
    assert view.heat_map.get_tooltip_at(position) == f"{first_segment.name}\n{first_segment.sentence}"
